//! One launch whose arrays all lie in one block of host memory, and the two ways to run it.

use std::sync::{Arc, Mutex, PoisonError};

use wave_isa::launch::{Argument, Geometry, View};
use wave_isa::{DType, ParamKind, Role, ValidKernel};
use wave_sdk::{Arg, ArrayRef, Device, Kernel, Launch, Layout, RawBuffer, Scalar};

use crate::Outcome;

/// Arrays start at multiples of this, as a device's own allocations do.
const ALIGNMENT: usize = 256;

/// The argument of one parameter.
pub enum Value {
    Scalar(DType, u64),
    Array(Placed),
    Fixed,
}

/// An array in a job's memory.
#[derive(Clone, Copy)]
pub struct Placed {
    /// The byte where its storage starts.
    pub start: usize,
    /// The byte of the element whose indices are all 0.
    pub origin: usize,
    pub layout: Layout,
}

pub enum Inputs {
    /// The first registers of a kernel with flat memory.
    Flat(Vec<u32>),
    Named(Vec<Value>),
}

pub struct Job {
    /// What the interpreter runs. It is absent for a tile kernel, whose arguments decide it.
    pub geometry: Option<Geometry>,
    /// What a device is asked for, to the same effect.
    pub launch: Launch<'static>,
    pub memory: Vec<u8>,
    pub inputs: Inputs,
}

/// Makes room for an array at the end of the memory, and says where it starts.
pub fn allocate(memory: &mut Vec<u8>, bytes: usize) -> Outcome<usize> {
    let start = memory.len().next_multiple_of(ALIGNMENT);
    let end = start.saturating_add(bytes);
    memory.try_reserve_exact(end - memory.len()).map_err(|_| format!("cannot allocate {bytes} bytes"))?;
    memory.resize(end, 0);
    Ok(start)
}

/// Writes elements from the start of `bytes`, until either runs out.
pub fn fill(bytes: &mut [u8], size: usize, elements: impl IntoIterator<Item = u64>) {
    for (element, bits) in bytes.chunks_exact_mut(size).zip(elements) {
        element.copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

impl Job {
    /// The arguments of a kernel with parameters, whose addresses are offsets in the memory.
    pub fn arguments(&self) -> Vec<Argument> {
        let Inputs::Named(values) = &self.inputs else { return Vec::new() };
        let arguments = values.iter().map(|value| match value {
            Value::Scalar(dtype, bits) => Argument::Scalar(dtype.extend(*bits)),
            Value::Array(array) => Argument::Array(array.layout.view_at(array.origin as u64)),
            Value::Fixed => Argument::Fixed,
        });
        arguments.collect()
    }

    /// Adds the arguments of a kernel's views and globals, and puts those globals at the end of the memory.
    pub fn imply(&mut self, kernel: &ValidKernel, arguments: &mut Vec<Argument>) -> Outcome {
        for param in kernel.implied_params() {
            let ParamKind::Array(array) = param.kind else { continue };
            let mut view = View::default();
            if let Some(Role::Global { len, initial }) = kernel.roles.get(&array.into()) {
                let start =
                    allocate(&mut self.memory, *len as usize * kernel.arrays[usize::from(array)].element.size())?;
                self.memory[start..][..initial.len()].copy_from_slice(initial);
                view = View::flat(start as u64, *len as usize);
            }
            arguments.push(Argument::Array(view));
        }
        if arguments.len() == kernel.params.len() {
            kernel.bind_views(arguments);
        }
        Ok(())
    }

    /// The length of the largest array.
    pub fn largest(&self) -> Option<u64> {
        let Inputs::Named(values) = &self.inputs else { return None };
        let length =
            |value: &Value| if let Value::Array(array) = value { Some(array.layout.len() as u64) } else { None };
        values.iter().filter_map(length).max()
    }

    /// Runs thread-level code on the emulator itself, whose options can watch the launch.
    pub fn emulate(
        &mut self,
        kernel: Arc<ValidKernel>,
        geometry: &Geometry,
        arguments: &[Argument],
        options: wave_emu::Options,
    ) -> Result<wave_emu::Stats, wave_emu::Error> {
        let program = wave_emu::Program::new(kernel);
        match &self.inputs {
            Inputs::Flat(registers) => program.run_flat(geometry, &mut self.memory, registers, options),
            Inputs::Named(_) => program.run_named(geometry, &mut self.memory, arguments, options),
        }
    }

    /// Runs on any device, and gives what the kernel printed. The memory comes back even if a thread failed.
    pub fn run(&mut self, kernel: &Kernel, device: &Device) -> (String, wave_sdk::Result<()>) {
        let printed = Arc::new(Mutex::new(String::new()));
        let sink = printed.clone();
        wave_sdk::set_output(Some(Arc::new(move |text| {
            sink.lock().unwrap_or_else(PoisonError::into_inner).push_str(text);
        })));
        let outcome = self.run_and_read(kernel, device);
        wave_sdk::set_output(None);
        let printed = std::mem::take(&mut *printed.lock().unwrap_or_else(PoisonError::into_inner));
        (printed, outcome)
    }

    fn run_and_read(&mut self, kernel: &Kernel, device: &Device) -> wave_sdk::Result<()> {
        let buffer = RawBuffer::new(device, self.memory.len() as u64)?;
        buffer.write(0, &self.memory)?;
        let launched = match &self.inputs {
            Inputs::Flat(registers) => kernel.launch_flat(device, &buffer, registers, &self.launch),
            Inputs::Named(values) => {
                let args = values.iter().map(|value| match *value {
                    Value::Scalar(dtype, bits) => Ok(Arg::Scalar(Scalar::from_bits(bits, dtype))),
                    Value::Array(array) => {
                        ArrayRef::in_buffer(&buffer, array.origin as u64, array.layout, true).map(Arg::Array)
                    }
                    Value::Fixed => Ok(Arg::Omitted),
                });
                kernel.launch(device, &args.collect::<Result<Vec<_>, _>>()?, &self.launch)
            }
        };
        launched.and(device.synchronize()).and(buffer.read(0, &mut self.memory))
    }
}
