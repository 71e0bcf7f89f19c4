//! Checks the compiler's schedules and placements on generated programs.
//!
//! The host moves bytes without consulting either, so no answer would show that one was wrong. The checks know a
//! program only as plain lists of elements and tiles, and call nothing of the compiler's.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Compiled, Effect, Scope, compile};
use crate::timing::exchange::Sent;
use crate::{
    DType, Engine, Field, Graph, Part, Program, RunOptions, Series, StepKind, Target, Tile, TileMapping,
    Vertex,
};

/// A block of memory, at the same addresses on some tiles.
#[derive(Clone, Debug)]
pub(crate) struct Placed {
    pub(crate) name: String,
    pub(crate) tiles: Vec<usize>,
    pub(crate) steps: RangeInclusive<usize>,
    pub(crate) bytes: Range<u64>,
}

#[derive(Clone, Hash)]
struct Idle(DType, bool);

impl Vertex for Idle {
    fn name(&self) -> &'static str {
        "idle"
    }

    fn fields(&self) -> Vec<Field> {
        let data = Field::input("data", self.0);
        vec![if self.1 { data.aligned() } else { data }, Field::in_out("result", DType::U32)]
    }

    fn run(&self, _: &mut Tile) {}
}

/// Each tile in turn has `grain` elements, either once or round and round.
#[derive(Clone, Debug)]
struct Spread {
    is_cyclic: bool,
    grain: usize,
}

/// A compute set. Each of `used` tiles has `each` members. Member `m` reads `rows` runs of `len` elements that are
/// `pitch` apart, from `m * step` on, and updates word `m` of a variable of the set's own.
#[derive(Clone, Debug)]
struct Stage {
    dtype: DType,
    aligned: bool,
    spreads: [Spread; 2],
    used: usize,
    each: usize,
    step: usize,
    len: usize,
    rows: usize,
    pitch: usize,
}

impl Spread {
    fn owner(&self, element: usize, len: usize, tiles: usize) -> usize {
        if self.is_cyclic {
            element / self.grain % tiles
        } else {
            element / len.div_ceil(tiles).max(self.grain)
        }
    }

    fn mapping(&self, len: usize, tiles: usize) -> TileMapping {
        match self.is_cyclic {
            true => TileMapping::cyclic(len, self.grain, tiles).unwrap(),
            false => TileMapping::ranges((0..len).map(|at| (at..at + 1, self.owner(at, len, tiles)))),
        }
    }
}

impl Stage {
    fn members(&self) -> usize {
        self.used * self.each
    }

    fn tile(&self, member: usize, tiles: usize) -> usize {
        tiles - 1 - member / self.each % tiles
    }

    /// The elements of each of its two variables that a member has.
    fn elements(&self, member: usize) -> [Vec<usize>; 2] {
        let row = |row| (0..self.len).map(move |at| member * self.step + row * self.pitch + at);
        [(0..self.rows).flat_map(row).collect(), vec![member]]
    }

    fn lens(&self) -> [usize; 2] {
        [self.members() * self.step + self.rows * self.pitch, self.members()]
    }
}

/// All inputs arrive first, and all results leave last. The stages between run so many `trips`.
fn build(target: &Target, stages: &[Stage], trips: u64, as_arrays: bool) -> (Graph, Program) {
    let (mut graph, tiles) = (Graph::new(target).unwrap(), target.total_tiles());
    let [mut before, mut work, mut after] = [const { Vec::new() }; 3];
    for (number, stage) in stages.iter().enumerate() {
        let [data, result] = [(0, stage.dtype), (1, DType::U32)].map(|(at, dtype)| {
            let len = stage.lens()[at];
            graph
                .add_mapped(format!("{number}.{at}"), dtype, &[len], stage.spreads[at].mapping(len, tiles))
                .unwrap()
        });
        let (set, members, vertex) =
            (graph.add_compute_set(number.to_string()), stage.members(), Idle(stage.dtype, stage.aligned));
        if as_arrays {
            let parts =
                Series::strided(Part::strided(0..stage.len, stage.rows, stage.pitch), members, stage.step);
            graph
                .add_array(
                    set,
                    (0..members).map(|member| stage.tile(member, tiles)).collect(),
                    vertex.clone(),
                )
                .connect_each("data", &data, parts)
                .connect_each("result", &result, Series::rows(members, 1));
        }
        for member in (0..members).filter(|_| !as_arrays) {
            let first = member * stage.step;
            graph
                .add_vertex(set, stage.tile(member, tiles), vertex.clone())
                .connect("data", &data.strided(first..first + stage.len, stage.rows, stage.pitch).unwrap())
                .connect("result", &result.range(member..member + 1).unwrap());
        }
        before.extend([Program::from_host("data", &data), Program::from_host("result", &result)]);
        work.push(Program::Execute(set));
        after.push(Program::to_host("result", &result));
    }
    let work = if trips == 1 { work } else { vec![Program::from(work).repeated(trips)] };
    (graph, [before, work, after].concat().into())
}

/// An element of one of a stage's variables, and the tiles that it goes from and to.
type Move = (usize, usize, usize, usize);

fn check_schedule(sent: &[Sent], needed: &HashSet<Move>) -> Result<(), String> {
    let (mut moved, mut busy) = (HashSet::new(), Vec::new());
    for message in sent {
        busy.push(((message.from, "sends"), message.cycles.start, message.cycles.end));
        for &to in &message.to {
            busy.push(((to, "hears"), message.cycles.start, message.cycles.end));
            moved.extend(
                message.elements.iter().map(|&element| (message.variable, element, message.from, to)),
            );
        }
    }
    busy.sort_unstable();
    if let Some(pair) = busy.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[1].1 < pair[0].2) {
        return Err(format!("a port carries two messages at once: {pair:?}"));
    }
    needed.difference(&moved).next().map_or(Ok(()), |lost| Err(format!("{lost:?} is never sent")))
}

fn check_overlaps(placed: &[Placed]) -> Result<(), String> {
    for (at, a) in placed.iter().enumerate() {
        let clashes = |b: &&Placed| {
            a.tiles.iter().any(|tile| b.tiles.contains(tile))
                && a.steps.start().max(b.steps.start()) <= a.steps.end().min(b.steps.end())
                && a.bytes.start.max(b.bytes.start) < a.bytes.end.min(b.bytes.end)
        };
        if let Some(b) = placed[..at].iter().find(clashes) {
            return Err(format!("{a:?} overlaps {b:?}"));
        }
    }
    Ok(())
}

/// Returns how many exchanges were scheduled, and how many were priced as patterns.
fn check(target: &Target, stages: &[Stage], trips: u64, compiled: &Compiled) -> Result<[usize; 2], String> {
    check_overlaps(&compiled.placed)?;
    let (tiles, mut seen) = (target.total_tiles(), [0; 2]);
    for (number, stage) in stages.iter().enumerate() {
        let is_compute =
            |step: &super::CompiledStep| matches!(step.effect, Effect::Compute(set) if set == number);
        let compute = compiled.steps.iter().position(is_compute).ok_or("a stage has no step")?;
        let (sizes, lens) = ([stage.dtype.bytes(), 4], stage.lens());
        let owner = |variable: usize, element| stage.spreads[variable].owner(element, lens[variable], tiles);
        let (mut needed, mut landing) = ([HashSet::new(), HashSet::new()], vec![0; tiles]);
        for member in 0..stage.members() {
            let tile = stage.tile(member, tiles);
            for (variable, elements) in stage.elements(member).into_iter().enumerate() {
                for element in elements.into_iter().filter(|&element| owner(variable, element) != tile) {
                    landing[tile] += sizes[variable];
                    needed[0].insert((variable, element, owner(variable, element), tile));
                    needed[1]
                        .extend((variable == 1).then(|| (variable, element, tile, owner(variable, element))));
                }
            }
        }

        for (needed, name) in needed.iter().zip([number.to_string(), format!("{number}/results")]) {
            let step =
                compiled.steps.iter().find(|step| step.kind == StepKind::Exchange && step.name == name);
            let Some(phase) = step.map(|step| &step.phase) else {
                check_schedule(&[], needed)?;
                continue;
            };
            seen[usize::from(phase.sent.is_empty())] += 1;
            if !phase.sent.is_empty() {
                check_schedule(&phase.sent, needed)?;
            }
            // A pair of tiles that listens together hears at twice the rate.
            let (mut heard, rate) =
                (vec![0; tiles], target.exchange_bytes_per_cycle << u8::from(target.paired_exchange));
            needed.iter().for_each(|&(variable, _, _, to)| heard[to] += sizes[variable] as u64);
            let cycles =
                |tile| phase.tile_cycles.iter().find(|&&(at, _)| at == tile).map_or(0, |&(_, cycles)| cycles);
            if let Some(tile) = (0..tiles).find(|&tile| cycles(tile) * rate < heard[tile]) {
                return Err(format!(
                    "tile {tile} hears {} bytes in {} cycles of `{name}`",
                    heard[tile],
                    cycles(tile)
                ));
            }
        }

        let mut room = vec![(format!("exchange buffers of {number}"), landing, compute..=compute)];
        for variable in 0..2 {
            let mut held = vec![0; tiles];
            (0..lens[variable]).for_each(|element| held[owner(variable, element)] += sizes[variable]);
            let end_of_work = compiled.steps.len() - stages.len();
            let last = match (variable, trips) {
                (0, 1) => compute,
                // The next trip reads it again.
                (0, _) => end_of_work - 1,
                _ => end_of_work + number,
            };
            room.push((format!("{number}.{variable}"), held, 2 * number + variable..=last));
        }
        for (name, bytes, steps) in room {
            let has_room = |tile: usize| {
                compiled.placed.iter().any(|block| {
                    (block.name == name && block.tiles.contains(&tile))
                        && (block.steps.contains(steps.start()) && block.steps.contains(steps.end()))
                        && block.bytes.end - block.bytes.start >= bytes[tile] as u64
                        && block.bytes.end <= compiled.memory.peak_tile_bytes
                })
            };
            if let Some(tile) = (0..tiles).find(|&tile| bytes[tile] > 0 && !has_room(tile)) {
                return Err(format!("`{name}` has no room on tile {tile} over steps {steps:?}"));
            }
        }
    }
    Ok(seen)
}

fn spread() -> impl Strategy<Value = Spread> {
    (prop::bool::weighted(0.3), 1..40usize).prop_map(|(is_cyclic, grain)| Spread { is_cyclic, grain })
}

fn stages(each: Range<usize>) -> impl Strategy<Value = Vec<Stage>> {
    let dtype = prop::sample::select(vec![DType::F16, DType::F32, DType::I64]);
    let reads = (0..4usize, 1..6usize, prop_oneof![Just(1), 2..20usize], any::<bool>(), 0..9usize);
    let stage = (dtype, any::<bool>(), [spread(), spread()], 1..12usize, each, reads).prop_map(
        |(dtype, aligned, spreads, used, each, (step, len, rows, are_columns, gap))| {
            let step = if step == 3 { len } else { step };
            let pitch = len + gap + if are_columns { used * each * step } else { 0 };
            Stage { dtype, aligned, spreads, used, each, step, len, rows, pitch }
        },
    );
    prop::collection::vec(stage, 1..4)
}

fn targets() -> impl Strategy<Value = Target> {
    (2..24usize, 1..4usize).prop_map(|(tiles, chips)| Target { chips, ..Target::mk2().with_tiles(tiles) })
}

fn runner(cases: u32) -> proptest::test_runner::TestRunner {
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    proptest::test_runner::TestRunner::new(config)
}

#[test]
fn what_is_read_is_sent_and_nothing_overlaps() {
    let seen = std::cell::Cell::new([0; 2]);
    let outcome = runner(200).run(
        &(targets(), prop_oneof![stages(1..4), stages(4..300)], 1..3u64),
        |(target, stages, trips)| {
            let (graph, program) = build(&target, &stages, trips, true);
            let found = check(&target, &stages, trips, &compile(&graph, &program, Scope::Whole, 0)?)
                .map_err(TestCaseError::fail)?;
            seen.set([0, 1].map(|at| seen.get()[at] + found[at]));
            Ok(())
        },
    );
    outcome.unwrap();
    assert!(seen.get().iter().all(|&exchanges| exchanges > 20), "{seen:?} scheduled and dense exchanges");
}

#[test]
fn what_is_copied_is_sent() {
    let scheduled = std::cell::Cell::new(0);
    let shapes = (targets(), [spread(), spread()], 1..30usize, 1..30usize, any::<bool>());
    let outcome = runner(200).run(&shapes, |(target, spreads, rows, columns, is_transposed)| {
        let (mut graph, tiles, len) = (Graph::new(&target)?, target.total_tiles(), rows * columns);
        let [from, to] = [0, 1].map(|at| {
            graph
                .add_mapped(at.to_string(), DType::F32, &[rows, columns], spreads[at].mapping(len, tiles))
                .unwrap()
        });
        let view = if is_transposed { from.transpose(&[1, 0])? } else { from.clone() };
        let copy = Program::copy(&view.flatten(), &to.flatten());
        let program = vec![Program::from_host("from", &from), copy, Program::to_host("to", &to)];
        let compiled = compile(&graph, &program.into(), Scope::Whole, 0)?;
        let moved = (0..len).map(|at| {
            let source = if is_transposed { at % rows * columns + at / rows } else { at };
            (0, source, spreads[0].owner(source, len, tiles), spreads[1].owner(at, len, tiles))
        });
        let needed = HashSet::from_iter(moved.filter(|(_, _, from, to)| from != to));
        match compiled.steps.iter().find(|step| step.kind == StepKind::Exchange) {
            None => prop_assert!(needed.is_empty()),
            Some(step) if step.phase.sent.is_empty() => {}
            Some(step) => {
                scheduled.set(scheduled.get() + 1);
                check_schedule(&step.phase.sent, &needed).map_err(TestCaseError::fail)?;
            }
        }
        check_overlaps(&compiled.placed).map_err(TestCaseError::fail)
    });
    outcome.unwrap();
    assert!(scheduled.get() > 20, "{scheduled:?} scheduled exchanges");
}

#[test]
fn an_array_costs_what_its_members_do_one_by_one() {
    let saved = std::cell::Cell::new(0);
    let outcome = runner(100).run(&(targets(), stages(1..900)), |(target, stages)| {
        let [(array, runs), (singly, members)] = [true, false].map(|as_arrays| {
            let (graph, program) = build(&target, &stages, 1, as_arrays);
            let options = RunOptions { allow_oversize: true, ..RunOptions::default() };
            let execution = Engine::with_options(&graph, &program, options).unwrap().estimate().unwrap();
            let (sets, mut shapes) = (compile(&graph, &program, Scope::Whole, 0).unwrap().sets, Vec::new());
            for wiring in sets.iter().map(|set| &set.wiring) {
                let fields = wiring.members(|_| true).flat_map(|member| wiring.fields(member.class).1);
                shapes.extend(fields.map(|shape| (shape.len, shape.misalignment)));
            }
            ((execution, shapes), sets.iter().map(|set| set.wiring.runs.len()).sum::<usize>())
        });
        saved.set(saved.get() + members - runs);
        prop_assert!(array.1 == singly.1, "the fields' shapes differ");
        prop_assert_eq!(array.0, singly.0);
        Ok(())
    });
    outcome.unwrap();
    assert!(saved.get() > 10_000, "only {} members were in runs", saved.get());
}

#[test]
fn the_checks_notice_mistakes() {
    let message =
        |from, element, cycles| Sent { from, to: vec![0], variable: 0, elements: vec![element], cycles };
    let needed = HashSet::from([(0, 7, 1, 0), (0, 8, 2, 0)]);
    assert_eq!(check_schedule(&[message(1, 7, 0..2), message(2, 8, 2..4)], &needed), Ok(()));
    assert!(
        check_schedule(&[message(1, 7, 0..3), message(2, 8, 2..4)], &needed).unwrap_err().contains("at once")
    );
    assert!(
        check_schedule(&[message(1, 7, 0..2), message(1, 8, 2..4)], &needed)
            .unwrap_err()
            .contains("never sent")
    );
    let block = |steps, bytes| Placed { name: String::new(), tiles: vec![0], steps, bytes };
    assert_eq!(check_overlaps(&[block(0..=1, 0..8), block(2..=3, 0..8), block(0..=3, 8..16)]), Ok(()));
    assert!(check_overlaps(&[block(0..=2, 0..9), block(2..=3, 8..16)]).is_err());
}
