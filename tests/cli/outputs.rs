//! Output files are whole or absent, and a reader may leave early.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Output;

use crate::folder::Folder;
use crate::reports::with_sample;

fn names(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path(".")).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

/// Writes a page while no file may pass one block. Unless `before` says otherwise, that kills the process.
fn write_with_no_room(folder: &Folder, before: &str) -> Output {
    folder.run_limited(&format!("{before} ulimit -c 0; ulimit -f 1"), "report p.ron --html p.html")
}

#[test]
fn a_write_that_fails_keeps_the_old_file() {
    let folder = with_sample(|_| ());
    let output = write_with_no_room(folder.write("p.html", "old"), "trap '' XFSZ;");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write p.html"));
    assert_eq!(folder.read("p.html"), "old");
    assert_eq!(names(&folder), ["p.html", "p.ron"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_killed_while_writing_leaves_nothing() {
    let folder = with_sample(|_| ());
    assert_eq!(write_with_no_room(&folder, "").status.code(), None);
    assert_eq!(names(&folder), ["p.ron"]);
}

#[test]
fn a_replaced_file_keeps_its_permissions() {
    let folder = with_sample(|_| ());
    let page = folder.write("p.html", "old").path("p.html");
    fs::set_permissions(&page, Permissions::from_mode(0o600)).unwrap();
    folder.run("report p.ron --html p.html");
    assert!(folder.read("p.html").ends_with("</html>"));
    assert_eq!(fs::metadata(page).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(names(&folder), ["p.html", "p.ron"]);
}

#[test]
fn a_closed_pipe_changes_neither_the_status_nor_the_files() {
    let folder = with_sample(|profile| profile.execution.memory.peak_tile_bytes *= 2);
    folder.write("before.ron", crate::reports::SAMPLE);
    let lines = [("report p.ron --trace /dev/stdout", 0), ("diff before.ron p.ron --fail-above 1", 1)];
    for (line, status) in lines {
        let (_, writer) = std::io::pipe().unwrap();
        let output = folder.command(&format!("{line} --html {status}.html")).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(status), &[][..]), "{line}");
        assert!(folder.read(&format!("{status}.html")).ends_with("</html>"));
    }
}

#[test]
fn an_output_may_not_be_an_input_or_another_output() {
    let folder = with_sample(|_| ());
    folder.refuses("report p.ron --html ./p.ron", "it is also the input p.ron");
    folder.refuses("diff p.ron p.ron --html p.ron", "it is also the input p.ron");
    folder.refuses("report p.ron --html a --trace a", "it is also the output a");
    folder.refuses("report p.ron --html .", "cannot write .");
    folder.refuses("report p.ron --html absent/p.html", "cannot write absent/p.html");
    assert_eq!(names(&folder), ["p.ron"]);
}

#[test]
fn no_output_is_replaced_unless_all_can_be() {
    let folder = Folder::new();
    folder.write("out/values.npy", "old").write("out/indices.npy", "old").write("p.ron", "old");
    // The values take less than the 512 bytes that a file may have, and the indices more.
    let line = "median random:u8:200x3 --axes 1 --out out --profile p.ron";
    let output = folder.run_limited("trap '' XFSZ; ulimit -f 1", line);
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write out/indices.npy"), "{output:?}");
    assert_eq!(["out/values.npy", "out/indices.npy", "p.ron"].map(|name| folder.read(name)), ["old"; 3]);
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 2);

    let folder = with_sample(|_| ());
    folder.refuses("report p.ron --html p.html --trace absent/trace.json", "cannot write absent");
    assert_eq!(names(&folder), ["p.ron"]);
}
