//! Runs the cases in `tests/passes`: a kernel, the passes to apply, and what it becomes. `WAVE_UPDATE_PASSES=1` rewrites
//! what each becomes, but only if that still computes what the kernel does. `docs/contributing.md` gives the format.

mod case;
mod settings;

use std::fs;
use std::panic::catch_unwind;

use self::case::Case;
use crate::parse::Parsed;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes");

/// The lines up to and including the `}` that ends a kernel, and those after it.
fn through_kernel(text: &str) -> Option<(&str, &str)> {
    text.find("\n}\n").map(|at| text.split_at(at + "\n}\n".len()))
}

/// Splits off the expectation that follows a kernel. A new case has none yet.
fn expectation(text: &str) -> (&str, &str) {
    match text.strip_prefix("unchanged\n") {
        Some(rest) => ("unchanged\n", rest),
        None => through_kernel(text).filter(|_| text.starts_with("becomes ")).unwrap_or(("", text)),
    }
}

/// The expectation that a case should have. A pass, the verifier and the interpreter all complain by panicking.
fn found(case: &str) -> Parsed<String> {
    catch_unwind(|| Case::read(case)?.run()).unwrap_or_else(|_| Err("it panicked, as shown above".into()))
}

/// A file with its expectations refreshed, and what is wrong with its cases.
fn refreshed(name: &str, text: &str, accepts_changes: bool) -> (String, Vec<String>) {
    let (mut new, mut failures, mut rest) = (String::new(), Vec::new(), text);
    while let Some((case, after)) = through_kernel(rest) {
        let line = text[..text.len() - rest.trim_start().len()].lines().count() + 1;
        let expected;
        (expected, rest) = expectation(after);
        let found = found(case);
        match &found {
            Err(cause) => failures.push(format!("{name}:{line}: {cause}")),
            Ok(found) if found != expected && !accepts_changes => failures.push(format!(
                "{name}:{line}: the output differs, and gives the right results. If it is as good, accept it with \
                 WAVE_UPDATE_PASSES=1.\n{found}"
            )),
            Ok(_) => {}
        }
        new = new + case + found.as_deref().unwrap_or(expected);
    }
    if !rest.is_empty() {
        failures.push(format!("{name}: what follows the last case is not one"));
    }
    (new + rest, failures)
}

#[test]
fn each_kernel_becomes_what_its_file_says() {
    let is_update = std::env::var_os("WAVE_UPDATE_PASSES").is_some();
    let mut paths: Vec<_> = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut failures = Vec::new();
    for path in paths {
        let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let (new, found) = refreshed(&path.display().to_string(), &text, is_update);
        if is_update && new != text {
            fs::write(&path, new).unwrap();
        }
        failures.extend(found);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

const SUM: &str = "passes optimise
run threads=2 a=5,6
kernel k {
  array @a: i32[:]
  i: i32 = global_id.0
  n: i32 = dim.0 @a
  check.0.i32 @a, i, n
  x: i32 = iadd 1, 2
  store @a, i, x
}
";

#[test]
fn a_stale_expectation_fails_until_it_is_refreshed() {
    let stale = format!("{SUM}unchanged\n");
    assert!(refreshed("sum", &stale, false).1[0].starts_with("sum:1: the output differs"));
    let (new, failures) = refreshed("sum", &stale, true);
    assert!(failures.is_empty() && new.contains("store @a, v0, 3"), "{new}");
    assert_eq!(refreshed("sum", &new, false), (new.clone(), Vec::new()));
}

#[test]
fn a_miscompile_is_caught() {
    let faulting = SUM.replace("threads=2", "threads=3");
    for (case, right, wrong) in [(SUM, "iadd", "isub"), (&faulting, "check.0.i32 @a, i, n", "check.0.i32 @a, i, 1")] {
        let compare = |output: &str| {
            let output = crate::parse::parse(&output[output.find("kernel").unwrap()..]).unwrap();
            Case::read(case).unwrap().compare(&output, None)
        };
        assert_eq!(compare(case), Ok(()));
        assert!(compare(&case.replace(right, wrong)).unwrap_err().contains("different results"));
    }
}
