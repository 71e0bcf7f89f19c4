//! Puts an entry to a hardware repeat on the tape: as sweeps, unrolled, or as a call.

use smallvec::SmallVec;

use super::tape::{Action, Call, Correction};
use super::tracer::{NOTHING, Tracer, Value};
use crate::repeat::charge::{Over, Trips};
use crate::repeat::idioms::Idiom;
use crate::repeat::known::Analysis;
use crate::repeat::recording::{Action as Recorded, Node};
use crate::repeat::reduction::{Reduction, Update};
use crate::repeat::sweeps::Visit;
use crate::worker::Worker;
use crate::worker::op::{Kind, Op};
use crate::worker::register::Raw;
use crate::worker::span::RawSpan;

/// Up to this many trips, a lane for each vertex beats a lane for each trip.
const MOST_UNROLLED: usize = 128;

/// A loop being traced.
struct Traced<'t> {
    tracer: &'t mut Tracer,
    analysis: &'t Analysis,
    spans: &'t [RawSpan],
    elements: usize,
    /// Each node's value: at first those that it is given, and at last those that it carries.
    values: Vec<Value>,
    /// The ones that it adds to the accumulators.
    tally: Value,
}

impl Worker<'_, '_> {
    /// Traces the loop that has just been recorded, before it runs.
    #[inline(never)]
    pub(crate) fn trace_loop(&mut self, over: Over) {
        let shared = &mut *self.shared;
        let Some(tracer) = shared.tracer.as_deref_mut() else { return };
        if tracer.is_spoilt() {
            return tracer.carried.clear();
        }
        let (recording, known) = (&mut shared.loops.recording, &mut shared.loops.known);
        let number = known.number(recording.nodes());
        let (analysis, spans) = (&known.analyses[number], &*recording.spans);
        let mut values = std::mem::take(&mut tracer.nodes);
        values.clear();
        values.push(NOTHING);
        values.extend(recording.values[1..analysis.nodes.len()].iter().map(|&bits| Value::Known(bits)));
        values[1..].iter_mut().zip(tracer.carried.drain(..)).for_each(|(value, first)| *value = first);
        for &(id, node) in recording.invariants() {
            values[usize::from(node)] =
                tracer.value(Raw { id, bits: recording.values[usize::from(node)], ..Raw::NONE });
        }
        for node in
            analysis.nodes.iter().filter(|node| matches!(node.action, Recorded::LoadAt | Recorded::StoreAt))
        {
            let span = &spans[usize::from(node.span)];
            tracer.require(shared.fields[span.field].first_unwritten(span.extent()).is_none());
        }
        let (elements, lanes) = over.elements_and_lanes(shared.target);
        let mut traced = Traced { tracer, analysis, spans, elements, values, tally: NOTHING };
        if spans.iter().any(|span| span.shift != 0) {
            // How two spans lie to each other affects the cost and the checks.
            traced.tracer.require(spans.len() == 1 && !analysis.stores);
            let misalignment = shared.fields[spans[0].field].misalignment;
            traced.recharge(self.id, misalignment, lanes, shared.target.max_repeat_count);
        }
        match &analysis.idiom {
            _ if elements == 0 => {}
            Some(Idiom::Reduction(reduction)) if traced.can_sweep(reduction) => traced.sweep(reduction),
            _ if lanes == 1 && elements <= MOST_UNROLLED && !analysis.accumulates => traced.unroll(),
            _ => traced.call(number, lanes),
        }
        let Traced { tracer, values, tally, .. } = traced;
        tracer.counted += elements as u64 * analysis.nodes.len() as u64 * u64::from(analysis.accumulates);
        self.accumulators.traced =
            tracer.compute(Op::IAdd, Kind::Word, [self.accumulators.traced, tally, NOTHING]);
        // The carried registers are the next that the worker makes.
        for carried in 1..=analysis.carried as u32 {
            tracer.define(shared.next_register.wrapping_add(carried), values[carried as usize]);
        }
        tracer.nodes = values;
    }
}

impl Traced<'_> {
    fn recharge(&mut self, worker: usize, misalignment: usize, lanes: usize, most_trips: usize) {
        if lanes == 1 {
            return;
        }
        let (span, analysis) = (&self.spans[0], self.analysis);
        let (unshifted, shift) = self.tracer.unshifted(span);
        let trips = |start: usize| {
            Trips::of_vectors(&analysis.schedule, span, misalignment + start % lanes * span.size, lanes)
        };
        let ((traced, traced_slots), first) =
            (trips(span.start).cost(analysis, lanes), self.tracer.tape.corrections.len());
        for trips in (0..lanes).map(|shift| trips(unshifted.moved(shift as u32).start)) {
            self.tracer.require(trips.longest <= most_trips);
            let (mix, slots) = trips.cost(analysis, lanes);
            let (mix, slots) = (mix.combine(traced, u64::wrapping_sub), slots.wrapping_sub(traced_slots));
            self.tracer.tape.corrections.push(Correction { mix, slots });
        }
        self.tracer.push(
            Action::Recharge { worker: worker as u8, corrections: first..first + lanes },
            [shift, NOTHING, NOTHING],
        );
    }

    fn can_sweep(&self, reduction: &Reduction) -> bool {
        reduction.suits(&self.spans[0], self.elements)
            && reduction.requires.is_none_or(|(node, bits)| self.values[node] == Value::Known(bits))
    }

    fn sweep(&mut self, reduction: &Reduction) {
        let Self { tracer, values, .. } = self;
        let (place, shift) = tracer.unshifted(&self.spans[0]);
        for &(sweep, [a, b], node) in &reduction.sweeps {
            // A sweep of the same bits as integers has not looked for NaNs.
            let visit = if reduction.kind == Kind::Word { Visit::First } else { tracer.visit(place, shift) };
            let action = Action::Sweep { sweep, kind: reduction.kind, place, visit };
            values[node] = tracer.push(action, [shift, values[a], values[b]]);
        }
        for &Update { node, op, kind, operands } in &reduction.updates {
            values[node] = tracer.compute(op, kind, operands.map(|operand| values[operand]));
        }
        self.tally = reduction.tally.map_or(NOTHING, |node| values[node]);
    }

    fn unroll(&mut self) {
        let Self { tracer, analysis, spans, values, .. } = self;
        let carried = &analysis.nodes[1..=analysis.carried as usize];
        for trip in 0..self.elements {
            for (number, node @ &Node { action, kind, operands, .. }) in analysis.nodes.iter().enumerate() {
                let operands @ [a, b, _] = operands.map(|operand| values[usize::from(operand)]);
                let place = || match (&spans[usize::from(node.span)], node.streams()) {
                    (span, true) => (span.element(trip), NOTHING),
                    (span, false) => (*span, a),
                };
                match action {
                    Recorded::Compute(op) => values[number] = tracer.compute(op, kind, operands),
                    Recorded::Index => values[number] = Value::Known(trip as u32),
                    _ if node.loads() => values[number] = tracer.load(place().0, place().1),
                    _ if node.stores() => tracer.store(place().0, place().1, b),
                    _ => {}
                }
            }
            let next: SmallVec<[Value; 4]> =
                carried.iter().map(|node| values[usize::from(node.operands[0])]).collect();
            values[1..=next.len()].copy_from_slice(&next);
        }
    }

    fn call(&mut self, number: usize, lanes: usize) {
        let Self { tracer, analysis, values, .. } = self;
        let first_given = tracer.tape.givens.len();
        tracer.tape.nodes = tracer.tape.nodes.max(values.len());
        for &node in &analysis.given {
            let known = match values[node] {
                Value::Known(bits) => Some(bits),
                traced => {
                    tracer.push(Action::Give { node }, [traced, NOTHING, NOTHING]);
                    None
                }
            };
            tracer.tape.givens.push(known);
        }
        let (first, mut shift) = (tracer.tape.spans.len(), NOTHING);
        for span in self.spans {
            let unshifted;
            (unshifted, shift) = tracer.unshifted(span);
            tracer.tape.spans.push(unshifted.moved(0));
        }
        if analysis.stores {
            tracer.forget_words();
        }
        let tally = tracer.push(Action::Loop { number: tracer.tape.calls.len() }, [shift, NOTHING, NOTHING]);
        tracer.tape.calls.push(Call {
            analysis: number,
            spans: first..tracer.tape.spans.len(),
            first_given,
            elements: self.elements,
            lanes,
        });
        self.tally = if analysis.accumulates { tally } else { NOTHING };
        for (node, value) in (1..).zip(&mut values[1..=analysis.carried as usize]) {
            *value = tracer.push(Action::Take { node }, [NOTHING; 3]);
        }
    }
}
