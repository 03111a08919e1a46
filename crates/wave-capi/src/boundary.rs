//! What every call shares: null checks, and errors and panics turned into return values.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use wave_sdk::{Error, Result};

const INTERNAL_ERROR: c_int = 9;

thread_local! {
    static LAST_ERROR: RefCell<Option<(c_int, CString)>> = const { RefCell::new(None) };
}

/// The `wave_error_t` of an error.
fn kind_of(error: &Error) -> c_int {
    match error {
        Error::Compile(_) => 1,
        Error::Format(_) => 2,
        Error::Device(_) => 3,
        Error::OutOfMemory { .. } => 4,
        Error::Kernel(_) => 5,
        Error::Type(_) => 6,
        Error::Value(_) | Error::Index(_) => 7,
        Error::Io { .. } => 8,
        _ => INTERNAL_ERROR,
    }
}

/// Runs the body of a call. On an error or a panic, it keeps the message and gives nothing.
#[inline]
pub fn guard<T>(body: impl FnOnce() -> Result<T>) -> Option<T> {
    let (kind, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(error)) => (kind_of(&error), error.to_string()),
        Err(panic) => (INTERNAL_ERROR, wave_sdk::panic_message(&*panic)),
    };
    // A call from a destructor may come after this thread's storage is gone.
    let _ = LAST_ERROR.try_with(|last| last.replace(Some((kind, c_string(&message)))));
    None
}

/// For a call that returns 0 or -1.
#[inline]
pub fn status(body: impl FnOnce() -> Result<()>) -> c_int {
    guard(body).map_or(-1, |()| 0)
}

/// For a call that returns a new handle or null.
pub fn create<T>(body: impl FnOnce() -> Result<T>) -> Option<Box<T>> {
    guard(body).map(Box::new)
}

/// Defines the function that frees a handle.
macro_rules! destructor {
    ($name:ident, $handle:ty) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name(handle: Option<Box<$handle>>) {
            $crate::boundary::guard(|| {
                drop(handle);
                Ok(())
            });
        }
    };
}
pub(crate) use destructor;

#[inline]
pub fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Error::Value(format!("'{name}' is null")))
}

pub fn unknown(enumeration: &str, value: c_int) -> Error {
    Error::Value(format!("{value} is not a {enumeration}"))
}

/// The entry of a table that is in the order of a C enumeration.
pub fn enumerator<T: Copy>(table: &[T], value: c_int, enumeration: &str) -> Result<T> {
    usize::try_from(value).ok().and_then(|at| table.get(at).copied()).ok_or_else(|| unknown(enumeration, value))
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// A `const char *`. Only C makes one.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the header asks for null or a terminated string that lasts through the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn optional(&self, name: &str) -> Result<Option<&str>> {
        let text = self.bytes().map(str::from_utf8);
        text.transpose().map_err(|_| Error::Value(format!("'{name}' is not UTF-8")))
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        required(self.optional(name)?, name)
    }
}

/// A pointer to elements, which may be null if there are none. Only C makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Elements<T>(*mut T);

impl<T> Elements<T> {
    #[inline]
    pub fn checked(&self, count: usize, name: &str) -> Result<*mut T> {
        if count == 0 {
            return Ok(std::ptr::dangling_mut());
        }
        required((!self.0.is_null()).then_some(()), name)?;
        if !self.0.is_aligned() || std::alloc::Layout::array::<T>(count).is_err() {
            return Err(Error::Value(format!("'{name}' is misaligned, or its count of {count} is too large")));
        }
        Ok(self.0)
    }

    /// # Safety
    /// `count` must be the one that the caller gave with this pointer.
    #[inline]
    pub unsafe fn get(&self, count: usize, name: &str) -> Result<&[T]> {
        // SAFETY: the pointer was checked, and the header asks for this many elements behind it.
        Ok(unsafe { slice::from_raw_parts(self.checked(count, name)?, count) })
    }
}

#[unsafe(no_mangle)]
extern "C" fn wave_last_error() -> *const c_char {
    let message = LAST_ERROR.try_with(|last| last.borrow().as_ref().map(|(_, message)| message.as_ptr()));
    message.ok().flatten().unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn wave_last_error_kind() -> c_int {
    LAST_ERROR.try_with(|last| last.borrow().as_ref().map_or(0, |(kind, _)| *kind)).unwrap_or(INTERNAL_ERROR)
}

#[unsafe(no_mangle)]
extern "C" fn wave_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
