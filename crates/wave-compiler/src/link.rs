//! Closes the items of whole files into a [`Program`].

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::syntax::{Definition, Function, Item, ItemKind};
use crate::{Closure, Constant, Method, Program, Record};

/// A program, and the names that its files define.
pub(crate) struct Linked {
    pub program: Program,
    pub names: FxHashMap<String, Constant>,
    pub kernels: Vec<Entry>,
}

/// A function to compile as a kernel, and the settings that its decorator gives.
pub(crate) struct Entry {
    pub function: usize,
    pub settings: Vec<(String, usize)>,
}

#[derive(Default)]
struct Linker {
    functions: Vec<Closure>,
    names: FxHashMap<String, Constant>,
    /// Modules imported with `*`.
    open_modules: Vec<String>,
    /// Functions made by `def`, whose names mean what they do at the end of the file.
    definitions: Vec<usize>,
    kernels: Vec<Entry>,
}

/// The library that a name stands for with no import, since a kernel given as a string need not repeat the usual ones.
pub(crate) fn library_of(name: &str) -> Option<&'static str> {
    match name {
        "wg" | "wave" | "wave_gpu" => Some("wave_gpu"),
        "np" | "numpy" => Some("numpy"),
        "math" => Some("math"),
        _ => None,
    }
}

/// The path of an import. Kernel files for the original WAVE call our package `wave`.
pub(crate) fn own_path(path: &str) -> Cow<'_, str> {
    let rest = path.strip_prefix("wave").filter(|rest| rest.is_empty() || rest.starts_with('.'));
    rest.map_or(path.into(), |rest| format!("wave_gpu{rest}").into())
}

/// With `guesses`, a file that marks no kernel has those functions as kernels that no other refers to.
pub(crate) fn link(items: Vec<Item>, guesses: bool) -> Linked {
    let mut linker = Linker::default();
    items.into_iter().for_each(|item| linker.item(item));
    for index in 0..linker.functions.len() {
        let function = linker.functions[index].function.clone();
        let is_definition = linker.definitions.binary_search(&index).is_ok();
        for (position, name) in function.free_names.iter().enumerate() {
            if is_definition || linker.functions[index].globals[position] == Constant::Undefined {
                linker.functions[index].globals[position] = linker.resolve(name);
            }
        }
    }
    if guesses && linker.kernels.is_empty() {
        linker.kernels = linker.uncalled();
    }
    Linked { program: Program { functions: linker.functions }, names: linker.names, kernels: linker.kernels }
}

impl Linker {
    fn item(&mut self, Item { name, kind }: Item) {
        let value = match kind {
            ItemKind::Known(value) => value,
            ItemKind::Everything => return self.open_modules.push(name),
            ItemKind::Value(function) => self.computed(function),
            ItemKind::Record { class, fields, annotations, defaults, methods } => {
                let methods = methods.into_iter().map(|method| self.method(method)).collect();
                let defaults = defaults.into_iter().map(|default| self.computed(default)).collect();
                let annotations = annotations.into_iter().map(|annotation| self.computed(annotation)).collect();
                let (name, ancestors) = (name.clone(), Vec::new());
                Constant::Record(Arc::new(Record { name, class, ancestors, fields, annotations, defaults, methods }))
            }
            ItemKind::Function(definition) => self.definition(*definition),
        };
        self.names.insert(name, value);
    }

    fn add(&mut self, function: Function) -> usize {
        let globals = function.free_names.iter().map(|name| self.resolve(name)).collect();
        let function = Arc::new(function);
        self.functions.push(Closure { function, globals, defaults: vec![], annotations: vec![], returns: None });
        self.functions.len() - 1
    }

    fn computed(&mut self, function: Function) -> Constant {
        Constant::Computed(self.add(function))
    }

    fn definition(&mut self, definition: Definition) -> Constant {
        let mut each = |functions: Vec<Option<Function>>| -> Vec<_> {
            functions.into_iter().map(|function| Some(self.computed(function?))).collect()
        };
        let (defaults, annotations) = (each(definition.defaults), each(definition.annotations));
        let returns = definition.returns.map(|function| self.computed(function));
        let index = self.add(definition.function);
        let closure = &mut self.functions[index];
        (closure.defaults, closure.annotations, closure.returns) = (defaults, annotations, returns);
        let mut value = Constant::Function(index);
        for decorator in definition.decorators {
            let is_kernel = match self.resolve(&decorator.name) {
                Constant::Builtin(path) => &*path == "wave_gpu.kernel",
                other => other == Constant::Undefined && decorator.name == "kernel",
            };
            if is_kernel {
                // As in Python, a later definition replaces an earlier one.
                let name = &self.functions[index].function.name;
                self.kernels.retain(|entry| self.functions[entry.function].function.name != *name);
                let settings = decorator.settings.into_iter().map(|(name, value)| (name, self.add(value))).collect();
                self.kernels.push(Entry { function: index, settings });
            } else if value == Constant::Function(index) && decorator.name.rsplit('.').next() == Some("custom_gradient")
            {
                value = Constant::CustomGradient(index);
            } else {
                value = Constant::Unsupported("a function with a decorator".into());
            }
        }
        self.definitions.push(index);
        value
    }

    fn method(&mut self, mut definition: Definition) -> Method {
        let is_property = definition.decorators.pop_if(|decorator| decorator.name == "property").is_some();
        Method { name: definition.function.name.clone(), function: self.definition(definition), is_property }
    }

    fn resolve(&self, dotted: &str) -> Constant {
        let (first, rest) = dotted.split_at(dotted.find('.').unwrap_or(dotted.len()));
        let within = |module: &str| Constant::Builtin(format!("{module}{rest}").into());
        match self.names.get(first) {
            Some(value) if rest.is_empty() => value.clone(),
            Some(Constant::Builtin(module)) => within(module),
            Some(computed @ Constant::Computed(_)) => {
                Constant::Attributes(Box::new(computed.clone()), rest[1..].split('.').map(String::from).collect())
            }
            Some(unsupported @ Constant::Unsupported(_)) => unsupported.clone(),
            Some(_) => Constant::Unsupported("an attribute of a function or class".into()),
            None => match library_of(first) {
                Some(library) => within(library),
                None => {
                    let mut paths = self.open_modules.iter().rev().map(|module| format!("{module}.{dotted}"));
                    let known = paths.find(|path| crate::to_ssa::is_builtin(path) || path == "wave_gpu.kernel");
                    known.map_or(Constant::Undefined, |path| Constant::Builtin(path.into()))
                }
            },
        }
    }

    /// The kernels of a file that marks none: the functions that no other refers to.
    fn uncalled(&self) -> Vec<Entry> {
        let mut called = vec![false; self.functions.len()];
        for (index, closure) in self.functions.iter().enumerate() {
            for global in &closure.globals {
                if let &Constant::Function(callee) = global {
                    called[callee] |= callee != index;
                }
            }
        }
        let uncalled = self.definitions.iter().filter(|&&index| {
            !called[index] && self.names.get(&self.functions[index].function.name) == Some(&Constant::Function(index))
        });
        uncalled.map(|&function| Entry { function, settings: Vec::new() }).collect()
    }
}
