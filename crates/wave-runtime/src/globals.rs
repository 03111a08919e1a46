//! The arrays that a loaded module owns.

use std::sync::Mutex;

use rustc_hash::FxHashMap;
use wave_isa::{Binary, DType, Role};

use crate::{Buffer, Device, Result, lock};

/// Zeros are uploaded this many bytes at a time.
const ZEROS: u64 = 1 << 20;

/// One global, which all the kernels of a module share.
#[derive(Debug)]
pub struct Global {
    name: String,
    dtype: DType,
    count: usize,
    initial: Vec<u8>,
    /// Its memory on each device that has asked for it.
    buffers: Mutex<Vec<Buffer>>,
}

impl Global {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of its elements.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Its memory on a device, which has its first contents when it is first asked for.
    pub fn on(&self, device: &Device) -> Result<Buffer> {
        let mut buffers = lock(&self.buffers);
        if let Some(buffer) = buffers.iter().find(|buffer| buffer.device().shares_memory_with(device)) {
            return Ok(buffer.clone());
        }
        let buffer = Buffer::new(device, (self.count * self.dtype.size()) as u64)?;
        // Straight to the driver, since a graph that is being captured must not do this at each replay.
        let upload = |offset: u64, bytes: &[u8]| device.driver().upload(buffer.address() + offset, bytes);
        if !self.initial.is_empty() {
            upload(0, &self.initial)?;
        }
        let zeros = vec![0; ZEROS.min(buffer.bytes()) as usize];
        for offset in (self.initial.len() as u64..buffer.bytes()).step_by(ZEROS as usize) {
            upload(offset, &zeros[..ZEROS.min(buffer.bytes() - offset) as usize])?;
        }
        buffers.push(buffer.clone());
        Ok(buffer)
    }
}

/// The globals of a module, in the order of the file.
#[derive(Debug, Default)]
pub(crate) struct Globals {
    pub all: Vec<Global>,
    positions: FxHashMap<String, usize>,
}

impl Globals {
    pub fn of(binary: &Binary) -> Self {
        let mut globals = Self::default();
        for kernel in binary.kernels() {
            for (&array, role) in &kernel.roles {
                let (Role::Global { len, initial }, array) = (role, &kernel.arrays[array]) else { continue };
                globals.positions.entry(array.name.clone()).or_insert_with(|| {
                    let (name, dtype, count) = (array.name.clone(), array.element, *len as usize);
                    globals.all.push(Global {
                        name,
                        dtype,
                        count,
                        initial: initial.clone(),
                        buffers: Mutex::default(),
                    });
                    globals.all.len() - 1
                });
            }
        }
        globals
    }

    pub fn named(&self, name: &str) -> &Global {
        &self.all[self.positions[name]]
    }
}
