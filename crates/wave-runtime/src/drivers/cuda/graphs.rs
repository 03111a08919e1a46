//! CUDA's graphs.

use std::sync::{Arc, Mutex};

use super::Cuda;
use super::api::Handle;
use super::context::Context;
use crate::driver::{Queue, Replay};
use crate::drivers::cuda_like::{Calls, Graphs, STREAM_CAPTURE_MODE_RELAXED, STREAM_NON_BLOCKING, call, stream};
use crate::{Result, lock};

impl Graphs for Cuda {
    /// The stream is non-blocking and the mode relaxed, so that other threads may go on using the default stream.
    fn build(&self, enqueue: &dyn Fn(Queue) -> Result<()>) -> Result<Box<dyn Replay>> {
        let api = self.context.enter()?;
        let (stream, [mut graph, mut executable]) = (api.create_stream(STREAM_NON_BLOCKING)?, [Handle::default(); 2]);
        // SAFETY: the pointers are to locals. The stream and the graph are made here and destroyed after their last
        // use, and the capture is ended even if a command fails.
        unsafe {
            let built = call!(api, cuStreamBeginCapture_v2(stream, STREAM_CAPTURE_MODE_RELAXED))
                .and_then(|()| enqueue(Queue(stream.0 as u64)).and(call!(api, cuStreamEndCapture(stream, &mut graph))))
                .and_then(|()| call!(api, cuGraphInstantiateWithFlags(&mut executable, graph, 0)));
            if graph != Handle::default() {
                let _ = (api.cuGraphDestroy)(graph);
            }
            let _ = (api.cuStreamDestroy_v2)(stream);
            built?;
        }
        Ok(Box::new(Graph { context: self.context.clone(), executable: Mutex::new(executable) }))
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
