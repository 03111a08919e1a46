//! Fingerprints the source of a crate and of every WAVE crate under it, so that the disk cache never serves code made
//! by another compiler, even one with the same version number.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs};

/// Sets `WAVE_SOURCE_FINGERPRINT` for the crate whose build script calls this.
pub fn export() {
    let here = env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it");
    let mut hasher = DefaultHasher::new();
    hash_crate(Path::new(&here), &mut BTreeSet::new(), &mut hasher);
    println!("cargo::rustc-env=WAVE_SOURCE_FINGERPRINT={:016x}", hasher.finish());
}

/// A registry names its folders by version. There the siblings are not found, and the version identifies them.
fn hash_crate(folder: &Path, seen: &mut BTreeSet<String>, hasher: &mut DefaultHasher) {
    let Ok(manifest) = fs::read_to_string(folder.join("Cargo.toml")) else { return };
    for part in ["Cargo.toml", "src", "library"] {
        let path = folder.join(part);
        if path.exists() {
            println!("cargo::rerun-if-changed={}", path.display());
            hash_files(&path, hasher);
        }
    }
    let dependencies = manifest.lines().take_while(|line| *line != "[dev-dependencies]");
    for name in dependencies.filter_map(|line| line.split(['.', ' ']).next()) {
        if name.starts_with("wave-") && seen.insert(name.to_owned()) {
            hash_crate(&folder.with_file_name(name), seen, hasher);
        }
    }
}

fn hash_files(path: &Path, hasher: &mut DefaultHasher) {
    match fs::read_dir(path) {
        Ok(entries) => {
            let sorted: BTreeSet<_> = entries.flatten().map(|entry| entry.path()).collect();
            sorted.iter().for_each(|child| hash_files(child, hasher));
        }
        Err(_) => fs::read(path).unwrap_or_default().hash(hasher),
    }
}
