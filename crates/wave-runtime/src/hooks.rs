//! What a binding replaces: where kernels print, how the emulator learns of Ctrl-C, and where packages are.
//!
//! The runtime holds no lock while it calls a hook, so a hook may take an interpreter's.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use crate::lock;

type Output = Arc<dyn Fn(&str) + Send + Sync>;

static OUTPUT: Mutex<Option<Output>> = Mutex::new(None);
static INTERRUPT_CHECK: Mutex<Option<fn() -> bool>> = Mutex::new(None);
static PACKAGE_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Sends what kernels print to `output`, or with `None` to standard output. It is called on the thread that launches
/// on the emulator, and on the thread that synchronises with a GPU.
pub fn set_output(output: Option<Output>) {
    let _previous = std::mem::replace(&mut *lock(&OUTPUT), output);
}

/// Has the emulator call `check` now and then on the launching thread. When it returns true, the launch stops with
/// [`Error::Interrupted`](crate::Error::Interrupted).
pub fn set_interrupt_check(check: Option<fn() -> bool>) {
    *lock(&INTERRUPT_CHECK) = check;
}

/// Names the folders of Python's packages, among which pip may have installed ROCm. Only the first call counts.
pub fn set_package_folders(folders: Vec<PathBuf>) {
    PACKAGE_FOLDERS.get_or_init(|| folders);
}

pub(crate) fn package_folders() -> &'static [PathBuf] {
    PACKAGE_FOLDERS.get().map_or(&[], Vec::as_slice)
}

pub(crate) fn print(text: &str) {
    if text.is_empty() {
        return;
    }
    let output = lock(&OUTPUT).clone();
    match output {
        Some(output) => output(text),
        None => {
            // A closed pipe must not fail the kernel.
            let mut stdout = std::io::stdout().lock();
            let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        }
    }
}

pub(crate) fn is_interrupted() -> bool {
    let check = *lock(&INTERRUPT_CHECK);
    check.is_some_and(|check| check())
}
