//! Compiled code on disk.
//!
//! The cache only ever saves time: an entry that cannot be read, checked or written is a miss. Entries appear by an
//! atomic rename, so processes need no lock. They are spread over a fixed number of folders, each with its share of
//! the size limit, so that a write tidies one small folder.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use crate::{Result, environment};

const DEFAULT_BYTES: u64 = 512 << 20;
const FOLDERS: u8 = 32;
/// Bounds the time that a write spends looking over its folder.
const ENTRIES_IN_FOLDER: usize = 256;
/// What a file takes on disk at the least.
const BLOCK_BYTES: u64 = 4096;
const EXTENSIONS: [&str; 2] = ["entry", "partial"];

/// Names an entry by all that it depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key([u8; 32]);

impl Key {
    /// The SHA-256 of a value, this release's version and the source of its compiler and translators.
    pub fn of(value: &impl Hash) -> Self {
        let mut hasher = Sha256(hmac_sha256::Hash::new());
        (env!("CARGO_PKG_VERSION"), env!("WAVE_SOURCE_FINGERPRINT"), value).hash(&mut hasher);
        Self(hasher.0.finalize())
    }
}

struct Sha256(hmac_sha256::Hash);

impl Hasher for Sha256 {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.finalize()[..8].iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
}

/// A folder of entries.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
    limit: u64,
}

impl Cache {
    /// A cache of at most `limit` bytes. With 0 it does nothing.
    pub fn new(folder: impl Into<PathBuf>, limit: u64) -> Self {
        Self { folder: (limit > 0).then(|| folder.into()), limit }
    }

    /// The cache in `WAVE_CACHE_DIR`, or else in the user's cache folder, limited to `WAVE_CACHE_SIZE`.
    pub fn from_environment() -> Result<Self> {
        let limit = environment::read("WAVE_CACHE_SIZE", "a size such as 0, 800K, 200M or 2G", parse_size)?;
        let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let users =
            || path("XDG_CACHE_HOME").or(path("LOCALAPPDATA")).or(std::env::home_dir().map(|home| home.join(in_home)));
        let folder = path("WAVE_CACHE_DIR").or_else(|| Some(users()?.join("wave-gpu")));
        Ok(folder.map_or(Self { folder: None, limit: 0 }, |folder| Self::new(folder, limit.unwrap_or(DEFAULT_BYTES))))
    }

    /// Where the entries are, unless the cache is off.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The contents of an entry, if it is there and intact.
    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.path(key)?;
        if fs::metadata(&path).ok()?.len() > self.share() {
            return None;
        }
        let mut contents = fs::read(&path).ok()?;
        let stored = contents.split_off(contents.len().checked_sub(4)?);
        if stored != checksum(key, &contents) {
            return None;
        }
        // The time of the last use decides what is evicted.
        let _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(contents)
    }

    /// Stores an entry if it can, and evicts those unused for longest.
    pub fn put(&self, key: &Key, contents: &[u8]) {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let Some(path) = self.path(key).filter(|_| on_disk(contents.len() as u64 + 4) <= self.share()) else { return };
        let writer = format!("{}-{}.partial", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed));
        let (partial, folder) = (path.with_extension(writer), path.with_file_name(""));
        let write = || {
            fs::create_dir_all(&folder)?;
            let mut file = File::create(&partial)?;
            file.write_all(contents)?;
            file.write_all(&checksum(key, contents))?;
            drop(file);
            fs::rename(&partial, &path)?;
            evict(&folder, self.share(), ENTRIES_IN_FOLDER)
        };
        if write().is_err() {
            let _ = fs::remove_file(&partial);
        }
    }

    /// Removes every entry that it can. Other files in the folder stay.
    pub fn clear(&self) {
        for folder in (0..FOLDERS).filter_map(|number| self.subfolder(number)) {
            let _ = evict(&folder, 0, 0);
        }
    }

    fn share(&self) -> u64 {
        self.limit / u64::from(FOLDERS)
    }

    fn subfolder(&self, number: u8) -> Option<PathBuf> {
        Some(self.folder()?.join(format!("{number:02x}")))
    }

    fn path(&self, key: &Key) -> Option<PathBuf> {
        let name: String = key.0.iter().map(|byte| format!("{byte:02x}")).collect();
        Some(self.subfolder(key.0[0] % FOLDERS)?.join(name + ".entry"))
    }
}

/// Covers the key too, so that a file under the wrong name is refused.
fn checksum(key: &Key, contents: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&key.0);
    crc.update(contents);
    crc.finalize().to_le_bytes()
}

fn on_disk(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(BLOCK_BYTES)
}

/// Keeps the newest of our files that fit the limits. What a killed writer left behind ages out with the rest.
fn evict(folder: &Path, most_bytes: u64, most_entries: usize) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let path = entry.path();
        let name = path.file_name()?.to_str()?;
        let is_ours = name.find('.') == Some(64) && EXTENSIONS.iter().any(|extension| name.ends_with(extension));
        let metadata = entry.metadata().ok().filter(|_| is_ours)?;
        Some((metadata.modified().ok()?, on_disk(metadata.len()), path))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort_unstable();
    let mut total = 0;
    for (newer, (_, bytes, path)) in files.iter().rev().enumerate() {
        total += bytes;
        if total > most_bytes || newer >= most_entries {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "K", "M", "G"].iter().position(|known| known.eq_ignore_ascii_case(unit))?;
    number.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
