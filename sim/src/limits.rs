//! The largest inputs that the simulator takes. Each is well above real use.

/// Axes in a tensor.
pub const RANK: usize = 32;
/// Elements in a tensor.
pub const ELEMENTS: usize = 1 << 34;
/// Strided boxes in a concatenation. On any axis but the first, each row of each part is one.
pub const BOXES: usize = 1 << 22;
/// Tiles on a chip.
pub const TILES_PER_CHIP: usize = 1 << 14;
/// Chips in a machine.
pub const CHIPS: usize = 64;
/// Tiles on all chips together.
pub const TILES: usize = 1 << 17;
/// Vertices in a graph. Those of a [duplicate](crate::Graph::duplicate) do not count, and up to [`MEMBERS_AS_ONE`]
/// members of an array that share a tile count as one.
pub const VERTICES: usize = 1 << 24;
/// See [`VERTICES`].
pub const MEMBERS_AS_ONE: usize = 4;
/// Programs inside programs.
pub const NESTING: usize = 64;
/// Trips of one device loop. [`RunOptions`](crate::RunOptions) can change it for a `While`.
pub const TRIPS: u64 = 1_000_000;
/// Steps in a compiled program, and so in a profile. A loop's steps count once.
pub const STEPS: usize = 100_000;
/// Steps that a program runs, counting every trip of its loops.
pub const STEPS_RUN: u64 = 100_000_000;
/// Instructions of one vertex, besides [`INSTRUCTIONS_A_BYTE`]. Those in a repeat count for less, as the
/// host does them more quickly.
/// [`RunOptions`](crate::RunOptions) can change it.
pub const INSTRUCTIONS: u64 = 100_000_000;
/// Further instructions for each byte of a vertex's fields.
pub const INSTRUCTIONS_A_BYTE: u64 = 256;
