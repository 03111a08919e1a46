//! A target whose every property a test chooses.

use wave_ir::lower::{AtomicSupport, Presence, Target};
use wave_isa::{Array, AtomicOp, Op};

pub struct Model {
    pub wave_width: u32,
    /// With [`Presence::Any`] its lanes are scheduled apart, so its wave operations need their members.
    pub presence: Presence,
    pub has_vectors: bool,
    pub reduces_divisions: bool,
    pub aliases_shared_arrays: bool,
    pub atomics: AtomicSupport,
    /// The composite instructions that it has.
    pub instructions: Vec<Op>,
}

impl Model {
    pub fn new(wave_width: u32, presence: Presence) -> Self {
        Self {
            wave_width,
            presence,
            has_vectors: false,
            reduces_divisions: true,
            aliases_shared_arrays: true,
            atomics: AtomicSupport::Native,
            instructions: Vec::new(),
        }
    }
}

impl Target for Model {
    fn reduces_divisions(&self) -> bool {
        self.reduces_divisions
    }

    fn wave_width(&self) -> u32 {
        self.wave_width
    }

    fn needs_members(&self) -> bool {
        self.presence == Presence::Any
    }

    fn presence(&self) -> Presence {
        self.presence
    }

    fn unrolls_loops(&self) -> bool {
        false
    }

    fn has(&self, op: Op) -> bool {
        self.instructions.contains(&op)
    }

    fn has_vectors(&self, _: &Array) -> bool {
        self.has_vectors
    }

    fn aliases_shared_arrays(&self) -> bool {
        self.aliases_shared_arrays
    }

    fn atomic(&self, _: &Array, _: AtomicOp) -> AtomicSupport {
        self.atomics
    }
}
