//! Matches an array's connections to the fields that its vertex declares.

use crate::Fault;
use crate::graph::compute_set::{Array, Given};
use crate::vertex::field::{Field, Length, Role, Shape};

/// A fault, and the field that has it.
pub(super) type Misconnected = (Option<&'static str>, Fault);

impl Array {
    /// What a field was given. Scratch has nothing.
    #[inline]
    pub(super) fn given(&self, field: &Field) -> Option<&Given> {
        self.connections.iter().find(|(name, _)| field.is_named(name)).map(|(_, given)| given)
    }

    /// Checks that each connection has something for each member, and nothing past the end of its tensor.
    pub(super) fn check_series(&self) -> Result<(), Misconnected> {
        for (name, given) in &self.connections {
            let (found, problem) = match given {
                Given::Parts(view, parts) => {
                    let is_outside = parts.lasts().any(|part| part.end() > view.len() || part.overlaps());
                    (
                        parts.len(),
                        is_outside.then_some("a member's part overlaps itself, or is outside the tensor"),
                    )
                }
                Given::Parameter(values) => {
                    let is_wide = values.lasts().any(|value| u32::try_from(value).is_err());
                    (values.len(), is_wide.then_some("a parameter must fit 32 bits"))
                }
                Given::Foreign => continue,
            };
            if found != self.tiles.len() {
                return Err((Some(name), Fault::WrongMembers { members: self.tiles.len(), found }));
            }
            problem.map_or(Ok(()), |problem| Err((Some(*name), Fault::Unsupported(problem))))?;
        }
        Ok(())
    }

    /// Checks that each field has a connection of its type, and each connection a field.
    pub(super) fn check_fields(&self, declared: &[Field]) -> Result<(), Misconnected> {
        if declared.len() > usize::from(u8::MAX) {
            return Err((None, Fault::Unsupported("a vertex can have at most 255 fields")));
        }
        // A connection that no field takes is the likely cause of any other fault.
        for (at, &(name, _)) in self.connections.iter().enumerate() {
            if !declared.iter().any(|field| field.is_named(name) && field.role != Role::Scratch) {
                return Err((Some(name), Fault::NoSuchField { name, wanted: "connectable field" }));
            } else if self.connections[..at].iter().any(|earlier| earlier.0 == name) {
                return Err((Some(name), Fault::ConnectedTwice));
            }
        }
        for field in declared.iter().filter(|field| field.role != Role::Scratch) {
            let fault = match (field.role, self.given(field)) {
                (_, None) => Fault::Unconnected,
                (_, Some(Given::Foreign)) => Fault::ForeignTensor,
                (Role::Parameter, Some(Given::Parameter(_))) => continue,
                (Role::Parameter, _) => Fault::Unsupported("it is a parameter: set it, do not connect it"),
                (_, Some(Given::Parameter(_))) => Fault::Unsupported("it is not a parameter: connect it"),
                (_, Some(Given::Parts(view, _))) if view.dtype() == field.dtype => continue,
                (_, Some(Given::Parts(view, _))) => {
                    Fault::WrongType { declared: field.dtype, found: view.dtype() }
                }
            };
            return Err((Some(field.name), fault));
        }
        Ok(())
    }
}

/// Checks the lengths of one member's connected fields, and sets those of its scratch.
#[inline]
pub(super) fn check_lengths(declared: &[Field], shapes: &mut [Shape]) -> Result<(), Misconnected> {
    for (at, field) in declared.iter().enumerate() {
        let needed = match field.length {
            Length::Any => continue,
            Length::Exactly(len) => len,
            Length::Like(name, extra) => match declared.iter().position(|other| other.is_named(name)) {
                Some(other) => shapes[other].len + extra,
                None => return Err((Some(field.name), Fault::NoSuchField { name, wanted: "field" })),
            },
        };
        if field.role == Role::Scratch {
            shapes[at].len = needed;
        } else if shapes[at].len != needed {
            return Err((Some(field.name), Fault::WrongSize { needed, found: shapes[at].len }));
        }
    }
    Ok(())
}
