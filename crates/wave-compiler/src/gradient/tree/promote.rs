//! Turning private arrays into values, where every access has a constant offset, as with a random generator's state.
//! A replay can compute a value again, where it would have to log a load.

use std::collections::{BTreeMap, BTreeSet};

use wave_ir::{ArrayId, Operation};
use wave_isa::{Kernel, Storage, Type};

use super::{Body, Kind, Node, Tree, Var};

/// An array, and an offset in it.
type Cell = (ArrayId, u64);

struct Promoter<'a> {
    tree: &'a mut Tree,
    /// What each cell holds here.
    held: BTreeMap<Cell, Var>,
    always: Var,
}

impl Tree {
    pub(super) fn promote(&mut self, body: &mut Body, kernel: &Kernel) {
        let (mut cells, mut staying) = (BTreeSet::new(), BTreeSet::new());
        body.walk(&mut |node| {
            if let Kind::Rule(rule) = &node.kind {
                rule.body.walk(&mut |it| staying.extend(it.operation().and_then(Operation::accessed_array)));
            }
            let Some(array) = node.operation().and_then(Operation::accessed_array) else { return };
            let declared = &kernel.arrays[array.index()];
            // A store to a narrower element cuts its value.
            let suits = matches!(declared.storage, Storage::Private { .. }) && declared.element.size() >= 4;
            match self.cell_of(node).filter(|_| suits) {
                Some(cell) => cells.insert(cell),
                None => staying.insert(array),
            };
        });
        cells.retain(|cell| !staying.contains(&cell.0));
        let zero = |cell: Cell| (cell, self.add(kernel.arrays[cell.0.index()].element.register(), Some(0)));
        let held = cells.into_iter().map(zero).collect();
        let always = self.add(Type::Pred, Some(1));
        Promoter { tree: self, held, always }.body(body);
    }

    fn cell_of(&self, node: &Node) -> Option<Cell> {
        let (Operation::Load(array) | Operation::Store(array)) = node.operation()? else { return None };
        Some((array, self.constants[node.args[0]]?))
    }
}

impl Promoter<'_> {
    fn body(&mut self, body: &mut Body) {
        body.nodes.retain_mut(|node| self.stays(node));
    }

    fn stays(&mut self, node: &mut Node) -> bool {
        if let Some(held) = self.tree.cell_of(node).and_then(|cell| self.held.get_mut(&cell)) {
            if let Some(&value) = node.args.get(1) {
                *held = value;
                return false;
            }
            (node.kind, node.args) = (Kind::Plain(Operation::Select), vec![self.always, *held, *held]);
        }
        let mut written = BTreeSet::new();
        node.walk(&mut |it| {
            let is_store = matches!(it.operation(), Some(Operation::Store(_)));
            written.extend(self.tree.cell_of(it).filter(|cell| is_store && self.held.contains_key(cell)));
        });
        let before = self.read(&written);
        match &mut node.kind {
            Kind::If(arms) => {
                for arm in arms.iter_mut() {
                    self.held.extend(written.iter().copied().zip(before.iter().copied()));
                    self.body(arm);
                    if !arm.halts {
                        arm.yields.extend(self.read(&written));
                    }
                }
            }
            Kind::Loop(inner) => {
                let (end, params) = (1 + inner.params.len(), self.renew(&written));
                node.args.extend(before);
                inner.params.extend(params);
                inner.steps.resize(inner.params.len(), None);
                self.body(&mut inner.body);
                let after = self.read(&written);
                inner.body.yields.extend(&after);
                inner.body.yields.splice(end..end, after);
            }
            Kind::Plain(_) | Kind::Rule(_) => return true,
        }
        node.results.extend(self.renew(&written));
        true
    }

    fn read(&self, cells: &BTreeSet<Cell>) -> Vec<Var> {
        cells.iter().map(|cell| self.held[cell]).collect()
    }

    /// Gives each of some cells a new value.
    fn renew(&mut self, cells: &BTreeSet<Cell>) -> Vec<Var> {
        for &cell in cells {
            let ty = self.tree.types[self.held[&cell]];
            self.held.insert(cell, self.tree.add(ty, None));
        }
        self.read(cells)
    }
}
