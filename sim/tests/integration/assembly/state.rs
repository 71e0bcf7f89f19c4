//! Descriptions, and the state that they lay out.

use proptest::prelude::*;
use sim::HostTensor;
use sim::asm::Arguments;

use super::{assert_refused, run};
use crate::support::seeded;

/// The words of a state that has these members, and then the words of `code`'s choosing in `$m2` and `$m3`.
fn words<const N: usize>(members: &str, code: &str, arguments: &Arguments) -> [u32; N] {
    let copy: String = (0..N - 2)
        .map(|at| format!("ld32 $m1, $mvertex_base, {}; st32step $m1, $m0+=, 1;", at + 1))
        .collect();
    let source = format!(
        "go: ld32 $m0, $mvertex_base, 0; {copy} {code}; st32 $m2, $m0, 0; st32 $m3, $m0, 1; exitz $mzero"
    );
    let state = format!("Output(name: \"y\", dtype: u32, len: {N}), {members}");
    run("one", &state, &source, arguments).unwrap().output::<u32>("y").try_into().unwrap()
}

#[test]
fn members_lie_as_in_a_c_struct() {
    let members = r#"Input(name: "a", dtype: f32, layout: span, at: 0x90000), Input(name: "b", dtype: u8, layout: short_span, at: 0x91001, values: [1, 2]),
        Scratch(name: "c", dtype: f32, len: 1, layout: scaled_ptr128, at: 0x92000), Length(of: "a", dtype: i16, per: 2, plus: -3),
        Value(name: "h", dtype: f16), Value(name: "t", dtype: bool, default: true), Value(name: "s", dtype: i8, default: -2),
        Value(name: "wide", dtype: u64, default: 0xffff000000000001)"#;
    let arguments = Arguments::default().input("a", &[0f32; 3]).value("h", 0.5);
    let found = words(
        members,
        "ldz8 $m2, $mzero, $mvertex_base, 22; setzi $m3, 0x91002; ldz8 $m3, $m3, 0",
        &arguments,
    );
    assert_eq!(found, [0x90000, 3, 0x0029_1001, 0xffff_9200, 0xfe01_3800, 1, 0xffff_0000, 1, 2]);
}

#[test]
fn a_list_has_a_table_of_its_regions() {
    let mut arguments = Arguments::default();
    arguments.inputs.insert("x".into(), HostTensor::new(&[2, 3], &[0f32; 6]).unwrap());
    let second = "ld32 $m3, $mvertex_base, 1; ld32 $m2, $m3, 2; ld32 $m3, $m3, 3";
    let [_, count, address, len] =
        words(r#"Input(name: "x", dtype: f32, layout: span, list: span, at: 0x90000)"#, second, &arguments);
    assert_eq!([count, address, len], [2, 0x90010, 3]);

    arguments.regions.insert("x".into(), vec![1, 0, 5]);
    let third =
        "ld32 $m3, $mvertex_base, 2; shr $m2, $m3, 24; shl $m3, $m3, 8; shr $m3, $m3, 8; ld32 $m3, $m3, 2";
    let [base, _, count, entry] =
        words(r#"Input(name: "x", dtype: f32, list: delta_n_elements, at: 0x90000)"#, third, &arguments);
    assert_eq!([base, count, entry], [0x90000, 3, 2 | 5 << 19]);
}

#[test]
fn mistakes_name_their_member() {
    let x = || Arguments::default().input("x", &[300u32; 5000]);
    for (state, arguments, words) in [
        (r#"Input(name: "x", dtype: u32, lenn: 1)"#, x(), "description:1:"),
        (r#"Input(name: "x", dtype: u32)"#, Arguments::default(), "`x`: it needs an input"),
        (r#"Input(name: "z", dtype: u32)"#, x(), "`x`: the vertex has no Input or InOut"),
        (r#"Input(name: "x", dtype: f32)"#, x(), "type is f32, but the type given is u32"),
        (r#"Input(name: "x", dtype: u8)"#, x(), "300 does not fit in u8"),
        (r#"Input(name: "x", dtype: u32, len: 4)"#, x(), "4 elements, not 5000"),
        (r#"Input(name: "x", dtype: u32, layout: short_span)"#, x(), "does not fit in a short_span"),
        (r#"Input(name: "x", dtype: u32, list: span, regions: 3)"#, x(), "cannot be cut into 3"),
        (r#"Input(name: "x", dtype: u32), Length(of: "x", dtype: u8)"#, x(), "5000 does not fit in u8"),
        (r#"Input(name: "x", dtype: u32), Output(name: "y", dtype: u32)"#, x(), "`y`: it needs a length"),
        (r#"Input(name: "x", dtype: u32), Output(name: "x", dtype: u32)"#, x(), "declared twice"),
        (
            r#"Input(name: "x", dtype: u32), Scratch(name: "s", dtype: u32, len: 155000)"#,
            x(),
            "`s`: it does not fit",
        ),
        (r#"Input(name: "x", dtype: u32, at: 0x4c000)"#, x(), "overlaps the banks of the code"),
        (r#"Input(name: "x", dtype: u32, at: 2)"#, x(), "`at` must be"),
        (r#"Output(name: "y", dtype: u32, like: "y")"#, x(), "`like` must name"),
        (r#"Output(name: "../y", dtype: u32)"#, x(), "letters, digits"),
        (r#"Value(name: "v", dtype: f16)"#, Arguments::default(), "`v`: it needs a value"),
        (r#"Value(name: "v", dtype: f16)"#, Arguments::default().value("v", 1e6), "does not fit in f16"),
        (r#"Value(name: "v", dtype: u32)"#, Arguments::default().value("v", 0.5), "0.5 does not fit in u32"),
    ] {
        assert_refused(run("one", state, "go: exitz $mzero", &arguments), words);
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_description_runs_or_is_refused(
        members in prop::collection::vec((0..4usize, 0..4usize, prop::collection::vec((0..OPTIONS.len(), 0..NUMBERS.len()), 0..4)), 1..4),
        rows in 0..4usize,
    ) {
        let (mut state, mut arguments) = (String::new(), Arguments::default());
        for (at, (role, dtype, options)) in members.into_iter().enumerate() {
            let options: String = options.iter().map(|&(option, number)| OPTIONS[option].replace('N', NUMBERS[number]) + ",").collect();
            let (role, dtype) = (["Input", "InOut", "Output", "Scratch"][role], ["u32", "u8", "u16", "bool"][dtype]);
            state += &format!("{role}(name: \"f{at}\", dtype: {dtype}, {options}), Length(of: \"f{at}\", dtype: u16),");
            if role.starts_with("In") {
                arguments.inputs.insert(format!("f{at}"), HostTensor::new(&[rows, 3], &vec![1u32; 3 * rows]).unwrap());
            }
        }
        _ = run("all", &state, "go: exitz $mzero", &arguments).map_err(|error| error.to_string());
    }
}

const OPTIONS: [&str; 14] = [
    "len: N",
    "like: \"f0\"",
    "plus: N",
    "values: [N]",
    "align: N",
    "layout: short_span",
    "layout: scaled_ptr128",
    "list: span",
    "list: delta_n_elements",
    "list: scaled_ptr128, regions: N",
    "interleaved: true",
    "own_bank: true",
    "at: N",
    "layout: span",
];
const NUMBERS: [&str; 9] = ["0", "1", "3", "16", "32768", "0x50000", "0x80000", "0xe7ffc", "0xffffffff"];
