//! `ipusim target`, `exchange`, `vertex` and `validate`.

use std::collections::BTreeMap;

use crate::folder::Folder;
use crate::reference;

#[track_caller]
fn gives(line: &str, status: i32, words: &[&str]) -> String {
    Folder::new().gives(line, status, words)
}

#[test]
fn a_shown_target_is_a_file_that_gives_the_same_results() {
    gives("target list", 0, &["mk1", "1,216", "c600"]);
    let folder = Folder::new();
    let flags = "--tiles 64 --chips 2 --set sync_cycles=7";
    let text = gives(&format!("target show mk1 {flags}"), 0, &["overridden; was 90", "Jia"]);
    folder.write("mine.ron", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(folder.run("target show mine.ron"), text);
    let gather = "exchange gather --count 100 --bytes 8 --json --target";
    assert_eq!(folder.run(&format!("{gather} mine.ron")), folder.run(&format!("{gather} mk1 {flags}")));
    folder.refuses(&format!("{gather} mine.ron --profile mine.ron"), "it is also the input");
}

#[test]
fn each_pattern_delivers_its_messages() {
    for (pattern, messages) in
        [("permutation", 9), ("broadcast", 9), ("gather", 9), ("scatter", 9), ("all-to-all", 81)]
    {
        let run = Folder::new().json(&format!("exchange {pattern} --count 9 --bytes 7 --seed 2"));
        let cycles = |part: &str| run["cycles"][part].as_u64().unwrap();
        assert_eq!((&run["messages"], &run["bytes"]), (&messages.into(), &(7 * messages).into()));
        assert_eq!(cycles("total"), cycles("compute") + cycles("exchange") + cycles("sync"));
        assert!(cycles("exchange") > 0 && run["warnings"][0].as_str().unwrap().contains("travel as 8"));
    }
}

#[test]
fn an_exchange_writes_a_profile_that_report_reads() {
    let folder = Folder::new();
    folder.run("exchange scatter --count 8 --bytes 64 --profile run.ron");
    folder.gives("report run.ron --steps", 0, &["exchange/copy"]);
}

#[test]
fn a_vertex_is_listed_shown_and_run() {
    gives("vertex list", 0, &["histogram_by_limit", "dot_product"]);
    gives("vertex show add --dtype f16", 0, &["f16v4add", "0.75 an element", "bound by the main pipe"]);
    gives("vertex run add --elements 200000", 0, &["matches", "does not fit"]);
    let cycles =
        |flags: &str| Folder::new().json(&format!("vertex run {flags}"))["cycles"]["total"].as_u64().unwrap();
    assert_eq!(cycles("add --elements 2400") - cycles("add --elements 1200"), 1800);
    assert!(cycles("add --set data_path_bytes=16") < cycles("add"));
    assert!(cycles("histogram_by_data --arithmetic uint") > cycles("histogram_by_data"));
}

#[test]
fn bad_requests_name_their_cause() {
    for (args, cause) in [
        ("target show mk3", "no built-in target `mk3`"),
        ("target show --set workers=many", "`workers` cannot be many"),
        ("exchange gather --count 1473 --bytes 4", "1472 tiles"),
        ("exchange gather --count 2 --bytes 0", "at least one byte"),
        ("exchange gather --count 1472 --bytes 1000", "does not fit"),
        ("exchange gather --count 2 --bytes 18446744073709551615", "limit"),
        ("exchange all-to-all --count 23000 --chips 16 --bytes 4", "limit"),
        ("vertex run nothing", "no vertex \"nothing\""),
        ("vertex run add --dtype i32", "takes f16, f32"),
        ("vertex run add --arithmetic uint", "no uint form"),
        ("vertex run add --elements 99999999999", "--elements must be"),
        ("vertex run histogram_by_data --elements 1000000 --levels 60000", "limit"),
    ] {
        Folder::new().refuses(args, cause);
    }
}

#[test]
fn validation_fails_on_a_wrong_model() {
    gives("validate --set exchange_row_cycles=3", 1, &["MISSED"]);
}

#[test]
fn validation_passes_and_the_manual_has_its_table() {
    let (table, path) = (gives("validate", 0, &[]), concat!(env!("CARGO_MANIFEST_DIR"), "/docs/accuracy.md"));
    let page = std::fs::read_to_string(path).unwrap();
    let current = format!("{}```text\n{table}```\n", page.split("```text\n").next().unwrap());
    if std::env::var_os("IPUSIM_REGENERATE").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "docs/accuracy.md is out of date; run this test with IPUSIM_REGENERATE=1");
}

#[test]
#[ignore = "needs the reference data"]
fn validation_quotes_every_hardware_row_that_can_be_reproduced() {
    let rerun = Folder::new().json("validate");
    let rerun: BTreeMap<_, _> =
        rerun["rows"].as_array().unwrap().iter().map(|row| (row["id"].as_str().unwrap(), row)).collect();
    let left_out = [
        "bow-amp-",
        "supervisor-loop-",
        "c600-phase-",
        "c600-gelu",
        "host-word",
        "mk1-self-copy",
        "mk2-probe",
        "mk2-matvec-exchange",
    ];
    let mut rows = reference::table("measurements.csv");
    rows.retain(|row| row["origin"] == "hardware" && !left_out.iter().any(|id| row["id"].starts_with(id)));
    // The rows of PopLibs' add and scaled add are rerun twice: as exact code, and in Rust.
    rows.extend(reference::table("exact-code-timings.csv"));
    let twice = rerun.keys().filter(|id| id.contains("-exact-")).count();
    assert_eq!((rows.len() + twice, twice), (rerun.len(), 6));
    for row in rows {
        let found = rerun[row["id"].as_str()];
        assert_eq!(found["measured"].as_f64(), row["value"].parse().ok(), "{found}");
        assert_eq!(found["unit"], row["unit"], "{found}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn one_thread_means_one_while_planning_too() {
    use std::io::Read;
    use std::process::Stdio;

    // A pool's threads stay once they are started, and the command cannot end until its long output is read.
    let threads_used = |allowed: usize| {
        let folder = Folder::new();
        let views =
            Vec::from_iter((0..8).map(|view| format!(r#"Slice(input: "x", output: "{view}", end: 4096)"#)));
        let workload = format!(
            r#"(tiles: 2, inputs: [(name: "x", source: "random:f32:140000")],
                steps: [ArgMax(input: "x", output: "y"), {}], outputs: ["0", "1", "2", "3", "4", "5", "6", "7"])"#,
            views.join(",")
        );
        let mut command = folder.write("w.ron", workload).command("run w.ron --explain --json --threads");
        let mut child = command.arg(allowed.to_string()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let threads = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count();
        assert!(child.wait_with_output().unwrap().status.success());
        threads
    };
    assert_eq!(threads_used(1), 1);
    assert_eq!(threads_used(2), std::thread::available_parallelism().unwrap().get().min(2));
}
