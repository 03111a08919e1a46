//! What a tile program applies to each element, typed and compiled once.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use wave_compiler::element::ElementFunction;
use wave_isa::Kernel;

use super::{Built, Element, Formula, Typing, threads};
use crate::{DType, Options};

/// The most results that each cache keeps.
const REMEMBERED: usize = 4096;

type Cache<K, V> = Mutex<Option<FxHashMap<K, V>>>;

/// A function of single elements.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Function {
    /// One that was built.
    Formula(Formula),
    /// One that a user wrote.
    Written(Arc<ElementFunction>),
}

impl From<Formula> for Function {
    fn from(formula: Formula) -> Self {
        Self::Formula(formula)
    }
}

impl Function {
    /// The types that the checker gives it.
    pub fn typing(&self, operands: &[Element], default_float: DType) -> Built<Typing> {
        static TYPINGS: Cache<(Function, Vec<Element>, DType), Typing> = Mutex::new(None);
        let key = (self.clone(), operands.to_vec(), default_float);
        cached(&TYPINGS, key, || self.program(operands.len()).typing(operands, default_float))
    }

    pub(super) fn compile(&self, operands: &[Element], result: DType, options: &Options) -> Built<Arc<Kernel>> {
        static KERNELS: Cache<(Function, Vec<Element>, DType, Options), Arc<Kernel>> = Mutex::new(None);
        let key = (self.clone(), operands.to_vec(), result, options.clone());
        cached(&KERNELS, key, || self.program(operands.len()).compile(operands, result, options).map(Arc::new))
    }

    fn program(&self, operands: usize) -> Arc<ElementFunction> {
        match self {
            Self::Formula(formula) => Arc::new(threads::returning(formula, operands).into()),
            Self::Written(function) => function.clone(),
        }
    }
}

fn cached<K: Eq + Hash, V: Clone>(cache: &Cache<K, V>, key: K, compute: impl FnOnce() -> Built<V>) -> Built<V> {
    let lock = || cache.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = lock().get_or_insert_default().get(&key) {
        return Ok(known.clone());
    }
    let value = compute()?;
    let mut cache = lock();
    cache.take_if(|known| known.len() >= REMEMBERED);
    cache.get_or_insert_default().insert(key, value.clone());
    Ok(value)
}
