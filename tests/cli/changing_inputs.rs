//! An input that changes while the command runs.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::json;

use crate::folder::{Folder, values};

/// Large enough to be mapped.
const LEN: usize = 200_000;

/// Takes the argmax of `x.npy`, whose peak is at 7, and calls `change` after its header is read and before its
/// data is. The plan is a pipe, which holds the command at that point.
fn run_with(change: impl FnOnce(&Folder)) -> (Folder, Output) {
    let folder = Folder::new();
    folder.vector("x.npy", &Vec::from_iter((0..LEN).map(|at| f32::from(at == 7))));
    // So that a write changes the time, however coarse the clock.
    let file = std::fs::File::options().write(true).open(folder.path("x.npy")).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(Command::new("mkfifo").arg(folder.path("plan.ron")).status().unwrap().success());
    let mut command = folder.command("argmax x.npy --tiles 8 --plan plan.ron --json --out out");
    let running = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut plan = std::fs::File::options().write(true).open(folder.path("plan.ron")).unwrap();
    change(&folder);
    plan.write_all(b"Auto").unwrap();
    drop(plan);
    let output = running.wait_with_output().unwrap();
    (folder, output)
}

#[track_caller]
fn assert_refused((folder, output): (Folder, Output)) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert_eq!(message, "error: x.npy: it was changed or cut short while it was in use\n");
    assert!(output.stdout.is_empty() && !folder.path("out/indices.npy").exists());
}

fn integers() -> Vec<i32> {
    (0..LEN as i32).collect()
}

#[test]
fn a_file_whose_name_is_taken_is_read_as_it_was() {
    let (_, output) = run_with(|folder| {
        std::fs::rename(folder.vector("new.npy", &integers()).path("new.npy"), folder.path("x.npy")).unwrap();
    });
    assert_eq!(values(&serde_json::from_slice(&output.stdout).unwrap(), "indices"), &json!([7]));
}

#[test]
fn a_file_that_is_written_over_is_refused() {
    assert_refused(run_with(|folder| _ = folder.vector("x.npy", &integers())));
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    assert_refused(run_with(|folder| _ = folder.vector("x.npy", &[1f32])));
}
