//! The launch path: from a Python call to the device, with no Python in between once a kernel is compiled.

pub mod autograd;
mod lent;
mod signature;
mod values;
pub mod watch;

use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use smallvec::SmallVec;
use wave_sdk::compiler::ArgumentType;
use wave_sdk::isa::{Param, ParamKind, Role, Type};
use wave_sdk::{Arg, DType, Dims, Kernel, Launch, Scalar, needs_wide_indices};

pub use self::lent::{meet_cupy, meet_torch};
pub use self::signature::extents;
use self::signature::{Annotation, Parameter, Settings, Signature, Slots};
use self::values::{Key, Reader, Value};
use crate::array::Array;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::guards::Guards;
use crate::interpreter::{detached, from_package};
use crate::module::{Module, Options};
use crate::program;

/// Parameters that a launch handles without allocating.
const INLINE: usize = 8;
/// The oldest specialisation past this many is forgotten, so that a constant that never repeats does not fill memory.
const SPECIALISATIONS: usize = 512;

type Values<'py> = SmallVec<[Value<'py>; INLINE]>;
type Args<'a> = SmallVec<[Arg<'a>; INLINE]>;

enum Target {
    /// A kernel of a binary.
    Compiled(Kernel),
    /// A function, and by key what it has been compiled to.
    Function {
        options: Py<Options>,
        specialisations: Py<PyDict>,
        /// The key that was looked up last, which has its hash already.
        last_key: Mutex<Py<PyBytes>>,
    },
}

/// A function compiled for one combination of argument types and constants.
#[pyclass(frozen, module = "wave_gpu._native")]
struct Specialisation {
    kernel: Kernel,
    /// The `wave_gpu.Module`.
    module: Py<PyAny>,
    guards: Py<Guards>,
    named_by_key: Vec<Py<PyAny>>,
    /// The axes of the size of the launch that it was compiled for.
    size_axes: Option<u8>,
}

impl Specialisation {
    /// Whether what it takes for granted of shapes is so. Its key does not say.
    #[inline]
    fn suits(&self, args: &[Arg<'_>], size_axes: Option<u8>) -> bool {
        let code = self.kernel.code();
        let has_extents = |(param, arg): (&Param, &Arg)| match (&param.kind, arg) {
            (&ParamKind::Array(slot), Arg::Array(array)) => {
                array.layout().shape().iter().enumerate().all(|(axis, &extent)| {
                    code.shapes.extent(slot.into(), axis).is_none_or(|fixed| fixed as usize == extent)
                })
            }
            _ => true,
        };
        code.shapes.is_empty()
            || (code.shapes.index_axes == 0 || size_axes == self.size_axes)
                && code.params.iter().zip(args).all(has_extents)
    }
}

#[pymethods]
impl Specialisation {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.module)?;
        visit.call(&self.guards)?;
        self.named_by_key.iter().try_for_each(|object| visit.call(object))
    }
}

/// The base of the classes whose call is a launch. One for a function must have `_resolve` and `_explain`, and one
/// for a compiled kernel `_wider`.
#[pyclass(frozen, subclass, module = "wave_gpu._native")]
pub struct Launcher {
    signature: Signature,
    target: Target,
}

#[pymethods]
impl Launcher {
    /// Takes a module and a position in it, or a function's options and its name and parameters.
    #[new]
    fn new(source: &Bound<'_, PyAny>, detail: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(module) = source.cast::<Module>() {
            let kernel = module.get().0.kernels().get(detail.extract::<usize>()?);
            return Ok(Self::of_kernel(kernel.ok_or_else(|| PyIndexError::new_err("the module has no such kernel"))?));
        }
        let (kernel, parameters): (String, Vec<Bound<PyAny>>) = detail.extract()?;
        let parameters = parameters.iter().map(Parameter::from_python).collect::<PyResult<_>>()?;
        let (options, specialisations) =
            (source.cast::<Options>()?.clone().unbind(), PyDict::new(source.py()).unbind());
        let last_key = Mutex::new(PyBytes::new(source.py(), b"").unbind());
        let target = Target::Function { options, specialisations, last_key };
        Ok(Self { signature: Signature { kernel, parameters }, target })
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        Self::launch(this, arguments, keywords, Settings::default())
    }

    /// A launch whose grid, workgroup, stream and shared bytes were given between brackets.
    #[pyo3(signature = (brackets, /, *arguments, **keywords))]
    fn _launch_with<'py>(
        this: &Bound<'py, Self>,
        brackets: &Bound<'py, PyTuple>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        let mut settings = Settings::default();
        for (name, value) in ["grid", "workgroup", "stream", "shared_bytes"].into_iter().zip(brackets) {
            settings.take(name, value)?;
        }
        Self::launch(this, arguments, keywords, settings)
    }

    /// A launch of a compiled kernel with the members of its tuples one by one, and `None` for each constant.
    fn _launch_flat<'py>(
        this: &Bound<'py, Self>,
        given: Vec<Bound<'py, PyAny>>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<()> {
        let (py, mut settings) = (this.py(), Settings::default());
        let Target::Compiled(kernel) = &this.get().target else {
            return Err(PyTypeError::new_err("the kernel is not compiled"));
        };
        for (name, value) in keywords {
            settings.take(name.extract()?, value)?;
        }
        let mut reader = reader_for(&settings)?;
        let read = |value: &Bound<'py, PyAny>| if value.is_none() { Ok(Value::Omitted) } else { reader.read(value, 0) };
        let values = given.iter().map(read).collect::<PyResult<Values>>()?;
        let args: Args = values.iter().map(Value::to_arg).collect();
        let call =
            || watch::call(this.getattr("module")?, kernel, given.iter().cloned().map(Some).collect(), &settings);
        observed(py, kernel, &values, call, || {
            run(py, kernel, &args, &launch_of(&settings, reader.chosen_stream()), &reader)
        })
    }

    /// The `wave_gpu.Module` that a launch with these arguments would run.
    fn _compile<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Py<PyAny>> {
        let (launcher, mut settings) = (this.get(), Settings::default());
        let bound = launcher.signature.bind(arguments, Some(keywords), &mut settings)?;
        let mut reader = Reader::default();
        let mut values = Values::new();
        launcher.read_for_function(&bound, &mut reader, &mut values)?;
        let mut args = Args::new();
        Value::flatten(&values, &mut args);
        let specialisation = Self::specialise(this, &values, &args, &launch_of(&settings, None))?;
        Ok(specialisation.get().module.clone_ref(this.py()))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Target::Function { specialisations, .. } = &self.target {
            visit.call(specialisations)?;
        }
        self.signature.parameters.iter().try_for_each(|parameter| visit.call(&parameter.default))
    }
}

impl Launcher {
    fn of_kernel(kernel: &Kernel) -> Self {
        let parameter = |each: &wave_sdk::Parameter| Parameter {
            name: each.name().into(),
            positional: true,
            keyword: true,
            default: None,
            annotation: if each.is_fixed() { Annotation::Const } else { Annotation::None },
        };
        let parameters = kernel.parameters().iter().map(parameter).collect();
        Self {
            signature: Signature { kernel: kernel.name().into(), parameters },
            target: Target::Compiled(kernel.clone()),
        }
    }

    fn launch<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
        mut settings: Settings<'py>,
    ) -> PyResult<()> {
        let launcher = this.get();
        if let Target::Compiled(kernel) = &launcher.target {
            let slots = launcher.bind_to_binary(arguments, keywords, &mut settings)?;
            let mut reader = reader_for(&settings)?;
            let values = launcher.read_for_binary(kernel, &slots, &mut reader)?;
            let args: Args = values.iter().map(Value::to_arg).collect();
            let wider = Self::wider(this, kernel, arguments, &args)?;
            let kernel = wider.as_ref().unwrap_or(kernel);
            let call = || watch::call(this.getattr("module")?, kernel, as_pointees(kernel, &slots)?, &settings);
            return observed(this.py(), kernel, &values, call, || {
                run(this.py(), kernel, &args, &launch_of(&settings, reader.chosen_stream()), &reader)
            });
        }
        let bound = launcher.signature.bind(arguments, keywords, &mut settings)?;
        let mut reader = reader_for(&settings)?;
        // These lists are large, so they are filled in place.
        let mut values = Values::new();
        launcher.read_for_function(&bound, &mut reader, &mut values)?;
        let mut args = Args::new();
        Value::flatten(&values, &mut args);
        let launch = launch_of(&settings, reader.chosen_stream());
        let specialisation = Self::specialise(this, &values, &args, &launch)?;
        let (py, Specialisation { kernel, module, .. }) = (this.py(), specialisation.get());
        let call =
            || watch::call(module.bind(py).clone(), kernel, bound.iter().cloned().map(Some).collect(), &settings);
        observed(py, kernel, &values, call, || run(py, kernel, &args, &launch, &reader))
    }

    /// The twin that Python offers for a compiled kernel, if an array or a number is too large for its 32 bits.
    #[inline]
    fn wider(
        this: &Bound<'_, Self>,
        kernel: &Kernel,
        arguments: &Bound<'_, PyTuple>,
        args: &[Arg<'_>],
    ) -> PyResult<Option<Kernel>> {
        let code = kernel.code();
        let is_too_large = |(arg, param): (&Arg, &Param)| match arg {
            Arg::Array(array) => array.layout().needs_wide_indices() && code.index_type == Type::I32,
            &Arg::Scalar(Scalar::Int(value)) => {
                i32::try_from(value).is_err() && param.kind == ParamKind::Scalar(DType::I32)
            }
            _ => false,
        };
        if code.tiles.is_none() || !args.iter().zip(&code.params).any(is_too_large) {
            return Ok(None);
        }
        let twin: Option<Bound<Self>> = this.call_method1("_wider", (arguments,))?.extract()?;
        Ok(twin.and_then(
            |twin| if let Target::Compiled(kernel) = &twin.get().target { Some(kernel.clone()) } else { None },
        ))
    }

    /// Values that were compiled in may be given or left out.
    fn bind_to_binary<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
        settings: &mut Settings<'py>,
    ) -> PyResult<Slots<'py>> {
        let parameters = &self.signature.parameters;
        let is_fixed = |parameter: &Parameter| parameter.annotation == Annotation::Const;
        let mut by_position = 0;
        for parameter in parameters.iter().filter(|each| !is_fixed(each)) {
            by_position += usize::from(!keywords.map_or(Ok(false), |given| given.contains(&parameter.name))?);
        }
        let (mut given, mut slots) = (arguments.iter(), Slots::new());
        if given.len() == by_position {
            slots.extend(parameters.iter().map(|each| if is_fixed(each) { None } else { given.next() }));
        }
        slots.extend(given.map(Some));
        self.signature.bind_keywords(&mut slots, keywords, settings)?;
        Ok(slots)
    }

    fn read_for_binary<'py>(
        &self,
        kernel: &Kernel,
        slots: &Slots<'py>,
        reader: &mut Reader<'py>,
    ) -> PyResult<Values<'py>> {
        let read = |(position, slot): (usize, &Option<Bound<'py, PyAny>>)| {
            let Some(value) = slot else { return Ok(Value::Omitted) };
            let is_fixed =
                self.signature.parameters.get(position).is_some_and(|each| each.annotation == Annotation::Const);
            let mut read = if is_fixed { values::fixed(value) } else { reader.read(value, 0) };
            if matches!(read, Err(_) | Ok(Value::Parts(..)))
                && let Some(elements) = as_pointee(kernel, position, value).transpose()
            {
                read = elements.and_then(|elements| reader.read(&elements, 0));
            }
            read.map_err(|error| self.signature.blame(value.py(), position, error))
        };
        slots.iter().enumerate().map(read).collect()
    }

    fn read_for_function<'py>(
        &self,
        bound: &[Bound<'py, PyAny>],
        reader: &mut Reader<'py>,
        values: &mut Values<'py>,
    ) -> PyResult<()> {
        for (position, (value, parameter)) in bound.iter().zip(&self.signature.parameters).enumerate() {
            let is_left_out = value.is_none() && parameter.default.as_ref().is_some_and(|default| default.is(value));
            if parameter.annotation == Annotation::Const || is_left_out {
                values.push(Value::Const(value.clone()));
                continue;
            }
            let read = reader.read(value, 0).and_then(|read| match (&read, parameter.annotation) {
                (Value::Tuple(..), Annotation::Element(_) | Annotation::Array(..)) => {
                    Err(PyTypeError::new_err("its annotation does not allow a tuple"))
                }
                _ => Ok(read),
            });
            values.push(read.map_err(|error| self.signature.blame(value.py(), position, error))?);
        }
        Ok(())
    }

    /// Finds what was compiled for these arguments, or compiles it if there is none or it is out of date.
    fn specialise<'py>(
        this: &Bound<'py, Self>,
        values: &[Value<'py>],
        args: &[Arg<'_>],
        launch: &Launch<'_>,
    ) -> PyResult<Bound<'py, Specialisation>> {
        let (py, launcher) = (this.py(), this.get());
        let Target::Function { options, specialisations, last_key } = &launcher.target else {
            return Err(PyTypeError::new_err("the kernel is compiled already"));
        };
        let (Options { options, widens }, specialisations) = (options.get(), specialisations.bind(py));
        let annotated = || values.iter().zip(launcher.signature.parameters.iter().map(|each| each.annotation));

        let is_wide = *widens && needs_wide_indices(args, launch, options.workgroup());
        let (mut key, mut named_by_key) = (Key::from_slice(&[is_wide.into()]), Vec::new());
        annotated().try_for_each(|(value, annotation)| value.add_to_key(annotation, &mut key, &mut named_by_key))?;
        let size_axes = launch.size.map(|size| size.shape().len() as u8);
        let mut has_shapes = false;
        let key = loop {
            let found = {
                let mut last = last_key.lock().unwrap_or_else(PoisonError::into_inner);
                if last.as_bytes(py) != &key[..] {
                    *last = PyBytes::new(py, &key).unbind();
                }
                last.bind(py).clone()
            };
            let Some(known) = specialisations.get_item(&found)? else { break found };
            let known = known.cast_into::<Specialisation>()?;
            if !known.get().guards.try_borrow(py)?.hold(py)? {
                break found;
            } else if has_shapes || known.get().suits(args, size_axes) {
                return Ok(known);
            }
            // The first shapes that a kernel meets have the plain key, and any others a longer one.
            has_shapes = true;
            key.extend([b'#', size_axes.unwrap_or(0)]);
            for arg in args {
                let Arg::Array(array) = arg else { continue };
                key.extend(values::short_extents(array.layout()).into_iter().map(|extent| extent.unwrap_or(u8::MAX)));
            }
        };

        let resolver = this.call_method0(intern!(py, "_resolve"))?;
        let types = annotated().map(|(value, annotation)| value.argument_type(annotation, &resolver));
        let mut types = types.collect::<PyResult<Vec<_>>>()?;
        for (given, parameter) in types.iter_mut().zip(&launcher.signature.parameters) {
            // No parameter of the function's own has a dot in its name.
            if parameter.name.contains('.') {
                *given = ArgumentType::Captured(parameter.name.clone(), Box::new(given.clone()));
            }
        }
        types.extend(size_axes.map(ArgumentType::SizeAxes));
        let program = program::program(&resolver.getattr("closures")?)?;
        let options =
            wave_sdk::Options { index_type: if is_wide { Type::I64 } else { options.index_type }, ..options.clone() };
        let module = detached(py, || wave_sdk::Module::compile_program(&program, &types, &options))
            .map_err(|error| Self::explain(this, error, &resolver, &types).unwrap_or_else(|failed| failed))?;
        let kernel = module.only_kernel().or_raise()?.clone();
        let module = from_package!(py, "_module", "Module")?.call1((Module(module),))?.unbind();
        let guards = resolver.getattr("guards")?.cast_into()?.unbind();

        let specialisation = Bound::new(py, Specialisation { kernel, module, guards, named_by_key, size_axes })?;
        specialisations.set_item(key, &specialisation)?;
        if specialisations.len() > SPECIALISATIONS {
            specialisations.del_item(specialisations.keys().get_item(0)?)?;
        }
        Ok(specialisation)
    }

    /// Lets the Python side name the argument that a failure to compile is due to.
    fn explain(
        this: &Bound<'_, Self>,
        error: PyErr,
        resolver: &Bound<'_, PyAny>,
        types: &[ArgumentType],
    ) -> PyResult<PyErr> {
        let ranks = PyDict::new(this.py());
        for (parameter, given) in this.get().signature.parameters.iter().zip(types) {
            match given {
                ArgumentType::Array { rank, .. } => ranks.set_item(&parameter.name, rank)?,
                ArgumentType::Shaped { extents, .. } => ranks.set_item(&parameter.name, extents.len())?,
                ArgumentType::Scalar(_) | ArgumentType::Int(_) | ArgumentType::Float => {
                    ranks.set_item(&parameter.name, -1)?
                }
                _ => {}
            }
        }
        this.call_method1("_explain", (error, resolver, ranks)).map(PyErr::from_value)
    }
}

/// The arguments of a compiled kernel, as it sees them.
#[cold]
fn as_pointees<'py>(kernel: &Kernel, slots: &Slots<'py>) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
    let seen = |(position, slot): (usize, &Option<Bound<'py, PyAny>>)| match slot {
        Some(value) if !value.is_instance_of::<Array>() => Ok(as_pointee(kernel, position, value)?.or(slot.clone())),
        _ => Ok(slot.clone()),
    };
    slots.iter().enumerate().map(seen).collect()
}

/// A NumPy array of records as plain elements, if its parameter takes memory as a pointer does.
#[cold]
fn as_pointee<'py>(kernel: &Kernel, position: usize, value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (code, plain) = (kernel.code(), kernel.parameters().get(position).filter(|each| each.members().is_empty()));
    let Some(&ParamKind::Array(array)) = plain.map(|each| &code.params[each.positions().start].kind) else {
        return Ok(None);
    };
    let element = match code.roles.get(&array.into()) {
        Some(Role::Untyped) => None,
        _ if code.flattens => Some(code.arrays[usize::from(array)].element.name()),
        _ => return Ok(None),
    };
    let elements = from_package!(value.py(), "_parts", "as_pointee")?.call1((value, element))?;
    Ok(Some(elements).filter(|elements| !elements.is_none()))
}

fn reader_for<'py>(settings: &Settings<'py>) -> PyResult<Reader<'py>> {
    let handle = |stream: &Bound<'py, PyAny>| -> PyResult<_> {
        Ok(from_package!(stream.py(), "_streams", "stream_handle")?.call1((stream,))?.cast_into()?)
    };
    Ok(Reader { stream: settings.stream.as_ref().map(handle).transpose()?, ..Reader::default() })
}

fn launch_of<'a>(settings: &Settings<'_>, stream: Option<&'a wave_sdk::Stream>) -> Launch<'a> {
    let Settings { size, grid, workgroup, shared_bytes, .. } = *settings;
    Launch { size, grid: grid.map(Dims::extents), workgroup: workgroup.map(Dims::extents), shared_bytes, stream }
}

/// Runs a launch in sight of the tapes, or hands it to PyTorch's autograd. `call` describes it to either.
#[inline]
fn observed<'py>(
    py: Python<'py>,
    kernel: &Kernel,
    values: &[Value<'_>],
    call: impl Fn() -> PyResult<Bound<'py, PyAny>>,
    run: impl FnOnce() -> PyResult<()>,
) -> PyResult<()> {
    let tracked = autograd::announce(py, kernel, values)?;
    if tracked.is_empty() {
        return watch::around(py, "launching", || Ok((call()?,)), run);
    }
    from_package!(py, "torch._autograd", "launch")?.call1((call()?, tracked)).map(drop)
}

fn run(py: Python<'_>, kernel: &Kernel, args: &[Arg<'_>], launch: &Launch<'_>, reader: &Reader<'_>) -> PyResult<()> {
    let lenders = &reader.lenders[..];
    // Memory on a GPU settles where the launch goes, which saves a call into Python.
    let current;
    let device = match wave_sdk::Device::home_of(args, launch.stream).filter(|home| !home.is_emulator()) {
        Some(home) => home,
        None => {
            current = from_package!(py, "_devices", "current_handle")?.call0()?;
            current.cast::<Device>()?.get().0.for_launch(args, launch.stream)
        }
    };
    // Even a plain launch waits when the driver's queue is full.
    detached(py, || {
        let is_own = |theirs: &wave_sdk::Stream| launch.stream.is_some_and(|own| own.handle() == theirs.handle());
        if lenders.iter().all(|theirs| theirs.as_ref().is_some_and(is_own)) {
            return kernel.launch(device, args, launch);
        }
        let own = launch.stream.cloned().unwrap_or_else(|| device.default_stream());
        own.among_lenders(lenders, || kernel.launch(device, args, launch))
    })
}
