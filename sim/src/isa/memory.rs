//! Loads and stores.

use super::Meaning::{Memory, Transfers};
use super::operand::{A, AA, AAA, AAAA, BUMPED, LOADED, M, MM, RELOADED, S8, SHIFTED, STEPPED, U4, U6, U12};
use super::{Operand, rows};

/// How a load fills a register that is wider than what it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// With zeros.
    Zeros,
    /// With the sign.
    Sign,
    /// With the same half again.
    Doubled,
}

impl Fill {
    /// What a register gets from a load of `bytes` that read `value`.
    #[inline]
    pub fn apply(self, value: u128, bytes: u8) -> u128 {
        match self {
            Self::Zeros => value,
            Self::Sign => (((value as i32) << (32 - 8 * bytes)) >> (32 - 8 * bytes)) as u32 as u128,
            Self::Doubled => value | value << 16,
        }
    }
}

/// What a load or a store does. The address is a base plus a delta. Without [`STEPPED`], an offset in units of the
/// access is added to it. With that, the offset is added to the delta afterwards. A row of three operands has no base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads this many bytes.
    Load(u8, Fill),
    /// Writes this many bytes.
    Store(u8),
}

/// Tile memory, to an instruction that makes several accesses at once. Each needs a bank of its own.
pub trait Port {
    /// Reads `bytes` at `address`.
    fn load(&mut self, address: u32, bytes: u8) -> u128;
    /// Writes 8 bytes at `address`. No access may follow it.
    fn store(&mut self, address: u32, value: u128);
    /// Faults unless `address` is in interleaved memory.
    fn require_interleaved(&mut self, address: u32);
}

/// An address in a packed triple has 21 bits.
const ADDRESS: u32 = (1 << 21) - 1;

/// Three addresses in a pair of registers. The third is split over the top bits of both.
pub(super) fn pack(addresses: [u32; 3]) -> u128 {
    let [x, y, z] = addresses.map(|address| u128::from(address & ADDRESS));
    x | (z & 0x7ff) << 21 | y << 32 | z >> 11 << 53
}

/// The addresses in `packed`. It then steps each whose `bytes` are not zero, by the stride that the next two bits
/// of `picks` choose: 1, or one of the three signed 10-bit numbers in `strides`.
fn pace(packed: &mut u128, strides: u128, mut picks: u128, bytes: [u32; 3]) -> [u32; 3] {
    let (low, high) = (*packed as u32, (*packed >> 32) as u32);
    let addresses = [low & ADDRESS, high & ADDRESS, low >> 21 | (high >> 21 & 0x3ff) << 11];
    let mut stepped = addresses;
    for (address, bytes) in stepped.iter_mut().zip(bytes).filter(|(_, bytes)| *bytes > 0) {
        let stride = if picks & 3 == 0 { 1 } else { ((strides as i32) << (32 - 10 * (picks & 3))) >> 22 };
        (*address, picks) = (address.wrapping_add_signed(stride * bytes as i32), picks >> 2);
    }
    *packed = pack(stepped);
    addresses
}

/// A load of a half fills the register with it.
fn load(port: &mut dyn Port, address: u32, bytes: u8) -> u128 {
    if bytes == 2 { Fill::Doubled } else { Fill::Zeros }.apply(port.load(address, bytes), bytes)
}

fn two_paced(port: &mut dyn Port, [first, second, packed, strides, picks]: &mut [u128; 5], bytes: u8) {
    let [x, y, _] = pace(packed, *strides, *picks, [8, bytes.into(), 0]);
    (*first, *second) = (port.load(x, 8), load(port, y, bytes));
}

/// `base` plus the low 16 bits of `delta`.
fn near(base: u128, delta: u128) -> u32 {
    (base + (delta & 0xffff)) as u32
}

/// Loads `bytes` at the delta, and the next delta from the list.
fn gather(port: &mut dyn Port, [data, list, base, delta, _]: &mut [u128; 5], bytes: u8) {
    *data = load(port, near(*base, *delta), bytes);
    (*delta, *list) = (port.load(*list as u32, 2), *list + 2);
}

const R: Operand = M.or(A);
const AT: Operand = M.or(U12);
const STEPS: Operand = M.or(STEPPED);
const BY: Operand = M.or(S8);
const PACKED: Operand = MM.or(STEPPED);
const TO_A: Operand = A.or(LOADED);
const TO_AA: Operand = AA.or(LOADED);
const LIST: Operand = M.or(BUMPED);
const DELTA: Operand = M.or(RELOADED);

rows! {
    LD32 = "ld32", Main, 1, [R, M, M, AT], Memory(Access::Load(4, Fill::Zeros));
    LD32STEP = "ld32step", Main, 1, [R, M, STEPS, BY], Memory(Access::Load(4, Fill::Zeros));
    LD64 = "ld64", Main, 1, [AA, M, M, AT], Memory(Access::Load(8, Fill::Zeros));
    LD64STEP = "ld64step", Main, 1, [AA, M, STEPS, BY], Memory(Access::Load(8, Fill::Zeros));
    LD128 = "ld128", Main, 1, [AAAA, M, M, AT], Memory(Access::Load(16, Fill::Zeros));
    LD128STEP = "ld128step", Main, 1, [AAAA, M, STEPS, BY], Memory(Access::Load(16, Fill::Zeros));
    LDB16 = "ldb16", Main, 1, [A, M, M, AT], Memory(Access::Load(2, Fill::Doubled));
    LDB16STEP = "ldb16step", Main, 1, [A, M, STEPS, BY], Memory(Access::Load(2, Fill::Doubled));
    LDZ16 = "ldz16", Main, 1, [M, M, M, AT], Memory(Access::Load(2, Fill::Zeros));
    LDZ16STEP = "ldz16step", Main, 1, [M, M, STEPS, BY], Memory(Access::Load(2, Fill::Zeros));
    LDS16 = "lds16", Main, 1, [M, M, M, AT], Memory(Access::Load(2, Fill::Sign));
    LDS16STEP = "lds16step", Main, 1, [M, M, STEPS, BY], Memory(Access::Load(2, Fill::Sign));
    LDZ8 = "ldz8", Main, 1, [M, M, M, AT], Memory(Access::Load(1, Fill::Zeros));
    LDZ8STEP = "ldz8step", Main, 1, [M, M, STEPS, BY], Memory(Access::Load(1, Fill::Zeros));
    LDS8 = "lds8", Main, 1, [M, M, M, AT], Memory(Access::Load(1, Fill::Sign));
    LDS8STEP = "lds8step", Main, 1, [M, M, STEPS, BY], Memory(Access::Load(1, Fill::Sign));
    ST32 = "st32", Main, 1, [R, M, M, U12.or(M.if_aux())], Memory(Access::Store(4));
    ST32STEP = "st32step", Main, 1, [R, M, STEPS, S8.or(M.if_aux())], Memory(Access::Store(4));
    STM32 = "stm32", Main, 1, [M, M, M], Memory(Access::Store(4));
    STM32STEP = "stm32step", Main, 1, [M, STEPS, M], Memory(Access::Store(4));
    ST64 = "st64", Main, 1, [AA, M, M, AT], Memory(Access::Store(8));
    ST64STEP = "st64step", Main, 1, [AA, M, STEPS, BY], Memory(Access::Store(8));
    LD2X64PACE = "ld2x64pace", Main, 1, [TO_AA, TO_AA, PACKED, M, U4], Transfers(|port, all| two_paced(port, all, 8));
    LD64A32PACE = "ld64a32pace", Main, 1, [TO_AA, TO_A, PACKED, M, U4], Transfers(|port, all| two_paced(port, all, 4));
    LD64B16PACE = "ld64b16pace", Main, 1, [TO_AA, TO_A, PACKED, M, U4], Transfers(|port, all| two_paced(port, all, 2));
    LDST64PACE = "ldst64pace", Main, 1, [TO_AA, AA, PACKED, M, U4], Transfers(|port, [loaded, stored, packed, strides, picks]| {
        let [x, _, z] = pace(packed, *strides, *picks, [8, 0, 8]);
        *loaded = port.load(x, 8);
        port.store(z, *stored);
    });
    LD2XST64PACE = "ld2xst64pace", Main, 1, [AAAA.or(LOADED), AA, PACKED, M, U6], Transfers(|port, [loaded, stored, packed, strides, picks]| {
        let [x, y, z] = pace(packed, *strides, *picks, [8; 3]);
        *loaded = port.load(x, 8) | port.load(y, 8) << 64;
        port.require_interleaved(y);
        port.store(z, *stored);
    });
    ST64PACE = "st64pace", Main, 1, [AA, PACKED, M, U4], Transfers(|port, [stored, packed, strides, picks, _]| {
        port.store(pace(packed, *strides, *picks, [0, 0, 8])[2], *stored);
    });
    LDD16B16 = "ldd16b16", Main, 1, [TO_A, LIST, M, DELTA], Transfers(|port, all| gather(port, all, 2));
    LDD16A32 = "ldd16a32", Main, 1, [TO_A, LIST, M, DELTA], Transfers(|port, all| gather(port, all, 4));
    LDD16A64 = "ldd16a64", Main, 1, [TO_AA, LIST, M, DELTA], Transfers(|port, all| gather(port, all, 8));
    LDD16V2A32 = "ldd16v2a32", Main, 1, [TO_A, LIST, M, DELTA], Transfers(|port, [data, list, base, deltas, _]| {
        *data = port.load(near(*base, *deltas >> 16), 4);
        (*deltas, *list) = (port.load(*list as u32, 4), *list + 4);
    });
    LD64A32 = "ld64a32", Main, 1, [AAA.or(LOADED), LIST, M, M], Transfers(|port, [data, list, base, delta, _]| {
        *data = port.load(near(*base, *delta), 4) | port.load(*list as u32, 8) << 32;
        *list += 8;
    });
    LDB16B16 = "ldb16b16", Main, 1, [TO_AA, M, LIST, M.or(SHIFTED)], Transfers(|port, [data, base, deltas, gaps, _]| {
        let (sparse, dense) = (*deltas & 0xffff, *deltas >> 16);
        *data = load(port, near(*base, dense), 2) | load(port, near(*base, sparse), 2) << 32;
        *deltas = (sparse + 2 * ((*gaps & 15) + 1)) & 0xffff | (dense + 2) << 16;
        *gaps >>= 4;
    });
}
