//! Declaring arrays, and loading and storing their elements.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wave_ir::{ArrayId, Value as Id};
use wave_isa::scalar::{decode_integer, encode_float};
use wave_isa::{Array, DType, Message, Storage, limits};

use super::value::{Memory, Scalar, Unit, Value};
use super::view::View;
use super::weak::Step;
use super::{Checker, CopyId, Flow, Site, address};
use crate::syntax::CompareOp;
use crate::{Language, Table};

/// The arrays that may be declared, counting private ones that will become values and so leave the kernel.
const MOST_DECLARED: usize = 4096;

#[derive(Default)]
pub(super) struct Declarations {
    /// The array that each call of `shared` or `private` makes. A later pass over a loop reuses it.
    sites: FxHashMap<(CopyId, Site, usize, Option<DType>), ArrayId>,
    /// The array that holds each table, by its address and the type of the copy. The table is kept, to keep that.
    tables: FxHashMap<(usize, DType), (ArrayId, Arc<Table>)>,
    /// The table made from each constant tuple, by its address, beside that tuple.
    pub tuples: FxHashMap<usize, (Option<View>, Value)>,
    pub messages: FxHashMap<Message, u32>,
}

impl Checker<'_> {
    pub(super) fn declare(&mut self, array: Array) -> Flow<ArrayId> {
        let arrays = &self.builder.function.kernel.arrays;
        let stays = |array: &&Array| !matches!(array.storage, Storage::Private { .. });
        if arrays.len() >= MOST_DECLARED || arrays.iter().chain([&array]).filter(stays).count() > limits::ARRAYS {
            bail!("a kernel may have at most {} arrays", limits::ARRAYS);
        }
        Ok(self.builder.declare(array))
    }

    /// Refuses the arrays of one kind of storage if they are too large together.
    pub(super) fn check_total(&mut self, like: ArrayId) -> Flow<()> {
        let kernel = &self.builder.function.kernel;
        let storage = &kernel.arrays[like.index()].storage;
        let (kind, limit) = match storage {
            Storage::Shared { .. } => ("shared arrays", limits::SHARED_BYTES),
            Storage::Private { .. } => ("private arrays", limits::PRIVATE_BYTES),
            _ => ("constant tables", limits::CONSTANT_BYTES),
        };
        let alike = kernel
            .own_arrays()
            .filter(|array| std::mem::discriminant(&array.storage) == std::mem::discriminant(storage));
        match alike.map(Array::fixed_bytes).sum::<u64>() {
            total if total > limit => bail!("{total} bytes of {kind} are over the limit of {limit}";
                "pass a large array as an argument"),
            _ => Ok(()),
        }
    }

    /// A shared or private array of numbers. `part` tells it from the others that one call makes.
    pub(super) fn make_array(&mut self, is_shared: bool, shape: &[Value], element: DType, part: usize) -> Flow<Value> {
        let name = if is_shared { "shared" } else { "private" };
        let mut extents = Vec::new();
        for extent in shape {
            match self.known_integer(extent) {
                Some(known @ 1..=0xFFFF_FFFF) => extents.push(known as usize),
                Some(known) => bail!("a {name} array cannot have an extent of {known}"),
                None if extent.is_integral() => bail!("the shape of a {name} array must be known at compile time";
                    "use a literal, a global, or a parameter annotated `wave_gpu.const`"),
                None => bail!("an extent must be an integer, not {}", extent.describe()),
            }
        }
        if extents.len() > limits::RANK {
            bail!("an array may have at most {} axes", limits::RANK);
        }
        let len = extents.iter().fold(1u32, |len, &extent| len.saturating_mul(extent as u32));
        let storage = if is_shared { Storage::Shared { len } } else { Storage::Private { len } };
        let array = Array { name: name.into(), element, storage };
        // Every call of a library routine shares its scratch space, once for each type. In C++, every call of any
        // function shares its `__shared__` variables.
        let is_static = is_shared && self.frame.function.source.language == Language::Cpp;
        let site = (if is_static { 0 } else { self.frame.copy }, self.site, part, self.in_library().then_some(element));
        let id = match self.declarations.sites.get(&site) {
            Some(&id) => {
                self.kernel().arrays[id.index()] = array;
                self.kernel().fit_views();
                id
            }
            None => self.declare(array)?,
        };
        self.declarations.sites.insert(site, id);
        self.made.push(id);
        self.check_total(id)?;
        Ok(View::dense(Memory::Arrays(element, vec![id]), id.index(), &extents).into_value())
    }

    /// Names an array after the variable that first holds it, if it is the last of those made since `made` were.
    pub(super) fn name_array(&mut self, value: &Value, made: usize, name: &str) {
        let (newest, views) = (self.made[made..].last().copied(), super::compound::views(value));
        let array = |view: &View| if let Memory::Arrays(_, ids) = &view.memory { ids.clone() } else { Vec::new() };
        if newest.is_some() && views.last().is_some_and(|last| array(last) == newest.as_slice()) {
            views.iter().flat_map(array).for_each(|id| self.kernel().arrays[id.index()].name = name.into());
        }
    }

    pub(super) fn table_view(&mut self, table: Arc<Table>, weak: bool) -> Flow<View> {
        let bytes = table.shape.iter().try_fold(table.element.size(), |bytes, &extent| bytes.checked_mul(extent));
        if bytes != Some(table.bytes.len()) || table.shape.len() > limits::RANK {
            bail!("a table must fill its shape, and have at most {} axes", limits::RANK);
        }
        let shape = table.shape.clone();
        Ok(View::dense(Memory::Table { table, weak }, 0, &shape))
    }

    /// The array that holds a table, rounded from `f64` if `element` is not its own type. Equal ones are merged.
    pub(super) fn table_array(&mut self, table: &Arc<Table>, element: DType) -> Flow<ArrayId> {
        let key = (address(&**table), element);
        if let Some(&(id, _)) = self.declarations.tables.get(&key) {
            return Ok(id);
        }
        let mut bytes = table.bytes.clone();
        if element != table.element {
            let doubles = table.bytes.as_chunks::<8>().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
            bytes =
                doubles.flat_map(|x| encode_float(x, element).to_le_bytes().into_iter().take(element.size())).collect();
        }
        bytes.resize(bytes.len().max(element.size()), 0);
        let array = Array { name: "table".into(), element, storage: Storage::Constant { bytes } };
        let id = match self.kernel().arrays.iter().position(|other| *other == array) {
            Some(position) => ArrayId(position as u32),
            None => self.declare(array)?,
        };
        self.declarations.tables.insert(key, (id, table.clone()));
        self.check_total(id).map(|()| id)
    }

    /// Does something with a view's array, under a branch for each array that it may be.
    pub(super) fn with_array(
        &mut self,
        view: &View,
        mut action: impl FnMut(&mut Self, ArrayId) -> Flow<Value>,
    ) -> Flow<Value> {
        match &view.memory {
            Memory::Arrays(_, arrays) => self.dispatch(&view.array, arrays, &mut action),
            Memory::Table { table, weak } => {
                let array = self
                    .table_array(table, if *weak && table.element.is_float() { DType::F32 } else { table.element })?;
                action(self, array)
            }
        }
    }

    fn dispatch(
        &mut self,
        chosen: &Value,
        arrays: &[ArrayId],
        action: &mut impl FnMut(&mut Self, ArrayId) -> Flow<Value>,
    ) -> Flow<Value> {
        if let [only] = *arrays {
            return action(self, only);
        }
        let is_first = self.compare(CompareOp::Equal, chosen, &Value::Int(arrays[0].0.into()))?;
        self.choose(is_first, |this, taken| match taken {
            true => action(this, arrays[0]),
            false => this.dispatch(chosen, &arrays[1..], action),
        })
    }

    /// An offset in the type that an array's instructions take.
    pub(super) fn offset_in(&mut self, array: ArrayId, offset: &Value) -> Flow<Id> {
        let dtype = if self.builder.function.array(array).is_argument() { self.index_type() } else { DType::I32 };
        Ok(self.convert(offset, dtype)?.id)
    }

    fn load(&mut self, array: ArrayId, offset: &Value) -> Flow<Scalar> {
        let offset = self.offset_in(array, offset)?;
        let id = self.builder.load(array, offset);
        Ok(self.loaded(self.builder.function.array(array).element, id))
    }

    pub(super) fn load_rounded(&mut self, table: &Arc<Table>, offset: &Value, dtype: DType) -> Flow<Scalar> {
        let array = self.table_array(table, dtype)?;
        self.load(array, offset)
    }

    /// The element that a view with no axes left names, or else the view.
    pub(super) fn element_or_view(&mut self, view: View) -> Flow<Value> {
        if !view.axes.is_empty() {
            return Ok(view.into_value());
        }
        if let Memory::Table { table, weak } = &view.memory {
            let position = self.known_integer(&view.offset).and_then(|offset| usize::try_from(offset).ok());
            match position.and_then(|position| table.element.element_at(&table.bytes, position)) {
                Some(bits) if *weak && table.element.is_float() => return Ok(Value::Float(f64::from_bits(bits))),
                Some(bits) if *weak => {
                    return Ok(Value::Int(decode_integer(table.element.extend(bits), table.element)));
                }
                Some(bits) => return Ok(self.constant(table.element, bits).into()),
                None if *weak && table.element.is_float() => {
                    let offset = self.convert(&view.offset, DType::I32)?;
                    return Ok(self.plain_float(Step::Entry(table.clone()), &[offset.into()]));
                }
                None if *weak => {
                    let entry = self.load_rounded(table, &view.offset, table.element)?;
                    return self.plain(entry);
                }
                None => {}
            }
        }
        self.with_array(&view, |this, array| this.load(array, &view.offset).map(Value::from))
    }

    pub(super) fn require_writable(&self, view: &View) -> Flow<()> {
        match &view.memory {
            Memory::Arrays(_, arrays) if !arrays.iter().all(|&array| self.is_table(array)) => Ok(()),
            _ => {
                bail!("a global array or tuple is a constant, and cannot be written to"; "pass the array as an argument")
            }
        }
    }

    fn is_table(&self, array: ArrayId) -> bool {
        matches!(self.builder.function.array(array).storage, Storage::Constant { .. })
    }

    /// Like [`Checker::with_array`], for a write. Where the view turns out to be of a table, the thread faults.
    pub(super) fn with_written_array(
        &mut self,
        view: &View,
        mut action: impl FnMut(&mut Self, ArrayId) -> Flow<Value>,
    ) -> Flow<Value> {
        let Memory::Arrays(_, arrays) = &view.memory else { return self.with_array(view, action) };
        let (tables, writable): (Vec<_>, Vec<_>) = arrays.iter().partition(|&&array| self.is_table(array));
        for ArrayId(table) in tables {
            let is_other = self.compare(CompareOp::NotEqual, &view.array, &Value::Int(table.into()))?;
            self.require(is_other, &[super::iteration::text("a constant array cannot be written to")])?;
        }
        self.dispatch(&view.array, &writable, &mut action)
    }

    /// Writes a number to every element of a view, or the items of a tuple to its rows.
    pub(super) fn store(&mut self, view: &View, value: &Value) -> Flow<()> {
        self.require_writable(view)?;
        if !view.axes.is_empty() {
            let routine =
                if value.as_tuple().is_some() { "store_items" } else { self.require_number(value).map(|()| "fill")? };
            return self.library(Unit::Generic, routine, &[view.clone().into_value(), value.clone()]).map(drop);
        }
        let element = self.storable(value, view.memory.element())?;
        let element = self.stored(element);
        let done = self.with_written_array(view, |this, array| {
            let offset = this.offset_in(array, &view.offset)?;
            this.builder.store(array, offset, element);
            Ok(Value::None)
        });
        done.map(drop)
    }
}
