//! The type that numbers take when they meet.

use std::ops::RangeInclusive;

use wave_isa::DType;
use wave_isa::scalar::{decode_float, encode_float};

use super::value::{Scalar, Value};
use super::{Checker, Flow};

/// C's rule: float beats integer, wider beats narrower, and at equal width unsigned wins.
pub(crate) fn promote(a: DType, b: DType) -> DType {
    match (a, b) {
        (DType::F16, DType::BF16) | (DType::BF16, DType::F16) => DType::F32,
        _ if a != b && a.is_float8() => promote(DType::F32, b),
        _ if a != b && b.is_float8() => promote(a, DType::F32),
        _ => std::cmp::max_by_key(a, b, |&t| (t.is_float(), t != DType::Bool, t.size(), !t.is_signed())),
    }
}

/// The values of an integer type or of `bool`.
pub(crate) fn range_of(dtype: DType) -> RangeInclusive<i128> {
    match dtype {
        DType::Bool => 0..=1,
        _ if dtype.is_signed() => -(1 << (dtype.bits() - 1))..=(1 << (dtype.bits() - 1)) - 1,
        _ => 0..=(1 << dtype.bits()) - 1,
    }
}

/// Whether every value of one integer type is a value of another.
pub(super) fn holds(outer: DType, inner: DType) -> bool {
    let (outer, inner) = (range_of(outer), range_of(inner));
    outer.contains(inner.start()) && outer.contains(inner.end())
}

/// The type of 32 or 64 bits that arithmetic on this one is done in.
pub(super) fn at_least_32_bits(dtype: DType) -> DType {
    match dtype {
        _ if dtype.size() >= 4 => dtype,
        _ if dtype.is_float() => DType::F32,
        _ => DType::I32,
    }
}

/// Whose numbers a function has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Numbers {
    /// Each has a width, and they mix as in C.
    Fixed,
    /// They may be plain, and a plain one yields to a typed one, as in NumPy.
    Python,
    /// They may be plain, and a plain integer yields only to one of 64 bits.
    JavaScript,
}

/// How the function being checked treats numbers.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub numbers: Numbers,
    /// The type of a plain float that meets no other.
    pub default_float: DType,
    /// Whether an operation that has no result for its operands fails the thread.
    pub checks_operands: bool,
}

impl Rules {
    pub fn has_plain_numbers(self) -> bool {
        self.numbers != Numbers::Fixed
    }
}

/// The type of a number at run time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind {
    pub dtype: DType,
    /// As in [`Scalar::plain`].
    pub plain: Option<DType>,
}

impl Kind {
    pub fn typed(dtype: DType) -> Self {
        Self { dtype, plain: None }
    }

    pub fn plain(beside_typed: DType) -> Self {
        Self { dtype: if beside_typed == DType::U64 { DType::U64 } else { DType::I64 }, plain: Some(beside_typed) }
    }

    pub fn of(self, id: wave_ir::Value) -> Scalar {
        Scalar { plain: self.plain, ..Scalar::new(self.dtype, id) }
    }
}

/// Some numbers that meet. The order in which they are added does not matter.
#[derive(Clone, Copy)]
pub(super) struct Mix {
    rules: Rules,
    /// The promotions of the typed floats, and of the typed integers of each sign.
    float: Option<DType>,
    signed: Option<DType>,
    unsigned: Option<DType>,
    has_bool: bool,
    /// What the plain integers that are not literals act as beside a typed one.
    plain: Option<DType>,
    /// The least and the greatest integer literal.
    integers: Option<(i128, i128)>,
    has_plain_float: bool,
    /// The greatest finite magnitude among the literals, and the least that is not zero.
    magnitudes: Option<(f64, f64)>,
}

impl Checker<'_> {
    pub(super) fn mix<'a>(&self, numbers: impl IntoIterator<Item = &'a Value>) -> Mix {
        Mix::under(self.frame.rules, numbers)
    }

    /// Numbers that each have the width that holds them, whatever the language.
    pub(super) fn mix_as_in_c<'a>(&self, numbers: impl IntoIterator<Item = &'a Value>) -> Mix {
        Mix::under(Rules { numbers: Numbers::Fixed, ..self.frame.rules }, numbers)
    }
}

fn widen(slot: &mut Option<DType>, dtype: DType) {
    *slot = Some(slot.map_or(dtype, |before| promote(before, dtype)));
}

impl Mix {
    fn under<'a>(rules: Rules, numbers: impl IntoIterator<Item = &'a Value>) -> Self {
        let (float, signed, unsigned, has_bool, plain, integers, has_plain_float, magnitudes) = Default::default();
        let mut mix = Self { rules, float, signed, unsigned, has_bool, plain, integers, has_plain_float, magnitudes };
        numbers.into_iter().for_each(|number| mix.add(number));
        mix
    }

    pub fn add(&mut self, number: &Value) {
        match *number {
            Value::Scalar(Scalar { plain: Some(dtype), .. }) if self.rules.has_plain_numbers() => {
                let is_script = self.rules.numbers == Numbers::JavaScript;
                widen(&mut self.plain, if is_script { promote(dtype, DType::I64) } else { dtype })
            }
            Value::Scalar(scalar) => self.add_type(scalar.dtype),
            Value::Int(value) => {
                let (least, greatest) = self.integers.unwrap_or((value, value));
                self.integers = Some((least.min(value), greatest.max(value)));
            }
            _ => self.has_plain_float = true,
        }
        if let Some(size) = number.as_float().map(f64::abs).filter(|size| size.is_finite() && *size != 0.0) {
            let (greatest, least) = self.magnitudes.unwrap_or((size, size));
            self.magnitudes = Some((greatest.max(size), least.min(size)));
        }
    }

    pub fn add_type(&mut self, dtype: DType) {
        match dtype {
            DType::Bool => self.has_bool = true,
            _ if dtype.is_float() => widen(&mut self.float, dtype),
            _ => widen(if dtype.is_signed() { &mut self.signed } else { &mut self.unsigned }, dtype),
        }
    }

    fn has_typed_integer(&self) -> bool {
        self.signed.or(self.unsigned).is_some()
    }

    fn has_typed_64_bits(&self) -> bool {
        self.signed == Some(DType::I64) || self.unsigned == Some(DType::U64)
    }

    /// Whether a float computed from the numbers is plain, and so has no type yet.
    pub fn gives_plain_float(&self) -> bool {
        match self.rules.has_plain_numbers() {
            true => self.float.is_none() && !self.has_typed_64_bits() && self.real() == self.rules.default_float,
            false => self.float.is_none() && !self.has_typed_integer() && !self.has_bool,
        }
    }

    /// The type of an operation that gives a float whatever it is given. The 8-bit floats have no arithmetic of their own.
    pub fn real(&self) -> DType {
        let keeps_digits = self.rules.has_plain_numbers() && self.has_typed_64_bits();
        let dtype = self.float.unwrap_or(if keeps_digits { DType::F64 } else { self.rules.default_float });
        let dtype = if dtype.is_float8() { DType::F32 } else { dtype };
        let Some((greatest, least)) = self.magnitudes else { return dtype };
        let fits = |&dtype: &DType| {
            let rounded = |value| decode_float(encode_float(value, dtype), dtype);
            rounded(greatest).is_finite() && rounded(least) != 0.0
        };
        [dtype, DType::F32].into_iter().find(fits).unwrap_or(DType::F64)
    }

    /// The type of the integers, with each plain one acting as it does beside a typed one.
    pub fn integer(&self) -> Flow<DType> {
        let typed = match (self.signed, self.unsigned) {
            (Some(signed), Some(unsigned)) if self.rules.has_plain_numbers() => {
                let holds_both = |&wider: &DType| holds(wider, signed) && holds(wider, unsigned);
                let Some(both) = [DType::I16, DType::I32, DType::I64].into_iter().find(holds_both) else {
                    bail!("no integer type holds both u64 and {signed}"; "cast one of them to the other's type")
                };
                [Some(both), None]
            }
            (signed, unsigned) => [signed, unsigned],
        };
        // Only a `u32` takes in a plain integer that needs all of its 32 bits.
        let is_wider = self.plain == Some(DType::U32) && self.has_typed_integer() && typed != [None, self.plain];
        let dtype =
            typed.into_iter().chain([if is_wider { Some(DType::I64) } else { self.plain }]).flatten().reduce(promote);
        let Some((least, greatest)) = self.integers else { return Ok(dtype.unwrap_or(DType::Bool)) };
        let dtype = dtype.unwrap_or(DType::I32);
        let has_literals = |dtype| range_of(dtype).contains(&least) && range_of(dtype).contains(&greatest);
        let wide_enough = |&wider: &DType| holds(wider, dtype) && has_literals(wider);
        match [dtype, DType::I32, DType::I64].into_iter().find(wide_enough) {
            Some(dtype) => Ok(dtype),
            // Nothing holds them all, so the rule for equal widths decides.
            None if least >= i64::MIN.into() && greatest <= u64::MAX.into() => Ok(DType::U64),
            None => {
                let literal = if greatest > u64::MAX.into() { greatest } else { least };
                bail!("{literal} does not fit in 64 bits"; "mask it with `& 0xFFFF_FFFF_FFFF_FFFF`, or make it a float")
            }
        }
    }

    /// The type of an operation that cannot leave the range of its operands' types, such as `&`.
    pub fn operation(&self) -> Flow<Kind> {
        if self.float.is_some() || self.has_plain_float {
            let has_others =
                self.has_plain_float || self.has_typed_integer() || self.plain.is_some() || self.integers.is_some();
            return Ok(Kind::typed(
                self.float.filter(|own| own.is_float8() && !has_others).unwrap_or_else(|| self.real()),
            ));
        }
        let dtype = self.integer()?;
        // Nobody asked for 64 bits that only promotion gave, so they must not bring `f64` into the kernel.
        let is_asked_for = self.has_typed_integer() && (dtype.size() < 8 || self.has_typed_64_bits());
        let is_plain = self.rules.has_plain_numbers() && dtype != DType::Bool && !is_asked_for;
        Ok(if is_plain { Kind::plain(dtype) } else { Kind::typed(dtype) })
    }

    /// The type of arithmetic on integers.
    pub fn arithmetic(&self) -> Flow<Kind> {
        let kind = self.operation()?;
        Ok(match (kind.dtype, self.rules.has_plain_numbers()) {
            (DType::Bool, true) => Kind::plain(DType::I32),
            (DType::Bool, false) => Kind::typed(DType::I32),
            (dtype, true) => Kind { dtype: at_least_32_bits(dtype), ..kind },
            (_, false) => kind,
        })
    }

    /// The type of the least or the greatest of some integers, which may be a plain one of any size.
    pub fn extreme(&self) -> Flow<Kind> {
        Ok(match self.operation()? {
            Kind { dtype: DType::I32, .. } if self.plain.is_some() => Kind::plain(DType::I32),
            Kind { dtype: DType::U32, .. } if self.plain.is_some() => Kind::plain(DType::I64),
            kind => kind,
        })
    }

    /// The type of a variable that holds any of the numbers. It has at least 32 bits if one of them has no width,
    /// or if an integer joins a half.
    pub fn joined(&self) -> Flow<Kind> {
        let has_integer = self.has_typed_integer() || self.plain.is_some();
        let mut mix = *self;
        if self.integers.is_some() || self.has_plain_float {
            mix.float = mix.float.map(at_least_32_bits);
            if self.has_typed_integer() && self.signed.into_iter().chain(self.unsigned).all(|dtype| dtype.size() < 4) {
                mix.add_type(DType::I32);
            }
        } else if has_integer && self.rules.has_plain_numbers() {
            mix.float = mix.float.map(at_least_32_bits);
        }
        mix.operation()
    }
}
