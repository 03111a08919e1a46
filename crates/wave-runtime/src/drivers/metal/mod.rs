//! Apple GPUs, through Metal. `apple` makes the calls to the framework; the rest is the same on any platform, so that
//! tests can run it over `stand_in`.

#[cfg(target_os = "macos")]
mod apple;
#[cfg(any(target_os = "macos", feature = "metal-stand-in"))]
mod driver;
#[cfg(all(not(target_os = "macos"), feature = "metal-stand-in"))]
mod stand_in;

#[cfg(target_os = "macos")]
pub(crate) use apple::probe;

#[cfg(not(target_os = "macos"))]
pub(crate) fn probe() -> crate::registry::Probed {
    #[cfg(feature = "metal-stand-in")]
    if let Some(found) = stand_in::probe() {
        return found;
    }
    Err(crate::registry::Unavailable::Absent("Metal needs macOS".into()))
}
