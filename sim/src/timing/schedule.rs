//! Fits a loop's instructions into bundles, overlapping its trips as far as the registers allow.
//!
//! This is modulo scheduling. A trip starts every `interval` bundles, so no two instructions of one pipe may fall on
//! the same bundle modulo that, and a value that lives longer takes more than one register.

use smallvec::SmallVec;

use crate::isa::{Pipe, Row};

/// How many placements are tried at one interval, for each instruction, before a longer interval is.
const TRIES_EACH: usize = 40;

/// A count for each file of registers: main, then aux.
pub(crate) type Files = [usize; 2];

pub(crate) fn file_of(pipe: Pipe) -> usize {
    usize::from(pipe == Pipe::Aux)
}

/// An instruction that another waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Need {
    pub(crate) from: usize,
    /// How many trips earlier it ran.
    pub(crate) distance: usize,
    /// Whether its result is read. If not, only the order matters.
    pub(crate) reads: bool,
}

/// One instruction of a loop's body.
#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub(crate) row: &'static Row,
    pub(crate) pipe: Pipe,
    pub(crate) needs: SmallVec<[Need; 3]>,
    /// The registers that its result takes.
    pub(crate) result: Files,
    /// Whether its result comes only with its next issue, as `axpy`'s does.
    pub(crate) is_delayed: bool,
    /// What the author wrote that it came from, if anything.
    pub(crate) origin: Option<usize>,
}

/// When each instruction of a trip issues, in bundles from the trip's start.
#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    pub(crate) times: Vec<usize>,
    pub(crate) interval: usize,
    /// The copies of the body that it takes to give each overlapping value a register of its own.
    pub(crate) copies: usize,
    /// The most registers that values take at once.
    pub(crate) registers: Files,
}

/// Each reader of an instruction's result, with how many trips later it runs.
fn readers(body: &[Instruction]) -> Vec<SmallVec<[(usize, Need); 4]>> {
    let mut readers = vec![SmallVec::new(); body.len()];
    for (at, instruction) in body.iter().enumerate() {
        instruction.needs.iter().for_each(|need| readers[need.from].push((at, *need)));
    }
    readers
}

/// The fewest bundles a trip that the chains from trip to trip allow.
pub(crate) fn carried_chain(body: &[Instruction]) -> usize {
    const TRIPS: usize = 12;
    let mut done = vec![0; 2 * TRIPS * body.len()];
    for trip in 0..2 * TRIPS {
        for (at, instruction) in body.iter().enumerate() {
            let ready = |need: &Need| Some(done[trip.checked_sub(need.distance)? * body.len() + need.from]);
            done[trip * body.len() + at] =
                instruction.needs.iter().filter_map(ready).max().unwrap_or(0) + 1usize;
        }
    }
    let growth = |at: usize| done[(2 * TRIPS - 1) * body.len() + at] - done[(TRIPS - 1) * body.len() + at];
    (0..body.len()).map(growth).max().unwrap_or(0).div_ceil(TRIPS)
}

impl Schedule {
    /// One trip after another, in the order written. Neighbours share a bundle if they can and `may_bundle`.
    pub(crate) fn in_order(body: &[Instruction], may_bundle: bool) -> Self {
        let (mut times, mut latest, mut now) = (Vec::<usize>::new(), [None; 2], 0);
        for instruction in body {
            let in_trip = instruction.needs.iter().filter(|need| need.distance == 0);
            let ready =
                in_trip.map(|need| times[need.from] + 1 + usize::from(body[need.from].is_delayed)).max();
            let rivals = if may_bundle { &latest[file_of(instruction.pipe)..][..1] } else { &latest[..] };
            now = rivals.iter().flatten().map(|taken| taken + 1).chain(ready).fold(now, usize::max);
            latest[file_of(instruction.pipe)] = Some(now);
            times.push(now);
        }
        Self::measured(body, times, now + 1)
    }

    /// The quickest schedule found that is within `registers` and `most_bundles`, if any beats `slowest` bundles a trip.
    pub(crate) fn overlapped(
        body: &[Instruction],
        registers: Files,
        most_bundles: usize,
        slowest: usize,
    ) -> Option<Self> {
        let on = |pipe| body.iter().filter(|instruction| instruction.pipe == pipe).count();
        let (mut interval, readers) =
            (on(Pipe::Main).max(on(Pipe::Aux)).max(carried_chain(body)).max(1), readers(body));
        while interval < slowest {
            let mut search = Search {
                body,
                readers: &readers,
                interval: interval as i64,
                registers,
                most_copies: most_bundles / interval,
                times: vec![0; body.len()],
                taken: vec![[false; 2]; interval],
                live: [vec![0; interval], vec![0; interval]],
                tries: TRIES_EACH * body.len().min(32) + body.len(),
            };
            if let Some(found) = search.place(body.len()) {
                return Some(found);
            }
            interval += 1 + interval / 32;
        }
        None
    }

    fn measured(body: &[Instruction], times: Vec<usize>, interval: usize) -> Self {
        let (mut live, mut copies) = (vec![[0; 2]; interval], 1);
        for (at, life) in Self::lives(body, &times, interval).enumerate() {
            copies = copies.max(life.len().div_ceil(interval));
            life.for_each(|time| {
                (0..2).for_each(|file| live[time % interval][file] += body[at].result[file])
            });
        }
        let registers = [0, 1].map(|file| live.iter().map(|now| now[file]).max().unwrap_or(0));
        Self { times, interval, copies, registers }
    }

    /// The bundles after which each instruction's result is still to be read.
    fn lives(
        body: &[Instruction],
        times: &[usize],
        interval: usize,
    ) -> impl Iterator<Item = std::ops::Range<usize>> {
        let mut ends = vec![0; body.len()];
        for (instruction, &time) in body.iter().zip(times) {
            for need in instruction.needs.iter().filter(|need| need.reads) {
                ends[need.from] = ends[need.from].max(time + need.distance * interval);
            }
        }
        ends.into_iter().enumerate().map(move |(at, end)| {
            let delay = if body[at].is_delayed { interval.min(end.saturating_sub(times[at] + 1)) } else { 0 };
            times[at] + delay..end
        })
    }

    /// The bundles from a trip's first instruction to its last.
    pub(crate) fn depth(&self) -> usize {
        self.times.iter().max().map_or(1, |last| last + 1)
    }

    /// The instructions whose results are live where `file` is fullest.
    pub(crate) fn fullest(&self, body: &[Instruction], file: usize) -> Vec<usize> {
        let lives = Vec::from_iter(Self::lives(body, &self.times, self.interval));
        let live_at = |bundle: usize| {
            let covers = |at: &usize| lives[*at].clone().any(|time| time % self.interval == bundle);
            Vec::from_iter((0..body.len()).filter(|&at| body[at].result[file] > 0).filter(covers))
        };
        let taken = |live: &Vec<usize>| live.iter().map(|&at| body[at].result[file]).sum::<usize>();
        (0..self.interval).map(live_at).max_by_key(taken).unwrap_or_default()
    }
}

/// Places instructions from the last to the first, each as late as it can go, and backs up when one has no place.
struct Search<'s> {
    body: &'s [Instruction],
    readers: &'s [SmallVec<[(usize, Need); 4]>],
    interval: i64,
    registers: Files,
    most_copies: usize,
    times: Vec<i64>,
    /// For each bundle: whether each pipe is taken, and the registers that placed values hold.
    taken: Vec<[bool; 2]>,
    live: [Vec<i16>; 2],
    tries: usize,
}

impl Search<'_> {
    /// Places the first `left` instructions.
    fn place(&mut self, left: usize) -> Option<Schedule> {
        let Some(at) = left.checked_sub(1) else {
            let first = self.times.iter().copied().min().unwrap_or(0);
            let times = self.times.iter().map(|time| (time - first) as usize).collect();
            let whole = Schedule::measured(self.body, times, self.interval as usize);
            let fits = (0..2).all(|file| whole.registers[file] <= self.registers[file]);
            return (fits && whole.copies <= self.most_copies).then_some(whole);
        };
        let (instruction, interval) = (&self.body[at], self.interval);
        let wait = |from: usize| 1 + if self.body[from].is_delayed { interval } else { 0 };
        let placed = || self.readers[at].iter().filter(|(reader, _)| *reader > at);
        let used_at = |&(reader, need): &(usize, Need)| self.times[reader] + need.distance as i64 * interval;
        // An instruction that nothing waits for stays where it was written.
        let in_trip = placed().any(|(_, need)| need.distance == 0);
        let written = self.times.get(left).copied().filter(|_| !in_trip);
        let latest = placed().map(|reader| used_at(reader) - wait(at)).chain(written).min().unwrap_or(0);
        let from_before = instruction.needs.iter().filter(|need| need.from > at);
        let ready = |need: &Need| self.times[need.from] + wait(need.from) - need.distance as i64 * interval;
        let earliest = from_before.map(ready).fold(latest - interval + 1, i64::max);
        let end = placed().filter(|(_, need)| need.reads).map(used_at).max();
        let (pipe, delay) = (file_of(instruction.pipe), wait(at) - 1);
        // An earlier time only makes the value live longer.
        let mut has_registers = true;
        for time in (earliest..=latest).rev() {
            let bundle = time.rem_euclid(interval) as usize;
            if self.taken[bundle][pipe] {
                continue;
            }
            self.tries = self.tries.checked_sub(1)?;
            if !has_registers {
                continue;
            }
            (self.times[at], self.taken[bundle][pipe]) = (time, true);
            let life = time + delay..end.unwrap_or(time);
            has_registers = self.hold(life.clone(), instruction.result, 1);
            if has_registers && let Some(found) = self.place(at) {
                return Some(found);
            }
            self.hold(life, instruction.result, -1);
            self.taken[bundle][pipe] = false;
        }
        None
    }

    /// Takes or frees registers over `life`. Returns whether there are enough.
    fn hold(&mut self, life: std::ops::Range<i64>, result: Files, sign: i16) -> bool {
        let mut fits = true;
        for file in (0..2).filter(|&file| result[file] > 0) {
            let (mut start, mut left) = (life.start.rem_euclid(self.interval), life.end - life.start);
            while left > 0 {
                let len = left.min(self.interval - start);
                let change = |most: i16, live: &mut i16| {
                    *live += sign * result[file] as i16;
                    most.max(*live)
                };
                let most = self.live[file][start as usize..][..len as usize].iter_mut().fold(0, change);
                (start, left, fits) = (0, left - len, fits && most as usize <= self.registers[file]);
            }
        }
        fits
    }
}
