//! What a model says that a workload cannot: symbolic shapes, and types that the chip lacks.

use std::collections::BTreeMap;

use popops::workload::{Input, Source};

use super::error::OnnxError;
use crate::files::StoredType;
use crate::files::onnx::proto;

#[derive(Debug, Default)]
pub struct Declarations {
    pub(super) shapes: BTreeMap<String, Vec<proto::Dimension>>,
    pub(super) types: BTreeMap<String, StoredType>,
    /// Conversions that lowering made.
    pub(super) notes: Vec<String>,
}

impl Declarations {
    pub fn has_shape(&self, input: &str) -> bool {
        self.shapes.contains_key(input)
    }

    /// Checks inputs' shapes against the model's. A symbolic axis has the same length wherever it appears.
    pub fn check_shapes<'a>(
        &self,
        inputs: impl IntoIterator<Item = (&'a str, &'a [usize])>,
    ) -> Result<(), OnnxError> {
        let mut symbols = BTreeMap::new();
        for (name, found) in inputs {
            let Some(axes) = self.shapes.get(name) else { continue };
            let fits = axes.len() == found.len()
                && axes.iter().zip(found).all(|(axis, &len)| match fixed_length(axis) {
                    Some(fixed) => fixed == len,
                    None => {
                        axis.dim_param.is_empty() || *symbols.entry(&axis.dim_param).or_insert(len) == len
                    }
                });
            if !fits {
                let show = |axis: &proto::Dimension| match (fixed_length(axis), symbols.get(&axis.dim_param))
                {
                    (Some(len), _) => len.to_string(),
                    (None, Some(len)) => format!("{}={len}", axis.dim_param),
                    (None, None) => "any".to_owned(),
                };
                let declared = axes.iter().map(show).collect::<Vec<_>>().join(", ");
                return Err(OnnxError::Shape { name: name.to_owned(), found: found.to_vec(), declared });
            }
        }
        Ok(())
    }

    /// Names each type that differs from the model's. The loader names those of files.
    pub fn conversions(&self, inputs: &[Input]) -> Vec<String> {
        let changed = |input: &Input| {
            let (name, declared, dtype) = (&input.name, *self.types.get(&input.name)?, input.dtype?);
            (declared != dtype.into() && !matches!(input.source, Some(Source::File(_))))
                .then(|| format!("`{name}` is declared {}, and is {dtype} on the chip", declared.name()))
        };
        inputs.iter().filter_map(changed).chain(self.notes.iter().cloned()).collect()
    }
}

/// Some exporters write -1 for a length that varies.
pub(super) fn fixed_length(axis: &proto::Dimension) -> Option<usize> {
    axis.dim_value?.try_into().ok()
}
