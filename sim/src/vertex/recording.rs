//! Takes down a loop's body as its closure runs.

use std::panic::Location;

use smallvec::SmallVec;

use super::register::{Raw, Reg, Scope, Value};
use super::span::RawSpan;
use crate::fault::{Fault, Line, raise_here};
use crate::host::Held;
use crate::host::body::{Action, Body, Form, Kind, Node, Overlap, Stream};
use crate::host::kernel::Kernel;
use crate::host::place::Place;
use crate::timing::constant_slots;

/// Far more than any target's repeat body holds.
const MOST_NODES: usize = 1 << 12;
/// A stride of more elements than this does not fit in a load.
const LONGEST_STEP: usize = 127;
/// A store that is read this many trips later is long since done.
const LONGEST_LAG: usize = 64;
/// Any number of evenly spaced spans take a pointer, a stride from each to the next and a stride back.
const REGISTERS_FOR_EVEN_SPACING: usize = 3;

/// One entry to a loop: its body, and what changes from entry to entry.
#[derive(Default)]
pub(crate) struct Recording {
    pub(super) body: Body,
    /// Where each node was written.
    pub(super) lines: Vec<Line>,
    pub(super) outers: Vec<Raw>,
    pub(super) spans: Vec<RawSpan>,
    /// The same two, as the host takes them.
    pub(super) held: Vec<Held>,
    pub(super) places: Vec<Place>,
    /// For each span: how far it is from the one beside it before, and how many are evenly spaced up to it.
    spacing: Vec<(isize, usize)>,
    scope: Scope,
}

impl Recording {
    #[track_caller]
    pub(super) fn restart(&mut self, scope: Scope, vectors: Option<Kind>) {
        self.body.nodes.clear();
        self.body.streams.clear();
        self.body.overlaps.clear();
        self.lines.clear();
        self.outers.clear();
        self.spans.clear();
        self.held.clear();
        self.places.clear();
        self.spacing.clear();
        (self.body.vectors, self.body.is_unbundled, self.body.is_long, self.scope) =
            (vectors, false, false, scope);
        self.push(Action::Nothing, Kind::Word, [0; 3], 0);
    }

    #[track_caller]
    #[inline(always)]
    fn push(&mut self, action: Action, kind: Kind, operands: [u16; 3], source: usize) -> Raw {
        if self.body.nodes.len() == MOST_NODES {
            raise_here(None, Fault::Unsupported("a loop's body has too many instructions to record"));
        }
        self.lines.push(Location::caller());
        self.body.nodes.push(Node { action, kind, form: Form::Plain, operands, source: source as u16 });
        Raw::new(Held::same(0), kind, self.scope, self.body.nodes.len() as u32 - 1)
    }

    #[track_caller]
    fn push_outer(&mut self, action: Action, register: Raw) -> Raw {
        self.outers.push(register);
        self.held.push(register.held());
        self.push(action, register.kind(), [0; 3], self.outers.len() - 1)
    }

    /// Gives the newest node another form.
    pub(super) fn reform(&mut self, form: Form) {
        self.body.nodes.last_mut().expect("there is node 0").form = form;
    }

    #[track_caller]
    pub(super) fn carried(&mut self, first: Raw) -> Raw {
        self.push_outer(Action::Carried, first)
    }

    /// Makes `next` what the carried node `at` holds on the next trip.
    #[track_caller]
    pub(super) fn carry(&mut self, at: usize, next: Raw) {
        self.body.nodes[at].operands[0] = self.node_of(next, |_| false);
    }

    /// The node of a register. `fits` says whether a number can be part of the instruction that wants it.
    #[track_caller]
    fn node_of(&mut self, register: Raw, fits: impl Fn(u32) -> bool) -> u16 {
        if register.scope() == self.scope {
            return register.name() as u16;
        } else if register.is_absent() {
            return 0;
        }
        let form = match register.as_number() {
            _ if register.is_zero() => Form::Immediate,
            Some(number) if fits(number) => Form::Immediate,
            Some(number) => Form::Constant(constant_slots(number, false)),
            None => Form::Plain,
        };
        let identity = |raw: Raw| (raw.scope(), raw.name(), raw.kind(), raw.as_number());
        let is_it = |node: &Node| {
            (node.action, node.form) == (Action::Outer, form)
                && identity(self.outers[usize::from(node.source)]) == identity(register)
        };
        if let Some(known) = self.body.nodes.iter().position(is_it) {
            return known as u16;
        }
        let outer = self.push_outer(Action::Outer, register);
        self.reform(form);
        outer.name() as u16
    }

    /// Records an action that reaches no memory.
    #[track_caller]
    pub(super) fn record(&mut self, action: Action, kind: Kind, operands: [Raw; 3]) -> Raw {
        let fits = |number| matches!(action, Action::Compute(Kernel { rows, .. }) if rows[0].takes_immediate(number));
        let operands = [
            self.node_of(operands[0], fits),
            self.node_of(operands[1], fits),
            self.node_of(operands[2], fits),
        ];
        self.push(action, kind, operands, 0)
    }

    /// Records a load or a store.
    #[track_caller]
    pub(super) fn access(&mut self, action: Action, kind: Kind, span: RawSpan, operands: [Raw; 2]) -> Raw {
        if span.place.size == 1 && matches!(action, Action::Store | Action::StoreAt) {
            raise_here(Some(span.place.field), Fault::Unsupported("the chip cannot store single bytes"));
        }
        let operands = [self.node_of(operands[0], |_| false), self.node_of(operands[1], |_| false), 0];
        let stream = self
            .spans
            .iter()
            .position(|known| known.is(&span) && known.scope == span.scope)
            .unwrap_or_else(|| self.add_stream(span, action));
        let loaded = self.push(action, kind, operands, stream);
        if span.promise == 2 && action == Action::Load && self.body.vectors == Some(kind) {
            self.reform(Form::Wide);
        }
        loaded
    }

    fn add_stream(&mut self, span: RawSpan, action: Action) -> usize {
        let (place, is_stepped) = (span.place, matches!(action, Action::Load | Action::Store));
        let before = self.spans.iter().rposition(|known| is_stepped && known.is_beside(&span));
        let (gap, evenly_spaced) = before.map_or((0, 1), |before| {
            let (gap, (last_gap, count)) =
                (place.start.wrapping_sub(self.spans[before].place.start) as isize, self.spacing[before]);
            (gap, if gap == last_gap { count + 1 } else { 2 })
        });
        // The parts of one record are reached by stepping one pointer.
        let shares_pointer = before.is_some() && gap.unsigned_abs() < place.stride.min(LONGEST_STEP)
            || evenly_spaced > REGISTERS_FOR_EVEN_SPACING;
        let needs_stride =
            place.stride > LONGEST_STEP && self.spans.iter().all(|known| known.place.stride != place.stride);
        let registers = u8::from(!shares_pointer) + u8::from(needs_stride);
        self.body.streams.push(Stream {
            field: place.field as u8,
            size: place.size as u8,
            is_contiguous: place.stride == 1,
            registers,
        });
        self.spacing.push((gap, evenly_spaced));
        self.spans.push(span);
        self.places.push(place);
        self.spans.len() - 1
    }

    /// Notes which spans that are stored to may share elements with others.
    pub(super) fn find_overlaps(&mut self) {
        let Body { nodes, overlaps, .. } = &mut self.body;
        if !nodes.iter().any(Node::stores) {
            return;
        }
        // For each span: its bounds, whether it is stored to, and whether by an index.
        let mut uses =
            SmallVec::<[_; 8]>::from_iter(self.spans.iter().map(|span| (span.bounds(), false, false)));
        for (node, span) in nodes.iter().filter_map(|node| Some((node, node.span()?))) {
            uses[span].1 |= node.stores();
            uses[span].2 |= node.is_indexed();
        }
        for (at, &(ours, _, is_indexed)) in uses.iter().enumerate().filter(|(_, (_, stores, _))| *stores) {
            for (other_at, &(theirs, _, is_other_indexed)) in uses.iter().enumerate() {
                let (stored, other) = (&self.spans[at], &self.spans[other_at]);
                if ours.0.max(theirs.0) >= ours.1.min(theirs.1)
                    || at == other_at
                    || stored.place.field != other.place.field
                {
                    continue;
                }
                let is_in_step = stored.is_beside(other) && !is_indexed && !is_other_indexed;
                let (ours, theirs, stride) = (stored.place.start, other.place.start, stored.place.stride);
                let lag = match ours.checked_sub(theirs) {
                    _ if !is_in_step => Some(1),
                    _ if !ours.abs_diff(theirs).is_multiple_of(stride) => continue,
                    gap => gap.map(|gap| gap / stride).filter(|lag| (1..LONGEST_LAG).contains(lag)),
                };
                overlaps.push(Overlap { spans: [at as u16, other_at as u16], lag: lag.map(|lag| lag as u8) });
            }
        }
    }

    /// Loads the span that a loop runs over.
    pub(super) fn load_lead<T: Value>(&mut self, lead: RawSpan) -> Reg<T> {
        let loaded = self.load(lead);
        self.credit_to_loop();
        loaded
    }

    /// Says that the newest node was written where the loop was.
    pub(super) fn credit_to_loop(&mut self) {
        *self.lines.last_mut().expect("there is node 0") = self.lines[0];
    }
}
