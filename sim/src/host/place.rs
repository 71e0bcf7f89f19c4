//! Where in a field an instruction or a loop reaches, for one member of a batch or for each.

use std::ops::Range;

use super::registers::{Held, Registers, Values};
use crate::dtype::WORD;
use crate::fault::{Fault, raise};

/// An index that the code steps through, or one in a register.
pub(super) type Pick<'r> = Result<usize, Values<'r>>;

/// Evenly spaced elements of a field. `start` and `stride` count elements of `size` bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) field: usize,
    pub(crate) size: usize,
    pub(crate) start: usize,
    pub(crate) stride: usize,
    /// How many there are, or the most that there may be.
    pub(crate) len: usize,
    /// Bytes that a register has moved the start by.
    pub(crate) shift: Held,
    /// How many there are, if a register says.
    pub(crate) count: Option<Held>,
}

impl Place {
    /// Whether it is plainly the same for all members.
    pub(crate) fn is_common(&self) -> bool {
        self.shift.common().is_some() && self.count.is_none_or(|count| count.common().is_some())
    }

    /// The element at `index`, if that is plainly the same for all members.
    #[inline(always)]
    pub(super) fn common_element(&self, index: Pick) -> Option<Strip> {
        let (Ok(index) | Err(index)) =
            index.map_err(|all| all.common().map_or(usize::MAX, |bits| bits as usize));
        let len = self.count.map_or(Some(self.len), |count| Some(count.common()? as usize))?;
        let (Self { field, size, start, stride, .. }, shift) = (*self, self.shift.common()? as usize);
        (index < len).then(|| Strip {
            field,
            size,
            at: (start + index * stride) * size + shift,
            pitch: size,
            len: 1,
        })
    }

    #[inline]
    pub(crate) fn strips<'r>(&self, registers: &'r Registers) -> Strips<'r> {
        let Self { field, size, start, stride, len, shift, count } = *self;
        let unmoved = Strip { field, size, at: start * size, pitch: stride * size, len };
        Strips { unmoved, shifts: registers.get(shift), counts: count.map(|count| registers.get(count)) }
    }
}

/// A [`Place`] in each member.
#[derive(Clone, Copy)]
pub(crate) struct Strips<'r> {
    unmoved: Strip,
    shifts: Values<'r>,
    counts: Option<Values<'r>>,
}

impl Strips<'_> {
    #[inline(always)]
    pub(crate) fn of(&self, member: usize) -> Strip {
        let len = self.counts.map_or(self.unmoved.len, |counts| counts.of(member) as usize);
        Strip { at: self.unmoved.at + self.shifts.of(member) as usize, len, ..self.unmoved }
    }

    pub(super) fn field(&self) -> usize {
        self.unmoved.field
    }

    /// The strip of every member, if that is plainly the same.
    #[inline(always)]
    pub(super) fn common(&self) -> Option<Strip> {
        matches!((self.shifts, self.counts), (Values::Same(_), None | Some(Values::Same(_))))
            .then(|| self.of(0))
    }

    /// The strip before it is moved, if all members have as many elements.
    #[inline(always)]
    fn common_len(&self) -> Option<Strip> {
        let len = self.counts.map_or(Some(self.unmoved.len), |counts| Some(counts.common()? as usize))?;
        Some(Strip { len, ..self.unmoved })
    }

    /// A strip that takes in those of all `members`.
    pub(super) fn hull(&self, members: &[usize]) -> Strip {
        let all = match (self.common(), self.common_len(), self.shifts) {
            (Some(strip), ..) => return strip,
            (_, Some(strip @ Strip { len: 1.., .. }), Values::Each(shifts)) if !members.is_empty() => {
                let widen = |(least, most): (u32, u32), shift: u32| (least.min(shift), most.max(shift));
                let (least, most) = match members.len() == shifts.len() {
                    true => shifts.iter().copied().fold((u32::MAX, 0), widen),
                    false => members.iter().map(|&member| shifts[member]).fold((u32::MAX, 0), widen),
                };
                strip.at + least as usize..strip.extent().end + most as usize
            }
            _ => {
                let extents =
                    members.iter().map(|&member| self.of(member).extent()).filter(|bytes| !bytes.is_empty());
                extents
                    .reduce(|all, bytes| all.start.min(bytes.start)..all.end.max(bytes.end))
                    .unwrap_or(0..0)
            }
        };
        let size = self.unmoved.size;
        Strip { at: all.start, pitch: size, len: all.len() / size, ..self.unmoved }
    }

    /// Gives `visit` each of `members`, and where its element at `index` starts.
    #[inline(always)]
    pub(super) fn each_element(&self, members: &[usize], index: Pick, mut visit: impl FnMut(usize, usize)) {
        match (self.common_len(), self.shifts, index) {
            (Some(strip), Values::Each(shifts), Ok(index)) if !members.is_empty() => {
                let at = strip.part(index, 1).at;
                members.iter().for_each(|&member| visit(member, at + shifts[member] as usize));
            }
            (Some(strip), Values::Same(shift), Err(Values::Each(picks))) => members
                .iter()
                .for_each(|&member| visit(member, strip.part(picks[member] as usize, 1).at + shift as usize)),
            _ => members.iter().for_each(|&member| {
                let index = index.unwrap_or_else(|all| all.of(member) as usize);
                visit(member, self.of(member).part(index, 1).at)
            }),
        }
    }

    /// As many elements of each as `trips` has. They may not all be there.
    pub(super) fn cut_to(self, trips: Self) -> Self {
        Self { unmoved: Strip { len: trips.unmoved.len, ..self.unmoved }, counts: trips.counts, ..self }
    }
}

/// Elements of one member's field. `at` and `pitch` count bytes.
#[derive(Clone, Copy)]
pub(crate) struct Strip {
    pub(crate) field: usize,
    pub(crate) size: usize,
    pub(crate) at: usize,
    pub(crate) pitch: usize,
    pub(crate) len: usize,
}

impl Strip {
    #[inline(always)]
    pub(crate) fn part(self, first: usize, len: usize) -> Self {
        if first + len > self.len {
            self.refuse(first.max(self.len));
        }
        Self { at: self.at + first * self.pitch, len, ..self }
    }

    #[cold]
    pub(crate) fn refuse(self, index: usize) -> ! {
        raise(Some(self.field), Fault::OutOfBounds { index, len: self.len })
    }

    pub(super) fn is_words(self) -> bool {
        (self.size, self.pitch) == (WORD, WORD)
    }

    /// The bytes from the first element to the last.
    #[inline(always)]
    pub(crate) fn extent(self) -> Range<usize> {
        if self.len == 0 { 0..0 } else { self.at..self.at + (self.len - 1) * self.pitch + self.size }
    }

    /// The units of `unit` bytes that each unbroken run touches, were the field to start `skew` bytes into one.
    #[inline(always)]
    pub(super) fn runs(self, unit: usize, skew: usize) -> impl Iterator<Item = Range<usize>> {
        let is_unbroken = self.pitch == self.size;
        let (count, bytes) =
            if is_unbroken { (self.len.min(1), self.len * self.size) } else { (self.len, self.size) };
        let starts = (0..count).map(move |run| skew + self.at + run * self.pitch);
        starts.map(move |start| start / unit..(start + bytes).div_ceil(unit))
    }
}
