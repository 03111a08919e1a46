//! What a tile program does, whatever its extents.

use rustc_hash::FxHashSet;
use wave_ir::abi::ArrayFacts;
use wave_isa::tile::{ARRAYS, Axes, Body, Index, Instruction, Operation, Program, Span, Value, View, members};
use wave_isa::{DType, Op, ValidKernel};

/// A body, and what holds it.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub body: &'a Body,
    /// The position of the enclosing scope, and the instruction there.
    pub owner: Option<(usize, &'a Instruction)>,
}

/// An `mma`, with its operands ordered so that `a` has the rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    pub a: Value,
    pub b: Value,
    pub c: Value,
    pub result: Value,
    /// The types of the operands, or of either if they are two kinds of 8-bit float, and of the sums.
    pub element: DType,
    pub accumulator: DType,
    pub rows: Axes,
    pub columns: Axes,
    pub batch: Axes,
    pub depth: u8,
}

pub(crate) struct Analysis<'a> {
    pub kernel: &'a ValidKernel,
    pub program: &'a Program,
    pub arrays: [ArrayFacts; ARRAYS],
    /// Every instruction, in order.
    pub instructions: Vec<&'a Instruction>,
    pub scopes: Vec<Scope<'a>>,
    /// By value: the scope that defines it, and the instruction unless it is a loop's parameter.
    definitions: Vec<(usize, Option<&'a Instruction>)>,
    pub products: Vec<Product>,
    /// Whether one product's result is an operand of another, as in attention.
    pub is_chained: bool,
    pub operands_swapped: bool,
}

impl<'a> Analysis<'a> {
    pub fn of(kernel: &'a ValidKernel, program: &'a Program, arrays: &[ArrayFacts; ARRAYS]) -> Self {
        let mut this = Self {
            kernel,
            program,
            arrays: *arrays,
            instructions: Vec::new(),
            scopes: Vec::new(),
            definitions: vec![(0, None); program.types.len()],
            products: Vec::new(),
            is_chained: false,
            operands_swapped: false,
        };
        this.enter(Scope { body: &program.body, owner: None });
        this.find_products();
        this
    }

    fn enter(&mut self, scope: Scope<'a>) {
        let here = self.scopes.len();
        self.scopes.push(scope);
        scope.body.params.iter().for_each(|param| self.definitions[param.index()] = (here, None));
        for instruction in &scope.body.code {
            self.instructions.push(instruction);
            instruction.results.iter().for_each(|value| self.definitions[value.index()] = (here, Some(instruction)));
            for body in instruction.operation.bodies() {
                self.enter(Scope { body, owner: Some((here, instruction)) });
            }
        }
    }

    pub fn definition(&self, value: Value) -> Option<&'a Instruction> {
        self.definitions[value.index()].1
    }

    pub fn scope_of(&self, value: Value) -> usize {
        self.definitions[value.index()].0
    }

    /// A scope and those around it, innermost first.
    pub fn outward(&self, scope: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(scope), |&scope| Some(self.scopes[scope].owner?.0))
    }

    /// The loop that a scope is the body of.
    pub fn as_loop(&self, scope: usize) -> Option<&'a Instruction> {
        self.scopes[scope].owner.map(|(_, owner)| owner).filter(|owner| matches!(owner.operation, Operation::For(_)))
    }

    pub fn is_in_loop(&self, scope: usize) -> bool {
        self.outward(scope).any(|at| self.as_loop(at).is_some())
    }

    /// The loop that a value counts.
    pub fn as_counter(&self, value: Value) -> Option<&'a Instruction> {
        let scope = self.scope_of(value);
        self.as_loop(scope).filter(|_| self.scopes[scope].body.params[0] == value)
    }

    pub fn as_load(&self, value: Value) -> Option<&'a View> {
        if let Operation::Load(view) = &self.definition(value)?.operation { Some(view) } else { None }
    }

    pub fn views(&self) -> impl Iterator<Item = &'a View> + '_ {
        self.instructions.iter().filter_map(|instruction| instruction.operation.view())
    }

    /// The axes of each tile, and then of each view, which has more if what is written to it is broadcast.
    pub fn shapes(&self) -> impl Iterator<Item = Axes> + '_ {
        self.program.types.iter().map(|ty| ty.axes).chain(self.views().map(|view| self.program.axes_of(view)))
    }

    pub fn stored_views(&self) -> impl Iterator<Item = &'a View> + '_ {
        let stores = self.instructions.iter().filter(|each| !matches!(each.operation, Operation::Load(_)));
        stores.filter_map(|instruction| instruction.operation.view())
    }

    pub fn views_in_loops(&self) -> impl Iterator<Item = &'a View> + '_ {
        let scopes = (0..self.scopes.len()).filter(|&scope| self.is_in_loop(scope));
        let code = scopes.flat_map(|scope| &self.scopes[scope].body.code);
        code.filter_map(|instruction| instruction.operation.view())
    }

    pub fn element(&self, view: &View) -> DType {
        self.kernel.arrays[usize::from(view.array)].element
    }

    pub fn facts(&self, view: &View) -> ArrayFacts {
        self.arrays[usize::from(view.array)]
    }

    /// Whether an instruction gives the same whenever, and however often, it runs.
    pub fn is_pure(&self, instruction: &Instruction) -> bool {
        crate::hoist::is_pure(self.kernel, &self.arrays, instruction)
    }

    /// The values that some are computed from, themselves included, going no further back than where `follow` fails.
    pub fn sources(&self, values: &[Value], follow: impl Fn(Value) -> bool) -> FxHashSet<Value> {
        let (mut seen, mut pending) = (FxHashSet::default(), values.to_vec());
        while let Some(value) = pending.pop() {
            if seen.insert(value) && follow(value) {
                pending.extend(self.definition(value).into_iter().flat_map(Instruction::operands));
            }
        }
        seen
    }

    /// Whether a scalar is made of counts and lengths in ways that cannot go below zero.
    pub fn is_natural(&self, value: Value) -> bool {
        let operation = |source: Value| self.definition(source).map(|each| &each.operation);
        let is_sum = |source| matches!(operation(source), Some(Operation::Apply(Op::Iadd | Op::Imul | Op::Imad)));
        self.sources(&[value], is_sum).into_iter().all(|source| match operation(source) {
            Some(&Operation::Constant(bits)) => bits as i32 >= 0,
            Some(Operation::Group | Operation::Extent(_) | Operation::Dim { .. }) => true,
            Some(_) => is_sum(source),
            None => self.as_counter(source).is_some_and(|counted| self.is_natural(counted.args[0])),
        })
    }

    /// The axis of the array that layouts take to be contiguous. A reproducible program's may not depend on strides.
    fn fastest_axis(&self, view: &View) -> Option<usize> {
        let known = self.facts(view).unit_axis.filter(|_| !self.program.reproducible);
        known.map(usize::from).or(view.indices.len().checked_sub(1))
    }

    /// The span along that axis, if it is indexed by one.
    pub fn fastest_span(&self, view: &View) -> Option<Span> {
        if let Index::Span(span) = view.indices[self.fastest_axis(view)?] { Some(span) } else { None }
    }

    /// A view's axes, from the one that is likely to have the shortest stride.
    pub fn order(&self, view: &View) -> Vec<u8> {
        let indices = self.fastest_axis(view).into_iter().chain((0..view.indices.len()).rev());
        let axes = indices.map(|at| match view.indices[at] {
            Index::Span(span) => 1 << span.axis,
            Index::At(value) => self.program.ty(value).axes,
        });
        let mut order = Vec::new();
        for axis in axes.chain([self.program.axes_of(view)]).flat_map(|axes| members(axes).rev()) {
            order.extend((!order.contains(&axis)).then_some(axis));
        }
        order
    }

    /// Finds the products. An operand that comes from another product gets the rows, since matrix units take that
    /// one from registers. Otherwise the columns run along the stored result's rows.
    fn find_products(&mut self) {
        let axes = |value: Value| self.program.ty(value).axes;
        let is_mma = |each: &Instruction| each.operation == Operation::Mma;
        let follows_product = |value: Value| {
            let sources = self.sources(&[value], |source| self.as_load(source).is_none());
            sources.into_iter().any(|source| self.definition(source).is_some_and(is_mma))
        };
        let mmas = || self.instructions.iter().filter(|each| is_mma(each));
        let (mut held_rows, mut is_chained) = (0, false);
        for (own, other) in mmas().flat_map(|mma| [(mma.args[0], mma.args[1]), (mma.args[1], mma.args[0])]) {
            if follows_product(own) {
                is_chained = true;
                held_rows = if held_rows == 0 { axes(own) & !axes(other) } else { held_rows };
            }
        }
        let stored = self.stored_views().filter_map(|view| self.fastest_span(view));
        let stored_columns = stored.fold(0, |all, span| all | 1 << span.axis);
        let products = mmas().map(|mma| {
            let (x, y) = (mma.args[0], mma.args[1]);
            let merit = |own: Value, other: Value| {
                let free = axes(own) & !axes(other);
                (free & held_rows != 0, free & stored_columns == 0)
            };
            let (a, b) = if merit(y, x) > merit(x, y) { (y, x) } else { (x, y) };
            let (c, common) = (mma.args[2], axes(a) & axes(b));
            Product {
                a,
                b,
                c,
                result: mma.results[0],
                element: self.program.ty(a).element,
                accumulator: self.program.ty(c).element,
                rows: axes(a) & !common,
                columns: axes(b) & !common,
                batch: common & axes(c),
                depth: (common & !axes(c)).trailing_zeros() as u8,
            }
        });
        (self.products, self.is_chained) = (products.collect(), is_chained);
    }

    /// Exchanges the rows and the columns of every product.
    pub fn swap_operands(&mut self) {
        for product in &mut self.products {
            *product = Product { a: product.b, b: product.a, rows: product.columns, columns: product.rows, ..*product };
        }
        self.operands_swapped = !self.operands_swapped;
    }

    pub fn groups(&self) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        self.program.body.code.iter().filter(|instruction| instruction.operation == Operation::Group)
    }

    /// The axes whose extents some values are computed from.
    pub fn extents_in(&self, values: &[Value]) -> Axes {
        let definitions = self.sources(values, |_| true).into_iter().filter_map(|source| self.definition(source));
        definitions
            .fold(0, |all, each| if let Operation::Extent(axis) = each.operation { all | 1 << axis } else { all })
    }

    /// The axes that are shared out among workgroups.
    pub fn split_axes(&self) -> Axes {
        self.extents_in(&self.groups().map(|group| group.args[0]).collect::<Vec<_>>())
    }

    /// Whether some loop runs longer in some workgroups than in others.
    pub fn is_uneven(&self) -> bool {
        let mut loops = self.instructions.iter().filter(|each| matches!(each.operation, Operation::For(_)));
        loops.any(|each| {
            let sources = self.sources(&each.args[..2], |_| true);
            self.groups().any(|group| sources.contains(&group.results[0]))
        })
    }
}
