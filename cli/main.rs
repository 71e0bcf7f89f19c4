//! The `ipusim` command.

fn main() -> std::process::ExitCode {
    ipusim::command(std::env::args_os().collect()).into()
}
