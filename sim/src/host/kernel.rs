//! An instruction's meaning, compiled into loops over many values.

use std::any::TypeId;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};

use super::lines::Lines;
use super::ordinary;
use super::simd::{LINE_BYTES, Simd};
use crate::dtype::WORD;
use crate::isa::float::{CmpEq, CmpLe, CmpLt, Max, Min};
use crate::isa::{Flags, FloatBits, INVALID, Lanewise, Mode, Row};

/// Words in a cache line.
const LANES: usize = LINE_BYTES / WORD;

/// How `state = instruction(state, x)` can be worked out for many `x`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folding {
    /// Only one at a time, with the state as the operand that was written.
    Never,
    /// In any order.
    Freely,
    /// In order, or from the least and the greatest float if none is a NaN.
    ByExtremes,
    /// In order within each lane of the chip's vectors, since it rounds.
    ByLane,
}

type Map<L> = fn(Simd, &mut [L], [&[L]; 3]) -> Flags;
/// Folds values into states in turn, starting with the first.
type Fold<L> = fn(Simd, &mut [u32], &[L]) -> Flags;
/// From a state and which operand that is, gives its value before and after each step.
type Scan = fn(Simd, &mut u32, usize, [&mut [u32]; 2], [&[u32]; 3]) -> Flags;

/// The loops for columns of one width.
pub(crate) struct Loops<L> {
    pub(crate) map: Map<L>,
    pub(crate) fold: Option<Fold<L>>,
}

/// One instruction on one type.
pub struct Kernel {
    id: TypeId,
    pub(crate) rows: &'static [Row],
    /// The row for a vector, if that is not the last of `rows`.
    pub(crate) vector_row: Option<&'static Row>,
    /// Instructions that come first, for each two lanes, where the chip has no one that does it all.
    pub(crate) lead_up: &'static [&'static Row],
    pub(crate) folding: Folding,
    lane: fn(u32, u32, u32) -> (u32, Flags),
    pub(crate) words: Loops<u32>,
    pub(crate) halves: Option<Loops<u16>>,
    pub(crate) scan: Scan,
}

/// Each is a static.
impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Kernel {}

impl Kernel {
    pub(crate) const fn of<I: Lanewise>(folding: Folding) -> Self {
        Self {
            id: TypeId::of::<I>(),
            rows: I::ROWS,
            vector_row: None,
            lead_up: &[],
            folding,
            lane: |a, b, c| I::apply(Mode::RUST, [a, b, c]),
            words: loops::<I, u32>(folding),
            halves: None,
            scan: if matches!(folding, Folding::Freely) { scan_in_lines::<I, I> } else { scan::<I> },
        }
    }

    /// One whose operands and result may all be halves, which lets a loop of such use columns half as wide.
    pub(crate) const fn of_halves<I: Lanewise>(folding: Folding) -> Self {
        Self { halves: Some(loops::<I, u16>(folding)), ..Self::of::<I>(folding) }
    }

    /// For a subtraction, whose running result needs only a running sum.
    pub(crate) const fn summed_by<I: Lanewise, Sum: Lanewise>() -> Self {
        Self { scan: scan_in_lines::<I, Sum>, ..Self::of::<I>(Folding::Never) }
    }

    pub(crate) const fn in_vectors(self, vector_row: Option<&'static Row>) -> Self {
        Self { vector_row, ..self }
    }

    pub(crate) const fn after(self, lead_up: &'static [&'static Row]) -> Self {
        Self { lead_up, ..self }
    }

    /// Its meaning for one element.
    #[inline(always)]
    pub(crate) fn apply(&self, [a, b, c]: [u32; 3]) -> (u32, Flags) {
        (self.lane)(a, b, c)
    }

    pub(crate) fn is<I: Lanewise>(&self) -> bool {
        self.id == TypeId::of::<I>()
    }

    /// Which of the least and the greatest element a fold by extremes needs.
    #[inline(always)]
    pub(super) fn deciding_ends(&self) -> Range<usize> {
        let is_max = self.is::<Max<u16>>() || self.is::<Max<u32>>();
        let is_min = self.is::<Min<u16>>() || self.is::<Min<u32>>();
        usize::from(is_max)..2 - usize::from(is_min)
    }

    /// Whether it compares floats, and so raises a flag only for a NaN.
    pub(super) fn compares(&self) -> bool {
        let of_halves = [Self::is::<CmpLt<u16>>, Self::is::<CmpLe<u16>>, Self::is::<CmpEq<u16>>];
        let of_singles = [Self::is::<CmpLt<u32>>, Self::is::<CmpLe<u32>>, Self::is::<CmpEq<u32>>];
        of_halves.iter().chain(&of_singles).any(|is| is(self))
    }
}

/// What a column holds: `u16` if every value in a loop is a half, and else `u32`.
pub(super) trait Lane: Lines {
    fn loops(kernel: &Kernel) -> &Loops<Self>;
}

impl Lane for u16 {
    fn loops(kernel: &Kernel) -> &Loops<Self> {
        kernel.halves.as_ref().expect("the plan checked")
    }
}

impl Lane for u32 {
    fn loops(kernel: &Kernel) -> &Loops<Self> {
        &kernel.words
    }
}

const fn loops<I: Lanewise, L: FloatBits>(folding: Folding) -> Loops<L> {
    Loops {
        map: map::<I, L>,
        fold: match folding {
            Folding::Never => None,
            Folding::Freely if size_of::<L>() == WORD => Some(fold_in_lines::<I, L>),
            _ => Some(fold::<I, L>),
        },
    }
}

fn map<I: Lanewise, L: FloatBits>(simd: Simd, out: &mut [L], inputs: [&[L]; 3]) -> Flags {
    #[inline(always)]
    fn exact<I: Lanewise>(operands: [u32; 3]) -> (u32, bool) {
        let (bits, flags) = I::apply(Mode::RUST, operands);
        (bits, flags & INVALID != 0)
    }
    #[inline(always)]
    fn first_try<I: Lanewise>(operands: [u32; 3]) -> (u32, bool) {
        match ordinary::apply::<I>(operands) {
            Some(outcome) => outcome,
            None => exact::<I>(operands),
        }
    }
    if size_of::<L>() == size_of::<u16>()
        && ordinary::on_halves::<I>(simd, cast_slice_mut(out), [cast_slice(inputs[0]), cast_slice(inputs[1])])
    {
        return 0;
    }
    let mut is_invalid = simd.run(
        #[inline(always)]
        || in_lines(out, inputs, first_try::<I>),
    );
    if is_invalid && ordinary::apply::<I>([0; 3]).is_some() {
        is_invalid = simd.run(
            #[inline(always)]
            || each(out, inputs[0], inputs[1], inputs[2], exact::<I>),
        );
    }
    INVALID * Flags::from(is_invalid)
}

/// [`each`], with no scalar remainder: the last line overlaps the one before it.
#[inline(always)]
fn in_lines<L: FloatBits>(
    out: &mut [L],
    [a, b, c]: [&[L]; 3],
    apply: impl Fn([u32; 3]) -> (u32, bool) + Copy,
) -> bool {
    let (len, line, mut any) = (out.len(), LINE_BYTES / size_of::<L>(), false);
    let (mut start, mut end) = (0, if len < line { len } else { len - len % line });
    loop {
        any |= each(&mut out[start..end], &a[start..end], &b[start..end], &c[start..end], apply);
        if end == len {
            return any;
        }
        (start, end) = (len - line, len);
    }
}

/// Slices that are arguments are known not to overlap. Returns whether `apply` ever gave true.
#[inline(always)]
fn each<L: FloatBits>(
    out: &mut [L],
    a: &[L],
    b: &[L],
    c: &[L],
    apply: impl Fn([u32; 3]) -> (u32, bool),
) -> bool {
    let mut any = false;
    for (((out, a), b), c) in out.iter_mut().zip(a).zip(b).zip(c) {
        let (bits, is_so) = apply([a.extend(), b.extend(), c.extend()]);
        (*out, any) = (L::truncate(bits), any | is_so);
    }
    any
}

fn fold<I: Lanewise, L: FloatBits>(simd: Simd, states: &mut [u32], values: &[L]) -> Flags {
    #[inline(always)]
    fn step<I: Lanewise, L: FloatBits>((state, all): (u32, Flags), x: &L) -> (u32, Flags) {
        let (bits, flags) = I::apply(Mode::RUST, [state, x.extend(), 0]);
        (bits, all | flags & INVALID)
    }
    let mut all = 0;
    if let [state] = states {
        (*state, all) = simd.run(
            #[inline(always)]
            || values.iter().fold((*state, 0), step::<I, L>),
        );
        return all;
    }
    for vector in values.chunks(states.len()) {
        states.iter_mut().zip(vector).for_each(|(state, x)| (*state, all) = step::<I, L>((*state, all), x));
    }
    all
}

/// An instruction that sets no flag, on each lane of two lines.
#[inline(always)]
fn on_lines<S: fearless_simd::Simd, I: Lanewise>(simd: S, a: u32x16<S>, b: u32x16<S>) -> u32x16<S> {
    let (a, b, mut out) = (a.to_array(), b.to_array(), [0; LANES]);
    for lane in 0..LANES {
        out[lane] = I::apply(Mode::RUST, [a[lane], b[lane], 0]).0;
    }
    u32x16::load_array(simd, out)
}

/// [`fold`] of words into one state, in any order.
fn fold_in_lines<I: Lanewise, L: FloatBits>(simd: Simd, states: &mut [u32], values: &[L]) -> Flags {
    #[inline(always)]
    fn each<S: fearless_simd::Simd, I: Lanewise>(simd: S, state: u32, values: &[u32]) -> u32 {
        let join = |state, &x: &u32| I::apply(Mode::RUST, [state, x, 0]).0;
        let ([first, lines @ ..], rest) = values.as_chunks::<LANES>() else {
            return values.iter().fold(state, join);
        };
        let mut all = u32x16::load_array(simd, *first);
        for line in lines {
            all = on_lines::<S, I>(simd, all, u32x16::load_array(simd, *line));
        }
        rest.iter().chain(&all.to_array()).fold(state, join)
    }
    states[0] = dispatch!(simd.0, simd => each::<_, I>(simd, states[0], cast_slice(values)));
    0
}

/// [`scan`] of an instruction whose other operands `Join` can combine first, in any order.
fn scan_in_lines<I: Lanewise, Join: Lanewise>(
    simd: Simd,
    state: &mut u32,
    operand: usize,
    [before, after]: [&mut [u32]; 2],
    inputs: [&[u32]; 3],
) -> Flags {
    #[inline(always)]
    fn each<S: fearless_simd::Simd, I: Lanewise, Join: Lanewise>(
        simd: S,
        state: u32,
        out: &mut [u32],
        values: &[u32],
    ) -> u32 {
        let (mut now, numbers) = (u32x16::splat(simd, state), u32x16::from_fn(simd, |lane| lane as u32));
        for (out, line) in out.chunks_exact_mut(LANES).zip(values.chunks_exact(LANES)) {
            let mut line = u32x16::from_slice(simd, line);
            macro_rules! join_earlier {
                ($($back:literal)*) => {$(
                    let joined = on_lines::<S, Join>(simd, line.rotate_elements_right::<$back>(), line);
                    line = numbers.simd_lt($back).select(line, joined);
                )*};
            }
            join_earlier!(1 2 4 8);
            on_lines::<S, I>(simd, now, line).store_slice(out);
            now = on_lines::<S, I>(simd, now, u32x16::splat(simd, line[LANES - 1]));
        }
        now[0]
    }
    let can_join = operand == 0 || TypeId::of::<I>() == TypeId::of::<Join>();
    let done = if can_join { after.len() / LANES * LANES } else { 0 };
    if done > 0 {
        before[0] = *state;
        *state = dispatch!(simd.0, simd => each::<_, I, Join>(simd, *state, &mut after[..done], inputs[1 - operand]));
        before[1..done].copy_from_slice(&after[..done - 1]);
    }
    scan::<I>(simd, state, operand, [&mut before[done..], &mut after[done..]], inputs.map(|all| &all[done..]))
}

fn scan<I: Lanewise>(
    _: Simd,
    state: &mut u32,
    operand: usize,
    [before, after]: [&mut [u32]; 2],
    [a, b, c]: [&[u32]; 3],
) -> Flags {
    // With the operand's place known, only the instruction is on the chain from step to step.
    fn each<I: Lanewise, const OWN: usize>(
        state: &mut u32,
        [before, after]: [&mut [u32]; 2],
        [a, b, c]: [&[u32]; 3],
    ) -> Flags {
        let (mut now, mut all) = (*state, 0);
        for ((((before, after), a), b), c) in before.iter_mut().zip(after).zip(a).zip(b).zip(c) {
            let mut operands = [*a, *b, *c];
            operands[OWN] = now;
            let (next, flags) = match ordinary::apply::<I>(operands) {
                Some((next, false)) => (next, 0),
                _ => I::apply(Mode::RUST, operands),
            };
            (*before, *after, now, all) = (now, next, next, all | flags & INVALID);
        }
        *state = now;
        all
    }
    [each::<I, 0>, each::<I, 1>, each::<I, 2>][operand](state, [before, after], [a, b, c])
}
