//! Calls of helpers, of intrinsics, and of the methods of numbers and slices.

use wave_isa::DType;

use super::items::{Global, Instance};
use super::members::Call;
use super::tokens::{place, whole};
use super::types::{Access, Kind, Type};
use super::written::brackets_of;
use super::{Rust, Typed, name_of};
use crate::construct::{Result, fail, signatures, undefined};
use crate::intrinsics::{self, Intrinsic, Returns};
use crate::syntax::{BinaryOp, Expr, ExprKind, Span, UnaryOp};

/// The methods that are intrinsics under another name.
const RENAMED: [(&str, &str); 17] = [
    ("ln", "log"),
    ("ln_1p", "log1p"),
    ("exp_m1", "expm1"),
    ("powf", "pow"),
    ("mul_add", "fma"),
    ("round_ties_even", "rint"),
    ("clamp", "clip"),
    ("to_degrees", "degrees"),
    ("to_radians", "radians"),
    ("is_nan", "isnan"),
    ("is_infinite", "isinf"),
    ("is_finite", "isfinite"),
    ("is_sign_negative", "signbit"),
    ("count_ones", "popcount"),
    ("leading_zeros", "clz"),
    ("div_ceil", "cdiv"),
    ("signum", "sign"),
];

pub(super) fn renamed(method: &str) -> &str {
    RENAMED.iter().find(|names| names.0 == method).map_or(method, |names| names.1)
}

/// The integer type as wide as a float, or the unsigned twin of an integer type.
fn unsigned(kind: Kind) -> Kind {
    let Kind::Number(dtype) = kind else { return kind };
    Kind::Number([DType::U8, DType::U16, DType::U32, DType::U64][dtype.size().ilog2() as usize])
}

type NumberMember<Front> = fn(&mut Front, Type, &str, Vec<Typed>, Span) -> Result<Typed>;

fn values(arguments: Vec<Typed>) -> Vec<Expr> {
    arguments.into_iter().map(|argument| argument.value).collect()
}

impl Rust<'_> {
    fn counted<const N: usize>(&self, name: &str, arguments: Vec<Typed>, at: Span) -> Result<[Typed; N]> {
        let given = arguments.len();
        let Ok(arguments) = arguments.try_into() else {
            fail!(self, at, "`{name}` takes {N} arguments, counting any receiver, but was given {given}")
        };
        Ok(arguments)
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall, at: Span) -> Result<Typed> {
        let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = &*call.func else {
            fail!(self, place(&call.func), "kernels can call a function only by its name");
        };
        let words: Vec<_> = path.segments.iter().map(|segment| name_of(&segment.ident)).collect();
        let segments: Vec<_> = path.segments.iter().collect();
        let generics = segments.last().and_then(|last| brackets_of(last));
        let written =
            |this: &mut Self, name| Ok(Call { name, brackets: generics, arguments: this.operands(&call.args)?, at });
        let name = match &words[..] {
            [name] if self.code.lookup(name).is_some() => fail!(self, whole(path), "`{name}` is not a function"),
            [name] if let Some((full, Global::Code(code))) = self.global(name) => {
                return written(self, name)
                    .and_then(|call| self.call_function(Instance::of_global(&full, code), &call, Some(at)));
            }
            [name] if let Some(ty) = self.named_type(segments[0], true)? => {
                return written(self, name).and_then(|call| self.tuple_struct(ty, call.arguments, at));
            }
            [.., _, name] if let Some(ty) = self.named_type(segments[segments.len() - 2], true)? => {
                return written(self, name).and_then(|call| self.associated_call(ty, &call));
            }
            [.., owner, name] if owner == "Default" && name == "default" && call.args.is_empty() => {
                let ty = self.infer(at, Kind::Unknown);
                return self.default_of(ty, at);
            }
            [owner, name]
                if let Some((_, Global::Trait(_))) = self.global(owner)
                    && !call.args.is_empty() =>
            {
                let call = written(self, name)?;
                let ty = self.types.referent(call.arguments[0].ty);
                let Some(result) = self.call_trait(owner, ty, &call)? else {
                    fail!(self, whole(path), "`{}` has no `{owner}::{name}`", self.types.describe(ty))
                };
                return Ok(result);
            }
            [.., module, name] if module == "mem" && name == "swap" => {
                return written(self, name).and_then(|call| self.swap(call));
            }
            [.., module, name] if module == "random" => format!("random.{name}"),
            [name] => name.clone(),
            [first, .., name] if ["wave", "wave_sdk", "wave_gpu", "wg"].contains(&&**first) => name.clone(),
            _ => fail!(self, whole(path), "kernels do not know `{}`", words.join("::")),
        };
        match (&*name, generics, signatures::of(&name)) {
            ("shared" | "private" | "bitcast", ..) => self.generic_call(&name, generics, call, at),
            (_, Some(generics), _) => fail!(self, whole(generics), "`{name}` takes no generic arguments"),
            (_, _, Some(atomic)) if atomic.returns == Some(Returns::Element) => self.atomic(atomic, call, at),
            ("fence", ..) => {
                let scope = call.args.iter().map(|scope| self.scope(scope)).collect::<Result<Vec<_>>>()?;
                Ok(Typed { value: at.intrinsic("fence", scope), ty: self.types.unit() })
            }
            (_, _, intrinsic) => {
                let arguments = self.operands(&call.args)?;
                match (self.vector_function(&name, &arguments, at)?, intrinsic) {
                    (Some(result), _) => Ok(result),
                    (_, Some(intrinsic)) => self.intrinsic(&name, intrinsic, arguments, at),
                    _ => {
                        let built_in = signatures::names().chain(intrinsics::on_vectors().map(|it| it.name));
                        let known = self.globals.keys().map(String::as_str).chain(built_in.map(|name| name as &str));
                        Err(undefined(&name, known).at(&self.source, whole(path)))
                    }
                }
            }
        }
    }

    /// `std::mem::swap`.
    fn swap(&mut self, Call { name, arguments, at, .. }: Call) -> Result<Typed> {
        let [a, b] = self.counted(name, arguments, at)?;
        self.require(
            &a,
            matches!(self.types.kind(a.ty), Kind::Reference(_)),
            "`&mut` to a number, a vector or a struct",
        )?;
        self.unify(a.ty, b.ty, b.value.span)?;
        let [a, b] = [a, b].map(|side| at.expr(ExprKind::Dereference(self.code.pin(side.value).into())));
        self.code.assign(at.tuple([a.clone(), b.clone()]), at.tuple([b, a]));
        Ok(self.unit(at))
    }

    fn scope(&self, scope: &syn::Expr) -> Result<Expr> {
        match scope {
            syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(name), .. }) => Ok(place(scope).text(&name.value())),
            _ => fail!(self, place(scope), "expected a scope, such as \"workgroup\""),
        }
    }

    fn generic_call(
        &mut self,
        name: &str,
        generics: Option<&syn::AngleBracketedGenericArguments>,
        call: &syn::ExprCall,
        at: Span,
    ) -> Result<Typed> {
        let example = if name == "bitcast" { "bitcast::<u32>(x)".into() } else { format!("{name}::<[f32; 256]>()") };
        let Some([syn::GenericArgument::Type(written)]) =
            generics.map(|generics| generics.args.iter().collect::<Vec<_>>()).as_deref().and_then(|all| match *all {
                [only] => Some([only]),
                _ => None,
            })
        else {
            fail!(self, at, "`{name}` needs one type"; "write `{example}`");
        };
        let (ty, mut arguments) = (self.written_type(written)?, values(self.operands(&call.args)?));
        match (name, self.types.kind(ty), arguments.len()) {
            ("bitcast", Kind::Number(_) | Kind::Usize, 1) => {
                arguments.push(self.types.spell_number(ty, at));
                Ok(Typed { value: at.intrinsic(name, arguments), ty })
            }
            ("shared" | "private", Kind::Array(element, Access::Owned), 0) => {
                let (mut shape, mut inner) = (Vec::new(), written);
                while let syn::Type::Array(array) = inner {
                    shape.push(self.index(&array.len)?);
                    inner = &array.elem;
                }
                let (leaf, rank) = self.types.leaf(ty);
                if shape.len() != rank {
                    fail!(self, whole(written), "each axis needs a length"; "write `{example}`");
                }
                let array = at.intrinsic(name, [at.tuple(shape), self.spell(leaf, at)?]);
                Ok(self.typed(array, Kind::Array(element, Access::Mutable)))
            }
            _ => fail!(self, at, "`{name}` cannot be called like this"; "write `{example}`"),
        }
    }

    fn atomic(&mut self, atomic: &Intrinsic, call: &syn::ExprCall, at: Span) -> Result<Typed> {
        let given: Vec<_> = call.args.iter().collect();
        let first = given.first().map(|first| self.place(first)).transpose()?;
        // A reference stands for both the array and the index.
        let is_reference =
            first.as_ref().is_some_and(|first| matches!(self.types.kind(first.typed.ty), Kind::Reference(_)));
        let (name, count) = (atomic.name, atomic.required_count() - usize::from(is_reference));
        let Some(first) = first.filter(|_| (count..=count + 1).contains(&given.len())) else {
            fail!(self, at, "`{name}` takes {count} arguments, but was given {}", given.len();
                "they start with the array and the index, or with `&mut` to an element");
        };
        let (ty, mut arguments) = if is_reference {
            let parts = [at.intrinsic("_referent", [first.typed.value]), at.tuple([])];
            (self.types.referent(first.typed.ty), parts.map(|part| (part, self.code.mark())).into())
        } else {
            let (array, element, is_mutable) = self.as_array(first)?;
            self.require_mutable(is_mutable, array.span)?;
            let array = (array, self.code.mark());
            let index = match given[1] {
                tuple @ syn::Expr::Tuple(_) => self.expression(tuple)?.value,
                index => self.index(index)?,
            };
            (self.types.leaf(element).0, vec![array, (index, self.code.mark())])
        };
        if self.types.is_users(ty) {
            fail!(self, at, "an atomic works on a number or a vector"; "name a field, as in `{name}(&mut a[i].mass, x)`");
        }
        for operand in &given[2 - usize::from(is_reference)..count] {
            arguments.push((self.expect(operand, ty)?, self.code.mark()));
        }
        let mut arguments = self.code.keep_all(arguments);
        arguments.extend(given.get(count).map(|scope| self.scope(scope)).transpose()?);
        Ok(Typed { value: at.intrinsic(name, arguments), ty })
    }

    /// The one type of some numbers.
    fn common(&mut self, numbers: &[Typed], are_floats: bool) -> Result<Type> {
        let ty = numbers.first().map_or_else(|| self.types.unit(), |first| first.ty);
        for number in numbers {
            self.unify(ty, number.ty, number.value.span)?;
            match are_floats {
                true => self.require(number, self.types.is_float(ty), "a float")?,
                false => self.require(number, self.types.is_scalar(ty), "a number")?,
            }
        }
        Ok(ty)
    }

    fn intrinsic(&mut self, name: &str, intrinsic: &Intrinsic, arguments: Vec<Typed>, at: Span) -> Result<Typed> {
        let are_floats = intrinsic.takes(intrinsics::Kind::Float);
        let ty = match intrinsic.returns {
            Some(Returns::Nothing) => self.types.unit(),
            Some(Returns::Position) => self.types.add(Kind::Usize),
            Some(Returns::Count) => self.types.number(DType::U32),
            Some(Returns::Fixed(dtype)) => self.types.number(dtype),
            Some(Returns::Common) => self.common(&arguments, are_floats)?,
            Some(Returns::First) => self.common(&arguments[..arguments.len().min(1)], are_floats)?,
            Some(pair @ (Returns::TwoFloats | Returns::FloatAndExponent)) => {
                let float = self.common(&arguments, true)?;
                let second = if pair == Returns::TwoFloats { float } else { self.types.number(DType::I32) };
                self.types.add(Kind::Tuple(vec![float, second]))
            }
            Some(Returns::Element | Returns::Named | Returns::Array | Returns::Python) | None => {
                fail!(self, at, "Rust kernels do not have `{name}`")
            }
        };
        Ok(self.converted(signatures::call(at, name, intrinsic, values(arguments)), ty))
    }

    /// A call such as `Particle::new(x)`, `Vec3::splat(x)` or `f32::from_bits(x)`.
    pub(super) fn associated_call(&mut self, owner: Type, call: &Call) -> Result<Typed> {
        self.dispatch(owner, call, |this| this.built_in(owner, call, Self::number_function))
    }

    /// The member of a type that no `impl` gives it.
    fn built_in(&mut self, owner: Type, call: &Call, of_number: NumberMember<Self>) -> Result<Typed> {
        match (self.derived(owner, call)?, self.types.kind(owner), call.brackets) {
            (Some(result), ..) => Ok(result),
            (_, Kind::Tensor(..), _) => self.vector_member(owner, call),
            (_, Kind::Struct(..) | Kind::Enum(..), _) => {
                fail!(self, call.at, "`{}` has no function `{}`", self.types.describe(owner), call.name)
            }
            (.., Some(generics)) => fail!(self, whole(generics), "`{}` takes no generic arguments", call.name),
            _ => of_number(self, owner, call.name, call.arguments.clone(), call.at),
        }
    }

    fn number_function(&mut self, ty: Type, name: &str, arguments: Vec<Typed>, at: Span) -> Result<Typed> {
        match name {
            "from" | "from_f32" | "from_f64" => {
                let [number] = self.counted(name, arguments, at)?;
                if let Some(source) = name.strip_prefix("from_").and_then(DType::from_name) {
                    let source = self.types.number(source);
                    self.unify(source, number.ty, number.value.span)?;
                }
                self.require(&number, self.types.is_scalar(number.ty), "a number")?;
                Ok(self.converted(number.value, ty))
            }
            "from_bits" => {
                let ([bits], word) =
                    (self.counted(name, arguments, at)?, self.types.add(unsigned(self.types.kind(ty))));
                Ok(Typed {
                    value: at.intrinsic("bitcast", [self.coerce(bits, word)?, self.types.spell_number(ty, at)]),
                    ty,
                })
            }
            _ => {
                let Some(receiver) = arguments.first() else { fail!(self, at, "kernels do not know `{name}`") };
                self.unify(ty, receiver.ty, receiver.value.span)?;
                self.number_method(ty, name, arguments, at)
            }
        }
    }

    pub(super) fn method(&mut self, call: &syn::ExprMethodCall, at: Span) -> Result<Typed> {
        let (name, receiver) = (name_of(&call.method), self.followed(&call.receiver)?);
        let owner = receiver.typed.ty;
        if !matches!(self.types.kind(owner), Kind::Array(..)) || !["len", "is_empty", "fill", "swap"].contains(&&*name)
        {
            let is_changed = self.members_of(owner, &name, at)?.first().is_some_and(|first| first.takes_mutable_self());
            let Typed { value, ty } = if is_changed { self.borrow(receiver, true)? } else { receiver.typed };
            let (mark, mut arguments) = (self.code.mark(), self.operands(&call.args)?);
            arguments.insert(0, Typed { value: self.code.keep(value, mark), ty });
            let call = Call { name: &name, brackets: call.turbofish.as_ref(), arguments, at };
            return self.dispatch(owner, &call, |this| this.built_in(owner, &call, Self::number_method));
        }
        let (array, element, is_mutable) = self.as_array(receiver)?;
        let is_row = matches!(self.types.kind(element), Kind::Array(..));
        self.require_mutable(is_mutable || call.args.is_empty(), array.span)?;
        match (&*name, &call.args.iter().collect::<Vec<_>>()[..]) {
            ("len", []) => return Ok(self.typed(at.builtin("builtins.len", [array]), Kind::Usize)),
            ("is_empty", []) => return Ok(self.typed(at.routine("is_empty", [array]), Kind::Number(DType::Bool))),
            ("fill", [value]) if !is_row => {
                let array = self.code.pin(array);
                let value = self.expect(value, element)?;
                self.code.discard(at.routine("filled", [array, value]));
            }
            ("swap", [first, second]) if !is_row => {
                let array = self.code.pin(array);
                let mut element = |index| self.index(index).map(|index| at.index(array.clone(), self.code.pin(index)));
                let (a, b) = (element(first)?, element(second)?);
                self.code.assign(at.tuple([a.clone(), b.clone()]), at.tuple([b, a]));
            }
            _ => fail!(self, at, "`{name}` cannot be called like this"),
        }
        Ok(self.unit(at))
    }

    /// The first argument is the receiver.
    fn number_method(&mut self, ty: Type, name: &str, arguments: Vec<Typed>, at: Span) -> Result<Typed> {
        let (is_integer, is_float) = (self.types.is_integer(ty), self.types.is_float(ty));
        let wrapping = [("add", BinaryOp::Add), ("sub", BinaryOp::Subtract), ("mul", BinaryOp::Multiply)];
        let wrapping = wrapping.into_iter().find(|(word, _)| name.strip_prefix("wrapping_") == Some(word));
        let (value, ty) = match name {
            _ if is_integer && let Some((_, op)) = wrapping => {
                let [left, right] = self.counted(name, arguments, at)?;
                return self.arithmetic(op, left, right, at);
            }
            "wrapping_neg" if is_integer => {
                let [x] = self.counted(name, arguments, at)?;
                (at.unary(UnaryOp::Negate, x.value), ty)
            }
            "pow" | "wrapping_pow" | "wrapping_shl" | "wrapping_shr" | "rotate_left" | "rotate_right" if is_integer => {
                let ([x, count], u32) = (self.counted(name, arguments, at)?, self.types.number(DType::U32));
                let operands = [x.value, self.coerce(count, u32)?];
                (if name.ends_with("pow") { at.intrinsic("pow", operands) } else { at.routine(name, operands) }, ty)
            }
            "powi" if is_float => {
                let ([x, exponent], i32) = (self.counted(name, arguments, at)?, self.types.number(DType::I32));
                (at.routine("powi", [x.value, self.coerce(exponent, i32)?]), ty)
            }
            "rem_euclid" | "div_euclid" | "abs_diff" | "saturating_add" | "saturating_sub"
                if is_integer || is_float && name == "rem_euclid" =>
            {
                self.common(&arguments, false)?;
                let ty = if name == "abs_diff" { self.types.add(unsigned(self.types.kind(ty))) } else { ty };
                (at.routine(name, self.counted::<2>(name, arguments, at)?.map(|it| it.value)), ty)
            }
            "trailing_zeros" | "unsigned_abs" if is_integer => {
                let [x] = self.counted(name, arguments, at)?;
                match name {
                    "unsigned_abs" => (at.intrinsic("abs", [x.value]), self.types.add(unsigned(self.types.kind(ty)))),
                    _ => (at.routine(name, [x.value]), self.types.number(DType::U32)),
                }
            }
            "round" | "signum" | "fract" | "recip" if is_float => {
                let [x] = self.counted(name, arguments, at)?;
                (at.routine(if name == "round" { "round_away" } else { name }, [x.value]), ty)
            }
            "to_bits" if is_float => {
                let ([x], word) = (self.counted(name, arguments, at)?, self.types.add(unsigned(self.types.kind(ty))));
                if self.types.kind(ty) == Kind::Float {
                    fail!(self, x.value.span, "the type of this float must be known here"; "give it a suffix");
                }
                (at.intrinsic("bitcast", [x.value, self.types.spell_number(word, at)]), word)
            }
            "to_f32" | "to_f64" if is_float => {
                let [x] = self.counted(name, arguments, at)?;
                (x.value, self.types.number(if name == "to_f32" { DType::F32 } else { DType::F64 }))
            }
            _ => {
                let renamed = renamed(name);
                return match signatures::of(renamed) {
                    Some(intrinsic)
                        if (is_integer || is_float)
                            && matches!(
                                intrinsic.returns,
                                Some(Returns::Common | Returns::Count | Returns::Fixed(_))
                            ) =>
                    {
                        self.intrinsic(renamed, intrinsic, arguments, at)
                    }
                    _ => fail!(self, at, "in a kernel, `{}` has no method `{name}`", self.types.describe(ty)),
                };
            }
        };
        Ok(self.converted(value, ty))
    }
}
