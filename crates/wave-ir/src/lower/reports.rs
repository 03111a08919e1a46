//! Faults and prints as writes to the report buffer.
//!
//! A failed check breaks out of a scope around the whole kernel, to one handler that records it and halts. So each
//! check costs a comparison and a branch, and the handler's code appears once.
//!
//! Where lanes are scheduled apart, a loop that they leave at different times has a handler of its own. With a way out
//! to the common one, ptxas often does not bring its lanes together again, and all that follows runs once for each group.

use wave_isa::{Action, AtomicOp, Op, Scope, Special, Type, ValidKernel};

use crate::abi::{self, report};
use crate::passes::{Pass, Rewriter, Uniformity};
use crate::{ArrayId, Block, Builder, Exit, Function, Input, Inst, Operation, Value, Values};

/// The most words of values that go through the shared handler. A longer message is recorded where it fails.
const SHARED_WORDS: usize = 4;

/// Replaces checks, assertions and prints in a function that was lifted from `kernel`. Also gives the scope that
/// faults break, if there is one. With `lanes_part`, those in some loops halt instead.
pub fn lower_reports(function: &Function, kernel: &ValidKernel, lanes_part: bool) -> (Function, Option<Block>) {
    let mut shared_words = None;
    function.walk(Block::ENTRY, &mut |_, data| {
        for inst in data.insts.iter().filter(|inst| inst.operation.can_fault()) {
            let words_of = |&value| if was_narrowed(kernel, inst) { 2 } else { function.ty(value).words() as usize };
            let words: usize = reported(inst, &inst.args).iter().map(words_of).sum();
            shared_words = shared_words.max((words <= SHARED_WORDS).then_some(words));
        }
    });
    let mut rewriter = Rewriter::new(function, false);
    let mut reports = Reports { kernel, buffer: abi::report_buffer(kernel), handler: None, parting: Vec::new() };
    let Some(words) = shared_words else { return (rewriter.run(&mut reports), None) };
    if lanes_part {
        let (uniformity, faulting) =
            (Uniformity::of(function, Scope::Wave), function.blocks_holding(|inst| inst.operation.can_fault()));
        function.walk(Block::ENTRY, &mut |block, data| {
            reports
                .parting
                .extend((data.repeats && faulting[block.index()] && uniformity.splits(block)).then_some(block));
        });
    }
    let scope =
        reports.handling(&mut rewriter, words, |reports, rewriter| drop(rewriter.block(reports, Block::ENTRY, &[])));
    (rewriter.finish(), Some(scope))
}

/// Those of an instruction's arguments that go in its report.
fn reported<'v>(inst: &Inst, args: &'v [Value]) -> &'v [Value] {
    if matches!(inst.operation, Operation::Assert(_) | Operation::Require) { &args[1..] } else { args }
}

/// Whether a check of 64 bits is done in 32 for this launch. The host reads its report as the binary has it.
fn was_narrowed(kernel: &ValidKernel, inst: &Inst) -> bool {
    let original = kernel.code.get(inst.origin as usize).map(|instruction| instruction.op.action());
    matches!((original, inst.operation), (Some(Action::Check(was)), Operation::Check { index, .. }) if was.size() > index.size())
}

struct Reports<'k> {
    kernel: &'k ValidKernel,
    buffer: ArrayId,
    /// The scope to break, and the words of values that it takes.
    handler: Option<(Block, usize)>,
    /// The loops that have their own handlers.
    parting: Vec<Block>,
}

impl Pass for Reports<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        if let (Operation::Loop(body), Some((_, words))) = (inst.operation, self.handler)
            && self.parting.contains(&body)
        {
            let (around, _) = rewriter.builder.open_loop(&[], false);
            self.handling(rewriter, words, |reports, rewriter| {
                rewriter.copy(reports, inst);
                if !rewriter.builder.is_closed() {
                    let results = rewriter.passed(&inst.results, &inst.results);
                    rewriter.builder.exit(Exit::Break(around, results));
                }
            });
            let results = rewriter.close_loop(inst, around, &[]);
            return rewriter.bind(&inst.results, &results);
        }
        if !inst.operation.can_fault() && !matches!(inst.operation, Operation::Print(_)) {
            return rewriter.copy(self, inst);
        }
        let args = rewriter.args(inst);
        let record = |builder: &mut Builder| -> Values {
            let position = builder.word(inst.origin);
            let words = reported(inst, &args).iter().flat_map(|&value| match inst.operation {
                Operation::Check { index, .. } if was_narrowed(self.kernel, inst) => {
                    let high =
                        if index.is_signed() { builder.with_constant(Op::Sar, value, 31) } else { builder.word(0) };
                    vec![value, high]
                }
                _ => builder.words(value),
            });
            [position].into_iter().chain(words).collect()
        };
        let builder = &mut rewriter.builder;
        let (condition, fails_when) = match inst.operation {
            Operation::Print(_) => {
                let record = record(builder);
                return self.record_print(builder, &record);
            }
            Operation::Check { index, .. } => (builder.is_outside(index, &args), true),
            _ => (args[0], false),
        };
        builder.branch(condition, |builder, truth| {
            if truth == fails_when {
                let mut record = record(builder);
                match self.handler {
                    Some((scope, words)) if record.len() <= 1 + words => {
                        record.resize(1 + words, builder.word(0));
                        builder.exit(Exit::Break(scope, record));
                    }
                    _ => self.record_fault(builder, &record),
                }
            }
            Values::new()
        });
    }
}

impl Reports<'_> {
    /// Builds some code, which must not yield, in a scope that its faults break, and then their handler. Gives the scope.
    fn handling<'a>(
        &mut self,
        rewriter: &mut Rewriter<'a>,
        words: usize,
        build: impl FnOnce(&mut Self, &mut Rewriter<'a>),
    ) -> Block {
        let (scope, _) = rewriter.builder.open_loop(&[], false);
        let outer = self.handler.replace((scope, words));
        build(self, rewriter);
        self.handler = outer;
        rewriter.builder.close();
        let record = rewriter.builder.push_loop(scope, &[]);
        if !rewriter.builder.is_closed() {
            self.record_fault(&mut rewriter.builder, &record);
        }
        scope
    }

    fn offset(&self, builder: &mut Builder, position: usize) -> Value {
        builder.constant(builder.function.offset_type(self.buffer), position as u64)
    }

    fn atomic(&self, builder: &mut Builder, op: AtomicOp, position: usize, operand: usize) -> Value {
        let args = [self.offset(builder, position), builder.word(operand as u32)];
        builder.atomic(self.buffer, op, Scope::Device, &args)
    }

    /// `record` is the instruction's position, then the words of its values.
    fn record_fault(&self, builder: &mut Builder, record: &[Value]) {
        let (tag, ty) = (builder.input(Input::ReportTag), builder.function.offset_type(self.buffer));
        let slot = builder.with_constant(Op::Shr, tag, report::KERNEL_BITS.into());
        let wide_slot = builder.widen(slot, ty);
        let claim = [builder.offset_by(wide_slot, report::CLAIMS as i64), builder.word(1)];
        let claimed = builder.atomic(self.buffer, AtomicOp::Exchange, Scope::Device, &claim);
        let is_first = builder.with_constant(Op::IcmpEq, claimed, 0);
        builder.when(is_first, |builder| {
            self.atomic(builder, AtomicOp::Exchange, report::FAULTED, 1);
            let mut words = vec![tag, record[0]];
            let place = [Special::WORKGROUP_ID, Special::THREAD_ID, Special::WORKGROUP_SIZE];
            words.extend(place.into_iter().flatten().map(|register| builder.special(register)));
            let start = builder.with_constant(Op::Imul, slot, report::FAULT_WORDS as u64);
            let start = builder.widen(start, ty);
            for (position, &word) in (report::FAULTS..).zip(words.iter().chain(&record[1..])) {
                let offset = builder.offset_by(start, position as i64);
                builder.store(self.buffer, offset, word);
            }
        });
        builder.exit(Exit::Halt);
    }

    fn record_print(&self, builder: &mut Builder, record: &[Value]) {
        let length = 2 + record.len();
        let start = self.atomic(builder, AtomicOp::Add, report::PRINTED, length);
        let write = |builder: &mut Builder, at: usize, word: Value| {
            let position = builder.with_constant(Op::Iadd, start, (report::PRINTS + at) as u64);
            let offset = builder.widen(position, builder.function.offset_type(self.buffer));
            builder.store(self.buffer, offset, word);
        };
        let fits = builder.with_constant(Op::UcmpLe, start, (report::PRINT_WORDS - length) as u64);
        builder.branch(fits, |builder, fits| {
            if fits {
                let heading = [builder.word(length as u32), builder.input(Input::ReportTag)];
                heading.iter().chain(record).enumerate().for_each(|(at, &word)| write(builder, at, word));
                return Values::new();
            }
            let is_first = builder.with_constant(Op::UcmpLe, start, report::PRINT_WORDS as u64);
            let end = builder.constant(Type::I32, 0);
            builder.when(is_first, |builder| write(builder, 0, end));
            // Holding the cursor just past the end keeps it from wrapping round.
            self.atomic(builder, AtomicOp::Min, report::PRINTED, report::PRINT_WORDS + 1);
            self.atomic(builder, AtomicOp::Add, report::DROPPED, 1);
            Values::new()
        });
    }
}
