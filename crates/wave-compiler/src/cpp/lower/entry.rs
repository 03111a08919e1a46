//! Kernels: their settings, and what a launch passes for each type of parameter.

use std::sync::Arc;

use super::Lowering;
use super::place::assembled;
use crate::construct::{Builder, definition};
use crate::cpp::Result;
use crate::cpp::sema::{CONST, Form, FunctionId, Kernel, Length, Type};
use crate::syntax::{Expr, Function, Span};
use crate::{Class, Constant, Record};

impl<'a> Lowering<'_, 'a> {
    pub(super) fn kernel(&mut self, kernel: &Kernel) -> Result<()> {
        let (body, span) = self.body(kernel.function)?;
        if self.unit.functions[kernel.function].result.form != Form::Void {
            refuse!(span, "a kernel must return `void`"; "write results to an array");
        }
        let declared = self.unit.functions[kernel.function].parameters.clone();
        let (annotations, mut inner) = self.apart(span, |this| {
            let mut annotations = Vec::new();
            for ((parameter, &local), slot) in
                declared.iter().zip(&body.parameters).zip(this.parameter_slots(&body.parameters))
            {
                let (at, ty, mut leaves) = (slot.span, parameter.ty.referee(), Vec::new());
                if parameter.ty.is_reference() && ty.cv & CONST == 0 {
                    refuse!(at, "a kernel cannot take a reference"; "use a pointer");
                }
                annotations.push(Some(at.literal(this.argument(ty, parameter.axes.max(1), slot, &mut leaves)?)));
                let mut value = assembled(ty, leaves, at);
                if parameter.ty.is_reference() {
                    value = this.pointed_to("this argument", ty, Some(value), at)?;
                }
                this.receive(local, value)?;
            }
            this.statements(&body.statements).map(|()| annotations)
        })?;
        if inner.reaches.masks {
            let body = inner.code.since(0);
            inner.code.discard(span.routine("warp_start", []));
            inner.code.append(body);
        }
        let (function, settings) =
            (inner.code.finish(&kernel.name, self.source, span), self.settings(kernel.function)?);
        self.items.push(definition(&format!("kernel {}", self.items.len()), function, annotations, Some(settings)));
        Ok(())
    }

    /// The annotation of an argument. The values of its leaves are added to a list.
    fn argument(&mut self, ty: Type<'a>, axes: u8, given: Expr, leaves: &mut Vec<Expr>) -> Result<Constant> {
        let span = given.span;
        if self.unit.shape(ty, span)?.leaves > wave_isa::limits::PARAMS as u64 {
            refuse!(span, "more than {} numbers are in this argument", wave_isa::limits::PARAMS; "pass a pointer");
        }
        Ok(match ty.form {
            _ if let Some(dtype) = self.unit.dtype(ty) => {
                leaves.push(given);
                Constant::DType(dtype)
            }
            Form::Pointer(to) => {
                // Rows of structs are taken as any pointer to structs is.
                let innermost = std::iter::successors(Some(*to), |ty| ty.element()).last().unwrap_or(*to);
                let (axes, mut array, mut row) = (if innermost.class().is_some() { 1 } else { axes }, given, *to);
                for axis in 1..axes {
                    let Form::Array(&element, Length::Known(length)) = row.form else { break };
                    array = span.intrinsic("_with_length", [array, span.int(axis.into()), span.int(length.into())]);
                    row = element;
                }
                leaves.push(span.intrinsic("_pointer", [array]));
                self.array_annotation(*to, axes, span)?
            }
            Form::Array(element, Length::Known(length)) => {
                let items = (0..length as usize)
                    .map(|position| self.argument(*element, 1, given.clone().member(position), leaves));
                Constant::Tuple(items.collect::<Result<_>>()?)
            }
            Form::Class(class) if !self.unit.classes[class].is_union => {
                let (mut fields, mut annotations) = (Vec::new(), Vec::new());
                for field in &self.unit.layout(class, span)?.fields {
                    if self.unit.shape(field.ty, span)?.leaves > 0 {
                        annotations.push(self.argument(field.ty, 1, given.clone().member(fields.len()), leaves)?);
                        fields.push(if field.name.is_empty() { fields.len().to_string() } else { field.name.into() });
                    }
                }
                let (name, ancestors, defaults, methods) =
                    (self.unit.classes[class].name.into(), vec![], vec![], vec![]);
                Constant::Record(Arc::new(Record {
                    name,
                    class: Class::NamedTuple,
                    ancestors,
                    fields,
                    annotations,
                    defaults,
                    methods,
                }))
            }
            _ => refuse!(span, "kernels do not support an argument of type `{}`", self.unit.spell(ty)),
        })
    }

    /// An array of the numbers that an object is made of, or any array if those are of several types.
    fn array_annotation(&mut self, to: Type<'a>, axes: u8, span: Span) -> Result<Constant> {
        if matches!(to.form, Form::Function(..)) {
            refuse!(span, "kernels do not support a function as an argument"; "make it a template argument");
        }
        let shape = (to.form != Form::Void).then(|| self.unit.shape(to, span)).transpose()?;
        Ok(match shape.and_then(|shape| shape.element.filter(|_| !shape.has_union)) {
            Some(dtype) => Constant::ArrayType(dtype.into(), axes),
            None => Constant::Builtin("wave_gpu._memory".into()),
        })
    }

    fn settings(&mut self, function: FunctionId) -> Result<Vec<(String, Function)>> {
        let (scope, mut all) = (self.unit.functions[function].scope, Vec::new());
        for (name, position) in self.unit.functions[function].settings.clone() {
            let (span, mut values) = (self.unit.tokens.get(position).span, Vec::new());
            let (name, most) = if name == "__launch_bounds__" { ("threads", 1) } else { (name, usize::MAX) };
            for node in self.unit.reading(position - 1, scope, |unit| unit.arguments())?.into_iter().take(most) {
                values.push(span.int(self.unit.integer_constant(node)?));
            }
            let value = if values.len() == 1 { values.remove(0) } else { span.tuple(values) };
            all.push((name.into(), Builder::<()>::default().finish_with(name, self.source, value)));
        }
        Ok(all)
    }
}
