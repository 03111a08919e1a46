//! Capture and replay of a sequence of launches.
//!
//! The runtime records commands itself, and shows them to the driver only when the capture ends. So compiling and
//! allocating inside a capture are harmless, and every backend behaves alike.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use crate::command::Command;
use crate::driver::{Queue, Replay};
use crate::faults::Launcher;
use crate::{Buffer, Device, Result, Stream, ensure, lock};

/// The driver's own graph, if it makes any.
type Native = Option<Arc<dyn Replay>>;

/// Commands in order, and the memory that they use.
#[derive(Default)]
pub(crate) struct Sequence {
    /// A graph has a thread's fault record built in, so there is one for the slot of each thread that replays.
    native: Mutex<Vec<(u8, Native)>>,
    commands: Vec<Command<'static>>,
    buffers: Vec<Buffer>,
    /// The largest workspace so far, which later commands share.
    workspace: Option<Buffer>,
    pub reports: bool,
}

impl Sequence {
    pub fn enqueue(&self, device: &Device, queue: Queue) -> Result<()> {
        match self.native(device)? {
            Some(native) => native.replay(queue),
            None => self.commands.iter().try_for_each(|command| device.defer(command.enqueue(device, queue))),
        }
    }

    /// The driver's graph for this thread.
    fn native(&self, device: &Device) -> Result<Native> {
        let Some(queues) = device.driver().queues().filter(|_| !self.commands.is_empty()) else { return Ok(None) };
        let (slot, mut built) = (if self.reports { Launcher::slot() } else { 0 }, lock(&self.native));
        if let Some((_, native)) = built.iter().find(|(own, _)| *own == slot) {
            return Ok(native.clone());
        }
        let native = queues.build_graph(&|queue| enqueue_flat(self, device, queue))?.map(Arc::from);
        built.push((slot, native.clone()));
        Ok(native)
    }
}

/// The captures in progress on a device, at most one for each thread.
#[derive(Default)]
pub(crate) struct Recordings {
    count: AtomicUsize,
    open: Mutex<Vec<(ThreadId, Sequence)>>,
}

impl Recordings {
    /// Adds a command to this thread's capture, or hands it back if there is none.
    #[inline]
    pub fn intercept<'a>(&self, command: Command<'a>, buffers: &[&Buffer]) -> Option<Command<'a>> {
        if self.count.load(Ordering::Relaxed) == 0 {
            return Some(command);
        }
        let mut open = lock(&self.open);
        let Some((_, sequence)) = open.iter_mut().find(|(owner, _)| *owner == thread::current().id()) else {
            return Some(command);
        };
        sequence.reports |= command.reports();
        sequence.commands.push(command.into_owned());
        sequence.buffers.extend(buffers.iter().copied().cloned());
        None
    }

    /// A workspace of at least this size for this thread's capture. `make` gives a new one.
    pub fn workspace(&self, bytes: u64, make: impl FnOnce() -> Result<Buffer>) -> Result<Buffer> {
        let kept = self.with_own(|sequence| sequence.workspace.clone()).flatten();
        let buffer = kept.filter(|kept| kept.bytes() >= bytes).map_or_else(make, Ok)?;
        self.with_own(|sequence| sequence.workspace.replace(buffer.clone()));
        Ok(buffer)
    }

    fn with_own<T>(&self, action: impl FnOnce(&mut Sequence) -> T) -> Option<T> {
        lock(&self.open).iter_mut().find(|(owner, _)| *owner == thread::current().id()).map(|(_, own)| action(own))
    }

    fn close(&self, thread: ThreadId) -> Sequence {
        let mut open = lock(&self.open);
        let position = open.iter().position(|(owner, _)| *owner == thread);
        let sequence = position.map(|position| open.swap_remove(position).1);
        self.count.store(open.len(), Ordering::Relaxed);
        sequence.unwrap_or_default()
    }
}

impl Device {
    /// Starts recording the launches, fills and copies that this thread gives this device, on any stream. They do not
    /// run until the graph is replayed, so nothing may wait for them meanwhile.
    pub fn capture(&self) -> Result<Capture> {
        ensure!(!self.is_capturing(), Device, "this thread is already capturing on {self}");
        let (recordings, thread) = (&self.state().recordings, thread::current().id());
        let mut open = lock(&recordings.open);
        open.push((thread, Sequence::default()));
        recordings.count.store(open.len(), Ordering::Relaxed);
        Ok(Capture { device: self.clone(), thread: Some(thread) })
    }

    /// Whether this thread is capturing on this device.
    #[inline]
    pub fn is_capturing(&self) -> bool {
        let recordings = &self.state().recordings;
        recordings.count.load(Ordering::Relaxed) != 0
            && lock(&recordings.open).iter().any(|(owner, _)| *owner == thread::current().id())
    }
}

/// A capture in progress. Dropping it discards what it recorded.
#[derive(Debug)]
#[must_use]
pub struct Capture {
    device: Device,
    thread: Option<ThreadId>,
}

impl Capture {
    /// Ends the capture.
    pub fn finish(mut self) -> Result<Graph> {
        let (sequence, device) = (self.close(), self.device.clone());
        sequence.native(&device)?;
        Ok(Graph { device, sequence: Arc::new(sequence) })
    }

    fn close(&mut self) -> Sequence {
        self.thread.take().map(|thread| self.device.state().recordings.close(thread)).unwrap_or_default()
    }
}

/// A driver cannot record the replay of one of its own graphs, so those are spelled out.
fn enqueue_flat(sequence: &Sequence, device: &Device, queue: Queue) -> Result<()> {
    sequence.commands.iter().try_for_each(|command| match command {
        Command::Replay(inner) => enqueue_flat(inner, device, queue),
        other => other.enqueue(device, queue),
    })
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.close();
    }
}

/// Captured work. It keeps its arrays alive, and reads their contents afresh at each replay.
#[derive(Clone)]
pub struct Graph {
    device: Device,
    sequence: Arc<Sequence>,
}

impl Graph {
    /// Queues the work on a stream, or on the default one.
    pub fn replay(&self, stream: Option<&Stream>) -> Result<()> {
        stream.map_or(Ok(()), |stream| stream.require_on(&self.device))?;
        self.device.submit(stream, &[], Command::Replay(self.sequence.clone()))
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of commands.
    pub fn len(&self) -> usize {
        self.sequence.commands.len()
    }

    /// Whether nothing was captured.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} commands on {})", self.len(), self.device)
    }
}
