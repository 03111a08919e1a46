//! Little-endian reading and writing.

use crate::error::require;
use crate::{FormatError, limits};

type Read<T> = Result<T, FormatError>;

pub(super) struct Reader<'a> {
    rest: &'a [u8],
    /// What these bytes are, for errors.
    what: &'static str,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { rest: bytes, what }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn take(&mut self, count: usize) -> Read<&'a [u8]> {
        require!(count <= self.rest.len(), "{} is cut short", self.what);
        let (taken, rest) = self.rest.split_at(count);
        self.rest = rest;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        let taken = self.take(N)?;
        Ok(std::array::from_fn(|at| taken[at]))
    }

    pub fn u8(&mut self) -> Read<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Read<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Read<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// Bytes after their `u32` length.
    pub fn sized(&mut self) -> Read<&'a [u8]> {
        let size = self.u32()?;
        self.take(size as usize)
    }

    /// UTF-8 after its `u16` length.
    pub fn text(&mut self) -> Read<String> {
        let size = self.u16()?;
        utf8(self.take(size.into())?)
    }

    /// Items after their `u32` count.
    pub fn list<T>(&mut self, what: &str, limit: usize, mut item: impl FnMut(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        let count = self.u32()? as usize;
        require!(count <= limit, "{count} {what} are over the limit of {limit}");
        (0..count).map(|_| item(self)).collect()
    }

    pub fn finish(self) -> Read<()> {
        require!(self.is_empty(), "{} has {} bytes too many", self.what, self.rest.len());
        Ok(())
    }
}

pub(super) fn utf8(bytes: &[u8]) -> Read<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| FormatError::new("a name or a text is not UTF-8"))
}

#[derive(Default)]
pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn u8(&mut self, value: u8) {
        self.0.push(value);
    }

    pub fn u16(&mut self, value: u16) {
        self.0.extend(value.to_le_bytes());
    }

    pub fn u32(&mut self, value: u32) {
        self.0.extend(value.to_le_bytes());
    }

    pub fn count(&mut self, count: usize) {
        self.u32(count as u32);
    }

    pub fn sized(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend(bytes);
    }

    pub fn text(&mut self, text: &str) -> Read<()> {
        require!(text.len() <= limits::TEXT_BYTES, "a name or a text is over {} bytes long", limits::TEXT_BYTES);
        self.u16(text.len() as u16);
        self.0.extend(text.as_bytes());
        Ok(())
    }
}
