//! Whole error messages. `errors.txt` holds each source and its report; `UPDATE_EXPECTED=1` rewrites the reports.

use crate::{compile, kernel};

const CASE: &str = "\n=====\n";
const REPORT: &str = "\n-----\n";

#[test]
fn reports_are_as_recorded() {
    let recorded = include_str!("errors.txt").trim_end();
    let cases = recorded.split(CASE).map(|case| {
        let source = case.split(REPORT).next().unwrap();
        // A case with a kernel of its own is a whole file.
        let file = if source.contains("@wg.kernel") { source.to_owned() } else { kernel(source) };
        match compile(&file) {
            Ok(_) => format!("{source}{REPORT}(no error)"),
            Err(error) => format!("{source}{REPORT}{error}"),
        }
    });
    let actual: Vec<_> = cases.collect();
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compiler/errors.txt");
        std::fs::write(path, actual.join(CASE) + "\n").unwrap();
    }
    for (actual, recorded) in actual.iter().zip(recorded.split(CASE)) {
        assert!(actual == recorded && !actual.ends_with("(no error)"), "expected\n{recorded}\n\ngot\n{actual}");
    }
}

#[test]
fn an_error_has_its_parts() {
    let error = compile(&kernel("a[0] = 'é' and a[x]")).unwrap_err();
    let place = error.place.unwrap();
    assert_eq!((&*place.file, place.line, place.column, place.width), ("k.py", 3, 20, 4));
    assert_eq!(place.excerpt, "    a[0] = 'é' and a[x]");
    assert_eq!(error.message, "an index must be an integer, not an f32");
}

#[test]
fn an_invisible_character_is_named() {
    let error = compile(&kernel("a[0] =\u{a0}1")).unwrap_err();
    assert_eq!(error.message, "invalid syntax: the character U+00A0 cannot be used here");
}

#[test]
fn another_language_that_is_read_as_python_has_a_hint() {
    let hint = "hint: this was read as Python; for Rust, C++, TypeScript or assembly, name the language";
    for source in ["#[kernel]\nfn k(a: &mut [f32]) {}", "__global__ void k() {}", "function k() {}", ".kernel k"] {
        assert!(compile(source).unwrap_err().to_string().ends_with(hint), "{source}");
    }
    assert!(!compile(&kernel("a[0] = = 1")).unwrap_err().to_string().contains("hint"));
}
