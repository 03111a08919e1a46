//! The cases, as `spec/conformance/README.md` describes their files.

use std::collections::HashMap;
use std::ops::Range;

use serde::Deserialize;
use wave_isa::launch::Geometry;
use wave_isa::{Convention, DType, ParamKind, ValidKernel};
use wave_sdk::{Dims, Layout};

use crate::Outcome;
use crate::job::{Inputs, Job, Placed, Value, allocate, fill};

/// The name under which a flat kernel's memory is given and checked.
const FLAT_MEMORY: &str = "memory";

pub struct Files {
    pub name: &'static str,
    pub source: &'static str,
    pub launches: &'static str,
}

pub const CASES: &[Files] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));

/// Bit patterns.
#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Values(pub Vec<u64>);

impl TryFrom<String> for Values {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut values = Vec::new();
        for item in text.split_whitespace() {
            let (bits, count) = item.split_once('*').unwrap_or((item, "1"));
            values.extend(std::iter::repeat_n(u64::from_str_radix(bits, 16)?, count.parse()?));
        }
        Ok(Self(values))
    }
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Given {
    Plain(Values),
    View { values: Values, shape: Vec<usize>, strides: Vec<isize>, offset: usize },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    grid: Option<[u32; 3]>,
    workgroup: Option<[u32; 3]>,
    size: Option<[u64; 3]>,
    shared_bytes: Option<u64>,
    #[serde(default)]
    registers: Vec<u32>,
    arguments: HashMap<String, Given>,
    pub checks: Vec<Check>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    pub instructions: Vec<String>,
    pub note: String,
    pub wave_width: Option<u32>,
    pub array: String,
    pub offset: usize,
    pub values: Values,
    pub float: Option<String>,
    pub ulps: u64,
    pub tolerance: Option<f64>,
    pub subnormal: Values,
    pub unordered: bool,
    pub prints: Option<Vec<String>>,
    pub fault: Option<Fault>,
    pub refusal: Option<String>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Fault {
    pub thread: Option<u64>,
    pub array: Option<String>,
    pub axis: Option<u8>,
    /// In decimal, since JSON numbers do not hold 64 bits everywhere.
    pub index: Option<String>,
    pub extent: Option<u64>,
    pub message: Option<String>,
    pub address: Option<u64>,
}

/// All the values given for an array, of which its view may reach only some.
pub struct Stored {
    pub dtype: DType,
    pub bytes: Range<usize>,
}

impl Launch {
    /// The job, and where each array is in it.
    pub fn prepare(&self, kernel: &ValidKernel) -> Outcome<(Job, HashMap<String, Stored>)> {
        let (mut memory, mut arrays) = (Vec::new(), HashMap::new());
        let given = |name: &str| self.arguments.get(name).ok_or_else(|| format!("the case gives no {name}"));
        let mut place = |name: &str, dtype: DType| -> Outcome<Placed> {
            let (values, layout, offset) = match given(name)? {
                Given::Plain(values) => (&values.0, Layout::contiguous(dtype, &[values.0.len()])?, 0),
                Given::View { values, shape, strides, offset } => {
                    (&values.0, Layout::strided(dtype, shape, strides)?, *offset)
                }
            };
            let start = allocate(&mut memory, values.len() * dtype.size())?;
            fill(&mut memory[start..], dtype.size(), values.iter().copied());
            arrays.insert(name.to_owned(), Stored { dtype, bytes: start..memory.len() });
            Ok(Placed { start, origin: start + offset * dtype.size(), layout })
        };
        let inputs = if kernel.convention == Convention::Named {
            let values = kernel.given_params().iter().map(|param| match param.kind {
                ParamKind::Array(array) => {
                    place(&param.name, kernel.arrays[usize::from(array)].element).map(Value::Array)
                }
                ParamKind::Scalar(dtype) => match given(&param.name)? {
                    Given::Plain(Values(bits)) if bits.len() == 1 => Ok(Value::Scalar(dtype, bits[0])),
                    _ => Err(format!("the case's {} is not one number", param.name).into()),
                },
                ParamKind::Fixed(_) => Ok(Value::Fixed),
            });
            Inputs::Named(values.collect::<Outcome<_>>()?)
        } else {
            place(FLAT_MEMORY, DType::U32)?;
            Inputs::Flat(self.registers.clone())
        };
        let whole = self.grid.zip(self.workgroup).map(|(grid, workgroup)| Geometry::whole(grid, workgroup));
        let geometry = whole.map(|whole| Geometry { size: self.size.unwrap_or(whole.size), ..whole });
        let mut launch = wave_sdk::Launch { shared_bytes: self.shared_bytes, ..Default::default() };
        if let Some(geometry @ Geometry { grid, workgroup, size }) = geometry {
            launch.workgroup = Some(workgroup.map(u64::from));
            if geometry.ragged().contains(&true) && !kernel.summary().cooperates {
                launch.size = Dims::new(&size);
            } else {
                launch.grid = Some(grid.map(u64::from));
            }
        }
        Ok((Job { geometry, launch, memory, inputs }, arrays))
    }
}
