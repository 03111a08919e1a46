//! What the other languages need, and `library/dialects.py` cannot say.

use wave_isa::{Capabilities, DType, Op};

use super::Lowering::Rust;
use super::numbers::required_dtype;
use super::signature::{Intrinsic, rows};
use crate::syntax::{BinaryOp, CompareOp};
use crate::to_ssa::compound::{each_element, views};
use crate::to_ssa::iteration::text;
use crate::to_ssa::place::referent;
use crate::to_ssa::pointer::Target;
use crate::to_ssa::value::{Form, Unit, Value};
use crate::to_ssa::view::View;
use crate::to_ssa::{Checker, Flow, script};

pub(super) static ALL: &[Intrinsic] = rows! {
    [Wave] _with_length(array, axis, length) => Rust(|c, a| c.with_length(&a[0], &a[1], &a[2]));
    [Wave] _is_known(x) => Rust(|c, a| Ok(c.boolean(c.precedes(&a[0], 0)).into()));
    [Wave] _step_by(items, step) => Rust(|c, a| {
        let Some([start, stop, Value::Int(1)]) = a[0].parts(Form::Range) else {
            bail!("kernels take `step_by` only directly after a range")
        };
        let moves = c.compare(CompareOp::Greater, &a[1], &Value::Int(0))?;
        c.require(moves, &[text("the step of a range must not be zero")])?;
        Ok(Value::group(Form::Range, vec![start.clone(), stop.clone(), a[1].clone()]))
    });
    [Wave] _is_float(x) => Rust(|c, a| c.require_number(&a[0]).map(|()| c.boolean(a[0].is_float()).into()));
    [Wave] _is_literal(x) => Rust(|c, a| Ok(c.boolean(a[0].as_float().is_some()).into()));
    [Wave] _checks() => Rust(|c, _| Ok(c.boolean(c.frame.rules.checks_operands).into()));
    [Wave] _is_backward() => Rust(|c, _| Ok(c.boolean(c.derivatives.is_some()).into()));
    [Wave] _is_plain(x) => Rust(|c, a| Ok(c.boolean(a[0].is_plain_integer()).into()));
    [Wave] _plain(x) => Rust(|c, a| c.plain(a[0].clone()));
    [Wave] _like(model, x) => Rust(|c, a| c.convert_to(&a[1], c.mix(&a[..1]).operation()?).map(Value::from));
    [Wave] _promoted(x) => Rust(|c, a| c.promoted(&a[0]));
    // No index counts from the end. A `number` may be one, but a quotient is too seldom whole.
    [Wave] _index(x, is_quotient) => Rust(|c, a| match a[0] {
        Value::Int(..0) => c.alone(&a[0]).map(Value::from),
        _ if a[0].dtype() == Some(DType::F64) && c.known_integer(&a[1]) == Some(0) => {
            c.library(Unit::Dialects, "whole_index", &a[..1])
        }
        _ if a[0].is_float() => bail!("an index must be an integer, not {}", a[0].describe();
            "divide with `Math.floor(a / b)`, or convert with `i32(x)`"),
        _ => c.require_integer(&a[0]).map(|()| a[0].clone()),
    });
    // JavaScript's `/`. A quotient of literals that is whole can still size an array.
    [Wave] _divide(x, y) => Rust(|c, a| match (&a[0], &a[1]) {
        (&Value::Int(x), &Value::Int(y)) if x.checked_rem(y) == Some(0) => Ok(Value::Int(x / y)),
        (x, y) if x.is_integral() && y.is_integral() && x.dtype().or(y.dtype()).is_some() => {
            let x = c.convert(x, DType::F64)?;
            c.binary(BinaryOp::Divide, &x.into(), y)
        }
        (x, y) => c.require_number(x).and(c.require_number(y)).and_then(|()| c.binary(BinaryOp::Divide, x, y)),
    });
    // JavaScript's `**`. A power of integers is a float unless it is sure to be whole and to fit in 64 bits.
    [Wave] _power(x, y) => Rust(|c, a| {
        let is_big = |side: &Value| {
            side.is_integral() && !side.is_plain_integer() && side.dtype().is_some_and(|dtype| dtype.size() == 8)
        };
        let stays_whole = match (&a[0], c.known_integer(&a[1])) {
            (&Value::Int(base), Some(exponent @ 0..)) => (base.abs() as f64).powf(exponent as f64) < 2f64.powi(63),
            (_, exponent) => matches!(exponent, Some(0..=2)),
        };
        let base = match a.iter().all(Value::is_integral) && !stays_whole && !a.iter().any(is_big) {
            true if a[1].dtype().is_none() && (a[0].dtype().is_none() || a[1].as_float() < Some(0.0)) => {
                c.float(&a[0])?
            }
            true => c.convert(&a[0], DType::F64)?.into(),
            false => a[0].clone(),
        };
        c.binary(BinaryOp::Power, &base, &a[1])
    });
    [Wave] _element_type(array) => Rust(|_, a| match View::of(&a[0]) {
        Some(view) => Ok(Value::DType(view.memory.element())),
        None => bail!("{} has no elements that can be changed", a[0].describe();
            "make an array with `privateArray(length, f32)`"),
    });
    [Wave] _table(rows, array_type) => Rust(|c, a| {
        let Value::ArrayType(element, rank) = &a[1] else { bail!("expected the type of an array") };
        let rows = each_element(&a[0], (*rank).into(), &mut |item| c.copied(item, element))?;
        c.compound_table(&rows, element, (*rank).into())
    });
    [Wave] _referent(x) => Rust(|_, a| match referent(&a[0]) {
        Some(memory) => Ok(memory.clone()),
        None => bail!("an atomic works on an element of an array, or on a field of one"),
    });
    [Wave] _object(*entries) => Rust(|c, a| c.object(&a[0].items()[0], &a[0].items()[1..]));
    [Wave] _property(x, name) => Rust(|c, a| c.text_of(&a[1..]).and_then(|name| c.property(&a[0], &name)));
    [Wave] _declared(x, annotation) => Rust(|c, a| c.declared(&a[0], &a[1]));
    [Wave] _assigned(x, container, name = None) => Rust(|c, a| c.assigned(&a[0], &a[1], &a[2]));
    [Wave] _frozen(x) => Rust(|_, a| Ok(script::frozen(&a[0])));
    [Wave] _operand(x) => Rust(|c, a| match a[0].layout() {
        Some(_) => Ok(a[0].clone()),
        None => c.promoted(&a[0]),
    });
    [Wave] _quotient(x, y) => Rust(|c, a| c.binary(BinaryOp::Quotient, &a[0], &a[1]));
    [Wave] _needs_wave_32() => Rust(|c, _| {
        c.kernel().capabilities |= Capabilities::WAVE_32;
        Ok(Value::None)
    });
    [Wave] _extern_shared(dtype) => Rust(|c, a| c.sized_at_launch(required_dtype(&a[0])?));
    [Wave] _global(name, dtype, count, initial) => Rust(|c, a| c.module_global(&a[0], required_dtype(&a[1])?, &a[2], &a[3]));
    [Wave] _memory(*values) => Rust(|_, _| bail!("`_memory` is an annotation"));
    [Wave] _variable(name, size, layout, values) => Rust(|c, a| c.new_variable(a));
    [Wave] _pointer(object) => Rust(|c, a| c.start_of(&a[0]));
    [Wave] _null() => Rust(|_, _| Ok(Target::Null.pointer()));
    [Wave] _moved(pointer, count, step: Integer = Int(1)) => Rust(|c, a| c.moved(&a[0], &a[1], &a[2]));
    [Wave] _rescaled(pointer, from, to) => Rust(|c, a| c.rescaled(&a[0], &a[1], &a[2]));
    [Wave] _load(pointer, unit, layout, is_volatile, alignment) => Rust(|c, a| c.load_through(a));
    [Wave] _store(values, pointer, unit, layout, is_volatile, alignment) => Rust(|c, a| c.store_through(a));
    [Wave] _through(*arguments) => Rust(|c, a| c.call_through(a[0].items()));
    [Wave] _elements_left(pointer, unit, size) => Rust(|c, a| c.elements_left(&a[0], &a[1], &a[2]));
    [Wave] _is_null(pointer) => Rust(|c, a| c.is_null(&a[0]).map(Value::from));
    [Wave] _is_same(left, right) => Rust(|c, a| c.is_same(&a[0], &a[1]).map(Value::from));
    [Wave] _offset(pointer) => Rust(|c, a| c.offset_in_target(&a[0]));
    [Wave] _distance(left, right) => Rust(|c, a| c.distance(&a[0], &a[1]));
    [Wave] _custom_gradient(*call) => Rust(|c, a| c.custom_gradient(a[0].items()));
    [Wave] _fast_div(x, y) => Rust(|c, a| c.single(Op::FastDiv, a));
    [Wave] _fast_sin(x) => Rust(|c, a| c.single(Op::FastSin, a));
    [Wave] _fast_cos(x) => Rust(|c, a| c.single(Op::FastCos, a));
    [Wave] _fast_exp2(x) => Rust(|c, a| c.single(Op::FastExp2, a));
    [Wave] _fast_log2(x) => Rust(|c, a| c.single(Op::FastLog2, a));
    [Wave] _fast_tanh(x) => Rust(|c, a| c.single(Op::FastTanh, a));
};

impl Checker<'_> {
    /// A number that is ready for JavaScript's arithmetic, in which no integer of up to 32 bits wraps.
    fn promoted(&mut self, value: &Value) -> Flow<Value> {
        if value.is_integral() { self.int(value) } else { self.require_number(value).map(|()| value.clone()) }
    }

    /// An array, once an axis is seen to be as long as its Rust type says.
    fn with_length(&mut self, array: &Value, axis: &Value, length: &Value) -> Flow<Value> {
        let axis = self.known_integer(axis).and_then(|axis| views(array).first()?.axes.get(axis as usize).cloned());
        let Some(extent) = axis.map(|axis| axis.extent) else { return Ok(array.clone()) };
        if let Some((found, wanted)) = self.known_integer(&extent).zip(self.known_integer(length))
            && found != wanted
        {
            bail!("this type has a length of {wanted}, and the array has {found}");
        }
        let fits = self.compare(CompareOp::Equal, &extent, length)?;
        let message = [text("this type has a length of "), length.clone(), text(", and the array has "), extent];
        self.require(fits, &message).map(|()| array.clone())
    }
}
