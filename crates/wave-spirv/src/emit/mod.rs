//! Writing a lowered function as one entry point.

mod arithmetic;
mod control;
mod inputs;
mod matrix;
mod memory;
mod misfusion;
mod sync;

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, ExecutionMode, ExecutionModel, GlslStd450Op, Op};
use wave_ir::abi::Layout;
use wave_ir::lower::{called, routine};
use wave_ir::{ArrayId, Block, Function, Inst, Operation, Value};
use wave_isa::Type;

use self::control::OpenLoop;
use self::matrix::Matrices;
use self::memory::Home;
use self::sync::Ordering;
use crate::Target;
use crate::module::{GLSL, Id, Module, literal};

/// What is known of the kernel, and of every launch.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub workgroup: [u32; 3],
    pub uses_lanes: bool,
    pub disjoint: bool,
    pub headroom: bool,
    pub report: ArrayId,
}

/// What a driver must know of an entry point.
pub(crate) struct Entry {
    pub tables: Vec<u8>,
    pub uses_lanes: bool,
}

struct Emitter<'a> {
    module: &'a mut Module,
    function: &'a Function,
    layout: &'a Layout,
    target: &'a Target,
    shape: Shape,
    /// By value; 0 until it is defined.
    ids: Vec<Id>,
    /// The label of the block being written.
    label: Id,
    loops: Vec<OpenLoop>,
    /// The blocks that are open.
    depth: u32,
    /// The global variables that the entry point uses.
    interface: Vec<Id>,
    builtins: FxHashMap<BuiltIn, Id>,
    push_constants: Id,
    /// By array, for those that are accessed.
    homes: Vec<Option<Home>>,
    /// The words that vector loads gave, by their narrow elements.
    loaded_words: FxHashMap<Vec<Id>, Id>,
    matrices: Matrices,
    ordering: Ordering,
    /// Added to offsets for a driver that [loads when idle](Target::loads_when_idle).
    scatter: Option<Id>,
    /// -0 of each float type that the kernel needs, made where a driver cannot see it. Mesa takes the constant for +0
    /// in a minimum or a maximum.
    negative_zeros: Vec<(Type, Id)>,
    /// The function for each instruction that is called. It may read the push constants, so entry points share none.
    routines: FxHashMap<wave_isa::Op, Id>,
}

pub(crate) fn entry(
    module: &mut Module,
    name: &str,
    function: &Function,
    layout: &Layout,
    target: &Target,
    shape: Shape,
) -> Result<Entry, String> {
    let (id, label, void) = (module.id(), module.id(), module.declare_type(Op::TypeVoid, &[]));
    let signature = module.declare_type(Op::TypeFunction, &[void]);
    module.code.push(Op::Function, &[void, id, 0, signature]);
    module.code.push(Op::Label, &[label]);
    let routines: Vec<_> = called(function).into_iter().map(|op| (op, routine(op))).collect();
    let mut emitter = Emitter {
        routines: routines.iter().map(|&(op, _)| (op, module.id())).collect(),
        module,
        function,
        layout,
        target,
        shape,
        ids: vec![0; function.value_count()],
        label,
        loops: Vec::new(),
        depth: 0,
        interface: Vec::new(),
        builtins: FxHashMap::default(),
        push_constants: 0,
        homes: Vec::new(),
        loaded_words: FxHashMap::default(),
        matrices: Matrices::default(),
        scatter: None,
        negative_zeros: Vec::new(),
        ordering: Ordering::of(function, shape.report, shape.disjoint),
    };
    emitter.declare_push_constants();
    emitter.declare_carried_matrices();
    let tables = emitter.declare_arrays()?;
    emitter.scatter = target.loads_when_idle.then(|| emitter.varying_zero());
    emitter.hide_negative_zeros();
    emitter.block(Block::ENTRY, None)?;
    emitter.statement(Op::FunctionEnd, &[]);
    for (op, body) in &routines {
        emitter.define(emitter.routines[op], body)?;
    }
    emitter.declare_entry(id, name);
    Ok(Entry { tables, uses_lanes: shape.uses_lanes })
}

impl<'a> Emitter<'a> {
    /// Writes a routine, once the entry point's own function has ended.
    fn define(&mut self, id: Id, routine: &'a Function) -> Result<(), String> {
        (self.function, self.ids) = (routine, vec![0; routine.value_count()]);
        self.ordering = Ordering::of(routine, self.shape.report, self.shape.disjoint);
        let body = &routine[Block::ENTRY];
        let types = body.exit.values().iter().chain(&body.params).map(|&value| self.module.ty(routine.ty(value)));
        let types: Vec<Id> = types.collect();
        let signature = self.module.declare_type(Op::TypeFunction, &types);
        self.statement(Op::Function, &[types[0], id, 0, signature]);
        let params: Vec<Id> = types[1..].iter().map(|&ty| self.typed(Op::FunctionParameter, ty, &[])).collect();
        self.bind(&body.params, &params);
        let label = self.module.id();
        self.start(label);
        self.block(Block::ENTRY, None)?;
        self.statement(Op::FunctionEnd, &[]);
        Ok(())
    }

    fn declare_entry(self, id: Id, name: &str) {
        let Self { module, target, shape, .. } = self;
        let head = vec![ExecutionModel::GLCompute as u32, id];
        module.entries.push(Op::EntryPoint, &[head, literal(name), self.interface].concat());
        // One row of invocations has no limit but its length, and can be made of whole subgroups.
        let unit = if shape.uses_lanes { target.wave_width } else { 1 };
        let invocations = shape.workgroup.iter().product::<u32>().next_multiple_of(unit);
        module.modes.push(Op::ExecutionMode, &[id, ExecutionMode::LocalSize as u32, invocations, 1, 1]);
        if shape.uses_lanes && target.reconverges {
            module.extend_with("SPV_KHR_maximal_reconvergence");
            module.modes.push(Op::ExecutionMode, &[id, ExecutionMode::MaximallyReconvergesKHR as u32]);
        }
        for (bits, modes) in [16, 32, 64].into_iter().zip(target.float_modes) {
            for (is_on, capability, mode) in [
                (modes.special_values, Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve),
                (modes.subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
                (modes.nearest_even, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
            ] {
                if is_on {
                    module.require(capability);
                    module.modes.push(Op::ExecutionMode, &[id, mode as u32, bits]);
                }
            }
        }
    }

    fn hide_negative_zeros(&mut self) {
        let function = self.function;
        for ty in [Type::F32, Type::F64] {
            let is_wanted =
                |&value: &Value| function.ty(value) == ty && function.constant(value) == Some(ty.sign_bit());
            let mut is_used = false;
            function.walk(Block::ENTRY, &mut |_, block| {
                is_used |= block.insts.iter().flat_map(|inst| &inst.args).chain(block.exit.values()).any(is_wanted);
            });
            if is_used {
                let zero = self.opaque_zero();
                let sign = self.with_constant(Op::BitwiseOr, Type::I32, zero, Type::F32.sign_bit());
                let bits = if ty.is_wide() { self.pack(&[zero, sign]) } else { sign };
                let hidden = self.op(Op::Bitcast, ty, &[bits]);
                self.negative_zeros.push((ty, hidden));
            }
        }
    }

    fn id(&mut self, value: Value) -> Id {
        let ty = self.function.ty(value);
        match self.function.constant(value) {
            Some(bits) => match self.negative_zeros.iter().find(|zero| zero.0 == ty && bits == ty.sign_bit()) {
                Some(&(_, hidden)) => hidden,
                None => self.module.constant(ty, bits),
            },
            None => self.matrix_element(value).unwrap_or(self.ids[value.index()]),
        }
    }

    fn ids(&mut self, values: &[Value]) -> Vec<Id> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    fn bind(&mut self, values: &[Value], ids: &[Id]) {
        values.iter().zip(ids).for_each(|(value, &id)| self.ids[value.index()] = id);
    }

    /// An instruction with no result.
    fn statement(&mut self, op: Op, operands: &[u32]) {
        self.module.code.push(op, operands);
    }

    /// An instruction whose result has a SPIR-V type.
    fn typed(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.module.id();
        self.statement(op, &[&[ty, id], operands].concat());
        id
    }

    /// An instruction whose result has a register's type.
    fn op(&mut self, op: Op, ty: Type, operands: &[u32]) -> Id {
        let ty = self.module.ty(ty);
        self.typed(op, ty, operands)
    }

    fn with_constant(&mut self, op: Op, ty: Type, value: Id, bits: u64) -> Id {
        let constant = self.module.constant(ty, bits);
        self.op(op, ty, &[value, constant])
    }

    fn extended(&mut self, op: GlslStd450Op, ty: Type, operands: &[Id]) -> Id {
        self.op(Op::ExtInst, ty, &[&[GLSL, op as u32], operands].concat())
    }

    fn bitcast(&mut self, value: Id, from: Type, to: Type) -> Id {
        if from == to { value } else { self.op(Op::Bitcast, to, &[value]) }
    }

    fn pack(&mut self, words: &[Id]) -> Id {
        let pair = self.module.word_vector(2);
        let pair = self.typed(Op::CompositeConstruct, pair, words);
        self.op(Op::Bitcast, Type::I64, &[pair])
    }

    /// Writes an instruction that holds no block.
    fn simple(&mut self, inst: &Inst) -> Result<(), String> {
        let args = self.ids(&inst.args);
        let ty = inst.results.first().map_or(Type::I32, |&result| self.function.ty(result));
        let result = match inst.operation {
            Operation::Pure(op) => self.unfused(inst, op, ty, args)?,
            Operation::Call(op) => self.op(Op::FunctionCall, ty, &[vec![self.routines[&op]], args].concat()),
            Operation::Select => self.op(Op::Select, ty, &args),
            Operation::Bitcast => self.op(Op::Bitcast, ty, &args),
            Operation::Low => self.op(Op::UConvert, ty, &args),
            Operation::High => {
                let shifted = self.with_constant(Op::ShiftRightLogical, Type::I64, args[0], 32);
                self.op(Op::UConvert, ty, &[shifted])
            }
            Operation::Pack => self.pack(&args),
            Operation::Input(input) => self.input(input, ty)?,
            Operation::Load(array) => self.load(array, inst.args[0]),
            Operation::AtomicLoad(array, scope) => self.atomic(array, None, scope, inst.args[0], &[]),
            Operation::Atomic(array, op, scope) => self.atomic(array, Some(op), scope, inst.args[0], &args[1..]),
            Operation::RawBallot => self.ballot(ty, args[0]),
            Operation::RawShuffle(kind) => self.shuffle(kind, args[0], args[1]),
            Operation::Reduce(op, dtype) => self.reduce(op, dtype, args[0]),
            _ => return self.effect(inst, &args),
        };
        self.bind(&inst.results, &[result]);
        Ok(())
    }

    fn effect(&mut self, inst: &Inst, args: &[Id]) -> Result<(), String> {
        match inst.operation {
            Operation::Store(array) => self.store(array, inst.args[0], args[1]),
            Operation::LoadVector { array, count } => {
                let elements = self.load_vector(array, inst.args[0], count.into());
                self.bind(&inst.results, &elements);
            }
            Operation::StoreVector { array, .. } => self.store_vector(array, inst.args[0], &inst.args[1..]),
            Operation::Barrier => self.barrier(wave_isa::Scope::Workgroup),
            Operation::WaveBarrier => self.barrier(wave_isa::Scope::Wave),
            Operation::Fence(order, scope) => self.fence(order, scope),
            other => return Err(format!("SPIR-V has no {other:?}")),
        }
        Ok(())
    }
}
