//! Runs a loop a trip at a time, with the instructions that serve outside loops. It takes no short cut.

use smallvec::{SmallVec, smallvec};

use super::batch::Batch;
use super::body::{Action, Kind, Node};
use super::registers::Held;
use super::run::{Entry, Last, no_term};
use crate::isa::float::{CmpEq, Max};
use crate::isa::sums::{Terms, accumulated};
use crate::isa::{Flags, FloatBits, INVALID, Lanewise, Mode};

fn equal(kind: Kind, x: u32, y: u32) -> (u32, Flags) {
    (if kind == Kind::Half { CmpEq::<u16>::apply } else { CmpEq::<u32>::apply })(Mode::RUST, [x, y, 0])
}

/// A search's carried count, after a match that gives `count`.
pub(super) fn with_match(kind: Kind, found: u32, count: usize) -> (u32, Flags) {
    match kind {
        Kind::Half => {
            Max::<u16>::apply(Mode::RUST, [found, u16::rounded(count as f32, Mode::RUST).0.into(), 0])
        }
        _ => Max::<u32>::apply(Mode::RUST, [found, (count as f32).to_bits(), 0]),
    }
}

impl Batch<'_> {
    pub(super) fn run_by_trip(&mut self, entry: &Entry) -> Last {
        let (body, all, strips) =
            (entry.body, self.members.active.clone(), entry.over.strips(&self.room.registers));
        let mut lens = vec![0; self.members.len];
        all.iter().for_each(|&member| lens[member] = strips.of(member).len);
        let (least, most) = all.iter().fold((usize::MAX, 0), |(least, most), &member| {
            (least.min(lens[member]), most.max(lens[member]))
        });
        let start = |node: &Node| {
            if matches!(node.action, Action::Outer | Action::Carried) {
                entry.outers[usize::from(node.source)]
            } else {
                Held::same(0)
            }
        };
        let mut values = SmallVec::<[Held; 16]>::from_iter(body.nodes.iter().map(start));
        let lanes_of = |(carried, next): (usize, usize)| {
            let mut lanes: SmallVec<[Held; 4]> =
                smallvec![Held::same(no_term(body.nodes[carried].kind)); entry.lanes_of(next)];
            lanes[0] = values[carried];
            lanes
        };
        let mut states = SmallVec::<[_; 2]>::from_iter(body.carried().map(lanes_of));

        self.room.registers.depth += 1;
        for trip in 0..most {
            if trip >= least {
                self.members.active.retain(|&member| trip < lens[member]);
            }
            values[1..].iter_mut().zip(&states).for_each(|(value, lanes)| *value = lanes[trip % lanes.len()]);
            for (at, node) in body
                .nodes
                .iter()
                .enumerate()
                .skip(1 + states.len())
                .filter(|(_, node)| node.action != Action::Outer)
            {
                let [a, b, c] = node.operands;
                self.node = at;
                values[at] = self.act(
                    entry,
                    node,
                    [values[usize::from(a)], values[usize::from(b)], values[usize::from(c)]],
                    (trip, &lens),
                );
            }
            for ((_, next), lanes) in body.carried().zip(&mut states) {
                let lane = trip % lanes.len();
                lanes[lane] = self.merge(values[next], lanes[lane]);
            }
        }
        self.members.active = all;
        for ((_, next), lanes) in body.carried().zip(&mut states) {
            while let (half @ 1.., Action::Compute(kernel)) = (lanes.len() / 2, body.nodes[next].action) {
                *lanes = (0..half)
                    .map(|low| self.compute(kernel, [lanes[low], lanes[low + half], Held::same(0)]))
                    .collect();
            }
        }
        self.room.registers.depth -= 1;
        // They outlive the loop, so they move to the columns of the code round it.
        states.iter().map(|lanes| self.copy(lanes[0])).collect()
    }

    #[inline]
    fn act(
        &mut self,
        entry: &Entry,
        node: &Node,
        operands: [Held; 3],
        (trip, lens): (usize, &[usize]),
    ) -> Held {
        let (place, [a, b, _], kind) = (|| &entry.places[usize::from(node.source)], operands, node.kind);
        match node.action {
            Action::Compute(kernel) => return self.compute(kernel, operands),
            Action::Load => return self.load(place(), Ok(trip)),
            Action::LoadAt => return self.load(place(), Err(a)),
            Action::Index => return Held::same(trip as u32),
            Action::Find { last } => {
                return self.in_each(operands, |member, [found, x, wanted]| {
                    let (mask, flags) = equal(kind, x, wanted);
                    let (found, more) = with_match(
                        kind,
                        found,
                        if mask == 0 {
                            0
                        } else if last {
                            trip + 1
                        } else {
                            lens[member] - trip
                        },
                    );
                    (found, flags | more)
                });
            }
            Action::Store => self.store(place(), Ok(trip), a),
            Action::StoreAt => self.store(place(), Err(b), a),
            Action::FlagNan => _ = self.in_each(operands, |_, [x, ..]| equal(kind, x, x)),
            Action::Accumulate(terms, vectors) => {
                self.accumulate(terms, kind, trip % (entry.lanes * usize::from(vectors)), a)
            }
            Action::Nothing | Action::Carried | Action::Outer => {}
        }
        Held::same(0)
    }

    fn in_each(&mut self, operands: [Held; 3], meaning: impl Fn(usize, [u32; 3]) -> (u32, Flags)) -> Held {
        let (members, unit) = (&self.members, &mut self.units[self.worker]);
        self.room.registers.make(|registers, out| {
            for &member in &members.active {
                let (bits, flags) = meaning(member, operands.map(|held| registers.get(held).of(member)));
                out[member] = bits;
                if flags & INVALID != 0 {
                    unit.set_invalid(members, member);
                }
            }
        })
    }

    fn accumulate(&mut self, terms: Terms, kind: Kind, lane: usize, value: Held) {
        let (unit, values) = (&mut self.units[self.worker], self.room.registers.get(value));
        unit.sums.resize(self.members.len * self.accumulators, 0.0);
        for &member in &self.members.active {
            let (sum, x) = (&mut unit.sums[member * self.accumulators + lane], values.of(member));
            let (bits, flags) = match kind {
                Kind::Half => accumulated(Mode::RUST, terms, sum.to_bits(), x as u16),
                _ => accumulated(Mode::RUST, terms, sum.to_bits(), x),
            };
            *sum = f32::from_bits(bits);
            if flags & INVALID != 0 {
                unit.set_invalid(&self.members, member);
            }
        }
    }
}
