//! Where the gradient of a load is added up before it goes to memory. Each that goes there takes an atomic.

use rustc_hash::{FxHashMap, FxHashSet};
use wave_ir::passes::Uniformity;
use wave_ir::{ArrayId, Function, Operation};
use wave_isa::{Scope, Storage};

use super::activity::Activity;
use super::tree::{Body, Kind, Node, Tree};
use super::{Gradients, arrays_among};

#[derive(Default)]
pub struct Sums<'a> {
    /// By the position of a loop, the loads that read one element in all its iterations, and so have one sum.
    pub over_loops: FxHashMap<usize, Vec<(&'a Node, ArrayId)>>,
    /// The positions of the loads that read one element in all the lanes of a wave.
    pub over_waves: FxHashSet<usize>,
}

struct Finder<'a, 'b> {
    activity: &'b Activity,
    /// The arrays that may change while the kernel runs.
    changing: Vec<usize>,
    /// For each value, the number of loops around it that change it.
    depths: Vec<usize>,
    /// The results of the loads whose offset all lanes share. There are none unless whole waves run anyway.
    uniform: FxHashSet<usize>,
    loops: Vec<usize>,
    sums: Sums<'a>,
}

impl<'a> Sums<'a> {
    pub(super) fn of(source: &Function, tree: &'a Tree, activity: &Activity, wanted: &Gradients) -> Self {
        let changing = tree.written_arrays().into_iter().chain(arrays_among(&source.kernel, &wanted.overlapping));
        let (mut uniform, mut cooperates) = (FxHashSet::default(), false);
        source.for_each_inst(|inst| cooperates |= inst.operation.is_wave() || inst.operation == Operation::Barrier);
        if cooperates {
            let uniformity = Uniformity::of(source, Scope::Wave);
            source.for_each_inst(|inst| match inst.operation {
                Operation::Load(array) if !matches!(source.array(array).storage, Storage::Private { .. }) => {
                    uniform.extend(uniformity.is_uniform(inst.args[0]).then_some(inst.results[0].index()));
                }
                _ => {}
            });
        }
        let (changing, depths) = (changing.collect(), vec![0; tree.types.len()]);
        let mut finder = Finder { activity, changing, depths, uniform, loops: Vec::new(), sums: Self::default() };
        finder.body(&tree.body);
        finder.sums
    }
}

impl<'a> Finder<'a, '_> {
    fn body(&mut self, body: &'a Body) {
        for node in &body.nodes {
            let (here, of_args) = (self.loops.len(), node.args.iter().map(|&arg| self.depths[arg]).max().unwrap_or(0));
            let depth = match &node.kind {
                &Kind::Plain(Operation::Load(array)) => {
                    let depth = if self.changing.contains(&array.index()) { here } else { of_args.min(here) };
                    self.load(node, array, depth);
                    depth
                }
                Kind::Plain(operation) if operation.is_pure() => of_args,
                Kind::Loop(inner) => {
                    self.loops.push(node.position);
                    inner.params.iter().for_each(|&param| self.depths[param] = here + 1);
                    self.body(&inner.body);
                    self.loops.pop();
                    here
                }
                _ => {
                    node.bodies().iter().for_each(|arm| self.body(arm));
                    here
                }
            };
            node.results.iter().for_each(|&result| self.depths[result] = depth);
        }
    }

    fn load(&mut self, node: &'a Node, array: ArrayId, depth: usize) {
        if !self.activity.has(node.results[0]) {
            return;
        }
        if let Some(&outermost) = self.loops.get(depth) {
            self.sums.over_loops.entry(outermost).or_default().push((node, array));
        } else if self.uniform.contains(&node.results[0]) {
            self.sums.over_waves.insert(node.position);
        }
    }
}
