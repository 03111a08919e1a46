//! Finds the constants of a file that running it may change.
//!
//! A name keeps its value only if nothing but plain statements at the top level binds it. A list or a NumPy array
//! keeps its contents only if every use of it, under any name, is one that is known to leave it alone. Operators are
//! taken to leave their operands alone.

mod calls;
mod flow;
mod held;
mod survey;

use ruff_python_ast::Stmt;

use self::survey::Survey;

/// What a file may do to its own constants.
#[derive(Default)]
pub(super) struct Changes<'a> {
    /// By the position of a statement, the names that cannot be trusted once it has run.
    pub spoiled: Vec<(usize, &'a str)>,
    /// Whether it reaches its own variables by their text, as `globals()` does.
    pub reflects: bool,
    /// For each statement, whether no kernel calls what it defines.
    pub is_host_only: Vec<bool>,
}

impl<'a> Changes<'a> {
    /// `module` is the name by which the file could import itself.
    pub fn of(statements: &'a [Stmt], module: &str) -> Self {
        let survey = Survey::of(statements, module);
        let mut spoiled = flow::changed_in_place(&survey, statements);
        spoiled.extend(survey.rebound(statements));
        spoiled.sort_unstable();
        Self {
            spoiled,
            reflects: survey.reflects,
            is_host_only: survey.units.iter().map(|unit| unit.is_host_only).collect(),
        }
    }
}
