//! `Cast` and `Abs`.

use serde::{Deserialize, Serialize};
use sim::Tensor;

use super::{Operation, Site};
use crate::StoredType;
use crate::workload::{Loader, RunError, TensorType};

/// Each element as another type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cast {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: String,
    pub output: String,
    pub to: StoredType,
}

impl<'s> Operation<'s> for &'s Cast {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.name, "cast")
    }

    fn reads(&self) -> Vec<&'s String> {
        vec![&self.input]
    }

    fn writes(&self) -> Vec<&'s String> {
        vec![&self.output]
    }

    fn plan(&self) -> Option<&'s Option<String>> {
        None
    }

    fn results(&self, inputs: &[TensorType], _: &dyn Loader) -> Result<Vec<TensorType>, RunError> {
        Ok(vec![TensorType { dtype: self.to, shape: inputs[0].shape.clone() }])
    }

    fn lower(&self, inputs: &[Tensor], site: Site) -> Result<Vec<Tensor>, RunError> {
        // Values that already have the type need no rounding or wrapping.
        let to = if site.types[0].dtype == self.to { self.to.on_chip().into() } else { self.to };
        Ok(vec![site.builder.cast_to(site.name, &inputs[0], to)?])
    }
}

/// Each element's magnitude. The most negative integer of a type stays as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Abs {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: String,
    pub output: String,
}

impl<'s> Operation<'s> for &'s Abs {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.name, "abs")
    }

    fn reads(&self) -> Vec<&'s String> {
        vec![&self.input]
    }

    fn writes(&self) -> Vec<&'s String> {
        vec![&self.output]
    }

    fn plan(&self) -> Option<&'s Option<String>> {
        None
    }

    fn results(&self, inputs: &[TensorType], _: &dyn Loader) -> Result<Vec<TensorType>, RunError> {
        Ok(inputs.to_vec())
    }

    fn lower(&self, inputs: &[Tensor], mut site: Site) -> Result<Vec<Tensor>, RunError> {
        let mut magnitudes = site.builder.abs(site.name, &inputs[0])?;
        // The wider type on the chip has room for 128, which i8 has not.
        if let narrow @ (StoredType::I8 | StoredType::I16) = site.types[0].dtype {
            let name = site.part("wrap");
            magnitudes = site.builder.cast_to(&name, &magnitudes, narrow)?;
        }
        Ok(vec![magnitudes])
    }
}
