//! One instruction, read by the operands that the table gives it.

use wave_isa::tile::Row;
use wave_isa::{Action, Guard, Instruction, Kind, Op, Operand, Scope, Special, Ty, Type, limits};

use crate::error::{Parsed, suggestion};
use crate::lexer::{Lexeme, Lexer, Span, Token};
use crate::parser::Draft;

/// The original accepts these and encodes nothing for them.
const CACHE_HINTS: [&str; 3] = ["cached", "uncached", "streaming"];
const MOST_OPERANDS: usize = 6;

/// An operand as written.
#[derive(Clone, Copy)]
struct Written<'a> {
    token: Token<'a>,
    negated: bool,
}

pub(crate) fn is_predicate(kind: Kind) -> bool {
    matches!(kind, Kind::Def(Ty::Fixed(Type::Pred)) | Kind::Use(Ty::Fixed(Type::Pred)))
}

impl<'a> Draft<'a> {
    pub fn instruction(&mut self, first: Token<'a>, lexer: &mut Lexer<'a>) -> Parsed {
        let (guard, mnemonic) = match first.lexeme {
            Lexeme::Mark('@') => {
                let when = !lexer.accept('!')?;
                (Some(Guard { predicate: predicate(lexer.take()?)? as u8, when }), lexer.take()?)
            }
            _ => (None, first),
        };
        let (op, scope) = operation(mnemonic)?;
        skip_cache_hint(lexer)?;
        let mut written =
            if op.info().operands.len() > usize::from(scope.is_some()) { list(lexer)? } else { Vec::new() };
        written.extend(scope.map(|token| Written { token, negated: false }));
        let span = first.span.to(lexer.last);
        if lexer.next.lexeme == Lexeme::Mark(',') || !lexer.next.ends_line() && looks_like_operand(lexer.next) {
            let hint = if written.len() < op.info().operands.len() { "`,`" } else { "the end of the instruction" };
            return Err(lexer.next.unexpected(hint));
        }
        let op = resolve_aliases(op, &mut written);
        let numbers = self.operands(op, &written, span)?;
        if self.kernel.code.len() == limits::INSTRUCTIONS {
            return Err(span.error(format!("a kernel may have at most {} instructions", limits::INSTRUCTIONS)));
        }
        self.kernel.code.push(Instruction { guard, ..Instruction::new(op, &numbers) });
        self.kernel.lines.locations.extend(self.location);
        self.places.code.push(span);
        Ok(())
    }

    fn operands(&mut self, op: Op, written: &[Written<'a>], span: Span) -> Parsed<Vec<u32>> {
        let (mut wanted, mut numbers) = (op.info().operands, Vec::new());
        let ends_with_scope = wanted.last().is_some_and(|last| last.kind == Kind::Scope);
        if ends_with_scope && written.last().is_some_and(|last| register_number(last.token, 'r').is_some()) {
            return Err(span.error(format!("{} needs a scope as its last operand, such as `.device`", op.mnemonic())));
        }
        if wanted.first().is_some_and(|first| first.kind == Kind::OptionalDef) && written.len() + 1 == wanted.len() {
            wanted = &wanted[1..];
            numbers.push(0);
        }
        if written.len() != wanted.len() {
            let shape: Vec<&str> = wanted.iter().map(|operand| describe(operand.kind)).collect();
            let (mnemonic, shape, found) = (op.mnemonic(), shape.join(", "), written.len());
            return Err(span.error(format!("{mnemonic} takes ({shape}), but {found} operands are given")));
        }
        for (&Operand { kind, .. }, &Written { token, negated }) in wanted.iter().zip(written) {
            if negated {
                return Err(token.span.error("`!` applies only to a guard, `if`, `break`, `continue` and `select`"));
            }
            numbers.push(self.operand(kind, token)?);
        }
        Ok(numbers)
    }

    fn operand(&mut self, kind: Kind, token: Token<'a>) -> Parsed<u32> {
        match kind {
            _ if is_predicate(kind) => predicate(token),
            Kind::Def(_) | Kind::OptionalDef | Kind::Use(_) | Kind::Tile => register(token),
            Kind::Special => Special::from_name(&token.keyword()).map(|special| special as u32).ok_or_else(|| {
                let hint = suggestion(&token.keyword(), Special::ALL.iter().map(|special| special.name()));
                token.span.error(format!("{token} is not a special register{hint}"))
            }),
            Kind::Scope => Scope::from_name(token.keyword().trim_start_matches('.'))
                .map(|scope| scope as u32)
                .ok_or_else(|| token.unexpected("a scope (`.wave`, `.workgroup`, `.device` or `.system`)")),
            Kind::Immediate => token.immediate(),
            Kind::Label if token.lexeme != Lexeme::Word => Err(token.unexpected("a label")),
            Kind::Label => {
                self.calls.push((self.kernel.code.len(), token));
                Ok(0)
            }
            Kind::Array => self.arrays.find(token),
            Kind::Param => self.params.find(token),
            Kind::Message => self.messages.find(token),
            Kind::Axis => token.count("an axis", u8::MAX.into()),
            Kind::DType => token.dtype().map(|dtype| dtype as u32),
            Kind::SpillSlot => token.count("a spill slot", limits::SPILL_SLOTS - 1),
        }
    }
}

/// The instruction that a word names, and the scope attached to it, as in `fence_acquire.device`.
fn operation(token: Token) -> Parsed<(Op, Option<Token>)> {
    if token.lexeme == Lexeme::Value || Row::from_mnemonic(&token.keyword()).is_some() {
        return Err(token
            .span
            .error(format!("{token} belongs to a tile kernel, after its `.tiles` and outside functions")));
    }
    if token.lexeme != Lexeme::Word {
        return Err(token.unexpected("an instruction"));
    }
    let mut parts = token.text.split('.');
    let name = parts.next().unwrap_or_default().to_ascii_lowercase();
    let op = Op::from_mnemonic(&name).ok_or_else(|| {
        let hint = suggestion(&name, Op::ALL.iter().map(|op| op.mnemonic()));
        token.span.error(format!("unknown instruction {token}{hint}"))
    })?;
    let takes_scope = op.info().operands.iter().any(|operand| operand.kind == Kind::Scope);
    let mut scope = None;
    for suffix in parts.filter(|suffix| !is_cache_hint(suffix)) {
        if !takes_scope || scope.replace(Token { text: suffix, ..token }).is_some() {
            return Err(token.span.error(format!("{name} takes no suffix `.{suffix:.60}`")));
        }
    }
    Ok((op, scope))
}

fn is_cache_hint(text: &str) -> bool {
    CACHE_HINTS.iter().any(|hint| hint.eq_ignore_ascii_case(text))
}

fn skip_cache_hint(lexer: &mut Lexer) -> Parsed<bool> {
    let found = lexer.next.text.strip_prefix('.').is_some_and(is_cache_hint);
    if found {
        lexer.take()?;
    }
    Ok(found)
}

fn list<'a>(lexer: &mut Lexer<'a>) -> Parsed<Vec<Written<'a>>> {
    let mut written = Vec::new();
    let mut more = !lexer.next.ends_line();
    while more && !skip_cache_hint(lexer)? {
        let (negated, token) = (lexer.accept('!')?, lexer.take()?);
        if !matches!(token.lexeme, Lexeme::Word | Lexeme::Number | Lexeme::Quoted) {
            return Err(token.unexpected("an operand"));
        }
        if written.len() == MOST_OPERANDS {
            return Err(token.span.error("no instruction has so many operands"));
        }
        written.push(Written { token, negated });
        let comma = lexer.next;
        more = lexer.accept(',')?;
        if more && lexer.next.span.line != comma.span.line {
            return Err(comma.span.error("expected an operand after this comma"));
        }
    }
    skip_cache_hint(lexer)?;
    Ok(written)
}

/// Another statement may follow on the line, but it never starts like this.
fn looks_like_operand(token: Token) -> bool {
    matches!(token.lexeme, Lexeme::Number | Lexeme::Quoted) || register_number(token, 'r').is_some()
}

/// `mov` of a special register or a number, and `!` before a condition.
fn resolve_aliases(op: Op, written: &mut [Written]) -> Op {
    match (op, written) {
        (Op::Mov, [_, source]) if source.token.keyword().starts_with("sr_") => Op::MovSr,
        (Op::Mov, [_, source]) if source.token.lexeme == Lexeme::Number => Op::MovImm,
        (Op::Select | Op::Select64, [_, condition, yes, no]) if condition.negated => {
            condition.negated = false;
            std::mem::swap(yes, no);
            op
        }
        (_, [condition]) if condition.negated => {
            let opposite = match op.action() {
                Action::If(when) => Action::If(!when),
                Action::Break(when) => Action::Break(!when),
                Action::Continue(when) => Action::Continue(!when),
                _ => return op,
            };
            condition.negated = false;
            Op::with_action(opposite).expect("the table has each condition both ways")
        }
        _ => op,
    }
}

fn describe(kind: Kind) -> &'static str {
    match kind {
        _ if is_predicate(kind) => "predicate",
        Kind::Def(_) | Kind::Use(_) => "register",
        Kind::OptionalDef => "optional register",
        Kind::Special => "special register",
        Kind::Scope => "scope",
        Kind::Immediate => "number",
        Kind::Label => "label",
        Kind::Array => "array",
        Kind::Param => "parameter",
        Kind::Axis => "axis",
        Kind::DType => "type",
        Kind::Message => "message",
        Kind::SpillSlot => "spill slot",
        Kind::Tile => "tile",
    }
}

fn register_number(token: Token, letter: char) -> Option<u32> {
    let digits = token.text.strip_prefix([letter, letter.to_ascii_uppercase()])?;
    (!digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit()))
        .then(|| digits.parse().unwrap_or(u32::MAX))
}

fn predicate(token: Token) -> Parsed<u32> {
    let number = register_number(token, 'p').filter(|&number| number < limits::PREDICATES.into());
    number.ok_or_else(|| token.unexpected("a predicate from p0 to p3"))
}

fn register(token: Token) -> Parsed<u32> {
    if let Some(number) = register_number(token, 'r').filter(|&number| number < limits::REGISTERS) {
        return Ok(number);
    }
    let word = token.keyword();
    let cause = if word.ends_with(".lo") || word.ends_with(".hi") {
        "no instruction can name half of a register; use `bfe` and `bfi`"
    } else if word.starts_with("sr_") {
        "a special register is not an operand here; copy it to a register with `mov_sr`"
    } else if token.lexeme == Lexeme::Number {
        "a number is not an operand here; put it in a register with `mov_imm`"
    } else {
        return Err(token.unexpected("a register from r0 to r255"));
    };
    Err(token.span.error(cause))
}
