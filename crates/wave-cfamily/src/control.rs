//! Structured control flow, in which every jump names the innermost loop.

use wave_ir::{Block, Exit, Inst, Operation, Value};

use crate::arithmetic::{literal, type_name};
use crate::printer::Printer;

impl<'a> Printer<'a> {
    fn declare(&mut self, variable: Value, first: Option<Value>) {
        let ty = self.function.ty(variable);
        let first = first.map_or_else(|| literal(ty, 0), |value| self.name(value));
        self.line(format!("{} {} = {first};", type_name(ty), self.name(variable)));
    }

    /// Gives variables new values, all at once.
    fn assign(&mut self, receivers: &[Value], values: &[Value]) {
        let is_receiver = |value: &Value| receivers.first() <= Some(value) && Some(value) <= receivers.last();
        let mut assignments = Vec::new();
        for (&receiver, value) in receivers.iter().zip(values).filter(|(receiver, value)| receiver != value) {
            let (target, mut source) = (self.name(receiver), self.name(*value));
            if is_receiver(value) {
                if self.syntax.has_opaque {
                    source = format!("wave::opaque({source})");
                }
                self.line(format!("const {} next_{target} = {source};", type_name(self.function.ty(receiver))));
                source = format!("next_{target}");
            }
            assignments.push(format!("{target} = {source};"));
        }
        assignments.into_iter().for_each(|assignment| self.line(assignment));
    }

    /// Prints a block. One that yields gives its values to `results`.
    pub fn block(&mut self, block: Block, results: &[Value]) -> Result<(), String> {
        let data = &self.function[block];
        for inst in &data.insts {
            match inst.operation {
                Operation::If { then, otherwise } => self.branch(inst, then, otherwise)?,
                Operation::Loop(body) => self.repeat(inst, body)?,
                _ => self.simple(inst)?,
            }
        }
        let (receivers, statement) = match data.exit {
            Exit::Yield(ref values) if block == Block::ENTRY => {
                self.line(format!("return {};", self.name(values[0])));
                return Ok(());
            }
            Exit::Yield(_) => (results, None),
            Exit::Break(..) => (*self.loop_results.last().expect("a break is inside a loop"), Some("break;")),
            Exit::Continue(target, _) => (&self.function[target].params[..], Some("continue;")),
            Exit::Halt | Exit::Unreachable => (results, Some("return;")),
        };
        self.assign(receivers, data.exit.values());
        if let Some(statement) = statement {
            self.line(statement);
        }
        Ok(())
    }

    fn nested(&mut self, opening: &str, block: Block, results: &[Value]) -> Result<(), String> {
        self.line(opening);
        self.depth += 1;
        self.block(block, results)?;
        self.depth -= 1;
        Ok(())
    }

    fn branch(&mut self, inst: &Inst, then: Block, otherwise: Block) -> Result<(), String> {
        let function = self.function;
        inst.results.iter().for_each(|&result| self.declare(result, None));
        let is_empty = |arm: Block| function[arm].insts.is_empty() && function[arm].yields() && inst.results.is_empty();
        let (negation, first, second) = if is_empty(then) { ("!", otherwise, then) } else { ("", then, otherwise) };
        self.nested(&format!("if ({negation}{}) {{", self.name(inst.args[0])), first, &inst.results)?;
        if !is_empty(second) {
            self.nested("} else {", second, &inst.results)?;
        }
        self.line("}");
        Ok(())
    }

    fn repeat(&mut self, inst: &'a Inst, body: Block) -> Result<(), String> {
        let data = &self.function[body];
        inst.results.iter().for_each(|&result| self.declare(result, None));
        data.params.iter().zip(&inst.args).for_each(|(&param, &first)| self.declare(param, Some(first)));
        let [opening, closing] = if data.repeats { ["while (true) {", "}"] } else { ["do {", "} while (false);"] };
        self.loop_results.push(&inst.results);
        self.nested(opening, body, &[])?;
        self.loop_results.pop();
        self.line(closing);
        Ok(())
    }
}
