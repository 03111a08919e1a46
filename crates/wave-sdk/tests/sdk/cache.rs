//! The disk cache.

use std::fs;
use std::path::{Path, PathBuf};

use wave_runtime::cache::{Cache, Key};
use wave_sdk::{Language, Launch, Module, Options};

use crate::{empty_folder, emulator, ints, read};

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    children.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn a_damaged_or_misplaced_entry_is_a_miss() {
    let folder = empty_folder("damaged");
    let (cache, key, other) = (Cache::new(&folder, 1 << 20), Key::of(&1), Key::of(&2));
    assert_eq!(cache.get(&key), None);
    cache.put(&key, b"machine code");
    assert_eq!(cache.get(&key).unwrap(), b"machine code");
    let path = files(&folder).remove(0);
    let intact = fs::read(&path).unwrap();
    for position in 0..intact.len() {
        let mut flipped = intact.clone();
        flipped[position] ^= 1;
        for damaged in [&flipped, &intact[..position]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get(&key), None);
        }
    }
    cache.put(&other, b"other code");
    fs::copy(files(&folder).iter().find(|file| **file != path).unwrap(), &path).unwrap();
    assert_eq!(cache.get(&key), None);
    cache.put(&key, b"mended");
    assert_eq!(cache.get(&key).unwrap(), b"mended");
}

#[test]
fn a_folder_that_cannot_be_written_is_no_error() {
    // Permissions would not stop a test that runs as root.
    let obstacle = empty_folder("unwritable").join("file");
    fs::write(&obstacle, "").unwrap();
    let cache = Cache::new(obstacle.join("cache"), 1 << 20);
    cache.put(&Key::of(&1), b"code");
    cache.clear();
    assert_eq!(cache.get(&Key::of(&1)), None);
}

#[test]
fn the_size_is_bounded_and_entries_in_use_stay() {
    let folder = empty_folder("bounded");
    let (cache, favourite) = (Cache::new(&folder, 1 << 20), Key::of(&"favourite"));
    cache.put(&favourite, b"kept");
    for number in 0..600 {
        cache.put(&Key::of(&number), &[0; 4000]);
        assert!(cache.get(&favourite).is_some());
    }
    cache.put(&Key::of(&"huge"), &vec![0; 2 << 20]);
    let bytes: u64 = files(&folder).iter().map(|file| fs::metadata(file).unwrap().len()).sum();
    assert!((800_000..=1 << 20).contains(&bytes), "{bytes}");

    let strangers = folder.join("00/notes.entry");
    fs::write(&strangers, "not ours").unwrap();
    cache.clear();
    assert_eq!(files(&folder), [strangers]);
}

#[test]
fn a_reader_never_sees_half_of_a_write() {
    let folder = empty_folder("concurrent");
    let (cache, key) = (Cache::new(&folder, 1 << 30), Key::of(&1));
    cache.put(&key, &[0; 50_000]);
    std::thread::scope(|scope| {
        for writer in 1..5 {
            let cache = &cache;
            scope.spawn(move || {
                for _ in 0..50 {
                    cache.put(&key, &[writer; 50_000]);
                    let entry = cache.get(&key).unwrap();
                    assert!(entry == [entry[0]; 50_000]);
                }
            });
        }
    });
    assert_eq!(files(&folder).len(), 1);
}

#[test]
fn cuda_takes_folders_macros_and_instances_and_never_a_stale_header() {
    let (device, folder) = (emulator(), empty_folder("headers"));
    let source = "#include <value.h>\ntemplate <int N> __global__ void k(int* out) { *out = VALUE + TENS + ONE + N; }";
    let options = Options {
        include_dirs: vec![folder.clone()],
        defines: ["TENS=20", "ONE"].map(Options::define).into(),
        instantiate: vec!["k<4000>".into()],
        ..Options::default()
    };
    for value in [300, 500] {
        fs::write(folder.join("value.h"), format!("#define VALUE {value}")).unwrap();
        let (module, out) =
            (Module::compile_with(source, "k.cu", Language::Cpp, &options).unwrap(), ints(&device, &[0]));
        module.kernel("k<4000>").unwrap().launch(&device, &[(&out).into()], &Launch::default()).unwrap();
        assert_eq!(read(&out), [4021 + value]);
    }
}
