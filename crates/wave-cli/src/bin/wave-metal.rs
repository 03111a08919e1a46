//! The `wave-metal` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-metal", std::env::args_os().skip(1)).into()
}
