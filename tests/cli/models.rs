//! What ONNX models declare and keep beside them, in runs and in studies.

use crate::folder::Folder;

const F32: u8 = 1;
const F64: u8 = 11;

/// A Protocol Buffers field of under 128 bytes.
fn field(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[tag << 3 | 2, i8::try_from(body.len()).unwrap() as u8], &body[..]].concat()
}

/// A field that holds a number below 128.
fn number(tag: u8, value: u8) -> [u8; 2] {
    [tag << 3, value]
}

/// `m.onnx`: the argmax of `x`, of shape [n, 3], beside an unused initializer in the file `z`.
fn with_model(element: u8) -> Folder {
    let node = field(1, &[&field(1, &[b"x"]), &field(2, &[b"y"]), &field(4, &[b"ArgMax"])]);
    let location = field(13, &[&field(1, &[b"location"]), &field(2, &[b"z"])]);
    let unused = field(5, &[&number(2, F32), &field(8, &[b"z"]), &location, &number(14, 1)]);
    let shape = field(2, &[&field(1, &[&field(2, &[b"n"])]), &field(1, &[&number(1, 3)])]);
    let input = field(11, &[&field(1, &[b"x"]), &field(2, &[&field(1, &[&number(1, element), &shape])])]);
    let folder = Folder::new();
    folder.write("m.onnx", field(7, &[&node, &unused, &input, &field(12, &[&field(1, &[b"y"])])]));
    folder.write("z", "four");
    folder
}

#[test]
fn unused_weights_are_not_overwritten() {
    let folder = with_model(F32);
    folder.refuses("run m.onnx --input x=random:f32:2x3 --profile z", "also the input");
    assert_eq!(folder.read("z"), "four");
}

#[test]
fn estimates_name_conversions() {
    let folder = with_model(F64);
    let summary = folder.run("run m.onnx --input x=random:f32:2x3 --estimate");
    assert!(summary.contains("argmax of f64[2, 3]"), "{summary}");
    folder.npy_of("x.npy", "<f4", "1, 3", &[0; 12]);
    assert!(folder.run("run m.onnx --input x=x.npy --estimate").contains("converts f32 to f64"));
}

#[test]
fn a_study_keeps_a_models_notes_and_its_shape() {
    let folder = with_model(F64);
    folder.refuses("run m.onnx --input x=random:f32:8x5", "the model declares");
    folder.write("s.ron", r#"(workload: "m.onnx", estimate: true, axes: [Shape([[8, 3], [8, 5]])])"#);
    let rows = &folder.json("study s.ron --out out")["rows"];
    assert!(rows[0]["measurement"]["Done"].is_object(), "{rows}");
    assert!(rows[1]["measurement"]["Failed"].to_string().contains("declares [n=8, 3]"), "{rows}");
}
