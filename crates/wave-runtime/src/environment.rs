//! The environment variables that configure the runtime. An empty one counts as unset.

use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::OnceLock;

use wave_ir::lower::Eagerness;
use wave_native::Isa;

use crate::registry::named;
use crate::{Backend, Engine, Error, Result};

/// Reads a variable, and refuses a value that `parse` does not take.
pub(crate) fn read<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
    let value = std::env::var_os(name).unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(None),
        text => {
            parse(text).map(Some).ok_or_else(|| Error::Device(format!("{name} is '{text}', and must be {expected}")))
        }
    }
}

/// With the emulator's threads, if the name implies them.
pub(crate) fn backend() -> Result<Option<(Backend, Option<usize>)>> {
    let names: Vec<_> = Backend::ALL.iter().map(|backend| backend.name()).collect();
    read("WAVE_BACKEND", &format!("one of {}, or cpu", names.join(", ")), |text| named(text).ok())
}

pub(crate) fn check() -> Result<bool> {
    flag("WAVE_CHECK")
}

pub(crate) fn flag(name: &str) -> Result<bool> {
    let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    };
    Ok(read(name, "1 or 0", parse)?.unwrap_or(false))
}

/// Shows a line if a variable asks for it.
pub(crate) fn log(name: &str, line: impl FnOnce() -> String) -> Result<()> {
    if flag(name)? {
        // A closed pipe must not fail the launch.
        let _ = writeln!(std::io::stderr(), "{}", line());
    }
    Ok(())
}

pub(crate) fn emulator_threads() -> Result<Option<usize>> {
    let parse = |text: &str| match text {
        "auto" => Some(cores()),
        number => number.parse().ok(),
    };
    Ok(read("WAVE_EMU_THREADS", "a positive number or auto", parse)?.map(NonZeroUsize::get))
}

pub(crate) fn cores() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

pub(crate) fn emulator_engine() -> Result<Option<Engine>> {
    read("WAVE_EMU_ENGINE", "native or interpreter", |text| text.parse().ok())
}

pub(crate) fn emulator_isa() -> Result<Option<Isa>> {
    let present = || Isa::ALL.into_iter().filter(|isa| isa.is_present());
    let names: Vec<_> = present().map(Isa::name).collect();
    let expected =
        format!("one that this processor has: {}", if names.is_empty() { "none".into() } else { names.join(" or ") });
    read("WAVE_EMU_ISA", &expected, |text| present().find(|isa| isa.name().eq_ignore_ascii_case(text)))
}

/// When to coarsen threads, if ever. It is read once, since launches ask.
pub(crate) fn coarsening() -> Result<Option<Eagerness>> {
    static SETTING: OnceLock<Option<Eagerness>> = OnceLock::new();
    if let Some(&setting) = SETTING.get() {
        return Ok(setting);
    }
    let parse = |text: &str| match text {
        "auto" => Some(Some(Eagerness::Profitable)),
        "always" => Some(Some(Eagerness::Always)),
        "never" => Some(None),
        _ => None,
    };
    let setting = read("WAVE_COARSEN", "auto, always or never", parse)?.unwrap_or(Some(Eagerness::Profitable));
    Ok(*SETTING.get_or_init(|| setting))
}
