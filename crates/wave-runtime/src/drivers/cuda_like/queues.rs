//! Streams and events.

use super::api::{self, Calls, Status, call, stream};
use super::{Card, Gpu};
use crate::driver::{Marker, Queue, Queues, Replay};
use crate::drivers::Handle;
use crate::{Result, lock};

fn event(marker: Marker) -> Handle {
    Handle(marker.0 as usize)
}

impl<C: Card> Queues for Gpu<C> {
    fn create_queue(&self) -> Result<Queue> {
        Ok(Queue(self.card.enter()?.create_stream(api::STREAM_DEFAULT)?.0 as u64))
    }

    /// The handle of the per-thread stream names a different queue in each thread, so it borrows memory too.
    fn is_captured(&self, queue: Queue) -> Result<bool> {
        let (api, mut status) = (self.card.enter()?, 0);
        // SAFETY: a queue is a live stream of this device, and the pointer is to a local.
        unsafe { call!(api, common.stream_is_capturing(stream(queue), &mut status)) }?;
        Ok(status != api::STREAM_CAPTURE_STATUS_NONE)
    }

    fn lend_to_capture(&self, queue: Queue, bytes: u64, enqueue: &dyn Fn(u64) -> Result<()>) -> Result<bool> {
        let (api, stream, mut status, mut address) = (self.card.enter()?, stream(queue), 0, 0);
        // SAFETY: a queue is a live stream of this device, and the pointers are to locals. The memory is freed in the
        // stream's order, after its only use.
        unsafe {
            call!(api, common.stream_is_capturing(stream, &mut status))?;
            if status == api::STREAM_CAPTURE_STATUS_NONE && stream != api::STREAM_PER_THREAD {
                return Ok(false);
            }
            call!(api, common.allocate_async(&mut address, bytes as usize, stream))?;
            enqueue(address).and(call!(api, common.free_async(address, stream))).map(|()| true)
        }
    }

    fn wait_for_queue(&self, queue: Queue) -> Result<()> {
        let api = self.card.enter()?;
        // SAFETY: a queue is a live stream of this device.
        unsafe { call!(api, common.stream_synchronize(stream(queue))) }
    }

    fn is_queue_done(&self, queue: Queue) -> Result<bool> {
        let api = self.card.enter()?;
        // SAFETY: a queue is a live stream of this device.
        unsafe { call!(api, common.stream_query(stream(queue)), unless Status::NOT_READY) }
    }

    fn peek(&self, from: u64, to: &mut [u8]) -> Result<()> {
        let (api, mut side) = (self.card.enter()?, lock(&self.side_stream));
        let stream = side.map_or_else(|| api.create_stream(api::STREAM_NON_BLOCKING), Ok)?;
        *side = Some(stream);
        // SAFETY: the device checked the range, and the slice has been written when the wait ends.
        unsafe {
            call!(api, common.download_async(to.as_mut_ptr().cast(), from, to.len(), stream))?;
            call!(api, common.stream_synchronize(stream))
        }
    }

    fn create_marker(&self, timed: bool) -> Result<Marker> {
        let (api, mut event) = (self.card.enter()?, Handle::default());
        let flags = if timed { api::EVENT_DEFAULT } else { api::EVENT_DISABLE_TIMING };
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, common.event_create(&mut event, flags)) }.map(|()| Marker(event.0 as u64))
    }

    fn destroy_marker(&self, marker: Marker) {
        // SAFETY: the event is live, and the driver frees a pending one once it is reached.
        let _ = self.card.enter().map(|api| unsafe { call!(api, common.event_destroy(event(marker))) });
    }

    fn record(&self, marker: Marker, queue: Queue) -> Result<()> {
        let api = self.card.enter()?;
        // SAFETY: the event and the stream are live, and of this device.
        unsafe { call!(api, common.event_record(event(marker), stream(queue))) }
    }

    fn queue_after(&self, queue: Queue, marker: Marker) -> Result<()> {
        let api = self.card.enter()?;
        // SAFETY: the event and the stream are live.
        unsafe { call!(api, common.stream_wait_event(stream(queue), event(marker), 0)) }
    }

    fn wait_for_marker(&self, marker: Marker) -> Result<()> {
        let api = self.card.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(api, common.event_synchronize(event(marker))) }
    }

    fn is_marker_done(&self, marker: Marker) -> Result<bool> {
        let api = self.card.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(api, common.event_query(event(marker)), unless Status::NOT_READY) }
    }

    fn elapsed(&self, start: Marker, end: Marker) -> Result<f64> {
        let (api, mut milliseconds) = (self.card.enter()?, 0.0);
        // SAFETY: the events are live, and the pointer is to a local.
        unsafe { call!(api, common.event_elapsed(&mut milliseconds, event(start), event(end))) }?;
        Ok(milliseconds.into())
    }

    fn build_graph(&self, enqueue: &dyn Fn(Queue) -> Result<()>) -> Result<Option<Box<dyn Replay>>> {
        self.card.graphs().map(|graphs| graphs.build(enqueue)).transpose()
    }
}
