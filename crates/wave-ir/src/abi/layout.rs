//! The one block of bytes that a translated kernel takes as its arguments.

use std::collections::BTreeSet;

use wave_isa::launch::{Argument, Arguments, Geometry};
use wave_isa::scalar::read_parameter;
use wave_isa::tile::Operation;
use wave_isa::{Action, Convention, DType, Kind, ParamKind, Storage, ValidKernel};

use super::{flat_memory, report_buffer};
use crate::{ArrayId, Input};

/// What a field of the block holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// The 64-bit device address of an array.
    Address(ArrayId),
    /// An input's register bits.
    Input(Input),
}

/// One field, aligned to its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// What it holds.
    pub source: Source,
    /// Its position in bytes.
    pub offset: usize,
    /// 4 or 8.
    pub size: usize,
    origin: Origin,
}

/// Where a launch keeps a field's value. A first number is the position of a parameter, and a second an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Address(u8),
    Dim(u8, u8),
    Stride(u8, u8),
    Scalar { param: u8, declared: DType, read: DType },
    Size { axis: u8 },
    Register { number: u8 },
    FlatMemory,
    FlatBytes,
    Report,
    ReportTag,
    Zero,
}

impl Origin {
    fn of(kernel: &ValidKernel, source: Source) -> Option<Self> {
        let param = |array: ArrayId| {
            let binds = |kind: &ParamKind| matches!(kind, ParamKind::Array(own) if u32::from(*own) == array.0);
            kernel.params.iter().position(|param| binds(&param.kind)).map(|at| at as u8)
        };
        Some(match source {
            Source::Address(array) if array == flat_memory(kernel) => Self::FlatMemory,
            Source::Address(array) => param(array).map_or(Self::Report, Self::Address),
            Source::Input(Input::Dim(array, axis)) => Self::Dim(param(array)?, axis),
            Source::Input(Input::Stride(array, axis)) => Self::Stride(param(array)?, axis),
            Source::Input(Input::Param(param, read)) => match kernel.params[usize::from(param)].kind {
                ParamKind::Scalar(declared) => Self::Scalar { param, declared, read },
                _ => return None,
            },
            Source::Input(Input::Size(axis)) => Self::Size { axis },
            Source::Input(Input::Register(number)) => Self::Register { number },
            Source::Input(Input::FlatBytes) => Self::FlatBytes,
            Source::Input(Input::ReportTag) => Self::ReportTag,
            Source::Input(_) => return None,
        })
    }
}

/// The fields that a kernel reads. They depend on the kernel alone, not on the variant or the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    fields: Vec<Field>,
    size: usize,
}

impl Layout {
    /// The layout for a kernel.
    pub fn of(kernel: &ValidKernel) -> Self {
        let size_of = |source| match source {
            Source::Address(_) => 8,
            Source::Input(input) => 4 * input.ty(kernel).words() as usize,
        };
        let mut sources: Vec<Source> = sources(kernel).into_iter().collect();
        sources.sort_by_key(|&source| std::cmp::Reverse(size_of(source)));
        let (mut fields, mut offset) = (Vec::new(), 0);
        for source in sources {
            let origin = Origin::of(kernel, source).unwrap_or(Origin::Zero);
            fields.push(Field { source, offset, size: size_of(source), origin });
            offset += size_of(source);
        }
        Self { fields, size: offset.next_multiple_of(8).max(8) }
    }

    /// The fields, by offset, with no gaps.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The size of the block: a multiple of 8, and at least 8.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The field that holds something.
    pub fn find(&self, source: Source) -> Option<&Field> {
        self.fields.iter().find(|field| field.source == source)
    }

    /// Fills the first [`Layout::size`] bytes of `block`, from arguments that have been checked against the kernel's
    /// parameters. `report` is the address of the report buffer, and `tag` how reports are to name this kernel.
    pub fn pack(&self, geometry: &Geometry, arguments: &Arguments, report: u64, tag: u32, block: &mut [u8]) {
        let (named, flat_memory, flat_bytes, registers) = match *arguments {
            Arguments::Named(named) => (named, 0, 0, &[][..]),
            Arguments::Flat { address, bytes, registers } => (&[][..], address, bytes, registers),
        };
        let view = |param: u8| match named.get(usize::from(param)) {
            Some(Argument::Array(view)) => Some(view),
            _ => None,
        };
        for field in &self.fields {
            let bits = match field.origin {
                Origin::Address(param) => view(param).map_or(0, |view| view.address),
                Origin::Dim(param, axis) => view(param).map_or(0, |view| view.shape[usize::from(axis)] as u64),
                Origin::Stride(param, axis) => view(param).map_or(0, |view| view.strides[usize::from(axis)] as u64),
                Origin::Scalar { param, declared, read } => match named.get(usize::from(param)) {
                    Some(&Argument::Scalar(bits)) => read_parameter(bits, declared, read),
                    _ => 0,
                },
                Origin::Size { axis } => geometry.size[usize::from(axis)],
                Origin::Register { number } => registers.get(usize::from(number)).map_or(0, |&value| value.into()),
                Origin::FlatMemory => flat_memory,
                Origin::FlatBytes => flat_bytes,
                Origin::Report => report,
                Origin::ReportTag => tag.into(),
                Origin::Zero => 0,
            };
            // With a constant length, a copy is one store.
            match field.size {
                4 => block[field.offset..][..4].copy_from_slice(&(bits as u32).to_le_bytes()),
                _ => block[field.offset..][..8].copy_from_slice(&bits.to_le_bytes()),
            }
        }
    }
}

fn sources(kernel: &ValidKernel) -> BTreeSet<Source> {
    let (summary, is_flat) = (kernel.summary(), kernel.convention != Convention::Named);
    let mut inputs = Vec::new();
    let mut arrays = Vec::new();
    for instruction in &kernel.code {
        let [_, b, c, ..] = instruction.fields;
        let array = ArrayId(b.into());
        match instruction.op.action() {
            Action::Load | Action::Store | Action::Atomic(_) if kernel.arrays[array.index()].is_argument() => {
                arrays.push(array);
            }
            Action::Dim if kernel.arrays[array.index()].is_argument() => inputs.push(Input::Dim(array, c)),
            Action::Stride => inputs.push(Input::Stride(array, c)),
            Action::Param => inputs.push(Input::Param(b, instruction.stated_type())),
            _ => {}
        }
        for (kind, number) in instruction.operands().filter(|(kind, _)| is_flat && matches!(kind, Kind::Use(_))) {
            inputs.extend(kernel.operand_registers(instruction, kind, number).map(|at| Input::Register(at as u8)));
        }
    }
    if let Some(program) = &kernel.tiles {
        program.body.walk(&mut |instruction| match instruction.operation {
            Operation::Param(at) => inputs.push(Input::Param(at, program.ty(instruction.results[0]).element)),
            Operation::Dim { array, .. } | Operation::Check { array, .. } => arrays.push(ArrayId(array.into())),
            ref other => arrays.extend(other.view().map(|view| ArrayId(view.array.into()))),
        });
        for &array in &arrays {
            if let Storage::Argument { rank } = kernel.arrays[array.index()].storage {
                inputs.extend((0..rank).flat_map(|axis| [Input::Dim(array, axis), Input::Stride(array, axis)]));
            }
        }
    }
    if is_flat {
        arrays.push(flat_memory(kernel));
        inputs.push(Input::FlatBytes);
    }
    if summary.can_fault || summary.prints {
        arrays.push(report_buffer(kernel));
        inputs.push(Input::ReportTag);
    }
    if !summary.cooperates {
        inputs.extend((0..3).map(Input::Size));
    }
    arrays.into_iter().map(Source::Address).chain(inputs.into_iter().map(Source::Input)).collect()
}
