//! Queues of work that may run beside one another.

use std::sync::Arc;

use crate::driver::{Queue, Queues};
use crate::reports::Waited;
use crate::{Device, Error, Event, Result, ensure, lock};

/// Work on one stream runs in order. The default stream is ordered with every stream from [`Stream::new`]; those are
/// ordered with one another only through events.
#[derive(Clone, Debug)]
pub struct Stream {
    device: Device,
    queue: Queue,
    /// Absent for the default stream and for a foreign one.
    lease: Option<Arc<Lease>>,
}

#[derive(Debug)]
struct Lease(Device, Queue);

impl Drop for Lease {
    fn drop(&mut self) {
        lock(&self.0.state().idle_queues).push(self.1);
    }
}

impl Device {
    /// The stream of array operations, and of launches that name none. On NVIDIA it is CUDA's legacy default stream.
    pub fn default_stream(&self) -> Stream {
        Stream { device: self.clone(), queue: Queue::DEFAULT, lease: None }
    }
}

impl Stream {
    /// A new stream. On a device with one queue it is the default stream.
    pub fn new(device: &Device) -> Result<Self> {
        let Some(queues) = device.driver().queues() else { return Ok(device.default_stream()) };
        let idle = lock(&device.state().idle_queues).pop();
        let queue = idle.map_or_else(|| queues.create_queue(), Ok)?;
        Ok(Self { device: device.clone(), queue, lease: Some(Arc::new(Lease(device.clone(), queue))) })
    }

    /// Another library's stream, such as a `CUstream`. The handles 0 and 1 mean the default stream.
    ///
    /// # Safety
    /// The handle must name a stream of this device whenever the result is used.
    #[allow(unsafe_code)]
    pub unsafe fn from_raw(device: &Device, handle: u64) -> Result<Self> {
        if handle <= 1 {
            return Ok(device.default_stream());
        }
        ensure!(
            device.driver().queues().is_some_and(Queues::takes_foreign),
            Value,
            "{device} cannot use another library's stream"
        );
        Ok(Self { device: device.clone(), queue: Queue(handle), lease: None })
    }

    /// The driver's handle; 0 for the default stream.
    pub fn handle(&self) -> u64 {
        self.queue.0
    }

    /// Where its work runs.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether this is the device's default stream.
    #[inline]
    pub fn is_default(&self) -> bool {
        self.queue == Queue::DEFAULT
    }

    /// Waits for its work, and returns any kernel error that the device has pending.
    pub fn synchronize(&self) -> Result<()> {
        self.device.wait(if self.is_default() { Waited::DefaultQueue } else { Waited::Part }, || self.block())
    }

    /// Whether its work has finished. A device with one queue waits for that.
    pub fn is_done(&self) -> Result<bool> {
        match self.device.driver().queues() {
            Some(queues) => queues.is_queue_done(self.queue),
            None => self.block().map(|()| true),
        }
    }

    /// Makes its later work wait for an event.
    pub fn wait_for_event(&self, event: &Event) -> Result<()> {
        // A capture keeps its commands in the order of the program, which satisfies every wait.
        if self.device.is_capturing() { Ok(()) } else { event.hold_back(self) }
    }

    /// Makes its later work wait for the work that another stream has now.
    pub fn wait_for_stream(&self, other: &Self) -> Result<()> {
        if self.queue == other.queue && self.device.shares_memory_with(&other.device) {
            return Ok(());
        }
        let event = Event::create(&other.device, false)?;
        event.record(other)?;
        self.wait_for_event(&event)
    }

    /// Queues work here on memory that other libraries lend, in order with each lender's stream. A lender that names
    /// no stream may use the memory on any, so the work is then waited for.
    pub fn among_lenders(&self, lenders: &[Option<Self>], queue: impl FnOnce() -> Result<()>) -> Result<()> {
        lenders.iter().flatten().try_for_each(|theirs| self.wait_for_stream(theirs))?;
        queue()?;
        lenders.iter().flatten().try_for_each(|theirs| theirs.wait_for_stream(self))?;
        if lenders.iter().any(Option::is_none) && !self.device.is_capturing() { self.synchronize() } else { Ok(()) }
    }

    pub(crate) fn block(&self) -> Result<()> {
        let driver = self.device.driver();
        driver.queues().map_or_else(|| driver.synchronize(), |queues| queues.wait_for_queue(self.queue))
    }

    #[inline]
    /// Whether its work is being recorded, by us or by another library, and not run.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        let queues = self.device().driver().queues().filter(|_| self.is_foreign());
        Ok(self.device().is_capturing() || queues.map_or(Ok(false), |queues| queues.is_captured(self.queue()))?)
    }

    pub(crate) fn require_on(&self, device: &Device) -> Result<()> {
        if self.device.shares_memory_with(device) {
            return Ok(());
        }
        Err(Error::Value(format!("the stream belongs to {}, and the work to {device}", self.device)))
    }

    #[inline]
    pub(crate) fn queue(&self) -> Queue {
        self.queue
    }

    #[inline]
    pub(crate) fn is_foreign(&self) -> bool {
        !self.is_default() && self.lease.is_none()
    }
}
