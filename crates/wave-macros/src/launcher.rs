//! Writes the embedded `.wbin` and its typed launch functions.

use proc_macro::Literal;
use wave_isa::{Binary, DType, ParamKind, Storage, ValidKernel};

use crate::declaration::Declaration;
use crate::types::TypeItem;

/// One launch function, and a module of the same name that holds `MODULE`.
pub fn single(binary: &Binary, declaration: &Declaration, types: &[TypeItem]) -> String {
    let (name, visibility) = (identifier(&declaration.name), &declaration.visibility);
    let position = binary.kernels().iter().position(|kernel| kernel.name == declaration.name).unwrap_or(0);
    let function = function(binary, position, Some(declaration), types, visibility, &format!("{name}::MODULE"));
    let module = embed(binary);
    format!(
        "{function} #[doc = \"The compiled kernel.\"] #[allow(non_snake_case)] {visibility} mod {name} {{ {module} }}"
    )
}

/// `MODULE`, and a public launch function for each kernel.
pub fn all(binary: &Binary, declarations: &[Declaration], types: &[TypeItem]) -> String {
    let functions = binary.kernels().iter().enumerate().map(|(position, kernel)| {
        let declaration = declarations.iter().find(|declaration| declaration.name == kernel.name);
        format!(
            "#[allow(dead_code, non_snake_case)] {}",
            function(binary, position, declaration, types, "pub", "MODULE")
        )
    });
    functions.chain([embed(binary)]).collect()
}

fn embed(binary: &Binary) -> String {
    let bytes = Literal::byte_string(binary.bytes());
    format!("#[doc = \"The `.wbin`.\"] pub static MODULE: ::wave_sdk::Embedded = ::wave_sdk::Embedded::new({bytes});")
}

fn function(
    binary: &Binary,
    position: usize,
    declaration: Option<&Declaration>,
    types: &[TypeItem],
    visibility: &str,
    module: &str,
) -> String {
    let kernel: &ValidKernel = &binary.kernels()[position];
    let mut taken = Vec::new();
    let mut unique = |name: &str| {
        let mut name = identifier(name);
        while taken.contains(&name) {
            name.push('_');
        }
        taken.push(name.clone());
        name
    };

    let (mut parameters, mut arguments, mut lists) = (String::new(), String::new(), String::new());
    let whole_of = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
    let mut params = kernel.given_params().iter().peekable();
    while let Some(param) = params.next() {
        let whole = whole_of(&param.name);
        if let Some(declaration) = declaration
            && let Some((ty, rank)) = declaration.compound(&whole, types)
        {
            while params.next_if(|next| whole_of(&next.name) == whole).is_some() {}
            let (name, reference) = (unique(&whole), if declaration.type_has(&whole, "mut") { "&mut" } else { "&" });
            let (kind, list) = match rank {
                0 => (ty, format!("::wave_sdk::Compound::to_args(&{name})")),
                _ => (format!("{reference} ::wave_sdk::CompoundBuffer<{ty}, {rank}>"), format!("{name}.to_args()")),
            };
            parameters += &format!("{name}: {kind}, ");
            lists += &format!(".chain([{}]).chain({list})", std::mem::take(&mut arguments));
            continue;
        }
        let name = unique(&param.name);
        let declared = |word| declaration.is_some_and(|declaration| declaration.type_has(&param.name, word));
        let (kind, argument) = match param.kind {
            ParamKind::Fixed(_) => {
                arguments += "::wave_sdk::Arg::Omitted, ";
                continue;
            }
            ParamKind::Scalar(_) if declared("usize") => ("usize".to_owned(), name.clone()),
            ParamKind::Scalar(dtype) => (rust_type(dtype), name.clone()),
            ParamKind::Array(slot) => {
                let array = &kernel.arrays[usize::from(slot)];
                let rank = if let Storage::Argument { rank } = array.storage { rank } else { 0 };
                let is_output = declared("mut") || kernel.summary().access[usize::from(slot)].writes;
                let (reference, role, method) =
                    if is_output { ("&mut", "Output", "to_output") } else { ("&", "Input", "to_input") };
                let bound = format!("::wave_sdk::{role}<{}, {rank}>", rust_type(array.element));
                (format!("{reference} (impl {bound} + ?Sized)"), format!("::wave_sdk::{role}::{method}({name})"))
            }
        };
        parameters += &format!("{name}: {kind}, ");
        arguments += &format!("::wave_sdk::Arg::from({argument}), ");
    }

    let (device, launch, name) = (unique("device"), unique("launch"), identifier(&kernel.name));
    let arguments = match lists.is_empty() {
        true => format!("[{arguments}]"),
        false => format!(
            "::core::iter::empty::<::wave_sdk::Arg<'_>>(){lists}.chain([{arguments}]).collect::<::std::vec::Vec<_>>()"
        ),
    };
    let attributes = declaration.map_or("", |declaration| &declaration.attributes);
    format!(
        "{attributes}
        #[doc = \"\\n\\nCalling this queues the kernel on a device.\"]
        #[allow(clippy::too_many_arguments)]
        {visibility} fn {name}({device}: &::wave_sdk::Device, {launch}: ::wave_sdk::Launch<'_>, {parameters})
            -> ::wave_sdk::Result<()>
        {{
            {module}.load()?.kernels()[{position}].launch({device}, &{arguments}, &{launch})
        }}"
    )
}

fn rust_type(dtype: DType) -> String {
    match dtype {
        _ if dtype.conversions().is_some() => format!("::wave_sdk::{dtype}"),
        _ => format!("::core::primitive::{dtype}"),
    }
}

/// A name from any language, even one that Rust reserves.
fn identifier(name: &str) -> String {
    let name = name.replace(|character: char| !character.is_alphanumeric(), "_");
    let cannot_be_raw = ["_", "self", "Self", "super", "crate"].contains(&&*name);
    format!("r#{name}{}", if cannot_be_raw { "_" } else { "" })
}
