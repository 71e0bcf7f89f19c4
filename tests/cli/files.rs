//! Files and spellings as people have them, and the messages for those that cannot be read.

use std::io::{Cursor, Write};

use safetensors::tensor::{Dtype, TensorView};
use serde_json::json;

use crate::folder::{Folder, values};
use crate::reference;

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 548105171\n";

fn checkpoint(name: &str, dtype: Dtype, bytes: &[u8]) -> Vec<u8> {
    let view = TensorView::new(dtype, vec![bytes.len() * 8 / dtype.bitsize()], bytes).unwrap();
    safetensors::serialize([(name, view)], None).unwrap()
}

fn with_matrix() -> Folder {
    let folder = Folder::new();
    folder.array("x.npy", "2, 3", &[1f32, 9.0, 2.0, 8.0, 3.0, 7.0]);
    folder
}

fn with_shards() -> Folder {
    let folder = Folder::new();
    let index = json!({"metadata": {}, "weight_map": {"a": "1.safetensors", "b": "2.safetensors", "c": "../c.safetensors"}});
    folder.write("model/model.safetensors.index.json", index.to_string()).write("model/config.json", "{}");
    folder.write("model/1.safetensors", checkpoint("a", Dtype::U8, &[9, 1]));
    folder.write("model/2.safetensors", checkpoint("b", Dtype::U8, &[1, 9]));
    folder.write("c.safetensors", checkpoint("c", Dtype::U8, &[1]));
    folder
}

#[test]
fn a_sharded_checkpoint_is_its_index_or_its_folder() {
    let folder = with_shards();
    for name in ["model", "model/", "model/model.safetensors.index.json"] {
        assert_eq!(values(&folder.json(&format!("argmax {name} --tensor b")), "indices"), &json!([1]));
        folder.refuses(&format!("argmax {name}"), "b  u8 [2]");
        folder.refuses(&format!("argmax {name} --tensor c"), "outside the model's folder");
        for file in ["1.safetensors", "model.safetensors.index.json"] {
            folder.refuses(&format!("argmax {name} --tensor b --profile model/{file}"), "also the input");
        }
    }
    folder.write("w.ron", r#"(inputs: [(name: "x", source: "model")], outputs: ["x"])"#);
    folder.write("s.ron", r#"(workload: "w.ron", axes: [Tensors(["a", "b"])])"#);
    assert!(folder.json("study s.ron --out out")["totals"][0]["measurement"]["Done"].is_object());
}

#[test]
fn a_missing_shard_spoils_only_its_own_tensors() {
    let folder = with_shards();
    std::fs::remove_file(folder.path("model/1.safetensors")).unwrap();
    folder.refuses("argmax model --tensor a", "model/1.safetensors: No such file");
    folder.run("argmax model --tensor b");
    // With no index, the only file is the checkpoint.
    std::fs::remove_file(folder.path("model/model.safetensors.index.json")).unwrap();
    folder.write("model/._2.safetensors", "attributes").run("argmax model");
    folder.write("model/3.safetensors", "").refuses("argmax model", "one of 2.safetensors, 3.safetensors");
}

#[test]
fn eight_bit_floats_widen_exactly() {
    for (dtype, middle) in [(Dtype::F8_E4M3, 2f64.powi(-9)), (Dtype::F8_E5M2, 2f64.powi(-16))] {
        let json = Folder::new()
            .write("m.safetensors", checkpoint("w", dtype, &[0x70, 0x01, 0xb8]))
            .json("median m.safetensors");
        assert_eq!(json["results"]["values"], json!({"dtype": "f16", "shape": [], "values": [middle]}));
    }
}

#[test]
fn an_archive_made_by_macos_has_only_its_arrays() {
    let folder = with_matrix();
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let array = std::fs::read(folder.path("x.npy")).unwrap();
    for (name, bytes) in [("a.npy", &array[..]), ("__MACOSX/._a.npy", b"\0\x05\x16\x07"), (".DS_Store", b"")]
    {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    let bytes = archive.finish().unwrap().into_inner();
    for name in ["a.npz", "Archive.zip"] {
        assert_eq!(
            values(&folder.write(name, &bytes).json(&format!("argmax {name}")), "indices"),
            &json!([1, 0, 1])
        );
    }
}

#[test]
fn levels_may_be_in_brackets_or_in_a_text_file() {
    let folder = with_matrix();
    folder
        .write("a.txt", "1\n2\n3\n")
        .write("a.csv", "\u{feff}edge\r\n1\r\n2\r\n3\r\n")
        .write("a.json", "[1, 2, 3]");
    folder.write("edges", "1 2 3").array("column.npy", "3, 1", &[1, 2, 3]);
    for levels in ["[1,2,3]", "a.txt", "a.csv", "a.json", "./edges", "column.npy"] {
        assert_eq!(
            values(&folder.json(&format!("histogram x.npy --levels {levels}")), "counts"),
            &json!([0, 1, 1, 4])
        );
    }
    folder.write("a.txt", "1,5\n7,9\n").refuses("histogram x.npy --levels a.txt", "a.txt: line 1");
    folder.refuses("histogram x.npy --levels absent.txt", "absent.txt: No such file");
    folder.refuses("histogram x.npy --levels a.csv --profile a.csv", "also the input");
}

#[test]
fn numpys_spellings_are_taken() {
    let folder = with_matrix();
    assert_eq!(folder.json("median x.npy --axes all"), folder.json("median x.npy"));
    assert_eq!(
        folder.json("median x.npy --axes [0,1] --dtype half"),
        folder.json("median x.npy --dtype f16")
    );
    assert_eq!(folder.json("argmax random:float16:16,64"), folder.json("argmax random:f16:16x64"));
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = with_matrix();
    folder.write("two.npy", std::fs::read(folder.path("x.npy")).unwrap().repeat(2));
    folder.npy_of("brain.npy", "<V2", "1,", &[0; 2]).write("m.pt", "PK").write("wide.ron", b"\xff\xfe(\0)\0");
    folder.write("m.onnx", POINTER).write("m.safetensors", POINTER).write("latin.ron", b"(\n// caf\xe9\n)");
    for (line, cause) in [
        ("argmax two.npy", "two arrays"),
        ("argmax brain.npy", "bfloat16"),
        ("argmax m.pt", "safetensors"),
        ("argmax m.onnx", "Git LFS"),
        ("run m.onnx", "Git LFS"),
        ("argmax m.safetensors", "Git LFS"),
        ("run x.npy", "holds tensors, and is not a workload"),
        ("run wide.ron", "wide.ron is not UTF-8"),
        ("study latin.ron --out out", "not UTF-8 text, from line 2"),
        ("argmax x.npy --mapping wide.ron", "not UTF-8"),
    ] {
        folder.refuses(line, cause);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn every_reported_fault_is_gone() {
    let expected = [
        "i32[] = 1\n",
        "i32[] = 1\n",
        "f64[] = 1700000010.0\n  indices: i32[] = 2\n",
        "[1,2]",
        "i32[] = 2\n",
        "y: i64[] = 1\n",
        "y: i64[] = 0\n  z: i64[] = 2\n",
        "y: i64[3] = [1, 1, 1]",
        "y: i64[3] = [1, 0, 1]",
        "y: i64[] = 2\n",
        "y: i64[2] = [1, 0]",
        "y: i64[2] = [1, 0]",
        "y: u8[2] = [1, 0]",
        "i32[] = 1\n",
        "i32[] = 1\n",
        "i32[] = 1\n",
        "i32[] = 1\n",
        "[1,2,0,1]",
        "[0,1,1,4]",
        "[0,1,1,4]",
        "f32[] = 3.0\n  indices: i32[] = 4\n",
        "argmax of f16[16, 64]",
        "two arrays",
        "Git LFS",
        "not a workload",
    ];
    let cases = reference::path("cases/faults");
    let rows = Vec::from_iter(
        csv::Reader::from_path(cases.join("cases.csv")).unwrap().into_records().map(Result::unwrap),
    );
    assert_eq!(rows.len(), expected.len());
    for (row, expected) in rows.iter().zip(expected) {
        let is_histogram = row[0].starts_with("histogram");
        let line = format!("{} {}", &row[0], if is_histogram { "--json" } else { "" });
        let output = Folder::new().command(&line).current_dir(&cases).output().unwrap();
        let text = match is_histogram {
            true => values(&serde_json::from_slice(&output.stdout).unwrap(), "counts").to_string(),
            false => String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        };
        assert!(text.contains(expected), "{line}: {text}");
        assert_eq!(output.status.code(), Some(if row[1].starts_with("a message") { 2 } else { 0 }), "{line}");
    }
}
