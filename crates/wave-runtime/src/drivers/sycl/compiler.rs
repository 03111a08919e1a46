//! oneAPI's compiler, and the shared libraries that it builds.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{env, fs, io};

use libloading::Library;
use tempfile::TempDir;

use crate::cache::{Cache, Key};
use crate::drivers::library::loader_message;

const OPTIONS: [&str; 14] = [
    "-fsycl",
    "-O2",
    "-shared",
    "-fPIC",
    "-w",
    "-fp-model=precise",
    "-ffp-contract=off",
    "-foffload-fp32-prec-div",
    "-foffload-fp32-prec-sqrt",
    // In 2025.3 they remove barriers that a kernel needs. The device's compiler still optimises.
    "-fno-sycl-early-optimizations",
    "-fno-sycl-id-queries-fit-in-int",
    // The device's compiler then sees only the kernels that are launched.
    "-fsycl-device-code-split=per_kernel",
    "-fno-sycl-instrument-device-code",
    "-fbracket-depth=2048",
];

/// The SHA-256 of a library's source.
pub type Digest = [u8; 32];

/// One installation of `icpx`.
#[derive(Hash)]
pub struct Compiler {
    program: PathBuf,
    /// These change when it is upgraded in place, and cost less than asking for its version.
    stamp: (u64, Option<SystemTime>),
}

impl Compiler {
    /// `WAVE_SYCL_COMPILER`, or else `icpx` on the path, or else that of the oneAPI installation.
    pub fn find() -> Result<Self, String> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let at = |path: &Path| {
            let (program, metadata) = (path.canonicalize().ok()?, path.metadata().ok()?);
            metadata.is_file().then(|| Self { program, stamp: (metadata.len(), metadata.modified().ok()) })
        };
        if let Some(path) = variable("WAVE_SYCL_COMPILER").map(PathBuf::from) {
            return at(&path).ok_or_else(|| format!("WAVE_SYCL_COMPILER is {}, which is not a file", path.display()));
        }
        let root = PathBuf::from(variable("ONEAPI_ROOT").unwrap_or("/opt/intel/oneapi".into()));
        let search = variable("PATH").unwrap_or_default();
        let mut folders = env::split_paths(&search).filter(|folder| folder.is_absolute());
        let found =
            folders.find_map(|folder| at(&folder.join("icpx"))).or_else(|| at(&root.join("compiler/latest/bin/icpx")));
        found.ok_or_else(|| "oneAPI's compiler, icpx, was not found: put it on PATH or in WAVE_SYCL_COMPILER".into())
    }

    fn key(&self, digest: &Digest) -> Key {
        Key::of(&("sycl library", self, digest))
    }

    /// A library that was built earlier.
    pub fn cached(&self, cache: &Cache, digest: &Digest) -> Option<Built> {
        let (bytes, built) = (cache.get(&self.key(digest))?, Built(scratch().ok()?));
        fs::write(built.path(), bytes).ok().map(|()| built)
    }

    /// Builds a library, unless the cache has it.
    pub fn build(&self, cache: &Cache, source: &str) -> Result<(Digest, Built), String> {
        let digest = hmac_sha256::Hash::hash(source.as_bytes());
        if let Some(built) = self.cached(cache, &digest) {
            return Ok((digest, built));
        }
        let failed = |error: io::Error| format!("{} cannot be run: {error}", self.program.display());
        let folder = scratch().map_err(failed)?;
        fs::write(folder.path().join("source.cpp"), source).map_err(failed)?;
        let output = Command::new(&self.program)
            .args(OPTIONS)
            .args(["source.cpp", "-o", "library.so", "-Xlinker", "-rpath", "-Xlinker"])
            .arg(self.program.with_file_name("../lib"))
            .current_dir(folder.path())
            .env("TMPDIR", folder.path())
            .stdin(Stdio::null())
            .output()
            .map_err(failed)?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            let log: Vec<_> = log.lines().take(30).collect();
            return Err(format!("{} failed ({})\n{}", self.program.display(), output.status, log.join("\n")));
        }
        let built = Built(folder);
        cache.put(&self.key(&digest), &fs::read(built.path()).map_err(failed)?);
        Ok((digest, built))
    }
}

/// A library's file, which lasts until this is dropped.
pub struct Built(TempDir);

impl Built {
    pub fn path(&self) -> PathBuf {
        self.0.path().join("library.so")
    }

    pub fn open(&self) -> Result<Library, String> {
        // SAFETY: the compiler built this from our source, and its initialisers only register its kernels.
        unsafe { Library::new(self.path()) }
            .map_err(|error| format!("what icpx built cannot be loaded: {}", loader_message(&error)))
    }
}

/// A new folder that only this user can enter, removed when it is dropped.
fn scratch() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    // The loader takes a path that it has seen for the library that was there, so a name must never come twice.
    builder.prefix("wave-sycl-").rand_bytes(12).tempdir()
}
