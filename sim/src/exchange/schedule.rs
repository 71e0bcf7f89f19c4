//! Gives each message its time. A tile sends one stream and hears one sender at a time, both at once.
//!
//! Messages are first packed into slots as if wires had no length, and latency is then added for each
//! receiver. The real compiler hides the differences in latency by sending early and by taking the
//! nearest sender first, so they do not add up from message to message.

use smallvec::SmallVec;

use super::Phase;
use super::links::{self, Loads};
use super::position::Place;
use crate::Target;

/// How many of its waiting messages a receiver looks at for one whose sender is free.
const LOOKAHEAD: usize = 48;

/// Words that one tile sends once, and any number of tiles hear.
pub(crate) struct Stream {
    pub(crate) from: usize,
    pub(crate) to: SmallVec<[u32; 4]>,
    pub(crate) bytes: u64,
}

#[derive(Clone, Copy, Default)]
struct Port {
    sent_until: u64,
    heard_until: u64,
    streams_sent: u32,
    streams_heard: u32,
    /// The least latency of anything that it hears, and the latest arrival of any one message alone.
    nearest: Option<u64>,
    slowest_alone: u64,
}

struct Scheduler<'t> {
    target: &'t Target,
    ports: Vec<Port>,
    loads: Loads,
}

pub(crate) fn schedule(target: &Target, streams: &[Stream], tiles: usize) -> Phase {
    let mut scheduler =
        Scheduler { target, ports: vec![Port::default(); tiles + 1], loads: Loads::default() };
    let chip = |tile: u32| tile as usize / target.tiles;
    for stream in streams {
        scheduler.ports[stream.from].streams_sent += 1;
        stream.to.iter().for_each(|&to| scheduler.ports[to as usize].streams_heard += 1);
        if target.chips > 1 {
            scheduler.loads.add(
                target,
                chip(stream.from as u32),
                stream.to.iter().map(|&to| chip(to)),
                stream.bytes,
            );
        }
    }
    // A multicast needs all its receivers free at once, so those go first.
    let (multicasts, mut singles): (Vec<&Stream>, Vec<&Stream>) =
        streams.iter().partition(|stream| stream.to.len() > 1);
    multicasts.into_iter().for_each(|stream| scheduler.send(stream));
    singles.sort_by_key(|stream| (stream.to[0], stream.from));
    let mut waiting: Vec<&mut [&Stream]> = singles.chunk_by_mut(|a, b| a.to[0] == b.to[0]).collect();
    // Receivers that share senders each start at a different one, so that a regular pattern never collides.
    for (rank, queue) in waiting.iter_mut().enumerate() {
        queue.rotate_left(rank % queue.len());
    }
    while !waiting.is_empty() {
        for queue in &mut waiting {
            let free = scheduler.ports[queue[0].to[0] as usize].heard_until;
            let start = |at: &usize| scheduler.ports[queue[*at].from].sent_until;
            let candidates = 0..queue.len().min(LOOKAHEAD);
            let next =
                candidates.clone().find(|at| start(at) <= free).or_else(|| candidates.min_by_key(start));
            queue.swap(0, next.unwrap_or(0));
            scheduler.send(queue[0]);
            *queue = &mut std::mem::take(queue)[1..];
        }
        waiting.retain(|queue| !queue.is_empty());
    }

    let ports =
        || scheduler.ports.iter().enumerate().filter(|(_, port)| port.streams_sent + port.streams_heard > 0);
    let end = |port: &Port| {
        (port.heard_until + port.nearest.unwrap_or(0)).max(port.slowest_alone).max(port.sent_until)
    };
    Phase {
        tile_cycles: ports().map(|(tile, port)| (tile, end(port))).collect(),
        messages: ports()
            .map(|(tile, port)| (tile, u64::from(port.streams_sent + port.streams_heard)))
            .collect(),
        bytes: streams.iter().map(|stream| stream.bytes * stream.to.len() as u64).sum(),
        crosses_chips: !scheduler.loads.is_empty(),
    }
}

impl Scheduler<'_> {
    /// Neighbours share wiring. A multicast may use all of it if no neighbour needs its half.
    fn is_paired(&self, stream: &Stream) -> bool {
        let listens = |tile: u32| stream.to.binary_search(&tile).is_ok();
        self.target.paired_exchange
            && stream.to.iter().filter(|&&to| to as usize != stream.from).count() > 1
            && self.ports[stream.from ^ 1].streams_sent == 0
            && stream.to.iter().all(|&to| self.ports[to as usize ^ 1].streams_heard == 0 || listens(to ^ 1))
    }

    fn send(&mut self, stream: &Stream) {
        let target = self.target;
        let from = Place::of(target, stream.from);
        let places = stream.to.iter().map(|&to| Place::of(target, to as usize));
        let places: SmallVec<[Place; 1]> = places.collect();
        let rate = target.exchange_bytes_per_cycle << u8::from(self.is_paired(stream));
        let mut duration = stream.bytes.div_ceil(rate);
        if places.iter().any(|to| to.chip != from.chip) {
            duration = duration.max(links::tile_cycles(target, stream.bytes));
        }
        let heard = stream.to.iter().map(|&to| self.ports[to as usize].heard_until);
        let end = heard.fold(self.ports[stream.from].sent_until, u64::max) + duration;
        self.ports[stream.from].sent_until = end;
        // The sender waits for the receiver that must start to listen soonest.
        let wait = -places
            .iter()
            .filter(|to| to.chip == from.chip)
            .map(|&to| from.lead(to, target))
            .fold(0, i64::min);
        for (&tile, &to) in stream.to.iter().zip(&places) {
            let (latency, alone) = if to.chip == from.chip {
                ((wait + from.lead(to, target)) as u64 + to.arrival(target), duration)
            } else {
                let latency = links::latency(target, from.chip, to.chip) + to.arrival(target);
                (latency, duration.max(self.loads.drained(target, from.chip, to.chip)))
            };
            let port = &mut self.ports[tile as usize];
            port.heard_until = end;
            port.nearest = Some(port.nearest.map_or(latency, |nearest| nearest.min(latency)));
            port.slowest_alone = port.slowest_alone.max(latency + alone);
        }
    }
}
