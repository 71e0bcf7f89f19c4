//! Seeded random operations on random machines.

use popops::levels::Levels;
use popops::options::{Arithmetic, Bins, CountType, Extreme};
use popops::{ArgOptions, Builder, HistogramOptions, Mapping, MedianOptions, Plan};
use sim::random::{self, Distribution};
use sim::{DType, HostTensor, Target};

use crate::histogram;
use crate::selection::properties::mapping;

#[derive(Debug)]
pub enum Operation {
    Histogram(String, HistogramOptions),
    Extreme(ArgOptions),
    Median(MedianOptions),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    Drawn(Distribution),
    /// Normal, with one value in this many above every level.
    Outliers(usize),
}

pub struct Trial {
    pub seed: u64,
    pub target: Target,
    pub mapping: Mapping,
    dtype: DType,
    shape: Vec<usize>,
    pub values: Values,
    pub operation: Operation,
}

struct Dice(std::vec::IntoIter<u32>);

impl Dice {
    fn new(seed: u64) -> Self {
        let draws = random::tensor(DType::U32, &[64], Distribution::Uniform, seed).unwrap();
        Self(Vec::from(draws.values::<u32>().unwrap()).into_iter())
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.next().unwrap() as usize % limit
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// From 1 to `most`, with each order of magnitude as likely as the next.
    fn size(&mut self, most: usize) -> usize {
        (most as f64).powf(self.below(1001) as f64 / 1000.0).round() as usize
    }

    fn target(&mut self) -> Target {
        let chip = Target::named(self.pick(&["mk1", "mk2", "mk2"])).unwrap();
        let tiles = if self.one_in(2) { chip.tiles } else { self.size(chip.tiles) };
        let chips = self.pick(&[1, 1, 1, 1, 1, 2, 4]);
        Target { chips, ..chip.with_tiles(tiles) }
    }

    fn shape(&mut self, most: usize) -> Vec<usize> {
        let mut left = self.size(most).max(self.size(most));
        let mut shape = Vec::new();
        for _ in 0..self.pick(&[0, 1, 1, 1, 2]) {
            shape.push(self.size(left));
            left /= shape[shape.len() - 1];
        }
        shape.insert(self.below(shape.len() + 1), left);
        shape
    }

    fn levels(&mut self) -> String {
        match self.below(6) {
            0 => self.pick(&["8188", "0", "2.5", "4"]).to_owned(),
            1 => self.pick(&["8188,9000", "-1,1", "6,7,8,100"]).to_owned(),
            2 => format!("pow2:{}:3", 3 - self.size(17) as i32),
            3 => format!("even:-4:4:{}", 1 + self.size(600)),
            _ => {
                let uneven = (0..self.size(300)).map(|at| (at * at) as f64 / 64.0 - 2.0);
                uneven.map(|level| level.to_string()).collect::<Vec<_>>().join(",")
            }
        }
    }

    fn operation(&mut self, kind: usize, dtype: DType, rank: usize) -> Operation {
        let modes = [Arithmetic::Exact, Arithmetic::Exact, Arithmetic::Uint, Arithmetic::Float];
        let arithmetic = self.pick(&modes[..if dtype.has_float_instructions() { 4 } else { 3 }]);
        let axis = (!self.one_in(5)).then(|| self.below(rank) as i64);
        match kind {
            0 => Operation::Median(MedianOptions {
                axes: axis.map(|axis| vec![axis]),
                arithmetic,
                ..MedianOptions::default()
            }),
            1 => Operation::Extreme(ArgOptions {
                extreme: self.pick(&[Extreme::Max, Extreme::Min]),
                axis,
                last_index: self.one_in(4),
                values: self.one_in(2),
                arithmetic,
                ..ArgOptions::default()
            }),
            _ => {
                let levels = self.levels();
                let is_closed = self.one_in(4) && levels.parse::<Levels>().unwrap().values().len() > 1;
                let options = HistogramOptions {
                    absolute: self.one_in(2),
                    bins: if is_closed { Bins::Closed } else { Bins::Open },
                    counts: self.pick(CountType::ALL),
                    arithmetic,
                    plan: Plan::Auto,
                };
                Operation::Histogram(levels, options)
            }
        }
    }
}

impl Trial {
    /// Trial number `seed`, of at most `most` elements.
    pub fn new(seed: u64, most: usize) -> Self {
        let mut dice = Dice::new(seed);
        let target = dice.target();
        let dtype = if dice.one_in(2) {
            dice.pick(&[DType::F16, DType::F32])
        } else {
            dice.pick(&[DType::F16, DType::F32, DType::I32, DType::U32, DType::I64, DType::U64])
        };
        let kind = dice.below(if dtype.has_float_instructions() { 4 } else { 2 });
        // PopLibs' sort of a long row takes the host seconds, so few medians are of the full size.
        let is_cut_short = kind == 0 && !dice.one_in(10);
        let shape = dice.shape(if is_cut_short { most / 10 } else { most });
        let mapping = mapping(dice.below(12), seed as usize, &shape, target.total_tiles());
        let operation = dice.operation(kind, dtype, shape.len());
        let values = match dice.below(8) {
            0 | 1 if dtype.has_float_instructions() => Values::Outliers(dice.size(30_000)),
            0..4 => Values::Drawn(dice.pick(&Distribution::ALL)),
            _ => Values::Drawn(Distribution::Normal),
        };
        Self { seed, target, mapping, dtype, shape, values, operation }
    }

    pub fn data(&self) -> HostTensor {
        let draw = |distribution| random::tensor(self.dtype, &self.shape, distribution, self.seed).unwrap();
        match self.values {
            Values::Drawn(distribution) => draw(distribution),
            Values::Outliers(period) => {
                let normal = histogram::numbers(&draw(Distribution::Normal));
                let value = |(at, &x): (usize, &f64)| if (at + 1) % period == 0 { 1e4 } else { x as f32 };
                let values: Vec<f32> = normal.iter().enumerate().map(value).collect();
                histogram::tensor(self.dtype, &self.shape, &values)
            }
        }
    }

    /// The operation under `plan`, from the host's input `x` to its outputs.
    pub fn build(&self, plan: Plan, explain: bool) -> popops::Result<Builder> {
        let mut b = Builder::new(&self.target)?;
        b.explain(explain);
        let x = b.input("x", self.dtype, &self.shape, &self.mapping)?;
        match &self.operation {
            Operation::Histogram(levels, options) => {
                let options = HistogramOptions { plan, ..options.clone() };
                let counts = b.histogram("histogram", &x, &levels.parse().unwrap(), &options)?;
                b.output("counts", &counts);
            }
            Operation::Extreme(options) => {
                let found = b.arg_extreme("extreme", &x, &ArgOptions { plan, ..options.clone() })?;
                b.output("indices", &found.indices);
                found.values.inspect(|values| b.output("values", values));
            }
            Operation::Median(options) => {
                // PopLibs' index may be that of any equal element, so only values can be compared.
                let found = b.median("median", &x, &MedianOptions { plan, ..options.clone() })?;
                b.output("values", &found.values);
            }
        }
        Ok(b)
    }
}

impl std::fmt::Display for Trial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { seed, target, mapping, dtype, shape, values, operation } = self;
        let Target { name, chips, tiles, tile_bytes, .. } = target;
        write!(f, "trial {seed}: {chips}x{tiles} {name} tiles of {tile_bytes} bytes, ")?;
        write!(f, "{dtype}{shape:?}, {mapping}, {values:?}, ")?;
        match operation {
            Operation::Histogram(levels, options) => {
                write!(f, "{} levels {levels:.16}, {options:?}", levels.split(',').count())
            }
            Operation::Extreme(options) => write!(f, "{options:?}"),
            Operation::Median(options) => write!(f, "{options:?}"),
        }
    }
}
