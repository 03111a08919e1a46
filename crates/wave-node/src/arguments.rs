//! Puts the parts of objects and arrays in the order of a kernel's parameters.

use wave_sdk::{Error, Kernel, Parameter, Result};

/// What is left of the path to a value, and the value's position.
type Entry<'a> = (&'a [String], usize);

const PART_NAMES: [&str; 4] = ["x", "y", "z", "w"];

/// For each of the binary's parameters, the position of its value, or nothing if it was compiled in. A value's path
/// starts with the position of its argument.
pub fn order(kernel: &Kernel, paths: &[Vec<String>]) -> Result<Vec<Option<usize>>> {
    let entries: Vec<Entry> = paths.iter().map(Vec::as_slice).zip(0..).collect();
    let count = paths.last().and_then(|path| path.first()?.parse().ok()).map_or(0, |last: usize| last + 1);
    let (all, name) = (kernel.parameters(), kernel.name());
    let open = all.iter().filter(|parameter| !parameter.is_fixed()).count();
    if count != all.len() && count != open {
        let names = all.iter().map(Parameter::name).collect::<Vec<_>>().join(", ");
        return Err(Error::Type(format!("kernel '{name}' takes {} arguments ({names}), not {count}", all.len())));
    }
    let (mut order, mut positions) = (Vec::new(), 0..);
    for parameter in all {
        match if count == open && parameter.is_fixed() { None } else { positions.next() } {
            Some(position) => arrange(parameter, &under(&entries, &position.to_string()), &mut order)
                .map_err(|problem| Error::Type(format!("kernel '{name}': {problem}")))?,
            None => order.extend(parameter.positions().map(|_| None)),
        }
    }
    Ok(order)
}

fn under<'a>(entries: &[Entry<'a>], key: &str) -> Vec<Entry<'a>> {
    entries
        .iter()
        .filter(|entry| entry.0.first().is_some_and(|first| first == key))
        .map(|entry| (&entry.0[1..], entry.1))
        .collect()
}

fn arrange(parameter: &Parameter, entries: &[Entry], order: &mut Vec<Option<usize>>) -> Result<(), String> {
    let (name, members) = (parameter.name(), parameter.members());
    let keys: Vec<_> = members.iter().map(|member| &member.name()[name.len() + 1..]).collect();
    let is_number = |key: &str| key.parse::<usize>().is_ok();
    match entries {
        [([], position)] if members.is_empty() => order.push(Some(*position)),
        _ if members.is_empty() => {
            return Err(format!("argument '{name}' must be a number or a WaveArray; array() makes one from host data"));
        }
        [] | [([], _)] => return Err(format!("argument '{name}' must have the members {}", keys.join(", "))),
        // A tuple, or a matrix by its rows.
        _ if is_number(keys[0]) && entries.iter().all(|entry| entry.0.iter().all(|key| is_number(key))) => {
            if entries.len() != parameter.positions().len() {
                return Err(format!(
                    "argument '{name}' must have {} parts, not {}",
                    parameter.positions().len(),
                    entries.len()
                ));
            }
            order.extend(entries.iter().map(|entry| Some(entry.1)));
        }
        _ => {
            let is_vector = is_number(keys[0]) && keys.len() <= PART_NAMES.len() && !under(entries, "x").is_empty();
            if let Some(extra) = PART_NAMES.get(keys.len()).filter(|next| is_vector && !under(entries, next).is_empty())
            {
                return Err(format!("argument '{name}' must have {} parts, and no '{extra}'", keys.len()));
            }
            for (member, key) in members.iter().zip(if is_vector { &PART_NAMES[..] } else { &keys }) {
                match &under(entries, key)[..] {
                    [] => return Err(format!("argument '{name}' has no '{key}'")),
                    inner => arrange(member, inner, order)?,
                }
            }
        }
    }
    Ok(())
}
