//! Operations on a vector's worth of lanes. An instruction set gives those that it has, and recipes make the rest.

mod recipes;

use smallvec::SmallVec;
use wave_isa::{DType, Op};

use crate::machine::{Address, Class, Code, Listing, Native, Reg};

/// The lanes of one vector of 32-bit values: that vector twice, or two vectors of 64-bit values.
pub(crate) type Group = [Reg; 2];
/// A value in every lane of a gang, lowest lanes first.
pub(crate) type Vectors = SmallVec<[Reg; 4]>;

pub(crate) const SIGN: u64 = 1 << 63;
pub(crate) const NARROW_SIGN: u64 = 1 << 31;

/// What one vector takes from memory, or gives to it. A `bool` says that an element has 64 bits.
#[derive(Clone, Copy)]
pub(crate) enum Piece {
    /// An element for each lane. Those under 32 bits are extended and truncated.
    Run(DType),
    /// One element, for the first lane.
    First(bool),
    /// One element, loaded into all lanes.
    Splat(bool),
}

impl Piece {
    pub const WHOLE: Self = Self::Run(DType::U32);
}

/// An address with its base and its index.
pub(crate) type Location = (Address, [Reg; 2]);

/// What each instruction set provides.
///
/// A *predicate* has a truth for each lane of a group. A *mask* has one for each lane of one vector, of either width,
/// and serves only to blend and to store.
pub(crate) trait Simd {
    /// An instruction's own form, if it has one that is better than its recipe.
    fn pure(&self, lanes: &mut Lanes, op: Op, args: &[Group]) -> Option<Group>;

    /// The instruction for `otherwise, chosen, mask`.
    fn blend(&self, wide: bool) -> Native;

    /// The masks that a predicate stands for among 64-bit lanes.
    fn widen_predicate(&self, lanes: &mut Lanes, predicate: Group) -> Group;

    /// The low or the high words of 64-bit lanes.
    fn words(&self, lanes: &mut Lanes, group: Group, high: bool) -> Reg;

    /// Masks for so many lanes, from a scalar with a bit for each.
    fn masks(&self, code: &mut Listing, bits: Reg, lanes: usize, wide: bool) -> Vectors;

    /// A scalar with a bit for each lane of one predicate, or of two.
    fn bits(&self, code: &mut Listing, predicates: &[Reg]) -> Reg;

    /// Gives each word of a vector the value of another.
    fn permute(&self, code: &mut Listing, vector: Reg, source: &dyn Fn(usize) -> usize) -> Reg;

    fn load(&self, code: &mut Listing, result: Reg, piece: Piece, from: Location);

    /// Whether a store of a run of elements of this size can have a mask.
    fn masks_stores(&self, size: usize) -> bool;

    fn store(&self, code: &mut Listing, vector: Reg, piece: Piece, to: Location, mask: Option<Reg>);
}

/// Adds operations on groups to a listing.
pub(crate) struct Lanes<'a> {
    pub code: &'a mut Listing,
    /// Set by an operation that is quick only for common operands: the predicate of the lanes whose results are wrong.
    pub doubtful: Option<Reg>,
}

impl<'a> Lanes<'a> {
    pub fn new(code: &'a mut Listing) -> Self {
        Self { code, doubtful: None }
    }

    /// Gives nothing for the rare instructions that are left to the host.
    pub fn pure(&mut self, op: Op, args: &[Group]) -> Option<Group> {
        self.code.isa.simd().pure(self, op, args).or_else(|| self.recipe(op, args))
    }

    pub fn known(&mut self, op: Op, args: &[Group]) -> Group {
        self.pure(op, args).expect("it has a vector form")
    }

    pub fn word(&mut self, bits: u64) -> Group {
        [self.code.constant(false, |_| bits); 2]
    }

    pub fn long(&mut self, bits: u64) -> Group {
        [self.code.constant(true, |_| bits); 2]
    }

    /// An instruction whose second operand is a constant.
    pub fn known_with(&mut self, op: Op, a: Group, bits: u64) -> Group {
        let is_wide = op.argument_types().nth(1).is_some_and(|ty| ty.is_wide());
        let b = if is_wide { self.long(bits) } else { self.word(bits) };
        self.known(op, &[a, b])
    }

    /// One machine instruction for each vector of a group.
    pub fn each(&mut self, class: Class, code: Code, args: &[Group]) -> Group {
        let mut half = |half: usize| {
            let operands: Vectors = args.iter().map(|arg| arg[half]).collect();
            self.code.value(class, code, &operands)
        };
        if args.iter().all(|arg| arg[0] == arg[1]) { [half(0); 2] } else { [half(0), half(1)] }
    }

    pub fn op(&mut self, op: impl Into<Native>, args: &[Group]) -> Group {
        self.with(op, args, 0)
    }

    pub fn with(&mut self, op: impl Into<Native>, args: &[Group], immediate: u8) -> Group {
        self.each(Class::Vector, Code::Vector(op.into(), immediate), args)
    }

    pub fn low(&mut self, a: Group) -> Group {
        [self.code.isa.simd().words(self, a, false); 2]
    }

    pub fn high(&mut self, a: Group) -> Group {
        [self.code.isa.simd().words(self, a, true); 2]
    }

    pub fn pack(&mut self, low: Group, high: Group) -> Group {
        let [low, high] = [low, high].map(|half| self.known(Op::CvtI64U32, &[half]));
        let high = self.known_with(Op::Lshl, high, 32);
        self.known(Op::Lor, &[low, high])
    }

    /// Writes `a` to `result` where a mask holds, and `b` elsewhere.
    pub fn blend_into(&mut self, result: Reg, wide: bool, mask: Reg, [a, b]: [Reg; 2]) {
        if self.code.class(result) == Class::Vector {
            return self.code.assign(result, Code::Vector(self.code.isa.simd().blend(wide), 0), &[b, a, mask]);
        }
        let differing = self.known(Op::Pxor, &[[a; 2], [b; 2]]);
        let flipped = self.known(Op::Pand, &[differing, [mask; 2]]);
        let blended = self.known(Op::Pxor, &[flipped, [b; 2]]);
        self.code.assign(result, Code::Move, &blended[..1]);
    }

    pub fn blend(&mut self, wide: bool, mask: Reg, sides: [Reg; 2]) -> Reg {
        let result = self.code.reg(self.code.class(sides[0]));
        self.blend_into(result, wide, mask, sides);
        result
    }

    pub fn select(&mut self, wide: bool, predicate: Group, a: Group, b: Group) -> Group {
        if !wide {
            return [self.blend(false, predicate[0], [a[0], b[0]]); 2];
        }
        let masks = self.code.isa.simd().widen_predicate(self, predicate);
        [0, 1].map(|half| self.blend(true, masks[half], [a[half], b[half]]))
    }

    /// A float as it is, but for a signalling NaN, which a processor's minimum and maximum would not skip.
    pub fn quieted(&mut self, wide: bool, a: Group) -> Group {
        match self.code.words_of(a[0]) {
            Some(&[low, high, ..]) if (if wide { high } else { low }) >> 23 & 0xFF != 0xFF => a,
            _ if wide => self.known_with(Op::Dmul, a, 1f64.to_bits()),
            _ => self.known_with(Op::Fmul, a, 1f32.to_bits().into()),
        }
    }
}
