//! Keeps what is generated from the table of intrinsics current. `WAVE_UPDATE_INTRINSICS=1` rewrites it.

mod manual;
mod python;
mod typescript;

use std::fs;
use std::path::Path;

use wave_compiler::intrinsics;

/// A file of the repository, and what it should hold.
struct Generated {
    path: &'static str,
    text: String,
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

impl Generated {
    /// A file as it stands.
    fn read(path: &'static str) -> Self {
        Self { path, text: fs::read_to_string(root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}")) }
    }

    /// Replaces what lies between `start` and the next `end`.
    fn between(mut self, start: &str, end: &str, new: &str) -> Self {
        let from = self.text.find(start).unwrap_or_else(|| panic!("{} lacks {start:?}", self.path)) + start.len();
        let length = self.text[from..].find(end).unwrap_or_else(|| panic!("{} lacks {end:?}", self.path));
        self.text.replace_range(from..from + length, new);
        self
    }
}

#[test]
fn the_stubs_the_declarations_and_the_manual_are_current() {
    let files = python::files().into_iter().chain([typescript::declarations(), manual::language()]);
    let stale: Vec<_> = files.filter(|file| Generated::read(file.path).text != file.text).collect();
    if std::env::var_os("WAVE_UPDATE_INTRINSICS").is_some() {
        return stale.iter().for_each(|file| fs::write(root().join(file.path), &file.text).unwrap());
    }
    let paths: Vec<_> = stale.iter().map(|file| file.path).collect();
    assert!(paths.is_empty(), "{paths:?} are out of date: run this test with WAVE_UPDATE_INTRINSICS=1");
}

#[test]
fn each_of_our_own_intrinsics_has_a_whole_signature() {
    for intrinsic in intrinsics::own() {
        let has_kinds = intrinsic.all_parameters().all(|parameter| parameter.kind != intrinsics::Kind::Any);
        assert!(has_kinds && intrinsic.returns.is_some() && !intrinsic.meaning.is_empty(), "{}", intrinsic.name);
    }
}

#[test]
fn no_module_has_a_name_twice() {
    let mut seen = std::collections::HashSet::new();
    for intrinsic in intrinsics::all() {
        assert!(intrinsic.modules.iter().all(|module| seen.insert((module, intrinsic.name))), "{}", intrinsic.name);
    }
}
