use sim::prelude::*;

/// Writes the largest magnitude in `data` to `peak`.
#[derive(Clone, Hash)]
pub struct AbsMax;

impl Vertex for AbsMax {
    fn name(&self) -> &'static str {
        "abs_max"
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("data", DType::F32), Field::output("peak", DType::F32).len(1)]
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (data, peak) = (tile.input::<f32>("data"), tile.output::<f32>("peak"));
        tile.each_worker(|w| {
            let mut largest = w.constant(0.0);
            w.each(0..data.len(), |w, i| {
                let x = w.load(data, i);
                largest = w.abs_max(largest, x);
            });
            let peak = w.claim(peak);
            w.store(peak, 0, largest);
        });
    }
}

#[test]
fn takes_three_slots_an_element() -> sim::Result<()> {
    let run = Bench::new(AbsMax).input("data", &[1f32, -7.0, 3.0, 5.0]).run()?;
    assert_eq!(run.output::<f32>("peak"), [7.0]);
    assert_eq!(run.worker_slots, [1 + 4 * 3 + 1]);
    assert_eq!(run.cycles, 14 * 6);
    Ok(())
}
