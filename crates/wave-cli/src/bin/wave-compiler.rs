//! The `wave-compiler` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-compiler", std::env::args_os().skip(1)).into()
}
