//! `while` and `for`.

use wave_isa::DType;

use super::flow::Repetition;
use super::iteration::holds_tuple;
use super::join::agreed;
use super::liveness::{Effects, has_jump, resizes_a_list};
use super::promote::{Kind, at_least_32_bits, range_of};
use super::value::{Form, Scalar, Value};
use super::{Checker, Flow, LoopTargets, Site, address};
use crate::syntax::{BinaryOp, CompareOp, Expr, Statement, StatementKind};

/// A loop over a product of ranges is unrolled up to this length, which takes in a 3 by 3 by 3 stencil.
const UNROLLED_PRODUCT: i128 = 32;

/// A `for` or `while` statement, as its parts need it.
#[derive(Clone, Copy)]
struct Loop<'a> {
    statement: &'a Statement,
    effects: &'a Effects,
    body: &'a [Statement],
    /// The scope that `break` leaves, if that is not the loop itself.
    outer: Option<usize>,
}

impl Checker<'_> {
    /// Runs a loop and then its `else`, inside a scope if `break` needs one to leave.
    fn with_otherwise(
        &mut self,
        statement: &Statement,
        [body, otherwise]: [&[Statement]; 2],
        is_unrolled: bool,
        run: impl FnOnce(&mut Self, Loop) -> Flow<()>,
    ) -> Flow<()> {
        let analysis = self.frame.analysis.clone();
        let effects = analysis.effects(statement);
        let whole = |this: &mut Self, outer| {
            run(this, Loop { statement, effects, body, outer })?;
            this.block(otherwise).map(|()| Value::None)
        };
        if (is_unrolled || !otherwise.is_empty()) && has_jump(body, |kind| matches!(kind, StatementKind::Break)) {
            self.scope(&effects.after, |this, region| whole(this, Some(region))).map(drop)
        } else {
            whole(self, None).map(drop)
        }
    }

    /// One run of a body. `continue` leaves a scope, so that the loop has one back edge with one increment.
    fn iteration(&mut self, of: Loop, region: usize) -> Flow<()> {
        let body = |this: &mut Self, resume| {
            this.frame.loops.push(LoopTargets { leave: of.outer.unwrap_or(region), resume });
            let done = this.block(of.body);
            this.frame.loops.pop();
            done.map(|()| Value::None)
        };
        match has_jump(of.body, |kind| matches!(kind, StatementKind::Continue)) {
            true => self.scope(&of.effects.resume, body).map(drop),
            false => body(self, region).map(drop),
        }
    }

    pub(super) fn while_loop(
        &mut self,
        statement: &Statement,
        condition: &Expr,
        [body, step, otherwise]: [&[Statement]; 3],
    ) -> Flow<()> {
        self.with_otherwise(statement, [body, otherwise], false, |this, of| {
            this.repeat(
                Repetition { node: address(statement), effects: of.effects, counter: None },
                |this, region, _| {
                    let truth = this.condition(condition)?;
                    this.leave_unless(truth, None, region)?;
                    this.iteration(of, region)?;
                    this.block(step).map(|()| None)
                },
            )
        })
    }

    pub(super) fn for_loop(
        &mut self,
        statement: &Statement,
        target: &Expr,
        items: &Expr,
        blocks: [&[Statement]; 2],
    ) -> Flow<()> {
        let sequence = self.expression(items)?;
        let grows = !self.holders.is_empty() && resizes_a_list(blocks[0]) && self.precedes(&sequence, 0);
        if let Some(range) = sequence.parts(Form::Range).filter(|_| !grows) {
            return self.with_otherwise(statement, blocks, false, |this, of| {
                this.count(of, range, |this, counter| this.assign(target, counter))
            });
        }
        let length = self.length(&sequence);
        let length = self.placed(items.span, length)?;
        let is_short = self.known_integer(&length).is_some_and(|length| length <= UNROLLED_PRODUCT);
        let is_unrolled = holds_tuple(&sequence) || grows || is_short && sequence.parts(Form::Product).is_some();
        // The body may change a list that it is going through.
        self.holding(sequence, |this, held| {
            this.with_otherwise(statement, blocks, is_unrolled, |this, of| {
                let mut bind = |this: &mut Self, position: Value| {
                    let sequence = agreed(this.variables[held].clone(), || "what this loop goes through".into())?;
                    let item = this.item(&sequence, &position)?;
                    this.assign(target, item)
                };
                match this.known_integer(&length).filter(|_| is_unrolled) {
                    Some(length) => this.unroll(of, length, &mut bind)?,
                    None => this.count(of, &[Value::Int(0), length.clone(), Value::Int(1)], &mut bind)?,
                }
                let sequence = this.variables[held].clone();
                if sequence.holds_objects()
                    && this.length(&sequence).map(|now| this.known_integer(&now))? != this.known_integer(&length)
                {
                    bail!("this loop changes the length of the list that it goes through"; "go through a copy");
                }
                Ok(())
            })
        })
    }

    /// The items of a tuple may be of different kinds, so each gets a copy of the body.
    fn unroll(&mut self, of: Loop, length: i128, mut bind: impl FnMut(&mut Self, Value) -> Flow<()>) -> Flow<()> {
        let outer = self.frame.copy;
        (0..length).try_for_each(|position| {
            self.spend(1)?;
            let site = Site::Iteration { statement: address(of.statement), position: position as usize };
            self.frame.copy = self.copy_of(site);
            // Without a `break` there is no outer scope, and nothing reads the region's number.
            let done = bind(self, Value::Int(position)).and_then(|()| self.iteration(of, usize::MAX));
            self.frame.copy = outer;
            done
        })
    }

    /// The type of a loop variable: at least the index type, and one that holds both bounds whatever their signs.
    pub(super) fn counter_type(&self, range: &[Value]) -> Flow<DType> {
        let range: Vec<_> = range.iter().map(|bound| self.unwidened(bound)).collect();
        let mut mix = self.mix_as_in_c(&range[..2]);
        mix.add_type(if self.in_library() { DType::I32 } else { self.index_type() });
        let may_be_negative = |bound: &Value| match self.known_integer(bound) {
            Some(value) => value < 0,
            None => bound.dtype().is_some_and(DType::is_signed),
        };
        if let Some(dtype) = range[2].dtype().filter(|dtype| dtype.size() == 8) {
            mix.add_type(if dtype.is_signed() || !range[..2].iter().any(may_be_negative) { dtype } else { DType::I64 });
        }
        let dtype = at_least_32_bits(mix.integer()?);
        let stride = self.known_integer(&range[2]).map(i128::saturating_abs);
        let is_too_narrow = stride.is_some_and(|stride| stride > i32::MAX.into())
            || dtype.is_signed() && range[2].dtype() == Some(DType::U32)
            || !dtype.is_signed() && (range[..2].iter().any(may_be_negative) || self.frame.rules.has_plain_numbers());
        Ok(if is_too_narrow && dtype.size() < 8 { DType::I64 } else { dtype })
    }

    /// A counter as the loop's variable, which is plain where numbers can be.
    pub(super) fn range_item(&mut self, counter: Value, range: &[Value]) -> Flow<Value> {
        if !self.frame.rules.has_plain_numbers() || counter.dtype().is_none() {
            return Ok(counter);
        }
        let is_wide = self.mix(range).integer()?.size() == 8 || self.index_type() == DType::I64;
        let signed = if is_wide { DType::I64 } else { DType::I32 };
        let kind = Kind::plain(if counter.dtype() == Some(DType::U64) { DType::U64 } else { signed });
        self.convert_to(&counter, kind).map(Value::from)
    }

    /// A loop over a range. Its counter is hidden, so the body may assign to the loop variable.
    fn count(&mut self, of: Loop, range: &[Value], mut bind: impl FnMut(&mut Self, Value) -> Flow<()>) -> Flow<()> {
        self.locate(of.statement.span);
        let dtype = self.counter_type(range)?;
        let first = self.convert(&range[0], dtype)?;
        let [stop, step]: [Value; 2] = [self.convert(&range[1], dtype)?.into(), self.convert(&range[2], dtype)?.into()];
        let rises = self.compare(CompareOp::GreaterEqual, &range[2], &Value::Int(0))?;
        // Past this counter the next one would wrap, and could seem to be in range again.
        let (least, greatest) = range_of(dtype).into_inner();
        let edges = [self.convert(&Value::Int(greatest), dtype)?.id, self.convert(&Value::Int(least), dtype)?.id];
        let edge = Scalar::new(dtype, self.select(rises.id, edges[0], edges[1]));
        let last_safe = self.binary(BinaryOp::Subtract, &edge.into(), &step)?;
        let cannot_wrap = match (self.known_integer(&range[2]), self.known_integer(&stop)) {
            (Some(-1 | 1), _) => true,
            (Some(step), Some(stop)) => (least..=greatest).contains(&stop.saturating_add(step - step.signum())),
            _ => false,
        };
        let repetition = Repetition { node: address(of.statement), effects: of.effects, counter: Some(first) };
        self.repeat(repetition, |this, region, counter| {
            let counter = counter.expect("this loop has a counter");
            let in_range = this.directed(rises, [CompareOp::Less, CompareOp::Greater], counter, &stop)?;
            this.leave_unless(in_range, None, region)?;
            let item = this.range_item(counter.into(), range)?;
            bind(this, item)?;
            this.iteration(of, region)?;
            this.locate(of.statement.span);
            if !cannot_wrap {
                let is_safe =
                    this.directed(rises, [CompareOp::LessEqual, CompareOp::GreaterEqual], counter, &last_safe)?;
                this.leave_unless(is_safe, None, region)?;
            }
            let next = this.binary(BinaryOp::Add, &counter.into(), &step)?;
            this.convert(&next, dtype).map(Some)
        })
    }

    /// Compares a counter with a bound by the first operator if the loop rises, else by the second.
    fn directed(&mut self, rises: Scalar, ops: [CompareOp; 2], counter: Scalar, bound: &Value) -> Flow<Scalar> {
        if let Some(bits) = self.bits(rises) {
            return self.compare(ops[usize::from(bits == 0)], &counter.into(), bound);
        }
        let (up, down) = (self.compare(ops[0], &counter.into(), bound)?, self.compare(ops[1], &counter.into(), bound)?);
        Ok(Scalar::new(DType::Bool, self.select(rises.id, up.id, down.id)))
    }
}
