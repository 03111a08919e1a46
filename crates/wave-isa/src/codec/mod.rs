//! Modules to bytes and back. Nothing here validates a kernel: [`Binary`](crate::Binary) does.

mod bytes;
mod tile;
mod v1;
mod v2;
mod words;

pub use v1::HEADER_BYTES as VERSION_1_HEADER_BYTES;
pub use words::{byte_offsets, encode_instruction};

use crate::error::require;
use crate::{FormatError, Module, Version, limits};

const MAGIC: &[u8; 4] = b"WAVE";

/// Reads a file of either version.
pub fn decode(bytes: &[u8]) -> Result<Module, FormatError> {
    within_limit(bytes)?;
    require!(bytes.starts_with(MAGIC), "this is not a .wbin file: it does not start with WAVE");
    match bytes::Reader::new(&bytes[4..], "the header").u16()? {
        1 => v1::decode(bytes),
        2 => v2::decode(bytes),
        other => Err(FormatError::new(format!("container version {other} is unknown; this release reads 1 and 2"))),
    }
}

/// Writes a module in its version. Version 1 drops line tables.
pub fn encode(module: &Module) -> Result<Vec<u8>, FormatError> {
    let bytes = match module.version {
        Version::V1 => v1::encode(module)?,
        Version::V2 => v2::encode(module)?,
    };
    within_limit(&bytes)?;
    Ok(bytes)
}

fn within_limit(bytes: &[u8]) -> Result<(), FormatError> {
    require!(bytes.len() <= limits::FILE_BYTES, "the file is over the limit of {} bytes", limits::FILE_BYTES);
    Ok(())
}
