//! Reading and writing, with errors that name the file. The path `-` is standard input or output.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Stdout, Write};
use std::path::Path;

use wave_isa::{Binary, Module, limits, source};

use crate::Outcome;

/// Standard output.
pub struct Output(BufWriter<Stdout>);

impl Output {
    pub fn new() -> Self {
        Self(BufWriter::new(io::stdout()))
    }

    /// Writes a tool's result to a file, or here if none is named. It never replaces the tool's input.
    pub fn deliver(&mut self, bytes: &[u8], output: Option<&Path>, input: &Path) -> Outcome {
        let Some(path) = output.filter(|path| !is_standard(path)) else { return Ok(self.write_all(bytes)?) };
        if path.is_file() && fs::canonicalize(path).ok() == fs::canonicalize(input).ok() {
            return Err(format!("{} is the input; name another output with -o", path.display()).into());
        }
        // The path may be another name for standard output.
        self.flush()?;
        Ok(wave_runtime::files::replace(path, bytes)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?)
    }
}

fn name_output(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write to standard output: {error}"))
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(name_output)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(name_output)
    }
}

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read_bytes(path: &Path, limit: usize) -> Outcome<Vec<u8>> {
    let cannot = |error: io::Error| format!("cannot read {}: {error}", path.display());
    let too_large = || format!("{} is over the limit of {limit} bytes", path.display()).into();
    if fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > limit as u64) {
        return Err(too_large());
    }
    let source: Box<dyn Read> =
        if is_standard(path) { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(cannot)?) };
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(cannot)?;
    if bytes.len() > limit { Err(too_large()) } else { Ok(bytes) }
}

pub fn read_binary(path: &Path) -> Outcome<Binary> {
    let bytes = read_bytes(path, limits::FILE_BYTES)?;
    Ok(Binary::from_bytes(&bytes).map_err(|error| format!("{}: {error}", path.display()))?)
}

/// Gives the text of a source file to `parse`.
pub fn with_text<T>(path: &Path, limit: usize, parse: impl FnOnce(&str) -> Outcome<T>) -> Outcome<T> {
    let bytes = read_bytes(path, limit)?;
    if matches!(bytes[..], [b'W', b'A', b'V', b'E', _, 0, ..]) {
        return Err(format!("{} is a .wbin, not source text", path.display()).into());
    }
    parse(&source::decode(&bytes))
}

pub fn read_assembly(path: &Path) -> Outcome<Module> {
    with_text(path, wave_asm::SOURCE_BYTES, |text| Ok(wave_asm::assemble(text, &path.to_string_lossy())?))
}
