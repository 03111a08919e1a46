//! Memory that holds code. It is writable until it is filled, and from then on only executable.

use std::sync::OnceLock;

use memmap2::{Mmap, MmapMut};

use crate::Isa;

/// The best instructions that native code can use here, or why it cannot run.
pub fn availability() -> Result<Isa, &'static str> {
    static FOUND: OnceLock<Result<Isa, String>> = OnceLock::new();
    let probe = || {
        let isa = Isa::ALL.into_iter().find(|isa| isa.is_present());
        let isa = isa.ok_or("native code needs x86-64 with AVX2, or AArch64 with LSE")?;
        Executable::new(&[0], 0).map(|_| isa)
    };
    FOUND.get_or_init(probe).as_ref().copied().map_err(String::as_str)
}

pub(super) struct Executable {
    mapping: Mmap,
    entry: usize,
}

impl Executable {
    pub fn new(code: &[u8], entry: usize) -> Result<Self, String> {
        let filled = MmapMut::map_anon(code.len()).and_then(|mut mapping| {
            mapping.copy_from_slice(code);
            mapping.make_exec()
        });
        let mapping = filled.map_err(|error| format!("the system gives no executable memory: {error}"))?;
        // SAFETY: the range is mapped.
        match unsafe { clear_cache::clear_cache(mapping.as_ptr_range().start, mapping.as_ptr_range().end) } {
            true => Ok(Self { mapping, entry }),
            false => Err("the instruction cache cannot be cleared".to_owned()),
        }
    }

    pub fn address(&self) -> u64 {
        self.mapping.as_ptr().expose_provenance() as u64
    }

    /// Runs the code until its next request.
    ///
    /// # Safety
    /// The context and the frame must be as the code's [interface](crate::abi) describes.
    #[inline(always)]
    pub unsafe fn call(&self, context: *mut u64, frame: u64) -> usize {
        let entry = self.mapping.as_ptr().wrapping_add(self.entry);
        cfg_select! {
            target_arch = "x86_64" => {
                type Entry = unsafe extern "sysv64" fn(*mut u64, u64) -> usize;
                // SAFETY: the translator wrote a function of this type there.
                unsafe { std::mem::transmute::<*const u8, Entry>(entry)(context, frame) }
            }
            target_arch = "aarch64" => {
                let request;
                // SAFETY: the translator wrote such a function there. These clobbers include every vector register.
                unsafe {
                    std::arch::asm!("blr {}", in(reg) entry, inout("x0") context => request, in("x1") frame, clobber_abi("C"));
                }
                request
            }
            _ => { unreachable!("no program is made on this architecture, to run {entry:?} on {context:?} and {frame:?}") }
        }
    }
}
