//! Why a launch failed, as data and as text.

use wave_isa::launch::{Fault, Thread};
use wave_isa::{Kernel, Space};

/// Why a launch failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Error {
    /// The geometry, arguments or options do not suit the kernel. Nothing ran.
    Launch(String),
    /// [`Options::cancel`](crate::Options::cancel) stopped the launch.
    Cancelled,
    /// The host cannot give these bytes, beside those that the checker held. The launch stopped there.
    OutOfMemory { requested: u64, checker: u64 },
    /// A thread failed, and the others went on. Of several faults, it is that of the lowest thread.
    Fault(Fault),
    /// An access with no bounds check before it would have left its array. The launch stopped there.
    OutOfBounds { site: Site, array: usize, offset: i64 },
    /// A workgroup ran more wave instructions than the limit.
    InstructionLimit { site: Site, limit: u64 },
    /// The checker found a bug. The launch stopped there.
    Finding(Box<Finding>),
}

/// A thread at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// The position of the instruction in its kernel.
    pub instruction: usize,
    /// The thread.
    pub thread: Thread,
}

/// A place in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Location {
    /// An element of one of the kernel's arrays: an index for each axis, or else its offset.
    Element { array: usize, index: Vec<i64> },
    /// A byte of a flat memory.
    Address { space: Space, address: u64 },
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
}

/// A bug that the checker found. `site` is where it came to light.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Finding {
    /// Two threads touched one place with nothing to order them, and at least one wrote.
    Race { site: Site, kind: AccessKind, location: Location, earlier: Site, earlier_kind: AccessKind },
    /// A read of shared, local or private memory that nothing had written.
    Uninitialised { site: Site, location: Location },
    /// One thread waits at `barrier` while another is at another barrier, in another iteration, or past it.
    DivergentBarrier { site: Site, barrier: Site },
    /// A value that `shuffle` took from the inactive thread `source` was put to use.
    InactiveShuffle { site: Site, shuffle: Site, source: Thread },
    /// A flat access at an address that is not a multiple of its size, or of 8 for 16 bytes.
    Misaligned { site: Site, location: Location, size: u32 },
    /// An integer division or remainder by zero.
    DivisionByZero { site: Site },
}

impl Finding {
    /// Where the bug came to light.
    pub fn site(&self) -> Site {
        let (Self::Race { site, .. }
        | Self::Uninitialised { site, .. }
        | Self::DivergentBarrier { site, .. }
        | Self::InactiveShuffle { site, .. }
        | Self::Misaligned { site, .. }
        | Self::DivisionByZero { site }) = self;
        *site
    }
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self::Finding(Box::new(finding))
    }
}

impl Error {
    /// The thread and instruction at which the launch failed, if a thread is to blame.
    pub fn site(&self) -> Option<Site> {
        match self {
            Self::Launch(_) | Self::Cancelled | Self::OutOfMemory { .. } => None,
            Self::Fault(fault) => Some(Site { instruction: fault.instruction, thread: fault.thread }),
            Self::OutOfBounds { site, .. } | Self::InstructionLimit { site, .. } => Some(*site),
            Self::Finding(finding) => Some(finding.site()),
        }
    }

    /// A sentence for the user, with the names and lines of the kernel that was launched. The cause of a
    /// [`Fault`] is left as data, since the runtime words it alike for every device.
    pub fn describe(&self, kernel: &Kernel) -> String {
        let names = Names(kernel);
        let text = match self {
            Self::Launch(reason) => reason.clone(),
            Self::Cancelled => "the launch was cancelled".into(),
            Self::OutOfMemory { requested, checker: 0 } => format!("out of memory: cannot allocate {requested} bytes"),
            Self::OutOfMemory { checker, .. } => format!("out of memory, with {checker} bytes in use by the checker"),
            Self::Fault(fault) => {
                let site = Site { instruction: fault.instruction, thread: fault.thread };
                format!("{:?}, in {}", fault.cause, names.site(site))
            }
            Self::OutOfBounds { site, array, offset } => {
                format!("offset {offset} is outside array '{}', in {}", kernel.arrays[*array].name, names.site(*site))
            }
            Self::InstructionLimit { site, limit } => {
                format!("a workgroup passed the instruction limit of {limit}, in {}", names.site(*site))
            }
            Self::Finding(finding) => names.finding(finding),
        };
        format!("kernel '{}': {text}", kernel.name)
    }
}

struct Names<'a>(&'a Kernel);

impl Names<'_> {
    fn line(&self, instruction: usize) -> String {
        match self.0.lines.find(instruction) {
            Some((file, line)) => format!("{file}:{line}"),
            None => format!("instruction {instruction} ({})", self.0.code[instruction].op.mnemonic()),
        }
    }

    fn site(&self, site: Site) -> String {
        format!("{} at {}", thread_name(site.thread), self.line(site.instruction))
    }

    fn location(&self, location: &Location) -> String {
        match location {
            Location::Element { array, index } => format!("{}{index:?}", self.0.arrays[*array].name),
            Location::Address { space: Space::Local, address } => format!("local address {address:#x}"),
            Location::Address { space: Space::Device, address } => format!("device address {address:#x}"),
        }
    }

    fn finding(&self, finding: &Finding) -> String {
        let here = self.site(finding.site());
        match finding {
            Finding::Race { site, kind, location, earlier, earlier_kind } => {
                let advice = if site.thread.workgroup == earlier.thread.workgroup {
                    "no barrier lies between them"
                } else {
                    "they are in different workgroups, which only a fence with an atomic can order"
                };
                let (location, earlier) = (self.location(location), self.site(*earlier));
                let (first, second) = (access_name(*earlier_kind), access_name(*kind));
                format!("data race on {location}: {first} by {earlier}, and {second} by {here}; {advice}")
            }
            Finding::Uninitialised { location, .. } => {
                format!("read of uninitialised memory: nothing has written {}, in {here}", self.location(location))
            }
            Finding::DivergentBarrier { site, barrier } => {
                let other = match self.0.code[site.instruction].op {
                    _ if site.instruction == barrier.instruction => "reaches it in another iteration or call",
                    wave_isa::Op::Barrier => "waits at another",
                    _ => "has gone past it",
                };
                format!("divergent barrier: {} waits at a barrier, while {here} {other}", self.site(*barrier))
            }
            Finding::InactiveShuffle { site, shuffle, source } => format!(
                "shuffle from an inactive lane: {} reads {}, which does not take part; the value is used at {}",
                self.site(*shuffle),
                thread_name(*source),
                self.line(site.instruction)
            ),
            Finding::Misaligned { location, size, .. } => {
                format!("misaligned access: {} is not a multiple of {size}, in {here}", self.location(location))
            }
            Finding::DivisionByZero { .. } => format!("integer division by zero, in {here}"),
        }
    }
}

fn access_name(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Read => "a read",
        AccessKind::Write => "a write",
        AccessKind::Atomic => "an atomic",
    }
}

fn thread_name(thread: Thread) -> String {
    match (thread.global, thread.workgroup) {
        ([x, 0, 0], [group, ..]) => format!("thread {x} (workgroup {group})"),
        ([x, y, 0], [gx, gy, _]) => format!("thread ({x}, {y}) (workgroup ({gx}, {gy}))"),
        ([x, y, z], [gx, gy, gz]) => format!("thread ({x}, {y}, {z}) (workgroup ({gx}, {gy}, {gz}))"),
    }
}
