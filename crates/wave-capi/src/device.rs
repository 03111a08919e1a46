//! `wave_device_t`.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null;

use wave_sdk::{Device, EmulatorOptions, Error, Vendor, device};

use crate::boundary::{Text, c_string, create, destructor, guard, required, status};

pub struct DeviceHandle {
    pub device: Device,
    name: CString,
    backend: CString,
}

impl From<Device> for DeviceHandle {
    fn from(device: Device) -> Self {
        Self { name: c_string(device.name()), backend: c_string(device.backend().name()), device }
    }
}

/// The device behind a handle.
#[inline]
pub fn of(handle: Option<&DeviceHandle>) -> wave_sdk::Result<&Device> {
    Ok(&required(handle, "device")?.device)
}

destructor!(wave_free_device, DeviceHandle);

#[unsafe(no_mangle)]
extern "C" fn wave_detect_device() -> Option<Box<DeviceHandle>> {
    create(|| Ok(device::detect()?.into()))
}

#[unsafe(no_mangle)]
extern "C" fn wave_open_device(backend: Text, index: usize) -> Option<Box<DeviceHandle>> {
    create(
        || Ok(device::choose(Some(backend.get("backend")?), EmulatorOptions { index, ..Default::default() })?.into()),
    )
}

#[unsafe(no_mangle)]
extern "C" fn wave_open_emulator(wave_width: u32, check: bool) -> Option<Box<DeviceHandle>> {
    let options = EmulatorOptions { wave_width: Some(wave_width), check: Some(check), ..EmulatorOptions::default() };
    create(|| Ok(device::emulator(options)?.into()))
}

#[unsafe(no_mangle)]
extern "C" fn wave_device_count() -> usize {
    guard(|| Ok(device::all()?.len())).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn wave_device_at(position: usize) -> Option<Box<DeviceHandle>> {
    let absent = || Error::Value(format!("there is no device at position {position}"));
    create(|| Ok(device::all()?.into_iter().nth(position).ok_or_else(absent)?.into()))
}

#[unsafe(no_mangle)]
extern "C" fn wave_device_vendor(device: Option<&DeviceHandle>) -> c_int {
    match guard(|| Ok(of(device)?.vendor())) {
        Some(Vendor::Apple) => 0,
        Some(Vendor::Nvidia) => 1,
        Some(Vendor::Amd) => 2,
        Some(Vendor::Intel) => 3,
        Some(Vendor::Emulator) => 4,
        _ => 5,
    }
}

#[unsafe(no_mangle)]
extern "C" fn wave_device_name(device: Option<&DeviceHandle>) -> *const c_char {
    guard(|| Ok(required(device, "device")?.name.as_ptr())).unwrap_or(null())
}

#[unsafe(no_mangle)]
extern "C" fn wave_device_backend_name(device: Option<&DeviceHandle>) -> *const c_char {
    guard(|| Ok(required(device, "device")?.backend.as_ptr())).unwrap_or(null())
}

#[unsafe(no_mangle)]
extern "C" fn wave_device_wave_width(device: Option<&DeviceHandle>) -> u32 {
    guard(|| Ok(of(device)?.wave_width)).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn wave_synchronize(device: Option<&DeviceHandle>) -> c_int {
    status(|| of(device)?.synchronize())
}
