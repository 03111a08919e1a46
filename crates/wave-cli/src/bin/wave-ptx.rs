//! The `wave-ptx` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-ptx", std::env::args_os().skip(1)).into()
}
