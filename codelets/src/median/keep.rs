//! `median_keep`: lists the few elements of one tile's part of a long row that can still be the median.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::board::{Board, my_piece, sum};
use super::counting::{Column, Order};
use super::radix::{BITS_BEFORE_KEEPING, Digit, Table};
use super::rows::STATE_SLOTS;
use super::state::State;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::Bits;
use crate::number::Number;

/// A worker checks that its list has room after this many elements, so that it need not for each.
const BLOCK: usize = 256;

/// Some elements, and then how many there are. A list that is full may have left some out.
pub(super) struct Kept<A = sim::Read> {
    pub(super) elements: Bits<A>,
    len: Span<u32, A>,
}

impl<A> Clone for Kept<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Kept<A> {}

impl<A> Kept<A> {
    pub(super) fn new(words: Span<u32, A>, order: Order) -> Self {
        let last = words.len() - 1;
        Self { elements: Bits::in_words(words.slice(..last), order.dtype), len: words.slice(last..) }
    }
}

impl Kept {
    pub(super) fn words(order: Order, room: usize) -> usize {
        room * order.key_words() + 1
    }

    pub(super) fn len(self, w: &mut Worker) -> Reg<u32> {
        w.load(self.len, 0)
    }

    pub(super) fn has_all(self, w: &mut Worker) -> Reg<u32> {
        let len = self.len(w);
        w.ult(len, self.elements.len() as u32)
    }
}

/// Writes to `kept` the elements of `data` that match `state`, which is settled down to `next`. It takes types of 32 and
/// 64 bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianKeep {
    /// The type and the arithmetic.
    pub order: Order,
    /// The first digit that is not settled, which is in the high key.
    pub next: Digit,
    /// The most elements that the list holds.
    pub room: usize,
    /// The target's workers.
    pub workers: usize,
}

impl MedianKeep {
    /// Words in `kept`.
    pub fn width(&self) -> usize {
        Kept::words(self.order, self.room)
    }

    fn own_words(&self) -> usize {
        (self.room + BLOCK) * self.order.key_words()
    }
}

impl Vertex for MedianKeep {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = vec![
            Field::input("data", self.order.dtype).random(),
            State::field(self.order),
            Field::output("kept", DType::U32).len(self.width()),
            Field::scratch("lists", DType::U32, self.workers * self.own_words()),
        ];
        fields.extend(Board::fields(self.workers));
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let Self { order, next, room, .. } = *self;
        let (row, state) = (Column::new(order, Bits::input(tile, "data", order.dtype)), State::new(tile));
        let (words, lists, mut board) =
            (tile.output::<u32>("kept"), tile.output::<u32>("lists"), Board::new(tile));
        let own_list =
            |w: &mut Worker| Bits::in_words(w.claim(lists.row(w.id(), self.own_words())), order.dtype);
        board.round(tile, |w, board| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            // Every word of an output must be written.
            let mine = w.my_part(words.len(), w.target().lanes(DType::F32));
            Table { bins: w.claim(words.slice(mine)), in_floats: false }.clear(w);
            let (data, keys, list, mut end) =
                (my_piece(w, row).data, state.keys(w), own_list(w), w.constant(0));
            let keep = next.keeper(w, (order, &keys));
            w.each((0..data.len()).step_by(BLOCK), |w, start| {
                end = keep(w, data.slice(start..data.len().min(start + BLOCK)), list, end);
                end = w.imin(end, room as u32);
            });
            board.post(w, &[end]);
        });
        board.round(tile, |w, board| {
            let (kept, lens, list) = (Kept::new(words, order), board.posted(w, 0), own_list(w));
            let (start, len) = (sum(w, lens.slice(..w.id())), w.load(lens, w.id()));
            let end = w.iadd(start, len);
            if w.id() + 1 == w.count() {
                let total = w.claim(kept.len);
                w.store(total, 0, end);
            }
            let (fits, is_long) = (w.ult(end, room as u32), room > w.target().max_repeat_count);
            w.when(fits, (), |w, ()| {
                let mut place = |span| {
                    let span = w.slice_at(span, start, len);
                    w.claim(span)
                };
                let out = match kept.elements {
                    Bits::Pairs { low, high } => Bits::Pairs { low: place(low), high: place(high) },
                    Bits::Words(words) => Bits::Words(place(words)),
                    Bits::Halves(_) => unreachable!("halves are settled before any are kept"),
                };
                w.repeat(len, |op| {
                    if is_long {
                        op.long();
                    }
                    Number::next(op, list).put(op, out);
                });
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_keep",
    summary: "lists the elements that match the settled bits of a key: the top 16 of the first element, here",
    dtypes: &[DType::I32, DType::I64],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (order, data, room) = (request.order(), request.data()?, request.row_len()?.min(BLOCK) + 1);
    let words = data.bytes().chunks(4).map(|word| u32::from_ne_bytes(word.try_into().expect("whole words")));
    let words = Vec::from_iter(words);
    let open = 32 - BITS_BEFORE_KEEPING;
    let top = |element: &[u32]| element[element.len() - 1] >> open << open;
    let mut state = vec![0; order.state_words()];
    state[0] = top(&words[..order.key_words()]);
    let matches = words.chunks(order.key_words()).filter(|element| top(element) == state[0]);
    let mut expected = Vec::from_iter(matches.flatten().copied());
    let len = expected.len() / order.key_words();
    expected.resize(room * order.key_words(), 0);
    expected.push(len as u32);
    let next = Digit { word: 0, shift: 0, bits: open };
    let vertex = MedianKeep { order, next, room, workers: request.target.workers };
    expect(request.bench(vertex, data).input("state", &state).run()?, "kept", HostTensor::vector(&expected))
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_the_matches() {
        super::ENTRY.sweep(&[(1, 1), (7, 1), (100_000, 1)]);
    }
}
