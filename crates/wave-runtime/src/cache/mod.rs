//! Compiled code on disk.
//!
//! The cache only ever saves time: an entry that cannot be read, checked or written is a miss. Entries appear by an
//! atomic rename, so processes need no lock. They are spread over a fixed number of folders, each with its share of
//! the size limit, so that a write tidies one small folder. Those folders and their files are private to the user.

mod private;

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Result, environment, files};

const DEFAULT_BYTES: u64 = 512 << 20;
const DEFAULT_NAME: &str = "wave-gpu";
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
    /// The SHA-256 of a value, this release's version and the source of its translators.
    pub fn of(value: &impl Hash) -> Self {
        let mut hasher = Sha256(hmac_sha256::Hash::new());
        (env!("CARGO_PKG_VERSION"), env!("WAVE_SOURCE_FINGERPRINT"), value).hash(&mut hasher);
        Self(hasher.0.finalize())
    }

    fn name(&self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).collect()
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
        let cache = Self { folder: (limit > 0).then(|| folder.into()), limit };
        let _ = cache.close_to_others();
        cache
    }

    /// The cache in `WAVE_CACHE_DIR`, or else in the user's cache folder, limited to `WAVE_CACHE_SIZE`.
    pub fn from_environment() -> Result<Self> {
        let limit = environment::read("WAVE_CACHE_SIZE", "a size such as 0, 800K, 200M or 2G", parse_size)?;
        let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let users =
            || path("XDG_CACHE_HOME").or(path("LOCALAPPDATA")).or(std::env::home_dir().map(|home| home.join(in_home)));
        let folder = path("WAVE_CACHE_DIR").or_else(|| Some(users()?.join(DEFAULT_NAME)));
        Ok(folder.map_or(Self { folder: None, limit: 0 }, |folder| Self::new(folder, limit.unwrap_or(DEFAULT_BYTES))))
    }

    /// Where the entries are, unless the cache is off.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The contents of an entry, if it is there and intact.
    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.path(key)?;
        let (mut file, mut contents) = (File::open(&path).ok()?, Vec::new());
        file.metadata().ok().filter(|entry| private::is_owned(entry) && entry.len() <= self.share())?;
        file.read_to_end(&mut contents).ok()?;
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
        if on_disk(contents.len() as u64 + 4) <= self.share() {
            let _ = self.write(key, contents);
        }
    }

    fn write(&self, key: &Key, contents: &[u8]) -> Option<()> {
        let path = self.path(key)?;
        let folder = path.parent()?;
        private::create_folder(folder).ok()?;
        let mut partial = files::partial_beside(&path, &format!("{}.", key.name()), files::PRIVATE_MODE).ok()?;
        partial.write_all(contents).and_then(|()| partial.write_all(&checksum(key, contents))).ok()?;
        partial.persist(&path).ok()?;
        evict(folder, self.share(), ENTRIES_IN_FOLDER).ok()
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

    /// The second name is for a folder such as `/tmp`, where someone else may have taken the first.
    fn subfolder(&self, number: u8) -> Option<PathBuf> {
        let (folder, names) = (self.folder()?, [format!("{number:02x}"), format!("{number:02x}-{}", private::user())]);
        names.into_iter().map(|name| folder.join(name)).find(|path| claim(path).unwrap_or(false))
    }

    fn path(&self, key: &Key) -> Option<PathBuf> {
        Some(self.subfolder(key.0[0] % FOLDERS)?.join(key.name() + ".entry"))
    }

    /// Closes a cache that was left open. The folder around it is closed only if it holds nothing else.
    fn close_to_others(&self) -> Option<()> {
        let folder = self.folder()?;
        let is_open =
            |number| fs::metadata(folder.join(format!("{number:02x}"))).is_ok_and(|it| !private::is_private(&it));
        if !folder.ends_with(DEFAULT_NAME) && !(0..FOLDERS).any(is_open) {
            return None;
        }
        let own = fs::symlink_metadata(folder).ok()?;
        let ours: Vec<_> = (0..FOLDERS).filter_map(|number| self.subfolder(number)).collect();
        let may_close = private::is_owned(&own) && !private::is_private(&own) && !private::is_public(&own);
        let holds_only_ours = || Some(fs::read_dir(folder).ok()?.flatten().all(|child| ours.contains(&child.path())));
        if may_close && holds_only_ours()? {
            private::close(folder, &own).ok()?;
        }
        Some(())
    }
}

/// Whether a folder is free, or is the user's and private. One that holds nothing but entries is made so.
fn claim(folder: &Path) -> io::Result<bool> {
    let metadata = match fs::symlink_metadata(folder) {
        Ok(metadata) if metadata.is_dir() && private::is_owned(&metadata) => metadata,
        found => return Ok(found.is_err()),
    };
    if !private::is_private(&metadata) {
        let children: Vec<_> = fs::read_dir(folder)?.flatten().collect();
        if !children.iter().all(is_entry) {
            return Ok(false);
        }
        private::close(folder, &metadata)?;
        for child in children {
            if let Some(entry) = child.metadata().ok().filter(private::is_owned) {
                let _ = private::close(&child.path(), &entry);
            }
        }
    }
    Ok(true)
}

/// Whether a file is named as an entry is, or one that is being written.
fn is_entry(file: &fs::DirEntry) -> bool {
    let is_ours = |name: &str| name.find('.') == Some(64) && EXTENSIONS.iter().any(|ending| name.ends_with(ending));
    file.file_name().to_str().is_some_and(is_ours)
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
        let metadata = entry.metadata().ok().filter(|_| is_entry(&entry))?;
        Some((metadata.modified().ok()?, on_disk(metadata.len()), entry.path()))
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
