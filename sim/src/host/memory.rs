//! The bytes that running vertices can reach, and the checks on them.

use std::ops::Range;

use super::batch::Members;
use super::registers::{Held, Registers, Values};
use super::simd::{LINE_BYTES, prefetch};
use crate::dtype::WORD;
use crate::fault::{Fault, raise};

const HALF: usize = 2;
const AHEAD_BYTES: usize = 2048;
const UNCLAIMED: u8 = 0;
const SHARED: u8 = u8::MAX;

/// Runs `$body` with a size that the compiler knows.
macro_rules! by_size {
    ($size:expr, $name:ident => $body:expr) => {
        match $size {
            WORD => {
                const $name: usize = WORD;
                $body
            }
            HALF => {
                const $name: usize = HALF;
                $body
            }
            _ => {
                const $name: usize = 1;
                $body
            }
        }
    };
}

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
    fn common_element(&self, index: Pick) -> Option<Strip> {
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

    /// Where each member's element at `index` starts.
    #[inline(always)]
    fn elements<'r>(&self, registers: &'r Registers, index: Pick<'r>) -> impl Fn(usize) -> usize + use<'r> {
        let strips = self.strips(registers);
        #[inline(always)]
        move |member| strips.of(member).part(index.unwrap_or_else(|all| all.of(member) as usize), 1).at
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
    fn runs(self, unit: usize, skew: usize) -> impl Iterator<Item = Range<usize>> {
        let is_unbroken = self.pitch == self.size;
        let (count, bytes) =
            if is_unbroken { (self.len.min(1), self.len * self.size) } else { (self.len, self.size) };
        let starts = (0..count).map(move |run| skew + self.at + run * self.pitch);
        starts.map(move |start| start / unit..(start + bytes).div_ceil(unit))
    }
}

/// A mark for each unit of a field. All members share one row of them, until they come to differ.
#[derive(Default)]
struct Marks {
    row_len: usize,
    rows: Vec<u8>,
}

impl Marks {
    fn new(row_len: usize) -> Self {
        Self { row_len, rows: vec![0; row_len] }
    }

    #[inline]
    fn is_shared(&self) -> bool {
        self.rows.len() == self.row_len
    }

    #[inline]
    fn row(&self, member: usize) -> Range<usize> {
        let start = if self.is_shared() { 0 } else { member * self.row_len };
        start..start + self.row_len
    }

    /// The members whose rows must be read about places that are, or are not, common to all.
    #[inline]
    fn readers<'m>(&self, members: &'m Members, is_common: bool) -> &'m [usize] {
        &members.active[..members.active.len().min(if self.row_len == 0 {
            0
        } else if is_common && self.is_shared() {
            1
        } else {
            usize::MAX
        })]
    }

    /// The members whose rows must be changed for such places.
    #[inline]
    fn writers<'m>(&mut self, members: &'m Members, is_common: bool) -> &'m [usize] {
        if self.is_shared() && !members.active.is_empty() && !(is_common && members.are_all_active()) {
            self.rows = self.rows.repeat(members.len);
        }
        self.readers(members, is_common)
    }
}

/// Each member's bytes.
pub(crate) enum Bytes<'a> {
    Shared(Vec<&'a [u8]>),
    Exclusive(Vec<&'a mut [u8]>),
}

impl<'a> Bytes<'a> {
    pub(crate) fn with_capacity(is_writable: bool, members: usize) -> Self {
        if is_writable {
            Self::Exclusive(Vec::with_capacity(members))
        } else {
            Self::Shared(Vec::with_capacity(members))
        }
    }

    pub(crate) fn push(&mut self, bytes: &'a mut [u8]) {
        match self {
            Self::Shared(all) => all.push(bytes),
            Self::Exclusive(all) => all.push(bytes),
        }
    }
}

/// One field of each member of a batch.
pub(crate) struct FieldMemory<'a> {
    bytes: Bytes<'a>,
    /// Bytes from a word boundary to the field, in tile memory.
    skew: usize,
    /// Whether each half has been written. There are no marks for a field that is all written.
    written: Marks,
    /// For each word, the worker that has claimed it plus one. There are no marks if nothing can race.
    owners: Marks,
    is_claimed: bool,
}

impl<'a> FieldMemory<'a> {
    /// A field of `len` bytes, which starts `misalignment` bytes past a vector boundary.
    pub(crate) fn new(
        bytes: Bytes<'a>,
        len: usize,
        misalignment: usize,
        starts_empty: bool,
        can_race: bool,
    ) -> Self {
        let written = Marks::new(if starts_empty { len / HALF } else { 0 });
        let owners = Marks::new(if can_race { len / WORD + 2 } else { 0 });
        Self { bytes, skew: misalignment % WORD, written, owners, is_claimed: false }
    }

    #[inline(always)]
    pub(crate) fn bytes(&self, member: usize) -> &[u8] {
        match &self.bytes {
            Bytes::Shared(all) => all[member],
            Bytes::Exclusive(all) => all[member],
        }
    }

    #[inline(always)]
    pub(crate) fn bytes_mut(&mut self, member: usize) -> &mut [u8] {
        match &mut self.bytes {
            Bytes::Exclusive(all) => all[member],
            Bytes::Shared(_) => unreachable!("only a claim on a writable field can store"),
        }
    }

    pub(super) fn is_input(&self) -> bool {
        matches!(self.bytes, Bytes::Shared(_))
    }

    /// Starts fetching the start of `strip`, if this is an input. The host's own prefetcher follows the rest.
    #[inline(always)]
    pub(super) fn fetch(&self, member: usize, strip: Strip) {
        if let Bytes::Shared(all) = &self.bytes {
            (0..(strip.len * strip.pitch + LINE_BYTES).min(AHEAD_BYTES))
                .step_by(LINE_BYTES)
                .for_each(|line| prefetch(all[member], strip.at + line));
        }
    }

    /// Gives each active member the element of `place` that `index` picks.
    #[inline(always)]
    pub(super) fn load(
        &self,
        members: &Members,
        (place, registers): (&Place, &Registers),
        index: Pick,
        out: &mut [u32],
    ) {
        let Some(element) = place.common_element(index).filter(|_| !members.active.is_empty()) else {
            return self.gather(members, (place, registers), index, out);
        };
        self.checked(members, true).iter().for_each(|&member| self.check_written(member, element));
        // Members that are not running have the element too.
        by_size!(place.size, SIZE => match &self.bytes {
            Bytes::Shared(all) => read_each::<SIZE>(all, element.at, out),
            Bytes::Exclusive(all) => read_each::<SIZE>(all, element.at, out),
        })
    }

    #[inline(never)]
    fn gather(
        &self,
        members: &Members,
        (place, registers): (&Place, &Registers),
        index: Pick,
        out: &mut [u32],
    ) {
        let (start, is_checked) = (place.elements(registers, index), self.written.row_len > 0);
        by_size!(place.size, SIZE => for &member in &members.active {
            let at = start(member);
            if is_checked {
                let marks = &self.written.rows[self.written.row(member).start + at / HALF..][..SIZE.div_ceil(HALF)];
                if marks[0] & marks[marks.len() - 1] == 0 {
                    self.check_written(member, Strip { field: place.field, size: SIZE, at, pitch: SIZE, len: 1 });
                }
            }
            out[member] = read(self.bytes(member), at, SIZE);
        })
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        members: &Members,
        (place, registers): (&Place, &Registers),
        index: Pick,
        values: Values,
    ) {
        let Some(element) = place.common_element(index) else {
            return self.scatter(members, (place, registers), index, values);
        };
        self.marked(members, true).iter().for_each(|&member| self.mark_written(member, element));
        let Bytes::Exclusive(all) = &mut self.bytes else { unreachable!("only a writable field is claimed") };
        by_size!(place.size, SIZE => match values {
            Values::Each(values) if members.are_all_active() => {
                all.iter_mut().zip(values).for_each(|(bytes, &bits)| write(bytes, element.at, SIZE, bits))
            }
            _ => members.active.iter().for_each(|&member| write(all[member], element.at, SIZE, values.of(member))),
        })
    }

    #[inline(never)]
    fn scatter(
        &mut self,
        members: &Members,
        (place, registers): (&Place, &Registers),
        index: Pick,
        values: Values,
    ) {
        let (start, is_marked) = (place.elements(registers, index), !self.marked(members, false).is_empty());
        by_size!(place.size, SIZE => for &member in &members.active {
            let at = start(member);
            if is_marked {
                let first = self.written.row(member).start + at / HALF;
                self.written.rows[first..][..SIZE.div_ceil(HALF)].fill(1);
            }
            write(self.bytes_mut(member), at, SIZE, values.of(member));
        })
    }

    /// The first byte of `strip` that has not been written.
    #[inline]
    pub(crate) fn first_unwritten(&self, member: usize, strip: Strip) -> Option<usize> {
        let row = Some(&self.written.rows[self.written.row(member)]).filter(|row| !row.is_empty())?;
        let first = |halves: Range<usize>| {
            let marks = &row[halves.clone()];
            // Unlike a search, this vectorises.
            (marks.iter().fold(1, |all, mark| all & mark) == 0)
                .then(|| halves.start + marks.iter().take_while(|mark| **mark != 0).count())
        };
        strip.runs(HALF, 0).find_map(first).map(|half| half * HALF)
    }

    #[inline]
    pub(crate) fn check_written(&self, member: usize, strip: Strip) {
        if let Some(offset) = self.first_unwritten(member, strip) {
            raise(Some(strip.field), Fault::ReadUnwritten { offset });
        }
    }

    /// [`check_written`](Self::check_written), for the elements of `strip` that `indices` pick.
    pub(super) fn check_picks(&self, member: usize, strip: Strip, indices: &[u32]) {
        let is_sure = strip.is_words() && {
            let words = self.written.rows[self.written.row(member)][strip.at / HALF..].as_chunks::<2>().0;
            indices.iter().all(|&index| words.get(index as usize) == Some(&[1, 1]))
        };
        if !is_sure {
            indices.iter().for_each(|&index| self.check_written(member, strip.part(index as usize, 1)));
        }
    }

    #[inline]
    pub(crate) fn mark_written(&mut self, member: usize, strip: Strip) {
        let row = self.written.row(member);
        strip.runs(HALF, 0).for_each(|halves| self.written.rows[row.clone()][halves].fill(1));
    }

    /// [`mark_written`](Self::mark_written), for the elements of `strip` that `indices` pick.
    pub(super) fn mark_picks(&mut self, member: usize, strip: Strip, indices: &[u32]) {
        if !strip.is_words() {
            return indices
                .iter()
                .for_each(|&index| self.mark_written(member, strip.part(index as usize, 1)));
        }
        let row = self.written.row(member);
        let words = self.written.rows[row][strip.at / HALF..].as_chunks_mut::<2>().0;
        for &index in indices {
            // An index that is out of bounds is the store's fault to raise.
            words.get_mut(index as usize).into_iter().for_each(|marks| *marks = [1, 1]);
        }
    }

    /// The members for which a read of places that are, or are not, common to all must be checked.
    #[inline]
    pub(crate) fn checked<'m>(&self, members: &'m Members, is_common: bool) -> &'m [usize] {
        self.written.readers(members, is_common)
    }

    /// The members for which a write must be marked.
    #[inline]
    pub(crate) fn marked<'m>(&mut self, members: &'m Members, is_common: bool) -> &'m [usize] {
        self.written.writers(members, is_common)
    }

    /// Gives a place to `worker` to write, or to all workers to read.
    pub(crate) fn claim(
        &mut self,
        members: &Members,
        (strips, is_common): (Strips, bool),
        worker: usize,
        writes: bool,
    ) {
        let mine = worker as u8 + 1;
        let mark = if writes { mine } else { SHARED };
        for &member in self.owners.writers(members, is_common) {
            let (strip, row) = (strips.of(member), self.owners.row(member));
            self.is_claimed = true;
            for words in strip.runs(WORD, self.skew) {
                let owners = &mut self.owners.rows[row.clone()][words.clone()];
                let clashes = |owner: u8| (owner != UNCLAIMED) & (owner != mine) & (owner != mark);
                if !owners.iter().fold(false, |any, &owner| any | clashes(owner)) {
                    owners
                        .iter_mut()
                        .for_each(|owner| *owner = if *owner == UNCLAIMED { mark } else { *owner });
                    continue;
                }
                let (word, &owner) =
                    words.zip(&*owners).find(|(_, owner)| clashes(**owner)).expect("one does");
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
    }

    /// The workers meet: claims start afresh, and a field that is all written needs no more watching.
    pub(crate) fn settle(&mut self) {
        if std::mem::take(&mut self.is_claimed) {
            self.owners.rows.truncate(self.owners.row_len);
            self.owners.rows.fill(UNCLAIMED);
        }
        if !self.written.rows.contains(&0) {
            self.written = Marks::default();
        }
    }
}

/// The element of `size` bytes at byte `at`.
#[inline(always)]
pub(super) fn read(bytes: &[u8], at: usize, size: usize) -> u32 {
    match size {
        1 => bytes[at].into(),
        HALF => bytemuck::pod_read_unaligned::<u16>(&bytes[at..at + HALF]).into(),
        _ => bytemuck::pod_read_unaligned(&bytes[at..at + WORD]),
    }
}

#[inline(always)]
pub(super) fn write(bytes: &mut [u8], at: usize, size: usize, bits: u32) {
    match size {
        HALF => bytes[at..at + HALF].copy_from_slice(&(bits as u16).to_ne_bytes()),
        _ => bytes[at..at + WORD].copy_from_slice(&bits.to_ne_bytes()),
    }
}

#[inline(always)]
fn read_each<const SIZE: usize>(all: &[impl AsRef<[u8]>], at: usize, out: &mut [u32]) {
    out.iter_mut().zip(all).for_each(|(out, bytes)| *out = read(bytes.as_ref(), at, SIZE));
}
