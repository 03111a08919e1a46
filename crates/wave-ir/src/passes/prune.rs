//! Dropping the private arrays and the views that nothing names, so that they count toward no limit and no launch rule.

use wave_isa::{ParamKind, Role, Storage};

use crate::Function;

/// Drops those arrays from a function that has not been lifted, and renumbers the others.
pub fn prune_arrays(mut function: Function) -> Function {
    let kernel = &function.kernel;
    let is_optional = |at: usize| kernel.root(at) != at || matches!(kernel.arrays[at].storage, Storage::Private { .. });
    let mut is_kept: Vec<bool> = (0..kernel.arrays.len()).map(|at| !is_optional(at)).collect();
    function.for_each_inst(|inst| {
        if let Some(&mut array) = { inst.operation }.array_mut() {
            (is_kept[array.index()], is_kept[kernel.root(array.index())]) = (true, true);
        }
    });
    for param in &kernel.params {
        if let ParamKind::Array(array) = param.kind {
            is_kept[usize::from(array)] = true;
        }
    }
    let count_kept = |next: &mut usize, &is_kept: &bool| Some(std::mem::replace(next, *next + usize::from(is_kept)));
    let moved: Vec<usize> = is_kept.iter().scan(0, count_kept).collect();

    let insts = function.blocks.iter_mut().flat_map(|block| &mut block.insts);
    insts.filter_map(|inst| inst.operation.array_mut()).for_each(|array| array.0 = moved[array.index()] as u32);
    let kernel = &mut function.kernel;
    for param in &mut kernel.params {
        if let ParamKind::Array(array) = &mut param.kind {
            *array = moved[usize::from(*array)] as u8;
        }
    }
    kernel.shapes.fixed.iter_mut().for_each(|fixed| fixed.array = moved[usize::from(fixed.array)] as u8);
    for (at, role) in std::mem::take(&mut kernel.roles).into_iter().filter(|&(at, _)| is_kept[at]) {
        kernel
            .roles
            .insert(moved[at], if let Role::View { root } = role { Role::View { root: moved[root] } } else { role });
    }
    let mut is_kept = is_kept.into_iter();
    kernel.arrays.retain(|_| is_kept.next() == Some(true));
    function
}
