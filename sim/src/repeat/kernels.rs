//! One instruction over a column of trips, on the widest SIMD that the host has.
//!
//! Each loop here does one simple thing to chunks of a fixed length, which compilers vectorise reliably.

use fearless_simd::{Level, dispatch};

use crate::worker::op::{self, FloatBits, Kind, Op};

/// Columns are padded to a multiple of this many trips, so that no kernel has a scalar tail.
pub(crate) const CHUNK: usize = 32;

/// Expands `$body` once for each listed instruction, with `$OP` a constant.
macro_rules! for_op {
    ($op:expr, $OP:ident in [$($name:ident)*] => $body:expr, else $other:expr) => {
        match $op {
            $(Op::$name => {
                const $OP: Op = Op::$name;
                $body
            })*
            _ => $other,
        }
    };
}

macro_rules! for_lanewise_op {
    ($op:expr, $OP:ident => $body:expr) => {
        for_op!($op, $OP in [Add Sub Mul MulAdd Min Max AbsMax Abs Less LessEqual Equal NotEqual And AndNot Or] => $body,
            else unreachable!("{:?} has no lanes", $op))
    };
}

macro_rules! for_scalar_op {
    ($op:expr, $OP:ident => $body:expr) => {
        for_op!($op, $OP in [
            Widen Narrow NarrowPair FloatToUint FloatToInt UintToFloat IntToFloat ToMain HalfToMain
            IAdd ISub IMul Shl Shr Sar IAnd IAndNot IOr IXor
            IEqual INotEqual ILess ULess IMin IMax PopCount LeadingZeros Select PackHalves
        ] => $body, else unreachable!("{:?} has lanes", $op))
    };
}

/// One instruction on one chunk of registers. Returns whether any raises the invalid flag. The caller dispatches.
#[inline(always)]
pub(crate) fn on_chunk(op: Op, kind: Kind, out: &mut [u32; CHUNK], [a, b, c]: [&[u32; CHUNK]; 3]) -> bool {
    macro_rules! with {
        ($op:expr, $kind:expr) => {
            apply(
                out,
                a,
                Second::Column(b),
                c,
                #[inline(always)]
                |a, b, c| op::evaluate($op, $kind, [a, b, c]),
            )
        };
    }
    match kind {
        _ if !op.is_lanewise() => for_scalar_op!(op, OP => with!(OP, Kind::Word)),
        Kind::Half => for_lanewise_op!(op, OP => with!(OP, Kind::Half)),
        _ => for_lanewise_op!(op, OP => with!(OP, Kind::Single)),
    }
}

/// The second operand of an instruction.
#[derive(Clone, Copy)]
pub(crate) enum Second<'a, L> {
    Column(&'a [L]),
    Fixed(L),
}

#[inline(always)]
fn apply<L: FloatBits>(
    out: &mut [L],
    a: &[L],
    b: Second<L>,
    c: &[L],
    each: impl Fn(L, L, L) -> (L, bool),
) -> bool {
    let mut invalid = [L::mask(false); CHUNK];
    let chunks =
        out.as_chunks_mut::<CHUNK>().0.iter_mut().zip(a.as_chunks::<CHUNK>().0).zip(c.as_chunks::<CHUNK>().0);
    macro_rules! chunk {
        ($out:expr, $a:expr, $b:expr, $c:expr) => {{
            let (a, b, c): ([L; CHUNK], [L; CHUNK], [L; CHUNK]) = (*$a, $b, *$c);
            let mut results = a;
            for lane in 0..CHUNK {
                let (result, flag) = each(a[lane], b[lane], c[lane]);
                (results[lane], invalid[lane]) = (result, invalid[lane] | L::mask(flag));
            }
            *$out = results;
            // Stops the compiler vectorising across chunks, with gathers, rather than within each.
            std::hint::black_box(());
        }};
    }
    match b {
        Second::Column(b) => {
            for (((out, a), c), b) in chunks.zip(b.as_chunks::<CHUNK>().0) {
                chunk!(out, a, *b, c);
            }
        }
        Second::Fixed(b) => {
            for ((out, a), c) in chunks {
                chunk!(out, a, [b; CHUNK], c);
            }
        }
    }
    invalid.iter().fold(L::mask(false), |any, &lane| any | lane) != L::mask(false)
}

/// A float instruction on lanes of `B` that are kept in columns of `L`. Returns the invalid flag.
#[inline(never)]
fn lanewise<L: FloatBits, B: FloatBits>(
    level: Level,
    op: Op,
    out: &mut [L],
    a: &[L],
    b: Second<L>,
    c: &[L],
) -> bool {
    dispatch!(level, _simd => for_lanewise_op!(op, OP => apply(out, a, b, c,
        #[inline(always)]
        |a, b, c| {
            let narrow = |lane: L| B::truncate(lane.extend());
            let third = if OP == Op::MulAdd { narrow(c) } else { B::mask(false) };
            let (result, invalid) = op::lanewise(OP, narrow(a), narrow(b), third);
            (L::truncate(result.extend()), invalid)
        }
    )))
}

/// The host's own instructions agree with the chip's on singles, but for NaNs and which of two zeros is the
/// larger. Returns false if it met such a case, or has no instruction.
#[inline(always)]
fn on_numbers(op: Op, out: &mut [u32], a: &[u32], b: Second<u32>) -> bool {
    let fixed_is = |wanted: fn(u32) -> bool| matches!(b, Second::Fixed(b) if !b.is_nan() && wanted(b));
    let is_exact = match op {
        Op::Add | Op::Sub | Op::Mul | Op::Less | Op::LessEqual => true,
        Op::Min => fixed_is(|b| b != 0f32.to_bits()),
        Op::Max => fixed_is(|b| b != (-0f32).to_bits()),
        _ => false,
    };
    is_exact
        && !for_op!(op, OP in [Add Sub Mul Less LessEqual Min Max] => apply(out, a, b, a,
        #[inline(always)]
        |a, b, _| {
            let (a, b) = (a.to_f32(), b.to_f32());
            let (number, mask) = (|x: f32| (x.to_bits(), x.is_nan()), |holds| (u32::mask(holds), a.is_nan() | b.is_nan()));
            match OP {
                Op::Add => number(a + b),
                Op::Sub => number(a - b),
                Op::Mul => number(a * b),
                Op::Less => mask(a < b),
                Op::LessEqual => mask(a <= b),
                Op::Min => ((if a < b { a } else { b }).to_bits(), false),
                _ => ((if a > b { a } else { b }).to_bits(), false),
            }
        }
    ), else true)
}

/// The element of a column: `u16` in a vector loop over halves, else `u32`.
pub(crate) trait Lane: FloatBits {
    /// Fills `out` with an instruction's results. Returns the invalid flag. The caller dispatches on `level`.
    fn compute(
        level: Level,
        op: Op,
        kind: Kind,
        out: &mut [Self],
        a: &[Self],
        b: Second<Self>,
        c: &[Self],
    ) -> bool;
}

impl Lane for u16 {
    fn compute(level: Level, op: Op, _: Kind, out: &mut [u16], a: &[u16], b: Second<u16>, c: &[u16]) -> bool {
        lanewise::<u16, u16>(level, op, out, a, b, c)
    }
}

impl Lane for u32 {
    #[inline(always)]
    fn compute(
        level: Level,
        op: Op,
        kind: Kind,
        out: &mut [u32],
        a: &[u32],
        b: Second<u32>,
        c: &[u32],
    ) -> bool {
        match kind {
            Kind::Half if op.is_lanewise() => lanewise::<u32, u16>(level, op, out, a, b, c),
            _ if op.is_lanewise() && on_numbers(op, out, a, b) => false,
            _ if op.is_lanewise() => lanewise::<u32, u32>(level, op, out, a, b, c),
            _ => {
                for_scalar_op!(op, OP => apply(out, a, b, c, #[inline(always)] |a, b, c| (op::scalar(OP, a, b, c), false)))
            }
        }
    }
}

/// Folds a column into `state` with an instruction whose order does not matter.
pub(crate) fn reduce<L: FloatBits>(level: Level, op: Op, kind: Kind, state: u32, column: &[L]) -> u32 {
    let words = || column.iter().map(|lane| lane.extend());
    let folded = match (op, kind) {
        (Op::Min | Op::Max | Op::AbsMax, Kind::Half) => extreme::<L, u16>(level, op, column),
        (Op::Min | Op::Max | Op::AbsMax, _) => extreme::<L, u32>(level, op, column),
        _ => dispatch!(level, _simd => match op {
            Op::And => words().fold(u32::MAX, |all, word| all & word),
            Op::Or => words().fold(0, |any, word| any | word),
            Op::IAdd => words().fold(0, u32::wrapping_add),
            Op::IMin => words().fold(i32::MAX, |least, word| least.min(word as i32)) as u32,
            Op::IMax => words().fold(i32::MIN, |most, word| most.max(word as i32)) as u32,
            _ => unreachable!("the order of {op:?} matters"),
        }),
    };
    op::evaluate(op, kind, [state, folded, 0]).0
}

/// The keys that stand for "nothing yet" are those of NaNs, so a column of NaNs gives a NaN.
fn extreme<L: FloatBits, B: FloatBits>(level: Level, op: Op, column: &[L]) -> u32 {
    let lanes = || column.iter().map(|lane| B::truncate(lane.extend()));
    // Masks, since compilers do not vectorise a reduction that has a condition in it.
    let key_or = |lane: B, nothing| {
        ((lane & !B::mask(lane.is_nan())) | (B::from_total_key(nothing) & B::mask(lane.is_nan()))).total_key()
    };
    let key = dispatch!(level, _simd => match op {
        Op::Min => lanes().fold(B::HIGHEST_KEY, |least, lane| least.min(key_or(lane, B::HIGHEST_KEY))),
        Op::Max => lanes().fold(B::LOWEST_KEY, |most, lane| most.max(key_or(lane, B::LOWEST_KEY))),
        _ => lanes().fold(B::LOWEST_KEY, |most, lane| most.max(key_or(lane.magnitude(), B::LOWEST_KEY))),
    });
    B::from_total_key(key).extend()
}

/// Sets each of `totals` to `start` plus its column of `rows`, in order. Returns whether any is a NaN.
pub(crate) fn add_rows<'r>(
    level: Level,
    start: f32,
    rows: impl Iterator<Item = &'r [f32]> + Clone,
    totals: &mut [f32],
) -> bool {
    /// `totals` is at least `WIDTH` long. The last piece overlaps the one before it.
    #[inline(always)]
    fn in_pieces<'r, const WIDTH: usize>(
        start: f32,
        rows: impl Iterator<Item = &'r [f32]> + Clone,
        totals: &mut [f32],
    ) -> bool {
        let mut has_nan = false;
        for first in (0..totals.len()).step_by(WIDTH) {
            let (first, mut sums) = (first.min(totals.len() - WIDTH), [start; WIDTH]);
            for row in rows.clone() {
                let terms: &[f32; WIDTH] = row[first..].first_chunk().expect("a term for each total");
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
            totals[first..first + WIDTH].copy_from_slice(&sums);
            has_nan |= sums.iter().fold(false, |any, sum| any | sum.is_nan());
        }
        has_nan
    }
    dispatch!(level, _simd => {
        match totals.len() {
            CHUNK.. => in_pieces::<CHUNK>(start, rows, totals),
            8.. => in_pieces::<8>(start, rows, totals),
            2.. => in_pieces::<2>(start, rows, totals),
            _ => in_pieces::<1>(start, rows, totals),
        }
    })
}

/// How many masks in a column are set. A column is far shorter than 2^16.
pub(crate) fn tally<L: FloatBits>(level: Level, masks: &[L]) -> u64 {
    dispatch!(level, _simd => masks.iter().fold(0u16, |count, mask| count.wrapping_sub(mask.extend() as u16)))
        .into()
}

pub(crate) fn any_non_finite<L: FloatBits>(level: Level, column: &[L]) -> bool {
    let none = L::mask(false);
    dispatch!(level, _simd => column.iter().fold(none, |any, lane| any | L::mask(!lane.is_finite()))) != none
}

/// Fills a column with the floats `first`, `first + step` and so on.
pub(crate) fn count<L: FloatBits>(level: Level, out: &mut [L], first: i32, step: i32) {
    dispatch!(level, _simd => {
        for (lane, index) in out.iter_mut().zip(0i32..) {
            let kind = if size_of::<L>() == 2 { Kind::Half } else { Kind::Single };
            *lane = L::truncate(op::whole(kind, first.wrapping_add(index.wrapping_mul(step)) as u32));
        }
    })
}

/// Runs carried state down whole chunks of a column, of which `len` trips count, keeping its value before
/// and after each trip. `place` is the operand that the state is. Returns the invalid flag.
pub(crate) fn scan<L: Lane>(
    level: Level,
    (op, kind, place): (Op, Kind, usize),
    (state, len): (&mut u32, usize),
    [before, after]: [&mut [L]; 2],
    inputs: [&[L]; 3],
) -> bool {
    let (mut invalid, mut now, mut is_settled) = (false, *state, true);
    for first in (0..len).step_by(2 * CHUNK) {
        let range = first..after.len().min(first + 2 * CHUNK);
        let (before, after) = (&mut before[range.clone()], &mut after[range.clone()]);
        let inputs @ [a, b, c] = inputs.map(|input| &input[range.clone()]);
        let start = now;
        // A running extreme or a count of rare things seldom changes, which one pass over the chunk shows.
        if is_settled {
            before.fill(L::truncate(now));
            let mut inputs = inputs;
            inputs[place] = before;
            let [a, b, c] = inputs;
            let flag = dispatch!(level, _simd => L::compute(level, op, kind, after, a, Second::Column(b), c));
            if bytemuck::cast_slice::<L, u8>(before) == bytemuck::cast_slice(after) {
                invalid |= flag;
                continue;
            }
        }
        macro_rules! run {
            ($op:expr, $kind:expr) => {
                for ((((before, after), a), b), c) in
                    before.iter_mut().zip(after).zip(a).zip(b).zip(c).take(len - first)
                {
                    let pick = |at: usize, lane: &L| if at == place { now } else { lane.extend() };
                    let (next, flag) = op::evaluate($op, $kind, [pick(0, a), pick(1, b), pick(2, c)]);
                    (*before, *after, invalid) = (L::truncate(now), L::truncate(next), invalid | flag);
                    now = next;
                }
            };
        }
        for_op!(op,
            OP in [Min Max Add IAdd ISub IMin IMax Select] => if kind == Kind::Half { run!(OP, Kind::Half) } else { run!(OP, Kind::Single) },
            else run!(op, kind)
        );
        is_settled = !matches!(op, Op::Add | Op::IAdd | Op::ISub) || now.abs_diff(start) < 2;
    }
    *state = now;
    invalid
}
