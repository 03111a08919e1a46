//! The `wave-emu` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-emu", std::env::args_os().skip(1)).into()
}
