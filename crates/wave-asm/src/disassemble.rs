//! Binaries to text that assembles to the same bytes.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use wave_isa::codec::{byte_offsets, encode_instruction};
use wave_isa::{
    Action, Array, Binary, Convention, DType, Instruction, Kernel, Kind, LineTable, Location, Op, ParamKind, Piece,
    Role, Scope, Special, Storage, Type, ValidKernel, Version,
};

use crate::directive::spell_capabilities;
use crate::instruction::is_predicate;
use crate::literal::{format_element, quote, spell_name};

/// What a disassembly shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Adds each instruction's byte offset, as a comment: in the file for version 1, in its kernel for version 2.
    pub offsets: bool,
    /// Adds each instruction's words, as a comment.
    pub raw: bool,
    /// Leaves out the directives, without which the text does not assemble.
    pub no_directives: bool,
}

const COMMENT_COLUMN: usize = 44;
const ELEMENTS_PER_LINE: usize = 8;
/// Deeper code is indented no further.
const DEEPEST_INDENT: usize = 16;
/// An operand gives a longer name by its position, so that the text stays in proportion to the binary.
const LONGEST_OPERAND: usize = 64;

/// The text of a binary.
pub fn disassemble(binary: &Binary, options: &Options) -> String {
    let mut printer = Printer { text: String::new(), options, version: binary.version(), code_before: 0 };
    if binary.version() == Version::V2 || binary.kernels().is_empty() {
        printer.directive(format!(".version {}", binary.version() as u8));
    }
    for kernel in binary.kernels() {
        if !printer.text.is_empty() {
            printer.text.push('\n');
        }
        printer.kernel(".kernel", kernel);
    }
    printer.text
}

/// The text of the instruction at this position.
pub fn disassemble_instruction(kernel: &ValidKernel, position: usize) -> String {
    Spellings::of(kernel).instruction(&kernel.code[position])
}

/// How operands refer to what a kernel declares.
pub(crate) struct Spellings {
    pub arrays: Vec<String>,
    pub params: Vec<String>,
}

/// Each name, or its position where the name would not do.
pub(crate) fn references<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let mut uses: HashMap<&String, usize> = HashMap::new();
    names.clone().for_each(|name| *uses.entry(name).or_default() += 1);
    let will_do = |name: &String| uses[name] == 1 && name.len() <= LONGEST_OPERAND;
    names.enumerate().map(|(at, name)| if will_do(name) { spell_name(name) } else { at.to_string() }).collect()
}

impl Spellings {
    fn of(kernel: &Kernel) -> Self {
        Self {
            arrays: references(kernel.arrays.iter().map(|array| &array.name)),
            params: references(kernel.params.iter().map(|param| &param.name)),
        }
    }

    fn instruction(&self, instruction: &Instruction) -> String {
        let guard =
            instruction.guard.map(|guard| format!("@{}p{} ", if guard.when { "" } else { "!" }, guard.predicate));
        let mut text = guard.unwrap_or_default() + instruction.op.mnemonic();
        let shown = instruction.operands().filter(|&operand| operand != (Kind::OptionalDef, 0));
        for (at, (kind, number)) in shown.enumerate() {
            text += if at == 0 { " " } else { ", " };
            text += &self.operand(kind, number);
        }
        text
    }

    fn operand(&self, kind: Kind, number: u32) -> String {
        let position = number as usize;
        match kind {
            _ if is_predicate(kind) => format!("p{number}"),
            Kind::Def(_) | Kind::OptionalDef | Kind::Use(_) | Kind::Tile => format!("r{number}"),
            Kind::Special => Special::ALL[position].to_string(),
            Kind::Scope => format!(".{}", Scope::ALL[position]),
            Kind::Immediate if is_small(number) => (number as i32).to_string(),
            Kind::Immediate => format!("{number:#010X}"),
            Kind::Label => format!("sub_{number}"),
            Kind::Array => self.arrays[position].clone(),
            Kind::Param => self.params[position].clone(),
            Kind::Axis | Kind::SpillSlot => number.to_string(),
            Kind::DType => DType::ALL[position].to_string(),
            Kind::Message => format!("m{number}"),
        }
    }
}

fn is_small(immediate: u32) -> bool {
    (immediate as i32).unsigned_abs() <= 1 << 20
}

fn array_type(array: &Array) -> String {
    let element = array.element;
    match &array.storage {
        Storage::Argument { rank } => format!("{element}[{}]", vec![":"; (*rank).into()].join(", ")),
        Storage::Shared { len } | Storage::Private { len } => format!("{element}[{len}]"),
        Storage::Constant { bytes } => format!("{element}{}", elements(element, bytes)),
    }
}

/// Each element after a comma.
fn elements(element: DType, bytes: &[u8]) -> String {
    let mut text = String::new();
    for (at, bits) in element.elements(bytes).enumerate() {
        text += if at % ELEMENTS_PER_LINE == 0 { ",\n    " } else { ", " };
        text += &format_element(bits, element);
    }
    text
}

pub(crate) struct Printer<'a> {
    pub text: String,
    options: &'a Options,
    version: Version,
    /// Where call targets take this kernel to start.
    code_before: u32,
}

impl Printer<'_> {
    pub fn directive(&mut self, line: String) {
        if !self.options.no_directives {
            let _ = writeln!(self.text, "{line}");
        }
    }

    /// A kernel, or a function.
    pub fn kernel(&mut self, directive: &str, kernel: &Kernel) {
        let spellings = Spellings::of(kernel);
        self.directive(format!("{directive} {}", spell_name(&kernel.name)));
        self.settings(kernel);
        self.signature(kernel, &spellings);
        for (&at, role) in &kernel.roles {
            let array = &spellings.arrays[at];
            self.directive(match role {
                Role::View { root } => format!(".view {array}, {}", spellings.arrays[*root]),
                Role::Distinct => format!(".distinct {array}"),
                Role::Untyped => format!(".untyped {array}"),
                Role::SizedAtLaunch => format!(".sized_at_launch {array}"),
                Role::Global { len, initial } => {
                    format!(".global {array}, {len}{}", elements(kernel.arrays[at].element, initial))
                }
            });
        }
        for fixed in &kernel.shapes.fixed {
            let array = &spellings.arrays[usize::from(fixed.array)];
            self.directive(format!(".extent {array}, {}, {}", fixed.axis, fixed.extent));
        }
        for (at, message) in kernel.messages.iter().enumerate() {
            let pieces = message.pieces.iter().map(|piece| match piece {
                Piece::Text(text) => format!(", {}", quote(text)),
                Piece::Value { dtype, format } if format.is_empty() => format!(", {dtype}"),
                Piece::Value { dtype, format } => format!(", {dtype}:{}", quote(format)),
            });
            self.directive(format!(".message m{at}{}", pieces.collect::<String>()));
        }
        let mut has_lines = kernel.lines != LineTable::default();
        if let Some(program) = &kernel.tiles {
            program.body.walk(&mut |instruction| has_lines |= instruction.location != Location::default());
        }
        if self.version == Version::V2 && !has_lines {
            self.directive(".no_lines".into());
        }
        for file in &kernel.lines.files {
            self.directive(format!(".file {}", quote(file)));
        }
        match &kernel.tiles {
            Some(program) => crate::tile::print(self, kernel, program, &spellings),
            None => self.code(kernel, &spellings),
        }
        self.directive(".end".into());
    }

    fn settings(&mut self, kernel: &Kernel) {
        if kernel.tiles.is_none() {
            self.directive(format!(".registers {}", kernel.registers));
        }
        if kernel.spill_slots != 0 {
            self.directive(format!(".spill_slots {}", kernel.spill_slots));
        }
        if kernel.workgroup != [0; 3] {
            let [x, y, z] = kernel.workgroup;
            self.directive(format!(".workgroup_size {x}, {y}, {z}"));
        }
        match kernel.convention {
            Convention::Flat { local_bytes: local_bytes @ 1.. } => {
                self.directive(format!(".local_memory {local_bytes}"))
            }
            Convention::Named if kernel.params.is_empty() => self.directive(".no_params".into()),
            _ => {}
        }
        if kernel.index_type != Type::I32 {
            self.directive(format!(".index_type {}", kernel.index_type));
        }
        if kernel.flattens {
            self.directive(".flattens".into());
        }
        if kernel.shapes.index_axes != 0 {
            self.directive(format!(".index_axes {}", kernel.shapes.index_axes));
        }
        if !kernel.capabilities.is_empty() {
            self.directive(format!(".requires {}", spell_capabilities(kernel.capabilities)));
        }
    }

    /// Parameters and arrays, each in their own order. A parameter declares its array where that order allows.
    fn signature(&mut self, kernel: &Kernel, spellings: &Spellings) {
        let mut declared = 0;
        for param in &kernel.params {
            let form = match param.kind {
                ParamKind::Scalar(dtype) => dtype.to_string(),
                ParamKind::Fixed(ref text) => format!("const {}", quote(text)),
                ParamKind::Array(position) => {
                    let position = usize::from(position);
                    let array = &kernel.arrays[position];
                    let inline = position >= declared && array.name == param.name;
                    self.arrays(kernel.arrays.get(declared..position + usize::from(!inline)).unwrap_or_default());
                    declared = declared.max(position + 1);
                    if inline { array_type(array) } else { format!("array {}", spellings.arrays[position]) }
                }
            };
            self.directive(format!(".param {}, {form}", spell_name(&param.name)));
        }
        self.arrays(&kernel.arrays[declared..]);
    }

    fn arrays(&mut self, arrays: &[Array]) {
        for array in arrays {
            let directive = match array.storage {
                Storage::Argument { .. } => ".argument",
                Storage::Shared { .. } => ".shared",
                Storage::Private { .. } => ".private",
                Storage::Constant { .. } => ".constant",
            };
            self.directive(format!("{directive} {}, {}", spell_name(&array.name), array_type(array)));
        }
    }

    fn code(&mut self, kernel: &Kernel, spellings: &Spellings) {
        let targets: HashSet<usize> = kernel.code.iter().filter_map(|call| call.find(Kind::Label)).collect();
        let files = references(kernel.lines.files.iter());
        let offsets = byte_offsets(&kernel.code);
        let (mut depth, mut location) = (1, None);
        for at in 0..=kernel.code.len() {
            if targets.contains(&at) {
                let _ = writeln!(self.text, "sub_{at}:");
            }
            let Some(instruction) = kernel.code.get(at) else { break };
            if let Some(&here) = kernel.lines.locations.get(at) {
                self.line(here, &mut location, &files);
            }
            let action = instruction.op.action();
            depth -= usize::from(matches!(action, Action::Else | Action::EndIf | Action::EndLoop));
            let line = "    ".repeat(depth.min(DEEPEST_INDENT)) + &spellings.instruction(instruction);
            depth += usize::from(matches!(action, Action::If(_) | Action::Else | Action::Loop));
            let _ = match self.comment(*instruction, offsets[at], &offsets) {
                comment if comment.is_empty() => writeln!(self.text, "{line}"),
                comment => writeln!(self.text, "{line:COMMENT_COLUMN$} ;{comment}"),
            };
        }
        if self.version == Version::V1 {
            self.code_before += offsets[kernel.code.len()];
        }
    }

    /// A `.line`, unless the `latest` one says the same.
    pub fn line(&mut self, here: Location, latest: &mut Option<Location>, files: &[String]) {
        match latest.replace(here) {
            Some(before) if before == here => {}
            before if before.unwrap_or_default().file == here.file => self.directive(format!(".line {}", here.line)),
            _ => {
                let file = files.get(here.file as usize).cloned().unwrap_or_else(|| here.file.to_string());
                self.directive(format!(".line {}, {file}", here.line));
            }
        }
    }

    fn comment(&self, mut instruction: Instruction, offset: u32, offsets: &[u32]) -> String {
        let mut comment = String::new();
        if self.options.offsets {
            let header = if self.version == Version::V1 { wave_isa::codec::VERSION_1_HEADER_BYTES as u32 } else { 0 };
            let _ = write!(comment, " {:#06x}", header + self.code_before + offset);
        }
        if self.options.raw {
            if let Some(target) = instruction.find(Kind::Label) {
                instruction.immediate = self.code_before + offsets[target];
            }
            for word in &encode_instruction(&instruction)[..instruction.op.words()] {
                let _ = write!(comment, " {word:08x}");
            }
        }
        let as_float = f32::from_bits(instruction.immediate);
        if instruction.op == Op::MovImm && (1e-12..1e12).contains(&as_float.abs()) {
            let _ = write!(comment, " as f32: {as_float:?}");
        }
        comment
    }
}
