//! A kernel's parameters and settings.

use wave_ir::{Function, Input};
use wave_isa::{Array, DType, Param, ParamKind, Storage, Type, limits};

use super::call::about;
use super::liveness::most_indices;
use super::names::as_dtype;
use super::value::{Callee, Memory, Scalar, Unit, Value};
use super::view::{Axis, View};
use super::weak::Step;
use super::{Checker, Flow, Stop, reached};
use crate::gradient::{self, Gradients};
use crate::link::Entry;
use crate::{ArgumentType, CompileError, ElementType, Language, Layout, Options, Program};

/// Checks a function as a kernel that is given arguments of these types.
pub(crate) fn lower_kernel(
    program: &Program,
    index: usize,
    arguments: &[ArgumentType],
    options: &Options,
) -> Result<Function, CompileError> {
    lower(program, index, options, Some(arguments))
}

/// Checks a kernel of a file, with the types of its annotations and the settings of its decorator.
pub(crate) fn lower_annotated(
    program: &Program,
    entry: &Entry,
    defaults: &Options,
) -> Result<(Function, Options), CompileError> {
    let options = entry_options(program, entry, defaults)?;
    Ok((lower(program, entry.function, &options, None)?, options))
}

/// The options of a kernel of a file, once its decorator has had its say.
pub(crate) fn entry_options(program: &Program, entry: &Entry, defaults: &Options) -> Result<Options, CompileError> {
    let mut options = defaults.clone();
    let mut checker = Checker::new(program, entry.function, defaults);
    for (name, index) in &entry.settings {
        let value = checker.compute(Callee::of(Unit::User, *index));
        let set = value.and_then(|value| checker.set_option(&mut options, name, &value));
        finished(checker.placed(program.functions[*index].function.span, set))?;
    }
    Ok(options)
}

/// Checks a kernel, for these arguments or else as it is annotated, and gives its backward kernel.
pub(crate) fn lower_backward(
    program: &Program,
    index: usize,
    options: &Options,
    arguments: Option<&[ArgumentType]>,
    wanted: &Gradients,
) -> Result<Function, CompileError> {
    let mut checker = Checker::new(program, index, options);
    checker.derivatives = Some(Default::default());
    checker.check_kernel(arguments)?;
    // The original has checked its integers for overflow.
    gradient::differentiate(&checker.builder.finish(), &checker.derivatives.unwrap_or_default().notes, wanted)
}

fn finished(flow: Flow<()>) -> Result<(), CompileError> {
    match reached(flow) {
        Err(Stop::Error(error)) => Err(*error),
        _ => Ok(()),
    }
}

fn lower(
    program: &Program,
    index: usize,
    options: &Options,
    arguments: Option<&[ArgumentType]>,
) -> Result<Function, CompileError> {
    let mut checker = Checker::new(program, index, options);
    checker.check_kernel(arguments)?;
    Ok(checker.unbounded.check(checker.builder.finish()))
}

fn check_options(options: &Options) -> Flow<()> {
    let threads = options.workgroup().iter().fold(1u32, |total, &size| total.saturating_mul(size));
    if !(1..=limits::WORKGROUP_THREADS).contains(&threads) {
        bail!("a workgroup must have from 1 to {} threads, not {threads}", limits::WORKGROUP_THREADS);
    }
    if options.opt_level > 3 {
        bail!("`opt_level` must be from 0 to 3, not {}", options.opt_level);
    }
    if !matches!(options.index_type, Type::I32 | Type::I64) {
        bail!("`index_type` must be i32 or i64, not {}", options.index_type);
    }
    if let Some(other) = options.default_float.filter(|dtype| !matches!(dtype, DType::F32 | DType::F64)) {
        bail!("`default_float` must be f32 or f64, not {other}");
    }
    Ok(())
}

impl Checker<'_> {
    fn check_kernel(&mut self, arguments: Option<&[ArgumentType]>) -> Result<(), CompileError> {
        let function = self.frame.function;
        self.locate(function.span);
        let done = check_options(self.options).and_then(|()| self.parameters(arguments));
        self.choose_default_float();
        let done = done.and_then(|()| self.block(&function.body));
        finished(self.placed(function.span, done))
    }

    /// The type that an annotation declares.
    fn declared_type(&mut self, annotation: &Value, depth: usize) -> Option<ArgumentType> {
        let mut each = |parts: &[Value]| {
            let inner =
                Some(depth + 1).filter(|&depth| depth < crate::limits::BRACKETS && self.spend(parts.len()).is_ok())?;
            parts.iter().map(|part| self.declared_type(part, inner)).collect::<Option<Vec<_>>>()
        };
        Some(match annotation {
            Value::ArrayType(element, rank) => ArgumentType::Compound(element.clone(), *rank),
            &Value::TensorType(layout, part) => ArgumentType::Tensor(
                layout,
                vec![part.map_or(ArgumentType::Float, ArgumentType::Scalar); layout.parts()],
            ),
            Value::Intrinsic(intrinsic) if intrinsic.name == "_memory" => ArgumentType::Untyped,
            Value::Intrinsic(intrinsic) if intrinsic.name == "float" => ArgumentType::Float,
            Value::Intrinsic(intrinsic) if intrinsic.name == "int" => ArgumentType::Int(DType::I32),
            Value::Intrinsic(intrinsic) if intrinsic.name == "complex" => {
                ArgumentType::Tensor(Layout::Complex, vec![ArgumentType::Float; 2])
            }
            _ if let Some(items) = annotation.as_tuple() => ArgumentType::Tuple(None, each(items)?),
            Value::Record(record) => {
                let fields = (0..record.fields.len()).map(|position| self.field_annotation(record, position)).collect();
                let ArgumentType::Tuple(_, members) = self.declared_type(&Value::tuple(fields), depth)? else {
                    return None;
                };
                ArgumentType::Tuple(Some(record.clone()), members)
            }
            _ => ArgumentType::Scalar(as_dtype(annotation)?),
        })
    }

    fn set_option(&mut self, options: &mut Options, name: &str, value: &Value) -> Flow<()> {
        let number = |value: &Value| self.known_integer(value).and_then(|number| u32::try_from(number).ok());
        let sizes = value.as_tuple().unwrap_or(std::slice::from_ref(value));
        let sizes = sizes.iter().map(number).collect::<Option<Vec<_>>>().filter(|sizes| (1..=3).contains(&sizes.len()));
        match (name, number(value), as_dtype(value)) {
            ("threads", ..) if let Some(sizes) = sizes => {
                options.threads = Some([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)));
            }
            ("fast_math", Some(flag @ 0..=1), _) => options.fast_math = flag == 1,
            ("bounds_check", Some(flag @ 0..=1), _) => options.bounds_check = flag == 1,
            ("opt_level", Some(level @ 0..=3), _) => options.opt_level = level as u8,
            ("max_registers", Some(count), _) => options.max_registers = Some(count),
            ("index_type", _, Some(dtype @ (DType::I32 | DType::I64))) => options.index_type = dtype.register(),
            ("default_float", _, Some(dtype @ (DType::F32 | DType::F64))) => options.default_float = Some(dtype),
            ("max_registers" | "index_type" | "default_float", ..) if matches!(value, Value::None) => {}
            (
                "threads" | "fast_math" | "bounds_check" | "opt_level" | "max_registers" | "index_type"
                | "default_float",
                ..,
            ) => {
                bail!("this is not a value that `{name}` can take")
            }
            _ => bail!("`kernel` has no such setting";
                "it takes threads, fast_math, bounds_check, max_registers, opt_level, index_type and default_float, by name"),
        }
        Ok(())
    }

    pub(super) fn choose_default_float(&mut self) {
        let is_double = |array: &Array| array.is_argument() && array.element == DType::F64;
        let of_the_data = if self.kernel().arrays.iter().any(is_double) { DType::F64 } else { DType::F32 };
        if self.rules.has_plain_numbers() {
            self.rules.default_float = self.options.default_float.unwrap_or(of_the_data);
            self.frame.rules = self.rules;
        }
    }

    /// Declares the kernel's parameters, for these arguments or else as they are annotated.
    fn parameters(&mut self, arguments: Option<&[ArgumentType]>) -> Flow<()> {
        let closure = self.closure(self.frame.callee)?;
        let parameters = &closure.function.parameters;
        if let Some(rest) = parameters.last().filter(|last| last.is_variadic()) {
            let error = CompileError::new("a kernel cannot take `*args`").hint("name each parameter, or pass a tuple");
            return self.placed(rest.span, Err(error.into()));
        }
        let is_own =
            |argument: &&ArgumentType| !matches!(argument, ArgumentType::Captured(..) | ArgumentType::SizeAxes(_));
        let given = arguments.map_or(parameters.len(), |arguments| arguments.iter().take_while(is_own).count());
        if given != parameters.len() {
            bail!("`{}` has {} parameters, but was given {given}", closure.function.name, parameters.len());
        }
        for (slot, parameter) in parameters.iter().enumerate() {
            let name = &parameter.name;
            let annotation = closure.annotations.get(slot).and_then(Option::as_ref);
            let value = match arguments {
                Some(arguments) => self.argument(name, &arguments[slot]).and_then(|value| {
                    let annotation = self.annotation(annotation, Unit::User);
                    self.annotate(value, &annotation)
                }),
                None => self.annotated_argument(slot),
            };
            let value = self.placed(parameter.span, value.map_err(|stop| about("parameter", name, stop)))?;
            self.set_variable(slot, value);
        }
        arguments.iter().flat_map(|all| &all[given..]).try_for_each(|extra| self.argument("", extra).map(drop))
    }

    fn annotated_argument(&mut self, slot: usize) -> Flow<Value> {
        let closure = self.closure(self.frame.callee)?;
        let name = &closure.function.parameters[slot].name;
        let [annotation, default] = [&closure.annotations, &closure.defaults].map(|all| all.get(slot)?.as_ref());
        let annotation = annotation.map_or(Ok(Value::None), |annotation| self.value_of(annotation, Unit::User))?;
        match (self.declared_type(&annotation, 0), &annotation) {
            // A bare type on a parameter that is indexed names its elements.
            (Some(ArgumentType::Scalar(element)), Value::DType(_))
                if closure.function.source.language == Language::Python
                    && let rank @ 1.. = most_indices(&closure.function.body, slot) =>
            {
                self.argument(name, &ArgumentType::Array { element, rank: rank.try_into().unwrap_or(u8::MAX) })
            }
            (Some(declared), _) => self.argument(name, &declared),
            (None, Value::Intrinsic(intrinsic)) if intrinsic.name == "const" => {
                let Some(default) = default else { bail!("a constant needs a value"; "give it a default") };
                let value = self.value_of(default, Unit::User)?;
                let text = self.constant_of(&value).to_string();
                self.add_parameter(name, ParamKind::Fixed(text)).map(|_| value)
            }
            _ => bail!("its type is not known"; "annotate it, as in `a: f32[:]` or `n: i32`"),
        }
    }

    /// A compile-time value as a binding would have given it, as far as its text goes.
    fn constant_of(&self, value: &Value) -> crate::Constant {
        use crate::Constant;
        match value {
            Value::Int(value) => Constant::Int(*value),
            Value::Float(value) => (*value).into(),
            &Value::Scalar(scalar) if scalar.dtype == DType::Bool => Constant::Bool(self.bits(scalar) == Some(1)),
            &Value::Scalar(scalar) => Constant::Scalar(scalar.dtype, self.bits(scalar).unwrap_or(0)),
            Value::None => Constant::None,
            Value::Str(text) => Constant::Str(text.clone()),
            Value::DType(dtype) => Constant::DType(*dtype),
            Value::Function(callee) => Constant::Function(callee.index),
            _ if let Some(items) = value.as_tuple() => {
                Constant::Tuple(items.iter().map(|v| self.constant_of(v)).collect())
            }
            _ => Constant::Unsupported(value.describe()),
        }
    }

    pub(super) fn add_parameter(&mut self, name: &str, kind: ParamKind) -> Flow<u8> {
        let parameters = &mut self.kernel().params;
        if parameters.len() >= limits::PARAMS {
            bail!("a kernel may have at most {} parameters, counting each member of a tuple", limits::PARAMS);
        }
        parameters.push(Param { name: name.into(), kind });
        Ok((parameters.len() - 1) as u8)
    }

    pub(super) fn argument(&mut self, name: &str, argument: &ArgumentType) -> Flow<Value> {
        Ok(match *argument {
            ArgumentType::Scalar(dtype) => {
                let number = self.add_parameter(name, ParamKind::Scalar(dtype))?;
                let id = self.builder.input(Input::Param(number, dtype));
                self.loaded(dtype, id).into()
            }
            ArgumentType::Int(DType::U32) => match self.argument(name, &ArgumentType::Int(DType::I64))? {
                Value::Scalar(scalar) => Scalar { plain: scalar.plain.and(Some(DType::U32)), ..scalar }.into(),
                other => other,
            },
            ArgumentType::Int(dtype) if dtype.is_integer() => {
                let typed = self.argument(name, &ArgumentType::Scalar(dtype))?;
                self.plain(typed)?
            }
            ArgumentType::Int(dtype) => bail!("an integer cannot be passed as {dtype}"),
            ArgumentType::Float => {
                let number = self.add_parameter(name, ParamKind::Scalar(DType::F64))?;
                self.plain_float(Step::Parameter(number), &[])
            }
            ArgumentType::Array { element, rank } => self.array_argument(name, element, &vec![None; rank.into()])?,
            ArgumentType::Shaped { element, ref extents } => self.array_argument(name, element, extents)?,
            ArgumentType::Untyped => self.untyped_argument(name)?,
            ArgumentType::Compound(ref element, rank) => self.compound_argument(name, element, rank.into())?,
            ArgumentType::Tensor(layout, ref parts) if parts.len() == layout.parts() => {
                let parts = self.argument(name, &ArgumentType::Tuple(None, parts.clone()))?;
                self.tensor(layout, parts.items().into(), Default::default())?
            }
            ArgumentType::Tensor(layout, ref parts) => bail!("a {layout} cannot have {} parts", parts.len()),
            ArgumentType::Tuple(ref record, ref members) => {
                let members = members.iter().enumerate().map(|(position, member)| {
                    let field = record.as_ref().and_then(|record| record.fields.get(position).cloned());
                    let member = self.argument(&format!("{name}.{}", field.unwrap_or(position.to_string())), member)?;
                    record.as_ref().map_or(Ok(member.clone()), |record| self.as_field(record, position, member))
                });
                let members = members.collect::<Flow<_>>()?;
                match record {
                    Some(record) => super::record::instance(record, members, Default::default())?,
                    None => Value::tuple(members),
                }
            }
            ArgumentType::Captured(ref name, ref argument) => {
                // Dots would make it a member of a tuple.
                let value = self.argument(&name.replace('.', "_"), argument)?;
                self.captured.insert(name.clone(), value);
                Value::None
            }
            ArgumentType::SizeAxes(axes) => {
                self.extents.size_axes = Some(axes);
                Value::None
            }
            ArgumentType::Const(ref constant) => {
                self.add_parameter(name, ParamKind::Fixed(constant.to_string()))?;
                self.value_of(constant, Unit::User)?
            }
        })
    }

    fn array_argument(&mut self, name: &str, element: DType, examples: &[Option<u8>]) -> Flow<Value> {
        if examples.len() > limits::RANK {
            bail!("an array may have at most {} axes", limits::RANK);
        }
        let array = self.declare(Array {
            name: name.into(),
            element,
            storage: Storage::Argument { rank: examples.len() as u8 },
        })?;
        self.add_parameter(name, ParamKind::Array(array.0 as u8))?;
        let axes = (0..).zip(examples).map(|(axis, &example)| Axis {
            extent: self.extent_of(array, axis, example),
            stride: Scalar::new(self.index_type(), self.builder.input(Input::Stride(array, axis))).into(),
            number: Value::Int(axis.into()),
        });
        let whole = View::dense(Memory::Arrays(element, vec![array]), array.index(), &[]);
        Ok(View { axes: axes.collect(), ..whole }.into_value())
    }

    fn compound_argument(&mut self, name: &str, element: &ElementType, rank: usize) -> Flow<Value> {
        let parts = match element {
            &ElementType::Number(dtype) => return self.array_argument(name, dtype, &vec![None; rank]),
            ElementType::Tensor(layout, part) => {
                self.array_argument(name, part.unwrap_or(DType::F32), &vec![None; rank + layout.shape().len()])?
            }
            ElementType::Struct(_) if name.matches('.').count() > crate::limits::CALL_DEPTH => {
                bail!("more than {} structs inside one another", crate::limits::CALL_DEPTH)
            }
            ElementType::Struct(record) => {
                let fields = record.fields.iter().zip(self.field_types(record)?);
                let fields =
                    fields.map(|(field, element)| self.compound_argument(&format!("{name}.{field}"), &element, rank));
                Value::tuple(fields.collect::<Flow<_>>()?)
            }
        };
        self.as_array_of(&parts, element, rank)
    }
}
