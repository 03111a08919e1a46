//! What differs between the languages.

use wave_ir::abi::Units;
use wave_ir::lower::{AtomicSupport, Presence, Target};
use wave_isa::{Array, AtomicOp, Capabilities, DType};

use crate::memory::is_whole_vectors;
use crate::{hip, metal, sycl};

/// A language, and the waves and matrix units that will run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dialect {
    language: Language,
    wave_width: u32,
    units: Option<Units>,
    has_f64: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Language {
    Hip,
    Metal,
    Sycl,
}

impl Dialect {
    /// Metal 3.2, for Apple silicon.
    pub const METAL: Self =
        Self { language: Language::Metal, wave_width: 32, units: Some(Units::Apple), has_f64: false };

    /// HIP, for an architecture such as `gfx942` or `gfx90a:xnack-`.
    pub fn hip(architecture: &str) -> Result<Self, String> {
        let wave_width = hip::wave_width(architecture)
            .ok_or_else(|| format!("'{architecture}' is not an AMD architecture from gfx900 on, such as gfx942"))?;
        Ok(Self { language: Language::Hip, wave_width, units: hip::matrix_units(architecture), has_f64: true })
    }

    /// SYCL 2020 with oneAPI's extensions, for sub-groups of this size.
    pub fn sycl(wave_width: u32) -> Result<Self, String> {
        match wave_width {
            8 | 16 | 32 => Ok(Self { language: Language::Sycl, wave_width, units: None, has_f64: true }),
            _ => Err(format!("the sub-group size must be 8, 16 or 32, not {wave_width}")),
        }
    }

    /// The same, for a device that must do `f64` in integers.
    pub fn without_f64(self) -> Self {
        Self { has_f64: false, ..self }
    }

    /// Lanes in a wave.
    pub fn wave_width(self) -> u32 {
        self.wave_width
    }

    /// The matrix units that its tile kernels can use.
    pub fn matrix_units(self) -> Option<Units> {
        self.units
    }

    /// The most that a device which runs it can have.
    pub fn capabilities(self) -> Capabilities {
        let narrow = if self.wave_width < 32 { Capabilities::WAVE_32 } else { Capabilities::empty() };
        let emulated = if self.has_f64 { Capabilities::empty() } else { Capabilities::F64 };
        self.syntax().capabilities - narrow - emulated
    }

    pub(crate) fn syntax(self) -> &'static Syntax {
        match self.language {
            Language::Hip => &hip::SYNTAX,
            Language::Metal => &metal::SYNTAX,
            Language::Sycl => &sycl::SYNTAX,
        }
    }
}

pub(crate) struct Syntax {
    pub name: &'static str,
    pub prelude: &'static str,
    /// What tile kernels add to it: `Words`, `Sums`, and an `mma_` function for each type of element.
    pub matrix_prelude: &'static str,
    pub capabilities: Capabilities,
    /// The most that a kernel's arguments may take.
    pub argument_bytes: usize,
    /// Variables with `x`, `y` and `z`: the thread's position, the workgroup's, its size, and the size of the grid.
    pub positions: [&'static str; 4],
    /// What goes before the element type of a pointer to device memory, and to shared memory.
    pub device: &'static str,
    pub shared: &'static str,
    /// The same for device memory in which a fence must make other workgroups' stores visible.
    pub fenced_device: &'static str,
    /// What goes before the element type of a constant table.
    pub table: &'static str,
    pub has_shared_float_add: bool,
    /// Whether what its compiler gets wrong goes through the prelude's `wave::opaque`: a value that passes from one of
    /// a loop's variables to another, and, in a kernel with barriers, whatever could negate a float.
    pub has_opaque: bool,
    /// Wraps a body that uses the `positions`, `arguments` and, if it has shared memory, `shared`.
    pub kernel: fn(&Parts) -> String,
}

/// A printed kernel, before its dialect wraps it.
pub(crate) struct Parts {
    pub entry: String,
    /// The name of the struct that it takes.
    pub arguments: String,
    /// The most threads that a workgroup will have.
    pub threads: u32,
    /// The number of `u64` in `shared`.
    pub shared_words: u64,
    /// The width of its waves, if it has an operation between lanes.
    pub wave_width: Option<u32>,
    /// What the body needs at file scope.
    pub declarations: String,
    pub body: String,
}

impl Target for Dialect {
    fn wave_width(&self) -> u32 {
        self.wave_width
    }

    fn needs_members(&self) -> bool {
        false
    }

    fn presence(&self) -> Presence {
        Presence::BarriersAndWaves
    }

    fn has_f64(&self) -> bool {
        self.has_f64
    }

    /// Shared arrays are aligned only to 8 bytes, but for some on HIP.
    fn has_vectors(&self, array: &Array) -> bool {
        array.is_argument() || self.language == Language::Hip && is_whole_vectors(array)
    }

    fn atomic(&self, array: &Array, op: AtomicOp) -> AtomicSupport {
        match (array.element, op) {
            (element, _) if element.size() < 4 => AtomicSupport::Missing,
            (DType::F32, AtomicOp::Add) if array.is_argument() || self.syntax().has_shared_float_add => {
                AtomicSupport::FlushesSubnormals
            }
            (DType::F64, AtomicOp::Add) | (_, AtomicOp::Exchange) => AtomicSupport::Native,
            (element, _) if element.is_float() => AtomicSupport::Missing,
            _ => AtomicSupport::Native,
        }
    }
}
