//! The `wave-spirv` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-spirv", std::env::args_os().skip(1)).into()
}
