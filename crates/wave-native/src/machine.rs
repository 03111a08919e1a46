//! Machine instructions on any number of registers, in one list with labels.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Isa;
use crate::arm::A;
use crate::x86::X;

/// A row of an instruction set's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Native {
    X86(X),
    Arm(A),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reg(pub u32);

impl Reg {
    /// The address of the gang's frame.
    pub const FRAME: Self = Self(0);
    pub const CONTEXT: Self = Self(1);
    pub const ZERO: Self = Self(2);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(pub u32);

/// A scalar register holds a 32-bit value with zeros above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Scalar,
    Vector,
    /// AVX-512 alone has these.
    Mask,
}

/// Where a register's value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Home {
    Undecided,
    Register(u8),
    FramePointer,
    ContextPointer,
    /// At a byte offset of the frame.
    Frame(usize),
    /// In a word of the context.
    Context(usize),
    /// Among the constant vectors.
    Pool(usize),
    Immediate(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftSigned,
    /// By neither 0 nor, if it is signed, −1.
    Divide,
    DivideSigned,
    /// Of 64-bit operands.
    MultiplyHigh,
    TrailingZeros,
    ClearLowestBit,
    SignExtend,
    Truncate,
}

/// A test of two scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    Equal,
    Unequal,
    Less,
    AtLeast,
    Greater,
    AtMost,
    Below,
    NotBelow,
    Above,
    NotAbove,
    /// They have no set bit in common.
    Disjoint,
    Overlap,
}

impl Test {
    pub fn negated(self) -> Self {
        use Test::*;
        [Unequal, Equal, AtLeast, Less, AtMost, Greater, NotBelow, Below, NotAbove, Above, Overlap, Disjoint]
            [self as usize]
    }
}

/// The address `base + index × scale + offset`, whose base and index are an instruction's first two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub scale: usize,
    pub offset: usize,
}

impl Address {
    pub fn at(offset: usize) -> Self {
        Self { scale: 1, offset }
    }
}

/// A `bool` says that the operands have 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    Move,
    /// A move to a loop's parameter, at the end of its body.
    Carry,
    Scalar(Scalar, bool),
    /// 32 set bits if the test holds, or else 0.
    Set(Test, bool),
    /// `condition, a, b`.
    Choose,
    /// `base, index →` the address.
    Locate(Address),
    /// Of this many bytes, and whether they are signed.
    Load(Address, usize, bool),
    Store(Address, usize),
    /// `base, index, amount`: adds to an integer in memory.
    Increase(Address, usize),
    /// `base, index, expected, new → old`, atomically.
    CompareSwap(Address, usize),
    /// `base, index, operand → old`, atomically.
    FetchAdd(Address, usize),
    Fence,
    /// `base, index`: asks for a line of the cache. It cannot fault.
    Prefetch(Address),
    /// With its immediate.
    Vector(Native, u8),
    /// `a × b + c`.
    MultiplyAdd(bool),
    VectorLoad(Native, Address),
    /// `base, index, value`, and perhaps a mask.
    VectorStore(Native, Address),
    /// `base →` the elements whose 32-bit indices are at this offset of the frame. They are loaded one by one.
    Gather(Address, usize),
    /// From a scalar. A mask takes its low bits.
    Broadcast(bool),
    FirstLane(bool),
    /// A bit for each lane of some predicates.
    Signs,
    Label(Label),
    Jump(Label),
    Branch(Test, bool, Label),
    /// Returns to the host with a request, and goes on from here with every register as it was.
    Yield(u32),
    /// Gives the next gang a turn, and goes on in the same way.
    Switch,
    /// Returns for good.
    Return(u32),
    /// Every jump backwards is between these two. It says about how many turns the loop makes.
    LoopStart(u8),
    LoopEnd,
}

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub code: Code,
    pub result: Option<Reg>,
    pub operands: SmallVec<[Reg; 4]>,
    /// How many rare paths it is within. Those are laid out after the rest.
    pub coldness: u8,
}

impl Inst {
    /// The operand whose register the result would best take over.
    pub fn source(&self) -> Option<Reg> {
        match self.code {
            Code::Move | Code::Carry | Code::Scalar(..) | Code::Vector(..) => Some(self.operands[0]),
            Code::MultiplyAdd(_) => Some(self.operands[2]),
            _ => None,
        }
    }

    /// Whether it must run even if its result is unused.
    pub fn has_effect(&self) -> bool {
        self.result.is_none() || matches!(self.code, Code::CompareSwap(..) | Code::FetchAdd(..))
    }
}

/// A constant vector, with zeros after its last word.
type Words = [u32; 16];

/// A register may be written more than once, but one that carries a value round a loop is first written before it.
pub(crate) struct Listing {
    pub isa: Isa,
    pub insts: Vec<Inst>,
    pub regs: Vec<(Class, Home)>,
    pub pool: Vec<Words>,
    pub labels: u32,
    pub coldness: u8,
    fixed: FxHashMap<Home, Reg>,
    pooled: FxHashMap<Words, Reg>,
}

impl Listing {
    pub fn new(isa: Isa) -> Self {
        let (fixed, pooled) = Default::default();
        let mut listing =
            Self { isa, insts: vec![], regs: vec![], pool: vec![], labels: 0, coldness: 0, fixed, pooled };
        listing.fixed(Home::FramePointer);
        listing.fixed(Home::ContextPointer);
        listing.immediate(0);
        listing
    }

    fn declare(&mut self, class: Class, home: Home) -> Reg {
        self.regs.push((class, home));
        Reg(self.regs.len() as u32 - 1)
    }

    pub fn reg(&mut self, class: Class) -> Reg {
        self.declare(class, Home::Undecided)
    }

    pub fn class(&self, reg: Reg) -> Class {
        self.regs[reg.index()].0
    }

    pub fn home(&self, reg: Reg) -> Home {
        self.regs[reg.index()].1
    }

    /// A scalar that is only read.
    pub fn fixed(&mut self, home: Home) -> Reg {
        let reg = self.fixed.get(&home).copied().unwrap_or_else(|| self.declare(Class::Scalar, home));
        self.fixed.insert(home, reg);
        reg
    }

    pub fn immediate(&mut self, bits: u64) -> Reg {
        self.fixed(Home::Immediate(bits))
    }

    /// A constant vector, from the bits of each lane.
    pub fn constant(&mut self, wide: bool, lane: impl Fn(usize) -> u64) -> Reg {
        let mut words = Words::default();
        for (at, word) in words[..self.isa.lanes()].iter_mut().enumerate() {
            *word = if wide { lane(at / 2) >> (at % 2 * 32) } else { lane(at) } as u32;
        }
        if let Some(&reg) = self.pooled.get(&words) {
            return reg;
        }
        let reg = self.declare(Class::Vector, Home::Pool(self.pool.len()));
        self.pool.push(words);
        self.pooled.insert(words, reg);
        reg
    }

    pub fn words_of(&self, reg: Reg) -> Option<&[u32]> {
        let Home::Pool(position) = self.home(reg) else { return None };
        Some(&self.pool[position][..self.isa.lanes()])
    }

    /// The word of a constant vector whose words are all alike.
    pub fn splat_of(&self, reg: Reg) -> Option<u32> {
        self.words_of(reg).filter(|words| words.iter().all(|&word| word == words[0])).map(|words| words[0])
    }

    pub fn pool_bytes(&self) -> Vec<u8> {
        self.pool.iter().flat_map(|words| &words[..self.isa.lanes()]).flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The instructions and their positions, with rare paths last, and without jumps to what comes next.
    pub fn laid_out(&self) -> Vec<(usize, &Inst)> {
        let mut order: Vec<_> = self.insts.iter().enumerate().collect();
        order.sort_by_key(|(_, inst)| inst.coldness);
        let falls_through = |position: usize, label| {
            let next = order[position + 1..].iter().map(|(_, inst)| inst.code);
            next.take_while(|code| matches!(code, Code::Label(_) | Code::LoopStart(_) | Code::LoopEnd))
                .any(|code| code == Code::Label(label))
        };
        let is_needed = |&at: &usize| !matches!(order[at].1.code, Code::Jump(label) if falls_through(at, label));
        (0..order.len()).filter(is_needed).map(|at| order[at]).collect()
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn assign(&mut self, result: Reg, code: Code, operands: &[Reg]) {
        self.insts.push(Inst { code, result: Some(result), operands: operands.into(), coldness: self.coldness });
    }

    pub fn effect(&mut self, code: Code, operands: &[Reg]) {
        self.insts.push(Inst { code, result: None, operands: operands.into(), coldness: self.coldness });
    }

    pub fn value(&mut self, class: Class, code: Code, operands: &[Reg]) -> Reg {
        let result = self.reg(class);
        self.assign(result, code, operands);
        result
    }

    pub fn copy(&mut self, reg: Reg) -> Reg {
        self.value(self.class(reg), Code::Move, &[reg])
    }

    pub fn scalar(&mut self, op: Scalar, wide: bool, operands: &[Reg]) -> Reg {
        self.value(Class::Scalar, Code::Scalar(op, wide), operands)
    }

    /// A 64-bit operation with a constant.
    pub fn scalar_with(&mut self, op: Scalar, reg: Reg, bits: u64) -> Reg {
        let operands = [reg, self.immediate(bits)];
        self.scalar(op, true, &operands)
    }

    pub fn vector(&mut self, op: impl Into<Native>, operands: &[Reg]) -> Reg {
        self.vector_with(op, operands, 0)
    }

    pub fn vector_with(&mut self, op: impl Into<Native>, operands: &[Reg], immediate: u8) -> Reg {
        self.value(Class::Vector, Code::Vector(op.into(), immediate), operands)
    }

    /// A vector with a scalar in every lane.
    pub fn broadcast(&mut self, wide: bool, scalar: Reg) -> Reg {
        match self.home(scalar) {
            Home::Immediate(bits) => self.constant(wide, |_| bits),
            _ => self.value(Class::Vector, Code::Broadcast(wide), &[scalar]),
        }
    }

    /// Where predicates are kept.
    pub fn predicate_class(&self) -> Class {
        if self.isa == Isa::Avx512 { Class::Mask } else { Class::Vector }
    }

    pub fn place(&mut self, label: Label) {
        self.effect(Code::Label(label), &[]);
    }

    pub fn jump(&mut self, label: Label) {
        self.effect(Code::Jump(label), &[]);
    }

    /// Jumps on a test of all 64 bits.
    pub fn branch(&mut self, test: Test, a: Reg, b: Reg, label: Label) {
        self.effect(Code::Branch(test, true, label), &[a, b]);
    }
}
