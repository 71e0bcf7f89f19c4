//! Instructions on integers and bits.

use super::Meaning::Whole;
use super::memory::pack;
use super::operand::{A, AA, BL, BU, H12, M, MM, S16, U12, U16, U20, UPDATED};
use super::{Lanewise, Operand, Row, lanewise, rows};

/// A register of either file.
const R: Operand = M.or(A);
const M16: Operand = M.or(U16).or(S16);
const M12: Operand = M.or(U12);
const R12: Operand = R.or(U12).or(H12.if_aux());

macro_rules! words {
    ($($name:ident = $mnemonic:literal, $pipe:ident, $operands:expr, |$x:pat_param, $y:pat_param, $old:pat_param| $meaning:expr;)*) => {
        $(#[doc = concat!("`", $mnemonic, "`.")]
        pub struct $name;
        lanewise!($name, $pipe, 1, (32, 32), [$mnemonic, 1, $operands;], |_, [$x, $y, $old]| ($meaning, 0));)*

        pub(super) const LANEWISE: &[&[Row]] = &[$($name::ROWS),*];
    };
}

/// The bytes of `y` above those of `x`, picked by number, lowest first.
#[inline(always)]
fn bytes(x: u32, y: u32, picks: [u32; 4]) -> u32 {
    let byte = |pick: u32| (if pick < 4 { x } else { y }) >> (pick % 4 * 8) & 0xff;
    byte(picks[0]) | byte(picks[1]) << 8 | byte(picks[2]) << 16 | byte(picks[3]) << 24
}

words! {
    Add = "add", Main, [M, M, M16], |x, y, _| x.wrapping_add(y);
    Sub = "sub", Main, [M, M16, M], |x, y, _| x.wrapping_sub(y);
    Mul = "mul", Main, [M, M, M.or(S16)], |x, y, _| x.wrapping_mul(y);
    Shl = "shl", Main, [M, M, M12], |x, y, _| x.wrapping_shl(y);
    Shr = "shr", Main, [M, M, M12], |x, y, _| x.wrapping_shr(y);
    Shrs = "shrs", Main, [M, M, M12], |x, y, _| (x as i32).wrapping_shr(y) as u32;
    Min = "min", Main, [M, M, M16], |x, y, _| (x as i32).min(y as i32) as u32;
    Max = "max", Main, [M, M, M16], |x, y, _| (x as i32).max(y as i32) as u32;
    Abs = "abs", Main, [M, M], |x, _, _| (x as i32).checked_abs().unwrap_or(0) as u32;
    CmpEq = "cmpeq", Main, [M, M, M16], |x, y, _| u32::from(x == y);
    CmpNe = "cmpne", Main, [M, M, M], |x, y, _| u32::from(x != y);
    CmpSlt = "cmpslt", Main, [M, M, M.or(S16)], |x, y, _| u32::from((x as i32) < y as i32);
    CmpUlt = "cmpult", Main, [M, M, M.or(U16)], |x, y, _| u32::from(x < y);
    Movz = "movz", Main, [M.or(UPDATED), M, M], |x, y, old| if x != 0 { y } else { old };
    Setzi = "setzi", Either, [R, U20], |x, _, _| x;
    And = "and", Either, [R, R, R12], |x, y, _| x & y;
    Andc = "andc", Either, [R, R, R12], |x, y, _| x & !y;
    Or = "or", Either, [R, R, R12.or(H12)], |x, y, _| x | y;
    Xor = "xor", Main, [M, M, M], |x, y, _| x ^ y;
    Xnor = "xnor", Main, [M, M, M], |x, y, _| !(x ^ y);
    Not = "not", Aux, [A, A], |x, _, _| !x;
    Sort4x16Lo = "sort4x16lo", Either, [R, R.or(BU), R], |x, y, _| x & 0xffff | y << 16;
    Sort4x16Hi = "sort4x16hi", Either, [R, R.or(BL), R], |x, y, _| x >> 16 | y & 0xffff_0000;
    Roll16 = "roll16", Either, [R, R, R], |x, y, _| x >> 16 | y << 16;
    Shuf8x8Lo = "shuf8x8lo", Main, [M, M, M], |x, y, _| bytes(x, y, [0, 4, 1, 5]);
    Shuf8x8Hi = "shuf8x8hi", Main, [M, M, M], |x, y, _| bytes(x, y, [2, 6, 3, 7]);
    Sort8x8Lo = "sort8x8lo", Main, [M, M, M], |x, y, _| bytes(x, y, [0, 2, 4, 6]);
    Sort8x8Hi = "sort8x8hi", Main, [M, M, M], |x, y, _| bytes(x, y, [1, 3, 5, 7]);
    Roll8l = "roll8l", Main, [M, M, M], |x, y, _| bytes(x, y, [3, 4, 5, 6]);
    Roll8r = "roll8r", Main, [M, M, M], |x, y, _| bytes(x, y, [1, 2, 3, 4]);
    Sort8 = "sort8", Main, [M, M], |x, _, _| bytes(x, x, [0, 2, 1, 3]);
    Swap8 = "swap8", Main, [M, M], |x, _, _| bytes(x, x, [1, 0, 3, 2]);
    Popc = "popc", Main, [M, M], |x, _, _| x.count_ones();
    Clz = "clz", Main, [M, M], |x, _, _| x.leading_zeros();
    Cms = "cms", Main, [M, M], |x, _, _| (x ^ ((x as i32) >> 31) as u32).leading_zeros() - 1;
    Bitrev8 = "bitrev8", Main, [M, M], |x, _, _| x.reverse_bits().swap_bytes();
    Atom = "atom", Main, [M, A], |x, _, _| x;
}

const WORD: u128 = u32::MAX as u128;
const PAIR: u128 = u64::MAX as u128;

rows! {
    AND64 = "and64", Aux, 1, [AA, AA, AA], Whole(|_, [x, y, _]| x & y);
    ANDC64 = "andc64", Aux, 1, [AA, AA, AA], Whole(|_, [x, y, _]| x & !y);
    OR64 = "or64", Aux, 1, [AA, AA, AA], Whole(|_, [x, y, _]| x | y);
    NOT64 = "not64", Aux, 1, [AA, AA], Whole(|_, [x, ..]| !x & PAIR);
    SORT4X32LO = "sort4x32lo", Aux, 1, [AA, AA, AA], Whole(|_, [x, y, _]| x & WORD | (y & WORD) << 32);
    SORT4X32HI = "sort4x32hi", Aux, 1, [AA, AA, AA], Whole(|_, [x, y, _]| x >> 32 | y & WORD << 32);
    ROLL32 = "roll32", Aux, 1, [AA, AA, AA], Whole(|_, [x, y, _]| x >> 32 | (y & WORD) << 32);
    TAPACK = "tapack", Main, 1, [MM, M, M, M], Whole(|_, addresses| pack(addresses.map(|address| address as u32)));
}
