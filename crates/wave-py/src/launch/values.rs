//! What each argument is, and the key that tells one specialisation from another.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString, PyTuple};
use smallvec::SmallVec;
use wave_sdk::compiler::{ArgumentType, Constant, Record};
use wave_sdk::isa::limits;
use wave_sdk::{Arg, ArrayRef, DType, Scalar};

use super::Args;
use super::lent::{Lent, Library};
use super::signature::Annotation;
use crate::array::Array;
use crate::device::Stream;
use crate::host::HostArray;
use crate::interpreter::from_package;
use crate::numbers::{number, plain_number, width_of};
use crate::program;

const DEEPEST_TUPLE: usize = 32;
/// Past this, a constant tuple goes into a key by its address. One that repeats itself would otherwise never end.
const LONGEST_KEY: usize = 1 << 16;

/// Bytes that are equal for two calls only if one compiled kernel suits both.
pub type Key = SmallVec<[u8; 128]>;

/// An argument, held for the length of a call.
pub enum Value<'py> {
    Number(Scalar, Option<DType>),
    Device(Bound<'py, Array>),
    /// Another library's array on a GPU, which `wave_gpu._interop` has wrapped for this call.
    Borrowed(Bound<'py, Array>),
    Host(Bound<'py, HostArray>),
    /// Boxed, since every value is moved several times.
    Lent(Box<Lent<'py>>),
    Tuple(Bound<'py, PyTuple>, Vec<Self>),
    /// What `wave_gpu._parts` took apart: the type that it has in a kernel, and its arrays or its numbers.
    Parts(Bound<'py, PyAny>, Box<Self>),
    /// To be compiled in.
    Const(Bound<'py, PyAny>),
    /// To be compared with what was compiled in.
    Text(String),
    Omitted,
}

/// The kinds of [`ArgumentType`] that a launch meets most, in a form that fits a register.
#[derive(Clone, Copy)]
enum Leaf {
    Array(DType, u8),
    Scalar(DType),
    Int(DType),
}

/// Reads arguments, and notes the streams of the libraries that lend them.
#[derive(Default)]
pub struct Reader<'py> {
    /// The launch's own stream.
    pub stream: Option<Bound<'py, Stream>>,
    /// For each foreign array on a GPU, the stream that its library is using, if it tells.
    pub lenders: SmallVec<[Option<wave_sdk::Stream>; 2]>,
    /// The library and the device index whose stream was noted last.
    pub asked: Option<(Library, usize)>,
    /// Whether there is a `WaveArray`, which belongs to our default stream.
    pub has_own_array: bool,
    /// The members of all the tuples so far.
    pub members: usize,
}

impl<'py> Reader<'py> {
    pub fn read(&mut self, value: &Bound<'py, PyAny>, depth: usize) -> PyResult<Value<'py>> {
        let py = value.py();
        if let Ok(array) = value.cast::<Array>() {
            self.has_own_array = true;
            return Ok(Value::Device(array.clone()));
        }
        if let Some(lent) = Lent::of(value) {
            if let Some(device) = lent.device
                && self.asked != Some((lent.library, device.info().index))
            {
                self.asked = Some((lent.library, device.info().index));
                self.lenders.push(Some(lent.current_stream(device)?));
            }
            return Ok(Value::Lent(Box::new(lent)));
        }
        let number = number(value);
        if let Ok(Some((scalar, dtype))) = number {
            return Ok(Value::Number(scalar, dtype));
        }
        if let Ok(tuple) = value.cast::<PyTuple>() {
            if depth == DEEPEST_TUPLE {
                return Err(PyValueError::new_err(format!("tuples may nest {DEEPEST_TUPLE} deep")));
            }
            self.members += tuple.len();
            if self.members > DEEPEST_TUPLE * limits::PARAMS {
                return Err(PyValueError::new_err(format!("a kernel takes at most {} values", limits::PARAMS)));
            }
            let members = tuple.iter().map(|member| self.read(&member, depth + 1));
            return Ok(Value::Tuple(tuple.clone(), members.collect::<PyResult<_>>()?));
        }
        if number.is_ok()
            && HostArray::has_buffer(value)
            && let Ok(host) = HostArray::of_buffer(value, None)
        {
            return Bound::new(py, host).map(Value::Host);
        }
        if let Some((class, parts)) =
            from_package!(py, "_parts", "take_apart")?.call1((value,))?.extract::<Option<(_, Bound<PyAny>)>>()?
        {
            return Ok(Value::Parts(class, Box::new(self.read(&parts, depth)?)));
        }
        number?;
        if value.is_instance(from_package!(py, "_gradients.launches", "Variable")?)? {
            return Ok(Value::Number(Scalar::Float(value.getattr(intern!(py, "value"))?.extract()?), None));
        }
        let borrowed = from_package!(py, "_interop", "borrow")?.call1((value, &self.stream))?;
        let (array, lender): (Bound<PyAny>, Option<Bound<Stream>>) = borrowed.extract()?;
        if let Ok(host) = array.cast::<HostArray>() {
            return Ok(Value::Host(host.clone()));
        }
        self.lenders.push(lender.map(|stream| stream.get().0.clone()));
        let array = array.cast_into::<Array>()?;
        Ok(if array.get().0.device().is_capturing() { Value::Device(array) } else { Value::Borrowed(array) })
    }

    /// Where to launch, if not on the default stream: as asked, or else on the one stream that all the arrays on the
    /// device belong to. That needs no events, and lets their library capture the launch in a graph.
    pub fn chosen_stream(&self) -> Option<&wave_sdk::Stream> {
        if let Some(stream) = &self.stream {
            return Some(&stream.get().0);
        }
        let first = self.lenders.first()?.as_ref().filter(|_| !self.has_own_array)?;
        let is_same = |other: &wave_sdk::Stream| other.handle() == first.handle() && other.device() == first.device();
        self.lenders.iter().all(|other| other.as_ref().is_some_and(is_same)).then_some(first)
    }
}

impl Value<'_> {
    #[inline(always)]
    pub fn to_arg(&self) -> Arg<'_> {
        match self {
            Self::Number(scalar, _) => Arg::Scalar(*scalar),
            Self::Device(array) => Arg::Array(array.get().0.to_ref()),
            Self::Borrowed(array) => Arg::Array(without_buffer(&array.get().0)),
            Self::Host(array) => Arg::Array(array.get().to_ref()),
            Self::Lent(array) => Arg::Array(array.to_ref()),
            Self::Tuple(_, members) => Arg::Tuple(members.iter().map(Self::to_arg).collect()),
            Self::Parts(_, parts) => parts.boxed_to_arg(),
            Self::Text(text) => Arg::Text(text.into()),
            Self::Const(_) | Self::Omitted => Arg::Omitted,
        }
    }

    #[cold]
    fn boxed_to_arg(&self) -> Arg<'_> {
        self.to_arg()
    }

    /// Adds the argument of each of the binary's parameters, which has the members of a tuple one by one.
    pub fn flatten<'a>(values: &'a [Self], args: &mut Args<'a>) {
        for value in values {
            match value {
                Self::Tuple(_, members) => Self::flatten(members, args),
                Self::Parts(_, parts) => Self::flatten(std::slice::from_ref(parts), args),
                _ => args.push(value.to_arg()),
            }
        }
    }

    /// The type of an array, or of a number other than a Python float. Where an annotation decides it, the launch
    /// refuses what does not suit.
    #[inline(always)]
    fn leaf_type(&self, annotation: Annotation) -> Option<Leaf> {
        let layout = match self {
            Self::Device(array) | Self::Borrowed(array) => Some(array.get().0.layout()),
            Self::Host(array) => Some(array.get().layout()),
            Self::Lent(array) => Some(&array.layout),
            _ => None,
        };
        let array = |element| layout.map(|layout| Leaf::Array(element, layout.rank() as u8));
        match (self, annotation) {
            (Self::Tuple(..) | Self::Parts(..) | Self::Const(_), _) => None,
            (_, Annotation::Array(element, rank)) => Some(Leaf::Array(element, rank)),
            (_, Annotation::Element(element)) => array(element).or(Some(Leaf::Scalar(element))),
            (&Self::Number(Scalar::Int(integer), None), _) => Some(Leaf::Int(width_of(integer))),
            (Self::Number(_, dtype), _) => dtype.map(Leaf::Scalar),
            _ => array(layout?.dtype()),
        }
    }

    /// Objects that the key names by their address are added to `named`, and must outlive it.
    pub fn add_to_key(&self, annotation: Annotation, key: &mut Key, named: &mut Vec<Py<PyAny>>) -> PyResult<()> {
        match (self, self.leaf_type(annotation)) {
            (Self::Const(value), _) => return add_constant(value, key, named, 0),
            (Self::Tuple(tuple, members), _) => {
                add_tuple(tuple, key, named);
                return members.iter().try_for_each(|member| member.add_to_key(Annotation::None, key, named));
            }
            (Self::Parts(class, parts), _) => {
                add_address(class, key, named);
                return parts.add_to_key(Annotation::None, key, named);
            }
            (_, Some(Leaf::Array(element, rank))) => add_bytes(key, [b'a', element as u8, rank]),
            (_, Some(Leaf::Scalar(dtype))) => add_bytes(key, [b's', dtype as u8]),
            (_, Some(Leaf::Int(dtype))) => add_bytes(key, [b'i', dtype as u8]),
            _ => key.push(b'f'),
        }
        Ok(())
    }

    /// `resolver` is the `wave_gpu._resolve.Resolver` of the program being compiled.
    pub fn argument_type(&self, annotation: Annotation, resolver: &Bound<'_, PyAny>) -> PyResult<ArgumentType> {
        match self {
            Self::Const(value) => {
                program::constant(&resolver.call_method1("constant", (value,))?).map(ArgumentType::Const)
            }
            Self::Tuple(tuple, members) => {
                let members = members.iter().map(|member| member.argument_type(Annotation::None, resolver));
                Ok(ArgumentType::Tuple(record_of(tuple, resolver)?, members.collect::<PyResult<_>>()?))
            }
            Self::Parts(class, parts) => {
                let class = program::constant(&resolver.call_method1("constant", (class,))?)?;
                Ok(match (class, parts.argument_type(Annotation::None, resolver)?) {
                    (Constant::ArrayType(element, rank), _) => ArgumentType::Compound(element, rank),
                    (Constant::TensorType(layout, _), ArgumentType::Tuple(_, parts)) => {
                        ArgumentType::Tensor(layout, parts)
                    }
                    (Constant::Record(record), ArgumentType::Tuple(_, members)) => {
                        ArgumentType::Tuple(Some(record), members)
                    }
                    (other, _) => return Err(PyValueError::new_err(format!("a kernel cannot take {other}"))),
                })
            }
            _ => Ok(match self.leaf_type(annotation) {
                Some(Leaf::Array(element, rank))
                    if let Arg::Array(array) = self.to_arg()
                        && let extents = short_extents(array.layout())
                        && extents.len() == usize::from(rank) =>
                {
                    ArgumentType::Shaped { element, extents }
                }
                Some(Leaf::Array(element, rank)) => ArgumentType::Array { element, rank },
                Some(Leaf::Scalar(dtype)) => ArgumentType::Scalar(dtype),
                Some(Leaf::Int(dtype)) => ArgumentType::Int(dtype),
                None => ArgumentType::Float,
            }),
        }
    }
}

/// The extents of a matrix or a higher array that could be those of a vector, which the compiler may then fix.
pub fn short_extents(layout: &wave_sdk::Layout) -> Vec<Option<u8>> {
    let is_short = |extent: usize| layout.rank() > 1 && extent <= wave_sdk::compiler::limits::VECTOR_LENGTH;
    layout.shape().iter().map(|&extent| is_short(extent).then_some(extent as u8)).collect()
}

/// The runtime would order a launch on a buffer with the default stream, which spoils a library's capture of its own.
fn without_buffer(array: &wave_sdk::Array) -> ArrayRef<'_> {
    // SAFETY: the array keeps the memory during the call, by whose end the launch has finished or its library's stream
    // is ordered after it.
    unsafe { ArrayRef::from_raw(Some(array.device()), array.address(), *array.layout(), array.is_writable()) }
}

/// For so few, this is several times quicker than `extend`.
#[inline]
fn add_bytes<const N: usize>(key: &mut Key, bytes: [u8; N]) {
    bytes.into_iter().for_each(|byte| key.push(byte));
}

fn record_of(tuple: &Bound<'_, PyTuple>, resolver: &Bound<'_, PyAny>) -> PyResult<Option<Arc<Record>>> {
    if !tuple.hasattr(intern!(tuple.py(), "_fields"))? {
        return Ok(None);
    }
    program::record(&resolver.call_method1("record", (tuple.get_type(),))?).map(Some)
}

fn add_address(value: &Bound<'_, PyAny>, key: &mut Key, named: &mut Vec<Py<PyAny>>) {
    key.push(b'o');
    key.extend_from_slice(&(value.as_ptr() as usize).to_le_bytes());
    named.push(value.clone().unbind());
}

fn add_tuple(tuple: &Bound<'_, PyTuple>, key: &mut Key, named: &mut Vec<Py<PyAny>>) {
    key.push(b't');
    key.extend_from_slice(&tuple.len().to_le_bytes());
    add_address(&tuple.get_type(), key, named);
}

/// Values that cannot change go in by content. Any other goes in by address, and guards watch its content.
fn add_constant(value: &Bound<'_, PyAny>, key: &mut Key, named: &mut Vec<Py<PyAny>>, depth: usize) -> PyResult<()> {
    if let Ok(Some((scalar, dtype))) = number(value) {
        let bits = match scalar {
            Scalar::Bool(truth) => truth.into(),
            Scalar::Int(integer) => integer,
            Scalar::Float(float) => float.to_bits().into(),
        };
        key.extend([b'n', value.is_instance_of::<PyInt>().into(), dtype.map_or(u8::MAX, |dtype| dtype as u8)]);
        key.extend_from_slice(&bits.to_le_bytes());
    } else if let Some(text) = value.cast::<PyString>().ok().and_then(|text| text.to_str().ok()) {
        key.push(b'x');
        key.extend_from_slice(&text.len().to_le_bytes());
        key.extend_from_slice(text.as_bytes());
    } else if let Some(tuple) =
        value.cast::<PyTuple>().ok().filter(|_| depth < DEEPEST_TUPLE && key.len() < LONGEST_KEY)
    {
        add_tuple(tuple, key, named);
        tuple.iter().try_for_each(|item| add_constant(&item, key, named, depth + 1))?;
    } else {
        add_address(value, key, named);
    }
    Ok(())
}

/// An argument for a parameter whose value was compiled into a binary.
pub fn fixed<'py>(value: &Bound<'py, PyAny>) -> PyResult<Value<'py>> {
    if let Ok(Some((scalar, dtype))) = plain_number(value) {
        return Ok(Value::Number(scalar, dtype));
    }
    let resolver = from_package!(value.py(), "_resolve", "Resolver")?.call0()?;
    let constant = program::constant(&resolver.call_method1("constant", (value,))?)?;
    if holds_function(&constant) {
        return Err(PyValueError::new_err("a function cannot be compared with the one compiled in: leave it out"));
    }
    Ok(Value::Text(constant.to_string()))
}

fn holds_function(constant: &Constant) -> bool {
    match constant {
        Constant::Tuple(items) | Constant::Named(_, items) => items.iter().any(holds_function),
        Constant::Dict(pairs) => pairs.iter().flatten().any(holds_function),
        other => matches!(other, Constant::Function(_) | Constant::CustomGradient(_) | Constant::Computed(_)),
    }
}
