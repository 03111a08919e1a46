//! Values.

use rustc_hash::FxHashSet;
use wave_isa::DType;

use super::Lowering;
use super::place::{Place, assembled, rescaled, zero};
use crate::Constant;
use crate::construct::Staged;
use crate::cpp::Result;
use crate::cpp::sema::{Form, FunctionId, Kind, Node, Piece, Scalar, Type};
use crate::limits::EXPRESSION_DEPTH;
use crate::syntax::{BinaryOp, CompareOp, Expr, ExprKind, FormatPart, Span, StatementKind, UnaryOp};

/// The bytes that the start of an array counts as a multiple of, as `cudaMalloc`'s results are.
const ARRAY_ALIGNMENT: i128 = 256;

impl<'a> Lowering<'_, 'a> {
    pub(super) fn constant(&mut self, value: Scalar, dtype: Option<DType>, span: Span) -> Result<Expr> {
        Ok(match (value, dtype) {
            (Scalar::Integer(value), Some(DType::Bool)) => span.boolean(value != 0),
            (Scalar::Integer(value), Some(dtype)) => span.int(value).cast(dtype),
            (Scalar::Float(bits), Some(dtype)) => span.literal(Constant::Float(bits)).cast(dtype),
            (Scalar::Function(function), _) => self.function(function, span)?,
            _ => span.intrinsic("_null", []),
        })
    }

    /// A value, with the statements that it needs taken out of the current block.
    pub(super) fn staged(&mut self, lower: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Staged> {
        let (mark, value) = (self.current.code.mark(), lower(self)?);
        Ok((self.current.code.since(mark), value))
    }

    /// Values that are evaluated in order.
    pub(super) fn values<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node<'a>>) -> Result<Vec<Expr>>
    where
        'a: 'n,
    {
        let marked = nodes.into_iter().map(|node| Ok((self.value(node)?, self.current.code.mark())));
        marked.collect::<Result<_>>().map(|marked| self.current.code.keep_all(marked))
    }

    fn pair(&mut self, left: &Node<'a>, right: &Node<'a>) -> Result<(Expr, Expr)> {
        let (left, mark, right) = (self.value(left)?, self.current.code.mark(), self.value(right)?);
        Ok((self.current.code.keep(left, mark), right))
    }

    pub(super) fn discard(&mut self, node: &Node<'a>) -> Result<()> {
        match &*node.kind {
            Kind::Assign(..) | Kind::Update { .. } => self.assignment(node, false).map(drop),
            Kind::Comma(left, right) => self.discard(left).and_then(|()| self.discard(right)),
            Kind::Conditional(test, then, otherwise) => {
                let arm = |this: &mut Self, arm| this.staged(|this| this.discard(arm).map(|()| node.span.none()));
                let (test, then, otherwise) = (self.value(test)?, arm(self, then)?, arm(self, otherwise)?);
                self.current.code.branch(test, then.0, otherwise.0);
                Ok(())
            }
            _ if node.is_value() => self.value(node).map(|value| self.current.code.discard(value)),
            _ => self.briefly(true, |this| this.place(node)).map(|place| _ = self.pinned(place)),
        }
    }

    pub(super) fn value(&mut self, node: &Node<'a>) -> Result<Expr> {
        self.unit.spend(1, node.span)?;
        if self.depth == EXPRESSION_DEPTH {
            refuse!(node.span, "more than {EXPRESSION_DEPTH} expressions inside one another, counted through calls");
        }
        let is_brief = self.current.is_brief
            || matches!(*node.kind, Kind::Read(_) | Kind::Call(..) | Kind::Construct(..))
                && (node.ty.form == Form::Void || !self.unit.shape(node.ty, node.span)?.has_pointers);
        self.depth += 1;
        let value = self.briefly(is_brief, |this| this.operation(node));
        self.depth -= 1;
        value
    }

    fn operation(&mut self, node: &Node<'a>) -> Result<Expr> {
        let (span, dtype) = (node.span, self.unit.dtype(node.ty));
        Ok(match &*node.kind {
            Kind::Constant(value) => self.constant(*value, dtype, span)?,
            Kind::Read(object) if matches!(*object.kind, Kind::Assign(..) | Kind::Update { .. }) => {
                self.assignment(object, true)?.1
            }
            Kind::Read(object) => self.place(object).and_then(|place| self.load(place, object.ty, span))?,
            Kind::Update { .. } => self.assignment(node, true)?.1,
            Kind::Address(object) => self.address(object)?,
            Kind::Convert(operand) => self.conversion(operand, node.ty, span)?,
            Kind::Unary(op, operand) => span.unary(*op, self.value(operand)?),
            Kind::Binary(op, left, right) if let Some(bits) = self.low_address_bits(*op, left, right)? => bits,
            Kind::Binary(op, left, right) => {
                let (a, b) = self.pair(left, right)?;
                self.arithmetic(*op, (a, left.ty), b, span)?
            }
            Kind::Compare(op, left, right) => self.comparison(*op, left, right, span)?,
            Kind::Distance(left, right) => {
                let ((a, b), step) = (self.pair(left, right)?, self.step(left.ty, span)?);
                let distance = span.intrinsic("_distance", [a, b]);
                if step == 1 { distance } else { span.binary(BinaryOp::Quotient, distance, span.int(step.into())) }
            }
            Kind::Logical { is_and, left, right } => {
                let (left, right) = (self.value(left)?, self.staged(|this| this.value(right))?);
                self.current.code.logical(span, *is_and, left, right)
            }
            Kind::Conditional(test, then, otherwise) if node.ty.form != Form::Void => {
                let test = self.value(test)?;
                let (then, otherwise) =
                    (self.staged(|this| this.value(then))?, self.staged(|this| this.value(otherwise))?);
                self.current.code.choose(span, test, then, otherwise)
            }
            Kind::Conditional(..) => self.discard(node).map(|()| span.none())?,
            Kind::Comma(left, right) => self.discard(left).and_then(|()| self.value(right))?,
            Kind::Statements(statements, value) => self.nested(span, |this| {
                this.briefly(false, |this| this.statements(statements).and_then(|()| this.value(value)))
            })?,
            Kind::Call(callee, arguments) => match *callee.kind {
                Kind::Constant(Scalar::Function(function)) => self.call(node, function, arguments)?,
                _ => self.values([callee].into_iter().chain(arguments)).map(|mut all| span.call(all.remove(0), all))?,
            },
            Kind::Construct(..) => {
                self.new_object("this value", node, true).and_then(|place| self.load(place, node.ty, span))?
            }
            Kind::Aggregate { parts, .. } => self.aggregate(node, parts)?,
            Kind::Intrinsic(path, arguments) => {
                self.current.reaches.masks |= takes_mask(path);
                let call = span.builtin(path, self.values(arguments)?);
                dtype.into_iter().fold(call, Expr::cast)
            }
            Kind::Path(path) => span.literal(Constant::Builtin((**path).into())),
            Kind::TypeName if let Some(dtype) = dtype => span.dtype(dtype),
            Kind::Text(bytes) => span.text(&String::from_utf8_lossy(bytes)),
            Kind::Print(pieces) => self.print(pieces, span)?,
            Kind::Assert(test) => {
                let condition = Expr { span: test.span, ..self.value(test)? };
                self.current.code.emit(span, StatementKind::Assert { condition, message: None });
                span.none()
            }
            _ => refuse!(span, "expected a number, not `{}`", self.unit.spell(node.ty)),
        })
    }

    fn call(&mut self, node: &Node<'a>, function: FunctionId, arguments: &[Node<'a>]) -> Result<Expr> {
        let (span, dtype) = (node.span, self.unit.dtype(node.ty));
        let (callee, defined) = (self.function(function, span)?, self.unit.required_definition(function, span)?);
        // Calls are inlined, so a `constexpr` function that recurses can only be computed now.
        if self.functions[&defined].recursion
            && dtype.is_some()
            && let Some(contents) = self.unit.constant(node)?
        {
            return self.constant(contents.get(&0).copied().unwrap_or(Scalar::zero(dtype)), dtype, span);
        }
        // A constant that is passed twice has one address.
        let statics: Vec<_> = arguments.iter().filter_map(static_pointed_to).collect();
        let is_brief = self.current.is_brief && statics.iter().collect::<FxHashSet<_>>().len() == statics.len();
        let values = self.briefly(is_brief, |this| match this.unit.is_assignment(function) {
            true => {
                let reversed = this.values(arguments.iter().rev())?.into_iter();
                let pinned: Vec<_> = reversed.map(|value| this.current.code.pin(value)).collect();
                Ok(pinned.into_iter().rev().collect())
            }
            false => this.values(arguments),
        })?;
        Ok(span.call(callee, values))
    }

    fn conversion(&mut self, operand: &Node<'a>, to: Type<'a>, span: Span) -> Result<Expr> {
        Ok(match (self.unit.dtype(operand.ty), self.unit.dtype(to)) {
            _ if to.form == Form::Void => self.discard(operand).map(|()| span.none())?,
            (Some(from), Some(to)) if from == to => self.value(operand)?,
            (Some(_), Some(to)) => self.value(operand)?.cast(to),
            (None, Some(DType::Bool)) => span.unary(UnaryOp::Not, span.intrinsic("_is_null", [self.value(operand)?])),
            (None, Some(_)) => refuse!(operand.span, "kernels do not support casts from pointers to integers";
                "subtract two pointers, or test the alignment at once, as in `size_t(p) % 16`"),
            _ => rescaled(self.value(operand)?, self.unit_of(operand.ty, span)?, self.unit_of(to, span)?),
        })
    }

    /// `size_t(p) % 16` or `size_t(p) & 15`. They need only the offset, since an array counts as aligned.
    fn low_address_bits(&mut self, op: BinaryOp, left: &Node<'a>, right: &Node<'a>) -> Result<Option<Expr>> {
        let (BinaryOp::And | BinaryOp::Remainder, Some(dtype)) = (op, self.unit.dtype(left.ty)) else {
            return Ok(None);
        };
        let mut pointer = left;
        while let (Kind::Convert(inner), Some(true)) =
            (&*pointer.kind, self.unit.dtype(pointer.ty).map(DType::is_integer))
        {
            pointer = inner;
        }
        let constant = if pointer.ty.pointee().is_some() { self.unit.constant(right)? } else { None };
        let mask = match (op, constant.and_then(|contents| contents.get(&0).copied())) {
            (BinaryOp::And, Some(Scalar::Integer(mask @ 0..ARRAY_ALIGNMENT))) => mask,
            (BinaryOp::Remainder, Some(Scalar::Integer(by @ 1..=ARRAY_ALIGNMENT))) if by.count_ones() == 1 => by - 1,
            _ => return Ok(None),
        };
        let span = left.span;
        let bytes = rescaled(self.value(pointer)?, self.unit_of(pointer.ty, span)?, 1);
        Ok(Some(span.binary(BinaryOp::And, span.intrinsic("_offset", [bytes]).cast(dtype), span.int(mask).cast(dtype))))
    }

    /// The units in one element of a pointer.
    fn step(&mut self, pointer: Type<'a>, span: Span) -> Result<u64> {
        let shape = self.unit.shape(pointer.pointee().unwrap_or(pointer), span)?;
        Ok(shape.size / shape.unit)
    }

    fn arithmetic(&mut self, op: BinaryOp, (left, ty): (Expr, Type<'a>), right: Expr, span: Span) -> Result<Expr> {
        if ty.pointee().is_none() {
            return Ok(span.binary(op, left, right));
        }
        let step = i128::from(self.step(ty, span)?);
        Ok(span.intrinsic("_moved", [left, right, span.int(if op == BinaryOp::Add { step } else { -step })]))
    }

    fn comparison(&mut self, op: CompareOp, left: &Node<'a>, right: &Node<'a>, span: Span) -> Result<Expr> {
        let (a, b) = self.pair(left, right)?;
        Ok(match op {
            _ if self.unit.dtype(left.ty).is_some() => span.compare(op, a, b),
            CompareOp::Equal => span.intrinsic("_is_same", [a, b]),
            CompareOp::NotEqual => span.unary(UnaryOp::Not, span.intrinsic("_is_same", [a, b])),
            _ => span.compare(op, span.intrinsic("_distance", [a, b]), span.int(0)),
        })
    }

    /// Does an assignment or an update. Gives its target and, if that `is_read`, its value.
    pub(super) fn assignment(&mut self, node: &Node<'a>, is_read: bool) -> Result<(Place, Expr)> {
        let span = node.span;
        let (target, operand, update) = match &*node.kind {
            Kind::Assign(target, value) => (target, value, None),
            Kind::Update { target, op, operand, gives_old } => (target, operand, Some((*op, *gives_old))),
            _ => unreachable!("only these assign"),
        };
        // The right side is evaluated before the left.
        let (value, mark, place) = (self.value(operand)?, self.current.code.mark(), self.place(target)?);
        let place = self.pinned(place);
        let mut value = self.current.code.keep(value, mark);
        let mut result = None;
        if let Some((op, gives_old)) = update {
            // A call on the right may change the target, which is read after it.
            value = self.current.code.pin_operand(value);
            let mut old = self.load(place.clone(), target.ty, target.span)?;
            if gives_old && is_read {
                old = self.current.code.pin(old);
                result = Some(old.clone());
            }
            value = match self.unit.dtype(target.ty).zip(self.unit.dtype(operand.ty)) {
                Some((own, common)) if own != common => span.binary(op, old.cast(common), value).cast(own),
                _ => self.arithmetic(op, (old, target.ty), value, span)?,
            };
        }
        if is_read && result.is_none() {
            value = self.current.code.pin(value);
            result = Some(value.clone());
        }
        self.store(place.clone(), target.ty, value, target.span)?;
        Ok((place, result.unwrap_or(span.none())))
    }

    fn aggregate(&mut self, node: &Node<'a>, parts: &[(u64, Node<'a>)]) -> Result<Expr> {
        let (ty, span) = (node.ty, node.span);
        if self.unit.shape(ty, span)?.has_union && !parts.is_empty() {
            return self.new_object("this value", node, true).and_then(|place| self.load(place, ty, span));
        }
        let leaves = self.unit.leaves(ty, span)?;
        let mut values: Vec<_> = leaves.iter().map(|&leaf| zero(leaf, span)).collect();
        for (offset, part) in parts {
            let (first, count) =
                (leaves.partition_point(|leaf| leaf.offset < *offset), self.unit.shape(part.ty, span)?.leaves);
            let value = self.nested(span, |this| this.value(part))?;
            let is_constant =
                matches!(&value.kind, ExprKind::Cast(_, inner) if matches!(inner.kind, ExprKind::Literal(_)));
            let value = if is_constant { value } else { self.current.code.pin(value) };
            for (position, leaf) in values[first..].iter_mut().take(count as usize).enumerate() {
                *leaf = if part.ty.is_aggregate() { value.clone().member(position) } else { value.clone() };
            }
        }
        Ok(assembled(ty, values, span))
    }

    fn print(&mut self, pieces: &[Piece<'a>], span: Span) -> Result<Expr> {
        let nodes = pieces.iter().filter_map(|piece| if let Piece::Value(node, _) = piece { Some(node) } else { None });
        let mut values = self.values(nodes)?.into_iter();
        let parts = pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(FormatPart::Text(text.clone())),
            Piece::Value(_, format) => values.next().map(|value| FormatPart::Value(value, format.clone())),
        });
        Ok(span.print(span.expr(ExprKind::Format(parts.collect()))))
    }
}

fn static_pointed_to(pointer: &Node) -> Option<usize> {
    match &*pointer.kind {
        Kind::Address(object) if let Kind::Static(id) = *object.kind => Some(id),
        _ => None,
    }
}

/// Whether a routine waits for the lanes of a mask, which needs the kernel to prepare.
fn takes_mask(path: &str) -> bool {
    path.strip_prefix(crate::to_ssa::DIALECTS)
        .is_some_and(|name| name.starts_with("warp_") && !matches!(name, "warp_active" | "warp_lane"))
}
