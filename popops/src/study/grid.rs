//! A study's points, and running them.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam::channel::RecvTimeoutError;
use sim::interrupt;
use wildmatch::WildMatch;

use super::results::{Axis, Figures, Measurement, Results};
use super::{MAX_POINTS, Study, StudyError, Sweep, SweepProblem};
use crate::profile::Profile;
use crate::workload::{Loader, RunError, Source, Workload};

/// How long a study waits for a point before it looks for an interrupt.
const BETWEEN_CHECKS: Duration = Duration::from_millis(50);

/// Finishes a point's workload once its inputs are settled, and gives warnings for its row. A model's steps
/// depend on its inputs' shapes, so they are made here.
pub type Completion<'s> = dyn Fn(&mut Workload) -> Result<Vec<String>, RunError> + Sync + 's;

/// What came of trying a point.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// Its row of the results.
    pub measurement: Measurement,
    /// False if it failed for the host's reasons, such as a lack of memory, so that it is worth another try.
    pub is_final: bool,
}

/// Every combination of a study's values. A point's workload exists only while it runs.
pub struct Grid<'s> {
    study: &'s Study,
    workload: &'s Workload,
    loader: &'s dyn Loader,
    /// The study's axes, with pairs taken apart and patterns replaced by the tensors that they match.
    sweeps: Vec<Sweep>,
    axes: Vec<Axis>,
    input: usize,
    complete: &'s Completion<'s>,
}

impl Study {
    /// The points of this study of `workload`, which stands for the file that the study names.
    pub fn grid<'s>(
        &'s self,
        workload: &'s Workload,
        loader: &'s dyn Loader,
    ) -> Result<Grid<'s>, StudyError> {
        self.grid_with(workload, loader, &|_| Ok(Vec::new()))
    }

    /// [`grid`](Self::grid), for a workload that needs `complete` at each point.
    pub fn grid_with<'s>(
        &'s self,
        workload: &'s Workload,
        loader: &'s dyn Loader,
        complete: &'s Completion<'s>,
    ) -> Result<Grid<'s>, StudyError> {
        self.check()?;
        let is_swept = |name: &String| self.input.as_ref().is_none_or(|swept| swept == name);
        let input = workload.inputs.iter().position(|input| is_swept(&input.name));
        let input = input.ok_or_else(|| StudyError::UnknownInput(self.input.clone().unwrap_or_default()))?;
        let (places, mut sweeps): (Vec<_>, Vec<_>) =
            self.sweeps().map(|(index, sweep)| (index, sweep.clone())).unzip();
        for (&index, sweep) in places.iter().zip(&mut sweeps) {
            sweep.check_input(workload, input).map_err(|problem| self.axis_error(index, problem))?;
            if let (Sweep::Tensors(patterns), Some(Source::File(path))) =
                (sweep, &workload.inputs[input].source)
            {
                let names = loader.tensor_names(path).map_err(StudyError::Load)?;
                *patterns = matching(&names, patterns).map_err(|pattern| {
                    self.axis_error(index, SweepProblem::NoMatch { path: path.clone(), pattern })
                })?;
            }
        }
        let describe = |(at, sweep): (usize, &Sweep)| Axis {
            name: sweep.name().into(),
            values: sweep.labels(),
            sizes: sweep.sizes(),
            paired: at > 0 && places[at - 1] == places[at],
        };
        let axes: Vec<_> = sweeps.iter().enumerate().map(describe).collect();
        if Axis::points(&axes) > MAX_POINTS {
            return Err(StudyError::TooManyPoints);
        }
        let grid = Grid { study: self, workload, loader, sweeps, axes, input, complete };
        if let Ok((first, _)) = grid.workload_at(0) {
            for (index, sweep) in self.sweeps() {
                sweep.check_steps(&first).map_err(|problem| self.axis_error(index, problem))?;
            }
        }
        Ok(grid)
    }

    /// The files that the axes name.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.sweeps().flat_map(|(_, sweep)| sweep.files()).map(|file| self.folder.join(file))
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

impl Grid<'_> {
    /// How many points there are. They are numbered from 0.
    pub fn points(&self) -> usize {
        Axis::points(&self.axes)
    }

    /// Runs or estimates one point on `threads` host threads; 0 takes all.
    pub fn measure(&self, point: usize, threads: usize) -> Measurement {
        self.attempt(point, threads).measurement
    }

    fn attempt(&self, point: usize, threads: usize) -> Attempt {
        match self.profile(point, threads) {
            Ok(profile) => Attempt { measurement: Measurement::Done(Figures::from(profile)), is_final: true },
            Err(error) => {
                Attempt { measurement: Measurement::Failed(error.to_string()), is_final: !error.may_pass() }
            }
        }
    }

    /// A point's workload, and the warnings from completing it.
    fn workload_at(&self, point: usize) -> Result<(Workload, Vec<String>), RunError> {
        let apply = |workload: &mut Workload, to_steps| {
            let values = self.sweeps.iter().zip(Axis::coordinates(&self.axes, point));
            for (sweep, at) in values.filter(|(sweep, _)| sweep.changes_steps() == to_steps) {
                sweep.apply(at, workload, self.input, &self.study.folder);
            }
        };
        let mut workload = self.workload.clone();
        apply(&mut workload, false);
        let notes = (self.complete)(&mut workload)?;
        apply(&mut workload, true);
        Ok((workload, notes))
    }

    fn profile(&self, point: usize, threads: usize) -> Result<Profile, RunError> {
        let (workload, notes) = self.workload_at(point)?;
        let built = workload.build(self.loader, false)?;
        let compiled = built.compile(threads)?;
        let mut profile =
            if self.study.estimate { compiled.estimate()? } else { compiled.run(&mut |_, _| {})?.profile };
        profile.warnings.extend(notes);
        Ok(profile)
    }

    /// Measures `points` side by side on `threads` host threads, and hands each to `finished` as it
    /// ends. An error from `finished` stops the rest, as does an [`interrupt`] of this thread.
    pub fn measure_all<E: From<RunError>>(
        &self,
        points: &[usize],
        threads: usize,
        mut finished: impl FnMut(usize, Attempt) -> Result<(), E>,
    ) -> Result<(), E> {
        let runners = threads.clamp(1, points.len().max(1));
        let waiting = crossbeam::queue::SegQueue::new();
        points.iter().for_each(|&point| waiting.push(point));
        let stopped = Arc::new(AtomicBool::new(false));
        std::thread::scope(|scope| {
            let (sender, receiver) = crossbeam::channel::bounded(runners);
            for sender in std::iter::repeat_n(sender, runners) {
                let points = std::iter::from_fn(|| waiting.pop());
                let mut measured =
                    points.map(move |point| (point, self.attempt(point, (threads / runners).max(1))));
                let stopped = Arc::clone(&stopped);
                let send_all = move || measured.try_for_each(|measured| sender.send(measured)).is_ok();
                scope.spawn(|| interrupt::when(move || stopped.load(Ordering::Relaxed), send_all));
            }
            let mut receive_all = move || loop {
                interrupt::check().map_err(|stop| RunError::Program(stop.into()))?;
                match receiver.recv_timeout(BETWEEN_CHECKS) {
                    Ok((point, attempt)) => finished(point, attempt)?,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
            };
            receive_all().inspect_err(|_| stopped.store(true, Ordering::Relaxed))
        })
    }

    /// The results, from the measurement of every point in order.
    pub fn results(&self, measurements: Vec<Measurement>) -> Results {
        assert_eq!(measurements.len(), self.points(), "one measurement for each point");
        let tensors = self.sweeps.iter().position(|sweep| matches!(sweep, Sweep::Tensors(_)));
        let setup = super::setup::describe(self.workload, self.input, &self.sweeps);
        Results { setup, ..Results::new(self.study, self.axes.clone(), measurements, tensors) }
    }
}
