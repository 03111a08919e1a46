//! Translates a `.wbin` to SPIR-V 1.5 compute shaders, for Vulkan 1.3. It loads no driver.
//!
//! A shader has no descriptors. Its push constants are a [`Header`] and then the kernel's [`Layout`] block, or the
//! address of that block if it does not fit; arrays are buffer device addresses.

mod emit;
mod module;
mod probe;
mod target;
mod vectors;

use std::collections::HashSet;

pub use probe::MatrixProbe;
pub use target::{FloatModes, Fusion, Target};
pub use wave_ir::TranslateError;
use wave_ir::abi::{self, Layout, Variant};
use wave_ir::passes::flatten_exits;
use wave_ir::with_deep_stack;
use wave_isa::{Binary, ValidKernel};

use crate::module::Module;

/// The workgroup of a kernel that declares none, when the launch is not known.
const DEFAULT_WORKGROUP: [u32; 3] = [256, 1, 1];

/// One kernel as a SPIR-V module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// The module, whose entry point is `main`.
    pub words: Vec<u32>,
    /// What must be in device memory at [`Header::tables`].
    pub tables: Vec<u8>,
    /// Whether the pipeline must have full subgroups of the target's wave width.
    pub uses_lanes: bool,
}

/// The start of every shader's push constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// Added to the workgroup's position, so that one launch may take several dispatches.
    pub first_workgroup: [u32; 3],
    /// The workgroups of the whole launch.
    pub grid: [u32; 3],
    /// The address of [`Program::tables`].
    pub tables: u64,
}

impl Header {
    /// Its size, and so the offset of what follows.
    pub const BYTES: usize = 32;

    /// The header as push constants.
    pub fn words(&self) -> [u32; Self::BYTES / 4] {
        let ([x, y, z], [width, height, depth]) = (self.first_workgroup, self.grid);
        [x, y, z, width, height, depth, self.tables as u32, (self.tables >> 32) as u32]
    }
}

/// Translates one kernel for launches of one variant.
pub fn translate(kernel: &ValidKernel, target: &Target, variant: &Variant) -> Result<Program, TranslateError> {
    let mut module = Module::new();
    let entry = add_kernel(&mut module, kernel, "main", target, variant)?;
    Ok(Program { words: module.finish(), tables: entry.tables, uses_lanes: entry.uses_lanes })
}

/// Translates every kernel of a binary into one module that needs no tables. Each entry point has its kernel's name,
/// and its declared workgroup size or else 256 threads.
pub fn translate_module(binary: &Binary, target: &Target) -> Result<Vec<u32>, TranslateError> {
    if binary.kernels().is_empty() {
        return Err(TranslateError {
            kernel: String::new(),
            cause: "a SPIR-V module needs at least one kernel".into(),
        });
    }
    let (mut module, mut names) = (Module::new(), HashSet::new());
    let target = Target { tables_in_memory: false, ..*target };
    for (position, kernel) in binary.kernels().iter().enumerate() {
        let mut name = wave_ir::abi::plain_name(&kernel.name);
        if name.is_empty() || !names.insert(name.clone()) {
            name = format!("{name}.{position}");
        }
        add_kernel(&mut module, kernel, &name, &target, &Variant::general(kernel))?;
    }
    Ok(module.finish())
}

fn add_kernel(
    module: &mut Module,
    kernel: &ValidKernel,
    name: &str,
    target: &Target,
    variant: &Variant,
) -> Result<emit::Entry, TranslateError> {
    target.admit(kernel).map_err(|cause| TranslateError::new(kernel, cause))?;
    let workgroup = variant.workgroup.or(kernel.declared_workgroup()).unwrap_or(DEFAULT_WORKGROUP);
    let variant = Variant { workgroup: Some(workgroup), ..*variant };
    let lowering = target::Lowering::new(target, kernel);
    with_deep_stack(|| {
        let lowered = vectors::equalise(wave_lower::lower(kernel, &lowering, None, &variant)?.function);
        let function = flatten_exits(&lowered, |_| true);
        let shape = emit::Shape {
            workgroup: lowered.fixed_workgroup.unwrap_or(workgroup),
            uses_lanes: lowering.uses_lanes,
            disjoint: variant.disjoint,
            headroom: variant.headroom,
            report: abi::report_buffer(kernel),
        };
        emit::entry(module, name, &function, &Layout::of(kernel), target, shape)
            .map_err(|cause| TranslateError::new(kernel, cause))
    })
}
