//! The type checker. It runs a kernel on abstract values and leaves SSA behind.
//!
//! What is known at compile time is computed with Python's meaning, and a branch that it rules out is never visited.
//! Every call is inlined, so each helper is checked once for each call, with the types that it is given there.

/// Stops with an error, which gets its place from the expression or statement being checked.
macro_rules! bail {
    ($message:literal $(, $argument:expr)* $(; $hint:literal $(, $hinted:expr)*)?) => {
        return Err($crate::CompileError::new(format!($message $(, $argument)*))
            $(.hint(format!($hint $(, $hinted)*)))?
            .into())
    };
}

mod access;
mod arithmetic;
mod call;
mod closure;
mod compare;
mod compound;
mod convert;
mod copies;
mod derivatives;
mod dictionary;
mod digits;
mod divergence;
mod element;
mod elementwise;
mod expression;
mod extents;
mod flow;
mod fold;
mod integers;
pub mod intrinsics;
mod iteration;
mod join;
mod library;
mod list;
mod liveness;
mod loops;
mod memory;
mod message;
mod names;
mod objects;
mod overflow;
mod place;
mod plain;
mod pointer;
mod promote;
mod record;
mod rounding;
mod script;
mod signature;
mod statement;
mod tensor;
mod tuple;
mod value;
mod variable;
mod view;
mod weak;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wave_ir::{ArrayId, Block, Builder};
use wave_isa::{Convention, DType, Kernel, Location, Type};

use self::access::Declarations;
use self::flow::Region;
use self::join::Shape;
use self::liveness::Analysis;
use self::promote::{Numbers, Rules};
use self::value::{Callee, Unit, Value};
use self::weak::WeakFloats;
use crate::syntax::{Function, Span};
use crate::{CompileError, Language, Options, Program, limits};

pub(crate) use self::element::{lower_element, type_element};
pub(crate) use self::intrinsics::{closest, intrinsic_names, is_builtin};
pub(crate) use self::library::DIALECTS;
pub(crate) use self::names::dtype_named;
pub(crate) use self::promote::{promote, range_of};
pub(crate) use self::signature::{entry_options, lower_annotated, lower_backward, lower_kernel};

/// Why checking does not go on to the next statement.
enum Stop {
    /// Control has left the current block, and what follows cannot be reached.
    Ended,
    Error(Box<CompileError>),
}

impl From<CompileError> for Stop {
    fn from(error: CompileError) -> Self {
        Self::Error(Box::new(error))
    }
}

type Flow<T> = Result<T, Stop>;

/// Turns the end of a block into `None`, and keeps errors.
fn reached<T>(flow: Flow<T>) -> Flow<Option<T>> {
    match flow {
        Err(Stop::Ended) => Ok(None),
        flow => flow.map(Some),
    }
}

/// Names one inlined or unrolled copy of some code. It is the same in every pass over an enclosing loop.
type CopyId = usize;

/// The identity of a node of the syntax tree.
fn address<T>(node: &T) -> usize {
    std::ptr::from_ref(node).addr()
}

/// What tells one inlined or unrolled copy, or one new array, from the others in the same code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Site {
    /// The kernel, before its first call.
    Start,
    /// A call expression, by its address.
    Call(usize),
    /// A call that no expression of the user's names, such as one of `__add__`, by the steps spent before it.
    Implied { steps: usize },
    /// One iteration of an unrolled loop, whose statement has this address.
    Iteration { statement: usize, position: usize },
}

/// Where `break` and `continue` go, as positions among the open regions.
#[derive(Clone, Copy)]
struct LoopTargets {
    leave: usize,
    resume: usize,
}

/// One call in progress.
struct Frame<'p> {
    callee: Callee,
    function: &'p Function,
    analysis: Rc<Analysis>,
    /// Where its variables start among those of all open calls.
    base: usize,
    /// Tells it from every other call.
    number: usize,
    loops: Vec<LoopTargets>,
    /// The region that `return` leaves. In the kernel itself there is none, and it ends the thread.
    exit: Option<usize>,
    /// The annotation of the result.
    returns: Value,
    copy: CopyId,
    rules: Rules,
}

/// What the code inside a call needs to know of it.
struct OpenCall {
    callee: Callee,
    base: usize,
    number: usize,
}

struct Checker<'p> {
    program: &'p Program,
    options: &'p Options,
    builder: Builder,
    frame: Frame<'p>,
    /// The functions that have been entered, the kernel first.
    calls: Vec<OpenCall>,
    /// The variables of all of them.
    variables: Vec<Value>,
    /// The positions of those that may hold [objects].
    holders: Vec<usize>,
    /// The objects made so far.
    objects: u32,
    element_copies: copies::ElementCopies,
    /// The arguments that free names stand for.
    captured: FxHashMap<String, Value>,
    extents: extents::Extents,
    /// Whether an expression at the top level of a file is being evaluated.
    is_computing_constant: bool,
    regions: Vec<Region>,
    unassigned: flow::Unassigned,
    /// The conditions that lead here and that are known to differ within a workgroup.
    splits: Vec<divergence::Split>,
    /// The call being lowered.
    site: Site,
    /// The blocks that are being built, outermost first. What is appended to one precedes the blocks inside it.
    open_blocks: Vec<Block>,
    depth: usize,
    steps: usize,
    /// The rules of the user's own functions.
    rules: Rules,
    weak: WeakFloats,
    unbounded: overflow::Unbounded,
    /// The integers whose quotient each of these floats is.
    quotients: FxHashMap<wave_ir::Value, [Value; 2]>,
    declarations: Declarations,
    /// What is noted for a backward kernel, if this is to be one.
    derivatives: Option<derivatives::Derivatives>,
    /// The shared and private arrays made so far, with repeats.
    made: Vec<ArrayId>,
    analyses: FxHashMap<Callee, Rc<Analysis>>,
    globals: FxHashMap<(Callee, usize), Value>,
    computed: FxHashMap<Callee, Value>,
    copies: FxHashMap<(CopyId, Site), CopyId>,
    /// What earlier passes found at the head of each loop, so that nested loops do not start over.
    loop_heads: FxHashMap<(CopyId, usize), Vec<Shape>>,
}

impl<'p> Checker<'p> {
    fn new(program: &'p Program, index: usize, options: &'p Options) -> Self {
        let callee = Callee::of(Unit::User, index);
        let function = &*program.functions[index].function;
        let mut kernel = Kernel::new(&function.name, Convention::Named);
        (kernel.workgroup, kernel.index_type) = (options.workgroup(), options.index_type);
        let rules = Rules {
            numbers: match function.source.language {
                Language::Python => Numbers::Python,
                Language::TypeScript => Numbers::JavaScript,
                Language::Rust | Language::Cpp => Numbers::Fixed,
            },
            default_float: DType::F32,
            checks_operands: options.bounds_check,
        };
        let mut checker = Self {
            program,
            options,
            builder: Builder::new(kernel),
            frame: Frame::new(callee, function, Rc::new(Analysis::of(function)), 0, rules),
            calls: vec![OpenCall { callee, base: 0, number: 0 }],
            variables: vec![Value::Unbound; function.locals.len()],
            holders: Vec::new(),
            objects: 0,
            element_copies: Default::default(),
            captured: FxHashMap::default(),
            extents: Default::default(),
            is_computing_constant: false,
            regions: Vec::new(),
            unassigned: flow::Unassigned::Unread,
            splits: Vec::new(),
            site: Site::Start,
            open_blocks: vec![Block::ENTRY],
            depth: 0,
            steps: 0,
            rules,
            weak: WeakFloats::default(),
            unbounded: Default::default(),
            quotients: FxHashMap::default(),
            declarations: Declarations::default(),
            derivatives: None,
            made: Vec::new(),
            analyses: FxHashMap::default(),
            globals: FxHashMap::default(),
            computed: FxHashMap::default(),
            copies: FxHashMap::default(),
            loop_heads: FxHashMap::default(),
        };
        checker.locate(function.span);
        checker
    }

    fn kernel(&mut self) -> &mut Kernel {
        &mut self.builder.function.kernel
    }

    /// The type of ids, extents and offsets.
    fn index_type(&self) -> DType {
        if self.options.index_type == Type::I64 { DType::I64 } else { DType::I32 }
    }

    /// Whether the code being checked has Python's own numbers.
    fn is_python(&self) -> bool {
        self.frame.rules.numbers == Numbers::Python
    }

    /// Library code has no lines of its own: its instructions and errors belong to its caller.
    fn in_library(&self) -> bool {
        self.frame.callee.unit != Unit::User
    }

    /// Whether a part of the current function is in a library or in one of C++'s built-in headers.
    fn is_ours(&self, span: Span) -> bool {
        self.in_library() || self.frame.function.source.is_built_in(span)
    }

    /// Attributes the next instructions to a part of the current function.
    fn locate(&mut self, span: Span) {
        if self.is_ours(span) {
            return;
        }
        let source = &self.frame.function.source;
        let name = source.base_name_at(span.start);
        let files = &mut self.kernel().lines.files;
        let file = files.iter().position(|file| file == name).unwrap_or_else(|| {
            files.push(name.into());
            files.len() - 1
        });
        self.builder.locate(Location { file: file as u32, line: source.line_at(span.start).0 });
        if let Some(derivatives) = &mut self.derivatives {
            derivatives.notes.places.entry(self.builder.origin).or_insert_with(|| (source.clone(), span));
        }
    }

    /// Gives an error a place in the current function, unless it has one.
    fn placed<T>(&self, span: Span, flow: Flow<T>) -> Flow<T> {
        match flow {
            Err(Stop::Error(error)) if !self.is_ours(span) => Err(error.at(&self.frame.function.source, span).into()),
            flow => flow,
        }
    }

    /// Counts work, so that calls and unrolling cannot multiply without bound.
    fn spend(&mut self, steps: usize) -> Flow<()> {
        self.steps += steps;
        if self.steps > limits::STEPS {
            bail!("the kernel has more than {} operations once its calls are inlined", limits::STEPS;
                "put repeated calls in a loop over `range`");
        }
        Ok(())
    }

    /// The copy of the code at a site within the current one.
    fn copy_of(&mut self, site: Site) -> CopyId {
        let next = self.copies.len() + 1;
        *self.copies.entry((self.frame.copy, site)).or_insert(next)
    }
}

impl<'p> Frame<'p> {
    fn new(callee: Callee, function: &'p Function, analysis: Rc<Analysis>, copy: CopyId, rules: Rules) -> Self {
        let (base, number, loops, exit) = Default::default();
        Self { callee, function, analysis, base, number, loops, exit, returns: Value::None, copy, rules }
    }
}
