//! Container version 2: a header with a checksum, then tagged sections.

use super::MAGIC;
use super::bytes::{Reader, Writer};
use super::tile::{line_table, read_program, take_locations, write_program};
use super::words::{decode_code, encode_code};
use crate::error::require;
use crate::{
    Array, Capabilities, Convention, DType, FormatError, Kernel, LineTable, Location, Message, Module, Param,
    ParamKind, Piece, Role, Storage, Type, Version, limits,
};

pub(super) type Coded<T = ()> = Result<T, FormatError>;

/// The checksum covers everything from here on.
const CHECKED_FROM: usize = 16;
const KERNEL: &[u8] = b"KERN";
/// The tile program of the kernel just before it.
const TILES: &[u8] = b"TILE";
/// The line table of the kernel before it.
const LINES: &[u8] = b"LINE";
/// A reader that does not know a section with this flag must refuse the file; any other it skips.
const REQUIRED: u32 = 1;

const FLAT: u32 = 1;
const WIDE_INDEX: u32 = 2;
const FLATTENS: u32 = 4;
const HAS_SHAPES: u32 = 8;
const HAS_ROLES: u32 = 16;

pub(super) fn decode(file: &[u8]) -> Coded<Module> {
    let mut reader = Reader::new(file, "the file");
    reader.take(6)?;
    let (flags, size, checksum) = (reader.u16()?, reader.u32()? as usize, reader.u32()?);
    require!(flags == 0, "header flags {flags:#06x} are unknown");
    require!(size == file.len(), "the file has {} bytes, and its header says {size}", file.len());
    require!(crc32fast::hash(&file[CHECKED_FROM..]) == checksum, "the file is damaged: its checksum is wrong");

    let mut kernels: Vec<Kernel> = Vec::new();
    // The latest section that this release knows.
    let mut previous: &[u8] = b"";
    for _ in 0..reader.u32()? {
        let (tag, flags, payload) = (reader.take(4)?, reader.u32()?, reader.sized()?);
        let index = kernels.len();
        match tag {
            KERNEL => {
                require!(index < limits::KERNELS, "the file is over the limit of {index} kernels");
                let mut section = Reader::new(payload, "the kernel's section");
                let name = section.text()?;
                kernels.push(read_kernel(&name, section).map_err(|error| error.within(index, &name))?);
            }
            TILES => {
                let owner = kernels.last_mut().filter(|_| previous == KERNEL);
                let kernel = owner.ok_or_else(|| FormatError::new("a tile program follows no kernel"))?;
                let program = read_program(Reader::new(payload, "a tile program"));
                kernel.tiles = Some(Box::new(program.map_err(|error| error.within(index - 1, &kernel.name))?));
            }
            LINES => {
                let owner = kernels.last_mut().filter(|_| previous != LINES);
                let kernel = owner.ok_or_else(|| FormatError::new("a line table follows no kernel"))?;
                let instructions = kernel.tiles.as_ref().map_or(kernel.code.len(), |program| program.body.count());
                kernel.lines = read_lines(Reader::new(payload, "a line table"), instructions)?;
                if let Some(program) = &mut kernel.tiles {
                    take_locations(program, &mut kernel.lines)?;
                }
            }
            _ => {
                require!(flags & REQUIRED == 0, "section {} needs a newer release of WAVE", tag.escape_ascii());
                continue;
            }
        }
        previous = tag;
    }
    reader.finish()?;
    Ok(Module { version: Version::V2, kernels })
}

pub(super) fn unknown(what: &str, code: u8) -> FormatError {
    FormatError::new(format!("{what} {code} is unknown"))
}

pub(super) fn read_dtype(reader: &mut Reader) -> Coded<DType> {
    let code = reader.u8()?;
    DType::from_code(code).ok_or_else(|| unknown("type", code))
}

pub(super) fn read_kernel(name: &str, mut reader: Reader) -> Coded<Kernel> {
    let (flags, capabilities, local_bytes) = (reader.u32()?, reader.u32()?, reader.u32()?);
    require!(
        flags & !(FLAT | WIDE_INDEX | FLATTENS | HAS_SHAPES | HAS_ROLES) == 0,
        "kernel flags {flags:#x} need a newer release of WAVE"
    );
    require!(flags & FLAT != 0 || local_bytes == 0, "only a kernel with flat memory has local memory");
    let mut kernel =
        Kernel::new(name, if flags & FLAT != 0 { Convention::Flat { local_bytes } } else { Convention::Named });
    kernel.index_type = if flags & WIDE_INDEX != 0 { Type::I64 } else { Type::I32 };
    kernel.flattens = flags & FLATTENS != 0;
    kernel.capabilities = Capabilities::from_bits(capabilities)
        .ok_or_else(|| FormatError::new(format!("capabilities {capabilities:#x} need a newer release of WAVE")))?;
    kernel.registers = reader.u32()?;
    kernel.spill_slots = reader.u32()?;
    kernel.workgroup = [reader.u32()?, reader.u32()?, reader.u32()?];
    kernel.params = reader.list("parameters", limits::PARAMS, |reader| {
        let name = reader.text()?;
        let kind = match reader.u8()? {
            0 => ParamKind::Scalar(read_dtype(reader)?),
            1 => ParamKind::Array(reader.u8()?),
            2 => ParamKind::Fixed(reader.text()?),
            other => return Err(unknown("parameter kind", other)),
        };
        Ok(Param { name, kind })
    })?;
    kernel.arrays = reader.list("arrays", limits::ARRAYS, |reader| {
        let (name, element) = (reader.text()?, read_dtype(reader)?);
        let storage = match reader.u8()? {
            0 => Storage::Argument { rank: reader.u8()? },
            1 => Storage::Shared { len: reader.u32()? },
            2 => Storage::Private { len: reader.u32()? },
            3 => Storage::Constant { bytes: reader.sized()?.to_vec() },
            other => return Err(unknown("storage kind", other)),
        };
        Ok(Array { name, element, storage })
    })?;
    kernel.messages = reader.list("messages", limits::MESSAGES, |reader| {
        let pieces =
            reader.list("pieces of a message", 2 * limits::MESSAGE_VALUES + 1, |reader| match reader.u8()? {
                0 => Ok(Piece::Text(reader.text()?)),
                1 => Ok(Piece::Value { dtype: read_dtype(reader)?, format: reader.text()? }),
                other => Err(unknown("piece kind", other)),
            })?;
        Ok(Message { pieces })
    })?;
    kernel.code = decode_code(reader.sized()?, 0, Version::V2)?;
    if flags & HAS_SHAPES != 0 {
        kernel.shapes.index_axes = reader.u8()?;
        kernel.shapes.fixed = reader.list("fixed extents", limits::ARRAYS * limits::RANK, |reader| {
            Ok(crate::FixedExtent { array: reader.u8()?, axis: reader.u8()?, extent: reader.u32()? })
        })?;
        require!(!kernel.shapes.is_empty(), "the kernel's shapes are flagged, and empty");
    }
    if flags & HAS_ROLES != 0 {
        let roles = reader.list("roles", limits::ARRAYS, |reader| {
            let array = usize::from(reader.u8()?);
            let role = match reader.u8()? {
                0 => Role::View { root: reader.u8()?.into() },
                1 => Role::Untyped,
                2 => Role::SizedAtLaunch,
                3 => Role::Global { len: reader.u32()?, initial: reader.sized()?.to_vec() },
                4 => Role::Distinct,
                other => return Err(unknown("role", other)),
            };
            Ok((array, role))
        })?;
        require!(!roles.is_empty(), "the kernel's roles are flagged, and empty");
        require!(roles.is_sorted_by(|a, b| a.0 < b.0), "the kernel's roles are not in the order of their arrays");
        kernel.roles = roles.into_iter().collect();
    }
    reader.finish()?;
    Ok(kernel)
}

pub(super) fn read_lines(mut reader: Reader, instructions: usize) -> Coded<LineTable> {
    let files = reader.list("source files", limits::KERNELS, Reader::text)?;
    let mut locations = Vec::new();
    for _ in 0..reader.u32()? {
        let (count, location) = (reader.u32()? as usize, Location { file: reader.u32()?, line: reader.u32()? });
        require!(count <= instructions - locations.len(), "a line table is longer than its kernel");
        locations.resize(locations.len() + count, location);
    }
    reader.finish()?;
    Ok(LineTable { files, locations })
}

pub(super) fn encode(module: &Module) -> Coded<Vec<u8>> {
    let mut sections = Vec::new();
    for (index, kernel) in module.kernels.iter().enumerate() {
        let within = |error: FormatError| error.within(index, &kernel.name);
        sections.push((KERNEL, REQUIRED, write_kernel(kernel).map_err(within)?));
        if let Some(program) = &kernel.tiles {
            sections.push((TILES, REQUIRED, write_program(program).map_err(within)?));
        }
        let tile_lines = kernel.tiles.as_ref().map(|program| line_table(program, &kernel.lines.files));
        let lines = tile_lines.as_ref().unwrap_or(&kernel.lines);
        if *lines != LineTable::default() {
            sections.push((LINES, 0, write_lines(lines)?));
        }
    }
    let mut body = Writer::default();
    body.count(sections.len());
    for (tag, flags, payload) in sections {
        body.0.extend(tag);
        body.u32(flags);
        body.sized(&payload.0);
    }
    let mut out = Writer(MAGIC.to_vec());
    out.u16(2);
    out.u16(0);
    out.count(CHECKED_FROM + body.0.len());
    out.u32(crc32fast::hash(&body.0));
    out.0.extend(body.0);
    Ok(out.0)
}

pub(super) fn write_kernel(kernel: &Kernel) -> Coded<Writer> {
    let mut out = Writer::default();
    out.text(&kernel.name)?;
    let (flat, local_bytes) = match kernel.convention {
        Convention::Flat { local_bytes } => (FLAT, local_bytes),
        Convention::Named => (0, 0),
    };
    let wide = if kernel.index_type == Type::I64 { WIDE_INDEX } else { 0 };
    let shaped = if kernel.shapes.is_empty() { 0 } else { HAS_SHAPES };
    let has_roles = if kernel.roles.is_empty() { 0 } else { HAS_ROLES };
    let flags = flat | wide | shaped | has_roles | if kernel.flattens { FLATTENS } else { 0 };
    let numbers = [flags, kernel.capabilities.bits(), local_bytes, kernel.registers, kernel.spill_slots];
    numbers.iter().chain(&kernel.workgroup).for_each(|&number| out.u32(number));
    out.count(kernel.params.len());
    for param in &kernel.params {
        out.text(&param.name)?;
        match &param.kind {
            ParamKind::Scalar(dtype) => out.0.extend([0, *dtype as u8]),
            ParamKind::Array(array) => out.0.extend([1, *array]),
            ParamKind::Fixed(text) => {
                out.u8(2);
                out.text(text)?;
            }
        }
    }
    out.count(kernel.arrays.len());
    for array in &kernel.arrays {
        out.text(&array.name)?;
        out.u8(array.element as u8);
        match &array.storage {
            Storage::Argument { rank } => out.0.extend([0, *rank]),
            Storage::Shared { len } => out.0.extend([1].into_iter().chain(len.to_le_bytes())),
            Storage::Private { len } => out.0.extend([2].into_iter().chain(len.to_le_bytes())),
            Storage::Constant { bytes } => {
                out.u8(3);
                out.sized(bytes);
            }
        }
    }
    out.count(kernel.messages.len());
    for message in &kernel.messages {
        out.count(message.pieces.len());
        for piece in &message.pieces {
            match piece {
                Piece::Text(_) => out.u8(0),
                Piece::Value { dtype, .. } => out.0.extend([1, *dtype as u8]),
            }
            let (Piece::Text(text) | Piece::Value { format: text, .. }) = piece;
            out.text(text)?;
        }
    }
    out.sized(&encode_code(&kernel.code, 0)?);
    if shaped != 0 {
        out.u8(kernel.shapes.index_axes);
        out.count(kernel.shapes.fixed.len());
        for fixed in &kernel.shapes.fixed {
            out.0.extend([fixed.array, fixed.axis]);
            out.u32(fixed.extent);
        }
    }
    if has_roles != 0 {
        out.count(kernel.roles.len());
        for (&array, role) in &kernel.roles {
            out.u8(array as u8);
            match role {
                Role::View { root } => out.0.extend([0, *root as u8]),
                Role::Untyped => out.u8(1),
                Role::SizedAtLaunch => out.u8(2),
                Role::Distinct => out.u8(4),
                Role::Global { len, initial } => {
                    out.u8(3);
                    out.u32(*len);
                    out.sized(initial);
                }
            }
        }
    }
    Ok(out)
}

pub(super) fn write_lines(lines: &LineTable) -> Coded<Writer> {
    let mut out = Writer::default();
    out.count(lines.files.len());
    lines.files.iter().try_for_each(|file| out.text(file))?;
    let runs = lines.locations.chunk_by(|a, b| a == b);
    out.count(runs.clone().count());
    for run in runs {
        out.count(run.len());
        out.u32(run[0].file);
        out.u32(run[0].line);
    }
    Ok(out)
}
