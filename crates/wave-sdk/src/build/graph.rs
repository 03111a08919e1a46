//! Expressions as graphs in which equal parts are one node. Comparing two takes one step, and no walk recurses.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// What a node is, apart from its operands.
pub trait Head: Clone + Eq + Hash + 'static {
    /// What is worked out once for each node.
    type Facts;

    fn facts(&self, operands: &[Graph<Self>]) -> Self::Facts;
    fn table() -> &'static Mutex<Table<Self>>;
}

/// An expression, which is cheap to clone.
pub struct Graph<H: Head>(Arc<Node<H>>);

struct Node<H: Head> {
    head: H,
    operands: SmallVec<[Graph<H>; 2]>,
    facts: H::Facts,
    fingerprint: u64,
}

type Alike<H> = SmallVec<[Weak<Node<H>>; 1]>;

/// The nodes that exist, by fingerprint.
pub struct Table<H: Head> {
    nodes: Option<FxHashMap<u64, Alike<H>>>,
    /// The size at which those that have died are next swept out.
    sweep_at: usize,
}

impl<H: Head> Table<H> {
    pub const EMPTY: Self = Self { nodes: None, sweep_at: 0 };
}

impl<H: Head> Graph<H> {
    pub(super) fn node(head: H, operands: &[Self]) -> Self {
        let mut hasher = DefaultHasher::new();
        (&head, operands).hash(&mut hasher);
        let fingerprint = hasher.finish();
        let mut table = H::table().lock().unwrap_or_else(PoisonError::into_inner);
        let Table { nodes, sweep_at } = &mut *table;
        let nodes = nodes.get_or_insert_default();
        if nodes.len() >= *sweep_at {
            nodes.retain(|_, alike| alike.iter().any(|node| node.strong_count() > 0));
            *sweep_at = 2 * nodes.len() + 1024;
        }
        let alike = nodes.entry(fingerprint).or_default();
        alike.retain(|node| node.strong_count() > 0);
        let known =
            alike.iter().filter_map(Weak::upgrade).find(|node| node.head == head && *node.operands == *operands);
        Self(known.unwrap_or_else(|| {
            let node = Arc::new(Node { facts: head.facts(operands), head, operands: operands.into(), fingerprint });
            alike.push(Arc::downgrade(&node));
            node
        }))
    }

    pub(super) fn head(&self) -> &H {
        &self.0.head
    }

    pub(super) fn facts(&self) -> &H::Facts {
        &self.0.facts
    }

    /// A hash of its whole structure, the same in every process.
    pub fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    /// What its outermost operator applies to.
    pub fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    /// Its distinct parts, each after its operands.
    pub fn parts(&self) -> Vec<&Self> {
        self.walk(Self::operands)
    }

    /// The same, going on only to the operands that `inner` gives.
    pub(super) fn walk<'a>(&'a self, mut inner: impl FnMut(&'a Self) -> &'a [Self]) -> Vec<&'a Self> {
        let (mut order, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![(self, false)]);
        while let Some((part, is_ready)) = pending.pop() {
            if is_ready {
                order.push(part);
            } else if seen.insert(part) {
                pending.push((part, true));
                pending.extend(inner(part).iter().rev().map(|operand| (operand, false)));
            }
        }
        order
    }

    /// Computes something for each distinct part from what its operands gave, and gives that of the whole.
    pub(super) fn fold<T: Clone, E>(&self, mut step: impl FnMut(&Self, &[T]) -> Result<T, E>) -> Result<T, E> {
        let mut done: FxHashMap<&Self, T> = FxHashMap::default();
        for part in self.parts() {
            let operands: SmallVec<[T; 3]> = part.operands().iter().map(|operand| done[operand].clone()).collect();
            done.insert(part, step(part, &operands)?);
        }
        Ok(done[self].clone())
    }

    /// The same, for a step that cannot fail.
    pub(super) fn map<T: Clone>(&self, mut step: impl FnMut(&Self, &[T]) -> T) -> T {
        let Ok(whole) = self.fold(|part, operands| Ok::<_, std::convert::Infallible>(step(part, operands)));
        whole
    }
}

impl<H: Head> Drop for Node<H> {
    /// A chain may be longer than the stack is deep.
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.operands);
        while let Some(Graph(operand)) = pending.pop() {
            if let Some(mut last) = Arc::into_inner(operand) {
                pending.append(&mut last.operands);
            }
        }
    }
}

impl<H: Head> Clone for Graph<H> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<H: Head> From<&Self> for Graph<H> {
    fn from(graph: &Self) -> Self {
        graph.clone()
    }
}

impl<H: Head> PartialEq for Graph<H> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<H: Head> Eq for Graph<H> {}

impl<H: Head> Hash for Graph<H> {
    fn hash<S: Hasher>(&self, state: &mut S) {
        state.write_u64(self.0.fingerprint);
    }
}

/// Gives a graph and its references some of Rust's operators, with anything that converts to one on the right.
macro_rules! operators {
    ($graph:ty, $method:ident: $($operator:ident $name:ident $op:expr;)+) => {$(
        impl<R: Into<$graph>> std::ops::$operator<R> for &$graph {
            type Output = $graph;

            fn $name(self, other: R) -> $graph {
                self.$method($op, other)
            }
        }

        impl<R: Into<$graph>> std::ops::$operator<R> for $graph {
            type Output = $graph;

            fn $name(self, other: R) -> $graph {
                self.$method($op, other)
            }
        }
    )+};
}
pub(super) use operators;
