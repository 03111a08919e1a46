//! The directives inside a kernel.

use wave_isa::{
    Array, Capabilities, Convention, DType, Location, Message, Param, ParamKind, Piece, Role, Storage, Type, limits,
};

use crate::error::{Parsed, suggestion};
use crate::lexer::{Lexeme, Lexer, Token};
use crate::parser::Draft;

/// The directives that may appear once in a kernel.
const SETTINGS: [&str; 9] = [
    ".registers",
    ".local_memory",
    ".workgroup_size",
    ".spill_slots",
    ".index_type",
    ".flattens",
    ".index_axes",
    ".no_params",
    ".no_lines",
];
const OTHERS: [&str; 17] = [
    ".tiles",
    ".requires",
    ".param",
    ".argument",
    ".extent",
    ".shared",
    ".private",
    ".constant",
    ".view",
    ".untyped",
    ".distinct",
    ".sized_at_launch",
    ".global",
    ".message",
    ".file",
    ".line",
    ".end",
];

impl<'a> Draft<'a> {
    pub fn directive(&mut self, token: Token<'a>, lexer: &mut Lexer<'a>) -> Parsed {
        let directive = token.keyword();
        if SETTINGS.contains(&directive.as_str()) {
            if self.has_set(&directive) {
                return Err(token.span.error(format!("this kernel already has {token}")));
            }
            self.settings.push(directive.clone());
        }
        match directive.as_str() {
            ".registers" => self.kernel.registers = lexer.take()?.count("the register count", limits::REGISTERS)?,
            ".spill_slots" => {
                self.kernel.spill_slots = lexer.take()?.count("the spill slot count", limits::SPILL_SLOTS)?;
            }
            ".local_memory" => {
                let local_bytes = lexer.take()?.count("the size of local memory", limits::SHARED_BYTES as u32)?;
                self.kernel.convention = Convention::Flat { local_bytes };
            }
            ".workgroup_size" => self.kernel.workgroup = workgroup(lexer)?,
            ".index_type" => {
                let ty = lexer.take()?;
                let index_type = Type::from_name(&ty.keyword()).filter(|ty| matches!(ty, Type::I32 | Type::I64));
                self.kernel.index_type = index_type.ok_or_else(|| ty.unexpected("`i32` or `i64`"))?;
            }
            ".flattens" => self.kernel.flattens = true,
            ".index_axes" => {
                self.kernel.shapes.index_axes = lexer.take()?.count("the number of axes", limits::RANK as u32)? as u8;
            }
            ".extent" => self.extent(lexer)?,
            ".requires" => self.kernel.capabilities |= capabilities(lexer)?,
            ".no_params" | ".no_lines" => {}
            ".param" => self.param(lexer)?,
            ".argument" | ".shared" | ".private" | ".constant" => self.array(&directive, lexer)?,
            ".view" | ".untyped" | ".distinct" | ".sized_at_launch" | ".global" => self.role(&directive, lexer)?,
            ".message" => self.message(lexer)?,
            ".file" => self.kernel.lines.files.push(self.files.declare(lexer.take()?)?),
            ".line" => self.line(token, lexer)?,
            other if crate::tile::DIRECTIVES.contains(&other) => {
                return Err(token.span.error(format!("{token} belongs to a tile kernel, after its `.tiles`")));
            }
            ".kernel" => return Err(token.span.error("kernels do not nest; the one above has no `.end`")),
            ".version" => return Err(token.span.error("`.version` comes once, before the first kernel")),
            _ => {
                let hint = suggestion(&directive, SETTINGS.into_iter().chain(OTHERS).chain(crate::tile::DIRECTIVES));
                return Err(token.span.error(format!("unknown directive {token}{hint}")));
            }
        }
        let (has_params, says_none) = (!self.kernel.params.is_empty(), self.has_set(".no_params"));
        if has_params && says_none {
            return Err(token.span.error("this kernel has both `.param` and `.no_params`"));
        }
        if has_params || says_none {
            if self.has_set(".local_memory") {
                return Err(token
                    .span
                    .error("a kernel with a signature has no `.local_memory`; use a `.shared` array"));
            }
            self.kernel.convention = Convention::Named;
        }
        Ok(())
    }

    fn param(&mut self, lexer: &mut Lexer<'a>) -> Parsed {
        let token = lexer.take()?;
        if self.params.contains(&token.name()?) {
            return Err(token.span.error(format!("two parameters are named {token}")));
        }
        let name = self.params.declare(token)?;
        lexer.expect(',')?;
        let form = lexer.take()?;
        let kind = match form.keyword().as_str() {
            "const" => ParamKind::Fixed(lexer.take()?.quoted()?),
            "array" => ParamKind::Array(self.arrays.find(lexer.take()?)? as u8),
            _ if lexer.next.lexeme == Lexeme::Mark('[') => {
                let name = self.arrays.declare(token)?;
                self.kernel.arrays.push(Array { name, element: form.dtype()?, storage: axes(lexer)? });
                ParamKind::Array((self.kernel.arrays.len() - 1) as u8)
            }
            _ => ParamKind::Scalar(form.dtype()?),
        };
        self.kernel.params.push(Param { name, kind });
        Ok(())
    }

    fn array(&mut self, directive: &str, lexer: &mut Lexer<'a>) -> Parsed {
        let name = self.arrays.declare(lexer.take()?)?;
        lexer.expect(',')?;
        let element = lexer.take()?.dtype()?;
        let storage = match directive {
            ".argument" => axes(lexer)?,
            ".shared" => Storage::Shared { len: length(lexer, element, limits::SHARED_BYTES)? },
            ".private" => Storage::Private { len: length(lexer, element, limits::PRIVATE_BYTES)? },
            _ => Storage::Constant { bytes: elements(lexer, element)? },
        };
        self.kernel.arrays.push(Array { name, element, storage });
        Ok(())
    }

    fn role(&mut self, directive: &str, lexer: &mut Lexer<'a>) -> Parsed {
        let token = lexer.take()?;
        let array = self.arrays.find(token)? as usize;
        let role = match directive {
            ".untyped" => Role::Untyped,
            ".distinct" => Role::Distinct,
            ".sized_at_launch" => Role::SizedAtLaunch,
            ".view" => {
                lexer.expect(',')?;
                Role::View { root: self.arrays.find(lexer.take()?)? as usize }
            }
            _ => {
                lexer.expect(',')?;
                let len = lexer.take()?.count("the length of this global", limits::GLOBAL_BYTES as u32)?;
                Role::Global { len, initial: elements(lexer, self.kernel.arrays[array].element)? }
            }
        };
        match self.kernel.roles.insert(array, role) {
            Some(_) => Err(token.span.error(format!("{token} already has a role"))),
            None => Ok(()),
        }
    }

    fn extent(&mut self, lexer: &mut Lexer<'a>) -> Parsed {
        let token = lexer.take()?;
        let array = self.arrays.find(token)? as u8;
        lexer.expect(',')?;
        let axis = lexer.take()?.count("an axis", limits::RANK as u32 - 1)? as u8;
        lexer.expect(',')?;
        let extent = lexer.take()?.count("an extent", u32::MAX)?;
        if self.kernel.shapes.extent(array.into(), axis.into()).is_some() {
            return Err(token.span.error(format!("axis {axis} of {token} already has an extent")));
        }
        self.kernel.shapes.fixed.push(wave_isa::FixedExtent { array, axis, extent });
        Ok(())
    }

    fn message(&mut self, lexer: &mut Lexer<'a>) -> Parsed {
        self.messages.declare(lexer.take()?)?;
        let mut pieces = Vec::new();
        while lexer.accept(',')? {
            let token = lexer.take()?;
            if pieces.len() > 2 * limits::MESSAGE_VALUES {
                return Err(token.span.error(format!("a message may have at most {} pieces", pieces.len())));
            }
            pieces.push(match token.lexeme {
                Lexeme::Quoted => Piece::Text(token.quoted()?),
                _ => {
                    let dtype = token.dtype()?;
                    Piece::Value {
                        dtype,
                        format: if lexer.accept(':')? { lexer.take()?.quoted()? } else { String::new() },
                    }
                }
            });
        }
        self.kernel.messages.push(Message { pieces });
        Ok(())
    }

    fn line(&mut self, token: Token<'a>, lexer: &mut Lexer<'a>) -> Parsed {
        let line = lexer.take()?.count("the line", u32::MAX)?;
        let mut file = self.location.unwrap_or_default().file;
        if lexer.accept(',')? {
            let named = lexer.take()?;
            // An unknown line may name any file, as in a binary.
            let unchecked = named.lexeme == Lexeme::Number && line == 0;
            file = if unchecked { named.count("a position", u32::MAX)? } else { self.files.find(named)? };
        }
        if line != 0 && file as usize >= self.kernel.lines.files.len() {
            return Err(token.span.error("`.line` needs a `.file` above it"));
        }
        self.kernel.lines.locations.resize(self.places.code.len(), Location::default());
        self.location = Some(Location { file, line });
        Ok(())
    }
}

fn workgroup(lexer: &mut Lexer) -> Parsed<[u32; 3]> {
    let mut sizes = [1; 3];
    for (axis, size) in sizes.iter_mut().enumerate() {
        if axis == 0 || lexer.accept(',')? {
            *size = lexer.take()?.count("a workgroup's size", limits::WORKGROUP_THREADS)?;
        }
    }
    Ok(sizes)
}

fn capabilities(lexer: &mut Lexer) -> Parsed<Capabilities> {
    let mut all = Capabilities::empty();
    loop {
        let token = lexer.take()?;
        all |= Capabilities::from_name(&token.text.to_ascii_uppercase())
            .ok_or_else(|| token.unexpected(&format!("a capability ({})", spell_capabilities(Capabilities::all()))))?;
        if !lexer.accept(',')? {
            return Ok(all);
        }
    }
}

pub(crate) fn spell_capabilities(capabilities: Capabilities) -> String {
    capabilities.iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect::<Vec<_>>().join(", ")
}

/// `[]`, `[:]`, `[:, :]` and so on.
fn axes(lexer: &mut Lexer) -> Parsed<Storage> {
    lexer.expect('[')?;
    let mut rank = 0;
    while !lexer.accept(']')? {
        if rank > 0 && !lexer.accept(',')? {
            return Err(lexer.next.unexpected("`,` or `]`"));
        }
        lexer.expect(':')?;
        if usize::from(rank) == limits::RANK {
            return Err(lexer.last.error(format!("an array may have at most {rank} axes")));
        }
        rank += 1;
    }
    Ok(Storage::Argument { rank })
}

fn length(lexer: &mut Lexer, element: DType, limit_bytes: u64) -> Parsed<u32> {
    lexer.expect('[')?;
    let len = lexer.take()?.count("the length of this array", (limit_bytes / element.size() as u64) as u32)?;
    lexer.expect(']')?;
    Ok(len)
}

fn elements(lexer: &mut Lexer, element: DType) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    while lexer.accept(',')? {
        let token = lexer.take()?;
        bytes.extend(&token.element(element)?.to_le_bytes()[..element.size()]);
        if bytes.len() as u64 > limits::CONSTANT_BYTES {
            return Err(token.span.error(format!("constant arrays may hold at most {} bytes", limits::CONSTANT_BYTES)));
        }
    }
    Ok(bytes)
}
