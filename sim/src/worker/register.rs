//! Opaque register values, and the types that they come in.

use std::marker::PhantomData;

use half::f16;

use super::op::Kind;
use crate::Element;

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
/// fn cheat(a: sim::Reg<u32>) -> u32 { a.raw.bits }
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
    #[inline(always)]
    pub(crate) fn new(raw: Raw) -> Self {
        Self { raw, holds: PhantomData }
    }
}

/// A register with its type forgotten.
#[derive(Clone, Copy)]
pub struct Raw {
    pub(crate) bits: u32,
    /// Tells registers apart whatever they hold, so that a loop's needs never depend on data.
    pub(crate) id: u32,
    pub(crate) kind: Kind,
}

impl Raw {
    /// Ids from here on are instructions in the loop being recorded.
    pub(crate) const RECORDED: u32 = 1 << 31;
    pub(crate) const IMMEDIATE: u32 = Self::RECORDED - 1;
    pub(crate) const NONE: Self = Self { bits: 0, id: Self::RECORDED, kind: Kind::Word };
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
loadable!(f16 => f16, f32 => f32, u16 => u32, u32 => u32, i32 => u32);

/// The second operand of an integer instruction: a register or a 16-bit immediate.
pub trait Operand: Copy {
    #[doc(hidden)]
    fn raw(self, _: Private) -> Raw;
}

impl Operand for Reg<u32> {
    #[inline(always)]
    fn raw(self, _: Private) -> Raw {
        self.raw
    }
}

impl Operand for u16 {
    #[inline(always)]
    fn raw(self, _: Private) -> Raw {
        Raw { bits: self.into(), id: Raw::IMMEDIATE, kind: Kind::Word }
    }
}

/// What a loop hands from trip to trip: `()`, a register, or a tuple or array of these.
pub trait Carried: Copy {
    #[doc(hidden)]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, _: &Private) -> Self;
}

impl Carried for () {
    #[inline(always)]
    fn map(self, _: &mut impl FnMut(Raw) -> Raw, _: &Private) {}
}

impl<T> Carried for Reg<T> {
    #[inline(always)]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, _: &Private) -> Self {
        Self::new(each(self.raw))
    }
}

impl<A: Carried, B: Carried> Carried for (A, B) {
    #[inline(always)]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, key: &Private) -> Self {
        (self.0.map(each, key), self.1.map(each, key))
    }
}

impl<A: Carried, B: Carried, C: Carried> Carried for (A, B, C) {
    #[inline(always)]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, key: &Private) -> Self {
        (self.0.map(each, key), self.1.map(each, key), self.2.map(each, key))
    }
}

impl<A: Carried, const N: usize> Carried for [A; N] {
    #[inline(always)]
    fn map(self, each: &mut impl FnMut(Raw) -> Raw, key: &Private) -> Self {
        self.map(|item| item.map(each, key))
    }
}
