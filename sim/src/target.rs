//! The description of a machine. The built-in ones are the RON files in `targets/`.

use std::cell::LazyCell;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::{DType, limits};

const BUILT_IN: [(&str, &str); 4] = [
    ("mk1", include_str!("../targets/mk1.ron")),
    ("mk2", include_str!("../targets/mk2.ron")),
    ("bow", include_str!("../targets/bow.ron")),
    ("c600", include_str!("../targets/c600.ron")),
];

/// Tiles in one row of one column.
pub(crate) const TILES_PER_ISLAND: usize = 4;

/// Why a target cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum TargetError {
    #[error("there is no built-in target `{0}`; use mk1, mk2, bow, c600 or a .ron file")]
    UnknownTarget(String),
    #[error("a target has no field `{0}`; its fields are {fields}", fields = Target::FIELDS.join(", "))]
    UnknownField(String),
    #[error("the target lacks the field `{0}`")]
    MissingField(&'static str),
    #[error("the target has format version {0}, and this ipusim reads versions up to {newest}", newest = Target::VERSION)]
    Version(u32),
    #[error("target field `{field}` cannot be {found}: it must be {allowed}")]
    BadValue { field: &'static str, found: String, allowed: String },
}

/// Declares each field once, with the values that make sense for it and, unless that is 1, the format version
/// that brought it.
macro_rules! target {
    ($($(#[$doc:meta])* $field:ident: $ty:ty = $range:expr $(; since $since:literal)?,)*) => {
        /// Every hardware figure that the simulator uses.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(try_from = "TargetFile")]
        pub struct Target {
            /// A label for reports.
            pub name: String,
            $($(#[$doc])* pub $field: $ty,)*
        }

        /// A target as a file of any version holds it.
        #[derive(Deserialize)]
        #[serde(rename = "Target", deny_unknown_fields)]
        struct TargetFile {
            version: Option<u32>,
            name: String,
            $($field: Option<$ty>,)*
        }

        /// A field that is newer than the file takes its value from the built-in chip that the file is most like.
        impl TryFrom<TargetFile> for Target {
            type Error = TargetError;

            fn try_from(file: TargetFile) -> Result<Self, TargetError> {
                let version = file.version.unwrap_or(1);
                if !(1..=Self::VERSION).contains(&version) {
                    return Err(TargetError::Version(version));
                }
                let likeness = |chip: &Self| 0 $(+ usize::from(file.$field == Some(chip.$field)))*;
                let chip = LazyCell::new(|| Self::names().flat_map(Self::named).max_by_key(likeness).expect("built in"));
                Ok(Self {
                    $($field: match file.$field {
                        Some(value) => value,
                        None if version < 1 $(.max($since))? => chip.$field,
                        None => return Err(TargetError::MissingField(stringify!($field))),
                    },)*
                    name: file.name.clone(),
                })
            }
        }

        impl Target {
            /// The names that [`set`](Self::set) and [`get`](Self::get) take.
            pub const FIELDS: &[&str] = &[$(stringify!($field)),*];

            /// A field's value as text.
            pub fn get(&self, field: &str) -> Option<String> {
                match field {
                    $(stringify!($field) => Some(self.$field.to_string()),)*
                    _ => None,
                }
            }

            /// Overrides a field from text. [`check`](Self::check) the target after the last change.
            pub fn set(&mut self, field: &str, value: &str) -> Result<(), TargetError> {
                match field {
                    $(stringify!($field) => {
                        let parsed = value.trim().replace('_', "").parse();
                        self.$field = parsed.map_err(|_| outside(stringify!($field), value, &$range))?;
                    })*
                    _ => return Err(TargetError::UnknownField(field.to_owned())),
                }
                Ok(())
            }

            fn check_ranges(&self) -> Result<(), TargetError> {
                $(if !$range.contains(&self.$field) {
                    return Err(outside(stringify!($field), self.$field, &$range));
                })*
                Ok(())
            }
        }
    };
}

target! {
    /// The tile clock.
    clock_mhz: f64 = 1.0..=100_000.0,
    /// Chips, joined in a ladder: two to a card, and the cards in a line.
    chips: usize = 1..=limits::CHIPS,
    /// Tiles in use on each chip.
    tiles: usize = 1..=limits::TILES_PER_CHIP,
    /// Columns of tiles, half on each side of the exchange spine.
    columns: usize = 2..=256,
    /// Rows of four tiles in a column. More are added if `tiles` needs them.
    rows: usize = 1..=4096,
    /// Memory on each tile.
    tile_bytes: u64 = 1024..=1u64 << 30,
    /// How much of that is interleaved, which 128-bit loads need.
    interleaved_bytes: u64 = 0..=1u64 << 30; since 2,
    /// Worker threads on a tile.
    workers: usize = 1..=64,
    /// The fewest cycles between one worker's instructions.
    pipeline_depth: u64 = 1..=64,
    /// The width of a vector, and of its load, store and alignment.
    data_path_bytes: usize = 8..=128,
    /// General 32-bit integer registers that a worker has.
    main_registers: usize = 4..=256,
    /// General 32-bit float registers that a worker has at an 8-byte data path. They widen with it.
    aux_registers: usize = 4..=256,
    /// The most trips that one hardware repeat makes.
    max_repeat_count: usize = 15..=1usize << 31,
    /// The most bundles in a hardware repeat.
    max_repeat_body: usize = 1..=4096,
    /// What the supervisor spends on a compute set before and after its vertices.
    compute_set_cycles: u64 = 0..=100_000,
    /// Handing the tile to its workers and joining them, once in each compute set.
    worker_join_cycles: u64 = 0..=100_000,
    /// Starting one vertex on all workers.
    all_worker_launch_cycles: u64 = 0..=100_000,
    /// Starting one vertex on one worker.
    one_worker_launch_cycles: u64 = 0..=100_000,
    /// One trip of a device-side loop, or one branch.
    branch_cycles: u64 = 0..=100_000,
    /// Slots that each worker spends outside the loop of an on-tile copy.
    copy_setup_slots: u64 = 0..=10_000,
    /// A sync of one chip, if only tiles beside the sync controller take part.
    sync_cycles: u64 = 0..=100_000,
    /// What a sync adds, there and back, for each row between a tile and the spine.
    sync_row_cycles: u64 = 0..=1000,
    /// The same for each column along the spine.
    sync_column_cycles: u64 = 0..=1000,
    /// What a tile sends, and receives, in a cycle.
    exchange_bytes_per_cycle: u64 = 1..=1024,
    /// Whether two neighbours that receive the same data can do so at twice the rate.
    paired_exchange: bool = false..=true,
    /// The shortest latency of the exchange, without the data.
    exchange_base_cycles: u64 = 0..=100_000,
    /// Latency for each row between a tile and the spine.
    exchange_row_cycles: u64 = 0..=1000,
    /// Latency for each column between sender and receiver.
    exchange_column_cycles: u64 = 0..=1000,
    /// Skew for each column along the spine, for a receiver on the first side.
    exchange_near_skew_cycles: u64 = 0..=1000,
    /// The same for a receiver on the second side.
    exchange_far_skew_cycles: u64 = 0..=1000,
    /// Latency for going from the second side of the spine to the first.
    exchange_crossing_cycles: u64 = 0..=1000,
    /// The part of a message's flight that the base latency hides.
    exchange_hidden_cycles: u64 = 0..=1000,
    /// What a sync of several chips adds for each hop across the machine.
    link_sync_ns: f64 = 0.0..=1e6,
    /// The latency of leaving one chip and entering another.
    link_latency_ns: f64 = 0.0..=1e6,
    /// Latency for each link on the way.
    link_hop_ns: f64 = 0.0..=1e6,
    /// Further latency for the link between the two chips of a card.
    link_card_ns: f64 = 0.0..=1e6,
    /// What one link carries each way.
    link_gb_per_s: f64 = 0.001..=1e6,
    /// Links between the two chips of a card. Neighbouring cards have one for each chip.
    links_on_card: u64 = 1..=64,
    /// What one tile can send to, or receive from, other chips.
    link_tile_gb_per_s: f64 = 0.001..=1e6,
    /// The least that a message occupies on a link.
    link_packet_bytes: u64 = 1..=4096,
    /// The latency of a host transfer.
    host_latency_us: f64 = 0.0..=1e6,
    /// The bandwidth of a host transfer.
    host_gb_per_s: f64 = 0.001..=1e6,
    /// Stacks on each tile.
    stack_bytes: u64 = 0..=1u64 << 24,
    /// Code that starts each type of vertex on a tile, besides the instructions that it issues.
    vertex_code_bytes: u64 = 0..=1u64 << 24,
    /// Control code for each step in which a tile takes part.
    step_code_bytes: u64 = 0..=1u64 << 16,
    /// Exchange code for each scheduled message that a tile sends or receives.
    message_code_bytes: u64 = 0..=1u64 << 16,
}

fn outside<T: std::fmt::Display>(
    field: &'static str,
    found: impl ToString,
    range: &std::ops::RangeInclusive<T>,
) -> TargetError {
    let allowed = format!("from {} to {}", range.start(), range.end());
    TargetError::BadValue { field, found: found.to_string(), allowed }
}

impl Target {
    /// The newest format version of a target file.
    pub const VERSION: u32 = 2;

    /// The names of the built-in targets.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// A built-in target's RON file, which gives each figure's source.
    pub fn source(name: &str) -> Result<&'static str, TargetError> {
        let found = BUILT_IN.iter().find(|(known, _)| *known == name);
        found.map(|&(_, text)| text).ok_or_else(|| TargetError::UnknownTarget(name.to_owned()))
    }

    /// A built-in target.
    pub fn named(name: &str) -> Result<Self, TargetError> {
        static PARSED: [OnceLock<Target>; BUILT_IN.len()] = [const { OnceLock::new() }; _];
        let (text, at) = (Self::source(name)?, Self::names().take_while(|known| *known != name).count());
        Ok(PARSED[at]
            .get_or_init(|| {
                ron::Options::default()
                    .with_default_extension(ron::extensions::Extensions::IMPLICIT_SOME)
                    .from_str(text)
                    .expect("built-in targets are tested")
            })
            .clone())
    }

    /// The Mk2 (GC200) chip.
    pub fn mk2() -> Self {
        Self::named("mk2").expect("mk2 is built in")
    }

    /// The same machine with `tiles` tiles on each chip.
    pub fn with_tiles(self, tiles: usize) -> Self {
        Self { tiles, ..self }
    }

    /// Refuses values that make no sense.
    pub fn check(&self) -> Result<(), TargetError> {
        self.check_ranges()?;
        let refuse = |field, found: usize, allowed| {
            Err(TargetError::BadValue { field, found: found.to_string(), allowed })
        };
        if !self.data_path_bytes.is_power_of_two() {
            return refuse("data_path_bytes", self.data_path_bytes, "a power of two".into());
        }
        if !self.columns.is_multiple_of(2) {
            return refuse("columns", self.columns, "even".into());
        }
        if self.total_tiles() > limits::TILES {
            return refuse("chips", self.chips, format!("few enough for {} tiles in all", limits::TILES));
        }
        Ok(())
    }

    /// Tiles on all chips. Chip `c` has those from `c * tiles` on.
    pub fn total_tiles(&self) -> usize {
        self.tiles * self.chips
    }

    /// Whether a chip has more tiles than its layout holds.
    pub fn is_extrapolated(&self) -> bool {
        self.tiles > self.columns * self.rows * TILES_PER_ISLAND
    }

    /// Cycles between one worker's instructions.
    pub fn slot_cycles(&self) -> u64 {
        self.pipeline_depth.max(self.workers as u64)
    }

    /// Elements of `dtype` in a vector.
    pub fn lanes(&self, dtype: DType) -> usize {
        self.data_path_bytes / dtype.bytes()
    }

    /// How long `cycles` take.
    pub fn microseconds(&self, cycles: u64) -> f64 {
        cycles as f64 / self.clock_mhz
    }

    pub(crate) fn cycles_in(&self, nanoseconds: f64) -> u64 {
        (nanoseconds * self.clock_mhz / 1000.0).ceil() as u64
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::mk2()
    }
}
