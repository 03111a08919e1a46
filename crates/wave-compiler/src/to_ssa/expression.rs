//! Expressions.

use super::arithmetic::Term;
use super::compound::is_memory;
use super::elementwise::is_fusible;
use super::flow::{Arms, Unassigned};
use super::iteration::text;
use super::join::agreed;
use super::place::Key;
use super::tensor::is_array_like;
use super::value::{Form, Scalar, Value};
use super::view::{View, indices};
use super::{Checker, Flow, Stop};
use crate::limits;
use crate::syntax::{BinaryOp, CompareOp, Expr, ExprKind, FormatPart, Slot, UnaryOp};

impl Checker<'_> {
    /// Does the work of one expression within the limits, and gives its errors their place.
    pub(super) fn visiting<T>(&mut self, expression: &Expr, work: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.depth += 1;
        let result = self.spend(1).and_then(|()| match self.depth > limits::EXPRESSION_DEPTH {
            true => bail!("more than {} expressions inside one another", limits::EXPRESSION_DEPTH),
            false => work(self),
        });
        self.depth -= 1;
        self.placed(expression.span, result)
    }

    pub(super) fn expression(&mut self, expression: &Expr) -> Flow<Value> {
        self.visiting(expression, |this| match this.evaluate_expression(expression)? {
            value if value.size() > limits::TUPLE_ITEMS => bail!("a tuple has more than {} items", limits::TUPLE_ITEMS),
            value if value.depth() > limits::BRACKETS => {
                bail!("more than {} tuples inside one another", limits::BRACKETS)
            }
            value => Ok(value),
        })
    }

    fn evaluate_expression(&mut self, expression: &Expr) -> Flow<Value> {
        match &expression.kind {
            ExprKind::Literal(constant) => self.value_of(constant, self.frame.callee.unit),
            ExprKind::Local(slot) => self.variable(*slot),
            ExprKind::Free(position) => self.global(*position),
            ExprKind::Unary(UnaryOp::Not, _) => self.condition(expression).map(Value::from),
            ExprKind::Unary(op, operand) => self.expression(operand).and_then(|value| self.unary(*op, &value)),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right) => {
                let (left, right) = (self.term(left)?, self.term(right)?);
                self.sum(*op, left, right)
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.expression(left)?, self.expression(right)?);
                self.locate(expression.span);
                self.binary(*op, &left, &right)
            }
            ExprKind::Compare(first, links) => self.expression(first).and_then(|first| self.chain(first, links)),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let left = self.expression(left)?;
                let (truth, goes_on) = (self.truth(&left)?, matches!(expression.kind, ExprKind::And(..)));
                self.choose(
                    truth,
                    |this, taken| if taken == goes_on { this.expression(right) } else { Ok(left.clone()) },
                )
            }
            ExprKind::Conditional { .. } => {
                let analysis = self.frame.analysis.clone();
                let arms = self.alternatives(expression, &analysis.bound_inline)?;
                self.merge(arms, &analysis.bound_inline)
            }
            ExprKind::Bind(slot, value) => {
                let value = self.expression(value)?;
                self.set_variable(self.frame.base + slot, value.clone());
                Ok(value)
            }
            ExprKind::Cast(dtype, value) => {
                self.expression(value).and_then(|value| Ok(self.convert(&value, *dtype)?.into()))
            }
            ExprKind::Annotated { value, annotation } => {
                let value = self.expression(value)?;
                // As in Python, an annotation that means nothing here does no harm.
                let annotation = self.expression(annotation).unwrap_or(Value::None);
                self.annotate(value, &annotation)
            }
            ExprKind::Tuple(items) => self.in_order(items.iter()).map(Value::tuple),
            ExprKind::List(items) => self.arguments(items).map(|items| self.list(items.positional)),
            ExprKind::Function(nested) => self.define(nested),
            ExprKind::Generator(nested, first) => {
                Ok(Value::group(Form::Generator, vec![self.define(nested)?, self.expression(first)?]))
            }
            ExprKind::Attribute(value, name) => self.expression(value).and_then(|value| self.attribute(&value, name)),
            ExprKind::Index(container, index) => {
                let (container, index) = (self.expression(container)?, self.expression(index)?);
                self.locate(expression.span);
                self.index(&container, &index)
            }
            ExprKind::Borrow(target) => self.borrow(target),
            ExprKind::Dereference(_) => self.place(expression).and_then(|place| self.read(&place)),
            ExprKind::Slice(bounds) => {
                let bounds = bounds.iter().map(|bound| bound.as_ref().map_or(Ok(Value::None), |e| self.expression(e)));
                Ok(Value::group(Form::Slice, bounds.collect::<Flow<_>>()?))
            }
            ExprKind::Call(callee, arguments) => self.call(expression, callee, arguments),
            ExprKind::Format(parts) => {
                let parts = parts.iter().map(|part| match part {
                    FormatPart::Text(literal) => Ok(text(literal)),
                    FormatPart::Value(value, format) => {
                        Ok(Value::group(Form::Field, vec![self.expression(value)?, text(format)]))
                    }
                });
                Ok(Value::group(Form::Text, parts.collect::<Flow<_>>()?))
            }
            ExprKind::Unsupported { what, hint } => bail!("kernels do not support {what}"; "{hint}"),
        }
    }

    pub(super) fn variable(&mut self, slot: Slot) -> Flow<Value> {
        let name = &self.frame.function.locals[slot];
        let value = agreed(self.variables[self.frame.base + slot].clone(), || format!("`{name}`"))?;
        match (&value, value.parts(Form::Maybe)) {
            (Value::Unbound, _) | (_, Some([_, Value::Absent])) => {
                match self.unassigned {
                    Unassigned::EndsPath => self.halt()?,
                    _ if self.is_python() => self.unassigned = Unassigned::Refused,
                    _ => {}
                }
                bail!("`{name}` is read before it is assigned"; "give it a value first, before any loop that changes it")
            }
            (_, Some([is_assigned, value])) => {
                let is_assigned = self.truth(is_assigned)?;
                self.require(is_assigned, &[text(&format!("`{name}` is read before it is assigned"))])?;
                Ok(value.clone())
            }
            _ => Ok(value),
        }
    }

    /// An operand of `+` or `-`.
    pub(super) fn term(&mut self, expression: &Expr) -> Flow<Term> {
        let ExprKind::Binary(BinaryOp::Multiply, a, b) = &expression.kind else {
            return self.expression(expression).map(Term::Plain);
        };
        self.visiting(expression, |this| {
            let (a, b) = (this.expression(a)?, this.expression(b)?);
            let are_integers = a.is_integral() && b.is_integral();
            match is_fusible(&a) && is_fusible(&b) && !are_integers {
                true => Ok(Term::Product(a, b)),
                false => this.binary(BinaryOp::Multiply, &a, &b).map(Term::Plain),
            }
        })
    }

    /// An expression of which only the truth matters, so that the operands of `and` and `or` need no common type.
    pub(super) fn condition(&mut self, expression: &Expr) -> Flow<Scalar> {
        self.visiting(expression, |this| match &expression.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => this.condition(operand).map(|truth| this.not(truth)),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let (left, goes_on) = (this.condition(left)?, matches!(expression.kind, ExprKind::And(..)));
                let both = this.choose(left, |this, taken| match taken == goes_on {
                    true => this.condition(right).map(Value::from),
                    false => Ok(this.boolean(taken).into()),
                })?;
                this.truth(&both)
            }
            _ => this.expression(expression).and_then(|value| this.truth(&value)),
        })
    }

    fn chain(&mut self, left: Value, links: &[(CompareOp, Expr)]) -> Flow<Value> {
        let Some(((op, right), rest)) = links.split_first() else { return Err(Stop::Ended) };
        let right = self.expression(right)?;
        let truth = self.rich_compare(*op, &left, &right)?;
        if rest.is_empty() {
            return Ok(truth);
        }
        let truth = self.truth(&truth)?;
        self.choose(
            truth,
            |this, taken| if taken { this.chain(right.clone(), rest) } else { Ok(this.boolean(false).into()) },
        )
    }

    /// The paths through a chain of conditional expressions.
    fn alternatives(&mut self, expression: &Expr, slots: &[Slot]) -> Flow<Arms> {
        let ExprKind::Conditional { condition, then, otherwise } = &expression.kind else {
            return self.expression(expression).map(|value| self.leaf(slots, value));
        };
        let truth = self.condition(condition)?;
        let split = self.split(truth, condition.span);
        self.fork(truth, split, slots, |this, taken| this.alternatives(if taken { then } else { otherwise }, slots))
    }

    pub(super) fn index(&mut self, container: &Value, index: &Value) -> Flow<Value> {
        match container {
            _ if is_memory(container) => {
                self.select_in_memory(container, &Key::Index(index.clone())).and_then(|part| self.fetch(&part))
            }
            _ if let Some(item) = self.special_method(container, "__getitem__", std::slice::from_ref(index))? => {
                Ok(item)
            }
            _ if container.as_tuple().is_some() => self.index_tuple(container, index),
            _ if is_array_like(container) => self.index_tensor(container, indices(index)?),
            _ if let (Some(Form::Struct(..)), Value::Str(name)) = (container.form(), index) => {
                self.attribute(container, name)
            }
            _ if container.parts(Form::Dict).is_some() => self.look_up(container, index, None),
            Value::DType(_) | Value::TensorType(..) | Value::Record(_) => {
                let element = self.element_type(container)?;
                let axes = index.as_tuple().unwrap_or(std::slice::from_ref(index));
                let is_whole = |axis: &Value| matches!(axis.parts(Form::Slice), Some([Value::None, Value::None, _]));
                if !axes.iter().all(is_whole) || axes.len() > wave_isa::limits::RANK {
                    bail!("an array type has one `:` for each axis, as in `{element}[:, :]`");
                }
                Ok(Value::ArrayType(element, axes.len() as u8))
            }
            _ if container.is_number() && index.as_tuple().is_some_and(<[_]>::is_empty) => Ok(container.clone()),
            _ if container.is_number() => bail!("{} cannot be indexed", container.describe();
                "an array has one index for each axis, and is annotated as in `f32[:]`"),
            _ => bail!("{} cannot be indexed", container.describe()),
        }
    }

    pub(super) fn attribute(&mut self, value: &Value, name: &str) -> Flow<Value> {
        if let Some(member) = self.member(value, name)? {
            return Ok(member);
        } else if let Some(method) = super::intrinsics::method(value, name) {
            return Ok(Value::group(Form::Method, vec![method, value.clone()]));
        } else if let Some(view) = View::of(value) {
            return self.view_attribute(view, name);
        }
        match (value, name) {
            _ if is_memory(value) => self.compound_attribute(value, name),
            _ if let Some(layout) = value.layout()
                && let Some(found) = self.tensor_attribute(value, layout, name)? =>
            {
                Ok(found)
            }
            (_, "real") if value.is_number() => Ok(value.clone()),
            (_, "imag") if value.is_number() => Ok(if value.is_float() { Value::Float(0.0) } else { Value::Int(0) }),
            (_, "dtype") if value.is_number() => Ok(Value::DType(self.mix([value]).operation()?.dtype)),
            (Value::DType(_), "type") => Ok(value.clone()),
            (Value::DType(dtype), "itemsize") => Ok(Value::Int(dtype.size() as i128)),
            _ => bail!("{} has no attribute `{name}`", value.describe()),
        }
    }
}
