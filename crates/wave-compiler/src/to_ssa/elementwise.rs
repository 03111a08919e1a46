//! Operators and functions on each number of a vector or a matrix, and on quaternions and complex numbers.

use super::arithmetic::Term;
use super::tensor::{is_array_like, is_complex};
use super::value::{Form, Unit, Value};
use super::view::View;
use super::{Checker, Flow};
use crate::Layout;
use crate::syntax::{BinaryOp, CompareOp};

/// Whether a value may be a factor of a product that fuses with a sum, one number at a time.
pub(super) fn is_fusible(value: &Value) -> bool {
    value.is_number() || is_array_like(value) && value.layout() != Some(Layout::Quaternion)
}

impl Checker<'_> {
    /// Applies a function to the numbers at each position of some operands. A single number stands at every position.
    pub(super) fn elementwise(
        &mut self,
        operands: &[Value],
        mut function: impl FnMut(&mut Self, &[Value]) -> Flow<Value>,
    ) -> Flow<Value> {
        let known = |value: &Value| match View::of(value) {
            Some(view) => view.axes.iter().map(|axis| self.likely_length(&axis.extent, false)).collect(),
            None => value.layout().map(Layout::shape),
        };
        let expected: Option<Vec<_>> = operands.iter().find_map(known);
        let mut tensors = Vec::with_capacity(operands.len());
        for operand in operands {
            tensors.push(match is_array_like(operand) || operand.as_tuple().is_some() {
                true => self.as_tensor(operand, expected.as_deref())?,
                false => operand.clone(),
            });
        }
        let wholes: Vec<_> = tensors.iter().filter(|tensor| is_array_like(tensor)).collect();
        let shape = |tensor: &Value| tensor.layout().map(Layout::shape);
        if let Some(odd) = wholes.iter().find(|tensor| shape(tensor) != shape(wholes[0])) {
            bail!("{} and {} differ in shape", wholes[0].describe(), odd.describe(); "a matrix product is written `a @ b`");
        }
        let layouts = wholes.iter().filter_map(|tensor| tensor.layout());
        let layout = layouts.max_by_key(|&layout| layout == Layout::Quaternion).expect("an operand has parts");
        let is_object = wholes.iter().any(|tensor| tensor.identity().is_object());
        let mut results = Vec::with_capacity(layout.parts());
        for position in 0..layout.parts() {
            let part = |tensor: &Value| if is_array_like(tensor) { &tensor.items()[position] } else { tensor }.clone();
            let result = function(self, &tensors.iter().map(part).collect::<Vec<_>>())?;
            if !result.is_number() {
                bail!("each part of a {layout} must be a number, not {}", result.describe());
            }
            results.push(result);
        }
        self.spend(results.len())?;
        let identity = if is_object { self.new_object() } else { Default::default() };
        Ok(Value::group(Form::Tensor(layout, identity), results))
    }

    /// A binary operator, if an operand has parts.
    pub(super) fn tensor_operator(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Flow<Option<Value>> {
        let (operands, is_quaternion) =
            ([a.clone(), b.clone()], |side: &Value| side.layout() == Some(Layout::Quaternion));
        Ok(Some(match op {
            BinaryOp::MatrixMultiply => self.on_tensors("matmul", &operands)?,
            BinaryOp::Multiply if is_quaternion(a) && is_quaternion(b) => {
                self.on_tensors("quat_multiply", &operands)?
            }
            BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::Power
                if (is_quaternion(a) || is_quaternion(b))
                    && !(b.is_number() && op != BinaryOp::Power)
                    && !(a.is_number() && op == BinaryOp::Multiply) =>
            {
                bail!("`{}` cannot take {} and {}", op.symbol(), a.describe(), b.describe();
                    "use `wave_gpu.quat_rotate(q, v)` or `wave_gpu.quat_inverse(q)`")
            }
            _ if is_array_like(a) || is_array_like(b) => {
                self.elementwise(&operands, |this, parts| this.binary(op, &parts[0], &parts[1]))?
            }
            _ if is_complex(a) || is_complex(b) => {
                operands.iter().filter(|side| !is_complex(side)).try_for_each(|side| self.require_number(side))?;
                let routine = match op {
                    BinaryOp::Add => "add",
                    BinaryOp::Subtract => "subtract",
                    BinaryOp::Multiply => "multiply",
                    BinaryOp::Divide => "divide",
                    BinaryOp::Power => "pow",
                    _ => bail!("complex numbers have no `{}`", op.symbol()),
                };
                self.library(Unit::Complex, routine, &operands)?
            }
            _ => return Ok(None),
        }))
    }

    /// Calls a routine of the linear algebra library, with each array, list or tuple as a vector or a matrix.
    pub(super) fn on_tensors(&mut self, routine: &str, arguments: &[Value]) -> Flow<Value> {
        let has_parts = |value: &Value| is_array_like(value) || value.as_tuple().is_some();
        let is_open = |value: &Value| View::of(value).is_some_and(|view| view.axes.len() == 1);
        let mut tensors = arguments.to_vec();
        // The length of a whole array comes from what it meets, so those go last.
        for open in [false, true] {
            for at in (0..tensors.len()).filter(|&at| has_parts(&arguments[at]) && is_open(&arguments[at]) == open) {
                let other = tensors.iter().enumerate().find_map(|(from, other)| Some((from, other.layout()?.shape())));
                let expected = other.map(|(from, shape)| [if from < at { shape[shape.len() - 1] } else { shape[0] }]);
                tensors[at] = self.as_whole_tensor(&arguments[at], expected.as_ref().map(|it| &it[..]))?;
            }
        }
        let result = self.library(Unit::Algebra, routine, &tensors)?;
        let is_object = tensors.iter().any(|tensor| tensor.identity().is_object()) && is_array_like(&result);
        Ok(if is_object { result.with_identity(self.new_object()) } else { result })
    }

    /// `+` or `-`, if an operand has parts. Products fuse as those of single numbers do.
    pub(super) fn tensor_sum(&mut self, op: BinaryOp, terms: [&Term; 2]) -> Flow<Option<Value>> {
        if terms.iter().all(|term| match term {
            Term::Plain(value) => value.is_number(),
            Term::Product(a, b) => a.is_number() && b.is_number(),
        }) {
            return Ok(None);
        }
        let factors = |term: &Term| match term {
            Term::Plain(value) => vec![value.clone()],
            Term::Product(a, b) => vec![a.clone(), b.clone()],
        };
        let (left, right) = (factors(terms[0]), factors(terms[1]));
        let operands = [&left[..], &right].concat();
        if !operands.iter().all(is_fusible) {
            let (left, right) = (self.settle(terms[0])?, self.settle(terms[1])?);
            return self.binary(op, &left, &right).map(Some);
        }
        let term = |parts: &[Value]| match parts {
            [a, b] => Term::Product(a.clone(), b.clone()),
            _ => Term::Plain(parts[0].clone()),
        };
        let sum =
            |this: &mut Self, parts: &[Value]| this.sum(op, term(&parts[..left.len()]), term(&parts[left.len()..]));
        self.elementwise(&operands, sum).map(Some)
    }

    /// A comparison, which for vectors gives a vector of truths, and for a class whatever its method does.
    pub(super) fn rich_compare(&mut self, op: CompareOp, a: &Value, b: &Value) -> Flow<Value> {
        use CompareOp::{In, Is, IsNot, NotIn};
        let has_numbers = |side: &Value| side.is_number() || is_array_like(side) || side.as_tuple().is_some();
        if let Some(result) = self.overloaded_comparison(op, a, b)? {
            Ok(result)
        } else if !matches!(op, Is | IsNot | In | NotIn)
            && (is_array_like(a) || is_array_like(b))
            && has_numbers(a)
            && has_numbers(b)
        {
            let compare = |this: &mut Self, parts: &[Value]| this.compare(op, &parts[0], &parts[1]).map(Value::from);
            self.elementwise(&[a.clone(), b.clone()], compare)
        } else {
            self.compare(op, a, b).map(Value::from)
        }
    }
}
