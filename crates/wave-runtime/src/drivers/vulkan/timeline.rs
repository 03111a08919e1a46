//! The device's one queue. Commands are recorded in order, and submitted in batches.
//!
//! A batch stays open until someone waits for it, its [`Budget`] is spent, or it is [`LINGER`] old. Each batch signals
//! its number on a timeline semaphore; that number is the [`Ticket`] of its commands.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ash::vk;

use super::instance::{self, Called};
use crate::drivers::batching::{Budget, LINGER, Work};
use crate::drivers::loss::Loss;
use crate::{Error, Result, lock};

const AMD: u32 = 0x1002;
/// With this many batches unfinished, the next waits for the oldest.
const MOST_IN_FLIGHT: usize = 64;
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

pub(super) type Ticket = u64;

/// The queue family to use. AMD's queue for graphics holds up the display, and up to Linux 6 has the shorter timeout.
pub(super) fn choose_family(families: &[vk::QueueFamilyProperties], vendor: u32) -> Option<usize> {
    let has = |at: usize, flag| families[at].queue_flags.contains(flag);
    let computing = (0..families.len()).filter(|&at| has(at, vk::QueueFlags::COMPUTE));
    computing.min_by_key(|&at| vendor == AMD && has(at, vk::QueueFlags::GRAPHICS))
}

/// What does a command's work.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    Compute,
    Transfer,
    /// The host, which reads after waiting for the batch.
    Host,
}

impl Stage {
    /// The stage, its writes, and its reads.
    fn flags(self) -> (vk::PipelineStageFlags, vk::AccessFlags, vk::AccessFlags) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
        match self {
            Self::Compute => (Stages::COMPUTE_SHADER, Access::SHADER_WRITE, Access::SHADER_READ),
            Self::Transfer => (Stages::TRANSFER, Access::TRANSFER_WRITE, Access::TRANSFER_READ),
            Self::Host => (Stages::HOST, Access::empty(), Access::HOST_READ),
        }
    }
}

#[derive(Clone, Copy)]
struct Batch {
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
}

struct State {
    open: Option<Batch>,
    budget: Budget,
    bound: vk::Pipeline,
    last_stage: Option<Stage>,
    submitted: Ticket,
    /// Submitted batches, oldest first, until they are reused.
    flying: VecDeque<(Ticket, Batch)>,
}

pub(super) struct Timeline {
    device: &'static ash::Device,
    family: u32,
    queue: vk::Queue,
    semaphore: vk::Semaphore,
    state: Mutex<State>,
    opened: Condvar,
    /// The latest ticket that a wait has seen finish.
    finished: AtomicU64,
    pub loss: Loss,
}

/// The open batch, held by one thread.
pub(super) struct Recorder<'a> {
    pub device: &'a ash::Device,
    pub commands: vk::CommandBuffer,
    state: &'a mut State,
}

impl Recorder<'_> {
    /// Orders what a stage does next after all earlier commands, those of earlier batches too.
    pub fn follow(&mut self, stage: Stage) {
        let last = self.state.last_stage.unwrap_or(stage);
        let ((before, written, _), (after, writes, reads)) = (last.flags(), stage.flags());
        let barrier = vk::MemoryBarrier::default().src_access_mask(written).dst_access_mask(writes | reads);
        // SAFETY: the batch is recording, and each access belongs to its stage.
        unsafe {
            self.device.cmd_pipeline_barrier(
                self.commands,
                before,
                after,
                vk::DependencyFlags::empty(),
                &[barrier],
                &[],
                &[],
            );
        }
        if !matches!(stage, Stage::Host) {
            self.state.last_stage = Some(stage);
        }
    }

    /// The pipeline must last until the batch has finished.
    pub fn bind(&mut self, pipeline: vk::Pipeline) {
        if std::mem::replace(&mut self.state.bound, pipeline) != pipeline {
            // SAFETY: the batch is recording, and this is a compute pipeline.
            unsafe { self.device.cmd_bind_pipeline(self.commands, vk::PipelineBindPoint::COMPUTE, pipeline) };
        }
    }
}

impl Timeline {
    /// Starts the thread that submits lingering batches. Both last as long as the process.
    pub fn start(device: &'static ash::Device, family: u32, budget: Budget) -> Result<&'static Self> {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: the device was made with timeline semaphores, and one queue of this family.
        let (semaphore, queue) = unsafe {
            let semaphore = device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None);
            (semaphore.called("vkCreateSemaphore")?, device.get_device_queue(family, 0))
        };
        let (bound, flying) = (vk::Pipeline::null(), VecDeque::new());
        let timeline = Self {
            device,
            family,
            queue,
            semaphore,
            state: Mutex::new(State { open: None, budget, bound, last_stage: None, submitted: 0, flying }),
            opened: Condvar::new(),
            finished: AtomicU64::new(0),
            loss: Loss::default(),
        };
        let timeline: &'static Self = Box::leak(Box::new(timeline));
        let spawned = std::thread::Builder::new().name("wave-vulkan".into()).spawn(|| timeline.submit_lingering());
        spawned.map_err(|error| Error::Device(format!("the Vulkan driver cannot start its thread: {error}")))?;
        Ok(timeline)
    }

    fn submit_lingering(&self) {
        loop {
            let state = self.opened.wait_while(lock(&self.state), |state| state.open.is_none());
            let seen = state.unwrap_or_else(PoisonError::into_inner).submitted;
            std::thread::sleep(LINGER);
            let mut state = lock(&self.state);
            if state.submitted == seen {
                // A failure is kept for the next caller.
                let _ = self.submit(&mut state);
            }
        }
    }

    fn state(&self) -> Result<MutexGuard<'_, State>> {
        let state = lock(&self.state);
        self.loss.check().map(|()| state)
    }

    /// Has `record` add commands to the open batch.
    #[inline]
    pub fn record(&self, work: Work, record: impl FnOnce(&mut Recorder)) -> Result<Ticket> {
        let mut state = self.state()?;
        let batch = match state.open {
            Some(batch) => batch,
            None => self.open(&mut state)?,
        };
        record(&mut Recorder { device: self.device, commands: batch.commands, state: &mut state });
        let ticket = state.submitted + 1;
        if state.budget.spend(work) {
            self.submit(&mut state)?;
        }
        Ok(ticket)
    }

    fn open(&self, state: &mut State) -> Result<Batch> {
        let batch = match state.flying.front() {
            Some(&(ticket, batch)) if state.flying.len() >= MOST_IN_FLIGHT || self.reached()? >= ticket => {
                self.block(ticket, u64::MAX)?;
                state.flying.pop_front();
                batch
            }
            _ => self.new_batch()?,
        };
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the batch is new or has finished, and the lock keeps its pool to this thread.
        unsafe {
            self.device
                .reset_command_pool(batch.pool, vk::CommandPoolResetFlags::empty())
                .called("vkResetCommandPool")?;
            self.device.begin_command_buffer(batch.commands, &begin).called("vkBeginCommandBuffer")?;
        }
        (state.open, state.bound) = (Some(batch), vk::Pipeline::null());
        state.budget.renew();
        self.opened.notify_one();
        Ok(batch)
    }

    fn new_batch(&self) -> Result<Batch> {
        let request = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::TRANSIENT)
            .queue_family_index(self.family);
        // SAFETY: the family is the device's, and the pool is new.
        unsafe {
            let pool = self.device.create_command_pool(&request, None).called("vkCreateCommandPool")?;
            let request = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            Ok(Batch {
                pool,
                commands: self.device.allocate_command_buffers(&request).called("vkAllocateCommandBuffers")?[0],
            })
        }
    }

    fn submit(&self, state: &mut State) -> Result<()> {
        let Some(batch) = state.open.take() else { return Ok(()) };
        let (commands, semaphores, tickets) = ([batch.commands], [self.semaphore], [state.submitted + 1]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&tickets);
        let request =
            vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&semaphores).push_next(&mut values);
        // SAFETY: the batch is recording, the lock keeps the queue to this thread, and tickets only rise.
        let outcome = unsafe {
            let ended = self.device.end_command_buffer(batch.commands).called("vkEndCommandBuffer");
            ended.and_then(|()| {
                self.device.queue_submit(self.queue, &[request], vk::Fence::null()).called("vkQueueSubmit")
            })
        };
        self.loss.watch(outcome)?;
        state.submitted += 1;
        state.flying.push_back((state.submitted, batch));
        Ok(())
    }

    /// Makes sure that the commands up to a ticket, or else all so far, are on their way. Gives the last one's ticket.
    pub fn send(&self, ticket: Option<Ticket>) -> Result<Ticket> {
        let mut state = self.state()?;
        if ticket.is_none_or(|ticket| ticket > state.submitted) {
            self.submit(&mut state)?;
        }
        Ok(ticket.unwrap_or(state.submitted))
    }

    /// Waits for the commands up to a ticket, or else for all so far.
    pub fn wait(&self, ticket: Option<Ticket>) -> Result<()> {
        self.block(self.send(ticket)?, u64::MAX)?;
        instance::validated()
    }

    /// Whether [`Timeline::wait`] would return at once.
    pub fn is_done(&self, ticket: Option<Ticket>) -> Result<bool> {
        Ok(self.send(ticket)? <= self.reached()?)
    }

    fn reached(&self) -> Result<Ticket> {
        // SAFETY: this is a timeline semaphore.
        let value = unsafe { self.device.get_semaphore_counter_value(self.semaphore) };
        self.loss.watch(value.called("vkGetSemaphoreCounterValue"))
    }

    fn block(&self, ticket: Ticket, nanoseconds: u64) -> Result<()> {
        // At exit this also keeps us out of a layer that has already begun to take itself apart.
        if ticket <= self.finished.load(Ordering::Acquire) {
            return Ok(());
        }
        let (semaphores, tickets) = ([self.semaphore], [ticket]);
        let request = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&tickets);
        // SAFETY: this is a timeline semaphore.
        self.loss.watch(unsafe { self.device.wait_semaphores(&request, nanoseconds) }.called("vkWaitSemaphores"))?;
        self.finished.fetch_max(ticket, Ordering::AcqRel);
        Ok(())
    }

    /// Drops what has not been submitted, refuses more, and lets the rest finish: a driver that is unloaded under
    /// running work may crash.
    pub fn stop(&self) {
        let mut state = lock(&self.state);
        state.open = None;
        self.loss.note("this process is exiting");
        let _ = self.block(state.submitted, EXIT_PATIENCE.as_nanos() as u64);
    }
}
