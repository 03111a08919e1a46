//! Arrays: their declarations, loads, stores and atomics.
//!
//! Arguments of different types may overlap, and shared arrays lie in one block of words, so both are reached through
//! the prelude's `any_` types, which may alias anything.

use wave_ir::abi::Source;
use wave_ir::{ArrayId, Value};
use wave_isa::{Array, AtomicOp, DType, Scope, Storage};

use crate::arithmetic::type_name;
use crate::printer::{Printer, field_name, scope_name};

/// The type of an element in memory. Tables hold bits, since not every float has a literal.
fn stored_type(array: &Array) -> String {
    match array.element {
        _ if matches!(array.storage, Storage::Constant { .. }) => format!("u{}", array.element.bits()),
        DType::F32 => "float".to_owned(),
        DType::F64 => "double".to_owned(),
        element => format!("u{}", element.bits()),
    }
}

/// Whether it is a shared array of whole 16-byte pieces. Those come first in the block, and so share its alignment.
pub(crate) fn is_whole_vectors(array: &Array) -> bool {
    matches!(array.storage, Storage::Shared { len: 1.. }) && array.fixed_bytes().is_multiple_of(16)
}

/// Fills a register from an element of its stored type.
fn extend(element: DType, stored: String) -> String {
    match element {
        DType::Bool => format!("{stored} != 0"),
        DType::I8 | DType::I16 => format!("u32({element}({stored}))"),
        _ => stored,
    }
}

impl Printer<'_> {
    fn space(&self, array: ArrayId) -> &'static str {
        if self.function.array(array).is_argument() { self.syntax.device } else { self.syntax.shared }
    }

    /// The type of a pointer into an argument or a shared array.
    pub fn pointer_type(&self, array: ArrayId) -> String {
        format!("{}any_{}*", self.space(array), stored_type(self.function.array(array)))
    }

    /// Declares the arrays that were accessed. Gives the tables, which go at file scope, and the words of `shared`.
    pub fn declare_arrays(&mut self, entry: &str) -> (String, u64) {
        let (mut tables, mut shared_words) = (String::new(), 0);
        let mut arrays: Vec<_> = (0..).map(ArrayId).zip(&self.function.kernel.arrays).collect();
        let function = self.function;
        let shared_root = |id: ArrayId| {
            Some(function.root(id))
                .filter(|&root| root != id && matches!(function.array(id).storage, Storage::Shared { .. }))
        };
        for (view, root) in arrays.iter().filter_map(|&(id, _)| Some((id, shared_root(id)?))) {
            self.is_accessed[root.index()] |= self.is_accessed[view.index()];
        }
        arrays.sort_by_key(|&(id, array)| (shared_root(id).is_some(), !is_whole_vectors(array)));
        for (id, array) in arrays {
            if !self.is_accessed[id.index()] {
                continue;
            }
            let (name, element) = (field_name(Source::Address(id)), stored_type(array));
            let pointer = self.pointer_type(id);
            let declaration = match &array.storage {
                Storage::Argument { .. } => format!("{pointer} const {name} = arguments.{name};"),
                Storage::Shared { .. } if let Some(root) = shared_root(id) => {
                    format!("{pointer} const {name} = ({pointer}){};", field_name(Source::Address(root)))
                }
                Storage::Shared { .. } => {
                    let start = shared_words;
                    shared_words += array.fixed_bytes().div_ceil(8).max(1);
                    format!("{pointer} const {name} = ({pointer})(shared + {start});")
                }
                // An indeterminate index could pass its bounds check, and then be another.
                Storage::Private { len } => format!("{element} {name}[{}] = {{}};", len.max(&1)),
                Storage::Constant { bytes } => {
                    let table = format!("table{}_{entry}", id.0);
                    tables += &format!("{}{element} {table}[] = {{{}\n}};\n", self.syntax.table, rows(array, bytes));
                    format!("const auto {name} = {table};")
                }
            };
            self.line(declaration);
        }
        (tables, shared_words)
    }

    /// An array's name, and an offset into it as a signed integer.
    fn place(&mut self, array: ArrayId, offset: Value) -> (String, String) {
        self.is_accessed[array.index()] = true;
        let signed = if self.function.ty(offset).is_wide() { "i64" } else { "i32" };
        let index = match self.function.integer(offset) {
            Some(constant @ 0..) => constant.to_string(),
            _ => format!("{signed}({})", self.name(offset)),
        };
        (field_name(Source::Address(array)), index)
    }

    fn element(&mut self, array: ArrayId, offset: Value) -> String {
        let ((name, index), declared) = (self.place(array, offset), self.function.array(array));
        if self.is_fenced && declared.is_argument() && self.syntax.fenced_device != self.syntax.device {
            return format!("(({}any_{}*){name})[{index}]", self.syntax.fenced_device, stored_type(declared));
        }
        format!("{name}[{index}]")
    }

    pub fn load(&mut self, array: ArrayId, offset: Value) -> String {
        let (stored, declared) = (self.element(array, offset), self.function.array(array));
        match declared.storage {
            Storage::Constant { .. } if declared.element.register().is_float() => format!("wave::from_bits({stored})"),
            _ => extend(declared.element, stored),
        }
    }

    pub fn store(&mut self, array: ArrayId, offset: Value, value: &str) -> String {
        match (self.element(array, offset), self.function.array(array).element) {
            (stored, element) if element.size() < 4 => format!("{stored} = u{}({value})", element.bits()),
            (stored, _) => format!("{stored} = {value}"),
        }
    }

    /// The places of the units that hold `count` elements, narrow ones packed into words. They are members of one
    /// aligned struct, from which a compiler can tell that one access will do.
    fn units(&mut self, array: ArrayId, offset: Value, count: usize) -> Vec<String> {
        let ((name, index), declared) = (self.place(array, offset), self.function.array(array));
        let (unit, count) = match count * declared.element.size() {
            _ if declared.element.size() >= 4 => (stored_type(declared), count),
            2 => ("u16".to_owned(), 1),
            bytes => ("u32".to_owned(), bytes / 4),
        };
        let space = if self.is_fenced { self.syntax.fenced_device } else { self.syntax.device };
        (0..count).map(|at| format!("(({space}wave::units<{unit}, {count}>*)({name} + {index}))->at[{at}]")).collect()
    }

    pub fn load_vector(&mut self, array: ArrayId, offset: Value, results: &[Value]) {
        let (element, units) = (self.function.array(array).element, self.units(array, offset, results.len()));
        for (unit, group) in units.iter().zip(results.chunks(results.len() / units.len())) {
            for (at, &result) in (0..).zip(group) {
                let bits = element.bits();
                let stored = if bits < 32 { format!("u{bits}({unit} >> {})", at * bits) } else { unit.clone() };
                let (ty, name) = (type_name(element.register()), self.name(result));
                self.line(format!("const {ty} {name} = {};", extend(element, stored)));
            }
        }
    }

    pub fn store_vector(&mut self, array: ArrayId, offset: Value, values: &[String]) -> String {
        let (bits, units) = (self.function.array(array).element.bits(), self.units(array, offset, values.len()));
        let store = |(unit, group): (&String, &[String])| {
            let field = |(at, value): (u32, _)| format!("u32(u{bits}({value})) << {}", at * bits);
            let word = (0..).zip(group).map(field).collect::<Vec<_>>().join(" | ");
            format!("{unit} = {}", if let [whole] = group { whole } else { &word })
        };
        units.iter().zip(values.chunks(values.len() / units.len())).map(store).collect::<Vec<_>>().join("; ")
    }

    /// An atomic, or with no `op` an atomic load. `args` are the offset and the operands.
    pub fn atomic(&mut self, array: ArrayId, op: Option<AtomicOp>, scope: Scope, args: &[Value]) -> String {
        let ((name, index), declared) = (self.place(array, args[0]), self.function.array(array));
        let (element, space) = (declared.element, self.space(array));
        let scope = scope_name(if declared.is_argument() { scope } else { Scope::Workgroup });
        let function = match op {
            None => "load",
            Some(AtomicOp::Add) => "add",
            Some(AtomicOp::Sub) => unreachable!("lowering turns a subtraction into an addition"),
            Some(AtomicOp::Min) => "min",
            Some(AtomicOp::Max) => "max",
            Some(AtomicOp::And) => "and",
            Some(AtomicOp::Or) => "or",
            Some(AtomicOp::Xor) => "xor",
            Some(AtomicOp::Exchange) => "exchange",
            Some(AtomicOp::Cas) => "cas",
        };
        let operands = |convert: &str| -> String {
            args[1..].iter().map(|&operand| format!(", {}", apply(convert, self.name(operand)))).collect()
        };
        if element.size() == 2 {
            // An argument may start in the middle of a word.
            let skew = if declared.is_argument() { format!("(i64(u64({name}) >> 1) & 1)") } else { "0".to_owned() };
            let place = format!("({space}u32*)({name} - {skew}), {index} + {skew}");
            return extend(element, format!("wave::atomic_{function}_16<{scope}>({place}{})", operands("u16")));
        }
        let (unsigned, stored) = (format!("u{}", element.bits()), stored_type(declared));
        let (ty, inward, outward) = match op {
            Some(AtomicOp::Min | AtomicOp::Max) => (element.name(), element.name(), &unsigned[..]),
            Some(AtomicOp::Add) if element.is_float() => (&stored[..], "", ""),
            _ if element.is_float() => (&unsigned[..], "wave::to_bits", "wave::from_bits"),
            _ => (&unsigned[..], "", ""),
        };
        let call = format!("wave::atomic_{function}<{scope}>(({space}{ty}*){name} + {index}{})", operands(inward));
        apply(outward, call)
    }
}

fn apply(function: &str, argument: String) -> String {
    if function.is_empty() { argument } else { format!("{function}({argument})") }
}

/// A table's elements, eight to a line.
fn rows(array: &Array, bytes: &[u8]) -> String {
    let size = array.element.size();
    let bytes = if bytes.is_empty() { &[0; 8][..size] } else { bytes };
    let element = |(at, bits): (usize, u64)| format!("{}{bits:#x}u,", if at % 8 == 0 { "\n    " } else { " " });
    array.element.elements(bytes).enumerate().map(element).collect()
}
