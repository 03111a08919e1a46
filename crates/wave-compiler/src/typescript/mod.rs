//! The TypeScript front end.
//!
//! A declared type converts what it is given, as an element of a typed array does. Other types are left to the type
//! checker, and the operators that differ from Python's are routines of `library/dialects.py`.

mod calls;
mod changes;
mod depth;
mod expression;
mod objects;
mod statement;

use std::rc::Rc;
use std::sync::Arc;

use oxc_allocator::Allocator;
use oxc_ast::ast;
use oxc_span::{GetSpan, SourceType};
use rustc_hash::FxHashMap;
use wave_isa::DType;

pub(crate) use self::changes::refuse_changed;
use self::objects::Object;
use crate::construct::{Builder, Result, definition, fail};
use crate::syntax::{Expr, Function, Item, ItemKind, Slot, Source, Span};
use crate::{CompileError, Constant, ElementType, Layout};

/// What an annotation says.
#[derive(Clone)]
enum Type {
    Number(DType),
    Tensor(Layout, DType),
    Object(Rc<Object>),
    Array { element: ElementType, rank: u8, is_readonly: bool },
    Tuple(Vec<Type>),
    Void,
}

impl Type {
    /// What names it to the type checker.
    fn constant(&self) -> Constant {
        match self {
            &Self::Number(dtype) => Constant::DType(dtype),
            &Self::Tensor(layout, part) => Constant::TensorType(layout, Some(part)),
            Self::Object(object) => Constant::Record(object.record.clone()),
            Self::Array { element, rank, .. } => Constant::ArrayType(element.clone(), *rank),
            Self::Tuple(items) => Constant::Tuple(items.iter().map(Self::constant).collect()),
            Self::Void => Constant::None,
        }
    }
}

#[derive(Clone)]
struct Variable {
    slot: Slot,
    declared: Option<Type>,
    is_const: bool,
}

#[derive(Clone)]
enum Global {
    Constant,
    Function(Vec<Option<Type>>),
    /// A name under `wave_gpu`, or with no name the whole of it.
    Import(String),
}

struct TypeScript {
    source: Arc<Source>,
    globals: FxHashMap<String, Global>,
    aliases: FxHashMap<String, Type>,
    /// The order in which each set of properties, here sorted, was first declared.
    orders: FxHashMap<Vec<String>, Vec<String>>,
    code: Builder<Variable>,
    returns: Option<Type>,
}

fn place(node: &impl GetSpan) -> Span {
    let oxc_span::Span { start, end, .. } = node.span();
    Span { start, end }
}

/// `threadId` as `thread_id`.
fn snake_case(name: &str) -> String {
    name.chars().fold(String::new(), |mut snake, letter| {
        snake.extend(letter.is_ascii_uppercase().then_some('_'));
        snake.push(letter.to_ascii_lowercase());
        snake
    })
}

/// The element type of `Float32Array` and its kin.
fn typed_array(name: &str) -> Option<DType> {
    let name = name.strip_suffix("Array")?.trim_start_matches("Big");
    DType::from_name(&name.replace("Float", "f").replace("Int", "i").replace("Uint", "u"))
        .filter(|it| it.name() != name)
}

pub(crate) fn parse_file(source: &Arc<Source>) -> Result<Vec<Item>> {
    depth::check(source)?;
    let allocator = Allocator::default();
    let parsed = oxc_parser::Parser::new(&allocator, &source.text, SourceType::ts().with_module(true)).parse();
    if let Some(error) = parsed.diagnostics.errors().next() {
        let span = error.labels.first().map(|label| Span { start: label.offset(), end: label.offset() + label.len() });
        return Err(CompileError::new(error.message.to_string()).at(source, span.unwrap_or_default()));
    }
    let comments = parsed.program.comments.iter().map(|comment| place(&comment.span));
    source.require_decoded_around(comments)?;
    let (globals, aliases, orders, code) = Default::default();
    TypeScript { source: source.clone(), globals, aliases, orders, code, returns: None }.file(&parsed.program)
}

impl TypeScript {
    fn file(&mut self, program: &ast::Program) -> Result<Vec<Item>> {
        let (mut declarations, mut types) = (Vec::new(), Vec::new());
        for statement in &program.body {
            let declaration = match statement {
                ast::Statement::ImportDeclaration(import) => {
                    self.import(import)?;
                    continue;
                }
                ast::Statement::EmptyStatement(_) | ast::Statement::ExportNamedDeclaration(_) => continue,
                ast::Statement::ExportDeclaration(export) => Some(&export.declaration),
                _ => statement.as_declaration(),
            };
            match declaration {
                Some(
                    ty @ (ast::Declaration::TSTypeAliasDeclaration(_) | ast::Declaration::TSInterfaceDeclaration(_)),
                ) => {
                    types.push(ty);
                }
                _ => declarations.push((place(statement), declaration)),
            }
        }
        self.define_types(types)?;
        declarations.iter().try_for_each(|&(at, declaration)| self.declare(declaration, at))?;
        let mut tags = self.tags(program);
        let mut items = Vec::new();
        for (at, declaration) in declarations {
            match declaration {
                Some(ast::Declaration::FunctionDeclaration(function)) => {
                    let settings = tags.remove(&at.start).map(|tag| self.settings(tag)).transpose()?;
                    items.push(self.function(function, settings)?);
                }
                Some(ast::Declaration::VariableDeclaration(constants)) => {
                    for constant in &constants.declarations {
                        items.push(self.constant(constant)?);
                    }
                }
                _ => {}
            }
        }
        match tags.into_values().min_by_key(|tag| tag.start) {
            Some(stray) => fail!(self, stray, "`@kernel` must be in the comment just before a function"),
            None => Ok(items),
        }
    }

    fn import(&mut self, import: &ast::ImportDeclaration) -> Result<()> {
        if !import.source.value.starts_with("wave-gpu") && !import.import_kind.is_type() {
            fail!(self, place(&import.source), "kernels can import only from \"wave-gpu/kernel\"");
        }
        for specifier in import.specifiers.iter().flatten() {
            let name = match specifier {
                ast::ImportDeclarationSpecifier::ImportSpecifier(named) => named.imported.name().to_string(),
                _ => String::new(),
            };
            self.define(specifier.local(), Global::Import(name))?;
        }
        Ok(())
    }

    fn define(&mut self, name: &ast::BindingIdentifier, global: Global) -> Result<()> {
        if self.globals.insert(name.name.to_string(), global).is_some() {
            fail!(self, place(name), "`{}` is defined twice", name.name);
        }
        Ok(())
    }

    fn declare(&mut self, declaration: Option<&ast::Declaration>, at: Span) -> Result<()> {
        match declaration {
            Some(ast::Declaration::FunctionDeclaration(function)) if let Some(name) = &function.id => {
                let inputs = function.params.items.iter().map(|input| self.declared(&input.type_annotation));
                let inputs = inputs.collect::<Result<_>>()?;
                self.define(name, Global::Function(inputs))
            }
            Some(ast::Declaration::VariableDeclaration(constants)) if constants.kind.is_const() => {
                constants.declarations.iter().try_for_each(|constant| match &constant.id {
                    ast::BindingPattern::BindingIdentifier(name) => self.define(name, Global::Constant),
                    other => fail!(self, place(other), "a constant at the top of a file must have one plain name"),
                })
            }
            _ => fail!(self, at, "kernels do not support this at the top of a file";
                "a file holds `function`, `const`, `type`, `interface` and `import`"),
        }
    }

    fn declared(&self, annotation: &Option<oxc_allocator::Box<ast::TSTypeAnnotation>>) -> Result<Option<Type>> {
        annotation.as_ref().map(|annotation| self.written_type(&annotation.type_annotation)).transpose()
    }

    fn written_type(&self, written: &ast::TSType) -> Result<Type> {
        let at = place(written);
        let ty = match written {
            ast::TSType::TSNumberKeyword(_) => Some(Type::Number(DType::F64)),
            ast::TSType::TSBigIntKeyword(_) => Some(Type::Number(DType::I64)),
            ast::TSType::TSBooleanKeyword(_) => Some(Type::Number(DType::Bool)),
            ast::TSType::TSVoidKeyword(_) => Some(Type::Void),
            ast::TSType::TSParenthesizedType(inner) => Some(self.written_type(&inner.type_annotation)?),
            ast::TSType::TSTypeReference(named) => {
                let name = named.type_name.to_string();
                let arguments = named.type_arguments.iter().flat_map(|all| &all.params);
                let arguments = arguments.map(|argument| self.written_type(argument)).collect::<Result<Vec<_>>>()?;
                self.named_type(name.rsplit('.').next().unwrap_or_default(), &arguments)
            }
            ast::TSType::TSTypeLiteral(literal) => {
                Some(self.object_type("object", Vec::new(), &literal.members, at)?)
            }
            ast::TSType::TSArrayType(array) => match self.written_type(&array.element_type)? {
                Type::Array { element, rank, is_readonly } if usize::from(rank) < wave_isa::limits::RANK => {
                    Some(Type::Array { element, rank: rank + 1, is_readonly })
                }
                other => {
                    other.constant().as_element().map(|element| Type::Array { element, rank: 1, is_readonly: false })
                }
            },
            ast::TSType::TSTypeOperatorType(it) if it.operator == ast::TSTypeOperatorOperator::Readonly => {
                Some(match self.written_type(&it.type_annotation)? {
                    Type::Array { element, rank, .. } => Type::Array { element, rank, is_readonly: true },
                    other => other,
                })
            }
            ast::TSType::TSTupleType(tuple) => {
                let mut items = Vec::new();
                for item in &tuple.element_types {
                    let ty = item.as_ts_type().map(|item| self.written_type(item)).transpose()?;
                    items.push(ty.filter(|ty| !matches!(ty, Type::Tuple(_) | Type::Void)));
                }
                items.into_iter().collect::<Option<_>>().map(Type::Tuple)
            }
            _ => None,
        };
        let Some(ty) = ty else {
            fail!(self, at, "kernels do not support this type"; "they have numbers such as `f32`, `f32[]`, `[f32, i32]`, `vec3`, and objects that do not hold themselves")
        };
        Ok(ty)
    }

    fn named_type(&self, name: &str, arguments: &[Type]) -> Option<Type> {
        let tensor = Layout::made_by(name);
        match arguments {
            // A file may say `type f32 = number` for its editor's sake, which changes nothing here.
            [] if let Some(dtype) = DType::from_name(name) => Some(Type::Number(dtype)),
            [] if let Some(dtype) = typed_array(name) => {
                Some(Type::Array { element: dtype.into(), rank: 1, is_readonly: false })
            }
            [] => self.aliases.get(name).cloned().or(tensor.map(|layout| Type::Tensor(layout, DType::F32))),
            &[Type::Number(part)] => tensor.map(|layout| Type::Tensor(layout, part)),
            [object @ Type::Object(_)] if name == "Readonly" => Some(object.clone()),
            _ => None,
        }
    }

    /// A value as a variable, a parameter or a result of a declared type holds it.
    fn convert(&mut self, value: Expr, declared: Option<&Type>) -> Expr {
        let at = value.span;
        match declared {
            None | Some(Type::Void) => value,
            Some(&Type::Number(dtype)) if dtype.is_float() => value.cast(dtype),
            Some(&Type::Number(dtype)) => at.routine("typed", [value, at.dtype(dtype)]),
            Some(Type::Tuple(items)) => {
                let members: Vec<_> = items.iter().map(|_| self.code.temporary(at)).collect();
                self.code.assign(at.tuple(members.clone()), value);
                let members = members.into_iter().zip(items).map(|(member, ty)| self.convert(member, Some(ty)));
                at.tuple(members.collect::<Vec<_>>())
            }
            Some(ty @ (Type::Tensor(..) | Type::Object(_))) => self.as_object(value, ty),
            Some(array) => {
                let (value, annotation) = (value.into(), at.literal(array.constant()).into());
                at.expr(crate::syntax::ExprKind::Annotated { value, annotation })
            }
        }
    }

    /// The rest of the line after each `@kernel` in a comment, by where the statement after it starts.
    fn tags(&self, program: &ast::Program) -> FxHashMap<u32, Span> {
        let tags = program.comments.iter().filter_map(|comment| {
            let inside = comment.content_span();
            let text = &self.source.text[inside.start as usize..inside.end as usize];
            let starts_word = |at: usize| text[..at].ends_with([' ', '*', '\t', '\n']) || at == 0;
            let (start, _) = text.match_indices("@kernel").find(|&(at, _)| starts_word(at))?;
            let length = text[start..].lines().next().unwrap_or_default().trim_end().len();
            let start = inside.start + start as u32;
            Some((comment.attached_to, Span { start, end: start + length as u32 }))
        });
        tags.collect()
    }

    /// Reads a tag such as `@kernel threads=TILE,TILE fastMath=true`.
    fn settings(&mut self, tag: Span) -> Result<Vec<(String, Function)>> {
        let text = self.source.text[tag.start as usize..tag.end as usize].replace(", ", ",").replace(" = ", "=");
        let mut settings = Vec::new();
        for setting in text.split_whitespace().skip(1) {
            let Some((name, values)) = setting.split_once('=') else {
                fail!(self, tag, "`{setting}` is not a setting"; "write `@kernel threads=16,16 fastMath=true`")
            };
            let each = values.split(',').map(|value| match (value.parse(), value.parse()) {
                (Ok(number), _) => Ok(tag.int(number)),
                (_, Ok(truth)) => Ok(tag.boolean(truth)),
                _ => self.name(value, tag),
            });
            let mut values = each.collect::<Result<Vec<_>>>()?;
            let value = if values.len() == 1 { values.remove(0) } else { tag.tuple(values) };
            settings.push((snake_case(name), std::mem::take(&mut self.code).finish_with(name, &self.source, value)));
        }
        Ok(settings)
    }

    fn constant(&mut self, constant: &ast::VariableDeclarator) -> Result<Item> {
        let (Some(name), Some(init)) = (constant.id.get_identifier_name(), &constant.init) else {
            fail!(self, place(constant), "a constant needs a value")
        };
        let value = self.expression(init)?;
        let value = match self.declared(&constant.type_annotation)? {
            Some(Type::Array { element: ElementType::Number(dtype), .. }) => {
                value.span.builtin("numpy.array", [value, place(init).dtype(dtype)])
            }
            Some(array @ Type::Array { .. }) => {
                value.span.intrinsic("_table", [value, place(init).literal(array.constant())])
            }
            declared => self.convert(value, declared.as_ref()),
        };
        let value = value.span.intrinsic("_frozen", [value]);
        let function = std::mem::take(&mut self.code).finish_with(&name, &self.source, value);
        Ok(Item { name: name.to_string(), kind: ItemKind::Value(function) })
    }

    fn function(&mut self, function: &ast::Function, settings: Option<Vec<(String, Function)>>) -> Result<Item> {
        let is_plain = !function.r#async && !function.generator && function.type_parameters.is_none();
        let (Some(name), Some(body), true, None) = (&function.id, &function.body, is_plain, &function.params.rest)
        else {
            fail!(self, place(function), "kernels support only plain functions";
                "a parameter of a helper needs no type, and then takes any")
        };
        let mut annotations = Vec::new();
        for input in &function.params.items {
            let (ast::BindingPattern::BindingIdentifier(name), None, false) =
                (&input.pattern, &input.initializer, input.optional)
            else {
                fail!(self, place(input), "a parameter must be a plain name, with no default")
            };
            let (declared, slot) =
                (self.declared(&input.type_annotation)?, self.code.parameter(&name.name, place(&**name)));
            annotations.push(declared.as_ref().map(|ty| place(input).literal(ty.constant())));
            self.bind(name, Variable { slot, declared, is_const: false })?;
        }
        self.returns = self.declared(&function.return_type)?;
        self.block(&body.statements)?;
        if !matches!(self.returns, None | Some(Type::Void)) {
            self.code.fail_without_result(&name.name, place(name));
        }
        let code = std::mem::take(&mut self.code).finish(&name.name, &self.source, place(name));
        Ok(definition(&name.name, code, annotations, settings))
    }
}
