//! Devices.

use napi::Env;
use napi::bindgen_prelude::{External, Object};
use napi_derive::napi;
use wave_sdk::{Device, EmulatorOptions, device};

use crate::failure::throwing;
use crate::{number, queue};

#[napi(object, object_from_js = false)]
pub struct Described {
    pub handle: External<Device>,
    pub backend: &'static str,
    pub vendor: &'static str,
    pub name: String,
    pub index: f64,
    pub wave_width: u32,
}

impl From<Device> for Described {
    fn from(device: Device) -> Self {
        Self {
            backend: device.backend().name(),
            vendor: device.vendor().name(),
            name: device.name().into(),
            index: device.index as f64,
            wave_width: device.wave_width,
            handle: External::new(device),
        }
    }
}

#[napi(object, object_to_js = false)]
pub struct Choice {
    pub backend: Option<String>,
    pub index: Option<f64>,
    pub wave_width: Option<f64>,
    pub check: Option<bool>,
}

#[napi(catch_unwind)]
pub fn detect_device(env: &Env) -> napi::Result<Described> {
    throwing(env, || Ok(device::detect()?.into()))
}

#[napi(catch_unwind)]
pub fn open_device(env: &Env, choice: Choice) -> napi::Result<Object<'_>> {
    queue::promise(env, move || {
        let index = number::count(choice.index.unwrap_or(0.0), "index")?;
        let wave_width = choice.wave_width.map(|width| number::count(width, "waveWidth")).transpose()?;
        let wave_width = wave_width.map(|width| u32::try_from(width).unwrap_or(u32::MAX));
        let options = EmulatorOptions { index, wave_width, check: choice.check, ..EmulatorOptions::default() };
        Ok(Described::from(device::choose(choice.backend.as_deref(), options)?))
    })
}

#[napi(catch_unwind)]
pub fn all_devices(env: &Env) -> napi::Result<Object<'_>> {
    queue::promise(env, || Ok(device::all()?.into_iter().map(Described::from).collect::<Vec<_>>()))
}
