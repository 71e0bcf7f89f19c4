//! What the core catches, and what it must let pass.

use sim::asm::{Arguments, Assembly, Error, Run};
use sim::f16;
use sim::isa::Pipe;

use super::{assert_refused, result, run};

/// Runs `code` with the address of four floats in `$m0`, and of two outputs in `$m1`.
fn with_fields(options: &str, code: &str) -> Result<Run, Error> {
    let state = format!(r#"Input(name: "x", dtype: f32, {options}), Output(name: "y", dtype: f32, len: 2)"#);
    let source = format!(
        "go: ld32 $m0, $mvertex_base, 0; ld32 $m1, $mvertex_base, 1; zero $a0:1\n{code}\nst64 $a0:1, $m1, 0; exitz $mzero"
    );
    run("one", &state, &source, &Arguments::default().input("x", &[1f32, 2.0, 3.0, 4.0]))
}

const TWO_LOADS: &str = "tapack $m2:3, $m0, $m1, $mzero; ld2x64pace $a0:1, $a2:3, $m2:3+=, $mzero, 0";

#[test]
fn mistakes_are_caught_at_their_line() {
    for (code, words) in [
        ("add $m0, $m0, 4; ld64 $a0:1, $m0, 0", "source:2: worker 0: the access of 8 bytes at"),
        ("ld32 $a0, $mzero, 1", "address 0x4 is outside the tile"),
        ("setzi $m0, 0xe8000; ld32 $a0, $m0, 0", "outside the tile"),
        ("ld128 $a0:3, $m0, 0", "not in interleaved memory"),
        (TWO_LOADS, "are in one bank"),
        ("setzi $m0, go; ld32 $a2, $m0, 0", "instructions are being fetched from"),
        ("st32 $a0, $m0, 1", "byte 4 of `x`"),
        ("st32 $a0, $m1, 2", "0 bytes past the end of `y`"),
        ("st32 $a0, $mvertex_base, 0", "the vertex's state"),
        ("st32 $a0, $mworker_base, 32", "stores outside"),
        (
            "st32 $a0, $m1, 0; exitz $mzero",
            "source:2: worker 0: the vertex ends here, and element 1 of `y` was left unwritten",
        ),
        (
            "mov $a2, $a3\nld32 $a2, $m0, 0; f32max $a0, $a2, $a5",
            "source:3: worker 0: the result depends on $a5",
        ),
        ("ld32 $a2, $m0, 0; f32min $a0, $a2, $a5", "depends on $a5"),
        ("brz $m7, 1f; ld32 $a0, $m0, 0; 1:", "depends on $m7"),
        ("ld32 $a0, $m7, 0", "depends on $m7"),
        ("f32v2gina $a0:1, $azeros, 0", "depends on an accumulator"),
        ("ld32 $a0, $m0, 4", "0 bytes past the end of `x`, which is read here but was never set"),
        ("ld32 $a0, $mworker_base, 0", "of the stacks"),
        ("1: bri 1b", "has not ended after 10000 slots"),
        ("br $m0", "where no instruction starts"),
        (
            "setzi $a2, 2; uput $FP_CTL, $a2; ld32 $a2, $m0, 0; f32div $a0, $a2, $azero",
            "float exception: division by zero",
        ),
        ("put $WSR, $m0", "control register 1"),
    ] {
        assert_refused(with_fields("", code), words);
    }
    assert_refused(
        run("one", "", "go: nop", &Arguments::default()),
        "source:1: worker 0: it goes on to 0x4c004",
    );
    assert_refused(
        run("all", "", "go: st32 $mzero, $mworker_base, 40; exitz $mzero", &Arguments::default()),
        "stores outside",
    );
}

#[test]
fn places_that_were_never_set_differ_from_each_other() {
    for code in [
        "sub $m0, $m2, $m3",
        "cmpeq $m0, $m2, $m3",
        "cmpult $m0, $m2, $m3",
        "cmpult $m0, $m3, $m2",
        "f32cmplt $a0, $a2, $a3; mov $m0, $a0",
        "f32cmplt $a0, $a3, $a2; mov $m0, $a0",
        "f32v2gina $a0:1, $azeros, 0; f32sub $a0, $a0, $a1; mov $m0, $a0",
        "ld32 $m2, $mworker_base, 0; ld32 $m3, $mworker_base, 1; sub $m0, $m2, $m3",
        "zero $m0; bri 2f; 1: add $m0, $m0, 1; add $m2, $m2, 1; 2: cmpult $m4, $m2, $m3; brnz $m4, 1b",
    ] {
        assert_refused(result(code), "was never set");
    }
    assert_eq!(result("sub $m0, $m2, $m2").unwrap().0, 0);
}

#[test]
fn data_is_followed_into_main_registers() {
    for (code, depends) in [
        ("ld32 $a2, $m0, 0; st32 $a2, $mworker_base, 0; ld32 $a3, $mworker_base, 0", false),
        ("st32 $m0, $mworker_base, 0; ld32 $m2, $mworker_base, 0", false),
        ("ld32 $m2, $m0, 0", true),
        ("ld32 $a2, $m0, 0; st32 $a2, $mworker_base, 0; ld32 $m2, $mworker_base, 0", true),
        ("zero $m2; ldd16a32 $a2, $m0++, $mvertex_base, $m2@", true),
    ] {
        assert_eq!(with_fields("own_bank: true", code).unwrap().is_data_dependent, depends, "{code}");
    }
}

#[test]
fn a_tile_has_one_debug_register() {
    // Worker 0 reads it after the others have, and worker 5 has written it between.
    let source = "go: get $m1, $WSR; ld32 $m0, $mvertex_base, 0; brz $m1, 1f; get $m2, $DBG_DATA; put $DBG_DATA, $m1; bri 2f
        1: nop; nop; nop; nop; get $m2, $DBG_DATA
        2: stm32 $m2, $m0, $m1; exitz $mzero";
    let run = run("all", r#"Output(name: "y", dtype: u32, len: 6)"#, source, &Arguments::default()).unwrap();
    assert_eq!(run.output::<u32>("y"), [5, 0, 0, 0, 0, 0]);
}

#[test]
fn placement_can_be_asked_for() {
    for (options, code) in [
        ("own_bank: true", TWO_LOADS),
        ("at: 0x90000", TWO_LOADS),
        ("interleaved: true", "ld128 $a0:3, $m0, 0"),
    ] {
        assert_eq!(with_fields(options, code).unwrap().output::<f32>("y"), [1.0, 2.0]);
    }
}

#[test]
fn what_is_read_and_ignored_does_no_harm() {
    let code = "ld64 $a2:3, $m0, 2; f32add $a4, $a5, $a2; ld64 $a0:1, $m0, 1";
    assert_eq!(with_fields("", code).unwrap().output::<f32>("y"), [3.0, 4.0]);
    assert_eq!(
        result("setzi $m0, 5; st32 $m0, $mworker_base, 31; ld32 $m0, $mworker_base, 31").unwrap().0,
        5
    );
}

#[test]
fn a_last_half_is_stored_with_its_neighbour() {
    let store = |neighbour: &str| {
        let source = format!(
            "go: ld32 $m0, $mvertex_base, 0; ldb16 $a1, $m0, 1; setzi $a0, 1.0h; sort4x16lo $a0, $a0, {neighbour}; st32 $a0, $m0, 0; exitz $mzero"
        );
        run("one", r#"Output(name: "y", dtype: f16, len: 1)"#, &source, &Arguments::default())
    };
    assert_eq!(store("$a1").unwrap().output::<f16>("y"), [f16::ONE]);
    assert_refused(store("$azero"), "past the end of `y`");
}

#[test]
fn workers_see_each_others_stores_in_lockstep() {
    // Worker k stores k + 1 in slot 5 + k. Each then reads worker 3's word in slot 6 + k.
    let source = "go: ld32 $m0, $mvertex_base, 0; get $m1, $WSR; add $m2, $m1, 1; mov $m3, $m1
        1: brnzdec $m3, 1b; stm32 $m2, $m0, $m1; ld32 $m2, $m0, 3; add $m0, $m0, 24; stm32 $m2, $m0, $m1; exitz $mzero";
    let run =
        run("all", r#"InOut(name: "x", dtype: u32)"#, source, &Arguments::default().input("x", &[0u32; 12]))
            .unwrap();
    // Workers 2 and 3 meet in one slot, in which the lower number goes first.
    assert_eq!(run.output::<u32>("x"), [1, 2, 3, 4, 5, 6, 0, 0, 0, 4, 4, 4]);
}

#[test]
fn the_listing_and_the_trace_account_for_every_slot() {
    let source = "go: setzi $m0, 2\n1: { nop\n f32sqrt $a0, $azero }\nbrnzdec $m0, 1b\nexitz $mzero";
    let vertex = Assembly::from_text("(entry: \"go\", workers: all)", source).unwrap();
    let mut traced = Vec::new();
    let mut note = |one: sim::asm::Traced| traced.push((one.slot, one.instructions[0].0.line, one.written));
    let run = vertex.run_traced(&Arguments::default(), Some((4, &mut note))).unwrap();
    let lines = Vec::from_iter(run.listing.lines().iter().map(|line| (line.runs / 6, line.slots / 6)));
    assert_eq!(lines, [(1, 1), (3, 15), (3, 0), (3, 5), (1, 1)]);
    assert_eq!((run.cycles, run.listing.fullness(Pipe::Aux)), (22 * 6, 15.0 / 22.0));
    assert_eq!(
        traced[..3],
        [(0, 1, vec![("$m0".into(), 2)]), (1, 2, vec![("$a0".into(), 0)]), (6, 4, vec![("$m0".into(), 1)])]
    );
    assert_eq!((traced.len(), traced[3].0), (8, 8));
}
