//! Which accesses happen before which.
//!
//! One clock serves the launch, and ticks at each workgroup, barrier and fence. What a thread knows of another is a
//! time: every access that the other made before it. Barriers are followed exactly. For fences, any atomic after a
//! release is taken to reach any atomic before a later acquire. That can hide a race but never invents one, and it
//! needs no vector clock with an entry for each thread of the launch.

use wave_isa::{Order as Direction, Scope};
use zerocopy::FromZeros;

use crate::launch::Launch;
use crate::mask::{Mask, bits};
use crate::step::Work;

const LANE_BITS: u32 = 10;
const INSTRUCTION_BITS: u32 = 20;
const TIME_BITS: u32 = 64 - LANE_BITS - INSTRUCTION_BITS;
const _: () = assert!(crate::mask::LANES <= 1 << LANE_BITS && wave_isa::limits::INSTRUCTIONS <= 1 << INSTRUCTION_BITS);

/// Who made an access, where and when. Time starts at 1, so zero stands for no access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromZeros)]
pub(super) struct Stamp(u64);

impl Stamp {
    #[inline]
    pub fn time(self) -> u64 {
        self.0 >> (64 - TIME_BITS)
    }

    pub fn instruction(self) -> usize {
        (self.0 >> LANE_BITS) as usize % (1 << INSTRUCTION_BITS)
    }

    #[inline]
    pub fn lane(self) -> usize {
        self.0 as usize % (1 << LANE_BITS)
    }
}

/// Fences and atomics that reach as far as one scope. Each vector has a time for each lane.
struct Channel {
    /// Its own accesses that a release has covered: they are published by its next atomic.
    fenced: Vec<u64>,
    /// Covered accesses that a barrier has made known, so that any lane's atomic publishes them.
    pooled: Vec<u64>,
    is_pool_new: bool,
    published: Vec<u64>,
    /// When any of its accesses was first published.
    since: Vec<u64>,
    /// The latest atomic that it knows of.
    seen: Vec<u64>,
    /// It is ordered after whatever was published up to then.
    acquired: Vec<u64>,
}

/// Consecutive workgroups that each took the same number of ticks.
struct Run {
    first: u64,
    start: u64,
    ticks: u64,
}

pub(super) struct Order {
    now: u64,
    /// When this workgroup started, and when it last met at a barrier.
    start: u64,
    barrier: u64,
    width: usize,
    /// For each lane, what it knows of each lane of its wave. Empty if the kernel has no wave barrier.
    met: Vec<u64>,
    /// For the workgroup, then for the device. Empty if the kernel has no fence.
    channels: Vec<Channel>,
    /// The start of each earlier workgroup that published anything, with what each of its lanes did.
    history: Vec<(u64, Vec<u64>)>,
    runs: Vec<Run>,
}

fn raise(time: &mut u64, to: u64) {
    *time = to.max(*time);
}

/// Gives each of `lanes` the latest of their times.
fn share(times: &mut [u64], lanes: impl Iterator<Item = usize> + Clone) {
    let latest = lanes.clone().map(|lane| times[lane]).max().unwrap_or(0);
    lanes.for_each(|lane| times[lane] = latest);
}

impl Channel {
    fn new(lanes: usize) -> Self {
        let [fenced, pooled, published, since, seen, acquired] = std::array::from_fn(|_| vec![0; lanes]);
        Self { fenced, pooled, is_pool_new: false, published, since, seen, acquired }
    }

    fn meet(&mut self, lanes: impl Iterator<Item = usize> + Clone) {
        share(&mut self.seen, lanes.clone());
        share(&mut self.acquired, lanes.clone());
        lanes.for_each(|lane| raise(&mut self.pooled[lane], self.fenced[lane]));
        self.is_pool_new = true;
    }

    fn publish(&mut self, lane: usize, until: u64, start: u64, now: u64) {
        if until > start {
            raise(&mut self.published[lane], until);
            if self.since[lane] < start {
                self.since[lane] = now;
            }
        }
    }
}

impl Order {
    pub fn new(launch: &Launch) -> Self {
        let has = |is: fn(&Work) -> bool| launch.program.code.steps.iter().any(|step| is(&step.work));
        let (lanes, width) = (launch.lanes, launch.wave_width);
        let channels = if has(|work| matches!(work, Work::Fence(..))) { 2 } else { 0 };
        Self {
            now: 0,
            start: 0,
            barrier: 0,
            width,
            met: vec![0; if has(|work| matches!(work, Work::WaveBarrier)) { lanes * width } else { 0 }],
            channels: (0..channels).map(|_| Channel::new(lanes)).collect(),
            history: Vec::new(),
            runs: Vec::new(),
        }
    }

    /// Whether a stamp will soon be unable to hold the time.
    pub fn is_exhausted(&self) -> bool {
        self.now + 2 >= 1 << TIME_BITS
    }

    #[inline]
    pub fn stamp(&self, instruction: u32, lane: usize) -> Stamp {
        Stamp((self.now << INSTRUCTION_BITS | u64::from(instruction)) << LANE_BITS | lane as u64)
    }

    #[inline]
    pub fn is_from_this_workgroup(&self, stamp: Stamp) -> bool {
        stamp.time() >= self.start
    }

    /// The number of the earlier workgroup that made an access.
    pub fn workgroup_of(&self, stamp: Stamp) -> u64 {
        let run = &self.runs[self.runs.partition_point(|run| run.start <= stamp.time()) - 1];
        run.first + (stamp.time() - run.start) / run.ticks
    }

    /// Times left from earlier workgroups are all below `start`, where they mean nothing, so none is cleared.
    /// It gives `None` if memory is lacking.
    pub fn start_workgroup(&mut self, number: u64) -> Option<()> {
        self.now += 1;
        let ticks = self.now - self.start;
        if number > 0 && self.runs.last().is_none_or(|run| run.ticks != ticks) {
            self.runs.try_reserve(1).ok()?;
            self.runs.push(Run { first: number - 1, start: self.start, ticks });
        }
        if let Some(device) = self.channels.get(1)
            && device.published.iter().any(|&until| until > self.start)
        {
            let mut published = u64::new_vec_zeroed(device.published.len()).ok()?;
            published.copy_from_slice(&device.published);
            self.history.try_reserve(1).ok()?;
            self.history.push((self.start, published));
        }
        (self.start, self.barrier) = (self.now, self.now);
        Some(())
    }

    /// Frees what is known of earlier workgroups, and gives its bytes.
    pub fn release_history(&mut self) -> usize {
        let (history, runs) = (std::mem::take(&mut self.history), std::mem::take(&mut self.runs));
        size_of_val(&runs[..]) + history.iter().map(|(_, published)| size_of_val(&published[..])).sum::<usize>()
    }

    pub fn barrier(&mut self) {
        self.now += 1;
        self.barrier = self.now;
        self.channels.iter_mut().for_each(|channel| channel.meet(0..channel.seen.len()));
    }

    pub fn wave_barrier(&mut self, passing: &Mask) {
        self.now += 1;
        let width = self.width;
        for (wave, lanes) in passing.waves(width) {
            let members = bits(lanes).map(|lane| wave * width + lane);
            let mut known = [0; 64];
            bits(lanes).for_each(|lane| known[lane] = self.now);
            if lanes.count_ones() as usize != width {
                for member in members.clone() {
                    known.iter_mut().zip(&self.met[member * width..][..width]).for_each(|(a, &b)| raise(a, b));
                }
            }
            members.clone().for_each(|member| self.met[member * width..][..width].copy_from_slice(&known[..width]));
            self.channels.iter_mut().for_each(|channel| channel.meet(members.clone()));
        }
    }

    fn reached(scope: Scope) -> usize {
        if scope >= Scope::Device { 2 } else { 1 }
    }

    pub fn fence(&mut self, direction: Direction, scope: Scope, passing: &Mask) {
        self.now += 1;
        for level in 0..Self::reached(scope) {
            if direction != Direction::Release {
                let channel = &mut self.channels[level];
                passing.lanes().for_each(|lane| raise(&mut channel.acquired[lane], channel.seen[lane]));
            }
            if direction != Direction::Acquire && !passing.is_empty() {
                self.release(level, passing);
            }
        }
    }

    /// A release covers the thread's own accesses, and all that it knows of.
    fn release(&mut self, level: usize, passing: &Mask) {
        let acquired = passing.lanes().map(|lane| self.channels[0].acquired[lane]).max().unwrap_or(0);
        for other in 0..self.channels[0].seen.len() {
            let workgroup = &self.channels[0];
            let learnt = if workgroup.since[other] <= acquired { workgroup.published[other] } else { 0 };
            raise(&mut self.channels[level].pooled[other], learnt.max(self.barrier));
        }
        let channel = &mut self.channels[level];
        channel.is_pool_new = true;
        for lane in passing.lanes() {
            channel.fenced[lane] = self.now;
            let known = self.met.get(lane * self.width..(lane + 1) * self.width).unwrap_or_default();
            channel.pooled[lane / self.width * self.width..].iter_mut().zip(known).for_each(|(a, &b)| raise(a, b));
        }
    }

    pub fn atomic(&mut self, scope: Scope, passing: &Mask) {
        if self.channels.is_empty() || passing.is_empty() {
            return;
        }
        self.now += 1;
        for channel in &mut self.channels[..Self::reached(scope)] {
            if std::mem::take(&mut channel.is_pool_new) {
                (0..channel.seen.len())
                    .for_each(|lane| channel.publish(lane, channel.pooled[lane], self.start, self.now));
            }
            for lane in passing.lanes() {
                channel.publish(lane, channel.fenced[lane], self.start, self.now);
                channel.seen[lane] = self.now;
            }
        }
    }

    /// Whether barriers are all that orders threads.
    #[inline]
    pub fn is_simple(&self) -> bool {
        self.met.is_empty() && self.channels.is_empty()
    }

    /// Whether program order or a barrier puts an access before what `lane` does now. It has no branch.
    #[inline(always)]
    pub fn plainly_precedes(&self, earlier: Stamp, lane: usize) -> bool {
        (earlier.0 == 0)
            | self.is_from_this_workgroup(earlier) & ((earlier.time() < self.barrier) | (earlier.lane() == lane))
    }

    /// Whether an access happens before what `lane` does now. No access at all does.
    #[inline(always)]
    pub fn precedes(&self, earlier: Stamp, lane: usize) -> bool {
        self.plainly_precedes(earlier, lane) || !self.is_simple() && self.has_learnt_of(earlier, lane)
    }

    fn has_learnt_of(&self, earlier: Stamp, lane: usize) -> bool {
        let (time, other) = (earlier.time(), earlier.lane());
        if !self.is_from_this_workgroup(earlier) {
            let publisher = self.history[..self.history.partition_point(|(start, _)| *start <= time)].last();
            return publisher.is_some_and(|(_, published)| time < published[other])
                && self.channels[1].acquired[lane] >= self.start;
        }
        let has_met = (lane ^ other) < self.width
            && self.met.get(lane * self.width + other % self.width).is_some_and(|&until| time < until);
        has_met
            || self
                .channels
                .first()
                .is_some_and(|ours| time < ours.published[other] && ours.since[other] <= ours.acquired[lane])
    }
}
