//! From the types that files hold to the types that the chip has.
//!
//! No loop over a block leaves early, so that each vectorises. Only a block that has a bad value is searched
//! for it. The functions are inlined to be compiled for each of the host's instruction sets.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use popops::StoredType;
use popops::workload::Number;
use prost::bytes::Bytes;
use sim::nearest_f16;
use sim::threads::for_each_chunk;
use sim::{DType, Element, HostTensor};

use super::{CHUNK, Converted};
use crate::Problem;

/// Elements staged at a time, few enough to stay in the first-level cache.
const BLOCK: usize = 1 << 10;
/// The bits of an f32 that are zero if it is half way between two f16s.
const BELOW_A_TIE: u32 = (1 << (f32::MANTISSA_DIGITS - f16::MANTISSA_DIGITS - 1)) - 1;

/// Converts `bytes`, at any alignment, and counts the values that were rounded. It takes them so that
/// they are released before the result is copied again.
pub fn convert(
    bytes: Bytes,
    from: StoredType,
    swap: bool,
    to: DType,
    shape: &[usize],
) -> Result<Converted, Problem> {
    let (level, rounded) = (Level::new(), AtomicUsize::new(0));
    let byte_values = from.byte_values().unwrap_or([0.0; 256]);
    let failures = Mutex::new(Vec::new());
    let tensor = HostTensor::build(to, shape, |out| {
        for_each_chunk(out, CHUNK * to.bytes(), |index, out| {
            let mut stage = [0u64; BLOCK];
            let blocks = bytes[index * CHUNK * from.bytes()..].chunks(BLOCK * from.bytes());
            let outcome = blocks.zip(out.chunks_mut(BLOCK * to.bytes())).map(|(block, out)| {
                let staged = &mut cast_slice_mut(&mut stage)[..block.len()];
                staged.copy_from_slice(block);
                dispatch!(level, _simd => {
                    if swap {
                        swap_bytes(staged, from.bytes());
                    }
                    convert_block(staged, from, &byte_values, out, to)
                })
            });
            match outcome.sum() {
                Ok(count) => _ = rounded.fetch_add(count, Ordering::Relaxed),
                Err(problem) => failures.lock().expect("no panic under this lock").push((index, problem)),
            }
        });
    })?;
    match failures.into_inner().into_iter().flatten().min_by_key(|(index, _)| *index) {
        Some((_, first)) => Err(first),
        None => Ok(Converted { tensor, rounded: rounded.into_inner() }),
    }
}

#[inline(always)]
fn swap_bytes(bytes: &mut [u8], width: usize) {
    match width {
        2 => cast_slice_mut(bytes).iter_mut().for_each(|x: &mut u16| *x = x.swap_bytes()),
        4 => cast_slice_mut(bytes).iter_mut().for_each(|x: &mut u32| *x = x.swap_bytes()),
        8 => cast_slice_mut(bytes).iter_mut().for_each(|x: &mut u64| *x = x.swap_bytes()),
        _ => {}
    }
}

#[inline(always)]
fn convert_block(
    block: &[u8],
    from: StoredType,
    byte_values: &[f32; 256],
    out: &mut [u8],
    to: DType,
) -> Result<usize, Problem> {
    match from {
        _ if from == to.into() => {
            out.copy_from_slice(block);
            Ok(0)
        }
        StoredType::F16 => {
            let singles = &mut [0.0; BLOCK][..block.len() / from.bytes()];
            cast_slice::<u8, f16>(block).convert_to_f32_slice(singles);
            each(singles, out, to, |x| Number::Float(x.into()))
        }
        StoredType::F8E4M3
        | StoredType::F8E4M3Fnuz
        | StoredType::F8E5M2
        | StoredType::F8E5M2Fnuz
        | StoredType::F8E8M0 => {
            let singles = &mut [0.0; BLOCK][..block.len()];
            singles
                .iter_mut()
                .zip(block)
                .for_each(|(single, &byte)| *single = byte_values[usize::from(byte)]);
            each(singles, out, to, |x| Number::Float(x.into()))
        }
        StoredType::Bf16 => each(cast_slice(block), out, to, |x: bf16| Number::Float(x.to_f32().into())),
        StoredType::F32 => each(cast_slice(block), out, to, |x: f32| Number::Float(x.into())),
        StoredType::F64 => each(cast_slice(block), out, to, Number::Float),
        StoredType::Bool => each(block, out, to, |x| Number::Unsigned((x != 0).into())),
        StoredType::I8 => each(cast_slice(block), out, to, |x: i8| Number::Signed(x.into())),
        StoredType::U8 => each(block, out, to, |x| Number::Unsigned(x.into())),
        StoredType::I16 => each(cast_slice(block), out, to, |x: i16| Number::Signed(x.into())),
        StoredType::U16 => each(cast_slice(block), out, to, |x: u16| Number::Unsigned(x.into())),
        StoredType::I32 => each(cast_slice(block), out, to, |x: i32| Number::Signed(x.into())),
        StoredType::U32 => each(cast_slice(block), out, to, |x: u32| Number::Unsigned(x.into())),
        StoredType::I64 => each(cast_slice(block), out, to, Number::Signed),
        StoredType::U64 => each(cast_slice(block), out, to, Number::Unsigned),
    }
}

#[inline(always)]
fn each<S: Copy>(
    values: &[S],
    out: &mut [u8],
    to: DType,
    widen: impl Fn(S) -> Number + Copy,
) -> Result<usize, Problem> {
    let numbers = values.iter().map(move |&x| widen(x));
    match to {
        DType::F16 => to_halves(numbers, cast_slice_mut(out)),
        DType::F32 => {
            let singles = cast_slice_mut(out);
            to_singles(numbers.clone(), singles);
            count_rounded(numbers, singles, to)
        }
        DType::F64 => {
            let mut rounded = 0;
            for (number, double) in numbers.zip(cast_slice_mut(out)) {
                *double = number.to_f64();
                rounded += usize::from(is_beyond_doubles(number));
            }
            Ok(rounded)
        }
        DType::I32 => to_integers::<i32>(numbers, cast_slice_mut(out)),
        DType::U32 => to_integers::<u32>(numbers, cast_slice_mut(out)),
        DType::I64 => to_integers::<i64>(numbers, cast_slice_mut(out)),
        DType::U64 => to_integers::<u64>(numbers, cast_slice_mut(out)),
    }
}

#[inline(always)]
fn to_singles(numbers: impl Iterator<Item = Number>, singles: &mut [f32]) {
    for (number, single) in numbers.zip(singles) {
        *single = number.to_f32();
    }
}

#[inline(always)]
fn to_halves(numbers: impl Iterator<Item = Number> + Clone, halves: &mut [f16]) -> Result<usize, Problem> {
    let singles = &mut [0.0; BLOCK][..halves.len()];
    to_singles(numbers.clone(), singles);
    halves.convert_from_f32_slice(singles);
    // Rounding twice can only go wrong if the first lands half way between two halves.
    let is_suspect =
        |number: Number, single: f32| (single.to_bits() & BELOW_A_TIE == 0) & differs(number, single);
    let mut any_suspect = false;
    for (number, &single) in numbers.clone().zip(&*singles) {
        any_suspect |= is_suspect(number, single);
    }
    if any_suspect {
        for ((number, &single), half) in numbers.clone().zip(&*singles).zip(&mut *halves) {
            if is_suspect(number, single) {
                *half = nearest_f16(number.to_f64());
            }
        }
    }
    halves.convert_to_f32_slice(singles);
    count_rounded(numbers, singles, DType::F16)
}

/// Compares numbers with the floats that they became, and refuses one that overflowed.
#[inline(always)]
fn count_rounded(
    numbers: impl Iterator<Item = Number> + Clone,
    floats: &[f32],
    to: DType,
) -> Result<usize, Problem> {
    let overflowed = |number: Number, float: f32| differs(number, float) & float.is_infinite();
    let (mut rounded, mut any_overflowed) = (0u32, false);
    for (number, &float) in numbers.clone().zip(floats) {
        rounded += u32::from(differs(number, float));
        any_overflowed |= overflowed(number, float);
    }
    if any_overflowed && let Some((number, _)) = numbers.zip(floats).find(|&(x, &float)| overflowed(x, float))
    {
        return Err(refused(number, to));
    }
    Ok(rounded as usize)
}

#[inline(always)]
fn to_integers<T: Element + TryFrom<i64> + TryFrom<u64>>(
    mut numbers: impl Iterator<Item = Number> + Clone,
    integers: &mut [T],
) -> Result<usize, Problem> {
    let mut any_refused = false;
    for (number, integer) in numbers.clone().zip(integers) {
        let whole = exactly(number);
        any_refused |= whole.is_none();
        *integer = whole.unwrap_or(T::zeroed());
    }
    if any_refused && let Some(number) = numbers.find(|&number| exactly::<T>(number).is_none()) {
        return Err(refused(number, T::DTYPE));
    }
    Ok(0)
}

/// Whether it is an integer that no double holds.
#[inline(always)]
fn is_beyond_doubles(number: Number) -> bool {
    let size = match number {
        Number::Signed(x) => x.unsigned_abs(),
        Number::Unsigned(x) => x,
        Number::Float(_) => return false,
    };
    (size >> f64::MANTISSA_DIGITS != 0)
        & (size.leading_zeros() + size.trailing_zeros() + f64::MANTISSA_DIGITS < 64)
}

/// Whether `float` has another value. A NaN differs from nothing.
#[inline(always)]
fn differs(number: Number, float: f32) -> bool {
    let double = number.to_f64();
    ((double != f64::from(float)) & !double.is_nan()) | is_beyond_doubles(number)
}

#[inline(always)]
fn exactly<T: TryFrom<i64> + TryFrom<u64>>(number: Number) -> Option<T> {
    // The upper bounds are 2^63 and 2^64 as floats, where the casts saturate.
    match number {
        Number::Signed(x) => x.try_into().ok(),
        Number::Unsigned(x) => x.try_into().ok(),
        Number::Float(x) if x < i64::MAX as f64 && x as i64 as f64 == x => (x as i64).try_into().ok(),
        Number::Float(x) if x < u64::MAX as f64 && x as u64 as f64 == x => (x as u64).try_into().ok(),
        Number::Float(_) => None,
    }
}

#[cold]
fn refused(number: Number, to: DType) -> Problem {
    let value = number.to_string();
    match number.whole() {
        None if !to.is_float() => Problem::Inexact { value, to: to.into() },
        _ => Problem::Overflow { value, to: to.into() },
    }
}
