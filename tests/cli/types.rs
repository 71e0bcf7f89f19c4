//! The answer is that for the data as it was saved, and results have the type that it was saved as.

use serde_json::json;

use crate::folder::{Folder, values};

#[test]
fn doubles_stay_exact_in_every_operation() {
    let times = [1.7e9, 1.7e9 + 50.0, 1.7e9 + 10.0, 1.7e9 + 20.0, 1.7e9 + 5.0];
    for (data, command, result, expected) in [
        (&[1e-60, 1e-50, 1e-55][..], "argmax", "indices", json!([1])),
        (&[f64::MIN, -3.0, 2.5], "argmax", "indices", json!([2])),
        (&times, "argmax", "indices", json!([1])),
        (&times, "median", "values", json!([1.7e9 + 10.0])),
        (&times, "median", "indices", json!([2])),
        (&[0.0, 1e-50, -1e-50], "histogram --levels 0", "counts", json!([1, 2])),
    ] {
        let json = Folder::new().vector("x.npy", data).json(&format!("{command} x.npy"));
        assert_eq!(values(&json, result), &expected, "{command} of {data:?}");
    }
}

#[test]
fn f32_is_offered_for_doubles_and_costs_what_f32_data_does() {
    let folder = Folder::new();
    folder.vector("x.npy", &[1e-60, 1e-50]).vector("zeros.npy", &[0f32; 2]);
    for flag in ["", "--estimate"] {
        folder.gives(&format!("argmax x.npy {flag}"), 0, &["--dtype f32 gives what PopXL would run"]);
    }
    let (rounded, singles) = (folder.json("argmax x.npy --dtype f32"), folder.json("argmax zeros.npy"));
    assert_eq!((&rounded["results"], &rounded["cycles"]), (&singles["results"], &singles["cycles"]));
    assert_eq!(rounded["warnings"], json!(["x.npy: converted f64 to f32, which rounded 2 of 2 values"]));
}

#[test]
fn integers_are_counted_against_exact_levels() {
    let folder = Folder::new();
    folder.npy_of("bytes.npy", "|u1", "4,", &[0, 1, 1, 255]);
    assert_eq!(values(&folder.json("histogram bytes.npy --levels 1,2,3"), "counts"), &json!([1, 2, 0, 1]));
    let level = (1i64 << 60) + 1;
    folder
        .vector("x.npy", &[level - 1, level])
        .vector("levels.npy", &[level])
        .write("levels.txt", level.to_string());
    for levels in [&level.to_string(), "levels.npy", "levels.txt"] {
        let json = folder.json(&format!("histogram x.npy --levels {levels} --profile p.ron"));
        assert_eq!(values(&json, "counts"), &json!([1, 1]), "{levels}");
    }
}

#[test]
fn a_median_is_written_as_its_inputs_type() {
    for (descr, data, shown, middle) in [
        ("|i1", &[0x80, 5, 0xff][..], "i8[] = -1", &[0xff][..]),
        (">u2", &[1, 0, 0, 1, 0xff, 0xff], "u16[] = 256", &256u16.to_ne_bytes()),
        ("|b1", &[1, 0, 1], "bool[] = true", &[1]),
    ] {
        let folder = Folder::new();
        folder.npy_of("x.npy", descr, "3,", data).gives("median x.npy --out out", 0, &[shown]);
        let written = std::fs::read(folder.path("out/values.npy")).unwrap();
        assert!(written.ends_with(&[b"\n", middle].concat()), "{descr}");
        folder.gives("median out/values.npy", 0, &[shown]);
    }
}

#[test]
fn a_workload_keeps_declared_types_through_its_steps() {
    let folder = Folder::new();
    folder.write(
        "w.ron",
        r#"(tiles: 4,
        inputs: [(name: "x", values: [-32768, 300, 0], dtype: int16), (name: "wide", values: [70000], dtype: i32)],
        steps: [
            Slice(input: "x", output: "back", step: -1),
            Abs(input: "back", output: "size"),
            Cast(input: "size", output: "low", to: u8),
            Cast(input: "x", output: "any", to: bool),
            Concat(inputs: ["x", "wide"], output: "both"),
        ],
        outputs: ["size", "low", "any", "both"])"#,
    );
    let json = folder.json("run w.ron");
    for (name, dtype, expected) in [
        ("size", "i16", json!([0, 300, -32768])),
        ("low", "u8", json!([0, 44, 0])),
        ("any", "bool", json!([true, true, false])),
        ("both", "i32", json!([-32768, 300, 0, 70000])),
    ] {
        assert_eq!((&json["results"][name]["dtype"], values(&json, name)), (&json!(dtype), &expected));
    }
}

#[test]
fn narrow_counts_are_not_updated_in_place() {
    let folder = Folder::new();
    let inputs = r#"[(name: "x", values: [1]), (name: "n", source: "n.npy")]"#;
    let step = r#"Histogram(input: "x", update: "n", levels: [0])"#;
    folder.write("w.ron", format!(r#"(inputs: {inputs}, steps: [{step}], outputs: ["n"])"#));
    folder.npy_of("n.npy", "|u1", "2,", &[0, 255]).refuses("run w.ron", "give its input `dtype: u32`");
    assert_eq!(values(&folder.json("run w.ron --dtype n=u32"), "n"), &json!([0, 256]));
}
