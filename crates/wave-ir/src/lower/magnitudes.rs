//! Narrowing 64-bit arithmetic for a launch, whose sizes and integer arguments are known.
//!
//! A translation must not be made again whenever a size doubles. So launches that allow the same narrowing share the
//! [`Magnitudes`] of the first of them, and the magnitudes decide nothing else.

use std::sync::{PoisonError, RwLock};

use wave_isa::launch::{Argument, Arguments, Geometry};
use wave_isa::{Convention, DType, ParamKind, Special, Type, ValidKernel};

use crate::abi::Magnitudes;
use crate::builder::Range;
use crate::passes::{NarrowingPlan, has_narrow_form, optimise};
use crate::{Block, Function, Input, Operation, TranslateError, lift, with_deep_stack};

/// The most magnitudes that are remembered. Meeting one again after that costs an analysis, and no translation.
const REMEMBERED: usize = 64;
/// Every smaller number is taken to have this many bits, so that a 0 or a 1 is no special case.
const FEWEST_BITS: u32 = 4;
const NEGATIVE: u8 = 0x80;

/// What a launch says about an input.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Scalar {
        param: usize,
        dtype: DType,
    },
    Extent {
        param: usize,
        axis: usize,
    },
    /// The greatest position along an axis: of a thread in the launch, a workgroup, or a thread in its workgroup.
    LastThread(usize),
    LastWorkgroup(usize),
    LastLocal(usize),
}

impl Measure {
    /// Also gives by how much the input may exceed the measure.
    fn of(function: &Function, input: Input) -> Option<(Self, i128)> {
        Some(match input {
            Input::Param(param, dtype) if dtype.is_integer() => (Self::Scalar { param: param.into(), dtype }, 0),
            Input::Dim(array, axis) => {
                let binds = |kind: &ParamKind| matches!(*kind, ParamKind::Array(own) if u32::from(own) == array.0);
                let param = function.kernel.params.iter().position(|param| binds(&param.kind))?;
                (Self::Extent { param, axis: axis.into() }, 0)
            }
            Input::GlobalId(axis) => (Self::LastThread(axis.into()), 0),
            Input::Special(register) => match register.axis()? {
                axis if register == Special::WORKGROUP_ID[axis] => (Self::LastWorkgroup(axis), 0),
                axis if register == Special::GRID_SIZE[axis] => (Self::LastWorkgroup(axis), 1),
                axis => (Self::LastLocal(axis), (register == Special::WORKGROUP_SIZE[axis]).into()),
            },
            _ => return None,
        })
    }

    fn take(self, geometry: &Geometry, arguments: &[Argument]) -> Option<i64> {
        let (groups, threads) = (geometry.grid.map(i64::from), geometry.workgroup.map(i64::from));
        Some(match self {
            Self::Scalar { param, dtype } => match (arguments.get(param)?, dtype.register()) {
                (&Argument::Scalar(bits), Type::I64) => bits as i64,
                (&Argument::Scalar(bits), _) => (dtype.extend(bits) as i32).into(),
                _ => return None,
            },
            Self::Extent { param, axis } => match arguments.get(param)? {
                Argument::Array(view) => view.shape[axis],
                _ => return None,
            },
            Self::LastThread(axis) => groups[axis] * threads[axis] - 1,
            Self::LastWorkgroup(axis) => groups[axis] - 1,
            Self::LastLocal(axis) => threads[axis] - 1,
        })
    }
}

/// A kernel, ready to be narrowed.
struct Subject {
    function: Function,
    /// What each of the magnitudes measures.
    measures: Vec<Measure>,
}

impl Subject {
    fn of(kernel: &ValidKernel) -> Result<Self, TranslateError> {
        let (function, mut measures) = (optimise(&lift(kernel)?, 1), Vec::new());
        function.walk(Block::ENTRY, &mut |_, data| {
            for inst in &data.insts {
                if let Operation::Input(input) = inst.operation
                    && let Some((measure, _)) = Measure::of(&function, input)
                    && !measures.contains(&measure)
                    && measures.len() < Magnitudes::COUNT
                {
                    measures.push(measure);
                }
            }
        });
        Ok(Self { function, measures })
    }

    fn plan(&self, magnitudes: &Magnitudes) -> NarrowingPlan {
        NarrowingPlan::of(&self.function, &|input| {
            let (measure, excess) = Measure::of(&self.function, input)?;
            let magnitude = magnitudes.0[self.measures.iter().position(|&each| each == measure)?];
            let bound = (magnitude != 0).then(|| 1i128 << (magnitude & !NEGATIVE).min(63))?;
            Some(Range::new(if magnitude & NEGATIVE == 0 { 0 } else { -bound }, bound - 1 + excess))
        })
    }
}

/// Lifts a kernel, and narrows it as these magnitudes allow.
pub fn lift_narrowed(kernel: &ValidKernel, magnitudes: &Magnitudes) -> Result<Function, TranslateError> {
    if *magnitudes == Magnitudes::default() {
        return lift(kernel);
    }
    Subject::of(kernel).map(|subject| subject.plan(magnitudes).apply(&subject.function))
}

/// Gives the launches of one kernel their magnitudes.
pub struct Narrower {
    subject: Subject,
    seen: RwLock<Seen>,
}

#[derive(Default)]
struct Seen {
    /// A launch's own magnitudes, and those that stand for them. The latest is last.
    launches: Vec<(Magnitudes, Magnitudes)>,
    plans: Vec<(NarrowingPlan, Magnitudes)>,
}

impl Narrower {
    /// Gives nothing for a kernel with no 64-bit arithmetic.
    pub fn of(kernel: &ValidKernel) -> Option<Self> {
        let is_wide = kernel.convention == Convention::Named && kernel.code.iter().any(|each| has_narrow_form(each.op));
        let subject = is_wide.then(|| with_deep_stack(|| Subject::of(kernel).ok()))??;
        Some(Self { subject, seen: RwLock::default() })
    }

    /// The magnitudes to translate for, given arguments that have been checked against the kernel's parameters.
    pub fn magnitudes(&self, geometry: &Geometry, arguments: &Arguments) -> Magnitudes {
        let (mut own, &Arguments::Named(arguments)) = (Magnitudes::default(), arguments) else {
            return Magnitudes::default();
        };
        for (magnitude, measure) in own.0.iter_mut().zip(&self.subject.measures) {
            *magnitude = measure.take(geometry, arguments).map_or(0, |value| {
                let bits = (i64::BITS - (value ^ value >> 63).leading_zeros()).max(FEWEST_BITS);
                bits as u8 | if value < 0 { NEGATIVE } else { 0 }
            });
        }
        let seen = self.seen.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, shared)) = seen.launches.iter().rev().find(|launch| launch.0 == own) {
            return shared;
        }
        drop(seen);
        let plan = with_deep_stack(|| self.subject.plan(&own));
        let mut seen = self.seen.write().unwrap_or_else(PoisonError::into_inner);
        let shared = match seen.plans.iter().find(|earlier| earlier.0 == plan) {
            Some(&(_, shared)) => shared,
            None if plan.is_empty() => Magnitudes::default(),
            None if seen.plans.len() == REMEMBERED => Magnitudes::default(),
            None => {
                seen.plans.push((plan, own));
                own
            }
        };
        if seen.launches.len() == REMEMBERED {
            seen.launches.remove(0);
        }
        seen.launches.push((own, shared));
        shared
    }
}
