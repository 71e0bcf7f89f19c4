//! Opaque register values, and the types that they come in.

use std::marker::PhantomData;

use half::f16;

use crate::Element;
use crate::fault::{Fault, raise};
use crate::host::Held;
use crate::host::body::Kind;

/// A value in a worker's register: `Reg<u32>` in the main file, `Reg<f32>` and `Reg<f16>` in the aux
/// file. Inside a vector loop it stands for a whole vector.
///
/// Only counted instructions can look inside. It cannot be compared or computed on,
///
/// ```compile_fail,E0369
/// fn cheat(a: sim::Reg<f32>, b: sim::Reg<f32>) -> bool { a < b }
/// ```
/// ```compile_fail,E0369
/// fn cheat(a: sim::Reg<u32>, b: sim::Reg<u32>) -> sim::Reg<u32> { a + b }
/// ```
/// nor read or printed,
/// ```compile_fail,E0616
/// fn cheat(a: sim::Reg<u32>) -> u32 { a.raw.low }
/// ```
/// ```compile_fail,E0277
/// fn cheat(a: sim::Reg<u32>) -> String { format!("{a:?}") }
/// ```
/// nor branched on, except through [`Worker::branch`](crate::Worker::branch):
/// ```compile_fail,E0308
/// fn cheat(a: sim::Reg<u32>) -> u32 { if a { 1 } else { 0 } }
/// ```
pub struct Reg<T> {
    pub(crate) raw: Raw,
    holds: PhantomData<fn() -> T>,
}

impl<T> Clone for Reg<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Reg<T> {}

impl<T> Reg<T> {
    #[inline]
    pub(crate) fn new(raw: Raw) -> Self {
        Self { raw, holds: PhantomData }
    }
}

/// A closure of vertex code, while it runs. No two have the same number.
pub(crate) type Scope = u64;

/// Its numbers have no more bits than this.
pub(crate) const SCOPE_BITS: u32 = 46;

/// A register with its type forgotten, packed in two words so that the host passes it in its own registers.
#[derive(Clone, Copy)]
pub struct Raw {
    /// The value under the low half of the name.
    low: u64,
    /// The high half of the name, then the kind, then the scope.
    high: u64,
}

impl Raw {
    /// An operand that an instruction does not have.
    pub(crate) const NONE: Self = Self::new(Held::same(0), Kind::Word, 0, 1);

    #[inline]
    pub(crate) const fn new(held: Held, kind: Kind, scope: Scope, name: u32) -> Self {
        Self {
            low: held.0 | (name as u64) << Held::BITS,
            high: (name >> 16) as u64 | (kind as u64) << 16 | scope << 18,
        }
    }

    #[inline]
    pub(crate) const fn number(bits: u32) -> Self {
        Self::new(Held::same(bits), Kind::Word, 0, 0)
    }

    #[inline]
    pub(crate) fn held(self) -> Held {
        Held(self.low & ((1 << Held::BITS) - 1))
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        match self.high >> 16 & 3 {
            0 => Kind::Half,
            1 => Kind::Single,
            _ => Kind::Word,
        }
    }

    /// The closure that made it. A number that was written in the code has none.
    #[inline]
    pub(crate) fn scope(self) -> Scope {
        self.high >> 18
    }

    /// Tells it from others of its scope, whatever they hold: when it was made, or its node in a loop. What takes
    /// no register has 0.
    #[inline]
    pub(crate) fn name(self) -> u32 {
        (self.low >> Held::BITS) as u32 | (self.high as u32) << 16
    }

    #[inline]
    pub(crate) fn is_absent(self) -> bool {
        (self.scope(), self.name()) == (0, Self::NONE.name())
    }

    /// Whether it is a 0 that was written in the code, for which the chip has registers of its own.
    pub(crate) fn is_zero(self) -> bool {
        self.name() == 0 && self.held() == Held::same(0)
    }

    /// Its bits, if it is a number that was written in the code.
    #[inline]
    pub(crate) fn as_number(self) -> Option<u32> {
        self.held().common().filter(|_| self.scope() == 0)
    }
}

/// Stops other crates from implementing or calling the worker's plumbing.
pub struct Private(pub(crate) ());

/// What a register can hold: `f16`, `f32` or `u32`.
pub trait Value: Element {
    #[doc(hidden)]
    const KIND: Kind;
    #[doc(hidden)]
    fn register_bits(self) -> u32;
}

/// `f16` or `f32`.
pub trait Float: Value + Loadable<Value = Self> {
    /// The same bits as an integer type, for loading into the main file.
    type Bits: Loadable<Value = u32>;

    /// The nearest value of this type.
    fn from_f32(value: f32) -> Self;
}

impl Value for f16 {
    const KIND: Kind = Kind::Half;
    fn register_bits(self) -> u32 {
        self.to_bits().into()
    }
}

impl Value for f32 {
    const KIND: Kind = Kind::Single;
    fn register_bits(self) -> u32 {
        self.to_bits()
    }
}

impl Value for u32 {
    const KIND: Kind = Kind::Word;
    fn register_bits(self) -> u32 {
        self
    }
}

impl Float for f16 {
    type Bits = u16;
    fn from_f32(value: f32) -> Self {
        Self::from_f32(value)
    }
}

impl Float for f32 {
    type Bits = u32;
    fn from_f32(value: f32) -> Self {
        value
    }
}

/// What one instruction can load. Floats go to the aux file and integers to the main one. There is
/// no 64-bit arithmetic: [`cast`](crate::Span::cast) such a span to words.
pub trait Loadable: bytemuck::Pod {
    /// What the register then holds.
    type Value: Value;
}

macro_rules! loadable {
    ($($memory:ty => $value:ty),*) => {
        $(impl Loadable for $memory {
            type Value = $value;
        })*
    };
}
loadable!(f16 => f16, f32 => f32, u8 => u32, u16 => u32, u32 => u32, i32 => u32);

/// The second operand of an integer instruction: a register or a number. A number that the instruction has no room
/// for is first put in a register, at the cost of a [constant](crate::Worker::constant).
pub trait Operand: Copy {
    #[doc(hidden)]
    fn raw(self, _: Private) -> Raw;
}

impl Operand for Reg<u32> {
    #[inline]
    fn raw(self, _: Private) -> Raw {
        self.raw
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Operand for $number {
            #[inline]
            fn raw(self, _: Private) -> Raw {
                Raw::number(self as u32)
            }
        }
    )*};
}
numbers!(u16, u32, i32);

/// An index or a count: a `usize` that the code steps through, or a register.
pub trait Index: Copy {
    #[doc(hidden)]
    fn position(self, _: Private) -> Result<usize, Raw>;
}

impl Index for usize {
    #[inline]
    fn position(self, _: Private) -> Result<usize, Raw> {
        Ok(self)
    }
}

impl Index for Reg<u32> {
    #[inline]
    fn position(self, _: Private) -> Result<usize, Raw> {
        Err(self.raw)
    }
}

/// A value in a vertex's state, which [`Worker::parameter`](crate::Worker::parameter) loads.
#[derive(Clone, Copy)]
pub struct Parameter<T = u32> {
    pub(crate) field: usize,
    pub(crate) holds: PhantomData<T>,
}

/// What a loop hands from trip to trip: `()`, a register, or a tuple, array or option of these.
pub trait Carried: Copy {
    #[doc(hidden)]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, _: &Private) -> Self;
}

impl Carried for () {
    #[inline]
    fn map(self, _: &mut impl FnMut(Raw) -> Raw, _: &Private) {}
}

impl<T> Carried for Reg<T> {
    #[inline]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, _: &Private) -> Self {
        Self::new(each(self.raw))
    }
}

impl<A: Carried, B: Carried> Carried for (A, B) {
    #[inline]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, key: &Private) -> Self {
        (self.0.map(each, key), self.1.map(each, key))
    }
}

impl<A: Carried, B: Carried, C: Carried> Carried for (A, B, C) {
    #[inline]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, key: &Private) -> Self {
        (self.0.map(each, key), self.1.map(each, key), self.2.map(each, key))
    }
}

impl<A: Carried> Carried for Option<A> {
    #[inline]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, key: &Private) -> Self {
        self.map(|item| item.map(each, key))
    }
}

impl<A: Carried, const N: usize> Carried for [A; N] {
    #[inline]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, key: &Private) -> Self {
        self.map(|item| item.map(each, key))
    }
}

/// Each register of some state, in order.
pub(crate) fn flatten(state: impl Carried) -> Flat {
    let mut all = Flat::new();
    let mut keep = |raw| {
        all.push(raw);
        raw
    };
    state.map(&mut keep, &Private(()));
    all
}

/// [`flatten`] of the state that follows `before`.
pub(crate) fn flatten_like<S: Carried>(before: S, state: S) -> Flat {
    let all = flatten(state);
    if all.len() != flatten(before).len() {
        raise(
            None,
            Fault::Unsupported(
                "an `Option` in a loop's or a branch's state cannot change between `None` and `Some`",
            ),
        );
    }
    all
}

/// State of the same form as `like`, from its registers in order.
pub(crate) fn unflatten<S: Carried>(like: S, all: &[Raw]) -> S {
    let mut all = all.iter();
    like.map(&mut |_| *all.next().expect("a register for each"), &Private(()))
}

pub(crate) type Flat = smallvec::SmallVec<[Raw; 4]>;
