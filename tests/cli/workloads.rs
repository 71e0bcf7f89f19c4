//! `ipusim run`, on workloads and ONNX models.

use popops::profile::Profile;
use serde_json::json;

use crate::folder::{Folder, values};
use crate::reference;

/// A workload over the 2 x 3 matrix `x`, whose result is `y`.
fn with_steps(steps: &str) -> Folder {
    let folder = Folder::new();
    let inputs = r#"[(name: "x", values: [0, -1, 2, -3, 4, -5], shape: [2, 3], dtype: i32)]"#;
    folder.write("w.ron", format!("(tiles: 4, inputs: {inputs},\nsteps: [{steps}], outputs: [\"y\"])"));
    folder
}

#[test]
fn each_view_shows_the_right_elements() {
    let all = json!([0, -1, 2, -3, 4, -5]);
    for (step, shape, elements) in [
        ("Reshape(#, shape: [-1, 2])", json!([3, 2]), all.clone()),
        ("Reshape(#, shape: [0, 1, -1], copy_zeros: true)", json!([2, 1, 3]), all.clone()),
        ("Flatten(#, axis: 2)", json!([6, 1]), all.clone()),
        ("Unsqueeze(#, axes: [-1, 0])", json!([1, 2, 3, 1]), all.clone()),
        ("Squeeze(#)", json!([2, 3]), all),
        ("Transpose(#)", json!([3, 2]), json!([0, -3, -1, 4, 2, -5])),
        ("Slice(#, axis: 1, start: -2)", json!([2, 2]), json!([-1, 2, 4, -5])),
        ("Slice(#, axis: 1, step: 2)", json!([2, 2]), json!([0, 2, -3, -5])),
        ("Slice(#, axis: 1, end: 2, step: -1)", json!([2, 2]), json!([-1, 0, 4, -3])),
        ("Gather(#, axis: 1, indices: [-1, 0, 0])", json!([2, 3]), json!([2, 0, 0, -5, -3, -3])),
        ("Index(#, axis: -1, index: -1)", json!([2]), json!([2, -5])),
        ("Abs(#)", json!([2, 3]), json!([0, 1, 2, 3, 4, 5])),
        (r#"Concat(inputs: ["x", "x"], output: "y")"#, json!([4, 3]), json!([0, -1, 2, -3, 4, -5].repeat(2))),
    ] {
        let json = with_steps(&step.replace('#', r#"input: "x", output: "y""#)).json("run w.ron");
        assert_eq!(
            json["results"]["y"],
            json!({"dtype": "i32", "shape": shape, "values": elements}),
            "{step}"
        );
    }
}

#[test]
fn a_step_that_cannot_be_done_is_named() {
    for (step, cause) in [
        ("Reshape(#, shape: [4, -1])", "view `y`: shape [2, 3] cannot become [4, -1]"),
        ("Squeeze(#, axes: [0])", "cannot be squeezed"),
        ("Index(#, index: 2)", "position 2 is out of range"),
        ("Slice(#, start: 2, end: 1)", "view `y`"),
        ("Transpose(#, axes: [1])", "view `y`"),
        (r#"ArgMax(#, name: "best", axis: 5)"#, "best: axis 5"),
        ("Repeat(times: 2, steps: [\nArgMax(#, axis: 5)])", "w.ron:3:"),
        (r#"Abs(input: "typo", output: "y")"#, "w.ron:2:"),
        ("ArgMax(#, axes: 1)", "w.ron:2:"),
    ] {
        with_steps(&step.replace('#', r#"input: "x", output: "y""#)).refuses("run w.ron", cause);
    }
}

#[test]
fn a_misspelled_word_is_underlined() {
    let folder = Folder::new();
    for [setting, input, step] in [
        ["\ntarget: \"typo\",", "", ""],
        ["\nplan: \"typo\",", "", ""],
        ["", "\nmapping: \"typo\"", ""],
        ["", "", "\nplan: \"typo\""],
    ] {
        let inputs = format!(r#"inputs: [(name: "x", values: [1], {input})]"#);
        let steps = format!(r#"steps: [Repeat(times: 2, steps: [ArgMax(input: "x", output: "y", {step})])]"#);
        folder.write("w.ron", format!(r#"({setting} {inputs}, {steps}, outputs: ["y"])"#));
        folder.refuses("run w.ron", "w.ron:2:");
    }
}

#[test]
fn an_update_reaches_through_views_but_not_through_operations() {
    for (step, original) in [("Cast(#, to: u32)", [5, 7]), ("Abs(#)", [5, 7]), ("Identity(#)", [5, 8])] {
        let step = step.replace('#', r#"input: "c", output: "u""#);
        let text = format!(
            r#"(tiles: 4, inputs: [(name: "x", values: [1]), (name: "c", values: [5, 7], dtype: u32)],
            steps: [{step}, Histogram(input: "x", update: "u", levels: [0])], outputs: ["c", "u"])"#
        );
        let json = Folder::new().write("w.ron", text).json("run w.ron");
        assert_eq!((values(&json, "c"), values(&json, "u")), (&json!(original), &json!([5, 8])), "{step}");
    }
}

#[test]
fn a_file_of_one_tensor_needs_no_tensor_name() {
    let folder = Folder::new();
    folder
        .write("w.ron", r#"(inputs: [(name: "x", source: "m.safetensors", tensor: "big")], outputs: ["x"])"#);
    folder.vector("x.npy", &[4i32]);
    assert_eq!(values(&folder.json("run w.ron --input x=x.npy"), "x"), &json!([4]));
    folder.refuses("run w.ron --input x=x.npy --tensor big", "no tensor `big`");
}

#[test]
fn a_profile_holds_its_workload_and_tells_operations_apart() {
    let folder = with_steps(
        r#"Cast(input: "x", output: "f", to: f16),
        Histogram(input: "f", output: "y", levels: (sorted: [2, 0, 2])),
        Repeat(times: 3, steps: [Histogram(input: "f", update: "y", levels: (sorted: [2, 0, 2]))])"#,
    );
    assert_eq!(values(&folder.json("run w.ron --profile p.ron"), "y"), &json!([12, 4, 0, 8]));
    let profile = Profile::read(folder.path("p.ron")).unwrap();
    assert_eq!(profile.workload, Some(popops::workload::Workload::read(&folder.path("w.ron")).unwrap()));
    for (name, runs) in [("cast", 1), ("histogram", 1), ("histogram_2", 3)] {
        let steps = profile.execution.steps.iter().filter(|step| step.operation == name);
        assert_eq!(steps.map(|step| step.runs).max(), Some(runs), "{name}");
    }
    folder.refuses("run w.ron --save-plan plan.ron", "there are 2");
}

#[test]
fn paths_are_relative_to_the_file_and_flags_win() {
    let folder = Folder::new();
    folder.vector("job/x.npy", &[1f32, 5.0, 6.0]).vector("job/levels.npy", &[2f32]).vector("y.npy", &[0f32]);
    folder.write("job/regions.ron", "[(tile: 1, start: 0, end: 3)]").write(
        "job/w.ron",
        r#"(set: ["tiles=2"], inputs: [(name: "x", source: "x.npy", mapping: "regions.ron")],
        steps: [Histogram(input: "x", output: "../n", levels: "levels.npy", plan: "absent.ron")], outputs: ["../n"])"#,
    );
    folder.refuses("run job/w.ron", "job/absent.ron");
    assert_eq!(values(&folder.json("run job/w.ron --plan poplibs"), "../n"), &json!([1, 2]));
    let json = folder.json("run job/w.ron --plan auto --input x=y.npy --mapping tile:7 --tiles 8 --out out");
    assert_eq!(values(&json, "../n"), &json!([1, 0]));
    assert!(folder.path("out/_._n.npy").exists());
    folder.refuses("run job/w.ron --plan auto --profile job/levels.npy", "also the input");
}

#[test]
fn an_open_input_needs_data_unless_it_is_estimated() {
    let folder = Folder::new();
    folder.write(
        "w.ron",
        r#"(inputs: [(name: "x", dtype: f16, shape: [9])], steps: [ArgMax(input: "x", output: "y")], outputs: ["y"])"#,
    );
    assert!(folder.json("run w.ron --estimate")["cycles"]["total"].as_u64() > Some(0));
    assert_eq!(
        values(&folder.json("run w.ron --input x=random:f32:9 --distribution sorted"), "y"),
        &json!([8])
    );
    folder.refuses("run w.ron", "input `x`: it has no data");
    folder.refuses("run w.ron --input z=random:f16:9", "no input `z`");
    folder.refuses("run w.ron --input x=random:f16:9 --input x=random:f16:9", "twice");
    folder.refuses("run w.ron --input x=random:f16:8", "[9] is declared");
}

#[test]
#[ignore = "needs the reference data"]
fn the_onnx_conformance_cases_pass() {
    let cases = Vec::from_iter(
        std::fs::read_dir(reference::path("cases/onnx")).unwrap().map(|case| case.unwrap().path()),
    );
    let cases = Vec::from_iter(cases.into_iter().filter(|case| case.is_dir()));
    assert_eq!(cases.len(), 32);
    for case in cases {
        let folder = Folder::new();
        folder.copy("model.onnx", &case.join("model.onnx"));
        for name in ["input_0.pb", "output_0.pb"] {
            folder.copy(name, &case.join("test_data_set_0").join(name));
        }
        folder.write(
            "expected.ron",
            r#"(inputs: [(name: "result", source: "output_0.pb")], outputs: ["result"])"#,
        );
        let expected = folder.json("run expected.ron");
        for plan in ["auto", "poplibs"] {
            let found = folder.json(&format!("run model.onnx --input data=input_0.pb --plan {plan}"));
            assert!(values(&found, "result").is_array());
            assert_eq!(found["results"], expected["results"], "{}", case.display());
        }
    }
}
