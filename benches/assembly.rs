//! How much slower the core runs a branchy integer kernel than the host runs the same loop.
//!
//! The two take turns on short pieces, and each piece's fastest round counts, so that a busy machine matters little.

use std::hint::black_box;
use std::time::Instant;

use sim::asm::{Arguments, Assembly};

const ROUNDS: usize = 15;
const PIECE: usize = 500;

const DESCRIPTION: &str = r#"(
    entry: "collatz",
    workers: all,
    state: [Input(name: "x", dtype: u32, layout: span), Output(name: "steps", dtype: u32, like: "x")],
)"#;

const SOURCE: &str = "
collatz: ld32   $m0, $mvertex_base, 0
        ld32   $m1, $mvertex_base, 1
        ld32   $m2, $mvertex_base, 2
        get    $m3, $WSR
        bri    5f
1:      ld32   $m4, $m0, $m3
        zero   $m5
        bri    4f
2:      add    $m5, $m5, 1
        and    $m6, $m4, 1
        brz    $m6, 3f
        mul    $m4, $m4, 3
        add    $m4, $m4, 1
        bri    2b
3:      shr    $m4, $m4, 1
4:      cmpeq  $m6, $m4, 1
        brz    $m6, 2b
        stm32  $m5, $m2, $m3
        add    $m3, $m3, 6
5:      cmpult $m6, $m3, $m1
        brnz   $m6, 1b
        exitz  $mzero
";

fn collatz(mut x: u32) -> u32 {
    let mut steps = 0;
    while x != 1 {
        (x, steps) = (if x % 2 == 1 { x.wrapping_mul(3).wrapping_add(1) } else { x / 2 }, steps + 1);
    }
    steps
}

fn timed<T>(best: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *best = best.min(start.elapsed().as_secs_f64());
    result
}

fn main() -> Result<(), sim::asm::Error> {
    let (starts, vertex) = (Vec::from_iter(1..=20_000u32), Assembly::from_text(DESCRIPTION, SOURCE)?);
    let mut pieces = Vec::from_iter(starts.chunks(PIECE).map(|piece| (piece, [f64::MAX; 2])));
    for _ in 0..ROUNDS {
        for (piece, [native, simulated]) in &mut pieces {
            let arguments = Arguments::default().input("x", piece);
            let steps = timed(native, || Vec::from_iter(black_box(&piece).iter().copied().map(collatz)));
            assert_eq!(timed(simulated, || vertex.run(&arguments))?.output::<u32>("steps"), steps);
        }
    }
    let [native, simulated] =
        [0, 1].map(|which| 1e3 * pieces.iter().map(|(_, best)| best[which]).sum::<f64>());
    println!("native {native:.2} ms, simulated {simulated:.2} ms: {:.1} times as slow", simulated / native);
    Ok(())
}
