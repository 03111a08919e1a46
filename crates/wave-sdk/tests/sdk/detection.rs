//! What the environment selects. Each case runs in a process of its own.

use std::process::Command;

use wave_sdk::{Backend, EmulatorOptions, Launch, device};

use crate::cache::files;
use crate::{empty_folder, increment, refusal};

/// Also the child process of the tests below, which read what it prints.
#[test]
fn the_detected_device_runs_a_kernel() {
    let device = device::detect().unwrap_or_else(|error| panic!("[{error}]"));
    let mut values = [41];
    increment().launch(&device, &[(&mut values[..]).into()], &Launch::default()).unwrap();
    assert_eq!(values, [42]);
    println!("[{} check={} threads={}]", device.backend(), device.info().check, device.info().compute_units);
}

fn outcome(variables: &[(&str, &str)]) -> String {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "detection::the_detected_device_runs_a_kernel", "--show-output"]);
    for name in ["WAVE_BACKEND", "WAVE_CHECK", "WAVE_EMU_THREADS", "WAVE_CACHE_SIZE"] {
        child.env_remove(name);
    }
    let output = String::from_utf8(child.envs(variables.iter().copied()).output().unwrap().stdout).unwrap();
    output.split(['[', ']']).nth(1).unwrap_or(&output).to_owned()
}

#[test]
fn the_environment_is_obeyed_or_refused() {
    let emulator = ("WAVE_BACKEND", "emulator");
    assert_eq!(outcome(&[emulator, ("WAVE_CHECK", "")]), "emulator check=false threads=1");
    assert_eq!(outcome(&[("WAVE_CHECK", "1"), ("WAVE_EMU_THREADS", "3")]), "emulator check=true threads=3");
    assert_eq!(
        outcome(&[("WAVE_BACKEND", "cuda")]),
        "WAVE_BACKEND is 'cuda', and must be one of metal, ptx, hip, sycl, vulkan, emulator, or cpu"
    );
    assert_eq!(
        outcome(&[emulator, ("WAVE_EMU_THREADS", "0")]),
        "WAVE_EMU_THREADS is '0', and must be a positive number or auto"
    );
    assert_eq!(
        outcome(&[("WAVE_BACKEND", "ptx"), ("WAVE_CHECK", "1")]),
        "WAVE_CHECK needs the emulator, and WAVE_BACKEND is 'ptx'"
    );
}

#[test]
fn an_absent_backend_is_an_error_with_its_reason() {
    let survey = device::survey();
    assert_eq!(survey.iter().map(|(backend, _)| *backend).collect::<Vec<_>>(), Backend::ALL);
    for (backend, reason) in survey.into_iter().filter_map(|(backend, found)| Some((backend, found.err()?))) {
        let expected = format!("WAVE_BACKEND is '{backend}', but the {backend} backend is not available: {reason}");
        assert_eq!(outcome(&[("WAVE_BACKEND", backend.name())]), expected);
    }
    assert_eq!(device::all().unwrap().last(), Some(&device::with_backend(Backend::Emulator).unwrap()));
    let odd = device::emulator(EmulatorOptions { wave_width: Some(12), ..Default::default() });
    assert_eq!(refusal(odd), "ValueError: wave_width must be 8, 16, 32 or 64, not 12");
}

#[test]
fn a_second_process_finds_the_first_ones_code() {
    let folder = empty_folder("between-processes");
    let run = |size| {
        let variables =
            [("WAVE_BACKEND", "emulator"), ("WAVE_CACHE_DIR", folder.to_str().unwrap()), ("WAVE_CACHE_SIZE", size)];
        assert!(outcome(&variables).starts_with("emulator"));
        files(&folder)
    };
    assert!(run("0").is_empty());
    let entry = run("10M").remove(0);
    let intact = std::fs::read(&entry).unwrap();
    // A hit touches the entry, and a miss would replace it, leaving this link behind.
    let link = empty_folder("between-processes-link").join("link");
    std::fs::hard_link(&entry, &link).unwrap();
    assert_eq!(run("").len(), 1);
    std::fs::write(&link, "damaged").unwrap();
    assert_eq!(std::fs::read(&entry).unwrap(), b"damaged");
    run("");
    assert_eq!(std::fs::read(&entry).unwrap(), intact);
}
