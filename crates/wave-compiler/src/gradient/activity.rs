//! What carries a gradient: whatever both depends on an input and reaches an output.

use wave_ir::{ArrayId, Input, Operation};
use wave_isa::{AtomicOp, Kernel, Op, Type};

use super::tree::{Kind, Node, Tree, Var};
use super::{Gradients, Refusal, arrays_among, refuse};

pub const FOR_KEEPING: &str = "of the atomics, only `atomic_add` and `atomic_sub` pass a gradient: use those, or \
    `wave_reduce_max` and its like, or a kernel of its own on arrays from `stop_gradient`";
pub const FOR_ORDER: &str = "store its outcome in a kernel of its own, and read that array in this one";
const FOR_BITS: &str = "give the helper a derivative with `custom_gradient`, or take the bits of `stop_gradient(x)`";

/// How the gradient passes through a pure operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slope {
    /// The result is a step function of the arguments.
    Flat,
    Same,
    Negate,
    Subtract,
    Multiply,
    Fma,
    Divide,
    Abs,
    Extreme,
    Sqrt,
    Rsqrt,
    Select,
    Unknown,
}

impl Slope {
    pub fn of(operation: Operation) -> Self {
        use Op::*;
        match operation {
            Operation::Select => Self::Select,
            // The bits may be moved and read as a float again. Any arithmetic on them is unknown.
            Operation::Bitcast => Self::Same,
            Operation::Pure(op) => match op {
                _ if op.result_type() == Some(Type::Pred) => Self::Flat,
                Ffloor | Fceil | Fround | Ftrunc | Dfloor | Dceil | Dround | Dtrunc => Self::Flat,
                CvtI32F32 | CvtU32F32 | CvtI64F32 | CvtU64F32 | CvtI32F64 | CvtU32F64 | CvtI64F64 | CvtU64F64 => {
                    Self::Flat
                }
                Fadd | Dadd | CvtF32F64 | CvtF64F32 | CvtF32F16 | CvtF16F32 | CvtF32Bf16 | CvtBf16F32Rn => Self::Same,
                CvtF32E4m3 | CvtE4m3F32 | CvtF32E5m2 | CvtE5m2F32 => Self::Same,
                Fneg | Dneg => Self::Negate,
                Fsub | Dsub => Self::Subtract,
                Fmul | Dmul => Self::Multiply,
                Fma | Dma => Self::Fma,
                Fdiv | Ddiv | FastDiv => Self::Divide,
                Fabs | Dabs => Self::Abs,
                Fmin | Fmax | Dmin | Dmax => Self::Extreme,
                Fsqrt | Dsqrt | FastSqrt => Self::Sqrt,
                Frsqrt | FastRsqrt => Self::Rsqrt,
                _ => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }
}

pub struct Activity {
    /// For each value, and then for each array.
    active: Vec<bool>,
    first_array: usize,
}

impl Activity {
    pub(super) fn of(tree: &Tree, kernel: &Kernel, wanted: &Gradients) -> Result<Self, Refusal> {
        let first_array = tree.types.len();
        let given: Vec<_> = arrays_among(kernel, &wanted.parameters).map(|array| first_array + array).collect();
        let (mut edges, mut inputs, mut outputs) = (Vec::new(), given.clone(), given.clone());
        tree.body.walk(&mut |node| {
            dependences(node, first_array, &mut edges);
            if let Some(Operation::Input(Input::Param(number, dtype))) = node.operation()
                && dtype.is_float()
                && wanted.parameters.contains(&number.into())
            {
                inputs.push(node.results[0]);
            }
        });
        // A float's bits must not leave in an array of integers either.
        let integers = kernel.arrays.iter().enumerate().filter(|(_, it)| it.is_argument() && !it.element.is_float());
        outputs.extend(integers.map(|(array, _)| first_array + array));

        let count = first_array + kernel.arrays.len();
        let varied = reached(count, inputs, edges.iter().copied());
        let useful = reached(count, outputs, edges.iter().map(|&(from, to)| (to, from)));
        let this = Self { active: varied.iter().zip(useful).map(|(&a, b)| a && b).collect(), first_array };
        let mut nodes = Vec::new();
        tree.body.walk(&mut |node| nodes.push(node));
        // A tape asks whether bits are stored, even of a kernel that has no gradient for another reason.
        let refusals = nodes.into_iter().filter_map(|node| this.admit(node, kernel, &given).err());
        refusals.min_by_key(|refusal| refusal.hint != FOR_BITS).map_or(Ok(this), Err)
    }

    pub fn has(&self, var: Var) -> bool {
        self.active[var]
    }

    pub fn has_array(&self, array: ArrayId) -> bool {
        self.active[self.first_array + array.index()]
    }

    /// Whether the way back does anything for a node.
    pub fn reverses(&self, node: &Node) -> bool {
        node.holds(&|node| match node.operation() {
            Some(Operation::Barrier | Operation::WaveBarrier) => true,
            Some(Operation::Store(array)) => self.has_array(array),
            Some(Operation::Atomic(..)) => self.has(node.args[1]),
            _ => node.results.iter().any(|&result| self.has(result)),
        })
    }

    fn admit(&self, node: &Node, kernel: &Kernel, given: &[usize]) -> Result<(), Refusal> {
        let (Some(operation), origin) = (node.operation(), node.origin) else { return Ok(()) };
        let is_active = node.results.iter().any(|&result| self.has(result));
        if let Some(id) = operation.written_array().filter(|&array| self.has_array(array)) {
            let array = &kernel.arrays[id.index()];
            let (name, carries) = (&array.name, node.args[1..].iter().any(|&arg| self.has(arg)));
            if !array.element.is_float() {
                let problem = format!("the bits of a float are stored in `{name}`, which holds integers");
                return if carries { refuse(origin, problem, FOR_BITS) } else { Ok(()) };
            }
            if array.is_argument() && !given.contains(&(self.first_array + id.index())) {
                let problem = format!("`{name}` is written and read again, and is given no gradient");
                return refuse(origin, problem, "ask for its gradient too");
            }
        }
        match operation {
            Operation::Atomic(array, op, _)
                if self.has_array(array) && !matches!(op, AtomicOp::Add | AtomicOp::Sub) =>
            {
                refuse(origin, "which thread's value this atomic keeps depends on their order", FOR_KEEPING)
            }
            Operation::Atomic(..) if is_active => refuse_order(origin),
            Operation::Reduce(_, dtype) | Operation::Scan(dtype) if is_active && !dtype.is_float() => {
                refuse(origin, "this computes with the bits of a float", FOR_BITS)
            }
            Operation::Input(_) => Ok(()),
            _ if is_active && operation.is_pure() && Slope::of(operation) == Slope::Unknown => {
                refuse(origin, "this computes with the bits of a float", FOR_BITS)
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn refuse_order<T>(origin: u32) -> Result<T, Refusal> {
    refuse(
        origin,
        "the outcome of this atomic depends on the order of the threads, and the gradient on that",
        FOR_ORDER,
    )
}

/// Adds a pair for each way in which a change in one value or array moves another.
fn dependences(node: &Node, first_array: usize, edges: &mut Vec<(usize, usize)>) {
    let mut pairs = |from: &[Var], to: &[Var]| edges.extend(from.iter().copied().zip(to.iter().copied()));
    let (from, to) = match &node.kind {
        Kind::If(arms) => return arms.iter().for_each(|arm| pairs(&arm.yields, &node.results)),
        Kind::Loop(inner) => {
            pairs(&node.args, &inner.params);
            pairs(inner.next(), &inner.params);
            return pairs(inner.outs(), &node.results);
        }
        Kind::Rule(_) => (node.rule_args().0, &node.results[..]),
        &Kind::Plain(Operation::Load(array)) => return pairs(&[first_array + array.index()], &node.results),
        &Kind::Plain(Operation::Store(array)) => return pairs(&node.args[1..], &[first_array + array.index()]),
        &Kind::Plain(Operation::Atomic(array, ..)) => {
            let array = [first_array + array.index()];
            node.args[1..].iter().for_each(|&operand| pairs(&[operand], &array));
            return pairs(&array, &node.results);
        }
        Kind::Plain(Operation::Shuffle(_)) => (&node.args[..1], &node.results[..]),
        &Kind::Plain(operation) if Slope::of(operation) == Slope::Flat => return,
        Kind::Plain(_) => (&node.args[..], &node.results[..]),
    };
    edges.extend(from.iter().flat_map(|&from| to.iter().map(move |&to| (from, to))));
}

fn reached(count: usize, mut pending: Vec<usize>, edges: impl Iterator<Item = (usize, usize)>) -> Vec<bool> {
    let (mut onward, mut found) = (vec![Vec::new(); count], vec![false; count]);
    edges.for_each(|(from, to)| onward[from].push(to));
    while let Some(next) = pending.pop() {
        found[next] = true;
        pending.append(&mut onward[next]);
    }
    found
}
