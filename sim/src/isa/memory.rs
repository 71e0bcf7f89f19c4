//! Loads and stores.

use super::Meaning::Memory;
use super::operand::{A, AA, AAAA, M, MM, S8, STEPPED, U8, U12};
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

/// What a load or a store does. The address is a base plus a delta. Without [`STEPPED`], an offset in units of the
/// access is added to it. With that, the offset is added to the delta afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads this many bytes.
    Load(u8, Fill),
    /// Writes this many bytes.
    Store(u8),
    /// Uses three packed pointers, and steps each that it uses. It loads 8 bytes from each of the first `loads`.
    Paced {
        /// How many it loads from.
        loads: u8,
        /// Whether it stores 8 bytes at the third.
        stores: bool,
    },
}

const R: Operand = M.or(A);
const AT: Operand = M.or(U12);
const STEPS: Operand = M.or(STEPPED);
const BY: Operand = M.or(S8);
const PACKED: Operand = MM.or(STEPPED);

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
    ST32 = "st32", Main, 1, [R, M, M, AT], Memory(Access::Store(4));
    ST32STEP = "st32step", Main, 1, [R, M, STEPS, BY], Memory(Access::Store(4));
    STM32 = "stm32", Main, 1, [M, M, M], Memory(Access::Store(4));
    STM32STEP = "stm32step", Main, 1, [M, STEPS, M], Memory(Access::Store(4));
    ST64 = "st64", Main, 1, [AA, M, M, AT], Memory(Access::Store(8));
    ST64STEP = "st64step", Main, 1, [AA, M, STEPS, BY], Memory(Access::Store(8));
    LD2X64PACE = "ld2x64pace", Main, 1, [AA, AA, PACKED, M, U8], Memory(Access::Paced { loads: 2, stores: false });
    LDST64PACE = "ldst64pace", Main, 1, [AA, AA, PACKED, M, U8], Memory(Access::Paced { loads: 1, stores: true });
    LD2XST64PACE = "ld2xst64pace", Main, 1, [AAAA, AA, PACKED, M, U8], Memory(Access::Paced { loads: 2, stores: true });
    ST64PACE = "st64pace", Main, 1, [AA, PACKED, M, U8], Memory(Access::Paced { loads: 0, stores: true });
}
