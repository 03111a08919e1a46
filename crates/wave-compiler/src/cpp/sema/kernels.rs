//! Which kernels a file has: its plain ones, and the instances of templates that it launches or is asked for.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::overloads::Callee;
use super::{Found, FunctionId, GLOBAL, ItemId, ScopeId, ScopeKind, Unit};
use crate::cpp::Result;
use crate::cpp::parse::ItemKind;
use crate::syntax::Span;

pub(in crate::cpp) struct Kernel {
    /// Its key in the module.
    pub name: String,
    pub function: FunctionId,
    /// Where an instance was asked for.
    pub request: Option<Span>,
}

impl<'a> Unit<'a> {
    pub fn kernels(&mut self) -> Result<Vec<Kernel>> {
        let is_kernel = |&item: &ItemId| self.items[item].is_kernel && self.items[item].is_definition;
        if let Some(item) =
            self.items.iter().find(|item| item.is_kernel && item.is_definition && item.kind != ItemKind::Function)
        {
            refuse!(
                self.tokens.get(item.name_at).span,
                "a kernel must be a function, with its parameters after its name"
            );
        }
        let (templates, plain): (Vec<_>, Vec<_>) =
            (0..self.items.len()).filter(is_kernel).partition(|&item| !self.items[item].headers.is_empty());
        let mut kernels = self.plain_kernels(&plain)?;
        for (name, position) in self.tokens.requests.clone() {
            let (function, request) = self.instance_at(position, GLOBAL, "")?;
            kernels.push(Kernel { name: name.into(), function, request: Some(request) });
        }
        // Host code that cannot be followed names no instance.
        for (position, scope, follower) in self.mentions(&templates)? {
            if let Ok((function, request)) = self.instance_at(position, scope, follower) {
                let name =
                    self.full_name(self.items[self.functions[function].item].scope, &self.spell_function(function));
                kernels.push(Kernel { name, function, request: Some(request) });
            }
        }
        let mut names = FxHashSet::default();
        kernels.retain(|kernel| names.insert(kernel.name.clone()));
        if let (true, Some(&first)) = (kernels.is_empty(), templates.first()) {
            let name = self.tokens.get(self.items[first].name_at);
            refuse!(name.span, "`{}` is a template, and nothing gives its arguments", name.text;
                "name an instance, as in `instantiate=[\"{0}<...>\"]` or `--instantiate '{0}<...>'`", name.text);
        }
        Ok(kernels)
    }

    /// Overloads have their parameters' types in their names.
    fn plain_kernels(&mut self, items: &[ItemId]) -> Result<Vec<Kernel>> {
        let (mut kernels, mut counts) = (Vec::new(), FxHashMap::<String, usize>::default());
        for &item in items {
            let (name, scope) = (self.items[item].name, self.items[item].scope);
            let (name, function) = (self.full_name(scope, name), self.declare(item, scope, Rc::default())?);
            *counts.entry(name.clone()).or_default() += 1;
            kernels.push(Kernel { name, function, request: None });
        }
        let mut names = FxHashSet::default();
        for kernel in kernels.iter_mut().filter(|kernel| counts[&kernel.name] > 1) {
            let item = &self.items[self.functions[kernel.function].item];
            kernel.name = self.full_name(item.scope, &self.spell_callee(&Callee::Function(kernel.function), ""));
            if !names.insert(kernel.name.clone()) {
                refuse!(self.tokens.get(item.name_at).span, "`{}` is defined twice", item.name);
            }
        }
        Ok(kernels)
    }

    /// The kernel that is named at a position, with all its template arguments, before some token.
    fn instance_at(&mut self, position: usize, scope: ScopeId, follower: &str) -> Result<(FunctionId, Span)> {
        self.reading(position, scope, |this| {
            let (start, found) = (this.peek().span, this.name()?);
            let span = this.since(start);
            let (Found::Functions(overloads), true) = (found, this.peek().text == follower) else {
                refuse!(span, "expected the name of a kernel, with its template arguments")
            };
            let function = this.only_function(&overloads, None, span)?;
            if !this.items[this.functions[function].item].is_kernel {
                refuse!(span, "`{}` is not a kernel", overloads.name);
            }
            Ok((this.required_definition(function, span)?, span))
        })
    }

    /// Where some templates are launched, explicitly instantiated or specialised, in what scope, and what follows.
    fn mentions(&mut self, templates: &[ItemId]) -> Result<Vec<(usize, ScopeId, &'a str)>> {
        let names: FxHashSet<_> = templates.iter().map(|&item| self.items[item].name).collect();
        let namespaces: FxHashMap<_, _> =
            self.namespaces.iter().map(|(range, scope)| (range.start - 1, *scope)).collect();
        // Each open brace, and its scope once that has been needed.
        let (mut open, mut mentions) = (Vec::<(usize, Option<ScopeId>)>::new(), Vec::new());
        for at in 0..if names.is_empty() { 0 } else { self.tokens.file_end() } {
            match self.tokens.text(at) {
                "{" => open.push((at, namespaces.get(&at).copied())),
                "}" => _ = open.pop(),
                name if names.contains(name) => {
                    let end =
                        if self.tokens.text(at + 1) == "<" { self.tokens.after_angles(at + 1) } else { Some(at + 1) };
                    let follower = self.tokens.text(end.unwrap_or(at));
                    let is_declared =
                        follower == "(" && end != Some(at + 1) && open.last().is_none_or(|it| it.1.is_some());
                    if follower == "<<" || is_declared {
                        mentions.push((self.tokens.qualified_start(at), self.scope_inside(&mut open)?, follower));
                    }
                }
                _ => {}
            }
        }
        Ok(mentions)
    }

    /// The scope inside some braces. That of a host function has its constants and its aliases.
    fn scope_inside(&mut self, braces: &mut [(usize, Option<ScopeId>)]) -> Result<ScopeId> {
        let mut scope = GLOBAL;
        for (brace, own) in braces {
            scope = match own {
                Some(own) => *own,
                None => {
                    let inner = self.new_scope(ScopeKind::Block, "", scope);
                    self.outline_constants(*brace, inner)?;
                    *own.insert(inner)
                }
            };
        }
        Ok(scope)
    }
}
