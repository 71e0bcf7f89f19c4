//! A study's points, and running them.

use std::collections::HashSet;
use std::path::PathBuf;

use wildmatch::WildMatch;

use super::results::{Axis, Figures, Measurement, Results};
use super::{MAX_POINTS, Study, StudyError, Sweep, SweepProblem};
use crate::profile::Profile;
use crate::workload::{LoadError, Loader, Source, Workload};

/// Sees a point's workload before it is built, and gives warnings for its row or the reason that it fails.
pub type Review<'s> = dyn Fn(&Workload) -> Result<Vec<String>, LoadError> + Sync + 's;

/// Every combination of a study's values. A point's workload exists only while it runs.
pub struct Grid<'s> {
    study: &'s Study,
    workload: &'s Workload,
    loader: &'s dyn Loader,
    /// The study's axes, with patterns replaced by the tensors that they match.
    sweeps: Vec<Sweep>,
    axes: Vec<Axis>,
    input: usize,
    review: &'s Review<'s>,
}

impl Study {
    /// The points of this study of `workload`, which stands for the file that the study names.
    pub fn grid<'s>(
        &'s self,
        workload: &'s Workload,
        loader: &'s dyn Loader,
    ) -> Result<Grid<'s>, StudyError> {
        self.check()?;
        let is_swept = |name: &String| self.input.as_ref().is_none_or(|swept| swept == name);
        let input = workload.inputs.iter().position(|input| is_swept(&input.name));
        let input = input.ok_or_else(|| StudyError::UnknownInput(self.input.clone().unwrap_or_default()))?;
        let mut sweeps = self.axes.clone();
        for (index, sweep) in sweeps.iter_mut().enumerate() {
            sweep.check_suits(workload, input).map_err(|problem| self.axis_error(index, problem))?;
            if let (Sweep::Tensors(patterns), Some(Source::File(path))) =
                (sweep, &workload.inputs[input].source)
            {
                let names = loader.tensor_names(path).map_err(StudyError::Load)?;
                *patterns = matching(&names, patterns).map_err(|pattern| {
                    self.axis_error(index, SweepProblem::NoMatch { path: path.clone(), pattern })
                })?;
            }
        }
        let describe =
            |sweep: &Sweep| Axis { name: sweep.name().into(), values: sweep.labels(), sizes: sweep.sizes() };
        let axes: Vec<_> = sweeps.iter().map(describe).collect();
        if axes.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul) > MAX_POINTS {
            return Err(StudyError::TooManyPoints);
        }
        Ok(Grid { study: self, workload, loader, sweeps, axes, input, review: &|_| Ok(Vec::new()) })
    }

    /// The files that the axes name.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.axes.iter().flat_map(Sweep::files).map(|file| self.folder.join(file))
    }
}

/// The names that match, each once, or the first pattern that matches none.
fn matching(names: &[String], patterns: &[String]) -> Result<Vec<String>, String> {
    let (mut matched, mut seen) = (Vec::new(), HashSet::new());
    for pattern in patterns {
        let wild = WildMatch::new(pattern);
        let mut found = names.iter().filter(|name| wild.matches(name)).peekable();
        found.peek().ok_or(pattern)?;
        matched.extend(found.filter(|&name| seen.insert(name)).cloned());
    }
    Ok(matched)
}

impl<'s> Grid<'s> {
    /// Holds each point to what a workload cannot express, such as a model's symbolic shapes.
    pub fn reviewed_by(self, review: &'s Review<'s>) -> Self {
        Self { review, ..self }
    }

    /// How many points there are. They are numbered from 0.
    pub fn points(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// Runs or estimates one point on `threads` host threads; 0 takes all.
    pub fn measure(&self, point: usize, threads: usize) -> Measurement {
        let mut workload = self.workload.clone();
        for (sweep, at) in self.sweeps.iter().zip(Axis::coordinates(&self.axes, point)) {
            sweep.apply(at, &mut workload, self.input, &self.study.folder);
        }
        match self.profile(&workload, threads) {
            Ok(profile) => Measurement::Done(Figures::from(profile)),
            Err(error) => Measurement::Failed(error.to_string()),
        }
    }

    fn profile(&self, workload: &Workload, threads: usize) -> Result<Profile, LoadError> {
        let notes = (self.review)(workload)?;
        let built = workload.build(self.loader, false)?;
        let compiled = built.compile(threads)?;
        let mut profile =
            if self.study.estimate { compiled.estimate()? } else { compiled.run(&mut |_, _| {})?.profile };
        profile.warnings.extend(notes);
        Ok(profile)
    }

    /// Measures `points` side by side on `threads` host threads, and hands each to `finished` as it
    /// ends. An error from `finished` stops the rest.
    pub fn measure_all<E>(
        &self,
        points: &[usize],
        threads: usize,
        mut finished: impl FnMut(usize, Measurement) -> Result<(), E>,
    ) -> Result<(), E> {
        let runners = threads.clamp(1, points.len().max(1));
        let waiting = crossbeam::queue::SegQueue::new();
        points.iter().for_each(|&point| waiting.push(point));
        std::thread::scope(|scope| {
            let (sender, receiver) = crossbeam::channel::bounded(runners);
            for sender in std::iter::repeat_n(sender, runners) {
                let points = std::iter::from_fn(|| waiting.pop());
                let mut measured =
                    points.map(move |point| (point, self.measure(point, (threads / runners).max(1))));
                scope.spawn(move || measured.try_for_each(|measured| sender.send(measured)).is_ok());
            }
            receiver.into_iter().try_for_each(|(point, measurement)| finished(point, measurement))
        })
    }

    /// The results, from the measurement of every point in order.
    pub fn results(&self, measurements: Vec<Measurement>) -> Results {
        assert_eq!(measurements.len(), self.points(), "one measurement for each point");
        let tensors = self.sweeps.iter().position(|sweep| matches!(sweep, Sweep::Tensors(_)));
        Results::new(self.study, self.axes.clone(), measurements, tensors)
    }
}
