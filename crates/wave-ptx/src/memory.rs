//! Loads, stores and atomics.

use wave_ir::abi::Variant;
use wave_ir::{ArrayId, Inst, Operation, Value};
use wave_isa::{AtomicOp, DType, Op, Scope, Storage, Type};

use crate::printer::{Printer, emit};

pub(crate) fn scope(scope: Scope) -> &'static str {
    match scope {
        Scope::Wave | Scope::Workgroup => "cta",
        Scope::Device => "gpu",
        Scope::System => "sys",
    }
}

/// The PTX type that extends an element to its register as the instruction set does.
pub(crate) fn typed(dtype: DType) -> String {
    let letter = match dtype {
        DType::F32 | DType::F64 => 'f',
        _ if dtype.is_signed() => 's',
        _ => 'u',
    };
    format!("{letter}{}", dtype.bits())
}

impl Printer<'_> {
    /// The state space of an array, and the address of one of its elements.
    pub fn address(&mut self, array: ArrayId, offset: Value) -> (&'static str, String) {
        self.is_accessed[array.index()] = true;
        let (function, base) = (self.function, format!("%base{}", array.0));
        let (size, storage) = (function.array(array).element.size() as i64, &function.array(array).storage);
        let space = match storage {
            Storage::Shared { .. } => "shared",
            Storage::Private { .. } => "local",
            _ => "global",
        };
        let is_small = |constant: &i64| constant.unsigned_abs() <= Variant::HEADROOM as u64;
        if let Some(constant) = function.integer(offset).filter(is_small) {
            return (space, format!("[{base}+{}]", constant * size));
        }
        let (rest, constant) = function.split_offset(array, offset, self.variant.headroom);
        let address = self.temporary(if space == "shared" { Type::I32 } else { Type::I64 });
        if space == "shared" {
            // These addresses wrap as offsets do, so a constant factor can join the element's size.
            let factor = |args: &[Value]| Some((args[0], function.integer(args[1])?));
            let (rest, factor) =
                function.defined_by(rest, Operation::Pure(Op::Imul)).and_then(factor).unwrap_or((rest, 1));
            emit!(self, "mad.lo.s32 {address}, {}, {}, {base}", self.name(rest), (size * factor) as i32);
        } else {
            // ptxas makes one instruction of this pair, and two of a `mad.wide`.
            let multiply = if function.ty(rest).is_wide() { "mul.lo.s64" } else { "mul.wide.s32" };
            let bytes = self.temporary(Type::I64);
            emit!(self, "{multiply} {bytes}, {}, {size}", self.name(rest));
            emit!(self, "add.s64 {address}, {base}, {bytes}");
        }
        (space, format!("[{address}+{}]", constant * size))
    }

    /// Whether loads from an array may go through the read-only cache.
    pub fn is_cached(&self, array: ArrayId) -> bool {
        let declared = self.function.array(array);
        matches!(declared.storage, Storage::Constant { .. })
            || declared.is_argument() && self.is_unchanging[self.function.root(array).index()]
    }

    /// `guard` goes before each instruction that writes the result.
    pub fn load(&mut self, inst: &Inst, array: ArrayId, atomic: Option<Scope>, guard: &str) {
        let ((space, address), declared) = (self.address(array, inst.args[0]), self.function.array(array));
        let form = match atomic {
            Some(within) => format!("relaxed.{}.{space}", scope(within)),
            None if self.is_cached(array) => format!("{space}.nc"),
            None => space.to_owned(),
        };
        let result = self.name(inst.results[0]);
        emit!(self, "{guard}ld.{form}.{} {result}, {address}", typed(declared.element));
        if declared.element == DType::Bool {
            emit!(self, "{guard}min.u32 {result}, {result}, 1");
        }
    }

    pub fn store(&mut self, inst: &Inst, array: ArrayId) {
        let ((space, address), element) = (self.address(array, inst.args[0]), self.function.array(array).element);
        emit!(self, "st.{space}.{} {address}, {}", typed(element), self.name(inst.args[1]));
    }

    pub fn atomic(&mut self, inst: &Inst, array: ArrayId, op: AtomicOp, within: Scope) {
        let ((space, address), element) = (self.address(array, inst.args[0]), self.function.array(array).element);
        let place = format!("relaxed.{}.{space}", if space == "shared" { "cta" } else { scope(within) });
        let (result, untyped) = (self.name(inst.results[0]), format!("b{}", element.bits()));
        let (name, ty) = match op {
            AtomicOp::Add | AtomicOp::Sub => ("add", typed(element).replace('s', "u")),
            AtomicOp::Min => ("min", typed(element)),
            AtomicOp::Max => ("max", typed(element)),
            AtomicOp::And => ("and", untyped),
            AtomicOp::Or => ("or", untyped),
            AtomicOp::Xor => ("xor", untyped),
            AtomicOp::Exchange => ("exch", untyped),
            AtomicOp::Cas => ("cas", untyped),
        };
        let spell = |&value: &Value| if ty.starts_with('b') { self.bits(value) } else { self.name(value) };
        let operands: Vec<String> = inst.args[1..].iter().map(spell).collect();
        if element.size() == 2 {
            emit!(self, "cvt.u16.u32 %half, {}; cvt.u16.u32 %other_half, {}", operands[0], operands[1]);
            emit!(self, "atom.{place}.cas.b16 %half, {address}, %half, %other_half");
            emit!(self, "cvt.u32.{} {result}, %half", typed(element));
        } else if self.is_used[inst.results[0].index()] || matches!(op, AtomicOp::Exchange | AtomicOp::Cas) {
            emit!(self, "atom.{place}.{name}.{ty} {result}, {address}, {}", operands.join(", "));
        } else {
            emit!(self, "red.{place}.{name}.{ty} {address}, {}", operands[0]);
        }
    }
}
