//! The manual's list of functions.

use wave_compiler::intrinsics::{self, GROUPS, Module};

use super::Generated;

fn names_in(module: Module) -> impl Iterator<Item = &'static str> {
    intrinsics::all().filter(move |intrinsic| intrinsic.modules.contains(&module)).map(|intrinsic| intrinsic.name)
}

/// Which of `math` and `numpy` have a function of this name.
fn twins(name: &str) -> String {
    let modules = [Module::Math, Module::NumPy].into_iter().filter(|&module| names_in(module).any(|it| it == name));
    modules.map(|module| format!("`{}`", module.name())).collect::<Vec<_>>().join(", ")
}

pub fn language() -> Generated {
    let mut text = String::new();
    for group in GROUPS {
        text += &format!("\n### {}\n\n", group.title);
        if !group.note.is_empty() {
            text += &format!("{}\n\n", group.note);
        }
        let has_twins = group.intrinsics.iter().any(|intrinsic| !twins(intrinsic.name).is_empty());
        text += match has_twins {
            true => "| Function | Meaning | Also in |\n|---|---|---|\n",
            false => "| Function | Meaning |\n|---|---|\n",
        };
        for intrinsic in group.intrinsics {
            let (name, meaning) = (intrinsic.name, intrinsic.meaning.replace('|', "\\|"));
            let also = if has_twins { format!(" {} |", twins(name)) } else { String::new() };
            text += &format!("| `{name}({})` | {meaning} |{also}\n", intrinsic.parameter_list());
        }
    }
    text += "\n### Functions of other modules\n\n| Module | Functions |\n|---|---|\n";
    for module in Module::ALL.into_iter().filter(|&module| module != Module::Wave) {
        let is_listed = |name: &str| {
            matches!(module, Module::Math | Module::NumPy) && names_in(Module::Wave).any(|own| own == name)
        };
        let mut names: Vec<_> = names_in(module).filter(|name| !is_listed(name)).collect();
        names.sort_unstable();
        let title = if module == Module::Builtins { "Python's own".into() } else { format!("`{}`", module.name()) };
        text += &format!("| {title} | `{}` |\n", names.join(" "));
    }
    Generated::read("docs/language.md").between("<!-- generated: intrinsics -->\n", "<!-- end -->", &(text + "\n"))
}
