//! Gathers messages into streams: tiles that want the same words listen to one.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Route;

/// Most tiles send few streams, which are quicker to look through than to index.
const LONGEST_WALK: usize = 24;

/// Which words a message carries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Words {
    pub(super) from: u32,
    pub(super) variable: u32,
    /// Its first and last positions in the variable's layout.
    pub(super) first: usize,
    pub(super) last: usize,
    /// Tells apart sets of positions that have the same ends. It is 0 if they have no gaps.
    pub(super) gaps: u64,
    pub(super) bytes: u64,
}

/// Words that one tile sends once, and any number of tiles hear.
pub(super) struct Stream {
    pub(super) words: Words,
    pub(super) to: SmallVec<[u32; 4]>,
    /// The sender's stream before this one.
    previous: Option<u32>,
    #[cfg(test)]
    pub(super) elements: Vec<usize>,
}

impl Stream {
    pub(super) fn sender(&self) -> usize {
        self.words.from as usize
    }
}

#[derive(Default)]
pub(super) struct Streams {
    pub(super) all: Vec<Stream>,
    /// Each sender's newest stream.
    newest: Vec<Option<u32>>,
    /// The newest stream of each set of words, among the first `indexed`.
    index: FxHashMap<Words, usize>,
    indexed: usize,
}

impl Streams {
    pub(super) fn with_capacity(messages: usize) -> Self {
        Self { all: Vec::with_capacity(messages), ..Self::default() }
    }

    /// The stream that `to` could join for `words`. A tile that wants them twice needs two.
    pub(super) fn find(&mut self, words: Words, to: usize) -> Option<&mut Stream> {
        let newest = *self.newest.get(words.from as usize)?;
        let mut chain =
            std::iter::successors(newest, |&stream| self.all[stream as usize].previous).enumerate();
        let (steps, stream) = chain
            .find(|&(steps, stream)| steps == LONGEST_WALK || self.all[stream as usize].words == words)?;
        let mut found = stream as usize;
        if steps == LONGEST_WALK {
            self.index
                .extend(self.all.iter().zip(0..).skip(self.indexed).map(|(stream, at)| (stream.words, at)));
            self.indexed = self.all.len();
            found = *self.index.get(&words)?;
        }
        Some(&mut self.all[found]).filter(|stream| stream.to.last() != Some(&(to as u32)))
    }

    /// `words` are that `part` of the positions of `route`.
    #[cfg_attr(not(test), allow(unused_variables))]
    pub(super) fn start(&mut self, words: Words, to: usize, route: &Route, part: Range<usize>) {
        self.newest.resize(self.newest.len().max(words.from as usize + 1), None);
        let previous = self.newest[words.from as usize].replace(self.all.len() as u32);
        self.all.push(Stream {
            words,
            to: smallvec::smallvec![to as u32],
            previous,
            #[cfg(test)]
            elements: part.map(|n| route.held.layout.element_at(route.positions.nth(n))).collect(),
        });
    }
}
