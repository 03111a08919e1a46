//! How gangs follow one another: along a row, or by turns round the ring of a workgroup's frames.

use wave_ir::{Block, Input, Operation};

use super::Selector;
use crate::abi::{FUEL, Request, context, frame};
use crate::machine::{Address, Code, Home, Reg, Scalar, Test};

impl Selector<'_> {
    pub(super) fn kernel(&mut self) {
        let left = self.word(context::FUEL);
        self.code.assign(self.fuel, Code::Move, &[left]);
        if self.gangs.by_rows { self.row() } else { self.gang() }
    }

    fn row(&mut self) {
        let (function, lanes) = (self.function, self.gangs.lanes as u64);
        let column = Operation::Input(Input::GlobalId(self.gangs.axis as u8));
        function.walk(Block::ENTRY, &mut |_, data| {
            for inst in data.insts.iter().filter(|inst| inst.operation.is_pure() && inst.operation != column) {
                if inst.args.iter().all(|&arg| self.is_hoisted[arg.index()] || function.constant(arg).is_some()) {
                    self.inst(inst);
                    self.is_hoisted[inst.results[0].index()] = true;
                }
            }
        });

        let [first, end] = [context::ORIGIN + self.gangs.axis, context::END].map(|word| self.word(word));
        let [everyone, width] = [self.gangs.everyone(), lanes].map(|bits| self.code.immediate(bits));
        self.code.assign(self.column, Code::Move, &[first]);
        self.repeat(|this, again| {
            this.code.assign(this.active, Code::Move, &[everyone]);
            if lanes > 1 {
                let left = this.code.scalar(Scalar::Subtract, true, &[end, this.column]);
                this.rarely(Test::Below, left, width, |this| this.assign_low_bits(this.active, left));
            }
            function[Block::ENTRY].insts.iter().for_each(|inst| this.inst(inst));
            this.code.place(this.nobody);
            this.spend(Block::ENTRY);
            this.code.assign(this.column, Code::Scalar(Scalar::Add, true), &[this.column, width]);
            this.code.branch(Test::Below, this.column, end, again);
        });
        self.set_word(context::FUEL, self.fuel);
        self.stop(Request::Done);
    }

    fn gang(&mut self) {
        self.code.assign(self.active, Code::Load(Address::at(frame::LANES), 8, false), &[Reg::FRAME, Reg::ZERO]);
        self.leave_if_empty();
        self.block(Block::ENTRY);
        self.code.place(self.nobody);
        self.spend(Block::ENTRY);
        self.set_word(context::FUEL, self.fuel);
        let unfinished = self.add_to(context::UNFINISHED, -1);
        self.rarely(Test::Equal, unfinished, Reg::ZERO, |this| this.stop(Request::Done));
        self.repeat(|this, again| {
            this.code.effect(Code::Switch, &[]);
            this.code.jump(again);
        });
    }

    /// When every turn ends at a barrier, one round of the ring is all the waiting that is needed.
    pub(super) fn barrier(&mut self) {
        if self.gangs.count() == 1 {
            return;
        }
        if !self.gangs.may_wait {
            return self.code.effect(Code::Switch, &[]);
        }
        let [arrived, unfinished, round] =
            [context::ARRIVED, context::UNFINISHED, context::ROUND].map(|at| self.word(at));
        self.add_to(context::ARRIVED, 1);
        let own = self.code.copy(round);
        self.repeat(|this, again| {
            this.rarely(Test::Equal, arrived, unfinished, |this| {
                this.set_word(context::ARRIVED, Reg::ZERO);
                this.add_to(context::ROUND, 1);
            });
            this.code.effect(Code::Switch, &[]);
            this.code.branch(Test::Equal, round, own, again);
        });
    }

    /// Pays for one pass through a block. When the fuel is gone the host looks up, and any gang that this one may be
    /// waiting for gets a turn.
    pub(super) fn spend(&mut self, block: Block) {
        let cost = self.code.immediate(self.function.size(block) as u64 + 8);
        self.code.assign(self.fuel, Code::Scalar(Scalar::Subtract, true), &[self.fuel, cost]);
        self.rarely(Test::Less, self.fuel, Reg::ZERO, |this| {
            this.ask(Request::Poll);
            if this.gangs.may_wait {
                this.code.effect(Code::Switch, &[]);
            }
            let full = this.code.immediate(FUEL);
            this.code.assign(this.fuel, Code::Move, &[full]);
        });
    }

    /// A word of the context, as it is when it is read.
    pub(super) fn word(&mut self, word: usize) -> Reg {
        self.code.fixed(Home::Context(word))
    }

    fn set_word(&mut self, word: usize, value: Reg) {
        self.code.effect(Code::Store(Address::at(8 * word), 8), &[Reg::CONTEXT, Reg::ZERO, value]);
    }

    fn add_to(&mut self, word: usize, amount: i64) -> Reg {
        let old = self.word(word);
        let new = self.code.scalar_with(Scalar::Add, old, amount as u64);
        self.set_word(word, new);
        new
    }

    fn request(&mut self, request: Request, code: fn(u32) -> Code) {
        self.set_word(context::FRAME, Reg::FRAME);
        self.code.effect(code(self.requests.len() as u32), &[]);
        self.requests.push(request);
    }

    pub(super) fn ask(&mut self, request: Request) {
        self.request(request, Code::Yield);
    }

    pub(super) fn stop(&mut self, request: Request) {
        self.request(request, Code::Return);
    }
}
