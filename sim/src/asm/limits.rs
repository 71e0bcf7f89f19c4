//! The largest assembly that is taken.

/// Macros and `.rept` blocks inside each other.
pub const MACRO_DEPTH: usize = 64;
/// Brackets inside each other, and symbols that are defined by later ones.
pub const EXPRESSION_DEPTH: usize = 64;
/// Statements, counting each expansion of a macro and each trip of a `.rept`.
pub const STATEMENTS: usize = 1 << 20;
/// Bytes in a file, and in all expansions together.
pub const TEXT_BYTES: usize = 1 << 26;
/// Bytes in all sections, before those that the entry cannot reach are dropped.
pub const SECTION_BYTES: usize = 1 << 21;
/// Slots that a worker may take, unless the description says otherwise.
pub const SLOTS: u64 = 10_000_000;
/// Members of a vertex's state.
pub const MEMBERS: usize = 256;
