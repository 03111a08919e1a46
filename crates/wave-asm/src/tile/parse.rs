//! Text to tile programs. The validator checks types; this checks names and form.

use std::collections::HashMap;

use wave_isa::tile::{
    self, Axis, Body, Extent, Field, Index, Instruction, Operation, Program, ROWS, Row, Span, TileType, Value, View,
};
use wave_isa::{Action, Convention, DType, Location, Op, limits};

use crate::error::{Parsed, suggestion};
use crate::lexer::{self, Lexeme, Lexer, Token};
use crate::literal::is_integer;
use crate::parser::{Draft, Names, closest};

/// The directives of thread-level code that a tile kernel cannot have.
const THREAD_LEVEL: [&str; 7] =
    [".registers", ".spill_slots", ".local_memory", ".workgroup_size", ".shared", ".private", ".constant"];

/// Reads the rest of a kernel, from after its `.tiles` to its `.end`.
pub(crate) fn read<'a>(draft: &mut Draft<'a>, lexer: &mut Lexer<'a>, file_name: &str) -> Parsed {
    if draft.has_set(".local_memory") {
        return Err(lexer.last.error("a tile kernel has no `.local_memory`"));
    }
    draft.kernel.convention = Convention::Named;
    let mut reader = Reader {
        draft,
        lexer,
        file_name,
        program: Program::default(),
        axes: Names::new("tile axis", tile::AXES),
        functions: Names::new("function", tile::FUNCTIONS),
        sizes: Vec::new(),
        visible: HashMap::new(),
        bound: Vec::new(),
        code: Vec::new(),
    };
    let yields = reader.statements(1)?;
    for (at, token) in std::mem::take(&mut reader.sizes) {
        let missing = || token.span.error(format!("the outermost body defines no {token}"));
        reader.program.axes[at].size = *reader.visible.get(token.text).ok_or_else(missing)?;
    }
    reader.program.body = Body { params: Vec::new(), code: reader.code, yields };
    draft.kernel.tiles = Some(Box::new(reader.program));
    Ok(())
}

struct Reader<'a, 'r> {
    draft: &'r mut Draft<'a>,
    lexer: &'r mut Lexer<'a>,
    file_name: &'r str,
    program: Program,
    axes: Names,
    functions: Names,
    /// The axes whose size is a value defined further down.
    sizes: Vec<(usize, Token<'a>)>,
    visible: HashMap<&'a str, Value>,
    /// The visible names, oldest first.
    bound: Vec<&'a str>,
    /// The innermost open body's instructions so far.
    code: Vec<Instruction>,
}

impl<'a> Reader<'a, '_> {
    /// Reads a body's statements and whatever closes it, and gives the values that it yields.
    fn statements(&mut self, depth: usize) -> Parsed<Vec<Value>> {
        let opening = self.lexer.last;
        let mut yields = None;
        loop {
            let token = self.lexer.take()?;
            match (token.lexeme, token.keyword().as_str()) {
                (Lexeme::EndOfLine, _) => {}
                (Lexeme::Mark('}'), _) if depth > 1 => return Ok(yields.unwrap_or_default()),
                (Lexeme::EndOfFile, _) | (_, ".end") if depth > 1 => return Err(opening.error("this body has no `}`")),
                (Lexeme::EndOfFile, _) => return Err(self.draft.places.kernel.error("this kernel has no `.end`")),
                (_, ".end") => return Ok(Vec::new()),
                (Lexeme::Word, word) if word.starts_with('.') => self.directive(token)?,
                _ if yields.is_some() => return Err(token.unexpected("`}` after `yield`")),
                (_, "yield") if depth == 1 => return Err(token.span.error("the outermost body yields nothing")),
                (_, "yield") => yields = Some(self.values(false)?),
                _ => self.instruction(token, depth)?,
            }
        }
    }

    fn directive(&mut self, token: Token<'a>) -> Parsed {
        let directive = token.keyword();
        if [".reproducible", ".split", ".waves", ".stages", ".tiles"].contains(&directive.as_str()) {
            if directive == ".tiles" || self.draft.has_set(&directive) {
                return Err(token.span.error(format!("this kernel already has {token}")));
            }
            self.draft.settings.push(directive.clone());
        }
        match directive.as_str() {
            ".reproducible" => self.program.reproducible = true,
            ".split" => self.program.split = true,
            ".waves" => self.program.waves = self.lexer.take()?.count("the number of waves", 255)? as u8,
            ".stages" => self.program.stages = self.lexer.take()?.count("the number of stages", 255)? as u8,
            ".axis" => self.axis(token)?,
            ".function" => self.function(token)?,
            other if THREAD_LEVEL.contains(&other) => {
                return Err(token.span.error(format!("a tile kernel has no {token} outside its functions")));
            }
            _ => self.draft.directive(token, self.lexer)?,
        }
        Ok(())
    }

    fn axis(&mut self, directive: Token) -> Parsed {
        let name = self.axes.declare(self.lexer.take()?)?;
        self.lexer.expect(',')?;
        let size = match self.lexer.take()? {
            token if token.lexeme == Lexeme::Value => {
                self.sizes.push((self.program.axes.len(), token));
                Value(0)
            }
            token => self.value(token)?,
        };
        self.lexer.expect(',')?;
        let form = self.lexer.take()?;
        let extent = match form.keyword().as_str() {
            "auto" => Extent::Auto,
            "whole" => Extent::Whole,
            "prefer" => Extent::Preferred(self.lexer.take()?.count("an extent", tile::EXTENT)?),
            _ if form.lexeme == Lexeme::Number => Extent::Fixed(form.count("an extent", tile::EXTENT)?),
            _ => return Err(form.unexpected("an extent such as `64`, `prefer 64`, `auto` or `whole`")),
        };
        self.program.axes.push(Axis { name, size, extent });
        self.draft.places.axes.push(directive.span.to(self.lexer.last));
        Ok(())
    }

    fn function(&mut self, directive: Token) -> Parsed {
        let name = self.lexer.take()?;
        let mut draft = Draft::new(self.functions.declare(name)?, directive.span.to(name.span));
        draft.read(self.lexer, self.file_name, true)?;
        let (function, places) = draft.finish(self.file_name)?;
        self.program.functions.push(function);
        self.draft.places.functions.push(places);
        if self.draft.places.instructions() > limits::FILE_INSTRUCTIONS {
            return Err(name.span.error(format!("a file may have at most {} instructions", limits::FILE_INSTRUCTIONS)));
        }
        Ok(())
    }

    fn instruction(&mut self, first: Token<'a>, depth: usize) -> Parsed {
        let (mut named, mut mnemonic) = (Vec::new(), first);
        if first.lexeme == Lexeme::Value {
            named = self.definitions(first)?;
            self.lexer.expect('=')?;
            mnemonic = self.lexer.take()?;
        }
        let mut operation = operation(mnemonic)?;
        let mut after_operand = false;
        for field in operation.fields().into_iter().filter(|field| !matches!(field, Field::Op(_))) {
            if std::mem::replace(&mut after_operand, true) {
                self.lexer.expect(',')?;
            }
            self.field(field, mnemonic, named.first().map(|(_, ty)| ty.element))?;
        }
        let args = self.values(after_operand)?;
        let span = first.span.to(self.lexer.last);
        self.place(span)?;
        let mut results = self.allocate(&named)?;
        if let (Operation::Atomic(view, _), true) = (&operation, named.is_empty()) {
            let element = self.draft.kernel.arrays[usize::from(view.array)].element;
            results.push(self.fresh(TileType { element, axes: self.program.axes_of(view) }, span)?);
        }
        for (at, body) in operation.bodies_mut().iter_mut().enumerate() {
            if at == 0 || self.accept_word("else")? {
                *body = self.body(depth + 1)?;
            }
        }
        if !self.lexer.next.ends_line() && self.lexer.next.lexeme != Lexeme::Mark('}') {
            return Err(self.lexer.next.unexpected("the end of the instruction"));
        }
        self.bind(&named, &results)?;
        self.code.push(Instruction { operation, args, results, location: Location::default() });
        Ok(())
    }

    /// Records where the next instruction, in the order of text, was written.
    fn place(&mut self, span: lexer::Span) -> Parsed {
        if self.draft.places.code.len() == tile::INSTRUCTIONS {
            return Err(span.error(format!("a tile kernel may have at most {} instructions", tile::INSTRUCTIONS)));
        }
        self.draft.places.code.push(span);
        self.draft.kernel.lines.locations.extend(self.draft.location);
        Ok(())
    }

    fn body(&mut self, depth: usize) -> Parsed<Body> {
        if depth > tile::NESTING {
            return Err(self.lexer.next.span.error(format!("at most {} bodies may be open at once", tile::NESTING)));
        }
        let (outer_names, mut named) = (self.bound.len(), Vec::new());
        if self.lexer.accept('(')? {
            let first = self.lexer.take()?;
            named = self.definitions(first)?;
            self.lexer.expect(')')?;
        }
        self.lexer.expect('{')?;
        let params = self.allocate(&named)?;
        self.bind(&named, &params)?;
        let outer_code = std::mem::take(&mut self.code);
        let yields = self.statements(depth)?;
        for name in self.bound.drain(outer_names..) {
            self.visible.remove(name);
        }
        Ok(Body { params, code: std::mem::replace(&mut self.code, outer_code), yields })
    }

    fn accept_word(&mut self, word: &str) -> Parsed<bool> {
        let found = self.lexer.next.text.eq_ignore_ascii_case(word);
        if found {
            self.lexer.take()?;
        }
        Ok(found)
    }

    /// `%a: f32[M], %b: i32`, from its first token.
    fn definitions(&mut self, mut name: Token<'a>) -> Parsed<Vec<(Token<'a>, TileType)>> {
        let mut named = Vec::new();
        loop {
            if name.lexeme != Lexeme::Value {
                return Err(name.unexpected("a value's name, such as `%x`"));
            }
            if !self.lexer.accept(':')? {
                return Err(self.lexer.next.unexpected(&format!("`:` and the type of {name}")));
            }
            room(named.len(), name.span)?;
            named.push((name, self.ty()?));
            if !self.lexer.accept(',')? {
                return Ok(named);
            }
            name = self.lexer.take()?;
        }
    }

    fn ty(&mut self) -> Parsed<TileType> {
        let mut ty = TileType { element: self.lexer.take()?.dtype()?, axes: 0 };
        if self.lexer.accept('[')? {
            self.bracketed(|reader, token| {
                let axis = 1 << reader.axes.find(token)?;
                if ty.axes & axis != 0 {
                    return Err(token.span.error(format!("this type has axis {token} twice")));
                }
                ty.axes |= axis;
                Ok(())
            })?;
        }
        Ok(ty)
    }

    /// The rest of a list after its `[`. `item` reads one, from its first token.
    fn bracketed(&mut self, mut item: impl FnMut(&mut Self, Token<'a>) -> Parsed) -> Parsed {
        let mut is_first = true;
        while !self.lexer.accept(']')? {
            if !std::mem::take(&mut is_first) && !self.lexer.accept(',')? {
                return Err(self.lexer.next.unexpected("`,` or `]`"));
            }
            let token = self.lexer.take()?;
            item(self, token)?;
        }
        Ok(())
    }

    fn fresh(&mut self, ty: TileType, span: lexer::Span) -> Parsed<Value> {
        room(self.program.types.len(), span)?;
        self.program.types.push(ty);
        Ok(Value(self.program.types.len() as u32 - 1))
    }

    fn allocate(&mut self, named: &[(Token, TileType)]) -> Parsed<Vec<Value>> {
        named.iter().map(|&(name, ty)| self.fresh(ty, name.span)).collect()
    }

    fn bind(&mut self, named: &[(Token<'a>, TileType)], values: &[Value]) -> Parsed {
        for (&(name, _), &value) in named.iter().zip(values) {
            if self.visible.insert(name.text, value).is_some() {
                return Err(name.span.error(format!("{name} is already defined")));
            }
            self.bound.push(name.text);
        }
        Ok(())
    }

    /// A name, or a literal, whose constant goes above the instruction being read.
    fn value(&mut self, token: Token) -> Parsed<Value> {
        if token.lexeme == Lexeme::Value {
            return self.visible.get(token.text).copied().ok_or_else(|| {
                let hint = closest(token.text, self.bound.iter().copied().filter(|name| name.len() > 3));
                token.span.error(format!("no value {token} is defined above, in this body or one around it{hint}"))
            });
        }
        if token.lexeme != Lexeme::Number && !["inf", "nan"].contains(&token.keyword().as_str()) {
            return Err(token.unexpected("a value, such as `%x` or `1`"));
        }
        let element = if is_integer(token.text) { DType::I32 } else { DType::F32 };
        let operation = Operation::Constant(token.immediate()?.into());
        self.place(token.span)?;
        let value = self.fresh(TileType { element, axes: 0 }, token.span)?;
        self.code.push(Instruction {
            operation,
            args: Vec::new(),
            results: vec![value],
            location: Location::default(),
        });
        Ok(value)
    }

    fn next_value(&mut self) -> Parsed<Value> {
        let token = self.lexer.take()?;
        self.value(token)
    }

    fn values(&mut self, after_operand: bool) -> Parsed<Vec<Value>> {
        let next = self.lexer.next;
        let is_empty = next.ends_line() || matches!(next.lexeme, Lexeme::Mark('(' | '{' | '}'));
        let (mut values, mut more) = (Vec::new(), if after_operand { self.lexer.accept(',')? } else { !is_empty });
        while more {
            room(values.len(), self.lexer.next.span)?;
            values.push(self.next_value()?);
            more = self.lexer.accept(',')?;
        }
        Ok(values)
    }

    /// `element` is that of the instruction's result.
    fn field(&mut self, field: Field, mnemonic: Token, element: Option<DType>) -> Parsed {
        let token = self.lexer.take()?;
        match field {
            Field::Bits(bits) => {
                let element = element.ok_or_else(|| mnemonic.span.error(format!("{mnemonic} needs a result")))?;
                *bits = element.extend(token.element(element)?);
            }
            Field::Param(param) => *param = self.draft.params.find(token)? as u8,
            Field::Array(array) => *array = self.draft.arrays.find(token)? as u8,
            Field::ArrayAxis(axis) => *axis = token.count("an axis", limits::RANK as u32 - 1)? as u8,
            Field::Axis(axis) => *axis = self.axes.find(token)? as u8,
            Field::Function(function) => *function = self.functions.find(token)? as u16,
            Field::Message(message) => *message = self.draft.messages.find(token)? as u16,
            Field::Span(span) => *span = self.span(token)?,
            Field::View(view) => *view = self.view(token)?,
            Field::Op(_) => {}
        }
        Ok(())
    }

    fn span(&mut self, axis: Token) -> Parsed<Span> {
        let axis = self.axes.find(axis)? as u8;
        self.lexer.expect('(')?;
        let start = self.next_value()?;
        let end = if self.lexer.accept(',')? { Some(self.next_value()?) } else { None };
        self.lexer.expect(')')?;
        Ok(Span { axis, start, end })
    }

    fn view(&mut self, array: Token) -> Parsed<View> {
        let (array, mut indices) = (self.draft.arrays.find(array)? as u8, Vec::new());
        self.lexer.expect('[')?;
        self.bracketed(|reader, token| {
            if indices.len() == limits::RANK {
                return Err(token.span.error(format!("an array may have at most {} axes", limits::RANK)));
            }
            let is_span = matches!(token.lexeme, Lexeme::Word | Lexeme::Quoted) || reader.lexer.next.text == "(";
            indices.push(if is_span { Index::Span(reader.span(token)?) } else { Index::At(reader.value(token)?) });
            Ok(())
        })?;
        let mask = if self.accept_word("where")? { Some(self.next_value()?) } else { None };
        Ok(View { array, indices, mask })
    }
}

/// Checks that one more value may join `count` others.
fn room(count: usize, span: lexer::Span) -> Parsed {
    if count == tile::INSTRUCTIONS {
        return Err(span.error(format!("a tile kernel may have at most {count} values")));
    }
    Ok(())
}

fn operation(token: Token) -> Parsed<Operation> {
    if token.lexeme != Lexeme::Word {
        return Err(token.unexpected("an instruction"));
    }
    let name = token.keyword();
    match (Row::from_mnemonic(&name).map(|row| (row.blank)()), Op::from_mnemonic(&name)) {
        (Some(Operation::Apply(_)), _) => {
            Err(token.span.error("write the pure instruction's own mnemonic, such as `fadd`"))
        }
        (Some(operation), _) => Ok(operation),
        (None, Some(op)) if op.action() == Action::Pure => Ok(Operation::Apply(op)),
        (None, Some(_)) => Err(token.span.error(format!("{name} is not pure, and takes no tiles"))),
        (None, None) => {
            let pure = Op::ALL.iter().filter(|op| op.action() == Action::Pure).map(|op| op.mnemonic());
            let hint = suggestion(&name, ROWS.iter().map(|row| row.mnemonic).chain(pure));
            Err(token.span.error(format!("unknown instruction {token}{hint}")))
        }
    }
}
