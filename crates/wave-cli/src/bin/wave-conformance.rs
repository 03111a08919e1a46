//! The `wave-conformance` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-conformance", std::env::args_os().skip(1)).into()
}
