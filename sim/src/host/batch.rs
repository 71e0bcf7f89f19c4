//! Like vertices that run together, and their instructions outside loops.

use super::kernel::Kernel;
use super::memory::FieldMemory;
use super::place::Place;
use super::registers::{Held, Registers, Values};
use super::simd::{Column, Simd};
use crate::isa::float::Add;
use crate::isa::{Flags, INVALID, Lanewise, Mode};

/// The vertices of a batch, which are numbered from 0.
pub(crate) struct Members {
    pub(crate) len: usize,
    /// Those that run the code in hand, in order. The others have branched round it.
    pub(crate) active: Vec<usize>,
}

impl Members {
    pub(crate) fn are_all_active(&self) -> bool {
        self.active.len() == self.len
    }

    /// The active ones for which `condition` is not zero.
    pub(crate) fn where_set(&self, condition: Values) -> Vec<usize> {
        match condition {
            Values::Same(0) => Vec::new(),
            Values::Same(_) => self.active.clone(),
            Values::Each(all) => {
                // The host could not guess a branch on each.
                let (mut set, mut len) = (self.active.clone(), 0);
                for &member in &self.active {
                    (set[len], len) = (member, len + usize::from(all[member] != 0));
                }
                set.truncate(len);
                set
            }
        }
    }
}

/// What a host thread reuses from batch to batch.
#[derive(Default)]
pub(crate) struct Room {
    pub(crate) simd: Simd,
    pub(crate) registers: Registers,
    pub(super) columns: Vec<Column>,
    pub(super) states: Vec<u32>,
    repeated: [Repeated; 3],
    pub(super) pieces: Vec<super::block::Piece>,
    pub(super) tallies: Vec<super::tables::Parts>,
}

/// One value many times, for an operand that is the same in all members.
#[derive(Default)]
struct Repeated(Vec<u32>);

impl Repeated {
    #[inline(always)]
    fn column<'c>(&'c mut self, simd: Simd, values: Values<'c>, len: usize) -> &'c [u32] {
        match values {
            Values::Each(all) => return all,
            Values::Same(bits) if self.0.len() == len && self.0[0] == bits => {}
            Values::Same(bits) => {
                self.0.clear();
                simd.run(
                    #[inline(always)]
                    || self.0.resize(len, bits),
                );
            }
        }
        &self.0
    }
}

/// One worker's flag and accumulators, in each member.
#[derive(Clone, Default)]
pub(super) struct FloatUnits {
    /// Empty until any is set.
    invalid: Vec<bool>,
    /// Empty until any is used.
    pub(super) sums: Vec<f32>,
}

impl FloatUnits {
    #[cold]
    pub(super) fn set_invalid(&mut self, members: &Members, member: usize) {
        self.invalid.resize(members.len, false);
        self.invalid[member] = true;
    }

    #[inline]
    pub(super) fn note(&mut self, members: &Members, member: usize, flags: Flags) {
        if flags & INVALID != 0 {
            self.set_invalid(members, member);
        }
    }

    /// Applies an instruction in every member, and notes the flags of those that are active.
    #[inline(always)]
    pub(super) fn compute(
        &mut self,
        members: &Members,
        simd: Simd,
        kernel: &Kernel,
        inputs: [&[u32]; 3],
        out: &mut [u32],
    ) {
        if members.len == 1 || (kernel.words.map)(simd, out, inputs) & INVALID != 0 {
            for &member in &members.active {
                let (bits, flags) = kernel.apply([inputs[0][member], inputs[1][member], inputs[2][member]]);
                out[member] = bits;
                self.note(members, member, flags);
            }
        }
    }
}

pub(crate) struct Batch<'a> {
    pub(crate) members: Members,
    pub(crate) fields: Vec<FieldMemory<'a>>,
    pub(crate) room: &'a mut Room,
    /// The worker in hand.
    pub(crate) worker: usize,
    /// The node of a loop that is in hand, for faults.
    pub(crate) node: usize,
    pub(super) units: Vec<FloatUnits>,
    /// How many accumulators a worker has.
    pub(super) accumulators: usize,
}

impl<'a> Batch<'a> {
    /// `columns` is how many values that differ between members each depth of loop can hold.
    pub(crate) fn new(
        members: Members,
        fields: Vec<FieldMemory<'a>>,
        room: &'a mut Room,
        (workers, accumulators): (usize, usize),
        columns: usize,
    ) -> Self {
        room.registers.restart(members.len, columns);
        Self {
            members,
            fields,
            room,
            worker: 0,
            node: 0,
            units: vec![FloatUnits::default(); workers],
            accumulators,
        }
    }

    pub(crate) fn get(&self, held: Held) -> Values<'_> {
        self.room.registers.get(held)
    }

    /// A value from what `of` gives for each active member.
    pub(crate) fn make(&mut self, mut of: impl FnMut(&Registers, usize) -> u32) -> Held {
        let active = &self.members.active;
        self.room
            .registers
            .make(|registers, out| active.iter().for_each(|&member| out[member] = of(registers, member)))
    }

    #[inline(always)]
    pub(crate) fn compute(&mut self, kernel: &Kernel, operands: [Held; 3]) -> Held {
        let Self { members, units, worker, .. } = self;
        if let (Some(a), Some(b), Some(c)) =
            (operands[0].common(), operands[1].common(), operands[2].common())
        {
            let (bits, flags) = kernel.apply([a, b, c]);
            if flags & INVALID != 0 {
                members.active.iter().for_each(|&member| units[*worker].set_invalid(members, member));
            }
            return Held::same(bits);
        }
        self.compute_each(kernel, operands[0], operands[1], operands[2])
    }

    fn compute_each(&mut self, kernel: &Kernel, a: Held, b: Held, c: Held) -> Held {
        let Self { members, room: Room { simd, registers, repeated, .. }, units, worker, .. } = self;
        registers.make(|registers, out| {
            let [first, second, third] = repeated;
            let column = |repeated, held| Repeated::column(repeated, *simd, registers.get(held), out.len());
            let inputs = [column(first, a), column(second, b), column(third, c)];
            units[*worker].compute(members, *simd, kernel, inputs, out);
        })
    }

    /// Loads element `index` of a place, or that which a register picks.
    #[inline(always)]
    pub(crate) fn load(&mut self, place: &Place, index: Result<usize, Held>) -> Held {
        let (field, members) = (&self.fields[place.field], &self.members);
        self.room.registers.make(
            #[inline(always)]
            |registers, out| {
                field.load(members, (place, registers), index.map_err(|held| registers.get(held)), out)
            },
        )
    }

    #[inline(always)]
    pub(crate) fn store(&mut self, place: &Place, index: Result<usize, Held>, value: Held) {
        let registers = &self.room.registers;
        let index = index.map_err(|held| registers.get(held));
        self.fields[place.field].store(&self.members, (place, registers), index, registers.get(value));
    }

    pub(crate) fn claim(&mut self, place: &Place, writes: bool) {
        let strips = place.strips(&self.room.registers);
        self.fields[place.field].claims.add(&self.members, strips, self.worker, writes);
    }

    /// `new` in the active members, and `old` in the others.
    pub(crate) fn merge(&mut self, new: Held, old: Held) -> Held {
        match self.members.active.as_slice() {
            [] => old,
            _ if new == old || self.members.are_all_active() => new,
            active => self.room.registers.make(|registers, out| {
                let (new, old) = (registers.get(new), registers.get(old));
                old.copy_to(out);
                active.iter().for_each(|&member| out[member] = new.of(member));
            }),
        }
    }

    pub(crate) fn invalid_flag(&mut self) -> Held {
        let invalid = &self.units[self.worker].invalid;
        if invalid.is_empty() {
            return Held::same(0);
        }
        self.room
            .registers
            .make(|_, out| out.iter_mut().zip(invalid).for_each(|(out, &is_set)| *out = is_set.into()))
    }

    pub(crate) fn clear_flags(&mut self) {
        let invalid = &mut self.units[self.worker].invalid;
        match self.members.are_all_active() || invalid.is_empty() {
            true => invalid.clear(),
            false => self.members.active.iter().for_each(|&member| invalid[member] = false),
        }
    }

    /// Reads, adds up and clears the first `used` accumulators. They come out in pairs, which are added as vectors.
    pub(crate) fn take_sum(&mut self, used: usize) -> Held {
        #[inline(always)]
        fn total(sums: &[f32], mut add: impl FnMut(f32, f32) -> f32) -> f32 {
            let ([[even, odd], pairs @ ..], _) = sums.as_chunks() else { return sums[0] };
            let [even, odd] =
                pairs.iter().fold([*even, *odd], |all, pair| [add(all[0], pair[0]), add(all[1], pair[1])]);
            add(even, odd)
        }
        let (unit, members) = (&mut self.units[self.worker], &self.members);
        if unit.sums.is_empty() {
            return Held::same(0);
        }
        self.room.registers.make(|_, out| {
            for &member in &members.active {
                let (sums, mut flags) = (&mut unit.sums[member * self.accumulators..][..used], 0);
                let mut sum = total(sums, |a, b| a + b);
                // Only the table says which NaN it is, and whether that is invalid.
                if sum.is_nan() {
                    sum = total(sums, |a, b| {
                        let (bits, more) = Add::<u32>::apply(Mode::RUST, [a.to_bits(), b.to_bits(), 0]);
                        flags |= more;
                        f32::from_bits(bits)
                    });
                }
                match sums.as_mut_array::<8>() {
                    Some(usual) => *usual = [0.0; _],
                    None => sums.fill(0.0),
                }
                out[member] = sum.to_bits();
                unit.note(members, member, flags);
            }
        })
    }
}
