//! Events, as tickets and timestamps. Every stream is the one queue.

use ash::vk;
use rustc_hash::FxHashMap;

use super::Vulkan;
use super::instance::Called;
use super::timeline::Ticket;
use crate::driver::{Marker, Queue, Queues};
use crate::drivers::batching::Work;
use crate::{Result, ensure, lock};

const POOL_QUERIES: u32 = 256;

#[derive(Clone, Copy, Default)]
struct Event {
    /// Its latest record.
    ticket: Ticket,
    timestamp: Option<(vk::QueryPool, u32)>,
}

#[derive(Default)]
pub(super) struct Events {
    live: FxHashMap<u64, Event>,
    last: u64,
    /// A query may be reused while it is pending, since each record resets it in the order of the queue.
    idle: Vec<(vk::QueryPool, u32)>,
}

impl Vulkan {
    fn event(&self, marker: Marker) -> Result<Event> {
        Ok(lock(&self.gpu()?.events).live.get(&marker.0).copied().unwrap_or_default())
    }

    fn ticks(&self, marker: Marker) -> Result<u64> {
        let (gpu, mut ticks) = (self.gpu()?, [0u64]);
        let timestamp = self.event(marker)?.timestamp;
        ensure!(timestamp.is_some(), Device, "{} has no clock to time events by", self.adapter.info);
        if let Some((pool, query)) = timestamp {
            // SAFETY: the query has been written, and its result is 64 bits.
            unsafe { gpu.device.get_query_pool_results(pool, query, &mut ticks, vk::QueryResultFlags::TYPE_64) }
                .called("vkGetQueryPoolResults")?;
        }
        Ok(ticks[0])
    }
}

impl Queues for Vulkan {
    fn create_queue(&self) -> Result<Queue> {
        Ok(Queue::DEFAULT)
    }

    fn takes_foreign(&self) -> bool {
        false
    }

    /// With one queue, this cannot overtake what is queued.
    fn peek(&self, from: u64, to: &mut [u8]) -> Result<()> {
        self.gpu()?.download(from, to)
    }

    fn wait_for_queue(&self, _: Queue) -> Result<()> {
        self.gpu()?.timeline.wait(None)
    }

    fn is_queue_done(&self, _: Queue) -> Result<bool> {
        self.gpu()?.timeline.is_done(None)
    }

    fn create_marker(&self, timed: bool) -> Result<Marker> {
        let (gpu, timed) = (self.gpu()?, timed && self.adapter.timestamp_bits > 0);
        let mut events = lock(&gpu.events);
        if timed && events.idle.is_empty() {
            let request =
                vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(POOL_QUERIES);
            // SAFETY: the request points to nothing.
            let pool = unsafe { gpu.device.create_query_pool(&request, None) }.called("vkCreateQueryPool")?;
            events.idle.extend((0..POOL_QUERIES).map(|query| (pool, query)));
        }
        let (id, timestamp) = (events.last + 1, if timed { events.idle.pop() } else { None });
        events.last = id;
        events.live.insert(id, Event { ticket: 0, timestamp });
        Ok(Marker(id))
    }

    fn destroy_marker(&self, marker: Marker) {
        if let Ok(gpu) = self.gpu() {
            let mut events = lock(&gpu.events);
            let timestamp = events.live.remove(&marker.0).and_then(|event| event.timestamp);
            events.idle.extend(timestamp);
        }
    }

    fn record(&self, marker: Marker, _: Queue) -> Result<()> {
        let (gpu, timestamp) = (self.gpu()?, self.event(marker)?.timestamp);
        let ticket = gpu.timeline.record(Work::default(), |recorder| {
            let Some((pool, query)) = timestamp else { return };
            // SAFETY: the batch is recording, the queue has timestamps, and the query is reset before it is written.
            unsafe {
                recorder.device.cmd_reset_query_pool(recorder.commands, pool, query, 1);
                recorder.device.cmd_write_timestamp(
                    recorder.commands,
                    vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                    pool,
                    query,
                );
            }
        })?;
        lock(&gpu.events).live.insert(marker.0, Event { ticket, timestamp });
        Ok(())
    }

    fn queue_after(&self, _: Queue, _: Marker) -> Result<()> {
        Ok(())
    }

    fn wait_for_marker(&self, marker: Marker) -> Result<()> {
        self.gpu()?.timeline.wait(Some(self.event(marker)?.ticket))
    }

    fn is_marker_done(&self, marker: Marker) -> Result<bool> {
        self.gpu()?.timeline.is_done(Some(self.event(marker)?.ticket))
    }

    fn elapsed(&self, start: Marker, end: Marker) -> Result<f64> {
        let difference = self.ticks(end)?.wrapping_sub(self.ticks(start)?);
        let unused = u64::BITS - self.adapter.timestamp_bits;
        let ticks = (difference << unused) as i64 >> unused;
        Ok(ticks as f64 * f64::from(self.adapter.limits.timestamp_period) / 1e6)
    }
}
