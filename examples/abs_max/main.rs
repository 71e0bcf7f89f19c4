//! The example of `docs/vertices.md`. It prints two listings, and writes `plain.ron` and `fast.ron`.

mod chip;
mod fast;
mod plain;

use std::error::Error;

use sim::{Bench, Target, Vertex};

fn main() -> Result<(), Box<dyn Error>> {
    let target = Target::mk2();
    measure(&target, plain::AbsMax, "plain.ron")?;
    measure(&target, fast::FastAbsMax { workers: target.workers }, "fast.ron")
}

fn measure(target: &Target, vertex: impl Vertex + Clone + 'static, path: &str) -> Result<(), Box<dyn Error>> {
    let run = Bench::new(vertex.clone()).target(target).input("data", &[1f32; 1200]).run()?;
    println!("{}{} cycles on the bench", run.listing, run.cycles);
    let profile = chip::run(target, vertex)?.profile;
    std::fs::write(path, profile.to_ron()?)?;
    println!("{} cycles on the chip, in {path}\n", profile.execution.cycles.total);
    Ok(())
}
