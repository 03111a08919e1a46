//! What the other languages need, and `library/dialects.py` cannot say.

use wave_isa::{Capabilities, DType};

use super::{Intrinsic, rust};
use crate::check::iteration::text;
use crate::check::value::{Form, Value};
use crate::check::view::View;
use crate::check::{Checker, Flow};
use crate::limits;
use crate::syntax::{BinaryOp, CompareOp};

pub(super) static ALL: &[Intrinsic] = &[
    rust("w", "_usize", "", |c, _| {
        Ok(Value::DType(if c.index_type() == DType::I64 { DType::U64 } else { DType::U32 }))
    }),
    rust("w", "_is_known", "x", |c, a| Ok(c.boolean(c.precedes(&a[0], 0)).into())),
    rust("w", "_step_by", "items step", |c, a| {
        let Some([start, stop, Value::Int(1)]) = a[0].parts(Form::Range) else {
            bail!("kernels take `step_by` only directly after a range")
        };
        let moves = c.compare(CompareOp::Greater, &a[1], &Value::Int(0))?;
        c.require(moves, &[text("the step of a range must not be zero")])?;
        Ok(Value::group(Form::Range, vec![start.clone(), stop.clone(), a[1].clone()]))
    }),
    rust("w", "_needs_wave_32", "", |c, _| {
        c.kernel().capabilities |= Capabilities::WAVE_32;
        Ok(Value::None)
    }),
    rust("w", "_padded", "rows shape", |c, a| c.padded(&a[0], a[1].as_tuple().unwrap_or_default())),
    rust("w", "_distance", "left right", |c, a| c.distance(&a[0], &a[1])),
];

impl Checker<'_> {
    /// Nested tuples of a shape, with zeros where the rows give nothing.
    fn padded(&mut self, rows: &Value, shape: &[Value]) -> Flow<Value> {
        let Some((extent, inner)) = shape.split_first() else { return Ok(rows.clone()) };
        let Some(extent) = self.known_integer(extent).and_then(|extent| usize::try_from(extent).ok()) else {
            bail!("the length of an array must be known at compile time, and not negative")
        };
        let rows = rows.as_tuple().unwrap_or_default();
        if rows.len() > extent || extent > limits::TUPLE_ITEMS {
            bail!("{} values cannot initialise an array of {extent}", rows.len());
        }
        self.spend(extent)?;
        let rows = (0..extent).map(|position| self.padded(rows.get(position).unwrap_or(&Value::Int(0)), inner));
        rows.collect::<Flow<_>>().map(Value::tuple)
    }

    /// The elements between the starts of two views of one array.
    fn distance(&mut self, left: &Value, right: &Value) -> Flow<Value> {
        let (Some(left), Some(right)) = (View::of(left), View::of(right)) else { bail!("expected two pointers") };
        let is_same = self.compare(CompareOp::Equal, &left.array, &right.array)?;
        if self.bits(is_same) == Some(0) {
            bail!("kernels cannot compare or subtract pointers into different arrays");
        }
        self.require(is_same, &[text("these pointers are into different arrays")])?;
        self.binary(BinaryOp::Subtract, &left.offset, &right.offset)
    }
}
