//! A device: its driver, and the state that the runtime keeps beside it.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::driver::{Driver, Queue};
use crate::faults::Faults;
use crate::graph::Recordings;
use crate::pool::Pool;
use crate::reports::{Reports, Waited};
use crate::workspace::Workspaces;
use crate::{Arg, Backend, DeviceInfo, MemoryUsage, Result, Stream, Vendor, ensure};

/// Something that runs kernels. Clones are handles to the same device.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    driver: Box<dyn Driver>,
    info: DeviceInfo,
    state: Arc<State>,
}

/// What every configuration of one device shares.
#[derive(Default)]
pub(crate) struct State {
    pub pool: Pool,
    pub reports: Reports,
    pub faults: Faults,
    pub recordings: Recordings,
    pub workspaces: Workspaces,
    /// The queues of dropped streams. Reusing them means that none is destroyed with work on it.
    pub idle_queues: Mutex<Vec<Queue>>,
}

impl Device {
    /// A device over a driver of your own.
    pub fn from_driver(driver: Box<dyn Driver>) -> Self {
        Self(Arc::new(Inner { info: driver.info(), driver, state: Arc::default() }))
    }

    /// The same memory and pending errors under another configuration of the driver.
    pub(crate) fn reconfigured(&self, driver: Box<dyn Driver>) -> Self {
        Self(Arc::new(Inner { info: driver.info(), driver, state: self.0.state.clone() }))
    }

    /// Its name, limits and capabilities.
    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// What runs its kernels.
    #[inline]
    pub fn backend(&self) -> Backend {
        self.info().backend
    }

    /// Who made it.
    pub fn vendor(&self) -> Vendor {
        self.info().vendor
    }

    /// Its model.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// Whether its memory is the host's and its kernels finish before a launch returns.
    #[inline]
    pub fn is_emulator(&self) -> bool {
        self.backend() == Backend::Emulator
    }

    /// How it runs kernels, if it is the emulator.
    pub fn engine(&self) -> Option<crate::Engine> {
        self.driver().engine()
    }

    /// Whether the arrays of one device can be used on the other: they differ at most in the emulator's options.
    #[inline]
    pub fn shares_memory_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.state, &other.0.state)
    }

    /// Where a launch belongs when this device is the current one: with its first device array, or else with its
    /// stream, or else here.
    pub fn for_launch<'a>(&'a self, args: &'a [Arg<'a>], stream: Option<&'a Stream>) -> &'a Self {
        Self::home_of(args, stream).filter(|home| !home.shares_memory_with(self)).unwrap_or(self)
    }

    /// The device of a launch's first device array, or else of its stream.
    #[inline]
    pub fn home_of<'a>(args: &'a [Arg<'a>], stream: Option<&'a Stream>) -> Option<&'a Self> {
        Arg::find_array(args, &mut |array| array.device()).or(stream.map(Stream::device))
    }

    /// Waits for all work, delivers what kernels printed, and returns a kernel's error: this thread's first since its
    /// last wait, or else another's that no thread has been told of.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(Waited::Device, || self.driver().synchronize())
    }

    /// How much memory the runtime holds.
    pub fn memory_usage(&self) -> MemoryUsage {
        self.state().pool.usage(self)
    }

    /// Gives cached memory back to the driver, for other libraries to use.
    pub fn release_memory(&self) -> Result<()> {
        self.state().workspaces.release(self.driver())?;
        self.state().pool.release(self.driver())
    }

    /// Runs `block`, which waits for some of the device's work, and then returns any kernel's error.
    pub(crate) fn wait(&self, waited: Waited, block: impl FnOnce() -> Result<()>) -> Result<()> {
        self.settle(waited, block)?;
        self.state().faults.take()
    }

    /// The same wait, which leaves kernels' errors for the next.
    pub(crate) fn settle(&self, waited: Waited, block: impl FnOnce() -> Result<()>) -> Result<()> {
        self.driver().ready()?;
        self.refuse_in_capture("wait for the device or read a result")?;
        self.state().reports.collect(self, waited, block)
    }

    pub(crate) fn refuse_in_capture(&self, action: &str) -> Result<()> {
        ensure!(!self.is_capturing(), Device, "cannot {action} during a capture: its work has not run yet");
        Ok(())
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.driver().ready().is_ok() && (self.state().reports.has_programs() || self.state().pool.holds_memory())
    }

    #[inline]
    pub(crate) fn driver(&self) -> &dyn Driver {
        &*self.0.driver
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        &self.0.state
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.driver.synchronize().is_ok() {
            self.state.reports.free(&*self.driver);
            let _ = self.state.workspaces.release(&*self.driver);
            let _ = self.state.pool.release(&*self.driver);
        }
    }
}

impl std::ops::Deref for Device {
    type Target = DeviceInfo;

    fn deref(&self) -> &DeviceInfo {
        self.info()
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
