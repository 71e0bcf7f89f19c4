//! `Assembly`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sim::Tensor;
use sim::asm::{self, FieldProblem};

use super::{Operation, Site};
use crate::ops::assembly::{Spread, misuse};
use crate::workload::{Loader, Number, RunError, TensorType};
use crate::{Error, Result, StoredType};

/// A vertex in assembly, run on each tile's share of its first input. The maps go from its fields to tensors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assembly {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The vertex's description.
    pub vertex: PathBuf,
    pub inputs: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, Number>,
    /// The inputs that every tile gets all of, besides those whose description has a `len`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub whole: Vec<String>,
}

impl Assembly {
    fn load(&self) -> Result<asm::Assembly> {
        let set = |vertex: asm::Assembly, (name, number): (&String, &Number)| match *number {
            Number::Signed(number) => vertex.with_value(name, number),
            Number::Unsigned(number) => vertex.with_value(name, number),
            Number::Float(number) => vertex.with_value(name, number),
        };
        let vertex = self.values.iter().try_fold(asm::Assembly::load(&self.vertex)?, set)?;
        let open = vertex.open_values().next().map(str::to_owned);
        open.map_or(Ok(vertex), |name| {
            Err(asm::Error::Field { name, problem: FieldProblem::Missing("a value") }.into())
        })
    }

    /// Its description, and the sources that that names if they can be assembled.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        asm::Assembly::load(&self.vertex)
            .map_or_else(|_| vec![self.vertex.clone()], |vertex| vertex.files().to_vec())
    }
}

impl<'s> Operation<'s> for &'s Assembly {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.name, "assembly")
    }

    fn reads(&self) -> Vec<&'s String> {
        self.inputs.values().collect()
    }

    fn writes(&self) -> Vec<&'s String> {
        self.outputs.values().collect()
    }

    fn plan(&self) -> Option<&'s Option<String>> {
        None
    }

    fn has_rows_for_tiles(&self) -> bool {
        true
    }

    fn results(
        &self,
        inputs: &[TensorType],
        _: &dyn Loader,
    ) -> std::result::Result<Vec<TensorType>, RunError> {
        let vertex = self.load()?;
        let spread = Spread::new(&vertex, &self.whole)?;
        let given = |name: &str| {
            self.inputs.keys().zip(inputs).find(|(field, _)| *field == name).map(|(_, input)| &*input.shape)
        };
        let result = |name: &String| {
            let port = spread.field(name).filter(|port| port.role.writes());
            let port = port.ok_or_else(|| misuse(name, "the vertex has no Output or InOut of this name"))?;
            Ok::<_, Error>(TensorType {
                dtype: StoredType::from(port.scalar),
                shape: spread.shape(port, 1, given)?,
            })
        };
        Ok(self.outputs.keys().map(result).collect::<Result<_>>()?)
    }

    fn lower(&self, inputs: &[Tensor], site: Site) -> std::result::Result<Vec<Tensor>, RunError> {
        let inputs = self.inputs.keys().cloned().zip(inputs.iter().cloned()).collect();
        let results = site.builder.assembly(site.name, &self.load()?, &inputs, &self.whole)?;
        Ok(self.outputs.keys().map(|field| results[field].clone()).collect())
    }
}
