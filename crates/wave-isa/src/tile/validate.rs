//! The rules for a tile kernel's declarations, and for where its values are defined and used.

use super::typing::{Checker, INDEX};
use super::{Body, Extent, Field, Index, Instruction, Operation, Program, TileType, Value, function};
use crate::error::require;
use crate::validate::{Checked, at_most};
use crate::{Convention, FormatError, Kernel, Part, Storage, limits};

/// Checks a kernel whose signature is valid. `in_file` counts the file's instructions.
pub(crate) fn validate(kernel: &Kernel, program: &Program, in_file: &mut u64) -> Checked {
    declarations(kernel, program)?;
    for (position, function) in program.functions.iter().enumerate() {
        function::check(function, in_file).map_err(|error| {
            let line = error.instruction.and_then(|at| function.lines.find(at));
            error.on_line(line).in_part(Part::Function(position))
        })?;
    }
    tables(kernel, program)?;
    let body = &program.body;
    require!(body.params.is_empty() && body.yields.is_empty(), "the outermost body takes and yields nothing");
    let states = vec![State::Undefined; program.types.len()];
    let mut walk = Walk { checker: Checker { kernel, program }, states, instructions: 0, written_out: 0, groups: 0 };
    walk.code(body, 1, None)?;
    for (position, axis) in program.axes.iter().enumerate() {
        walk.axis(axis).map_err(|error| error.in_part(Part::Axis(position)))?;
    }
    *in_file += walk.written_out;
    Ok(())
}

fn declarations(kernel: &Kernel, program: &Program) -> Checked {
    require!(kernel.convention == Convention::Named, "a tile kernel has no flat memory");
    require!(kernel.code.is_empty(), "a tile kernel has no thread-level code outside its functions");
    require!(
        kernel.registers == 0 && kernel.spill_slots == 0 && kernel.workgroup == [0; 3],
        "a tile kernel declares no registers, spill slots or workgroup size"
    );
    require!(program.reproducible || !program.split, "only a reproducible program is marked as split");
    for array in &kernel.arrays {
        require!(array.is_argument(), "a tile kernel's arrays are all arguments, and {:?} is not one", array.name);
    }
    at_most("arrays of a tile kernel", kernel.arrays.len() as u64, super::ARRAYS as u64)?;
    at_most("tile axes", program.axes.len() as u64, super::AXES as u64)?;
    at_most("tile values", program.types.len() as u64, super::INSTRUCTIONS as u64)?;
    at_most("functions", program.functions.len() as u64, super::FUNCTIONS as u64)
}

/// Lowering moves the functions' own arrays into one kernel, so they share its limits.
fn tables(kernel: &Kernel, program: &Program) -> Checked {
    let arrays = || program.functions.iter().flat_map(|function| &function.arrays[1..]);
    at_most(
        "arrays, with those of functions,",
        (kernel.arrays.len() + arrays().count()) as u64,
        limits::ARRAYS as u64,
    )?;
    let bytes = |private: bool| {
        let of_kind = arrays().filter(|array| matches!(array.storage, Storage::Private { .. }) == private);
        of_kind.map(|array| array.fixed_bytes()).sum()
    };
    at_most("bytes of private arrays in functions", bytes(true), limits::PRIVATE_BYTES)?;
    at_most("bytes of constant arrays in functions", bytes(false), limits::CONSTANT_BYTES)
}

/// What must be settled before a value can be computed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Needs {
    Arguments,
    Extents,
    Running,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Undefined,
    Visible(Needs),
    /// The body that defined it has ended.
    Gone,
}

struct Walk<'a> {
    checker: Checker<'a>,
    states: Vec<State>,
    instructions: usize,
    /// The instructions, with a function counted once for each use.
    written_out: u64,
    groups: u64,
}

impl Walk<'_> {
    fn define(&mut self, value: Value, needs: Needs) -> Checked {
        require!(self.states[value.index()] == State::Undefined, "value {} is defined twice", value.0);
        self.states[value.index()] = State::Visible(needs);
        Ok(())
    }

    /// Checks that a value about to be defined has a type, and that the type's axes exist.
    fn declared(&self, value: Value) -> Checked {
        let program = self.checker.program;
        require!(value.index() < program.types.len(), "there is no value {}", value.0);
        super::members(program.ty(value).axes).try_for_each(|axis| self.has_axis(axis))
    }

    fn has_axis(&self, axis: u8) -> Checked {
        require!(usize::from(axis) < self.checker.program.axes.len(), "there is no tile axis {axis}");
        Ok(())
    }

    fn needs(&self, value: Value) -> Checked<Needs> {
        match self.states.get(value.index()) {
            Some(&State::Visible(needs)) => Ok(needs),
            Some(State::Gone) => Err(FormatError::new(format!("value {} is used outside its body", value.0))),
            _ => Err(FormatError::new(format!("value {} is used before it is defined", value.0))),
        }
    }

    fn axis(&self, axis: &super::Axis) -> Checked {
        let name = &axis.name;
        if let Extent::Fixed(extent) | Extent::Preferred(extent) = axis.extent {
            require!(
                extent.is_power_of_two() && extent <= super::EXTENT,
                "the extent of axis {name:?} must be a power of two up to {}, not {extent}",
                super::EXTENT
            );
        }
        require!(
            self.needs(axis.size) == Ok(Needs::Arguments) && self.checker.program.ty(axis.size) == INDEX,
            "the size of axis {name:?} must be an i32 scalar of the outermost body, computed from constants, parameters \
             and dims by pure instructions"
        );
        Ok(())
    }

    /// `carried` holds the types of the loop whose body this is.
    fn code(&mut self, body: &Body, depth: usize, carried: Option<&[TileType]>) -> Checked {
        for instruction in &body.code {
            let (at, location) = (self.instructions, instruction.location);
            self.instructions += 1;
            self.instruction(instruction, depth, carried).map_err(|error| {
                if error.instruction.is_some() {
                    return error;
                }
                error.at(at).on_line(self.checker.kernel.lines.place(location))
            })?;
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction, depth: usize, carried: Option<&[TileType]>) -> Checked {
        let Checker { kernel, program } = self.checker;
        let (operation, location) = (&instruction.operation, instruction.location);
        at_most("tile instructions", self.instructions as u64, super::INSTRUCTIONS as u64)?;
        require!(
            location.line == 0 || kernel.lines.place(location).is_some(),
            "the line table names a file that it does not hold"
        );
        let mut needs = Needs::Arguments;
        for operand in instruction.operands() {
            needs = needs.max(self.needs(operand)?);
        }
        instruction.results.iter().try_for_each(|&result| self.declared(result))?;
        operation.head().fields().iter().try_for_each(|field| self.field(field))?;
        self.checker.instruction(instruction, carried)?;
        self.written_out += 1;
        match *operation {
            Operation::Group => {
                require!(depth == 1, "tile_group stands in the outermost body");
                require!(
                    needs < Needs::Running,
                    "the count of tile_group must be computed from constants, parameters, dims and extents by pure \
                     instructions"
                );
                self.groups += 1;
                at_most("tile_group instructions", self.groups, super::GROUPS as u64)?;
            }
            Operation::Require(_) => require!(
                depth == 1 && needs == Needs::Arguments,
                "tile_require stands in the outermost body, and takes values computed from constants, parameters and \
                 dims by pure instructions"
            ),
            Operation::Map(function) | Operation::Assert(function) => {
                self.written_out += program.functions[usize::from(function)].code.len() as u64
            }
            _ => {}
        }
        at_most("instructions, with functions written out,", self.written_out, limits::INSTRUCTIONS as u64)?;
        for body in operation.bodies() {
            self.body(instruction, body, depth + 1)?;
        }
        let needs = match operation {
            Operation::Constant(_) | Operation::Param(_) | Operation::Dim { .. } => needs,
            Operation::Apply(_) | Operation::Narrow => needs,
            Operation::Extent(_) => Needs::Extents,
            _ => Needs::Running,
        };
        instruction.results.iter().try_for_each(|&result| self.define(result, needs))
    }

    fn field(&self, field: &Field) -> Checked {
        let Checker { kernel, program } = self.checker;
        let (what, number, count) = match field {
            Field::Param(param) => ("parameter", usize::from(**param), kernel.params.len()),
            Field::Array(array) => ("array", usize::from(**array), kernel.arrays.len()),
            Field::Function(function) => ("function", usize::from(**function), program.functions.len()),
            Field::Message(message) => ("message", usize::from(**message), kernel.messages.len()),
            Field::View(view) => {
                for index in &view.indices {
                    if let Index::Span(span) = index {
                        self.has_axis(span.axis)?;
                    }
                }
                ("array", view.array.into(), kernel.arrays.len())
            }
            Field::Axis(axis) => return self.has_axis(**axis),
            Field::Span(span) => return self.has_axis(span.axis),
            Field::Bits(_) | Field::ArrayAxis(_) | Field::Op(_) => return Ok(()),
        };
        require!(number < count, "there is no {what} {number}");
        Ok(())
    }

    fn body(&mut self, owner: &Instruction, body: &Body, depth: usize) -> Checked {
        at_most("nested bodies", depth as u64, super::NESTING as u64)?;
        for &param in &body.params {
            self.declared(param)?;
            self.define(param, Needs::Running)?;
        }
        let (checker, mnemonic) = (self.checker, owner.operation.mnemonic());
        let mut results = checker.types(&owner.results);
        let combines = matches!(owner.operation, Operation::Combine { .. });
        if combines {
            results.iter_mut().for_each(|ty| ty.axes = 0);
        }
        let carried = matches!(owner.operation, Operation::For(_)).then_some(&results[..]);
        let params = match carried {
            Some(carried) => [&[INDEX], carried].concat(),
            None => results.repeat(if combines { 2 } else { 0 }),
        };
        checker.all_are(&format!("the body of {mnemonic} must take"), &body.params, &params)?;
        self.code(body, depth, carried)?;
        for inner in body.code.iter().filter(|_| combines) {
            use Operation::{Apply, Constant, Map, Maximum, Minimum, Narrow};
            require!(
                matches!(inner.operation, Constant(_) | Apply(_) | Map(_) | Narrow | Minimum | Maximum)
                    && checker.program.ty(inner.results[0]).axes == 0,
                "the body of {mnemonic} holds only arithmetic on scalars, which its {} is not",
                inner.operation.mnemonic()
            );
        }
        body.yields.iter().try_for_each(|&value| self.needs(value).map(drop))?;
        checker.all_are(&format!("a body of {mnemonic} must yield"), &body.yields, &results)?;
        for value in body.params.iter().chain(body.code.iter().flat_map(|instruction| &instruction.results)) {
            self.states[value.index()] = State::Gone;
        }
        Ok(())
    }
}
