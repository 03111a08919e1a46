//! Extents that a kernel takes for granted, so that a row of an argument can be a vector. Each launch checks them.

use rustc_hash::FxHashMap;
use wave_ir::{ArrayId, Input, Value as Id};
use wave_isa::{DType, FixedExtent, ParamKind, Storage, limits};

use super::iteration::text;
use super::value::{Scalar, Value};
use super::view::View;
use super::{Checker, Flow, Site};
use crate::syntax::{BinaryOp, CompareOp};

/// The axis of an argument that an extent comes from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    array: ArrayId,
    axis: u8,
    /// The axis's length in the launch that is being compiled, and then this extent's, if they are short.
    example: Option<[usize; 2]>,
    /// Whether it is the whole axis, and not a slice of it.
    is_whole: bool,
}

#[derive(Default)]
pub(super) struct Extents {
    origins: FxHashMap<Id, Origin>,
    /// The axes of the size of the launch that is being compiled, if it has one.
    pub size_axes: Option<u8>,
    /// The call whose result is being unpacked, and into how many values.
    pub unpacking: Option<(Site, usize)>,
    /// The parameters that hold the leading extents of a size.
    leading: Vec<u8>,
}

impl Checker<'_> {
    /// An extent of an array argument.
    pub(super) fn extent_of(&mut self, array: ArrayId, axis: u8, example: Option<u8>) -> Value {
        let id = self.builder.input(Input::Dim(array, axis));
        let example = example.map(|length| [length.into(); 2]);
        self.extents.origins.insert(id, Origin { array, axis, example, is_whole: true });
        Scalar::new(self.index_type(), id).into()
    }

    fn origin(&self, extent: &Value) -> Option<Origin> {
        let Value::Scalar(scalar) = extent else { return None };
        self.extents.origins.get(&scalar.id).copied()
    }

    /// Remembers how long a slice with constant bounds is in the launch that is being compiled.
    pub(super) fn note_slice(&mut self, whole: &Value, bounds: &[Value], extent: &Value) -> Flow<()> {
        let is_constant = bounds.iter().all(|bound| matches!(bound, Value::None | Value::Int(_)));
        if let (Some(origin @ Origin { example: Some([axis, length]), .. }), Value::Scalar(scalar), true) =
            (self.origin(whole), extent, is_constant)
        {
            let positions = self.slice_positions(bounds, &Value::Int(length as i128))?;
            let example = self.known_length(&positions[1]).map(|length| [axis, length]);
            self.extents.origins.entry(scalar.id).or_insert(Origin { example, is_whole: false, ..origin });
        }
        Ok(())
    }

    pub(super) fn known_length(&self, extent: &Value) -> Option<usize> {
        self.known_integer(extent).and_then(|length| length.try_into().ok())
    }

    /// The length that an axis has, or could be fixed at. The first axis of an array counts only if `may_lead`.
    pub(super) fn likely_length(&self, extent: &Value, may_lead: bool) -> Option<usize> {
        let origin = self.origin(extent);
        let shapes = &self.builder.function.kernel.shapes;
        let fixed = origin.filter(|it| it.is_whole).and_then(|it| shapes.extent(it.array.index(), it.axis.into()));
        let example = origin.filter(|it| may_lead || it.axis > 0).and_then(|it| it.example).map(|it| it[1]);
        self.known_length(extent).or(fixed.map(|fixed| fixed as usize)).or(example)
    }

    /// Makes an axis of a view as long as it must be: now, at each launch, or failing those in each thread.
    pub(super) fn fix_extent(&mut self, view: &mut View, axis: usize, length: usize) -> Flow<()> {
        let (extent, wanted) = (view.axes[axis].extent.clone(), Value::Int(length as i128));
        if let Some(found) = self.likely_length(&extent, true).filter(|&found| found != length) {
            match self.origin(&extent) {
                Some(Origin { array, axis, is_whole: true, .. }) => {
                    let name = &self.builder.function.array(array).name;
                    bail!("this needs {length} numbers, and `{name}` has {found} along axis {axis}")
                }
                _ => bail!("this needs {length} numbers, and the array has {found}"),
            }
        }
        match self.origin(&extent) {
            Some(Origin { array, axis, example, is_whole }) if is_whole || example.is_some() => {
                let extent = example.map_or(length, |[whole, _]| whole) as u32;
                let shapes = &mut self.kernel().shapes;
                if shapes.extent(array.index(), axis.into()).is_none() {
                    shapes.fixed.push(FixedExtent { array: array.0 as u8, axis, extent });
                }
            }
            _ => {
                let fits = self.compare(CompareOp::Equal, &extent, &wanted)?;
                self.require(
                    fits,
                    &[text("this needs "), wanted.clone(), text(" numbers, and the array has "), extent],
                )?;
            }
        }
        view.axes[axis].extent = wanted;
        Ok(())
    }

    /// The rank of the arrays, if they all have one. Otherwise an index is taken to run along a single axis.
    fn common_rank(&self) -> usize {
        let kernel = &self.builder.function.kernel;
        let mut ranks = kernel.arrays.iter().enumerate().filter_map(|(at, array)| match array.storage {
            Storage::Argument { rank } if !kernel.is_implied(at) => {
                Some((0..rank.into()).filter(|&axis| kernel.shapes.extent(at, axis).is_none()).count())
                    .filter(|&rank| rank > 0)
            }
            _ => None,
        });
        ranks.next().filter(|&first| ranks.all(|rank| rank == first)).unwrap_or(1)
    }

    /// `index()`: the thread's position in a size whose last axis varies fastest.
    pub(super) fn launch_index(&mut self) -> Flow<Value> {
        let unpacked = self.extents.unpacking.filter(|&(site, _)| site == self.site).map(|(_, count)| count);
        let earlier = Some(usize::from(self.kernel().shapes.index_axes)).filter(|&axes| axes > 0);
        let rank = unpacked.or(earlier).or(self.extents.size_axes.map(usize::from)).unwrap_or(self.common_rank());
        if let Some(earlier) = earlier.filter(|&earlier| earlier != rank) {
            bail!("this index has {rank} axes, and an earlier one has {earlier}");
        } else if !(1..=limits::RANK).contains(&rank) {
            bail!("an index has from 1 to {} axes, not {rank}", limits::RANK);
        }
        if earlier.is_none() {
            self.kernel().shapes.index_axes = rank as u8;
            for axis in 1..rank.saturating_sub(2) {
                let number = self.add_parameter(&format!("<size {axis}>"), ParamKind::Scalar(DType::U64))?;
                self.extents.leading.push(number);
            }
        }
        let ids = (0..rank.min(3)).map(|axis| self.thread_id(&Value::Int(axis as i128)));
        let mut index = ids.collect::<Flow<Vec<_>>>()?;
        for number in self.extents.leading.clone().into_iter().rev() {
            let unsigned = if self.index_type() == DType::I64 { DType::U64 } else { DType::U32 };
            let extent = Scalar::new(DType::U64, self.builder.input(Input::Param(number, DType::U64)));
            let rest = index.pop().expect("z is there");
            let operands = [self.convert(&rest, unsigned)?.into(), self.convert(&extent.into(), unsigned)?.into()];
            for op in [BinaryOp::Modulo, BinaryOp::FloorDivide] {
                let part = self.binary(op, &operands[0], &operands[1])?;
                let part = self.convert(&part, self.index_type())?;
                index.push(self.plain(part)?);
            }
        }
        index.reverse();
        Ok(if rank == 1 && unpacked.is_none() { index.remove(0) } else { Value::tuple(index) })
    }
}
