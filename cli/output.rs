//! Standard output, and the command's files.

use anyhow::{Context, Result};
pub use report::files::{Outputs, check_paths, create_folder, paths_in, write};

/// Writes to standard output. Unlike `print!`, it lets the reader leave early.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    report::files::stream(std::io::stdout().lock(), text.as_ref()).context("cannot write to standard output")
}

/// Prints `value` as one JSON object.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}
