//! What it costs to have more live values than registers.

use smallvec::SmallVec;

use super::schedule::{Files, Instruction, Need};
use crate::isa::{Pipe, memory};

/// Twice this many values' last uses are remembered. Any other counts as last used when it was made.
const REMEMBERED: usize = 128;

/// Gives registers to values in code that is seen one instruction at a time.
///
/// A value proves to have been live only when it is used again. It then needs a register that has been free since
/// its last use, and takes the one that has been free for the shortest time. That spills as few values as can be.
#[derive(Clone)]
pub(crate) struct Allocator {
    files: [File; 2],
    values: [[Remembered; 2]; REMEMBERED],
    /// How values were before they were spilt or copied, in code that may be branched round.
    undone: Vec<Remembered>,
    arms: usize,
}

/// One file of registers.
#[derive(Clone)]
struct File {
    /// When each that has been needed was last in use, in order.
    busy_until: SmallVec<[u32; 16]>,
    registers: usize,
}

impl File {
    /// Of the registers that have been free `since`, takes the one that was in use last.
    #[inline(always)]
    fn take(&mut self, since: u32, now: u32) -> bool {
        let all = &mut self.busy_until[..];
        if all.first().is_none_or(|&earliest| earliest > since) {
            return self.add(now);
        }
        let mut later = now;
        all.iter_mut().rev().any(|until| {
            later = std::mem::replace(until, later);
            later <= since
        })
    }

    /// Takes a register that has not been needed yet.
    fn add(&mut self, now: u32) -> bool {
        let has_one = self.busy_until.len() < self.registers;
        self.busy_until.extend(has_one.then_some(now));
        has_one
    }
}

#[derive(Clone, Copy, Default)]
struct Remembered {
    name: u32,
    last_use: u32,
    is_stored: bool,
    is_overwritten: bool,
}

/// Where a value was when it was needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    InRegister,
    /// It had to be copied before an instruction overwrote it.
    Copied,
    /// It has to be loaded, having been stored before.
    OnStack,
    /// It has to be stored first.
    Displaced,
}

impl Allocator {
    pub(crate) fn new(registers: Files) -> Self {
        Self {
            files: registers.map(|registers| File { busy_until: SmallVec::new(), registers }),
            values: [[Remembered::default(); 2]; _],
            undone: Vec::new(),
            arms: 0,
        }
    }

    #[inline]
    fn remembered(values: &mut [[Remembered; 2]; REMEMBERED], name: u32) -> &mut Remembered {
        let [first, second] = &values[name as usize % REMEMBERED];
        // The host could not guess a branch on this.
        let is_second = (first.name != name) & ((second.name == name) | (first.last_use > second.last_use));
        let value = &mut values[name as usize % REMEMBERED][usize::from(is_second)];
        if value.name != name {
            *value = Remembered { name, last_use: name, ..Remembered::default() };
        }
        value
    }

    /// Notes that the value which was made at time `name`, never 0, is used at time `now`.
    #[inline]
    pub(crate) fn read(&mut self, file: usize, name: u32, now: u32) -> Found {
        let value = Self::remembered(&mut self.values, name);
        let Remembered { last_use: since, is_stored, is_overwritten, .. } = *value;
        value.last_use = now;
        let found = if since == now {
            return Found::InRegister;
        } else if !self.files[file].take(since, now) {
            value.is_stored = true;
            if is_stored { Found::OnStack } else { Found::Displaced }
        } else if std::mem::take(&mut value.is_overwritten) {
            Found::Copied
        } else {
            return Found::InRegister;
        };
        self.undone.extend((self.arms > 0).then_some(Remembered {
            name,
            last_use: since,
            is_stored,
            is_overwritten,
        }));
        found
    }

    /// The most registers of each file that have been needed.
    pub(crate) fn peak(&self) -> Files {
        self.files.each_ref().map(|file| file.busy_until.len())
    }

    /// Starts code that may be branched round.
    pub(crate) fn begin_arm(&mut self) -> usize {
        self.arms += 1;
        self.undone.len()
    }

    /// Ends it, given what [`begin_arm`](Self::begin_arm) gave. Later code pays again for the spills that it paid for.
    pub(crate) fn end_arm(&mut self, start: usize) {
        self.arms -= 1;
        for before in self.undone.drain(start..).rev() {
            *Self::remembered(&mut self.values, before.name) = before;
        }
    }

    /// Notes that an instruction puts its result where a value that it has read was.
    pub(crate) fn overwrite(&mut self, name: u32) {
        Self::remembered(&mut self.values, name).is_overwritten = true;
    }

    /// Notes a loop that takes `registers` from time `now` to the next.
    pub(crate) fn occupy(&mut self, registers: Files, now: u32) {
        for (file, count) in self.files.iter_mut().zip(registers) {
            // Registers that have been idle for longest are left for values that live across the loop.
            let free = file.busy_until.iter().rposition(|&until| until <= now).map_or(0, |last| last + 1);
            file.busy_until[free.saturating_sub(count)..free].fill(now + 1);
            (free..count).for_each(|_| _ = file.add(now + 1));
        }
    }
}

/// `body` with stores and loads that keep it within `free` registers. The value that is needed last goes first.
pub(super) fn with_spills(body: &[Instruction], free: Files) -> Vec<Instruction> {
    let mut uses = vec![Vec::new(); body.len()];
    for (at, instruction) in body.iter().enumerate().rev() {
        let reads = instruction.needs.iter().filter(|need| need.reads);
        reads.for_each(|need| uses[need.from].push(if need.distance == 0 { at } else { usize::MAX }));
    }
    let mut spiller = Spiller {
        body,
        uses,
        out: Vec::new(),
        homes: Vec::new(),
        stores: vec![None; body.len()],
        held: Vec::new(),
        free,
    };
    // Carried values stay in their registers.
    for at in (0..body.len()).filter(|&at| spiller.uses[at].contains(&usize::MAX)) {
        spiller.free = [0, 1].map(|file| spiller.free[file].saturating_sub(body[at].result[file]));
    }
    let mut places = Vec::new();
    for at in 0..body.len() {
        spiller.issue(at);
        places.push(spiller.homes[at]);
    }
    for need in
        spiller.out.iter_mut().flat_map(|instruction| &mut instruction.needs).filter(|need| need.distance > 0)
    {
        need.from = places[need.from];
    }
    spiller.out
}

struct Spiller<'b> {
    body: &'b [Instruction],
    /// The readers that each value has left, the next one last.
    uses: Vec<Vec<usize>>,
    out: Vec<Instruction>,
    /// Where in `out` each value was last made or loaded, and where it was stored.
    homes: Vec<usize>,
    stores: Vec<Option<usize>>,
    held: Vec<usize>,
    free: Files,
}

impl Spiller<'_> {
    fn issue(&mut self, at: usize) {
        let mut instruction = self.body[at].clone();
        let reads = Vec::from_iter(
            instruction.needs.iter().filter(|need| need.reads && need.distance == 0).map(|need| need.from),
        );
        for &value in &reads {
            if let (Some(store), false) = (self.stores[value], self.held.contains(&value)) {
                self.make_room(value, &reads);
                self.homes[value] = self.transfer(value, Need { from: store, distance: 0, reads: false });
                self.held.push(value);
            }
        }
        for need in instruction.needs.iter_mut().filter(|need| need.distance == 0) {
            need.from = self.homes[need.from];
        }
        reads.iter().for_each(|&value| self.uses[value].retain(|&reader| reader != at));
        self.held.retain(|&value| !self.uses[value].is_empty());
        if !self.uses[at].is_empty() && !self.uses[at].contains(&usize::MAX) {
            // An operand that is stored first may be overwritten.
            self.make_room(at, &[]);
            self.held.push(at);
        }
        self.homes.push(self.out.len());
        self.out.push(instruction);
    }

    fn make_room(&mut self, value: usize, kept: &[usize]) {
        let Some(file) = self.body[value].result.iter().position(|&registers| registers > 0) else { return };
        let width = |value: &usize| self.body[*value].result[file];
        while self.held.iter().map(width).sum::<usize>() + width(&value) > self.free[file] {
            let spare = self.held.iter().copied().filter(|held| width(held) > 0 && !kept.contains(held));
            let Some(victim) = spare.max_by_key(|&held| self.uses[held].last()) else { return };
            self.held.retain(|&held| held != victim);
            if self.stores[victim].is_none() {
                self.stores[victim] =
                    Some(self.transfer(victim, Need { from: self.homes[victim], distance: 0, reads: true }));
            }
        }
    }

    /// Adds a store of `value` if `need` reads it, and else a load.
    fn transfer(&mut self, value: usize, need: Need) -> usize {
        let (result, origin) = (self.body[value].result, None);
        let row = [[memory::LD32, memory::LD64], [memory::ST32, memory::ST64]][usize::from(need.reads)]
            [usize::from(result[1] > 1)];
        let (needs, result) = (smallvec::smallvec![need], if need.reads { [0; 2] } else { result });
        self.out.push(Instruction { row, pipe: Pipe::Main, needs, result, is_delayed: false, origin });
        self.out.len() - 1
    }
}
