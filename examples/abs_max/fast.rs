use sim::prelude::*;

/// Writes the largest magnitude in `data` to `peak`, a vector a slot on every worker.
#[derive(Clone, Hash)]
pub struct FastAbsMax {
    /// The target's workers, each of which needs a word of scratch.
    pub workers: usize,
}

impl Vertex for FastAbsMax {
    fn name(&self) -> &'static str {
        "fast_abs_max"
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("data", DType::F32),
            Field::output("peak", DType::F32).len(1),
            Field::scratch("parts", DType::F32, self.workers),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let (data, peak) = (tile.input::<f32>("data"), tile.output::<f32>("peak"));
        let (parts, lanes) = (tile.output::<f32>("parts"), tile.target().lanes(DType::F32));
        tile.each_worker(|w| {
            let mine = data.slice(w.my_part(data.len(), lanes));
            let mut largest = w.constant(0.0);
            w.each(mine.chunks(w.target().max_repeat_count * lanes), |w, chunk| {
                largest = w.fold_over(chunk, largest, |op, largest, x| op.abs_max(largest, x));
            });
            let part = w.claim(parts.row(w.id(), 1));
            w.store(part, 0, largest);
        });
        tile.join(|w| {
            w.add_slots("poll the other workers", self.workers - 1);
            let (parts, peak, zero) = (w.share(parts), w.claim(peak), w.constant(0.0));
            let largest = w.fold_over(parts, zero, |op, largest, x| op.max(largest, x));
            w.store(peak, 0, largest);
        });
    }
}

#[test]
fn agrees_with_the_host_at_every_length_and_misalignment() -> sim::Result<()> {
    let data = |len| Vec::from_iter((0..len).map(|i| (i * 37 % 101) as f32 - 60.0));
    let peak = |len| data(len).into_iter().map(f32::abs).fold(0.0, f32::max);
    Bench::sweep(
        0..100,
        |len| Bench::new(FastAbsMax { workers: 6 }).input("data", &data(len)),
        |len, run| assert_eq!(run.output::<f32>("peak"), [peak(len)]),
    )
}
