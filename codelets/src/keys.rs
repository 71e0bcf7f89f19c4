//! Elements of any type as integers in the main file, and keys that order them.

use std::ops::Range;

use sim::prelude::*;
use sim::{Index, Read, Readable};

/// The key that [`Keys::nan_last`] gives a NaN.
const NAN_KEY: u32 = i32::MAX as u32;
pub(crate) const LOWEST_KEY: u32 = i32::MIN as u32;

/// Elements as the integers that the main pipe loads.
pub(crate) enum Bits<A = Read> {
    Halves(Span<u16, A>),
    Words(Span<u32, A>),
    Pairs { low: Span<u32, A>, high: Span<u32, A> },
}

impl<A> Clone for Bits<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Bits<A> {}

/// Applies the same expression to each span of some [`Bits`].
macro_rules! map_spans {
    ($bits:expr, $span:ident => $new:expr) => {
        match $bits {
            Bits::Halves($span) => Bits::Halves($new),
            Bits::Words($span) => Bits::Words($new),
            Bits::Pairs { low, high } => {
                let [low, high] = [low, high].map(|$span| $new);
                Bits::Pairs { low, high }
            }
        }
    };
}

impl Bits {
    /// An input field of type `dtype`.
    pub(crate) fn input(tile: &Tile, name: &'static str, dtype: DType) -> Self {
        match dtype {
            DType::F16 => Self::Halves(tile.input::<f16>(name).cast()),
            _ => Self::in_words(sim::with_element!(dtype, T => tile.input::<T>(name).cast()), dtype),
        }
    }
}

impl Bits<Unclaimed> {
    /// A writable field of type `dtype`.
    pub(crate) fn output(tile: &Tile, name: &'static str, dtype: DType) -> Self {
        match dtype {
            DType::F16 => Self::Halves(tile.output::<f16>(name).cast()),
            _ => Self::in_words(result_words(tile, name, dtype), dtype),
        }
    }

    pub(crate) fn claim(self, w: &mut Worker) -> Bits<Write> {
        match self {
            Self::Halves(span) => Bits::Halves(w.claim(span)),
            Self::Words(span) => Bits::Words(w.claim(span)),
            Self::Pairs { low, high } => Bits::Pairs { low: w.claim(low), high: w.claim(high) },
        }
    }
}

impl Bits<Write> {
    pub(crate) fn read_only(self) -> Bits {
        map_spans!(self, span => span.read_only())
    }
}

impl<A> Bits<A> {
    /// Elements of `dtype` that each take [`words_each`] words.
    pub(crate) fn in_words(words: Span<u32, A>, dtype: DType) -> Self {
        match dtype.bytes() {
            2 => Self::Halves(words.cast().step_by(2)),
            4 => Self::Words(words),
            _ => Self::Pairs { low: words.step_by(2), high: words.slice(words.len().min(1)..).step_by(2) },
        }
    }

    pub(crate) fn len(self) -> usize {
        match self {
            Self::Halves(span) => span.len(),
            Self::Words(span) | Self::Pairs { high: span, .. } => span.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        map_spans!(self, span => span.slice(range.clone()))
    }

    /// The `len` elements from `start` on.
    pub(crate) fn slice_at(self, w: &mut Worker, start: Reg<u32>, len: usize) -> Self {
        map_spans!(self, span => w.slice_at(span, start, len))
    }

    /// Every `step`th element from `first` on.
    pub(crate) fn column(self, first: usize, step: usize) -> Self {
        map_spans!(self, span => span.slice(first..).step_by(step))
    }

    /// Pieces that are short enough for one repeat.
    pub(crate) fn repeats(self, w: &Worker) -> impl Iterator<Item = Self> + use<A> {
        let (len, most) = (self.len(), w.target().max_repeat_count);
        (0..len).step_by(most).map(move |start| self.slice(start..len.min(start + most)))
    }

    /// The same elements as floats of their own size.
    #[inline(always)]
    pub(crate) fn floats<T: Float>(self) -> Span<T, A> {
        match self {
            Self::Halves(span) => span.cast(),
            Self::Words(span) | Self::Pairs { high: span, .. } => span.cast(),
        }
    }
}

impl<A: Readable> Bits<A> {
    /// Loads this trip's element or, of a pair, its high word.
    pub(crate) fn load(self, op: &mut Body) -> Reg<u32> {
        match self {
            Self::Halves(span) => op.load(span),
            Self::Words(span) | Self::Pairs { high: span, .. } => op.load(span),
        }
    }

    /// Loads one element or, of a pair, its high word.
    #[inline(always)]
    pub(crate) fn fetch(self, w: &mut Worker, index: impl Index) -> Reg<u32> {
        match self {
            Self::Halves(span) => w.load(span, index),
            Self::Words(span) | Self::Pairs { high: span, .. } => w.load(span, index),
        }
    }

    /// Copies one element to its [`words_each`] words.
    #[inline(always)]
    pub(crate) fn copy(self, w: &mut Worker, index: impl Index, words: Span<u32, Write>) {
        let mut word = self.fetch(w, index);
        match self {
            Self::Halves(_) => word = w.pack_halves(word, word),
            Self::Words(_) => {}
            Self::Pairs { low, .. } => {
                let low = w.load(low, index);
                w.store(words, 0, low);
            }
        }
        w.store(words, words.len() - 1, word);
    }

    /// [`copy`](Self::copy), and then puts each word through `change`.
    pub(crate) fn copy_through(
        self,
        w: &mut Worker,
        index: impl Index,
        words: Span<u32, Write>,
        change: impl Fn(&mut Worker, Reg<u32>) -> Reg<u32>,
    ) {
        self.copy(w, index, words);
        for word in 0..words.len() {
            let bits = w.load(words, word);
            let bits = change(w, bits);
            w.store(words, word, bits);
        }
    }

    /// Copies one element of each row to a word, in one repeat. There is a short row for each index, and
    /// elements are of at most 32 bits.
    pub(crate) fn copy_from_rows(self, w: &mut Worker, indices: Span<u32, Write>, words: Span<u32, Write>) {
        let (start, len) = (w.constant(0), (self.len() / indices.len()) as u16);
        w.fold(indices.len(), start, |op, start| {
            let index = op.load(indices);
            let at = op.iadd(start, index);
            let word = match self {
                Self::Halves(halves) => {
                    let half = op.load_at(halves, at);
                    op.pack_halves(half, half)
                }
                Self::Words(words) | Self::Pairs { high: words, .. } => op.load_at(words, at),
            };
            op.store(words, word);
            op.iadd(start, len)
        });
    }
}

/// Words in a result that a worker writes alone. A half fills both halves of one, since workers
/// cannot share a word and the exchange cannot split one.
pub fn words_each(dtype: DType) -> usize {
    dtype.bytes().div_ceil(4)
}

/// Elements of `dtype` in the [`words_each`] words of one result: two for a half, else one.
pub fn elements_each(dtype: DType) -> usize {
    words_each(dtype) * 4 / dtype.bytes()
}

/// A field of results, as words.
pub(crate) fn result_words(tile: &Tile, name: &'static str, dtype: DType) -> Span<u32, Unclaimed> {
    sim::with_element!(dtype, T => tile.output::<T>(name).cast())
}

/// The magnitude of an infinity's key. Those of NaNs are larger.
pub(crate) fn infinity_key(dtype: DType) -> u32 {
    if dtype == DType::F16 { f16::INFINITY.to_bits().into() } else { f32::INFINITY.to_bits() }
}

/// Turns an element's bits, or a 64-bit element's high word, into a key whose signed order is the
/// element's order. Both zeros give 0.
#[derive(Clone, Copy)]
pub(crate) struct Keys {
    dtype: DType,
    /// The type's sign bit, if keys need it.
    sign: Option<Reg<u32>>,
}

impl Keys {
    /// Takes a register, and a slot, for any type but the signed integers.
    pub(crate) fn new(w: &mut Worker, dtype: DType) -> Self {
        let sign = match dtype {
            DType::I32 | DType::I64 => None,
            DType::F16 => Some(w.constant(0x8000)),
            DType::F32 | DType::F64 | DType::U32 | DType::U64 => Some(w.constant(LOWEST_KEY)),
        };
        Self { dtype, sign }
    }

    /// Takes three instructions for a float, one for an unsigned integer and none for a signed one.
    /// A NaN's key lies beyond that of the infinity of its sign.
    #[inline]
    pub(crate) fn of(self, op: &mut impl ScalarOps, bits: Reg<u32>) -> Reg<u32> {
        let Some(sign) = self.sign else { return bits };
        if !self.dtype.is_float() {
            return op.ixor(bits, sign);
        }
        let is_negative = op.iand(bits, sign);
        let negated = op.isub(sign, bits);
        op.select(is_negative, negated, bits)
    }

    /// The bits of the float that has `key`.
    pub(crate) fn bits_of(self, w: &mut Worker, key: Reg<u32>) -> Reg<u32> {
        let (negated, is_negative) = (w.isub(self.sign.expect("floats have a sign"), key), w.shr(key, 31));
        w.select(is_negative, negated, key)
    }

    /// The key of a float's magnitude, under which NaN is above infinity.
    #[inline]
    pub(crate) fn magnitude(self, op: &mut impl ScalarOps, bits: Reg<u32>) -> Reg<u32> {
        op.iand_not(bits, self.sign.expect("floats have a sign"))
    }

    /// Whether a float's bits are a NaN, in two instructions. `infinity` holds [`infinity_key`].
    #[inline]
    pub(crate) fn is_nan(self, op: &mut impl ScalarOps, bits: Reg<u32>, infinity: Reg<u32>) -> Reg<u32> {
        let magnitude = self.magnitude(op, bits);
        op.ult(infinity, magnitude)
    }

    /// Loads what [`NanLast::of`] needs: two more registers for a float.
    pub(crate) fn nan_last(self, w: &mut Worker) -> NanLast {
        let limits =
            self.dtype.is_float().then(|| (w.constant(infinity_key(self.dtype)), w.constant(NAN_KEY)));
        NanLast { keys: self, limits }
    }
}

/// [`Keys`] under which every NaN is [`NAN_KEY`].
#[derive(Clone, Copy)]
pub(crate) struct NanLast {
    keys: Keys,
    limits: Option<(Reg<u32>, Reg<u32>)>,
}

impl NanLast {
    /// Takes three instructions more for a float. If `flip` holds all ones, numbers are in reverse order.
    #[inline]
    pub(crate) fn of(self, op: &mut impl ScalarOps, bits: Reg<u32>, flip: Option<Reg<u32>>) -> Reg<u32> {
        let nan = self.limits.map(|(infinity, last)| (self.keys.is_nan(op, bits, infinity), last));
        let key = self.keys.of(op, bits);
        let key = flip.map_or(key, |ones| op.ixor(key, ones));
        nan.map_or(key, |(is_nan, last)| op.select(is_nan, last, key))
    }
}
