//! Launches of kernels that take the lengths of some axes for granted, or take their size as a shape.

use smallvec::SmallVec;
use wave_isa::launch::Argument;
use wave_isa::{ParamKind, Storage, ValidKernel, limits};

use super::arguments::Subject;
use crate::{Dims, Error, Launch, Result, ensure};

type Shape = SmallVec<[u64; limits::RANK]>;

/// The name of each array argument, and its shape in elements: without the axes whose extent is fixed.
pub(super) struct Arrays<'k>(SmallVec<[(&'k str, Shape); 8]>);

impl<'k> Arrays<'k> {
    /// Refuses an array that lacks a fixed extent.
    pub fn of(kernel: &'k ValidKernel, arguments: &[Argument]) -> Result<Self> {
        let mut arrays = SmallVec::new();
        for (param, argument) in kernel.given_params().iter().zip(arguments) {
            let (&ParamKind::Array(array), Argument::Array(view)) = (&param.kind, argument) else { continue };
            let Storage::Argument { rank } = kernel.arrays[usize::from(array)].storage else { continue };
            let whole: Shape = view.shape[..rank.into()].iter().map(|&extent| extent as u64).collect();
            let fixed = |axis| kernel.shapes.extent(array.into(), axis).map(u64::from);
            if whole.iter().enumerate().any(|(axis, &extent)| fixed(axis).is_some_and(|fixed| fixed != extent)) {
                let wanted = (0..whole.len()).map(|axis| fixed(axis).map_or(":".into(), |fixed| fixed.to_string()));
                let subject = Subject { kernel, name: &param.name };
                let (wanted, found) = (spell(wanted), spell(&whole));
                return Err(subject.value_error(format_args!("must have the shape {wanted}, not {found}")));
            }
            let free = (0..whole.len()).filter(|&axis| fixed(axis).is_none());
            arrays.push((&*param.name, free.map(|axis| whole[axis]).collect()));
        }
        Ok(Self(arrays))
    }

    /// The number of elements in the largest.
    pub fn largest(&self) -> Option<u64> {
        self.0.iter().map(|(_, shape)| shape.iter().product()).max()
    }

    /// The size of a kernel with index axes, as a shape. A launch of whole workgroups has none.
    pub fn index_shape(&self, kernel: &ValidKernel, launch: &Launch<'_>) -> Result<Option<Shape>> {
        let (name, rank) = (&kernel.name, usize::from(kernel.shapes.index_axes));
        if let Some(size) = launch.size {
            let given = size.shape().len();
            ensure!(given == rank, Value, "kernel '{name}' has a {rank}-d index, so its size cannot be {given}-d");
            return Ok(Some(size.shape().into()));
        }
        if launch.grid.is_some() {
            ensure!(rank <= 3, Value, "kernel '{name}' has a {rank}-d index, so it takes a size and no grid");
            return Ok(None);
        }
        let mut alike = self.0.iter().filter(|(_, shape)| shape.len() == rank);
        let Some((first, shape)) = alike.next() else {
            return Err(Error::Value(format!(
                "kernel '{name}' has a {rank}-d index and no {rank}-d array, so it needs size="
            )));
        };
        match alike.find(|(_, other)| other != shape) {
            None => Ok(Some(shape.clone())),
            Some((second, other)) => Err(Error::Value(format!(
                "kernel '{name}' needs size=, since '{first}' has the shape {} and '{second}' has {}",
                spell(shape),
                spell(other)
            ))),
        }
    }
}

/// A shape as threads along x, y and z.
pub(super) fn along_xyz(shape: &[u64]) -> Dims {
    let (leading, last) = shape.split_at(shape.len().saturating_sub(2));
    let z = leading.iter().fold(1u64, |product, &extent| product.saturating_mul(extent));
    let from_end = |back: usize| last.iter().rev().nth(back).copied().unwrap_or(1);
    Dims::new(&[from_end(0), from_end(1), z]).expect("there are three")
}

/// As Python writes a tuple.
fn spell(extents: impl IntoIterator<Item = impl ToString>) -> String {
    let extents: Vec<_> = extents.into_iter().map(|extent| extent.to_string()).collect();
    format!("({}{})", extents.join(", "), if extents.len() == 1 { "," } else { "" })
}
