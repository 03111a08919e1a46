//! Where ROCm's libraries are.
//!
//! A process may hold only one copy of ROCm: a second of its compiler aborts it, and a second runtime would not know
//! PyTorch's tensors and streams. So the copy that is loaded comes first, and then the one that PyTorch would load.

use std::path::{Path, PathBuf};

use crate::hooks;

pub const RUNTIME: &str = "amdhip64";
pub const COMPILER: &str = "amd_comgr";

/// Where a library may be, best first, under each version and then the bare name.
pub fn places(name: &str, versions: &[i32]) -> Vec<PathBuf> {
    if let Some(path) = loaded(name) {
        return vec![path];
    }
    let suffixes: Vec<_> = versions.iter().map(|version| format!(".{version}")).chain([String::new()]).collect();
    let beside = [RUNTIME, COMPILER].into_iter().find_map(loaded).and_then(|path| path.parent().map(Path::to_owned));
    let folders = beside.into_iter().chain(from_pip()).chain(of_the_system());
    folders.flat_map(|folder| suffixes.iter().map(move |end| folder.join(format!("lib{name}.so{end}")))).collect()
}

fn is_library(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|file| file.as_encoded_bytes().starts_with(format!("lib{name}.so").as_bytes()))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// PyTorch's wheels either carry ROCm, or depend on AMD's package of it.
fn from_pip() -> impl Iterator<Item = PathBuf> {
    let within = |package| hooks::package_folders().iter().map(move |folder| folder.join(package));
    let folders = within("torch/lib").chain(within("_rocm_sdk_core/lib"));
    folders.filter(|folder| entries(folder).any(|path| is_library(&path, RUNTIME)))
}

/// Those of `ROCM_PATH`, or else the loader's own path and then those of `/opt/rocm`. From ROCm 7.14, libraries are
/// in a folder such as `core-7.14`.
fn of_the_system() -> Vec<PathBuf> {
    let given = std::env::var_os("ROCM_PATH").filter(|path| !path.is_empty());
    let loaders = given.is_none().then(PathBuf::new);
    let root = PathBuf::from(given.unwrap_or("/opt/rocm".into()));
    let version = |path: &Path| -> Option<Vec<u32>> {
        path.file_name()?.to_str()?.strip_prefix("core-")?.split('.').map(|part| part.parse().ok()).collect()
    };
    let mut cores: Vec<_> = entries(&root).filter_map(|path| Some((version(&path)?, path.join("lib")))).collect();
    cores.sort();
    let newest_first = cores.into_iter().rev().map(|(_, folder)| folder);
    loaders.into_iter().chain([root.join("lib"), root.join("lib64")]).chain(newest_first).collect()
}

#[cfg(not(target_os = "linux"))]
fn loaded(_: &str) -> Option<PathBuf> {
    None
}

/// The copy of a library that this process holds.
#[cfg(target_os = "linux")]
fn loaded(name: &str) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;

    unsafe extern "C" fn list(object: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader names each object with a C string, and passes on the pointer to our vector.
        unsafe {
            let path = OsStr::from_bytes(CStr::from_ptr((*object).dlpi_name).to_bytes());
            (*paths.cast::<Vec<PathBuf>>()).push(path.into());
        }
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: the callback takes its last argument for this vector.
    unsafe { libc::dl_iterate_phdr(Some(list), (&raw mut paths).cast()) };
    paths.into_iter().find(|path| is_library(path, name))
}
