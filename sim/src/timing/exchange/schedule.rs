//! Gives each message its time. A tile sends one stream and hears one sender at a time, both at once.
//!
//! Messages are first packed into slots as if wires had no length, and latency is then added for each
//! receiver. The real compiler hides the differences in latency by sending early and by taking the
//! nearest sender first, so they do not add up from message to message.

use rustc_hash::FxHashMap;

use super::Phase;
use super::links::{self, Loads};
use super::position::{Fabric, Place};
use super::streams::Stream;
use crate::{Ports, Target};

/// How many of its waiting messages a receiver looks at for one whose sender is free.
const LOOKAHEAD: usize = 48;

#[derive(Clone, Copy, Default)]
struct Port {
    heard_until: u64,
    streams_sent: u32,
    streams_heard: u32,
    bytes_sent: u64,
    bytes_heard: u64,
    /// The least latency of anything that it hears, and the latest arrival of any one message alone.
    nearest: Option<u64>,
    slowest_alone: u64,
}

struct Scheduler<'t> {
    target: &'t Target,
    places: &'t [Place],
    ports: Vec<Port>,
    /// When each tile has finished sending. Receivers search these, so they are kept close together.
    sent_until: Vec<u64>,
    /// For each pair of chips that is used: the latency, and when the links between them have carried everything.
    between_chips: FxHashMap<(usize, usize), (u64, u64)>,
    loads: Loads,
    #[cfg(test)]
    sent: Vec<super::Sent>,
}

pub(super) fn schedule(fabric: &Fabric, streams: &[Stream], tiles: usize) -> Phase {
    let (target, places) = (fabric.target(), fabric.places());
    let mut scheduler = Scheduler {
        target,
        places,
        ports: vec![Port::default(); tiles + 1],
        sent_until: vec![0; tiles + 1],
        between_chips: FxHashMap::default(),
        loads: Loads::default(),
        #[cfg(test)]
        sent: Vec::new(),
    };
    let chip = |tile: u32| places[tile as usize].chip;
    for stream in streams {
        scheduler.ports[stream.sender()].streams_sent += 1;
        stream.to.iter().for_each(|&to| scheduler.ports[to as usize].streams_heard += 1);
        if target.chips > 1 && stream.to.iter().any(|&to| chip(to) != chip(stream.words.from)) {
            scheduler.loads.add(
                target,
                chip(stream.words.from),
                stream.to.iter().map(|&to| chip(to)),
                stream.words.bytes,
            );
        }
    }
    // A multicast needs all its receivers free at once, so those go first.
    in_waves(streams.iter().filter(|stream| stream.to.len() > 1).collect(), tiles)
        .for_each(|stream| scheduler.send(stream));
    // Each has its receiver and its sender beside it, since the search reads those often.
    let singles = streams.iter().filter(|stream| stream.to.len() == 1);
    let mut singles = Vec::from_iter(singles.map(|stream| (stream.to[0], stream.words.from, stream)));
    singles.sort_by_key(|&(to, from, _)| (to, from));
    let mut waiting = Vec::from_iter(singles.chunk_by_mut(|a, b| a.0 == b.0));
    // Receivers that share senders each start at a different one, so that a regular pattern never collides.
    for (rank, queue) in waiting.iter_mut().enumerate() {
        queue.rotate_left(rank % queue.len());
    }
    while !waiting.is_empty() {
        for queue in &mut waiting {
            let free = scheduler.ports[queue[0].0 as usize].heard_until;
            let start = |at: &usize| scheduler.sent_until[queue[*at].1 as usize];
            let candidates = 0..queue.len().min(LOOKAHEAD);
            let next =
                candidates.clone().find(|at| start(at) <= free).or_else(|| candidates.min_by_key(start));
            queue.swap(0, next.unwrap_or(0));
            scheduler.send(queue[0].2);
            *queue = &mut std::mem::take(queue)[1..];
        }
        waiting.retain(|queue| !queue.is_empty());
    }

    let used = Vec::from_iter(
        scheduler.ports.iter().enumerate().filter(|(_, port)| port.streams_sent + port.streams_heard > 0),
    );
    let ports = || used.iter().copied();
    let end = |tile: usize, port: &Port| {
        (port.heard_until + port.nearest.unwrap_or(0)).max(port.slowest_alone).max(scheduler.sent_until[tile])
    };
    Phase {
        tile_cycles: ports().map(|(tile, port)| (tile, end(tile, port))).collect(),
        messages: ports()
            .map(|(tile, port)| (tile, u64::from(port.streams_sent + port.streams_heard)))
            .collect(),
        bytes: streams.iter().map(|stream| stream.words.bytes * stream.to.len() as u64).sum(),
        ports: Ports::busiest(scheduler.ports.iter().map(|port| [port.bytes_sent, port.bytes_heard])),
        crosses_chips: !scheduler.loads.is_empty(),
        sync_cycles: 0,
        #[cfg(test)]
        sent: scheduler.sent,
    }
}

/// Orders multicasts so that those which share no port come together. In the order of their senders, ones that
/// overlap, as halos do, would each wait for the one before, all the way across the chip.
fn in_waves(multicasts: Vec<&Stream>, tiles: usize) -> impl Iterator<Item = &Stream> {
    // For each tile, the waves in which it sends and those in which it hears. The last takes whatever is left.
    let mut busy = vec![[0u128; 2]; if multicasts.is_empty() { 0 } else { tiles + 1 }];
    let join_wave = |stream: &&Stream| {
        let taken =
            stream.to.iter().fold(busy[stream.sender()][0], |taken, &to| taken | busy[to as usize][1]);
        let wave = !taken & taken.wrapping_add(1);
        busy[stream.sender()][0] |= wave;
        stream.to.iter().for_each(|&to| busy[to as usize][1] |= wave);
        taken.trailing_ones()
    };
    let mut waves = Vec::from_iter(multicasts.iter().map(join_wave).zip(multicasts.iter().copied()));
    waves.sort_by_key(|&(wave, _)| wave);
    waves.into_iter().map(|(_, stream)| stream)
}

impl Scheduler<'_> {
    /// Neighbours share wiring. A multicast may use all of it if no neighbour needs its half.
    fn is_paired(&self, stream: &Stream) -> bool {
        let listens = |tile: u32| stream.to.binary_search(&tile).is_ok();
        self.target.paired_exchange
            && stream.to.len() > 1
            && stream.to.iter().filter(|&&to| to as usize != stream.sender()).count() > 1
            && self.ports[stream.sender() ^ 1].streams_sent == 0
            && stream.to.iter().all(|&to| self.ports[to as usize ^ 1].streams_heard == 0 || listens(to ^ 1))
    }

    fn send(&mut self, stream: &Stream) {
        let (target, all) = (self.target, self.places);
        let (from, places) = (all[stream.sender()], stream.to.iter().map(|&to| all[to as usize]));
        // The sender waits for the receiver that must start to listen soonest.
        let wait = -places
            .clone()
            .filter(|to| to.chip == from.chip)
            .map(|to| from.lead(to, target))
            .fold(0, i64::min);
        let rate = target.exchange_bytes_per_cycle << u8::from(self.is_paired(stream));
        let mut duration = stream.words.bytes.div_ceil(rate);
        if places.clone().any(|to| to.chip != from.chip) {
            duration = duration.max(links::tile_cycles(target, stream.words.bytes));
        }
        let heard = stream.to.iter().map(|&to| self.ports[to as usize].heard_until);
        let end = heard.fold(self.sent_until[stream.sender()], u64::max) + duration;
        self.sent_until[stream.sender()] = end;
        self.ports[stream.sender()].bytes_sent += stream.words.bytes;
        #[cfg(test)]
        self.sent.push(super::Sent {
            from: stream.sender(),
            to: stream.to.iter().map(|&to| to as usize).collect(),
            variable: stream.words.variable as usize,
            elements: stream.elements.clone(),
            cycles: end - duration..end,
        });
        for &tile in &stream.to {
            let to = all[tile as usize];
            let (latency, alone) = if to.chip == from.chip {
                ((wait + from.lead(to, target)) as u64 + to.arrival(target), duration)
            } else {
                let (latency, drained) =
                    *self.between_chips.entry((from.chip, to.chip)).or_insert_with(|| {
                        (
                            links::latency(target, from.chip, to.chip),
                            self.loads.drained(target, from.chip, to.chip),
                        )
                    });
                (latency + to.arrival(target), duration.max(drained))
            };
            let port = &mut self.ports[tile as usize];
            port.heard_until = end;
            port.bytes_heard += stream.words.bytes;
            port.nearest = Some(port.nearest.map_or(latency, |nearest| nearest.min(latency)));
            port.slowest_alone = port.slowest_alone.max(latency + alone);
        }
    }
}
