//! The only way by which text from a binary reaches source.

use std::collections::HashSet;

const LONGEST: usize = 100;

/// The ASCII letters and digits of a name, with one underscore for whatever lies between them.
pub(crate) fn sanitise(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut joined = words.collect::<Vec<_>>().join("_");
    joined.truncate(LONGEST);
    joined.trim_end_matches('_').to_owned()
}

/// The entry points of one file. Nothing else in it starts with `wave_`, and nor does any keyword.
#[derive(Default)]
pub(crate) struct Entries(HashSet<String>);

impl Entries {
    pub fn claim(&mut self, kernel: &str) -> String {
        let own = sanitise(kernel);
        let mut name = format!("wave_{}", if own.is_empty() { "kernel" } else { &own });
        while !self.0.insert(name.clone()) {
            name += &format!("_{}", self.0.len());
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_names_become_distinct_identifiers() {
        let mut entries = Entries::default();
        let names = ["add", "add_2", "add", "", "__π", "a\"; }\n#include <x>\\", "int"].map(|name| entries.claim(name));
        let expected =
            ["wave_add", "wave_add_2", "wave_add_2_2", "wave_kernel", "wave_kernel_4", "wave_a_include_x", "wave_int"];
        assert_eq!(names, expected);
    }
}
