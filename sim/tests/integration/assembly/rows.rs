//! Every row of the table, against values that follow from the manual.

use std::collections::BTreeSet;

use sim::asm::Arguments;
use sim::{f16, isa};

use super::{assert_refused, result, run};

const STATE: &str = r#"Output(name: "y", dtype: u32, len: 17), Input(name: "low", dtype: u8, at: 0x80000),
    Input(name: "high", dtype: u8, at: 0x88000), InOut(name: "zeros", dtype: u32, at: 0x90000)"#;
const EXITS: [&str; 4] = ["exitz", "exitnz", "exitneg", "exitpos"];

fn cases(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines()
        .filter(|line| line.contains('|') && !line.starts_with('#'))
        .map(|line| line.split('|').map(str::trim).collect())
}

fn float(text: &str, is_half: bool) -> u32 {
    let pick = |half, single| if is_half { half } else { single };
    match text {
        _ if text.starts_with('-') => float(&text[1..], is_half) | pick(0x8000, 1 << 31),
        _ if text.starts_with("0x") => u32::from_str_radix(&text[2..], 16).unwrap(),
        "nan" => pick(0x7ece, 0x7fc0_0000),
        "qnan" => pick(0x7e01, 0x7fc0_0001),
        "snan" => pick(0x7c01, 0x7f80_0001),
        "max" => pick(0x7bff, 0x7f7f_ffff),
        "true" => pick(0xffff, u32::MAX),
        "tiny" => 1,
        _ => {
            text.parse().map(|single| pick(f16::from_f32(single).to_bits().into(), single.to_bits())).unwrap()
        }
    }
}

fn registers(text: &str) -> Vec<(String, u32)> {
    let word = |text: &str| match (text.split_once('/'), text.parse::<i64>()) {
        (Some((low, high)), _) => float(low, true) | float(high, true) << 16,
        (_, Ok(integer)) => integer as u32,
        _ => float(text, false),
    };
    text.split_whitespace()
        .map(|pair| pair.split_once('=').unwrap())
        .map(|(name, text)| (name.into(), word(text)))
        .collect()
}

/// Checks a case, and returns what it got wrong.
fn check(code: &str, before: &[(String, u32)], after: &[(String, u32)]) -> Option<String> {
    let set: String = before.iter().map(|(name, bits)| format!("ldconst ${name}, {bits};")).collect();
    let store = |at: usize| match after.get(at).map(|(name, _)| name.as_str()) {
        Some("sts") => format!("uget $a0, $FP_STS; st32 $a0, $m11, {at};"),
        name => format!("st32 ${}, $m11, {at};", name.unwrap_or("mzero")),
    };
    let stores: String = (0..17).map(store).collect();
    let source = format!(
        "go: setzi $a0, 8; uput $FP_CLR, $a0; {set} {code}; ld32 $m11, $mvertex_base, 0; {stores} exitz $mzero"
    );
    let bytes = |from: u32| Vec::from_iter(from..from + 64);
    let arguments =
        Arguments::default().input("low", &bytes(0)).input("high", &bytes(0x80)).input("zeros", &[0u32; 8]);
    match run("one", STATE, &source, &arguments) {
        Ok(run) if after.iter().zip(run.output::<u32>("y")).all(|((_, wanted), found)| wanted == found) => {
            None
        }
        Ok(run) => Some(format!(
            "{code}: {before:x?} gave {:x?}, not {after:x?}",
            &run.output::<u32>("y")[..after.len()]
        )),
        Err(error) => Some(format!("{code}: {error}")),
    }
}

/// Runs a line of `lanes.txt` in one shape, with each case in each lane.
fn check_lanes(mnemonic: &str, lanes: usize, cases: &[&str], wrong: &mut Vec<String>) {
    let (is_half, is_flag) = (mnemonic.starts_with("f16"), |word: &&str| ["i", "z", "o"].contains(word));
    let (per_word, values) =
        (1 + usize::from(is_half), |case: &str| case.split(' ').filter(|word| !is_flag(word)).count());
    let (words, count) = (lanes / per_word, values(cases[0]));
    let name = |operand: usize| {
        format!(
            "$a{}{}",
            2 * operand,
            if words == 2 { format!(":{}", 2 * operand + 1) } else { String::new() }
        )
    };
    let code = format!(
        "{mnemonic} {}",
        Vec::from_iter((0..count).map(|at| name((at + count - 1) % count))).join(", ")
    );
    for first in 0..cases.len() {
        let case = |lane: usize| Vec::from_iter(cases[(first + lane) % cases.len()].split(' '));
        let word = |operand: usize, word: usize| {
            let lane = |at| float(case(word * per_word + at)[operand], is_half) << (16 * at);
            (format!("a{}", 2 * operand + word), (0..per_word).map(lane).sum())
        };
        let mut all: Vec<_> =
            (0..count).flat_map(|operand| (0..words).map(move |at| word(operand, at))).collect();
        let flags = (0..lanes)
            .flat_map(case)
            .filter(is_flag)
            .fold(0, |all, flag| all | 1 << "izo".find(flag).unwrap());
        all.push(("sts".into(), flags));
        let (before, after) = all.split_at((count - 1) * words);
        wrong.extend(check(&code, before, after));
    }
}

#[test]
fn every_row_does_what_the_manual_says() {
    let mut untested: BTreeSet<_> = isa::table().map(|row| row.mnemonic).collect();
    let mut wrong = Vec::new();
    for case in cases(include_str!("rows.txt")) {
        case[0].split(' ').for_each(|word| _ = untested.remove(word));
        wrong.extend(check(case[0], &registers(case[1]), &registers(case[2])));
    }
    for line in cases(include_str!("lanes.txt")) {
        let (types, stem) = line[0].split_once(' ').unwrap();
        for (shape, lanes) in [("f32", 1), ("f32v2", 2), ("f16v2", 2), ("f16v4", 4)] {
            let mnemonic = format!("{shape}{stem}");
            if (types == "both" || shape.starts_with(types))
                && isa::table().any(|row| row.mnemonic == mnemonic)
            {
                untested.remove(&*mnemonic);
                check_lanes(&mnemonic, lanes, &line[1..], &mut wrong);
            }
        }
    }
    for exit in EXITS {
        // Whatever its test gives, it stops.
        for register in ["$mzero", "$mvertex_base"] {
            let source = format!("go: {exit} {register}; trap 0");
            assert_eq!(run("one", "", &source, &Arguments::default()).unwrap().worker_slots, [1]);
        }
        untested.remove(exit);
    }
    assert_refused(result("trap 9"), "it reached `trap 9`");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(untested, BTreeSet::from(["trap"]));
}

#[test]
fn slots_follow_the_issue_rules() {
    for (code, slots) in [
        ("zero $m0", 1),
        ("{ zero $m0; fnop }", 1),
        ("get $m0, $WSR", 2),
        ("{ zero $m0; f32ln $a0, $azero }", 6),
        ("{ zero $m0; f32div $a0, $azero, $azero }; f32sqrt $a0, $azero; f16v2exp $a0, $azero", 3 + 5 + 2),
        ("ldconst $m0, 0xfffff; ldconst $m0, 0x100000", 1 + 2),
        ("zero $m0; .align 16", 4),
        ("bri 1f; 1: { zero $m0; fnop }", 3),
        ("bri 1f; nop; 1: { zero $m0; fnop }", 2),
        ("nop; { zero $m0; fnop }", 2),
        ("zero $m0; rpt 10, 1; { nop; fnop }; { nop; fnop }", 22),
    ] {
        assert_eq!(result(code).unwrap().1, slots, "{code}");
    }
}

#[test]
fn both_halves_of_a_bundle_read_the_old_registers() {
    let swap = "setzi $a0, 1; setzi $a1, 2; { atom $m0, $a0; mov $a0, $a1 }";
    let load = "setzi $a0, 3; { ld32 $a0, $mvertex_base, 0; mov $a1, $a0 }; atom $m0, $a1";
    assert_eq!([swap, load].map(|code| result(code).unwrap().0), [1, 3]);
}
