//! What one run of a vertex is given, and the sizes of its fields that follow.

use std::collections::BTreeMap;

use super::description::{Array, Description, LONGEST, Role};
use super::{Error, FieldProblem, Number};
use crate::{Element, HostTensor};

/// What one run of an [`Assembly`](super::Assembly) is given, by the names in its description.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// The elements of each `Input` and `InOut`.
    pub inputs: BTreeMap<String, HostTensor>,
    /// Each `Value` that has no default, or is to differ from it.
    pub values: BTreeMap<String, Number>,
    /// The length of each `Output` whose description gives none.
    pub lengths: BTreeMap<String, usize>,
    /// The lengths of a list's regions. Without this or `regions` in the description, each row is one.
    pub regions: BTreeMap<String, Vec<usize>>,
    /// How many elements past an 8-byte boundary a field starts. The regions of a list take them in turn.
    pub offsets: BTreeMap<String, Vec<usize>>,
}

impl Arguments {
    /// Adds to [`inputs`](Self#structfield.inputs).
    pub fn input<T: Element>(mut self, name: &str, values: &[T]) -> Self {
        self.inputs.insert(name.to_owned(), HostTensor::vector(values));
        self
    }

    /// Adds to [`values`](Self#structfield.values).
    pub fn value(mut self, name: &str, value: impl Into<Number>) -> Self {
        self.values.insert(name.to_owned(), value.into());
        self
    }

    fn check_names(&self, description: &Description) -> Result<(), Error> {
        type Test = fn(Role, &Array) -> bool;
        let tests: [(Vec<&String>, _, Test); 4] = [
            (self.inputs.keys().collect(), "Input or InOut", |role, array| {
                role.reads() && array.values.is_none()
            }),
            (self.lengths.keys().collect(), "Output", |role, _| role == Role::Output),
            (self.regions.keys().collect(), "list", |_, array| array.list.is_some()),
            (self.offsets.keys().collect(), "field", |_, _| true),
        ];
        for (names, kind, test) in tests {
            let is_known = |name: &&String| {
                description.arrays().any(|(role, array)| array.name == **name && test(role, array))
            };
            if let Some(name) = names.into_iter().find(|name| !is_known(name)) {
                return Err(FieldProblem::Unknown(kind).of(name));
            }
        }
        let unknown = self.values.keys().find(|name| description.values().all(|value| value.name != **name));
        unknown.map_or(Ok(()), |name| Err(FieldProblem::Unknown("Value").of(name)))
    }

    /// The extent of each of the description's arrays.
    pub(super) fn extents(&self, description: &Description) -> Result<Vec<Extent>, Error> {
        self.check_names(description)?;
        let extent = |(role, array): (Role, &Array), model| {
            self.extent(role, array, model).map_err(|problem| problem.of(&array.name))
        };
        let with_model = |(role, array): (Role, &Array)| {
            let model = description.arrays().find(|(_, other)| array.like.as_ref() == Some(&other.name));
            extent((role, array), model.map(|model| extent(model, None)).transpose()?)
        };
        description.arrays().map(with_model).collect()
    }

    fn extent(&self, role: Role, array: &Array, model: Option<Extent>) -> Result<Extent, FieldProblem> {
        let tensor = self.inputs.get(&array.name);
        let declared = array
            .len
            .or(array.values.as_ref().map(Vec::len))
            .or(model.as_ref().map(|model| model.len() + usize::from(array.plus)));
        let given = tensor.map(HostTensor::len).or(self.lengths.get(&array.name).copied());
        let len = match (declared, given, tensor.map(HostTensor::dtype)) {
            (.., None) if role.reads() && array.values.is_none() => {
                return Err(FieldProblem::Missing("an input"));
            }
            (.., Some(found)) if found != array.dtype.dtype() => {
                return Err(FieldProblem::WrongType { declared: array.dtype.dtype(), found });
            }
            (Some(needed), Some(found), _) if needed != found => {
                return Err(FieldProblem::WrongSize { needed, found });
            }
            _ => {
                declared.or(given).ok_or(FieldProblem::Missing("a length, which `len` or `like` can give"))?
            }
        };
        let model = model.filter(|model| model.len() == len);
        let shape = tensor
            .map(HostTensor::shape)
            .or(model.as_ref().map(|model| &*model.shape))
            .map_or(vec![len], Vec::from);
        let count = array.regions.or((shape.len() > 1).then(|| shape[0])).unwrap_or(1);
        let regions = match (self.regions.get(&array.name), model) {
            _ if len > LONGEST || count > LONGEST => return Err(FieldProblem::NoRoom),
            _ if array.list.is_none() => vec![len],
            (Some(lens), _) => lens.clone(),
            (None, Some(model)) if array.regions.is_none() && model.regions.len() > 1 => model.regions,
            _ => vec![len / count.max(1); count],
        };
        match regions.iter().try_fold(0usize, |sum, len| sum.checked_add(*len)) == Some(len) {
            true => Ok(Extent { shape, regions }),
            false => Err(FieldProblem::Uneven { len, regions: regions.len() }),
        }
    }
}

/// The size of one field.
pub(super) struct Extent {
    pub(super) shape: Vec<usize>,
    /// Each region's length. A field that is no list has one.
    pub(super) regions: Vec<usize>,
}

impl Extent {
    pub(super) fn len(&self) -> usize {
        self.regions.iter().sum()
    }
}
