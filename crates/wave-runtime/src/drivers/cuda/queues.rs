//! CUDA's streams, events and graphs.

use std::sync::{Arc, Mutex};

use super::api::{self, Api, Handle, Status, call};
use super::context::Context;
use super::{Cuda, stream};
use crate::driver::{Marker, Queue, Queues, Replay};
use crate::{Result, lock};

fn event(marker: Marker) -> Handle {
    Handle(marker.0 as usize)
}

fn is_done(api: &Api, function: &str, status: Status) -> Result<bool> {
    if status == Status::NOT_READY { Ok(false) } else { api.check(function, status).map(|()| true) }
}

impl Queues for Cuda {
    fn create_queue(&self) -> Result<Queue> {
        let (api, mut stream) = (self.context.enter()?, Handle::default());
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, cuStreamCreate(&mut stream, api::STREAM_DEFAULT)) }.map(|()| Queue(stream.0 as u64))
    }

    fn sees_captures(&self) -> bool {
        true
    }

    /// The handle of the per-thread stream names a different queue in each thread, so it borrows memory too.
    fn lend_to_capture(&self, queue: Queue, bytes: u64, enqueue: &dyn Fn(u64) -> Result<()>) -> Result<bool> {
        let (api, stream, mut status, mut address) = (self.context.enter()?, stream(queue), 0, 0);
        // SAFETY: a queue is a live stream of this context, and the pointers are to locals. The memory is freed in the
        // stream's order, after its only use.
        unsafe {
            call!(api, cuStreamIsCapturing(stream, &mut status))?;
            if status == api::STREAM_CAPTURE_STATUS_NONE && stream != api::STREAM_PER_THREAD {
                return Ok(false);
            }
            call!(api, cuMemAllocAsync(&mut address, bytes as usize, stream))?;
            enqueue(address).and(call!(api, cuMemFreeAsync(address, stream))).map(|()| true)
        }
    }

    fn wait_for_queue(&self, queue: Queue) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: a queue is a live stream of this context.
        unsafe { call!(api, cuStreamSynchronize(stream(queue))) }
    }

    fn is_queue_done(&self, queue: Queue) -> Result<bool> {
        let api = self.context.enter()?;
        // SAFETY: a queue is a live stream of this context.
        is_done(&api, "cuStreamQuery", unsafe { (api.cuStreamQuery)(stream(queue)) })
    }

    fn peek(&self, from: u64, to: &mut [u8]) -> Result<()> {
        let (api, mut stream) = (self.context.enter()?, Handle::default());
        if self.unordered.get().is_none() {
            // SAFETY: the pointer is to a local.
            unsafe { call!(api, cuStreamCreate(&mut stream, api::STREAM_NON_BLOCKING)) }?;
        }
        let stream = *self.unordered.get_or_init(|| stream);
        // SAFETY: the device checked the range, and the copy is waited for while the slice is borrowed.
        unsafe {
            call!(api, cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), stream))?;
            call!(api, cuStreamSynchronize(stream))
        }
    }

    fn create_marker(&self, timed: bool) -> Result<Marker> {
        let (api, mut event) = (self.context.enter()?, Handle::default());
        let flags = if timed { api::EVENT_DEFAULT } else { api::EVENT_DISABLE_TIMING };
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, cuEventCreate(&mut event, flags)) }.map(|()| Marker(event.0 as u64))
    }

    fn destroy_marker(&self, marker: Marker) {
        // SAFETY: the event is live, and CUDA frees a pending one once it is reached.
        let _ = self.context.enter().map(|api| unsafe { (api.cuEventDestroy_v2)(event(marker)) });
    }

    fn record(&self, marker: Marker, queue: Queue) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the event and the stream are live, and of this context.
        unsafe { call!(api, cuEventRecord(event(marker), stream(queue))) }
    }

    fn queue_after(&self, queue: Queue, marker: Marker) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the event and the stream are live.
        unsafe { call!(api, cuStreamWaitEvent(stream(queue), event(marker), 0)) }
    }

    fn wait_for_marker(&self, marker: Marker) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(api, cuEventSynchronize(event(marker))) }
    }

    fn is_marker_done(&self, marker: Marker) -> Result<bool> {
        let api = self.context.enter()?;
        // SAFETY: the event is live.
        is_done(&api, "cuEventQuery", unsafe { (api.cuEventQuery)(event(marker)) })
    }

    fn elapsed(&self, start: Marker, end: Marker) -> Result<f64> {
        let (api, mut milliseconds) = (self.context.enter()?, 0.0);
        // SAFETY: the events are live, and the pointer is to a local.
        unsafe { call!(api, cuEventElapsedTime(&mut milliseconds, event(start), event(end))) }?;
        Ok(milliseconds.into())
    }

    /// The stream is non-blocking and the mode relaxed, so that other threads may go on using the default stream.
    fn build_graph(&self, enqueue: &dyn Fn(Queue) -> Result<()>) -> Result<Option<Box<dyn Replay>>> {
        let api = self.context.enter()?;
        let [mut stream, mut graph, mut executable] = [Handle::default(); 3];
        // SAFETY: the pointers are to locals. The stream and the graph are made here and destroyed after their last
        // use, and the capture is ended even if a command fails.
        unsafe {
            call!(api, cuStreamCreate(&mut stream, api::STREAM_NON_BLOCKING))?;
            let built = call!(api, cuStreamBeginCapture_v2(stream, api::STREAM_CAPTURE_MODE_RELAXED))
                .and_then(|()| enqueue(Queue(stream.0 as u64)).and(call!(api, cuStreamEndCapture(stream, &mut graph))))
                .and_then(|()| call!(api, cuGraphInstantiateWithFlags(&mut executable, graph, 0)));
            if graph != Handle::default() {
                let _ = (api.cuGraphDestroy)(graph);
            }
            let _ = (api.cuStreamDestroy_v2)(stream);
            built?;
        }
        Ok(Some(Box::new(Graph { context: self.context.clone(), executable: Mutex::new(executable) })))
    }
}

struct Graph {
    context: Arc<Context>,
    /// CUDA's graph objects are not safe to use from two threads at once.
    executable: Mutex<Handle>,
}

impl Replay for Graph {
    fn replay(&self, queue: Queue) -> Result<()> {
        let (api, executable) = (self.context.enter()?, lock(&self.executable));
        // SAFETY: the graph and the stream are live, and the sequence keeps the graph's memory and modules.
        unsafe { call!(api, cuGraphLaunch(*executable, stream(queue))) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is live, and CUDA frees a running one once it has finished.
        let _ = self.context.enter().map(|api| unsafe { (api.cuGraphExecDestroy)(*lock(&self.executable)) });
    }
}
