//! One kernel from source, and launches that list its arrays apart from its numbers.

use smallvec::SmallVec;
use wave_isa::{Convention, ParamKind};
use wave_runtime::ensure;

use crate::{Arg, ArrayRef, DType, Device, DeviceBuffer, Launch, Module, Result, Scalar};
pub use crate::{Kernel, Language};

/// The only kernel of some annotated source. [`Module::compile`] takes source with several.
///
/// ```
/// use wave_sdk::{Language, array, device, kernel};
///
/// let source = "def twice(a: f32[:], n: u32):\n    if thread_id() < n:\n        a[thread_id()] *= 2\n";
/// let mut a = array::from_f32(&[1.0, 2.0, 3.0]);
/// let twice = kernel::compile(source, Language::Python)?;
/// twice.launch(&device::detect()?, &mut [&mut a], &[3], [1, 1, 1], [256, 1, 1])?;
/// assert_eq!(a.to_f32()?, [2.0, 4.0, 6.0]);
/// # Ok::<(), wave_sdk::Error>(())
/// ```
pub fn compile(source: &str, language: Language) -> Result<CompiledKernel> {
    Module::compile(source, language)?.only_kernel().cloned().map(CompiledKernel)
}

/// What [`compile`] gives. It converts to and from a [`Kernel`].
#[derive(Clone, Debug)]
pub struct CompiledKernel(Kernel);

impl CompiledKernel {
    /// Runs `grid` workgroups on host buffers, and waits. See [`launch_words`] for the arguments.
    pub fn launch(
        &self,
        device: &Device,
        buffers: &mut [&mut DeviceBuffer],
        scalars: &[u32],
        grid: [u32; 3],
        workgroup: [u32; 3],
    ) -> Result<()> {
        let arrays = buffers.iter_mut().map(|buffer| buffer.to_mut()).collect::<Result<Vec<_>>>()?;
        launch_words(&self.0, device, arrays.into_iter(), scalars, grid, workgroup)?;
        device.synchronize()
    }

    /// Queues it with arguments of any kind, in the order of its parameters, as [`Kernel::launch`] does.
    pub fn launch_with(&self, device: &Device, args: &[Arg<'_>], launch: &Launch<'_>) -> Result<()> {
        self.0.launch(device, args, launch)
    }

    /// Its `.wbin`.
    pub fn module(&self) -> Module {
        Module::around(&self.0)
    }
}

impl From<Kernel> for CompiledKernel {
    fn from(kernel: Kernel) -> Self {
        Self(kernel)
    }
}

impl From<CompiledKernel> for Kernel {
    fn from(compiled: CompiledKernel) -> Self {
        compiled.0
    }
}

/// Queues a kernel whose arrays and numbers are listed apart, each in the order of its parameters.
pub fn launch_split<'a>(
    kernel: &Kernel,
    device: &Device,
    arrays: impl ExactSizeIterator<Item = ArrayRef<'a>>,
    scalars: &[Scalar],
    launch: &Launch<'_>,
) -> Result<()> {
    kernel.launch(device, &interleave(kernel, arrays, scalars, |scalar, _| Ok(scalar))?, launch)
}

/// Like [`launch_split`], with each number as a 32-bit word: the bits of an `f32` or `i32`, and the value of any other
/// integer or a `bool`. A small integer in the place of an `f32` is refused; [`launch_split`] can pass a subnormal.
pub fn launch_words<'a>(
    kernel: &Kernel,
    device: &Device,
    arrays: impl ExactSizeIterator<Item = ArrayRef<'a>>,
    words: &[u32],
    grid: [u32; 3],
    workgroup: [u32; 3],
) -> Result<()> {
    let args = interleave(kernel, arrays, words, |word, dtype| match dtype {
        DType::F32 => {
            // These are the bits of small integers, and as floats are subnormal or an odd NaN.
            let is_integer = word != 0 && word.cast_signed().unsigned_abs() < 1 << 22;
            let (name, number) = (kernel.name(), word.cast_signed());
            ensure!(!is_integer, Value, "kernel '{name}' takes the bits of an f32, not the integer {number}");
            Ok(f32::from_bits(word).into())
        }
        DType::I8 | DType::I16 | DType::I32 => Ok(word.cast_signed().into()),
        _ => {
            ensure!(!dtype.is_float(), Type, "kernel '{}' takes an {dtype}, which a word cannot give", kernel.name());
            Ok(word.into())
        }
    })?;
    let [grid, workgroup] = [grid, workgroup].map(|extents| Some(extents.map(u64::from)));
    kernel.launch(device, &args, &Launch { grid, workgroup, ..Launch::default() })
}

fn interleave<'a, Number: Copy>(
    kernel: &Kernel,
    mut arrays: impl ExactSizeIterator<Item = ArrayRef<'a>>,
    numbers: &[Number],
    convert: impl Fn(Number, DType) -> Result<Scalar>,
) -> Result<SmallVec<[Arg<'a>; 8]>> {
    let (code, mut numbers, mut args) = (kernel.code(), numbers.iter().copied(), SmallVec::new());
    if code.convention != Convention::Named {
        args.extend(arrays.map(Arg::Array));
        for number in numbers {
            args.push(Arg::Scalar(convert(number, DType::U32)?));
        }
        return Ok(args);
    }
    let count =
        |is_kind: fn(&ParamKind) -> bool| code.given_params().iter().filter(|param| is_kind(&param.kind)).count();
    let wanted =
        (count(|kind| matches!(kind, ParamKind::Array(_))), count(|kind| matches!(kind, ParamKind::Scalar(_))));
    let (name, given) = (&code.name, (arrays.len(), numbers.len()));
    ensure!(
        wanted == given,
        Type,
        "kernel '{name}' takes {} buffers and {} scalars, not {} and {}",
        wanted.0,
        wanted.1,
        given.0,
        given.1
    );
    for param in code.given_params() {
        let arg = match param.kind {
            ParamKind::Array(_) => arrays.next().map(Arg::Array),
            ParamKind::Scalar(dtype) => numbers.next().map(|next| convert(next, dtype)).transpose()?.map(Arg::Scalar),
            ParamKind::Fixed(_) => None,
        };
        args.push(arg.unwrap_or(Arg::Omitted));
    }
    Ok(args)
}
