//! What a run measured. Cycles are tile clock cycles.

mod listing;

pub use listing::{Listing, LoopListing, Slots};
use serde::{Deserialize, Serialize};

use crate::PerTile;
use crate::isa::control::Control;
use crate::isa::{Meaning, Pipe, Row};

/// The cycles and memory of one run or estimate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Execution {
    /// Totals over all steps.
    pub cycles: Cycles,
    /// Tile memory.
    pub memory: Memory,
    /// The steps that ran, in program order. A step inside a loop has one record for all its runs.
    pub steps: Vec<Step>,
}

/// Cycles along the critical path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cycles {
    /// `compute + exchange + sync`.
    pub total: u64,
    /// Vertices with their launch, on-tile copies and device-side branches.
    pub compute: u64,
    /// Moving data between tiles.
    pub exchange: u64,
    /// The barriers themselves. Waiting for a slow tile counts under the step that it ran.
    pub sync: u64,
    /// Transfers to and from the host, which are not part of the total.
    pub host: u64,
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StepKind {
    /// Every tile waits for the last one.
    Sync,
    /// Data moves between tiles.
    Exchange,
    /// Data moves within tiles. Counts as compute.
    Copy,
    /// A compute set runs.
    Compute,
    /// Every tile takes a device-side branch or loop. Counts as compute.
    Branch,
    /// Data moves to or from the host.
    Host,
}

/// One step of a program. Every figure but `active_tiles` and those of memory is summed over its runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// What it does.
    pub kind: StepKind,
    /// The outermost debug name round it, or empty.
    pub operation: String,
    /// Its other debug names, outermost first, joined by `/`.
    pub name: String,
    /// How many times it ran.
    pub runs: u64,
    /// How far it moved the finish of the last tile. Tiles run ahead between syncs, so this may be
    /// less than its slowest tile took.
    pub cycles: u64,
    /// The cycles that each tile spent in it.
    pub tile_cycles: PerTile,
    /// Tiles that took part.
    pub active_tiles: usize,
    /// The mean of the active tiles' cycles over the slowest one's: 1 is even.
    pub balance: f64,
    /// Bytes received or copied, over all tiles.
    pub bytes: u64,
    /// The part of the slowest tile's cycles that went on launching vertices.
    pub launch_cycles: u64,
    /// Bytes in use on the tile that is then fullest, with the gaps between them. The largest is the program's peak.
    pub live_bytes: u64,
    /// How many of those bytes are gaps.
    #[serde(default)]
    pub gap_bytes: u64,
    /// Whether other data could give other cycles.
    pub data_dependent: bool,
    /// Its vertices, by type.
    pub vertices: Vec<VertexUse>,
    /// The tiles that move most, if it is an exchange.
    #[serde(default, skip_serializing_if = "Ports::is_empty")]
    pub ports: Ports,
    /// What its slowest tile ran, if it is a compute set and [listings](crate::RunOptions::listings) were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slowest: Option<SlowestTile>,
}

/// The slowest tile of a compute set, in the slowest of its runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlowestTile {
    /// Which it is.
    pub tile: usize,
    /// What it took, which is the sum of the rest.
    pub cycles: u64,
    /// Starting the compute set and its vertices.
    pub launch_cycles: u64,
    /// What its last worker to finish ran or waited for, costliest first.
    pub vertices: Vec<ListedVertex>,
    /// The cycles of further vertices, if there were too many kinds to list.
    pub unlisted_cycles: u64,
}

/// Vertices that are alike in type, shape and cycles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListedVertex {
    /// How many ran one after another.
    pub count: u64,
    /// The cycles of each, without its launch.
    pub cycles: u64,
    /// Where the slots of one of them went.
    pub listing: Listing,
}

/// The busiest ports of an exchange, each as a tile and its bytes, busiest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ports {
    /// A multicast counts once.
    pub sending: Vec<(usize, u64)>,
    /// Each tile hears one sender at a time.
    pub receiving: Vec<(usize, u64)>,
}

impl Ports {
    /// How many are kept in each direction.
    const KEPT: usize = 3;

    /// From the bytes that each tile in turn sends and receives.
    pub(crate) fn busiest(tiles: impl Iterator<Item = [u64; 2]>) -> Self {
        let mut kept = Self::default();
        for (tile, bytes) in tiles.enumerate() {
            for (ports, bytes) in [&mut kept.sending, &mut kept.receiving].into_iter().zip(bytes) {
                if bytes > ports.get(Self::KEPT - 1).map_or(0, |least| least.1) {
                    ports.truncate(Self::KEPT - 1);
                    ports.insert(ports.partition_point(|port| port.1 >= bytes), (tile, bytes));
                }
            }
        }
        kept
    }

    pub(crate) fn repeated(&self, runs: u64) -> Self {
        let all = |ports: &[(usize, u64)]| ports.iter().map(|&(tile, bytes)| (tile, runs * bytes)).collect();
        Self { sending: all(&self.sending), receiving: all(&self.receiving) }
    }

    /// Whether no tile moves anything.
    pub fn is_empty(&self) -> bool {
        self.sending.is_empty() && self.receiving.is_empty()
    }
}

/// All vertices of one type in a step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VertexUse {
    /// The vertex type.
    pub name: String,
    /// How many ran.
    pub count: u64,
    /// Their cycles added up, without launch.
    pub cycles: u64,
    /// The same, with each vertex's cycles counted once for every worker that it occupies.
    #[serde(default)]
    pub worker_cycles: u64,
    /// What their workers issued.
    pub mix: InstructionMix,
}

/// Instructions issued, by pipe. A slot can hold one main and one aux instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstructionMix {
    /// Loads and stores, on the main pipe.
    pub memory: u64,
    /// Integer instructions and moves, on the main pipe.
    pub integer: u64,
    /// Branches and loop set-up, on the main pipe.
    pub branch: u64,
    /// Instructions on the aux pipe.
    pub float: u64,
    /// Slots that the author added by name instead of spelling them out.
    pub added: u64,
}

impl InstructionMix {
    /// All the instructions and added slots.
    pub fn total(&self) -> u64 {
        self.memory + self.integer + self.branch + self.float + self.added
    }

    #[inline]
    fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            memory: with(self.memory, other.memory),
            integer: with(self.integer, other.integer),
            branch: with(self.branch, other.branch),
            float: with(self.float, other.float),
            added: with(self.added, other.added),
        }
    }

    /// One instruction that issues on `pipe`.
    #[inline(always)]
    pub(crate) fn one(row: &Row, pipe: Pipe) -> Self {
        let [memory, integer, branch, float] = match row.meaning {
            _ if pipe == Pipe::Aux => [0, 0, 0, 1],
            Meaning::Memory(_) | Meaning::Transfers(_) => [1, 0, 0, 0],
            Meaning::Control(Control::Get(_) | Control::Put(_)) => [0, 1, 0, 0],
            Meaning::Control(_) => [0, 0, 1, 0],
            _ => [0, 1, 0, 0],
        };
        Self { memory, integer, branch, float, added: 0 }
    }
}

impl std::ops::AddAssign for InstructionMix {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, |a, b| a + b);
    }
}

impl std::ops::Mul<u64> for InstructionMix {
    type Output = Self;

    #[inline]
    fn mul(self, times: u64) -> Self {
        self.combine(self, |count, _| count * times)
    }
}

/// Tile memory over a whole program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    /// The peak of the fullest tile.
    pub peak_tile_bytes: u64,
    /// Which tile that is.
    pub peak_tile: usize,
    /// The step at which that tile first peaks: its operation and its name, joined by `/`.
    #[serde(default)]
    pub peak_step: String,
    /// How far that peak passes the tile's memory; 0 if the program fits.
    pub excess_bytes: u64,
    /// Each tile's peak, split by what the bytes hold. A tile's categories add up to its peak.
    pub categories: Vec<(MemoryCategory, PerTile)>,
    /// The largest variables on the fullest tile at its peak, with their bytes there. Code is among them if it takes
    /// over a quarter of the tile.
    pub largest: Vec<(String, u64)>,
}

/// What bytes on a tile hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemoryCategory {
    /// Variables and constants.
    Variables,
    /// Where exchanged or rearranged vertex fields land.
    ExchangeBuffers,
    /// Scratch that vertices declare.
    Scratch,
    /// Each vertex's pointers and lengths.
    VertexState,
    /// Vertex, control and exchange code.
    Code,
    /// Supervisor and worker stacks.
    Stacks,
    /// Alignment, and holes that placement could not fill.
    Gaps,
}
