//! The Python stubs, their exports, and their lines in the record of the public interface.

use std::collections::BTreeSet;

use wave_compiler::intrinsics::{self, Intrinsic, Kind, Literal, Module, Parameter, Returns};
use wave_isa::DType;

use super::Generated;

/// The intrinsics that a module implements for the host, in place of a stub.
const ON_THE_HOST: [(&str, &[&str]); 3] = [
    ("_gradients.helpers", &["stop_gradient"]),
    ("_maths", &["cdiv"]),
    ("_vectors", &["matrix", "quaternion", "vector"]),
];

const NOTICE: &str = "# Generated from crates/wave-compiler/src/to_ssa/intrinsics/table.rs. Do not edit.";

fn annotation(parameter: &Parameter, intrinsic: &Intrinsic) -> String {
    let name = match parameter.kind {
        Kind::Numbers if intrinsic.returns == Some(Returns::First) => "T",
        Kind::Number | Kind::Float | Kind::Numbers | Kind::Tensor | Kind::Condition | Kind::Array | Kind::Any => {
            return "Any".into();
        }
        Kind::Integer | Kind::Axis => "int",
        Kind::Shape | Kind::Index => "Index",
        Kind::Scope => "Scope",
        Kind::DType => "DTypeLike",
    };
    if parameter.default == Some(Literal::None) { format!("{name} | None") } else { name.into() }
}

fn result(intrinsic: &Intrinsic) -> &'static str {
    let first = intrinsic.all_parameters().next().map(|parameter| parameter.kind);
    match intrinsic.returns.expect("each of our own intrinsics has a result") {
        Returns::Nothing => "None",
        Returns::Fixed(DType::Bool) => "bool",
        Returns::Fixed(dtype) if dtype.is_float() => "float",
        Returns::Position | Returns::Count | Returns::Fixed(_) => "int",
        Returns::Common | Returns::First if first == Some(Kind::Integer) => "int",
        Returns::First if first == Some(Kind::Numbers) => "T",
        Returns::Common | Returns::First | Returns::Element | Returns::Named | Returns::Array | Returns::Python => {
            "Any"
        }
        Returns::TwoFloats => "tuple[Any, Any]",
        Returns::FloatAndExponent => "tuple[Any, int]",
    }
}

fn stub(&(name, intrinsic): &(&str, &Intrinsic)) -> String {
    let declare = |parameter: &Parameter| {
        let default = parameter.default.map_or(String::new(), |default| format!(" = {default}"));
        format!("{}: {}{default}", parameter.name, annotation(parameter, intrinsic))
    };
    let star = if intrinsic.variadic.is_some() { "*" } else { "" };
    let parameters = intrinsic.all_parameters().map(declare).collect::<Vec<_>>().join(", ");
    let Intrinsic { meaning, name: path, .. } = intrinsic;
    let body = format!("    \"\"\"{meaning}\"\"\"\n    raise outside_kernel(\"{path}\")\n");
    format!("\n\ndef {name}({star}{parameters}) -> {}:\n{body}", result(intrinsic))
}

/// The functions of `wave_gpu` itself, for "", or of one of its modules, each by its name there.
fn members(module: &str) -> Vec<(&'static str, &'static Intrinsic)> {
    let member = |intrinsic: &'static Intrinsic| {
        let (owner, name) = intrinsic.name.split_once('.').unwrap_or(("", intrinsic.name));
        (owner == module).then_some((name, intrinsic))
    };
    intrinsics::own().filter_map(member).collect()
}

/// Their names in Ruff's order, in which `log2` precedes `log10`.
fn sorted_names(module: &str) -> Vec<&'static str> {
    let mut names: Vec<_> = members(module).into_iter().map(|member| member.0).collect();
    names.sort_by_key(|name| {
        let (letters, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        (letters, rest.bytes().take_while(u8::is_ascii_digit).count(), rest)
    });
    names
}

fn stubs() -> Generated {
    let import = |(module, names): &(&str, &[&str])| {
        let names: Vec<_> = names.iter().map(|name| format!("{name} as {name}")).collect();
        format!("from .{module} import {}\n", names.join(", "))
    };
    let (from_host, is_on_host) = (ON_THE_HOST.iter().map(import).collect::<String>(), |name| {
        ON_THE_HOST.iter().any(|host| host.1.contains(&name))
    });
    let stubs: String = members("").iter().filter(|member| !is_on_host(member.0)).map(stub).collect();
    let text = format!(
        r#"{NOTICE}
"""The functions that kernels call, for editors. The compiler knows each by name, and runs no body."""

from __future__ import annotations

from typing import Any, Literal, TypeVar

from ._dtypes import DTypeLike
from ._errors import outside_kernel
{from_host}
T = TypeVar("T")
Index = int | tuple[int, ...]
Scope = Literal["wave", "workgroup", "device", "system"]
{stubs}"#
    );
    Generated { path: "python/wave_gpu/_intrinsics.py", text }
}

fn random_stubs() -> Generated {
    let (names, stubs) = (sorted_names("random"), members("random").iter().map(stub).collect::<String>());
    let text = format!(
        r#"{NOTICE}
"""Counter-based random numbers for kernels. A result depends only on the seed and the counter, on every device."""

from typing import Any

from ._errors import outside_kernel

__all__ = {names:?}
{stubs}"#
    );
    Generated { path: "python/wave_gpu/random.py", text }
}

fn exports() -> Generated {
    let (mut imports, mut starred) = (String::new(), String::new());
    for name in sorted_names("") {
        // A star import must hide nothing of Python's.
        if intrinsics::all().any(|other| other.name == name && other.modules.contains(&Module::Builtins)) {
            imports += &format!("    {name} as {name},\n");
        } else {
            imports += &format!("    {name},\n");
            starred += &format!("    {name:?},\n");
        }
    }
    let package = Generated::read("python/wave_gpu/__init__.py");
    package.between("from ._intrinsics import (\n", ")\n", &imports).between("__all__ += [\n", "]\n", &starred)
}

/// Adds to what `tests/interface` holds the package to, and takes nothing away.
fn promises(path: &'static str, module: &str) -> Generated {
    let mut lines: BTreeSet<_> = Generated::read(path).text.lines().map(|line| format!("{line}\n")).collect();
    for (_, intrinsic) in members(module) {
        lines.insert(format!("wave_gpu.{}({})\n", intrinsic.name, intrinsic.parameter_list().replace('"', "'")));
    }
    Generated { path, text: lines.into_iter().collect() }
}

pub fn files() -> [Generated; 5] {
    [
        stubs(),
        random_stubs(),
        exports(),
        promises("tests/interface/wave_gpu.txt", ""),
        promises("tests/interface/wave_gpu.random.txt", "random"),
    ]
}
