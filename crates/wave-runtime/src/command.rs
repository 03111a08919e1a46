//! Work for a device. All of it passes through [`Device::submit`], which queues it or adds it to a capture.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;
use wave_ir::abi::report;
use wave_isa::launch::{Argument, Arguments, Geometry};

use crate::driver::{Call, Queue};
use crate::faults::Launcher;
use crate::graph::Sequence;
use crate::reports::Loaded;
use crate::{Buffer, Device, Error, Result, Stream};

pub(crate) enum Command<'a> {
    Launch { program: Arc<Loaded>, geometry: Geometry, values: Values<'a> },
    Copy { to: u64, from: u64, bytes: u64 },
    Fill { to: u64, pattern: SmallVec<[u8; 4]>, count: u64 },
    Replay(Arc<Sequence>),
}

/// [`Arguments`] that a capture can keep.
pub(crate) enum Values<'a> {
    Named(Cow<'a, [Argument]>),
    Flat { address: u64, bytes: u64, registers: Vec<u32> },
}

impl Values<'_> {
    #[inline]
    pub fn arguments(&self) -> Arguments<'_> {
        match *self {
            Self::Named(ref arguments) => Arguments::Named(arguments),
            Self::Flat { address, bytes, ref registers } => Arguments::Flat { address, bytes, registers },
        }
    }
}

impl Command<'_> {
    pub fn into_owned(self) -> Command<'static> {
        match self {
            Self::Launch { program, geometry, values } => {
                let values = match values {
                    Values::Named(arguments) => Values::Named(arguments.into_owned().into()),
                    Values::Flat { address, bytes, registers } => Values::Flat { address, bytes, registers },
                };
                Command::Launch { program, geometry, values }
            }
            Self::Copy { to, from, bytes } => Command::Copy { to, from, bytes },
            Self::Fill { to, pattern, count } => Command::Fill { to, pattern, count },
            Self::Replay(sequence) => Command::Replay(sequence),
        }
    }

    /// Whether it may write to the report buffer.
    pub fn reports(&self) -> bool {
        match self {
            Self::Launch { program, .. } => program.report != 0,
            Self::Replay(sequence) => sequence.reports,
            Self::Copy { .. } | Self::Fill { .. } => false,
        }
    }

    pub fn enqueue(&self, device: &Device, queue: Queue) -> Result<()> {
        match *self {
            Self::Launch { ref program, ref geometry, ref values } => {
                let tag = report::tag(program.id, Launcher::slot());
                program.launch(queue, &Call { geometry, arguments: values.arguments(), report: program.report, tag })
            }
            Self::Copy { bytes: 0, .. } | Self::Fill { count: 0, .. } => Ok(()),
            Self::Copy { to, from, bytes } => device.driver().copy(queue, to, from, bytes),
            Self::Fill { to, ref pattern, count } => device.driver().fill(queue, to, pattern, count),
            Self::Replay(ref sequence) => sequence.enqueue(device, queue),
        }
    }
}

impl Device {
    /// Queues a command that touches `buffers`. The emulator runs it at once, and so may return a kernel's error.
    pub(crate) fn submit(&self, stream: Option<&Stream>, buffers: &[&Buffer], command: Command<'_>) -> Result<()> {
        let Some(command) = self.state().recordings.intercept(command, buffers) else { return Ok(()) };
        let queue = stream.map_or(Queue::DEFAULT, Stream::queue);
        let foreign = stream.filter(|stream| stream.is_foreign());
        // A foreign stream is not ordered with the default one, where our buffers are filled, read and reused.
        let fenced = foreign.filter(|_| !buffers.is_empty() || matches!(command, Command::Replay(_)));
        if let Some(stream) = fenced {
            stream.wait_for_stream(&self.default_stream())?;
        }
        let result = if command.reports() {
            self.state().reports.track(foreign.is_some(), || command.enqueue(self, queue))
        } else {
            command.enqueue(self, queue)
        };
        if let Some(stream) = fenced {
            self.default_stream().wait_for_stream(stream)?;
        } else if queue != Queue::DEFAULT && foreign.is_none() {
            self.state().pool.note_stream_work();
        }
        result
    }

    /// Keeps a kernel's error for the next synchronisation, which is when a GPU would raise it.
    #[inline]
    pub(crate) fn defer(&self, result: Result<()>) -> Result<()> {
        match result {
            Err(Error::Kernel(error)) => {
                self.state().faults.keep(Launcher::current(), *error);
                Ok(())
            }
            other => other,
        }
    }
}
