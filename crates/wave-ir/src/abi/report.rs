//! The buffer of 32-bit words through which translated kernels tell the host of faults and prints.
//!
//! A driver allocates [`WORDS`] words of device memory and zeroes the first [`CLEARED_WORDS`]. Once the device is
//! idle it reads the header; unless it [`is_quiet`], it reads [`used_words`] words, calls [`decode`], and zeroes the
//! same words again.
//!
//! Each host thread that launches has a fault record of its own, so that one's fault cannot hide another's.

use wave_isa::launch::{Cause, Fault, Filled, Thread};
use wave_isa::scalar::decode_integer;
use wave_isa::{Action, DType, Kernel, Space, limits, tile};

/// Not zero once a thread has claimed a fault record.
pub(crate) const FAULTED: usize = 0;
/// The words of print records that have been claimed.
pub(crate) const PRINTED: usize = 1;
/// The prints that did not fit.
pub(crate) const DROPPED: usize = 2;
/// The words that say whether there is anything to read.
pub const HEADER_WORDS: usize = 4;
/// The number of fault records.
pub const SLOTS: usize = 256;
/// For each fault record, a word that is not zero once a thread has claimed it.
pub const CLAIMS: usize = HEADER_WORDS;
/// The words that must start as zeros.
pub const CLEARED_WORDS: usize = CLAIMS + SLOTS;
/// Fault records: tag, instruction, workgroup position, thread position, workgroup size, then values.
pub const FAULTS: usize = CLEARED_WORDS;
/// The size of a fault record. That of a tile kernel has one more word before its values.
pub const FAULT_WORDS: usize = 12 + 2 * limits::MESSAGE_VALUES;
/// Print records: length, tag, instruction, then values. A length of 0 ends them early.
pub(crate) const PRINTS: usize = FAULTS + SLOTS * FAULT_WORDS;
pub(crate) const PRINT_WORDS: usize = 1 << 20;
/// The size of the buffer.
pub const WORDS: usize = PRINTS + PRINT_WORDS + 1;

/// The low bits of a tag, which name the kernel. Those above them choose the fault record.
pub const KERNEL_BITS: u32 = 24;

/// What a launch signs its reports with.
pub fn tag(kernel: u32, slot: u8) -> u32 {
    u32::from(slot) << KERNEL_BITS | kernel
}

fn kernel_of(tag: u32) -> u32 {
    tag % (1 << KERNEL_BITS)
}

/// Whether nothing was reported.
pub fn is_quiet(header: &[u32; HEADER_WORDS]) -> bool {
    *header == [0; HEADER_WORDS]
}

/// How much of the buffer holds reports.
pub fn used_words(header: &[u32; HEADER_WORDS]) -> usize {
    PRINTS + (header[PRINTED] as usize).min(PRINT_WORDS + 1)
}

/// What kernels reported, each with the number of its kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reports {
    /// The first fault of each slot that has one.
    pub faults: Vec<(u8, u32, Fault)>,
    /// The prints, in the order in which threads claimed their records.
    pub prints: Vec<(u32, Filled)>,
    /// The prints that did not fit.
    pub dropped: u32,
    /// Whether some record made no sense: an unchecked kernel may have written over the buffer.
    pub damaged: bool,
}

/// Reads the used part of the buffer. `kernel` finds a kernel by its number.
pub fn decode<'k>(words: &[u32], kernel: impl Fn(u32) -> Option<&'k Kernel>) -> Reports {
    let mut reports = Reports { damaged: words.len() < PRINTS, ..Reports::default() };
    if reports.damaged {
        return reports;
    }
    reports.dropped = words[DROPPED];
    for slot in (0..SLOTS).filter(|slot| words[CLAIMS + slot] != 0) {
        let record = &words[FAULTS + slot * FAULT_WORDS..][..FAULT_WORDS];
        let id = kernel_of(record[0]);
        match kernel(id).and_then(|kernel| fault(kernel, &record[1..])) {
            Some(fault) => reports.faults.push((slot as u8, id, fault)),
            None => reports.damaged = true,
        }
    }
    reports.damaged |= reports.faults.is_empty() && words[FAULTED] != 0;
    let mut rest = &words[PRINTS..];
    while let Some(&length) = rest.first().filter(|&&length| length != 0) {
        let print = match rest.get(1..length as usize) {
            Some(&[tag, at, ref values @ ..]) => {
                let id = kernel_of(tag);
                kernel(id).and_then(|kernel| Some((id, filled(kernel, at as usize, values)?)))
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
    let cause = match &kernel.tiles {
        Some(program) => tile_cause(kernel, &program.body.instructions().get(at)?.operation, &record[10..])?,
        None => cause(kernel, at, &record[10..])?,
    };
    Some(Fault { instruction: at, thread: Thread { workgroup, local, global }, cause })
}

fn cause(kernel: &Kernel, at: usize, values: &[u32]) -> Option<Cause> {
    let instruction = kernel.code.get(at)?;
    Some(match instruction.op.action() {
        Action::Check(dtype) => bad_index(instruction.fields[2], instruction.fields[3], dtype, values)?,
        Action::Assert => Cause::Assertion(filled(kernel, at, values)?),
        Action::FlatLoad(space, _) | Action::FlatStore(space, _) | Action::FlatAtomic(space, _) => {
            Cause::Address { space, address: values[0].into() }
        }
        Action::Tile(_) => Cause::Address { space: Space::Local, address: values[0].into() },
        _ => return None,
    })
}

fn bad_index(array: u8, axis: u8, dtype: DType, values: &[u32]) -> Option<Cause> {
    let mut words = values.iter().copied();
    let index = decode_integer(take(&mut words, dtype.size() == 8)?, dtype);
    Some(Cause::Index { array: array.into(), axis, index, extent: take(&mut words, dtype.size() == 8)? })
}

/// A word comes before the values: a `tile_check`'s type, or the instruction that failed in a `tile_assert`'s function.
fn tile_cause(kernel: &Kernel, operation: &tile::Operation, values: &[u32]) -> Option<Cause> {
    let (&detail, values) = values.split_first()?;
    match *operation {
        tile::Operation::Check { array, axis } => {
            bad_index(array, axis, *DType::ALL.get(detail as usize).filter(|dtype| dtype.is_integer())?, values)
        }
        tile::Operation::Assert(function) => {
            let before = || kernel.with_functions().take(1 + usize::from(function));
            let mut cause = cause(kernel.with_functions().nth(1 + usize::from(function))?, detail as usize, values)?;
            match &mut cause {
                Cause::Index { array, .. } => *array += before().map(|each| each.arrays.len()).sum::<usize>(),
                Cause::Assertion(filled) => filled.message += before().map(|each| each.messages.len()).sum::<usize>(),
                _ => return None,
            }
            Some(cause)
        }
        _ => None,
    }
}
