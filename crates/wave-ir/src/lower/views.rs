//! Merging an array and its views into one array of unsigned *units*, where they cannot simply share an address.
//!
//! A unit is as wide as the narrowest element that is accessed, so that a plain access is a few plain accesses. An
//! atomic cannot be split, so one on a wider element makes the units that wide. A narrower element is then a field of a
//! unit whose other bytes may be another thread's, and is reached only through atomics.

use rustc_hash::FxHashMap;
use wave_isa::{AtomicOp, DType, Op, Scope, Storage, Type};

use super::Target;
use crate::builder::unsigned;
use crate::passes::{Pass, Rewriter};
use crate::{ArrayId, Builder, Function, Inst, Operation, Value, Values};

/// How a root and its views are accessed.
struct Family {
    first: ArrayId,
    has_several: bool,
    narrowest: usize,
    widest_atomic: usize,
}

/// Leaves no view of a private array, nor of a shared one unless the target can alias it. It follows
/// [`expand`](super::expand), whose promises it keeps.
pub fn merge_views(function: Function, target: &impl Target) -> Function {
    if function.kernel.aliases().next().is_none() {
        return function;
    }
    let mut families = FxHashMap::<ArrayId, Family>::default();
    function.for_each_inst(|inst| {
        let Some(array) = inst.operation.accessed_array() else { return };
        let (size, new) = (
            function.array(array).element.size(),
            Family { first: array, has_several: false, narrowest: 8, widest_atomic: 0 },
        );
        let family = families.entry(function.root(array)).or_insert(new);
        family.has_several |= family.first != array;
        family.narrowest = family.narrowest.min(size);
        if matches!(inst.operation, Operation::Atomic(..) | Operation::AtomicLoad(..)) {
            family.widest_atomic = family.widest_atomic.max(size);
        }
    });
    let mut rewriter = Rewriter::new(&function, true);
    let (kernel, mut merged) = (&mut rewriter.builder.function.kernel, vec![false; function.kernel.arrays.len()]);
    for (view, root) in function.kernel.aliases() {
        let (declared, family) = (&function.kernel.arrays[root], families.get(&ArrayId(root as u32)));
        let (is_shared, family) =
            (matches!(declared.storage, Storage::Shared { .. }), family.filter(|it| it.has_several));
        if declared.is_argument() || is_shared && family.is_some() && target.aliases_shared_arrays() {
            continue;
        }
        // A view that is accessed alone, or that is constant, needs only memory of its own.
        kernel.roles.remove(&view);
        let Some(family) = family.filter(|_| !matches!(declared.storage, Storage::Constant { .. })) else { continue };
        // Every target has all its atomics on words.
        let width = if family.widest_atomic > 0 { family.widest_atomic.max(4) } else { family.narrowest };
        let (len, units) = (declared.fixed_bytes().div_ceil(width as u64) as u32, &mut kernel.arrays[root]);
        units.element = unsigned(width);
        units.storage = if is_shared { Storage::Shared { len } } else { Storage::Private { len } };
        merged[root] = true;
    }
    rewriter.run(&mut Merge { merged })
}

struct Merge {
    /// By root.
    merged: Vec<bool>,
}

impl Pass for Merge {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let source = rewriter.source;
        let Some(array) = inst.operation.accessed_array().filter(|&array| self.merged[source.root(array).index()])
        else {
            return rewriter.copy(self, inst);
        };
        let (args, builder) = (rewriter.args(inst), &mut rewriter.builder);
        let (units, element) = (source.root(array), source.array(array).element);
        let place = |builder: &mut Builder, further: usize| {
            let offset = builder.offset_by(args[0], further as i64);
            Place { units, unit: builder.function.array(units).element, element, offset }
        };
        let mut results = Values::new();
        match inst.operation {
            Operation::AtomicLoad(_, scope) => results.push(place(builder, 0).load_atomically(builder, scope)),
            Operation::Atomic(_, op, scope) => results.push(place(builder, 0).atomic(builder, op, scope, &args[1..])),
            _ => {
                results.extend((0..inst.results.len()).map(|at| place(builder, at).load(builder)));
                args[1..].iter().enumerate().for_each(|(at, &value)| place(builder, at).store(builder, value));
            }
        }
        rewriter.bind_all(&inst.results, &results);
    }
}

/// An element among the units.
#[derive(Clone, Copy)]
struct Place {
    units: ArrayId,
    unit: DType,
    element: DType,
    /// In elements.
    offset: Value,
}

impl Place {
    fn is_field(self) -> bool {
        self.element.size() < self.unit.size()
    }

    /// The instruction for the width of a unit.
    fn op(self, narrow: Op, wide: Op) -> Op {
        if self.unit.size() == 8 { wide } else { narrow }
    }

    /// The offsets of the units of an element that is no field.
    fn pieces(self, builder: &mut Builder) -> Values {
        let count = self.element.size() / self.unit.size();
        let first = builder.with_constant(Op::Imul, self.offset, count as u64);
        (0..count as i64).map(|at| builder.offset_by(first, at)).collect()
    }

    /// The offset of the unit that holds the element, and the bit at which it starts there.
    fn field(self, builder: &mut Builder) -> (Value, Value) {
        let count = (self.unit.size() / self.element.size()) as u64;
        let within = builder.with_constant(Op::And, self.offset, count - 1);
        let bit = builder.with_constant(Op::Imul, within, self.element.bits().into());
        (builder.with_constant(Op::Shr, self.offset, count.ilog2().into()), bit)
    }

    fn extract(self, builder: &mut Builder, unit: Value, bit: Value) -> Value {
        let mut bits = builder.pure(self.op(Op::Shr, Op::Lshr), &[unit, bit]);
        if self.is_field() && builder.ty(bits) == Type::I64 {
            bits = builder.low(bits);
        }
        let bits = builder.stored_bits(bits, unsigned(self.element.size()));
        builder.loaded_from(bits, self.element)
    }

    /// A unit that has a value in the element's place, and zeros elsewhere.
    fn placed(self, builder: &mut Builder, value: Value, bit: Value) -> Value {
        let bits = builder.stored_bits(value, self.element);
        let bits = if self.is_field() { builder.widen(bits, self.unit.register()) } else { bits };
        builder.pure(self.op(Op::Shl, Op::Lshl), &[bits, bit])
    }

    /// A unit that has zeros in the element's place, and ones elsewhere.
    fn others(self, builder: &mut Builder, bit: Value) -> Value {
        let ones = builder.constant(self.element.register(), u64::MAX);
        let own = self.placed(builder, ones, bit);
        builder.pure(self.op(Op::Not, Op::Lnot), &[own])
    }

    fn load(self, builder: &mut Builder) -> Value {
        if self.is_field() {
            return self.load_atomically(builder, Scope::Workgroup);
        }
        let pieces: Values = self.pieces(builder).into_iter().map(|offset| builder.load(self.units, offset)).collect();
        builder.join_element(&pieces, self.element)
    }

    fn load_atomically(self, builder: &mut Builder, scope: Scope) -> Value {
        let (offset, bit) = self.field(builder);
        let unit = builder.value(Operation::AtomicLoad(self.units, scope), &[offset], self.unit.register());
        self.extract(builder, unit, bit)
    }

    fn store(self, builder: &mut Builder, value: Value) {
        if !self.is_field() {
            let pieces = builder.split_element(value, self.element, self.unit.size());
            for (offset, piece) in self.pieces(builder).into_iter().zip(pieces) {
                builder.store(self.units, offset, piece);
            }
            return;
        }
        // Only bits that must change do, so threads may store the same value at once.
        let (offset, bit) = self.field(builder);
        let (ones, others) = (self.placed(builder, value, bit), self.others(builder, bit));
        let kept = builder.pure(self.op(Op::Or, Op::Lor), &[ones, others]);
        builder.atomic(self.units, AtomicOp::And, Scope::Workgroup, &[offset, kept]);
        builder.atomic(self.units, AtomicOp::Or, Scope::Workgroup, &[offset, ones]);
    }

    fn atomic(self, builder: &mut Builder, op: AtomicOp, scope: Scope, operands: &[Value]) -> Value {
        let (element, (offset, bit)) = (self.element, self.field(builder));
        let is_on_bits = match op {
            AtomicOp::Min | AtomicOp::Max => element == self.unit,
            _ => !element.is_float() || op.instruction(element).is_none(),
        };
        let placed: Values = operands.iter().map(|&operand| self.placed(builder, operand, bit)).collect();
        let old = if is_on_bits && !self.is_field() {
            builder.atomic(self.units, op, scope, &[&[offset], &placed[..]].concat())
        } else {
            let others = self.others(builder, bit);
            builder.update(self.units, scope, offset, |builder, old| {
                let rest = builder.pure(self.op(Op::And, Op::Land), &[old, others]);
                let with = |builder: &mut Builder, own| builder.pure(self.op(Op::Or, Op::Lor), &[rest, own]);
                if let [expected, new] = placed[..] {
                    let [expected, new] = [expected, new].map(|own| with(builder, own));
                    let is_expected = builder.pure(self.op(Op::IcmpEq, Op::LcmpEq), &[old, expected]);
                    return builder.select(is_expected, new, old);
                }
                let Some(instruction) = op.instruction(element) else { return with(builder, placed[0]) };
                let current = self.extract(builder, old, bit);
                let new = builder.pure(instruction, &[current, operands[0]]);
                let new = self.placed(builder, new, bit);
                with(builder, new)
            })
        };
        self.extract(builder, old, bit)
    }
}
