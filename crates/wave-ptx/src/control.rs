//! Structured control flow as labels and branches.

use wave_ir::{Block, Exit, Inst, Operation, Value};

use crate::printer::{Printer, class, emit};

impl<'a> Printer<'a> {
    fn label(&mut self, label: &str) {
        self.body += &format!("{label}:\n");
    }

    /// Gives registers new values, all at once.
    fn assign(&mut self, receivers: &[Value], values: &[Value]) {
        let changed = || receivers.iter().zip(values).filter(|(receiver, value)| receiver != value);
        let mut sources: Vec<String> = changed().map(|(_, &value)| self.bits(value)).collect();
        let is_receiver = |value: &Value| {
            receivers.first().is_some_and(|&first| (first..=receivers[receivers.len() - 1]).contains(value))
        };
        for ((_, &value), source) in changed().zip(&mut sources).filter(|((_, value), _)| is_receiver(value)) {
            let ty = self.function.ty(value);
            let saved = self.temporary(ty);
            emit!(self, "mov.{} {saved}, {source}", class(ty).2);
            *source = saved;
        }
        for ((&receiver, _), source) in changed().zip(sources) {
            emit!(self, "mov.{} {}, {source}", class(self.function.ty(receiver)).2, self.name(receiver));
        }
    }

    /// Prints a block. One that yields gives its values to `results`, and then branches to `join` if there is one.
    pub fn block(&mut self, block: Block, results: &[Value], join: Option<&str>) -> Result<(), String> {
        let data = &self.function[block];
        for inst in &data.insts {
            match inst.operation {
                Operation::If { then, otherwise } => self.branch(inst, then, otherwise)?,
                Operation::Loop(body) => {
                    self.assign(&self.function[body].params, &inst.args);
                    self.label(&format!("$loop{}", body.index()));
                    self.loops.push((body, &inst.results));
                    self.block(body, &[], None)?;
                    self.loops.pop();
                    self.label(&format!("$done{}", body.index()));
                }
                _ => self.simple(inst)?,
            }
        }
        let receivers = match data.exit {
            Exit::Break(target, _) => {
                self.loops.iter().rfind(|(body, _)| *body == target).map_or(&[][..], |open| open.1)
            }
            Exit::Continue(target, _) => &self.function[target].params,
            _ => results,
        };
        self.assign(receivers, data.exit.values());
        match (leaving(&data.exit), join) {
            (Some(statement), _) => self.statement(&statement),
            (None, Some(join)) => emit!(self, "bra {join}"),
            (None, None) => {}
        }
        Ok(())
    }

    fn branch(&mut self, inst: &'a Inst, then: Block, otherwise: Block) -> Result<(), String> {
        let (function, condition) = (self.function, self.name(inst.args[0]));
        let guard = |when: bool| format!("@{}{condition}", if when { "" } else { "!" });
        if let Some((when, arm)) = function.as_guard(inst) {
            let (data, label) = (&function[arm], format!("$leave{}", arm.index()));
            if let Some(statement) =
                leaving(&data.exit).filter(|_| data.insts.is_empty() && data.exit.values().is_empty())
            {
                emit!(self, "{} {statement}", guard(when));
                return Ok(());
            }
            // A lane takes this way at most once, so it is kept out of the line of the code that goes on.
            if data.insts.iter().all(|inst| inst.operation.is_pure()) && !matches!(data.exit, Exit::Continue(..)) {
                emit!(self, "{} bra {label}", guard(when));
                std::mem::swap(&mut self.body, &mut self.cold);
                self.label(&label);
                self.block(arm, &[], None)?;
                std::mem::swap(&mut self.body, &mut self.cold);
                return Ok(());
            }
        }
        for (when, arm, other) in [(true, then, otherwise), (false, otherwise, then)] {
            // Left to itself, ptxas often branches round a single load, and then cannot overlap it with the next.
            if let ([load], [], Exit::Yield(loaded), Exit::Yield(instead)) =
                (&function[arm].insts[..], &function[other].insts[..], &function[arm].exit, &function[other].exit)
                && let Operation::Load(array) = load.operation
                && *loaded == load.results
            {
                self.assign(loaded, instead);
                self.load(load, array, None, &(guard(when) + " "));
                self.assign(&inst.results, loaded);
                return Ok(());
            }
        }
        let is_empty = |arm: Block| function[arm].insts.is_empty() && function[arm].yields() && inst.results.is_empty();
        let (when, first, second) = if is_empty(then) { (false, otherwise, then) } else { (true, then, otherwise) };
        let (skip, join) = (format!("$else{}", then.index()), format!("$join{}", then.index()));
        emit!(self, "{} bra {skip}", guard(!when));
        self.block(first, &inst.results, (!is_empty(second)).then_some(&join))?;
        self.label(&skip);
        if !is_empty(second) {
            self.block(second, &inst.results, None)?;
            self.label(&join);
        }
        Ok(())
    }
}

/// The statement for an exit that does not yield.
fn leaving(exit: &Exit) -> Option<String> {
    match exit {
        Exit::Yield(_) => None,
        Exit::Break(target, _) => Some(format!("bra $done{}", target.index())),
        Exit::Continue(target, _) => Some(format!("bra $loop{}", target.index())),
        Exit::Halt | Exit::Unreachable => Some("ret".to_owned()),
    }
}
