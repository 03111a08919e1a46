//! Points in a stream, for ordering and timing.

use std::sync::Mutex;
use std::time::Instant;

use crate::driver::{Marker, Queues};
use crate::reports::Waited;
use crate::{Device, Error, Result, Stream, ensure, lock};

/// A point in a stream. One that was never recorded counts as reached.
#[derive(Debug)]
pub struct Event {
    device: Device,
    marker: Option<Marker>,
    /// When it was last recorded. For a driver without events this is also when it was reached.
    recorded: Mutex<Option<Instant>>,
}

impl Event {
    /// An event that keeps the time.
    pub fn new(device: &Device) -> Result<Self> {
        Self::create(device, true)
    }

    pub(crate) fn create(device: &Device, timed: bool) -> Result<Self> {
        let marker = device.driver().queues().map(|queues| queues.create_marker(timed)).transpose()?;
        Ok(Self { device: device.clone(), marker, recorded: Mutex::new(None) })
    }

    /// Whose streams it can be recorded on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Places it after the work that a stream has now. During a capture it only orders the captured work.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        stream.require_on(&self.device)?;
        if self.device.is_capturing() {
            *lock(&self.recorded) = None;
            return Ok(());
        }
        match self.native() {
            Some((queues, marker)) => queues.record(marker, stream.queue())?,
            None => stream.block()?,
        }
        *lock(&self.recorded) = Some(Instant::now());
        Ok(())
    }

    /// Waits until it is reached, and returns any kernel error that the device has pending.
    pub fn synchronize(&self) -> Result<()> {
        self.device.wait(Waited::Part, || self.block())
    }

    /// Whether it has been reached.
    pub fn is_done(&self) -> Result<bool> {
        self.native().map_or(Ok(true), |(queues, marker)| queues.is_marker_done(marker))
    }

    /// Waits for both events, and gives the milliseconds from this one to `end`.
    pub fn elapsed_ms(&self, end: &Self) -> Result<f64> {
        ensure!(self.device.shares_memory_with(&end.device), Value, "the events belong to different devices");
        let times = [self, end].map(|event| *lock(&event.recorded));
        let [Some(from), Some(to)] = times else {
            return Err(Error::Value("both events must first be recorded, outside a capture".into()));
        };
        self.block()?;
        end.synchronize()?;
        match (self.native(), end.marker) {
            (Some((queues, start)), Some(end)) => queues.elapsed(start, end),
            _ => Ok(((to - from).as_secs_f64() - (from - to).as_secs_f64()) * 1e3),
        }
    }

    /// Makes a stream's later work wait for this event.
    pub(crate) fn hold_back(&self, stream: &Stream) -> Result<()> {
        match self.native() {
            Some((queues, marker)) if self.device.shares_memory_with(stream.device()) => {
                queues.queue_after(stream.queue(), marker)
            }
            _ => self.block(),
        }
    }

    fn block(&self) -> Result<()> {
        self.native().map_or(Ok(()), |(queues, marker)| queues.wait_for_marker(marker))
    }

    fn native(&self) -> Option<(&dyn Queues, Marker)> {
        self.device.driver().queues().zip(self.marker)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Some((queues, marker)) = self.native() {
            queues.destroy_marker(marker);
        }
    }
}
