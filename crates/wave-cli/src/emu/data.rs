//! What goes into a launch of `wave-emu`, and what is shown of it afterwards.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use wave_isa::launch::Geometry;
use wave_isa::scalar::{decode_float, encode_float};
use wave_isa::{Convention, DType, Kernel, ParamKind, Storage, Type, ValidKernel};
use wave_sdk::{Arg, Device, Launch, Layout};

use super::flags::{Arguments, Fill, number};
use crate::Outcome;
use crate::files::{Output, read_bytes};
use crate::job::{Inputs, Job, Placed, Value, allocate, fill};

const DEFAULT_WORKGROUP: [u64; 3] = [32, 1, 1];
const DEFAULT_FLAT_BYTES: u64 = 1 << 20;
/// All that a flat kernel can address, and the most for one array.
const MOST_BYTES: u64 = 1 << 32;
const HEX_ROW: usize = 16;

/// Something to show after the launch. It is checked before, so that a mistake does not waste a run.
pub enum Report<'a> {
    Values(DType, Range<usize>),
    /// Floats as the original prints them, with a point even in a whole number.
    FlatFloats(DType, Range<usize>),
    Hex(Range<usize>),
    Save(&'a Path, Range<usize>),
}

impl Report<'_> {
    pub fn show(&self, memory: &[u8], input: &Path, out: &mut Output) -> Outcome {
        match self {
            &Self::Values(dtype, ref range) => {
                for bits in dtype.elements(&memory[range.clone()]) {
                    match dtype {
                        DType::F64 => writeln!(out, "{}", decode_float(bits, dtype))?,
                        _ if dtype.is_float() => writeln!(out, "{}", decode_float(bits, dtype) as f32)?,
                        _ => writeln!(out, "{}", wave_asm::format_element(bits, dtype))?,
                    }
                }
            }
            &Self::FlatFloats(dtype, ref range) => {
                for bits in dtype.elements(&memory[range.clone()]) {
                    writeln!(out, "{:?}", decode_float(bits, dtype) as f32)?;
                }
            }
            Self::Hex(range) => {
                for (row, bytes) in memory[range.clone()].chunks(HEX_ROW).enumerate() {
                    write!(out, "{:08x}:", range.start + row * HEX_ROW)?;
                    bytes.iter().try_for_each(|byte| write!(out, " {byte:02x}"))?;
                    writeln!(out)?;
                }
            }
            Self::Save(path, range) => out.deliver(&memory[range.clone()], Some(path), input)?,
        }
        Ok(())
    }
}

fn iota(dtype: DType, scale: f64) -> impl Iterator<Item = u64> {
    (0u64..).map(move |at| at as f64 * scale).map(move |value| match dtype {
        DType::Bool => (value != 0.0).into(),
        _ if dtype.is_float() => encode_float(value, dtype),
        _ => value as i128 as u64,
    })
}

impl Arguments {
    pub fn prepare(&self, kernel: &wave_sdk::Kernel, device: &Device) -> Outcome<(Job, Vec<Report<'_>>)> {
        let (mut job, reports) = self.inputs(kernel.code())?;
        job.launch = self.launch(kernel.code(), job.largest());
        let geometry = kernel.geometry(device, &job.launch, &job.arguments(), job.largest())?;
        job.geometry = kernel.code().tiles.is_none().then(|| geometry.unwrap_or(Geometry::whole([0; 3], [1; 3])));
        Ok((job, reports))
    }

    fn inputs(&self, kernel: &ValidKernel) -> Outcome<(Job, Vec<Report<'_>>)> {
        let flat_flags = [&self.dump_u32, &self.dump_f32, &self.dump_f16, &self.dump_bf16, &self.dump_memory];
        let for_flat = flat_flags.iter().any(|flags| !flags.is_empty())
            || self.set_reg.len() + self.fill_zero.len() + self.fill_iota.len() + self.arg.len() > 0
            || self.device_memory.is_some()
            || self.local_memory.is_some();
        let for_named = self.param.len() + self.dump.len() + self.save.len() > 0;
        let name = &kernel.name;
        match kernel.convention {
            Convention::Named if for_flat => Err(format!(
                "kernel {name:?} has parameters ({}) and no flat memory: use --param and --dump",
                names(kernel)
            )
            .into()),
            Convention::Named => self.prepare_named(kernel),
            Convention::Flat { .. } if for_named => {
                Err(format!("kernel {name:?} has flat memory and no parameters: use --set-reg and --dump-f32").into())
            }
            Convention::Flat { .. } => self.prepare_flat(),
        }
    }

    /// The runtime's rules, with this command's defaults: one workgroup if no array says more, and narrow ones for
    /// a kernel that declares none and is flat or can tell.
    fn launch(&self, code: &ValidKernel, largest: Option<u64>) -> Launch<'static> {
        let widened = |extents: [u32; 3]| extents.map(u64::from);
        let (grid, workgroup) = (self.grid.map(widened), self.workgroup.map(widened));
        let mut launch = Launch { size: self.size, grid, workgroup, ..Launch::default() };
        if code.tiles.is_some() {
            return launch;
        }
        let is_narrow = code.convention != Convention::Named || code.summary().sees_workgroups;
        launch.workgroup =
            workgroup.or((is_narrow && code.declared_workgroup().is_none()).then_some(DEFAULT_WORKGROUP));
        launch.grid = grid.or((self.size.is_none() && largest.is_none()).then_some([1; 3]));
        launch
    }

    fn prepare_flat(&self) -> Outcome<(Job, Vec<Report<'_>>)> {
        let total = self.device_memory.unwrap_or(DEFAULT_FLAT_BYTES);
        if total > MOST_BYTES {
            return Err(format!("--device-memory may be at most {MOST_BYTES}, as addresses have 32 bits").into());
        }
        let mut memory = Vec::new();
        allocate(&mut memory, total as usize)?;
        let range = |flag: &str, offset: usize, count: usize, size: usize| {
            let end = offset.saturating_add(count.saturating_mul(size));
            let outside = || format!("{flag} reaches byte {end}, and --device-memory is {total}");
            (end as u64 <= total).then_some(offset..end).ok_or_else(outside)
        };
        for (flag, fills) in [("--fill-zero", &self.fill_zero), ("--fill-iota", &self.fill_iota)] {
            for &Fill { offset, dtype, count, scale } in fills {
                fill(&mut memory[range(flag, offset, count, dtype.size())?], dtype.size(), iota(dtype, scale));
            }
        }
        for (offset, path) in &self.arg {
            let bytes = read_bytes(path, total as usize)?;
            memory[range("--arg", *offset, bytes.len(), 1)?].copy_from_slice(&bytes);
        }
        let mut registers = Vec::new();
        for &(register, value) in &self.set_reg {
            registers.resize(registers.len().max(usize::from(register) + 1), 0);
            registers[usize::from(register)] = value;
        }

        let mut reports = Vec::new();
        let typed = [
            (DType::U32, &self.dump_u32),
            (DType::F32, &self.dump_f32),
            (DType::F16, &self.dump_f16),
            (DType::BF16, &self.dump_bf16),
        ];
        for (dtype, dumps) in typed {
            for &(offset, count) in dumps {
                let report = if dtype.is_float() { Report::FlatFloats } else { Report::Values };
                reports.push(report(dtype, range(&format!("--dump-{dtype}"), offset, count, dtype.size())?));
            }
        }
        for &(start, end) in &self.dump_memory {
            let count = end.checked_sub(start).ok_or("--dump-memory ends before it starts")?;
            reports.push(Report::Hex(range("--dump-memory", start, count, 1)?));
        }
        Ok((Job { geometry: None, launch: Launch::default(), memory, inputs: Inputs::Flat(registers) }, reports))
    }

    fn prepare_named(&self, kernel: &ValidKernel) -> Outcome<(Job, Vec<Report<'_>>)> {
        let position = |name: &str| {
            let found = kernel.given_params().iter().position(|param| param.name == name);
            found.ok_or_else(|| {
                format!("kernel {:?} has no parameter {name:?}; it has ({})", kernel.name, names(kernel))
            })
        };
        let mut texts = vec![None; kernel.given_params().len()];
        for (name, text) in &self.param {
            if texts[position(name)?].replace(text.as_str()).is_some() {
                return Err(format!("parameter {name:?} is given twice").into());
            }
        }
        let (mut memory, mut values) = (Vec::new(), Vec::new());
        for (param, text) in kernel.params.iter().zip(texts) {
            let value = value(kernel, &param.kind, text, &mut memory);
            values.push(value.map_err(|cause| format!("parameter {:?}: {cause}", param.name))?);
        }

        let stored = |name: &str| match values[position(name)?] {
            Value::Array(Placed { start, layout, .. }) => Ok((layout.dtype(), start..start + layout.packed_bytes())),
            _ => Err(format!("parameter {name:?} is not an array")),
        };
        let dumps = self.dump.iter().map(|name| stored(name).map(|(dtype, range)| Report::Values(dtype, range)));
        let saves =
            self.save.iter().map(|(name, path)| stored(name).map(|(_, range)| Report::Save(path.as_ref(), range)));
        let reports = dumps.chain(saves).collect::<Result<_, _>>()?;
        Ok((Job { geometry: None, launch: Launch::default(), memory, inputs: Inputs::Named(values) }, reports))
    }
}

fn names(kernel: &Kernel) -> String {
    kernel.given_params().iter().map(|param| param.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn value(kernel: &Kernel, kind: &ParamKind, text: Option<&str>, memory: &mut Vec<u8>) -> Outcome<Value> {
    match (kind, text) {
        (ParamKind::Fixed(fixed), Some(text)) if !Arg::Text(text.into()).is_written(fixed) => {
            Err(format!("it was compiled in as {fixed}").into())
        }
        (ParamKind::Fixed(_), _) => Ok(Value::Fixed),
        (_, None) => Err("it is missing; give it with --param NAME=VALUE".into()),
        (&ParamKind::Scalar(dtype), Some(text)) => Ok(Value::Scalar(dtype, wave_asm::parse_element(text, dtype)?)),
        (&ParamKind::Array(array), Some(text)) => {
            let declared = &kernel.arrays[usize::from(array)];
            let rank = if let Storage::Argument { rank } = declared.storage { rank.into() } else { 0 };
            let placed = place(text, declared.element, rank, memory)?;
            if kernel.index_type == Type::I32 && placed.layout.needs_wide_indices() {
                return Err("it is too large for a kernel with i32 indices".into());
            }
            Ok(Value::Array(placed))
        }
    }
}

fn shape(text: &str) -> Result<Vec<usize>, String> {
    text.split('x').filter(|_| !text.is_empty()).map(number).collect()
}

/// Puts the array that a `--param` describes into the memory.
fn place(text: &str, dtype: DType, rank: usize, memory: &mut Vec<u8>) -> Outcome<Placed> {
    let size = dtype.size();
    let (stated_shape, contents) = match text.split_once(':') {
        Some(("zeros" | "iota", extents)) => (Some(shape(extents)?), None),
        Some(("file", rest)) => {
            let with_shape = rest.rsplit_once(':').and_then(|(path, extents)| Some((path, Some(shape(extents).ok()?))));
            let (path, extents) = with_shape.unwrap_or((rest, None));
            (extents, Some(read_bytes(path.as_ref(), MOST_BYTES as usize)?))
        }
        _ => {
            let (list, extents) = text.split_once(':').map_or((text, None), |(list, extents)| (list, Some(extents)));
            let mut bytes = Vec::new();
            for item in list.split(',').filter(|_| !list.is_empty()) {
                bytes.extend(&wave_asm::parse_element(item.trim(), dtype)?.to_le_bytes()[..size]);
            }
            (extents.map(shape).transpose()?, Some(bytes))
        }
    };
    let count = contents.as_ref().map_or(0, |bytes| bytes.len() / size);
    let shape = stated_shape.unwrap_or_else(|| vec![count; rank.min(1)]);
    if shape.len() != rank {
        return Err(format!("it has {rank} axes, so it needs a shape of {rank} numbers, as in zeros:4x8").into());
    }
    let layout = Layout::contiguous(dtype, &shape)?;
    let needed = layout.packed_bytes();
    if needed as u64 > MOST_BYTES {
        return Err(format!("an array here may take at most {MOST_BYTES} bytes").into());
    }
    if let Some(given) = contents.as_ref().map(Vec::len).filter(|&given| given != needed) {
        return Err(format!("shape {shape:?} of {dtype} takes {needed} bytes, and {given} are given").into());
    }
    let start = allocate(memory, needed)?;
    match contents {
        Some(bytes) => memory[start..].copy_from_slice(&bytes),
        None if text.starts_with("iota") => fill(&mut memory[start..], size, iota(dtype, 1.0)),
        None => {}
    }
    Ok(Placed { start, origin: start, layout })
}
