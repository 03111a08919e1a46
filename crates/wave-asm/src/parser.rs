//! A file of kernels, from its statements to a validated module.

use std::collections::HashMap;

use wave_isa::{Binary, Convention, FormatError, Kernel, LineTable, Location, Module, Part, Version, limits};

use crate::SOURCE_BYTES;
use crate::error::{Parsed, Problem, suggestion};
use crate::lexer::{Lexeme, Lexer, Span, Token};

/// What the original declares when the source does not say.
const DEFAULT_REGISTERS: u32 = 32;

/// The names of one kind of thing in a kernel, and their positions.
pub(crate) struct Names {
    what: &'static str,
    /// `None` for a name that several have.
    positions: HashMap<String, Option<u32>>,
    count: u32,
    limit: usize,
}

impl Names {
    pub fn new(what: &'static str, limit: usize) -> Self {
        Self { what, positions: HashMap::new(), count: 0, limit }
    }

    /// Gives the next position to the name in this token.
    pub fn declare(&mut self, token: Token) -> Parsed<String> {
        if self.count as usize == self.limit {
            return Err(token.span.error(format!("a kernel may have at most {} {}", self.limit, self.plural())));
        }
        let name = token.name()?;
        self.positions.entry(name.clone()).and_modify(|position| *position = None).or_insert(Some(self.count));
        self.count += 1;
        Ok(name)
    }

    fn plural(&self) -> String {
        self.what.strip_suffix("is").map_or_else(|| format!("{}s", self.what), |stem| format!("{stem}es"))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// The position that a name or a number stands for.
    pub fn find(&self, token: Token) -> Parsed<u32> {
        let what = self.what;
        let missing = |hint| token.span.error(format!("no {what} {token} is declared above{hint}"));
        if token.lexeme == Lexeme::Number {
            let position = token.count("a position", u32::MAX)?;
            return if position < self.count { Ok(position) } else { Err(missing(String::new())) };
        }
        match self.positions.get(&token.name()?) {
            Some(&Some(position)) => Ok(position),
            Some(None) => {
                Err(token.span.error(format!("several {} are named {token}; give its position, from 0", self.plural())))
            }
            None => Err(missing(closest(token.text, self.positions.keys().map(String::as_str)))),
        }
    }
}

/// Sorted first, so that the hint does not depend on the order of a hash table.
pub(crate) fn closest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<&str> = names.collect();
    names.sort_unstable();
    suggestion(word, names)
}

/// Where a kernel and each of its instructions were written.
pub(crate) struct Places {
    pub kernel: Span,
    pub code: Vec<Span>,
    pub axes: Vec<Span>,
    pub functions: Vec<Places>,
    /// Whether its line table names other files than this one.
    pub has_source: bool,
}

impl Places {
    pub fn instructions(&self) -> usize {
        self.code.len() + self.functions.iter().map(|function| function.code.len()).sum::<usize>()
    }
}

/// A kernel between its `.kernel` and its `.end`.
pub(crate) struct Draft<'a> {
    pub kernel: Kernel,
    pub places: Places,
    pub arrays: Names,
    pub params: Names,
    pub messages: Names,
    pub files: Names,
    /// The directives met that may appear only once.
    pub settings: Vec<String>,
    /// What the latest `.line` said.
    pub location: Option<Location>,
    /// Each call's position, and its label.
    pub calls: Vec<(usize, Token<'a>)>,
    labels: HashMap<&'a str, u32>,
}

impl<'a> Draft<'a> {
    pub fn new(name: String, span: Span) -> Self {
        Self {
            kernel: Kernel::new(name, Convention::Flat { local_bytes: 0 }),
            places: Places {
                kernel: span,
                code: Vec::new(),
                axes: Vec::new(),
                functions: Vec::new(),
                has_source: false,
            },
            arrays: Names::new("array", limits::ARRAYS),
            params: Names::new("parameter", limits::PARAMS),
            messages: Names::new("message", limits::MESSAGES),
            files: Names::new("source file", limits::KERNELS),
            settings: Vec::new(),
            location: None,
            calls: Vec::new(),
            labels: HashMap::new(),
        }
    }

    pub fn has_set(&self, directive: &str) -> bool {
        self.settings.iter().any(|setting| setting == directive)
    }

    /// Reads up to the `.end`. A function is read in the same way, but holds no tiles.
    pub fn read(&mut self, lexer: &mut Lexer<'a>, file_name: &str, is_function: bool) -> Parsed {
        loop {
            let token = lexer.take()?;
            match token.lexeme {
                Lexeme::EndOfLine => {}
                Lexeme::EndOfFile => return Err(self.places.kernel.error("this kernel has no `.end`")),
                Lexeme::Word if token.text.eq_ignore_ascii_case(".end") => return Ok(()),
                Lexeme::Word if token.text.eq_ignore_ascii_case(".tiles") => {
                    if is_function || !self.kernel.code.is_empty() {
                        return Err(token.span.error("`.tiles` stands in a kernel, above any instruction"));
                    }
                    return crate::tile::read(self, lexer, file_name);
                }
                Lexeme::Word if token.text.starts_with('.') => self.directive(token, lexer)?,
                Lexeme::Word if lexer.accept(':')? => self.label(token)?,
                _ => self.instruction(token, lexer)?,
            }
        }
    }

    fn label(&mut self, token: Token<'a>) -> Parsed {
        if self.labels.len() > limits::INSTRUCTIONS {
            return Err(token.span.error("this kernel has more labels than it may have instructions"));
        }
        match self.labels.insert(token.text, self.kernel.code.len() as u32) {
            Some(_) => Err(token.span.error(format!("label {token} is defined twice in this kernel"))),
            None => Ok(()),
        }
    }

    pub fn finish(mut self, file_name: &str) -> Parsed<(Kernel, Places)> {
        for &(at, label) in &self.calls {
            let missing = || {
                let hint = closest(label.text, self.labels.keys().copied());
                label.span.error(format!("this kernel has no label {label}{hint}"))
            };
            self.kernel.code[at].immediate = *self.labels.get(label.text).ok_or_else(missing)?;
        }
        if !self.has_set(".registers") && self.kernel.tiles.is_none() {
            self.kernel.registers = self.kernel.registers_named().clamp(DEFAULT_REGISTERS, limits::REGISTERS);
        }
        self.places.has_source = !self.kernel.lines.files.is_empty();
        if self.has_set(".no_lines") {
            self.kernel.lines = LineTable::default();
        } else if self.location.is_none() && !self.places.has_source {
            let file = file_name.rsplit(['/', '\\']).next().unwrap_or_default();
            let locations = self.places.code.iter().map(|span| Location { file: 0, line: span.line }).collect();
            self.kernel.lines = LineTable { files: vec![file.to_owned()], locations };
        }
        if let Some(program) = &mut self.kernel.tiles {
            let mut locations = std::mem::take(&mut self.kernel.lines.locations).into_iter();
            program.body.walk_mut(&mut |instruction| instruction.location = locations.next().unwrap_or_default());
        }
        Ok((self.kernel, self.places))
    }
}

pub(crate) fn build(source: &str, file_name: &str) -> Parsed<(Module, Binary)> {
    if source.len() > SOURCE_BYTES {
        return Err(Span::START.error(format!("the source is over the limit of {SOURCE_BYTES} bytes")));
    }
    let mut lexer = Lexer::new(source)?;
    let (mut kernels, mut places) = (Vec::new(), Vec::new());
    let (mut stated_version, mut instructions) = (None, 0);
    loop {
        let token = lexer.take()?;
        match (token.lexeme, token.keyword().as_str()) {
            (Lexeme::EndOfLine, _) => {}
            (Lexeme::EndOfFile, _) => break,
            (_, ".version") if stated_version.is_some() || !kernels.is_empty() => {
                return Err(token.span.error("`.version` comes once, before the first kernel"));
            }
            (_, ".version") => stated_version = Some(version(lexer.take()?)?),
            (_, ".kernel") if kernels.len() == limits::KERNELS => {
                return Err(token.span.error(format!("a file may have at most {} kernels", limits::KERNELS)));
            }
            (_, ".kernel") => {
                let name = lexer.take()?;
                let mut draft = Draft::new(name.name()?, token.span.to(name.span));
                draft.read(&mut lexer, file_name, false)?;
                instructions += draft.places.instructions();
                if instructions > limits::FILE_BYTES / 4 {
                    return Err(name.span.error(format!("the file is over the limit of {} bytes", limits::FILE_BYTES)));
                }
                let (kernel, place) = draft.finish(file_name)?;
                kernels.push(kernel);
                places.push(place);
            }
            _ => return Err(token.unexpected("`.kernel NAME`")),
        }
    }
    if kernels.is_empty() && stated_version.is_none() {
        return Err(Span::START.error("the source has no kernel; one starts with `.kernel NAME`"));
    }
    let needed = kernels.iter().map(Kernel::needed_version).max().unwrap_or(Version::V1);
    if stated_version == Some(Version::V1) && needed == Version::V2 {
        return Err(beyond_version_1(&kernels, &places));
    }
    let module = Module { version: stated_version.unwrap_or(needed), kernels };
    let binary = Binary::from_module(&module).map_err(|error| locate(error, &places))?;
    Ok((module, binary))
}

fn version(token: Token) -> Parsed<Version> {
    match token.text {
        "1" => Ok(Version::V1),
        "2" => Ok(Version::V2),
        _ => Err(token.unexpected("container version 1 or 2")),
    }
}

fn beyond_version_1(kernels: &[Kernel], places: &[Places]) -> Problem {
    let first = kernels.iter().position(|kernel| kernel.needed_version() == Version::V2).unwrap_or(0);
    let mut alone = Kernel::new("", Convention::Flat { local_bytes: 0 });
    let culprit = kernels[first].code.iter().position(|&instruction| {
        alone.code = vec![instruction];
        alone.needed_version() == Version::V2
    });
    let span = culprit.map_or(places[first].kernel, |at| places[first].code[at]);
    span.error("this needs container version 2, and the source says `.version 1`")
}

fn locate(error: FormatError, places: &[Places]) -> Problem {
    let Some((kernel, _)) = error.kernel else { return Span::START.error(error.cause) };
    let place = match error.part {
        Some(Part::Axis(axis)) => return places[kernel].axes[axis].error(error.cause),
        Some(Part::Function(function)) => &places[kernel].functions[function],
        None => &places[kernel],
    };
    let span = error.instruction.and_then(|at| place.code.get(at)).unwrap_or(&place.kernel);
    match error.line.as_deref().filter(|_| place.has_source) {
        Some((file, line)) => span.error(format!("{} (from {}:{line})", error.cause, file.escape_debug())),
        None => span.error(error.cause),
    }
}
