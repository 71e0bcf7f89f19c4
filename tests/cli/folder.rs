//! A temporary folder to run the command in.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use sim::{DType, Element};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn copy(&self, name: &str, from: &Path) -> &Self {
        self.write(name, std::fs::read(from).unwrap())
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes a `.npy` file of NumPy's type `descr`. `shape` is what goes inside the tuple.
    pub fn npy_of(&self, name: &str, descr: &str, shape: &str, data: &[u8]) -> &Self {
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}\n");
        self.write(
            name,
            [b"\x93NUMPY\x02\0", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), data].concat(),
        )
    }

    pub fn vector<T: Element>(&self, name: &str, values: &[T]) -> &Self {
        self.array(name, &format!("{},", values.len()), values)
    }

    pub fn array<T: Element>(&self, name: &str, shape: &str, values: &[T]) -> &Self {
        let kind = match T::DTYPE {
            DType::F16 | DType::F32 | DType::F64 => 'f',
            DType::I32 | DType::I64 => 'i',
            DType::U32 | DType::U64 => 'u',
        };
        let descr = format!("<{kind}{}", size_of::<T>());
        self.npy_of(name, &descr, shape, bytemuck::cast_slice(values))
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ipusim"));
        command.current_dir(self.0.path()).env_remove("RUST_LOG").args(line.split_whitespace());
        command
    }

    /// Runs a command after `limits`, which is a line for the shell.
    #[cfg(unix)]
    pub fn run_limited(&self, limits: &str, line: &str) -> std::process::Output {
        let script = format!("{limits}; exec \"$0\" {line}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_ipusim")]).current_dir(self.0.path()).output().unwrap()
    }

    /// What a command that must succeed prints.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && complaints.is_empty(), "{line}: {complaints}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// Checks a command's exit status, and that it prints each of `words`. Returns all that it printed.
    #[track_caller]
    pub fn gives(&self, line: &str, status: i32, words: &[&str]) -> String {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let has_words = words.iter().all(|word| text.contains(word));
        assert!(output.status.code() == Some(status) && has_words, "{line}: {}\n{text}", output.status);
        text
    }

    /// Checks that a command exits with status 2, and that its message has `cause` in it.
    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && message.contains(cause),
            "{line}: {}: {message}",
            output.status
        );
    }
}

/// The elements of one result in a `--json` object.
pub fn values<'j>(json: &'j Value, result: &str) -> &'j Value {
    &json["results"][result]["values"]
}
