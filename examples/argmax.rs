//! Builds a graph, runs an argmax and reads its profile.

use popops::{ArgOptions, Builder, Mapping};
use sim::{DType, HostTensor, Target};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut b = Builder::new(&Target::mk2())?;
    let logits = b.input("logits", DType::F32, &[2, 3], &Mapping::Linear)?;
    let best = b.arg_extreme("best", &logits, &ArgOptions { axis: Some(1), ..Default::default() })?;
    b.output("tokens", &best.indices);

    let outcome = b.run(&[("logits", HostTensor::new(&[2, 3], &[1f32, 9.0, 2.0, 4.0, 3.0, 8.0])?)])?;
    assert_eq!(outcome.outputs["tokens"].values::<i32>(), Some(&[1, 2][..]));

    let execution = &outcome.profile.execution;
    println!("{} cycles, {} bytes a tile at most", execution.cycles.total, execution.memory.peak_tile_bytes);
    for step in &execution.steps {
        println!("{:?} {}: {} cycles", step.kind, step.name, step.cycles);
    }
    Ok(())
}
