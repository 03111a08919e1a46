//! The buffer of 32-bit words through which translated kernels tell the host of faults and prints.
//!
//! A driver allocates [`WORDS`] words of device memory and zeroes the first [`HEADER_WORDS`]. Once the device is
//! idle it reads that header; unless it [`is_quiet`], it reads [`used_words`] words, calls [`decode`], and zeroes the
//! header again.

use wave_isa::launch::{Cause, Fault, Filled, Thread};
use wave_isa::scalar::decode_integer;
use wave_isa::{Action, Kernel, Space};

/// Not zero once a thread has claimed the fault record.
pub(crate) const FAULTED: usize = 0;
/// The words of print records that have been claimed.
pub(crate) const PRINTED: usize = 1;
/// The prints that did not fit.
pub(crate) const DROPPED: usize = 2;
/// The words that say whether there is anything to read.
pub const HEADER_WORDS: usize = 4;
/// The fault record: tag, instruction, workgroup position, thread position, workgroup size, then values.
pub(crate) const FAULT: usize = HEADER_WORDS;
/// Print records: length, tag, instruction, then values. A length of 0 ends them early.
pub(crate) const PRINTS: usize = 128;
pub(crate) const PRINT_WORDS: usize = 1 << 20;
/// The size of the buffer.
pub const WORDS: usize = PRINTS + PRINT_WORDS + 1;

/// Whether nothing was reported.
pub fn is_quiet(header: &[u32; HEADER_WORDS]) -> bool {
    *header == [0; HEADER_WORDS]
}

/// How much of the buffer holds reports.
pub fn used_words(header: &[u32; HEADER_WORDS]) -> usize {
    PRINTS + (header[PRINTED] as usize).min(PRINT_WORDS + 1)
}

/// What kernels reported, each with the tag that its launch was given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reports {
    /// The first fault.
    pub fault: Option<(u32, Fault)>,
    /// The prints, in the order in which threads claimed their records.
    pub prints: Vec<(u32, Filled)>,
    /// The prints that did not fit.
    pub dropped: u32,
    /// Whether some record made no sense: an unchecked kernel may have written over the buffer.
    pub damaged: bool,
}

/// Reads the used part of the buffer. `kernel` finds a kernel by its tag.
pub fn decode<'k>(words: &[u32], kernel: impl Fn(u32) -> Option<&'k Kernel>) -> Reports {
    let mut reports = Reports { damaged: words.len() < PRINTS, ..Reports::default() };
    if reports.damaged {
        return reports;
    }
    reports.dropped = words[DROPPED];
    if words[FAULTED] != 0 {
        let tag = words[FAULT];
        reports.fault = kernel(tag).and_then(|kernel| Some((tag, fault(kernel, &words[FAULT + 1..PRINTS])?)));
        reports.damaged |= reports.fault.is_none();
    }
    let mut rest = &words[PRINTS..];
    while let Some(&length) = rest.first().filter(|&&length| length != 0) {
        let print = match rest.get(1..length as usize) {
            Some(&[tag, at, ref values @ ..]) => {
                kernel(tag).and_then(|kernel| Some((tag, filled(kernel, at as usize, values)?)))
            }
            _ => None,
        };
        let Some(print) = print else {
            reports.damaged = true;
            break;
        };
        reports.prints.push(print);
        rest = &rest[length as usize..];
    }
    reports
}

fn take(words: &mut impl Iterator<Item = u32>, wide: bool) -> Option<u64> {
    let low = u64::from(words.next()?);
    Some(if wide { low | u64::from(words.next()?) << 32 } else { low })
}

fn filled(kernel: &Kernel, instruction: usize, words: &[u32]) -> Option<Filled> {
    let (message, mut words) = (kernel.code.get(instruction)?.immediate as usize, words.iter().copied());
    let values = kernel.messages.get(message)?.values().map(|dtype| take(&mut words, dtype.register().is_wide()));
    Some(Filled { message, values: values.collect::<Option<_>>()? })
}

fn fault(kernel: &Kernel, record: &[u32]) -> Option<Fault> {
    let at = record[0] as usize;
    let [workgroup, local, size] = [1, 4, 7].map(|start| [0, 1, 2].map(|axis| record[start + axis]));
    let global = [0, 1, 2].map(|axis| u64::from(workgroup[axis]) * u64::from(size[axis]) + u64::from(local[axis]));
    let (instruction, values) = (kernel.code.get(at)?, &record[10..]);
    let mut words = values.iter().copied();
    let cause = match instruction.op.action() {
        Action::Check(dtype) => Cause::Index {
            array: instruction.fields[2].into(),
            axis: instruction.fields[3],
            index: decode_integer(take(&mut words, dtype.size() == 8)?, dtype),
            extent: take(&mut words, dtype.size() == 8)?,
        },
        Action::Assert => Cause::Assertion(filled(kernel, at, values)?),
        Action::FlatLoad(space, _) | Action::FlatStore(space, _) | Action::FlatAtomic(space, _) => {
            Cause::Address { space, address: values[0].into() }
        }
        Action::Tile(_) => Cause::Address { space: Space::Local, address: values[0].into() },
        _ => return None,
    };
    Some(Fault { instruction: at, thread: Thread { workgroup, local, global }, cause })
}
