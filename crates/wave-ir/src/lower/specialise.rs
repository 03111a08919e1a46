//! Putting what the launch and the target are known to be into a function.

use wave_isa::{Op, Special, Storage, Type};

use super::Target;
use crate::abi::Variant;
use crate::builder::Range;
use crate::passes::{Pass, Rewriter};
use crate::{Builder, Exit, Function, Input, Inst, Operation};

/// Fixes the workgroup size, the wave width and known strides, and stops the threads that are outside the launch.
pub fn specialise(function: &Function, target: &impl Target, variant: &Variant) -> Function {
    specialise_for(function, target.wave_width(), target.pads_waves(), variant)
}

pub(super) fn specialise_for(function: &Function, wave_width: u32, pads_waves: bool, variant: &Variant) -> Function {
    let mut rewriter = Rewriter::new(function, true);
    let builder = &mut rewriter.builder;
    builder.function.fixed_workgroup = variant.workgroup;
    builder.function.alignment = variant.coarsening.map_or(variant.alignment, |plan| plan.alignment);
    let spare = if variant.headroom { Variant::HEADROOM.into() } else { 0 };
    builder.function.extents =
        Some(Range::new(variant.non_empty.into(), Range::full(function.kernel.index_type).high - spare));
    if pads_waves {
        stop_padding(builder, wave_width);
    }
    for axis in (0..3).filter(|&axis| variant.ragged[usize::from(axis)] || axis == 0 && variant.coarsening.is_some()) {
        let sides = [Input::GlobalId(axis), Input::Size(axis)].map(|input| builder.input(input));
        let outside =
            builder.pure(if function.kernel.index_type == Type::I64 { Op::UlcmpGe } else { Op::UcmpGe }, &sides);
        builder.exit_if(outside, Exit::Halt);
    }
    rewriter.run(&mut Specialise { wave_width, variant })
}

fn stop_padding(builder: &mut Builder, width: u32) {
    let (_, threads) = builder.flat_thread();
    if builder.function.constant(threads).is_some_and(|threads| threads.is_multiple_of(width.into())) {
        return;
    }
    let [wave, lane] = [Special::WaveId, Special::LaneId].map(|register| builder.special(register));
    let first = builder.with_constant(Op::Imul, wave, width.into());
    let position = builder.pure(Op::Iadd, &[first, lane]);
    let is_extra = builder.pure(Op::UcmpGe, &[position, threads]);
    builder.exit_if(is_extra, Exit::Halt);
}

struct Specialise<'a> {
    wave_width: u32,
    variant: &'a Variant,
}

impl Pass for Specialise<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let Operation::Input(input) = inst.operation else { return rewriter.copy(self, inst) };
        let (builder, width) = (&mut rewriter.builder, u64::from(self.wave_width));
        let value = match input {
            Input::Special(Special::WaveWidth) => builder.word(self.wave_width),
            // The mask keeps the lane's range known, so that the arithmetic of CUDA's warps folds away.
            Input::Special(Special::LaneId) if builder.function.kernel.flattens => {
                let lane = builder.input(input);
                builder.with_constant(Op::And, lane, width - 1)
            }
            Input::Special(Special::WaveId) => {
                let (thread, _) = builder.flat_thread();
                builder.with_constant(Op::Udiv, thread, width)
            }
            Input::Special(Special::NumWaves) => {
                let (_, threads) = builder.flat_thread();
                let padded = builder.with_constant(Op::Iadd, threads, width - 1);
                builder.with_constant(Op::Udiv, padded, width)
            }
            Input::Stride(array, axis)
                if let Storage::Argument { rank } = builder.function.array(array).storage
                    && let Some(stride) = self.variant.stride(array, rank, axis) =>
            {
                builder.constant(builder.function.kernel.index_type, stride)
            }
            _ => builder.input(input),
        };
        rewriter.bind(&inst.results, &[value]);
    }
}
