//! Object types and object literals.

use std::rc::Rc;
use std::sync::Arc;

use oxc_ast::ast;

use super::{Type, TypeScript, place};
use crate::construct::{Result, fail};
use crate::syntax::{Argument, Expr, ExprKind, Span};
use crate::{Class, Constant, Record, limits};

/// An object type.
pub(super) struct Object {
    pub record: Arc<Record>,
    properties: Vec<(String, Type)>,
}

fn sorted(names: &[String]) -> Vec<String> {
    let mut names = names.to_vec();
    names.sort_unstable();
    names
}

impl TypeScript {
    /// A type may name a later one, so those that fail are tried again for as long as any other succeeds.
    pub(super) fn define_types(&mut self, mut pending: Vec<&ast::Declaration>) -> Result<()> {
        for round in 1.. {
            let (count, mut first_error) = (pending.len(), None);
            pending.retain(|ty| self.define_type(ty).map_err(|error| _ = first_error.get_or_insert(error)).is_err());
            match first_error {
                Some(error) if pending.len() == count || round == limits::CALL_DEPTH => return Err(error),
                Some(_) => {}
                None => break,
            }
        }
        Ok(())
    }

    fn define_type(&mut self, declaration: &ast::Declaration) -> Result<()> {
        let (id, ty) = match declaration {
            ast::Declaration::TSTypeAliasDeclaration(alias) => match &alias.type_annotation {
                ast::TSType::TSTypeLiteral(literal) => {
                    (&alias.id, self.object_type(&alias.id.name, Vec::new(), &literal.members, place(&alias.id))?)
                }
                other => (&alias.id, self.written_type(other)?),
            },
            ast::Declaration::TSInterfaceDeclaration(interface) => {
                let mut inherited = Vec::new();
                for base in &interface.extends {
                    let Some(Type::Object(base)) = self.aliases.get(&base.type_name.to_string()) else {
                        fail!(self, place(base), "an interface can extend only an object type of this file")
                    };
                    inherited.extend(base.properties.iter().cloned());
                }
                let id = &interface.id;
                (id, self.object_type(&id.name, inherited, &interface.body.body, place(id))?)
            }
            _ => unreachable!("only these declare types"),
        };
        if self.aliases.contains_key(&*id.name) {
            fail!(self, place(id), "`{}` is defined twice", id.name);
        }
        if let Type::Object(object) = &ty {
            self.orders.entry(sorted(&object.record.fields)).or_insert_with(|| object.record.fields.clone());
        }
        self.aliases.insert(id.name.to_string(), ty);
        Ok(())
    }

    pub(super) fn key(&self, key: &ast::PropertyKey, is_computed: bool) -> Result<String> {
        match key {
            ast::PropertyKey::StaticIdentifier(name) if !is_computed => Ok(name.name.to_string()),
            _ => fail!(self, place(key), "a property needs a plain name"),
        }
    }

    pub(super) fn object_type(
        &self,
        name: &str,
        mut properties: Vec<(String, Type)>,
        members: &[ast::TSSignature],
        at: Span,
    ) -> Result<Type> {
        for member in members.iter().take(limits::FIELDS + 1) {
            let ast::TSSignature::TSPropertySignature(property) = member else {
                fail!(self, place(member), "an object type holds only properties"; "write a method as a function")
            };
            let name = self.key(&property.key, property.computed)?;
            let ty = self.declared(&property.type_annotation)?;
            let Some(ty) = ty.filter(|ty| !property.optional && !matches!(ty, Type::Tuple(_) | Type::Void)) else {
                fail!(
                    self,
                    place(member),
                    "`{name}` must be a number, a vector, an object or an array, and not optional"
                )
            };
            properties.retain(|inherited| inherited.0 != name);
            properties.push((name, ty));
        }
        let (fields, annotations) = properties.iter().map(|(name, ty)| (name.clone(), ty.constant())).unzip();
        let record = Arc::new(Record::plain(name, Class::Object, fields, annotations));
        if record.is_too_large() {
            fail!(self, at, "a type may have at most {} properties, counting those inside them", limits::FIELDS);
        }
        Ok(Type::Object(Rc::new(Object { record, properties })))
    }

    /// A literal. Those with the same properties have them in the same order, so that they can meet after a branch.
    pub(super) fn object(&mut self, object: &ast::ObjectExpression) -> Result<Expr> {
        let (at, mut names, mut values) = (place(object), Vec::new(), Vec::new());
        for property in &object.properties {
            let (name, value) = match property {
                ast::ObjectPropertyKind::SpreadProperty(spread) => (None, &spread.argument),
                ast::ObjectPropertyKind::ObjectProperty(named) => {
                    (Some(self.key(&named.key, named.computed)?), &named.value)
                }
            };
            // What is spread is copied at once, before a later value can change it.
            let value = self.expression(value)?;
            let value =
                if name.is_some() { value } else { value.span.intrinsic("_object", [at.none(), at.none(), value]) };
            values.push((value, self.code.mark()));
            names.push(name);
        }
        let model = names.iter().cloned().collect::<Option<Vec<_>>>().map_or(Constant::None, |names| {
            let mut names = sorted(&names);
            names.dedup();
            let fields = self.orders.get(&names).cloned().unwrap_or(names);
            Constant::Record(Arc::new(Record::plain("object", Class::Object, fields, Vec::new())))
        });
        let mut entries = vec![at.literal(model)];
        for (name, value) in names.into_iter().zip(self.code.keep_all(values)) {
            entries.extend([name.map_or(at.none(), |name| at.text(&name)), value]);
        }
        Ok(at.intrinsic("_object", entries))
    }

    /// A value where an object or a vector is declared. A literal is made in that type.
    pub(super) fn as_object(&mut self, mut value: Expr, ty: &Type) -> Expr {
        let at = value.span;
        match &mut value.kind {
            ExprKind::Call(callee, entries) if is_object_maker(callee) => {
                entries[0] = Argument::Positional(at.literal(ty.constant()));
                let Type::Object(object) = ty else { return value };
                for entry in entries[1..].chunks_mut(2) {
                    if let [Argument::Positional(name), Argument::Positional(inner)] = entry
                        && let ExprKind::Literal(Constant::Str(name)) = &name.kind
                        && let Some((_, ty @ (Type::Tensor(..) | Type::Object(_)))) =
                            object.properties.iter().find(|property| *property.0 == **name)
                    {
                        *inner = self.as_object(std::mem::replace(inner, at.none()), ty);
                    }
                }
                value
            }
            ExprKind::Conditional { then, otherwise, .. } => {
                for arm in [then, otherwise] {
                    **arm = self.as_object(std::mem::replace(&mut **arm, at.none()), ty);
                }
                value
            }
            _ => at.intrinsic("_declared", [value, at.literal(ty.constant())]),
        }
    }
}

fn is_object_maker(callee: &Expr) -> bool {
    matches!(&callee.kind, ExprKind::Literal(Constant::Builtin(path)) if &**path == "wave_gpu._object")
}
