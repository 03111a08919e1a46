//! Container version 1: a header, then code, symbols and kernel records.

use std::collections::HashMap;

use super::MAGIC;
use super::bytes::{Reader, Writer, utf8};
use super::words::{decode_code, encode_code};
use crate::error::require;
use crate::{Convention, FormatError, Kernel, Module, Version, limits};

/// The size of a version 1 file's header, which its code follows.
pub const HEADER_BYTES: usize = 32;
const RECORD_BYTES: usize = 32;

pub(super) fn decode(file: &[u8]) -> Result<Module, FormatError> {
    let mut header = Reader::new(file, "the header");
    header.take(8)?;
    let mut span = || Ok::<_, FormatError>((header.u32()? as usize, header.u32()? as usize));
    let (code, symbols, mut metadata) = (span()?, span()?, span()?);
    // The original writes offset 0 when it leaves the symbols out.
    if metadata.0 == 0 {
        metadata.0 = code.0.saturating_add(code.1);
    }
    let code = part(file, code, "the code section is outside the file")?;
    let symbol_bytes = part(file, symbols, "the symbol section is outside the file")?;
    let mut records = Reader::new(part(file, metadata, "the metadata is outside the file")?, "the metadata");

    let (mut index, mut code_read, mut names_read) = (0, 0, 0);
    let kernels = records.list("kernels", limits::KERNELS, |record| {
        let mut kernel = Kernel::new(name(symbol_bytes, symbols.0, record.u32()? as usize)?, Convention::Named);
        names_read += kernel.name.len();
        require!(names_read <= symbol_bytes.len(), "the kernels' names do not fit the symbol section");
        kernel.registers = record.u32()?;
        kernel.convention = Convention::Flat { local_bytes: record.u32()? };
        kernel.workgroup = [record.u32()?, record.u32()?, record.u32()?];
        let (start, size) = (record.u32()?, record.u32()? as usize);
        kernel.code = part(code, (start as usize, size), "its code is outside the code section")
            .and_then(|bytes| {
                code_read += size;
                require!(code_read <= code.len(), "its code overlaps another kernel's");
                decode_code(bytes, start, Version::V1)
            })
            .map_err(|error| error.within(index, &kernel.name))?;
        index += 1;
        Ok(kernel)
    })?;
    Ok(Module { version: Version::V1, kernels })
}

fn part<'a>(bytes: &'a [u8], (start, size): (usize, usize), otherwise: &str) -> Result<&'a [u8], FormatError> {
    bytes.get(start..).and_then(|rest| rest.get(..size)).ok_or_else(|| FormatError::new(otherwise))
}

fn name(symbols: &[u8], symbols_start: usize, position: usize) -> Result<String, FormatError> {
    if position == 0 || symbols.is_empty() {
        return Ok(String::new());
    }
    let rest = position.checked_sub(symbols_start).and_then(|start| symbols.get(start..)).unwrap_or_default();
    let end = rest.iter().take(limits::TEXT_BYTES + 1).position(|&byte| byte == 0);
    utf8(&rest[..end.ok_or_else(|| FormatError::new("a kernel's name is outside the symbol section"))?])
}

pub(super) fn encode(module: &Module) -> Result<Vec<u8>, FormatError> {
    // Kernels without names are written as the original's `--no-symbols` writes them.
    let with_symbols = module.kernels.is_empty() || module.kernels.iter().any(|kernel| !kernel.name.is_empty());
    let (mut code, mut symbols, mut first_symbols) = (Vec::new(), Vec::new(), HashMap::new());
    let mut places: Vec<(usize, usize, usize)> = Vec::new();
    for (index, kernel) in module.kernels.iter().enumerate() {
        require!(kernel.needed_version() == Version::V1, "kernel {:?} needs container version 2", kernel.name);
        require!(!kernel.name.contains('\0'), "a name in version 1 cannot hold a zero byte");
        let bytes = encode_code(&kernel.code, code.len() as u32).map_err(|error| error.within(index, &kernel.name))?;
        places.push((*first_symbols.entry(&kernel.name).or_insert(symbols.len()), code.len(), bytes.len()));
        code.extend(bytes);
        if with_symbols {
            symbols.extend(kernel.name.bytes().chain([0]));
        }
    }
    let symbols_start = HEADER_BYTES + code.len();
    let if_symbols = |offset| if with_symbols { offset } else { 0 };

    let mut out = Writer(MAGIC.to_vec());
    out.u16(1);
    out.u16(0);
    let metadata = (if_symbols(symbols_start + symbols.len()), 4 + RECORD_BYTES * places.len());
    for (start, size) in [(HEADER_BYTES, code.len()), (if_symbols(symbols_start), symbols.len()), metadata] {
        out.count(start);
        out.count(size);
    }
    out.0.extend(code.iter().chain(&symbols));
    out.count(places.len());
    for (kernel, (name, start, size)) in module.kernels.iter().zip(places) {
        out.count(if_symbols(symbols_start + name));
        out.u32(kernel.registers);
        out.u32(if let Convention::Flat { local_bytes } = kernel.convention { local_bytes } else { 0 });
        kernel.workgroup.iter().for_each(|&size| out.u32(size));
        out.count(start);
        out.count(size);
    }
    Ok(out.0)
}
