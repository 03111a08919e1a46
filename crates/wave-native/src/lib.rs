//! Translates a kernel to the CPU's own vector instructions, and runs it.
//!
//! One pass through the code runs a *gang* of up to 64 threads, each in a lane of some vector registers. What all of
//! them agree on, or count through evenly, stays in scalar registers. The code calls nothing: when it needs the host,
//! for a print, a fault or a look at the clock, it returns with a request, and is later resumed.
//!
//! [`translate`] is a pure function from a kernel to bytes. A [`Program`] maps those bytes and launches them, with the
//! interpreter's options and errors.

mod abi;
mod allocate;
mod arm;
mod bounds;
mod gangs;
mod isa;
mod machine;
mod run;
mod select;
mod shape;
mod simd;
mod tidy;
mod x86;

use wave_ir::abi::Variant;
use wave_ir::lower::{AtomicSupport, Target, expand, lift_narrowed, merge_views, specialise};
use wave_ir::passes::{optimise, promote_all};
use wave_ir::{Block, Function, TranslateError};
use wave_isa::{Array, AtomicOp, Binary, Kernel, Module, Op, ValidKernel, Version};

use abi::{Gangs, Interface};
use allocate::Allocation;
pub use isa::Isa;
use machine::Listing;
pub use run::{Program, availability};

/// The most instructions, with the values that branches pass on, so that offsets in a frame fit in 32 bits.
const MOST_INSTRUCTIONS: usize = 200_000;
/// Below so many instructions, translating takes no time to speak of.
const SHORT: usize = 500;
/// A gang is doubled if that leaves each thread no more than this share of its instructions.
const WORTHWHILE: f32 = 0.88;
/// As far as a branch reaches on AArch64.
const MOST_BYTES: usize = 1 << 27;

/// The machine code of a kernel.
pub struct Translation {
    /// Constants, and then instructions.
    bytes: Vec<u8>,
    /// Where a gang starts, and where the host calls.
    start: usize,
    entry: usize,
    interface: Interface,
}

/// The code for one width of gang, before it is encoded.
struct Draft {
    code: Listing,
    allocation: Allocation,
    interface: Interface,
}

impl Draft {
    fn new(function: &Function, variant: &Variant, isa: Isa, gangs: Gangs) -> Result<Self, &'static str> {
        let isa = if isa == Isa::Avx512 && gangs.lanes < isa.lanes() { Isa::Avx2 } else { isa };
        let (mut code, interface) = select::select(function, variant, isa, gangs)?;
        tidy::tidy(&mut code);
        let allocation = allocate::allocate(&mut code, interface.frame_bytes);
        Ok(Self { code, allocation, interface })
    }

    fn cost_per_thread(&self) -> f32 {
        self.allocation.cost / self.interface.gangs.lanes as f32
    }
}

struct Cpu {
    wave_width: u32,
}

impl Target for Cpu {
    fn wave_width(&self) -> u32 {
        self.wave_width
    }

    fn needs_members(&self) -> bool {
        false
    }

    fn has_global_ids(&self) -> bool {
        true
    }

    fn reduces_divisions(&self) -> bool {
        false
    }

    fn atomic(&self, array: &Array, _: AtomicOp) -> AtomicSupport {
        if array.element.size() < 4 { AtomicSupport::Missing } else { AtomicSupport::Native }
    }
}

/// Translates a thread-level kernel for the launches of a variant, which must state their workgroup size.
pub fn translate(
    kernel: &ValidKernel,
    isa: Isa,
    wave_width: u32,
    variant: &Variant,
) -> Result<Translation, TranslateError> {
    let refuse = |cause: &str| TranslateError::new(kernel, cause);
    let workgroup = variant.workgroup.ok_or_else(|| refuse("its workgroup size is not known"))?;
    if !wave_emu::WAVE_WIDTHS.contains(&wave_width) {
        return Err(refuse("the wave width must be 8, 16, 32 or 64"));
    }
    let exact = with_exact_functions(kernel);
    let kernel = exact.as_ref().map_or(kernel, |binary| &binary.kernels()[0]);
    wave_ir::with_deep_stack(|| {
        // The threads outside a launch are left out of their gangs.
        let (target, variant) = (Cpu { wave_width }, Variant { ragged: [false; 3], coarsening: None, ..*variant });
        let function = optimise(&specialise(&lift_narrowed(kernel, &variant.magnitudes)?, &target, &variant), 2);
        let function = optimise(&merge_views(expand(&promote_all(function), &target), &target), 1);
        let mut length = 0;
        function.walk(Block::ENTRY, &mut |_, data| length += data.insts.len() + data.exit.values().len());
        if length > MOST_INSTRUCTIONS {
            return Err(refuse("it is too long"));
        }
        let choices = gangs::choose(kernel, &function, &variant, isa, wave_width, workgroup);
        if kernel.summary().prints && choices[0].count() > 1 {
            return Err(refuse("it prints, and only a workgroup in lockstep does so in order"));
        }
        let mut best = Draft::new(&function, &variant, isa, choices[0]).map_err(refuse)?;
        for &gangs in choices[1..].iter().take_while(|_| length < SHORT) {
            match Draft::new(&function, &variant, isa, gangs) {
                Ok(wider) if wider.cost_per_thread() < WORTHWHILE * best.cost_per_thread() => best = wider,
                _ => break,
            }
        }
        let Draft { code, allocation, mut interface } = best;
        let isa = interface.isa;
        interface.frame_bytes = allocation.frame_bytes;
        let (bytes, entry) = isa.emit(&code, &allocation);
        if bytes.len() > MOST_BYTES {
            return Err(refuse("it is too long"));
        }
        Ok(Translation { bytes, start: code.pool.len() * isa.vector_bytes(), entry, interface })
    })
}

/// On the CPU these `fast_*` instructions are the exact ones, which lifting spells out.
fn with_exact_functions(kernel: &ValidKernel) -> Option<Binary> {
    const PAIRS: [(Op, Op); 4] =
        [(Op::FastSin, Op::Fsin), (Op::FastCos, Op::Fcos), (Op::FastExp2, Op::Fexp2), (Op::FastLog2, Op::Flog2)];
    let exact = |op: Op| PAIRS.iter().find(|pair| pair.0 == op).map(|pair| pair.1);
    kernel.code.iter().find_map(|instruction| exact(instruction.op))?;
    let mut copy = Kernel::clone(kernel);
    copy.code.iter_mut().for_each(|instruction| instruction.op = exact(instruction.op).unwrap_or(instruction.op));
    Binary::from_module(&Module { version: Version::V2, kernels: vec![copy] }).ok()
}
