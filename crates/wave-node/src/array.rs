//! Arrays. A new one is made at once; reading or writing one takes its turn behind the launches.

use std::cell::RefCell;

use napi::Env;
use napi::bindgen_prelude::{External, Object, Uint8Array};
use napi_derive::napi;
use wave_sdk::{Array, ArrayRef, DType, Device, Error, Result, Scalar};

use crate::failure::{Outcome, throwing};
use crate::number::{self, Number};
use crate::queue;

/// Empty once it has been disposed of. Queued work holds a clone.
pub struct Slot(RefCell<Option<Array>>);

impl Slot {
    pub fn new(array: Array) -> External<Self> {
        let bytes = array.layout().packed_bytes();
        External::new_with_size_hint(Self(Some(array).into()), bytes)
    }

    pub fn get(&self) -> Result<Array> {
        self.0.borrow().clone().ok_or_else(|| Error::Value("the array has been disposed of".into()))
    }
}

fn dtype(name: &str) -> Result<DType> {
    DType::from_name(name).ok_or_else(|| Error::Type(format!("'{name}' is not an element type")))
}

fn upload(device: &Device, dtype: DType, shape: &[usize], contents: &[u8]) -> Result<Array> {
    let count = shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
    let given = contents.len() / dtype.size();
    if given != count {
        return Err(Error::Value(format!("the shape {shape:?} has {count} elements, not {given}")));
    }
    Array::from_host(device, &ArrayRef::from_bytes(contents, dtype, shape)?)
}

/// Refuses an integer that a float type would change, and a number that it would make infinite.
fn require_kept(value: Scalar, dtype: DType) -> Result<()> {
    let Some(Scalar::Float(stored)) = value.to_bits(dtype).map(|bits| Scalar::from_bits(bits, dtype)) else {
        return Ok(());
    };
    match value {
        Scalar::Int(whole) if stored.is_infinite() || stored as i128 != whole => {}
        Scalar::Float(float) if stored.is_infinite() && float.is_finite() => {}
        _ => return Ok(()),
    }
    let advice = format!("give `array` a type that holds it, or \"{dtype}\" to round it");
    Err(Error::Value(format!("{dtype} would change {value} to {}: {advice}", Scalar::Float(stored))))
}

/// The bytes of some elements. The package calls it for a few at a time, since each takes many bytes on its way here.
#[napi(catch_unwind)]
pub fn encode_elements(env: &Env, values: Vec<Number>, element: String, may_round: bool) -> napi::Result<Uint8Array> {
    throwing(env, || {
        let (dtype, values) = (dtype(&element)?, values.iter().map(number::scalar).collect::<Result<Vec<_>>>()?);
        if !may_round {
            values.iter().try_for_each(|&value| require_kept(value, dtype))?;
        }
        Ok(wave_sdk::array::bytes_of(&values, dtype)?.into())
    })
}

fn download(array: Result<Array>, as_type: &str) -> Outcome<Uint8Array> {
    let (array, dtype) = (array?, dtype(as_type)?);
    Ok(if dtype == array.dtype() { array } else { array.astype(dtype)? }.to_bytes()?.into())
}

#[napi(catch_unwind)]
pub fn create_array(
    env: &Env,
    device: &External<Device>,
    element: String,
    shape: Vec<f64>,
    contents: &[u8],
) -> napi::Result<External<Slot>> {
    throwing(env, || Ok(Slot::new(upload(device, dtype(&element)?, &number::shape(&shape)?, contents)?)))
}

#[napi(catch_unwind)]
pub fn full_array(
    env: &Env,
    device: &External<Device>,
    element: String,
    shape: Vec<f64>,
    value: Number,
) -> napi::Result<External<Slot>> {
    let create = || Array::full(device, &number::shape(&shape)?, dtype(&element)?, number::scalar(&value)?);
    throwing(env, || Ok(Slot::new(create()?)))
}

#[napi(catch_unwind)]
pub fn write_array(env: &Env, slot: &External<Slot>, contents: &[u8]) -> napi::Result<()> {
    let target = throwing(env, || Ok(slot.get()?))?;
    let source = throwing(env, || Ok(upload(target.device(), target.dtype(), target.shape(), contents)?))?;
    queue::wait(env, move || Ok(target.assign(&source)?))
}

#[napi(catch_unwind)]
pub fn read_array<'env>(env: &'env Env, slot: &External<Slot>, element: String) -> napi::Result<Object<'env>> {
    let array = slot.get();
    queue::promise(env, move || download(array, &element))
}

#[napi(catch_unwind)]
pub fn read_array_now(env: &Env, slot: &External<Slot>, element: String) -> napi::Result<Uint8Array> {
    let array = slot.get();
    queue::wait(env, move || download(array, &element))
}

#[napi(catch_unwind)]
pub fn dispose_array(slot: &External<Slot>) {
    slot.0.take();
}
