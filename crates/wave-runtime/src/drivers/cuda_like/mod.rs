//! One driver for CUDA and for HIP, which copies CUDA's memory, streams and events under other names.

mod api;
mod queues;

use std::ops::Deref;
use std::sync::Mutex;

use wave_ir::abi::Variant;
use wave_tile::Machine;

pub(super) use self::api::{
    Calls, Common, STREAM_CAPTURE_MODE_RELAXED, STREAM_NON_BLOCKING, Spelling, Status, call, stream,
};
use super::Handle;
use super::common::pattern_word;
use crate::driver::{Driver, Program, Queue, Queues, Replay, Source};
use crate::registry::{Probed, Unavailable};
use crate::{DeviceInfo, Result};

/// What differs between the vendors. A method that [`Driver`] or [`Queues`] also has means what it does there.
pub trait Card: Send + Sync + 'static {
    type Api: Calls;

    /// Makes this device current on this thread until the result is dropped.
    fn enter(&self) -> Result<impl Deref<Target = Self::Api>>;

    fn info(&self) -> &DeviceInfo;

    fn ready(&self) -> Result<()>;

    fn for_tiles(&self, machine: Machine) -> Machine;

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>>;

    fn has_dependent_launch(&self) -> bool {
        false
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        None
    }
}

/// The method of [`Queues`] that needs the vendor's graphs.
pub trait Graphs {
    fn build(&self, enqueue: &dyn Fn(Queue) -> Result<()>) -> Result<Box<dyn Replay>>;
}

struct Gpu<C> {
    card: C,
    /// A stream that is ordered with no other, made when it is first needed.
    side_stream: Mutex<Option<Handle>>,
}

/// The drivers of the cards that opened. If none did, the reason that the last one gave.
pub fn drivers<C: Card>(cards: impl IntoIterator<Item = Result<C>>) -> Probed {
    let (mut usable, mut refusal) = (Vec::<Box<dyn Driver>>::new(), None);
    for card in cards {
        match card {
            Ok(card) => usable.push(Box::new(Gpu { card, side_stream: Mutex::default() })),
            Err(error) => refusal = Some(Unavailable::Refused(error.to_string())),
        }
    }
    refusal.filter(|_| usable.is_empty()).map_or(Ok(usable), Err)
}

impl<C: Card> Driver for Gpu<C> {
    fn info(&self) -> DeviceInfo {
        self.card.info().clone()
    }

    fn ready(&self) -> Result<()> {
        self.card.ready()
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        let mut address = 0;
        if Some(bytes) > self.card.info().memory_bytes {
            return Ok(None);
        }
        let api = self.card.enter()?;
        // SAFETY: the pointer is to a local of a pointer's size.
        let is_allocated = api.beside_capture(|| unsafe {
            call!(api, common.allocate(&mut address, bytes as usize), unless Status::OUT_OF_MEMORY)
        })?;
        Ok(is_allocated.then_some(address))
    }

    fn free(&self, address: u64, _: u64) {
        // SAFETY: the address came from `allocate`, and is freed once.
        let _ = self.card.enter().map(|api| unsafe { call!(api, common.free(address)) });
    }

    fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        let api = self.card.enter()?;
        // SAFETY: the device checked the range, and the driver has read the slice when it returns.
        api.beside_capture(|| unsafe { call!(api, common.upload(to, from.as_ptr().cast(), from.len())) })
    }

    fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        let api = self.card.enter()?;
        // SAFETY: the device checked the range, and the driver has written the slice when it returns.
        api.beside_capture(|| unsafe { call!(api, common.download(to.as_mut_ptr().cast(), from, to.len())) })
    }

    fn copy(&self, queue: Queue, to: u64, from: u64, bytes: u64) -> Result<()> {
        let api = self.card.enter()?;
        // SAFETY: the device checked both ranges.
        unsafe { call!(api, common.copy(to, from, bytes as usize, stream(queue))) }
    }

    fn fill(&self, queue: Queue, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        let (api, count, stream) = (self.card.enter()?, count as usize, stream(queue));
        let word = pattern_word(pattern);
        // SAFETY: the device checked the range and its alignment.
        unsafe {
            match pattern.len() {
                1 => call!(api, common.fill_8(to, word as u8, count, stream)),
                2 => call!(api, common.fill_16(to, word as u16, count, stream)),
                _ => call!(api, common.fill_32(to, word, count, stream)),
            }
        }
    }

    fn for_tiles(&self, machine: Machine) -> Machine {
        self.card.for_tiles(machine)
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        self.card.load(source, variant)
    }

    fn coarsens(&self) -> bool {
        true
    }

    fn has_dependent_launch(&self) -> bool {
        self.card.has_dependent_launch()
    }

    fn synchronize(&self) -> Result<()> {
        let api = self.card.enter()?;
        // SAFETY: the function takes no pointer.
        unsafe { call!(api, common.synchronize()) }
    }

    fn free_bytes(&self) -> Option<u64> {
        let (api, mut free, mut total) = (self.card.enter().ok()?, 0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(api, common.memory_info(&mut free, &mut total)) }.ok().map(|()| free as u64)
    }

    fn queues(&self) -> Option<&dyn Queues> {
        Some(self)
    }
}
