//! Starts like vertices as one batch, and says how it went.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Vertex;
use super::code_size::CodeTally;
use super::control::Diverged;
use super::field::{Field, Role, Shape};
use super::lister::Lister;
use super::machine::{Machine, Prepared, Scopes};
use super::recording::Recording;
use super::tile::Tile;
use crate::fault::{Fault, Raised, Site};
use crate::host::memory::{Bytes, FieldMemory};
use crate::host::place::Strip;
use crate::host::{self, Batch, Evicted, Members};
use crate::timing::ledger::Ledger;
use crate::timing::spills::Allocator;
use crate::timing::vertices::Timing;
use crate::{Listing, Target, Workers};

/// Code is measured no further than this many instructions, which no tile could hold.
const MOST_MEASURED: u64 = 1 << 20;

/// A vertex, and all that it can know without reading data.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub(crate) target: &'a Target,
    pub(crate) vertex: &'a dyn Vertex,
    pub(crate) declared: &'a [Field],
    pub(crate) shapes: &'a [Shape],
    pub(crate) most_instructions: u64,
    /// Whether the host runs loops a trip at a time, with none of its short cuts.
    pub(crate) is_plain: bool,
}

/// The members of a batch.
pub(crate) struct Crew<'a> {
    pub(crate) len: usize,
    pub(crate) fields: Vec<FieldMemory<'a>>,
    /// For each member, a word for each field.
    pub(crate) parameters: &'a [u32],
    /// How many values that differ between members the host keeps for each depth of loop.
    pub(crate) columns: usize,
}

/// What a host thread reuses from batch to batch.
#[derive(Default)]
pub(crate) struct Room {
    pub(crate) host: host::Room,
    recording: Recording,
    numbers: Scopes,
}

/// Why a batch did not finish.
pub(crate) enum Stop {
    Faulted(Raised),
    /// Its members went different ways at a branch. These took it.
    Diverged(Vec<usize>),
    /// It needs more columns.
    Evicted,
}

impl<'a> Launch<'a> {
    fn tile(self, crew: Crew<'a>, active: Vec<usize>, room: &'a mut Room) -> Tile<'a> {
        let Self { target, vertex, most_instructions, .. } = self;
        let workers = if vertex.workers() == Workers::All { target.workers } else { 1 };
        // The widest sum has a lane for each half of two vectors.
        let accumulators = target.data_path_bytes;
        let machine = Machine {
            launch: self,
            parameters: crew.parameters,
            batch: Batch::new(
                Members { len: crew.len, active },
                crew.fields,
                &mut room.host,
                (workers, accumulators),
                crew.columns,
            ),
            recording: &mut room.recording,
            numbers: &mut room.numbers,
            scopes: Vec::new(),
            ledger: Ledger::new(crew.len),
            allocator: Allocator::new([target.main_registers, target.aux_registers]),
            now: 0,
            prepared: vec![Prepared::default(); workers],
            site: Site::default(),
            is_in_repeat: false,
            issued: [0; 2],
            is_bundling: false,
            work_left: most_instructions,
            depends_on_data: false,
            lister: None,
            code: None,
        };
        Tile { machine, has_started_workers: false, own_listing: None }
    }

    /// Runs the batch, and gives each member's timing. The first member's has the instructions of all. A batch of one
    /// can fill in a `listing`.
    pub(crate) fn run(
        self,
        crew: Crew<'a>,
        room: &'a mut Room,
        listing: Option<&mut Listing>,
    ) -> Result<Vec<Timing>, Stop> {
        let active = (0..crew.len).collect();
        let mut tile = self.tile(crew, active, room);
        tile.machine.lister = listing.is_some().then(|| Lister::new(self, tile.machine.prepared.len()));
        let ended = catch_unwind(AssertUnwindSafe(|| self.vertex.run(&mut tile)));
        let Tile { machine, has_started_workers, own_listing } = tile;
        ended.map_err(|payload| stop(payload, &machine))?;
        self.check_outputs(&machine.batch).map_err(Stop::Faulted)?;
        let mut mix = machine.ledger.mix;
        if let Some(listing) = listing {
            let recorded =
                machine.lister.map(|lister| lister.finish(mix, machine.allocator.peak(), self.code_bytes()));
            *listing = recorded.or(own_listing).unwrap_or_default();
        }
        let timing = |slots| Timing {
            cycles: slots * self.target.slot_cycles(),
            mix: std::mem::take(&mut mix),
            branched: machine.depends_on_data,
            started_workers: has_started_workers,
        };
        Ok(machine.ledger.totals().map(timing).collect())
    }

    fn check_outputs(self, batch: &Batch) -> Result<(), Raised> {
        for (field, declared) in
            self.declared.iter().enumerate().filter(|(_, field)| field.role == Role::Output)
        {
            let (memory, size) = (&batch.fields[field], declared.dtype.bytes());
            let all = Strip { field, size, at: 0, pitch: size, len: self.shapes[field].len };
            if let Some(byte) = memory.written.first_gap_of_any(&batch.members, all) {
                return Err(Raised {
                    field: Some(field),
                    site: Site::default(),
                    fault: Fault::LeftUnwritten { index: byte / size },
                });
            }
        }
        Ok(())
    }

    /// The bytes of the vertex's instructions. It is run with no data, and each branch goes both ways.
    pub(crate) fn code_bytes(self) -> u64 {
        self.measure(false).or_else(|| self.measure(true)).expect("a thorough pass always gives a size")
    }

    /// Gives nothing if Rust code panicked, perhaps for want of the trips that were left out.
    fn measure(self, is_thorough: bool) -> Option<u64> {
        let (launch, mut room) = (Launch { most_instructions: MOST_MEASURED, ..self }, Room::default());
        let mut code = CodeTally::default();
        code.is_thorough = is_thorough;
        while code.start_pass() {
            let no_data = |_| FieldMemory::new(Bytes::Exclusive(Vec::new()), 0, 0, false, false);
            let crew = Crew {
                len: 1,
                fields: self.declared.iter().map(no_data).collect(),
                parameters: &[],
                columns: 0,
            };
            let mut tile = launch.tile(crew, Vec::new(), &mut room);
            tile.machine.code = Some(code);
            // A fault is reported if a run meets it.
            let has_panicked = catch_unwind(AssertUnwindSafe(|| self.vertex.run(&mut tile)))
                .is_err_and(|stop| !stop.is::<Raised>());
            code = tile.machine.code.expect("it is kept");
            if has_panicked && code.may_skip_trips(tile.machine.now) {
                return None;
            }
        }
        Some(code.total())
    }
}

fn stop(payload: Box<dyn Any + Send>, machine: &Machine) -> Stop {
    let payload = match payload.downcast::<Diverged>() {
        Ok(diverged) => return Stop::Diverged(diverged.0),
        Err(payload) if payload.is::<Evicted>() => return Stop::Evicted,
        Err(payload) => payload,
    };
    let Raised { field, site, fault } = payload.downcast().map_or_else(
        |panic| {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Raised {
                field: None,
                site: Site::default(),
                fault: Fault::Panicked(text.unwrap_or("no message").to_owned()),
            }
        },
        |raised| *raised,
    );
    let in_repeat = machine.recording.lines.get(machine.batch.node).copied().filter(|_| machine.is_in_repeat);
    Stop::Faulted(Raised {
        field,
        site: Site { line: site.line.or(in_repeat).or(machine.site.line), ..machine.site },
        fault,
    })
}
