//! `wave-conformance`.

mod case;
mod compare;

use std::collections::BTreeMap;
use std::io::Write;

use clap::Parser;
use wave_isa::tile::Row;
use wave_isa::{Category, Op};
use wave_sdk::{Backend, Device, EmulatorOptions, Error, Kernel, device};

use self::case::{CASES, Check, Files, Launch};
use self::compare::Observed;
use crate::emu::flags::wave_width;
use crate::files::Output;
use crate::{Outcome, Tool};

/// Checks a backend against the WAVE specification, and prints a table by category.
#[derive(Parser)]
#[command(name = "wave-conformance", version)]
pub struct Arguments {
    /// The backend [default: the one that programs would use]
    #[arg(long, value_name = "NAME")]
    backend: Option<Backend>,
    /// Which of that backend's devices
    #[arg(long, value_name = "N", default_value_t = 0, requires = "backend")]
    index: usize,
    /// The emulator's wave width: 8, 16, 32 or 64 [default: 32]
    #[arg(long, value_name = "N", value_parser = wave_width)]
    wave_width: Option<u32>,
    /// Run only the cases whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    case: String,
    /// Leave out the cases whose names contain this
    #[arg(long, value_name = "TEXT")]
    without: Option<String>,
    /// Name each case as it starts
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy)]
enum Verdict {
    Passed,
    Failed,
    /// The device lacks a capability that the case needs.
    Skipped,
}

/// A row of the report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Threads(Category),
    Tiles,
}

impl Subject {
    fn of(mnemonic: &str) -> Option<Self> {
        let threads = Op::from_mnemonic(mnemonic).map(|op| Self::Threads(op.info().category));
        threads.or_else(|| Row::from_mnemonic(mnemonic).map(|_| Self::Tiles))
    }

    fn name(self) -> String {
        if let Self::Threads(category) = self { category_name(category) } else { "tile".into() }
    }
}

/// The number of checks with each verdict.
type Tally = BTreeMap<Subject, [u32; 3]>;

pub fn category_name(category: Category) -> String {
    format!("{category:?}").replace("Memory", " memory").to_lowercase()
}

impl Arguments {
    fn device(&self) -> Outcome<Device> {
        let backend = self.backend.map_or_else(|| device::detect().map(|device| device.backend()), Ok)?;
        let device = match backend {
            // Some cases do on purpose what the checker reports.
            Backend::Emulator => device::emulator(EmulatorOptions {
                wave_width: self.wave_width,
                check: Some(false),
                ..Default::default()
            })?,
            _ => device::open(backend, self.index)?,
        };
        let width = device.info().wave_width;
        if self.wave_width.is_some_and(|wanted| wanted != width) || !wave_emu::WAVE_WIDTHS.contains(&width) {
            return Err(format!("{device} has waves of {width} lanes").into());
        }
        Ok(device)
    }
}

impl Tool for Arguments {
    fn run(self, out: &mut Output) -> Outcome {
        let mut chosen: Vec<&Files> = CASES.iter().filter(|files| files.name.contains(&self.case)).collect();
        if chosen.is_empty() {
            let names: Vec<&str> = CASES.iter().map(|files| files.name).collect();
            return Err(format!("no case is named like {:?}; the cases are {}", self.case, names.join(", ")).into());
        }
        chosen.retain(|files| self.without.as_ref().is_none_or(|text| !files.name.contains(text)));
        if chosen.is_empty() {
            return Err("--without leaves no case to run".into());
        }
        let device = self.device()?;
        let (version, info) = (env!("CARGO_PKG_VERSION"), device.info());
        writeln!(out, "WAVE {version} on {device}, {}, waves of {}", info.architecture, info.wave_width)?;
        if info.flushes_subnormals {
            writeln!(out, "The device may flush subnormals, so values that depend on one are not checked.")?;
        }
        let mut tally = Tally::new();
        let kernels = chosen.iter().map(|files| assemble(files)).collect::<Outcome<Vec<_>>>()?;
        device.precompile(&kernels)?;
        for (files, kernel) in chosen.into_iter().zip(kernels) {
            if self.verbose {
                writeln!(out, "{}", files.name)?;
            }
            out.flush()?;
            run_case(files, &kernel, &device, &mut tally, out)?;
        }

        let total = [0, 1, 2].map(|verdict| tally.values().map(|counts| counts[verdict]).sum());
        writeln!(out, "\n{:<16}{:>8}{:>8}{:>8}", "category", "passed", "failed", "skipped")?;
        let rows = tally.iter().map(|(subject, &counts)| (subject.name(), counts));
        for (name, [passed, failed, skipped]) in rows.chain([("total".into(), total)]) {
            writeln!(out, "{name:<16}{passed:>8}{failed:>8}{skipped:>8}")?;
        }
        match total[Verdict::Failed as usize] {
            0 => Ok(()),
            failed => Err(format!("{failed} checks failed").into()),
        }
    }
}

fn assemble(files: &Files) -> Outcome<Kernel> {
    Ok(Kernel::all(&wave_asm::assemble_binary(files.source, &format!("{}.wave", files.name))?).remove(0))
}

fn run_case(files: &Files, kernel: &Kernel, device: &Device, tally: &mut Tally, out: &mut impl Write) -> Outcome {
    let name = files.name;
    let launches: Vec<Launch> =
        serde_json::from_str(files.launches).map_err(|error| format!("{name}.json: {error}"))?;
    let refusal = device.info().admit(kernel.code()).err();
    if let Some(reason) = &refusal {
        writeln!(out, "SKIP {name}: {reason}")?;
    }
    for (number, launch) in launches.iter().enumerate() {
        let applies = |check: &&Check| check.wave_width.is_none_or(|width| width == device.info().wave_width);
        let checks: Vec<&Check> = launch.checks.iter().filter(applies).collect();
        let verdicts = match refusal {
            Some(_) => vec![Verdict::Skipped; checks.len()],
            None => run_launch(&format!("{name}, launch {number}"), launch, &checks, kernel, device, out)?,
        };
        for (check, verdict) in checks.iter().zip(verdicts) {
            let subject = check.instructions.first().and_then(|mnemonic| Subject::of(mnemonic));
            let subject = subject.ok_or_else(|| format!("a check of {name} names no instruction"))?;
            tally.entry(subject).or_default()[verdict as usize] += 1;
        }
    }
    Ok(())
}

fn run_launch(
    label: &str,
    launch: &Launch,
    checks: &[&Check],
    kernel: &Kernel,
    device: &Device,
    out: &mut impl Write,
) -> Outcome<Vec<Verdict>> {
    let (mut job, arrays) = launch.prepare(kernel.code())?;
    let (printed, outcome) = job.run(kernel, device);
    let (fault, refusal) = match &outcome {
        Ok(()) => (None, None),
        Err(Error::Value(refusal)) if checks.iter().any(|check| check.refusal.is_some()) => (None, Some(&refusal[..])),
        Err(Error::Kernel(fault)) if checks.iter().any(|check| check.fault.is_some()) => (Some(&**fault), None),
        Err(error) => {
            writeln!(out, "FAIL {label}: {error}")?;
            return Ok(vec![Verdict::Failed; checks.len()]);
        }
    };
    let flushes_subnormals = device.info().flushes_subnormals;
    let observed =
        Observed { memory: &job.memory, arrays: &arrays, printed: &printed, fault, refusal, flushes_subnormals };
    let judge = |check: &&Check| {
        let Err(complaint) = check.judge(&observed) else { return Ok(Verdict::Passed) };
        let subject = format!("{} {}", check.instructions[0], check.note);
        writeln!(out, "FAIL {label}, {}: {complaint}", subject.trim_end())?;
        Ok(Verdict::Failed)
    };
    checks.iter().map(judge).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_backend_that_is_wrong_fails() {
        let device = device::emulator(EmulatorOptions { check: Some(false), ..Default::default() }).unwrap();
        for (name, right, wrong) in [
            ("integer_32", "umin", "imin"),
            ("f32_unary", "fround", "ftrunc"),
            ("wave_shuffles", "wave_broadcast", "wave_shuffle"),
            ("checks", "check_i32", "check_u32"),
            ("messages", "@p0 print", "print"),
            ("messages", "assert p2", "assert p0"),
            ("tile_views", " where %keep,", ","),
            ("tile_checks", "%used, %ids", "%all, %ids"),
            ("tile_require", "lcmp_eq", "lcmp_le"),
            ("tile_extremes_f32", "tile_reduce_maximum", "tile_reduce_max"),
            ("tile_reduce_f32", "tile_scan N", "tile_scan M"),
            ("tile_elements_u8", "N(%n0, 9)", "N(%n0, 10)"),
        ] {
            let files = CASES.iter().find(|files| files.name == name).unwrap();
            let (broken, mut tally) =
                (Files { source: files.source.replace(right, wrong).leak(), ..*files }, Tally::new());
            run_case(&broken, &assemble(&broken).unwrap(), &device, &mut tally, &mut Vec::new()).unwrap();
            assert!(tally.values().any(|counts| counts[Verdict::Failed as usize] > 0), "{name} passes with {wrong}");
        }
    }

    #[test]
    fn every_instruction_has_a_check_at_every_width() {
        let mut checked = HashSet::new();
        for files in CASES {
            let kernel = wave_asm::assemble(files.source, files.name).unwrap().kernels.remove(0);
            let mut present: Vec<&str> = kernel.code.iter().map(|instruction| instruction.op.mnemonic()).collect();
            if let Some(program) = &kernel.tiles {
                program.body.walk(&mut |instruction| present.push(instruction.operation.row().unwrap().mnemonic));
            }
            let launches: Vec<Launch> = serde_json::from_str(files.launches).unwrap();
            for check in launches.iter().flat_map(|launch| &launch.checks) {
                for mnemonic in &check.instructions {
                    let found = present.iter().find(|other| *other == mnemonic);
                    checked.insert((
                        *found.unwrap_or_else(|| panic!("{} has no {mnemonic}", files.name)),
                        check.wave_width,
                    ));
                }
            }
        }
        let is_checked = |op: &str| {
            checked.contains(&(op, None))
                || wave_emu::WAVE_WIDTHS.iter().all(|&width| checked.contains(&(op, Some(width))))
        };
        let all = Op::ALL.iter().map(|op| op.mnemonic()).chain(wave_isa::tile::ROWS.iter().map(|row| row.mnemonic));
        assert_eq!(all.filter(|mnemonic| !is_checked(mnemonic)).collect::<Vec<_>>(), [""; 0]);
    }
}
