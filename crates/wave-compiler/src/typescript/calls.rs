//! Names, members and calls: the file's own, WAVE's and JavaScript's.

use std::f64::consts;

use oxc_ast::ast;
use wave_isa::DType;

use super::expression::{division, promoted};
use super::{Global, Type, TypeScript, place, snake_case, typed_array};
use crate::construct::{Result, fail, signatures, undefined};
use crate::intrinsics::{Returns, on_vectors};
use crate::syntax::{BinaryOp, Expr, ExprKind, Span, StatementKind, UnaryOp};
use crate::{Constant, Layout};

/// The functions of `Math` that are intrinsics of the same name.
const MATH: &str = "abs sign floor ceil trunc sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 \
    sinh cosh tanh asinh acosh atanh hypot";

/// JavaScript's operators take only numbers, so vectors have these.
const OPERATORS: [(&str, BinaryOp); 5] = [
    ("add", BinaryOp::Add),
    ("sub", BinaryOp::Subtract),
    ("mul", BinaryOp::Multiply),
    ("div", BinaryOp::Divide),
    ("matmul", BinaryOp::MatrixMultiply),
];

fn constant(path: &str) -> Option<f64> {
    Some(match path {
        "Infinity" | "Number.POSITIVE_INFINITY" => f64::INFINITY,
        "Number.NEGATIVE_INFINITY" => f64::NEG_INFINITY,
        "NaN" | "Number.NaN" => wave_isa::scalar::NAN,
        "Number.EPSILON" => f64::EPSILON,
        "Number.MAX_VALUE" => f64::MAX,
        "Math.PI" => consts::PI,
        "Math.E" => consts::E,
        "Math.LN2" => consts::LN_2,
        "Math.LN10" => consts::LN_10,
        "Math.LOG2E" => consts::LOG2_E,
        "Math.LOG10E" => consts::LOG10_E,
        "Math.SQRT2" => consts::SQRT_2,
        "Math.SQRT1_2" => consts::FRAC_1_SQRT_2,
        _ => return None,
    })
}

/// `thread_id` as `threadId`.
fn camel_case(name: &str) -> String {
    let capitalise = |word: &str| word[..1].to_uppercase() + &word[1..];
    name.split('_')
        .enumerate()
        .map(|(position, word)| if position == 0 { word.into() } else { capitalise(word) })
        .collect()
}

impl TypeScript {
    /// A dotted name that starts with nothing that the file defines, less the name of any imported namespace.
    fn outside_path(&self, expression: &ast::Expression) -> Option<String> {
        match expression {
            ast::Expression::Identifier(name) => self.outside_name(&name.name),
            ast::Expression::StaticMemberExpression(member) => {
                let (owner, name) = (self.outside_path(&member.object)?, &member.property.name);
                Some(if owner.is_empty() { name.to_string() } else { format!("{owner}.{name}") })
            }
            _ => None,
        }
    }

    fn outside_name(&self, name: &str) -> Option<String> {
        match (self.code.lookup(name), self.globals.get(name)) {
            (None, Some(Global::Import(imported))) => Some(imported.clone()),
            (None, None) => Some(name.into()),
            _ => None,
        }
    }

    fn unknown<T>(&self, path: &str, at: Span) -> Result<T> {
        let intrinsics: Vec<_> = signatures::names().chain(on_vectors().map(|it| it.name)).map(camel_case).collect();
        let known = self.code.visible_names().chain(self.globals.keys().chain(&intrinsics).map(String::as_str));
        Err(undefined(path, known).at(&self.source, at))
    }

    fn outside_value(&self, path: &str, at: Span) -> Result<Expr> {
        match (constant(path), DType::from_name(path)) {
            (Some(number), _) => Ok(at.literal(number.into())),
            (_, Some(dtype)) => Ok(at.dtype(dtype)),
            _ if let Some(layout) = Layout::made_by(path) => Ok(at.literal(Constant::TensorType(layout, None))),
            _ if signatures::of(&snake_case(path)).is_some() => fail!(self, at, "`{path}` is not called"; "add `()`"),
            _ => self.unknown(path, at),
        }
    }

    pub(super) fn name(&mut self, name: &str, at: Span) -> Result<Expr> {
        match (self.code.lookup(name), self.outside_name(name)) {
            (Some(variable), _) => Ok(at.local(variable.slot)),
            (_, Some(path)) => self.outside_value(&path, at),
            _ if matches!(self.globals[name], Global::Function(_)) => {
                fail!(self, at, "`{name}` is a function, which kernels can only call")
            }
            _ => Ok(self.code.global(name, at)),
        }
    }

    pub(super) fn member(&mut self, whole: &ast::Expression, member: &ast::StaticMemberExpression) -> Result<Expr> {
        let at = place(member);
        match self.outside_path(whole) {
            Some(path) if member.property.name != "length" => self.outside_value(&path, at),
            _ => Ok(at.intrinsic("_property", [self.expression(&member.object)?, at.text(&member.property.name)])),
        }
    }

    fn arguments<'e, 'a>(&self, arguments: &'e [ast::Argument<'a>]) -> Result<Vec<&'e ast::Expression<'a>>> {
        let each = arguments.iter().map(|argument| match argument.as_expression() {
            Some(expression) => Ok(expression),
            None => fail!(self, place(argument), "kernels do not support `...`"),
        });
        each.collect()
    }

    /// `new Float32Array(length)` or `new Float32Array([x, y])`.
    pub(super) fn new_array(&mut self, new: &ast::NewExpression) -> Result<Expr> {
        let (at, element) = (place(new), self.outside_path(&new.callee).and_then(|name| typed_array(&name)));
        let (Some(dtype), [argument]) = (element, &self.arguments(&new.arguments)?[..]) else {
            fail!(self, at, "kernels take `new` only as in `new Float32Array(4)` and `new Float32Array([x, y])`")
        };
        let (length, contents) = match self.expression(argument)? {
            Expr { kind: ExprKind::Tuple(items), span } => {
                let length = span.int(items.len() as i128);
                let items = items.into_iter().map(|item| self.convert(item, Some(&Type::Number(dtype))));
                (length, span.tuple(items.collect::<Vec<_>>()))
            }
            // `private` would take any other tuple for a shape.
            length => (promoted(length), at.int(0)),
        };
        Ok(at.routine("filled", [at.intrinsic("private", [length, at.dtype(dtype)]), contents]))
    }

    pub(super) fn call(&mut self, call: &ast::CallExpression) -> Result<Expr> {
        let (at, given) = (place(call), self.arguments(&call.arguments)?);
        if let Some(generics) = &call.type_arguments {
            let path = self.outside_path(&call.callee);
            let (Some(name @ ("shared" | "privateArray")), [element], [shape]) =
                (path.as_deref(), &generics.params[..], &given[..])
            else {
                fail!(self, place(&**generics), "kernels take a type argument only as in `shared<Particle>(64)`");
            };
            let element = at.literal(self.written_type(element)?.constant());
            return Ok(at.intrinsic(name.trim_end_matches("Array"), [self.expression(shape)?, element]));
        }
        match (&call.callee, self.outside_path(&call.callee)) {
            (_, Some(path)) => self.outside_call(&path, given, [place(&call.callee), at]),
            (ast::Expression::Identifier(name), _)
                if let (None, Some(Global::Function(inputs))) =
                    (self.code.lookup(&name.name), self.globals.get(&*name.name)) =>
            {
                if inputs.len() != given.len() {
                    fail!(self, at, "`{}` takes {} arguments, but was given {}", name.name, inputs.len(), given.len());
                }
                let mut values = Vec::new();
                for (argument, declared) in given.into_iter().zip(inputs.clone()) {
                    let value = self.expression(argument)?;
                    values.push((self.convert(value, declared.as_ref()), self.code.mark()));
                }
                Ok(at.call(self.code.global(&name.name, place(&**name)), self.code.keep_all(values)))
            }
            (ast::Expression::StaticMemberExpression(method), _)
                if method.property.name == "fill" && given.len() == 1 =>
            {
                self.require_writable(&method.object)?;
                Ok(at.routine("script_fill", self.operands([&method.object, given[0]])?))
            }
            (other, _) => fail!(self, place(other), "kernels cannot call this"),
        }
    }

    fn outside_call(&mut self, path: &str, given: Vec<&ast::Expression>, [name, at]: [Span; 2]) -> Result<Expr> {
        match (path, &given[..]) {
            ("assert" | "console.assert", [condition, message @ ..]) if message.len() < 2 => {
                let (condition, mark) = (self.condition(condition)?, self.code.mark());
                let message = self.operands(message.iter().copied())?.pop();
                let condition = self.code.keep(condition, mark);
                self.code.emit(at, StatementKind::Assert { condition, message });
                return Ok(at.none());
            }
            // These are how JavaScript spells the division of integers, which needs no float.
            ("Math.floor" | "Math.ceil" | "Math.trunc", [quotient]) if let Some(sides) = division(quotient) => {
                let kind = if path == "Math.trunc" { "truncated" } else { &path["Math.".len()..] };
                return Ok(at.routine(&format!("{kind}_quotient"), self.operands(sides)?));
            }
            _ => {}
        }
        let snake = snake_case(path);
        let intrinsic = signatures::of(&snake);
        let is_atomic = intrinsic.is_some_and(|it| it.returns == Some(Returns::Element));
        if is_atomic && let Some(array) = given.first() {
            self.require_writable(array)?;
        }
        let mut values = self.operands(given)?;
        // As in `atomicAdd(cells[i], "mass", x)`.
        if is_atomic && let [object, Expr { kind: ExprKind::Literal(Constant::Str(_)), .. }, ..] = &mut values[..] {
            *object = object.span.intrinsic("_referent", [object.clone()]);
        }
        let promoted_all = |values: Vec<Expr>| values.into_iter().map(promoted).collect::<Vec<_>>();
        Ok(match (path, values.len()) {
            ("console.log", _) => at.builtin("builtins.print", values),
            ("privateArray", _) => at.intrinsic("private", values),
            ("Boolean" | "bool", 1) => at.routine("truthy", values),
            ("Number", 1) => values.remove(0).cast(DType::F64),
            ("BigInt", 1) => values.remove(0).cast(DType::I64),
            ("Math.fround", 1) => values.remove(0).cast(DType::F32),
            ("isNaN" | "Number.isNaN", 1) => at.intrinsic("isnan", values),
            ("isFinite" | "Number.isFinite", 1) => at.intrinsic("isfinite", values),
            ("Math.pow", 2) => at.intrinsic("_power", promoted_all(values)),
            ("Math.round", 1) | ("Math.clz32", 1) | ("Math.imul", 2) => {
                at.routine(&path.replace("Math.", "script_"), values)
            }
            ("Math.min" | "Math.max", 1..) => {
                let extreme = if path == "Math.min" { "minimum" } else { "maximum" };
                crate::construct::balanced(promoted_all(values), &|a, b| at.intrinsic(extreme, [a, b]))
                    .unwrap_or(at.none())
            }
            (_, count)
                if let Some(name) = MATH.split(' ').find(|name| path.strip_prefix("Math.") == Some(name))
                    && count == 1 + usize::from(matches!(name, "atan2" | "hypot")) =>
            {
                at.intrinsic(name, promoted_all(values))
            }
            _ if path.starts_with("Math.") => fail!(self, at, "kernels have no `{path}` of {} arguments", values.len()),
            (_, 1) if let Some(dtype) = DType::from_name(path) => values.remove(0).cast(dtype),
            _ if let Some(intrinsic) = intrinsic => signatures::call(at, &snake, intrinsic, values),
            _ if let Some(layout) = Layout::made_by(path) => {
                at.call(name.literal(Constant::TensorType(layout, None)), values)
            }
            (_, count) if let Some(&(_, op)) = OPERATORS.iter().find(|operator| operator.0 == path) => {
                let operand = |value: Expr| match value.kind {
                    ExprKind::Binary(..) => value,
                    _ => value.span.intrinsic("_operand", [value]),
                };
                let Ok([left, right]) = <[_; 2]>::try_from(values) else {
                    fail!(self, at, "`{path}` takes 2 arguments, but was given {count}")
                };
                at.binary(op, operand(left), operand(right))
            }
            ("neg", 1) => at.unary(UnaryOp::Negate, at.intrinsic("_operand", values)),
            // A browser's declarations have taken the global name `length`.
            ("norm", _) => at.intrinsic("length", values),
            _ if on_vectors().any(|intrinsic| intrinsic.name == snake) => at.intrinsic(&snake, values),
            _ => return self.unknown(path, name),
        })
    }
}
