//! Deducing template arguments, and ordering templates by how specialised they are.

use wave_isa::DType;

use super::{Argument, Category, Form, ItemId, Kind, Length, Node, Scalar, Type, Unit};
use crate::cpp::Result;
use crate::cpp::parse::ItemKind;

/// The argument of each parameter of a template, as far as it is known.
type Deduced<'a> = [Option<Argument<'a>>];

fn agrees<'a>(slot: &mut Option<Argument<'a>>, argument: Argument<'a>) -> bool {
    match (*slot.get_or_insert(argument), argument) {
        (Argument::Value(_, a), Argument::Value(_, b)) => a == b,
        (a, b) => a == b,
    }
}

impl<'a> Unit<'a> {
    pub(super) fn deduce_argument(
        &self,
        pattern: Argument<'a>,
        given: Argument<'a>,
        of: ItemId,
        all: &mut Deduced<'a>,
    ) -> bool {
        match (pattern, given) {
            (Argument::Unknown, _) => true,
            (Argument::Type(pattern), Argument::Type(given)) => self.deduce(pattern, given, of, all, true),
            (Argument::Type(Type { form: Form::Placeholder(own, at), .. }), _) if own == of => {
                agrees(&mut all[at], given)
            }
            _ => agrees(&mut Some(pattern), given),
        }
    }

    /// Unless it `is_exact`, qualifiers and bases are left for the conversion of the argument to judge.
    fn deduce(&self, pattern: Type<'a>, given: Type<'a>, of: ItemId, all: &mut Deduced<'a>, is_exact: bool) -> bool {
        match (pattern.form, given.form) {
            (Form::Placeholder(own, at), _) if own == of => {
                (!is_exact || pattern.cv & !given.cv == 0)
                    && agrees(&mut all[at], Argument::Type(Type { cv: given.cv & !pattern.cv, ..given }))
            }
            (Form::Array(element, length), Form::Array(other, known)) => {
                let as_argument = |length| match length {
                    Length::Known(length) => Argument::Value(Type::number(DType::U64), Scalar::Integer(length.into())),
                    Length::Placeholder(own, at) => Argument::Type(Type::of(Form::Placeholder(own, at))),
                    Length::Unknown => Argument::Type(super::VOID),
                };
                self.deduce_argument(as_argument(length), as_argument(known), of, all)
                    && self.deduce(element.with(pattern.cv), other.with(given.cv), of, all, is_exact)
            }
            _ if is_exact && pattern.cv != given.cv => false,
            (Form::Pointer(a), Form::Pointer(b)) => self.deduce(*a, *b, of, all, is_exact),
            (Form::Reference { to: a, is_rvalue }, Form::Reference { to: b, is_rvalue: other }) => {
                is_rvalue == other && self.deduce(*a, *b, of, all, true)
            }
            (Form::Function(result, parameters), Form::Function(other, others)) => {
                let mut pairs = parameters.iter().zip(others).chain([(result, other)]);
                parameters.len() == others.len() && pairs.all(|(a, b)| self.deduce(*a, *b, of, all, true))
            }
            (Form::Class(a), Form::Class(b)) if self.classes[a].is_pattern => {
                match (&self.classes[a].template, &self.classes[b].template) {
                    (Some((one, patterns)), Some((other, arguments))) if one == other => {
                        patterns.iter().zip(arguments.iter()).all(|(&a, &b)| self.deduce_argument(a, b, of, all))
                    }
                    _ => false,
                }
            }
            (a, b) => a == b,
        }
    }

    /// Deduces from one argument of a call. The first `explicit` parameters of the template were given.
    pub(super) fn deduce_from(
        &mut self,
        pattern: Type<'a>,
        argument: &Node<'a>,
        (of, explicit): (ItemId, usize),
        all: &mut Deduced<'a>,
    ) -> Result<bool> {
        let mut given = match &*argument.kind {
            _ if !self.depends(Argument::Type(pattern), &|own, at| own == of && at >= explicit) => return Ok(true),
            Kind::Functions(..) if let Ok(function) = self.read(argument.clone()) => function.ty,
            Kind::Functions(..) | Kind::List(_) => return Ok(true),
            _ => argument.ty,
        };
        let pattern = match pattern.form {
            Form::Reference { to, is_rvalue } => {
                let forwards = is_rvalue && to.cv == 0 && matches!(to.form, Form::Placeholder(..));
                if forwards && argument.category == Category::Lvalue {
                    given = self.reference_to(given, false);
                }
                *to
            }
            _ => {
                given = self.decayed(given).plain();
                pattern.plain()
            }
        };
        let mut choices = vec![given];
        if let Some(class) = given.pointee().unwrap_or(given).class().filter(|&class| self.members(class).is_ok()) {
            let bases = self.ancestors(class)?.into_iter().map(|(base, _)| Type::of(Form::Class(base)));
            choices.extend(bases.map(|base| if given.pointee().is_some() { self.pointer_to(base) } else { base }));
        }
        for given in choices {
            let mut trial = all.to_vec();
            if self.deduce(pattern, given, of, &mut trial, false) {
                all.copy_from_slice(&trial);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A declared type with its `auto`, if it has one, replaced as a value says.
    pub fn deduce_auto(&mut self, declared: Type<'a>, value: &Node<'a>) -> Result<Type<'a>> {
        if !self.is_dependent(Argument::Type(declared)) {
            return Ok(declared);
        }
        let mut deduced = [None];
        match (self.deduce_from(declared, value, (Type::AUTO_TEMPLATE, 0), &mut deduced)?, deduced) {
            (true, [Some(Argument::Type(ty))]) => Ok(self.without_auto(declared, ty)),
            _ => refuse!(value.span, "cannot deduce `{}` from `{}`", self.spell(declared), self.spell(value.ty)),
        }
    }

    fn without_auto(&self, declared: Type<'a>, deduced: Type<'a>) -> Type<'a> {
        let inner = match declared.form {
            Form::Pointer(to) => self.pointer_to(self.without_auto(*to, deduced)),
            Form::Reference { to, is_rvalue } => self.reference_to(self.without_auto(*to, deduced), is_rvalue),
            Form::Array(element, length) => self.array_of(self.without_auto(*element, deduced), length),
            _ => deduced,
        };
        inner.with(declared.cv)
    }

    /// Whether the second template takes all that the first does, and more.
    pub(super) fn is_more_specialised(&mut self, a: ItemId, b: ItemId) -> Result<bool> {
        Ok(self.is_covered(a, b)? && !self.is_covered(b, a)?)
    }

    fn is_covered(&mut self, narrow: ItemId, wide: ItemId) -> Result<bool> {
        let (given, template) = (self.template(narrow)?, self.template(wide)?);
        let is_function = self.items[wide].kind == ItemKind::Function;
        let mut deduced = vec![None; template.parameters.len()];
        Ok(template.pattern.iter().zip(&given.pattern).all(|(&pattern, &given)| match (pattern, given) {
            _ if is_function && !self.is_dependent(pattern) && !self.is_dependent(given) => true,
            (Argument::Type(p), Argument::Type(g)) if is_function => {
                let (bare, other) = (p.referee().plain(), g.referee().plain());
                // Of two references to a parameter, that with more qualifiers is the more specialised.
                let is_alike = p.is_reference() && g.is_reference() && matches!(other.form, Form::Placeholder(..));
                self.deduce(bare, other, wide, &mut deduced, true)
                    && !(is_alike && p.referee().cv & !g.referee().cv != 0)
            }
            _ => self.deduce_argument(pattern, given, wide, &mut deduced),
        }))
    }
}
