//! The standard exchange patterns, as programs that move real bytes and check them.

use sim::random::{self, Distribution};
use sim::{DType, HostTensor, Program, RunOptions, Target, Tensor};

pub use crate::error::TrafficError;
use crate::error::{TRAFFIC_BYTES, TRAFFIC_MESSAGES};
use crate::mapping::row_on_each;
use crate::profile::Profile;
use crate::{Builder, Error, Result};

const WORD: usize = 4;

/// Who sends what to whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Each sender sends one message to a receiver of its own.
    Permutation,
    /// One sender sends the same message to every receiver.
    Broadcast,
    /// Every sender sends a message to one receiver.
    Gather,
    /// One sender sends a different message to each receiver.
    Scatter,
    /// Every sender sends a different message to each receiver.
    AllToAll,
}

/// A pattern among given tiles.
#[derive(Clone, Debug)]
pub struct Traffic {
    pub(crate) pattern: Pattern,
    pub(crate) senders: Vec<usize>,
    pub(crate) receivers: Vec<usize>,
    pub(crate) bytes: usize,
}

impl Traffic {
    /// Messages of `bytes` among tiles `0..count`, with tile 0 as the root. A root with a count of 1 would
    /// have only itself, so it takes tile 1. A permutation draws its tiles from the whole machine by `seed`.
    pub fn new(target: &Target, pattern: Pattern, count: usize, bytes: usize, seed: u64) -> Result<Self> {
        let tiles = target.total_tiles();
        if !(1..=tiles).contains(&count) {
            return Err(TrafficError::Count { count, tiles }.into());
        }
        let group: Vec<usize> = if count == 1 { vec![1 % tiles] } else { (0..count).collect() };
        let (senders, receivers) = match pattern {
            Pattern::Permutation => random_pairs(tiles, seed)?.into_iter().take(count).unzip(),
            Pattern::Broadcast | Pattern::Scatter => (vec![0], group),
            Pattern::Gather => (group, vec![0]),
            Pattern::AllToAll => ((0..count).collect(), (0..count).collect()),
        };
        Ok(Self { pattern, senders, receivers, bytes })
    }

    /// How many messages arrive.
    pub fn messages(&self) -> usize {
        self.receivers.len() * self.messages_heard()
    }

    /// The bytes that arrive, not counting what pads each message to whole words.
    pub fn delivered_bytes(&self) -> usize {
        self.messages() * self.bytes
    }

    /// Runs the pattern on data drawn by `seed`, and checks every word that arrives.
    pub fn run(&self, target: &Target, seed: u64, options: RunOptions) -> Result<Profile> {
        let builder = self.build(target)?;
        let executable = builder.compile(options)?;
        let sent = random::tensor(DType::U32, &self.sent_shape(), Distribution::Uniform, seed)?;
        let outcome = executable.run(&[("sent", sent.clone())])?;
        self.check(&sent, &outcome.outputs["received"])?;
        Ok(outcome.profile)
    }

    /// The program: from the host to `sent`, one copy to `received`, and back to the host.
    pub(crate) fn build(&self, target: &Target) -> Result<Builder> {
        let (messages, bytes) = (self.messages(), self.bytes);
        if bytes == 0 {
            return Err(TrafficError::Empty.into());
        } else if messages > TRAFFIC_MESSAGES {
            return Err(TrafficError::TooMany(messages).into());
        } else if messages.saturating_mul(bytes) > TRAFFIC_BYTES {
            return Err(TrafficError::TooLarge { messages, bytes }.into());
        }
        let mut builder = Builder::new(target)?;
        if !bytes.is_multiple_of(WORD) {
            let padded = self.words() * WORD;
            builder.warn(format!("the exchange moves whole words, so {bytes} bytes travel as {padded}"));
        }
        let mut on_tiles = |name, tiles: &[usize], shape: [usize; 3]| -> Result<Tensor> {
            let mapping = row_on_each(tiles.iter().copied(), shape[1] * shape[2]);
            Ok(builder.graph.add_mapped(name, DType::U32, &shape, mapping)?)
        };
        let sent = on_tiles("sent", &self.senders, self.sent_shape())?;
        let shape = [self.receivers.len(), self.messages_heard(), self.words()];
        let received = on_tiles("received", &self.receivers, shape)?;
        let as_received = match self.pattern {
            Pattern::Permutation => sent.clone(),
            Pattern::Broadcast => sent.broadcast(self.receivers.len())?,
            Pattern::Gather | Pattern::Scatter | Pattern::AllToAll => sent.transpose(&[1, 0, 2])?,
        };
        builder.push(Program::from_host("sent", &sent));
        builder.push(Program::copy(&as_received, &received).named("exchange"));
        builder.output("received", &received);
        Ok(builder)
    }

    fn words(&self) -> usize {
        self.bytes.div_ceil(WORD)
    }

    fn messages_heard(&self) -> usize {
        if self.pattern == Pattern::Permutation { 1 } else { self.senders.len() }
    }

    /// Senders, the messages of each, and words.
    fn sent_shape(&self) -> [usize; 3] {
        let is_one = matches!(self.pattern, Pattern::Permutation | Pattern::Broadcast);
        [self.senders.len(), if is_one { 1 } else { self.receivers.len() }, self.words()]
    }

    fn check(&self, sent: &HostTensor, received: &HostTensor) -> Result<()> {
        let (size, senders) = (self.words() * WORD, self.senders.len());
        let source = |message: usize| match self.pattern {
            Pattern::Permutation => message,
            Pattern::Broadcast => 0,
            _ => message % senders * self.receivers.len() + message / senders,
        };
        let (sent, mut received) = (sent.bytes(), received.bytes().chunks(size).enumerate());
        match received.find(|&(message, bytes)| *bytes != sent[source(message) * size..][..size]) {
            Some((message, _)) => Err(Error::from(TrafficError::Garbled(message))),
            None => Ok(()),
        }
    }
}

/// Every tile once as a sender and once as a receiver, never of its own message unless it is alone.
pub(crate) fn random_pairs(tiles: usize, seed: u64) -> Result<Vec<(usize, usize)>> {
    let keys = random::tensor(DType::U64, &[2, tiles], Distribution::Uniform, seed)?;
    let keys = keys.values::<u64>().expect("drawn as u64");
    let [senders, mut receivers] = [0, tiles].map(|first| {
        let mut order: Vec<usize> = (0..tiles).collect();
        order.sort_by_key(|&tile| keys[first + tile]);
        order
    });
    for (at, &sender) in senders.iter().enumerate() {
        if receivers[at] == sender {
            receivers.swap(at, (at + 1) % tiles);
        }
    }
    Ok(senders.into_iter().zip(receivers).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_delivers_and_agrees_with_its_estimate() {
        use Pattern::{AllToAll, Broadcast, Gather, Permutation, Scatter};
        let two_chips = Target { chips: 2, ..Target::mk2().with_tiles(40) };
        for target in [Target::mk2().with_tiles(1), Target::mk2().with_tiles(7), two_chips] {
            for pattern in [Permutation, Broadcast, Gather, Scatter, AllToAll] {
                for (count, bytes) in [(1, 1), (target.total_tiles(), 6), (target.total_tiles(), 2000)] {
                    let traffic = Traffic::new(&target, pattern, count, bytes, 3).unwrap();
                    let run = traffic.run(&target, 3, RunOptions::default()).unwrap();
                    let builder = traffic.build(&target).unwrap();
                    let estimate = builder.compile(RunOptions::default()).unwrap().estimate().unwrap();
                    assert_eq!(run.execution, estimate.execution, "{pattern:?} {count} {bytes}");
                }
            }
        }
    }

    #[test]
    fn the_check_sees_a_message_in_the_wrong_place() {
        let traffic = Traffic::new(&Target::mk2(), Pattern::AllToAll, 2, 4, 0).unwrap();
        let sent = HostTensor::vector(&[1u32, 2, 3, 4]);
        assert!(traffic.check(&sent, &HostTensor::vector(&[1u32, 3, 2, 4])).is_ok());
        assert!(traffic.check(&sent, &sent).unwrap_err().to_string().contains("message 1"));
    }

    #[test]
    fn no_tile_is_paired_with_itself() {
        for seed in 0..50 {
            let pairs = random_pairs(2 + seed as usize % 4, seed).unwrap();
            assert!(pairs.iter().all(|(sender, receiver)| sender != receiver), "{pairs:?}");
        }
    }
}
