//! Sources and binaries from the original toolchain.

use std::fs;
use std::path::{Path, PathBuf};

use wave_isa::Binary;

use crate::{assembled, assert_round_trips};

fn files(extension: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/corpus");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|other| other == extension)).collect()
}

#[test]
fn sources_give_the_original_bytes() {
    let mut compared = 0;
    for source in files("wave") {
        if !fs::read_to_string(source.with_extension("json")).unwrap().contains(r#""defect_in": "assembler""#) {
            let binary = assembled(&fs::read_to_string(&source).unwrap());
            assert!(binary.bytes() == fs::read(source.with_extension("wbin")).unwrap(), "{}", source.display());
            compared += 1;
        }
    }
    assert_eq!(compared, 45);
}

#[test]
fn binaries_come_back_from_their_disassembly() {
    let binaries = files("wbin");
    assert_eq!(binaries.len(), 54);
    for path in binaries {
        // In this one the original set a field that nothing reads.
        if !path.ends_with("bug_cas_assembled.wbin") {
            assert_round_trips(&Binary::from_bytes(&fs::read(&path).unwrap()).unwrap());
        }
    }
}

#[test]
fn kernels_may_not_multiply_one_symbol() {
    let mut bytes = assembled(".kernel a_long_name .end .kernel b .end").bytes().to_vec();
    let second_record = bytes.len() - 32;
    bytes.copy_within(second_record - 32..second_record - 28, second_record);
    assert!(Binary::from_bytes(&bytes).unwrap_err().cause.contains("do not fit the symbol section"));
}
