//! Names and calls: the file's own, WAVE's, C's and CUDA's.

use wave_isa::DType::{self, BF16, F16, F32, F64, I32, I64, U32, U64};

use super::types::{BOOL, Type, common, promoted};
use super::{Global, Operand, Parser};
use crate::Constant;
use crate::construct::{Result, fail, signatures, undefined};
use crate::intrinsics::{self, Kind, Returns};
use crate::syntax::{BinaryOp, Expr, ExprKind, Span, StatementKind};

enum Meaning {
    Intrinsic(&'static str),
    Routine(&'static str),
    /// An operator that is rounded on its own, and never fused.
    Operator(BinaryOp),
    Convert,
    Bits,
}

/// CUDA's functions whose types are fixed: their parameters, their result and their meaning.
fn fixed(name: &str) -> Option<(&'static [DType], DType, Meaning)> {
    use Meaning::*;
    Some(match name {
        "__popc" => (&[U32], I32, Intrinsic("popcount")),
        "__popcll" => (&[U64], I32, Intrinsic("popcount")),
        "__clz" => (&[I32], I32, Intrinsic("clz")),
        "__clzll" => (&[I64], I32, Intrinsic("clz")),
        "__ffs" => (&[I32], I32, Intrinsic("ffs")),
        "__ffsll" => (&[I64], I32, Intrinsic("ffs")),
        "__brev" => (&[U32], U32, Intrinsic("brev")),
        "__brevll" => (&[U64], U64, Intrinsic("brev")),
        "__mulhi" => (&[I32, I32], I32, Intrinsic("mul_hi")),
        "__umulhi" => (&[U32, U32], U32, Intrinsic("mul_hi")),
        "__umul64hi" => (&[U64, U64], U64, Intrinsic("mul_hi")),
        "__float_as_int" => (&[F32], I32, Bits),
        "__float_as_uint" => (&[F32], U32, Bits),
        "__int_as_float" => (&[I32], F32, Bits),
        "__uint_as_float" => (&[U32], F32, Bits),
        "__double_as_longlong" => (&[F64], I64, Bits),
        "__longlong_as_double" => (&[I64], F64, Bits),
        "__half2float" => (&[F16], F32, Convert),
        "__float2half" | "__float2half_rn" => (&[F32], F16, Convert),
        "__bfloat162float" => (&[BF16], F32, Convert),
        "__float2bfloat16" | "__float2bfloat16_rn" => (&[F32], BF16, Convert),
        "__float2int_rn" => (&[F32], I32, Intrinsic("rint")),
        "__fadd_rn" => (&[F32, F32], F32, Operator(BinaryOp::Add)),
        "__fsub_rn" => (&[F32, F32], F32, Operator(BinaryOp::Subtract)),
        "__fmul_rn" => (&[F32, F32], F32, Operator(BinaryOp::Multiply)),
        "__fdiv_rn" | "__fdividef" => (&[F32, F32], F32, Operator(BinaryOp::Divide)),
        "__fmaf_rn" => (&[F32, F32, F32], F32, Intrinsic("fma")),
        "__saturatef" => (&[F32], F32, Routine("saturate")),
        "__ballot_sync" => (&[U32, I32], U32, Routine("warp_ballot")),
        "__any_sync" => (&[U32, I32], I32, Routine("warp_any")),
        "__all_sync" => (&[U32, I32], I32, Routine("warp_all")),
        "__activemask" => (&[], U32, Routine("warp_active")),
        "__syncthreads_count" => (&[I32], I32, Intrinsic("barrier_count")),
        "__syncthreads_or" => (&[I32], I32, Routine("barrier_any")),
        "__syncthreads_and" => (&[I32], I32, Routine("barrier_all")),
        _ => return None,
    })
}

fn constant(name: &str) -> Option<(Constant, DType)> {
    let limit = |dtype, is_greatest| {
        let (least, greatest) = crate::to_ssa::range_of(dtype).into_inner();
        (Constant::Int(if is_greatest { greatest } else { least }), dtype)
    };
    Some(match name {
        "warpSize" => (Constant::Int(32), I32),
        "INT_MAX" | "INT32_MAX" | "INT_MIN" | "INT32_MIN" => limit(I32, name.ends_with('X')),
        "LLONG_MAX" | "INT64_MAX" | "LLONG_MIN" | "INT64_MIN" => limit(I64, name.ends_with('X')),
        "UINT_MAX" | "UINT32_MAX" => limit(U32, true),
        "ULLONG_MAX" | "UINT64_MAX" | "SIZE_MAX" => limit(U64, true),
        "FLT_MAX" => (f64::from(f32::MAX).into(), F32),
        "FLT_MIN" => (f64::from(f32::MIN_POSITIVE).into(), F32),
        "FLT_EPSILON" => (f64::from(f32::EPSILON).into(), F32),
        "DBL_MAX" => (f64::MAX.into(), F64),
        "DBL_MIN" => (f64::MIN_POSITIVE.into(), F64),
        "DBL_EPSILON" => (f64::EPSILON.into(), F64),
        "INFINITY" => (f64::INFINITY.into(), F32),
        "NAN" => (Constant::Float(wave_isa::scalar::NAN.to_bits()), F32),
        "M_PI" => (std::f64::consts::PI.into(), F64),
        "M_E" => (std::f64::consts::E.into(), F64),
        "M_SQRT2" => (std::f64::consts::SQRT_2.into(), F64),
        "M_LN2" => (std::f64::consts::LN_2.into(), F64),
        _ => return None,
    })
}

/// The intrinsic that one of CUDA's atomics means, and its scope.
fn cuda_atomic(name: &str) -> Option<(String, &'static str)> {
    let (name, scope) = match name.strip_prefix("atomic")?.split_once('_') {
        None => (&name["atomic".len()..], "device"),
        Some((name, "block")) => (name, "workgroup"),
        Some((name, "system")) => (name, "system"),
        Some(_) => return None,
    };
    let name = match name {
        "Exch" => "exchange".into(),
        "Add" | "Sub" | "Min" | "Max" | "And" | "Or" | "Xor" | "CAS" | "Inc" | "Dec" => name.to_lowercase(),
        _ => return None,
    };
    Some((format!("atomic_{name}"), scope))
}

/// Whether this is one of CUDA's warp intrinsics that wait for the lanes of a mask.
pub(super) fn takes_mask(name: &str) -> bool {
    name == "__syncwarp" || name.starts_with("__") && name.ends_with("_sync")
}

fn number(value: Expr, dtype: DType) -> Operand {
    Operand::of(value.cast(dtype), Type::Number(dtype))
}

impl Parser<'_> {
    /// A variable, a constant or a call.
    pub(super) fn named(&mut self) -> Result<Operand> {
        let (start, is_rooted, mut words) = (self.peek().span, self.eat("::"), vec![self.name()?.text]);
        while self.eat("::") {
            words.push(self.name()?.text);
        }
        let span = self.since(start);
        let name = match words[..] {
            [name] if !is_rooted && let Some(variable) = self.code.lookup(name) => {
                return Ok(Operand { value: Expr { span, ..variable.value.clone() }, ..variable.clone() });
            }
            [name] if let Some(global) = self.globals.get(name) => return self.global(name, global.clone(), span),
            [.., "random", name] => format!("random.{name}"),
            [name] | ["std" | "wave", name] => name.into(),
            _ => fail!(self, span, "kernels do not know `{}`", words.join("::")),
        };
        let position = match &*name {
            "threadIdx" => "local_id",
            "blockIdx" => "workgroup_id",
            "blockDim" => "workgroup_size",
            "gridDim" => "grid_size",
            _ if let Some((value, dtype)) = constant(&name) => return Ok(number(span.literal(value), dtype)),
            _ => return self.call(&name, span),
        };
        self.expect(".")?;
        let Some(axis) = ["x", "y", "z"].into_iter().position(|axis| self.eat(axis)) else {
            return self.unexpected("`x`, `y` or `z`");
        };
        Ok(number(self.since(start).intrinsic(position, [span.int(axis as i128)]), U32))
    }

    /// The arguments of a call, whose opening parenthesis has been taken.
    pub(super) fn arguments(&mut self) -> Result<Vec<Operand>> {
        let mut arguments = self.list(")", |this| Ok((this.assignment()?, this.code.mark())))?;
        // The order of arguments is not specified, but each is evaluated as a whole.
        for (argument, mark) in arguments.iter_mut().rev() {
            if !argument.is_mutable {
                let value = std::mem::replace(&mut argument.value, Span::default().none());
                argument.value = self.code.keep(value, *mark);
            }
        }
        Ok(arguments.into_iter().map(|(argument, _)| argument).collect())
    }

    fn require_count(&self, name: &str, given: usize, wanted: usize, span: Span) -> Result<()> {
        if given != wanted {
            fail!(self, span, "`{name}` takes {wanted} arguments, but was given {given}");
        }
        Ok(())
    }

    fn counted<const N: usize>(&self, name: &str, arguments: Vec<Operand>, span: Span) -> Result<[Operand; N]> {
        self.require_count(name, arguments.len(), N, span)?;
        Ok(arguments.try_into().ok().expect("the count is right"))
    }

    fn global(&mut self, name: &str, global: Global, start: Span) -> Result<Operand> {
        match global {
            Global::Constant(ty) => Ok(Operand::of(self.code.global(name, start), ty)),
            Global::Function { inputs, output, .. } => {
                let (_, arguments) = (self.expect("(")?, self.arguments()?);
                let (span, mut values) = (self.since(start), Vec::new());
                self.require_count(name, arguments.len(), inputs.len(), span)?;
                for (argument, input) in arguments.into_iter().zip(inputs) {
                    let at = argument.value.span;
                    let is_element = argument.ty == input.ty && matches!(argument.value.kind, ExprKind::Index(..));
                    values.push(match input.is_reference {
                        true if input.is_const_reference && is_element => self.address(argument, at)?.value,
                        true if input.is_const_reference => {
                            at.tuple([at.tuple([self.convert(argument, input.ty)?]), at.int(0)])
                        }
                        true if argument.ty == input.ty && argument.is_mutable => self.address(argument, at)?.value,
                        true => fail!(self, at, "expected an element of type `{}` that can be changed", input.ty),
                        false => self.convert(argument, input.ty)?,
                    });
                }
                self.has_masks |= self.masked_functions.contains(name);
                Ok(Operand::of(span.call(self.code.global(name, start), values), output))
            }
            Global::Host(mut error) => {
                if error.place.is_some() {
                    error.callers.push(crate::Place::of(&self.source, start));
                }
                Err(error.at(&self.source, start))
            }
            Global::Alias(_) => fail!(self, start, "`{name}` is a type"),
        }
    }

    fn unknown<T>(&self, name: &str, span: Span) -> Result<T> {
        let own = self.code.visible_names().chain(self.globals.keys().copied());
        let cuda = ["threadIdx", "blockIdx", "blockDim", "gridDim", "__syncthreads", "atomicAdd", "__shfl_down_sync"];
        Err(undefined(name, own.chain(cuda).chain(signatures::names().map(|name| name as &str))).at(&self.source, span))
    }

    fn call(&mut self, name: &str, start: Span) -> Result<Operand> {
        if matches!(name, "bitcast" | "bit_cast") {
            let (_, ty, _, _) = (self.expect("<")?, self.type_name()?, self.expect(">")?, self.expect("(")?);
            let ([value], span) = (self.arguments().and_then(|all| self.counted(name, all, start))?, self.since(start));
            let Type::Number(dtype) = ty else { fail!(self, span, "`{name}` gives a number, not `{ty}`") };
            return Ok(number(span.intrinsic("bitcast", [self.number(value)?.0, span.dtype(dtype)]), dtype));
        }
        if !self.eat("(") {
            return self.unknown(name, start);
        }
        match name {
            "printf" => return self.printf(start),
            "fence"
                if self.ahead(1).text == ")"
                    && let Some(scope) = super::lexer::unquote(self.peek().text) =>
            {
                self.at += 2;
                return Ok(Operand::of(self.since(start).intrinsic(name, [start.text(&scope)]), Type::Void));
            }
            _ => {}
        }
        let (mut arguments, span) = (self.arguments()?, self.since(start));
        self.has_masks |= takes_mask(name);
        let effect = match (name, arguments.len()) {
            ("__syncthreads", 0) => span.intrinsic("barrier", []),
            ("__syncwarp", 0) => span.routine("warp_barrier", [span.int(u32::MAX.into()).cast(U32)]),
            ("__syncwarp", 1) => span.routine("warp_barrier", self.converted(arguments, [U32])?),
            ("__threadfence", 0) => span.intrinsic("fence", []),
            ("__threadfence_block", 0) => span.intrinsic("fence", [span.text("workgroup")]),
            ("__threadfence_system", 0) => span.intrinsic("fence", [span.text("system")]),
            ("assert", 1) => {
                let condition = self.convert(arguments.remove(0), BOOL)?;
                self.code.emit(span, StatementKind::Assert { condition, message: None });
                span.none()
            }
            ("__ldg", 1) => return self.element(arguments.remove(0), None, span),
            ("len", 1) => {
                let length = match arguments.remove(0) {
                    Operand { value, ty: Type::Array(..), .. } => span.builtin("builtins.len", [value]),
                    pointer => {
                        let (array, offset, _) = self.pointee(pointer)?;
                        span.binary(BinaryOp::Subtract, span.builtin("builtins.len", [array]), offset)
                    }
                };
                return Ok(number(length, self.index_type));
            }
            _ => return self.function_of_numbers(name, arguments, [start, span]),
        };
        Ok(Operand::of(effect, Type::Void))
    }

    fn converted(&self, arguments: Vec<Operand>, types: impl IntoIterator<Item = DType>) -> Result<Vec<Expr>> {
        arguments.into_iter().zip(types).map(|(argument, dtype)| self.convert(argument, Type::Number(dtype))).collect()
    }

    fn function_of_numbers(&mut self, name: &str, mut arguments: Vec<Operand>, spans: [Span; 2]) -> Result<Operand> {
        let [start, span] = spans;
        if let Some((inputs, output, meaning)) = fixed(name) {
            self.require_count(name, arguments.len(), inputs.len(), span)?;
            let mut values = self.converted(arguments, inputs.iter().copied())?;
            let value = match meaning {
                Meaning::Intrinsic(name) => span.intrinsic(name, values),
                Meaning::Routine(name) => span.routine(name, values),
                Meaning::Operator(op) => span.binary(op, values.remove(0).cast(F32), values.remove(0).cast(F32)),
                Meaning::Convert => values.remove(0),
                Meaning::Bits => span.intrinsic("bitcast", [values.remove(0), span.dtype(output)]),
            };
            return Ok(number(value, output));
        }
        if let Some((atomic, scope)) = cuda_atomic(name) {
            self.require_count(name, arguments.len(), 2 + usize::from(atomic == "atomic_cas"), span)?;
            let pointer = arguments.remove(0);
            return self.atomic(&atomic, pointer, arguments, scope, span);
        }
        if let Some(kind @ ("" | "_up" | "_down" | "_xor")) =
            name.strip_prefix("__shfl").and_then(|it| it.strip_suffix("_sync"))
        {
            if arguments.len() == 3 {
                arguments.push(number(span.int(32), I32));
            }
            let [mask, value, lane, width] = self.counted(name, arguments, span)?;
            let dtype = promoted(self.number(value.clone())?.1);
            let values = self.converted(vec![mask, value, lane, width], [U32, dtype, I32, I32])?;
            return Ok(number(span.routine(&format!("warp_shuffle{kind}"), values), dtype));
        }
        let plain = |name| {
            let found = signatures::of(match name {
                // `round` has the types of `rint`, and a routine of its own.
                "nearbyint" | "round" => "rint",
                "labs" | "llabs" => "abs",
                _ => name,
            });
            found.map(|intrinsic| (name, intrinsic))
        };
        // `sinf` and `__sinf` are `sin` for floats alone.
        let single = name.trim_start_matches("__").strip_suffix('f').and_then(plain);
        match (plain(name), single) {
            (Some((name, intrinsic)), _) => self.intrinsic(name, intrinsic, None, arguments, span),
            (_, Some((name, intrinsic))) if intrinsic.takes(Kind::Float) => {
                self.intrinsic(name, intrinsic, Some(F32), arguments, span)
            }
            _ => self.unknown(name, start),
        }
    }

    fn atomic(
        &mut self,
        name: &str,
        pointer: Operand,
        values: Vec<Operand>,
        scope: &str,
        span: Span,
    ) -> Result<Operand> {
        let (array, offset, element) = self.pointee(pointer)?;
        if element.is_const {
            fail!(self, span, "an atomic cannot change a `const` element");
        }
        let values = self.converted(values, std::iter::repeat(element.dtype))?;
        let value = if let Some(direction @ ("inc" | "dec")) = name.strip_prefix("atomic_") {
            // The routine's own accesses are not checked, so the first is made here.
            let place = [self.code.pin(array), self.code.pin(offset)];
            let seen = span.intrinsic("atomic_or", [&place[..], &[span.int(0), span.text(scope)]].concat());
            let rest = [seen, span.boolean(direction == "inc"), span.text(scope)];
            span.routine("atomic_cycle", [&place[..], &values, &rest].concat())
        } else {
            span.intrinsic(
                name,
                [array, offset].into_iter().chain(values).chain([span.text(scope)]).collect::<Vec<_>>(),
            )
        };
        Ok(number(value, element.dtype))
    }

    /// `forced` is the type that the function's name gives its arguments.
    fn intrinsic(
        &mut self,
        name: &str,
        intrinsic: &intrinsics::Intrinsic,
        forced: Option<DType>,
        mut arguments: Vec<Operand>,
        span: Span,
    ) -> Result<Operand> {
        if intrinsic.returns == Some(Returns::Element) {
            self.require_count(name, arguments.len(), intrinsic.required_count(), span)?;
            let (pointer, index) = (arguments.remove(0), arguments.remove(0));
            let pointer = self.offset(BinaryOp::Add, pointer, index, span)?;
            return self.atomic(name, pointer, arguments, "device", span);
        }
        let numbers = arguments.into_iter().map(|argument| self.number(argument)).collect::<Result<Vec<_>>>()?;
        let types = numbers.iter().map(|&(_, dtype)| promoted(dtype));
        let as_float = |dtype: DType| forced.unwrap_or(if dtype.is_float() { dtype } else { F64 });
        // The result, and how many of the arguments take its type.
        let (result, alike) = match (intrinsic.returns, intrinsic.takes(Kind::Float)) {
            (Some(Returns::Nothing), _) => (None, 0),
            (Some(Returns::Position), _) => (Some(self.index_type), 0),
            (Some(Returns::Count), _) => (Some(I32), 0),
            (Some(Returns::Fixed(dtype)), _) => (Some(dtype), 0),
            (Some(Returns::Common), false) => (types.reduce(common), usize::MAX),
            (Some(Returns::Common), true) => (types.map(as_float).reduce(common), usize::MAX),
            (Some(Returns::First), false) => (numbers.first().map(|number| number.1), 0),
            (Some(Returns::First), true) => (types.map(as_float).next(), 1),
            _ => fail!(self, span, "C++ kernels do not have `{name}`"),
        };
        let values = numbers.into_iter().enumerate().map(|(position, (value, _))| match result {
            Some(dtype) if position < alike => value.cast(dtype),
            _ => value,
        });
        let values = values.collect::<Vec<_>>();
        let value = if name == "round" {
            span.routine("round_away", values)
        } else {
            signatures::call(span, name, intrinsic, values)
        };
        Ok(match result {
            Some(dtype) => number(value, dtype),
            None => Operand::of(value, Type::Void),
        })
    }
}
