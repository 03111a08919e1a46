//! Python's functions on sequences.

use wave_isa::DType;

use super::numbers::required_dtype;
use crate::limits;
use crate::syntax::CompareOp;
use crate::to_ssa::iteration::text;
use crate::to_ssa::promote::Kind;
use crate::to_ssa::value::{Form, Value};
use crate::to_ssa::{Checker, Flow};

impl Checker<'_> {
    pub(super) fn range(&mut self, arguments: &[Value]) -> Flow<Value> {
        if let Some(float) = arguments.iter().find(|argument| argument.is_float()) {
            bail!("`range` needs integers, not {}", float.describe(); "divide with `//`, or convert with `int(x)`");
        }
        arguments.iter().try_for_each(|argument| self.require_integer(argument))?;
        let arguments = self.plain_bounds(arguments)?;
        let parts = match &arguments[..] {
            [stop] => vec![Value::Int(0), stop.clone(), Value::Int(1)],
            [start, stop] => vec![start.clone(), stop.clone(), Value::Int(1)],
            [_, _, _] => arguments.clone(),
            _ => bail!("`range` takes from 1 to 3 arguments, but was given {}", arguments.len()),
        };
        let moves = self.compare(CompareOp::NotEqual, &parts[2], &Value::Int(0))?;
        if self.bits(moves) == Some(0) {
            bail!("the step of a range must not be zero");
        }
        self.require(moves, &[text("the step of a range must not be zero")])?;
        Ok(Value::group(Form::Range, parts))
    }

    /// A range has plain items whatever its bounds are. Beside a bound with a sign, a `u64` needs one too.
    fn plain_bounds(&mut self, bounds: &[Value]) -> Flow<Vec<Value>> {
        let may_be_negative =
            |bound: &Value| self.may_outgrow(bound, DType::U64) || bound.dtype().is_some_and(DType::is_signed);
        let has_sign = bounds.iter().take(2).any(may_be_negative) && self.frame.rules.has_plain_numbers();
        let plain = |(at, bound): (usize, &Value)| match bound.dtype() {
            Some(DType::U64) if has_sign && at < 2 => {
                let signed = self.fitted(bound, DType::I64, "the type of the range's other bound")?;
                self.plain(signed)
            }
            // Its items are no wider for it.
            Some(DType::U32) if self.frame.rules.has_plain_numbers() => {
                self.convert_to(bound, Kind::plain(DType::I32)).map(Value::from)
            }
            _ => self.plain(bound.clone()),
        };
        bounds.iter().enumerate().map(plain).collect()
    }

    pub(super) fn zip(&mut self, sequences: &[Value], strict: &Value) -> Flow<Value> {
        let lengths = sequences.iter().map(|sequence| self.length(sequence)).collect::<Flow<Vec<_>>>()?;
        let is_strict = self.truth(strict)?;
        for pair in lengths.windows(2) {
            let (same, yes) = (self.compare(CompareOp::Equal, &pair[0], &pair[1])?, self.boolean(true));
            let id = self.select(is_strict.id, same.id, yes.id);
            self.require(
                crate::to_ssa::value::Scalar { id, ..yes },
                &[text("the arguments of `zip` differ in length")],
            )?;
        }
        Ok(if sequences.is_empty() { Value::tuple(Vec::new()) } else { Value::group(Form::Zip, sequences.into()) })
    }

    pub(super) fn collect_tuple(&mut self, sequence: &Value) -> Flow<Value> {
        let length = self.length(sequence)?;
        match self.known_integer(&length) {
            Some(length) if length <= limits::TUPLE_ITEMS as i128 => {
                self.spend(length as usize)?;
                self.unpack(sequence, length as usize).map(Value::tuple)
            }
            Some(_) => bail!("a tuple has more than {} items", limits::TUPLE_ITEMS),
            None => bail!("the length of a tuple must be known at compile time"; "unpack it, as in `x, y, z = row`"),
        }
    }

    pub(super) fn constant_array(&mut self, items: &Value, dtype: &Value) -> Flow<Value> {
        fn has_float(value: &Value) -> bool {
            value.is_float() || value.as_tuple().is_some_and(|items| items.iter().any(has_float))
        }
        let numpy_default = if has_float(items) { DType::F64 } else { DType::I64 };
        let element = match dtype {
            Value::Str(name) if matches!(&**name, "i8" | "u8" | "f16") => {
                bail!("to NumPy \"{name}\" counts bytes, and to WAVE bits"; "write `np.int64` or `np.int8`, say")
            }
            // To NumPy, Python's own types have 64 bits.
            Value::Intrinsic(builtin) if builtin.name == "float" => DType::F64,
            Value::Intrinsic(builtin) if builtin.name == "int" => DType::I64,
            Value::None => numpy_default,
            _ => required_dtype(dtype)?,
        };
        match self.tabulate(items, Some(element))? {
            Some(view) => Ok(view.into_value()),
            None => bail!("inside a kernel, `numpy.array` takes only rows of constants";
                "make an array with `wave_gpu.private(shape, dtype)`"),
        }
    }
}
