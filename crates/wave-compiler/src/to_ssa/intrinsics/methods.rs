//! The methods of integers, vectors, lists, dictionaries and random generators.

use super::Lowering::{Algebra, Rust};
use super::numbers::required_dtype;
use super::signature::{Intrinsic, rows};
use super::{Module, find, generic};
use crate::to_ssa::dictionary::columns;
use crate::to_ssa::tensor::{is_array_like, is_complex};
use crate::to_ssa::value::{Form, Value};

/// Each takes its receiver first. No kernel can name them otherwise.
pub(super) static ALL: &[Intrinsic] = rows! {
    [Wave] _list.append(list, item) => Rust(|c, a| c.refill(&a[0], [a[0].items(), &a[1..]].concat()).map(|_| Value::None));
    [Wave] _list.extend(list, items) => Rust(|c, a| {
        let more = c.collect_tuple(&a[1])?;
        c.refill(&a[0], [a[0].items(), more.items()].concat()).map(|_| Value::None)
    });
    [Wave] _list.pop(list, index = Int(-1)) => Rust(|c, a| c.pop_item(&a[0], &a[1]));
    [Wave] _list.copy(list) => Rust(|c, a| Ok(c.list(a[0].items().into())));
    [Wave] _dict.get(dictionary, key, default = None) => Rust(|c, a| c.look_up(&a[0], &a[1], Some(&a[2])));
    [Wave] _dict.keys(dictionary) => Rust(|_, a| Ok(Value::tuple(columns(&a[0])[0].into())));
    [Wave] _dict.values(dictionary) => Rust(|_, a| Ok(Value::tuple(columns(&a[0])[1].into())));
    [Wave] _dict.items(dictionary) => Rust(|_, a| Ok(Value::group(Form::Zip, a[0].items().into())));
    [Wave] _int.bit_count(x) => generic("bit_count");
    [Wave] _int.bit_length(x) => generic("bit_length");
    [Wave] _tensor.astype(a, dtype) => Algebra("astype");
    [Wave] _tensor.view(a, dtype) => Rust(|c, a| c.view_as(&a[0], required_dtype(&a[1])?));
    [Wave] _tensor.copy(a) => Algebra("copy");
    [Wave] _tensor.flatten(a) => Algebra("flatten");
    [Wave] _tensor.reshape(*arguments) => Rust(|c, a| match a[0].items() {
        [array, shape] => c.reshape(array, shape),
        all => c.reshape(&all[0], &Value::tuple(all[1..].into())),
    });
    [Wave] _tensor.cast(a, dtype) => Algebra("astype");
    [Wave] _tensor.norm(a, eps = None) => Algebra("padded_length");
    [Wave] _tensor.normalized(a, eps = None) => Algebra("padded_normalize");
    [Wave] _random.bits(generator) => generic("next_bits");
    [Wave] _random.uniform(generator, low = None, high = None, dtype = None) => generic("next_uniform");
    [Wave] _random.random(generator, dtype = None) => generic("next_fraction");
    [Wave] _random.normal(generator, loc = None, scale = None, dtype = None) => generic("next_normal");
    [Wave] _random.integers(generator, low: Integer, high: Integer = None) => generic("next_integer");
};

/// The methods of a vector or a matrix that are NumPy's functions, and those that are ours under Taichi's names.
const FROM_NUMPY: [&str; 17] = [
    "clip",
    "diagonal",
    "ravel",
    "sum",
    "prod",
    "mean",
    "var",
    "std",
    "min",
    "max",
    "argmin",
    "argmax",
    "any",
    "all",
    "dot",
    "trace",
    "transpose",
];
const OURS: [(&str, &str); 5] = [
    ("norm_sqr", "length_sq"),
    ("cross", "cross"),
    ("outer_product", "outer"),
    ("determinant", "determinant"),
    ("inverse", "inverse"),
];

/// The function behind a method of a value that is not of the user's classes.
pub(in crate::to_ssa) fn method(value: &Value, name: &str) -> Option<Value> {
    let family = match value.form() {
        _ if (value.is_number() || is_complex(value)) && matches!(name, "conjugate" | "conj") => {
            return find(Module::NumPy, name);
        }
        _ if value.is_integral() => "_int",
        Some(Form::List(_)) => "_list",
        Some(Form::Dict) => "_dict",
        Some(Form::Random) => "_random",
        _ if !is_array_like(value) => return None,
        _ if FROM_NUMPY.contains(&name) => return find(Module::NumPy, name),
        _ if let Some((_, ours)) = OURS.iter().find(|names| names.0 == name) => return find(Module::Wave, ours),
        _ => "_tensor",
    };
    find(Module::Wave, &format!("{family}.{name}"))
}
