//! C++'s types: how they are written, and how they convert.

use std::fmt;

use wave_isa::DType;

use super::lexer::Kind;
use super::{Global, Operand, Parser};
use crate::construct::{Result, fail};
use crate::syntax::{Expr, Span};
use crate::to_ssa::promote;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Void,
    Number(DType),
    /// Its value is a pair: an array of one axis, and an offset into it.
    Pointer(Element),
    Array(Element, u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Element {
    pub dtype: DType,
    pub is_const: bool,
}

pub(super) const INT: Type = Type::Number(DType::I32);
pub(super) const BOOL: Type = Type::Number(DType::Bool);

/// Each type's name in messages comes before its other names.
const NAMES: [(&str, DType); 33] = [
    ("bool", DType::Bool),
    ("int", DType::I32),
    ("float", DType::F32),
    ("double", DType::F64),
    ("int8_t", DType::I8),
    ("uint8_t", DType::U8),
    ("int16_t", DType::I16),
    ("uint16_t", DType::U16),
    ("int32_t", DType::I32),
    ("uint32_t", DType::U32),
    ("int64_t", DType::I64),
    ("uint64_t", DType::U64),
    ("half", DType::F16),
    ("bfloat16", DType::BF16),
    ("size_t", DType::U64),
    ("ptrdiff_t", DType::I64),
    ("uchar", DType::U8),
    ("ushort", DType::U16),
    ("uint", DType::U32),
    ("ulong", DType::U64),
    ("__half", DType::F16),
    ("_Float16", DType::F16),
    ("float16_t", DType::F16),
    ("bfloat16_t", DType::BF16),
    ("nv_bfloat16", DType::BF16),
    ("__nv_bfloat16", DType::BF16),
    ("f16", DType::F16),
    ("bf16", DType::BF16),
    ("f32", DType::F32),
    ("f64", DType::F64),
    ("i32", DType::I32),
    ("u32", DType::U32),
    ("u64", DType::U64),
];

/// Words that change nothing in a kernel.
const IGNORED: [&str; 6] = ["inline", "__inline__", "__forceinline__", "__noinline__", "register", "__host__"];
const STORAGE: [&str; 9] =
    ["const", "constexpr", "static", "extern", "__shared__", "__constant__", "__device__", "__global__", "__kernel"];
const BASIC: [&str; 9] = ["void", "auto", "signed", "unsigned", "char", "short", "int", "long", "double"];

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, suffix) = match *self {
            Self::Void => return f.write_str("void"),
            Self::Number(dtype) => (Element { dtype, is_const: false }, String::new()),
            Self::Pointer(element) => (element, "*".into()),
            Self::Array(element, rank) => (element, "[]".repeat(rank.into())),
        };
        let name = NAMES.iter().find(|name| name.1 == element.dtype).map_or("", |name| name.0);
        write!(f, "{}{name}{suffix}", if element.is_const { "const " } else { "" })
    }
}

/// The integer promotions.
pub(super) fn promoted(dtype: DType) -> DType {
    if dtype.is_float() || dtype.size() >= 4 { dtype } else { DType::I32 }
}

/// The usual arithmetic conversions.
pub(super) fn common(a: DType, b: DType) -> DType {
    promote(promoted(a), promoted(b))
}

/// The words that start a declaration.
pub(super) struct Specifiers<'s> {
    /// Nothing for `auto`.
    pub base: Option<Type>,
    words: Vec<&'s str>,
    pub span: Span,
}

impl Specifiers<'_> {
    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    pub fn is_const(&self) -> bool {
        self.has("const") || self.has("constexpr") || self.has("__constant__")
    }
}

/// What follows the specifiers, up to a name.
pub(super) struct Declarator {
    /// Nothing for `auto`.
    pub ty: Option<Type>,
    pub is_const: bool,
    pub is_reference: bool,
}

impl<'s> Parser<'s> {
    /// The type that is named some tokens ahead, and the number of tokens in its name.
    fn named_type(&self, ahead: usize) -> Option<(DType, usize)> {
        let is_qualified = ["std", "wave"].contains(&self.ahead(ahead).text) && self.ahead(ahead + 1).text == "::";
        let length = if is_qualified { 3 } else { 1 };
        let name = self.ahead(ahead + length - 1).text;
        match self.globals.get(name) {
            _ if self.code.lookup(name).is_some() => None,
            Some(&Global::Alias(dtype)) => Some((dtype, length)),
            Some(_) => None,
            None => NAMES.iter().find(|known| known.0 == name).map(|known| (known.1, length)),
        }
    }

    pub(super) fn starts_type(&self, ahead: usize) -> bool {
        let word = self.ahead(ahead).text;
        [&IGNORED[..], &STORAGE, &BASIC, &["volatile"]].iter().any(|words| words.contains(&word))
            || self.named_type(ahead).is_some()
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers<'s>> {
        let (start, mut words, mut basic, mut named) = (self.peek().span, Vec::new(), Vec::new(), None);
        loop {
            let token = self.peek();
            match token.text {
                "volatile" => fail!(self, token.span, "kernels do not support `volatile`";
                    "lanes need not run in step: use `__syncwarp()`, a shuffle or an atomic"),
                "__launch_bounds__" => {
                    self.attributes()?;
                    continue;
                }
                word if IGNORED.contains(&word) || STORAGE.contains(&word) => words.push(word),
                word if BASIC.contains(&word) && named.is_none() => basic.push(word),
                _ if named.is_none()
                    && basic.is_empty()
                    && let Some((dtype, length)) = self.named_type(0) =>
                {
                    named = Some(dtype);
                    self.at += length - 1;
                }
                _ => break,
            }
            self.advance();
        }
        let (span, is_unsigned) = (self.since(start), basic.contains(&"unsigned"));
        let integer = |types: [DType; 2]| Some(Type::Number(types[usize::from(is_unsigned)]));
        let has_sign = is_unsigned || basic.contains(&"signed");
        basic.retain(|word| !word.ends_with("signed"));
        basic.sort_unstable();
        let base = match (&basic[..], has_sign) {
            ([], false) if named.is_some() => named.map(Type::Number),
            ([], false) => return self.unexpected("a type"),
            (["auto"], false) => None,
            (["void"], false) => Some(Type::Void),
            (["double"], false) => Some(Type::Number(DType::F64)),
            (["char"], _) => integer([DType::I8, DType::U8]),
            (["short"] | ["int", "short"], _) => integer([DType::I16, DType::U16]),
            ([] | ["int"], _) => integer([DType::I32, DType::U32]),
            (["long"] | ["long", "long"] | ["int", "long"] | ["int", "long", "long"], _) => {
                integer([DType::I64, DType::U64])
            }
            _ => fail!(self, span, "kernels do not support this type"),
        };
        Ok(Specifiers { base, words, span })
    }

    pub(super) fn declarator(&mut self, specifiers: &Specifiers) -> Result<Declarator> {
        let (mut ty, mut is_const) = (specifiers.base, specifiers.is_const());
        while self.peek().text == "*" {
            let star = self.advance();
            let Some(Type::Number(dtype)) = ty else {
                fail!(self, specifiers.span.to(star.span), "a pointer must point to a type of number")
            };
            ty = Some(Type::Pointer(Element { dtype, is_const: std::mem::take(&mut is_const) }));
            while matches!(self.peek().text, "const" | "__restrict__" | "__restrict" | "restrict") {
                is_const |= self.advance().text == "const";
            }
        }
        Ok(Declarator { ty, is_const, is_reference: self.eat("&") })
    }

    /// The type in a cast or in `sizeof`.
    pub(super) fn type_name(&mut self) -> Result<Type> {
        let specifiers = self.specifiers()?;
        match self.declarator(&specifiers)? {
            Declarator { ty: Some(ty), is_reference: false, .. } => Ok(ty),
            _ => fail!(self, self.since(specifiers.span), "this type cannot be used here"),
        }
    }

    /// The lengths in the brackets after a name. Only the first may be left out.
    pub(super) fn extents(&mut self) -> Result<Vec<Option<Expr>>> {
        let mut extents = Vec::new();
        while self.eat("[") {
            let is_open = extents.is_empty() && self.peek().text == "]";
            extents.push(if is_open { None } else { Some(self.assignment().and_then(|it| self.integer(it))?.0) });
            let close = self.expect("]")?;
            if extents.len() > wave_isa::limits::RANK {
                fail!(self, close.span, "an array may have at most {} axes", wave_isa::limits::RANK);
            }
        }
        Ok(extents)
    }

    pub(super) fn number(&self, operand: Operand) -> Result<(Expr, DType)> {
        match operand.ty {
            Type::Number(dtype) => Ok((operand.value, dtype)),
            other => fail!(self, operand.value.span, "expected a number, not `{other}`"),
        }
    }

    /// An integer, promoted.
    pub(super) fn integer(&self, operand: Operand) -> Result<(Expr, DType)> {
        match operand.ty {
            Type::Number(dtype) if !dtype.is_float() => {
                Ok((self.convert(operand, Type::Number(promoted(dtype)))?, promoted(dtype)))
            }
            other => fail!(self, operand.value.span, "expected an integer, not `{other}`"),
        }
    }

    /// An array of one axis as a pointer, and anything else as it is.
    pub(super) fn decay(&self, operand: Operand) -> Operand {
        let (Type::Array(element, 1), span) = (operand.ty, operand.value.span) else { return operand };
        Operand::of(span.tuple([operand.value, span.int(0)]), Type::Pointer(element))
    }

    /// An implicit conversion.
    pub(super) fn convert(&self, operand: Operand, to: Type) -> Result<Expr> {
        let fits = |from: Element, to: Element| from.dtype == to.dtype && (to.is_const || !from.is_const);
        let Operand { value, ty: from, .. } = self.decay(operand);
        match (from, to) {
            _ if from == to => Ok(value),
            (Type::Number(_), Type::Number(dtype)) => Ok(value.cast(dtype)),
            (Type::Pointer(from), Type::Pointer(to)) if fits(from, to) => Ok(value),
            (Type::Array(from, rank), Type::Array(to, wanted)) if fits(from, to) && rank == wanted => Ok(value),
            _ => fail!(self, value.span, "kernels cannot convert `{from}` to `{to}`"),
        }
    }

    /// A literal number.
    pub(super) fn literal(&mut self) -> Result<Operand> {
        let token = self.advance();
        let typed = match token.kind {
            Kind::Quoted => super::lexer::unquote(token.text).and_then(|text| match text.as_bytes() {
                &[letter] if token.text.starts_with('\'') => Some((crate::Constant::Int(letter.into()), DType::I8)),
                _ => None,
            }),
            _ => number(&token.text.to_ascii_lowercase().replace('\'', "")),
        };
        let Some((value, dtype)) = typed else { fail!(self, token.span, "kernels cannot use this literal") };
        Ok(Operand::of(token.span.literal(value).cast(dtype), Type::Number(dtype)))
    }
}

fn number(text: &str) -> Option<(crate::Constant, DType)> {
    let (radix, digits) = match (text.strip_prefix("0x"), text.strip_prefix("0b")) {
        (Some(digits), _) => (16, digits),
        (_, Some(digits)) => (2, digits),
        _ if text.contains(['.', 'e']) => {
            let (value, dtype) = match text.strip_suffix('f') {
                Some(digits) => (digits.parse::<f32>().ok()?.into(), DType::F32),
                None => (text.parse::<f64>().ok()?, DType::F64),
            };
            return Some((value.into(), dtype));
        }
        _ => (if text.starts_with('0') { 8 } else { 10 }, text),
    };
    let (digits, suffix) = digits.split_at(digits.trim_end_matches(['u', 'l']).len());
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let is_allowed = |dtype: &DType| {
        let has_sign = if suffix.contains('u') { !dtype.is_signed() } else { dtype.is_signed() || radix != 10 };
        has_sign && (dtype.size() == 8 || !suffix.contains('l')) && crate::to_ssa::range_of(*dtype).contains(&value)
    };
    let dtype = [DType::I32, DType::U32, DType::I64, DType::U64].into_iter().find(is_allowed)?;
    ["", "u", "l", "ll", "ul", "lu", "ull", "llu"].contains(&suffix).then_some((crate::Constant::Int(value), dtype))
}
