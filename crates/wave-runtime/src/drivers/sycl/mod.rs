//! Intel GPUs, through oneAPI's compiler and SYCL runtime. A device has one queue, which runs in order.

mod compiler;
mod kernels;
mod support;

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use wave_cfamily::Dialect;
use wave_ir::abi::{Layout, Variant};
use wave_isa::{Capabilities, limits};
use wave_tile::Machine;
use zerocopy::FromZeros;

use self::compiler::{Built, Compiler};
use self::kernels::Kernels;
use self::support::{Facts, Support};
use super::common::{is_forced, pack, pattern_word};
use super::fork::Owner;
use super::library::text;
use super::loss::Loss;
use super::{Handle, trial};
use crate::cache::Cache;
use crate::driver::{Call, Driver, Program, Queue, Source};
use crate::registry::{Probed, Unavailable};
use crate::{Backend, DeviceInfo, Error, Limits, Result, Vendor, ensure, environment, lock};

static OWNER: Owner = Owner::new("SYCL");

const MOST_DEVICES: usize = 64;

struct Sycl {
    context: Context,
    info: DeviceInfo,
    largest_array: u64,
    /// The narrowest sub-groups of a GPU, whose lanes have the most registers.
    tile_width: Option<u32>,
    kernels: Mutex<Kernels>,
}

#[derive(Clone, Copy)]
struct Context {
    support: &'static Support,
    device: Handle,
    /// SYCL gives a queue's failure to the first wait, and then forgets it.
    loss: &'static Loss,
}

impl Context {
    fn enter(self) -> Result<(&'static Support, Handle)> {
        OWNER.refuse_after_fork()?;
        self.loss.check().map(|()| (self.support, self.device))
    }
}

/// Asking SYCL costs a compilation the first time, which a machine with no Intel GPU is spared.
fn may_have_intel_gpu() -> bool {
    let is_intel =
        |card: fs::DirEntry| fs::read(card.path().join("device/vendor")).is_ok_and(|id| id.starts_with(b"0x8086"));
    let is_wsl = Path::new("/dev/dxg").exists();
    is_wsl || fs::read_dir("/sys/class/drm").is_ok_and(|cards| cards.flatten().any(is_intel))
}

fn misused(error: Error) -> Unavailable {
    Unavailable::Misused(error.to_string())
}

pub(crate) fn probe() -> Probed {
    let allow_cpu = is_forced(Backend::Sycl);
    let compiler = &*Box::leak(Box::new(Compiler::find().map_err(Unavailable::Absent)?));
    if !allow_cpu && !may_have_intel_gpu() {
        return Err(Unavailable::Absent("there is no Intel GPU, and only WAVE_BACKEND=sycl may choose a CPU".into()));
    }
    let cache = Cache::from_environment().map_err(misused)?;
    let (_, built) = compiler.build(&cache, support::SOURCE).map_err(Unavailable::Refused)?;
    // PyTorch may have started Level Zero, which then fails in a forked child.
    trial::guarded("oneAPI's runtime", &[built.path(), "libze_loader.so.1".into()], || {
        open_all(compiler, &built, allow_cpu)
    })
}

fn open_all(compiler: &'static Compiler, built: &Built, allow_cpu: bool) -> Probed {
    let library = built.open().map_err(Unavailable::Refused)?;
    let support =
        Support::bind(library).map_err(|name| Unavailable::Refused(format!("what icpx built lacks {name}")))?;
    let (support, mut facts, mut count) = (&*Box::leak(Box::new(support)), <[Facts; MOST_DEVICES]>::new_zeroed(), 0);
    // SAFETY: the array has room for as many devices as the library is told.
    let listed = unsafe { (support.waveListDevices)(allow_cpu, facts.as_mut_ptr(), facts.len(), &mut count) };
    listed.check().map_err(|error| Unavailable::Refused(error.to_string()))?;
    if count == 0 {
        let advice = "install Intel's GPU driver, and see that `sycl-ls` lists it";
        return Err(Unavailable::Refused(format!("oneAPI's runtime finds no Intel GPU: {advice}")));
    }
    let mut devices = Vec::new();
    for facts in &facts[..count] {
        let Some(dialect) = choose_dialect(facts).map_err(misused)? else { continue };
        let info = describe(devices.len(), facts, dialect);
        OWNER.claim();
        let context = Context { support, device: facts.device, loss: Box::leak(Box::default()) };
        let tile_width = widths(facts).next().filter(|_| facts.is_gpu);
        let for_tiles = tile_width.map_or(Ok(dialect), Dialect::sycl).map_err(Unavailable::Absent)?;
        let kernels = Mutex::new(Kernels::new(compiler, dialect, for_tiles, info.clone()));
        devices.push(Box::new(Sycl { context, info, largest_array: facts.largest_array, tile_width, kernels })
            as Box<dyn Driver>);
    }
    Ok(devices)
}

fn widths(facts: &Facts) -> impl Iterator<Item = u32> {
    [8, 16, 32].into_iter().filter(|width| facts.sub_group_sizes & width != 0)
}

/// The widest sub-groups that the device has, unless `WAVE_SYCL_WAVE_WIDTH` asks for others.
fn choose_dialect(facts: &Facts) -> Result<Option<Dialect>> {
    let widths: Vec<u32> = widths(facts).collect();
    let parse = |text: &str| text.parse().ok().filter(|width| widths.contains(width));
    let wanted =
        environment::read("WAVE_SYCL_WAVE_WIDTH", &format!("one of {widths:?} on the {}", text(&facts.name)), parse)?;
    let dialect = wanted.or(widths.last().copied()).map(Dialect::sycl).transpose().map_err(Error::Device)?;
    let disabled = environment::read("WAVE_SYCL_DISABLE", "f64", |text| (text == "f64").then_some(()))?;
    Ok(if facts.has_f64 && disabled.is_none() { dialect } else { dialect.map(Dialect::without_f64) })
}

fn describe(index: usize, facts: &Facts, dialect: Dialect) -> DeviceInfo {
    let mut capabilities = dialect.capabilities();
    capabilities.set(Capabilities::ATOMICS_64, facts.has_atomics_64);
    let threads = facts.workgroup_threads.min(limits::WORKGROUP_THREADS);
    DeviceInfo {
        backend: Backend::Sycl,
        index,
        vendor: if facts.is_gpu { Vendor::Intel } else { Vendor::Unknown },
        name: text(&facts.name),
        architecture: format!("simd{}", dialect.wave_width()),
        wave_width: dialect.wave_width(),
        compute_units: facts.compute_units,
        memory_bytes: Some(facts.memory_bytes),
        limits: Limits {
            workgroup_threads: threads,
            workgroup: [threads; 3],
            grid: [i32::MAX as u32; 3],
            shared_bytes: facts.shared_bytes,
        },
        capabilities,
        flushes_subnormals: !facts.keeps_subnormals,
        check: false,
    }
}

impl Sycl {
    fn transfer(&self, to: u64, from: u64, bytes: usize, wait: bool) -> Result<()> {
        let (support, device) = self.context.enter()?;
        // SAFETY: the device checked its own ranges, and a host range is a slice that outlives the wait.
        self.context.loss.watch(unsafe { (support.waveCopy)(device, to, from, bytes, wait) }.check())
    }
}

impl Driver for Sycl {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn ready(&self) -> Result<()> {
        OWNER.refuse_after_fork()
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        let ((support, device), mut address) = (self.context.enter()?, 0);
        if Some(bytes) <= self.info.memory_bytes {
            // Setting the variable here would also lift the limit for other libraries, whose kernels may rely on it.
            ensure!(
                bytes <= self.largest_array,
                Device,
                "{} allows {} bytes in one array, and this takes {bytes}: on Level Zero, \
                 UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1 lifts that limit",
                self.info,
                self.largest_array
            );
            // SAFETY: the pointer is to a local of a pointer's size.
            unsafe { (support.waveAllocate)(device, bytes as usize, &mut address) }.check()?;
        }
        Ok((address != 0).then_some(address))
    }

    fn free(&self, address: u64, _: u64) {
        // SAFETY: the address came from `allocate`, and is freed once.
        let _ = self.context.enter().map(|(support, device)| unsafe { (support.waveFree)(device, address) });
    }

    fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        self.transfer(to, from.as_ptr().expose_provenance() as u64, from.len(), true)
    }

    fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        self.transfer(to.as_mut_ptr().expose_provenance() as u64, from, to.len(), true)
    }

    fn copy(&self, _: Queue, to: u64, from: u64, bytes: u64) -> Result<()> {
        self.transfer(to, from, bytes as usize, false)
    }

    fn fill(&self, _: Queue, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        let (support, device) = self.context.enter()?;
        let word = pattern_word(pattern);
        // SAFETY: the device checked the range and its alignment.
        unsafe { (support.waveFill)(device, to, word, pattern.len(), count as usize) }.check()
    }

    fn for_tiles(&self, machine: Machine) -> Machine {
        let wave_width = self.tile_width.unwrap_or(machine.wave_width);
        Machine { wave_width, registers: Some(Machine::INTEL_REGISTERS), ..machine }
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        self.ready()?;
        let entry = lock(&self.kernels).entry(source, variant)?;
        Ok(Box::new(Function { context: self.context, entry, layout: Layout::of(source.kernel()) }))
    }

    fn precompile(&self, sources: &[Source]) -> Result<()> {
        self.ready()?;
        lock(&self.kernels).compile(sources)
    }

    fn synchronize(&self) -> Result<()> {
        let (support, device) = self.context.enter()?;
        // SAFETY: the device is the library's own.
        self.context.loss.watch(unsafe { (support.waveWait)(device) }.check())
    }
}

struct Function {
    context: Context,
    entry: Handle,
    layout: Layout,
}

impl Program for Function {
    fn launch(&self, _: Queue, call: &Call<'_>) -> Result<()> {
        let ((support, device), block) = (self.context.enter()?, pack(&self.layout, call));
        let (grid, workgroup) = (&call.geometry.grid, &call.geometry.workgroup);
        // SAFETY: the entry takes a struct of the layout's size, which it copies before it returns.
        unsafe { (support.waveLaunch)(device, self.entry, block.as_ptr().cast(), grid, workgroup) }.check()
    }
}
