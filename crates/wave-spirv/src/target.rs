//! What a Vulkan device promises, beyond what WAVE asks of every one.

use wave_ir::abi::Layout;
use wave_ir::lower::{self, AtomicSupport, Presence};
use wave_isa::{Action, Array, AtomicOp, DType, Op, ReduceOp, Special, Storage, ValidKernel, limits};

use crate::Header;

/// The execution modes that may be asked for, for one width of float.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatModes {
    /// `SignedZeroInfNanPreserve`.
    pub special_values: bool,
    /// `DenormPreserve`.
    pub subnormals: bool,
    /// `RoundingModeRTE`.
    pub nearest_even: bool,
}

/// Which instruction multiplies and adds with one rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fusion {
    /// None of them.
    Missing,
    /// GLSL's `Fma`, although Vulkan does not promise it.
    Observed,
    /// That of `VK_KHR_shader_fma`.
    Promised,
}

/// A device. Every one has Vulkan 1.3, integers and storage of 8, 16 and 64 bits, and subgroup ballots, shuffles and
/// arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The subgroup size: 8, 16, 32 or 64.
    pub wave_width: u32,
    /// Bytes of push constants.
    pub push_bytes: u32,
    /// Bytes of shared memory in a workgroup.
    pub shared_bytes: u64,
    /// The modes for 16, 32 and 64 bits.
    pub float_modes: [FloatModes; 3],
    /// Whether it has `f64`. If not, that is done in integers.
    pub has_f64: bool,
    /// Its `fma`, on `f32` and on `f64`.
    pub fma: [Fusion; 2],
    /// Whether conversions to and from `f16` exist and are exact.
    pub converts_f16: bool,
    /// Whether buffers take atomic additions of `f32` and of `f64`.
    pub adds_floats: [bool; 2],
    /// Whether it has `VK_KHR_shader_maximal_reconvergence`.
    pub reconverges: bool,
    /// Whether it may load from an address that all lanes share although none of them is active, as lavapipe does.
    /// That would undo a bounds check.
    pub loads_when_idle: bool,
    /// How deep branches and loops may nest, if it silently ignores deeper ones, as lavapipe does.
    pub nesting: Option<u32>,
    /// Whether it fuses some pairs of integer instructions wrongly, as NVIDIA's compiler does.
    pub misfuses_integers: bool,
    /// Whether constant arrays are read from [`Program::tables`](crate::Program::tables), and not kept in the module.
    pub tables_in_memory: bool,
}

impl Target {
    /// Assumes nothing of a device but its subgroup size, and that it has `f64` and enough shared memory.
    pub fn portable(wave_width: u32) -> Self {
        let modes = FloatModes { special_values: true, ..FloatModes::default() };
        Self {
            wave_width,
            push_bytes: 128,
            shared_bytes: 2 * limits::SHARED_BYTES,
            float_modes: [FloatModes::default(), modes, modes],
            has_f64: true,
            fma: [Fusion::Missing; 2],
            converts_f16: false,
            adds_floats: [false; 2],
            reconverges: false,
            loads_when_idle: false,
            nesting: None,
            misfuses_integers: true,
            tables_in_memory: false,
        }
    }

    /// Whether a kernel's arguments follow the [`Header`] in its push constants. If not, their address does.
    pub fn pushes(&self, layout: &Layout) -> bool {
        Header::BYTES + layout.size() <= self.push_bytes as usize
    }

    pub(crate) fn admit(&self, kernel: &ValidKernel) -> Result<(), String> {
        let width = self.wave_width;
        if ![8, 16, 32, 64].contains(&width) {
            return Err(format!("the wave width must be 8, 16, 32 or 64, not {width}"));
        }
        if width < 32 && kernel.summary().capabilities.contains(wave_isa::Capabilities::WAVE_32) {
            return Err(format!("it needs the capability wave_32, and the wave width is {width}"));
        }
        Ok(())
    }
}

/// A target, for one kernel.
pub(crate) struct Lowering<'a> {
    target: &'a Target,
    /// Whether it matters which lane a thread is.
    pub uses_lanes: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(target: &'a Target, kernel: &ValidKernel) -> Self {
        let uses_lanes = kernel.code.iter().any(|instruction| match instruction.op.action() {
            Action::ReadSpecial => instruction.fields[1] == Special::LaneId as u8,
            Action::WaveBarrier => true,
            _ => instruction.op.info().category == wave_isa::Category::Wave,
        });
        Self { target, uses_lanes: uses_lanes || kernel.tiles.is_some() }
    }
}

impl lower::Target for Lowering<'_> {
    fn wave_width(&self) -> u32 {
        self.target.wave_width
    }

    fn needs_members(&self) -> bool {
        false
    }

    /// Without maximal reconvergence, lanes are promised to meet again only where the whole workgroup does.
    fn presence(&self) -> Presence {
        if self.target.reconverges { Presence::Barriers } else { Presence::WholeWorkgroup }
    }

    /// Mesa's compilers do not, and the others do not promise to.
    fn unrolls_loops(&self) -> bool {
        false
    }

    fn lacks(&self, op: Op) -> bool {
        use Op::*;
        match op {
            Fma | Dma => self.target.fma[usize::from(op == Dma)] == Fusion::Missing,
            CvtF32F16 | CvtF16F32 => !self.target.converts_f16,
            // Only estimates.
            Fdiv | Ddiv | Fsqrt | Dsqrt => true,
            // Undefined for two zeros, a negative operand, or one out of range.
            Fmin | Dmin | Fmax | Dmax | Imod => true,
            CvtI32F32 | CvtI64F32 | CvtI32F64 | CvtI64F64 | CvtU32F32 | CvtU64F32 | CvtU32F64 | CvtU64F64 => true,
            // Lavapipe's are wrong on a CPU without AVX-512.
            Dfloor | Dceil | Dround | Dtrunc => true,
            // NVIDIA's are wrong for some negative operands.
            Ldiv | Lmod => true,
            // Drivers form it from exponentials, which overflow.
            FastTanh => true,
            // NVIDIA's division is several times slower than its inverse square root.
            FastDiv => true,
            _ => matches!(op, FcmpOrd | DcmpOrd | LmulHi | Lclz | Lbitcount),
        }
    }

    fn has_f64(&self) -> bool {
        self.target.has_f64
    }

    /// Mesa's compilers do, whatever the module asks.
    fn inlines_routines(&self) -> bool {
        true
    }

    fn has_vectors(&self, array: &Array) -> bool {
        array.is_argument() || matches!(array.storage, Storage::Shared { .. })
    }

    fn aliases_shared_arrays(&self) -> bool {
        false
    }

    /// Only full subgroups have a promised numbering.
    fn pads_waves(&self) -> bool {
        self.uses_lanes
    }

    fn has_reduction(&self, _op: ReduceOp, dtype: DType) -> bool {
        self.target.reconverges && matches!(dtype, DType::I32 | DType::U32)
    }

    fn atomic(&self, array: &Array, op: AtomicOp) -> AtomicSupport {
        let [adds_f32, adds_f64] = self.target.adds_floats.map(|adds| adds && array.is_argument());
        match (array.element, op) {
            (element, _) if element.size() < 4 => AtomicSupport::Missing,
            (DType::F32, AtomicOp::Add) if adds_f32 => AtomicSupport::FlushesSubnormals,
            (DType::F64, AtomicOp::Add) if adds_f64 => AtomicSupport::Native,
            (element, AtomicOp::Add | AtomicOp::Min | AtomicOp::Max) if element.is_float() => AtomicSupport::Missing,
            _ => AtomicSupport::Native,
        }
    }
}
