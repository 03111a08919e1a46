//! Launches.

use std::ffi::c_int;

use smallvec::SmallVec;
use wave_sdk::{Arg, Array, Dims, Launch, Result, Stream, kernel};

use crate::boundary::{Elements, required, status, unknown};
use crate::buffer::{dtype_of, host};
use crate::device::{self, DeviceHandle};
use crate::module::KernelHandle;

/// `wave_arg_t`.
#[repr(C)]
struct Argument<'a> {
    kind: c_int,
    dtype: c_int,
    count: usize,
    value: Value<'a>,
}

#[repr(C)]
union Value<'a> {
    buffer: Option<&'a Array>,
    signed: i64,
    unsigned: u64,
    real: f64,
    host: Elements<u8>,
}

impl Argument<'_> {
    const BUFFER: c_int = 1;
    const INT: c_int = 2;
    const UINT: c_int = 3;
    const FLOAT: c_int = 4;
    const HOST_IN: c_int = 5;
    const HOST_INOUT: c_int = 6;

    #[inline]
    fn convert(&self) -> Result<Arg<'_>> {
        // SAFETY: `kind` names the member that the caller set, and `dtype` and `count` go with a host pointer.
        Ok(unsafe {
            match self.kind {
                Self::BUFFER => required(self.value.buffer, "buffer")?.into(),
                Self::INT => self.value.signed.into(),
                Self::UINT => self.value.unsigned.into(),
                Self::FLOAT => self.value.real.into(),
                Self::HOST_IN | Self::HOST_INOUT => {
                    host(&self.value.host, dtype_of(self.dtype)?, &[self.count], self.kind == Self::HOST_INOUT)?.into()
                }
                other => return Err(unknown("wave_arg_kind_t", other)),
            }
        })
    }
}

/// `WAVE_NO_AXIS`.
const NO_AXIS: u64 = u64::MAX;

/// `wave_launch_options_t`.
#[repr(C)]
struct LaunchOptions<'a> {
    size: Option<&'a [u64; 3]>,
    grid: Option<&'a [u64; 3]>,
    workgroup: Option<&'a [u64; 3]>,
    stream: Option<&'a Stream>,
}

#[unsafe(no_mangle)]
extern "C" fn wave_launch_args(
    kernel: Option<&KernelHandle>,
    device: Option<&DeviceHandle>,
    args: Elements<Argument<'_>>,
    count: usize,
    options: Option<&LaunchOptions<'_>>,
) -> c_int {
    launch_args(kernel, device, args, count, options, None)
}

#[unsafe(no_mangle)]
extern "C" fn wave_launch_shared(
    kernel: Option<&KernelHandle>,
    device: Option<&DeviceHandle>,
    args: Elements<Argument<'_>>,
    count: usize,
    options: Option<&LaunchOptions<'_>>,
    shared_bytes: usize,
) -> c_int {
    launch_args(kernel, device, args, count, options, Some(shared_bytes as u64))
}

fn launch_args(
    kernel: Option<&KernelHandle>,
    device: Option<&DeviceHandle>,
    args: Elements<Argument<'_>>,
    count: usize,
    options: Option<&LaunchOptions<'_>>,
    shared_bytes: Option<u64>,
) -> c_int {
    status(|| {
        let (kernel, device) = (&required(kernel, "kernel")?.kernel, device::of(device)?);
        let mut converted = SmallVec::<[Arg; 8]>::new();
        // SAFETY: `count` goes with `args`.
        for argument in unsafe { args.get(count, "args") }? {
            converted.push(argument.convert()?);
        }
        let launch = options.map_or_else(Launch::default, |options| Launch {
            size: options.size.and_then(|size| match size {
                [x, NO_AXIS, NO_AXIS] => Dims::new(&[*x]),
                [x, y, NO_AXIS] => Dims::new(&[*x, *y]),
                all => Dims::new(all),
            }),
            grid: options.grid.copied(),
            workgroup: options.workgroup.copied(),
            stream: options.stream,
            ..Launch::default()
        });
        kernel.launch(device, &converted, &Launch { shared_bytes, ..launch })
    })
}

#[unsafe(no_mangle)]
extern "C" fn wave_launch(
    kernel: Option<&KernelHandle>,
    device: Option<&DeviceHandle>,
    buffers: Elements<Option<&Array>>,
    buffer_count: usize,
    scalars: Elements<u32>,
    scalar_count: usize,
    grid: Option<&[u32; 3]>,
    workgroup: Option<&[u32; 3]>,
) -> c_int {
    status(|| {
        let (kernel, device) = (&required(kernel, "kernel")?.kernel, device::of(device)?);
        // SAFETY: each count goes with its pointer.
        let (buffers, scalars) =
            unsafe { (buffers.get(buffer_count, "buffers")?, scalars.get(scalar_count, "scalars")?) };
        let buffers: SmallVec<[_; 8]> = buffers.iter().map(|&each| required(each, "buffer")).collect::<Result<_>>()?;
        let (grid, workgroup) = (*required(grid, "grid")?, *required(workgroup, "workgroup")?);
        kernel::launch_words(kernel, device, buffers.into_iter().map(Array::to_ref), scalars, grid, workgroup)
    })
}
