//! ONNX models: what they mean, what they declare, and where they can be cut.

use serde_json::{Value, json};

use crate::folder::{Folder, values};
use crate::onnx_file::*;

/// `m.onnx`, beside the 2 x 3 matrix `x.npy`.
fn with_model(parts: &[Vec<u8>]) -> Folder {
    let folder = Folder::new();
    folder.write("m.onnx", model(parts)).array("x.npy", "2, 3", &[1f32, 9.0, 2.0, 8.0, 3.0, 7.0]);
    folder
}

/// The argmax of each row of `of`.
fn best(name: &str, of: &str) -> Vec<u8> {
    node(&format!("{name} = ArgMax {of}"), &[int("axis", -1), int("keepdims", 0)])
}

#[track_caller]
fn y(folder: &Folder, flags: &str) -> Value {
    values(&folder.json(&format!("run m.onnx --tiles 4 {flags}")), "y").clone()
}

#[test]
fn an_input_overrides_its_default_behind_an_identity() {
    let default = initializer("w", F32, &[3], &[1f32, 2.0, 3.0]);
    let folder = with_model(&[
        input("w", F32, "3"),
        default,
        node("v = Identity w", &[]),
        best("y", "v"),
        outputs("y"),
    ]);
    folder.vector("w.npy", &[9f32, 5.0, 1.0]);
    assert_eq!([y(&folder, ""), y(&folder, "--input w=w.npy")], [json!([2]), json!([0])]);
}

#[test]
fn a_models_profile_runs_again() {
    let weights = initializer("w", F32, &[3], &[1f32, 12.0, 3.0]);
    let joined = node("both = Concat x w", &[int("axis", 0)]);
    let folder = with_model(&[input("x", F32, "2"), weights, joined, best("y", "both"), outputs("y")]);
    let first =
        folder.vector("x.npy", &[4f32, 5.0]).run("run m.onnx --input x=x.npy --tiles 4 --profile p.ron");
    assert_eq!(folder.run("run p.ron"), first);
}

#[test]
fn a_shape_is_read_from_its_inputs_file() {
    let parts = [
        input("x", F32, "2 3"),
        input("s", I64, "2"),
        node("r = Reshape x s", &[]),
        best("y", "r"),
        outputs("y"),
    ];
    let folder = with_model(&parts);
    folder.vector("s.npy", &[3i64, 2]).refuses("run m.onnx --input x=x.npy", "input `s`: it has no data");
    assert_eq!(y(&folder, "--input x=x.npy --input s=s.npy"), json!([1, 1, 1]));
    folder.refuses("run m.onnx --input x=x.npy --input s=s.npy --profile s.npy", "also the input");
    folder.write("m.onnx", model(&[parts.concat(), initializer("s", I64, &[2], &[2i64, 3])]));
    assert_eq!(y(&folder, "--input x=x.npy"), json!([1, 0]));
    assert_eq!(y(&folder, "--input x=x.npy --input s=s.npy"), json!([1, 1, 1]));
}

#[test]
fn an_input_is_held_to_its_declared_shape_and_not_to_its_defaults() {
    let default = initializer("x", F32, &[1, 3], &[5f32, 0.0, 0.0]);
    for shape in ["N 3", "? ?", "None None", "-1 -1"] {
        let folder = with_model(&[input("x", F32, shape), default.clone(), best("y", "x"), outputs("y")]);
        assert_eq!(y(&folder, "--input x=x.npy"), json!([1, 0]), "{shape}");
    }
    with_model(&[input("x", F32, "n n"), best("y", "x"), outputs("y")])
        .refuses("run m.onnx --input x=x.npy", "declares [n=2, n=2]");
}

#[test]
fn empty_axes_squeeze_every_axis_of_one_and_an_empty_order_reverses() {
    let (squeeze, turn) =
        (node("s = Squeeze x", &[ints("axes", &[])]), node("t = Transpose s", &[ints("perm", &[])]));
    let folder = with_model(&[input("x", F32, "1 2 3"), squeeze, turn, best("y", "t"), outputs("y")]);
    folder.array("x.npy", "1, 2, 3", &[1f32, 9.0, 2.0, 8.0, 3.0, 7.0]);
    assert_eq!(y(&folder, "--input x=x.npy"), json!([1, 0, 1]));
}

#[test]
fn a_cast_to_double_keeps_its_bits() {
    let folder = with_model(&[
        input("x", I64, "3"),
        node("d = Cast x", &[int("to", F64)]),
        best("y", "d"),
        outputs("y"),
    ]);
    assert_eq!(y(folder.vector("x.npy", &[1i64 << 24, (1 << 24) + 1, 5]), "--input x=x.npy"), json!([1]));
}

#[test]
fn narrow_integers_wrap_and_keep_their_type() {
    let mask = node("m = Cast a", &[int("to", U8)]);
    let folder =
        with_model(&[input("x", I8, "3"), node("a = Abs x", &[]), best("y", "a"), mask, outputs("y m")]);
    let json = folder.npy_of("x.npy", "|i1", "3,", &[5, 128, 100]).json("run m.onnx --input x=x.npy");
    assert_eq!(values(&json, "y"), &json!([2]));
    assert_eq!(json["results"]["m"], json!({"dtype": "u8", "shape": [3], "values": [5, 128, 100]}));
    folder
        .vector("wide.npy", &[1, 2, 300])
        .refuses("run m.onnx --input x=wide.npy", "300 does not fit in i8");
}

#[test]
fn conversions_to_and_from_the_declared_type_are_named() {
    let folder = with_model(&[input("x", F64, "n 3"), best("y", "x"), outputs("y")]);
    folder.gives("run m.onnx --input x=x.npy --estimate", 0, &["argmax of f64[2, 3]", "converts f32 to f64"]);
    folder.gives(
        "run m.onnx --input x=x.npy --dtype f32",
        0,
        &["argmax of f32[2, 3]", "declared f64, and runs as f32"],
    );
}

#[test]
fn the_declared_type_rounds_nothing_unless_asked() {
    let folder = with_model(&[input("x", F32, "3"), best("y", "x"), outputs("y")]);
    folder.vector("tiny.npy", &[1e-60f64, 1e-50, 1e-55]).vector("plain.npy", &[0.5f64, 2.0, 1.0]);
    folder.gives("run m.onnx --input x=tiny.npy", 2, &["would round 3 of its 3 values", "--dtype NAME=f32"]);
    assert_eq!(y(&folder, "--input x=tiny.npy --dtype x=f32"), json!([0]));
    assert_eq!(y(&folder, "--input x=tiny.npy --dtype f64"), json!([1]));
    assert_eq!(y(&folder, "--input x=plain.npy --profile p.ron"), json!([1]));
    folder.refuses("run p.ron --input x=tiny.npy", "would round");
    folder.gives("run m.onnx --input x=random:i32:3 --tiles 4", 0, &["converted i32 to f32"]);
}

#[test]
fn graphcores_operators_sort_levels_and_tell_absent_axes_from_empty() {
    let folder = with_model(&[
        input("x", F32, "2 3"),
        node("y = ai.graphcore.Histogram x", &[floats("levels", &[7.0, 2.5, 7.0]), int("__ipu_number", 0)]),
        node("all at = ai.graphcore.ReduceMedian x", &[]),
        node("none = ai.graphcore.ReduceMedian x", &[ints("axes", &[])]),
        outputs("y all at none"),
    ]);
    let json = folder.json("run m.onnx --input x=x.npy");
    assert_eq!((values(&json, "y"), values(&json, "at")), (&json!([2, 1, 0, 3]), &json!([4])));
    assert_eq!(
        [&json["results"]["all"]["shape"], &json["results"]["none"]["shape"]],
        [&json!([1, 1]), &json!([2, 3])]
    );
    // One of a node's two results may be given.
    let json = folder.json("run m.onnx --input x=x.npy --input all=x.npy");
    assert_eq!((&json["results"]["all"]["shape"], values(&json, "at")), (&json!([2, 3]), &json!([4])));
}

#[test]
fn slices_gathers_and_concatenations_are_views() {
    for (lines, expected) in [
        (
            vec![
                list("a", &[-1]),
                list("b", &[i64::MIN]),
                list("c", &[-2]),
                node("y = Slice x a b a c", &[]),
            ],
            json!([2.0, 1.0, 7.0, 8.0]),
        ),
        (vec![node("y = Slice x", &[ints("starts", &[1, -9]), ints("ends", &[99, -1])])], json!([8.0, 3.0])),
        (
            vec![initializer("i", I64, &[1, 3], &[-1i64, 0, 2]), node("y = Gather x i", &[int("axis", 1)])],
            json!([2.0, 1.0, 2.0, 7.0, 8.0, 7.0]),
        ),
        (
            vec![list("i", &[1]), node("r = Gather x i", &[]), node("y = Concat r r", &[int("axis", -1)])],
            json!([8.0, 3.0, 7.0, 8.0, 3.0, 7.0]),
        ),
    ] {
        let json = with_model(&[input("x", F32, "2 3"), lines.concat(), outputs("y")])
            .json("run m.onnx --input x=x.npy");
        assert_eq!((values(&json, "y"), &json["cycles"]["compute"]), (&expected, &json!(0)));
    }
}

/// The argmax of the last row, found by arithmetic on the shape, as an exporter writes it.
fn with_shape_arithmetic() -> Folder {
    with_model(&[
        input("x", F32, "n 3"),
        node("one = Constant", &[int("value_int", 1)]),
        node("shape = Shape x", &[int("end", 1)]),
        node("rows = Squeeze shape", &[]),
        node("last = Sub rows one", &[]),
        node("row = Gather x last", &[]),
        best("y", "row"),
        outputs("y"),
    ])
}

#[test]
fn arithmetic_on_shapes_is_folded_but_not_that_on_data() {
    let folder = with_shape_arithmetic();
    assert_eq!(y(&folder, "--input x=x.npy"), json!([0]));
    assert_eq!(values(&folder.json("run m.onnx --input x=x.npy --output rows"), "rows"), &json!([2]));
    folder.refuses("run m.onnx --input x=x.npy --output last", "Sub of anything but shapes");
    with_model(&[input("x", F32, "2 3"), best("i", "x"), node("y = Gather x i", &[]), outputs("y")]).gives(
        "run m.onnx --input x=x.npy",
        2,
        &["ArgMax as a source of shapes or indices", "--input i=FILE"],
    );
}

#[test]
fn a_study_lowers_a_model_for_each_shape() {
    let folder = with_shape_arithmetic();
    folder.write("s.ron", r#"(workload: "m.onnx", estimate: true, axes: [Shape([[8, 3], [2, 3], [8, 5]])])"#);
    let rows = &folder.json("study s.ron --out out")["rows"];
    let alone = folder.json("run m.onnx --input x=x.npy --estimate");
    assert_eq!(rows[1]["measurement"]["Done"]["cycles"], alone["cycles"]);
    assert!(rows[2]["measurement"]["Failed"].to_string().contains("declares [n=8, 3]"), "{rows}");
    assert!(folder.run("study s.ron --out out").contains("3 of them from before"));
    folder.write("s.ron", r#"(workload: "m.onnx", inputs: {"x": "x.npy"}, axes: [Levels(["0"])])"#);
    folder.refuses("study s.ron --out other", "needs a histogram");
}

#[test]
fn a_model_is_cut_where_its_message_says() {
    let folder = with_model(&[
        input("tokens", I64, "2"),
        node("hidden = other.Embed tokens", &[]),
        node("/head/logits = MatMul hidden hidden", &[]),
        best("y", "/head/logits"),
        node("labels = Lookup y", &[]),
        node("unused = Exp hidden", &[]),
        outputs("labels"),
    ]);
    folder.gives("run m.onnx", 2, &["lacks: Lookup, MatMul, other.Embed\n"]);
    folder.gives("run m.onnx --output y", 2, &["lacks: MatMul, other.Embed\n", "--input /head/logits=FILE"]);
    folder.gives("run m.onnx --input /head/logits=x.npy", 2, &["lacks: Lookup\n", "--output y"]);
    assert_eq!(y(&folder, "--input /head/logits=x.npy --output y"), json!([1, 0]));
    folder.gives(
        "run m.onnx --input /head/logits=x.npy --input tokens=x.npy --output y",
        0,
        &["`tokens` is not read"],
    );
    folder.refuses("run m.onnx --input logits=x.npy", "no tensor `logits`");
    folder.write(
        "s.ron",
        r#"(workload: "m.onnx", inputs: {"/head/logits": "x.npy"}, outputs: ["y"], axes: [Tiles([2])])"#,
    );
    assert!(folder.json("study s.ron --out out")["rows"][0]["measurement"]["Done"].is_object());
}

#[test]
fn a_malformed_node_is_named() {
    for (lines, cause) in [
        (vec![node("y = ai.graphcore.Histogram x", &[int("absolute", 1)])], "absoluteOfInput"),
        (vec![node("y = Abs z", &[]), node("z = Abs x", &[])], "`z` is used, but"),
        (vec![node("y = Abs x", &[]), node("y = Abs x", &[])], "`y` is made twice"),
        (vec![node("z y = Abs x", &[])], "it has 2 outputs"),
        (vec![node("y = Reshape x", &[])], "Reshape node `y`: it has no shape"),
        (vec![list("i", &[2]), node("y = Gather x i", &[])], "position 2 is out of range"),
        (vec![list("z", &[0]), node("y = Slice x z z z z", &[])], "cannot be 0"),
        (vec![list("z", &[0]), node("q = Div z z", &[]), node("y = Reshape x q", &[])], "divides by zero"),
        (vec![list("s", &[1 << 30]), node("y = ConstantOfShape s", &[])], "limit of 1048576"),
    ] {
        with_model(&[input("x", F32, "2 3"), lines.concat(), outputs("y")])
            .refuses("run m.onnx --input x=x.npy", cause);
    }
}

#[test]
fn weights_in_constant_nodes_are_tensors_of_the_file() {
    let folder = with_model(&[
        node("w = Constant", &[floats("value_floats", &[1.0, 5.0, 2.0])]),
        node("y = Relu w", &[]),
    ]);
    assert_eq!(values(&folder.json("argmax m.onnx --tensor w"), "indices"), &json!([1]));
    folder.write("m.onnx", model(&[list("shape", &[-1]), initializer("w", F32, &[2], &[4f32, 3.0])]));
    assert_eq!(values(&folder.json("argmax m.onnx"), "indices"), &json!([0]));
    assert!(!folder.gives("argmax m.onnx --tensor typo", 2, &["w  f32 [2]"]).contains("shape"));
    folder.run("argmax m.onnx --tensor shape");
}

#[test]
fn unused_weights_are_not_overwritten() {
    let folder = with_model(&[input("x", F32, "2 3"), external("z", &[], "z"), best("y", "x"), outputs("y")]);
    folder.write("z", "four").refuses("run m.onnx --input x=x.npy --profile z", "also the input");
    assert_eq!(folder.read("z"), "four");
}

#[cfg(unix)]
#[test]
fn a_model_and_its_data_may_be_links_into_one_folder() {
    let folder = Folder::new();
    folder.write("blobs/1", model(&[external("w", &[3], "m.data"), best("y", "w"), outputs("y")]));
    folder.write("blobs/2", bytemuck::cast_slice(&[1f32, 5.0, 2.0])).write("snapshots/main/README", "");
    for (link, blob) in [("m.onnx", "../../blobs/1"), ("m.data", "../../blobs/2")] {
        std::os::unix::fs::symlink(blob, folder.path("snapshots/main").join(link)).unwrap();
    }
    assert_eq!(values(&folder.json("run snapshots/main/m.onnx"), "y"), &json!([1]));
    folder.refuses("run snapshots/main/m.onnx --profile blobs/2", "also the input");
}
