//! The values that a launch takes, and their checks against a kernel's parameters.

use std::borrow::Cow;

use smallvec::SmallVec;
use wave_isa::launch::{Argument, View};
use wave_isa::{DType, ParamKind, Role, Storage, Type, ValidKernel};

use super::staging::Hosted;
use super::{INLINE, signature};
use crate::{ArrayRef, Buffer, Device, Element, Error, Kernel, Layout, Result, Scalar};

/// One argument of a launch. Numbers, slices and references to arrays convert with `into`.
#[derive(Debug)]
pub enum Arg<'a> {
    /// A number. A float parameter takes any; an integer one takes an integer or `bool` that fits.
    Scalar(Scalar),
    /// An array of the parameter's element type and rank.
    Array(ArrayRef<'a>),
    /// The members of a tuple, in order.
    Tuple(Vec<Arg<'a>>),
    /// Any other value, as Python writes it. It can only match a value that was compiled in.
    Text(Cow<'a, str>),
    /// Stands for a value that was compiled in.
    Omitted,
}

impl<'a> Arg<'a> {
    /// The first answer that `ask` gives for an array among these arguments.
    pub(crate) fn find_array<'b, T>(
        args: &'b [Self],
        ask: &mut impl FnMut(&'b ArrayRef<'a>) -> Option<T>,
    ) -> Option<T> {
        args.iter().find_map(|arg| match arg {
            Self::Array(array) => ask(array),
            Self::Tuple(members) => Self::find_array(members, ask),
            _ => None,
        })
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Scalar(Scalar::Bool(_)) => "a bool".into(),
            Self::Scalar(Scalar::Int(_)) => "an integer".into(),
            Self::Scalar(Scalar::Float(_)) => "a float".into(),
            Self::Array(array) => describe_array(array.layout().dtype(), array.layout().rank()),
            Self::Tuple(members) => format!("a tuple of {}", members.len()),
            Self::Text(_) | Self::Omitted => self.text(),
        }
    }

    /// The value as Python writes it.
    fn text(&self) -> String {
        match self {
            Self::Scalar(scalar) => scalar.to_string(),
            Self::Array(_) => self.describe(),
            Self::Tuple(members) if members.len() == 1 => format!("({},)", members[0].text()),
            Self::Tuple(members) => format!("({})", members.iter().map(Self::text).collect::<Vec<_>>().join(", ")),
            Self::Text(text) => text.to_string(),
            Self::Omitted => "nothing".into(),
        }
    }

    /// Whether it is the value that was compiled in as `text`.
    #[doc(hidden)]
    pub fn is_written(&self, text: &str) -> bool {
        match self {
            Self::Omitted => true,
            Self::Scalar(Scalar::Int(value)) if text.parse() == Ok(*value) => true,
            Self::Scalar(Scalar::Float(value)) if text.parse().map(f64::to_bits) == Ok(value.to_bits()) => true,
            // A number with a type of its own, such as `f32(1.5)`.
            Self::Scalar(value) if let Some((dtype, written)) = typed_number(text) => {
                let held = value.to_bits(dtype).map(|bits| Scalar::from_bits(bits, dtype));
                let is_same = |held: Scalar| dtype.is_float() || held.to_bits(DType::F64) == value.to_bits(DType::F64);
                held.is_some_and(|held| is_same(held) && Self::Scalar(held).is_written(written))
            }
            // A string may be given without its quotes.
            Self::Text(given) if let Some(string) = unquoted(text) => {
                given != "None" && unquoted(given).unwrap_or(given) == string
            }
            _ => self.text() == text,
        }
    }
}

fn unquoted(text: &str) -> Option<&str> {
    ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

fn typed_number(text: &str) -> Option<(DType, &str)> {
    let (name, number) = text.strip_suffix(')')?.split_once('(').filter(|(_, number)| !number.contains('('))?;
    Some((DType::from_name(name)?, number))
}

fn describe_array(dtype: DType, rank: usize) -> String {
    format!("a {rank}-d array of {dtype}")
}

impl<T: Into<Scalar>> From<T> for Arg<'_> {
    fn from(value: T) -> Self {
        Self::Scalar(value.into())
    }
}

impl<'a> From<ArrayRef<'a>> for Arg<'a> {
    fn from(array: ArrayRef<'a>) -> Self {
        Self::Array(array)
    }
}

impl<'a, T: Element> From<&'a [T]> for Arg<'a> {
    fn from(elements: &'a [T]) -> Self {
        Self::Array(elements.into())
    }
}

impl<'a, T: Element + zerocopy::FromBytes> From<&'a mut [T]> for Arg<'a> {
    fn from(elements: &'a mut [T]) -> Self {
        Self::Array(elements.into())
    }
}

/// Arguments that suit their parameters.
#[derive(Default)]
pub(super) struct Checked<'a> {
    /// One for each parameter. Host arrays still have their host addresses.
    pub values: SmallVec<[Argument; INLINE]>,
    pub buffers: SmallVec<[&'a Buffer; INLINE]>,
    pub hosted: SmallVec<[Hosted<'a>; INLINE]>,
    /// The parameters with one axis that were given another rank or type, and the number of their elements.
    pub flattened: SmallVec<[(usize, usize); 4]>,
    /// The length of the largest array.
    pub largest: Option<u64>,
}

impl<'a> Checked<'a> {
    pub fn check(&mut self, kernel: &Kernel, device: &Device, args: &'a [Arg<'a>]) -> Result<()> {
        let code = kernel.code();
        signature::bind(code, kernel.parameters(), args, &mut |position, arg| {
            let subject = Subject { kernel: code, name: &code.params[position].name };
            let value = match (&code.params[position].kind, arg) {
                (ParamKind::Fixed(text), _) if arg.is_written(text) => Argument::Fixed,
                (ParamKind::Fixed(text), _) => {
                    return Err(subject.value_error(format_args!("was compiled in as {text}, not {}", arg.text())));
                }
                (_, Arg::Omitted) => return Err(subject.type_error(format_args!("is missing"))),
                (&ParamKind::Scalar(dtype), _) => Argument::Scalar(subject.scalar(dtype, arg)?),
                (&ParamKind::Array(array), _) => {
                    Argument::Array(self.array(subject, device, position, array.into(), arg)?)
                }
            };
            self.values.push(value);
            Ok(())
        })?;
        if code.roles.is_empty() { Ok(()) } else { require_distinct(kernel, args) }
    }

    fn array(
        &mut self,
        subject: Subject,
        device: &Device,
        param: usize,
        slot: usize,
        arg: &'a Arg<'a>,
    ) -> Result<View> {
        let declared = &subject.kernel.arrays[slot];
        let rank = if let Storage::Argument { rank } = declared.storage { rank.into() } else { 0 };
        let is_untyped = subject.kernel.roles.get(&slot) == Some(&Role::Untyped);
        let suits = |layout: &Layout| {
            is_untyped
                || layout.dtype() == declared.element && (layout.rank() == rank || rank == 1 && subject.kernel.flattens)
        };
        let array = match arg {
            Arg::Array(array) if suits(array.layout()) => array,
            // To a tile kernel, a rank is part of the shape.
            Arg::Array(array) if array.layout().dtype() == declared.element && subject.kernel.tiles.is_some() => {
                let (wanted, found) = (describe_array(declared.element, rank), arg.describe());
                return Err(subject.value_error(format_args!("must be {wanted}, not {found}")));
            }
            _ if is_untyped => return Err(subject.wrong_type("an array", arg)),
            _ => return Err(subject.wrong_type(&describe_array(declared.element, rank), arg)),
        };
        let (layout, written) = (array.layout(), subject.kernel.summary().access[slot].writes);
        if written && !array.is_writable() {
            return Err(subject.read_only());
        }
        let (mut narrowest, mut widest, mut is_viewed) = (declared.element, declared.element, is_untyped);
        for view in subject.kernel.views_of(slot) {
            narrowest = std::cmp::min_by_key(narrowest, view.element, |dtype| dtype.size());
            (widest, is_viewed) = (std::cmp::max_by_key(widest, view.element, |dtype| dtype.size()), true);
        }
        if is_viewed && !layout.is_contiguous() {
            return Err(subject.value_error(format_args!(
                "must be contiguous in row-major order, since the kernel takes its bytes as another type: pass a copy"
            )));
        }
        let is_long = is_viewed && layout.packed_bytes() / narrowest.size() > i32::MAX as usize;
        if subject.kernel.index_type == Type::I32 && (is_long || layout.needs_wide_indices()) {
            return Err(subject.value_error(format_args!(
                "is too large for i32 indices (shape {:?}): compile the kernel with index_type i64",
                layout.shape()
            )));
        }
        subject.require_reachable(device, array)?;
        match array.device() {
            None => self.hosted.push(Hosted { param, array, written, alignment: widest.size() as u64 }),
            Some(_) if is_viewed && !array.address().is_multiple_of(widest.size() as u64) && !layout.is_empty() => {
                return Err(subject.value_error(format_args!(
                    "must start at a multiple of {} bytes, since the kernel takes its bytes as {widest}: pass a copy",
                    widest.size()
                )));
            }
            Some(_) if layout.is_aligned_at(array.address()) => self.buffers.extend(array.buffer()),
            Some(_) => {
                return Err(subject.value_error(format_args!("is not aligned to its {} elements", layout.dtype())));
            }
        }
        self.largest = self.largest.max(Some(layout.len() as u64));
        if layout.rank() == rank && !is_untyped {
            return Ok(layout.view_at(array.address()));
        }
        if !layout.is_contiguous() {
            return Err(subject.type_error(format_args!(
                "must have one axis or be contiguous in row-major order, unlike this {}-d view: pass a copy",
                layout.rank()
            )));
        }
        let len = layout.packed_bytes() / declared.element.size();
        self.flattened.push((param, len));
        Ok(View::flat(array.address(), len))
    }
}

/// Refuses a launch in which an array that must be distinct overlaps another.
fn require_distinct<'a>(kernel: &Kernel, args: &'a [Arg<'a>]) -> Result<()> {
    let code = kernel.code();
    if !code.roles.values().any(|role| *role == Role::Distinct) {
        return Ok(());
    }
    let mut earlier = SmallVec::<[(&str, bool, &ArrayRef); INLINE]>::new();
    signature::bind(code, kernel.parameters(), args, &mut |position, arg| {
        let param = &code.params[position];
        let (&ParamKind::Array(slot), Arg::Array(array)) = (&param.kind, arg) else { return Ok(()) };
        let is_distinct = code.roles.get(&slot.into()) == Some(&Role::Distinct);
        if let Some((other, ..)) = earlier.iter().find(|it| (is_distinct || it.1) && share_memory(array, it.2)) {
            let complaint = format_args!("overlaps '{other}', and the kernel needs them apart: pass a copy");
            return Err(Subject { kernel: code, name: &param.name }.value_error(complaint));
        }
        earlier.push((&param.name, is_distinct, array));
        Ok(())
    })
}

/// Whether the spans of two arrays meet, in one memory.
fn share_memory(a: &ArrayRef, b: &ArrayRef) -> bool {
    a.overlaps(b)
        && match (a.device(), b.device()) {
            (Some(a), Some(b)) => a.shares_memory_with(b),
            (Some(device), None) | (None, Some(device)) => device.is_emulator(),
            (None, None) => true,
        }
}

/// The argument that a message is about.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub kernel: &'a ValidKernel,
    pub name: &'a str,
}

impl Subject<'_> {
    pub fn scalar(self, dtype: DType, arg: &Arg) -> Result<u64> {
        let value = match *arg {
            Arg::Scalar(value) if dtype.is_float() || !matches!(value, Scalar::Float(_)) => value,
            // JavaScript's rounding gives this, where other languages have an integer.
            Arg::Scalar(Scalar::Float(zero)) if zero.to_bits() == (-0f64).to_bits() => Scalar::Int(0),
            _ if dtype.is_float() => return Err(self.wrong_type("a number", arg)),
            _ if dtype.is_integer() => return Err(self.wrong_type(&format!("an integer ({dtype})"), arg)),
            _ => return Err(self.wrong_type("a bool", arg)),
        };
        let is_lossy_bool = dtype == DType::Bool && matches!(value, Scalar::Int(..0 | 2..));
        let bits = value.to_bits(dtype).filter(|_| !is_lossy_bool);
        bits.ok_or_else(|| self.value_error(format_args!("is {value}, which does not fit {dtype}")))
    }

    #[inline]
    pub fn require_reachable(self, device: &Device, array: &ArrayRef) -> Result<()> {
        match array.device() {
            Some(home) if !home.shares_memory_with(device) => {
                Err(self.value_error(format_args!("is on the device {home}, and the launch is on {device}")))
            }
            _ => Ok(()),
        }
    }

    pub fn read_only(self) -> Error {
        self.value_error(format_args!("is read-only, and the kernel writes to it"))
    }

    pub fn wrong_type(self, expected: &str, found: &Arg) -> Error {
        self.type_error(format_args!("must be {expected}, not {}", found.describe()))
    }

    #[cold]
    fn type_error(self, complaint: std::fmt::Arguments) -> Error {
        Error::Type(self.message(complaint))
    }

    #[cold]
    pub fn value_error(self, complaint: std::fmt::Arguments) -> Error {
        Error::Value(self.message(complaint))
    }

    fn message(self, complaint: std::fmt::Arguments) -> String {
        format!("kernel '{}': argument '{}' {complaint}", self.kernel.name, self.name)
    }
}
