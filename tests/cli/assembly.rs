//! Assembly vertices, from the command and in workloads.

#[path = "../../examples/scale/test.rs"]
mod example;

use serde_json::json;

use crate::folder::Folder;

/// `a += b + offset[0]`, and `first` gets each tile's first `b`.
const SOURCE: &str = "
go: ld32 $m0, $mvertex_base, 0; ld32 $m1, $mvertex_base, 1; ld32 $m2, $mvertex_base, 2; ld32 $m3, $mvertex_base, 3
    ld32 $m3, $m3, 0; ld32 $m4, $mvertex_base, 4; ld32 $m5, $m2, 0; st32 $m5, $m4, 0; bri 2f
1:  ld32 $m4, $m0, 0; ld32step $m5, $m2+=, 1; add $m4, $m4, $m5; add $m4, $m4, $m3; st32step $m4, $m0+=, 1
2:  brnzdec $m1, 1b
    exitz $mzero";
const DESCRIPTION: &str = r#"(source: "add.s", entry: "go", workers: one, state: [InOut(name: "a", dtype: i32, layout: span),
    Input(name: "b", dtype: i32, like: "a"), Input(name: "offset", dtype: i32), InOut(name: "first", dtype: i32, len: 1)])"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder
        .write("scale.s", include_str!("../../examples/scale/scale.s"))
        .write("scale.ron", include_str!("../../examples/scale/scale.ron"));
    folder.write("add.s", SOURCE).write("add.ron", DESCRIPTION).array(
        "x.npy",
        "2, 2",
        &[1f32, 2.0, 3.0, 4.0],
    );
    folder
}

#[test]
fn a_vertex_runs_on_files_and_writes_its_results() {
    let folder = folder();
    let run = folder.json("vertex run scale.ron --input x=x.npy --value scale=0.5 --out results");
    assert_eq!(
        (&run["cycles"]["total"], &run["worker_slots"]),
        (&json!(17 * 6), &json!([17, 17, 17, 17, 11, 11]))
    );
    let again = folder.json("vertex run scale.ron --input x=results/y.npy");
    assert_eq!(
        again["results"]["y"],
        json!({"dtype": "f32", "shape": [2, 2], "values": [1.0, 2.0, 3.0, 4.0]})
    );
    folder.gives(
        "vertex run scale.ron --input x=x.npy --trace 3",
        0,
        &["scale.s:10", "f32mul", "$a0=0x41000000"],
    );
}

#[test]
fn an_input_is_converted_only_if_no_value_changes() {
    let folder = folder();
    folder.vector("d.npy", &[0.5f64, 3.0]);
    assert_eq!(
        folder.json("vertex run scale.ron --input x=d.npy")["results"]["y"]["values"],
        json!([1.0, 6.0])
    );
    folder.vector("d.npy", &[0.1f64, 3.0]);
    folder.refuses(
        "vertex run scale.ron --input x=d.npy",
        "would round 1 of its 2 values; save the data as f32",
    );
}

#[test]
fn mistakes_are_refused() {
    let folder = folder();
    folder.refuses("vertex run scale.ron --out results", "`x`: it needs an input");
    folder.refuses("vertex run scale.ron --input z=x.npy", "no Input or InOut named `z`");
    folder.refuses("vertex run scale.ron --value scael=1", "`scael`: the vertex has no Value");
    folder.refuses("vertex run scale.ron --target mk1", "needs the tile of mk2");
    folder.refuses("vertex run scale.ron --elements 100000", "does not fit");
    folder.refuses("vertex run add --input x=x.npy", "for an assembly vertex");
    folder.vector("y.npy", &[1f32]).refuses("vertex run scale.ron --input x=y.npy --out .", "y.npy");
    folder
        .write("scale.s", "scale: nop\n  ld32 $m0, $mzero, 0\n")
        .refuses("vertex show scale.ron", "scale.s:2: worker 0");
}

#[test]
fn a_step_gives_the_same_answer_under_any_mapping() {
    let folder = folder();
    let workload = |mapping: &str, whole: &str| {
        let values = |step: i32| Vec::from_iter((0..24).map(|at| at * step));
        format!(
            r#"(version: 1, tiles: 3, inputs: [(name: "a", values: {:?}, dtype: i32, shape: [4, 6], mapping: "{mapping}"),
                (name: "b", values: {:?}, dtype: i32, shape: [6, 4], mapping: "cyclic:5"), (name: "k", values: [1000], dtype: i32)],
            steps: [Transpose(input: "a", output: "t"), Assembly(vertex: "add.ron", whole: [{whole}],
                inputs: {{"a": "t", "b": "b", "offset": "k", "first": "k"}}, outputs: {{"a": "sum", "first": "firsts"}})],
            outputs: ["sum", "firsts", "a"])"#,
            values(1),
            values(100)
        )
    };
    let sums = Vec::from_iter((0..24).map(|at| at % 4 * 6 + at / 4 + 100 * at + 1000));
    for (mapping, tiles) in [("tile:2", 1), ("cyclic:2", 3), ("linear", 1), ("transposed", 1)] {
        let run = folder.write("w.ron", workload(mapping, "\"offset\"")).json("run w.ron");
        assert_eq!(run["results"]["sum"]["values"], json!(sums), "{mapping}");
        assert_eq!(run["results"]["a"]["values"], json!(Vec::from_iter(0..24)));
        assert_eq!(
            (&run["results"]["firsts"]["shape"], &run["results"]["firsts"]["values"][0]),
            (&json!([tiles, 1]), &json!(0))
        );
        assert_eq!(run["cycles"], folder.json("run w.ron --estimate")["cycles"]);
    }
    folder.write("w.ron", workload("linear", "")).refuses("run w.ron", "name it in `whole`");
}

#[test]
fn the_guide_quotes_the_example() {
    let (page, folder) = (include_str!("../../docs/assembly.md").replace("\r\n", "\n"), folder());
    let test = include_str!("../../examples/scale/test.rs").split_once("\n\n").unwrap().1;
    let listing = folder.run("vertex show scale.ron");
    for text in [
        &folder.read("scale.s"),
        &folder.read("scale.ron"),
        include_str!("../../examples/scale/chip.ron"),
        test,
        listing.split_once("scale.s\n").unwrap().1,
    ] {
        assert!(page.contains(text), "the guide lacks:\n{text}");
    }
}
