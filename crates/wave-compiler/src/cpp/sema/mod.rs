//! Semantic analysis: what names mean, and the typed tree that the parser's calls build.

mod builtins;
mod calls;
mod classes;
mod conversions;
mod deduction;
mod evaluate;
pub(super) mod fold;
mod functions;
mod initialise;
mod kernels;
mod layout;
mod members;
mod operators;
mod overloads;
mod printf;
mod ranking;
mod scopes;
mod templates;
mod tree;
mod types;
mod variables;

use std::ops::Range;
use std::rc::Rc;

use oxc_allocator::Allocator;
use rustc_hash::FxHashMap;
use wave_isa::DType;

pub(super) use self::classes::{Class, Enum};
pub(super) use self::evaluate::Contents;
pub(super) use self::fold::Scalar;
pub(super) use self::functions::{Frame, Function};
pub(super) use self::initialise::Style;
pub(super) use self::kernels::Kernel;
pub(super) use self::layout::{Field, Leaf};
pub(super) use self::operators::Operator;
pub(super) use self::scopes::{Found, GLOBAL, Meaning, Overloads, Scope, ScopeKind};
pub(super) use self::templates::{Argument, Template};
pub(super) use self::tree::{Body, Category, Kind, Node, Piece, Statement};
pub(super) use self::types::{BOOL, CONST, Form, INT, Length, Type, VOID, VOLATILE};
pub(super) use self::variables::{Local, Static, Storage};
use super::Result;
use super::parse::{Cursor, Item, Tokens};
use super::preprocess::Preprocessed;
use crate::syntax::Span;
use crate::{Options, limits};

// Positions in the lists of a `Unit`.
pub(super) type ScopeId = usize;
pub(super) type ItemId = usize;
pub(super) type ClassId = usize;
pub(super) type FunctionId = usize;

/// A translation unit, and all that has been read of it so far.
pub(super) struct Unit<'a> {
    pub arena: &'a Allocator,
    pub tokens: Tokens<'a>,
    pub cursor: Cursor,
    pub frame: Frame<'a>,
    /// The type of positions and of pointers' offsets.
    pub index_type: DType,

    pub scopes: Vec<Scope<'a>>,
    pub items: Vec<Item<'a>>,
    pub classes: Vec<Class<'a>>,
    pub enums: Vec<Enum<'a>>,
    pub functions: Vec<Function<'a>>,
    pub statics: Vec<Static<'a>>,
    pub locals: Vec<Local<'a>>,
    /// The tokens of each body of a namespace.
    pub namespaces: Vec<(Range<usize>, ScopeId)>,
    /// Definitions such as `A::f`, by those two names.
    pub qualified: FxHashMap<(&'a str, &'a str), Vec<ItemId>>,

    /// What each name means in a scope, and where it ends. The parser looks at a name before it takes it.
    pub names: FxHashMap<(usize, ScopeId), (Found<'a>, usize)>,
    /// The class or enumeration that the braces at a position define in a scope.
    pub tags: FxHashMap<(usize, ScopeId), Type<'a>>,
    /// What each item means for some template arguments. It is `None` while that is being worked out.
    resolved: FxHashMap<(ItemId, Rc<[Argument<'a>]>), Option<Found<'a>>>,
    declared: FxHashMap<(ItemId, ScopeId, Rc<[Argument<'a>]>), FunctionId>,
    templates: FxHashMap<ItemId, Rc<Template<'a>>>,
    depth: usize,
    steps: usize,
}

impl<'a> Unit<'a> {
    pub fn new(preprocessed: Preprocessed<'a>, options: &Options, arena: &'a Allocator) -> Result<Self> {
        let mut unit = Self {
            arena,
            tokens: Tokens::new(preprocessed)?,
            cursor: Cursor::default(),
            frame: Frame::default(),
            index_type: if options.index_type == wave_isa::Type::I64 { DType::I64 } else { DType::I32 },
            scopes: vec![Scope::default()],
            items: Vec::new(),
            classes: Vec::new(),
            enums: Vec::new(),
            functions: Vec::new(),
            statics: Vec::new(),
            locals: Vec::new(),
            namespaces: Vec::new(),
            qualified: FxHashMap::default(),
            names: FxHashMap::default(),
            tags: FxHashMap::default(),
            resolved: FxHashMap::default(),
            declared: FxHashMap::default(),
            templates: FxHashMap::default(),
            depth: 0,
            steps: 0,
        };
        unit.outline(0..unit.tokens.file_end(), GLOBAL)?;
        Ok(unit)
    }

    /// Every recursion of the front end passes through here.
    pub fn nested<T>(&mut self, at: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enter(at)?;
        let result = work(self);
        self.leave();
        result
    }

    pub fn enter(&mut self, at: Span) -> Result<()> {
        self.spend(1, at)?;
        if self.depth == limits::CPP_DEPTH {
            refuse!(at, "more than {} statements, expressions and templates inside one another", limits::CPP_DEPTH);
        }
        self.depth += 1;
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Counts work, so that templates and constants cannot multiply it without bound.
    pub fn spend(&mut self, steps: usize, at: Span) -> Result<()> {
        self.steps += steps;
        if self.steps > limits::STEPS {
            refuse!(at, "more than {} steps are needed to read the kernels and compute their constants", limits::STEPS);
        }
        Ok(())
    }
}
