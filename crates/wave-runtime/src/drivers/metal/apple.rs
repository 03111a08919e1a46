//! The calls to the Metal framework.

use std::ffi::{c_char, c_void};
use std::ptr::{NonNull, null};
use std::sync::Mutex;

use objc2::available;
use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::{AnyObject, ProtocolObject};
use objc2_foundation::{NSError, NSNumber, NSRange, NSString};
use objc2_metal::{
    MTLBlitCommandEncoder, MTLBuffer, MTLCommandBuffer, MTLCommandBufferStatus, MTLCommandEncoder, MTLCommandQueue,
    MTLCompileOptions, MTLComputeCommandEncoder, MTLComputePipelineState, MTLCopyAllDevices, MTLDevice, MTLGPUFamily,
    MTLLanguageVersion, MTLLibrary, MTLMathFloatingPointFunctions, MTLMathMode, MTLResourceOptions, MTLResourceUsage,
    MTLSize,
};
use wave_isa::launch::Geometry;

use super::driver::{Compiled, Facts, Gpu, Mapped, Metal};
use crate::registry::{Probed, Unavailable};
use crate::{Error, Result, lock};

type Object<Protocol> = Retained<ProtocolObject<Protocol>>;

struct Buffer(Object<dyn MTLBuffer>);

// SAFETY: once a buffer is made, it is only named in commands and released, which any thread may do.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

struct Committed(Object<dyn MTLCommandBuffer>);

// SAFETY: only the encoding of a command buffer is tied to one thread at a time, and this one is committed.
unsafe impl Send for Committed {}

impl Committed {
    fn finish(self) -> Result<()> {
        self.0.waitUntilCompleted();
        self.0.error().map_or(Ok(()), |error| Err(Error::Device(format!("Metal failed: {}", describe(error)))))
    }
}

/// A command buffer that is being encoded.
struct Open {
    commands: Object<dyn MTLCommandBuffer>,
    /// The encoder of its latest commands, if they are launches. It is serial, so each sees the writes of the last.
    launches: Option<Object<dyn MTLComputeCommandEncoder>>,
}

// SAFETY: any thread may encode, if only one does at a time.
unsafe impl Send for Open {}

impl Open {
    fn end_launches(&mut self) {
        if let Some(encoder) = self.launches.take() {
            encoder.endEncoding();
        }
    }
}

struct Apple {
    device: Object<dyn MTLDevice>,
    queue: Object<dyn MTLCommandQueue>,
    open: Mutex<Option<Open>>,
    /// The command buffers that are not yet known to have succeeded, oldest first.
    pending: Mutex<Vec<Committed>>,
}

pub(crate) fn probe() -> Probed {
    if !available!(macos = 15.0) {
        return Err(Unavailable::Refused("WAVE needs Metal 3.2, which came with macOS 15".into()));
    }
    let open = |device: Object<dyn MTLDevice>| {
        Some(Apple { queue: device.newCommandQueue()?, device, open: Mutex::default(), pending: Mutex::default() })
    };
    let found: Vec<_> = autoreleasepool(|_| {
        // Apple7 is the M1. Other makers' GPUs have other wave widths, and memory of their own.
        let devices =
            MTLCopyAllDevices().to_vec().into_iter().filter(|device| device.supportsFamily(MTLGPUFamily::Apple7));
        devices.filter_map(open).enumerate().map(|(index, gpu)| Metal::open(gpu, index)).collect()
    });
    if found.is_empty() {
        Err(Unavailable::Refused("this Mac's GPU is not Apple's own, of the M1's family or later".into()))
    } else {
        Ok(found)
    }
}

/// Metal does not tell, but the I/O registry does. A Mac has one Apple GPU.
fn cores() -> Option<u32> {
    #[link(name = "IOKit", kind = "framework")]
    unsafe extern "C" {
        fn IOServiceMatching(class: *const c_char) -> *mut c_void;
        fn IOServiceGetMatchingService(main_port: u32, matching: *mut c_void) -> u32;
        fn IORegistryEntryCreateCFProperty(
            entry: u32,
            key: &NSString,
            allocator: *const c_void,
            options: u32,
        ) -> *mut AnyObject;
        fn IOObjectRelease(object: u32) -> i32;
    }
    // SAFETY: the search consumes the dictionary, a missing service has no properties, and the property is ours to
    // release. Core Foundation's strings and numbers are Foundation's.
    let property = unsafe {
        let service = IOServiceGetMatchingService(0, IOServiceMatching(c"AGXAccelerator".as_ptr()));
        let property = IORegistryEntryCreateCFProperty(service, &NSString::from_str("gpu-core-count"), null(), 0);
        IOObjectRelease(service);
        Retained::from_raw(property)
    };
    Some(property?.downcast::<NSNumber>().ok()?.as_u32()).filter(|&cores| cores > 0)
}

fn describe(error: Retained<NSError>) -> String {
    error.localizedDescription().to_string()
}

fn size(axes: [u32; 3]) -> MTLSize {
    let [width, height, depth] = axes.map(|extent| extent as usize);
    MTLSize { width, height, depth }
}

impl Apple {
    fn encode(&self, encode: impl FnOnce(&mut Open) -> Option<()>) -> Result<()> {
        let encoded = autoreleasepool(|_| {
            let mut open = lock(&self.open);
            if open.is_none() {
                *open = Some(Open { commands: self.queue.commandBuffer()?, launches: None });
            }
            encode(open.as_mut()?)
        });
        encoded.ok_or_else(|| Error::Device("Metal cannot encode a command".into()))
    }

    fn encode_blit(&self, encode: impl FnOnce(&ProtocolObject<dyn MTLBlitCommandEncoder>)) -> Result<()> {
        self.encode(|open| {
            open.end_launches();
            let encoder = open.commands.blitCommandEncoder()?;
            encode(&encoder);
            encoder.endEncoding();
            Some(())
        })
    }
}

impl Gpu for Apple {
    type Buffer = Buffer;
    type Pipeline = Object<dyn MTLComputePipelineState>;

    fn facts(&self) -> Facts {
        let threads = self.device.maxThreadsPerThreadgroup();
        Facts {
            name: self.device.name().to_string(),
            architecture: self.device.architecture().name().to_string(),
            cores: cores().unwrap_or(1),
            memory_bytes: self.device.recommendedMaxWorkingSetSize(),
            workgroup: [threads.width, threads.height, threads.depth].map(|extent| extent as u32),
            shared_bytes: self.device.maxThreadgroupMemoryLength() as u64,
            // The language allows it, and Apple's GPUs do.
            flushes_subnormals: true,
        }
    }

    fn new_buffer(&self, bytes: u64) -> Option<Mapped<Buffer>> {
        let bytes = usize::try_from(bytes).ok().filter(|&bytes| bytes <= self.device.maxBufferLength())?;
        autoreleasepool(|_| {
            let options = MTLResourceOptions::StorageModeShared | MTLResourceOptions::HazardTrackingModeTracked;
            let buffer = self.device.newBufferWithLength_options(bytes, options)?;
            let (on_gpu, on_host) = (buffer.gpuAddress(), buffer.contents().as_ptr().expose_provenance() as u64);
            Some(Mapped { buffer: Buffer(buffer), on_gpu, on_host })
        })
    }

    fn compile(&self, source: &str, entry: &str) -> Result<Compiled<Self::Pipeline>, String> {
        autoreleasepool(|_| {
            let options = MTLCompileOptions::new();
            options.setLanguageVersion(MTLLanguageVersion::Version3_2);
            options.setMathMode(MTLMathMode::Safe);
            options.setMathFloatingPointFunctions(MTLMathFloatingPointFunctions::Precise);
            let source = NSString::from_str(source);
            let library = self.device.newLibraryWithSource_options_error(&source, Some(&options)).map_err(describe)?;
            let function =
                library.newFunctionWithName(&NSString::from_str(entry)).ok_or("its library has no such entry")?;
            let pipeline = self.device.newComputePipelineStateWithFunction_error(&function).map_err(describe)?;
            let [wave_width, workgroup_threads] =
                [pipeline.threadExecutionWidth(), pipeline.maxTotalThreadsPerThreadgroup()].map(|count| count as u32);
            Ok(Compiled { pipeline, wave_width, workgroup_threads })
        })
    }

    fn dispatch(
        &self,
        pipeline: &Self::Pipeline,
        arguments: &[u8],
        buffers: &[(&Buffer, bool)],
        geometry: &Geometry,
    ) -> Result<()> {
        self.encode(|open| {
            if open.launches.is_none() {
                open.launches = open.commands.computeCommandEncoder();
            }
            let encoder = open.launches.as_ref()?;
            encoder.setComputePipelineState(pipeline);
            // SAFETY: the bytes are the struct that the entry takes, at most 4 KiB, and Metal copies them.
            unsafe { encoder.setBytes_length_atIndex(NonNull::from(arguments).cast(), arguments.len(), 0) };
            for &(buffer, writes) in buffers {
                let written = if writes { MTLResourceUsage::Write } else { MTLResourceUsage::empty() };
                encoder.useResource_usage(ProtocolObject::from_ref(&*buffer.0), MTLResourceUsage::Read | written);
            }
            encoder.dispatchThreadgroups_threadsPerThreadgroup(size(geometry.grid), size(geometry.workgroup));
            Some(())
        })
    }

    fn blit(&self, (to, to_offset): (&Buffer, u64), (from, from_offset): (&Buffer, u64), bytes: u64) -> Result<()> {
        self.encode_blit(|encoder| {
            // SAFETY: the driver found both ranges in these buffers, which the command buffer retains.
            unsafe {
                encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size(
                    &from.0,
                    from_offset as usize,
                    &to.0,
                    to_offset as usize,
                    bytes as usize,
                );
            }
        })
    }

    fn fill(&self, (to, offset): (&Buffer, u64), byte: u8, bytes: u64) -> Result<()> {
        let range = NSRange::new(offset as usize, bytes as usize);
        self.encode_blit(|encoder| encoder.fillBuffer_range_value(&to.0, range, byte))
    }

    fn commit(&self) {
        autoreleasepool(|_| {
            let Some(mut open) = lock(&self.open).take() else { return };
            open.end_launches();
            open.commands.commit();
            let mut pending = lock(&self.pending);
            // One that failed stays, for `wait` to report.
            pending.retain(|commands| commands.0.status() != MTLCommandBufferStatus::Completed);
            pending.push(Committed(open.commands));
        });
    }

    fn wait(&self) -> Result<()> {
        // Every one is waited for, even after a failure.
        let outcomes: Vec<_> = autoreleasepool(|_| lock(&self.pending).drain(..).map(Committed::finish).collect());
        outcomes.into_iter().collect()
    }
}
