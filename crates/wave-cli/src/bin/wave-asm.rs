//! The `wave-asm` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-asm", std::env::args_os().skip(1)).into()
}
