//! `median_unpack`: turns the summed shares of a long row into its median and index.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::rows::row_fields;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{result_words, words_each};

/// Pointers of the fields, and the exit.
const STATE_SLOTS: usize = 4;

/// Copies `data`, the sum of what [`MedianLocate`](super::MedianLocate) wrote, to `indices` and to
/// `values` of this type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianUnpack(pub DType);

impl Vertex for MedianUnpack {
    fn name(&self) -> &'static str {
        "median_unpack"
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = row_fields(self.0, 1, 1);
        fields[0] = Field::input("data", DType::U32).len(1 + words_each(self.0));
        fields
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (data, values, index) =
            (tile.input::<u32>("data"), result_words(tile, "values", self.0), tile.output::<i32>("indices"));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let places = [index.cast()].into_iter().chain(values.chunks(1));
            for (word, place) in places.enumerate() {
                let (bits, place) = (w.load(data, word), w.claim(place));
                w.store(place, 0, bits);
            }
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_unpack",
    summary: "splits the summed words of a long row's median into its value and index",
    dtypes: &[DType::I32, DType::I64],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let value = sim::random::tensor(request.dtype, &[1], sim::random::Distribution::Normal, request.seed)?;
    let words = value.bytes().chunks(4).map(|word| u32::from_ne_bytes(word.try_into().expect("whole words")));
    let data: Vec<u32> = [7].into_iter().chain(words).collect();
    let run = request.bench(MedianUnpack(request.dtype), HostTensor::vector(&data)).run()?;
    expect(expect(run, "values", value)?, "indices", HostTensor::vector(&[7i32]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn splits_the_words() {
        super::ENTRY.sweep(&[(1, 1)]);
    }
}
