//! Launches of kernels that take one flat memory and registers, as the original WAVE's do.

use wave_isa::{Convention, DType, limits};

use super::arguments::Subject;
use super::finish;
use crate::command::{Command, Values};
use crate::drivers::host_memory;
use crate::{Arg, ArrayRef, Buffer, Device, Kernel, Launch, Result, Scalar, ensure};

/// The original gives every kernel this much, and some use it as scratch space.
const LEAST_BYTES: u64 = 1 << 20;
const MOST_BYTES: u64 = 1 << 32;

/// An array's place in the flat memory.
struct Packed<'a> {
    position: usize,
    offset: u64,
    array: &'a ArrayRef<'a>,
}

/// Whether copying one array back could undo what the kernel wrote to the other.
fn would_clash(device: &Device, a: &ArrayRef, b: &ArrayRef) -> bool {
    let is_one_memory = device.is_emulator() || a.device().is_some() == b.device().is_some();
    is_one_memory && (a.is_writable() || b.is_writable()) && a.overlaps(b)
}

impl Kernel {
    /// Queues a kernel that has no parameters on memory of the caller's, with `registers` in `r0` onwards.
    pub fn launch_flat(&self, device: &Device, memory: &Buffer, registers: &[u32], launch: &Launch<'_>) -> Result<()> {
        let name = self.name();
        ensure!(
            self.code().convention != Convention::Named,
            Type,
            "kernel '{name}' takes arguments, not a flat memory"
        );
        ensure!(
            memory.device().shares_memory_with(device),
            Value,
            "the memory is on {}, not {device}",
            memory.device()
        );
        ensure!(memory.address().is_multiple_of(16), Value, "a flat memory must start at a multiple of 16");
        self.require_flat_limits(memory.bytes(), registers.len())?;
        launch.stream.map_or(Ok(()), |stream| stream.require_on(device))?;
        let Some(geometry) = self.geometry(device, launch, &[], None)? else { return Ok(()) };
        let values = Values::Flat { address: memory.address(), bytes: memory.bytes(), registers: registers.to_vec() };
        device.defer(self.submit(device, launch.stream, geometry, values, &[memory]))
    }

    fn require_flat_limits(&self, bytes: u64, registers: usize) -> Result<()> {
        let (name, most) = (self.name(), limits::REGISTERS);
        ensure!(bytes <= MOST_BYTES, Value, "kernel '{name}' has 32-bit addresses, too few for {bytes} bytes");
        ensure!(registers <= most as usize, Type, "kernel '{name}' takes at most {most} arguments, not {registers}");
        Ok(())
    }

    pub(super) fn launch_packed(&self, device: &Device, args: &[Arg<'_>], launch: &Launch<'_>) -> Result<()> {
        let (packed, registers, bytes) = self.pack(device, args)?;
        let largest = packed.iter().map(|one| one.array.layout().len() as u64).max();
        let Some(geometry) = self.geometry(device, launch, &[], largest)? else { return Ok(()) };
        // A read-only array is compared afterwards, since the kernel does not say what it writes.
        let waits = packed.iter().any(|one| one.array.device().is_none() || !one.array.is_writable());
        if waits {
            device.refuse_in_capture("pass a host or read-only array to a version 1 kernel")?;
        }

        let memory = Buffer::zeroed(device, bytes.max(LEAST_BYTES))?;
        let copy = |to, from, array: &ArrayRef| {
            let buffers: Vec<_> = array.buffer().into_iter().chain([&memory]).collect();
            device.submit(
                launch.stream,
                &buffers,
                Command::Copy { to, from, bytes: array.layout().packed_bytes() as u64 },
            )
        };
        for &Packed { offset, array, .. } in &packed {
            match array.device() {
                Some(_) => copy(memory.address() + offset, array.address(), array)?,
                None => memory.write_elements(offset, array)?,
            }
        }
        let values = Values::Flat { address: memory.address(), bytes: memory.bytes(), registers };
        let ran = self.submit(device, launch.stream, geometry, values, &[&memory]);
        for one in packed.iter().filter(|one| one.array.device().is_some() && one.array.is_writable()) {
            copy(one.array.address(), memory.address() + one.offset, one.array)?;
        }
        if !waits {
            return device.defer(ran);
        }
        finish(device, launch.stream, ran, || packed.iter().try_for_each(|one| self.bring_back(&memory, one)))
    }

    /// The places of the arrays, the first registers, and the bytes that the arrays take.
    fn pack<'a>(&self, device: &Device, args: &'a [Arg<'a>]) -> Result<(Vec<Packed<'a>>, Vec<u32>, u64)> {
        let (mut packed, mut offsets, mut numbers, mut bytes) = (Vec::<Packed>::new(), Vec::new(), Vec::new(), 0u64);
        for (position, arg) in args.iter().enumerate() {
            let subject = Subject { kernel: self.code(), name: &position.to_string() };
            match arg {
                Arg::Array(array) => {
                    subject.require_reachable(device, array)?;
                    if array.device().is_some() && !array.layout().is_contiguous() {
                        return Err(subject.value_error(format_args!("must be contiguous for a version 1 kernel")));
                    }
                    let is_twin =
                        |one: &&Packed| one.array.address() == array.address() && one.array.layout() == array.layout();
                    let twin = packed.iter().find(is_twin).map(|twin| twin.offset);
                    if twin.is_none()
                        && let Some(other) = packed.iter().find(|other| would_clash(device, other.array, array))
                    {
                        return Err(subject.value_error(format_args!(
                            "overlaps argument '{}', and a version 1 kernel has a copy of each: pass separate arrays",
                            other.position
                        )));
                    }
                    offsets.push(twin.unwrap_or(bytes) as u32);
                    packed.extend(twin.is_none().then_some(Packed { position, offset: bytes, array }));
                    bytes = bytes.saturating_add(array.layout().packed_bytes() as u64);
                }
                Arg::Scalar(Scalar::Float(_)) => numbers.push(subject.scalar(DType::F32, arg)? as u32),
                Arg::Scalar(Scalar::Int(..0)) => numbers.push(subject.scalar(DType::I32, arg)? as u32),
                Arg::Scalar(_) => numbers.push(subject.scalar(DType::U32, arg)? as u32),
                _ => return Err(subject.wrong_type("an array or a number", arg)),
            }
        }
        self.require_flat_limits(bytes, args.len())?;
        Ok((packed, [offsets, numbers].concat(), bytes))
    }

    fn bring_back(&self, memory: &Buffer, &Packed { position, offset, array }: &Packed) -> Result<()> {
        if array.is_writable() {
            return if array.device().is_some() {
                Ok(())
            } else {
                array.write_packed(|to| memory.download(offset, to))
            };
        }
        let mut after = host_memory::scratch(array.layout().packed_bytes())?;
        memory.download(offset, &mut after)?;
        let is_unchanged = match array.device() {
            Some(_) if after.is_empty() => true,
            Some(device) => {
                let mut before = host_memory::scratch(after.len())?;
                device.driver().download(array.address(), &mut before)?;
                before == after
            }
            None => array.read_packed(|before| Ok(before == after))?,
        };
        if is_unchanged {
            Ok(())
        } else {
            Err(Subject { kernel: self.code(), name: &position.to_string() }.read_only())
        }
    }
}
