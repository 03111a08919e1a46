//! The `TILE` section. A file numbers values in the order of their definitions, and states each one's type there.

use std::collections::HashMap;

use super::bytes::{Reader, Writer};
use super::v2::{Coded, read_dtype, read_kernel, read_lines, unknown, write_kernel, write_lines};
use crate::error::require;
use crate::tile::{self, Axis, Body, Extent, Field, Index, Instruction, Program, Row, Span, TileType, Value, View};
use crate::{FormatError, Kernel, LineTable, Location, Op, Part, limits};

const REPRODUCIBLE: u32 = 1;
const SPLIT: u32 = 2;
/// In place of a span's end or a view's mask.
const NO_VALUE: u16 = u16::MAX;

pub(super) fn read_program(mut reader: Reader) -> Coded<Program> {
    let (flags, waves, stages) = (reader.u32()?, reader.u8()?, reader.u8()?);
    require!(flags & !(REPRODUCIBLE | SPLIT) == 0, "tile flags {flags:#x} need a newer release of WAVE");
    let axes = reader.list("tile axes", tile::AXES, |reader| {
        let (name, size) = (reader.text()?, read_value(reader)?);
        let extent = match reader.u8()? {
            0 => Extent::Fixed(reader.u32()?),
            1 => Extent::Preferred(reader.u32()?),
            2 => Extent::Auto,
            3 => Extent::Whole,
            other => return Err(unknown("extent kind", other)),
        };
        Ok(Axis { name, size, extent })
    })?;
    let mut positions = 0..;
    let functions = reader.list("functions", tile::FUNCTIONS, |reader| {
        let part = Part::Function(positions.next().unwrap_or_default());
        read_function(reader).map_err(|error| error.in_part(part))
    })?;
    let mut decoder = Decoder { types: Vec::new(), instructions: 0 };
    let body = decoder.body(&mut reader, 1)?;
    reader.finish()?;
    let (reproducible, split) = (flags & REPRODUCIBLE != 0, flags & SPLIT != 0);
    Ok(Program { axes, types: decoder.types, functions, body, reproducible, split, waves, stages })
}

fn read_function(reader: &mut Reader) -> Coded<Kernel> {
    let mut section = Reader::new(reader.sized()?, "a function");
    let mut function = read_kernel(&section.text()?, section)?;
    function.lines = read_lines(Reader::new(reader.sized()?, "a line table"), function.code.len())?;
    Ok(function)
}

fn read_value(reader: &mut Reader) -> Coded<Value> {
    Ok(Value(reader.u16()?.into()))
}

fn read_optional(reader: &mut Reader) -> Coded<Option<Value>> {
    Ok(Some(read_value(reader)?).filter(|value| value.0 != NO_VALUE.into()))
}

fn read_span(reader: &mut Reader) -> Coded<Span> {
    Ok(Span { axis: reader.u8()?, start: read_value(reader)?, end: read_optional(reader)? })
}

fn read_field(reader: &mut Reader, field: Field) -> Coded {
    match field {
        Field::Bits(bits) => *bits = u64::from(reader.u32()?) | u64::from(reader.u32()?) << 32,
        Field::Param(byte) | Field::Array(byte) | Field::ArrayAxis(byte) | Field::Axis(byte) => *byte = reader.u8()?,
        Field::Function(number) | Field::Message(number) => *number = reader.u16()?,
        Field::Op(op) => {
            let (opcode, modifier) = (reader.u8()?, reader.u8()?);
            *op = Op::from_encoding(opcode, modifier).ok_or_else(|| unknown_instruction(opcode, modifier))?;
        }
        Field::Span(span) => *span = read_span(reader)?,
        Field::View(view) => {
            let array = reader.u8()?;
            let indices = reader.list("indices", limits::RANK, |reader| match reader.u8()? {
                0 => read_span(reader).map(Index::Span),
                1 => read_value(reader).map(Index::At),
                other => Err(unknown("index kind", other)),
            })?;
            *view = View { array, indices, mask: read_optional(reader)? };
        }
    }
    Ok(())
}

fn unknown_instruction(opcode: u8, modifier: u8) -> FormatError {
    FormatError::new(format!("opcode {opcode:#04x} with modifier {modifier} is unknown in a tile program"))
}

struct Decoder {
    types: Vec<TileType>,
    instructions: usize,
}

impl Decoder {
    fn definitions(&mut self, reader: &mut Reader) -> Coded<Vec<Value>> {
        reader.list("tile values", tile::INSTRUCTIONS, |reader| {
            require!(
                self.types.len() < tile::INSTRUCTIONS,
                "the program is over the limit of {} values",
                self.types.len()
            );
            self.types.push(TileType { element: read_dtype(reader)?, axes: reader.u16()? });
            Ok(Value(self.types.len() as u32 - 1))
        })
    }

    fn body(&mut self, reader: &mut Reader, depth: usize) -> Coded<Body> {
        require!(depth <= tile::NESTING, "{depth} nested bodies are over the limit of {}", tile::NESTING);
        let params = self.definitions(reader)?;
        let code = reader.list("tile instructions", tile::INSTRUCTIONS, |reader| {
            let at = self.instructions;
            self.instructions += 1;
            self.instruction(reader, depth)
                .map_err(|error| if error.instruction.is_some() { error } else { error.at(at) })
        })?;
        Ok(Body { params, code, yields: reader.list("yielded values", tile::INSTRUCTIONS, read_value)? })
    }

    fn instruction(&mut self, reader: &mut Reader, depth: usize) -> Coded<Instruction> {
        let limit = tile::INSTRUCTIONS;
        require!(self.instructions <= limit, "the program is over the limit of {limit} instructions");
        let (opcode, modifier) = (reader.u8()?, reader.u8()?);
        let row = Row::from_encoding(opcode, modifier).ok_or_else(|| unknown_instruction(opcode, modifier))?;
        let mut operation = (row.blank)();
        operation.fields().into_iter().try_for_each(|field| read_field(reader, field))?;
        let (args, results) = (reader.list("arguments", limit, read_value)?, self.definitions(reader)?);
        for body in operation.bodies_mut() {
            *body = self.body(reader, depth + 1)?;
        }
        Ok(Instruction { operation, args, results, location: Location::default() })
    }
}

/// Gives each instruction its place in the line table, which then holds only the files.
pub(super) fn take_locations(program: &mut Program, lines: &mut LineTable) -> Coded {
    let locations = std::mem::take(&mut lines.locations);
    require!(locations.is_empty() || locations.len() == program.body.count(), "the line table does not match the code");
    let mut locations = locations.into_iter();
    program.body.walk_mut(&mut |instruction| instruction.location = locations.next().unwrap_or_default());
    Ok(())
}

/// The line table that a file holds for a tile kernel.
pub(super) fn line_table(program: &Program, files: &[String]) -> LineTable {
    let mut locations = Vec::new();
    program.body.walk(&mut |instruction| locations.push(instruction.location));
    if locations.iter().all(|&location| location == Location::default()) {
        locations.clear();
    }
    LineTable { files: files.to_vec(), locations }
}

pub(super) fn write_program(program: &Program) -> Coded<Writer> {
    let mut body = Encoder { program, numbers: HashMap::new(), out: Writer::default() };
    body.body(&program.body)?;
    let mut head = Encoder { out: Writer::default(), numbers: body.numbers, program };
    head.out.u32(if program.reproducible { REPRODUCIBLE } else { 0 } | if program.split { SPLIT } else { 0 });
    head.out.0.extend([program.waves, program.stages]);
    head.out.count(program.axes.len());
    for axis in &program.axes {
        head.out.text(&axis.name)?;
        head.value(Some(axis.size))?;
        match axis.extent {
            Extent::Fixed(extent) => head.out.0.extend([0].into_iter().chain(extent.to_le_bytes())),
            Extent::Preferred(extent) => head.out.0.extend([1].into_iter().chain(extent.to_le_bytes())),
            Extent::Auto => head.out.u8(2),
            Extent::Whole => head.out.u8(3),
        }
    }
    let mut out = head.out;
    out.count(program.functions.len());
    for function in &program.functions {
        out.sized(&write_kernel(function)?.0);
        out.sized(&write_lines(&function.lines)?.0);
    }
    out.0.extend(body.out.0);
    Ok(out)
}

struct Encoder<'a> {
    program: &'a Program,
    /// The number in the file of each value defined so far.
    numbers: HashMap<Value, u16>,
    out: Writer,
}

impl Encoder<'_> {
    fn value(&mut self, value: Option<Value>) -> Coded {
        let number = value.map_or(Some(NO_VALUE), |value| self.numbers.get(&value).copied());
        self.out.u16(number.ok_or_else(|| FormatError::new("a tile value is used before it is defined"))?);
        Ok(())
    }

    fn values(&mut self, values: &[Value]) -> Coded {
        self.out.count(values.len());
        values.iter().try_for_each(|&value| self.value(Some(value)))
    }

    fn definitions(&mut self, values: &[Value]) -> Coded {
        self.out.count(values.len());
        for &value in values {
            let number = self.numbers.len();
            require!(number < tile::INSTRUCTIONS, "the program is over the limit of {number} values");
            require!(value.index() < self.program.types.len(), "there is no value {}", value.0);
            require!(self.numbers.insert(value, number as u16).is_none(), "value {} is defined twice", value.0);
            self.out.u8(self.program.ty(value).element as u8);
            self.out.u16(self.program.ty(value).axes);
        }
        Ok(())
    }

    fn span(&mut self, span: Span) -> Coded {
        self.out.u8(span.axis);
        self.value(Some(span.start)).and_then(|()| self.value(span.end))
    }

    fn field(&mut self, field: Field) -> Coded {
        match field {
            Field::Bits(bits) => self.out.0.extend(bits.to_le_bytes()),
            Field::Param(byte) | Field::Array(byte) | Field::ArrayAxis(byte) | Field::Axis(byte) => self.out.u8(*byte),
            Field::Function(number) | Field::Message(number) => self.out.u16(*number),
            Field::Op(op) => self.out.0.extend([op.info().opcode, op.info().modifier]),
            Field::Span(span) => self.span(*span)?,
            Field::View(view) => {
                self.out.u8(view.array);
                self.out.count(view.indices.len());
                for &index in &view.indices {
                    self.out.u8(matches!(index, Index::At(_)).into());
                    match index {
                        Index::Span(span) => self.span(span)?,
                        Index::At(value) => self.value(Some(value))?,
                    }
                }
                self.value(view.mask)?;
            }
        }
        Ok(())
    }

    fn body(&mut self, body: &Body) -> Coded {
        self.definitions(&body.params)?;
        self.out.count(body.code.len());
        for Instruction { operation, args, results, .. } in &body.code {
            let row = operation.row().ok_or_else(|| FormatError::new("there is no compare-and-swap on tiles"))?;
            self.out.0.extend([row.opcode, row.modifier]);
            operation.head().fields().into_iter().try_for_each(|field| self.field(field))?;
            self.values(args)?;
            self.definitions(results)?;
            operation.bodies().iter().try_for_each(|body| self.body(body))?;
        }
        self.values(&body.yields)
    }
}
