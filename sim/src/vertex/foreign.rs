//! A tile, to a vertex that has a core of its own and so issues nothing through a [`Worker`](super::worker::Worker).

use std::panic::Location;

use super::field::Shape;
use super::tile::Tile;
use crate::Listing;
use crate::host::place::Strip;
use crate::timing::Charge;

impl Tile<'_> {
    /// Takes the workers, for code of `code_bytes`. Gives the like vertices that must each be run.
    pub(crate) fn take_over(&mut self, code_bytes: u64) -> Vec<usize> {
        self.has_started_workers = true;
        self.machine.code.iter_mut().for_each(|code| code.add_bytes(Location::caller(), code_bytes));
        self.machine.batch.members.active.clone()
    }

    pub(crate) fn shape(&self, field: usize) -> &Shape {
        &self.machine.launch.shapes[field]
    }

    pub(crate) fn bytes(&self, field: usize, member: usize) -> &[u8] {
        self.machine.batch.fields[field].bytes.of(member)
    }

    pub(crate) fn parameter_word(&self, field: usize, member: usize) -> u32 {
        self.machine.parameters[member * self.machine.launch.declared.len() + field]
    }

    /// Writes the whole of a field.
    pub(crate) fn write(&mut self, field: usize, member: usize, bytes: &[u8]) {
        let (batch, size) = (&mut self.machine.batch, self.machine.launch.declared[field].dtype.bytes());
        let memory = &mut batch.fields[field];
        memory.bytes.writable()[member].copy_from_slice(bytes);
        // Every member will have written all of it, unless the batch stops.
        memory
            .written
            .mark_all(&batch.members, Strip { field, size, at: 0, pitch: size, len: bytes.len() / size });
    }

    /// Charges a member for its run. `listing` is called only if one is wanted.
    pub(crate) fn end_member(
        &mut self,
        member: usize,
        charge: Charge,
        depends_on_data: bool,
        listing: impl FnOnce() -> Listing,
    ) {
        let machine = &mut self.machine;
        machine.ledger.charge_whole(member, charge);
        machine.depends_on_data |= depends_on_data;
        self.own_listing = machine.lister.take().map(|_| listing());
    }
}
