//! How a launch is run, and what can be watched while it runs.

use std::collections::BTreeMap;

use wave_isa::Category;
use wave_isa::launch::{Filled, Thread};

/// The wave widths that the emulator offers.
pub const WAVE_WIDTHS: [u32; 4] = [8, 16, 32, 64];

/// The settings of one launch. Every hook is called on the thread that makes the launch.
pub struct Options<'a> {
    /// One of [`WAVE_WIDTHS`]; 32 by default.
    pub wave_width: u32,
    /// The most host threads to use; 1 by default. A launch that checks, traces, dumps or prints uses one.
    pub threads: usize,
    /// Runs the checker, and stops at its first [`Finding`](crate::Finding).
    pub check: bool,
    /// The most wave instructions that one workgroup may run.
    pub instruction_limit: Option<u64>,
    /// The bytes of local memory of a flat kernel that declares none.
    pub local_bytes: Option<u32>,
    /// Fills in every count of [`Stats`].
    pub stats: bool,
    /// Asked about every 20 ms; `true` stops the launch with [`Error::Cancelled`](crate::Error::Cancelled).
    pub cancel: Option<&'a dyn Fn() -> bool>,
    /// Receives each thread's `print`.
    pub print: Option<&'a mut dyn FnMut(Print)>,
    /// Receives each wave instruction before it runs.
    pub trace: Option<&'a mut dyn FnMut(Trace)>,
    /// Receives each thread's last registers when its workgroup ends.
    pub dump_registers: Option<&'a mut dyn FnMut(RegisterDump)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            wave_width: 32,
            threads: 1,
            check: false,
            instruction_limit: None,
            local_bytes: None,
            stats: false,
            cancel: None,
            print: None,
            trace: None,
            dump_registers: None,
        }
    }
}

/// One thread's `print`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Print {
    /// The position of the instruction in its kernel.
    pub instruction: usize,
    /// Who printed.
    pub thread: Thread,
    /// What it printed.
    pub filled: Filled,
}

/// One instruction of one wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    /// The position of the workgroup.
    pub workgroup: [u32; 3],
    /// The wave's number in it.
    pub wave: u32,
    /// The position of the instruction in its kernel.
    pub instruction: usize,
    /// A bit for each lane that reached the instruction, whether or not it passes the guard.
    pub lanes: u64,
}

/// The registers of a thread that has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterDump {
    /// Whose they are.
    pub thread: Thread,
    /// From `r0` to the highest that the kernel names.
    pub registers: Vec<u32>,
    /// `p0` to `p3`.
    pub predicates: [bool; 4],
}

/// What a launch did. The counts are zero unless [`Options::stats`] is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Workgroups run.
    pub workgroups: u64,
    /// Waves run.
    pub waves: u64,
    /// Instructions, counted once for each wave that reached them.
    pub wave_instructions: u64,
    /// Instructions, counted once for each thread that reached them.
    pub thread_instructions: u64,
    /// Wave instructions by category.
    pub categories: BTreeMap<Category, u64>,
    /// Branches at which the lanes of a wave went different ways.
    pub divergent_branches: u64,
    /// Meetings of a workgroup at a barrier.
    pub barriers: u64,
    /// Accesses to array arguments and flat device memory.
    pub device: Traffic,
    /// Accesses to shared arrays and flat local memory.
    pub local: Traffic,
}

/// The accesses to one kind of memory, counted for each thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Traffic {
    pub loads: u64,
    pub stores: u64,
    pub atomics: u64,
    pub bytes_loaded: u64,
    pub bytes_stored: u64,
}

impl Stats {
    pub(crate) fn add(&mut self, other: &Self) {
        self.workgroups += other.workgroups;
        self.waves += other.waves;
        self.wave_instructions += other.wave_instructions;
        self.thread_instructions += other.thread_instructions;
        self.divergent_branches += other.divergent_branches;
        self.barriers += other.barriers;
        for (&category, count) in &other.categories {
            *self.categories.entry(category).or_default() += count;
        }
        for (total, part) in [(&mut self.device, other.device), (&mut self.local, other.local)] {
            total.loads += part.loads;
            total.stores += part.stores;
            total.atomics += part.atomics;
            total.bytes_loaded += part.bytes_loaded;
            total.bytes_stored += part.bytes_stored;
        }
    }
}
