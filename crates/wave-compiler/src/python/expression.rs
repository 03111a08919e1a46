//! Python's expressions.

use ruff_python_ast::{self as ast, Expr as Py};

use super::{Parsed, Scope};
use crate::syntax::{Argument, BinaryOp, CompareOp, Expr, ExprKind, FormatPart, Span, UnaryOp};
use crate::{Constant, Layout};

pub(super) fn binary_operator(operator: ast::Operator) -> BinaryOp {
    use ast::Operator::*;
    match operator {
        Add => BinaryOp::Add,
        Sub => BinaryOp::Subtract,
        Mult => BinaryOp::Multiply,
        Div => BinaryOp::Divide,
        FloorDiv => BinaryOp::FloorDivide,
        Mod => BinaryOp::Modulo,
        Pow => BinaryOp::Power,
        LShift => BinaryOp::ShiftLeft,
        RShift => BinaryOp::ShiftRight,
        BitAnd => BinaryOp::And,
        BitOr => BinaryOp::Or,
        BitXor => BinaryOp::Xor,
        MatMult => BinaryOp::MatrixMultiply,
    }
}

fn compare_operator(operator: ast::CmpOp) -> CompareOp {
    use ast::CmpOp::*;
    match operator {
        Eq => CompareOp::Equal,
        NotEq => CompareOp::NotEqual,
        Lt => CompareOp::Less,
        LtE => CompareOp::LessEqual,
        Gt => CompareOp::Greater,
        GtE => CompareOp::GreaterEqual,
        Is => CompareOp::Is,
        IsNot => CompareOp::IsNot,
        In => CompareOp::In,
        NotIn => CompareOp::NotIn,
    }
}

/// The text of a name followed by any number of attributes.
pub(super) fn dotted_name(expression: &Py) -> Option<String> {
    match expression {
        Py::Name(name) => Some(name.id.to_string()),
        Py::Attribute(attribute) => Some(dotted_name(&attribute.value)? + "." + &attribute.attr),
        _ => None,
    }
}

fn integer(value: &ast::Int) -> Option<i128> {
    value.as_u64().map(i128::from).or_else(|| {
        let text = value.to_string().replace('_', "").to_lowercase();
        let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)].into_iter();
        let (digits, radix) =
            prefixed.filter_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix))).next()?;
        i128::from_str_radix(digits, radix).ok()
    })
}

fn unsupported(what: &'static str, hint: &'static str) -> ExprKind {
    ExprKind::Unsupported { what, hint }
}

impl Scope<'_> {
    pub(super) fn expression(&mut self, expression: &Py) -> Parsed<Expr> {
        Ok(Expr { kind: self.kind(expression)?, span: self.text.span(expression) })
    }

    pub(super) fn optional(&mut self, expression: Option<&Py>) -> Parsed<Option<Expr>> {
        expression.map(|expression| self.expression(expression)).transpose()
    }

    /// An expression in a place where nothing can change a list, so that one means the same as a tuple.
    pub(super) fn sequence(&mut self, expression: &Py) -> Parsed<Expr> {
        let (Py::List(ast::ExprList { elts, .. }) | Py::Tuple(ast::ExprTuple { elts, .. })) = expression else {
            return self.expression(expression);
        };
        if elts.iter().any(Py::is_starred_expr) {
            return self.expression(expression);
        }
        let items = elts.iter().map(|item| self.sequence(item)).collect::<Parsed<_>>()?;
        Ok(Expr { kind: ExprKind::Tuple(items), span: self.text.span(expression) })
    }

    /// An expression that is iterated at once, and so may be a generator. A list's items may be changed later.
    pub(super) fn iterable(&mut self, expression: &Py) -> Parsed<Expr> {
        let span = self.text.span(expression);
        match expression {
            Py::Generator(each) => {
                Ok(span.builtin("builtins.tuple", [self.generator(span, &[&each.elt], &each.generators)?]))
            }
            Py::List(list) if !list.elts.iter().any(Py::is_starred_expr) => {
                Ok(span.expr(ExprKind::Tuple(list.iter().map(|item| self.expression(item)).collect::<Parsed<_>>()?)))
            }
            _ => self.expression(expression),
        }
    }

    fn argument(&mut self, argument: &Py) -> Parsed<Argument> {
        Ok(match argument {
            Py::Starred(starred) => Argument::Spread(self.iterable(&starred.value)?),
            _ => Argument::Positional(self.expression(argument)?),
        })
    }

    fn list(&mut self, items: &[Py]) -> Parsed<ExprKind> {
        items.iter().map(|item| self.argument(item)).collect::<Parsed<_>>().map(ExprKind::List)
    }

    fn dictionary(&mut self, entries: &ast::ExprDict) -> Parsed<ExprKind> {
        let (span, mut pairs) = (self.text.span(entries), Vec::new());
        for entry in entries {
            let Some(key) = &entry.key else { return Ok(unsupported("`**` in a dictionary", "name each key")) };
            let value = if self.is_constant { self.sequence(&entry.value)? } else { self.expression(&entry.value)? };
            pairs.push(span.expr(ExprKind::Tuple(vec![self.expression(key)?, value])));
        }
        Ok(span.intrinsic("_dict", [span.expr(ExprKind::Tuple(pairs))]).kind)
    }

    pub(super) fn annotated(&mut self, value: &Py, annotation: &Py) -> Parsed<Expr> {
        let (value, annotation) = (self.boxed(value)?, self.boxed(annotation)?);
        Ok(Expr { span: value.span, kind: ExprKind::Annotated { value, annotation } })
    }

    fn boxed(&mut self, expression: &Py) -> Parsed<Box<Expr>> {
        self.expression(expression).map(Box::new)
    }

    /// A variable, or a free name with its attributes.
    fn name(&mut self, expression: &Py) -> Option<ExprKind> {
        let dotted = dotted_name(expression)?;
        let first = dotted.split('.').next()?;
        match self.variable(first) {
            Some(slot) => (first == dotted).then_some(ExprKind::Local(slot)),
            None => Some(ExprKind::Free(self.free.number(&dotted))),
        }
    }

    fn kind(&mut self, expression: &Py) -> Parsed<ExprKind> {
        if let Some(name) = self.name(expression) {
            return Ok(name);
        }
        let span = self.text.span(expression);
        Ok(match expression {
            Py::NoneLiteral(_) => ExprKind::Literal(Constant::None),
            Py::BooleanLiteral(literal) => ExprKind::Literal(Constant::Bool(literal.value)),
            Py::StringLiteral(literal) => ExprKind::Literal(Constant::Str(literal.value.to_str().into())),
            Py::NumberLiteral(literal) => match &literal.value {
                ast::Number::Float(value) => ExprKind::Literal((*value).into()),
                ast::Number::Int(value) => match integer(value) {
                    Some(value) => ExprKind::Literal(Constant::Int(value)),
                    None => unsupported("integers of 128 bits or more", "write it as a float"),
                },
                &ast::Number::Complex { real, imag } => {
                    ExprKind::Literal(Constant::Tensor(Layout::Complex, vec![real.into(), imag.into()]))
                }
            },
            Py::Attribute(attribute) => ExprKind::Attribute(self.boxed(&attribute.value)?, attribute.attr.to_string()),
            Py::UnaryOp(unary) => {
                let op = match unary.op {
                    ast::UnaryOp::UAdd => UnaryOp::Plus,
                    ast::UnaryOp::USub => UnaryOp::Negate,
                    ast::UnaryOp::Invert => UnaryOp::Invert,
                    ast::UnaryOp::Not => UnaryOp::Not,
                };
                ExprKind::Unary(op, self.boxed(&unary.operand)?)
            }
            Py::BinOp(binary) => {
                ExprKind::Binary(binary_operator(binary.op), self.boxed(&binary.left)?, self.boxed(&binary.right)?)
            }
            Py::BoolOp(chain) => {
                let join = if chain.op.is_and() { ExprKind::And } else { ExprKind::Or };
                let mut result = self.expression(&chain.values[0])?;
                for operand in &chain.values[1..] {
                    let right = self.boxed(operand)?;
                    let span = Span { start: result.span.start, end: right.span.end };
                    result = Expr { kind: join(Box::new(result), right), span };
                }
                result.kind
            }
            Py::Compare(chain) => {
                let first = self.boxed(&chain.left)?;
                let links = chain.ops.iter().zip(&chain.comparators);
                let links = links.map(|(&op, operand)| match operand {
                    Py::Set(set) if matches!(op, ast::CmpOp::In | ast::CmpOp::NotIn) => {
                        Ok((compare_operator(op), self.text.span(operand).expr(self.list(&set.elts)?)))
                    }
                    _ => Ok((compare_operator(op), self.sequence(operand)?)),
                });
                ExprKind::Compare(first, links.collect::<Parsed<_>>()?)
            }
            Py::If(choice) => ExprKind::Conditional {
                condition: self.boxed(&choice.test)?,
                then: self.boxed(&choice.body)?,
                otherwise: self.boxed(&choice.orelse)?,
            },
            Py::Named(_) if self.own.is_comprehension => unsupported("`:=` in a comprehension", "use a `for` loop"),
            Py::Named(named) => {
                let slot = self.declare(&dotted_name(&named.target).unwrap_or_default());
                ExprKind::Bind(slot, self.boxed(&named.value)?)
            }
            Py::Tuple(tuple) if tuple.iter().any(Py::is_starred_expr) => {
                span.builtin("builtins.tuple", [span.expr(self.list(&tuple.elts)?)]).kind
            }
            Py::Tuple(tuple) => {
                ExprKind::Tuple(tuple.elts.iter().map(|item| self.expression(item)).collect::<Parsed<_>>()?)
            }
            Py::Subscript(subscript) => ExprKind::Index(self.boxed(&subscript.value)?, self.boxed(&subscript.slice)?),
            Py::Slice(slice) => ExprKind::Slice(Box::new([
                self.optional(slice.lower.as_deref())?,
                self.optional(slice.upper.as_deref())?,
                self.optional(slice.step.as_deref())?,
            ])),
            Py::Call(call) => self.call(call)?,
            Py::FString(string) => self.format(string)?,
            // These make the function a generator, even where they are never reached.
            Py::Yield(_) | Py::YieldFrom(_) | Py::Await(_) => {
                let error = self.text.error(expression, "kernels do not support `yield` or `await`");
                return Err(error.hint("write results to an array"));
            }
            Py::List(list) => self.list(&list.elts)?,
            Py::ListComp(each) => {
                ExprKind::List(vec![Argument::Spread(self.generator(span, &[&each.elt], &each.generators)?)])
            }
            Py::Dict(entries) => self.dictionary(entries)?,
            Py::DictComp(ast::ExprDictComp { key: Some(key), value, generators, .. }) => {
                span.intrinsic("_dict", [self.generator(span, &[key, value], generators)?]).kind
            }
            Py::DictComp(_) => unsupported("`**` in a dictionary", "name each key"),
            Py::Set(_) | Py::SetComp(_) => unsupported("sets", "use a tuple or a list"),
            Py::Generator(_) => unsupported("keeping a generator", "pass it straight to a function, or use a list"),
            Py::Lambda(lambda) => self.lambda(lambda)?,
            Py::Starred(_) => unsupported("`*` here", "name each item"),
            Py::EllipsisLiteral(_) => unsupported("`...` as a value", "write `:` for each axis, or `a[()]` for none"),
            Py::BytesLiteral(_) | Py::TString(_) => unsupported("this kind of string", "use a tuple of integers"),
            Py::Name(_) | Py::IpyEscapeCommand(_) => unsupported("IPython commands", "move it outside the kernel"),
        })
    }

    fn passed(&mut self, argument: &Py) -> Parsed<Expr> {
        match argument {
            Py::Generator(each) => self.generator(self.text.span(argument), &[&each.elt], &each.generators),
            _ if self.is_constant => self.sequence(argument),
            _ => self.expression(argument),
        }
    }

    fn call(&mut self, call: &ast::ExprCall) -> Parsed<ExprKind> {
        let callee = self.boxed(&call.func)?;
        let mut arguments = Vec::new();
        for argument in &call.arguments.args {
            arguments.push(match argument {
                Py::Starred(starred) => Argument::Spread(self.iterable(&starred.value)?),
                _ => Argument::Positional(self.passed(argument)?),
            });
        }
        for keyword in &call.arguments.keywords {
            let Some(name) = &keyword.arg else { return Ok(unsupported("`**` in a call", "name each argument")) };
            arguments.push(Argument::Keyword(name.to_string(), self.passed(&keyword.value)?));
        }
        Ok(ExprKind::Call(callee, arguments))
    }

    fn format(&mut self, string: &ast::ExprFString) -> Parsed<ExprKind> {
        use ast::InterpolatedStringElement::{Interpolation, Literal};
        let mut parts = Vec::new();
        for part in string.value.iter() {
            let elements = match part {
                ast::FStringPart::FString(string) => &string.elements,
                ast::FStringPart::Literal(text) => {
                    parts.push(FormatPart::Text(text.value.to_string()));
                    continue;
                }
            };
            for element in elements {
                let field = match element {
                    Interpolation(field) => field,
                    Literal(text) => {
                        parts.push(FormatPart::Text(text.value.to_string()));
                        continue;
                    }
                };
                parts.extend(field.debug_text.iter().map(|text| FormatPart::Text(text.as_str().into())));
                let mut specification = String::new();
                for element in field.format_spec.iter().flat_map(|format| &format.elements) {
                    let Literal(text) = element else {
                        return Ok(unsupported("a field inside a format specification", "write the width out"));
                    };
                    specification += &text.value;
                }
                if field.conversion != ast::ConversionFlag::None {
                    return Ok(unsupported("`!r`, `!s` or `!a` in an f-string", "numbers print the same without it"));
                }
                parts.push(FormatPart::Value(self.expression(&field.expression)?, specification));
            }
        }
        Ok(ExprKind::Format(parts))
    }
}
