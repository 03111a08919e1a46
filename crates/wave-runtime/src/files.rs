//! Writes files so that a failure leaves the old contents.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

/// Linux follows no more than this.
const MOST_LINKS: usize = 40;
/// The permissions of a new file, less the umask.
const USUAL_MODE: u32 = 0o666;
pub(crate) const PRIVATE_MODE: u32 = 0o600;

/// Replaces a file whole or not at all.
///
/// A symbolic link is followed, and the file keeps its permissions and, where it may, its owner. A device, a pipe or
/// an open descriptor such as `/dev/stdout` is written to as the stream that it is.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    // This also refuses a folder or a read-only file, which a rename would not.
    let (old, target) = match File::options().append(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => (None, follow_links(path).ok_or(error)?),
        opened => {
            let mut file = opened?;
            match (file.metadata()?, follow_links(path)) {
                (old, Some(target)) if old.is_file() => (Some(old), target),
                _ => return file.write_all(contents),
            }
        }
    };
    let mode = if old.is_some() { PRIVATE_MODE } else { USUAL_MODE };
    let mut partial = partial_beside(&target, ".wave-", mode)?;
    let file = partial.as_file_mut();
    file.write_all(contents)?;
    old.iter().try_for_each(|old| copy_access(old, file))?;
    file.sync_all()?;
    Ok(partial.persist(target).map(drop)?)
}

/// A new file in the folder of `target`, which is removed unless it is persisted.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(crate) fn partial_beside(target: &Path, prefix: &str, mode: u32) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    // Unlike `tempfile_in`, this keeps the system's error code.
    Builder::new().prefix(prefix).suffix(".partial").make_in(target.parent().unwrap_or(target), |at| options.open(at))
}

/// Where a file is or would be, unless the path names an open descriptor or its folder is missing.
fn follow_links(path: &Path) -> Option<PathBuf> {
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..=MOST_LINKS {
        let folder = fs::canonicalize(path.parent()?).ok()?;
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            return None;
        }
        match fs::read_link(&path) {
            Ok(link) => path = folder.join(link),
            Err(_) => return Some(path),
        }
    }
    None
}

fn copy_access(old: &Metadata, file: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, but any member of a group may keep that.
        let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    }
    // A file system with one mode for all its files refuses to set any.
    if file.metadata()?.permissions() == old.permissions() { Ok(()) } else { file.set_permissions(old.permissions()) }
}
