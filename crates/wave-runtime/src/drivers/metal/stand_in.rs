//! The tests' stand-in for a Metal GPU, `tests/backends/stand_in/metal.cpp`.

use std::ffi::{CString, c_char};

use libloading::Library;
use wave_isa::launch::Geometry;

use super::driver::{Compiled, Facts, Gpu, Mapped, Metal};
use crate::drivers::common::is_forced;
use crate::drivers::library::{function_table, loader_message, text};
use crate::registry::{Probed, Unavailable};
use crate::{Backend, Result, ensure};

function_table!(StandIn {
    new_buffer(u64, *mut u64, *mut u64) -> usize;
    release_buffer(usize);
    compile(*const c_char, *const c_char, *mut u32, *mut u8, usize) -> usize;
    use_buffer(usize, bool);
    dispatch(usize, *const u8, usize, *const [u32; 3], *const [u32; 3]);
    blit(usize, u64, usize, u64, u64);
    fill(usize, u64, u8, u64);
    commit();
    wait_until_completed() -> bool;
});

pub struct Buffer(usize, &'static StandIn);

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the buffer is live, and is released once.
        unsafe { (self.1.release_buffer)(self.0) };
    }
}

/// The library that `WAVE_METAL_STAND_IN` names, if `WAVE_BACKEND` asks for Metal.
pub fn probe() -> Option<Probed> {
    let path = std::env::var_os("WAVE_METAL_STAND_IN").filter(|_| is_forced(Backend::Metal))?;
    // SAFETY: the tests built this library, whose initialisers ask nothing of their caller.
    let library = unsafe { Library::new(path) }.map_err(|error| loader_message(&error));
    let bound = library.and_then(|library| StandIn::bind(library).map_err(|name| format!("the stand-in lacks {name}")));
    Some(bound.map(|stand_in| vec![Metal::open(&*Box::leak(Box::new(stand_in)), 0)]).map_err(Unavailable::Absent))
}

impl Gpu for &'static StandIn {
    type Buffer = Buffer;
    type Pipeline = usize;

    fn facts(&self) -> Facts {
        let (name, architecture) = ("Metal stand-in on the CPU".into(), "cpu".into());
        Facts {
            name,
            architecture,
            cores: 8,
            memory_bytes: 8 << 30,
            workgroup: [1024; 3],
            shared_bytes: 32 << 10,
            flushes_subnormals: false,
        }
    }

    fn new_buffer(&self, bytes: u64) -> Option<Mapped<Buffer>> {
        let (mut on_gpu, mut on_host) = (0, 0);
        // SAFETY: the pointers are to locals.
        let handle = unsafe { (self.new_buffer)(bytes, &mut on_gpu, &mut on_host) };
        (handle != 0).then(|| Mapped { buffer: Buffer(handle, self), on_gpu, on_host })
    }

    fn compile(&self, source: &str, entry: &str) -> Result<Compiled<usize>, String> {
        let [source, entry] = [source, entry].map(|text| CString::new(text).map_err(|error| error.to_string()));
        let (source, entry, mut workgroup_threads, mut log) = (source?, entry?, 0, vec![0; 8 << 10]);
        // SAFETY: the strings end in NUL, and the log has the length that is passed.
        match unsafe {
            (self.compile)(source.as_ptr(), entry.as_ptr(), &mut workgroup_threads, log.as_mut_ptr(), log.len())
        } {
            0 => Err(text(&log)),
            pipeline => Ok(Compiled { pipeline, wave_width: 32, workgroup_threads }),
        }
    }

    fn dispatch(
        &self,
        pipeline: &usize,
        arguments: &[u8],
        buffers: &[(&Buffer, bool)],
        geometry: &Geometry,
    ) -> Result<()> {
        // SAFETY: the handles are live, and the stand-in copies the rest.
        unsafe {
            buffers.iter().for_each(|&(buffer, writes)| (self.use_buffer)(buffer.0, writes));
            (self.dispatch)(*pipeline, arguments.as_ptr(), arguments.len(), &geometry.grid, &geometry.workgroup);
        }
        Ok(())
    }

    fn blit(&self, to: (&Buffer, u64), from: (&Buffer, u64), bytes: u64) -> Result<()> {
        // SAFETY: the driver found both ranges in these buffers.
        unsafe { (self.blit)(to.0.0, to.1, from.0.0, from.1, bytes) };
        Ok(())
    }

    fn fill(&self, to: (&Buffer, u64), byte: u8, bytes: u64) -> Result<()> {
        // SAFETY: the driver found the range in this buffer.
        unsafe { (self.fill)(to.0.0, to.1, byte, bytes) };
        Ok(())
    }

    fn commit(&self) {
        // SAFETY: the function takes no pointer.
        unsafe { (self.commit)() };
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the function takes no pointer.
        let succeeded = unsafe { (self.wait_until_completed)() };
        ensure!(succeeded, Device, "Metal failed: a command buffer was killed");
        Ok(())
    }
}
