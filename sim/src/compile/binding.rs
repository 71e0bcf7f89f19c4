//! Matches a vertex's connections to the fields that it declares.

use super::lowered::Bound;
use crate::Fault;
use crate::compute_set::{Given, Instance, Vertices};
use crate::vertex::field::{Field, Length, Role, Shape};

/// A fault, and the field that has it.
pub(super) type Misconnected = (Option<&'static str>, Fault);

/// Appends each field's bound, and sets the length of each of `shapes`.
#[inline]
pub(super) fn bind(
    vertices: &Vertices,
    instance: &Instance,
    declared: &[Field],
    bounds: &mut Vec<Bound>,
    shapes: &mut [Shape],
) -> Result<(), Misconnected> {
    let connections = &vertices.connections[instance.connections.clone()];
    let fail = |field: &Field, fault| stray(connections, declared).and(Err((Some(field.name), fault)));
    let mut matched = 0;
    for (field, shape) in declared.iter().zip(&mut *shapes) {
        shape.len = 0;
        if field.role == Role::Scratch {
            bounds.push(Bound::Pieces(0..0));
            continue;
        }
        matched += 1;
        let given = connections.iter().find(|(name, _)| field.is_named(name)).map(|(_, given)| given);
        bounds.push(match (field.role, given) {
            (_, None) => return fail(field, Fault::Unconnected),
            (_, Some(Given::Foreign)) => return fail(field, Fault::ForeignTensor),
            (Role::Parameter, Some(&Given::Parameter(value))) => Bound::Parameter(value),
            (Role::Parameter, _) => {
                return fail(field, Fault::Unsupported("it is a parameter: set it, do not connect it"));
            }
            (_, Some(Given::Parameter(_))) => {
                return fail(field, Fault::Unsupported("it is not a parameter: connect it"));
            }
            (_, Some(&Given::Tensor { dtype, .. })) if dtype != field.dtype => {
                return fail(field, Fault::WrongType { declared: field.dtype, found: dtype });
            }
            (_, Some(Given::Tensor { pieces, .. })) => {
                shape.len = vertices.pieces[pieces.clone()].last().map_or(0, |piece| piece.end);
                Bound::Pieces(pieces.clone())
            }
        });
    }
    if matched != connections.len() {
        stray(connections, declared)?;
    }
    check_lengths(declared, shapes)
}

/// Refuses a connection that no field takes. That is the likely cause of any other fault.
#[cold]
fn stray(connections: &[(&'static str, Given)], declared: &[Field]) -> Result<(), Misconnected> {
    for (at, &(name, _)) in connections.iter().enumerate() {
        if !declared.iter().any(|field| field.name == name && field.role != Role::Scratch) {
            return Err((Some(name), Fault::NoSuchField { name, wanted: "connectable field" }));
        } else if connections[..at].iter().any(|earlier| earlier.0 == name) {
            return Err((Some(name), Fault::ConnectedTwice));
        }
    }
    Ok(())
}

#[inline]
fn check_lengths(declared: &[Field], shapes: &mut [Shape]) -> Result<(), Misconnected> {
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
