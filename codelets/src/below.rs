//! Counting the floats of a span that are below a pivot, in vectors. Counts are whole `f32`s.

use sim::Readable;
use sim::prelude::*;

/// A half is at most 2^11 times the gap to the one below it, so a sum of this many is exact in an `f32`.
pub const LONGEST_CLAMPED: usize = 1 << 13;

/// Wide sums save half a slot a vector, and have more accumulators to read and an odd trip to test for.
const FEWEST_WIDE_VECTORS: usize = 20;

/// A half is 2^10 to 2^11 times the gap below it, so this fraction of it rounds to one gap.
const ABOUT_A_GAP: f32 = 5.0 / 8192.0;

/// A pivot, and the half just below it. Clamping to them leaves one of two values, so a sum gives the count of each.
#[derive(Clone, Copy)]
pub struct Neighbours {
    /// The greatest half that is below the pivot.
    pub lower: Reg<f16>,
    /// The pivot.
    pub pivot: Reg<f16>,
}

impl Neighbours {
    /// Finds the half below `pivot`, in 7 slots.
    pub fn of(w: &mut Worker, pivot: Reg<f16>) -> Self {
        let (wide, fraction) = (w.widen(pivot), w.constant(ABOUT_A_GAP));
        let (gap, least_gap) = (w.mul(wide, fraction), w.constant(f16::from_bits(1).to_f32()));
        let gap = w.abs_max(gap, least_gap);
        let lower = w.sub(wide, gap);
        Self { lower: w.narrow(lower), pivot }
    }

    /// Adds each clamped element, or magnitude, to the accumulators, at 1.5 slots a vector or 2.5 for magnitudes.
    /// `data` must fit one repeat.
    pub fn accumulate(self, w: &mut Worker, data: Span<f16, impl Readable>, absolute: bool) {
        w.repeat_over(data, |op, x| {
            let x = if absolute { op.abs(x) } else { x };
            let clamped = op.clamp(x, self.lower, self.pivot);
            op.accumulate_wide(clamped);
        });
    }

    /// Takes the sum of the `len` elements that were [accumulated](Self::accumulate), at most [`LONGEST_CLAMPED`],
    /// and gives how many were below the pivot.
    ///
    /// It is NaN if any element was, or if the pivot or the half below it is not finite.
    pub fn take_count(self, w: &mut Worker, len: Reg<f32>) -> Reg<f32> {
        let (sum, pivot, lower) = (w.take_sum(), w.widen(self.pivot), w.widen(self.lower));
        let (if_none, gap) = (w.mul(len, pivot), w.sub(pivot, lower));
        let shortfall = w.sub(if_none, sum);
        w.div(shortfall, gap)
    }

    /// [`accumulate`](Self::accumulate) and [`take_count`](Self::take_count), for any fixed length.
    pub fn count(self, w: &mut Worker, data: Span<f16, impl Readable>, absolute: bool) -> Reg<f32> {
        let longest = LONGEST_CLAMPED.min(longest_repeat::<f16>(w));
        let count_of = |w: &mut Worker, piece: Span<f16, _>| {
            self.accumulate(w, piece, absolute);
            let len = w.constant(piece.len() as f32);
            self.take_count(w, len)
        };
        if data.len() <= longest {
            return count_of(w, data);
        }
        let mut total = w.constant(0.0);
        w.each(data.chunks(longest), |w, piece| {
            let count = count_of(w, piece);
            total = w.add(total, count);
        });
        total
    }
}

/// The most elements that a vector loop can take.
pub(crate) fn longest_repeat<T: Float>(w: &Worker) -> usize {
    w.target().max_repeat_count * w.target().lanes(T::DTYPE)
}

/// How many elements, or magnitudes, are below `pivot`, by comparing: 2.5 slots a vector, or 3.5 for magnitudes.
/// It takes any pivot. A NaN is not below it, and sets the invalid flag.
pub fn compare_below<T: Float>(
    w: &mut Worker,
    data: Span<T, impl Readable>,
    pivot: Reg<T>,
    absolute: bool,
) -> Reg<f32> {
    let one = w.constant(T::from_f32(1.0));
    sum_over(w, data, |op, x| {
        let x = if absolute { op.abs(x) } else { x };
        let is_below = op.less_than(x, pivot);
        op.and(is_below, one)
    })
}

/// The sum of what `term` gives for each element.
pub(crate) fn sum_over<T: Float>(
    w: &mut Worker,
    data: Span<T, impl Readable>,
    term: impl Fn(&mut VectorBody<T>, Reg<T>) -> Reg<T> + Sync,
) -> Reg<f32> {
    let is_wide = data.len() >= FEWEST_WIDE_VECTORS * w.target().lanes(T::DTYPE);
    let count = |w: &mut Worker, piece| {
        w.repeat_over::<T>(piece, |op, x| {
            let term = term(op, x);
            if is_wide { op.accumulate_wide(term) } else { op.accumulate(term) }
        })
    };
    match longest_repeat::<T>(w) {
        longest if data.len() <= longest => count(w, data),
        longest => w.each(data.chunks(longest), count),
    }
    w.take_sum()
}

/// How many halves, or magnitudes, are below any `pivot`. A NaN is not. It clamps, and compares only if that fails.
pub fn halves_below(
    w: &mut Worker,
    data: Span<f16, impl Readable>,
    pivot: Reg<f16>,
    absolute: bool,
) -> Reg<f32> {
    let count = Neighbours::of(w, pivot).count(w, data, absolute);
    let has_failed = w.not_equal(count, count);
    let has_failed = w.to_main(has_failed);
    w.when(has_failed, count, |w, _| compare_below(w, data, pivot, absolute))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts `data` below each of `pivots`: by clamping alone, and then with the fallback.
    #[derive(Clone, Hash)]
    struct Below {
        absolute: bool,
    }

    impl Vertex for Below {
        fn name(&self) -> &'static str {
            "below"
        }

        fn fields(&self) -> Vec<Field> {
            let output = |name| Field::output(name, DType::F32).len_of("pivots", 0);
            let input = |name| Field::input(name, DType::F16);
            vec![input("data"), input("pivots"), output("clamped"), output("counts")]
        }

        fn workers(&self) -> Workers {
            Workers::One
        }

        fn run(&self, tile: &mut Tile) {
            let [data, pivots] = ["data", "pivots"].map(|name| tile.input::<f16>(name));
            let outputs = ["clamped", "counts"].map(|name| tile.output::<f32>(name));
            tile.each_worker(|w| {
                let [clamped, counts] = outputs.map(|output| w.claim(output));
                w.each(0..pivots.len(), |w, at| {
                    let pivot = w.load(pivots, at);
                    let count = Neighbours::of(w, pivot).count(w, data, self.absolute);
                    w.store(clamped, at, count);
                    let count = halves_below(w, data, pivot, self.absolute);
                    w.store(counts, at, count);
                });
            });
        }
    }

    fn check(data: &[f16], pivots: &[f16], absolute: bool) {
        let run = Bench::new(Below { absolute }).input("data", data).input("pivots", pivots);
        let run = run.offset("data", 1).run().unwrap();
        let value = |x: &f16| if absolute { x.to_f32().abs() } else { x.to_f32() };
        for (at, pivot) in pivots.iter().enumerate() {
            let expected = data.iter().filter(|x| value(x) < pivot.to_f32()).count() as f32;
            let fails = !pivot.is_finite() || *pivot == f16::MIN || data.iter().any(|x| x.is_nan());
            let clamped = run.output::<f32>("clamped")[at];
            assert!(if fails { clamped.is_nan() } else { clamped == expected }, "{pivot}: {clamped}");
            assert_eq!(run.output::<f32>("counts")[at], expected, "{pivot}");
        }
    }

    #[test]
    fn counts_round_each_power_of_two_and_the_ends() {
        let near = |top: u16| [0, 1, 2, 511, 1022, 1023].map(|low| f16::from_bits(top << 10 | low));
        let pivots = Vec::from_iter((0..64).flat_map(near));
        let numbers = Vec::from_iter(pivots.iter().copied().filter(|x| !x.is_nan()));
        for absolute in [false, true] {
            check(&numbers, &pivots, absolute);
            check(&pivots, &pivots, absolute);
        }
    }

    #[test]
    fn is_exact_for_the_longest_sums() {
        let data = Vec::from_iter((0..20_001).map(|at| f16::from_f32(if at % 7 == 0 { -9.0 } else { 9.0 })));
        check(&data, &[2.0, 1.999, -1.999, -2.0, 0.0].map(f16::from_f32), false);
    }
}
