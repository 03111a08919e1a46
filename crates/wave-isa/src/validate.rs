//! The rules that a kernel must keep before anything runs or translates it.

use std::collections::HashMap;

use crate::error::require;
use crate::{
    Action, Convention, DType, FormatError, Instruction, Kernel, Kind, ParamKind, Piece, Special, Storage, Ty, Type,
    limits,
};

pub(crate) type Checked<T = ()> = Result<T, FormatError>;

/// Checks every rule, and gives the partner of each control instruction. `in_file` counts the file's instructions.
pub(crate) fn validate(kernel: &Kernel, in_file: &mut u64) -> Checked<Vec<u32>> {
    declarations(kernel)?;
    crate::roles::validate(kernel)?;
    signature(kernel)?;
    if let Some(program) = &kernel.tiles {
        crate::tile::validate(kernel, program, in_file)?;
    }
    for (at, instruction) in kernel.code.iter().enumerate() {
        operands(kernel, instruction).and_then(|()| usage(kernel, instruction)).map_err(|error| error.at(at))?;
    }
    let (partners, depths) = nesting(kernel)?;
    *in_file += Calls { kernel, depths, extents: HashMap::new(), scanned: 0 }.extent(0, 0)?.instructions;
    at_most("instructions in the file, with calls written out,", *in_file, limits::FILE_INSTRUCTIONS as u64)?;
    Ok(partners)
}

pub(crate) fn at_most(what: &str, count: u64, limit: u64) -> Checked {
    require!(count <= limit, "{count} {what} are over the limit of {limit}");
    Ok(())
}

fn declarations(kernel: &Kernel) -> Checked {
    at_most("instructions", kernel.code.len() as u64, limits::INSTRUCTIONS as u64)?;
    at_most("registers", kernel.registers.into(), limits::REGISTERS.into())?;
    at_most("spill slots", kernel.spill_slots.into(), limits::SPILL_SLOTS.into())?;
    at_most("parameters", kernel.params.len() as u64, limits::PARAMS as u64)?;
    at_most("arrays", kernel.arrays.len() as u64, limits::ARRAYS as u64)?;
    at_most("messages", kernel.messages.len() as u64, limits::MESSAGES as u64)?;
    let threads = kernel.workgroup.iter().fold(1u64, |product, &size| product.saturating_mul(size.max(1).into()));
    at_most("threads in a workgroup", threads, limits::WORKGROUP_THREADS.into())?;
    require!(matches!(kernel.index_type, Type::I32 | Type::I64), "the index type must be i32 or i64");

    let (mut shared, mut private, mut constant) = (u64::from(kernel.local_bytes()), 0, 0);
    for array in kernel.own_arrays() {
        match &array.storage {
            Storage::Argument { rank } => at_most("axes", (*rank).into(), limits::RANK as u64)?,
            Storage::Shared { .. } => shared += array.fixed_bytes(),
            Storage::Private { .. } => private += array.fixed_bytes(),
            Storage::Constant { bytes } => {
                require!(bytes.len() % array.element.size() == 0, "array {:?} ends inside an element", array.name);
                constant += array.fixed_bytes();
            }
        }
    }
    at_most("bytes of shared or local memory", shared, limits::SHARED_BYTES)?;
    at_most("bytes of private arrays", private, limits::PRIVATE_BYTES)?;
    at_most("bytes of constant arrays", constant, limits::CONSTANT_BYTES)?;
    for message in &kernel.messages {
        at_most("values in a message", message.values().count() as u64, limits::MESSAGE_VALUES as u64)?;
        for piece in &message.pieces {
            let (Piece::Text(text) | Piece::Value { format: text, .. }) = piece;
            at_most("bytes of text", text.len() as u64, limits::TEXT_BYTES as u64)?;
        }
    }
    let lines = &kernel.lines;
    require!(
        lines.locations.is_empty() || lines.locations.len() == kernel.code.len(),
        "the line table does not match the code"
    );
    require!(
        lines.locations.iter().all(|location| location.line == 0 || (location.file as usize) < lines.files.len()),
        "the line table names a file that it does not hold"
    );
    Ok(())
}

fn signature(kernel: &Kernel) -> Checked {
    require!(
        kernel.convention == Convention::Named || kernel.params.is_empty(),
        "a kernel with flat memory has no parameters"
    );
    let mut bound = vec![0; kernel.arrays.len()];
    for (position, param) in kernel.params.iter().enumerate() {
        let name = &param.name;
        require!(
            kernel.params[..position].iter().all(|other| other.name != *name),
            "two parameters are named {name:?}"
        );
        if let ParamKind::Array(array) = param.kind {
            let array = usize::from(array);
            require!(
                kernel.arrays.get(array).is_some_and(|array| array.is_argument()),
                "parameter {name:?} does not name an array argument"
            );
            bound[array] += 1;
        }
    }
    for (array, uses) in kernel.arrays.iter().zip(bound) {
        require!(!array.is_argument() || uses == 1, "array {:?} must belong to exactly one parameter", array.name);
    }
    shapes(kernel)
}

fn shapes(kernel: &Kernel) -> Checked {
    let shapes = &kernel.shapes;
    require!(
        shapes.is_empty() || kernel.convention == Convention::Named && kernel.tiles.is_none(),
        "only a thread-level kernel with a signature has fixed extents or index axes"
    );
    at_most("index axes", shapes.index_axes.into(), limits::RANK as u64)?;
    let implied = || kernel.implied_params().iter().map(|param| &param.kind);
    let arrays = implied().filter(|kind| matches!(kind, ParamKind::Array(array) if kernel.is_implied((*array).into())));
    require!(
        arrays.count() + shapes.implied_params() == kernel.implied_count(),
        "the parameters of views and globals must follow those that a caller gives"
    );
    require!(
        implied().filter(|&kind| *kind == ParamKind::Scalar(DType::U64)).count() == shapes.implied_params(),
        "with {} index axes, the last {} parameters must be u64",
        shapes.index_axes,
        shapes.implied_params()
    );
    for (position, fixed) in shapes.fixed.iter().enumerate() {
        let storage = kernel.arrays.get(usize::from(fixed.array)).map(|array| &array.storage);
        require!(
            matches!(storage, Some(&Storage::Argument { rank }) if fixed.axis < rank)
                && !kernel.is_implied(fixed.array.into()),
            "a fixed extent names no axis of an array argument"
        );
        require!(
            shapes.fixed[..position].iter().all(|other| (other.array, other.axis) != (fixed.array, fixed.axis)),
            "an axis has two fixed extents"
        );
    }
    Ok(())
}

fn operands(kernel: &Kernel, instruction: &Instruction) -> Checked {
    let predicate = |number: u32| {
        require!(number < limits::PREDICATES.into(), "there is no predicate p{number}");
        Ok(())
    };
    if let Some(guard) = instruction.guard {
        predicate(guard.predicate.into())?;
    }
    let declared = if kernel.registers == 0 { limits::REGISTERS } else { kernel.registers };
    for (kind, number) in instruction.operands() {
        let registers = kernel.operand_registers(instruction, kind, number);
        require!(
            registers.is_empty() || registers.end <= declared,
            "r{} is beyond the kernel's {declared} registers",
            registers.end - 1
        );
        let (what, count) = match kind {
            Kind::Def(Ty::Fixed(Type::Pred)) | Kind::Use(Ty::Fixed(Type::Pred)) => {
                predicate(number)?;
                continue;
            }
            Kind::Special => ("special register", Special::ALL.len()),
            Kind::Array => ("array", kernel.arrays.len()),
            Kind::Param => ("parameter", kernel.params.len()),
            Kind::DType => ("type", DType::ALL.len()),
            Kind::Message => ("message", kernel.messages.len()),
            Kind::Label => ("instruction", kernel.code.len() + 1),
            _ => continue,
        };
        require!((number as usize) < count, "there is no {what} {number}");
    }
    Ok(())
}

/// The rules that tie an instruction to what its operands name.
fn usage(kernel: &Kernel, instruction: &Instruction) -> Checked {
    let mnemonic = instruction.op.mnemonic();
    let [_, b, c, ..] = instruction.fields.map(usize::from);
    let slots = |end: u64| {
        require!(end <= kernel.spill_slots.into(), "{mnemonic} needs {end} spill slots, of {}", kernel.spill_slots);
        Ok(())
    };
    match instruction.op.action() {
        Action::If(_) | Action::Else | Action::EndIf | Action::Loop | Action::EndLoop => {
            require!(instruction.guard.is_none(), "{mnemonic} cannot have a guard");
        }
        Action::FlatLoad(..) | Action::FlatStore(..) | Action::FlatAtomic(..) | Action::Tile(_) => {
            require!(kernel.convention != Convention::Named, "{mnemonic} needs flat memory, and this kernel has none");
        }
        action @ (Action::Store | Action::Atomic(_)) => {
            let array = &kernel.arrays[b];
            require!(!matches!(array.storage, Storage::Constant { .. }), "array {:?} is constant", array.name);
            if let Action::Atomic(op) = action {
                require!(op.supports(array.element), "{mnemonic} does not take {} elements", array.element);
                require!(!matches!(array.storage, Storage::Private { .. }), "{mnemonic} does not take a private array");
            }
        }
        Action::Dim if c == 0 && !kernel.arrays[b].is_argument() => {}
        Action::Dim | Action::Stride => {
            let array = &kernel.arrays[b];
            let has_axis = matches!(array.storage, Storage::Argument { rank } if c < rank.into());
            require!(has_axis, "{:?} is not an array argument with an axis {c}", array.name);
        }
        Action::GlobalId => require!(b < 3, "a launch has no axis {b}"),
        Action::Param => {
            let (param, stated) = (&kernel.params[b], instruction.stated_type());
            let fits = |declared: DType| {
                declared == stated
                    || declared.is_float() && stated.is_float()
                    || (declared, stated) == (DType::F64, DType::U64)
            };
            require!(
                matches!(param.kind, ParamKind::Scalar(declared) if fits(declared)),
                "parameter {:?} cannot be read as {stated}",
                param.name
            );
        }
        Action::Reduce(_) | Action::Scan => {
            require!(instruction.stated_type().size() >= 4, "{mnemonic} takes a type of 32 or 64 bits");
        }
        Action::SpillLoad | Action::SpillStore => {
            let ty = instruction.op.result_type().or(instruction.op.argument_types().next());
            slots(u64::from(instruction.immediate) + u64::from(ty.map_or(1, Type::words)))?;
        }
        Action::Print | Action::Assert => slots(kernel.messages[instruction.immediate as usize].words().into())?,
        _ => {}
    }
    Ok(())
}

/// Pairs control instructions, and counts the constructs open before each instruction and after the last.
fn nesting(kernel: &Kernel) -> Checked<(Vec<u32>, Vec<u16>)> {
    let mut partners = vec![0; kernel.code.len()];
    let mut depths = Vec::with_capacity(kernel.code.len() + 1);
    // Each open construct: where it starts, and its latest part (itself, or its `else`).
    let mut open: Vec<(usize, usize)> = Vec::new();
    let action = |at: usize| kernel.code[at].op.action();
    for at in 0..kernel.code.len() {
        depths.push(open.len() as u16);
        let unmatched = |wanted: &str| {
            FormatError::new(format!("{} has no {wanted} to belong to", kernel.code[at].op.mnemonic())).at(at)
        };
        match action(at) {
            Action::If(_) | Action::Loop => {
                open.push((at, at));
                at_most("nested constructs", open.len() as u64, limits::NESTING as u64).map_err(|e| e.at(at))?;
            }
            Action::Else => {
                let is_bare_if = |(_, latest): &&mut (usize, usize)| matches!(action(*latest), Action::If(_));
                let (start, latest) = open.last_mut().filter(is_bare_if).ok_or_else(|| unmatched("if"))?;
                partners[*start] = at as u32;
                *latest = at;
            }
            end @ (Action::EndIf | Action::EndLoop) => {
                let is_loop = end == Action::EndLoop;
                let closed = open.pop().filter(|&(start, _)| (action(start) == Action::Loop) == is_loop);
                let (start, latest) = closed.ok_or_else(|| unmatched(if is_loop { "loop" } else { "if" }))?;
                partners[latest] = at as u32;
                partners[at] = start as u32;
            }
            Action::Break(_) | Action::Continue(_) => {
                let innermost = open.iter().rev().find(|&&(start, _)| action(start) == Action::Loop);
                partners[at] = innermost.ok_or_else(|| unmatched("loop"))?.0 as u32;
            }
            _ => {}
        }
    }
    if let Some(&(start, _)) = open.last() {
        return Err(FormatError::new(format!("{} is never closed", kernel.code[start].op.mnemonic())).at(start));
    }
    depths.push(0);
    Ok((partners, depths))
}

/// What a routine comes to with its calls written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    instructions: u64,
    nesting: u64,
    calls: u64,
}

struct Calls<'a> {
    kernel: &'a Kernel,
    depths: Vec<u16>,
    /// By entry point; `None` while that routine is being measured.
    extents: HashMap<usize, Option<Extent>>,
    /// Routines may overlap, so the work of measuring them is bounded too.
    scanned: u64,
}

impl Calls<'_> {
    fn extent(&mut self, start: usize, calls_open: u64) -> Checked<Extent> {
        if let Some(known) = self.extents.get(&start) {
            return known.ok_or_else(|| FormatError::new("calls may not be recursive"));
        }
        at_most("nested calls", calls_open, limits::CALL_DEPTH as u64)?;
        require!(self.depths[start] == 0, "a call may not land inside an if or a loop");
        self.extents.insert(start, None);
        let mut extent = Extent::default();
        for (at, instruction) in self.kernel.code.iter().enumerate().skip(start) {
            self.scanned += 1;
            extent.instructions += 1;
            let depth = u64::from(self.depths[at]);
            extent.nesting = extent.nesting.max(depth);
            match instruction.op.action() {
                Action::Call => {
                    let callee = self.extent(instruction.immediate as usize, calls_open + 1);
                    let callee =
                        callee.map_err(|error| if error.instruction.is_some() { error } else { error.at(at) })?;
                    extent.instructions += callee.instructions;
                    extent.nesting = extent.nesting.max(depth + callee.nesting);
                    extent.calls = extent.calls.max(callee.calls + 1);
                }
                Action::Return | Action::Halt if depth == 0 && instruction.guard.is_none() => break,
                _ => {}
            }
            let instructions = extent.instructions.max(self.scanned);
            at_most("instructions, with calls written out,", instructions, limits::INSTRUCTIONS as u64)?;
        }
        at_most("nested constructs, counted through calls,", extent.nesting, limits::NESTING as u64)?;
        at_most("nested calls", extent.calls, limits::CALL_DEPTH as u64)?;
        self.extents.insert(start, Some(extent));
        Ok(extent)
    }
}
