//! Reads a function from the text that it prints as, but for the matrix and copy instructions of tile kernels.
//!
//! Values and loops may have any names, `;` starts a comment, and the last `halt` may be left out. Each instruction
//! is located at its line of the text.

use std::collections::HashMap;
use std::fmt::Debug;
use std::str::FromStr;

use wave_ir::{ArrayId, Block, Builder, Exit, Function, Input, Operation, Value, Values, verify};
use wave_isa::{
    Array, AtomicOp, Convention, DType, Kernel, Location, Message, Op, Order, Param, ParamKind, Piece, ReduceOp, Scope,
    Shuffle, Special, Storage, Type,
};

pub type Parsed<T> = Result<T, String>;

/// Parses and verifies a function.
pub fn parse(text: &str) -> Parsed<Function> {
    let lines = (1..).zip(text.lines()).map(|(number, line)| (number, tokens(line)));
    let mut parser = Parser {
        lines: lines.filter(|line| !line.1.is_empty()).collect::<Vec<_>>().into_iter(),
        line: 0,
        builder: Builder::new(Kernel::new("", Convention::Named)),
        values: HashMap::new(),
        loops: HashMap::new(),
        arrays: HashMap::new(),
        scalars: HashMap::new(),
    };
    if let Err(cause) = parser.kernel() {
        return Err(format!(
            "{cause}, in `{}`",
            text.lines().nth(parser.line.max(1) as usize - 1).unwrap_or("").trim()
        ));
    }
    let function = parser.builder.finish();
    verify(&function).map(|()| function)
}

/// The words, the quoted strings and the marks `=`, `{` and `}` of a line. Other punctuation only separates them.
fn tokens(line: &str) -> Vec<&str> {
    let separates = |c: char| c.is_whitespace() || ",()[]".contains(c);
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start_matches(separates));
    while !rest.is_empty() && !rest.starts_with(';') {
        let end = if rest.starts_with('"') { string_length(rest) } else { rest.find(separates) };
        let (token, after) = rest.split_at(end.unwrap_or(rest.len()));
        // A colon alone is an axis of an array.
        tokens.push(token.strip_suffix(':').filter(|name| !name.is_empty()).unwrap_or(token));
        rest = after.trim_start_matches(separates);
    }
    tokens
}

/// The length of the quoted string that starts some text.
fn string_length(text: &str) -> Option<usize> {
    let mut chars = text.char_indices().skip(1);
    loop {
        match chars.next()? {
            (at, '"') => return Some(at + 1),
            (_, '\\') => chars.next()?,
            _ => continue,
        };
    }
}

fn unquote(token: &str) -> Parsed<String> {
    let inner = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let (mut text, mut chars) = (String::new(), inner.ok_or(format!("expected a string, not `{token}`"))?.chars());
    while let Some(c) = chars.next() {
        text.push(match if c == '\\' { chars.next() } else { None } {
            None => c,
            Some('n') => '\n',
            Some('t') => '\t',
            Some(mark @ ('"' | '\\')) => mark,
            Some(other) => return Err(format!("unknown escape `\\{other}`")),
        });
    }
    Ok(text)
}

pub fn number<T: FromStr>(word: &str) -> Parsed<T> {
    word.parse().map_err(|_| format!("expected a number, not `{word}`"))
}

/// The one of these that a word names, in any case.
pub fn one_of<T: Copy + Debug>(choices: &[T], word: &str) -> Parsed<T> {
    let found = choices.iter().find(|choice| format!("{choice:?}").eq_ignore_ascii_case(word));
    found.copied().ok_or_else(|| format!("`{word}` is not among {choices:?}"))
}

/// The type and the bits of a constant.
pub fn constant(word: &str) -> Parsed<(Type, u64)> {
    let payload = |digits| u64::from_str_radix(digits, 16).map_err(|error| error.to_string());
    Ok(match word {
        "true" | "false" => (Type::Pred, (word == "true").into()),
        _ if let Some(digits) = word.strip_prefix("nan32.") => (Type::F32, payload(digits)?),
        _ if let Some(digits) = word.strip_prefix("nan64.") => (Type::F64, payload(digits)?),
        _ if let Some(digits) = word.strip_suffix("i64") => (Type::I64, number::<i64>(digits)? as u64),
        _ if let Some(digits) = word.strip_suffix("f64") => (Type::F64, number::<f64>(digits)?.to_bits()),
        _ if word.parse::<i128>().is_ok() => (Type::I32, (number::<i32>(word)? as u32).into()),
        _ => (Type::F32, number::<f32>(word)?.to_bits().into()),
    })
}

/// The register bits of a constant that is an element of this type.
pub fn element(word: &str, dtype: DType) -> Parsed<u64> {
    match constant(word)? {
        (ty, bits) if ty == dtype.register() => Ok(dtype.extend(bits)),
        _ => Err(format!("`{word}` is no {dtype}")),
    }
}

fn look_up<T: Copy>(names: &HashMap<&str, T>, name: Option<&&str>) -> Parsed<T> {
    let name = name.ok_or("a name is missing")?;
    names.get(name).copied().ok_or_else(|| format!("`{name}` is not defined"))
}

struct Parser<'a> {
    lines: std::vec::IntoIter<(u32, Vec<&'a str>)>,
    line: u32,
    builder: Builder,
    values: HashMap<&'a str, Value>,
    loops: HashMap<&'a str, Block>,
    arrays: HashMap<&'a str, ArrayId>,
    scalars: HashMap<&'a str, u8>,
}

impl<'a> Parser<'a> {
    fn next_line(&mut self) -> Parsed<Vec<&'a str>> {
        let (number, tokens) = self.lines.next().ok_or("a `}` is missing")?;
        self.line = number;
        Ok(tokens)
    }

    fn kernel(&mut self) -> Parsed<()> {
        let ["kernel", name, "{"] = self.next_line()?[..] else { return Err("expected `kernel NAME {`".into()) };
        let kernel = &mut self.builder.function.kernel;
        (kernel.name, kernel.lines.files) = (name.into(), vec![name.into()]);
        match self.block()? || self.next_line().is_ok() {
            true => Err("the kernel has ended".into()),
            false => Ok(()),
        }
    }

    /// Reads the lines of the current block, and gives whether `else` follows it.
    fn block(&mut self) -> Parsed<bool> {
        let mut has_ended = false;
        loop {
            let line = self.next_line()?;
            match line[..] {
                ["}"] => return Ok(false),
                ["}", "else", "{"] => return Ok(true),
                // The builder has closed a block whose last instruction never ends.
                ["unreachable"] if !has_ended => self.builder.exit(Exit::Unreachable),
                _ if has_ended || self.builder.is_closed() => return Err("this line cannot be reached".into()),
                _ if self.declaration(&line)? => {}
                _ if let Some(exit) = self.exit(&line)? => {
                    self.builder.exit(exit);
                    has_ended = true;
                }
                _ => self.instruction(&line)?,
            }
        }
    }

    /// Gives whether the line is one.
    fn declaration(&mut self, line: &[&'a str]) -> Parsed<bool> {
        let (function, bare) = (&mut self.builder.function, |name: &str| name.trim_start_matches('@').to_owned());
        let kernel = &mut function.kernel;
        match *line {
            ["index_type", ty] => kernel.index_type = one_of(Type::ALL, ty)?,
            ["workgroup", x, y, z] => function.fixed_workgroup = Some([number(x)?, number(y)?, number(z)?]),
            ["scalar", name, dtype] => {
                self.scalars.insert(name, kernel.params.len() as u8);
                kernel.params.push(Param { name: bare(name), kind: ParamKind::Scalar(one_of(DType::ALL, dtype)?) });
            }
            [storage @ ("array" | "shared" | "private" | "table"), name, dtype, ref size @ ..]
                if name.starts_with('@') =>
            {
                let dtype = one_of(DType::ALL, dtype)?;
                let storage = match (storage, size) {
                    ("array", _) => Storage::Argument { rank: size.len() as u8 },
                    ("shared", [len]) => Storage::Shared { len: number(len)? },
                    ("private", [len]) => Storage::Private { len: number(len)? },
                    ("table", _) => {
                        let bits = size.iter().map(|word| element(word, dtype)).collect::<Parsed<Vec<_>>>()?;
                        let bytes = bits.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size()));
                        Storage::Constant { bytes: bytes.collect() }
                    }
                    _ => return Err("expected one length".into()),
                };
                // A suffix only tells apart the arrays of one name.
                let array = Array { name: bare(name.split('.').next().unwrap_or(name)), element: dtype, storage };
                if array.is_argument() {
                    kernel.params.push(Param { name: bare(name), kind: ParamKind::Array(kernel.arrays.len() as u8) });
                }
                self.arrays.insert(name, self.builder.declare(array));
            }
            ["view", view, root] if view.starts_with('@') => {
                let [view, root] = [view, root].map(|name| look_up(&self.arrays, Some(&name)));
                kernel.roles.insert(view?.index(), wave_isa::Role::View { root: root?.index() });
            }
            ["message", ref words @ ..] if !words.contains(&"=") => kernel.messages.push(message(words)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn operands(&mut self, words: &[&str]) -> Parsed<Values> {
        let operand = |word| match (look_up(&self.values, Some(word)), constant(word)) {
            (Err(_), Ok((ty, bits))) => Ok(self.builder.constant(ty, bits)),
            (named, _) => named,
        };
        words.iter().map(operand).collect()
    }

    fn exit(&mut self, line: &[&str]) -> Parsed<Option<Exit>> {
        Ok(Some(match line {
            ["halt"] => Exit::Halt,
            ["yield", values @ ..] => Exit::Yield(self.operands(values)?),
            ["break", label, values @ ..] => Exit::Break(look_up(&self.loops, Some(label))?, self.operands(values)?),
            ["continue", label, values @ ..] => {
                Exit::Continue(look_up(&self.loops, Some(label))?, self.operands(values)?)
            }
            _ => return Ok(None),
        }))
    }

    /// Names values after `name, type` pairs.
    fn define(&mut self, declared: &[&'a str], values: &[Value]) -> Parsed<()> {
        let types = self.builder.types(values);
        if declared.len() != 2 * values.len() || declared.chunks(2).zip(&types).any(|(pair, ty)| pair[1] != ty.name()) {
            return Err(format!("expected results of the types {types:?}"));
        }
        self.values.extend(declared.iter().copied().step_by(2).zip(values.iter().copied()));
        Ok(())
    }

    fn instruction(&mut self, line: &[&'a str]) -> Parsed<()> {
        // The `=` of a loop's parameter follows the word `loop`.
        let (declared, text) = match line.iter().position(|word| matches!(*word, "=" | "loop" | "scope")) {
            Some(at) if line[at] == "=" => (&line[..at], &line[at + 1..]),
            _ => (&[][..], line),
        };
        let location = Location { file: 0, line: self.line };
        let results = match *text {
            ["if", condition, "{"] => {
                let (condition, (then, has_else)) = (self.operands(&[condition])?[0], self.arm(true)?);
                let (otherwise, _) = self.arm(has_else)?;
                self.builder.locate(location);
                self.builder.push_if(condition, then, otherwise)
            }
            ["loop" | "scope", label, ref params @ .., "{"] => {
                let (body, initial) = self.body(label, params)?;
                self.builder.locate(location);
                self.builder.push_loop(body, &initial)
            }
            [name, ref words @ ..] => {
                let subject = words.first().filter(|word| word.starts_with('@'));
                let (operation, args) =
                    (self.operation(name, subject)?, self.operands(&words[usize::from(subject.is_some())..])?);
                self.builder.locate(location);
                match (operation, &args[..]) {
                    (Operation::LoadVector { array, count }, &[offset]) => {
                        self.builder.load_vector(array, offset, count)
                    }
                    _ => {
                        let ty = declared.get(1).map(|ty| one_of(Type::ALL, ty)).transpose()?;
                        self.builder.push(operation, &args, ty).into_iter().collect()
                    }
                }
            }
            [] => return Err("expected an operation".into()),
        };
        self.define(declared, &results)
    }

    /// An arm, which is empty if it is not written, and whether `else` follows it.
    fn arm(&mut self, is_written: bool) -> Parsed<(Block, bool)> {
        let (outer, arm) = (self.builder.current(), self.builder.new_block());
        self.builder.switch_to(arm);
        let has_else = is_written && self.block()?;
        self.builder.exit(Exit::Yield(Values::new()));
        self.builder.switch_to(outer);
        Ok((arm, has_else))
    }

    /// A loop's body, and the first values of its parameters.
    fn body(&mut self, label: &'a str, params: &[&'a str]) -> Parsed<(Block, Values)> {
        let (mut declared, mut initial) = (Vec::new(), Values::new());
        for param in params.chunks(4) {
            let &[name, ty, "=", first] = param else { return Err("expected `name: type = value`".into()) };
            declared.extend([name, ty]);
            initial.extend(self.operands(&[first])?);
        }
        let (body, params) = self.builder.open_loop(&self.builder.types(&initial), true);
        self.define(&declared, &params)?;
        self.loops.insert(label, body);
        self.block()?;
        self.builder.close();
        Ok((body, initial))
    }

    fn operation(&self, name: &str, subject: Option<&&str>) -> Parsed<Operation> {
        use AtomicOp::{Add, And, Cas, Exchange, Max, Min, Or, Sub, Xor};
        let array = || look_up(&self.arrays, subject);
        let (dtype, scope) = (|word| one_of(DType::ALL, word), |word| one_of(Scope::ALL, word));
        let shuffle =
            |word| one_of(&[Shuffle::Index, Shuffle::Up, Shuffle::Down, Shuffle::Xor, Shuffle::Broadcast], word);
        let message = |word| match number(word)? {
            at if (at as usize) < self.builder.function.kernel.messages.len() => Ok(at),
            at => Err(format!("there is no message {at}")),
        };
        Ok(match name.split('.').collect::<Vec<_>>()[..] {
            ["global_id", axis] => Operation::Input(Input::GlobalId(number(axis)?)),
            ["param", ty] => Operation::Input(Input::Param(look_up(&self.scalars, subject)?, dtype(ty)?)),
            ["dim", axis] => Operation::Input(Input::Dim(array()?, number(axis)?)),
            ["stride", axis] => Operation::Input(Input::Stride(array()?, number(axis)?)),
            ["size", axis] => Operation::Input(Input::Size(number(axis)?)),
            ["register", register] => Operation::Input(Input::Register(number(register)?)),
            ["flat_bytes"] => Operation::Input(Input::FlatBytes),
            ["report_tag"] => Operation::Input(Input::ReportTag),
            ["load"] => Operation::Load(array()?),
            ["atomic_load", within] => Operation::AtomicLoad(array()?, scope(within)?),
            ["store"] => Operation::Store(array()?),
            ["load_vector", count] => Operation::LoadVector { array: array()?, count: number(count)? },
            ["store_vector", count] => Operation::StoreVector { array: array()?, count: number(count)? },
            ["atomic", op, within] => {
                let op = one_of(&[Add, Sub, Min, Max, And, Or, Xor, Exchange, Cas], op)?;
                Operation::Atomic(array()?, op, scope(within)?)
            }
            ["check", axis, index] => Operation::Check { array: array()?, axis: number(axis)?, index: dtype(index)? },
            ["assert", at] => Operation::Assert(message(at)?),
            ["print", at] => Operation::Print(message(at)?),
            ["shuffle", kind] => Operation::Shuffle(shuffle(kind)?),
            ["raw_shuffle", kind] => Operation::RawShuffle(shuffle(kind)?),
            ["raw_ballot"] => Operation::RawBallot,
            ["reduce", op, ty] => {
                Operation::Reduce(one_of(&[ReduceOp::Add, ReduceOp::Min, ReduceOp::Max], op)?, dtype(ty)?)
            }
            ["scan", ty] => Operation::Scan(dtype(ty)?),
            ["divergent_barrier"] => Operation::DivergentBarrier,
            ["wave_barrier"] => Operation::WaveBarrier,
            ["fence", order, within] => {
                Operation::Fence(one_of(&[Order::Acquire, Order::Release, Order::AcqRel], order)?, scope(within)?)
            }
            _ if let Ok(operation) = one_of(&ONE_WORD, name) => operation,
            _ if let Some(register) = Special::from_name(name) => Operation::Input(Input::Special(register)),
            _ if let Some(op) = Op::from_mnemonic(name) => Operation::Pure(op),
            _ => return Err(format!("`{name}` is no operation")),
        })
    }
}

/// The operations that print as their own names.
const ONE_WORD: [Operation; 10] = {
    use Operation::*;
    [Select, Bitcast, Low, High, Pack, Require, Ballot, Any, All, Barrier]
};

fn message(mut words: &[&str]) -> Parsed<Message> {
    let mut pieces = Vec::new();
    loop {
        let (piece, rest) = match words {
            [] => return Ok(Message { pieces }),
            [text, rest @ ..] if text.starts_with('"') => (Piece::Text(unquote(text)?), rest),
            [dtype, "as", format, rest @ ..] => {
                (Piece::Value { dtype: one_of(DType::ALL, dtype)?, format: unquote(format)? }, rest)
            }
            [dtype, rest @ ..] => (Piece::Value { dtype: one_of(DType::ALL, dtype)?, format: String::new() }, rest),
        };
        pieces.push(piece);
        words = rest;
    }
}
