//! Finds devices. Each is opened once, and lasts as long as the process.

use std::io::Write;
use std::sync::{Mutex, Once, OnceLock};

use crate::driver::Driver;
use crate::drivers::{cuda, emulator::Emulator, hip, metal, sycl, vulkan};
use crate::reports::Waited;
use crate::{Backend, Device, Engine, Error, Result, ensure, environment, lock};

/// Why a backend has no device.
#[derive(Clone, Debug)]
pub(crate) enum Unavailable {
    /// Its driver or hardware is missing, so detection goes on to the next.
    Absent(String),
    /// Its GPU or driver was found, and is too old or broken. Detection goes on, and says so if it ends on the CPU.
    Refused(String),
    /// It is here, and the user must change something to use it. Going on would hide that.
    Misused(String),
}

impl Unavailable {
    pub fn reason(&self) -> &str {
        let (Self::Absent(reason) | Self::Refused(reason) | Self::Misused(reason)) = self;
        reason
    }
}

pub(crate) type Probed<T = Box<dyn Driver>> = Result<Vec<T>, Unavailable>;

/// The GPU backends, in the order of detection.
static ROWS: [Row; 5] = [
    Row::new(Backend::Metal, metal::probe),
    Row::new(Backend::Ptx, cuda::probe),
    Row::new(Backend::Hip, hip::probe),
    Row::new(Backend::Sycl, sycl::probe),
    Row::new(Backend::Vulkan, vulkan::probe),
];

/// The configurations of the emulator that have been asked for.
static EMULATORS: Mutex<Vec<(Emulator, Device)>> = Mutex::new(Vec::new());

struct Row {
    backend: Backend,
    probe: fn() -> Probed,
    found: OnceLock<Probed<Device>>,
}

impl Row {
    const fn new(backend: Backend, probe: fn() -> Probed) -> Self {
        Self { backend, probe, found: OnceLock::new() }
    }

    fn devices(&self) -> Result<&[Device], &Unavailable> {
        self.found.get_or_init(|| run_probe(self.probe)).as_deref()
    }
}

fn run_probe(probe: fn() -> Probed) -> Probed<Device> {
    let open = || Ok(probe()?.into_iter().map(Device::from_driver).collect::<Vec<_>>());
    match std::panic::catch_unwind(open) {
        Ok(Ok(devices)) if devices.is_empty() => Err(Unavailable::Absent("its driver reports no device".into())),
        Ok(found) => found,
        Err(_) => Err(Unavailable::Refused("its driver failed while it was being examined".into())),
    }
}

/// How the emulator runs. What is left out comes from the environment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EmulatorOptions {
    /// Which emulated device. Arrays belong to one index, and can be used under any other options.
    pub index: usize,
    /// Lanes in a wave: 8, 16, 32 (the default) or 64.
    pub wave_width: Option<u32>,
    /// Whether to look for races and other mistakes; by default `WAVE_CHECK`.
    pub check: Option<bool>,
    /// Host threads; by default `WAVE_EMU_THREADS`, or 1.
    pub threads: Option<usize>,
    /// By default `WAVE_EMU_ENGINE`, or native code where it can run. The checker always interprets.
    pub engine: Option<Engine>,
}

/// The device that `WAVE_BACKEND` names, or else the first GPU, or else the emulator. `WAVE_CHECK=1` chooses the
/// emulator.
pub fn detect() -> Result<Device> {
    match (environment::backend()?, environment::check()?) {
        (Some((Backend::Emulator, threads)), _) => return emulator(EmulatorOptions { threads, ..Default::default() }),
        (None, true) => return open(Backend::Emulator, 0),
        (Some((backend, _)), true) => {
            return Err(Error::Device(format!("WAVE_CHECK needs the emulator, and WAVE_BACKEND is '{backend}'")));
        }
        (Some((backend, _)), false) => {
            return open(backend, 0)
                .map_err(|error| Error::Device(format!("WAVE_BACKEND is '{backend}', but {error}")));
        }
        (None, false) => {}
    }
    let mut refusals = String::new();
    for row in &ROWS {
        match row.devices() {
            Ok(devices) => return Ok(devices[0].clone()),
            Err(Unavailable::Misused(reason)) => return Err(Error::Device(reason.clone())),
            Err(Unavailable::Refused(reason)) => refusals += &format!("  {}: {reason}\n", row.backend),
            Err(Unavailable::Absent(_)) => {}
        }
    }
    if !refusals.is_empty() {
        static TOLD: Once = Once::new();
        let heading = "WAVE cannot use a GPU, and runs on its CPU emulator. WAVE_BACKEND=emulator hides this notice.";
        TOLD.call_once(|| _ = std::io::stderr().write_all(format!("{heading}\n{refusals}").as_bytes()));
    }
    open(Backend::Emulator, 0)
}

/// The first device of a backend, whatever `WAVE_BACKEND` says.
pub fn with_backend(backend: Backend) -> Result<Device> {
    open(backend, 0)
}

/// One device of a backend. The emulator has a device at every index.
pub fn open(backend: Backend, index: usize) -> Result<Device> {
    if backend == Backend::Emulator {
        return emulator(EmulatorOptions { index, ..EmulatorOptions::default() });
    }
    let devices =
        gpus(backend).map_err(|why| Error::Device(format!("the {backend} backend is not available: {why}")))?;
    let absent = || Error::Device(format!("the {backend} backend has no device {index}: it has {}", devices.len()));
    devices.iter().find(|device| device.info().index == index).cloned().ok_or_else(absent)
}

/// The backend of a name, and any threads that it implies: `cpu` is the emulator with every core.
pub(crate) fn named(name: &str) -> Result<(Backend, Option<usize>)> {
    if name.eq_ignore_ascii_case("cpu") {
        return Ok((
            Backend::Emulator,
            Some(environment::emulator_threads()?.unwrap_or_else(|| environment::cores().get())),
        ));
    }
    Ok((name.parse()?, None))
}

/// The device that a user's choices describe. The name is a backend's, or `cpu` for the emulator with every core. The
/// emulator's options imply it, and no name means the detected backend.
pub fn choose(name: Option<&str>, options: EmulatorOptions) -> Result<Device> {
    let is_shaped = options.wave_width.is_some() || options.threads.is_some() || options.engine.is_some();
    let (backend, threads) = match name {
        None if is_shaped || options.check.is_some() => (Backend::Emulator, None),
        None => (detect()?.backend(), environment::backend()?.and_then(|(_, threads)| threads)),
        Some(name) => named(name)?,
    };
    if backend == Backend::Emulator {
        return emulator(EmulatorOptions { threads: options.threads.or(threads), ..options });
    }
    let is_plain = !is_shaped && options.check != Some(true);
    ensure!(
        is_plain,
        Value,
        "an engine, a wave width, the checker and threads are for the emulator, not for '{backend}'"
    );
    open(backend, options.index)
}

fn gpus(backend: Backend) -> Result<&'static [Device], &'static str> {
    let row = ROWS.iter().find(|row| row.backend == backend).ok_or("this release has no driver for it")?;
    row.devices().map_err(Unavailable::reason)
}

/// The emulator, configured.
pub fn emulator(options: EmulatorOptions) -> Result<Device> {
    let check = options.check.map_or_else(environment::check, Ok)?;
    ensure!(
        options.check != Some(true) || options.engine != Some(Engine::Native),
        Value,
        "the checker needs the interpreter"
    );
    let isa = match options.engine.map_or_else(environment::emulator_engine, |engine| Ok(Some(engine)))? {
        Some(Engine::Interpreter) => None,
        _ if check => None,
        asked => match wave_native::availability() {
            Ok(best) => Some(environment::emulator_isa()?.unwrap_or(best)),
            Err(obstacle) if asked.is_some() => return Err(Error::Device(obstacle.into())),
            Err(_) => None,
        },
    };
    let wanted = Emulator {
        isa,
        index: options.index,
        wave_width: options.wave_width.unwrap_or(32),
        check,
        threads: options.threads.map_or_else(environment::emulator_threads, |threads| Ok(Some(threads)))?.unwrap_or(1),
    };
    let width = wanted.wave_width;
    ensure!(wave_emu::WAVE_WIDTHS.contains(&width), Value, "wave_width must be 8, 16, 32 or 64, not {width}");
    ensure!(wanted.threads > 0, Value, "threads must be at least 1");
    let mut opened = lock(&EMULATORS);
    if let Some((_, device)) = opened.iter().find(|(emulator, _)| *emulator == wanted) {
        return Ok(device.clone());
    }
    let device = match opened.iter().find(|(emulator, _)| emulator.index == wanted.index) {
        Some((_, sibling)) => sibling.reconfigured(Box::new(wanted)),
        None => Device::from_driver(Box::new(wanted)),
    };
    opened.push((wanted, device.clone()));
    Ok(device)
}

/// Every GPU, and then the emulator.
pub fn all() -> Result<Vec<Device>> {
    let gpus = ROWS.iter().flat_map(|row| row.devices().unwrap_or_default()).cloned();
    Ok(gpus.chain([open(Backend::Emulator, 0)?]).collect())
}

/// Each backend in the order of detection, with its devices or the reason that it has none.
pub fn survey() -> Vec<(Backend, Result<Vec<Device>, String>)> {
    let examine = |backend| match backend {
        Backend::Emulator => open(backend, 0).map(|device| vec![device]).map_err(|error| error.to_string()),
        gpu => gpus(gpu).map(<[Device]>::to_vec).map_err(str::to_owned),
    };
    Backend::ALL.iter().map(|&backend| (backend, examine(backend))).collect()
}

/// Waits for every device that has been used, and returns the first pending kernel error. Other devices keep theirs.
pub fn synchronize_all() -> Result<()> {
    let gpus = ROWS.iter().filter_map(|row| row.found.get()?.as_ref().ok()).flatten();
    let emulators: Vec<_> = lock(&EMULATORS).iter().map(|(_, device)| device.clone()).collect();
    let mut first = Ok(());
    for device in gpus.filter(|device| device.is_in_use()).chain(&emulators) {
        let settled = device.settle(Waited::Device, || device.driver().synchronize());
        first = first.and(settled).and_then(|()| device.state().faults.take());
    }
    first
}

/// The device that owns an address, for arrays that do not say where they are. It is NVIDIA's, unless there is only
/// ROCm, whose libraries use CUDA's names.
pub fn cuda_device_of(address: u64) -> Result<Device> {
    if gpus(Backend::Ptx).is_err() && gpus(Backend::Hip).is_ok() {
        return open(Backend::Hip, hip::ordinal_of(address)?);
    }
    open(Backend::Ptx, 0)?;
    open(Backend::Ptx, cuda::ordinal_of(address)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_driver_is_refused_and_an_empty_one_is_absent() {
        assert!(matches!(run_probe(|| panic!("a damaged driver")), Err(Unavailable::Refused(_))));
        assert!(matches!(run_probe(|| Ok(Vec::new())), Err(Unavailable::Absent(_))));
    }
}
