//! What a step that runs on the chip has to say for itself.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use sim::Tensor;

use crate::levels::RoundedLevels;
use crate::options::{Arithmetic, Bins};
use crate::workload::{Loader, RunError, TensorType, Workload};
use crate::{Builder, Plan, StoredType};

/// A step that runs on the chip. `inputs` follow the order of `reads`, and results that of `writes`.
pub(crate) trait Operation<'s> {
    /// The name that the user gave it, and the one that it has otherwise.
    fn names(&self) -> (&'s Option<String>, &'static str);

    fn reads(&self) -> Vec<&'s String>;

    fn writes(&self) -> Vec<&'s String>;

    /// Its `plan` field, if it is planned.
    fn plan(&self) -> Option<&'s Option<String>>;

    /// What to tell a user whose fields do not go together.
    fn misuse(&self) -> Option<&'static str> {
        None
    }

    /// Whether a result may have a row for each tile that runs it. [`results`](Self::results) then counts one tile.
    fn has_rows_for_tiles(&self) -> bool {
        false
    }

    /// The declared type and the shape of each result.
    fn results(&self, inputs: &[TensorType], loader: &dyn Loader) -> Result<Vec<TensorType>, RunError>;

    /// Adds it to the program. [`results`](Self::results) has accepted these inputs.
    fn lower(&self, inputs: &[Tensor], site: Site) -> Result<Vec<Tensor>, RunError>;
}

/// The names that an operation's `values` and `indices` were given. It has only the results that are named.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'s>(pub &'s Option<String>, pub &'s Option<String>);

impl<'s> Wanted<'s> {
    pub fn names(self) -> Vec<&'s String> {
        self.0.iter().chain(self.1).collect()
    }

    pub fn misuse(self) -> Option<&'static str> {
        self.names().is_empty().then_some("give `values`, `indices` or both")
    }

    pub fn of<T>(self, values: T, indices: T) -> Vec<T> {
        self.0.as_ref().and(Some(values)).into_iter().chain(self.1.as_ref().and(Some(indices))).collect()
    }

    /// The types of results that both have `shape`.
    pub fn types(self, shape: Vec<usize>, values: StoredType, indices: StoredType) -> Vec<TensorType> {
        self.of(TensorType { dtype: values, shape: shape.clone() }, TensorType { dtype: indices, shape })
    }
}

/// Where an operation is being added.
pub(crate) struct Site<'l> {
    pub builder: &'l mut Builder,
    /// The operation's name in the profile.
    pub name: &'l str,
    /// The declared types of its inputs.
    pub types: &'l [TensorType],
    pub workload: &'l Workload,
    pub loader: &'l dyn Loader,
    pub names: &'l mut Names,
    /// The levels of the last histogram to count into each tensor.
    pub bins: &'l mut BTreeMap<String, (RoundedLevels, Bins)>,
}

impl Site<'_> {
    /// An operation's own settings, or else the workload's.
    pub fn settings(
        &self,
        plan: &Option<String>,
        arithmetic: Option<Arithmetic>,
    ) -> crate::Result<(Plan, Arithmetic)> {
        let plan = plan.as_deref().or(self.workload.plan.as_deref()).unwrap_or("auto");
        Ok((Plan::parse(plan, Path::new(""))?, arithmetic.or(self.workload.arithmetic).unwrap_or_default()))
    }

    /// The name of a further operation that finishes this one.
    pub fn part(&mut self, part: &str) -> String {
        self.names.unique(format!("{}/{part}", self.name))
    }

    /// Indices as i64 if `is_wide`, and otherwise as they are.
    pub fn indices(&mut self, indices: Tensor, is_wide: bool) -> crate::Result<Tensor> {
        if !is_wide {
            return Ok(indices);
        }
        let name = self.part("widen");
        self.builder.cast(&name, &indices, sim::DType::I64)
    }
}

/// The names that operations have taken.
#[derive(Default)]
pub(crate) struct Names {
    taken: HashSet<String>,
    /// The last number given to each name, so that many operations of one kind take linear time.
    uses: HashMap<String, usize>,
}

impl Names {
    /// `wanted`, or else `wanted_2` and so on.
    pub fn unique(&mut self, wanted: String) -> String {
        let uses = self.uses.entry(wanted.clone()).or_insert(1);
        let mut name = wanted.clone();
        while !self.taken.insert(name.clone()) {
            *uses += 1;
            name = format!("{wanted}_{uses}");
        }
        name
    }
}
