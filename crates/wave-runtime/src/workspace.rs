//! Memory through which the parts of a split tile kernel meet.
//!
//! Its tickets must be zero before a launch, and the kernel leaves them so. Launches that run in order can therefore
//! share one workspace, with nothing queued between them: each queue keeps one, and so does each capture.

use std::sync::Mutex;

use rustc_hash::FxHashMap;
use wave_tile::TICKET_BYTES;

use crate::driver::{Driver, Queue};
use crate::{Buffer, Device, Error, Result, Stream, lock};

/// Small workspaces are not worth growing.
const LEAST_BYTES: u64 = 1 << 20;

/// The address and size of each queue's workspace.
#[derive(Default)]
pub(crate) struct Workspaces(Mutex<FxHashMap<Queue, (u64, u64)>>);

impl Workspaces {
    /// Waits for the device, and gives them all back to the driver.
    pub fn release(&self, driver: &dyn Driver) -> Result<()> {
        let mut kept = lock(&self.0);
        if !kept.is_empty() {
            driver.synchronize()?;
        }
        kept.drain().for_each(|(_, (address, bytes))| driver.free(address, bytes));
        Ok(())
    }
}

impl Device {
    /// Calls `launch` with the address of a workspace, and with the buffer that its command must keep, if any.
    pub(crate) fn with_workspace(
        &self,
        stream: Option<&Stream>,
        bytes: u64,
        launch: &dyn Fn(u64, Option<&Buffer>) -> Result<()>,
    ) -> Result<()> {
        // The emulator runs several threads' launches at once, and one that is interrupted leaves tickets taken.
        if self.is_emulator() {
            let buffer = Buffer::new(self, bytes)?;
            buffer.fill(0, &[0], TICKET_BYTES)?;
            return launch(buffer.address(), Some(&buffer));
        }
        let (driver, rounded) = (self.driver(), bytes.max(LEAST_BYTES).next_power_of_two());
        if self.is_capturing() {
            let buffer = self.state().recordings.workspace(bytes, || {
                let buffer = Buffer::new(self, rounded)?;
                driver.upload(buffer.address(), &[0; TICKET_BYTES as usize]).map(|()| buffer)
            })?;
            return launch(buffer.address(), Some(&buffer));
        }
        let queue = stream.map_or(Queue::DEFAULT, Stream::queue);
        let clear = |address: u64| driver.fill(queue, address, &[0; 4], TICKET_BYTES / 4);
        if let Some(queues) = driver.queues().filter(|_| stream.is_some_and(Stream::is_foreign))
            && queues.lend_to_capture(queue, bytes, &|address| clear(address).and_then(|()| launch(address, None)))?
        {
            return Ok(());
        }
        // The lock is held until the launch is queued, so that no other thread frees the workspace first.
        let mut kept = lock(&self.state().workspaces.0);
        if let Some(&(address, size)) = kept.get(&queue) {
            if size >= bytes {
                return launch(address, None);
            }
            driver.queues().map_or_else(|| driver.synchronize(), |queues| queues.wait_for_queue(queue))?;
            kept.remove(&queue);
            driver.free(address, size);
        }
        let pool = &self.state().pool;
        let exhausted = || Error::OutOfMemory { device: self.to_string(), requested: rounded, in_use: pool.in_use() };
        let address = pool.allocate_new(driver, rounded)?.ok_or_else(exhausted)?;
        clear(address).inspect_err(|_| driver.free(address, rounded))?;
        kept.insert(queue, (address, rounded));
        launch(address, None)
    }
}
