//! Layers of a network, written with the chip's own instructions.

use sim::prelude::*;

use crate::support::Kernel;

fn agrees<T: Float + Into<f64>>(run: fn(&mut Tile), tolerance: f64, model: fn(&[f64]) -> Vec<f64>) {
    let fields =
        [Field::input("x", T::DTYPE).aligned(), Field::output("y", T::DTYPE).len_of("x", 0).aligned()];
    let x = |len| Vec::from_iter((0..len).map(|at| T::from_f32((at * 37 % 101) as f32 / 16.0 - 2.0)));
    let check = |len, run: &sim::BenchRun| {
        let expected = model(&Vec::from_iter(x(len).into_iter().map(T::into)));
        for (&found, expected) in run.output::<T>("y").iter().zip(expected) {
            assert!((found.into() - expected).abs() <= tolerance, "{expected} at length {len}");
        }
    };
    Bench::sweep([2, 7, 64, 301], |len| Bench::new(Kernel::on_one(&fields, run)).input("x", &x(len)), check)
        .unwrap();
}

#[test]
fn a_softmax() {
    let softmax = |tile: &mut Tile| {
        let (x, y) = (tile.input::<f32>("x"), tile.output::<f32>("y"));
        tile.each_worker(|w| {
            let (y, lowest) = (w.claim(y), w.constant(f32::NEG_INFINITY));
            let largest = w.fold_over(x, lowest, |op, largest, x| op.max(largest, x));
            w.repeat_over(x, |op, x| {
                let shifted = op.sub(x, largest);
                let weight = op.exp(shifted);
                op.accumulate(weight);
                op.store(y, weight);
            });
            let sum = w.take_sum();
            let scale = w.reciprocal(sum);
            w.repeat_over(y, |op, weight| {
                let share = op.mul(weight, scale);
                op.store(y, share);
            });
        });
    };
    agrees::<f32>(softmax, 1e-6, |x| {
        x.iter().map(|one| one.exp() / x.iter().map(|x| x.exp()).sum::<f64>()).collect()
    });
}

#[test]
fn a_layer_norm() {
    let layer_norm = |tile: &mut Tile| {
        let (x, y) = (tile.input::<f16>("x"), tile.output::<f16>("y"));
        tile.each_worker(|w| {
            let (y, len) = (w.claim(y), w.constant(x.len() as f32));
            w.repeat_over(x, |op, x| op.accumulate_wide(x));
            let sum = w.take_sum();
            w.repeat_over(x, |op, x| op.accumulate_squares(x));
            let squares = w.take_sum();
            let (mean, mean_square) = (w.div(sum, len), w.div(squares, len));
            let squared_mean = w.mul(mean, mean);
            let variance = w.sub(mean_square, squared_mean);
            let scale = w.reciprocal_sqrt(variance);
            let (mean, scale) = (w.narrow(mean), w.narrow(scale));
            w.repeat_over(x, |op, x| {
                let centred = op.sub(x, mean);
                let normal = op.mul(centred, scale);
                op.store(y, normal);
            });
        });
    };
    agrees::<f16>(layer_norm, 4e-3, |x| {
        let mean = x.iter().sum::<f64>() / x.len() as f64;
        let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
        x.iter().map(|x| (x - mean) / variance.sqrt()).collect()
    });
}
