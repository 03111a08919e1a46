//! The flags of `wave-emu`, and the small formats of their values.

use std::path::PathBuf;

use clap::Parser;
use wave_isa::DType;
use wave_sdk::{Backend, Dims};

const LAUNCH: &str = "Launch";
const FLAT: &str = "Kernels with flat memory (offsets are in bytes, decimal or 0x hex)";
const NAMED: &str = "Kernels with parameters";
const WATCH: &str = "On the emulator";

/// Runs a kernel, on the emulator or on a GPU.
#[derive(Parser)]
#[command(name = "wave-emu", version)]
pub struct Arguments {
    /// A .wbin file, or assembly in a .wave file
    #[arg(required_unless_present = "detect")]
    pub binary: Option<PathBuf>,
    /// Print the backend that programs would use, with the reasons on standard error
    #[arg(long)]
    pub detect: bool,

    /// The kernel to run [default: the first]
    #[arg(long, value_name = "NAME", help_heading = LAUNCH)]
    pub kernel: Option<String>,
    /// Where to run it
    #[arg(long, value_name = "NAME", default_value_t = Backend::Emulator, help_heading = LAUNCH)]
    pub backend: Backend,
    /// Workgroups [default: 1 with flat memory; else a thread for each element of the largest array]
    #[arg(long, value_name = "X,Y,Z", value_parser = triple::<u32>, help_heading = LAUNCH)]
    pub grid: Option<[u32; 3]>,
    /// Threads in all, in place of --grid
    #[arg(long, value_name = "X,Y,Z", value_parser = dims, conflicts_with = "grid", help_heading = LAUNCH)]
    pub size: Option<Dims>,
    /// Threads in a workgroup; a flat kernel's own size comes first [default: the kernel's, or 32]
    #[arg(long, value_name = "X,Y,Z", value_parser = triple::<u32>, help_heading = LAUNCH)]
    pub workgroup: Option<[u32; 3]>,
    /// The size of the shared memory that the kernel leaves to its launch [default: the kernel's]
    #[arg(long, value_name = "BYTES", value_parser = number::<u64>, help_heading = LAUNCH)]
    pub shared_bytes: Option<u64>,

    /// Bytes of device memory [default: 1048576]
    #[arg(long, value_name = "BYTES", value_parser = number::<u64>, help_heading = FLAT)]
    pub device_memory: Option<u64>,
    /// Bytes of local memory, if the kernel declares none [default: 16384]
    #[arg(long, value_name = "BYTES", value_parser = number::<u32>, help_heading = FLAT)]
    pub local_memory: Option<u32>,
    /// Has no effect: a kernel gets the registers that it names
    #[arg(long, value_name = "N", help_heading = FLAT)]
    pub registers: Option<u32>,
    /// Start register N of every thread with an integer or an f32
    #[arg(long, value_name = "N:VALUE", value_parser = register, help_heading = FLAT)]
    pub set_reg: Vec<(u8, u32)>,
    /// Write zeros
    #[arg(long, value_name = "OFFSET:TYPE:COUNT", value_parser = |text: &str| fill(text, false), help_heading = FLAT)]
    pub fill_zero: Vec<Fill>,
    /// Write 0, SCALE, 2 SCALE and so on
    #[arg(long, value_name = "OFFSET:TYPE:COUNT[:SCALE]", value_parser = |text: &str| fill(text, true), help_heading = FLAT)]
    pub fill_iota: Vec<Fill>,
    /// Copy a file into memory
    #[arg(long, value_name = "OFFSET:FILE", value_parser = file, help_heading = FLAT)]
    pub arg: Vec<(usize, PathBuf)>,
    /// Print u32 values afterwards
    #[arg(long, value_name = "OFFSET:COUNT", value_parser = pair, help_heading = FLAT)]
    pub dump_u32: Vec<(usize, usize)>,
    /// Print f32 values afterwards
    #[arg(long, value_name = "OFFSET:COUNT", value_parser = pair, help_heading = FLAT)]
    pub dump_f32: Vec<(usize, usize)>,
    /// Print f16 values afterwards
    #[arg(long, value_name = "OFFSET:COUNT", value_parser = pair, help_heading = FLAT)]
    pub dump_f16: Vec<(usize, usize)>,
    /// Print bf16 values afterwards
    #[arg(long, value_name = "OFFSET:COUNT", value_parser = pair, help_heading = FLAT)]
    pub dump_bf16: Vec<(usize, usize)>,
    /// Print bytes in hex afterwards
    #[arg(long, value_name = "START:END", value_parser = pair, help_heading = FLAT)]
    pub dump_memory: Vec<(usize, usize)>,

    /// An argument: a number; or for an array 1,2,3 or zeros:SHAPE or iota:SHAPE or file:PATH[:SHAPE], as in zeros:4x8
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, help_heading = NAMED)]
    pub param: Vec<(String, String)>,
    /// Print an array afterwards
    #[arg(long, value_name = "NAME", help_heading = NAMED)]
    pub dump: Vec<String>,
    /// Write an array's bytes to a file afterwards
    #[arg(long, value_name = "NAME=FILE", value_parser = assignment, help_heading = NAMED)]
    pub save: Vec<(String, String)>,

    /// Lanes in a wave: 8, 16, 32 or 64 [default: 32]
    #[arg(long, value_name = "N", value_parser = wave_width, help_heading = WATCH)]
    pub wave_width: Option<u32>,
    /// The most wave instructions for one workgroup; 0 for no limit [default: 10000000]
    #[arg(long, value_name = "N", value_parser = number::<u64>, help_heading = WATCH)]
    pub max_instructions: Option<u64>,
    /// Look for data races and other bugs
    #[arg(long, help_heading = WATCH)]
    pub check: bool,
    /// Print each wave instruction as it runs
    #[arg(long, help_heading = WATCH)]
    pub trace: bool,
    /// Print counts of instructions and accesses
    #[arg(long, help_heading = WATCH)]
    pub stats: bool,
    /// Print each thread's last registers
    #[arg(long, help_heading = WATCH)]
    pub dump_regs: bool,
}

/// Elements to write into flat memory: their positions times a scale.
#[derive(Clone)]
pub struct Fill {
    pub offset: usize,
    pub dtype: DType,
    pub count: usize,
    pub scale: f64,
}

type Parsed<T> = Result<T, String>;

pub fn number<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    let value = wave_asm::parse_element(text.trim(), DType::U64).ok();
    value.and_then(|value| value.try_into().ok()).ok_or_else(|| format!("`{text}` is not a whole number in range"))
}

/// One to three numbers; those left out are 1.
pub fn triple<T: TryFrom<u64> + From<u8> + Copy>(text: &str) -> Parsed<[T; 3]> {
    let mut numbers = [1.into(); 3];
    for (axis, part) in text.split(',').enumerate() {
        *numbers.get_mut(axis).ok_or("there are only three axes")? = number(part)?;
    }
    Ok(numbers)
}

fn dims(text: &str) -> Parsed<Dims> {
    let extents = text.split(',').map(number).collect::<Parsed<Vec<u64>>>()?;
    Dims::new(&extents).filter(|_| extents.len() <= 3).ok_or("there are only three axes".into())
}

pub fn wave_width(text: &str) -> Parsed<u32> {
    number(text).ok().filter(|width| wave_emu::WAVE_WIDTHS.contains(width)).ok_or("it must be 8, 16, 32 or 64".into())
}

fn halves(text: &str, separator: char) -> Parsed<(&str, &str)> {
    text.split_once(separator).ok_or_else(|| format!("it has no `{separator}`"))
}

fn pair(text: &str) -> Parsed<(usize, usize)> {
    let (first, second) = halves(text, ':')?;
    Ok((number(first)?, number(second)?))
}

fn assignment(text: &str) -> Parsed<(String, String)> {
    halves(text, '=').map(|(name, value)| (name.into(), value.into()))
}

fn file(text: &str) -> Parsed<(usize, PathBuf)> {
    let (offset, path) = halves(text, ':')?;
    Ok((number(offset)?, path.into()))
}

fn register(text: &str) -> Parsed<(u8, u32)> {
    let (register, value) = halves(text, ':')?;
    Ok((number(register.trim_start_matches('r'))?, wave_asm::parse_immediate(value)?))
}

fn fill(text: &str, is_iota: bool) -> Parsed<Fill> {
    let (offset, dtype, count, scale) = match text.split(':').collect::<Vec<_>>()[..] {
        [offset, dtype, count] => (offset, dtype, count, f64::from(is_iota)),
        [offset, dtype, count, scale] if is_iota => {
            (offset, dtype, count, scale.parse().map_err(|_| format!("`{scale}` is not a number"))?)
        }
        _ => return Err("it has the wrong number of parts".into()),
    };
    let dtype = DType::from_name(dtype).ok_or_else(|| format!("`{dtype}` is not a type such as f32 or u32"))?;
    Ok(Fill { offset: number(offset)?, dtype, count: number(count)?, scale })
}
