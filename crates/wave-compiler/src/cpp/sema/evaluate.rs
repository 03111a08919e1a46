//! Constant expressions: an interpreter of the typed tree.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Form, FunctionId, Kind, Node, Scalar, Statement, Storage, Type, Unit};
use crate::cpp::{Refusal, Result};
use crate::syntax::{BinaryOp, UnaryOp};

/// The numbers and pointers of an object, by their offsets. Those that it lacks are zero.
pub(in crate::cpp) type Contents = BTreeMap<u64, Scalar>;

/// An object of the evaluation, and an offset into it.
type Place = (usize, u64);

enum Stop {
    NotConstant,
    Refused(Box<Refusal>),
    Break,
    Continue,
    Return(Contents),
}

impl From<Box<Refusal>> for Stop {
    fn from(refusal: Box<Refusal>) -> Self {
        Self::Refused(refusal)
    }
}

type Flow<T> = std::result::Result<T, Stop>;

fn known<T>(value: Option<T>) -> Flow<T> {
    value.ok_or(Stop::NotConstant)
}

struct Evaluation<'u, 'a> {
    unit: &'u mut Unit<'a>,
    /// Each object, and its size.
    objects: Vec<(Contents, u64)>,
    locals: FxHashMap<usize, usize>,
    statics: FxHashMap<usize, usize>,
    depth: usize,
}

impl<'a> Unit<'a> {
    /// A value, if it is a constant that points to no object.
    pub fn constant(&mut self, node: &Node<'a>) -> Result<Option<Contents>> {
        let (locals, statics) = Default::default();
        match (Evaluation { unit: self, objects: Vec::new(), locals, statics, depth: 0 }).value(node) {
            Ok(contents) => {
                Ok(Some(contents).filter(|it| !it.values().any(|part| matches!(part, Scalar::Pointer(..)))))
            }
            Err(Stop::Refused(refusal)) => Err(refusal),
            Err(_) => Ok(None),
        }
    }

    pub fn required_constant(&mut self, node: &Node<'a>) -> Result<Scalar> {
        match self.constant(node)? {
            Some(contents) if !node.ty.is_aggregate() => Ok(self.first_of(&contents, node.ty)),
            _ => refuse!(node.span, "this must be known at compile time"),
        }
    }

    pub fn integer_constant(&mut self, node: Node<'a>) -> Result<i128> {
        let node = self.as_built_in(node)?;
        match self.required_constant(&node)? {
            Scalar::Integer(value) => Ok(value),
            _ => refuse!(node.span, "expected an integer, not `{}`", self.spell(node.ty)),
        }
    }

    fn first_of(&self, contents: &Contents, ty: Type) -> Scalar {
        contents.get(&0).copied().unwrap_or(Scalar::zero(self.dtype(ty)))
    }
}

impl<'a> Evaluation<'_, 'a> {
    fn nested<T>(&mut self, node: &Node, work: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.unit.spend(1, node.span)?;
        known((self.depth < crate::limits::EXPRESSION_DEPTH).then_some(()))?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn size(&mut self, ty: Type<'a>, node: &Node) -> Flow<u64> {
        let shape = self.unit.shape(ty, node.span)?;
        self.unit.spend(shape.leaves.min(1 << 20) as usize / 4, node.span)?;
        known((!shape.has_union).then_some(shape.size))
    }

    fn new_object(&mut self, contents: Contents, node: &Node<'a>) -> Flow<usize> {
        let size = self.size(node.ty, node)?;
        self.objects.push((contents, size));
        Ok(self.objects.len() - 1)
    }

    fn read(&mut self, (object, offset): Place, node: &Node<'a>) -> Flow<Contents> {
        let end = offset + self.size(node.ty, node)?;
        let (contents, _) = known(self.objects.get(object).filter(|object| end <= object.1))?;
        Ok(contents.range(offset..end).map(|(at, part)| (at - offset, *part)).collect())
    }

    fn write(&mut self, place @ (object, offset): Place, value: Contents, node: &Node<'a>) -> Flow<Place> {
        for at in self.read(place, node)?.into_keys() {
            self.objects[object].0.remove(&(offset + at));
        }
        self.objects[object].0.extend(value.into_iter().map(|(at, part)| (offset + at, part)));
        Ok(place)
    }

    fn scalar(&mut self, node: &Node<'a>) -> Flow<Scalar> {
        self.value(node).map(|contents| self.unit.first_of(&contents, node.ty))
    }

    fn discard(&mut self, node: &Node<'a>) -> Flow<()> {
        if node.is_value() { self.value(node).map(drop) } else { self.place(node).map(drop) }
    }

    fn place(&mut self, node: &Node<'a>) -> Flow<Place> {
        self.nested(node, |this| match &*node.kind {
            Kind::Local(local) => Ok((*known(this.locals.get(local))?, 0)),
            Kind::Static(id) if let Some(&object) = this.statics.get(id) => Ok((object, 0)),
            Kind::Static(id) if let Storage::Constant(contents) = &this.unit.statics[*id].storage => {
                let object = this.new_object(contents.clone(), node)?;
                this.statics.insert(*id, object);
                Ok((object, 0))
            }
            Kind::Text(bytes) => {
                let letters = bytes.iter().map(|byte| Scalar::Integer(byte.cast_signed().into()));
                Ok((this.new_object((0..).zip(letters).collect(), node)?, 0))
            }
            Kind::Temporary(value) => this.value(value).and_then(|contents| Ok((this.new_object(contents, node)?, 0))),
            Kind::Part(whole, offset) => this.place(whole).map(|(object, start)| (object, start + offset)),
            Kind::Dereference(pointer) if let Scalar::Pointer(object, offset) = this.scalar(pointer)? => {
                Ok((object, known(u32::try_from(offset).ok())?.into()))
            }
            Kind::Assign(target, value) => {
                let (value, place) = (this.value(value)?, this.place(target)?);
                this.write(place, value, target)
            }
            Kind::Update { target, op, operand, .. } => this.update(target, *op, operand).map(|(place, _)| place),
            Kind::Conditional(test, then, otherwise) => {
                this.scalar(test).and_then(|test| this.place(if test.is_true() { then } else { otherwise }))
            }
            Kind::Comma(left, right) => this.discard(left).and_then(|()| this.place(right)),
            _ => Err(Stop::NotConstant),
        })
    }

    /// Gives the target and its old value.
    fn update(&mut self, target: &Node<'a>, op: BinaryOp, operand: &Node<'a>) -> Flow<(Place, Scalar)> {
        let (right, place) = (self.scalar(operand)?, self.place(target)?);
        let old = self.read(place, target).map(|contents| self.unit.first_of(&contents, target.ty))?;
        let new = match self.unit.dtype(target.ty).zip(self.unit.dtype(operand.ty)) {
            Some((own, common)) => {
                known(old.converted(common).and_then(|it| it.combined(op, right, common)?.converted(own)))?
            }
            None => self.moved(old, op, right, target)?,
        };
        Ok((self.write(place, [(0, new)].into(), target)?, old))
    }

    fn moved(&mut self, pointer: Scalar, op: BinaryOp, count: Scalar, node: &Node<'a>) -> Flow<Scalar> {
        let (Scalar::Pointer(object, offset), Scalar::Integer(count)) = (pointer, count) else { return known(None) };
        let bytes = count * i128::from(self.size(known(node.ty.pointee())?, node)?);
        Ok(Scalar::Pointer(object, known(offset.checked_add(if op == BinaryOp::Add { bytes } else { -bytes }))?))
    }

    fn value(&mut self, node: &Node<'a>) -> Flow<Contents> {
        self.nested(node, |this| match &*node.kind {
            Kind::Read(object) => this.place(object).and_then(|place| this.read(place, object)),
            Kind::Conditional(test, then, otherwise) => {
                this.scalar(test).and_then(|test| this.value(if test.is_true() { then } else { otherwise }))
            }
            Kind::Comma(left, right) => this.discard(left).and_then(|()| this.value(right)),
            Kind::Convert(operand) if node.ty.form == Form::Void => this.discard(operand).map(|()| Contents::new()),
            Kind::Assert(test) => known(this.scalar(test)?.is_true().then(Contents::new)),
            Kind::Call(callee, arguments) if let Scalar::Function(function) = this.scalar(callee)? => {
                this.call(function, None, arguments)
            }
            Kind::Construct(constructor, arguments) => {
                let object = this.new_object(Contents::new(), node)?;
                this.call(*constructor, Some(object), arguments)?;
                this.read((object, 0), node)
            }
            Kind::Aggregate { parts, .. } => {
                let mut contents = this.size(node.ty, node).map(|_| Contents::new())?;
                for (offset, part) in parts {
                    contents.extend(this.value(part)?.into_iter().map(|(at, part)| (offset + at, part)));
                }
                Ok(contents)
            }
            _ => Ok([(0, this.operation(node)?)].into()),
        })
    }

    fn operation(&mut self, node: &Node<'a>) -> Flow<Scalar> {
        let (dtype, truth) = (self.unit.dtype(node.ty), |holds: bool| Scalar::Integer(holds.into()));
        Ok(match &*node.kind {
            Kind::Constant(value) => *value,
            Kind::Address(object) => {
                self.place(object).map(|(object, offset)| Scalar::Pointer(object, offset.into()))?
            }
            Kind::Convert(operand) => match (self.scalar(operand)?, dtype) {
                (number, Some(dtype)) => known(number.converted(dtype))?,
                (Scalar::Null, _) => Scalar::Null,
                (pointer, _) => known(
                    (node.ty.pointee().map(Type::plain) == operand.ty.pointee().map(Type::plain)).then_some(pointer),
                )?,
            },
            Kind::Unary(op, operand) => match (op, self.scalar(operand)?) {
                (UnaryOp::Not, value) => truth(!value.is_true()),
                (UnaryOp::Negate, Scalar::Float(bits)) => Scalar::Float(bits ^ (1 << 63)),
                (UnaryOp::Negate, Scalar::Integer(value)) => known(Scalar::Integer(-value).converted(known(dtype)?))?,
                (UnaryOp::Invert, Scalar::Integer(value)) => known(Scalar::Integer(!value).converted(known(dtype)?))?,
                (_, value) => value,
            },
            Kind::Binary(op, left, right) => match (self.scalar(left)?, self.scalar(right)?, dtype) {
                (a, b, Some(dtype)) => known(a.combined(*op, b, dtype))?,
                (pointer, count, None) => self.moved(pointer, *op, count, node)?,
            },
            Kind::Compare(op, left, right) => truth(known(self.scalar(left)?.compared(*op, self.scalar(right)?))?),
            Kind::Logical { is_and, left, right } => match self.scalar(left)? {
                decided if decided.is_true() != *is_and => decided,
                _ => self.scalar(right)?,
            },
            Kind::Update { target, op, operand, .. } => self.update(target, *op, operand)?.1,
            Kind::Intrinsic(path, arguments) if let Some(is_max) = super::builtins::is_greatest(path) => {
                let values = arguments.iter().map(|argument| match self.scalar(argument)? {
                    Scalar::Integer(value) => Ok(value),
                    _ => known(None),
                });
                let values = values.collect::<Flow<Vec<_>>>()?.into_iter();
                Scalar::Integer(known(if is_max { values.max() } else { values.min() })?)
            }
            _ => return known(None),
        })
    }

    fn call(&mut self, function: FunctionId, this: Option<usize>, arguments: &[Node<'a>]) -> Flow<Contents> {
        known(self.unit.functions[function].is_constexpr.then_some(()))?;
        let mut objects = Vec::new();
        if let Some(object) = this {
            self.objects.push(([(0, Scalar::Pointer(object, 0))].into(), 8));
            objects.push(self.objects.len() - 1);
        }
        let (is_reversed, first) = (self.unit.is_assignment(function), objects.len());
        for position in 0..arguments.len() {
            let argument = &arguments[if is_reversed { arguments.len() - 1 - position } else { position }];
            let object = self.value(argument).and_then(|contents| self.new_object(contents, argument))?;
            objects.insert(if is_reversed { first } else { objects.len() }, object);
        }
        let function = known(self.unit.definition(function)?)?;
        let body = known(self.unit.body(function)?)?;
        let outer = std::mem::replace(&mut self.locals, body.parameters.iter().copied().zip(objects).collect());
        let done = self.block(&body.statements);
        self.locals = outer;
        match done {
            Err(Stop::Return(result)) => Ok(result),
            done => done.map(|()| Contents::new()),
        }
    }

    fn block(&mut self, statements: &[Statement<'a>]) -> Flow<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement<'a>) -> Flow<()> {
        match statement {
            Statement::Evaluate(node) => self.discard(node),
            Statement::Declare(local, value) => {
                let object = self.value(value).and_then(|contents| self.new_object(contents, value))?;
                self.locals.insert(*local, object);
                Ok(())
            }
            Statement::Initialise(target, value) => {
                let (value, place) = (self.value(value)?, self.place(target)?);
                // An empty base has a size, and shares its bytes.
                if value.is_empty() { Ok(()) } else { self.write(place, value, target).map(drop) }
            }
            Statement::Block(statements) => self.block(statements),
            Statement::If(test, then, otherwise) => {
                let arm = if self.scalar(test)?.is_true() { then } else { otherwise };
                self.nested(test, |this| this.block(arm))
            }
            Statement::Loop { condition, tests_first, body, step } => {
                let mut skips_test = !tests_first;
                while std::mem::take(&mut skips_test) || self.scalar(condition)?.is_true() {
                    match self.nested(condition, |this| this.block(body)) {
                        Err(Stop::Break) => break,
                        Ok(()) | Err(Stop::Continue) => step.iter().try_for_each(|step| self.discard(step))?,
                        stop => return stop,
                    }
                }
                Ok(())
            }
            Statement::Switch(subject, cases) => {
                let value = self.scalar(subject)?;
                let fits = |label: &Node| matches!(*label.kind, Kind::Constant(label) if label == value);
                let chosen = cases.iter().position(|case| case.0.as_ref().is_some_and(fits));
                let first = chosen.or(cases.iter().position(|case| case.0.is_none())).unwrap_or(cases.len());
                match cases[first..].iter().try_for_each(|case| self.nested(subject, |this| this.block(&case.1))) {
                    Err(Stop::Break) => Ok(()),
                    done => done,
                }
            }
            Statement::Break(_) => Err(Stop::Break),
            Statement::Continue(_) => Err(Stop::Continue),
            Statement::Return(value, _) => {
                Err(Stop::Return(value.as_ref().map_or(Ok(Contents::new()), |value| self.value(value))?))
            }
        }
    }
}
