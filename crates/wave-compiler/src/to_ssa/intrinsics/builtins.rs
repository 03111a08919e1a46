//! Python's functions on sequences.

use wave_isa::DType;

use super::numbers::required_dtype;
use crate::limits;
use crate::syntax::CompareOp;
use crate::to_ssa::call::Arguments;
use crate::to_ssa::compound::is_memory;
use crate::to_ssa::iteration::text;
use crate::to_ssa::promote::Kind;
use crate::to_ssa::record::record_of;
use crate::to_ssa::tensor::is_complex;
use crate::to_ssa::value::{Form, Value};
use crate::to_ssa::view::View;
use crate::to_ssa::{Checker, Flow, Stop};

/// The values, rows included, up to which `numpy.array` inside a function makes a vector or a matrix.
const SMALL_ARRAY: usize = 21;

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

    pub(in crate::to_ssa) fn collect_tuple(&mut self, sequence: &Value) -> Flow<Value> {
        if let Some(items) = sequence.as_tuple() {
            return Ok(Value::tuple(items.into()));
        } else if let Some(mut view) = View::of(sequence).filter(|view| !view.axes.is_empty())
            && self.known_length(&view.axes[0].extent).is_none()
            && let Some(length) = self.likely_length(&view.axes[0].extent, false)
        {
            self.fix_extent(&mut view, 0, length)?;
            return self.collect_tuple(&view.into_value());
        }
        let length = self.length(sequence)?;
        match self.known_integer(&length) {
            Some(length) if length <= limits::TUPLE_ITEMS as i128 => {
                self.spend(length as usize)?;
                self.unpack(sequence, length as usize).map(Value::tuple)
            }
            Some(_) => bail!("a tuple has more than {} items", limits::TUPLE_ITEMS),
            None => {
                bail!("the length of a tuple or a list must be known at compile time"; "use a loop, or unpack it as in `x, y, z = row`")
            }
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
        // A small one is a vector, which can be changed. A table can be indexed by many threads at no cost in registers.
        let is_small = items.size() <= SMALL_ARRAY && items.depth() <= 2 && !self.is_computing_constant;
        let table = if items.as_tuple().is_some() { self.tabulate(items, Some(element))? } else { None };
        let is_typed = !matches!(dtype, Value::None) || table.is_some();
        match table.filter(|_| !is_small || items.items().is_empty()) {
            None if is_typed => self.as_numpy(items, &Value::DType(element)),
            Some(view) => Ok(view.into_value()),
            None => self.as_numpy(items, dtype),
        }
    }

    /// `itertools.product`.
    pub(super) fn product(&mut self, factors: &[Value], repeat: &Value) -> Flow<Value> {
        let Some(repeat) = self.known_length(repeat).filter(|&repeat| repeat <= limits::BRACKETS) else {
            bail!("`repeat` must be a constant from 0 to {}", limits::BRACKETS)
        };
        factors.iter().try_for_each(|factor| self.length(factor).map(drop))?;
        Ok(Value::group(Form::Product, vec![factors; repeat].concat()))
    }

    pub(super) fn ndindex(&mut self, shape: &[Value]) -> Flow<Value> {
        let shape = if let [one] = shape { one.as_tuple().unwrap_or(shape) } else { shape };
        let ranges = shape.iter().map(|extent| self.range(std::slice::from_ref(extent))).collect::<Flow<_>>()?;
        Ok(Value::group(Form::Product, ranges))
    }

    /// Numbers go by their kind, whatever their width.
    pub(super) fn is_instance(value: &Value, class: &Value) -> Flow<bool> {
        Ok(match class {
            _ if let Some(classes) = class.as_tuple() => classes
                .iter()
                .try_fold(false, |found, class| Ok::<_, Stop>(found | Self::is_instance(value, class)?))?,
            Value::Record(class) => {
                record_of(value).is_some_and(|own| own.name == class.name || own.ancestors.contains(&class.name))
            }
            Value::DType(dtype) => value.dtype() == Some(*dtype) && !value.is_plain_integer(),
            Value::TensorType(layout, _) => value.layout() == Some(*layout),
            Value::Intrinsic(builtin) => match builtin.name {
                "int" | "integer" => value.is_integral(),
                "float" | "floating" => value.is_float(),
                "bool" => value.dtype() == Some(DType::Bool),
                "complex" => is_complex(value),
                "str" => matches!(value, Value::Str(_)),
                "tuple" => matches!(value.form(), Some(Form::Tuple(_))),
                "list" => matches!(value.form(), Some(Form::List(_))),
                "ndarray" => is_memory(value) || value.layout().is_some() && value.identity().is_object(),
                name => bail!("`isinstance` needs a type, and `{name}` is a function"),
            },
            _ => bail!("`isinstance` needs a type, not {}", class.describe()),
        })
    }

    /// `dataclasses.replace`.
    pub(super) fn replace_fields(&mut self, mut given: Arguments) -> Flow<Value> {
        let old = std::mem::take(&mut given.positional);
        match &old[..] {
            [old] if let Some(Form::Struct(record, _)) = old.form() => self.construct(record, given, Some(old.items())),
            _ => bail!("`replace` takes an instance of a dataclass, and then fields by name"),
        }
    }

    /// `random.Generator(seed, stream)`.
    pub(super) fn random_generator(&mut self, arguments: &[Value]) -> Flow<Value> {
        let (seed, stream) = (self.convert(&arguments[0], DType::U64)?, self.convert(&arguments[1], DType::U64)?);
        let counter = self.make_array(false, &[], DType::U64, 0)?;
        self.store_in_memory(&counter, &Value::Int(0))?;
        Ok(Value::group(Form::Random, vec![seed.into(), stream.into(), counter]))
    }
}
