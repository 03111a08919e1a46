//! The invariants of a function.
//!
//! - A value is used only where it is visible.
//! - Arguments and results have the types that their operation states.
//! - Only an arm or a routine yields; a break or a continue names an enclosing loop; each passes the types that are expected.
//! - A block is held once, and is unreachable at its end only after an instruction that never ends normally.

use wave_isa::{AtomicOp, Type};

use crate::lower::bits_type;
use crate::print::Printer;
use crate::{Block, Exit, Function, Inst, Operation, Value};

/// Checks a function. The error names the instruction at fault, and ends with the whole function.
pub fn verify(function: &Function) -> Result<(), String> {
    let mut verifier = Verifier {
        function,
        visible: vec![false; function.value_count()],
        seen: vec![false; function.block_count()],
        loops: Vec::new(),
    };
    let entry = &function[Block::ENTRY];
    let results = (!entry.params.is_empty()).then(|| entry.exit.values());
    verifier.block(Block::ENTRY, results).map_err(|cause| format!("{cause}\n{function}"))
}

struct Verifier<'a> {
    function: &'a Function,
    visible: Vec<bool>,
    seen: Vec<bool>,
    /// Each enclosing loop's body and results, and whether something breaks it.
    loops: Vec<(Block, &'a [Value], bool)>,
}

impl<'a> Verifier<'a> {
    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.function.ty(value)).collect()
    }

    fn uses(&self, values: &[Value]) -> Result<(), String> {
        match values.iter().find(|value| !self.visible[value.index()] && self.function.constant(**value).is_none()) {
            Some(value) => Err(format!("{} is not visible", Printer::of(self.function).value(*value))),
            None => Ok(()),
        }
    }

    /// `results` are those of the `If`, if the block is one of its arms.
    fn block(&mut self, block: Block, results: Option<&[Value]>) -> Result<(), String> {
        let function = self.function;
        let data = &function[block];
        if std::mem::replace(&mut self.seen[block.index()], true) {
            return Err("a block is held twice".to_owned());
        }
        data.params.iter().for_each(|param| self.visible[param.index()] = true);
        let mut falls_through = true;
        for inst in &data.insts {
            let own = self.uses(&inst.args).and_then(|()| self.signature(inst));
            own.map_err(|cause| format!("{}: {cause}", Printer::of(function).headline(inst)))?;
            falls_through &= self.inner_blocks(inst)?;
            inst.results.iter().for_each(|result| self.visible[result.index()] = true);
        }
        let exit = self.exit(&data.exit, results, falls_through);
        exit.map_err(|cause| format!("{}: {cause}", Printer::of(function).exit(&data.exit)))?;
        let defined = data.params.iter().chain(data.insts.iter().flat_map(|inst| &inst.results));
        defined.for_each(|value| self.visible[value.index()] = false);
        Ok(())
    }

    /// Gives whether the instruction can end normally.
    fn inner_blocks(&mut self, inst: &'a Inst) -> Result<bool, String> {
        match inst.operation {
            Operation::If { then, otherwise } => {
                self.block(then, Some(&inst.results))?;
                self.block(otherwise, Some(&inst.results))?;
                Ok(self.function[then].yields() || self.function[otherwise].yields())
            }
            Operation::Loop(body) => {
                self.loops.push((body, &inst.results, false));
                self.block(body, None)?;
                Ok(self.loops.pop().is_some_and(|(.., broken)| broken))
            }
            _ => Ok(true),
        }
    }

    fn exit(&mut self, exit: &Exit, results: Option<&[Value]>, falls_through: bool) -> Result<(), String> {
        self.uses(exit.values())?;
        let expected = match exit {
            Exit::Yield(_) => results.ok_or("only an arm may yield")?,
            Exit::Break(target, _) | Exit::Continue(target, _) => {
                let open = self.loops.iter_mut().find(|(body, ..)| body == target).ok_or("no such loop is open")?;
                open.2 |= matches!(exit, Exit::Break(..));
                if matches!(exit, Exit::Break(..)) { open.1 } else { &self.function[*target].params }
            }
            Exit::Unreachable if falls_through => return Err("the end of this block can be reached".to_owned()),
            Exit::Halt | Exit::Unreachable => &[],
        };
        let expected = self.types(expected);
        if self.types(exit.values()) == expected { Ok(()) } else { Err(format!("expected {expected:?}")) }
    }

    fn signature(&self, inst: &Inst) -> Result<(), String> {
        use Type::*;
        let (function, args, results) = (self.function, self.types(&inst.args), self.types(&inst.results));
        let arg = |at: usize| args.get(at).copied().unwrap_or(I32);
        let element = |array| function.array(array).element.register();
        let message = |at: u32| function.kernel.messages[at as usize].values().map(|dtype| dtype.register());
        let expected: (Vec<Type>, Vec<Type>) = match inst.operation {
            Operation::Pure(op) => (op.argument_types().collect(), op.result_type().into_iter().collect()),
            Operation::Call(op) => {
                (op.argument_types().map(bits_type).collect(), op.result_type().into_iter().map(bits_type).collect())
            }
            Operation::Select => (vec![Pred, arg(1), arg(1)], vec![arg(1)]),
            Operation::Bitcast => match arg(0) {
                I64 => (vec![I64], vec![F64]),
                F64 => (vec![F64], vec![I64]),
                F32 => (vec![F32], vec![I32]),
                _ => (vec![I32], vec![F32]),
            },
            Operation::Low | Operation::High => (vec![I64], vec![I32]),
            Operation::Pack => (vec![I32, I32], vec![I64]),
            Operation::Input(input) if input.ty(&function.kernel) == F64 && results == [I64] => (vec![], vec![I64]),
            Operation::Input(input) => (vec![], vec![input.ty(&function.kernel)]),
            Operation::Load(array) | Operation::AtomicLoad(array, _) => {
                (vec![function.offset_type(array)], vec![element(array)])
            }
            Operation::Store(array) => (vec![function.offset_type(array), element(array)], vec![]),
            Operation::LoadVector { array, count } | Operation::StoreVector { array, count } => {
                let bytes = usize::from(count) * function.array(array).element.size();
                if count < 2 || !bytes.is_power_of_two() || bytes > 16 {
                    return Err(format!("a vector cannot have {count} elements and {bytes} bytes"));
                }
                let (offset, elements) = (vec![function.offset_type(array)], vec![element(array); count.into()]);
                let is_load = matches!(inst.operation, Operation::LoadVector { .. });
                if is_load { (offset, elements) } else { ([offset, elements].concat(), vec![]) }
            }
            Operation::Atomic(array, op, _) => {
                let operands = std::iter::repeat_n(element(array), if op == AtomicOp::Cas { 2 } else { 1 });
                ([function.offset_type(array)].into_iter().chain(operands).collect(), vec![element(array)])
            }
            Operation::Check { index, .. } => (vec![index.register(); 2], vec![]),
            Operation::Assert(at) => ([Pred].into_iter().chain(message(at)).collect(), vec![]),
            Operation::Print(at) => (message(at).collect(), vec![]),
            Operation::Require => ([Pred].into_iter().chain(args.iter().copied().skip(1)).collect(), vec![]),
            Operation::Shuffle(_) => (vec![I32, I32], vec![I32]),
            Operation::RawShuffle(_) => (vec![I32, I32, arg(2)], vec![I32]),
            Operation::Ballot => (vec![Pred], vec![I64]),
            Operation::RawBallot => (vec![Pred, arg(1)], vec![arg(1)]),
            Operation::Any | Operation::All => (vec![Pred], vec![Pred]),
            Operation::Reduce(_, dtype) if args.len() == 2 => (vec![dtype.register(), arg(1)], vec![dtype.register()]),
            Operation::Reduce(_, dtype) | Operation::Scan(dtype) => (vec![dtype.register()], vec![dtype.register()]),
            Operation::Barrier | Operation::DivergentBarrier | Operation::Fence(..) => (vec![], vec![]),
            Operation::WaveBarrier => (args.iter().copied().take(1).collect(), vec![]),
            Operation::Intrinsic(_) => return Ok(()),
            Operation::If { .. } => (vec![Pred], results.clone()),
            Operation::Loop(body) => (self.types(&function[body].params), results.clone()),
        };
        if (args, results) == expected {
            Ok(())
        } else {
            Err(format!("expected {:?} → {:?}", expected.0, expected.1))
        }
    }
}
