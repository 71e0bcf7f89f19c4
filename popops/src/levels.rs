//! The levels that divide a histogram's bins.

mod text;

use sim::{DType, HostTensor, f16, nearest_f16};

/// The most levels that a histogram takes, so that its bins number at most `u16::MAX`.
pub const MAX_LEVELS: usize = 65_534;

/// Why levels cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LevelsError {
    #[error("a histogram needs at least one level")]
    Empty,
    #[error("{0} levels are past the limit of {MAX_LEVELS}")]
    TooMany(usize),
    #[error("the level at index {0} is NaN")]
    NotANumber(usize),
    #[error("levels must strictly increase, but {next:?} follows {previous:?}")]
    NotIncreasing { previous: f64, next: f64 },
    #[error(
        "`{found}` is not {expected}; levels look like 0.1,3.1,7, even:LOW:HIGH:COUNT or pow2:FIRST:LAST"
    )]
    Syntax { found: String, expected: &'static str },
    #[error("line {line}: `{found}` is not a number; write one level a line, with a decimal point")]
    Line { line: usize, found: String },
    #[error(
        "lines {0} and {1} each hold several numbers; write one level a line, or put the list in brackets"
    )]
    Columns(usize, usize),
}

/// Ascending levels, not yet rounded to an input's type.
#[derive(Clone, Debug, PartialEq)]
pub struct Levels {
    values: Vec<f64>,
    /// What each level has beyond its value. Only an integer past 2^53 has anything.
    excess: Vec<i16>,
}

/// Levels as they are compared with an input.
#[derive(Clone, Debug, PartialEq)]
pub struct RoundedLevels {
    /// One element for each level: of a float input's type, or as they were given for an integer input.
    pub tensor: HostTensor,
    /// The same elements, as the nearest `f64`.
    pub values: Vec<f64>,
    /// Says when rounding merged levels or made one zero or infinite.
    pub warnings: Vec<String>,
}

impl Levels {
    /// Takes levels that strictly increase.
    pub fn new(values: impl Into<Vec<f64>>) -> Result<Self, LevelsError> {
        Self::exact(values.into().into_iter().map(|value| (value, None)))
    }

    /// [`new`](Self::new), from each level's nearest `f64` and, if it was written as one, its integer.
    pub fn exact(levels: impl IntoIterator<Item = (f64, Option<i128>)>) -> Result<Self, LevelsError> {
        let excess = |value: f64, whole: i128| (whole - value as i128).try_into().unwrap_or(0);
        let (values, excess): (_, Vec<i16>) = levels
            .into_iter()
            .map(|(value, whole)| (value, whole.map_or(0, |whole| excess(value, whole))))
            .unzip();
        let values = usable(values)?;
        match (1..values.len()).find(|&at| (values[at - 1], excess[at - 1]) >= (values[at], excess[at])) {
            Some(at) => Err(LevelsError::NotIncreasing { previous: values[at - 1], next: values[at] }),
            None => Ok(Self { values, excess }),
        }
    }

    /// Sorts levels and keeps duplicates as empty bins, as PopART's ONNX operator does.
    pub fn sorted(values: impl Into<Vec<f64>>) -> Result<Self, LevelsError> {
        let mut values = usable(values.into())?;
        values.sort_by(f64::total_cmp);
        Ok(Self { excess: vec![0; values.len()], values })
    }

    /// The levels as given, each as the nearest `f64`. There is at least one.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Each level exactly, if it is an integer that no `f64` holds.
    pub fn long_integers(&self) -> impl Iterator<Item = Option<i128>> {
        let exact =
            |(&value, &excess): (&f64, &i16)| (excess != 0).then(|| value as i128 + i128::from(excess));
        self.values.iter().zip(&self.excess).map(exact)
    }

    /// For each level, the least integer that is not below it. An infinity gives an end of `i128`.
    pub(crate) fn ceilings(&self) -> impl Iterator<Item = i128> {
        self.values
            .iter()
            .zip(self.long_integers())
            .map(|(value, whole)| whole.unwrap_or(value.ceil() as i128))
    }

    /// Rounds each level once, to the nearest float of an input of `dtype`. Integers are compared with the
    /// levels as they are.
    pub fn rounded(&self, dtype: DType) -> Result<RoundedLevels, LevelsError> {
        let (tensor, values): (_, Vec<f64>) = match dtype {
            DType::F16 => {
                let halves: Vec<f16> = self.values.iter().map(|&level| nearest_f16(level)).collect();
                (HostTensor::vector(&halves), halves.into_iter().map(f64::from).collect())
            }
            DType::F32 => {
                let singles: Vec<f32> = self.values.iter().map(|&level| level as f32).collect();
                (HostTensor::vector(&singles), singles.into_iter().map(f64::from).collect())
            }
            DType::F64 => (HostTensor::vector(&self.values), self.values.clone()),
            _ => {
                let are_whole = self.values.iter().all(|level| level.fract() == 0.0);
                let longs: Option<Vec<i64>> = self.ceilings().map(|level| level.try_into().ok()).collect();
                let longs = longs.filter(|_| are_whole).map(|longs| HostTensor::vector(&longs));
                (longs.unwrap_or_else(|| HostTensor::vector(&self.values)), self.values.clone())
            }
        };
        let distinct = |levels: &[f64]| levels.chunk_by(|a, b| a == b).count();
        let (before, after) = (distinct(&self.values), distinct(&values));
        let mut warnings = Vec::new();
        if after < before {
            warnings.push(format!(
                "rounding to {dtype} merged {before} levels into {after}; bins between equal levels stay empty"
            ));
        }
        for (size, word) in [(0.0, "zero"), (f64::INFINITY, "infinite")] {
            let pairs = self.values.iter().zip(&values);
            let mut lost = pairs.filter(|(given, rounded)| given.abs() != size && rounded.abs() == size);
            if let Some((first, _)) = lost.next() {
                let others = match lost.count() {
                    0 => String::new(),
                    count => format!(" and {count} more"),
                };
                warnings.push(format!("rounding to {dtype} made level {first:?}{others} {word}"));
            }
        }
        Ok(RoundedLevels { tensor, values, warnings })
    }
}

fn usable(values: Vec<f64>) -> Result<Vec<f64>, LevelsError> {
    match (values.len(), values.iter().position(|level| level.is_nan())) {
        (0, _) => Err(LevelsError::Empty),
        (count, _) if count > MAX_LEVELS => Err(LevelsError::TooMany(count)),
        (_, Some(index)) => Err(LevelsError::NotANumber(index)),
        _ => Ok(values),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_includes_both_ends() {
        for text in ["0.5, 1,2", "pow2:-1:1"] {
            assert_eq!(text.parse::<Levels>().unwrap().values(), [0.5, 1.0, 2.0]);
        }
        assert_eq!("even:-1:1:3".parse::<Levels>().unwrap().values(), [-1.0, 0.0, 1.0]);
        for bad in ["", "1,1", "-0,0", "1,nan", "even:0:1:1", "even:0:1:65535", "pow2:2:1", "pow2:0", "1,,2"]
        {
            assert!(bad.parse::<Levels>().is_err(), "{bad}");
        }
        assert_eq!(Levels::sorted([7.0, 1.0, 7.0]).unwrap().values(), [1.0, 7.0, 7.0]);
    }

    #[test]
    fn a_level_just_past_a_tie_rounds_away_from_it() {
        assert_eq!(nearest_f16(2049.0).to_f64(), 2048.0);
        assert_eq!(nearest_f16(2049.0 + 1e-9).to_f64(), 2050.0);
        assert_eq!(nearest_f16(-2051.0 + 1e-9).to_f64(), -2050.0);
    }

    #[test]
    fn rounding_reports_what_it_lost() {
        let levels: Levels = "1e-9,1,1.0001,1e5".parse().unwrap();
        let halves = levels.rounded(DType::F16).unwrap();
        assert_eq!(halves.values, [0.0, 1.0, 1.0, f64::INFINITY]);
        assert_eq!(halves.warnings.len(), 3);
        assert!(levels.rounded(DType::F32).unwrap().warnings.is_empty());
    }
}
