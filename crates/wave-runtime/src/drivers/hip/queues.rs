//! HIP's streams and events.

use super::api::{self, Handle, Runtime, Status, call};
use super::{Hip, stream};
use crate::driver::{Marker, Queue, Queues};
use crate::{Result, lock};

fn event(marker: Marker) -> Handle {
    Handle(marker.0 as usize)
}

fn is_done(api: &Runtime, function: &str, status: Status) -> Result<bool> {
    if status == Status::NOT_READY {
        api.forget_error();
        return Ok(false);
    }
    api.check(function, status).map(|()| true)
}

fn create_stream(api: &Runtime, flags: u32) -> Result<Handle> {
    let mut stream = Handle::default();
    // SAFETY: the pointer is to a local.
    unsafe { call!(api, hipStreamCreateWithFlags(&mut stream, flags)) }.map(|()| stream)
}

impl Queues for Hip {
    fn create_queue(&self) -> Result<Queue> {
        Ok(Queue(create_stream(&*self.context.enter()?, api::STREAM_DEFAULT)?.0 as u64))
    }

    fn wait_for_queue(&self, queue: Queue) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: a queue is a live stream of this device.
        unsafe { call!(api, hipStreamSynchronize(stream(queue))) }
    }

    fn is_queue_done(&self, queue: Queue) -> Result<bool> {
        let api = self.context.enter()?;
        // SAFETY: a queue is a live stream of this device.
        is_done(&api, "hipStreamQuery", unsafe { (api.hipStreamQuery)(stream(queue)) })
    }

    fn peek(&self, from: u64, to: &mut [u8]) -> Result<()> {
        let (api, mut side) = (self.context.enter()?, lock(&self.side_stream));
        let stream = side.map_or_else(|| create_stream(&api, api::STREAM_NON_BLOCKING), Ok)?;
        *side = Some(stream);
        // SAFETY: the device checked the range, and the slice has been written when the wait ends.
        unsafe {
            call!(api, hipMemcpyDtoHAsync(to.as_mut_ptr().cast(), from, to.len(), stream))?;
            call!(api, hipStreamSynchronize(stream))
        }
    }

    fn create_marker(&self, timed: bool) -> Result<Marker> {
        let (api, mut event) = (self.context.enter()?, Handle::default());
        let flags = if timed { api::EVENT_DEFAULT } else { api::EVENT_DISABLE_TIMING };
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, hipEventCreateWithFlags(&mut event, flags)) }.map(|()| Marker(event.0 as u64))
    }

    fn destroy_marker(&self, marker: Marker) {
        // SAFETY: the event is live, and HIP frees a pending one once it is reached.
        let _ = self.context.enter().map(|api| unsafe { (api.hipEventDestroy)(event(marker)) });
    }

    fn record(&self, marker: Marker, queue: Queue) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the event and the stream are live, and of this device.
        unsafe { call!(api, hipEventRecord(event(marker), stream(queue))) }
    }

    fn queue_after(&self, queue: Queue, marker: Marker) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the event and the stream are live.
        unsafe { call!(api, hipStreamWaitEvent(stream(queue), event(marker), 0)) }
    }

    fn wait_for_marker(&self, marker: Marker) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(api, hipEventSynchronize(event(marker))) }
    }

    fn is_marker_done(&self, marker: Marker) -> Result<bool> {
        let api = self.context.enter()?;
        // SAFETY: the event is live.
        is_done(&api, "hipEventQuery", unsafe { (api.hipEventQuery)(event(marker)) })
    }

    fn elapsed(&self, start: Marker, end: Marker) -> Result<f64> {
        let (api, mut milliseconds) = (self.context.enter()?, 0.0);
        // SAFETY: the events are live, and the pointer is to a local.
        unsafe { call!(api, hipEventElapsedTime(&mut milliseconds, event(start), event(end))) }?;
        Ok(milliseconds.into())
    }
}
