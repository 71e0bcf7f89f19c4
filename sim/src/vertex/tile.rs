//! A running vertex's view of its tile.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::Location;

use super::field::Role;
use super::lister::Part;
use super::machine::{Machine, WORK_TO_START};
use super::register::{Float, Parameter};
use super::span::{RawSpan, Regions, Span, Unclaimed};
use super::worker::Worker;
use crate::fault::{Fault, Site, raise_here};
use crate::host::Held;
use crate::host::memory::FieldMemory;
use crate::host::place::Place;
use crate::timing::Charge;
use crate::{Element, InstructionMix, Listing, Target};

/// A worker learns its number with `get`, which takes two slots, a mask, and a multiplication to make an offset.
const FINDING_ID: Charge =
    Charge { slots: 4, mix: InstructionMix { memory: 0, integer: 3, branch: 0, float: 0, added: 0 } };

/// A running vertex's view of its tile: its fields and its workers.
pub struct Tile<'a> {
    pub(super) machine: Machine<'a>,
    pub(super) has_started_workers: bool,
    /// The listing of a vertex that makes its own.
    pub(super) own_listing: Option<Listing>,
}

impl<'a> Tile<'a> {
    /// The machine.
    pub fn target(&self) -> &'a Target {
        self.machine.launch.target
    }

    /// An [input](crate::Field::input) field.
    #[track_caller]
    pub fn input<T: Element>(&self, name: &'static str) -> Span<T> {
        Span::new(self.span::<T>(name, &[Role::Input]))
    }

    /// A [regions](crate::Field::regions) field.
    #[track_caller]
    pub fn regions<T: Element>(&self, name: &'static str) -> Regions<T> {
        let all = self.span::<T>(name, &[Role::Regions]);
        let runs = &self.machine.launch.shapes[all.place.field].regions;
        Regions { all: Span::new(all), count: runs.iter().map(|run| run.count).sum() }
    }

    /// An output, in-out or scratch field. Workers [claim](Worker::claim) the parts that they write.
    #[track_caller]
    pub fn output<T: Element>(&self, name: &'static str) -> Span<T, Unclaimed> {
        Span::new(self.span::<T>(name, &[Role::Output, Role::InOut, Role::Scratch]))
    }

    /// A [parameter](crate::Field::parameter) field.
    #[track_caller]
    pub fn parameter(&self, name: &'static str) -> Parameter {
        Parameter { field: self.span::<u32>(name, &[Role::Parameter]).place.field, holds: PhantomData }
    }

    /// A [float parameter](crate::Field::float_parameter) field.
    #[track_caller]
    pub fn float_parameter<T: Float>(&self, name: &'static str) -> Parameter<T> {
        Parameter { field: self.span::<T>(name, &[Role::Parameter]).place.field, holds: PhantomData }
    }

    /// Runs `body` on each of the vertex's workers.
    ///
    /// If they have run before, they first meet. Each clears and sets a flag of its own, waits for the slowest, and
    /// polls each of the others with a load and a branch. Claims start afresh; each worker keeps its invalid flag and
    /// its accumulators.
    ///
    /// `body` cannot hand a register or a claim to another worker, except through a field:
    /// ```compile_fail,E0277
    /// fn cheat(tile: &mut sim::Tile) {
    ///     let leaked = std::cell::Cell::new(None);
    ///     tile.each_worker(|w| leaked.set(Some(w.constant(1u32))));
    /// }
    /// ```
    #[track_caller]
    pub fn each_worker(&mut self, body: impl Fn(&mut Worker) + Sync) {
        let others = self.machine.prepared.len() as u64 - 1;
        let meeting =
            if self.has_started_workers && others > 0 { [others + 2, 0, others, 0] } else { [0; 4] };
        self.on_workers(self.machine.prepared.len(), Charge::plain(meeting), &body);
    }

    /// Runs `body` on worker 0 once the slowest worker has finished, and frees every claim.
    ///
    /// Only the wait is charged, which suits code that is built so that worker 0 finishes last.
    /// Other code should [add slots](Worker::add_slots) for polling.
    #[track_caller]
    pub fn join(&mut self, body: impl Fn(&mut Worker) + Sync) {
        self.on_workers(1, Charge::default(), &body);
    }

    /// A loop round several meetings of the workers, whose trips share their code. Each trip should
    /// [add slots](Worker::add_slots) for going round.
    pub fn each<I>(&mut self, items: impl IntoIterator<Item = I>, mut body: impl FnMut(&mut Self, I)) {
        self.machine.code.iter_mut().for_each(|code| code.open_loop());
        for item in items {
            body(self, item);
            self.machine.code.iter_mut().for_each(|code| code.end_trip());
        }
        self.machine.code.iter_mut().for_each(|code| code.close_loop());
    }

    #[track_caller]
    fn on_workers(&mut self, count: usize, meeting: Charge, body: &dyn Fn(&mut Worker)) {
        let (machine, line) = (&mut self.machine, Some(Location::caller()));
        if std::mem::replace(&mut self.has_started_workers, true) {
            machine.batch.fields.iter_mut().for_each(FieldMemory::settle);
        }
        machine.code.iter_mut().for_each(|code| code.open_loop());
        // Workers share their code, so measuring it needs only the first and the last.
        for id in (0..count).step_by(if machine.code.is_some() { count.max(2) - 1 } else { 1 }) {
            (machine.batch.worker, machine.site) = (id, Site { line, worker: Some(id), in_loop: None });
            machine.scopes.push(machine.numbers.next());
            machine.spend(WORK_TO_START);
            machine.charge(Part::Meetings, meeting);
            let mut worker = Worker { machine, has_asked_id: Cell::new(false) };
            body(&mut worker);
            if worker.has_asked_id.get() && machine.prepared.len() > 1 {
                machine.site.line = line;
                machine.prepare(|done| &mut done.knows_id, FINDING_ID);
            }
            machine.scopes.pop();
            machine.settle();
            machine.ledger.end_worker();
            machine.lister.iter_mut().for_each(|lister| lister.end_worker(id));
            machine.code.iter_mut().for_each(|code| code.end_trip());
        }
        machine.ledger.meet();
        machine.lister.iter_mut().for_each(|lister| lister.meet());
        machine.code.iter_mut().for_each(|code| code.close_loop());
        machine.site = Site::default();
    }

    #[track_caller]
    fn span<T: Element>(&self, name: &'static str, roles: &[Role]) -> RawSpan {
        let (declared, shapes) = (self.machine.launch.declared, self.machine.launch.shapes);
        let Some(field) =
            declared.iter().position(|field| field.is_named(name) && roles.contains(&field.role))
        else {
            raise_here(None, Fault::NoSuchField { name, wanted: roles[0].noun() });
        };
        if declared[field].dtype != T::DTYPE {
            raise_here(Some(field), Fault::WrongType { declared: declared[field].dtype, found: T::DTYPE });
        }
        let place = Place {
            field,
            size: size_of::<T>(),
            start: 0,
            stride: 1,
            len: shapes[field].len,
            shift: Held::same(0),
            count: None,
        };
        RawSpan { place, misalignment: shapes[field].misalignment as u8, promise: 0, scope: 0, moved: None }
    }
}
