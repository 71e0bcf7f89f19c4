//! The contract between a vertex and the tile that runs it.

use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::fault::{Fault, Raised, raise};
use crate::field::{Field, Role};
use crate::repeat::Accumulators;
use crate::worker::memory::FieldMemory;
use crate::worker::span::{RawSpan, Regions, Span, Unclaimed};
use crate::worker::{Parameter, Shared, Worker};
use crate::{Element, InstructionMix};

/// A kernel that runs on one tile. Its cycles are those of the instructions that `run` issues.
///
/// Derive `Hash`: estimates run one vertex for all that hash alike and have fields of one shape.
pub trait Vertex: Identity + Send + Sync {
    /// The name in profiles and errors.
    fn name(&self) -> &'static str;

    /// The fields that a graph must connect, and any scratch.
    fn fields(&self) -> Vec<Field>;

    /// Whether it takes the whole tile or one worker.
    fn workers(&self) -> Workers {
        Workers::All
    }

    /// The kernel.
    fn run(&self, tile: &mut Tile);
}

/// What tells one vertex from another. Every `Hash` type has it.
pub trait Identity: Any {
    #[doc(hidden)]
    fn identify(&self, state: &mut dyn Hasher);
}

impl<T: Hash + 'static> Identity for T {
    fn identify(&self, mut state: &mut dyn Hasher) {
        (TypeId::of::<T>(), self).hash(&mut state);
    }
}

impl<V: Vertex + 'static> From<V> for Box<dyn Vertex> {
    fn from(vertex: V) -> Self {
        Box::new(vertex)
    }
}

/// How many workers a vertex runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Workers {
    /// One. Such vertices queue for a tile's workers.
    One,
    /// All of the tile's. Such vertices run one after another.
    All,
}

/// A running vertex's view of its tile: its fields and its workers.
pub struct Tile<'a> {
    shared: Shared<'a>,
    declared: &'a [Field],
    /// Each field's parameter, if it is one.
    parameters: &'a [u32],
    /// The slot that each worker has reached.
    clocks: &'a mut [u64],
    /// The slots that each worker has issued.
    issued: &'a mut [u64],
    started: bool,
    /// Each worker's invalid flag and accumulators, once any has something in them between meetings.
    kept: Vec<(bool, Accumulators)>,
}

/// What one run of a vertex took.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) cycles: u64,
    pub(crate) mix: InstructionMix,
    pub(crate) branched: bool,
    /// False for a vertex that only the supervisor ran.
    pub(crate) started_workers: bool,
}

impl<'a> Tile<'a> {
    /// The machine.
    pub fn target(&self) -> &'a crate::Target {
        self.shared.target
    }

    /// An [input](Field::input) field.
    pub fn input<T: Element>(&self, name: &'static str) -> Span<T> {
        Span::new(self.span::<T>(name, &[Role::Input]))
    }

    /// A [regions](Field::regions) field.
    pub fn regions<T: Element>(&self, name: &'static str) -> Regions<T> {
        let all = self.span::<T>(name, &[Role::Regions]);
        Regions {
            all: Span::new(all),
            count: self.shared.fields[all.field].regions.iter().map(|run| run.count).sum(),
        }
    }

    /// An output, in-out or scratch field. Workers [claim](Worker::claim) the parts that they write.
    pub fn output<T: Element>(&self, name: &'static str) -> Span<T, Unclaimed> {
        Span::new(self.span::<T>(name, &[Role::Output, Role::InOut, Role::Scratch]))
    }

    /// A [parameter](Field::parameter) field.
    pub fn parameter(&self, name: &'static str) -> Parameter {
        let field = self.span::<u32>(name, &[Role::Parameter]).field;
        Parameter { field, value: self.parameters[field] }
    }

    /// Runs `body` on each of the vertex's workers.
    ///
    /// If they have run before, they first meet: each waits for the slowest, and pays a slot to
    /// signal and one to poll each of the others. Claims start afresh; each worker keeps its flag and its
    /// accumulators.
    ///
    /// `body` cannot hand a register or a claim to another worker, except through a field:
    /// ```compile_fail,E0277
    /// fn cheat(tile: &mut sim::Tile) {
    ///     let leaked = std::cell::Cell::new(None);
    ///     tile.each_worker(|w| leaked.set(Some(w.constant(1u32))));
    /// }
    /// ```
    pub fn each_worker(&mut self, body: impl Fn(&mut Worker) + Sync) {
        let count = self.clocks.len();
        let meeting = if self.meet() && count > 1 { count as u64 } else { 0 };
        for id in 0..count {
            self.on_worker(id, |worker| {
                worker.shared.mix.memory += meeting;
                body(worker);
            });
        }
    }

    /// Runs `body` on worker 0 once the slowest worker has finished, and frees every claim.
    ///
    /// Only the wait is charged, which suits code that is built so that worker 0 finishes last.
    /// Other code should [add slots](Worker::add_slots) for polling.
    pub fn join(&mut self, body: impl Fn(&mut Worker) + Sync) {
        self.meet();
        self.on_worker(0, body);
    }

    /// Returns whether any worker has run.
    fn meet(&mut self) -> bool {
        if self.started {
            let slowest = self.clocks.iter().copied().max().unwrap_or(0);
            self.shared.tracer.iter_mut().for_each(|tracer| tracer.meet(self.clocks));
            self.clocks.fill(slowest);
            self.shared.fields.iter_mut().for_each(FieldMemory::settle);
        }
        std::mem::replace(&mut self.started, true)
    }

    fn on_worker(&mut self, id: usize, body: impl FnOnce(&mut Worker)) {
        let (before, count) = (self.shared.slots(), self.clocks.len());
        let (invalid, accumulators) = self.kept.get_mut(id).map(std::mem::take).unwrap_or_default();
        let mut worker = Worker { shared: &mut self.shared, id, count, invalid, accumulators };
        body(&mut worker);
        if worker.invalid || worker.accumulators.is_in_use() {
            self.kept.resize_with(count, Default::default);
            self.kept[id] = (worker.invalid, worker.accumulators);
        }
        let slots = self.shared.slots() - before;
        self.clocks[id] += slots;
        self.issued[id] += slots;
    }

    fn span<T: Element>(&self, name: &'static str, roles: &[Role]) -> RawSpan {
        let Some(field) =
            self.declared.iter().position(|field| field.is_named(name) && roles.contains(&field.role))
        else {
            raise(None, Fault::NoSuchField { name, wanted: roles[0].noun() });
        };
        let (declared, memory) = (self.declared[field].dtype, &self.shared.fields[field]);
        if declared != T::DTYPE {
            raise(Some(field), Fault::WrongType { declared, found: T::DTYPE });
        }
        let (size, misalignment) = (size_of::<T>(), memory.misalignment as u8);
        RawSpan { field, size, start: 0, len: memory.bytes().len() / size, stride: 1, misalignment, shift: 0 }
    }

    /// Runs a vertex. `slots` is zeroed, two for each worker; its second half gets what each issued.
    pub(crate) fn run(
        vertex: &dyn Vertex,
        shared: Shared<'a>,
        declared: &'a [Field],
        parameters: &'a [u32],
        slots: &'a mut [u64],
    ) -> Result<Timing, Raised> {
        let (clocks, issued) = slots.split_at_mut(slots.len() / 2);
        let mut tile =
            Self { shared, declared, parameters, clocks, issued, started: false, kept: Vec::new() };
        catch_unwind(AssertUnwindSafe(|| vertex.run(&mut tile))).map_err(|payload| {
            match payload.downcast::<Raised>() {
                Ok(raised) => *raised,
                Err(other) => {
                    let text = other
                        .downcast_ref::<String>()
                        .map(String::as_str)
                        .or(other.downcast_ref::<&str>().copied());
                    Raised { field: None, fault: Fault::Panicked(text.unwrap_or("no message").to_owned()) }
                }
            }
        })?;
        for (index, (field, memory)) in declared.iter().zip(&*tile.shared.fields).enumerate() {
            if field.role == Role::Output
                && let Some(byte) = memory.first_unwritten(0..memory.bytes().len())
            {
                return Err(Raised {
                    field: Some(index),
                    fault: Fault::LeftUnwritten { index: byte / field.dtype.bytes() },
                });
            }
        }
        tile.shared.tracer.iter_mut().for_each(|tracer| tracer.meet(tile.clocks));
        let (slots, Shared { mix, branched, target, listing, .. }) = (tile.shared.slots(), tile.shared);
        if let Some(listing) = listing {
            (listing.vertex, listing.fields, listing.mix, listing.slots) =
                (vertex.name(), declared.to_vec(), mix, slots);
            listing.worker_slots = tile.issued.to_vec();
        }
        let cycles = tile.clocks.iter().copied().max().unwrap_or(0) * target.slot_cycles();
        Ok(Timing { cycles, mix, branched, started_workers: tile.started })
    }
}
