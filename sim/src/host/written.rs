//! Which bytes of an output or of scratch have been written, so that reading any others is a fault.

use std::ops::Range;

use super::batch::Members;
use super::place::{Strip, Strips};
use crate::fault::{Fault, raise};

/// The chip stores nothing smaller.
const HALF: usize = 2;
/// Checking one member's access takes about as long as looking through the marks of this many bytes.
const BYTES_FOR_A_MEMBER: usize = 256;

/// A mark for each half of one field of a batch. It has none if the field is all written.
#[derive(Default)]
pub(crate) struct Written {
    /// What all the members have written alike, which is most of it.
    common: Vec<u8>,
    /// A row of what each has written besides. It is empty until any has.
    own: Vec<u8>,
}

/// Unlike a search, this vectorises.
#[inline(always)]
fn are_all_set(marks: &[u8]) -> bool {
    marks.iter().fold(1, |all, mark| all & mark) == 1
}

impl Written {
    /// For a field of `len` bytes, none of which is written.
    pub(super) fn new(len: usize) -> Self {
        Self { common: vec![0; len / HALF], own: Vec::new() }
    }

    /// Whether every member has written all of `strip`. It may say no if they did so in different ways.
    #[inline]
    pub(super) fn covers(&self, strip: Strip) -> bool {
        self.common.is_empty()
            || strip.runs(HALF, 0).all(|halves| self.common.get(halves).is_some_and(are_all_set))
    }

    /// [`covers`](Self::covers), for the strips of all `members`.
    #[inline]
    pub(super) fn covers_each(&self, strips: &Strips, members: &[usize]) -> bool {
        self.common.is_empty() || self.covers(strips.hull(members))
    }

    /// [`covers_each`](Self::covers_each), unless it is quicker to check the one element that each member picks.
    #[inline]
    pub(super) fn covers_picks(&self, strips: &Strips, members: &[usize]) -> bool {
        let is_short = |strip: &Strip| strip.len * strip.pitch <= BYTES_FOR_A_MEMBER * members.len();
        self.common.is_empty()
            || Some(strips.hull(members)).filter(is_short).is_some_and(|all| self.covers(all))
    }

    /// The first byte of `strip` that `member` has not written.
    #[inline]
    pub(crate) fn first_gap(&self, member: usize, strip: Strip) -> Option<usize> {
        let common = Some(&self.common[..]).filter(|marks| !marks.is_empty())?;
        let own = self.own.get(member * common.len()..).filter(|own| !own.is_empty()).unwrap_or(common);
        let gap = |halves: Range<usize>| {
            let marks =
                || common[halves.clone()].iter().zip(&own[halves.clone()]).map(|(all, own)| all | own);
            (marks().fold(1, |all, mark| all & mark) == 0)
                .then(|| halves.start + marks().take_while(|&mark| mark != 0).count())
        };
        strip.runs(HALF, 0).find_map(gap).map(|half| half * HALF)
    }

    /// The same for the first of `members` that has any.
    pub(crate) fn first_gap_of_any(&self, members: &Members, strip: Strip) -> Option<usize> {
        let unsure = if self.covers(strip) { &[] } else { &members.active[..] };
        unsure.iter().find_map(|&member| self.first_gap(member, strip))
    }

    /// Faults unless `member` has written all of `strip`.
    #[inline]
    pub(super) fn check(&self, member: usize, strip: Strip) {
        if let Some(offset) = self.first_gap(member, strip) {
            raise(Some(strip.field), Fault::ReadUnwritten { offset });
        }
    }

    /// Notes that each active member has written `strip`.
    #[inline]
    pub(crate) fn mark_all(&mut self, members: &Members, strip: Strip) {
        if self.common.is_empty() {
        } else if members.are_all_active() {
            strip.runs(HALF, 0).for_each(|halves| self.common[halves].fill(1));
        } else if !self.covers(strip) {
            members.active.iter().for_each(|&member| self.mark(members, member, strip));
        }
    }

    /// Notes that one of `members` has written `strip`, in a field that is not all written.
    #[inline]
    pub(super) fn mark(&mut self, members: &Members, member: usize, strip: Strip) {
        let own = self.own_marks(members, member);
        strip.runs(HALF, 0).for_each(|halves| own[halves].fill(1));
    }

    /// [`mark`](Self::mark), for one element.
    #[inline(always)]
    pub(super) fn mark_one(&mut self, members: &Members, member: usize, Strip { at, size, .. }: Strip) {
        let own = self.own_marks(members, member);
        (own[at / HALF], own[(at + size - 1) / HALF]) = (1, 1);
    }

    #[inline(always)]
    fn own_marks(&mut self, members: &Members, member: usize) -> &mut [u8] {
        if self.own.is_empty() {
            self.own = vec![0; members.len * self.common.len()];
        }
        &mut self.own[member * self.common.len()..]
    }

    /// Drops the marks if the field is all written.
    pub(super) fn settle(&mut self) {
        if !self.common.contains(&0) {
            *self = Self::default();
        }
    }
}
