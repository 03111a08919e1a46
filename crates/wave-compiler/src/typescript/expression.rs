//! Expressions.

use oxc_ast::ast::{self, BinaryOperator, LogicalOperator, UnaryOperator};
use wave_isa::DType;

use super::{Type, TypeScript, place};
use crate::construct::{Result, fail};
use crate::syntax::{BinaryOp, CompareOp, Expr, ExprKind, FormatPart, Span, UnaryOp};

/// A number that is ready for arithmetic, in which no integer of up to 32 bits wraps.
pub(super) fn promoted(value: Expr) -> Expr {
    match value.kind {
        ExprKind::Binary(..) => value,
        _ => value.span.intrinsic("_promoted", [value]),
    }
}

/// The two sides of a division, if that is what an expression is.
pub(super) fn division<'e, 'a>(expression: &'e ast::Expression<'a>) -> Option<[&'e ast::Expression<'a>; 2]> {
    match expression.without_parentheses() {
        ast::Expression::BinaryExpression(it) if it.operator == BinaryOperator::Division => Some([&it.left, &it.right]),
        _ => None,
    }
}

/// What an assignment writes to.
struct Target {
    place: Expr,
    declared: Option<Type>,
}

impl Target {
    fn read(&self) -> Expr {
        let at = self.place.span;
        match &self.place.kind {
            ExprKind::Attribute(object, name) => at.intrinsic("_property", [(**object).clone(), at.text(name)]),
            _ => self.place.clone(),
        }
    }
}

impl TypeScript {
    /// Expressions that are evaluated from left to right.
    pub(super) fn operands<'e, 'a: 'e>(
        &mut self,
        all: impl IntoIterator<Item = &'e ast::Expression<'a>>,
    ) -> Result<Vec<Expr>> {
        let values = all.into_iter().map(|operand| Ok((self.expression(operand)?, self.code.mark())));
        values.collect::<Result<_>>().map(|values| self.code.keep_all(values))
    }

    fn pair(&mut self, left: &ast::Expression, right: &ast::Expression) -> Result<(Expr, Expr)> {
        let (left, mark, right) = (self.expression(left)?, self.code.mark(), self.expression(right)?);
        Ok((self.code.keep(left, mark), right))
    }

    /// An expression of which only the truth matters.
    pub(super) fn condition(&mut self, expression: &ast::Expression) -> Result<Expr> {
        match expression.without_parentheses() {
            ast::Expression::LogicalExpression(both) if both.operator != LogicalOperator::Coalesce => {
                let (left, right) = (self.condition(&both.left)?, self.staged_condition(&both.right)?);
                Ok(self.code.logical(place(expression), both.operator == LogicalOperator::And, left, right))
            }
            _ => self.expression(expression).map(|value| match value.kind {
                ExprKind::Compare(..) | ExprKind::Unary(UnaryOp::Not, _) => value,
                _ => value.span.routine("truthy", [value]),
            }),
        }
    }

    pub(super) fn expression(&mut self, expression: &ast::Expression) -> Result<Expr> {
        use ast::Expression::*;
        let at = place(expression);
        Ok(match expression {
            BooleanLiteral(truth) => at.boolean(truth.value),
            NumericLiteral(number) if number.base != ast::NumberBase::Float && is_exact_integer(number.value) => {
                at.int(number.value as i128)
            }
            NumericLiteral(number) => at.literal(number.value.into()),
            BigIntLiteral(number) => match number.value.parse::<u64>() {
                Ok(value) => at.int(value.into()).cast(if value > i64::MAX as u64 { DType::U64 } else { DType::I64 }),
                Err(_) => fail!(self, at, "this does not fit in 64 bits"),
            },
            StringLiteral(text) => at.text(&text.value),
            TemplateLiteral(template) => {
                let (mut values, mut parts) = (self.operands(&template.expressions)?.into_iter(), Vec::new());
                for text in &template.quasis {
                    parts.push(FormatPart::Text(text.value.cooked.as_ref().unwrap_or(&text.value.raw).to_string()));
                    parts.extend(values.next().map(|value| FormatPart::Value(value, String::new())));
                }
                at.expr(ExprKind::Format(parts))
            }
            Identifier(name) => self.name(&name.name, at)?,
            ParenthesizedExpression(inner) => self.expression(&inner.expression)?,
            TSNonNullExpression(inner) => self.expression(&inner.expression)?,
            TSAsExpression(cast) if cast.type_annotation.is_const_type_reference() => {
                self.expression(&cast.expression)?
            }
            TSAsExpression(_) | TSTypeAssertion(_) => {
                fail!(self, at, "a type assertion converts nothing in TypeScript";
                "call the type, as in `i32(x)`")
            }
            ArrayExpression(array) => {
                let Some(items) = array.elements.iter().map(|it| it.as_expression()).collect::<Option<Vec<_>>>() else {
                    fail!(self, at, "kernels do not support `...` or gaps in an array literal")
                };
                at.tuple(self.operands(items)?)
            }
            ComputedMemberExpression(element) => self.element(element)?,
            StaticMemberExpression(member) => self.member(expression, member)?,
            CallExpression(call) => self.call(call)?,
            NewExpression(new) => self.new_array(new)?,
            UnaryExpression(unary) => self.unary(unary)?,
            BinaryExpression(binary) => match (division(&binary.left), binary.operator) {
                (Some(sides), BinaryOperator::BitwiseOR) if binary.right.is_number_0() => {
                    at.routine("word_quotient", self.operands(sides)?)
                }
                _ => {
                    self.pair(&binary.left, &binary.right).and_then(|(a, b)| self.binary(binary.operator, a, b, at))?
                }
            },
            LogicalExpression(both) if both.operator != LogicalOperator::Coalesce => {
                let (left, mark) = (self.expression(&both.left).map(|left| self.code.pin(left))?, self.code.mark());
                let right = self.expression(&both.right)?;
                let (condition, left, right) =
                    (at.routine("truthy", [left.clone()]), (Vec::new(), left), (self.code.since(mark), right));
                let (then, otherwise) =
                    if both.operator == LogicalOperator::And { (right, left) } else { (left, right) };
                self.code.choose(at, condition, then, otherwise)
            }
            ConditionalExpression(choice) => {
                let (condition, mark) = (self.condition(&choice.test)?, self.code.mark());
                let then = self.expression(&choice.consequent).map(|value| (self.code.since(mark), value))?;
                let otherwise = self.expression(&choice.alternate).map(|value| (self.code.since(mark), value))?;
                self.code.choose(at, condition, then, otherwise)
            }
            SequenceExpression(sequence) => sequence.expressions.iter().try_fold(at.none(), |earlier, next| {
                self.code.discard(earlier);
                self.expression(next)
            })?,
            AssignmentExpression(assignment) => self.assignment(assignment)?,
            UpdateExpression(update) => {
                let target = self.target(&update.argument)?;
                let op =
                    if update.operator == ast::UpdateOperator::Increment { BinaryOp::Add } else { BinaryOp::Subtract };
                let old = self.code.pin(target.read());
                let new = self.store(target, at.binary(op, promoted(old.clone()), at.int(1)));
                if update.prefix { new } else { old }
            }
            ArrowFunctionExpression(_) | FunctionExpression(_) => {
                fail!(self, at, "kernels do not support function values"; "declare a `function` at the top of the file")
            }
            ObjectExpression(object) => self.object(object)?,
            _ => fail!(self, at, "kernels do not support this expression"),
        })
    }

    fn element(&mut self, element: &ast::ComputedMemberExpression) -> Result<Expr> {
        let (array, index) = self.pair(&element.object, &element.expression)?;
        if let ast::Expression::UnaryExpression(unary) = &element.expression
            && unary.operator == UnaryOperator::UnaryNegation
            && unary.argument.is_number_literal()
        {
            fail!(self, index.span, "an index cannot be negative"; "count from `length`");
        }
        let is_quotient = index.span.boolean(division(&element.expression).is_some());
        Ok(place(element).index(array, index.span.intrinsic("_index", [index, is_quotient])))
    }

    fn unary(&mut self, unary: &ast::UnaryExpression) -> Result<Expr> {
        let (at, operand) = (place(unary), &unary.argument);
        Ok(match unary.operator {
            UnaryOperator::LogicalNot => at.unary(UnaryOp::Not, self.condition(operand)?),
            UnaryOperator::UnaryPlus => promoted(self.expression(operand)?),
            UnaryOperator::UnaryNegation if operand.is_number_0() => at.literal((-0.0).into()),
            UnaryOperator::UnaryNegation => at.unary(UnaryOp::Negate, promoted(self.expression(operand)?)),
            UnaryOperator::BitwiseNot => at.routine("script_xor", [self.expression(operand)?, at.int(-1)]),
            other => fail!(self, at, "kernels do not support `{}`", other.as_str()),
        })
    }

    fn binary(&self, operator: BinaryOperator, left: Expr, right: Expr, at: Span) -> Result<Expr> {
        use BinaryOperator::*;
        let arithmetic = |op, left, right| at.binary(op, promoted(left), promoted(right));
        Ok(match operator {
            Equality | StrictEquality => at.compare(CompareOp::Equal, left, right),
            Inequality | StrictInequality => at.compare(CompareOp::NotEqual, left, right),
            LessThan => at.compare(CompareOp::Less, left, right),
            LessEqualThan => at.compare(CompareOp::LessEqual, left, right),
            GreaterThan => at.compare(CompareOp::Greater, left, right),
            GreaterEqualThan => at.compare(CompareOp::GreaterEqual, left, right),
            Addition => arithmetic(BinaryOp::Add, left, right),
            Subtraction => arithmetic(BinaryOp::Subtract, left, right),
            Multiplication => arithmetic(BinaryOp::Multiply, left, right),
            Exponential => at.intrinsic("_power", [promoted(left), promoted(right)]),
            Division => at.intrinsic("_divide", [left, right]),
            Remainder => at.routine("script_remainder", [left, right]),
            BitwiseAnd => at.routine("script_and", [left, right]),
            BitwiseOR => at.routine("script_or", [left, right]),
            BitwiseXOR => at.routine("script_xor", [left, right]),
            ShiftLeft => at.routine("script_shl", [left, right]),
            ShiftRight => at.routine("script_shr", [left, right]),
            ShiftRightZeroFill => at.routine("script_unsigned_shr", [left, right]),
            In | Instanceof => fail!(self, at, "kernels do not support `{}`", operator.as_str()),
        })
    }

    fn target(&mut self, target: &ast::SimpleAssignmentTarget) -> Result<Target> {
        let at = place(target);
        match target {
            ast::SimpleAssignmentTarget::AssignmentTargetIdentifier(name) => match self.code.lookup(&name.name) {
                Some(variable) if !variable.is_const => {
                    Ok(Target { place: at.local(variable.slot), declared: variable.declared.clone() })
                }
                _ => self
                    .name(&name.name, at)
                    .and_then(|_| fail!(self, at, "`{}` is a constant, or is not declared yet", name.name)),
            },
            ast::SimpleAssignmentTarget::ComputedMemberExpression(element) => {
                self.require_writable(&element.object)?;
                Ok(Target { place: self.element(element).map(|it| self.code.pin_target(it))?, declared: None })
            }
            ast::SimpleAssignmentTarget::StaticMemberExpression(member) => {
                let object = self.expression(&member.object).map(|object| self.code.pin(object))?;
                Ok(Target { place: Expr { span: at, ..object.attribute(&member.property.name) }, declared: None })
            }
            _ => fail!(self, at, "only a variable, an element or a property can be assigned to"),
        }
    }

    pub(super) fn require_writable(&self, array: &ast::Expression) -> Result<()> {
        match array {
            ast::Expression::ComputedMemberExpression(row) => self.require_writable(&row.object),
            ast::Expression::Identifier(name)
                if let Some(variable) = self.code.lookup(&name.name)
                    && matches!(variable.declared, Some(Type::Array { is_readonly: true, .. })) =>
            {
                fail!(self, place(array), "`{}` is `readonly`", name.name)
            }
            _ => Ok(()),
        }
    }

    /// Assigns, and gives the value as it was before any conversion.
    fn store(&mut self, Target { place, declared }: Target, value: Expr) -> Expr {
        let value = match &declared {
            Some(ty @ (Type::Tensor(..) | Type::Object(_))) => self.as_object(value, ty),
            _ => value,
        };
        let (at, value) = (value.span, self.code.pin(value));
        let converted = match &place.kind {
            ExprKind::Index(array, _) => at.intrinsic("_assigned", [value.clone(), (**array).clone()]),
            ExprKind::Attribute(object, name) => {
                at.intrinsic("_assigned", [value.clone(), (**object).clone(), at.text(name)])
            }
            _ => self.convert(value.clone(), declared.as_ref()),
        };
        self.code.assign(place, converted);
        value
    }

    fn assignment(&mut self, assignment: &ast::AssignmentExpression) -> Result<Expr> {
        let at = place(assignment);
        if let ast::AssignmentTarget::ArrayAssignmentTarget(pattern) = &assignment.left {
            let items = pattern.elements.iter().map(|item| item.as_ref()?.as_simple_assignment_target());
            let Some(targets) = items.collect::<Option<Vec<_>>>().filter(|_| pattern.rest.is_none()) else {
                fail!(self, place(&**pattern), "kernels do not support this pattern")
            };
            let members: Vec<_> = targets.iter().map(|_| self.code.temporary(at)).collect();
            let value = self.expression(&assignment.right)?;
            self.code.assign(place(&**pattern).tuple(members.clone()), value);
            for (target, member) in targets.into_iter().zip(members.clone()) {
                self.target(target).map(|target| self.store(target, member))?;
            }
            return Ok(at.tuple(members));
        }
        let (Some(target), false) = (assignment.left.as_simple_assignment_target(), assignment.operator.is_logical())
        else {
            fail!(self, at, "kernels do not support this kind of assignment")
        };
        let (target, mark, mut value) = (self.target(target)?, self.code.mark(), self.expression(&assignment.right)?);
        if let Some(operator) = assignment.operator.to_binary_operator() {
            let old = self.code.keep(target.read(), mark);
            value = self.binary(operator, old, value, at)?;
        }
        Ok(self.store(target, value))
    }
}

fn is_exact_integer(value: f64) -> bool {
    value.fract() == 0.0 && value < 2f64.powi(64)
}
