//! A kernel with no jumps: every arm yields, and a loop's body yields whether it runs again. That can be read backwards.

mod build;
mod promote;

use std::collections::BTreeSet;

use wave_ir::Operation;
use wave_isa::Type;

/// A value of the source, by its index, or one that stands in for a jump.
pub type Var = usize;

pub struct Tree {
    pub types: Vec<Type>,
    pub constants: Vec<Option<u64>>,
    pub body: Body,
    /// Above every node's position.
    pub nodes: usize,
}

#[derive(Default)]
pub struct Body {
    pub nodes: Vec<Node>,
    pub yields: Vec<Var>,
    /// Whether it ends the thread instead. Only a thread that has done nothing to reverse may.
    pub halts: bool,
}

pub struct Node {
    pub kind: Kind,
    pub args: Vec<Var>,
    pub results: Vec<Var>,
    pub origin: u32,
    /// Its number, in the order of the text.
    pub position: usize,
    /// The first position that can run after it: that of the outermost loop around it, or else its own.
    pub horizon: usize,
}

pub enum Kind {
    /// A shuffle here may move 64 bits. A store that can be undone has a result: the bits that it flips.
    Plain(Operation),
    /// The arms for true and for false.
    If(Box<[Body; 2]>),
    Loop(Box<Loop>),
    /// Its arguments are the inputs, and then the values that its results copy.
    Rule(Box<Rule>),
}

pub struct Loop {
    pub params: Vec<Var>,
    /// What each iteration adds to a parameter that counts.
    pub steps: Vec<Option<Var>>,
    /// It yields whether to go on, the next parameters, and the results.
    pub body: Body,
    /// How often the body ran.
    pub trips: Var,
    /// The length of the thread's log when the loop began.
    pub mark: Var,
}

pub struct Rule {
    pub seeds: Vec<Var>,
    /// It yields the gradient of each input.
    pub body: Body,
}

impl Tree {
    /// A new value, which may be a constant.
    fn add(&mut self, ty: Type, bits: Option<u64>) -> Var {
        self.types.push(ty);
        self.constants.push(bits);
        self.types.len() - 1
    }

    /// By position among the kernel's arrays.
    pub fn written_arrays(&self) -> BTreeSet<usize> {
        let mut written = BTreeSet::new();
        self.body
            .walk(&mut |node| written.extend(node.operation().and_then(Operation::written_array).map(|it| it.index())));
        written
    }
}

impl Loop {
    pub fn again(&self) -> Var {
        self.body.yields[0]
    }

    pub fn next(&self) -> &[Var] {
        &self.body.yields[1..=self.params.len()]
    }

    pub fn outs(&self) -> &[Var] {
        &self.body.yields[self.params.len() + 1..]
    }
}

impl Body {
    /// Visits the nodes at any depth, outer ones first, except those of rules.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        self.nodes.iter().for_each(|node| node.walk(visit));
    }

    /// The values that it reads and does not define.
    pub fn free(&self, params: &[Var]) -> BTreeSet<Var> {
        let (mut used, mut defined) = (BTreeSet::from_iter(self.yields.iter().copied()), params.to_vec());
        self.walk(&mut |node| {
            used.extend(&node.args);
            used.extend(node.bodies().iter().flat_map(|body| &body.yields));
            defined.extend(&node.results);
            if let Kind::Loop(inner) = &node.kind {
                defined.extend(&inner.params);
            }
        });
        defined.iter().for_each(|var| _ = used.remove(var));
        used
    }
}

impl Node {
    /// What runs as part of it on the way forward.
    pub fn bodies(&self) -> &[Body] {
        match &self.kind {
            Kind::If(arms) => &arms[..],
            Kind::Loop(inner) => std::slice::from_ref(&inner.body),
            Kind::Plain(_) | Kind::Rule(_) => &[],
        }
    }

    pub fn operation(&self) -> Option<Operation> {
        if let Kind::Plain(operation) = self.kind { Some(operation) } else { None }
    }

    /// Visits it, and the nodes inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.bodies().iter().for_each(|body| body.walk(visit));
    }

    /// Whether it is such a node, or holds one.
    pub fn holds(&self, wanted: &impl Fn(&Node) -> bool) -> bool {
        wanted(self) || self.bodies().iter().any(|body| body.nodes.iter().any(|node| node.holds(wanted)))
    }

    /// A rule's inputs, and what its results copy.
    pub fn rule_args(&self) -> (&[Var], &[Var]) {
        self.args.split_at(self.args.len() - self.results.len())
    }
}
