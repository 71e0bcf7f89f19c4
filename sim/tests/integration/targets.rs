//! Every field of a target matters.

use sim::prelude::*;
use sim::{Execution, HostTensor, Program, Target};

use crate::rig::{Rig, decrement, spin, sum_of_squares, tiles};
use crate::support::Kernel;

/// A little of everything, each part in a step of its own.
fn tour(target: &Target) -> Result<Execution, String> {
    let mut rig = Rig::new(target);
    let (chip, last) = (target.tiles, target.total_tiles() - 1);
    let (word, block) = (rig.words("word", &[700], 1), rig.words("block", &[0], 1000));
    let many = rig.words("many", &tiles(0..64), 1);
    let floats = rig.input("floats", HostTensor::vector(&[1f32; 101]), &[0]);
    let sum = rig.variable("sum", DType::F32, &[0], 1);
    let messages = [
        (word.clone(), vec![0]),
        (word.clone(), vec![620]),
        (word.clone(), vec![1200]),
        (word.clone(), vec![chip]),
        (word, vec![last]),
        (block.clone(), vec![0]),
        (block.clone(), vec![chip]),
        (block.broadcast(4).unwrap(), tiles(2..6)),
        (many, tiles(chip..chip + 64)),
    ];
    for (number, (from, to)) in messages.iter().enumerate() {
        rig.send(from, to);
        let copy = rig.program.pop().unwrap();
        rig.program.push(copy.named(number.to_string()));
    }
    rig.execute(0, decrement(), &[("x", &block)]);
    rig.execute(0, sum_of_squares(), &[("data", &floats), ("sum", &sum)]);
    rig.execute(0, many_registers(), &[("data", &floats)]);
    let set = rig.set(0, spin(Workers::All), &[]);
    rig.program.push(Program::Execute(set).repeated(2));
    rig.run_with(Default::default()).map(|run| run.execution).map_err(|error| error.to_string())
}

fn many_registers() -> Kernel {
    Kernel::on_one(&[Field::input("data", DType::F32)], |tile| {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| {
            let (words, floats) = ([1, 2, 3, 4, 5].map(|x| w.constant(x)), [1f32; 5].map(|x| w.constant(x)));
            w.repeat(data.len(), |op| {
                words.into_iter().reduce(|a, b| op.iadd(a, b));
                floats.into_iter().reduce(|a, b| op.add(a, b));
            });
        });
    })
}

#[test]
fn changing_any_field_moves_some_result() {
    let base = Target { chips: 4, ..Target::named("mk1").unwrap() };
    let before = tour(&base);
    assert!(before.is_ok(), "{before:?}");
    for &field in Target::FIELDS.iter().filter(|&&field| field != "interleaved_bytes") {
        let doubled = || (2.0 * base.get(field).unwrap().parse::<f64>().unwrap()).to_string();
        let value = match field {
            "paired_exchange" => "false".to_owned(),
            // Limits show when they are too low.
            "main_registers" | "aux_registers" => "4".to_owned(),
            "max_repeat_count" => "15".to_owned(),
            "max_repeat_body" => "1".to_owned(),
            "tile_bytes" => "4096".to_owned(),
            "exchange_hidden_cycles" => "0".to_owned(),
            "worker_join_cycles" => "100".to_owned(),
            _ => doubled(),
        };
        let mut changed = base.clone();
        changed.set(field, &value).unwrap();
        assert!(tour(&changed) != before, "{field} = {value} changes nothing");
    }
}

#[test]
fn every_figure_of_a_built_in_target_has_a_source() {
    for name in Target::names() {
        Target::named(name).unwrap().check().unwrap();
        for field in Target::FIELDS {
            let source = Target::source(name).unwrap();
            let line = source.lines().find(|line| line.trim().starts_with(&format!("{field}:"))).unwrap();
            assert!(line.contains("// "), "{name}: {line}");
        }
    }
}
