//! Printing a lowered function: its arguments, and the instructions that are neither memory nor control flow.

use wave_ir::abi::{Layout, Source, Variant};
use wave_ir::lower::{Target, called, routine};
use wave_ir::passes::{flatten_exits, remove_dead_code};
use wave_ir::{Block, Function, Input, Inst, Intrinsic, Operation, TranslateError, Value};
use wave_isa::{Capabilities, DType, Op, Scope, Shuffle, Special, Type, ValidKernel, limits};

use crate::arithmetic::{can_negate, fill, literal, template, type_name};
use crate::dialect::{Parts, Syntax};
use crate::names::sanitise;
use crate::{Dialect, Entry};

/// Deeper code is not indented further, so that the text grows only with the kernel.
const DEEPEST_INDENT: usize = 16;

/// Prints a kernel, after those of its routines that are not yet among the file's `routines`.
pub(crate) fn print(
    dialect: Dialect,
    kernel: &ValidKernel,
    variant: &Variant,
    entry: String,
    routines: &mut Vec<Op>,
) -> Result<(String, Entry), TranslateError> {
    let (syntax, layout) = (dialect.syntax(), Layout::of(kernel));
    let refuse = |cause: String| TranslateError::new(kernel, cause);
    let missing = kernel.summary().capabilities - dialect.capabilities() - Capabilities::F64;
    if !missing.is_empty() {
        let names: Vec<_> = missing.iter_names().map(|(name, _)| name.to_lowercase()).collect();
        return Err(refuse(format!("it needs the capability {}, which {} lacks", names.join(" and "), syntax.name)));
    }
    if layout.size() > syntax.argument_bytes {
        let (size, most) = (layout.size(), syntax.argument_bytes);
        return Err(refuse(format!("its arguments take {size} bytes, and {} allows {most}", syntax.name)));
    }
    let lowered = wave_lower::lower(kernel, &dialect, dialect.matrix_units(), variant)?.function;
    // Metal has no `goto`, and structured code is what all three compilers keep converged best.
    let function = remove_dead_code(&flatten_exits(&lowered, |_| true));
    let holds = |wanted: fn(Operation) -> bool| function.blocks_holding(|inst| wanted(inst.operation))[0];
    let mut text = String::new();
    for op in called(&function) {
        if !routines.contains(&op) {
            routines.push(op);
            text += &define(dialect, op).map_err(refuse)?;
        }
    }
    let mut printer = Printer {
        is_fenced: holds(|operation| matches!(operation, Operation::Fence(_, scope) if scope >= Scope::Device)),
        hides_negation: syntax.has_opaque && holds(|operation| operation == Operation::Barrier),
        ..Printer::new(dialect, &function)
    };
    printer.block(Block::ENTRY, &[]).map_err(refuse)?;
    let code = std::mem::take(&mut printer.body);
    let (tables, shared_words) = printer.declare_arrays(&entry);
    let arguments = format!("arguments_{entry}");
    let parts = Parts {
        declarations: printer.declare_arguments(&arguments, &layout) + &tables,
        entry,
        arguments,
        threads: function.fixed_workgroup.map_or(limits::WORKGROUP_THREADS, |size| size.iter().product()),
        shared_words,
        wave_width: holds(|operation| {
            operation.is_wave()
                || matches!(operation, Operation::Intrinsic(Intrinsic::Mma(..) | Intrinsic::Float8Mma(_)))
        })
        .then_some(dialect.wave_width()),
        body: printer.body + &code,
    };
    text += &format!("\n{}\n{}", parts.declarations, (syntax.kernel)(&parts));
    Ok((text, Entry { name: parts.entry, shared_bytes: 8 * shared_words }))
}

/// A copy at each call would take a compiler far longer, and gain little.
fn define(dialect: Dialect, op: Op) -> Result<String, String> {
    let function = routine(op);
    let (body, mut printer) = (&function[Block::ENTRY], Printer::new(dialect, &function));
    printer.block(Block::ENTRY, &[])?;
    let declare = |&param: &Value| format!("{} {}", type_name(function.ty(param)), printer.name(param));
    let params = body.params.iter().map(declare).collect::<Vec<_>>().join(", ");
    let (ty, name) = (type_name(function.ty(body.exit.values()[0])), op.mnemonic());
    Ok(format!("\nWAVE_FUNCTION __attribute__((noinline)) {ty} soft_{name}({params}) {{\n{}}}\n", printer.body))
}

pub(crate) struct Printer<'a> {
    pub function: &'a Function,
    pub syntax: &'static Syntax,
    wave_width: u32,
    has_f64: bool,
    body: String,
    pub depth: usize,
    /// By array.
    pub is_accessed: Vec<bool>,
    /// Whether the kernel has a fence that reaches other workgroups.
    pub is_fenced: bool,
    hides_negation: bool,
    /// The results of each open loop.
    pub loop_results: Vec<&'a [Value]>,
}

impl<'a> Printer<'a> {
    fn new(dialect: Dialect, function: &'a Function) -> Self {
        Self {
            function,
            syntax: dialect.syntax(),
            wave_width: dialect.wave_width(),
            has_f64: dialect.has_f64(),
            body: String::new(),
            depth: 1,
            is_accessed: vec![false; function.kernel.arrays.len()],
            is_fenced: false,
            hides_negation: false,
            loop_results: Vec::new(),
        }
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.body.extend(std::iter::repeat_n("    ", self.depth.min(DEEPEST_INDENT)));
        self.body.extend([line.as_ref(), "\n"]);
    }

    /// A value, as an operand of any operator.
    pub fn name(&self, value: Value) -> String {
        let ty = self.function.ty(value);
        match self.function.constant(value) {
            Some(bits) if self.hides_negation && can_negate(ty, bits) => format!("wave::opaque({})", literal(ty, bits)),
            Some(bits) => literal(ty, bits),
            None => format!("v{}", value.index()),
        }
    }

    fn declare_arguments(&self, name: &str, layout: &Layout) -> String {
        let (kernel, mut text, mut end) = (&self.function.kernel, format!("struct alignas(8) {name} {{\n"), 0);
        for field in layout.fields() {
            let (ty, origin) = match field.source {
                Source::Address(array) => (self.pointer_type(array), Some(&self.function.array(array).name)),
                Source::Input(input @ Input::Param(at, _)) => {
                    let ty = if input.ty(kernel) == Type::F64 && !self.has_f64 { Type::I64 } else { input.ty(kernel) };
                    (type_name(ty).to_owned(), Some(&kernel.params[usize::from(at)].name))
                }
                Source::Input(input) => (type_name(input.ty(kernel)).to_owned(), None),
            };
            let comment = origin.map(|name| format!("  // {}", sanitise(name))).unwrap_or_default();
            text += &format!("    {ty} {};{comment}\n", field_name(field.source));
            end = field.offset + field.size;
        }
        if end < layout.size() {
            text += "    u32 padding;\n";
        }
        text + &format!("}};\nstatic_assert(sizeof({name}) == {}, \"the layout that drivers fill\");\n", layout.size())
    }

    /// Prints an instruction that holds no block.
    pub fn simple(&mut self, inst: &Inst) -> Result<(), String> {
        let expression = match inst.operation {
            Operation::LoadVector { array, .. } => {
                self.load_vector(array, inst.args[0], &inst.results);
                return Ok(());
            }
            Operation::Intrinsic(Intrinsic::Mma(shape)) => {
                self.multiply(&[shape.operand], inst);
                return Ok(());
            }
            Operation::Intrinsic(Intrinsic::Float8Mma(elements)) => {
                self.multiply(&elements, inst);
                return Ok(());
            }
            _ => self.expression(inst)?,
        };
        match inst.results.first() {
            Some(&result) => {
                let (ty, name) = (type_name(self.function.ty(result)), self.name(result));
                self.line(format!("const {ty} {name} = {expression};"));
            }
            None => self.line(expression + ";"),
        }
        Ok(())
    }

    /// A and B have as many words each, and C as many sums as there are results.
    fn multiply(&mut self, elements: &[DType], inst: &Inst) {
        let (words, c) = inst.args.split_at(inst.args.len() - inst.results.len());
        let (a, b) = words.split_at(words.len() / 2);
        let list = |values: &[Value]| values.iter().map(|&value| self.name(value)).collect::<Vec<_>>().join(", ");
        let operand = if elements[0].size() == 1 { "wave::ByteWords" } else { "wave::Words" };
        let total = if elements[0].is_float() { "wave::Sums" } else { "wave::WholeSums" };
        let operands = format!("{operand}{{{}}}, {operand}{{{}}}, {total}{{{}}}", list(a), list(b), list(c));
        let sums = format!("sums_{}", self.name(inst.results[0]));
        let types = elements.iter().map(|element| element.name()).collect::<Vec<_>>().join("_");
        self.line(format!("const {total} {sums} = wave::mma_{types}({operands});"));
        for (at, &result) in inst.results.iter().enumerate() {
            self.line(format!("const {} {} = {sums}[{at}];", type_name(self.function.ty(result)), self.name(result)));
        }
    }

    fn expression(&mut self, inst: &Inst) -> Result<String, String> {
        let args: Vec<String> = inst.args.iter().map(|&arg| self.name(arg)).collect();
        let ty = inst.args.first().map_or(Type::I32, |&arg| self.function.ty(arg));
        let form = match inst.operation {
            Operation::Pure(Op::Fneg | Op::Dneg) if self.hides_negation => "wave::negate(#0)",
            Operation::Pure(op) => template(op).ok_or_else(|| format!("{} has no {op:?}", self.syntax.name))?,
            Operation::Call(op) => return Ok(format!("soft_{}({})", op.mnemonic(), args.join(", "))),
            Operation::Select => "#0 ? #1 : #2",
            Operation::Bitcast if ty.is_float() => "wave::to_bits(#0)",
            Operation::Bitcast => "wave::from_bits(#0)",
            Operation::Low => "u32(#0)",
            Operation::High => "u32(#0 >> 32)",
            Operation::Pack => "u64(#1) << 32 | #0",
            Operation::Intrinsic(Intrinsic::PackHalves) => "#1 << 16 | (#0 & 0xffffu)",
            Operation::Intrinsic(Intrinsic::PackBytes) => {
                "#3 << 24 | (#2 & 0xffu) << 16 | (#1 & 0xffu) << 8 | (#0 & 0xffu)"
            }
            Operation::RawBallot => "wave::ballot(#0)",
            Operation::Barrier => "wave::barrier()",
            Operation::WaveBarrier => "wave::wave_barrier()",
            Operation::Fence(_, scope) => return Ok(format!("wave::fence<{}>()", scope_name(scope))),
            Operation::Input(Input::Special(register)) => return self.special(register),
            Operation::Input(input) => return Ok(format!("arguments.{}", field_name(Source::Input(input)))),
            Operation::RawShuffle(kind) => {
                let (lane, operand) = (self.special(Special::LaneId)?, &args[1]);
                let source = match kind {
                    Shuffle::Up => format!("({lane} - {operand})"),
                    Shuffle::Down => format!("({lane} + {operand})"),
                    Shuffle::Xor => format!("({lane} ^ {operand})"),
                    Shuffle::Index | Shuffle::Broadcast => operand.clone(),
                };
                return Ok(format!("wave::shuffle({}, {source} % {}u)", args[0], self.wave_width));
            }
            Operation::Load(array) => return Ok(self.load(array, inst.args[0])),
            Operation::Store(array) => return Ok(self.store(array, inst.args[0], &args[1])),
            Operation::StoreVector { array, .. } => return Ok(self.store_vector(array, inst.args[0], &args[1..])),
            Operation::AtomicLoad(array, scope) => return Ok(self.atomic(array, None, scope, &inst.args)),
            Operation::Atomic(array, op, scope) => return Ok(self.atomic(array, Some(op), scope, &inst.args)),
            other => return Err(format!("{} has no {other:?}", self.syntax.name)),
        };
        Ok(fill(form, ty, &args))
    }

    fn special(&self, register: Special) -> Result<String, String> {
        let triples = [Special::THREAD_ID, Special::WORKGROUP_ID, Special::WORKGROUP_SIZE, Special::GRID_SIZE];
        let positions @ [thread, _, size, _] = self.syntax.positions;
        match (triples.iter().position(|triple| triple.contains(&register)), register.axis()) {
            (Some(triple), Some(axis)) => Ok(format!("{}.{}", positions[triple], ["x", "y", "z"][axis])),
            _ if register != Special::LaneId => Err(format!("{} has no {register}", self.syntax.name)),
            _ if self.function.fixed_workgroup.is_some_and(|[_, y, z]| y * z == 1) => {
                Ok(format!("({thread}.x % {}u)", self.wave_width))
            }
            _ => Ok(format!("wave::lane({thread}, {size})")),
        }
    }
}

pub(crate) fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Wave | Scope::Workgroup => "wave::workgroup_scope",
        Scope::Device => "wave::device_scope",
        Scope::System => "wave::system_scope",
    }
}

pub(crate) fn field_name(source: Source) -> String {
    let input = match source {
        Source::Address(array) => return format!("array{}", array.0),
        Source::Input(input) => input,
    };
    match input {
        Input::Param(at, dtype) => format!("param{at}_{dtype}"),
        Input::Dim(array, axis) => format!("array{}_extent{axis}", array.0),
        Input::Stride(array, axis) => format!("array{}_stride{axis}", array.0),
        Input::Size(axis) => format!("size{axis}"),
        Input::Register(at) => format!("r{at}"),
        Input::FlatBytes => "memory_bytes".to_owned(),
        Input::ReportTag => "report_tag".to_owned(),
        Input::Special(_) | Input::GlobalId(_) => unreachable!("lowering leaves no such argument"),
    }
}
