//! The WAVE commands. Each program, and each console script of the Python package, is one call of [`run`].

mod asm;
mod compiler;
mod conformance;
mod dis;
mod emu;
mod files;
mod job;
mod translate;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;

use files::Output;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A command, as its parsed arguments.
trait Tool: Parser {
    fn run(self, out: &mut Output) -> Outcome;
}

/// Runs a command such as `wave-asm` with the arguments that follow its name.
///
/// The exit code is 0 for success, 1 for a reported error and 2 for bad usage.
pub fn run(tool: &str, args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let start = match tool {
        "wave-asm" => start::<asm::Arguments>,
        "wave-compiler" => start::<compiler::Arguments>,
        "wave-conformance" => start::<conformance::Arguments>,
        "wave-dis" => start::<dis::Arguments>,
        "wave-emu" => start::<emu::Arguments>,
        "wave-hip" => start::<translate::Arguments<translate::Hip>>,
        "wave-metal" => start::<translate::Arguments<translate::Metal>>,
        "wave-ptx" => start::<translate::Arguments<translate::Ptx>>,
        "wave-sycl" => start::<translate::Arguments<translate::Sycl>>,
        "wave-spirv" => start::<translate::Arguments<translate::Spirv>>,
        _ => {
            complain(format_args!("error: there is no tool named {tool:?}"));
            return BAD_USAGE;
        }
    };
    start([tool.into()].into_iter().chain(args.into_iter().map(Into::into)).collect())
}

fn start<T: Tool>(args: Vec<OsString>) -> u8 {
    survive_file_size_limit();
    let mut out = Output::new();
    let outcome = match T::try_parse_from(args) {
        Ok(tool) => tool.run(&mut out),
        Err(usage) if usage.use_stderr() => {
            complain(usage.to_string().trim_end());
            return BAD_USAGE;
        }
        Err(help) => write!(out, "{help}").map_err(Into::into),
    };
    let flushed = out.flush();
    match outcome.and(flushed.map_err(Into::into)) {
        Ok(()) => SUCCESS,
        Err(error) => {
            complain(format_args!("error: {error}"));
            FAILURE
        }
    }
}

/// A write past `ulimit -f` must fail, and not kill the process before it can remove its partial file.
#[allow(unsafe_code)]
fn survive_file_size_limit() {
    #[cfg(unix)]
    // SAFETY: no handler is installed.
    let _ = unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
fn complain(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
