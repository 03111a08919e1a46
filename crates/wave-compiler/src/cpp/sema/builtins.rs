//! The kernel language's own functions, as C++ calls them, and the names that kernels lack.

use wave_isa::DType::{self, F32, F64, I32};

use super::overloads::{Callee, Candidates};
use super::ranking::Rank;
use super::{Argument, CONST, Form, Kind, Length, Node, Overloads, Type, Unit, VOID};
use crate::construct::{signatures, undefined};
use crate::cpp::{Refusal, Result};
use crate::intrinsics::{self, Returns};
use crate::syntax::{BinaryOp, Span};

/// The intrinsics that C or CUDA has too. A file's function overloads one of these, and hides any other.
const OF_THE_LANGUAGE: &str = "abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 \
    expm1 fabs floor fma fmax fmin fmod hypot isfinite isinf isnan ldexp lgamma log log10 log1p log2 max min \
    nearbyint nextafter pow rint round rsqrt signbit sin sinh sqrt tan tanh tgamma trunc";
const SPECIAL_FORMS: [&str; 5] = ["printf", "assert", "len", "bitcast", "bit_cast"];

/// What some names belong to, and what to do without it. A name that ends in `*` is a prefix.
const LACKING: [(&str, &str, &str); 14] = [
    ("tex1D* tex2D* tex3D* texCubemap* texture cudaTextureObject_t", "textures", "pass the array itself"),
    ("surf1D* surf2D* surf3D* surfCubemap* surface cudaSurfaceObject_t", "surfaces", "pass the array itself"),
    ("asm __asm __asm__", "inline PTX", "put it under `#ifndef __WAVE__`, with plain C++ in its place"),
    ("wmma nvcuda", "`wmma`", "write a tile kernel, whose `mma` uses the matrix units of every vendor"),
    ("cub", "CUB", "use `cooperative_groups::reduce`, or `workgroup_reduce_add`"),
    ("thrust", "Thrust", "use `wave_gpu.ops` on the host"),
    ("curand*", "cuRAND", "use `wave::random::uniform(seed, counter)`"),
    ("clock clock64 clock_t", "clocks", "time the launch with events"),
    ("pipeline make_pipeline memcpy_async aligned_size_t __pipeline_*", "asynchronous copies", "copy in a loop"),
    (
        "__fadd_r* __fsub_r* __fmul_r* __fdiv_r* __fsqrt_r* __dadd_r* __dsub_r* __dmul_r* __ddiv_r* __dsqrt_r* \
         __fmaf_r* __fma_r* __frcp_r* __drcp_r* __double2float_r* __float2half_r* __int2float_r* __uint2float_r* \
         __ll2float_r* __ull2float_r* __ll2double_r* __ull2double_r*",
        "directed rounding",
        "step with `nextafter`",
    ),
    ("goto try throw", "this statement", "use `break`, `continue` or `return`"),
    ("new delete malloc free alloca", "allocation", "pass an array"),
    ("typeid dynamic_cast", "run-time types", "keep the kind of object in a member"),
    ("__int128 __int128_t __uint128_t __nv_fp8* wchar_t", "this type", "use one of 8 to 64 bits"),
];

/// An intrinsic, with the types that it has in one call.
#[derive(Clone)]
pub(super) struct Intrinsic<'a> {
    name: &'a str,
    row: &'static intrinsics::Intrinsic,
    pub parameters: Vec<Type<'a>>,
    result: Type<'a>,
    /// Whether CUDA has a function that is no template for just these types.
    pub is_plain: bool,
}

/// For the paths of `min` and `max`, which one it is.
pub(super) fn is_greatest(path: &str) -> Option<bool> {
    ["builtins.min", "builtins.max"].iter().position(|known| *known == path).map(|at| at == 1)
}

/// The intrinsic that a name means, without its suffix, and whether that makes it one of floats alone.
fn find(name: &str) -> Option<(&str, &'static intrinsics::Intrinsic, bool)> {
    let row = |name| {
        signatures::of(match name {
            // `round` has the types of `rint`, and a routine of its own.
            "nearbyint" | "round" => "rint",
            "tgamma" => "gamma",
            _ => name,
        })
    };
    let stem = name.trim_start_matches("__").strip_suffix('f');
    let single = || stem.and_then(|stem| Some((stem, row(stem).filter(|it| it.takes(intrinsics::Kind::Float))?, true)));
    row(name).map(|row| (name, row, false)).or_else(single)
}

fn path(name: &str, span: Span) -> Node<'static> {
    Node::value(Kind::Path(format!("wave_gpu.{name}")), VOID, span)
}

impl<'a> Unit<'a> {
    /// Whether a name means something in a file that does not declare it.
    pub fn is_given(&self, name: &str) -> bool {
        let is_built_in = |item: usize| self.tokens.is_built_in(self.items[item].start);
        SPECIAL_FORMS.contains(&name)
            || find(name).is_some()
            || self.items_named(super::GLOBAL, name).into_iter().any(is_built_in)
    }

    /// Refuses a name that belongs to something which kernels lack.
    pub fn refuse_lacking(&self, name: &str, span: Span) -> Result<()> {
        let fits = |known: &str| known.strip_suffix('*').map_or(known == name, |prefix| name.starts_with(prefix));
        match LACKING.iter().find(|(names, ..)| names.split(' ').any(fits)) {
            Some((_, what, hint)) => refuse!(span, "kernels do not support {what} (`{name}`)"; "{hint}"),
            None => Ok(()),
        }
    }

    pub fn undefined<T>(&self, name: &str, span: Span) -> Result<T> {
        self.refuse_lacking(name, span)?;
        let visible = self.outwards(self.cursor.scope).flat_map(|scope| self.scopes[scope].names.keys().copied());
        let mut error =
            undefined(name, visible.chain(signatures::names().map(|name| name as &str)).filter(|it| *it != name));
        if !self.tokens.missing.is_empty() && error.hint.is_none() {
            let names = self.tokens.missing.iter().take(8).copied().collect::<Vec<_>>().join(", ");
            error = error
                .hint(format!("these headers were not found; give their folders with `-I` or `include_dirs`: {names}"));
        }
        Err(Refusal::at(span, error))
    }

    pub(super) fn consider_intrinsic(
        &mut self,
        overloads: &Overloads<'a>,
        arguments: &[Node<'a>],
        found: &mut Candidates<'a>,
    ) -> Result<()> {
        let Some((name, row, is_single)) = find(overloads.name).filter(|_| overloads.arguments.is_none()) else {
            return Ok(());
        };
        let is_hidden = !overloads.items.is_empty() && !OF_THE_LANGUAGE.split(' ').any(|known| known == name);
        let most = if row.variadic.is_some() { usize::MAX } else { row.parameters.len() };
        if is_hidden || !(row.required_count()..=most).contains(&arguments.len()) {
            return Ok(());
        }
        let mut given = Vec::new();
        for argument in arguments {
            let conversion = self.built_in_conversion(argument)?.map(|it| self.functions[it].result.referee());
            match conversion.unwrap_or(argument.ty).plain() {
                ty if self.promoted(ty).is_some() => given.push(ty),
                _ => return Ok(()),
            }
        }
        let Some((result, alike)) = self.types_of(row, is_single, &given) else { return Ok(()) };
        let is_plain = given.iter().all(|&ty| ty == result) && self.dtype(result).is_some_and(|it| it.size() >= 4);
        given.iter_mut().take(alike).for_each(|ty| *ty = result);
        if is_plain && overloads.is_global {
            // After `using namespace std`, it is CUDA's `max` that is called, which drops a NaN.
            found.viable.retain(|other| !self.is_built_in_template(&other.callee));
        }
        let mut ranks = Vec::new();
        for (argument, &ty) in arguments.iter().zip(&given) {
            // The standard library has an overload for every mix of numbers.
            let is_exact = !is_single && argument.ty.class().is_none();
            ranks.push(if is_exact { Some(Rank::default()) } else { self.rank(argument, ty, true)? });
        }
        found.add(Callee::Intrinsic(Intrinsic { name, row, parameters: given, result, is_plain }), ranks);
        Ok(())
    }

    /// The result of an intrinsic, and how many of its arguments take that type.
    fn types_of(&self, row: &intrinsics::Intrinsic, is_single: bool, given: &[Type<'a>]) -> Option<(Type<'a>, usize)> {
        let takes_floats = row.takes(intrinsics::Kind::Float);
        let mut types = given.iter().filter_map(|&ty| self.promoted(ty)).map(|ty| match self.dtype(ty) {
            _ if is_single => Type::number(F32),
            Some(dtype) if takes_floats && !dtype.is_float() => Type::number(F64),
            _ => ty,
        });
        Some(match row.returns? {
            Returns::Nothing => (VOID, 0),
            Returns::Position => (Type::number(self.index_type), 0),
            Returns::Count => (Type::number(I32), 0),
            Returns::Fixed(dtype) => (Type::number(dtype), 0),
            Returns::Common => {
                (types.next().and_then(|first| types.try_fold(first, |a, b| self.common(a, b)))?, usize::MAX)
            }
            Returns::First if takes_floats => (types.next()?, 1),
            Returns::First => (*given.first()?, 0),
            _ => return None,
        })
    }

    pub(super) fn call_intrinsic(
        &mut self,
        intrinsic: Intrinsic<'a>,
        arguments: Vec<Node<'a>>,
        span: Span,
    ) -> Result<Node<'a>> {
        let Intrinsic { name, row, parameters, result, .. } = intrinsic;
        let values = arguments.into_iter().zip(parameters).map(|(argument, ty)| self.initialise(argument, ty));
        let mut values = values.collect::<Result<Vec<_>>>()?;
        values.extend(signatures::axis(name).map(|axis| Node::integer(axis as i128, super::INT, span)));
        let path =
            if name == "round" { format!("{}round_away", crate::to_ssa::DIALECTS) } else { signatures::path(row) };
        Ok(Node::value(Kind::Intrinsic(path, values), result, span))
    }

    /// The functions that take a type, a string or an array, and so have no overloads.
    pub(super) fn special_form(
        &mut self,
        overloads: &Overloads<'a>,
        arguments: &[Node<'a>],
        span: Span,
    ) -> Result<Option<Node<'a>>> {
        let intrinsic = |name, values, ty| Node::value(Kind::Intrinsic(format!("wave_gpu.{name}"), values), ty, span);
        let (name, index_type) = (overloads.name, Type::number(self.index_type));
        Ok(Some(match (name, arguments, overloads.arguments.as_deref()) {
            _ if !overloads.has_intrinsic => return Ok(None),
            ("printf", [format, rest @ ..], _) => self.printf(format, rest, span)?,
            ("assert", [test], _) => Node::value(Kind::Assert(self.truth(test.clone())?.at(test.span)), VOID, span),
            ("fence", [scope], _) if matches!(*scope.kind, Kind::Text(_)) => intrinsic(name, vec![scope.clone()], VOID),
            ("len", [array], _) if let Form::Array(_, Length::Known(length)) = array.ty.form => {
                Node::integer(length.into(), index_type, span)
            }
            ("len", [pointer], _) => {
                let element = self.dereference(pointer.clone(), span)?;
                let shape = self.shape(element.ty, span)?;
                let sizes = [shape.unit, shape.size].map(|bytes| Node::integer(bytes.into(), super::INT, span));
                intrinsic("_elements_left", [&[self.address(element)], &sizes[..]].concat(), index_type)
            }
            ("bitcast" | "bit_cast", [value], Some(&[Argument::Type(to)])) if self.dtype(to).is_some() => {
                intrinsic("bitcast", vec![self.read(value.clone())?, Node::value(Kind::TypeName, to, span)], to.plain())
            }
            (_, [pointer, index, rest @ ..], _)
                if signatures::of(name).is_some_and(|row| {
                    row.returns == Some(Returns::Element) && row.required_count() == arguments.len()
                }) =>
            {
                let add = ("+", super::Operator::Arithmetic(BinaryOp::Add));
                let element =
                    self.binary(add, pointer.clone(), index.clone()).and_then(|it| self.dereference(it, span))?;
                if element.ty.cv & CONST != 0 || self.dtype(element.ty).is_none_or(|dtype| dtype == DType::Bool) {
                    refuse!(span, "an atomic cannot change a `{}`", self.spell(element.ty));
                }
                let ty = element.ty.plain();
                let mut values = vec![self.address(element), Node::value(Kind::TypeName, ty, span), path(name, span)];
                for value in rest {
                    values.push(self.initialise(value.clone(), ty)?);
                }
                intrinsic("_through", values, ty)
            }
            _ => return Ok(None),
        }))
    }
}
