//! From the types that files hold to the types that the chip has.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use popops::levels::nearest_f16;
use sim::random::for_each_chunk;
use sim::{DType, Element, HostTensor};

use super::Problem;

/// Elements that a thread takes at a time.
const CHUNK: usize = 1 << 17;
/// Elements staged at a time, few enough to stay in the first-level cache.
const BLOCK: usize = 1 << 10;

/// An element type of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoredType {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl StoredType {
    fn facts(self) -> (&'static str, usize, DType) {
        match self {
            Self::Bool => ("bool", 1, DType::U32),
            Self::I8 => ("i8", 1, DType::I32),
            Self::U8 => ("u8", 1, DType::U32),
            Self::I16 => ("i16", 2, DType::I32),
            Self::U16 => ("u16", 2, DType::U32),
            Self::I32 => ("i32", 4, DType::I32),
            Self::U32 => ("u32", 4, DType::U32),
            Self::I64 => ("i64", 8, DType::I64),
            Self::U64 => ("u64", 8, DType::U64),
            Self::F16 => ("f16", 2, DType::F16),
            Self::Bf16 => ("bf16", 2, DType::F32),
            Self::F32 => ("f32", 4, DType::F32),
            Self::F64 => ("f64", 8, DType::F32),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn bytes(self) -> usize {
        self.facts().1
    }

    /// The type that this becomes unless another is asked for.
    pub fn on_chip(self) -> DType {
        self.facts().2
    }
}

impl From<DType> for StoredType {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::F16 => Self::F16,
            DType::F32 => Self::F32,
            DType::I32 => Self::I32,
            DType::U32 => Self::U32,
            DType::I64 => Self::I64,
            DType::U64 => Self::U64,
        }
    }
}

/// Converts `bytes`, at any alignment, and counts the values that were rounded.
pub fn convert(
    bytes: &[u8],
    from: StoredType,
    swap: bool,
    to: DType,
    shape: &[usize],
) -> Result<(HostTensor, usize), Problem> {
    let rounded = AtomicUsize::new(0);
    let failures = Mutex::new(Vec::new());
    let tensor = HostTensor::build(to, shape, |out| {
        for_each_chunk(out, CHUNK * to.bytes(), |index, out| {
            let mut stage = [0u64; BLOCK];
            let blocks = bytes[index * CHUNK * from.bytes()..].chunks(BLOCK * from.bytes());
            let outcome = blocks.zip(out.chunks_mut(BLOCK * to.bytes())).map(|(block, out)| {
                let staged = &mut bytemuck::cast_slice_mut(&mut stage)[..block.len()];
                staged.copy_from_slice(block);
                if swap {
                    swap_bytes(staged, from.bytes());
                }
                convert_block(staged, from, out, to)
            });
            match outcome.sum() {
                Ok(count) => _ = rounded.fetch_add(count, Ordering::Relaxed),
                Err(problem) => failures.lock().expect("no panic under this lock").push((index, problem)),
            }
        });
    })?;
    match failures.into_inner().into_iter().flatten().min_by_key(|(index, _)| *index) {
        Some((_, first)) => Err(first),
        None => Ok((tensor, rounded.into_inner())),
    }
}

fn swap_bytes(bytes: &mut [u8], width: usize) {
    match width {
        2 => bytemuck::cast_slice_mut(bytes).iter_mut().for_each(|x: &mut u16| *x = x.swap_bytes()),
        4 => bytemuck::cast_slice_mut(bytes).iter_mut().for_each(|x: &mut u32| *x = x.swap_bytes()),
        8 => bytemuck::cast_slice_mut(bytes).iter_mut().for_each(|x: &mut u64| *x = x.swap_bytes()),
        _ => {}
    }
}

fn convert_block(block: &[u8], from: StoredType, out: &mut [u8], to: DType) -> Result<usize, Problem> {
    use bytemuck::{cast_slice, cast_slice_mut};
    let mut singles = [0f32; BLOCK];
    let singles = &mut singles[..block.len() / from.bytes()];
    match from {
        _ if from == to.into() => out.copy_from_slice(block),
        StoredType::F16 => {
            cast_slice::<u8, f16>(block).convert_to_f32_slice(singles);
            return convert_block(cast_slice(singles), StoredType::F32, out, to);
        }
        StoredType::Bf16 => {
            cast_slice::<u8, bf16>(block).convert_to_f32_slice(singles);
            return convert_block(cast_slice(singles), StoredType::F32, out, to);
        }
        StoredType::F32 if to == DType::F16 => {
            let halves = cast_slice_mut::<u8, f16>(out);
            halves.convert_from_f32_slice(cast_slice(block));
            halves.convert_to_f32_slice(singles);
            return count_rounded(cast_slice::<u8, f32>(block), singles, to);
        }
        StoredType::F64 if to == DType::F32 => {
            let (doubles, singles) = (cast_slice::<u8, f64>(block), cast_slice_mut::<u8, f32>(out));
            singles.iter_mut().zip(doubles).for_each(|(single, &double)| *single = double as f32);
            return count_rounded(doubles, singles, to);
        }
        StoredType::F32 => return each(block, out, to, |x: f32| Number::Float(x.into())),
        StoredType::F64 => return each(block, out, to, Number::Float),
        StoredType::Bool => return each(block, out, to, |x: u8| Number::Unsigned((x != 0).into())),
        StoredType::I8 => return each(block, out, to, |x: i8| Number::Signed(x.into())),
        StoredType::U8 => return each(block, out, to, |x: u8| Number::Unsigned(x.into())),
        StoredType::I16 => return each(block, out, to, |x: i16| Number::Signed(x.into())),
        StoredType::U16 => return each(block, out, to, |x: u16| Number::Unsigned(x.into())),
        StoredType::I32 => return each(block, out, to, |x: i32| Number::Signed(x.into())),
        StoredType::U32 => return each(block, out, to, |x: u32| Number::Unsigned(x.into())),
        StoredType::I64 => return each(block, out, to, Number::Signed),
        StoredType::U64 => return each(block, out, to, Number::Unsigned),
    }
    Ok(0)
}

/// Compares floats before and after narrowing, with no branch in the loop so that it vectorises.
fn count_rounded<T: Copy + Into<f64>>(before: &[T], after: &[f32], to: DType) -> Result<usize, Problem> {
    let pairs = before.iter().zip(after).map(|(&before, &after)| (before.into(), f64::from(after)));
    let overflowed = |(before, after): (f64, f64)| before.is_finite() & after.is_infinite();
    if after.iter().fold(false, |any, x| any | x.is_infinite())
        && let Some((value, _)) = pairs.clone().find(|&pair| overflowed(pair))
    {
        return Err(Number::Float(value).refused(to));
    }
    Ok(pairs.map(|(before, after)| usize::from((before != after) & !before.is_nan())).sum())
}

fn each<S: Pod>(
    block: &[u8],
    out: &mut [u8],
    to: DType,
    widen: impl Fn(S) -> Number,
) -> Result<usize, Problem> {
    let numbers = bytemuck::cast_slice(block).iter().map(|&x| widen(x));
    match to {
        DType::F16 => narrow(numbers, out, |number| {
            // An integer that f64 would round is far past f16's range.
            let value = number.approximate();
            let half = nearest_f16(value);
            (half.is_finite() || !value.is_finite()).then(|| (half, half.to_f64() != value && !half.is_nan()))
        }),
        DType::F32 => narrow(numbers, out, |number| {
            let (single, magnitude) = match number {
                Number::Signed(x) => (x as f32, x.unsigned_abs()),
                Number::Unsigned(x) => (x as f32, x),
                Number::Float(_) => unreachable!("floats become f32 a block at a time"),
            };
            Some((single, magnitude.leading_zeros() + magnitude.trailing_zeros() + f32::MANTISSA_DIGITS < 64))
        }),
        DType::I32 => narrow(numbers, out, Number::whole::<i32>),
        DType::U32 => narrow(numbers, out, Number::whole::<u32>),
        DType::I64 => narrow(numbers, out, Number::whole::<i64>),
        DType::U64 => narrow(numbers, out, Number::whole::<u64>),
    }
}

/// `nearest` gives a number's new value and whether it was rounded, or `None` to refuse it.
fn narrow<T: Element>(
    numbers: impl Iterator<Item = Number>,
    out: &mut [u8],
    nearest: impl Fn(Number) -> Option<(T, bool)>,
) -> Result<usize, Problem> {
    let mut count = 0;
    for (number, slot) in numbers.zip(bytemuck::cast_slice_mut(out)) {
        let Some((value, rounded)) = nearest(number) else { return Err(number.refused(T::DTYPE)) };
        *slot = value;
        count += usize::from(rounded);
    }
    Ok(count)
}

/// Any stored value, exactly.
#[derive(Clone, Copy)]
enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Number {
    fn approximate(self) -> f64 {
        match self {
            Self::Signed(x) => x as f64,
            Self::Unsigned(x) => x as f64,
            Self::Float(x) => x,
        }
    }

    #[inline]
    fn whole<T: TryFrom<i64> + TryFrom<u64>>(self) -> Option<(T, bool)> {
        // The upper bounds are 2^63 and 2^64 as floats, where the casts saturate.
        let whole = match self {
            Self::Signed(x) => x.try_into().ok(),
            Self::Unsigned(x) => x.try_into().ok(),
            Self::Float(x) if x < i64::MAX as f64 && x as i64 as f64 == x => (x as i64).try_into().ok(),
            Self::Float(x) if x < u64::MAX as f64 && x as u64 as f64 == x => (x as u64).try_into().ok(),
            Self::Float(_) => None,
        };
        whole.map(|whole| (whole, false))
    }

    #[cold]
    fn refused(self, to: DType) -> Problem {
        match self {
            Self::Float(x) if !to.is_float() && x.fract() != 0.0 => {
                Problem::Inexact { value: format!("{x:?}"), to }
            }
            Self::Float(x) => Problem::Overflow { value: format!("{x:?}"), to },
            Self::Signed(x) => Problem::Overflow { value: x.to_string(), to },
            Self::Unsigned(x) => Problem::Overflow { value: x.to_string(), to },
        }
    }
}
