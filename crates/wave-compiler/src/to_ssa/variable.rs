//! C++ variables that are pointed to, and still live in registers.
//!
//! Such a variable is an [object](super::objects) in one slot, so every join carries it. Pointers hold only its key. An
//! access as another type takes its numbers apart with shifts, and one at a run-time offset selects among all offsets.

use wave_isa::{DType, Op};

use super::iteration::text;
use super::pointer::{Leaf, Target, leaves};
use super::value::{Form, Scalar, Value};
use super::{Checker, Flow};
use crate::syntax::{BinaryOp, CompareOp};

/// Its key, its name, its size and its layout come before its values.
const HEAD: usize = 4;

pub(super) fn key_of(variable: &Value) -> Option<usize> {
    match variable.items() {
        [Value::Int(key), Value::Str(_), Value::Int(_), _, ..] => usize::try_from(*key).ok(),
        _ => None,
    }
}

fn size((_, dtype): Leaf) -> i128 {
    dtype.map_or(8, |dtype| dtype.size() as i128)
}

fn overlaps(a: Leaf, b: Leaf) -> bool {
    a.0 < b.0 + size(b) && b.0 < a.0 + size(a)
}

fn unsigned(bytes: i128) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][bytes.ilog2() as usize]
}

impl Checker<'_> {
    /// `_variable`.
    pub(super) fn new_variable(&mut self, arguments: &[Value]) -> Flow<Value> {
        let [head @ .., layout, values] = arguments else { unreachable!("the table names them") };
        if layout.items().len() != values.items().len() {
            bail!("a variable needs a value for each of its parts");
        }
        // The same in every pass over a loop, so that the targets of its pointers settle.
        let key = Value::Int(self.copy_of(self.site) as i128);
        let items = [&[key], head, std::slice::from_ref(layout), values.items()].concat();
        Ok(Value::group(Form::List(self.new_object()), items))
    }

    pub(super) fn position_of(&self, key: usize) -> Option<usize> {
        self.holders.iter().rev().copied().find(|&position| key_of(&self.variables[position]) == Some(key))
    }

    fn variable_of(&self, target: Target) -> (usize, Value) {
        let Target::Variable(key) = target else { unreachable!("the others are arrays, or faults") };
        let position = self.position_of(key).expect("and so is a variable that has ended");
        (position, self.variables[position].clone())
    }

    /// The bytes at which some leaves may start in a variable, each with the condition for that. Any other is a fault.
    fn starts(
        &mut self,
        variable: &Value,
        (offset, unit): (&Value, i128),
        wanted: &[Leaf],
    ) -> Flow<Vec<(Scalar, i128)>> {
        let [_, Value::Str(name), Value::Int(bytes), layout, ..] = variable.items() else {
            unreachable!("it has a key")
        };
        let (own, end) = (leaves(layout)?, wanted.last().map_or(0, |&last| last.0 + size(last)));
        let candidates = self.known_integer(offset).map_or(0..=(bytes - end) / unit, |known| known..=known);
        let (mut starts, mut is_inside) = (Vec::new(), self.boolean(false));
        for candidate in candidates.filter(|candidate| *candidate >= 0 && candidate * unit + end <= *bytes) {
            self.spend(own.len() * wanted.len() / 16)?;
            // A pointer has no bits, so it is only ever read and written whole.
            let suits = |&(at, dtype): &Leaf| {
                let leaf = (candidate * unit + at, dtype);
                if dtype.is_none() {
                    own.contains(&leaf)
                } else {
                    own.iter().all(|&it| it.1.is_some() || !overlaps(it, leaf))
                }
            };
            if wanted.iter().all(suits) {
                let is_it = self.compare(CompareOp::Equal, offset, &Value::Int(candidate))?;
                is_inside = Scalar::new(DType::Bool, self.op(Op::Por, &[is_inside.id, is_it.id]));
                starts.push((is_it, candidate * unit));
            }
        }
        if self.options.bounds_check || starts.is_empty() {
            self.require(
                is_inside,
                &[text(&format!("this access is outside `{name}`, or takes a pointer there for a number"))],
            )?;
        }
        if starts.is_empty() { self.halt().map(|()| starts) } else { Ok(starts) }
    }

    fn selected(&mut self, mut choices: Vec<(Scalar, Value)>) -> Flow<Value> {
        let (_, last) = choices.pop().expect("there is a start");
        if choices.is_empty() { Ok(last) } else { self.select_among(last, &choices) }
    }

    pub(super) fn read_variable(&mut self, target: Target, offset: (&Value, i128), wanted: &[Leaf]) -> Flow<Value> {
        let (_, variable) = self.variable_of(target);
        let (own, mut choices) = (leaves(&variable.items()[HEAD - 1])?, Vec::new());
        for (is_it, start) in self.starts(&variable, offset, wanted)? {
            let values = wanted.iter().map(|&(at, dtype)| {
                let parts = own.iter().copied().zip(&variable.items()[HEAD..]);
                self.overlaid((start + at, dtype), None, parts)
            });
            choices.push((is_it, Value::tuple(values.collect::<Flow<_>>()?)));
        }
        self.selected(choices)
    }

    pub(super) fn write_variable(
        &mut self,
        target: Target,
        offset: (&Value, i128),
        given: &[Leaf],
        values: &[Value],
    ) -> Flow<()> {
        let (position, variable) = self.variable_of(target);
        let (starts, mut items) = (self.starts(&variable, offset, given)?, variable.items().to_vec());
        for (leaf, item) in leaves(&variable.items()[HEAD - 1])?.into_iter().zip(&mut items[HEAD..]) {
            let mut choices = Vec::new();
            for &(is_it, start) in &starts {
                let parts = given.iter().map(|&(at, dtype)| (start + at, dtype)).zip(values);
                if parts.clone().any(|(part, _)| overlaps(part, leaf)) {
                    choices.push((is_it, self.overlaid(leaf, Some(item), parts)?));
                }
            }
            choices.extend((choices.is_empty() || starts.len() > 1).then(|| (starts[0].0, item.clone())));
            *item = self.selected(choices)?;
        }
        self.variables[position] = variable.with_items(items);
        Ok(())
    }

    /// The value of a leaf once some others have been written over it. Without a value of its own it starts as zero.
    fn overlaid<'v>(
        &mut self,
        leaf: Leaf,
        own: Option<&Value>,
        parts: impl Iterator<Item = (Leaf, &'v Value)>,
    ) -> Flow<Value> {
        let parts: Vec<_> = parts.filter(|&(part, _)| overlaps(part, leaf)).collect();
        let dtype = match (&parts[..], leaf.1) {
            (&[(only, value)], _) if only == leaf => {
                return super::join::agreed(value.clone(), || "this pointer".into());
            }
            (_, Some(dtype)) => dtype,
            (_, None) => bail!("a pointer cannot be made of numbers"),
        };
        let wide = unsigned(parts.iter().map(|&(part, _)| size(part)).chain([size(leaf), 4]).max().unwrap_or(4));
        let bits = |this: &mut Self, value: &Value, leaf: Leaf| -> Flow<Value> {
            let bits = this.bitcast(value, unsigned(size(leaf)))?;
            this.convert(&bits, wide).map(Value::from)
        };
        let mut whole = match own {
            Some(own) => bits(self, own, leaf)?,
            None => self.constant(wide, 0).into(),
        };
        for (part, value) in parts {
            let (value, shift) = (bits(self, value, part)?, 8 * (part.0 - leaf.0));
            let (op, covered) = match shift {
                0.. => (BinaryOp::ShiftLeft, ((1 << (8 * size(part))) - 1) << shift),
                _ => (BinaryOp::ShiftRight, -1),
            };
            let kept = self.constant(wide, (!covered & ((1i128 << (8 * size(leaf))) - 1)) as u64).into();
            let (value, kept) =
                (self.binary(op, &value, &Value::Int(shift.abs()))?, self.binary(BinaryOp::And, &whole, &kept)?);
            whole = self.binary(BinaryOp::Or, &kept, &value)?;
        }
        let narrowed = self.convert(&whole, unsigned(size(leaf)))?;
        self.bitcast(&narrowed.into(), dtype)
    }
}
