//! The chip's instructions, one [`Row`] each. Rust vertices, their loops, listings and assembly all read these.
//!
//! The source is Graphcore's Tile Vertex ISA 1.2.3.

mod bits;
pub mod control;
pub mod float;
pub mod integer;
pub mod memory;
pub mod operand;
pub mod pairs;
pub mod sums;

pub use bits::FloatBits;
pub use operand::Operand;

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

/// What an instruction gives for its sources as whole registers, lowest lane first. It adds its exceptions to the unit.
pub type WholeFn = fn(&mut FloatUnit, [u128; 3]) -> u128;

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
        /// Every lane.
        whole: WholeFn,
    },
    /// A function of whole registers.
    Whole(WholeFn),
    /// A function of whole registers and the accumulators. It has a destination only if it `gives` something.
    Sums {
        /// Whether its first operand is a destination.
        gives: bool,
        /// The function.
        apply: WholeFn,
    },
    /// A load or a store.
    Memory(memory::Access),
    /// Several accesses at once, or one through packed pointers. It changes its operands in place.
    Transfers(fn(&mut dyn memory::Port, &mut [u128; 5])),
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
    #[inline]
    pub fn takes_immediate(&self, value: u32) -> bool {
        self.operands.last().is_some_and(|operand| operand.holds(value))
    }

    /// Whether its first operand is where its result goes.
    pub fn has_destination(&self) -> bool {
        use control::Control::{Call, Get};
        matches!(
            self.meaning,
            Meaning::Lanes { .. }
                | Meaning::Whole(_)
                | Meaning::Sums { gives: true, .. }
                | Meaning::Memory(memory::Access::Load(..))
                | Meaning::Control(Call | Get(_))
        )
    }

    /// Whether it reads, and whether it writes, the operand at `position`.
    pub fn uses(&self, position: usize) -> (bool, bool) {
        let forms = self.operands[position];
        let updates = forms.allows(operand::MARKS.iter().fold(operand::UPDATED, |all, mark| all.or(mark.0)));
        let writes = forms.allows(operand::LOADED) || (position == 0 && self.has_destination());
        (updates || !writes, updates || writes)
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

/// Applies `L` to each of `count` lanes. A lone half is a scalar, which the chip holds twice.
#[inline(always)]
fn each_lane<L: Lanewise>(
    unit: &mut FloatUnit,
    [x, y, z]: [u128; 3],
    count: u8,
    (from, to): (u8, u8),
    operands: &[Operand],
) -> u128 {
    let lane = |register: u128, at: u8| (register >> (from * at)) as u32 & u32::MAX >> (32 - from);
    let is_bounded = operands.last().is_some_and(|last| last.allows(operand::BOUNDS));
    let mut all = 0;
    for at in 0..count {
        let (y, z) = if is_bounded { (lane(y, 0), lane(y, 1)) } else { (lane(y, at), lane(z, at)) };
        let (result, flags) = L::apply(unit.mode, [lane(x, at), y, z]);
        unit.flags |= flags;
        all |= u128::from(result) << (to * at);
    }
    if (count, to) == (1, 16) { all | all << 16 } else { all }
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
                meaning: $crate::isa::Meaning::Lanes {
                    count: $count,
                    bits: $bits,
                    apply: Self::apply,
                    whole: |unit, sources| $crate::isa::each_lane::<Self>(unit, sources, $count, $bits, &$operands),
                },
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
    let plain = [integer::ROWS, pairs::ROWS, sums::ROWS, memory::ROWS, control::ROWS];
    lanewise.chain(plain.into_iter().flatten().copied())
}

/// The part of the chip that an instruction without a row belongs to, if it is one of the chip's.
pub fn unmodelled(mnemonic: &str) -> Option<&'static str> {
    let is_float = ["f16", "f32"].iter().any(|prefix| mnemonic.starts_with(prefix));
    let ends_with = |stems: [&str; 2]| is_float && stems.iter().any(|stem| mnemonic.ends_with(stem));
    match mnemonic {
        "run" | "runall" | "sync" | "ld64putcs" | "ld128putcs" => Some("the supervisor"),
        _ if ends_with(["amp", "slic"]) && !mnemonic.ends_with("clamp") => Some("the matrix unit"),
        _ if ends_with(["grand", "rmask"]) || ["urand32", "urand64"].contains(&mnemonic) => {
            Some("the random number unit")
        }
        _ if mnemonic.starts_with("f8v") || is_float && mnemonic.ends_with("tof8") => {
            Some("the C600's FP8 unit")
        }
        _ => None,
    }
}
