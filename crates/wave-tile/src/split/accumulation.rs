//! Finds a loop whose iterations may be shared out.

use wave_isa::tile::{Body, Fold, Instruction, Operation, Program, Value};

use super::flow::accumulation;

/// A loop of the outermost body that carries only accumulations, with no write before it or in it. Its bounds are
/// known at launch, so that the parts can be counted.
pub(super) struct Candidate {
    pub position: usize,
    pub accumulators: Vec<Accumulator>,
    pub has_products: bool,
}

pub(super) struct Accumulator {
    pub op: Fold,
    /// Later instructions of the outermost body that only reduce it further, by position. Each part can do those for
    /// itself, and store less.
    pub folds: Vec<usize>,
}

pub(super) fn find(program: &Program) -> Option<Candidate> {
    if program.reproducible {
        return None;
    }
    let mut uses = vec![0; program.types.len()];
    program.body.walk(&mut |instruction| {
        let yields = instruction.operation.bodies().iter().flat_map(|body| body.yields.iter().copied());
        instruction.operands().into_iter().chain(yields).for_each(|value| uses[value.index()] += 1);
    });
    let finder = Finder { program, uses, is_known: known_at_launch(program) };
    let before_writes = program.body.code.iter().take_while(|instruction| !holds(instruction, is_effect));
    before_writes.enumerate().find_map(|(position, instruction)| finder.candidate(position, instruction))
}

/// By value: whether it is a scalar of the outermost body that the host can compute.
pub(super) fn known_at_launch(program: &Program) -> Vec<bool> {
    use Operation::{Apply, Constant, Dim, Extent, Narrow, Param};
    let mut is_known = vec![false; program.types.len()];
    for instruction in &program.body.code {
        if let Constant(_) | Param(_) | Dim { .. } | Extent(_) | Apply(_) | Narrow = instruction.operation {
            let result = instruction.results[0];
            is_known[result.index()] =
                program.ty(result).axes == 0 && instruction.args.iter().all(|arg| is_known[arg.index()]);
        }
    }
    is_known
}

fn is_effect(operation: &Operation) -> bool {
    matches!(operation, Operation::Store(_) | Operation::Atomic(..) | Operation::Fence)
}

/// Whether an instruction, or any inside it, passes a test.
fn holds(instruction: &Instruction, test: fn(&Operation) -> bool) -> bool {
    let mut inside = instruction.operation.bodies().iter().flat_map(|body| &body.code);
    test(&instruction.operation) || inside.any(|inner| holds(inner, test))
}

struct Finder<'a> {
    program: &'a Program,
    uses: Vec<u32>,
    is_known: Vec<bool>,
}

impl Finder<'_> {
    fn candidate(&self, position: usize, instruction: &Instruction) -> Option<Candidate> {
        let Operation::For(body) = &instruction.operation else { return None };
        if !instruction.args[..3].iter().all(|bound| self.is_known[bound.index()]) {
            return None;
        }
        let accumulators = instruction.results.iter().enumerate().map(|(carried, &result)| {
            let op = accumulation(self.program, body, carried)?;
            Some(Accumulator { op, folds: self.folds(result, op) })
        });
        let accumulators = accumulators.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        Some(Candidate { position, accumulators, has_products: holds(instruction, |inner| *inner == Operation::Mma) })
    }

    /// The instruction of a body that is alone in reading a value, and its position.
    fn only_use<'b>(&self, body: &'b Body, value: Value) -> Option<(usize, &'b Instruction)> {
        let mut code = body.code.iter().enumerate();
        (self.uses[value.index()] == 1).then(|| code.find(|(_, each)| each.args.contains(&value)))?
    }

    fn folds(&self, mut value: Value, op: Fold) -> Vec<usize> {
        let mut folds = Vec::new();
        while let Some((position, user)) = self.only_use(&self.program.body, value) {
            if !matches!(user.operation, Operation::Reduce(other, _) if other == op) {
                break;
            }
            folds.push(position);
            value = user.results[0];
        }
        folds
    }
}
