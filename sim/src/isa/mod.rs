//! The chip's instructions, one [`Row`] each. Rust vertices, their loops, listings and assembly all read these.
//!
//! The source is Graphcore's Tile Vertex ISA 1.2.3.

mod bits;
pub mod control;
pub mod float;
pub mod integer;
pub mod memory;
pub mod sums;

pub use bits::FloatBits;

/// Which half of a bundle an instruction takes, and so which file of registers is its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pipe {
    /// Loads, stores, branches and integer instructions.
    Main,
    /// Float instructions.
    Aux,
    /// Whichever its registers are in.
    Either,
}

/// The forms that one operand may take, as a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand(u32);

macro_rules! operands {
    ($($(#[$doc:meta])* $name:ident = $bit:literal,)*) => {
        /// The forms of operands.
        pub mod operand {
            $($(#[$doc])* pub const $name: super::Operand = super::Operand(1 << $bit);)*
        }
    };
}

operands! {
    /// A main register.
    M = 0,
    /// An aligned pair of main registers.
    MM = 1,
    /// An aux register.
    A = 2,
    /// An aligned pair of aux registers.
    AA = 3,
    /// Four aligned aux registers.
    AAAA = 4,
    /// One float of an aux register, in every lane.
    BROADCAST = 5,
    /// With a register: its first two lanes are the second and third operands of every lane.
    BOUNDS = 6,
    /// With a register: it is advanced, and is written with `+=`.
    STEPPED = 7,
    /// An address in the code.
    LABEL = 8,
    /// An unsigned immediate of 8 bits.
    U8 = 9,
    /// An unsigned immediate of 12 bits.
    U12 = 10,
    /// An unsigned immediate of 16 bits.
    U16 = 11,
    /// An unsigned immediate of 20 bits.
    U20 = 12,
    /// A signed immediate of 8 bits.
    S8 = 13,
    /// A signed immediate of 16 bits.
    S16 = 14,
    /// An immediate that has only its top 12 bits.
    H12 = 15,
}

impl Operand {
    /// The forms of both.
    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether any form of `other` is one of these.
    pub const fn allows(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether `value` fits as an immediate.
    pub const fn holds(self, value: u32) -> bool {
        use operand::{H12, S8, S16, U8, U12, U16, U20};
        let signed = value as i32;
        (self.allows(U8) && value < 1 << 8)
            || (self.allows(U12) && value < 1 << 12)
            || (self.allows(U16) && value < 1 << 16)
            || (self.allows(U20) && value < 1 << 20)
            || (self.allows(S8) && signed == signed as i8 as i32)
            || (self.allows(S16) && signed == signed as i16 as i32)
            || (self.allows(H12) && value << 12 == 0)
    }
}

/// Float exceptions, as the bits of `$FP_STS`.
pub type Flags = u32;
/// The flag of an invalid operation.
pub const INVALID: Flags = 1;
/// The flag of a division by zero.
pub const DIVIDE_BY_ZERO: Flags = 2;
/// The flag of an overflow.
pub const OVERFLOW: Flags = 4;

/// What changes the results of float instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    /// Whether `f32` subnormals count as zero, as they do on the chip.
    pub flushes: bool,
    /// Whether a half that overflows becomes NaN rather than 65504.
    pub nan_on_overflow: bool,
}

impl Mode {
    /// Rust vertices keep subnormals, so that operations agree with NumPy.
    pub const RUST: Self = Self { flushes: false, nan_on_overflow: false };
}

/// A worker's float state besides its registers.
#[derive(Clone, Debug, PartialEq)]
pub struct FloatUnit {
    /// From `$FP_CTL`.
    pub mode: Mode,
    /// The exceptions so far.
    pub flags: Flags,
    /// The bits of the `f32` accumulators. Only the matrix unit uses most of the odd ones.
    pub accumulators: [u32; 32],
    /// `$TAS`, the scale of `f32v2axpy` and `f16v4mix`.
    pub scale: u32,
}

/// What one lane gives for its three operands. A half is in the low bits.
pub type LaneFn = fn(Mode, [u32; 3]) -> (u32, Flags);

/// What an instruction does.
#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// The same thing in each of `count` lanes. The sources are the first operands, and then the destination.
    Lanes {
        /// How many lanes there are.
        count: u8,
        /// The bits in a lane of a source, and of the destination.
        bits: (u8, u8),
        /// One lane.
        apply: LaneFn,
    },
    /// A function of whole registers, lowest lane first, that may use the accumulators.
    Whole(fn(&mut FloatUnit, [u128; 3]) -> u128),
    /// A load or a store.
    Memory(memory::Access),
    /// A branch, or a use of a control register.
    Control(control::Control),
}

/// One instruction.
#[derive(Debug)]
pub struct Row {
    /// Its name in assembly.
    pub mnemonic: &'static str,
    /// The half of a bundle that it takes.
    pub pipe: Pipe,
    /// The slots that it takes at worst. Its bundle takes as many.
    pub slots: u8,
    /// Its operands, with any destination first.
    pub operands: &'static [Operand],
    /// What it does.
    pub meaning: Meaning,
}

impl Row {
    /// How many elements it works on.
    pub const fn lanes(&self) -> usize {
        if let Meaning::Lanes { count, .. } = self.meaning { count as usize } else { 1 }
    }

    /// Whether `value` fits in it as its last operand.
    pub fn takes_immediate(&self, value: u32) -> bool {
        self.operands.last().is_some_and(|operand| operand.holds(value))
    }
}

/// Rows are told apart by their names.
impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.mnemonic, other.mnemonic) || self.mnemonic == other.mnemonic
    }
}

impl Eq for Row {}

/// What the rows of an instruction that has [lanes](Meaning::Lanes) share. It is a type so that loops over it can be
/// compiled to the host's own SIMD.
pub trait Lanewise: 'static {
    /// Its forms, from the fewest lanes to the most.
    const ROWS: &'static [Row];

    /// One lane.
    fn apply(mode: Mode, operands: [u32; 3]) -> (u32, Flags);
}

/// Declares a [`Lanewise`] type: its forms, each a mnemonic, lanes and operands, and then its meaning.
macro_rules! lanewise {
    ($name:ty, $pipe:ident, $slots:literal, $bits:expr, [$($mnemonic:expr, $count:literal, $operands:expr;)+], |$mode:pat_param, $values:pat_param| $apply:expr) => {
        impl $crate::isa::Lanewise for $name {
            const ROWS: &'static [$crate::isa::Row] = &[$($crate::isa::Row {
                mnemonic: $mnemonic,
                pipe: $crate::isa::Pipe::$pipe,
                slots: $slots,
                operands: &$operands,
                meaning: $crate::isa::Meaning::Lanes { count: $count, bits: $bits, apply: Self::apply },
            }),+];

            #[inline(always)]
            fn apply($mode: $crate::isa::Mode, $values: [u32; 3]) -> (u32, $crate::isa::Flags) {
                $apply
            }
        }
    };
}
use lanewise;

/// Declares plain rows as constants, and lists them in `ROWS`.
macro_rules! rows {
    ($($name:ident = $mnemonic:literal, $pipe:ident, $slots:literal, $operands:expr, $meaning:expr;)*) => {
        $(#[doc = concat!("`", $mnemonic, "`.")]
        pub const $name: &$crate::isa::Row = &$crate::isa::Row {
            mnemonic: $mnemonic,
            pipe: $crate::isa::Pipe::$pipe,
            slots: $slots,
            operands: &$operands,
            meaning: $meaning,
        };)*

        pub(super) const ROWS: &[&$crate::isa::Row] = &[$($name),*];
    };
}
use rows;

/// Every row.
pub fn table() -> impl Iterator<Item = &'static Row> {
    let lanewise =
        [integer::LANEWISE, float::LANEWISE, float::CONVERSIONS].into_iter().flatten().copied().flatten();
    lanewise.chain([integer::ROWS, sums::ROWS, memory::ROWS, control::ROWS].into_iter().flatten().copied())
}
