//! Keeps the cache from other users: its entries tell what the user runs, and hold code that the user will run.

pub(super) use system::*;

#[cfg(unix)]
mod system {
    use std::fs::{self, DirBuilder, Metadata, Permissions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
    use std::path::Path;

    #[allow(unsafe_code)]
    pub fn user() -> u32 {
        // SAFETY: it takes nothing, and cannot fail.
        unsafe { libc::geteuid() }
    }

    pub fn is_owned(metadata: &Metadata) -> bool {
        metadata.uid() == user() && !metadata.is_symlink()
    }

    pub fn is_private(metadata: &Metadata) -> bool {
        metadata.mode() & 0o077 == 0
    }

    /// Whether everyone may write it, as they may `/tmp`.
    pub fn is_public(metadata: &Metadata) -> bool {
        metadata.mode() & 0o002 != 0
    }

    pub fn create_folder(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub fn close(path: &Path, metadata: &Metadata) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(metadata.mode() & 0o700))
    }
}

/// Files inherit their access from the user's own folder.
#[cfg(not(unix))]
mod system {
    use std::fs::{self, Metadata};
    use std::io;
    use std::path::Path;

    pub fn user() -> u32 {
        0
    }

    pub fn is_owned(_: &Metadata) -> bool {
        true
    }

    pub fn is_private(_: &Metadata) -> bool {
        true
    }

    pub fn is_public(_: &Metadata) -> bool {
        false
    }

    pub fn create_folder(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub fn close(_: &Path, _: &Metadata) -> io::Result<()> {
        Ok(())
    }
}
