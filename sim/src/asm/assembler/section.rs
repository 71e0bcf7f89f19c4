//! Sections, and the rules for putting instructions into bundles.

use std::sync::Arc;

use super::expression::Expression;
use super::instruction::{Pending, Written};
use crate::asm::core::AUX;
use crate::asm::{Fault, Place, Problem};
use crate::isa::{Pipe, control};

/// An instruction, or why the core will not run it.
pub(super) type Issued = (Result<Pending, Fault>, Arc<Place>);

pub(super) enum Item {
    /// One instruction, or the two of a bundle.
    Code(Vec<Issued>),
    /// A number of this many bytes.
    Number(Expression, usize, Arc<Place>),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Section {
    pub(super) is_code: bool,
    pub(super) is_writable: bool,
    pub(super) alignment: usize,
    pub(super) len: usize,
    /// Each item, after its offset.
    pub(super) items: Vec<(usize, Item)>,
}

impl Section {
    pub(super) fn push(&mut self, item: Item) -> usize {
        let len = match &item {
            Item::Code(instructions) => 4 * instructions.len(),
            Item::Number(_, bytes, _) => *bytes,
            Item::Bytes(bytes) => bytes.len(),
        };
        self.items.push((self.len, item));
        self.len += len;
        len
    }
}

/// Checks a bundle that starts at `offset`. With `optimises`, it may be put in order, or lose an `fnop` that would
/// misalign a repeat.
pub(super) fn arrange(bundle: &mut Vec<Issued>, offset: usize, optimises: bool) -> Result<(), Problem> {
    let (main, aux) = match bundle.as_slice() {
        [(Ok(first), _), (Ok(second), _)] => (first, second),
        [_, _] => return Ok(()),
        _ => return Err(Problem::Bundle("it must hold two instructions")),
    };
    match (main.pipe, aux.pipe) {
        (Pipe::Main, Pipe::Aux) => {}
        (Pipe::Aux, Pipe::Main) if optimises => {
            bundle.reverse();
            return arrange(bundle, offset, optimises);
        }
        _ => return Err(Problem::Bundle("it must hold one main instruction, and then one aux instruction")),
    }
    let is_idle = aux.row.mnemonic == "setzi"
        && matches!(aux.operands[0], Written::Registers { first, .. } if first == AUX + 15);
    if optimises && main.row == control::RPT && is_idle && offset % 8 == 4 {
        bundle.pop();
    }
    Ok(())
}
