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
    /// Those along x that it is one-to-one in, whatever the arguments are, if no stride is zero.
    pub distinct: Coordinates,
    /// It may fall as they rise, as `n - i` does.
    pub falls: bool,
    /// It depends on the number of workgroups.
    pub grid: bool,
    /// The longest chain of operations that leads to it.
    pub depth: u32,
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

    pub fn is_sum(&self) -> bool {
        matches!(self.op(), Some(Op::Iadd | Op::Ladd))
    }

    pub fn is_product(&self) -> bool {
        matches!(self.op(), Some(Op::Imul | Op::Lmul))
    }

    /// Whether it joins or negates conditions.
    pub fn is_logic(&self) -> bool {
        matches!(self.op(), Some(Op::Pand | Op::Por | Op::Pnot))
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

/// Which of an operation's operands its result follows.
fn followed(operation: Operation) -> std::ops::Range<usize> {
    use Op::*;
    match operation {
        Operation::Pure(Iadd | Isub | Imul | Imad | Ineg | Ladd | Lsub | Lmul | Lneg) => 0..3,
        Operation::Low | Operation::Pack | Operation::Pure(Shl | Lshl) => 0..1,
        Operation::Pure(Idiv | Udiv | Ldiv | Uldiv | Shr | Sar | Lshr | Lsar | Fdiv | Ddiv | FastDiv) => 0..1,
        Operation::Pure(Fadd | Fsub | Fmul | Fma | Fneg | Ffloor | Dadd | Dsub | Dmul | Dma | Dneg | Dfloor) => 0..3,
        Operation::Pure(op) if is_extreme(op) || is_conversion(op) => 0..3,
        Operation::Select => 1..3,
        _ => 0..0,
    }
}

fn changes_width(kind: Kind) -> bool {
    matches!(kind, Kind::Apply(Operation::Low | Operation::Pack | Operation::Pure(Op::CvtI64I32 | Op::CvtI64U32)))
}

impl Sources {
    fn of_input(input: Input) -> Self {
        let position = |set| Self { varies: set, follows: set, distinct: set & along(0), ..Self::default() };
        match input {
            Input::GlobalId(axis) => position(along(axis.into())),
            Input::Special(Special::LaneId | Special::WaveId) => Self { varies: LOCAL, ..Self::default() },
            Input::Special(register) => match register.axis() {
                Some(axis) if register == Special::THREAD_ID[axis] => position(along(axis) & LOCAL),
                Some(axis) if register == Special::WORKGROUP_ID[axis] => position(along(axis) & GROUP),
                _ => Self { grid: Special::GRID_SIZE.contains(&register), ..Self::default() },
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

    /// A term without the conversions between 32 and 64 bits around it.
    pub fn bare(&self, id: Id) -> &Term {
        if changes_width(self[id].kind) { self.bare(self[id].operands[0]) } else { &self[id] }
    }

    fn is_register(&self, id: Id, register: Special) -> bool {
        self.bare(id).kind == Kind::Input(Input::Special(register))
    }

    /// Whether a term is a number of workgroups along x, in threads.
    pub fn is_in_threads(&self, id: Id, workgroups: Special) -> bool {
        let product = self.bare(id);
        let has = |register| product.operands.iter().any(|&factor| self.is_register(factor, register));
        product.is_product() && has(workgroups) && has(Special::WORKGROUP_SIZE[0])
    }

    fn distinct(&self, kind: Kind, operands: &[Id]) -> Coordinates {
        use Op::*;
        let moves = |id: Id| self[id].sources.varies & along(0) != 0;
        let (op, moving, other) = match (kind, operands) {
            (Kind::Carried(_) | Kind::Apply(Operation::Pure(Ineg | Lneg)), &[a]) => return self[a].sources.distinct,
            (_, &[a, ..]) if changes_width(kind) => return self[a].sources.distinct,
            (Kind::Apply(Operation::Pure(op)), &[a, b]) if moves(a) => (op, a, b),
            (Kind::Apply(Operation::Pure(op)), &[a, b]) => (op, b, a),
            _ => return 0,
        };
        let is_id = |start, local| {
            self.is_in_threads(start, Special::WORKGROUP_ID[0]) && self.is_register(local, Special::THREAD_ID[0])
        };
        match (op, self.bare(other).kind) {
            (Iadd | Ladd, _) if is_id(moving, other) || is_id(other, moving) => along(0),
            _ if moves(other) => 0,
            (Imul | Lmul, Kind::Constant(1..) | Kind::Input(Input::Stride(..)))
            | (Shl | Lshl, Kind::Constant(_))
            | (Iadd | Isub | Ladd | Lsub, _) => self[moving].sources.distinct,
            _ => 0,
        }
    }

    /// Whether an operation turns round the direction of the operand at this position.
    fn reverses(&self, kind: Kind, operands: &[Id], position: usize) -> bool {
        use Op::*;
        let has_negative = |sign: u32| {
            operands.iter().any(|&factor| matches!(self[factor].kind, Kind::Constant(bits) if bits >> sign & 1 != 0))
        };
        match kind {
            Kind::Apply(Operation::Pure(Ineg | Lneg | Fneg | Dneg)) => true,
            Kind::Apply(Operation::Pure(Isub | Lsub | Fsub | Dsub)) => position == 1,
            Kind::Apply(Operation::Pure(Imul | Imad | Idiv | Fmul | Fma | Fdiv)) => has_negative(31),
            Kind::Apply(Operation::Pure(Lmul | Ldiv | Dmul | Dma | Ddiv)) => has_negative(63),
            _ => false,
        }
    }

    fn sources(&self, kind: Kind, operands: &[Id]) -> Sources {
        let followed = match kind {
            Kind::Input(input) => return Sources::of_input(input),
            Kind::Apply(operation) => followed(operation),
            Kind::Carried(_) => 0..1,
            _ => 0..0,
        };
        let mut sources = Sources {
            distinct: self.distinct(kind, operands),
            carried: matches!(kind, Kind::Carried(_)),
            data: matches!(kind, Kind::Element(_) | Kind::Unknown(_)),
            unstable: matches!(kind, Kind::Unknown(_)),
            ..Sources::default()
        };
        for (position, operand) in operands.iter().map(|&operand| self[operand].sources).enumerate() {
            sources.varies |= operand.varies;
            if followed.contains(&position) {
                sources.follows |= operand.follows;
            }
            sources.falls |= operand.varies != 0 && (operand.falls || self.reverses(kind, operands, position));
            sources.grid |= operand.grid;
            sources.depth = sources.depth.max(operand.depth + 1);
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
