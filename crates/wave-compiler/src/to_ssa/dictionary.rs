//! Dictionaries, whose keys are known at compile time, and which never change.

use super::iteration::text;
use super::value::{Form, Value};
use super::{Checker, Flow};
use crate::syntax::CompareOp;

/// A dictionary's keys, and its values.
pub(super) fn columns(dictionary: &Value) -> [&[Value]; 2] {
    [0, 1].map(|column| dictionary.items()[column].items())
}

impl Checker<'_> {
    pub(super) fn dictionary(&mut self, pairs: &[Value]) -> Flow<Value> {
        let (mut keys, mut values) = (Vec::<Value>::new(), Vec::new());
        for pair in pairs {
            let [key, value] = pair.items() else { bail!("expected a key and a value, not {}", pair.describe()) };
            if !self.precedes(key, 0) || key.holds_objects() {
                bail!("the keys of a dictionary must be known at compile time");
            }
            self.spend(1 + keys.len() / 8)?;
            let is_same =
                |other: &Value| other.is(key) || other.as_float().is_some() && other.as_float() == key.as_float();
            match keys.iter().position(is_same) {
                Some(at) => values[at] = value.clone(),
                None => {
                    keys.push(key.clone());
                    values.push(value.clone());
                }
            }
        }
        Ok(Value::group(Form::Dict, vec![Value::tuple(keys), Value::tuple(values)]))
    }

    /// The value under a key, or else the default. With none, a missing key is an error.
    pub(super) fn look_up(&mut self, dictionary: &Value, key: &Value, default: Option<&Value>) -> Flow<Value> {
        let ([keys, values], mut choices) = (columns(dictionary), Vec::new());
        self.spend(keys.len())?;
        let mut last = default.cloned();
        for (candidate, value) in keys.iter().zip(values) {
            let is_it = self.compare(CompareOp::Equal, key, candidate)?;
            match self.bits(is_it) {
                Some(0) => {}
                Some(_) => last = Some(value.clone()),
                None => choices.push((is_it, value.clone())),
            }
        }
        if last.is_none() {
            let message =
                [text("the dictionary has no key "), Value::group(Form::Field, vec![key.clone(), text("!r")])];
            let Some((_, first)) = choices.first().cloned() else { bail!("{}", self.text_of(&message)?) };
            let is_there = self.compare(CompareOp::In, key, dictionary)?;
            self.require(is_there, &message)?;
            last = Some(first);
        }
        self.select_among(last.expect("it was just given"), &choices)
    }
}
