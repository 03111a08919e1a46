//! Faults and prints.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use wave_sdk::{Array, DType, EmulatorOptions, Error, Failure, Launch, Module, Options, SourceLine, Stream, device};

use crate::{devices, emulator, increment, ints, kernel, kernel_with, mock, read, refusal};

thread_local! {
    static PRINTED: RefCell<String> = const { RefCell::new(String::new()) };
    static INTERRUPTED: Cell<bool> = const { Cell::new(false) };
}

#[test]
fn a_bad_index_is_raised_once_at_the_next_wait() {
    let gather = kernel("def gather(a: wg.i32[:, :], at: wg.i32[:]):\n    i = wg.thread_id()\n    at[i] = a[0, at[i]]");
    for device in devices() {
        let (a, mut positions) = (Array::ones(&device, &[2, 5], DType::I32).unwrap(), [0; 300]);
        positions[299] = -4;
        let at = ints(&device, &positions);
        gather.launch(&device, &[(&a).into(), (&at).into()], &Launch::default()).unwrap();
        increment().launch(&device, &[(&at).into()], &Launch::size(301)).unwrap();

        let Err(Error::Kernel(error)) = at.to_vec::<i32>() else { panic!() };
        assert_eq!(error.failure, Failure::Index { array: "a".into(), axis: 1, index: -4, extent: 5 });
        assert_eq!(error.source, Some(SourceLine { file: "test.py".into(), line: 5 }));
        assert_eq!((error.thread.workgroup, error.thread.local), ([1, 0, 0], [43, 0, 0]));
        let text =
            "index -4 is out of bounds for axis 1 of 'a', whose extent is 5 (kernel 'gather', test.py:5, thread 299)";
        assert_eq!(error.to_string(), text);

        increment().launch(&device, &[(&at).into()], &Launch::default()).unwrap();
        assert_eq!(read(&at)[298..], [3, -2]);
    }
}

#[test]
fn prints_and_assertions_read_as_pythons() {
    wave_sdk::set_output(Some(Arc::new(|text| PRINTED.with_borrow_mut(|printed| printed.push_str(text)))));
    let talk = kernel(
        "def talk(x: wg.f32, n: wg.i64):
    print(x, n, x > 0, f'{x:8.3f}|{n:#x}')
    assert n < 0, f'n is {n}'",
    );
    for device in devices() {
        talk.launch(&device, &[0.1.into(), (-255).into()], &Launch::size(1)).unwrap();
        talk.launch(&device, &[(-1e20).into(), (1i64 << 40).into()], &Launch::size(1)).unwrap();
        let error = refusal(device.synchronize());
        assert_eq!(error, "KernelError: assertion failed: n is 1099511627776 (kernel 'talk', test.py:5, thread 0)");
        device.synchronize().unwrap();
        let second = "-1e+20 1099511627776 False -100000002004087734272.000|0x10000000000\n";
        assert_eq!(PRINTED.take(), format!("0.1 -255 True    0.100|-0xff\n{second}"));
    }
}

#[test]
fn the_buffer_is_read_only_after_a_kernel_that_can_report() {
    let (device, gpu) = mock::gpu();
    let a = ints(&device, &[0]);
    let unchecked =
        kernel_with("def set(a: wg.i32[:]):\n    a[0] = 1", &Options { bounds_check: false, ..Options::default() });
    let downloaded = |kernel: &wave_sdk::Kernel| {
        kernel.launch(&device, &[(&a).into()], &Launch::default()).unwrap();
        gpu.state().downloaded = 0;
        (0..3).for_each(|_| device.synchronize().unwrap());
        gpu.state().downloaded
    };
    assert_eq!([&unchecked, &increment(), &unchecked].map(downloaded), [0, 16, 0]);
}

#[test]
fn a_fault_on_a_stream_that_was_not_waited_for_is_not_lost() {
    let (device, gpu) = mock::gpu();
    let (a, ours, quiet) = (ints(&device, &[0]), Stream::new(&device).unwrap(), Stream::new(&device).unwrap());
    increment().launch(&device, &[(&a).into()], &Launch::size(2).on(&ours)).unwrap();
    quiet.synchronize().unwrap();
    assert!(gpu.state().unfinished() > 0, "waiting for one stream waited for another");
    assert!(refusal(ours.synchronize()).starts_with("KernelError"));

    // SAFETY: the mock has a stream at every handle.
    let theirs = unsafe { Stream::from_raw(&device, mock::FOREIGN) }.unwrap();
    let fail = kernel("def fail(n: wg.i32):\n    assert n");
    fail.launch(&device, &[0.into()], &Launch::size(1).on(&theirs)).unwrap();
    assert_eq!(read(&a), [1]);
    assert_eq!(refusal(device.synchronize()), "KernelError: assertion failed: n (kernel 'fail', test.py:4, thread 0)");
}

#[test]
fn a_dropped_kernel_still_reports_and_is_then_unloaded() {
    let (device, gpu) = mock::gpu();
    let (a, binary) = (ints(&device, &[0]), increment().binary().clone());
    let loaded = || gpu.state().loaded.load(Ordering::Relaxed);
    for round in 0..200 {
        let launch = Launch::size(if round == 0 { 2 } else { 1 });
        Module::from(binary.clone()).kernels()[0].launch(&device, &[(&a).into()], &launch).unwrap();
        assert!(loaded() <= 65);
    }
    assert!(refusal(device.synchronize()).contains("kernel 'increment'"));
    assert_eq!((read(&a), loaded()), (vec![200], 0));
}

#[test]
fn the_checkers_finding_waits_with_the_arrays_device() {
    let plain = emulator();
    let checking =
        device::emulator(EmulatorOptions { index: plain.info().index, check: Some(true), ..Default::default() });
    let (a, race) = (ints(&plain, &[0]), kernel("def collide(a: wg.i32[:]):\n    a[0] = wg.thread_id()"));
    race.launch(&checking.unwrap(), &[(&a).into()], &Launch::size(2)).unwrap();
    let error = refusal(a.to_vec::<i32>());
    assert!(error.starts_with("KernelError") && error.contains("race") && error.contains("test.py:4"), "{error}");
}

#[test]
fn an_endless_kernel_is_interrupted() {
    wave_sdk::set_interrupt_check(Some(|| INTERRUPTED.get()));
    let (device, spin) = (emulator(), kernel("def spin(a: wg.i32[:]):\n    while a[0] == 0:\n        a[1] += 1"));
    let a = ints(&device, &[0, 0]);
    INTERRUPTED.set(true);
    assert!(matches!(spin.launch(&device, &[(&a).into()], &Launch::size(1)), Err(Error::Interrupted)));
    INTERRUPTED.set(false);
    assert_eq!(read(&a)[0], 0);
}

#[test]
fn each_thread_hears_of_its_own_fault_whoever_waits_first() {
    let fail = kernel("def fail(n: wg.i32):\n    assert n < 0, f'{n}'");
    for device in devices() {
        let capture = device.capture().unwrap();
        fail.launch(&device, &[0.into()], &Launch::size(1)).unwrap();
        let (graph, launched) = (capture.finish().unwrap(), std::sync::Barrier::new(4));
        std::thread::scope(|scope| {
            for n in 0..4 {
                let (device, fail, graph, launched) = (&device, &fail, &graph, &launched);
                scope.spawn(move || {
                    let queued =
                        if n == 0 { graph.replay(None) } else { fail.launch(device, &[n.into()], &Launch::size(1)) };
                    launched.wait();
                    queued.unwrap();
                    assert!(refusal(device.synchronize()).contains(&format!("failed: {n} ")));
                });
            }
        });
        device.synchronize().unwrap();
    }
}

#[test]
fn many_threads_launch_and_wait_at_once() {
    let add = kernel("def add(total: wg.i32[:], own: wg.i32[:]):\n    wg.atomic_add(total, 0, own[wg.thread_id()])");
    for device in devices() {
        let total = ints(&device, &[0]);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let stream = Stream::new(&device).unwrap();
                    for round in 0..50 {
                        let own = Array::ones(&device, &[3], DType::I32).unwrap();
                        add.launch(&device, &[(&total).into(), (&own).into()], &Launch::default().on(&stream)).unwrap();
                        if round % 10 == 0 {
                            stream.synchronize().unwrap();
                        }
                    }
                });
            }
        });
        assert_eq!(read(&total), [8 * 50 * 3]);
    }
}
