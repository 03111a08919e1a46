//! Taking the jumps out. A construct with several ways out yields a code for the one taken, and the values of each.

use rustc_hash::{FxHashMap, FxHashSet};
use wave_ir::{ArrayId, Block, Exit, Function, Inst, Operation, Value};
use wave_isa::{Op, Storage, Type};

use super::{Body, Kind, Loop, Node, Rule, Tree, Var};
use crate::gradient::{Notes, Refusal, refuse};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Yield,
    Halt,
    Break(Block),
    Continue(Block),
}

impl Way {
    fn code(self) -> u64 {
        match self {
            Self::Yield => 0,
            Self::Halt => 1,
            Self::Break(body) => 2 * body.index() as u64,
            Self::Continue(body) => 2 * body.index() as u64 + 1,
        }
    }
}

/// The ways out of a construct, each with the types that it passes.
type Ways = Vec<(Way, Vec<Type>)>;

/// What is left of a block. If that is an arm whose twin leaves, what follows their `If` comes next.
#[derive(Clone, Copy)]
struct Rest<'a> {
    insts: &'a [Inst],
    block: Block,
    then: Option<(&'a [Value], &'a Rest<'a>)>,
}

struct Converter<'a> {
    source: &'a Function,
    notes: &'a Notes,
    tree: Tree,
    aliases: FxHashMap<Value, Var>,
    constants: FxHashMap<(Type, u64), Var>,
    /// The arms whose halt stays one.
    halting: FxHashSet<Block>,
    /// They go first, so that a parameter's gradient is summed in a register.
    inputs: Vec<Node>,
}

impl Tree {
    pub(in crate::gradient) fn of(source: &Function, notes: &Notes) -> Result<Self, Refusal> {
        let mut survey = Survey { source, halting: FxHashSet::default(), has_acted: false, left_at: None };
        survey.block(Block::ENTRY, false)?;
        refuse_messages(source)?;
        let count = source.value_count();
        let tree =
            Self { types: vec![Type::I32; count], constants: vec![None; count], body: Body::default(), nodes: 0 };
        let (aliases, constants, inputs) = Default::default();
        let mut converter = Converter { source, notes, tree, aliases, constants, halting: survey.halting, inputs };
        let mut body = converter.block(Block::ENTRY, &vec![(Way::Halt, Vec::new())]);
        body.nodes.splice(0..0, converter.inputs);
        converter.tree.promote(&mut body, &source.kernel);
        number(&mut body, &mut converter.tree.nodes, None);
        Ok(Self { body, ..converter.tree })
    }
}

fn number(body: &mut Body, next: &mut usize, horizon: Option<usize>) {
    for node in &mut body.nodes {
        (node.position, node.horizon) = (*next, horizon.unwrap_or(*next));
        *next += 1;
        match &mut node.kind {
            Kind::If(arms) => arms.iter_mut().for_each(|arm| number(arm, next, horizon)),
            Kind::Loop(inner) => number(&mut inner.body, next, Some(node.horizon)),
            Kind::Rule(rule) => number(&mut rule.body, next, horizon),
            Kind::Plain(_) => {}
        }
    }
}

/// Threads that hand values over under a flag or a lock would not do so backwards.
fn refuse_messages(source: &Function) -> Result<(), Refusal> {
    let (mut fence, mut loaded, mut written) = (None, FxHashSet::default(), FxHashSet::default());
    source.for_each_inst(|inst| match inst.operation {
        Operation::Fence(..) => fence = fence.or(Some(inst.origin)),
        Operation::Load(array) => _ = loaded.insert(array),
        other => written.extend(other.written_array()),
    });
    let is_common = |&&array: &&ArrayId| !matches!(source.array(array).storage, Storage::Private { .. });
    match (fence, loaded.intersection(&written).filter(is_common).min()) {
        (Some(origin), Some(&array)) => refuse(
            origin,
            format!("threads may hand `{}` to one another through a fence or `volatile`", source.array(array).name),
            "order them with a barrier, or read it in a kernel of its own",
        ),
        _ => Ok(()),
    }
}

/// Refuses what cannot be reversed whatever it computes, and finds the guards that end a thread before it has acted.
struct Survey<'a> {
    source: &'a Function,
    halting: FxHashSet<Block>,
    has_acted: bool,
    /// The origin of a return whose thread must stay for the way back.
    left_at: Option<u32>,
}

impl Survey<'_> {
    fn block(&mut self, block: Block, repeats: bool) -> Result<(), Refusal> {
        use Operation::*;
        let source = self.source;
        for inst in &source[block].insts {
            match inst.operation {
                If { then, otherwise } => {
                    for (arm, twin) in [(then, otherwise), (otherwise, then)] {
                        self.block(arm, repeats)?;
                        if source[arm].exit == Exit::Halt && source[twin].yields() && !self.has_acted && !repeats {
                            self.halting.insert(arm);
                        } else if source[arm].exit == Exit::Halt {
                            self.left_at = Some(inst.origin);
                        }
                    }
                }
                Loop(body) => {
                    let had_left = self.left_at.is_some();
                    self.block(body, repeats || source[body].repeats)?;
                    if source[body].repeats && !had_left && self.left_at.is_some() {
                        // The next iteration's barriers come after that return too.
                        self.block(body, true)?;
                    }
                    if source[body].exit == Exit::Halt {
                        self.left_at = Some(inst.origin);
                    }
                }
                Barrier if let Some(origin) = self.left_at => {
                    let hint =
                        "return before the first store, or put the work under an `if` and let every thread go on";
                    return refuse(
                        origin,
                        "a thread that has done work returns here, and others reach a barrier",
                        hint,
                    );
                }
                Load(array) | Store(array) | Atomic(array, ..) => {
                    if source.kernel.roles.contains_key(&array.index()) {
                        let name = &source.array(array).name;
                        let problem = format!("`{name}` is a global, a view as another type, or sized by the launch");
                        return refuse(
                            inst.origin,
                            problem,
                            "use an argument of one type, or an array of a fixed size",
                        );
                    }
                    self.has_acted |= inst.operation.has_effect();
                }
                Check { .. } | Assert(_) | Print(_) | Barrier | Fence(..) => {}
                other if other.is_wave() => self.has_acted = true,
                other if other.is_pure() => {}
                _ => return refuse(inst.origin, "this operation cannot be reversed", "move it to a kernel of its own"),
            }
        }
        Ok(())
    }
}

impl Converter<'_> {
    fn fresh(&mut self, ty: Type) -> Var {
        self.tree.add(ty, None)
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Var {
        let var = self.constants.get(&(ty, bits)).copied().unwrap_or_else(|| self.fresh(ty));
        self.tree.constants[var] = Some(bits);
        self.constants.insert((ty, bits), var);
        var
    }

    fn var(&mut self, value: Value) -> Var {
        self.tree.types[value.index()] = self.source.ty(value);
        self.tree.constants[value.index()] = self.source.constant(value);
        self.aliases.get(&value).copied().unwrap_or(value.index())
    }

    fn vars(&mut self, values: &[Value]) -> Vec<Var> {
        values.iter().map(|&value| self.var(value)).collect()
    }

    fn alias(&mut self, values: &[Value], vars: &[Var]) {
        self.aliases.extend(values.iter().copied().zip(vars.iter().copied()));
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.source.ty(value)).collect()
    }

    /// The ways in which control leaves an instruction, with its normal end as `Yield` or as its own break.
    fn ways_out(&self, inst: &Inst) -> Ways {
        let (mut ways, mut inside) = (Ways::new(), Vec::new());
        for outer in inst.operation.blocks() {
            self.source.walk(outer, &mut |block, data| {
                inside.push(block);
                let way = match data.exit {
                    Exit::Yield(_) if block == outer => Way::Yield,
                    Exit::Halt if !self.halting.contains(&block) => Way::Halt,
                    Exit::Break(target, _) if target == outer || !inside.contains(&target) => Way::Break(target),
                    Exit::Continue(target, _) if !inside.contains(&target) => Way::Continue(target),
                    _ => return,
                };
                if ways.iter().all(|known| known.0 != way) {
                    ways.push((way, self.types(data.exit.values())));
                }
            });
        }
        ways
    }

    /// A code, and then the values of each way, which are zeros unless they are given.
    fn leave(&mut self, ways: &Ways, code: Var, given: &[(Way, Vec<Var>)]) -> Vec<Var> {
        let mut yields = vec![code];
        for (way, types) in ways {
            match given.iter().find(|each| each.0 == *way) {
                Some((_, vars)) => yields.extend(vars),
                None => yields.extend(types.iter().map(|&ty| self.constant(ty, 0))),
            }
        }
        yields
    }

    fn receivers(&mut self, ways: &Ways) -> Vec<Var> {
        let types = ways.iter().flat_map(|way| &way.1);
        [Type::I32].iter().chain(types).map(|&ty| self.fresh(ty)).collect()
    }

    fn is_way(&mut self, code: Var, way: Way, origin: u32, nodes: &mut Vec<Node>) -> Var {
        let (args, result) = (vec![code, self.constant(Type::I32, way.code())], self.fresh(Type::Pred));
        nodes.push(node(Kind::Plain(Operation::Pure(Op::IcmpEq)), args, vec![result], origin));
        result
    }

    fn block(&mut self, block: Block, ways: &Ways) -> Body {
        self.rest(Rest { insts: &self.source[block].insts, block, then: None }, ways, Vec::new())
    }

    fn rest(&mut self, rest: Rest, ways: &Ways, mut nodes: Vec<Node>) -> Body {
        let source = self.source;
        for (at, inst) in rest.insts.iter().enumerate() {
            let after = Rest { insts: &rest.insts[at + 1..], ..rest };
            let (own, origin) = (self.ways_out(inst), inst.origin);
            let (normal, outcome) = match inst.operation {
                Operation::If { then, otherwise } => {
                    let (condition, blocks) = (self.vars(&inst.args), [then, otherwise]);
                    let leaves = |arm: &Block| !source[*arm].yields() && !self.halting.contains(arm);
                    if blocks.iter().any(leaves) {
                        let then = Some((&inst.results[..], &after));
                        let arms = blocks
                            .map(|block| self.rest(Rest { insts: &source[block].insts, block, then }, ways, vec![]));
                        return self.branch(nodes, condition, arms, ways, origin);
                    }
                    let (arms, results) = (blocks.map(|arm| self.block(arm, &own)), self.receivers(&own));
                    nodes.push(node(Kind::If(Box::new(arms)), condition, results.clone(), origin));
                    (Way::Yield, results)
                }
                Operation::Loop(body) if source[body].repeats => {
                    (Way::Break(body), self.repeating(inst, body, &own, &mut nodes))
                }
                Operation::Loop(body) => {
                    let args = self.vars(&inst.args);
                    self.alias(&source[body].params, &args);
                    let scope = self.block(body, &own);
                    nodes.extend(scope.nodes);
                    (Way::Break(body), scope.yields)
                }
                _ => {
                    nodes.extend(self.plain(inst));
                    continue;
                }
            };
            let mut values = outcome[1..].iter().copied();
            let mut given: Vec<(Way, Vec<Var>)> =
                own.iter().map(|(way, types)| (*way, values.by_ref().take(types.len()).collect())).collect();
            let Some(at) = given.iter().position(|each| each.0 == normal) else {
                return Body { nodes, yields: self.leave(ways, outcome[0], &given), halts: false };
            };
            self.alias(&inst.results, &given.remove(at).1);
            if !given.is_empty() {
                let goes_on = self.is_way(outcome[0], normal, origin, &mut nodes);
                let left = Body { yields: self.leave(ways, outcome[0], &given), ..Body::default() };
                let arms = [self.rest(after, ways, Vec::new()), left];
                return self.branch(nodes, vec![goes_on], arms, ways, origin);
            }
        }
        let exit = &source[rest.block].exit;
        let values = self.vars(exit.values());
        let way = match *exit {
            Exit::Yield(_) if let Some((results, &after)) = rest.then => {
                self.alias(results, &values);
                return self.rest(after, ways, nodes);
            }
            Exit::Halt if self.halting.contains(&rest.block) => return Body { nodes, yields: Vec::new(), halts: true },
            Exit::Yield(_) => Way::Yield,
            Exit::Break(target, _) => Way::Break(target),
            Exit::Continue(target, _) => Way::Continue(target),
            Exit::Halt | Exit::Unreachable => Way::Halt,
        };
        let code = self.constant(Type::I32, way.code());
        Body { nodes, yields: self.leave(ways, code, &[(way, values)]), halts: false }
    }

    fn branch(&mut self, mut nodes: Vec<Node>, condition: Vec<Var>, arms: [Body; 2], ways: &Ways, origin: u32) -> Body {
        let yields = self.receivers(ways);
        nodes.push(node(Kind::If(Box::new(arms)), condition, yields.clone(), origin));
        Body { nodes, yields, halts: false }
    }

    fn repeating(&mut self, inst: &Inst, block: Block, own: &Ways, nodes: &mut Vec<Node>) -> Vec<Var> {
        let (source, again) = (self.source, Way::Continue(block));
        let (args, params) = (self.vars(&inst.args), self.vars(&source[block].params));
        let steps = (0..params.len()).map(|at| self.step(block, at).map(|step| self.var(step))).collect();
        let mut body = self.block(block, &[vec![(again, self.types(&source[block].params))], own.clone()].concat());
        let code = body.yields[0];
        body.yields[0] = self.is_way(code, again, inst.origin, &mut body.nodes);
        body.yields.insert(params.len() + 1, code);
        let (trips, mark, results) = (self.fresh(Type::I32), self.fresh(Type::I32), self.receivers(own));
        let kind = Kind::Loop(Box::new(Loop { params, steps, body, trips, mark }));
        nodes.push(node(kind, args, results.clone(), inst.origin));
        results
    }

    /// The integer from outside a loop that every iteration adds to a parameter, if there is one.
    fn step(&self, body: Block, at: usize) -> Option<Value> {
        let (source, mut steps) = (self.source, Vec::new());
        let param = source[body].params[at];
        source.walk(body, &mut |_, data| {
            if matches!(data.exit, Exit::Continue(target, _) if target == body) {
                let sum = |op| source.defined_by(data.exit.values()[at], Operation::Pure(op));
                steps.push(sum(Op::Iadd).or(sum(Op::Ladd)).filter(|args| args[0] == param).map(|args| args[1]));
            }
        });
        let step = (*steps.first()?).filter(|&step| steps.iter().all(|&other| other == Some(step)))?;
        (source.constant(step).is_some() || step < source[body].params[0]).then_some(step)
    }

    fn plain(&mut self, inst: &Inst) -> Option<Node> {
        let (source, notes, first) = (self.source, self.notes, inst.results.first());
        if first.is_some_and(|result| self.aliases.contains_key(result)) {
            return None;
        }
        if let Some(rule) = first.and_then(|result| notes.rules.get(result)) {
            let [computed, copies] = [0, 1].map(|side| Vec::from_iter(rule.outputs.iter().map(|pair| pair[side])));
            let (args, results) = (self.vars(&[&rule.inputs[..], &computed].concat()), self.vars(&copies));
            // The instructions that make the other copies are then passed over.
            self.alias(&copies, &results);
            let seeds = self.vars(&source[rule.block].params);
            let mut body = self.block(rule.block, &vec![(Way::Yield, self.types(source[rule.block].exit.values()))]);
            body.yields.remove(0);
            return Some(node(Kind::Rule(Box::new(Rule { seeds, body })), args, results, inst.origin));
        }
        let (operation, args) = match self.wide_shuffle(inst) {
            Some((operation, args)) => (operation, self.vars(&args)),
            None => (inst.operation, self.vars(&inst.args)),
        };
        let mut plain = node(Kind::Plain(operation), args, self.vars(&inst.results), inst.origin);
        if let Operation::Store(array) = operation
            && !source.array(array).is_argument()
            && let size @ 4.. = source.array(array).element.size()
        {
            plain.results.push(self.fresh(if size == 8 { Type::I64 } else { Type::I32 }));
        }
        if matches!(operation, Operation::Input(_)) {
            self.inputs.push(plain);
            return None;
        }
        Some(plain)
    }

    /// The one shuffle that an instruction completes, if it joins the shuffled words of one value.
    fn wide_shuffle(&self, inst: &Inst) -> Option<(Operation, [Value; 2])> {
        let source = self.source;
        let (Operation::Pack, &[low, high]) = (inst.operation, &inst.args[..]) else { return None };
        let (low, high) = (source.definition(low)?, source.definition(high)?);
        if !matches!(low.operation, Operation::Shuffle(_)) || low.operation != high.operation {
            return None;
        }
        let whole = source.defined_by(low.args[0], Operation::Low)?[0];
        let other = source.defined_by(high.args[0], Operation::High)?[0];
        let uncast = |bits| source.defined_by(bits, Operation::Bitcast).map_or(bits, |args| args[0]);
        let is_beside = source.defining_block(low.results[0]) == source.defining_block(inst.results[0]);
        (is_beside && uncast(whole) == uncast(other) && low.args[1] == high.args[1])
            .then_some((low.operation, [whole, low.args[1]]))
    }
}

fn node(kind: Kind, args: Vec<Var>, results: Vec<Var>, origin: u32) -> Node {
    Node { kind, args, results, origin, position: 0, horizon: 0 }
}
