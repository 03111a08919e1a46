//! The `target` and `run` lines of a case.

use std::collections::HashMap;

use wave_ir::lower::{AtomicSupport, Presence};
use wave_isa::launch::Geometry;
use wave_isa::{Kernel, Op, ParamKind};

use crate::launch::Launch;
use crate::model::Model;
use crate::parse::{Parsed, element, number, one_of};

fn pairs(line: &str) -> impl Iterator<Item = (&str, &str)> {
    line.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "")))
}

pub fn target(line: &str) -> Parsed<Model> {
    use AtomicSupport::{FlushesSubnormals, Missing, Native};
    use Presence::{Any, Barriers, BarriersAndWaves, WholeWorkgroup};
    let mut model = Model::new(8, Any);
    for (key, value) in pairs(line) {
        match key {
            "wave" => model.wave_width = number(value)?,
            "presence" => model.presence = one_of(&[Any, Barriers, BarriersAndWaves, WholeWorkgroup], value)?,
            "atomics" => model.atomics = one_of(&[Native, FlushesSubnormals, Missing], value)?,
            "vectors" => model.has_vectors = true,
            "slow_division" => model.reduces_divisions = false,
            "separate_shared" => model.aliases_shared_arrays = false,
            "has" => model.instructions.push(Op::from_mnemonic(value).ok_or(format!("`{value}` is no instruction"))?),
            _ => return Err(format!("a target has no setting `{key}`")),
        }
    }
    Ok(model)
}

pub fn launch(line: &str, kernel: &Kernel) -> Parsed<Launch> {
    let mut given: HashMap<_, _> = pairs(line).collect();
    let threads: u32 = given.remove("threads").map_or(Ok(1), number)?;
    let width = given.remove("workgroup").map_or(Ok(threads), number)?;
    let geometry =
        Geometry { grid: [threads.div_ceil(width), 1, 1], workgroup: [width, 1, 1], size: [threads.into(), 1, 1] };
    let mut values = Vec::new();
    for param in &kernel.params {
        let dtype = match param.kind {
            ParamKind::Array(array) => kernel.arrays[usize::from(array)].element,
            ParamKind::Scalar(dtype) => dtype,
            ParamKind::Fixed(_) => unreachable!("the text has no such parameter"),
        };
        let mut elements = Vec::new();
        let items = given.remove(&*param.name).ok_or(format!("`run` lacks `{}`", param.name))?;
        for item in items.split_terminator(',') {
            match (item.split_once(".."), item.split_once('*').unwrap_or((item, "1"))) {
                (Some((start, end)), _) => {
                    for value in number::<i32>(start)?..number(end)? {
                        elements.push(element(&value.to_string(), dtype)?);
                    }
                }
                (None, (value, count)) => elements.extend(vec![element(value, dtype)?; number(count)?]),
            }
        }
        values.push(elements);
    }
    match given.keys().next() {
        Some(name) => Err(format!("the kernel has no parameter `{name}`")),
        None => Ok(Launch { geometry, values }),
    }
}
