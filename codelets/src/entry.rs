//! What a vertex gives the registry: a way to run it on made-up data and check the result.

use sim::random::{self, Distribution};
use sim::{BenchRun, DType, HostTensor, Target};

pub(crate) const ALL_BUT_F64: [DType; 6] =
    [DType::F16, DType::F32, DType::I32, DType::U32, DType::I64, DType::U64];

/// A vertex in the registry.
pub struct Entry {
    /// The name in profiles.
    pub name: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// The types of data that it takes.
    pub dtypes: &'static [DType],
    /// Whether it has a form for [`Request::uint`].
    pub has_uint_form: bool,
    pub(crate) check: fn(&Request) -> Result<BenchRun, CheckError>,
}

/// The data and options to run a vertex with. Each vertex takes those that apply to it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The machine.
    pub target: Target,
    /// The type of the data.
    pub dtype: DType,
    /// Elements of data in all.
    pub elements: usize,
    /// Histogram levels, or the columns of a matrix.
    pub levels: usize,
    /// How many regions, or rows, the data is cut into.
    pub regions: usize,
    /// Whether a histogram compares magnitudes.
    pub absolute: bool,
    /// Whether to count and compare in integers.
    pub uint: bool,
    /// How far apart the elements of a compare-and-swap are.
    pub distance: usize,
    /// How many elements past a vector boundary the data starts.
    pub offset: usize,
    /// Seeds the data.
    pub seed: u64,
}

/// Why a vertex could not be run, or did not pass.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum CheckError {
    #[error(transparent)]
    Sim(#[from] sim::Error),
    #[error(transparent)]
    Shape(#[from] sim::ShapeError),
    #[error("{0}")]
    BadRequest(String),
    #[error("field `{field}` holds {found:?}, but a plain host model gives {expected:?}")]
    WrongResult { field: &'static str, found: Box<HostTensor>, expected: Box<HostTensor> },
}

impl Entry {
    /// Runs the vertex on the bench, and compares its result with a plain host model's.
    pub fn run(&self, request: &Request) -> Result<BenchRun, CheckError> {
        request.target.check().map_err(sim::Error::from)?;
        if !self.dtypes.contains(&request.dtype) {
            let names: Vec<_> = self.dtypes.iter().map(|dtype| dtype.name()).collect();
            return Err(CheckError::BadRequest(format!(
                "{} takes {}, not {}",
                self.name,
                names.join(", "),
                request.dtype
            )));
        }
        (self.check)(request)
    }
}

impl Request {
    /// `elements` of `dtype` in one aligned region on a Mk2 tile, with one level.
    pub fn new(dtype: DType, elements: usize) -> Self {
        let target = Target::mk2();
        Self {
            target,
            dtype,
            elements,
            levels: 1,
            regions: 1,
            absolute: false,
            uint: false,
            distance: 1,
            offset: 0,
            seed: 0,
        }
    }

    /// The length of each of `regions` equal rows.
    pub(crate) fn row_len(&self) -> Result<usize, CheckError> {
        if self.elements == 0 || !self.elements.is_multiple_of(self.regions) {
            return Err(CheckError::BadRequest(
                "the elements must divide into one or more equal rows".into(),
            ));
        }
        Ok(self.elements / self.regions)
    }

    /// A bench with `data` in the field of that name, at the offset asked for.
    pub(crate) fn bench<V: sim::Vertex + Clone + 'static>(
        &self,
        vertex: V,
        data: HostTensor,
    ) -> sim::Bench<V> {
        sim::Bench::new(vertex).target(&self.target).tensor("data", data).offset("data", self.offset)
    }

    /// Seeded data: N(0, 1) floats, or integers that span their type.
    pub(crate) fn data(&self) -> Result<HostTensor, CheckError> {
        Ok(random::tensor(self.dtype, &[self.elements], Distribution::Normal, self.seed)?)
    }
}

#[cfg(test)]
impl Entry {
    /// Checks each type and form at every misalignment, on two unlike machines. A size is a row's
    /// length, and a count that serves as both the rows and the levels.
    pub(crate) fn sweep(&self, sizes: &[(usize, usize)]) {
        let odd = Target { workers: 4, data_path_bytes: 16, max_repeat_count: 40, ..Target::mk2() };
        for (target, &dtype) in [Target::mk2(), odd]
            .iter()
            .flat_map(|target| self.dtypes.iter().map(move |dtype| (target, dtype)))
        {
            for (&(len, count), form) in sizes.iter().flat_map(|size| (0..4).map(move |form| (size, form))) {
                let (absolute, uint) = (form & 1 != 0, form & 2 != 0 && self.has_uint_form);
                for offset in 0..target.lanes(dtype) {
                    let (target, base) = (target.clone(), Request::new(dtype, len * count));
                    let request = Request {
                        target,
                        levels: count,
                        regions: count,
                        absolute,
                        uint,
                        offset,
                        seed: form,
                        ..base
                    };
                    self.run(&request).unwrap_or_else(|error| panic!("{error}\n{request:?}"));
                }
            }
        }
    }
}

/// Passes `run` on if `field` holds `expected`, bit for bit.
pub(crate) fn expect(
    run: BenchRun,
    field: &'static str,
    expected: HostTensor,
) -> Result<BenchRun, CheckError> {
    match &run.outputs[field] {
        found if *found == expected => Ok(run),
        found => {
            Err(CheckError::WrongResult { field, found: found.clone().into(), expected: expected.into() })
        }
    }
}
