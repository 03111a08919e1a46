//! The Metal driver, over the few things that it asks of a GPU.
//!
//! Buffers are in memory that the host shares, and are named by their GPU addresses. There is one queue. Metal orders
//! its commands by the buffers that each one declares, and the host touches a buffer only once the queue is empty.
//! A command buffer stays open until someone waits, its [`Budget`] is spent, or it is [`LINGER`] old.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use smallvec::SmallVec;
use wave_cfamily::Dialect;
use wave_ir::abi::{self, Layout, Variant};
use wave_isa::launch::Geometry;
use wave_isa::{ValidKernel, limits};
use wave_tile::Machine;
use zerocopy::IntoBytes;

use crate::driver::{Call, Driver, Program, Queue, Source};
use crate::drivers::batching::{Budget, LINGER, Work};
use crate::drivers::cfamily::{require_short_axes, translate};
use crate::drivers::common::{cannot_load, pack};
use crate::drivers::fork::Owner;
use crate::drivers::host_memory;
use crate::drivers::loss::Loss;
use crate::{Backend, DeviceInfo, Error, Limits, Result, Vendor, ensure, lock};

static OWNER: Owner = Owner::new("Metal");

/// A fill is copied from a piece that has at most this many repeats of its pattern.
const MOST_REPEATS: u64 = 1 << 20;

/// One `MTLDevice` and its command queue. Commands are encoded in one command buffer until that is committed, and
/// keep their buffers and pipelines until they have finished.
pub trait Gpu: Send + Sync + 'static {
    type Buffer: Send + Sync;
    type Pipeline: Send + Sync;

    fn facts(&self) -> Facts;

    /// `None` if there is not enough memory.
    fn new_buffer(&self, bytes: u64) -> Option<Mapped<Self::Buffer>>;

    fn compile(&self, source: &str, entry: &str) -> Result<Compiled<Self::Pipeline>, String>;

    /// Encodes a launch with `arguments` as buffer 0. It may touch only `buffers`, and write those marked true.
    fn dispatch(
        &self,
        pipeline: &Self::Pipeline,
        arguments: &[u8],
        buffers: &[(&Self::Buffer, bool)],
        geometry: &Geometry,
    ) -> Result<()>;

    /// Encodes a copy between buffers, whose offsets and size are multiples of 4.
    fn blit(&self, to: (&Self::Buffer, u64), from: (&Self::Buffer, u64), bytes: u64) -> Result<()>;

    /// Encodes a fill, whose offset and size are multiples of 4.
    fn fill(&self, to: (&Self::Buffer, u64), byte: u8, bytes: u64) -> Result<()>;

    /// Queues the commands encoded so far.
    fn commit(&self);

    /// Waits for all committed commands. A failure is reported only once.
    fn wait(&self) -> Result<()>;
}

pub struct Facts {
    pub name: String,
    pub architecture: String,
    pub cores: u32,
    pub memory_bytes: u64,
    pub workgroup: [u32; 3],
    pub shared_bytes: u64,
    pub flushes_subnormals: bool,
}

/// A buffer, and where each side sees it.
pub struct Mapped<Buffer> {
    pub buffer: Buffer,
    pub on_gpu: u64,
    pub on_host: u64,
}

pub struct Compiled<Pipeline> {
    pub pipeline: Pipeline,
    pub wave_width: u32,
    pub workgroup_threads: u32,
}

pub struct Metal<G: Gpu>(Arc<Shared<G>>);

struct Shared<G: Gpu> {
    gpu: G,
    info: DeviceInfo,
    /// Held while a command is encoded, and while the host waits and then touches memory.
    state: Mutex<State<G::Buffer>>,
    opened: Condvar,
    loss: Loss,
}

struct State<Buffer> {
    buffers: Buffers<Buffer>,
    budget: Budget,
    is_open: bool,
    /// How many command buffers have been.
    committed: u64,
}

impl<G: Gpu> Shared<G> {
    /// Has `encode` add a command to the open command buffer.
    fn encode(&self, work: Work, encode: impl FnOnce(&Buffers<G::Buffer>) -> Result<()>) -> Result<()> {
        OWNER.refuse_after_fork()?;
        let mut state = lock(&self.state);
        self.loss.check()?;
        encode(&state.buffers)?;
        if !std::mem::replace(&mut state.is_open, true) {
            state.budget.renew();
            self.opened.notify_one();
        }
        if state.budget.spend(work) {
            self.commit(&mut state);
        }
        Ok(())
    }

    fn commit(&self, state: &mut State<G::Buffer>) {
        if std::mem::take(&mut state.is_open) {
            self.gpu.commit();
            state.committed += 1;
        }
    }

    fn commit_lingering(&self) {
        loop {
            let state = self.opened.wait_while(lock(&self.state), |state| !state.is_open);
            let seen = state.unwrap_or_else(PoisonError::into_inner).committed;
            std::thread::sleep(LINGER);
            let mut state = lock(&self.state);
            if state.committed == seen {
                self.commit(&mut state);
            }
        }
    }
}

/// Each buffer and its size, by its GPU address.
struct Buffers<Buffer>(BTreeMap<u64, (Mapped<Buffer>, u64)>);

impl<Buffer> Buffers<Buffer> {
    /// The buffer that holds a range, and the range's offset in it.
    fn find(&self, address: u64, bytes: u64) -> Result<(&Mapped<Buffer>, u64)> {
        let nearest = self.0.range(..=address).next_back();
        let found = nearest.filter(|(start, (_, size))| (address - **start).saturating_add(bytes) <= *size);
        let outside = || Error::Value(format!("{address:#x} is not in a Metal buffer that WAVE allocated"));
        found.map(|(start, (mapped, _))| (mapped, address - start)).ok_or_else(outside)
    }

    fn on_gpu(&self, address: u64, bytes: u64) -> Result<(&Buffer, u64)> {
        self.find(address, bytes).map(|(mapped, offset)| (&mapped.buffer, offset))
    }

    fn on_host(&self, address: u64, bytes: u64) -> Result<u64> {
        self.find(address, bytes).map(|(mapped, offset)| mapped.on_host + offset)
    }
}

impl<G: Gpu> Metal<G> {
    pub fn open(gpu: G, index: usize) -> Box<dyn Driver> {
        let Facts { name, architecture, cores, memory_bytes, workgroup, shared_bytes, flushes_subnormals } =
            gpu.facts();
        let workgroup_threads = workgroup[0].min(limits::WORKGROUP_THREADS);
        let info = DeviceInfo {
            backend: Backend::Metal,
            index,
            vendor: Vendor::Apple,
            name,
            architecture,
            wave_width: Dialect::METAL.wave_width(),
            compute_units: cores,
            memory_bytes: Some(memory_bytes),
            limits: Limits { workgroup_threads, workgroup, grid: [i32::MAX as u32; 3], shared_bytes },
            capabilities: Dialect::METAL.capabilities(),
            flushes_subnormals,
            check: false,
        };
        let state =
            State { buffers: Buffers(BTreeMap::new()), budget: Budget::new(cores), is_open: false, committed: 0 };
        let shared =
            Arc::new(Shared { gpu, info, state: Mutex::new(state), opened: Condvar::new(), loss: Loss::default() });
        OWNER.claim();
        // It lasts as long as the process. Without it, work would only start later.
        let lingering = shared.clone();
        let _ = std::thread::Builder::new().name("wave-metal".into()).spawn(move || lingering.commit_lingering());
        Box::new(Self(shared))
    }

    /// Runs `work` while the GPU is idle.
    fn on_host(&self, work: impl FnOnce(&Buffers<G::Buffer>) -> Result<()>) -> Result<()> {
        self.ready()?;
        let mut state = lock(&self.0.state);
        self.0.commit(&mut state);
        self.0.loss.watch(self.0.gpu.wait())?;
        work(&state.buffers)
    }
}

impl<G: Gpu> Driver for Metal<G> {
    fn info(&self) -> DeviceInfo {
        self.0.info.clone()
    }

    fn ready(&self) -> Result<()> {
        OWNER.refuse_after_fork()
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        self.ready()?;
        let mapped = if Some(bytes) <= self.0.info.memory_bytes { self.0.gpu.new_buffer(bytes) } else { None };
        Ok(mapped.map(|mapped| {
            let address = mapped.on_gpu;
            lock(&self.0.state).buffers.0.insert(address, (mapped, bytes));
            address
        }))
    }

    fn free(&self, address: u64, _: u64) {
        if self.ready().is_ok() {
            lock(&self.0.state).buffers.0.remove(&address);
        }
    }

    fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        self.on_host(|buffers| buffers.on_host(to, from.len() as u64).map(|to| host_memory::write(to, from)))
    }

    fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        self.on_host(|buffers| buffers.on_host(from, to.len() as u64).map(|from| host_memory::read(from, to)))
    }

    fn copy(&self, _: Queue, to: u64, from: u64, bytes: u64) -> Result<()> {
        if !(to | from | bytes).is_multiple_of(4) {
            return self.on_host(|buffers| {
                host_memory::copy(buffers.on_host(to, bytes)?, buffers.on_host(from, bytes)?, bytes as usize);
                Ok(())
            });
        }
        self.0.encode(Work::of_transfer(bytes), |buffers| {
            self.0.gpu.blit(buffers.on_gpu(to, bytes)?, buffers.on_gpu(from, bytes)?, bytes)
        })
    }

    /// Metal fills only whole words, and only with one byte.
    fn fill(&self, _: Queue, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        self.ready()?;
        let (gpu, bytes) = (&self.0.gpu, count * pattern.len() as u64);
        let is_aligned = (to | bytes).is_multiple_of(4);
        if is_aligned && pattern.iter().all(|&byte| byte == pattern[0]) {
            let fill = |buffers: &Buffers<G::Buffer>| gpu.fill(buffers.on_gpu(to, bytes)?, pattern[0], bytes);
            return self.0.encode(Work::of_transfer(bytes), fill);
        }
        let piece = pattern.repeat(count.min(MOST_REPEATS) as usize);
        let mut parts = (0..bytes).step_by(piece.len()).map(|done| (to + done, (bytes - done).min(piece.len() as u64)));
        let Some(source) = is_aligned.then(|| gpu.new_buffer(piece.len() as u64)).flatten() else {
            return parts.try_for_each(|(to, bytes)| self.upload(to, &piece[..bytes as usize]));
        };
        host_memory::write(source.on_host, &piece);
        parts.try_for_each(|(to, bytes)| {
            self.0.encode(Work::of_transfer(bytes), |buffers| {
                gpu.blit(buffers.on_gpu(to, bytes)?, (&source.buffer, 0), bytes)
            })
        })
    }

    fn for_tiles(&self, machine: Machine) -> Machine {
        Machine { registers: Some(Machine::APPLE_REGISTERS), units: Dialect::METAL.matrix_units(), ..machine }
    }

    fn coarsens(&self) -> bool {
        true
    }

    /// Metal keeps its own cache of compiled source.
    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        self.ready()?;
        let kernel = source.kernel();
        let (text, entry) = translate(Dialect::METAL, &self.0.info, kernel, variant)?;
        let compiled = self.0.gpu.compile(&text, &entry).map_err(|why| cannot_load(kernel, why))?;
        if compiled.wave_width != self.0.info.wave_width {
            return Err(cannot_load(kernel, format!("Metal gave it waves of {} lanes", compiled.wave_width)));
        }
        let layout = Layout::of(kernel);
        let pointers = layout.fields().iter().filter_map(|field| {
            let abi::Source::Address(array) = field.source else { return None };
            Some((field.offset / 8, kernel.summary().access.get(array.index()).is_none_or(|access| access.writes)))
        });
        Ok(Box::new(Function {
            shared: self.0.clone(),
            kernel: kernel.clone(),
            compiled,
            pointers: pointers.collect(),
            layout,
        }))
    }

    fn synchronize(&self) -> Result<()> {
        self.on_host(|_| Ok(()))
    }
}

struct Function<G: Gpu> {
    shared: Arc<Shared<G>>,
    kernel: Arc<ValidKernel>,
    compiled: Compiled<G::Pipeline>,
    /// The position of each pointer among the words of the arguments, and whether the kernel writes through it.
    pointers: Vec<(usize, bool)>,
    layout: Layout,
}

impl<G: Gpu> Program for Function<G> {
    fn launch(&self, _: Queue, call: &Call<'_>) -> Result<()> {
        require_short_axes(Backend::Metal, call.geometry)?;
        let (threads, most) = (call.geometry.workgroup.iter().product::<u32>(), self.compiled.workgroup_threads);
        ensure!(threads <= most, Value, "the workgroup has {threads} threads, and Metal allows this kernel {most}");
        let block = pack(&self.layout, call);
        self.shared.encode(Work::of_launch(&self.kernel, call), |buffers| {
            // An empty array need not lie in any buffer.
            let used =
                self.pointers.iter().filter_map(|&(at, writes)| Some((buffers.on_gpu(block[at], 1).ok()?.0, writes)));
            let used: SmallVec<[_; 16]> = used.collect();
            self.shared.gpu.dispatch(&self.compiled.pipeline, block[..].as_bytes(), &used, call.geometry)
        })
    }
}
