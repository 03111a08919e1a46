//! The calls that are known to leave their arguments alone. Every other may change them, now or later.

use ruff_python_ast::{self as ast, Expr as Py};

use super::flow::Flow;
use super::held::Held;
use super::survey::holder;
use crate::to_ssa::{dtype_named, is_builtin};

/// Python's functions that keep nothing of their arguments.
const READERS: &str = "abs all any bool bytes complex float format hash id int isinstance len pow print repr round str";
/// NumPy's functions that give new values, after the number of their inputs. A later argument may be `out`.
const NUMPY_READERS: [(usize, &str); 3] = [
    (
        1,
        "all amax amin any argmax argmin argsort average copy count_nonzero cumprod cumsum empty_like linalg.det \
        linalg.inv linalg.norm max mean median min ndim ones_like prod shape size sort std sum unique var zeros_like \
        concatenate stack vstack hstack",
    ),
    (
        2,
        "add allclose array_equal convolve correlate cross divide dot full_like hypot inner isclose matmul maximum \
        minimum multiply outer pad polyval power repeat roll save savetxt searchsorted subtract take tile \
        testing.assert_allclose testing.assert_array_equal testing.assert_equal",
    ),
    (3, "clip interp where"),
];
/// The methods of lists and arrays that give new values.
const READING_METHODS: &str = "all any argmax argmin argsort astype copy count cumprod cumsum dot flatten index item \
    max mean min nonzero prod round setflags std sum tobytes tofile tolist var";
/// The keywords with which one of those may change an input, keep it, or give it to a function.
const RISKY_KEYWORDS: [&str; 3] = ["copy", "key", "overwrite_input"];

fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|each| each == name)
}

impl<'a> Flow<'_, 'a> {
    pub(super) fn call(&mut self, call: &'a ast::ExprCall) -> Held {
        let ast::Arguments { args, keywords, .. } = &call.arguments;
        let positional: Vec<_> = args.iter().map(|argument| self.value(argument)).collect();
        let named: Vec<_> = keywords.iter().map(|it| (it.arg.as_deref(), self.value(&it.value))).collect();
        let all = positional.iter().chain(named.iter().map(|(_, value)| value)).fold(Held::default(), |a, &b| a.or(b));
        let is_spread = args.iter().any(Py::is_starred_expr) || named.iter().any(|(name, _)| name.is_none());
        let is_global = holder(&call.func).is_some_and(|name| !self.is_local(name));

        // A launch may be written `k[grid, workgroup](...)`.
        let callee = call.func.as_subscript_expr().map_or(&*call.func, |launch| &launch.value);
        if let Some(name) = callee.as_name_expr().filter(|_| is_global && !is_spread) {
            if let Some((at, function)) = self.survey.function(&name.id, self.statements) {
                self.any_of(call.func.as_subscript_expr().map(|launch| &*launch.slice));
                self.pass_arguments(at, &function.parameters, &positional, &named);
                return self.result_of(at);
            }
            if self.survey.is_record(&name.id, self.statements) {
                return all.gathered(0);
            }
        }

        let path = self.survey.path(&call.func).filter(|_| is_global);
        let (receiver, method) = match &*call.func {
            Py::Attribute(method) => (self.value(&method.value), method.attr.as_str()),
            other => (self.value(other), ""),
        };
        let is_risky = named.iter().any(|(name, _)| name.is_none_or(|name| RISKY_KEYWORDS.contains(&name)));
        let known = match path {
            _ if is_risky => None,
            Some(path) if receiver.sites == 0 => self.library_call(&path, &positional, all),
            _ if receiver.sites != 0 && lists(READING_METHODS, method) && !self.survey.methods.contains(method) => {
                Some((usize::from(method == "dot"), receiver.copied(0)))
            }
            _ => None,
        };
        let Some((inputs, result)) = known.filter(|&(inputs, _)| !is_spread || inputs == usize::MAX) else {
            self.escape(all.or(receiver));
            return Held::default();
        };
        let outputs = named.iter().filter(|(name, _)| *name == Some("out")).map(|(_, value)| value);
        positional.iter().skip(inputs).chain(outputs).for_each(|&output| self.escape(output));
        result
    }

    fn pass_arguments(
        &mut self,
        function: usize,
        parameters: &'a ast::Parameters,
        positional: &[Held],
        named: &[(Option<&str>, Held)],
    ) {
        let mut in_order = parameters.posonlyargs.iter().chain(&parameters.args);
        let by_position = positional.iter().map(|&value| (in_order.next(), value));
        let by_name = named.iter().map(|&(name, value)| (name.and_then(|name| parameters.find(name)), value));
        for (parameter, value) in by_position.chain(by_name) {
            match parameter {
                Some(parameter) => self.pass_argument(function, parameter.name(), value),
                None => self.escape(value),
            }
        }
    }

    /// How many of its first arguments a function only reads, and what its result may hold.
    fn library_call(&mut self, path: &str, positional: &[Held], all: Held) -> Option<(usize, Held)> {
        const EVERY: usize = usize::MAX;
        let (nothing, (library, name)) = (Held::default(), path.split_once('.')?);
        let first = positional.first().copied().unwrap_or(all);
        Some(match (library, name) {
            (_, "divmod" | "modf" | "frexp" | "range") if is_builtin(path) => (2, nothing.gathered(0)),
            ("math", _) => (EVERY, nothing),
            ("builtins", "min" | "max") => (EVERY, if positional.len() == 1 { all.item() } else { all }),
            ("builtins", "sum") => (1, first.item().copied(self.site())),
            ("builtins", "tuple") => (1, first.item().gathered(0)),
            ("builtins", "list" | "sorted" | "reversed") => (1, first.item().gathered(self.site())),
            ("builtins", "enumerate" | "zip") => (EVERY, all.item().gathered(0).gathered(self.site())),
            ("builtins", _) if lists(READERS, name) => (EVERY, nothing),
            ("numpy", "array") => (1, first.as_array(self.site())),
            ("numpy", "asarray") => (1, first.as_array(self.site()).or(first.if_array())),
            ("numpy", _) if dtype_named(name).is_some() => (1, first.if_array()),
            ("numpy", _) if let Some(row) = NUMPY_READERS.iter().find(|row| lists(row.1, name)) => (row.0, nothing),
            ("numpy", _) if is_builtin(path) => (1, nothing),
            ("wave_gpu", "array" | "empty_like" | "zeros_like" | "zeros" | "ones" | "empty" | "full" | "kernel") => {
                (EVERY, nothing)
            }
            ("wave_gpu" | "builtins", _) if is_builtin(&format!("wave_gpu.{name}")) && !name.starts_with("atomic") => {
                (EVERY, nothing)
            }
            _ => return None,
        })
    }
}
