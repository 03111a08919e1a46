//! The functions of `kernel.d.ts`.

use wave_compiler::intrinsics::{self, Intrinsic, Kind, Parameter, Returns};
use wave_isa::DType;

use super::Generated;

/// `thread_id` as `threadId`, and something else for a word that TypeScript reserves.
fn spell(name: &str) -> String {
    let name = match name {
        "private" => "private_array",
        "new" => "value",
        _ => name,
    };
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

/// `shape` is the type of a shape, and `number` that of an operand.
fn parameters(intrinsic: &Intrinsic, shape: &str, number: &str) -> String {
    let ty = |parameter: &Parameter| match parameter.kind {
        Kind::Number | Kind::Float | Kind::Numbers => number,
        Kind::Integer => "number",
        Kind::Condition => "boolean",
        Kind::Axis => "WaveAxis",
        Kind::Scope => "WaveScope",
        Kind::DType => "WaveType<T>",
        Kind::Shape => shape,
        Kind::Array => "WaveElements",
        Kind::Index => "WaveIndex",
        Kind::Tensor | Kind::Any => "unknown",
    };
    let enclosed = |ty: &str| if ty.contains('|') { format!("({ty})") } else { ty.into() };
    let variadic = intrinsic.variadic.iter().map(|it| format!("...{}: {}[]", spell(it.name), enclosed(ty(it))));
    let others = intrinsic.parameters.iter().map(|it| {
        let mark = if it.default.is_some() { "?" } else { "" };
        format!("{}{mark}: {}", spell(it.name), ty(it))
    });
    variadic.chain(others).collect::<Vec<_>>().join(", ")
}

/// What follows the name, in each overload.
fn overloads(intrinsic: &Intrinsic, returns: Returns) -> Vec<String> {
    let (generics, result) = match returns {
        Returns::Array => {
            let shapes =
                ["number | readonly [number]", "readonly [number, number]", "readonly [number, number, number]"];
            let of_rank = |(rank, shape)| {
                format!("<T = f32>({}): T{}", parameters(intrinsic, shape, "number"), "[]".repeat(rank))
            };
            return (1..).zip(shapes).map(of_rank).collect();
        }
        Returns::Python => unreachable!("TypeScript does not have it"),
        Returns::Named => ("<T>", "T"),
        Returns::Nothing => ("", "void"),
        Returns::Position => ("", "i32"),
        Returns::Fixed(DType::Bool) => ("", "boolean"),
        Returns::Fixed(dtype) => ("", dtype.name()),
        Returns::Count | Returns::Common | Returns::First | Returns::Element => ("", "number"),
        Returns::TwoFloats | Returns::FloatAndExponent => ("", "[number, number]"),
    };
    let on_numbers = format!("{generics}({}): {result}", parameters(intrinsic, "WaveIndex", "number"));
    let on_parts = parameters(intrinsic, "WaveIndex", "T | number");
    match matches!(returns, Returns::Common | Returns::First | Returns::Element) && on_parts.contains("T |") {
        true => vec![on_numbers, format!("<T extends WaveTensor>({on_parts}): T")],
        false => vec![on_numbers],
    }
}

/// A declaration as the formatter wants it: if it is too long, with a line for each parameter.
fn wrapped(line: String, indent: &str) -> String {
    const COLUMNS: usize = 120;
    match line.split_once('(').and_then(|(head, rest)| Some((head, rest.rsplit_once(')')?))) {
        Some((head, (parameters, tail))) if line.trim_end().len() > COLUMNS => {
            let lines: String = parameters.split(", ").flat_map(|parameter| [indent, "  ", parameter, ",\n"]).collect();
            format!("{head}(\n{lines}{indent}){tail}")
        }
        _ => line,
    }
}

pub fn declarations() -> Generated {
    let (mut functions, mut random, mut exports) = (String::new(), String::new(), String::new());
    for intrinsic in intrinsics::in_every_language() {
        let (text, indent, head) = match intrinsic.name.strip_prefix("random.") {
            Some(name) => (&mut random, "    ", spell(name)),
            None => {
                exports += &format!("export import {0} = globalThis.{0};\n", spell(intrinsic.name));
                (&mut functions, "  ", format!("function {}", spell(intrinsic.name)))
            }
        };
        *text += &format!("{indent}/** {} */\n", intrinsic.meaning);
        for overload in overloads(intrinsic, intrinsic.returns.unwrap()) {
            *text += &wrapped(format!("{indent}{head}{overload};\n"), indent);
        }
    }
    functions +=
        &format!("  /** Numbers that depend only on a seed and a counter. */\n  var random: {{\n{random}  }};\n");
    exports += "export import random = globalThis.random;\n";
    let file = Generated::read("sdk-ts/kernel.d.ts");
    file.between("table: declarations\n", "  // end\n", &functions).between("table: exports\n", "// end\n", &exports)
}
