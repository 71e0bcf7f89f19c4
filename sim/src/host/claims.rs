//! Which worker has claimed each word of a field, so that two which race on one are a fault.

use super::batch::Members;
use super::place::{Strip, Strips};
use crate::dtype::WORD;
use crate::fault::{Fault, raise};

const UNCLAIMED: u8 = 0;
const SHARED: u8 = u8::MAX;

/// For each word of one field of a batch, the worker that has claimed it plus one. It has none if nothing can race.
#[derive(Default)]
pub(super) struct Claims {
    /// All members share one row, until they come to differ.
    rows: Vec<u8>,
    row_len: usize,
    /// Bytes from a word boundary to the field, in tile memory.
    skew: usize,
    has_any: bool,
}

impl Claims {
    /// For a field of `len` bytes, which starts `misalignment` bytes past a vector boundary.
    pub(super) fn new(len: usize, misalignment: usize) -> Self {
        let row_len = len / WORD + 2;
        Self { rows: vec![UNCLAIMED; row_len], row_len, skew: misalignment % WORD, has_any: false }
    }

    /// Gives each active member's strip to `worker` to write, or to all workers to read.
    pub(super) fn add(&mut self, members: &Members, strips: Strips, worker: usize, writes: bool) {
        if self.row_len == 0 || members.active.is_empty() {
            return;
        }
        self.has_any = true;
        if self.rows.len() == self.row_len {
            match strips.common().filter(|_| members.are_all_active()) {
                Some(strip) => return self.add_to_row(0, strip, worker, writes),
                None => self.rows = self.rows.repeat(members.len),
            }
        }
        members.active.iter().for_each(|&member| self.add_to_row(member, strips.of(member), worker, writes));
    }

    #[inline(always)]
    fn add_to_row(&mut self, row: usize, strip: Strip, worker: usize, writes: bool) {
        let mine = worker as u8 + 1;
        let mark = if writes { mine } else { SHARED };
        let clashes = |owner: u8| (owner != UNCLAIMED) & (owner != mine) & (owner != mark);
        for words in strip.runs(WORD, self.skew) {
            let owners = &mut self.rows[row * self.row_len..][words.clone()];
            if !owners.iter().fold(false, |any, &owner| any | clashes(owner)) {
                owners.iter_mut().for_each(|owner| *owner = if *owner == UNCLAIMED { mark } else { *owner });
                continue;
            }
            let (word, &owner) = words.zip(&*owners).find(|(_, owner)| clashes(**owner)).expect("one does");
            let (offset, other) = ((word * WORD).saturating_sub(self.skew), usize::from(owner - 1));
            raise(
                Some(strip.field),
                match (owner, writes) {
                    (SHARED, _) => Fault::WorkerReadsWrite { writer: worker, offset },
                    (_, false) => Fault::WorkerReadsWrite { writer: other, offset },
                    (_, true) => Fault::WorkersWriteOneWord { first: other, second: worker, offset },
                },
            );
        }
    }

    pub(super) fn clear(&mut self) {
        if std::mem::take(&mut self.has_any) {
            self.rows.truncate(self.row_len);
            self.rows.fill(UNCLAIMED);
        }
    }
}
