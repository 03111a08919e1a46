//! A kernel's values as one graph of expressions, in which equal expressions are one node.

use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wave_ir::{ArrayId, Input, Operation};
use wave_isa::{DType, Op, Special};

/// A set of the six numbers that place a thread: its position in its workgroup, and the workgroup's, along each axis.
pub type Coordinates = u8;

pub const LOCAL: Coordinates = 0b000_111;
pub const GROUP: Coordinates = 0b111_000;

/// The two coordinates of an axis.
pub const fn along(axis: usize) -> Coordinates {
    0b001_001 << axis
}

/// A term. Its operands have lower numbers.
pub type Id = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(u64),
    Input(Input),
    /// A pure operation.
    Apply(Operation),
    /// What a loop carries. It stands for its value in the first iteration, which is its operand.
    Carried(Id),
    /// An element of an array that the kernel does not write.
    Element(ArrayId),
    /// Anything else. Its operands are some of what it is made from.
    Unknown(Id),
}

/// What a term depends on.
#[derive(Clone, Copy, Default)]
pub struct Sources {
    /// The coordinates that it depends on in any way.
    pub varies: Coordinates,
    /// Those that it rises or falls with, as `i // 4` does.
    pub follows: Coordinates,
    /// Those that it is linear in.
    pub linear: Coordinates,
    pub argument: bool,
    pub extent: bool,
    pub carried: bool,
    /// It cannot be computed on the host.
    pub data: bool,
    /// It may differ between threads that agree in `varies`.
    pub unstable: bool,
}

pub struct Term {
    pub kind: Kind,
    pub operands: SmallVec<[Id; 4]>,
    pub sources: Sources,
}

/// A comparison of order, whether strict or not.
#[derive(Clone, Copy)]
pub struct Order {
    pub dtype: DType,
    pub lesser: Id,
    pub greater: Id,
}

impl Term {
    pub fn op(&self) -> Option<Op> {
        if let Kind::Apply(Operation::Pure(op)) = self.kind { Some(op) } else { None }
    }

    pub fn as_order(&self) -> Option<Order> {
        use Op::*;
        let op = self.op()?;
        let dtype = match op {
            IcmpLt | IcmpLe | IcmpGt | IcmpGe => DType::I32,
            UcmpLt | UcmpLe | UcmpGt | UcmpGe => DType::U32,
            LcmpLt | LcmpLe | LcmpGt | LcmpGe => DType::I64,
            UlcmpLt | UlcmpLe | UlcmpGt | UlcmpGe => DType::U64,
            FcmpLt | FcmpLe | FcmpGt | FcmpGe => DType::F32,
            DcmpLt | DcmpLe | DcmpGt | DcmpGe => DType::F64,
            _ => return None,
        };
        let is_reversed = matches!(op, IcmpGt | IcmpGe | UcmpGt | UcmpGe | LcmpGt | LcmpGe | UlcmpGt | UlcmpGe)
            || matches!(op, FcmpGt | FcmpGe | DcmpGt | DcmpGe);
        let first = usize::from(is_reversed);
        Some(Order { dtype, lesser: self.operands[first], greater: self.operands[1 - first] })
    }
}

pub fn is_extreme(op: Op) -> bool {
    use Op::*;
    matches!(op, Imin | Imax | Umin | Umax | Lmin | Lmax | Ulmin | Ulmax | Fmin | Fmax | Dmin | Dmax | Iclamp | Fclamp)
}

pub fn is_conversion(op: Op) -> bool {
    op.info().category == wave_isa::Category::Conversion
}

/// Which of an operation's operands its result follows, and whether it is linear in them.
fn followed(operation: Operation) -> (std::ops::Range<usize>, bool) {
    use Op::*;
    match operation {
        Operation::Pure(Iadd | Isub | Imul | Imad | Ineg | Ladd | Lsub | Lmul | Lneg) => (0..3, true),
        Operation::Low | Operation::Pack | Operation::Pure(Shl | Lshl | CvtI64I32 | CvtI64U32) => (0..1, true),
        Operation::Pure(Idiv | Udiv | Ldiv | Uldiv | Shr | Sar | Lshr | Lsar | Fdiv | Ddiv | FastDiv) => (0..1, false),
        Operation::Pure(Fadd | Fsub | Fmul | Fma | Fneg | Ffloor | Dadd | Dsub | Dmul | Dma | Dneg | Dfloor) => {
            (0..3, false)
        }
        Operation::Pure(op) if is_extreme(op) || is_conversion(op) => (0..3, false),
        Operation::Select => (1..3, false),
        _ => (0..0, false),
    }
}

impl Sources {
    fn of_input(input: Input) -> Self {
        let position = |set| Self { varies: set, follows: set, linear: set, ..Self::default() };
        match input {
            Input::GlobalId(axis) => position(along(axis.into())),
            Input::Special(Special::LaneId | Special::WaveId) => Self { varies: LOCAL, ..Self::default() },
            Input::Special(register) => match register.axis() {
                Some(axis) if register == Special::THREAD_ID[axis] => position(along(axis) & LOCAL),
                Some(axis) if register == Special::WORKGROUP_ID[axis] => position(along(axis) & GROUP),
                _ => Self::default(),
            },
            Input::Param(..) => Self { argument: true, ..Self::default() },
            _ => Self { extent: true, ..Self::default() },
        }
    }
}

pub struct Terms {
    all: Vec<Term>,
    known: FxHashMap<(Kind, SmallVec<[Id; 4]>), Id>,
}

impl Terms {
    pub const FALSE: Id = 0;
    pub const TRUE: Id = 1;

    pub fn new() -> Self {
        let mut terms = Self { all: Vec::new(), known: FxHashMap::default() };
        terms.add(Kind::Constant(0), &[]);
        terms.add(Kind::Constant(1), &[]);
        terms
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &Term)> {
        self.all.iter().enumerate()
    }

    pub fn add(&mut self, kind: Kind, operands: &[Id]) -> Id {
        let id = *self.known.entry((kind, operands.into())).or_insert(self.all.len());
        if id == self.all.len() {
            self.all.push(Term { kind, operands: operands.into(), sources: self.sources(kind, operands) });
        }
        id
    }

    pub fn unknown(&mut self, operands: &[Id]) -> Id {
        self.add(Kind::Unknown(self.all.len()), operands)
    }

    pub fn carried(&mut self, first: Id) -> Id {
        self.add(Kind::Carried(self.all.len()), &[first])
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.add(Kind::Apply(Operation::Pure(Op::Pnot)), &[a])
    }

    pub fn and(&mut self, a: Id, b: Id) -> Id {
        if a == Self::TRUE { b } else { self.add(Kind::Apply(Operation::Pure(Op::Pand)), &[a, b]) }
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        if a == Self::FALSE { b } else { self.add(Kind::Apply(Operation::Pure(Op::Por)), &[a, b]) }
    }

    fn sources(&self, kind: Kind, operands: &[Id]) -> Sources {
        let (followed, is_linear) = match kind {
            Kind::Input(input) => return Sources::of_input(input),
            Kind::Apply(operation) => followed(operation),
            Kind::Carried(_) => (0..1, true),
            _ => (0..0, false),
        };
        let mut sources = Sources {
            carried: matches!(kind, Kind::Carried(_)),
            data: matches!(kind, Kind::Element(_) | Kind::Unknown(_)),
            unstable: matches!(kind, Kind::Unknown(_)),
            ..Sources::default()
        };
        for (position, operand) in operands.iter().map(|&operand| self[operand].sources).enumerate() {
            sources.varies |= operand.varies;
            if followed.contains(&position) {
                sources.follows |= operand.follows;
                sources.linear |= if is_linear { operand.linear } else { 0 };
            }
            sources.argument |= operand.argument;
            sources.extent |= operand.extent;
            sources.carried |= operand.carried;
            sources.data |= operand.data;
            sources.unstable |= operand.unstable;
        }
        sources
    }
}

impl Index<Id> for Terms {
    type Output = Term;

    fn index(&self, id: Id) -> &Term {
        &self.all[id]
    }
}
