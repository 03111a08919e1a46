//! The environment variables that configure the runtime. An empty one counts as unset.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use wave_ir::lower::Eagerness;

use crate::{Backend, Error, Result};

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

pub(crate) fn backend() -> Result<Option<Backend>> {
    let names: Vec<_> = Backend::ALL.iter().map(|backend| backend.name()).collect();
    read("WAVE_BACKEND", &format!("one of {}", names.join(", ")), |text| text.parse().ok())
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

pub(crate) fn emulator_threads() -> Result<usize> {
    let parse = |text: &str| match text {
        "auto" => Some(std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)),
        number => number.parse().ok(),
    };
    Ok(read("WAVE_EMU_THREADS", "a positive number or auto", parse)?.map_or(1, NonZeroUsize::get))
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
