//! Cooperative matrices.
//!
//! The IR holds an accumulator as the lane's own elements. Where those go from one product to the next unchanged, even
//! around a loop, the matrix is never taken apart. A driver then sees the loop that a shader written by hand would have.

use rustc_hash::FxHashMap;
use spirv::{Capability, CooperativeMatrixLayout, CooperativeMatrixUse, FPEncoding, MemoryAccess, Op, StorageClass};
use wave_ir::abi::{MatrixShape, Operand};
use wave_ir::{Block, Exit, Inst, Intrinsic, Operation, Value};
use wave_isa::{DType, Scope, Type};

use super::Emitter;
use crate::module::Id;

/// The `CooperativeMatrixOperands` which say that A, B, C and the result have signed components.
const ALL_SIGNED: u32 = 0xF;

/// Some parameters of a loop that make an accumulator, and the variable that carries it.
#[derive(Clone)]
struct Carried {
    positions: Vec<usize>,
    ty: Id,
    variable: Id,
}

#[derive(Default)]
pub(super) struct Matrices {
    /// The values that are elements of an accumulator: its id, and their index. Each use takes one out anew.
    elements: FxHashMap<Value, (Id, u32)>,
    /// By a loop's body.
    carried: FxHashMap<Block, Vec<Carried>>,
}

impl Emitter<'_> {
    fn component_type(&mut self, dtype: DType) -> Id {
        if dtype.is_signed() {
            self.module.integer(dtype.bits());
            return self.module.declare_type(Op::TypeInt, &[dtype.bits(), 1]);
        } else if dtype != DType::BF16 {
            return self.module.float(dtype.bits());
        }
        self.module.extend_with("SPV_KHR_bfloat16");
        self.module.require(Capability::BFloat16TypeKHR);
        self.module.require(Capability::BFloat16CooperativeMatrixKHR);
        self.module.declare_type(Op::TypeFloat, &[16, FPEncoding::BFloat16KHR as u32])
    }

    /// That of an operand, or else of the accumulator.
    fn matrix_type(&mut self, shape: MatrixShape, operand: Option<Operand>) -> Id {
        self.module.extend_with("SPV_KHR_cooperative_matrix");
        self.module.require(Capability::CooperativeMatrixKHR);
        let [m, n, k] = shape.bits.map(|bits| 1 << bits);
        let (dtype, rows, columns, role) = match operand {
            Some(Operand::A) => (shape.operand, m, k, CooperativeMatrixUse::MatrixAKHR),
            Some(Operand::B) => (shape.operand, k, n, CooperativeMatrixUse::MatrixBKHR),
            None => (shape.accumulator, m, n, CooperativeMatrixUse::MatrixAccumulatorKHR),
        };
        let [rows, columns, role] = [rows, columns, role as u32].map(|number| self.module.word(number));
        let operands = [self.component_type(dtype), self.scope(Scope::Wave), rows, columns, role];
        self.module.declare_type(Op::TypeCooperativeMatrixKHR, &operands)
    }

    /// Gives a variable to each product's result that a loop continues with. They come before the function's code.
    pub(super) fn declare_carried_matrices(&mut self) {
        let function = self.function;
        function.walk(Block::ENTRY, &mut |body, data| {
            let Exit::Continue(target, next) = &data.exit else { return };
            for inst in data.insts.iter().filter(|_| *target == body) {
                let Operation::Intrinsic(Intrinsic::Mma(shape)) = inst.operation else { continue };
                let position = |result: &Value| next.iter().position(|value| value == result);
                let Some(positions) = inst.results.iter().map(position).collect() else { continue };
                let ty = self.matrix_type(shape, None);
                let pointer = self.module.pointer(StorageClass::Function, ty);
                let variable = self.typed(Op::Variable, pointer, &[StorageClass::Function as u32]);
                self.matrices.carried.entry(body).or_default().push(Carried { positions, ty, variable });
            }
        });
    }

    /// The ids of the values that start a turn of a loop. Accumulators go to their variables, and leave zeros here.
    pub(super) fn pass_to_loop(&mut self, body: Block, values: &[Value]) -> Vec<Id> {
        let mut ids = vec![None; values.len()];
        for Carried { positions, ty, variable } in self.matrices.carried.get(&body).cloned().unwrap_or_default() {
            let matrix = self.accumulator(ty, &positions.iter().map(|&at| values[at]).collect::<Vec<_>>());
            self.statement(Op::Store, &[variable, matrix]);
            positions.into_iter().for_each(|at| ids[at] = Some(self.module.constant(self.function.ty(values[at]), 0)));
        }
        ids.into_iter().zip(values).map(|(id, &value)| id.unwrap_or_else(|| self.id(value))).collect()
    }

    /// At the start of a loop's body, binds the parameters that its variables hold.
    pub(super) fn receive_matrices(&mut self, body: Block) {
        for Carried { positions, ty, variable } in self.matrices.carried.get(&body).cloned().unwrap_or_default() {
            let (matrix, params) = (self.typed(Op::Load, ty, &[variable]), &self.function[body].params);
            self.bind_elements(positions.into_iter().map(|at| params[at]), matrix);
        }
    }

    fn bind_elements(&mut self, values: impl Iterator<Item = Value>, matrix: Id) {
        self.matrices.elements.extend(values.zip((0..).map(|index| (matrix, index))));
    }

    /// Takes a value out of its accumulator, if it is in one.
    pub(super) fn matrix_element(&mut self, value: Value) -> Option<Id> {
        let &(matrix, index) = self.matrices.elements.get(&value)?;
        if self.function.ty(value) == Type::F32 {
            return Some(self.op(Op::CompositeExtract, Type::F32, &[matrix, index]));
        }
        let ty = self.component_type(DType::I32);
        let signed = self.typed(Op::CompositeExtract, ty, &[matrix, index]);
        Some(self.op(Op::Bitcast, Type::I32, &[signed]))
    }

    /// A device has one shape for each type of accumulator, so a matrix that has these elements in this order has this type.
    fn accumulator(&mut self, ty: Id, values: &[Value]) -> Id {
        let elements = &self.matrices.elements;
        if let Some(&(matrix, _)) = elements.get(&values[0])
            && values.iter().zip(0..).all(|(value, index)| elements.get(value) == Some(&(matrix, index)))
        {
            return matrix;
        }
        let mut ids = self.ids(values);
        if self.function.ty(values[0]) == Type::I32 {
            let signed = self.component_type(DType::I32);
            ids.iter_mut().for_each(|id| *id = self.typed(Op::Bitcast, signed, &[*id]));
        }
        self.assemble(ty, &ids)
    }

    /// A matrix is constructed from one element, which fills it.
    fn assemble(&mut self, ty: Id, elements: &[Id]) -> Id {
        let filled = self.typed(Op::CompositeConstruct, ty, &elements[..1]);
        let others = elements.iter().zip(0..).filter(|&(&element, _)| element != elements[0]);
        others.fold(filled, |matrix, (&element, index)| self.typed(Op::CompositeInsert, ty, &[element, matrix, index]))
    }

    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<(), String> {
        let result = match intrinsic {
            Intrinsic::PackHalves | Intrinsic::PackBytes => self.pack_word(&inst.args),
            Intrinsic::LoadOperand { array, shape, operand, stride, transposed } => {
                // A has a row for each m, and B one for each k.
                let order = match (operand == Operand::A) != transposed {
                    true => CooperativeMatrixLayout::RowMajorKHR,
                    false => CooperativeMatrixLayout::ColumnMajorKHR,
                };
                let (place, count) = self.shared_place(array, inst.args[0]);
                let head = vec![place, self.module.word(order as u32), self.module.word(stride / count)];
                let operands = [head, self.access_operands(array, None, MemoryAccess::MAKE_POINTER_VISIBLE)].concat();
                let ty = self.matrix_type(shape, Some(operand));
                self.typed(Op::CooperativeMatrixLoadKHR, ty, &operands)
            }
            Intrinsic::MakeOperand(shape, operand) => {
                let elements: Vec<Id> = inst.args.iter().map(|&value| self.component(shape.operand, value)).collect();
                let ty = self.matrix_type(shape, Some(operand));
                self.assemble(ty, &elements)
            }
            Intrinsic::Mma(shape) => {
                let ty = self.matrix_type(shape, None);
                let mut operands =
                    vec![self.id(inst.args[0]), self.id(inst.args[1]), self.accumulator(ty, &inst.args[2..])];
                operands.extend(shape.operand.is_signed().then_some(ALL_SIGNED));
                let sums = self.typed(Op::CooperativeMatrixMulAddKHR, ty, &operands);
                self.bind_elements(inst.results.iter().copied(), sums);
                return Ok(());
            }
            other => return Err(format!("SPIR-V has no {other:?}")),
        };
        self.bind(&inst.results, &[result]);
        Ok(())
    }

    fn component(&mut self, dtype: DType, value: Value) -> Id {
        let (ty, id) = (self.component_type(dtype), self.id(value));
        if dtype == DType::BF16 {
            return self.typed(Op::FConvert, ty, &[id]);
        }
        let short = self.module.integer(16);
        let bits = self.typed(Op::UConvert, short, &[id]);
        self.typed(Op::Bitcast, ty, &[bits])
    }
}
