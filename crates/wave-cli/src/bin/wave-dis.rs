//! The `wave-dis` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-dis", std::env::args_os().skip(1)).into()
}
