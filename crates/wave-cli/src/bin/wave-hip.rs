//! The `wave-hip` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-hip", std::env::args_os().skip(1)).into()
}
