//! The C++ front end, which also takes CUDA's spellings.
//!
//! C++ declares every name before its use, so one pass parses, gives each expression its type, and builds the tree.

mod calls;
mod declaration;
mod expression;
mod items;
mod lexer;
mod pointers;
mod preprocess;
mod printf;
mod statement;
mod types;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wave_isa::DType;

use self::lexer::{Kind, Token};
use self::types::Type;
use crate::construct::{Builder, Result, fail};
use crate::syntax::{Expr, Function, Item, ItemKind, Source, Span};
use crate::{CompileError, Constant, Options, limits};

/// C++'s other keywords, and what to do without each.
const UNSUPPORTED: [(&[&str], &str); 6] = [
    (&["struct", "class", "union", "this", "operator"], "use separate variables or arrays"),
    (&["template", "typename", "decltype"], "write the types out, or name them with `using` or `#define`"),
    (&["enum"], "use `constexpr int`"),
    (&["new", "delete", "nullptr", "NULL"], "every pointer points into an argument or a declared array"),
    (&["goto", "try", "throw"], "use `break`, `continue` or `return`"),
    (&["asm", "__asm__", "namespace", "reinterpret_cast", "const_cast", "dynamic_cast"], "see the supported subset"),
];

#[derive(Clone)]
struct Operand {
    value: Expr,
    ty: Type,
    /// Whether it is a variable or an element that is not `const`.
    is_mutable: bool,
}

impl Operand {
    fn of(value: Expr, ty: Type) -> Self {
        Self { value, ty, is_mutable: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Input {
    ty: Type,
    /// A reference to an element, which is passed as a pointer.
    is_reference: bool,
    /// Whether it is one that also takes any other number, as a pointer into a tuple.
    is_const_reference: bool,
}

#[derive(Clone)]
enum Global {
    Alias(DType),
    Constant(Type),
    Function {
        inputs: Vec<Input>,
        output: Type,
        is_defined: bool,
    },
    /// Code for the host, which is an error only if a kernel uses it.
    Host(CompileError),
}

struct Parser<'s> {
    source: Arc<Source>,
    tokens: Vec<Token<'s>>,
    at: usize,
    /// The type of positions and of pointers' offsets.
    index_type: DType,
    globals: FxHashMap<&'s str, Global>,
    items: Vec<Item>,
    /// What the attributes of the current item say.
    settings: Vec<(String, Function)>,
    code: Builder<Operand>,
    returns: Type,
    has_dynamic_shared: bool,
    /// Whether the file names a warp intrinsic with a mask, whether the current function uses one, and which may.
    names_masks: bool,
    has_masks: bool,
    masked_functions: FxHashSet<&'s str>,
    /// The constants in device memory, which the host can set, and the words of the code that is left to the host.
    symbols: FxHashSet<&'s str>,
    host_words: FxHashSet<&'s str>,
    loops: usize,
    switches: usize,
    depth: usize,
    /// The operators so far in the current statement.
    operators: usize,
}

pub(crate) fn parse_file(source: &Arc<Source>, options: &Options) -> Result<Vec<Item>> {
    let tokens = preprocess::tokens(source)?;
    let mut parser = Parser {
        source: source.clone(),
        names_masks: tokens.iter().any(|token| calls::takes_mask(token.text)),
        tokens,
        at: 0,
        index_type: if options.index_type == wave_isa::Type::I64 { DType::I64 } else { DType::I32 },
        globals: FxHashMap::default(),
        items: Vec::new(),
        settings: Vec::new(),
        code: Builder::default(),
        returns: Type::Void,
        has_dynamic_shared: false,
        has_masks: false,
        masked_functions: FxHashSet::default(),
        symbols: FxHashSet::default(),
        host_words: FxHashSet::default(),
        loops: 0,
        switches: 0,
        depth: 0,
        operators: 0,
    };
    parser.file()?;
    // Otherwise the name could be taken for one of the kernel language's own.
    for (&name, _) in parser.globals.iter().filter(|(_, it)| matches!(it, Global::Function { is_defined: false, .. })) {
        let kind = ItemKind::Known(Constant::Unsupported("a function with no definition".into()));
        parser.items.push(Item { name: name.into(), kind });
    }
    for item in &mut parser.items {
        if parser.symbols.contains(&*item.name) && parser.host_words.contains(&*item.name) {
            let what = "device memory that the file's host code may set (pass it as an argument)";
            item.kind = ItemKind::Known(Constant::Unsupported(what.into()));
        }
    }
    Ok(parser.items)
}

impl<'s> Parser<'s> {
    fn ahead(&self, distance: usize) -> Token<'s> {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'s> {
        self.ahead(0)
    }

    fn advance(&mut self) -> Token<'s> {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, text: &str) -> Result<Token<'s>> {
        if self.peek().text == text { Ok(self.advance()) } else { self.unexpected(&format!("`{text}`")) }
    }

    fn name(&mut self) -> Result<Token<'s>> {
        let token = self.peek();
        let is_name = token.kind == Kind::Word && UNSUPPORTED.iter().all(|(words, _)| !words.contains(&token.text));
        if is_name { Ok(self.advance()) } else { self.unexpected("a name") }
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        let Token { kind, text, span, .. } = self.peek();
        match UNSUPPORTED.iter().find(|(words, _)| words.contains(&text)) {
            Some((_, hint)) => fail!(self, span, "kernels do not support `{text}`"; "{hint}"),
            None if kind == Kind::End => fail!(self, span, "expected {wanted}, but the file ends"),
            None => fail!(self, span, "expected {wanted}, not `{}`", text.escape_debug()),
        }
    }

    /// From a place to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].span)
    }

    /// Every recursion of the parser passes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::BRACKETS + limits::NESTING {
            fail!(self, self.peek().span, "more than {} statements and expressions inside one another", self.depth);
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Takes an operator. Each makes the tree deeper, even where the parser only loops.
    fn operator(&mut self) -> Result<Token<'s>> {
        self.operators += 1;
        if self.operators > limits::OPERATORS {
            fail!(self, self.peek().span, "an expression has more than {} operators", limits::OPERATORS);
        }
        Ok(self.advance())
    }

    /// Items between commas, up to and with a closing mark.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if self.peek().text != close && !self.eat(",") {
                return self.unexpected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }
}
