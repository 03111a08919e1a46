//! Removes what nothing needs, and writes the binary.

use wave_isa::tile::{Body, Field, Index, Operation, Program, Span, Value};
use wave_isa::{Binary, Kernel, Type, Version, limits};

use super::TileBuilder;
use crate::build::Built;
use crate::{CompileError, Module};

/// What a tile kernel tells the planner.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schedule {
    /// Whether every device must give the same bits, without matrix units.
    pub reproducible: bool,
    /// Whether a reproducible kernel may use split-K, whose parts depend on all of a launch's shapes.
    pub split: bool,
    /// Whether offsets into arrays have 64 bits.
    pub wide_indices: bool,
    /// A hint: the waves of a workgroup, or 0.
    pub waves: u8,
    /// A hint: how many iterations' loads are in flight, or 0.
    pub stages: u8,
}

impl TileBuilder {
    /// The module that holds the kernel, once it has been validated.
    pub fn finish(mut self, schedule: Schedule) -> Built<Module> {
        let failure = |cause: &dyn std::fmt::Display| CompileError::new(cause.to_string());
        if self.open.len() > 1 {
            return Err(failure(&"a loop or a branch is still open"));
        } else if self.kernel.params.len() > limits::PARAMS {
            return Err(failure(&format_args!("a kernel may have at most {} parameters", limits::PARAMS)));
        }
        let Schedule { reproducible, split, wide_indices, waves, stages } = schedule;
        let (mut body, Program { mut axes, types, functions, .. }) = (self.open.swap_remove(0).body, self.program);
        let mut is_used = vec![false; types.len()];
        axes.iter().for_each(|axis| is_used[axis.size.index()] = true);
        remove_dead_code(&mut body, &mut is_used);

        let program = Program { reproducible, split: reproducible && split, waves, stages, ..Program::default() };
        let numbers = vec![Value(u32::MAX); types.len()];
        let old = Program { types, functions, ..Program::default() };
        let mut numbering = Numbering { program, numbers, functions: vec![None; old.functions.len()], old: &old };
        numbering.body(&mut body);
        axes.iter_mut().for_each(|axis| numbering.refer(&mut axis.size));
        let tiles = Some(Box::new(Program { body, axes, ..numbering.program }));
        let kernel = Kernel { tiles, index_type: if wide_indices { Type::I64 } else { Type::I32 }, ..self.kernel };
        let module = wave_isa::Module { version: Version::V2, kernels: vec![kernel] };
        Binary::from_module(&module).map(Module::from).map_err(|error| failure(&error))
    }
}

fn remove_dead_code(body: &mut Body, is_used: &mut [bool]) {
    body.yields.iter().for_each(|value| is_used[value.index()] = true);
    body.code.reverse();
    body.code.retain_mut(|instruction| {
        use Operation::{Atomic, For, Group, If};
        let has_effect =
            instruction.results.is_empty() || matches!(instruction.operation, Group | Atomic(..) | For(_) | If(_));
        let is_kept = has_effect || instruction.results.iter().any(|result| is_used[result.index()]);
        if is_kept {
            instruction.operation.bodies_mut().iter_mut().for_each(|inner| remove_dead_code(inner, is_used));
            instruction.operands().iter().for_each(|operand| is_used[operand.index()] = true);
        }
        is_kept
    });
    body.code.reverse();
}

/// Numbers the values and functions that remain in the order of the code, as the assembler would.
struct Numbering<'a> {
    old: &'a Program,
    program: Program,
    numbers: Vec<Value>,
    functions: Vec<Option<u16>>,
}

impl Numbering<'_> {
    fn define(&mut self, value: &mut Value) {
        self.numbers[value.index()] = Value(self.program.types.len() as u32);
        self.program.types.push(self.old.ty(*value));
        self.refer(value);
    }

    fn refer(&self, value: &mut Value) {
        *value = self.numbers[value.index()];
    }

    fn span(&self, span: &mut Span) {
        [&mut span.start].into_iter().chain(&mut span.end).for_each(|value| self.refer(value));
    }

    fn body(&mut self, body: &mut Body) {
        body.params.iter_mut().for_each(|value| self.define(value));
        for instruction in &mut body.code {
            instruction.operation.fields().into_iter().for_each(|field| self.field(field));
            instruction.args.iter_mut().for_each(|value| self.refer(value));
            instruction.results.iter_mut().for_each(|value| self.define(value));
            instruction.operation.bodies_mut().iter_mut().for_each(|inner| self.body(inner));
        }
        body.yields.iter_mut().for_each(|value| self.refer(value));
    }

    fn field(&mut self, field: Field) {
        match field {
            Field::Span(span) => self.span(span),
            Field::View(view) => {
                view.mask.iter_mut().for_each(|mask| self.refer(mask));
                view.indices.iter_mut().for_each(|index| match index {
                    Index::Span(span) => self.span(span),
                    Index::At(value) => self.refer(value),
                });
            }
            Field::Function(function) => {
                let (old, new) = (&self.old.functions[usize::from(*function)], &mut self.program.functions);
                *function = *self.functions[usize::from(*function)].get_or_insert_with(|| {
                    new.push(Kernel { name: format!("f{}", new.len()), ..old.clone() });
                    new.len() as u16 - 1
                });
            }
            _ => {}
        }
    }
}
