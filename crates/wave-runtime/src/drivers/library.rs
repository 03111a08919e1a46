//! Calling a vendor's library that is loaded at run time.

use std::ffi::CStr;

/// The C string in a buffer.
pub fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes)).trim().to_owned()
}

/// What the system's loader said.
pub fn loader_message(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// Declares a table of a library's C functions, which `bind` fills or else names the first that is missing.
macro_rules! function_table {
    ($table:ident { $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)+ }) => {
        #[allow(non_snake_case)]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)+
        }

        impl $table {
            pub fn bind(library: libloading::Library) -> Result<Self, &'static str> {
                // Unloading a library that may have started threads is not safe.
                let library = std::mem::ManuallyDrop::new(library);
                // SAFETY: each type is the one that the library's header declares, and its code stays loaded.
                Ok(unsafe { Self { $($name: *library.get(stringify!($name)).map_err(|_| stringify!($name))?,)+ } })
            }
        }
    };
}
pub(super) use function_table;
