//! The `wave-sycl` command.

fn main() -> std::process::ExitCode {
    wave_cli::run("wave-sycl", std::env::args_os().skip(1)).into()
}
