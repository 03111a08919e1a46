//! Tries a vendor's libraries in a forked child first, so that one which crashes or hangs is only passed over.
//!
//! WAVE is a library, with no program of its own to start, so the child is a fork. It costs a few milliseconds and a
//! second start of a driver that works. One that finds no device is never loaded here at all.

use std::path::PathBuf;
use std::time::Duration;

use crate::environment;
use crate::registry::Unavailable;

const DEFAULT_SECONDS: u32 = 60;

/// Runs `open`, unless a child that ran it first found no device to use or did not survive.
///
/// `libraries` are those that `open` may load. There is no child if none is installed, nor if one is already loaded:
/// that one has survived, and may not work after a fork.
pub(super) fn guarded<T>(
    name: &str,
    libraries: &[PathBuf],
    open: impl Fn() -> Result<T, Unavailable>,
) -> Result<T, Unavailable> {
    let seconds = environment::read("WAVE_PROBE_SECONDS", "a whole number", |text| text.parse().ok())
        .map_err(|error| Unavailable::Misused(error.to_string()))?
        .unwrap_or(DEFAULT_SECONDS);
    let examine = || open().err();
    let patience = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
    match patience.and_then(|patience| child::objection(name, libraries, patience, examine)) {
        Some(objection) => Err(objection),
        None => open(),
    }
}

#[cfg(not(target_os = "linux"))]
mod child {
    use super::{Duration, PathBuf, Unavailable};

    pub fn objection(_: &str, _: &[PathBuf], _: Duration, _: impl Fn() -> Option<Unavailable>) -> Option<Unavailable> {
        None
    }
}

#[cfg(target_os = "linux")]
mod child {
    use std::fs::File;
    use std::io::{BufRead, BufReader, ErrorKind, Write};
    use std::os::fd::AsRawFd;
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::ExitStatusExt;
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::process::ExitStatus;

    use libloading::os::unix::Library;

    use super::{Duration, PathBuf, Unavailable};

    /// The first byte of an answer that has a reason.
    const ABSENT: u8 = b'a';
    const REFUSED: u8 = b'r';

    /// What `examine` says in a child, or how the child failed. `None` too if there is no need or no room for one.
    pub fn objection(
        name: &str,
        libraries: &[PathBuf],
        patience: Duration,
        examine: impl Fn() -> Option<Unavailable>,
    ) -> Option<Unavailable> {
        if !is_untried(libraries) {
            return None;
        }
        let (ours, theirs) = UnixStream::pair().ok()?;
        ours.set_read_timeout(Some(patience)).ok()?;
        // SAFETY: the child works on its own copy of memory and never returns. The C library resets its allocator's and
        // loader's locks in it, and a wait for any other ends with the parent's patience.
        let child = match unsafe { libc::fork() } {
            -1 => return None,
            0 => answer(&theirs, examine),
            child => child,
        };
        drop(theirs);
        // The answer ends with a zero, since another thread's child may hold the socket open.
        let mut said = Vec::new();
        let heard = BufReader::new(ours).read_until(0, &mut said);
        if heard.is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)) {
            // SAFETY: the child has not been waited for, so the number is still its own.
            unsafe { libc::kill(child, libc::SIGKILL) };
            // A process that is stuck in the kernel's driver dies only when it comes out.
            let _ = std::thread::Builder::new().spawn(move || wait(child));
            let seconds = patience.as_secs();
            return Some(Unavailable::Refused(format!("{name} did not start in {seconds} s (WAVE_PROBE_SECONDS)")));
        }
        let status = wait(child).map(|status| format!(", with {status}")).unwrap_or_default();
        match said.strip_suffix(&[0]) {
            Some([]) => None,
            Some([ABSENT, reason @ ..]) => Some(Unavailable::Absent(String::from_utf8_lossy(reason).into_owned())),
            Some([_, reason @ ..]) => Some(Unavailable::Refused(String::from_utf8_lossy(reason).into_owned())),
            None => Some(Unavailable::Refused(format!("{name} crashed when it was tried{status}"))),
        }
    }

    /// Whether one is installed, and none is loaded.
    fn is_untried(libraries: &[PathBuf]) -> bool {
        let mut is_installed = false;
        for path in libraries {
            // SAFETY: with this flag the loader looks for the file, and runs none of it.
            match unsafe { Library::open(Some(path), libc::RTLD_NOLOAD | libc::RTLD_LAZY) } {
                Ok(_) => return false,
                // It has no complaint, so it found the file.
                Err(libloading::Error::DlOpenUnknown) => is_installed = true,
                Err(_) => {}
            }
        }
        is_installed
    }

    fn answer(mut parent: &UnixStream, examine: impl Fn() -> Option<Unavailable>) -> ! {
        extern "C" fn leave() {
            // SAFETY: the function takes no pointer.
            unsafe { libc::_exit(1) }
        }
        // A crash here is not the program's: none of its handlers runs, no core is dumped, and nothing that it had
        // buffered is printed.
        // SAFETY: the pointer is to a local, and the rest are numbers and a function that does not unwind.
        unsafe {
            for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT] {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::atexit(leave);
            if let Ok(nowhere) = File::options().write(true).open("/dev/null") {
                libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO);
            }
        }
        let said = match catch_unwind(AssertUnwindSafe(examine)) {
            Ok(Some(Unavailable::Absent(reason))) => [&[ABSENT], reason.as_bytes(), &[0]].concat(),
            Ok(Some(Unavailable::Refused(reason))) => [&[REFUSED], reason.as_bytes(), &[0]].concat(),
            // The parent will meet the same misuse or panic, and deal with it.
            _ => vec![0],
        };
        let _ = parent.write_all(&said);
        // SAFETY: the function takes no pointer.
        unsafe { libc::_exit(0) }
    }

    /// `None` in a program that has its children reaped for it.
    fn wait(child: libc::pid_t) -> Option<ExitStatus> {
        let mut status = 0;
        // SAFETY: the pointer is to a local.
        while unsafe { libc::waitpid(child, &mut status, 0) } != child {
            if std::io::Error::last_os_error().kind() != ErrorKind::Interrupted {
                return None;
            }
        }
        Some(ExitStatus::from_raw(status))
    }
}
