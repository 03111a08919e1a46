//! What surrounds a kernel's code: its entry, registers and arrays.

use wave_ir::ArrayId;
use wave_ir::abi::Source;
use wave_isa::{Storage, Type, limits};
use wave_lower::{Lowered, TensorMap};

use crate::Program;
use crate::printer::{Printer, class, emit};

/// More shared memory than this must be asked for at launch.
const STATIC_SHARED_BYTES: u64 = 48 << 10;

impl Printer<'_> {
    pub fn into_program(mut self, lowered: &Lowered) -> Program {
        let code = std::mem::take(&mut self.body) + &self.cold;
        for (class, prefix, ty) in [Type::Pred, Type::I32, Type::I64].map(class) {
            emit!(self, ".reg .{ty} {prefix}<{}>", self.counts[class].max(1));
        }
        self.statement(".reg .b16 %half, %other_half");
        self.statement(".reg .pred %true, %false");
        self.statement("mov.pred %true, 1; mov.pred %false, 0");
        let (outside, dynamic_shared_bytes) = self.declare_arrays(!lowered.tensor_maps.is_empty());
        if self.variant.dependent_launch {
            self.statement("griddepcontrol.wait");
        }

        let mut threads = match self.function.fixed_workgroup {
            Some([x, y, z]) => format!(".reqntid {x}, {y}, {z}"),
            None => format!(".maxntid {}", limits::WORKGROUP_THREADS),
        };
        threads.extend(lowered.occupancy.map(|workgroups| format!("\n.minnctapersm {workgroups}")));
        let (entry, size, head) = (self.entry, self.layout.size(), self.body);
        let tensors = match lowered.tensor_maps.len() * TensorMap::BYTES {
            0 => String::new(),
            bytes => format!(", .param .align 64 .b8 {entry}$tensors[{bytes}]"),
        };
        let signature = format!(".visible .entry {entry}(.param .align 8 .b8 {entry}$arguments[{size}]{tensors})");
        Program {
            text: format!("\n{outside}{signature}\n{threads}\n{{\n{head}{code}    ret;\n}}\n"),
            entry,
            dynamic_shared_bytes,
            tensor_maps: lowered.tensor_maps.clone(),
        }
    }

    /// Puts each array's address in its base register. Gives the declarations that go outside the entry, and the bytes
    /// of shared memory that the launch provides. TMA's swizzle counts from a multiple of 1024 bytes.
    fn declare_arrays(&mut self, has_tensors: bool) -> (String, u32) {
        let alignment = if has_tensors { 1024 } else { 16 };
        let (function, entry) = (self.function, self.entry.clone());
        let is_shared_view = |at: usize| {
            function.kernel.root(at) != at && matches!(function.kernel.arrays[at].storage, Storage::Shared { .. })
        };
        for (view, root) in function.kernel.aliases().filter(|&(view, _)| is_shared_view(view)) {
            self.is_accessed[root] |= self.is_accessed[view];
        }
        let arrays: Vec<_> =
            (0..).zip(&function.kernel.arrays).filter(|(at, _)| self.is_accessed[*at as usize]).collect();
        let padded = |array: &wave_isa::Array| array.fixed_bytes().max(1).next_multiple_of(alignment);
        let shared = arrays.iter().filter(|(_, array)| matches!(array.storage, Storage::Shared { .. }));
        let shared_bytes: u64 =
            shared.filter(|(at, _)| !is_shared_view(*at as usize)).map(|(_, array)| padded(array)).sum();
        let is_dynamic = shared_bytes > STATIC_SHARED_BYTES || has_tensors;
        let mut outside = if is_dynamic {
            format!(".extern .shared .align {alignment} .b8 {entry}$shared[];\n")
        } else {
            String::new()
        };
        let mut next_shared = 0;
        for (at, array) in arrays {
            let (base, symbol, bytes) = (format!("%base{at}"), format!("{entry}$array{at}"), padded(array));
            let width = if matches!(array.storage, Storage::Shared { .. }) { 32 } else { 64 };
            emit!(self, ".reg .b{width} {base}");
            match &array.storage {
                Storage::Argument { .. } => {
                    let field =
                        self.layout.find(Source::Address(ArrayId(at))).expect("an accessed argument has an address");
                    emit!(self, "ld.param.u64 {base}, [{entry}$arguments+{}]", field.offset);
                    emit!(self, "cvta.to.global.u64 {base}, {base}");
                    continue;
                }
                Storage::Shared { .. } if is_shared_view(at as usize) => {
                    emit!(self, "mov.u32 {base}, %base{}", function.kernel.root(at as usize));
                    continue;
                }
                Storage::Shared { .. } if is_dynamic => {
                    emit!(self, "mov.u32 {base}, {entry}$shared; add.s32 {base}, {base}, {next_shared}");
                    next_shared += bytes;
                    continue;
                }
                Storage::Shared { .. } => emit!(self, ".shared .align 16 .b8 {symbol}[{bytes}]"),
                Storage::Private { .. } => emit!(self, ".local .align 16 .b8 {symbol}[{bytes}]"),
                Storage::Constant { bytes: data } => {
                    let data = data.iter().copied().chain(std::iter::repeat(0)).take(bytes as usize);
                    let data: Vec<String> = data.map(|byte| byte.to_string()).collect();
                    outside += &format!(".global .align 16 .b8 {symbol}[{bytes}] = {{{}}};\n", data.join(", "));
                }
            }
            emit!(self, "mov.u{width} {base}, {symbol}");
        }
        (outside, next_shared as u32)
    }
}
