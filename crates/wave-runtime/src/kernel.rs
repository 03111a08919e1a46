//! A kernel, and the programs that devices have made of it.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use wave_ir::abi::{Alignment, Coarsening, Variant};
use wave_ir::lower::{Eagerness, Narrower, choose_coarsening};
use wave_isa::launch::{Arguments, Geometry};
use wave_isa::{Binary, Module, ValidKernel, Version};

use crate::driver::Source;
use crate::globals::Globals;
use crate::launch::{Parameter, Plans, Rules, long_axis};
use crate::reports::Loaded;
use crate::{Device, Engine, Global, Result, ensure, environment, lock};

/// Past this many specialised programs, a kernel's further launches share a general one, or one for each workgroup
/// size where the driver fixes that.
const VARIANTS: usize = 32;
/// The sizes of shared memory for which a kernel stays loaded.
const SHARED_SIZES: usize = 64;
/// About twice what a large GPU holds at once.
const MANY_THREADS: u64 = 1 << 19;

/// The launches that share a program: their variant and, if they may be coarsened, what decides how.
type LaunchKind = (Variant, Option<(Alignment, Eagerness)>);

/// One kernel of a binary, ready to launch on any device. Clones share its compiled code.
#[derive(Clone)]
pub struct Kernel(Arc<Inner>);

struct Inner {
    source: Source,
    code: Arc<ValidKernel>,
    parameters: Vec<Parameter>,
    general: Variant,
    plans: Option<Plans>,
    rules: Rules,
    narrower: OnceLock<Option<Narrower>>,
    programs: RwLock<Vec<(LaunchKind, Arc<Loaded>)>>,
    globals: Arc<Globals>,
    /// The kernel with each size of shared memory that a launch has given, the latest last.
    resized: Mutex<Vec<(u64, Kernel)>>,
}

impl Kernel {
    /// The kernels of a binary, in its order. They share new globals.
    pub fn all(binary: &Binary) -> Vec<Self> {
        Self::sharing(binary, &Arc::new(Globals::of(binary)))
    }

    /// The kernels of its binary, which share its globals.
    pub fn siblings(&self) -> Vec<Self> {
        Self::sharing(self.binary(), &self.0.globals)
    }

    fn sharing(binary: &Binary, globals: &Arc<Globals>) -> Vec<Self> {
        let wrap = |source: Source| {
            let code = source.kernel().clone();
            let (parameters, general) = (Parameter::of(&code), Variant::general(&code));
            let (plans, rules) = (Plans::of(&code), Rules::of(&code));
            Self(Arc::new(Inner {
                source,
                code,
                parameters,
                general,
                plans,
                rules,
                narrower: OnceLock::new(),
                programs: RwLock::default(),
                globals: globals.clone(),
                resized: Mutex::default(),
            }))
        };
        Source::all(binary).map(wrap).collect()
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.code().name
    }

    /// Its declarations and instructions.
    #[inline]
    pub fn code(&self) -> &ValidKernel {
        &self.0.code
    }

    /// The file that it is part of.
    pub fn binary(&self) -> &Binary {
        self.0.source.binary()
    }

    /// Its parameters as they were written, with the members of a tuple together.
    #[inline]
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// The globals of its module, in the order of the file.
    pub fn globals(&self) -> &[Global] {
        &self.0.globals.all
    }

    pub(crate) fn global(&self, array: usize) -> &Global {
        self.0.globals.named(&self.code().arrays[array].name)
    }

    /// The same kernel, whose launch-sized shared memory has this many bytes. Backends see only arrays of fixed length.
    #[doc(hidden)]
    pub fn with_shared_bytes(&self, device: &Device, bytes: u64) -> Result<Self> {
        let Some(array) = self.code().sized_at_launch() else { return Ok(self.clone()) };
        let own = self.code().summary().shared_bytes - self.code().arrays[array].fixed_bytes().next_multiple_of(16);
        let (name, most) = (self.name(), device.info().limits.shared_bytes.min(wave_isa::limits::SHARED_BYTES));
        ensure!(
            bytes.saturating_add(own) <= most,
            Value,
            "kernel '{name}': shared_bytes is {bytes}, and {device} has {most} bytes of shared memory, of which the \
             kernel's other arrays take {own}"
        );
        let mut resized = lock(&self.0.resized);
        if let Some((_, kernel)) = resized.iter().rev().find(|(size, _)| *size == bytes) {
            return Ok(kernel.clone());
        }
        let mut code = wave_isa::Kernel::clone(self.code());
        code.set_shared_bytes(bytes as u32);
        let binary = Binary::from_module(&Module { version: Version::V2, kernels: vec![code] })?;
        let kernel = Self::sharing(&binary, &self.0.globals).remove(0);
        if resized.len() == SHARED_SIZES {
            resized.remove(0);
        }
        resized.push((bytes, kernel.clone()));
        Ok(kernel)
    }

    /// The program for a launch, which is compiled at the first of its kind.
    pub(crate) fn program(&self, device: &Device, geometry: &Geometry, arguments: &Arguments) -> Result<Arc<Loaded>> {
        if device.engine() == Some(Engine::Interpreter) {
            return self.program_for(device, &(self.0.general, None));
        }
        let code = self.code();
        let coarsening = environment::coarsening()?.filter(|&eagerness| {
            (eagerness == Eagerness::Always || is_large(geometry))
                && !code.summary().cooperates
                && Coarsening::has_room(code, geometry)
                && device.driver().coarsens()
                && !device.info().emulates_f64_of(code)
        });
        let coarsening = coarsening.map(|eagerness| (Alignment::of(code, arguments), eagerness));
        let mut variant = Variant::for_launch(code, geometry, arguments);
        if let Some(narrower) = self.0.narrower.get_or_init(|| Narrower::of(code)) {
            variant.magnitudes = narrower.magnitudes(geometry, arguments);
        }
        if device.is_emulator() {
            return self.program_for(device, &(variant.for_cpu(code, geometry, arguments), None));
        }
        variant.dependent_launch = is_launch_bound(code, geometry) && device.driver().has_dependent_launch();
        variant.swapped_axis = long_axis(geometry.grid.map(u64::from), &device.info().limits).map(|axis| axis as u8);
        self.program_for(device, &(variant, coarsening))
    }

    #[inline]
    pub(crate) fn rules(&self) -> &Rules {
        &self.0.rules
    }

    pub(crate) fn source(&self) -> &Source {
        &self.0.source
    }

    /// How it has been launched, if it is a tile kernel.
    pub(crate) fn plans(&self) -> Option<&Plans> {
        self.0.plans.as_ref()
    }

    /// Those that a device has loaded.
    pub(crate) fn variants(&self, device: &Device) -> Vec<Variant> {
        let programs = self.0.programs.read().unwrap_or_else(PoisonError::into_inner);
        programs.iter().filter(|(_, program)| program.device == *device).map(|((variant, _), _)| *variant).collect()
    }

    pub(crate) fn program_for(&self, device: &Device, kind: &LaunchKind) -> Result<Arc<Loaded>> {
        let find = |programs: &[(LaunchKind, Arc<Loaded>)]| {
            let found = programs.iter().find(|(known, program)| program.device == *device && known == kind);
            found.map(|(_, program)| program.clone())
        };
        let variants = {
            let programs = self.0.programs.read().unwrap_or_else(PoisonError::into_inner);
            if let Some(program) = find(&programs) {
                return Ok(program);
            }
            programs.iter().filter(|(_, program)| program.device == *device).count()
        };
        if variants >= VARIANTS && kind.0.tiles.is_none() {
            let workgroup = if device.driver().fixes_workgroup() { kind.0.workgroup } else { self.0.general.workgroup };
            let general = (Variant { workgroup, swapped_axis: kind.0.swapped_axis, ..self.0.general }, None);
            if *kind != general {
                return self.program_for(device, &general);
            }
        }
        // Unlocked, so that launches of other variants go on. Of two threads that race here, the first wins.
        device.info().admit(self.code())?;
        let (variant, wish) = *kind;
        let coarsening =
            wish.and_then(|(alignment, eagerness)| choose_coarsening(self.code(), &variant, alignment, eagerness));
        let loaded = match (wish, coarsening) {
            (Some(_), None) => self.program_for(device, &(variant, None))?,
            _ => Arc::new(Loaded::new(device, &self.0.source, &Variant { coarsening, ..variant })?),
        };
        let mut programs = self.0.programs.write().unwrap_or_else(PoisonError::into_inner);
        Ok(find(&programs).unwrap_or_else(|| {
            programs.push((*kind, loaded.clone()));
            loaded
        }))
    }
}

/// Whether a launch would still fill a large GPU once coarsened, with few of its threads at the end of a row.
fn is_large(geometry: &Geometry) -> bool {
    geometry.grid[0] >= 16 && threads(geometry) >= MANY_THREADS
}

/// Whether queueing a launch takes about as long as running it.
fn is_launch_bound(code: &ValidKernel, geometry: &Geometry) -> bool {
    !code.summary().repeats && threads(geometry) < MANY_THREADS
}

fn threads(geometry: &Geometry) -> u64 {
    geometry.size.into_iter().fold(1, u64::saturating_mul)
}

impl Device {
    /// Compiles kernels together, ahead of their first launches. This matters only on SYCL, whose compiler takes
    /// seconds to start. A kernel that the device cannot run is passed over, and its launch says why.
    pub fn precompile<'a>(&self, kernels: impl IntoIterator<Item = &'a Kernel>) -> Result<()> {
        self.driver().precompile(&kernels.into_iter().map(|kernel| kernel.0.source.clone()).collect::<Vec<_>>())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?})", self.name())
    }
}
