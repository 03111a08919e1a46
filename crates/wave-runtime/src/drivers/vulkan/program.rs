//! From a kernel to SPIR-V that the disk cache keeps, to a pipeline that can be launched.

use std::sync::Arc;

use ash::vk;
use smallvec::{SmallVec, smallvec};
use wave_ir::abi::{Layout, Variant};
use wave_isa::ValidKernel;
use wave_spirv::{Header, Target};
use zerocopy::IntoBytes;

use super::instance::{self, Called};
use super::timeline::{Stage, Ticket};
use super::{Gpu, process};
use crate::cache::Cache;
use crate::driver::{Call, Program, Queue, Source};
use crate::drivers::batching::Work;
use crate::drivers::common::cannot_load;
use crate::{Error, Result, lock};

fn encode(shader: &wave_spirv::Program) -> Vec<u8> {
    let head = [shader.uses_lanes.into(), shader.words.len() as u32];
    [head.as_bytes(), shader.words.as_bytes(), &shader.tables].concat()
}

fn decode(bytes: &[u8]) -> Option<wave_spirv::Program> {
    let mut words = bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word));
    let (uses_lanes, len) = (words.next()? != 0, words.next()? as usize);
    let tables = bytes.get(4 * (2 + len)..)?.to_vec();
    Some(wave_spirv::Program { words: words.take(len).collect(), tables, uses_lanes })
}

/// Vulkan's drivers keep the machine code in caches of their own.
pub(super) fn load(gpu: &'static Gpu, target: &Target, source: &Source, variant: &Variant) -> Result<Pipeline> {
    let (cache, key) = (Cache::from_environment()?, source.cache_key(&("spirv", target, variant)));
    if let Some(shader) = cache.get(&key).and_then(|bytes| decode(&bytes)) {
        return Pipeline::new(gpu, target, source.kernel(), &shader);
    }
    let shader = translate(source.kernel(), target, variant)?;
    let pipeline = Pipeline::new(gpu, target, source.kernel(), &shader)?;
    cache.put(&key, &encode(&shader));
    Ok(pipeline)
}

pub(super) fn translate(kernel: &ValidKernel, target: &Target, variant: &Variant) -> Result<wave_spirv::Program> {
    wave_spirv::translate(kernel, target, variant).map_err(|error| Error::Device(error.to_string()))
}

pub(super) struct Pipeline {
    gpu: &'static Gpu,
    handle: vk::Pipeline,
    kernel: Arc<ValidKernel>,
    layout: Layout,
    /// The address and size of the program's own memory: its tables, then room for arguments that cannot be pushed.
    memory: Option<(u64, u64)>,
    /// That room: its address, its buffer, and its offset there.
    arguments: Option<(u64, (vk::Buffer, u64))>,
    /// When the tables are in place.
    uploaded: Ticket,
}

impl Pipeline {
    pub fn new(
        gpu: &'static Gpu,
        target: &Target,
        kernel: &Arc<ValidKernel>,
        shader: &wave_spirv::Program,
    ) -> Result<Self> {
        let refused = |error: Error| cannot_load(kernel, error);
        let (handle, layout) = (compile(gpu, target, shader).map_err(refused)?, Layout::of(kernel));
        let mut pipeline =
            Self { gpu, handle, kernel: kernel.clone(), layout, memory: None, arguments: None, uploaded: 0 };
        let (tables, is_pushed) = (shader.tables.len() as u64, target.pushes(&pipeline.layout));
        let bytes = tables + if is_pushed { 0 } else { pipeline.layout.size() as u64 };
        if bytes > 0 {
            let address =
                gpu.allocate(bytes)?.ok_or_else(|| refused(Error::Device("the device's memory is full".into())))?;
            pipeline.memory = Some((address, bytes));
            gpu.upload(address, &shader.tables)?;
            pipeline.uploaded = gpu.timeline.send(None)?;
            if !is_pushed {
                pipeline.arguments = Some((address + tables, gpu.locate(address + tables)?));
            }
        }
        Ok(pipeline)
    }
}

fn compile(gpu: &Gpu, target: &Target, shader: &wave_spirv::Program) -> Result<vk::Pipeline> {
    let device = gpu.device;
    // SAFETY: the translator writes valid modules, and a cached one has passed its checksum.
    let module =
        unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&shader.words), None) }
            .called("vkCreateShaderModule")?;
    let mut width =
        vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(target.wave_width);
    let mut stage =
        vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE).module(module).name(c"main");
    if shader.uses_lanes {
        stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        if gpu.adapter.chooses_width {
            stage = stage.push_next(&mut width);
        }
    }
    let request = vk::ComputePipelineCreateInfo::default().stage(stage).layout(gpu.pipeline_layout);
    let pipelines = instance::validated().and_then(|()| {
        // SAFETY: the workgroup, shared memory and push constants are within the device's limits, and a shader that
        // uses lanes has whole subgroups.
        let pipelines = unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[request], None) };
        pipelines.map_err(|(_, status)| status).called("vkCreateComputePipelines")
    });
    // SAFETY: a pipeline does not need its module.
    unsafe { device.destroy_shader_module(module, None) };
    Ok(pipelines?[0])
}

impl Program for Pipeline {
    fn launch(&self, _: Queue, call: &Call<'_>) -> Result<()> {
        process::OWNER.refuse_after_fork()?;
        let mut block: SmallVec<[u8; 256]> = smallvec![0; Header::BYTES + self.layout.size()];
        self.layout.pack(call.geometry, &call.arguments, call.report, call.tag, &mut block[Header::BYTES..]);
        let (grid, most) = (call.geometry.grid, self.gpu.adapter.limits.max_compute_work_group_count);
        let starts = |axis: usize| (0..grid[axis]).step_by(most[axis] as usize);
        let recorded = self.gpu.timeline.record(Work::of_launch(&self.kernel, call), |recorder| {
            let (device, commands) = (recorder.device, recorder.commands);
            if let Some((address, (buffer, offset))) = self.arguments {
                recorder.follow(Stage::Transfer);
                // SAFETY: the block is whole words, fits its room, and is under 64 KiB for any valid kernel.
                unsafe { device.cmd_update_buffer(commands, buffer, offset, &block[Header::BYTES..]) };
                block.truncate(Header::BYTES);
                block.extend(address.to_le_bytes());
            }
            recorder.follow(Stage::Compute);
            recorder.bind(self.handle);
            for first_workgroup in
                starts(2).flat_map(|z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])))
            {
                let header = Header { first_workgroup, grid, tables: self.memory.map_or(0, |memory| memory.0) };
                block[..Header::BYTES].copy_from_slice(header.words().as_bytes());
                let [x, y, z] = [0, 1, 2].map(|axis| (grid[axis] - first_workgroup[axis]).min(most[axis]));
                // SAFETY: the pipeline is bound, the block lies in its layout's range, and the counts are within limits.
                unsafe {
                    device.cmd_push_constants(
                        commands,
                        self.gpu.pipeline_layout,
                        vk::ShaderStageFlags::COMPUTE,
                        0,
                        &block,
                    );
                    device.cmd_dispatch(commands, x, y, z);
                }
            }
        });
        recorded.map(drop)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // Its launches have finished, but if it had none the upload of its tables may not have.
        if process::OWNER.refuse_after_fork().is_err() || self.gpu.timeline.wait(Some(self.uploaded)).is_err() {
            return;
        }
        // SAFETY: none of its launches is still queued.
        unsafe { self.gpu.device.destroy_pipeline(self.handle, None) };
        if let Some((address, bytes)) = self.memory {
            lock(&self.gpu.heap).free(self.gpu.device, address, bytes);
        }
    }
}
