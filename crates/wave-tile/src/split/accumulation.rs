//! Finds a loop whose iterations may be shared out.

use wave_isa::tile::{Body, Fold, Index, Instruction, Operation, Program, Value, View};

use super::flow::accumulation;

/// A loop of the outermost body that carries only accumulations, with no write before it. Its bounds are known at
/// launch, so that the parts can be counted.
pub(super) struct Candidate {
    pub position: usize,
    pub accumulators: Vec<Accumulator>,
    pub has_products: bool,
    /// The arrays that it stores to, each iteration at places of its own.
    pub stored: Vec<u8>,
    pub loops_again: bool,
}

pub(super) struct Accumulator {
    pub op: Fold,
    /// Later instructions of the outermost body that only reduce it further, by position. Each part can do those for
    /// itself, and store less.
    pub folds: Vec<usize>,
}

pub(super) fn find(program: &Program) -> Option<Candidate> {
    if program.reproducible && !program.split {
        return None;
    }
    let mut uses = vec![0; program.types.len()];
    program.body.walk(&mut |instruction| {
        let yields = instruction.operation.bodies().iter().flat_map(|body| body.yields.iter().copied());
        instruction.operands().into_iter().chain(yields).for_each(|value| uses[value.index()] += 1);
    });
    let finder = Finder { program, uses, is_known: known_at_launch(program) };
    let code = &program.body.code;
    let to_first_write = code.iter().position(|each| holds(each, is_effect)).map_or(code.len(), |at| at + 1);
    code[..to_first_write]
        .iter()
        .enumerate()
        .find_map(|(position, instruction)| finder.candidate(position, instruction))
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
        let mut later = self.program.body.code[position + 1..].iter();
        Some(Candidate {
            position,
            accumulators,
            has_products: holds(instruction, |inner| *inner == Operation::Mma),
            stored: self.stored(instruction, body)?,
            loops_again: later.any(|each| holds(each, |inner| matches!(inner, Operation::For(_)))),
        })
    }

    /// The arrays that a loop writes, if its iterations may do so in any order. That also depends on where the arrays
    /// lie, which a reproducible program's parts may not.
    fn stored(&self, instruction: &Instruction, body: &Body) -> Option<Vec<u8>> {
        let mut effects = Vec::new();
        body.walk(&mut |each| effects.extend(is_effect(&each.operation).then(|| each.operation.clone())));
        let stored = effects.iter().map(|effect| match effect {
            Operation::Store(view) if !self.program.reproducible => (self.is_only_access(view)
                && self.tiles_with(view, body.params[0], instruction.args[2]))
            .then_some(view.array),
            _ => None,
        });
        stored.collect()
    }

    fn is_only_access(&self, view: &View) -> bool {
        let mut count = 0;
        self.program.body.walk(&mut |each| {
            count += usize::from(each.operation.view().is_some_and(|other| other.array == view.array));
        });
        count == 1
    }

    /// Whether a view moves on by one whole tile in each iteration.
    fn tiles_with(&self, view: &View, counter: Value, step: Value) -> bool {
        let step = self.program.body.code.iter().find(|each| each.results == [step]).map(|each| &each.operation);
        view.indices.iter().any(|index| {
            matches!(index, Index::Span(span) if span.start == counter && step == Some(&Operation::Extent(span.axis)))
        })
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
