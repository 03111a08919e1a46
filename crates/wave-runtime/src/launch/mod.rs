//! From a caller's arguments to a command.

mod arguments;
mod flat;
mod geometry;
mod rules;
mod shapes;
mod signature;
mod staging;
mod tiles;
mod tuning;

use smallvec::SmallVec;
use wave_isa::launch::{Argument, Geometry, View};
use wave_isa::{Convention, ParamKind};

pub use arguments::Arg;
pub(crate) use geometry::long_axis;
pub use geometry::{Dims, Launch, needs_wide_indices};
pub(crate) use rules::Rules;
pub use signature::Parameter;
pub use tiles::{EmulatedTiles, emulated_tiles};
pub(crate) use tiles::{Plans, log_tiles};
pub use tuning::{Effort, set_effort};

use self::arguments::Checked;
use self::staging::Staged;
use crate::command::{Command, Values};
use crate::reports::Waited;
use crate::{Buffer, Device, Kernel, Result, Stream};

/// Parameters that a launch handles without allocating.
const INLINE: usize = 16;

impl Kernel {
    /// Queues the kernel on a device.
    ///
    /// Arguments go by position, with those that were compiled in all given or all left out. A race that can be proved
    /// is returned at once, and any other failure of the kernel by the next synchronisation. A launch with host arrays is one: it waits, and its writes are in those
    /// arrays when it returns.
    ///
    /// A version 1 kernel declares no parameters. Its arrays are packed into one memory and copied back afterwards;
    /// their offsets go to the first registers, and its numbers to the following ones.
    pub fn launch(&self, device: &Device, args: &[Arg<'_>], launch: &Launch<'_>) -> Result<()> {
        if let Some(stream) = launch.stream {
            stream.require_on(device)?;
        }
        if self.code().convention != Convention::Named {
            return self.launch_packed(device, args, launch);
        }
        if let Some(bytes) = launch.shared_bytes {
            return self.with_shared_bytes(device, bytes)?.launch(
                device,
                args,
                &Launch { shared_bytes: None, ..*launch },
            );
        }
        let globals;
        let mut checked = Checked::default();
        checked.check(self, device, args)?;
        if checked.values.len() < self.code().params.len() {
            globals = self.imply(device, launch, &mut checked.values)?;
            checked.buffers.extend(&globals);
        }
        let Some(geometry) = self.geometry(device, launch, &checked.values, checked.largest)? else { return Ok(()) };
        let Checked { values, buffers, hosted, flattened, .. } = &mut checked;
        if hosted.is_empty() {
            return device.defer(self.submit(
                device,
                launch.stream,
                geometry,
                Values::Named(values[..].into()),
                buffers,
            ));
        }

        device.refuse_in_capture("pass a host array to a kernel")?;
        let staged = Staged::upload(self.code(), device, hosted, |param, view| {
            values[param] = Argument::Array(
                flattened.iter().find(|(own, _)| *own == param).map_or(view, |&(_, len)| View::flat(view.address, len)),
            );
        })?;
        self.code().bind_views(values);
        let buffers: SmallVec<[_; INLINE]> = buffers.iter().copied().chain(staged.buffers()).collect();
        let ran = self.submit(device, launch.stream, geometry, Values::Named(values[..].into()), &buffers);
        finish(device, launch.stream, ran, || staged.download())
    }

    /// Adds the arguments that the host provides, and gives the memory of the globals among them.
    fn imply(
        &self,
        device: &Device,
        launch: &Launch<'_>,
        values: &mut SmallVec<[Argument; INLINE]>,
    ) -> Result<Vec<Buffer>> {
        let (code, mut buffers) = (self.code(), Vec::new());
        let shape = match code.shapes.implied_params() {
            0 => None,
            _ => shapes::Arrays::of(code, values)?.index_shape(code, launch)?,
        };
        let mut extents = shape.iter().flatten().skip(1);
        for param in code.implied_params() {
            values.push(match param.kind {
                ParamKind::Array(array) if code.root(array.into()) == usize::from(array) => {
                    let global = self.global(array.into());
                    let buffer = global.on(device)?;
                    let view = View::flat(buffer.address(), global.count());
                    buffers.push(buffer);
                    Argument::Array(view)
                }
                ParamKind::Array(_) => Argument::Array(View::default()),
                _ => Argument::Scalar(*extents.next().expect("a size has an extent for each index axis")),
            });
        }
        code.bind_views(values);
        Ok(buffers)
    }

    fn submit(
        &self,
        device: &Device,
        stream: Option<&Stream>,
        geometry: Geometry,
        values: Values<'_>,
        buffers: &[&Buffer],
    ) -> Result<()> {
        if let (Some(plans), Values::Named(arguments)) = (self.plans(), &values) {
            return plans.submit(self, device, stream, arguments, buffers);
        }
        let program = self.program(device, &geometry, &values.arguments())?;
        let geometry = program.geometry(geometry);
        device.submit(stream, buffers, Command::Launch { program, geometry, values })
    }
}

/// Ends a launch with host arrays. What the kernel wrote comes back even if a thread failed, as it does in place.
fn finish(
    device: &Device,
    stream: Option<&Stream>,
    ran: Result<()>,
    download: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let ran = device.defer(ran);
    let settled = device.settle(Waited::DefaultQueue, || {
        download()?;
        stream.map_or_else(|| device.default_stream().block(), Stream::block)
    });
    settled.and(ran).and_then(|()| device.state().faults.take())
}
