//! One case. The emulator runs its kernel as written, and [`lanes`] runs what the passes make of it.

use std::sync::Arc;

use wave_ir::abi::{self, Alignment, Coarsening, Variant, report};
use wave_ir::lower::{self, Eagerness, Target};
use wave_ir::{Function, lift, passes};
use wave_isa::launch::Arguments;
use wave_isa::{Action, Array, DType, Kernel, Storage, ValidKernel};

use super::settings;
use crate::lanes::{self, Machine};
use crate::launch::{Launch, Outcome};
use crate::model::Model;
use crate::parse::{Parsed, parse};

pub struct Case<'a> {
    passes: Vec<&'a str>,
    target: Model,
    /// Each with the line that asks for it.
    launches: Vec<(&'a str, Launch)>,
    input: Function,
    /// The input as a binary has it.
    kernel: Arc<ValidKernel>,
}

impl<'a> Case<'a> {
    pub fn read(text: &'a str) -> Parsed<Self> {
        let (header, kernel) = text.split_at(text.find("\nkernel ").ok_or("expected a kernel")? + 1);
        let (input, kernel) = match kernel.split_once(" in assembly {\n") {
            Some((_, body)) => {
                let kernel = crate::kernel(body.trim_end_matches("}\n"));
                (lift(&kernel).map_err(|error| error.to_string())?, kernel)
            }
            None => {
                let input = parse(kernel)?;
                (input.clone(), wave_emit::emit_function(input)?.kernels()[0].clone())
            }
        };
        let (mut passes, mut target, mut launches) = (Vec::new(), settings::target("")?, Vec::new());
        for line in header.lines().filter(|line| !line.is_empty() && !line.starts_with(';')) {
            match line.split_once(' ') {
                Some(("passes", names)) => passes.extend(names.split_whitespace()),
                Some(("target", rest)) => target = settings::target(rest)?,
                Some(("run", rest)) => launches.push((line, settings::launch(rest, &kernel)?)),
                _ => return Err(format!("expected `passes`, `target` or `run`, not `{line}`")),
            }
        }
        if passes.is_empty() || launches.is_empty() {
            return Err("a case needs a `passes` line and a `run` line".into());
        }
        Ok(Self { passes, target, launches, input, kernel })
    }

    /// The expectation that the case should have.
    pub fn run(&self) -> Parsed<String> {
        let (variant, mut before) = (self.variant()?, self.input.clone());
        let lacks_buffer = before.kernel.arrays.len() == self.kernel.arrays.len();
        if lacks_buffer && (self.has_pass("reports") || self.has_pass("coarsen")) {
            // Lifting adds these two, and the passes find the report buffer by its position.
            let added =
                |name: &str| Array { name: name.into(), element: DType::U32, storage: Storage::Argument { rank: 1 } };
            before.kernel.arrays.extend(["memory", "report"].map(added));
        }
        let output = self.apply(before.clone(), &variant)?;
        let text = output.to_string();
        self.compare(&output, variant.coarsening).map_err(|cause| format!("{cause}\n{text}"))?;
        if parse(&text)?.to_string() != text {
            return Err(format!("the output does not read back as it was printed\n{text}"));
        }
        Ok(if text == before.to_string() { "unchanged\n".into() } else { format!("becomes {text}") })
    }

    fn has_pass(&self, name: &str) -> bool {
        self.passes.contains(&name)
    }

    /// What a driver would specialise on, for arrays that are aligned and apart.
    fn variant(&self) -> Parsed<Variant> {
        let mut variants = self.launches.iter().map(|(_, launch)| {
            let arguments = launch.arguments(&self.kernel, |at| (at as u64 + 1) << 32);
            let arguments = Arguments::Named(&arguments);
            let mut variant = Variant::for_launch(&self.kernel, &launch.geometry, &arguments);
            if self.has_pass("vectors") {
                variant.alignment = Alignment::of(&self.kernel, &arguments);
            }
            if self.has_pass("coarsen") {
                let alignment = Alignment::of(&self.kernel, &arguments);
                variant.coarsening = lower::choose_coarsening(&self.kernel, &variant, alignment, Eagerness::Profitable);
            }
            variant
        });
        let first = variants.next().expect("a case has a launch");
        match self.has_pass("specialise") && variants.any(|other| other != first) {
            true => Err("the launches need different specialisations".into()),
            false => Ok(first),
        }
    }

    fn apply(&self, mut function: Function, variant: &Variant) -> Parsed<Function> {
        let (target, mut fault_scope) = (&self.target, None);
        for &pass in &self.passes {
            function = match pass {
                "dead_code" => passes::remove_dead_code(&function),
                "simplify" => passes::optimise(&function, 1),
                "optimise" => passes::optimise(&function, 2),
                "narrow" => passes::narrow(&function),
                "promote" => passes::promote(function, true),
                "promote_all" => passes::promote_all(function),
                "merge_views" => lower::merge_views(function, target),
                "flatten_exits" => passes::flatten_exits(&function, |_| true),
                "hoist_checks" => passes::hoist_checks(&function),
                "unroll_partly" => passes::unroll_partly(&function),
                "gather_checks" => passes::gather_checks(function),
                "guarded_loads" => passes::isolate_guarded_loads(&function),
                "overlap_loads" => passes::overlap_loads(function),
                "specialise" => lower::specialise(&function, target, variant),
                "coarsen" => {
                    let coarsened = variant.coarsening.and_then(|plan| lower::coarsen(&function, &self.kernel, plan));
                    coarsened.ok_or("the kernel is not coarsened")?
                }
                "vectors" => lower::join_vectors(function, target, variant),
                "waves" => lower::lower_waves(function, target),
                "expand" => lower::expand(&function, target),
                "reports" => {
                    (function, fault_scope) = lower::lower_reports(&function, &self.kernel, target.needs_members());
                    continue;
                }
                "converge" => lower::converge(function, target, fault_scope),
                _ => return Err(format!("there is no pass `{pass}`")),
            };
            fault_scope = None;
        }
        Ok(function)
    }

    /// Runs each launch before and after.
    pub fn compare(&self, output: &Function, coarsening: Option<Coarsening>) -> Parsed<()> {
        let machine = Machine { function: output, target: &self.target, is_expanded: self.has_pass("expand") };
        for (line, launch) in &self.launches {
            let mut before = launch.emulate(&self.kernel, self.target.wave_width);
            let geometry = coarsening.map_or(launch.geometry, |plan| plan.geometry(launch.geometry));
            let mut after =
                self.with_reports(lanes::run(&machine, &Launch { geometry, values: launch.values.clone() }));
            for (outcome, kernel) in [(&mut before, &**self.kernel), (&mut after, &output.kernel)] {
                if let Some(fault) = &mut outcome.fault {
                    // The two number their instructions differently, but both know the line of each.
                    fault.instruction = kernel.lines.locations[fault.instruction].line as usize;
                    // A fault ends a device's thread, and so the others that it stands for.
                    if coarsening.is_some() {
                        outcome.values.clear();
                    }
                }
            }
            if before != after {
                return Err(format!("`{line}` gives different results\nbefore: {before:?}\nafter:  {after:?}"));
            }
        }
        Ok(())
    }

    /// Adds what a driver would find in the report buffer.
    fn with_reports(&self, (mut outcome, memory): (Outcome, Vec<Vec<u64>>)) -> Outcome {
        let buffer = abi::report_buffer(&self.kernel).index();
        let Some(buffer) = memory.get(buffer).filter(|buffer| buffer.len() == report::WORDS) else { return outcome };
        let used = report::used_words(&std::array::from_fn(|at| buffer[at] as u32));
        let words: Vec<_> = buffer[..used].iter().map(|&word| word as u32).collect();
        // A report names an instruction by its origin, so `decode` needs each at that position.
        let reports_from = |origin| {
            let code = self.kernel.code.iter().zip(&self.kernel.lines.locations);
            let mut own = code.filter(|(_, location)| *location == origin).map(|(&instruction, _)| instruction);
            let reporting = own.find(|it| matches!(it.op.action(), Action::Check(_) | Action::Assert | Action::Print));
            reporting.unwrap_or(self.kernel.code[0])
        };
        let code = self.input.kernel.lines.locations.iter().map(reports_from).collect();
        let by_origin = Kernel { code, ..Kernel::clone(&self.kernel) };
        let reports = report::decode(&words, |_| Some(&by_origin));
        assert!(!reports.damaged, "the report buffer makes no sense");
        outcome.fault = outcome.fault.or(reports.faults.into_iter().next().map(|(.., fault)| fault));
        outcome.prints.extend(reports.prints.into_iter().map(|(_, print)| print));
        outcome
    }
}
