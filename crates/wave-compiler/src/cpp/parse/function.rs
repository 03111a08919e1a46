//! The heads and the bodies of functions.

use std::rc::Rc;

use super::{CONSTRUCTOR, CONVERSION, ItemKind, Specifiers};
use crate::cpp::Result;
use crate::cpp::sema::{Argument, Body, CONST, Field, Form, Found, Function, FunctionId, ItemId, Kind, Node, ScopeId};
use crate::cpp::sema::{ScopeKind, Statement, Type, Unit, VOID, VOLATILE};

impl<'a> Unit<'a> {
    pub fn function_head(&mut self, id: ItemId, scope: ScopeId, arguments: Rc<[Argument<'a>]>) -> Result<Function<'a>> {
        let item = self.items[id].clone();
        let home = self.outwards(scope).find(|&scope| self.scopes[scope].kind != ScopeKind::Template);
        let (class, is_lambda) = (home.and_then(|home| self.class_of(home)), item.kind == ItemKind::Lambda);
        let inside = self.new_scope(ScopeKind::Block, "", scope);
        self.reading(item.start, inside, |this| {
            let (mut specifiers, mut result) =
                if is_lambda { (Specifiers::default(), Type::AUTO) } else { this.result_type(id)? };
            this.cursor.at = item.parameters;
            let parameters = if this.peek().text == "(" { this.parameters()? } else { Vec::new() };
            let mut cv = if is_lambda { CONST } else { 0 };
            loop {
                this.attributes(&mut specifiers)?;
                match this.peek().text {
                    "const" => cv |= CONST,
                    "volatile" => cv |= VOLATILE,
                    "mutable" => cv = 0,
                    "noexcept" | "throw" if this.ahead(1) == "(" => this.cursor.at += 1,
                    "noexcept" | "constexpr" | "__device__" | "__host__" => {}
                    "&" | "&&" => {
                        refuse!(this.peek().span, "kernels do not support `&` after the parameters of a method")
                    }
                    "->" => {
                        result = (this.advance(), this.type_id()?).1;
                        continue;
                    }
                    _ => break,
                }
                this.skip();
            }
            let has_this = !item.is_friend && !specifiers.has("static");
            Ok(Function {
                item: id,
                scope,
                arguments,
                parameters: parameters.into(),
                result,
                this: class.filter(|_| has_this).map(|class| Type::of(Form::Class(class)).with(cv)),
                is_constexpr: is_lambda || specifiers.has("constexpr") || specifiers.has("consteval"),
                is_explicit: specifiers.has("explicit"),
                settings: specifiers.settings,
                body_at: this.cursor.at,
                definition: None,
                body: None,
            })
        })
    }

    /// What comes before a function's parameters.
    fn result_type(&mut self, item: ItemId) -> Result<(Specifiers<'a>, Type<'a>)> {
        let item = self.items[item].clone();
        let specifiers = self.specifiers_until(item.name_start)?;
        let result = match (item.name, specifiers.ty) {
            (CONVERSION, _) => self.reading(item.name_at + 1, self.cursor.scope, |this| {
                this.specifiers().and_then(|(_, base)| this.pointers(base))
            })?,
            (CONSTRUCTOR, _) => VOID,
            (_, Some(base)) => {
                self.cursor.at = item.declarator.unwrap_or(self.cursor.at);
                self.pointers(base)?
            }
            (_, None) => self.unexpected("a type")?,
        };
        // CUDA's words may follow a `*` too.
        if self.specifiers_until(item.name_start)?.ty.is_some() || self.cursor.at != item.name_start {
            return self.unexpected("the name of the function");
        }
        Ok((specifiers, result))
    }

    /// Whether a function that cannot be read may take so many arguments.
    pub fn may_take(&self, item: ItemId, count: usize) -> bool {
        let (mut at, mut required, mut most) = (self.items[item].parameters, 0, 0);
        while matches!(self.tokens.text(at), "(" | ",") && self.tokens.text(at + 1) != ")" {
            let mark = self.tokens.find_outside_angles(at + 1, &[",", "=", "..."]);
            required += usize::from(matches!(self.tokens.text(mark), "," | ")"));
            most = if self.tokens.text(mark) == "..." { count } else { most + 1 };
            at = self.tokens.find_outside_angles(mark, &[","]);
        }
        (required..=most).contains(&count)
    }

    pub fn function_body(&mut self, function: FunctionId) -> Result<Body<'a>> {
        let Function { item, this, parameters: declared, .. } = &self.functions[function];
        let (name_at, is_constructor) = (self.items[*item].name_at, self.items[*item].name == CONSTRUCTOR);
        let (this, declared, mut parameters, mut statements) = (*this, declared.clone(), Vec::new(), Vec::new());
        if let Some(object) = this {
            let (local, pointer) = self.new_local("this", self.pointer_to(object), self.tokens.get(name_at).span)?;
            self.frame.this = Some(self.read(pointer)?);
            parameters.push(local);
        }
        for parameter in declared.iter() {
            parameters.push(self.bind_parameter(parameter)?);
        }
        if let (Some(object), true) = (this, is_constructor) {
            statements = self.member_initialisers(object)?;
        }
        self.expect("{")?;
        statements.extend(self.statements()?);
        if self.functions[function].result == Type::AUTO {
            self.functions[function].result = VOID;
        }
        Ok(Body { parameters, statements, end: self.tokens.get(self.cursor.at - 1).span })
    }

    /// The statements that start a constructor. They follow the order of the members, whatever that of the list.
    fn member_initialisers(&mut self, ty: Type<'a>) -> Result<Vec<Statement<'a>>> {
        let (span, class) = (self.peek().span, ty.class().expect("a constructor is in a class"));
        let object = self.this_object(Some(class), span)?.expect("and has `this`");
        // Each member that is named, as the fields that lead to it, and where its arguments are.
        let mut named: Vec<(Vec<Field>, usize)> = Vec::new();
        while self.eat(if named.is_empty() { ":" } else { "," }) {
            let (start, word) = (self.peek().span, self.peek().text);
            let path = match self.path_to(class, &|field| field.name == word, start)? {
                Some(path) => (self.advance(), Some(path)).1,
                None => match self.name()? {
                    Found::Type(own) if own.form == ty.form => Some(vec![Field::new("", ty)]),
                    Found::Type(base) => {
                        self.path_to(class, &|field| field.is_base && field.ty.form == base.form, start)?
                    }
                    _ => None,
                },
            };
            let Some(path) = path else { refuse!(self.since(start), "this is not a member or a base") };
            named.push((path, self.cursor.at));
            self.skip();
        }
        let is_delegating = matches!(&named[..], [(path, _)] if path[0].ty.form == ty.form);
        let (layout, mut statements) = (self.layout(class, span)?, Vec::new());
        for field in if is_delegating { &named[0].0 } else { &layout.fields } {
            let is_it = |other: &Field| (other.offset, other.name, other.ty) == (field.offset, field.name, field.ty);
            let mut own = named.iter().filter(|(path, _)| is_it(&path[0])).peekable();
            let is_passed_over = self.classes[class].is_union && (!named.is_empty() || field.initialiser.is_none());
            if own.peek().is_none() && !is_passed_over {
                let value = self.default_field(class, field, false, span)?;
                if !matches!(&*value.kind, Kind::Aggregate { parts, is_zeroed: false } if parts.is_empty()) {
                    statements.push(Statement::Initialise(self.part(object.clone(), field, span), value));
                }
            }
            for (path, arguments) in own {
                let target = path.iter().fold(object.clone(), |object: Node, field| self.part(object, field, span));
                let (_, value) = self.reading(*arguments, self.cursor.scope, |this| {
                    this.frame.operators = 0;
                    this.initialiser(path[path.len() - 1].ty, this.peek().span)
                })?;
                statements.push(Statement::Initialise(target, value));
            }
        }
        Ok(statements)
    }
}
