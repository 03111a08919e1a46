//! Tile programs to text.

use std::fmt::Write;

use wave_isa::tile::{Body, Extent, Field, Index, Instruction, Program, Span, Value, members};
use wave_isa::{Kernel, Location};

use crate::disassemble::{Printer, Spellings, references};
use crate::literal::{format_element, spell_name};

/// Everything from `.tiles` up to the kernel's `.end`.
pub(crate) fn print(out: &mut Printer, kernel: &Kernel, program: &Program, spellings: &Spellings) {
    out.directive(".tiles".into());
    for axis in &program.axes {
        let extent = match axis.extent {
            Extent::Fixed(extent) => extent.to_string(),
            Extent::Preferred(extent) => format!("prefer {extent}"),
            Extent::Auto => "auto".into(),
            Extent::Whole => "whole".into(),
        };
        out.directive(format!(".axis {}, {}, {extent}", spell_name(&axis.name), name(axis.size)));
    }
    for (directive, is_set) in [(".reproducible", program.reproducible), (".split", program.split)] {
        if is_set {
            out.directive(directive.into());
        }
    }
    for (directive, hint) in [(".waves", program.waves), (".stages", program.stages)] {
        if hint != 0 {
            out.directive(format!("{directive} {hint}"));
        }
    }
    for function in &program.functions {
        out.text.push('\n');
        out.kernel(".function", function);
    }
    out.text.push('\n');
    let names = Names {
        program,
        spellings,
        axes: references(program.axes.iter().map(|axis| &axis.name)),
        functions: references(program.functions.iter().map(|function| &function.name)),
        files: references(kernel.lines.files.iter()),
    };
    names.body(out, &program.body, 1, &mut Some(Location::default()));
}

fn name(value: Value) -> String {
    format!("%{}", value.0)
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// How operands refer to what a program declares.
struct Names<'a> {
    program: &'a Program,
    spellings: &'a Spellings,
    axes: Vec<String>,
    functions: Vec<String>,
    files: Vec<String>,
}

impl Names<'_> {
    fn body(&self, out: &mut Printer, body: &Body, depth: usize, latest: &mut Option<Location>) {
        let indent = "    ".repeat(depth);
        for instruction in &body.code {
            out.line(instruction.location, latest, &self.files);
            out.text += &(indent.clone() + &self.instruction(instruction));
            for (at, inner) in instruction.operation.bodies().iter().enumerate() {
                if at > 0 && *inner == Body::default() {
                    break;
                }
                if !inner.params.is_empty() {
                    let _ = write!(out.text, " ({})", self.definitions(&inner.params));
                }
                out.text += if at == 0 { " {\n" } else { " else {\n" };
                self.body(out, inner, depth + 1, latest);
                let _ = write!(out.text, "{indent}}}");
            }
            out.text.push('\n');
        }
        if !body.yields.is_empty() {
            let _ = writeln!(out.text, "{indent}yield {}", list(body.yields.iter().copied().map(name)));
        }
    }

    fn definitions(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| {
            let ty = self.program.ty(value);
            let axes = list(members(ty.axes).map(|axis| self.axis(axis)));
            format!("{}: {}{}", name(value), ty.element, if ty.axes == 0 { axes } else { format!("[{axes}]") })
        }))
    }

    fn instruction(&self, instruction: &Instruction) -> String {
        let mut head = instruction.operation.head();
        let fields = head.fields().into_iter().filter_map(|field| self.field(instruction, field));
        let operands = list(fields.chain(instruction.args.iter().copied().map(name)));
        let results = self.definitions(&instruction.results) + if instruction.results.is_empty() { "" } else { " = " };
        results + instruction.operation.mnemonic() + if operands.is_empty() { "" } else { " " } + &operands
    }

    fn axis(&self, axis: u8) -> String {
        self.axes[usize::from(axis)].clone()
    }

    fn span(&self, span: Span) -> String {
        format!("{}({})", self.axis(span.axis), list(span.values().map(name)))
    }

    fn field(&self, instruction: &Instruction, field: Field) -> Option<String> {
        Some(match field {
            Field::Bits(bits) => {
                let element = self.program.ty(instruction.results[0]).element;
                format_element(*bits & (u64::MAX >> (64 - element.bits())), element)
            }
            Field::Param(param) => self.spellings.params[usize::from(*param)].clone(),
            Field::Array(array) => self.spellings.arrays[usize::from(*array)].clone(),
            Field::ArrayAxis(axis) => axis.to_string(),
            Field::Axis(axis) => self.axis(*axis),
            Field::Function(function) => self.functions[usize::from(*function)].clone(),
            Field::Message(message) => format!("m{message}"),
            Field::Op(_) => return None,
            Field::Span(span) => self.span(*span),
            Field::View(view) => {
                let indices = list(view.indices.iter().map(|&index| match index {
                    Index::Span(span) => self.span(span),
                    Index::At(value) => name(value),
                }));
                let mask = view.mask.map(|mask| format!(" where {}", name(mask))).unwrap_or_default();
                format!("{}[{indices}]{mask}", self.spellings.arrays[usize::from(view.array)])
            }
        })
    }
}
