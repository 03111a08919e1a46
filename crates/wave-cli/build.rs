//! Lists the conformance cases, so that `wave-conformance` carries them.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // `cases` links to the specification's folder, and `cargo package` copies what it holds. A checkout without symbolic
    // links has a file there, which holds the link's target.
    let link = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("cases");
    let folder = if link.is_dir() { link } else { link.with_file_name(fs::read_to_string(&link)?) };
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let mut list = String::new();
    for source in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "wave")) {
        let (name, launches) = (source.file_stem().unwrap_or_default(), source.with_extension("json"));
        list += &format!(
            "Files {{ name: {name:?}, source: include_str!({source:?}), launches: include_str!({launches:?}) }},\n"
        );
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("cases.rs"), format!("&[{list}]"))?)
}
