//! The list of a view's pieces. A long concatenation is listed only when something looks at it, so a chain of them
//! takes time and memory in proportion to its length.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::block::Block;

/// A concatenation of no more pieces than this is listed at once.
const FEW: usize = 16;

/// Some elements of one variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Piece {
    pub(crate) variable: usize,
    pub(crate) block: Block,
    /// Elements in the tensor up to the end of this piece.
    pub(crate) end: usize,
}

pub(crate) type List = SmallVec<[Piece; 1]>;

#[derive(Clone)]
pub(crate) enum Pieces {
    Listed(List),
    Joined(Arc<Joined>),
}

/// A row of each part in turn, for each of `rows`.
pub(crate) struct Joined {
    /// None is empty. Those that are not yet listed have the same number of rows.
    parts: Vec<Pieces>,
    rows: usize,
    len: usize,
    most_pieces: usize,
    list: OnceLock<List>,
}

impl Pieces {
    /// `None` if that would be more than `limit` pieces.
    pub(super) fn join<'p>(parts: impl Iterator<Item = &'p Self>, rows: usize, limit: usize) -> Option<Self> {
        let parts = Vec::from_iter(parts.filter(|part| part.elements() > 0).cloned());
        let bound = |part: &Self| match part.unlisted() {
            Some(joined) if joined.rows == rows => joined.most_pieces,
            _ => part.len().max(rows),
        };
        let mut most_pieces = parts.iter().map(bound).sum();
        if most_pieces > limit {
            most_pieces = parts.iter().map(|part| part.len().max(rows)).sum();
        }
        let len = parts.iter().map(Self::elements).sum();
        let joined = Joined { parts, rows, len, most_pieces, list: OnceLock::new() };
        match most_pieces {
            ..=FEW => Some(Self::Listed(joined.list())),
            _ => (most_pieces <= limit).then(|| Self::Joined(Arc::new(joined))),
        }
    }

    #[inline]
    pub(super) fn elements(&self) -> usize {
        match self {
            Self::Listed(list) => list.last().map_or(0, |piece| piece.end),
            Self::Joined(joined) => joined.len,
        }
    }

    #[inline]
    pub(super) fn list_mut(&mut self) -> &mut List {
        match self {
            Self::Listed(list) => list,
            Self::Joined(_) => {
                *self = Self::Listed(self.iter().cloned().collect());
                self.list_mut()
            }
        }
    }

    fn unlisted(&self) -> Option<&Joined> {
        match self {
            Self::Joined(joined) if joined.list.get().is_none() => Some(joined),
            _ => None,
        }
    }

    /// Emits the blocks at consecutive positions. It takes most pieces as they are.
    #[inline]
    pub(crate) fn select_range(&self, range: Range<usize>, emit: &mut impl FnMut(usize, &Block)) {
        for Piece { variable, block, end } in &self[self.partition_point(|piece| piece.end <= range.start)..]
        {
            let start = end - block.len();
            if start >= range.end {
                break;
            } else if range.start <= start && *end <= range.end {
                emit(*variable, block);
            } else {
                let within = range.start.saturating_sub(start)..range.end.min(*end) - start;
                block.select(&Block::range(within), &mut |part| emit(*variable, &part));
            }
        }
    }
}

/// Appends a block, to the last piece if it continues that.
#[inline]
pub(super) fn push(list: &mut List, variable: usize, block: Block) {
    let end = list.last().map_or(0, |piece| piece.end) + block.len();
    if let Some(last) = list.last_mut()
        && last.variable == variable
        && last.block.absorb(&block)
    {
        last.end = end;
    } else {
        list.push(Piece { variable, block, end });
    }
}

impl Joined {
    fn list(&self) -> List {
        let (mut leaves, mut unseen) = (Vec::new(), Vec::from_iter(self.parts.iter().rev()));
        while let Some(part) = unseen.pop() {
            match part.unlisted() {
                Some(joined) => unseen.extend(joined.parts.iter().rev()),
                None => leaves.push((part, part.elements() / self.rows)),
            }
        }
        let mut list = List::new();
        for row in 0..self.rows {
            for &(part, len) in &leaves {
                part.select_range(row * len..(row + 1) * len, &mut |variable, block| {
                    push(&mut list, variable, block.clone())
                });
            }
        }
        list
    }
}

/// The derived one would recurse once for each link of a chain.
impl Drop for Joined {
    fn drop(&mut self) {
        while let Some(part) = self.parts.pop() {
            if let Pieces::Joined(joined) = part
                && let Some(mut joined) = Arc::into_inner(joined)
            {
                self.parts.append(&mut joined.parts);
            }
        }
    }
}

impl Deref for Pieces {
    type Target = [Piece];

    #[inline]
    fn deref(&self) -> &[Piece] {
        match self {
            Self::Listed(list) => list,
            Self::Joined(joined) => joined.list.get_or_init(|| joined.list()),
        }
    }
}

impl<'p> IntoIterator for &'p Pieces {
    type Item = &'p Piece;
    type IntoIter = std::slice::Iter<'p, Piece>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for Pieces {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Pieces {}

impl Hash for Pieces {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Pieces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
