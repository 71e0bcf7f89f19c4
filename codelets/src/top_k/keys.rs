//! `top_k_keys`: the keys among which a top-k's threshold is sought.

use sim::BenchRun;
use sim::prelude::*;

use super::Ranking;
use super::lists::fold;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::Bits;
use crate::model;

/// Pointers and lengths of the fields, and the exit.
const STATE_SLOTS: usize = 6;

/// Writes to `keys` a signed integer for each element of `data`, the least for the best. A half's has 16 bits,
/// which are the high ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TopKKeys(pub Ranking);

impl Vertex for TopKKeys {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("data", self.0.dtype).random(),
            Field::output("keys", self.0.key_type()).len_of("data", 0),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let (data, keys) =
            (Bits::input(tile, "data", self.0.dtype), Bits::output(tile, "keys", self.0.key_type()));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let (mine, maker) = (w.my_part(data.len(), 1), self.0.key_maker(w));
            let (data, keys) = (data.slice(mine.clone()), keys.slice(mine).claim(w));
            fold(w, data.len(), (), |op, ()| {
                let key = maker.next(op, data);
                key.map(|word| if self.0.dtype == DType::F16 { op.shl(word, 16) } else { word })
                    .put(op, keys);
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "top_k_keys",
    summary: "turns elements into integers that ascend from the largest (smallest: --absolute)",
    dtypes: &DType::ALL,
    has_uint_form: false,
    check,
};

/// The keys' stable sort must be the elements'.
fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (ranking, data) = (request.ranking(), request.data()?);
    let order = ranking.sorted(&data, 0..data.len());
    let run = request.bench(TopKKeys(ranking), data).run()?;
    let (keys, mut expected) = (&run.outputs["keys"], vec![0; order.len()]);
    let ascending = Ranking { smallest: true, ..ranking }.sorted(keys, 0..keys.len());
    order.into_iter().zip(ascending).for_each(|(place, key)| expected[place] = key);
    let expected = model::pick(keys, &expected);
    expect(run, "keys", expected)
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_ascend_from_the_best() {
        super::ENTRY.sweep(&[(1, 1), (7, 1), (300, 1)]);
    }
}
