//! The manual's commands run, and its guides quote the examples.

#[path = "../../examples/abs_max/chip.rs"]
mod chip;
#[path = "../../examples/abs_max/fast.rs"]
mod fast;
#[path = "../../examples/abs_max/plain.rs"]
mod plain;

use std::fs;
use std::path::{Path, PathBuf};

use safetensors::tensor::{Dtype, TensorView};
use sim::random::{self, Distribution};
use sim::{Bench, DType, Target};

use crate::folder::Folder;

/// `y = ArgMax(x)`, where `x` holds floats.
const ONNX_MODEL: &[u8] = b"\x08\x08\x42\x02\x10\x0d\x3a\x20\x0a\x0e\x0a\x01x\x12\x01y\x22\x06ArgMax\
                            \x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01\x62\x03\x0a\x01y";

/// PopLibs' median sorts, which is slow without optimisation, so these arguments are shrunk.
const SHRUNK: [(&str, &str); 2] = [
    ("median random:f16:1024x4096", "median random:f16:16x256"),
    ("median random:f32:200000", "median random:f32:2000"),
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap().replace("\r\n", "\n")
}

fn files(folder: &str) -> impl Iterator<Item = PathBuf> {
    let names = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(move |name| Path::new(folder).join(name)).filter(|path| root().join(path).is_file())
}

fn pages() -> impl Iterator<Item = PathBuf> {
    files("docs").filter(|path| path.extension().is_some_and(|e| e == "md")).chain(["README.md".into()])
}

/// The fenced blocks of a page that are in `language`.
fn blocks<'p>(page: &'p str, language: &'p str) -> impl Iterator<Item = &'p str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The arguments of each command in a code block. A synopsis, with its capitals and brackets, is no command.
fn commands(page: &str) -> Vec<&str> {
    let mut fenced = false;
    let code = page.lines().filter(|line| {
        fenced ^= line.starts_with("```");
        fenced || line.starts_with("    ")
    });
    let arguments =
        code.filter_map(|line| line.trim().strip_prefix("ipusim ").or(line.strip_prefix("cargo run -- ")));
    arguments.filter(|line| !line.contains('[')).collect()
}

/// The files that the pages take for granted. A small table stands in for GPT-2, which needs a download.
fn readers_folder() -> Folder {
    let folder = Folder::new();
    let examples = ["examples/scale", "examples/argmax_rows", "examples/binades", "examples/bisection"];
    for path in ["profiles", "profiles/studies"].into_iter().chain(examples).flat_map(files) {
        folder.copy(path.to_str().unwrap(), &root().join(&path));
    }
    let table = random::tensor(DType::F32, &[4, 768], Distribution::Normal, 0).unwrap();
    let view = TensorView::new(Dtype::F32, table.shape().to_vec(), table.bytes()).unwrap();
    folder.write("model.safetensors", safetensors::serialize([("wte.weight", view)], None).unwrap());
    folder.npy_of("x.npy", "<f4", "4, 768", table.bytes()).vector("upstream.npy", &[1f32; 4]);
    folder.write("model.onnx", ONNX_MODEL);
    let target = Target::mk2();
    let plain = chip::run(&target, plain::AbsMax).unwrap();
    let fast = chip::run(&target, fast::FastAbsMax { workers: target.workers }).unwrap();
    folder
        .write("plain.ron", plain.profile.to_ron().unwrap())
        .write("fast.ron", fast.profile.to_ron().unwrap());
    folder
}

#[test]
fn every_command_runs() {
    let (folder, mut count) = (readers_folder(), 0);
    for page in pages() {
        for line in commands(&read(&page)) {
            let (line, redirect) = line.split_once(" > ").map_or((line, None), |(line, to)| (line, Some(to)));
            let line = SHRUNK.iter().fold(line.to_owned(), |line, (from, to)| line.replace(from, to));
            let output = folder.command(&line).output().unwrap();
            assert!(output.status.success(), "{page:?}: {line}: {}", String::from_utf8_lossy(&output.stderr));
            if let Some(name) = redirect {
                folder.write(name, output.stdout);
            }
            count += 1;
        }
    }
    assert!(count >= 25, "only {count} commands were found");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read("README.md");
    for page in pages().filter(|page| page.starts_with("docs")) {
        assert!(readme.contains(&format!("(docs/{})", page.file_name().unwrap().display())), "{page:?}");
    }
}

#[test]
fn the_guides_quote_the_examples() {
    let sources = Vec::from_iter(files("examples").chain(files("examples/abs_max")).map(read));
    for page in ["docs/vertices.md", "docs/library.md"].map(read) {
        assert_ne!(blocks(&page, "rust").count(), 0);
        for block in blocks(&page, "rust") {
            assert!(sources.iter().any(|source| source.contains(block)), "no example has this:\n{block}");
        }
    }
}

#[test]
fn the_vertex_guide_has_current_figures() {
    let (page, target, fast) = (read("docs/vertices.md"), Target::mk2(), fast::FastAbsMax { workers: 6 });
    let benches = [
        Bench::new(plain::AbsMax).input("data", &[1f32; 1200]).run().unwrap(),
        Bench::new(fast.clone()).input("data", &[1f32; 1200]).run().unwrap(),
    ];
    let chips = [chip::run(&target, plain::AbsMax).unwrap(), chip::run(&target, fast).unwrap()];
    let weights = random::tensor(DType::F32, &[1024, 1024], Distribution::Normal, 0).unwrap();
    let peak = weights.values::<f32>().unwrap().iter().fold(0.0, |peak, x| x.abs().max(peak));
    for (bench, chip) in benches.iter().zip(&chips) {
        let listing = bench.listing.to_string().replace("tests/cli/../../", "");
        assert!(page.contains(&listing), "the guide lacks:\n{listing}");
        assert_eq!(chip.outputs["peak"].values(), Some(&[peak][..]));
        let steps = chip.profile.execution.steps.iter().filter(|step| step.operation == "abs max");
        let row = format!("| {} | {} |", bench.cycles, steps.map(|step| step.cycles).sum::<u64>());
        assert!(page.replace(',', "").contains(&row), "the guide lacks {row}");
    }
}
