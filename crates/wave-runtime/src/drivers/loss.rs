//! A device that has dropped work, as when a watchdog ends a kernel.
//!
//! Vendors may report that only once, and to a caller that cannot pass it on. Nobody can say which arrays were left
//! unfinished, so every later call must fail too.

use std::sync::OnceLock;

use crate::{Error, Result};

/// Why a device was lost, once it has been.
#[derive(Default)]
pub struct Loss(OnceLock<String>);

impl Loss {
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |why| Err(Error::Device(why.clone())))
    }

    /// Keeps the first reason, and gives it as an error.
    #[cold]
    pub fn note(&self, why: impl std::fmt::Display) -> Error {
        let describe = || format!("the device is lost with its arrays, and only a new process can use it: {why}");
        Error::Device(self.0.get_or_init(describe).clone())
    }

    /// The outcome of a call whose failure means that work was dropped.
    #[inline]
    pub fn watch<T>(&self, outcome: Result<T>) -> Result<T> {
        let value = outcome.map_err(|error| self.note(error))?;
        self.check().map(|()| value)
    }
}
