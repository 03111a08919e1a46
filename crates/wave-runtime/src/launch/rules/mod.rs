//! Refuses launches that would give a wrong result in silence.
//!
//! A kernel is [traced](trace) once, from its code, so a file cannot misstate what it does. Each rule keeps the few
//! [formulas](formula) that it needs, and a launch evaluates them for some of its threads. A refusal therefore has
//! threads that show it, and the way in which a test was written does not matter.

mod formula;
mod padding;
mod races;
mod size;
mod terms;
mod trace;

use std::sync::OnceLock;

use wave_isa::{Convention, ValidKernel};

pub(super) use self::formula::Situation;
use self::padding::Padding;
use self::races::Races;
use self::size::{Guards, is_elementwise, strides};
use self::trace::Trace;
use crate::Result;

/// Where the number of threads came from.
#[derive(Clone, Copy)]
pub(super) enum Asked {
    /// The length of the largest array.
    Default(u64),
    Size([u64; 3]),
    Grid,
}

/// The rules for one kernel, which is traced by the first launch that could break one.
pub(crate) struct Rules {
    /// Whether a launch that states its threads could.
    always_apply: bool,
    traced: OnceLock<Traced>,
}

impl Rules {
    pub fn of(kernel: &ValidKernel) -> Self {
        let summary = kernel.summary();
        let always_apply = summary.cooperates || summary.access.iter().any(|access| access.reads && access.writes);
        Self { always_apply, traced: OnceLock::new() }
    }

    /// Whether a size is rounded up to whole workgroups.
    #[inline]
    pub(super) fn rounds_up(&self, kernel: &ValidKernel, asked: Asked) -> bool {
        let has_no_stride = || matches!(asked, Asked::Default(_)) && self.traced(kernel).is_elementwise;
        kernel.summary().runs_whole_workgroups() && !has_no_stride()
    }

    #[inline]
    fn traced(&self, kernel: &ValidKernel) -> &Traced {
        self.traced.get_or_init(|| Traced::of(kernel))
    }

    #[inline]
    pub(super) fn check(&self, launch: &Situation<'_>, asked: Asked) -> Result<()> {
        if !self.always_apply && !matches!(asked, Asked::Default(_)) {
            return Ok(());
        }
        self.traced(launch.kernel).check(launch, asked)
    }
}

/// What each rule needs of a kernel. A rule that the kernel cannot break is absent.
#[derive(Default)]
struct Traced {
    guards: Option<Guards>,
    padding: Option<Padding>,
    races: Option<Races>,
    is_elementwise: bool,
}

impl Traced {
    fn of(kernel: &ValidKernel) -> Self {
        if kernel.convention != Convention::Named {
            return Self::default();
        }
        wave_ir::with_deep_stack(|| {
            // What is too large to lift still runs on the emulator.
            let Ok(function) = wave_ir::lift(kernel) else { return Self::default() };
            let (trace, summary) = (Trace::of(&function, kernel.summary()), kernel.summary());
            Self {
                guards: (!summary.reads_grid || !strides(&trace)).then(|| Guards::of(&trace)).flatten(),
                padding: summary.cooperates.then(|| Padding::of(&trace)),
                races: Races::of(&trace),
                is_elementwise: !summary.cooperates && !summary.repeats && is_elementwise(&trace),
            }
        })
    }

    #[inline]
    fn check(&self, launch: &Situation<'_>, asked: Asked) -> Result<()> {
        if let (Some(guards), Asked::Default(largest)) = (&self.guards, asked) {
            guards.check(launch, largest)?;
        }
        match (&self.padding, asked) {
            (Some(padding), Asked::Default(largest)) => padding.check(launch, [largest, 1, 1])?,
            (Some(padding), Asked::Size(size)) => padding.check(launch, size)?,
            _ => {}
        }
        self.races.as_ref().map_or(Ok(()), |races| races.check(launch))
    }
}
