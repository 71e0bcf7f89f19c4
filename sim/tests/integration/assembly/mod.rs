//! Assembly vertices: the language, the instructions, the state and the checks.

mod checks;
mod engine;
mod language;
mod rows;
mod state;
mod twins;

use sim::asm::{Arguments, Assembly, Error, Run};

/// Runs `source`, whose entry is `go`, with these workers and members of the state.
fn run(workers: &str, state: &str, source: &str, arguments: &Arguments) -> Result<Run, Error> {
    let description = format!("(entry: \"go\", workers: {workers}, max_slots: 10000, state: [{state}])");
    Assembly::from_text(&description, source)?.run(arguments)
}

/// What `code` leaves in `$m0` on one worker, and the slots that it takes.
fn result(code: &str) -> Result<(u32, u64), Error> {
    let source =
        format!(".text; go: {code}\n.text; ld32 $m1, $mvertex_base, 0; st32 $m0, $m1, 0; exitz $mzero");
    let run = run("one", "Output(name: \"y\", dtype: u32, len: 1)", &source, &Arguments::default())?;
    Ok((run.output::<u32>("y")[0], run.worker_slots[0] - 3))
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Error>, words: &str) {
    let message = outcome.expect_err(words).to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}
