//! The axes that a study can sweep, and what each does to a workload.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use sim::random::Distribution;
use sim::{Target, TargetError};

use crate::levels::LevelsError;
use crate::options::Arithmetic;
use crate::ron_text::names_file;
use crate::workload::{BadWord, LevelSource, Number, Setting, Source, Step, Workload, rebase_setting};
use crate::{Machine, StoredType};

/// One axis and its values. Strings are spelled as on the command line.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Sweep {
    Shape(Vec<Vec<usize>>),
    Dtype(Vec<StoredType>),
    Distribution(Vec<Distribution>),
    /// Names of tensors in the input's file, in which `*` and `?` are wild.
    Tensors(Vec<String>),
    Mapping(Vec<String>),
    /// The levels of every histogram.
    Levels(Vec<String>),
    Plan(Vec<String>),
    Arithmetic(Vec<Arithmetic>),
    Target(Vec<String>),
    Tiles(Vec<usize>),
    Chips(Vec<usize>),
    /// Any field of the target.
    Set {
        field: String,
        values: Vec<Number>,
    },
    /// Axes of equal length that move together: first values with first, second with second, and so on.
    Paired(Vec<Sweep>),
}

/// What is wrong with an axis.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum SweepProblem {
    #[error("it has no values")]
    Empty,
    #[error("an earlier axis sweeps the same thing")]
    Repeated,
    #[error("it lists `{0}` twice")]
    RepeatedValue(String),
    #[error("its axes must be of one length, and have {0:?} values")]
    Unequal(Vec<usize>),
    #[error("it needs {0}")]
    Needs(&'static str),
    #[error("no tensor in {} matches `{pattern}`", path.display())]
    NoMatch { path: PathBuf, pattern: String },
    #[error(transparent)]
    Levels(#[from] LevelsError),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Word(#[from] BadWord),
}

impl Sweep {
    /// The axes that it stands for. The methods below [`name`](Self::name) are for each of these.
    pub(super) fn parts(&self) -> &[Self] {
        if let Self::Paired(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub(super) fn check_pairing(&self) -> Result<(), SweepProblem> {
        let Self::Paired(parts) = self else { return self.check_distinct() };
        if parts.len() < 2 || parts.iter().any(|part| matches!(part, Self::Paired(_) | Self::Tensors(_))) {
            return Err(SweepProblem::Needs("two or more axes, other than Paired and Tensors"));
        }
        let lengths = Vec::from_iter(parts.iter().map(|part| part.labels().len()));
        if lengths.iter().any(|&len| len != lengths[0]) {
            return Err(SweepProblem::Unequal(lengths));
        }
        // The first names each point, so only the others may repeat a value.
        parts[0].check_distinct()
    }

    fn check_distinct(&self) -> Result<(), SweepProblem> {
        let mut labels = self.labels();
        labels.sort_unstable();
        match labels.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(SweepProblem::RepeatedValue(pair[0].clone())),
            None => Ok(()),
        }
    }

    /// Its column in the results.
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Shape(_) => "shape",
            Self::Dtype(_) => "dtype",
            Self::Distribution(_) => "distribution",
            Self::Tensors(_) => "tensor",
            Self::Mapping(_) => "mapping",
            Self::Levels(_) => "levels",
            Self::Plan(_) => "plan",
            Self::Arithmetic(_) => "arithmetic",
            Self::Target(_) => "target",
            Self::Tiles(_) => "tiles",
            Self::Chips(_) => "chips",
            Self::Set { field, .. } => field,
            Self::Paired(_) => "paired",
        }
    }

    pub(super) fn labels(&self) -> Vec<String> {
        fn each(values: &[impl ToString]) -> Vec<String> {
            values.iter().map(ToString::to_string).collect()
        }
        match self {
            Self::Shape(shapes) => shapes.iter().map(|shape| each(shape).join("x")).collect(),
            Self::Dtype(values) => each(values),
            Self::Distribution(values) => each(values),
            Self::Arithmetic(values) => each(values),
            Self::Tiles(values) | Self::Chips(values) => each(values),
            Self::Set { values, .. } => each(values),
            Self::Paired(_) => Vec::new(),
            Self::Tensors(words)
            | Self::Mapping(words)
            | Self::Levels(words)
            | Self::Plan(words)
            | Self::Target(words) => words.clone(),
        }
    }

    /// A size for each value, if they have sizes: elements for a shape, and the count for levels.
    pub(super) fn sizes(&self) -> Option<Vec<f64>> {
        let count = |text: &String| match text.parse() {
            Ok(LevelSource::Given(levels)) => Some(levels.values().len() as f64),
            _ => None,
        };
        let elements = |shape: &Vec<usize>| shape.iter().map(|&len| len as f64).product();
        match self {
            Self::Shape(shapes) => Some(shapes.iter().map(elements).collect()),
            Self::Levels(levels) => levels.iter().map(count).collect(),
            Self::Tiles(counts) | Self::Chips(counts) => Some(counts.iter().map(|&n| n as f64).collect()),
            Self::Set { values, .. } => Some(values.iter().map(|value| value.to_f64()).collect()),
            _ => None,
        }
    }

    /// The files that its values name.
    pub(super) fn files(&self) -> Vec<&String> {
        match self {
            Self::Levels(words) => {
                words.iter().filter(|word| matches!(word.parse(), Ok(LevelSource::File(_)))).collect()
            }
            Self::Mapping(words) | Self::Plan(words) | Self::Target(words) => {
                words.iter().filter(|word| names_file(word)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn check(&self) -> Result<(), SweepProblem> {
        match self {
            _ if self.labels().is_empty() => Err(SweepProblem::Empty),
            Self::Levels(levels) => {
                Ok(levels.iter().try_for_each(|text| text.parse::<LevelSource>().map(drop))?)
            }
            Self::Mapping(words) => Ok(Setting::Mapping.check(words)?),
            Self::Plan(words) => Ok(Setting::Plan.check(words)?),
            Self::Target(words) => Ok(Setting::Target.check(words)?),
            Self::Set { field, .. } if !Target::FIELDS.contains(&field.as_str()) => {
                Err(TargetError::UnknownField(field.clone()).into())
            }
            _ => Ok(()),
        }
    }

    /// Whether it changes steps, which a model has only once its inputs are settled.
    pub(super) fn changes_steps(&self) -> bool {
        matches!(self, Self::Levels(_))
    }

    /// Refuses an axis that has nothing to change in the steps of `workload`.
    pub(super) fn check_steps(&self, workload: &Workload) -> Result<(), SweepProblem> {
        let suits = !self.changes_steps() || workload.leaves().any(|step| matches!(step, Step::Histogram(_)));
        if suits { Ok(()) } else { Err(SweepProblem::Needs("a histogram")) }
    }

    /// Refuses an axis that has nothing to change in the swept input of `workload`, which is at `input`.
    pub(super) fn check_input(&self, workload: &Workload, input: usize) -> Result<(), SweepProblem> {
        let source = &workload.inputs[input].source;
        let (suits, needs) = match self {
            Self::Shape(_) => (
                !matches!(source, Some(Source::File(_))) && workload.inputs[input].values.is_none(),
                "an input that is random or has no data",
            ),
            Self::Distribution(_) => (matches!(source, Some(Source::Random { .. })), "a random input"),
            Self::Tensors(_) => (matches!(source, Some(Source::File(_))), "an input that is a file"),
            _ => return Ok(()),
        };
        if suits { Ok(()) } else { Err(SweepProblem::Needs(needs)) }
    }

    /// Gives `workload` value `at` of this axis. Files are looked for in `folder`.
    pub(super) fn apply(&self, at: usize, workload: &mut Workload, input: usize, folder: &Path) {
        if let Self::Levels(levels) = self {
            return set_levels(workload, &levels[at], folder);
        }
        let word = |words: &[String]| {
            let mut word = words[at].clone();
            rebase_setting(&mut word, folder);
            word
        };
        let (input, mut machine) = (&mut workload.inputs[input], Machine::default());
        match self {
            Self::Shape(shapes) => input.shape = Some(shapes[at].clone()),
            Self::Dtype(dtypes) => (input.dtype, input.exact) = (Some(dtypes[at]), false),
            Self::Distribution(distributions) => input.distribution = Some(distributions[at]),
            Self::Tensors(names) => input.tensor = Some(names[at].clone()),
            Self::Mapping(mappings) => input.mapping = Some(word(mappings)),
            Self::Target(targets) => machine.target = Some(word(targets)),
            Self::Tiles(tiles) => machine.tiles = Some(tiles[at]),
            Self::Chips(chips) => machine.chips = Some(chips[at]),
            Self::Set { field, values } => machine.set.push(format!("{field}={}", values[at])),
            Self::Plan(plans) => return workload.set_plan(&word(plans)),
            Self::Arithmetic(modes) => return workload.set_arithmetic(modes[at]),
            Self::Levels(_) | Self::Paired(_) => {}
        }
        // A random input is drawn afresh, not converted.
        match (self, &mut input.source) {
            (Self::Shape(shapes), Some(Source::Random { shape, .. })) => shape.clone_from(&shapes[at]),
            (Self::Dtype(dtypes), Some(Source::Random { dtype, .. })) => {
                *dtype = if Source::can_draw(dtypes[at]) { dtypes[at] } else { dtypes[at].on_chip().into() }
            }
            _ => workload.set_machine(machine),
        }
    }
}

fn set_levels(workload: &mut Workload, text: &str, folder: &Path) {
    let levels = match text.parse().expect("the study was checked") {
        LevelSource::File(path) => LevelSource::File(folder.join(path)),
        given => given,
    };
    workload.for_each_step(&mut |step| {
        if let Step::Histogram(histogram) = step {
            histogram.levels = levels.clone();
        }
    });
}
