//! Gathers messages into streams: tiles that want the same words listen to one.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Which words a message carries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Words {
    pub(super) from: u32,
    pub(super) variable: u32,
    /// Its first and last positions in the variable's layout.
    pub(super) first: usize,
    pub(super) last: usize,
    pub(super) bytes: u64,
}

/// Words that one tile sends once, and any number of tiles hear.
pub(super) struct Stream {
    pub(super) words: Words,
    pub(super) to: SmallVec<[u32; 4]>,
}

impl Stream {
    pub(super) fn sender(&self) -> usize {
        self.words.from as usize
    }
}

#[derive(Default)]
pub(super) struct Streams {
    pub(super) all: Vec<Stream>,
    /// For each sender, and for even and for odd variables, the stream of the highest words so far.
    /// Most tiles are asked for their words in order, so most messages need no lookup.
    highest: Vec<[Option<u32>; 2]>,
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
        let highest = self.highest.get(words.from as usize)?[words.variable as usize % 2]? as usize;
        let found = match self.all[highest].words {
            known if known == words => highest,
            known if (known.variable, known.first) < (words.variable, words.first) => return None,
            _ => {
                self.index.extend(
                    self.all.iter().zip(0..).skip(self.indexed).map(|(stream, at)| (stream.words, at)),
                );
                self.indexed = self.all.len();
                *self.index.get(&words)?
            }
        };
        Some(&mut self.all[found]).filter(|stream| stream.to.last() != Some(&(to as u32)))
    }

    pub(super) fn start(&mut self, words: Words, to: usize) {
        self.highest.resize(self.highest.len().max(words.from as usize + 1), [None; 2]);
        let highest = &mut self.highest[words.from as usize][words.variable as usize % 2];
        let order = |words: Words| (words.variable, words.first);
        if highest.is_none_or(|known| order(self.all[known as usize].words) <= order(words)) {
            *highest = Some(self.all.len() as u32);
        }
        self.all.push(Stream { words, to: smallvec::smallvec![to as u32] });
    }
}
