//! Launches with more workgroups along y or z than a device allows.
//!
//! Every device allows far more along x. So the long axis trades places with x in the grid that the device is given,
//! and the kernel reads each of the two from the other's registers.

use wave_isa::Special;

use crate::{Function, Input, Operation};

/// This comes last, since coarsening, global ids and fault reports all read those registers.
pub fn swap_grid_axes(mut function: Function, axis: Option<u8>) -> Function {
    let Some(axis) = axis.map(usize::from) else { return function };
    let pairs = [Special::WORKGROUP_ID, Special::GRID_SIZE]
        .map(|triple| [(triple[0], triple[axis]), (triple[axis], triple[0])]);
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if let Operation::Input(Input::Special(register)) = &mut inst.operation
            && let Some(&(_, other)) = pairs.as_flattened().iter().find(|(own, _)| own == register)
        {
            *register = other;
        }
    }
    function
}
