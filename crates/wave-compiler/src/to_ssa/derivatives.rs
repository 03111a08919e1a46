//! Calls that have a derivative of their own: routines of the library, and helpers with a custom gradient.
//!
//! For a backward kernel, each leaves a [`Rule`], whose code is checked in a block that nothing holds.

use wave_ir::{Block, Exit, Value as Id};
use wave_isa::DType;

use super::call::Arguments;
use super::promote::at_least_32_bits;
use super::value::{Callee, Form, Memory, Scalar, Unit, Value};
use super::{Checker, Flow, library};
use crate::gradient::{Notes, Rule};

#[derive(Default)]
pub(super) struct Derivatives {
    pub notes: Notes,
    /// The block of the rule that is being checked. Nothing in it, or in a later one, is differentiated.
    open: Option<Block>,
}

fn has_numbers(value: &Value) -> bool {
    matches!(value.form(), Some(Form::Tuple(_) | Form::List(_) | Form::Struct(..) | Form::Tensor(..)))
}

impl Checker<'_> {
    fn is_differentiated(&self) -> bool {
        self.derivatives.as_ref().is_some_and(|it| it.open.is_none_or(|rule| self.builder.current() < rule))
    }

    /// The routine of `derivatives.py` that a call needs.
    pub(super) fn derivative_of(&self, callee: Callee) -> Option<Callee> {
        if !self.is_differentiated() || matches!(callee.unit, Unit::User | Unit::Dialects) {
            return None;
        }
        let name = &self.function(callee).ok()?.name;
        let stem = match callee.unit {
            Unit::Maths => ["_f32", "_f64", "_fast"].iter().find_map(|suffix| name.strip_suffix(suffix))?.to_owned(),
            Unit::Complex => format!("complex_{name}"),
            _ => name.clone(),
        };
        library::routine(Unit::Algebra, &format!("{stem}_gradient"))
    }

    pub(super) fn with_library_derivative(
        &mut self,
        routine: Callee,
        arguments: Vec<Value>,
        result: Value,
    ) -> Flow<Value> {
        let arguments = self.typed(&Value::tuple(arguments))?;
        if !self.may_vary(&arguments) {
            return Ok(result);
        }
        let result = self.typed(&result)?;
        self.with_rule(&arguments, &result, |this, seed| {
            let positional = [arguments.items(), &[result.clone(), seed]].concat();
            this.inline(routine, Arguments { positional, keywords: Vec::new() })
        })
    }

    /// Calls a helper, which is given with its arguments.
    pub(super) fn custom_gradient(&mut self, call: &[Value]) -> Flow<Value> {
        let [helper, given @ ..] = call else { bail!("expected a helper") };
        let pair = self.invoke(helper, Arguments { positional: given.into(), keywords: Vec::new() })?;
        let Some([result, backward]) = pair.as_tuple().filter(|pair| pair.last().is_some_and(Value::is_function))
        else {
            bail!("a helper with a custom gradient returns its result and a function, not {}", pair.describe();
                "write `return y, lambda dy: dx`")
        };
        let result = self.typed(result)?;
        if !self.is_differentiated() {
            return Ok(result);
        }
        let arguments = self.typed(&Value::tuple(given.into()))?;
        if let Some(other) = hider_of_floats(&arguments) {
            bail!("a custom gradient is given only to numbers, and not to {}", other.describe();
                "pass the helper the numbers that it reads");
        }
        self.with_rule(&arguments, &result, |this, seed| {
            let found = this.invoke(backward, Arguments { positional: vec![seed], keywords: Vec::new() })?;
            Ok(if given.len() == 1 { Value::tuple(vec![found]) } else { found })
        })
    }

    /// Gives each plain float that is not a literal the default type, and so a register.
    fn typed(&mut self, value: &Value) -> Flow<Value> {
        match value {
            Value::Weak(_) => self.convert(value, self.frame.rules.default_float).map(Value::from),
            _ if has_numbers(value) => {
                Ok(value.with_items(value.items().iter().map(|item| self.typed(item)).collect::<Flow<_>>()?))
            }
            _ => Ok(value.clone()),
        }
    }

    fn may_vary(&self, value: &Value) -> bool {
        match *value {
            Value::Scalar(scalar) => scalar.dtype.is_float() && self.bits(scalar).is_none(),
            _ => has_numbers(value) && value.items().iter().any(|item| self.may_vary(item)),
        }
    }

    /// A copy of a result, whose gradient reaches the arguments through `backward` alone.
    fn with_rule(
        &mut self,
        arguments: &Value,
        result: &Value,
        backward: impl FnOnce(&mut Self, Value) -> Flow<Value>,
    ) -> Flow<Value> {
        let (origin, site) = (self.builder.origin, self.site);
        let (block, inputs) = self.nested(|this, block| {
            let seed = this.each_float(result, &mut |this, dtype, _| {
                let dtype = at_least_32_bits(dtype);
                Scalar::new(dtype, this.builder.add_param(block, dtype.register()))
            })?;
            let outer = this.derivatives.as_mut().and_then(|it| it.open.replace(block));
            let mut pairs = Vec::new();
            let done = backward(this, seed).and_then(|found| this.pair_up(arguments, &found, &mut pairs));
            this.derivatives.iter_mut().for_each(|it| it.open = outer);
            this.builder.set_exit(block, Exit::Yield(pairs.iter().map(|pair| pair[1]).collect()));
            done.map(|()| pairs.iter().map(|pair| pair[0]).collect())
        })?;
        let Some(inputs) = inputs else { bail!("this gradient never returns") };
        (self.builder.origin, self.site) = (origin, site);
        let (mut outputs, always) = (Vec::new(), self.builder.truth(true));
        let copy = self.each_float(result, &mut |this, dtype, id| {
            let copy = this.builder.select(always, id, id);
            outputs.push([id, copy]);
            Scalar::new(dtype, copy)
        })?;
        if let (Some(derivatives), Some(&[_, first])) = (&mut self.derivatives, outputs.first()) {
            derivatives.notes.rules.insert(first, Rule { inputs, outputs, block });
        }
        Ok(copy)
    }

    /// A value with each float replaced. A literal counts, since a custom gradient may give it a slope.
    fn each_float(&mut self, value: &Value, replace: &mut impl FnMut(&mut Self, DType, Id) -> Scalar) -> Flow<Value> {
        if has_numbers(value) {
            return Ok(
                value.with_items(value.items().iter().map(|it| self.each_float(it, replace)).collect::<Flow<_>>()?)
            );
        }
        if !value.is_float() {
            return Ok(value.clone());
        }
        let scalar = self.convert(value, value.dtype().unwrap_or(self.frame.rules.default_float))?;
        Ok(replace(self, scalar.dtype, scalar.id).into())
    }

    /// Adds each float of an argument, with its gradient.
    fn pair_up(&mut self, argument: &Value, gradient: &Value, pairs: &mut Vec<[Id; 2]>) -> Flow<()> {
        match *argument {
            _ if matches!(gradient, Value::None) || !self.may_vary(argument) => Ok(()),
            Value::Scalar(scalar) if gradient.is_number() => {
                pairs.push([scalar.id, self.convert(gradient, at_least_32_bits(scalar.dtype))?.id]);
                Ok(())
            }
            _ if has_numbers(gradient) && gradient.items().len() == argument.items().len() => {
                argument.items().iter().zip(gradient.items()).try_for_each(|(own, its)| self.pair_up(own, its, pairs))
            }
            _ => bail!("the gradient of {} cannot be {}", argument.describe(), gradient.describe();
                "return one for each argument, shaped like it, or `None`"),
        }
    }
}

/// A part of a value through which floats could reach a helper, and miss their gradient.
fn hider_of_floats(value: &Value) -> Option<&Value> {
    match value.form()? {
        _ if has_numbers(value) => value.items().iter().find_map(hider_of_floats),
        Form::View(Memory::Table { .. }) | Form::Random | Form::Range => None,
        Form::View(memory) if !memory.element().is_float() => None,
        _ => Some(value),
    }
}
