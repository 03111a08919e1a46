//! A driver that behaves as the least convenient GPU could.
//!
//! Its addresses are not host pointers, new memory is not zero, and work runs as late as it may: only when something
//! that is ordered after it must run, and newest first. So a missing wait gives a wrong result every time. Kernels run
//! on the emulator, and what they report is written to the report buffer.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wave_ir::abi::{Variant, report};
use wave_isa::launch::{Argument, Arguments, Cause, Filled, Geometry};
use wave_isa::{Action, ParamKind, Storage, ValidKernel};
use wave_runtime::driver::{Call, Driver, Marker, Program, Queue, Queues, Replay, Source};
use wave_sdk::{Backend, Capabilities, Device, DeviceInfo, Limits, Result, Vendor};
use zerocopy::IntoBytes;

/// Handles from here on are other libraries' streams, which are ordered with nothing.
pub const FOREIGN: u64 = 1000;
const CAPTURING: Queue = Queue(999);

type Work = Arc<dyn Fn(&mut State) + Send + Sync>;

#[derive(Default)]
pub struct State {
    pub has_queues: bool,
    /// Drops launches, for tests of what the runtime itself spends on them.
    pub ignores_launches: bool,
    pub memory_bytes: u64,
    pub capabilities: Capabilities,
    pub allocations: usize,
    pub uploaded: usize,
    pub downloaded: usize,
    pub synchronizations: usize,
    pub loads: usize,
    pub queues: u64,
    pub replays: usize,
    pub last_workgroup: [u32; 3],
    /// Programs that are loaded now. Each queued launch checks that its own still is.
    pub loaded: Arc<AtomicU64>,
    pub memory: BTreeMap<u64, Vec<u128>>,
    next_address: u64,
    /// What is queued, with the positions of what must run first.
    queued: Vec<Option<(Work, Vec<usize>)>>,
    last_on: HashMap<Queue, usize>,
    markers: Vec<Option<usize>>,
    captured: Vec<Work>,
}

#[derive(Clone)]
pub struct Mock(Arc<Mutex<State>>);

pub fn gpu() -> (Device, Mock) {
    gpu_with(|_| {})
}

pub fn gpu_with(configure: impl FnOnce(&mut State)) -> (Device, Mock) {
    crate::isolate();
    let mut state =
        State { has_queues: true, memory_bytes: 1 << 30, capabilities: Capabilities::all(), ..State::default() };
    configure(&mut state);
    let mock = Mock(Arc::new(Mutex::new(state)));
    (Device::from_driver(Box::new(mock.clone())), mock)
}

impl Mock {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enqueue(&self, queue: Queue, work: impl Fn(&mut State) + Send + Sync + 'static) -> Result<()> {
        self.state().enqueue(queue, Arc::new(work), None);
        Ok(())
    }
}

impl State {
    pub fn unfinished(&self) -> usize {
        self.queued.iter().flatten().count()
    }

    fn bytes(&mut self, address: u64, len: usize) -> &mut [u8] {
        let (start, block) = self.memory.range_mut(..=address).next_back().expect("not a device address");
        &mut block.as_mut_bytes()[(address - start) as usize..][..len]
    }

    fn enqueue(&mut self, queue: Queue, work: Work, after: Option<usize>) -> usize {
        if queue == CAPTURING {
            self.captured.push(work);
            return 0;
        }
        let is_ours = |queue: Queue| queue.0 < FOREIGN;
        let is_ordered = |other: Queue| other == queue || is_ours(queue) && is_ours(other) && queue.0.min(other.0) == 0;
        let earlier = self.last_on.iter().filter(|(other, _)| is_ordered(**other)).map(|(_, &position)| position);
        self.queued.push(Some((work, earlier.chain(after).collect())));
        self.last_on.insert(queue, self.queued.len() - 1);
        self.queued.len() - 1
    }

    fn run(&mut self, position: usize) {
        let mut stack = vec![position];
        while let Some(&top) = stack.last() {
            let earlier = self.queued[top].iter().flat_map(|(_, earlier)| earlier);
            if let Some(first) = earlier.copied().filter(|&other| self.queued[other].is_some()).max() {
                stack.push(first);
            } else if let Some((work, _)) = stack.pop().and_then(|top| self.queued[top].take()) {
                work(self);
            }
        }
    }

    fn mark(&mut self, queue: Queue, after: Option<usize>) -> usize {
        self.enqueue(queue, Arc::new(|_| {}), after)
    }

    fn finish(&mut self, queue: Queue) {
        let mark = self.mark(queue, None);
        self.run(mark);
    }
}

impl Driver for Mock {
    fn info(&self) -> DeviceInfo {
        let state = self.state();
        let (workgroup, grid) = ([1024, 1024, 64], [i32::MAX as u32, 65_535, 65_535]);
        DeviceInfo {
            backend: Backend::Vulkan,
            index: 0,
            vendor: Vendor::Unknown,
            name: "mock".into(),
            architecture: "mock".into(),
            wave_width: 32,
            compute_units: 1,
            memory_bytes: Some(state.memory_bytes),
            limits: Limits { workgroup_threads: 1024, workgroup, grid, shared_bytes: 32 << 10 },
            capabilities: state.capabilities,
            flushes_subnormals: false,
            check: false,
        }
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        let mut state = self.state();
        let used: usize = state.memory.values().map(|block| block.as_bytes().len()).sum();
        if bytes > state.memory_bytes - used as u64 {
            return Ok(None);
        }
        state.allocations += 1;
        let address = 1 << 60 | state.next_address;
        state.next_address += bytes.next_multiple_of(256) + 256;
        state.memory.insert(address, vec![u128::from_ne_bytes([0xcd; 16]); bytes.div_ceil(16) as usize]);
        Ok(Some(address))
    }

    fn free(&self, address: u64, _: u64) {
        self.state().memory.remove(&address).expect("freed twice");
    }

    fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        self.state().uploaded += from.len();
        let from = from.to_vec();
        self.enqueue(Queue::DEFAULT, move |state| state.bytes(to, from.len()).copy_from_slice(&from))
    }

    fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        self.state().finish(Queue::DEFAULT);
        self.peek(from, to)
    }

    fn copy(&self, queue: Queue, to: u64, from: u64, bytes: u64) -> Result<()> {
        assert!(to.abs_diff(from) >= bytes, "the ranges overlap");
        self.enqueue(queue, move |state| {
            let copy = state.bytes(from, bytes as usize).to_vec();
            state.bytes(to, copy.len()).copy_from_slice(&copy);
        })
    }

    fn fill(&self, queue: Queue, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        let bytes = pattern.repeat(count as usize);
        self.enqueue(queue, move |state| state.bytes(to, bytes.len()).copy_from_slice(&bytes))
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        let mut state = self.state();
        state.loads += 1;
        state.loaded.fetch_add(1, Ordering::Relaxed);
        let code = Arc::new(wave_emu::Program::new(source.kernel().clone()));
        Ok(Box::new(Loaded { mock: self.clone(), code, variant: *variant, count: state.loaded.clone() }))
    }

    fn synchronize(&self) -> Result<()> {
        let mut state = self.state();
        state.synchronizations += 1;
        (0..state.queued.len()).rev().for_each(|position| state.run(position));
        Ok(())
    }

    fn queues(&self) -> Option<&dyn Queues> {
        self.state().has_queues.then_some(self)
    }
}

impl Queues for Mock {
    fn create_queue(&self) -> Result<Queue> {
        let mut state = self.state();
        state.queues += 1;
        Ok(Queue(state.queues + 1))
    }

    fn wait_for_queue(&self, queue: Queue) -> Result<()> {
        self.state().finish(queue);
        Ok(())
    }

    fn is_queue_done(&self, queue: Queue) -> Result<bool> {
        let state = self.state();
        Ok(state.last_on.get(&queue).is_none_or(|&last| state.queued[last].is_none()))
    }

    fn peek(&self, from: u64, to: &mut [u8]) -> Result<()> {
        let mut state = self.state();
        state.downloaded += to.len();
        to.copy_from_slice(state.bytes(from, to.len()));
        Ok(())
    }

    fn create_marker(&self, _: bool) -> Result<Marker> {
        let mut state = self.state();
        state.markers.push(None);
        Ok(Marker(state.markers.len() as u64 - 1))
    }

    fn destroy_marker(&self, _: Marker) {}

    fn record(&self, marker: Marker, queue: Queue) -> Result<()> {
        let mut state = self.state();
        state.markers[marker.0 as usize] = Some(state.mark(queue, None));
        Ok(())
    }

    fn queue_after(&self, queue: Queue, marker: Marker) -> Result<()> {
        let mut state = self.state();
        let recorded = state.markers[marker.0 as usize];
        state.mark(queue, recorded);
        Ok(())
    }

    fn wait_for_marker(&self, marker: Marker) -> Result<()> {
        let mut state = self.state();
        state.markers[marker.0 as usize].into_iter().for_each(|position| state.run(position));
        Ok(())
    }

    fn is_marker_done(&self, marker: Marker) -> Result<bool> {
        let state = self.state();
        Ok(state.markers[marker.0 as usize].is_none_or(|position| state.queued[position].is_none()))
    }

    /// A millisecond for each command.
    fn elapsed(&self, start: Marker, end: Marker) -> Result<f64> {
        assert!(self.is_marker_done(start)? && self.is_marker_done(end)?);
        let [start, end] = [start, end].map(|marker| self.state().markers[marker.0 as usize].unwrap() as f64);
        Ok(end - start)
    }

    fn build_graph(&self, enqueue: &dyn Fn(Queue) -> Result<()>) -> Result<Option<Box<dyn Replay>>> {
        enqueue(CAPTURING)?;
        Ok(Some(Box::new(Graph(self.clone(), std::mem::take(&mut self.state().captured)))))
    }
}

struct Graph(Mock, Vec<Work>);

impl Replay for Graph {
    fn replay(&self, queue: Queue) -> Result<()> {
        assert_ne!(queue, CAPTURING, "a graph cannot be launched into a capture");
        self.0.state().replays += 1;
        let works = self.1.clone();
        self.0.enqueue(queue, move |state| works.iter().for_each(|work| work(state)))
    }
}

struct Loaded {
    mock: Mock,
    code: Arc<wave_emu::Program>,
    variant: Variant,
    count: Arc<AtomicU64>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Program for Loaded {
    fn launch(&self, queue: Queue, call: &Call<'_>) -> Result<()> {
        if self.mock.state().ignores_launches {
            return Ok(());
        }
        let kernel = self.code.kernel();
        let mut geometry = *call.geometry;
        assert!(geometry.grid[1..].iter().all(|&groups| groups <= 65_535), "the grid is too tall");
        geometry.grid.swap(0, self.variant.swapped_axis.unwrap_or(0).into());
        let suitable = [Variant::general(kernel), Variant::for_launch(kernel, &geometry, &call.arguments)];
        let loaded = Variant { swapped_axis: None, magnitudes: Default::default(), ..self.variant };
        assert!(suitable.contains(&loaded), "launched as another variant");
        self.mock.state().last_workgroup = geometry.workgroup;
        let (code, signature) = (Arc::downgrade(&self.code), (call.report, call.tag));
        let (named, flat) = match call.arguments {
            Arguments::Named(arguments) => (arguments.to_vec(), None),
            Arguments::Flat { address, bytes, registers } => (Vec::new(), Some((address, bytes, registers.to_vec()))),
        };
        self.mock.enqueue(queue, move |state| {
            let code = code.upgrade().expect("unloaded before it ran");
            let named = on_host(state, code.kernel(), &named);
            let arguments = flat.as_ref().map_or(Arguments::Named(&named), |&(address, bytes, ref registers)| {
                Arguments::Flat { address: state.bytes(address, bytes as usize).as_mut_ptr() as u64, bytes, registers }
            });
            run(state, &code, &geometry, arguments, signature);
        })
    }
}

/// Checks that each view is aligned and inside an allocation.
fn on_host(state: &mut State, kernel: &ValidKernel, arguments: &[Argument]) -> Vec<Argument> {
    let mut arguments = arguments.to_vec();
    for (param, argument) in kernel.params.iter().zip(&mut arguments) {
        let (&ParamKind::Array(array), Argument::Array(view)) = (&param.kind, argument) else { continue };
        let array = &kernel.arrays[usize::from(array)];
        let Storage::Argument { rank } = array.storage else { continue };
        let (reach, size) = (view.reach(rank.into()), array.element.size() as i64);
        assert!(view.address.is_multiple_of(size as u64));
        if !reach.is_empty() {
            let bytes = state.bytes(
                view.address.wrapping_add_signed(reach.start * size),
                ((reach.end - reach.start) * size) as usize,
            );
            view.address = (bytes.as_mut_ptr() as u64).wrapping_add_signed(-reach.start * size);
        }
    }
    arguments
}

fn run(
    state: &mut State,
    code: &wave_emu::Program,
    geometry: &Geometry,
    arguments: Arguments,
    (buffer, id): (u64, u32),
) {
    let (kernel, mut prints) = (code.kernel(), Vec::new());
    let mut print = |print: wave_emu::Print| prints.push(print);
    // SAFETY: the arguments point into `state.memory`, which is borrowed until this returns.
    let result =
        unsafe { code.run(geometry, arguments, wave_emu::Options { print: Some(&mut print), ..Default::default() }) };
    let split =
        |value: u64, is_wide: bool| [value as u32, (value >> 32) as u32].into_iter().take(1 + usize::from(is_wide));
    let values = |filled: &Filled| -> Vec<u32> {
        let typed = kernel.messages[filled.message].values().zip(&filled.values);
        typed.flat_map(|(dtype, &value)| split(value, dtype.size() == 8)).collect()
    };
    if prints.is_empty() && result.is_ok() {
        return;
    }
    let words: &mut [u32] = zerocopy::FromBytes::mut_from_bytes(state.bytes(buffer, 4 * report::WORDS)).unwrap();
    for print in &prints {
        let values = values(&print.filled);
        let record = [vec![3 + values.len() as u32, id, print.instruction as u32], values].concat();
        let start = report::used_words(words.first_chunk().unwrap());
        words[start..][..record.len()].copy_from_slice(&record);
        words[1] += record.len() as u32;
    }
    let slot = (id >> report::KERNEL_BITS) as usize;
    let fault = match result {
        Err(wave_emu::Error::Fault(fault)) if words[report::CLAIMS + slot] == 0 => fault,
        Ok(_) | Err(wave_emu::Error::Fault(_)) => return,
        Err(other) => panic!("{}", other.describe(kernel)),
    };
    let is_wide = matches!(kernel.code[fault.instruction].op.action(), Action::Check(dtype) if dtype.size() == 8);
    let details: Vec<u32> = match &fault.cause {
        Cause::Index { index, extent, .. } => split(*index as u64, is_wide).chain(split(*extent, is_wide)).collect(),
        Cause::Assertion(filled) => values(filled),
        Cause::Address { address, .. } => vec![*address as u32],
    };
    let (place, thread) = ([id, fault.instruction as u32], fault.thread);
    let record = [&place[..], &thread.workgroup, &thread.local, &geometry.workgroup, &details].concat();
    words[report::FAULTS + slot * report::FAULT_WORDS..][..record.len()].copy_from_slice(&record);
    (words[0], words[report::CLAIMS + slot]) = (1, 1);
}
