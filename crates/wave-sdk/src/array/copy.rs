//! Fills, copies and conversions. What a driver's plain copy cannot do is done by a kernel, compiled like any other,
//! so a conversion gives the bits of a kernel's store.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use wave_compiler::{ArgumentType, Closure, Constant, Program};
use wave_isa::Type;
use wave_runtime::ensure;

use super::Array;
use super::view::merged_axes;
use crate::{ArrayRef, DType, Device, Error, Kernel, Launch, Module, Options, Result, Scalar, needs_wide_indices};

/// The source's type, the target's, their rank, and whether indices are wide.
type Signature = (DType, DType, u8, bool);

static KERNELS: Mutex<BTreeMap<Signature, Kernel>> = Mutex::new(BTreeMap::new());

impl Array {
    /// Sets every element. A float is converted as a kernel's store would; an integer must fit.
    pub fn fill(&self, value: impl Into<Scalar>) -> Result<()> {
        self.require_writable()?;
        let dtype = self.dtype();
        let element = &encode(value.into(), dtype)?[..dtype.size()];
        let pattern = &element[..element.len().min(4)];
        if self.is_contiguous() && element.ends_with(pattern) {
            return self.buffer.fill(self.offset, pattern, (self.layout.packed_bytes() / pattern.len()) as u64);
        }
        self.assign_host(&ArrayRef::from_bytes(element, dtype, &[])?)
    }

    /// Copies from an array on any device, converting and broadcasting it. The two may overlap.
    pub fn assign(&self, source: &Self) -> Result<()> {
        self.require_writable()?;
        let spread = source.broadcast_to(self.shape())?;
        if self.is_empty() {
            return Ok(());
        }
        if !source.device().shares_memory_with(self.device()) {
            return self.assign(&source.to_device(self.device())?);
        }
        if source.dtype() == self.dtype() && self.is_contiguous() && spread.is_contiguous() {
            return self.buffer.copy_from(
                self.offset,
                &source.buffer,
                source.offset,
                self.layout.packed_bytes() as u64,
            );
        }
        if self.to_ref().overlaps(&source.to_ref()) {
            self.assign(&source.copy()?)
        } else {
            self.assign_by_kernel(&spread)
        }
    }

    /// Copies from a host array, converting and broadcasting it.
    pub fn assign_host(&self, source: &ArrayRef<'_>) -> Result<()> {
        self.require_writable()?;
        let layout = source.layout();
        let is_alike = layout.shape() == self.shape() || layout.len() == 1 && self.len() == 1;
        if is_alike && layout.dtype() == self.dtype() && self.is_contiguous() {
            return self.buffer.write_elements(self.offset, source);
        }
        self.assign(&Self::from_host(self.device(), source)?)
    }

    /// A row-major copy.
    pub fn copy(&self) -> Result<Self> {
        self.astype(self.dtype())
    }

    /// A row-major copy with elements of another type.
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        let converted = Self::empty(self.device(), self.shape(), dtype)?;
        converted.assign(self).map(|()| converted)
    }

    /// This array if it is row-major with no gaps, or else such a copy.
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() { Ok(self.clone()) } else { self.copy() }
    }

    /// This array if `device` can use it, or else a copy there.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if self.device().shares_memory_with(device) {
            return Ok(self.clone());
        }
        Self::from_host(device, &ArrayRef::from_bytes(&self.to_bytes()?, self.dtype(), self.shape())?)
    }

    fn require_writable(&self) -> Result<()> {
        ensure!(self.writable, Value, "the array is read-only");
        Ok(())
    }

    fn assign_by_kernel(&self, source: &Self) -> Result<()> {
        let [source_axes, target_axes] = merged_axes([source, self]);
        let (mut source, mut target) = (source.with_axes(&source_axes, 0)?, self.with_axes(&target_axes, 0)?);
        if source.dtype() == target.dtype() {
            // As integers, one kernel serves each size and NaNs keep their bits.
            let bits = [DType::U8, DType::U16, DType::U32, DType::U64][target.dtype().size().ilog2() as usize];
            (source, target) = (source.bitcast(bits)?, target.bitcast(bits)?);
        }
        let (args, launch) = ([(&source).into(), (&target).into()], Launch::size(target.len()));
        let is_wide = needs_wide_indices(&args, &launch, Options::default().workgroup());
        kernel((source.dtype(), target.dtype(), target.rank() as u8, is_wide))?.launch(self.device(), &args, &launch)
    }
}

/// An element's bytes, and then padding.
pub(super) fn encode(value: Scalar, dtype: DType) -> Result<[u8; 8]> {
    value.to_bits(dtype).map(u64::to_le_bytes).ok_or_else(|| Error::Value(format!("{value} does not fit {dtype}")))
}

fn kernel(signature: Signature) -> Result<Kernel> {
    let kernels = || KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(kernel) = kernels().get(&signature) {
        return Ok(kernel.clone());
    }
    let (from, to, rank, is_wide) = signature;
    let function = wave_compiler::parse_python(&source(rank), "<array copy>", 1)?;
    // A name with no value stands for the intrinsic of that name.
    let globals = vec![Constant::Undefined; function.free_names.len()];
    let closure = Closure { function, globals, defaults: Vec::new(), annotations: Vec::new(), returns: None };
    let arguments = [from, to].map(|element| ArgumentType::Array { element, rank });
    let options =
        Options { bounds_check: false, index_type: if is_wide { Type::I64 } else { Type::I32 }, ..Options::default() };
    let module = Module::compile_program(&Program { functions: vec![closure] }, &arguments, &options)?;
    Ok(kernels().entry(signature).or_insert(module.only_kernel()?.clone()).clone())
}

/// One thread for each element, in the target's row-major order.
fn source(rank: u8) -> String {
    let mut text = String::from("def copy(source, target):\n    i0 = thread_id()\n");
    for axis in (1..rank).rev() {
        text += &format!("    i0, i{axis} = divmod(i0, target.shape[{axis}])\n");
    }
    let index: String = (0..rank).map(|axis| format!("i{axis}, ")).collect();
    text + &format!("    target[({index})] = source[({index})]\n")
}
