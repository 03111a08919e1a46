//! A function as text, for people to read.

use std::fmt::{self, Display, Formatter};

use wave_isa::Type;

use crate::{Block, Exit, Function, Inst, Operation, Value};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel {} {{", self.kernel.name)?;
        for (index, array) in self.kernel.arrays.iter().enumerate() {
            let len = array.fixed_len().map_or(String::new(), |len| len.to_string());
            writeln!(f, "  a{index} = {}: {}[{len}]", array.name, array.element)?;
        }
        self.write_block(f, Block::ENTRY, 1)?;
        writeln!(f, "}}")
    }
}

impl Function {
    fn show(&self, values: &[Value]) -> String {
        let one = |&value: &Value| match (self.ty(value), self.constant(value)) {
            (_, None) => format!("v{}", value.0),
            (Type::Pred, Some(bits)) => (bits != 0).to_string(),
            (Type::I32, Some(bits)) => (bits as i32).to_string(),
            (Type::I64, Some(bits)) => format!("{}i64", bits as i64),
            (Type::F32, Some(bits)) => format!("{:?}", f32::from_bits(bits as u32)),
            (Type::F64, Some(bits)) => format!("{:?}f64", f64::from_bits(bits)),
        };
        values.iter().map(one).collect::<Vec<_>>().join(", ")
    }

    fn declare(&self, values: &[Value]) -> String {
        values.iter().map(|&value| format!("v{}: {}", value.0, self.ty(value))).collect::<Vec<_>>().join(", ")
    }

    /// An instruction without the blocks that it holds.
    pub(crate) fn headline(&self, inst: &Inst) -> String {
        let operation = match inst.operation {
            Operation::Pure(op) => op.mnemonic().to_owned(),
            Operation::Input(input) => format!("{input:?}").to_lowercase(),
            Operation::Load(array) => format!("load a{}", array.0),
            Operation::Store(array) => format!("store a{}", array.0),
            Operation::LoadVector { array, count } => format!("load.x{count} a{}", array.0),
            Operation::StoreVector { array, count } => format!("store.x{count} a{}", array.0),
            Operation::Check { array, axis, .. } => format!("check a{}.{axis}", array.0),
            Operation::If { .. } => "if".to_owned(),
            Operation::Loop(body) => format!("loop b{} ({}) from", body.0, self.declare(&self[body].params)),
            other => format!("{other:?}").to_lowercase(),
        };
        let equals = if inst.results.is_empty() { "" } else { " = " };
        format!("{}{equals}{operation} {}", self.declare(&inst.results), self.show(&inst.args)).trim_end().to_owned()
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: Block, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for inst in &self[block].insts {
            write!(f, "{indent}{}", self.headline(inst))?;
            for (position, inner) in inst.operation.blocks().enumerate() {
                if position == 0 || !self[inner].insts.is_empty() || self[inner].exit != Exit::Yield(Default::default())
                {
                    writeln!(f, "{} {{", if position == 0 { "" } else { " else" })?;
                    self.write_block(f, inner, depth + 1)?;
                    write!(f, "{indent}}}")?;
                }
            }
            writeln!(f)?;
        }
        let exit = &self[block].exit;
        let word = match exit {
            Exit::Yield(values) if values.is_empty() => return Ok(()),
            Exit::Yield(_) => "yield".to_owned(),
            Exit::Break(target, _) => format!("break b{}", target.0),
            Exit::Continue(target, _) => format!("continue b{}", target.0),
            Exit::Halt => "halt".to_owned(),
            Exit::Unreachable => "unreachable".to_owned(),
        };
        writeln!(f, "{indent}{}", format!("{word} {}", self.show(exit.values())).trim_end())
    }
}
