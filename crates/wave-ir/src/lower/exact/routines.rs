//! The functions that [`Operation::Call`] names. A translator prints each once, however often it is called.

use std::cell::RefCell;

use wave_isa::Op::{self, *};
use wave_isa::{Convention, Kernel};

use super::term::{Term, bits_type};
use super::{convert, soft};
use crate::{Block, Builder, Exit, Function, Operation, Values};

/// The instructions whose routines a function calls, each once.
pub fn called(function: &Function) -> Vec<Op> {
    let mut called = Vec::new();
    function.walk(Block::ENTRY, &mut |_, data| {
        for inst in &data.insts {
            match inst.operation {
                Operation::Call(op) if !called.contains(&op) => called.push(op),
                _ => {}
            }
        }
    });
    called
}

/// The routine for an instruction that is [`called`]. Its body has parameters and yields the result. It holds only
/// integer arithmetic, and calls nothing.
pub fn routine(op: Op) -> Function {
    let mut builder = Builder::new(Kernel::new(op.mnemonic(), Convention::Named));
    let params: Values = op.argument_types().map(|ty| builder.add_param(Block::ENTRY, bits_type(ty))).collect();
    let result = {
        let builder = RefCell::new(&mut builder);
        let args: Vec<Term> = params.iter().map(|&value| Term { builder: &builder, value }).collect();
        body(op, &args).value
    };
    builder.exit(Exit::Yield(Values::from_elem(result, 1)));
    let function = builder.finish();
    debug_assert_eq!(crate::verify(&function), Ok(()));
    function
}

fn body<'a>(op: Op, args: &[Term<'a>]) -> Term<'a> {
    let (x, ty) = (args[0], op.result_type().expect("a pure instruction has a result"));
    match op {
        Dadd => soft::add(x, args[1]),
        Dmul => soft::multiply(x, args[1]),
        Fma | Dma => soft::fma(x, args[1], args[2]),
        Fdiv | Ddiv => soft::divide(x, args[1]),
        Fsqrt | Dsqrt => soft::square_root(x),
        Dfloor | Dceil | Dround | Dtrunc => convert::whole_number(op, x),
        CvtF64F32 => convert::widen_f32(x),
        CvtF32F64 => convert::round_f32(x),
        CvtF64I32 | CvtF64I64 => convert::from_integer(x, true),
        CvtF64U32 | CvtF64U64 => convert::from_integer(x, false),
        CvtI32F64 | CvtI64F64 => convert::to_integer(x, ty, true),
        CvtU32F64 | CvtU64F64 => convert::to_integer(x, ty, false),
        _ => unreachable!("nothing calls {}", op.mnemonic()),
    }
}
