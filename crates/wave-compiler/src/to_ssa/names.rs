//! Free names, and the constants that they stand for.

use wave_isa::DType;

use super::call::Arguments;
use super::value::{Callee, Form, Unit, Value};
use super::{Checker, Flow, intrinsics};
use crate::Constant;

/// The element type with one of our names or one of NumPy's.
pub(crate) fn dtype_named(name: &str) -> Option<DType> {
    let short = [("float", "f"), ("bfloat", "bf"), ("int", "i"), ("uint", "u")]
        .into_iter()
        .find_map(|(long, short)| DType::from_name(&format!("{short}{}", name.strip_prefix(long)?)));
    DType::from_name(name).or(short).or(match name {
        "bool_" => Some(DType::Bool),
        "half" => Some(DType::F16),
        "float8_e4m3fn" => Some(DType::F8E4M3),
        "float8_e5m2" => Some(DType::F8E5M2),
        "single" => Some(DType::F32),
        "double" => Some(DType::F64),
        "intp" => Some(DType::I64),
        _ => None,
    })
}

/// The element type that a value names: `f32`, `"f32"` or `float`.
pub(super) fn as_dtype(value: &Value) -> Option<DType> {
    match value {
        Value::DType(dtype) => Some(*dtype),
        Value::Str(name) => dtype_named(name),
        Value::Intrinsic(intrinsic) => match intrinsic.name {
            "bool" => Some(DType::Bool),
            "int" => Some(DType::I32),
            "float" => Some(DType::F32),
            _ => None,
        },
        _ => None,
    }
}

impl Checker<'_> {
    /// The value of one of the current function's free names.
    pub(super) fn global(&mut self, position: usize) -> Flow<Value> {
        let callee = Callee { nested: None, ..self.frame.callee };
        let name = &self.function(callee)?.free_names[position];
        if let Some(value) = self.globals.get(&(callee, position)) {
            return Ok(value.clone());
        }
        let value = match self.closure(callee)?.globals.get(position).unwrap_or(&Constant::Undefined) {
            Constant::Undefined => match intrinsics::unimported(name) {
                Some(value) => value,
                None => {
                    let name = name.split('.').next().unwrap_or_default();
                    let locals = self.frame.function.locals.iter().map(String::as_str);
                    match intrinsics::closest(name, locals) {
                        Some(close) => bail!("`{name}` is not defined"; "did you mean `{close}`?"),
                        None => bail!("`{name}` is not defined"),
                    }
                }
            },
            Constant::Unsupported(what) => bail!("`{name}` is {what}, which kernels cannot use";
                "globals may be numbers, tuples, NumPy tables, types and plain functions; pass arrays as arguments"),
            constant => self.value_of(constant, callee.unit)?,
        };
        self.globals.insert((callee, position), value.clone());
        Ok(value)
    }

    /// `unit` is the program that the constant comes from.
    pub(super) fn value_of(&mut self, constant: &Constant, unit: Unit) -> Flow<Value> {
        let mut each = |items: &[Constant]| items.iter().map(|item| self.value_of(item, unit)).collect::<Flow<_>>();
        Ok(match constant {
            Constant::Tuple(items) => Value::tuple(each(items)?),
            Constant::Named(record, items) => super::record::instance(record, each(items)?, Default::default())?,
            Constant::Tensor(layout, parts) => {
                let parts = each(parts)?;
                self.tensor(*layout, parts, Default::default())?
            }
            Constant::Dict(pairs) => {
                let (keys, values): (Vec<_>, Vec<_>) = pairs.iter().cloned().map(|[key, value]| (key, value)).unzip();
                Value::group(Form::Dict, vec![Value::tuple(each(&keys)?), Value::tuple(each(&values)?)])
            }
            &Constant::TensorType(layout, part) => Value::TensorType(layout, part),
            Constant::Captured(name) => match self.captured.get(name) {
                Some(argument) => argument.clone(),
                None => bail!("`{name}` was not an array when the kernel was first called"),
            },
            Constant::None => Value::None,
            Constant::Bool(value) => self.boolean(*value).into(),
            Constant::Int(value) => Value::Int(*value),
            Constant::Float(bits) => Value::Float(f64::from_bits(*bits)),
            Constant::Scalar(dtype, bits) => self.constant(*dtype, *bits).into(),
            Constant::Str(text) => Value::Str(text.clone()),
            Constant::Record(record) => Value::Record(record.clone()),
            Constant::DType(dtype) => Value::DType(*dtype),
            Constant::ArrayType(element, rank) => Value::ArrayType(element.clone(), *rank),
            Constant::Table(table) => self.table_view(table.clone(), false)?.into_value(),
            Constant::CompoundTable(element, rank, parts) => {
                let parts = self.value_of(parts, unit)?;
                self.as_array_of(&parts, element, usize::from(*rank))?
            }
            Constant::Function(index) => Value::Function(Callee::of(unit, *index)),
            Constant::CustomGradient(index) => {
                let helper = Value::Function(Callee::of(unit, *index));
                Value::group(Form::Method, vec![intrinsics::builtin("wave_gpu._custom_gradient")?, helper])
            }
            Constant::Builtin(path) => intrinsics::builtin(path)?,
            Constant::Computed(function) => self.compute(Callee::of(unit, *function))?,
            Constant::Attributes(value, attributes) => {
                let value = self.value_of(value, unit)?;
                attributes.iter().try_fold(value, |value, name| self.attribute(&value, name))?
            }
            Constant::Undefined => bail!("this value is not defined"),
            Constant::Unsupported(what) => bail!("kernels cannot use {what}"),
        })
    }

    /// The value of an expression at the top level of a file.
    pub(super) fn compute(&mut self, callee: Callee) -> Flow<Value> {
        if let Some(value) = self.computed.get(&callee) {
            return Ok(value.clone());
        }
        // It belongs to no call or branch, and whatever instructions it leaves are dropped.
        let (here, scratch) = (self.builder.current(), self.builder.new_block());
        let (site, made) = (self.site, self.made.len());
        self.builder.switch_to(scratch);
        let was_computing = std::mem::replace(&mut self.is_computing_constant, true);
        let value = self.inline(callee, Arguments::default());
        self.is_computing_constant = was_computing;
        self.builder.switch_to(here);
        self.site = site;
        match super::reached(value)? {
            Some(value) if value.holds_objects() => {
                bail!("`{}` is {}, which running the file could change", self.closure(callee)?.function.name, value.describe();
                    "use a tuple, a vector or a frozen dataclass")
            }
            Some(value) if self.precedes(&value, 0) && self.made.len() == made => {
                self.computed.insert(callee, value.clone());
                Ok(value)
            }
            _ => bail!("`{}` is not known at compile time", self.closure(callee)?.function.name),
        }
    }

    /// The value of an annotation. One that kernels cannot evaluate means nothing to them, as to Python.
    pub(super) fn annotation(&mut self, annotation: Option<&Constant>, unit: Unit) -> Value {
        annotation.and_then(|constant| self.value_of(constant, unit).ok()).unwrap_or(Value::None)
    }
}
