//! A function as text, for people to read. `tests/ir/parse.rs` reads it back.
//!
//! Values and loops are numbered as they appear, so the text does not depend on how the function was built. It leaves
//! out origins, and what specialising has learnt about extents and alignment.

use std::fmt::{self, Debug, Display, Formatter};

use rustc_hash::FxHashMap;
use wave_isa::{ParamKind, Piece, Storage, Type};

use crate::abi::plain_name;
use crate::{ArrayId, Block, Exit, Function, Input, Inst, Operation, Value};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let printer = Printer::of(self);
        writeln!(f, "kernel {} {{", plain_name(&self.kernel.name))?;
        printer.write_declarations(f)?;
        printer.write_block(f, Block::ENTRY, 1)?;
        writeln!(f, "}}")
    }
}

/// The names that a function's text gives to its parts.
pub(crate) struct Printer<'a> {
    function: &'a Function,
    values: FxHashMap<Value, usize>,
    loops: FxHashMap<Block, usize>,
    arrays: Vec<String>,
    params: Vec<String>,
}

/// `@name` for each name, with its position after it if an earlier one is the same.
fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut spelt = Vec::new();
    for name in names {
        let name = format!("@{}", plain_name(name));
        spelt.push(if spelt.contains(&name) { format!("{name}.{}", spelt.len()) } else { name });
    }
    spelt
}

fn word(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn constant(ty: Type, bits: u64) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty {
        Type::Pred => (bits != 0).to_string(),
        Type::I32 => (bits as i32).to_string(),
        Type::I64 => format!("{}i64", bits as i64),
        Type::F32 if single.is_nan() => format!("nan32.{bits:x}"),
        Type::F64 if double.is_nan() => format!("nan64.{bits:x}"),
        Type::F32 => format!("{single:?}"),
        Type::F64 => format!("{double:?}f64"),
    }
}

impl<'a> Printer<'a> {
    pub fn of(function: &'a Function) -> Self {
        let arrays = distinct(function.kernel.arrays.iter().map(|array| &array.name));
        let params = distinct(function.kernel.params.iter().map(|param| &param.name));
        let mut printer = Self { function, values: FxHashMap::default(), loops: FxHashMap::default(), arrays, params };
        printer.number(Block::ENTRY);
        printer
    }

    fn number(&mut self, block: Block) {
        let function = self.function;
        self.number_values(&function[block].params);
        for inst in &function[block].insts {
            self.number_values(&inst.results);
            if let Operation::Loop(body) = inst.operation {
                self.loops.insert(body, self.loops.len());
            }
            inst.operation.blocks().for_each(|inner| self.number(inner));
        }
    }

    fn number_values(&mut self, values: &[Value]) {
        for &value in values {
            self.values.insert(value, self.values.len());
        }
    }

    /// Only a broken function has a value or a loop with no number.
    pub fn value(&self, value: Value) -> String {
        match self.function.constant(value) {
            Some(bits) => constant(self.function.ty(value), bits),
            None => self.values.get(&value).map_or("v?".into(), |number| format!("v{number}")),
        }
    }

    fn label(&self, body: Block) -> String {
        self.loops.get(&body).map_or("b?".into(), |number| format!("b{number}"))
    }

    fn typed(&self, value: Value) -> String {
        format!("{}: {}", self.value(value), self.function.ty(value))
    }

    /// A name, then what it acts on, then values.
    fn phrase(&self, name: &str, subject: Option<&String>, values: &[Value]) -> String {
        let operands = subject.cloned().into_iter().chain(values.iter().map(|&value| self.value(value)));
        format!("{name} {}", list(operands)).trim_end().to_owned()
    }

    /// An operation's name, and the array or the parameter that it acts on.
    fn operation(&self, operation: Operation) -> (String, Option<&String>) {
        let on = |array: ArrayId| self.arrays.get(array.index());
        match operation {
            Operation::Pure(op) => (op.mnemonic().into(), None),
            Operation::Call(op) => (format!("call.{}", op.mnemonic()), None),
            Operation::Input(input) => match input {
                Input::Special(register) => (register.name().into(), None),
                Input::GlobalId(axis) => (format!("global_id.{axis}"), None),
                Input::Param(param, dtype) => (format!("param.{dtype}"), self.params.get(usize::from(param))),
                Input::Dim(array, axis) => (format!("dim.{axis}"), on(array)),
                Input::Stride(array, axis) => (format!("stride.{axis}"), on(array)),
                Input::Size(axis) => (format!("size.{axis}"), None),
                Input::Register(register) => (format!("register.{register}"), None),
                Input::FlatBytes => ("flat_bytes".into(), None),
                Input::ReportTag => ("report_tag".into(), None),
            },
            Operation::Load(array) => ("load".into(), on(array)),
            Operation::AtomicLoad(array, scope) => (format!("atomic_load.{scope}"), on(array)),
            Operation::Store(array) => ("store".into(), on(array)),
            Operation::LoadVector { array, count } => (format!("load_vector.{count}"), on(array)),
            Operation::StoreVector { array, count } => (format!("store_vector.{count}"), on(array)),
            Operation::Atomic(array, op, scope) => (format!("atomic.{}.{scope}", word(op)), on(array)),
            Operation::Check { array, axis, index } => (format!("check.{axis}.{index}"), on(array)),
            Operation::Assert(message) => (format!("assert.{message}"), None),
            Operation::Print(message) => (format!("print.{message}"), None),
            Operation::Shuffle(kind) => (format!("shuffle.{}", word(kind)), None),
            Operation::RawShuffle(kind) => (format!("raw_shuffle.{}", word(kind)), None),
            Operation::RawBallot => ("raw_ballot".into(), None),
            Operation::Reduce(op, dtype) => (format!("reduce.{}.{dtype}", word(op)), None),
            Operation::Scan(dtype) => (format!("scan.{dtype}"), None),
            Operation::DivergentBarrier => ("divergent_barrier".into(), None),
            Operation::WaveBarrier => ("wave_barrier".into(), None),
            Operation::Fence(order, scope) => (format!("fence.{}.{scope}", word(order)), None),
            Operation::If { .. } => ("if".into(), None),
            other => (word(other), None),
        }
    }

    /// An instruction without the blocks that it holds.
    pub fn headline(&self, inst: &Inst) -> String {
        let text = if let Operation::Loop(body) = inst.operation {
            let data = &self.function[body];
            let start = |(&param, &first)| format!("{} = {}", self.typed(param), self.value(first));
            let params = list(data.params.iter().zip(&inst.args).map(start));
            let params = if params.is_empty() { params } else { format!("({params})") };
            format!("{} {}{params}", if data.repeats { "loop" } else { "scope" }, self.label(body))
        } else {
            let (name, subject) = self.operation(inst.operation);
            self.phrase(&name, subject, &inst.args)
        };
        let results = list(inst.results.iter().map(|&result| self.typed(result)));
        if results.is_empty() { text } else { format!("{results} = {text}") }
    }

    pub fn exit(&self, exit: &Exit) -> String {
        let name = match exit {
            Exit::Yield(_) => "yield",
            Exit::Break(..) => "break",
            Exit::Continue(..) => "continue",
            Exit::Halt => "halt",
            Exit::Unreachable => "unreachable",
        };
        self.phrase(name, exit.target().map(|body| self.label(body)).as_ref(), exit.values())
    }

    fn write_declarations(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let kernel = &self.function.kernel;
        if kernel.index_type != Type::I32 {
            writeln!(f, "  index_type {}", kernel.index_type)?;
        }
        if let Some([x, y, z]) = self.function.fixed_workgroup {
            writeln!(f, "  workgroup {x}, {y}, {z}")?;
        }
        for (array, name) in kernel.arrays.iter().zip(&self.arrays) {
            let element = array.element;
            let (storage, size) = match &array.storage {
                Storage::Argument { rank } => ("array", list(vec![":".into(); usize::from(*rank)])),
                Storage::Shared { len } => ("shared", len.to_string()),
                Storage::Private { len } => ("private", len.to_string()),
                Storage::Constant { bytes } => (
                    "table",
                    list(element.elements(bytes).map(|bits| constant(element.register(), element.extend(bits)))),
                ),
            };
            writeln!(f, "  {storage} {name}: {element}[{size}]")?;
        }
        for (view, root) in kernel.aliases() {
            writeln!(f, "  view {}: {}", self.arrays[view], self.arrays[root])?;
        }
        for (param, name) in kernel.params.iter().zip(&self.params) {
            if let ParamKind::Scalar(dtype) = param.kind {
                writeln!(f, "  scalar {name}: {dtype}")?;
            }
        }
        for message in &kernel.messages {
            let pieces = message.pieces.iter().map(|piece| match piece {
                Piece::Text(text) => format!("{text:?}"),
                Piece::Value { dtype, format } if format.is_empty() => dtype.to_string(),
                Piece::Value { dtype, format } => format!("{dtype} as {format:?}"),
            });
            writeln!(f, "  message {}", list(pieces))?;
        }
        Ok(())
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: Block, depth: usize) -> fmt::Result {
        let (data, indent, falls_out) = (&self.function[block], "  ".repeat(depth), Exit::Yield(Default::default()));
        for inst in &data.insts {
            write!(f, "{indent}{}", self.headline(inst))?;
            for (position, inner) in inst.operation.blocks().enumerate() {
                if position == 0 || !self.function[inner].insts.is_empty() || self.function[inner].exit != falls_out {
                    writeln!(f, "{} {{", if position == 0 { "" } else { " else" })?;
                    self.write_block(f, inner, depth + 1)?;
                    write!(f, "{indent}}}")?;
                }
            }
            writeln!(f)?;
        }
        if data.exit == falls_out { Ok(()) } else { writeln!(f, "{indent}{}", self.exit(&data.exit)) }
    }
}
