//! Which implicit conversions exist, and which of two is the better.

use std::cmp::Ordering;

use wave_isa::DType;

use super::overloads::Rules;
use super::{CONST, Category, Form, FunctionId, Kind, Length, Node, Scalar, Type, Unit};
use crate::cpp::Result;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    #[default]
    Exact,
    Promotion,
    Conversion,
}

/// How far a pointer goes when it becomes a `void*`, and when it becomes a `bool`. Any base is nearer.
const TO_VOID: u32 = 1 << 20;
const TO_BOOL: u32 = 1 << 21;

/// An implicit conversion sequence.
#[derive(Clone, Copy, Default)]
pub(super) struct Rank<'a> {
    /// A constructor or a conversion function, or for a list in braces `FunctionId::MAX`. The rest follows it.
    pub through: Option<FunctionId>,
    pub level: Level,
    /// Orders the conversions of one level: by bases passed, and then by qualifiers added.
    distance: (u32, u32),
    /// The reference that it binds.
    reference: Option<Type<'a>>,
}

impl<'a> Rank<'a> {
    fn at(level: Level, distance: (u32, u32)) -> Option<Self> {
        Some(Self { level, distance, ..Self::default() })
    }

    pub fn is_exact(&self) -> bool {
        self.through.is_none() && self.level == Level::Exact
    }

    /// `Less` if this one is the better.
    pub fn compare(&self, other: &Self) -> Ordering {
        if self.through != other.through {
            return self.through.is_some().cmp(&other.through.is_some());
        }
        let by_reference = match (self.reference.map(|it| it.form), other.reference.map(|it| it.form)) {
            (Some(Form::Reference { to: a, is_rvalue }), Some(Form::Reference { to: b, is_rvalue: other })) => {
                let by_qualifiers =
                    if a.form == b.form { a.cv.count_ones().cmp(&b.cv.count_ones()) } else { Ordering::Equal };
                other.cmp(&is_rvalue).then(by_qualifiers)
            }
            _ => Ordering::Equal,
        };
        (self.level, self.distance).cmp(&(other.level, other.distance)).then(by_reference)
    }
}

pub(super) fn is_null_constant(node: &Node) -> bool {
    let is_zero = matches!(*node.kind, Kind::Constant(Scalar::Integer(0)));
    node.ty.form == Form::Null || is_zero && matches!(node.ty.form, Form::Number { .. })
}

impl<'a> Unit<'a> {
    /// The conversion of an argument to a type, if there is one.
    pub(super) fn rank(&mut self, from: &Node<'a>, to: Type<'a>, allows_user: bool) -> Result<Option<Rank<'a>>> {
        self.nested(from.span, |this| match (to.form, &*from.kind) {
            (Form::Reference { to: referee, is_rvalue }, _) => {
                let rank = this.rank_binding(from, *referee, is_rvalue, allows_user)?;
                Ok(rank.map(|rank| Rank { reference: Some(to), ..rank }))
            }
            (_, Kind::List(items)) => this.rank_list(from, items, to, allows_user),
            (Form::Class(_), _) if let Some(steps) = this.distance_to_base(from.ty, to)? => {
                Ok(Rank::at(if steps == 0 { Level::Exact } else { Level::Conversion }, (steps, 0)))
            }
            _ if to.class().is_some() || from.ty.class().is_some() => match allows_user {
                true => Ok(this
                    .user_conversion(from, to, false)?
                    .map(|(function, rank)| Rank { through: Some(function), ..rank })),
                false => Ok(None),
            },
            _ => this.rank_standard(from, to),
        })
    }

    fn rank_binding(
        &mut self,
        from: &Node<'a>,
        to: Type<'a>,
        is_rvalue: bool,
        allows_user: bool,
    ) -> Result<Option<Rank<'a>>> {
        let takes_values = is_rvalue || to.cv == CONST;
        if let Some(steps) = self.distance_to_base(from.ty, to)? {
            let suits = if from.category == Category::Lvalue { !is_rvalue } else { takes_values };
            let rank = Rank::at(if steps == 0 { Level::Exact } else { Level::Conversion }, (steps, 0));
            return Ok(rank.filter(|_| suits && from.ty.cv & !to.cv == 0));
        }
        match from.ty.class() {
            _ if takes_values => self.rank(from, to.plain(), allows_user),
            Some(_) if allows_user => {
                let found = self.user_conversion(from, self.reference_to(to, false), false)?;
                Ok(found.map(|(function, rank)| Rank { through: Some(function), ..rank }))
            }
            _ => Ok(None),
        }
    }

    /// How an object binds to the `this` of a method. A temporary may, whatever the qualifiers.
    pub(super) fn rank_this(&mut self, object: &Node<'a>, this: Type<'a>) -> Result<Option<Rank<'a>>> {
        self.rank(&Node { category: Category::Lvalue, ..object.clone() }, self.reference_to(this, false), false)
    }

    fn rank_list(
        &mut self,
        list: &Node<'a>,
        items: &[Node<'a>],
        to: Type<'a>,
        allows_user: bool,
    ) -> Result<Option<Rank<'a>>> {
        let through = |function| Rank { through: Some(function), ..Rank::default() };
        Ok(match (to.form, items) {
            (Form::Class(_), [only]) if self.distance_to_base(only.ty, to)?.is_some() => self.rank(only, to, false)?,
            (Form::Class(_), _) if !allows_user => None,
            (Form::Class(class), _) if self.has_constructors(class)? => {
                self.refuse_list_constructors(class, list.span)?;
                let chosen = self.best_constructor(class, items, Rules::DIRECT, list.span)?;
                chosen.map(through).or(items.is_empty().then_some(through(FunctionId::MAX)))
            }
            (Form::Class(_) | Form::Array(_, Length::Known(_)), _) => match self.initialise(list.clone(), to) {
                Err(refusal) if refusal.is_ours() => return Err(refusal),
                made => made.ok().map(|_| through(FunctionId::MAX)),
            },
            (_, []) => Some(Rank::default()),
            (_, [only]) => self.rank(only, to, allows_user)?,
            _ => None,
        })
    }

    /// A standard conversion between types that are not classes.
    pub(super) fn rank_standard(&mut self, node: &Node<'a>, to: Type<'a>) -> Result<Option<Rank<'a>>> {
        let (from, to) = (self.decayed(node.ty).plain(), to.plain());
        Ok(match (from.form, to.form, &*node.kind) {
            (_, Form::Pointer(wanted), Kind::Functions(overloads, _)) => {
                self.only_function(overloads, Some(*wanted), node.span).ok().map(|_| Rank::default())
            }
            (Form::Untyped | Form::Void, ..) => None,
            _ if from == to => Some(Rank::default()),
            (_, Form::Number { dtype, .. }, _) if let Some(promoted) = self.promoted(from) => {
                let is_underlying = matches!(from.form, Form::Enum(id) if self.enums[id].promoted == to);
                let is_promotion =
                    promoted == to || is_underlying || (self.dtype(from), dtype) == (Some(DType::F32), DType::F64);
                // CUDA's halves are classes, whose conversion to `float` is the one that every version has.
                let is_widening = matches!(self.dtype(from), Some(DType::F16 | DType::BF16)) && dtype == DType::F32;
                let is_to_half = matches!(dtype, DType::F16 | DType::BF16);
                match is_promotion || is_widening {
                    true => Rank::at(Level::Promotion, (0, (promoted == to && !is_underlying).into())),
                    false => Rank::at(Level::Conversion, (is_to_half.into(), 0)),
                }
            }
            (_, Form::Pointer(_) | Form::Null, _) if is_null_constant(node) => Rank::at(Level::Conversion, (0, 0)),
            (Form::Pointer(_), Form::Number { dtype: DType::Bool, .. }, _) => Rank::at(Level::Conversion, (TO_BOOL, 0)),
            (Form::Pointer(a), Form::Pointer(b), _) if a.cv & !b.cv == 0 => {
                let added = (b.cv & !a.cv).count_ones();
                match (self.distance_to_base(*a, *b)?, a.pointee().zip(b.pointee())) {
                    (Some(steps), _) => {
                        Rank::at(if steps == 0 { Level::Exact } else { Level::Conversion }, (steps, added))
                    }
                    _ if b.form == Form::Void => Rank::at(Level::Conversion, (TO_VOID, added)),
                    (_, Some((c, d))) if b.cv & CONST != 0 && c.with(d.cv) == d => {
                        Rank::at(Level::Exact, (0, added + 1))
                    }
                    _ => None,
                }
            }
            _ => None,
        })
    }
}
