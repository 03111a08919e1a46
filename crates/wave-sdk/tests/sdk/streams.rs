//! Streams, events and graphs.

use wave_sdk::{Array, DType, Event, Launch, Stream};

use crate::{devices, emulator, increment, ints, kernel, mock, read, refusal};

const DOUBLE: &str = "def double(a: wg.i32[:]):\n    a[wg.thread_id()] *= 2";

#[test]
fn an_event_orders_two_streams() {
    for device in devices() {
        let (a, event) = (ints(&device, &[1]), Event::new(&device).unwrap());
        let [first, second] = [(); 2].map(|()| Stream::new(&device).unwrap());
        increment().launch(&device, &[(&a).into()], &Launch::default().on(&first)).unwrap();
        event.record(&first).unwrap();
        second.wait_for_event(&event).unwrap();
        kernel(DOUBLE).launch(&device, &[(&a).into()], &Launch::default().on(&second)).unwrap();
        second.synchronize().unwrap();
        assert!(event.is_done().unwrap() && second.is_done().unwrap());
        assert_eq!(read(&a), [4]);
    }
}

#[test]
fn events_time_the_work_between_them() {
    for device in devices() {
        let [start, end] = [(); 2].map(|()| Event::new(&device).unwrap());
        let a = ints(&device, &[0; 1000]);
        start.record(&device.default_stream()).unwrap();
        assert!(refusal(start.elapsed_ms(&end)).starts_with("ValueError: both events"));
        increment().launch(&device, &[(&a).into()], &Launch::default()).unwrap();
        end.record(&device.default_stream()).unwrap();
        let elapsed = start.elapsed_ms(&end).unwrap();
        assert!(elapsed > 0.0 && end.elapsed_ms(&start).unwrap() == -elapsed);
    }
}

#[test]
fn streams_are_asynchronous_reused_and_tied_to_their_device() {
    let (device, gpu) = mock::gpu();
    let a = ints(&device, &[0]);
    for _ in 0..100 {
        let stream = Stream::new(&device).unwrap();
        increment().launch(&device, &[(&a).into()], &Launch::default().on(&stream)).unwrap();
        assert!(!stream.is_done().unwrap());
    }
    assert_eq!((read(&a), gpu.state().queues), (vec![100], 1));
    let other = Stream::new(&emulator()).unwrap();
    assert!(
        refusal(increment().launch(&device, &[(&a).into()], &Launch::default().on(&other)))
            .contains("the stream belongs to")
    );
}

#[test]
fn a_graph_runs_at_each_replay_and_not_before() {
    for device in devices() {
        let (a, side) = (ints(&device, &[1, 2]), Stream::new(&device).unwrap());
        let capture = device.capture().unwrap();
        let scratch = ints(&device, &[10, 20]);
        let add = kernel("def add(a: wg.i32[:], b: wg.i32[:]):\n    i = wg.thread_id()\n    b[i] += a[i]");
        add.launch(&device, &[(&a).into(), (&scratch).into()], &Launch::default()).unwrap();
        side.wait_for_stream(&device.default_stream()).unwrap();
        kernel(DOUBLE).launch(&device, &[(&scratch).into()], &Launch::default().on(&side)).unwrap();
        a.assign(&scratch).unwrap();
        drop(scratch);
        let graph = capture.finish().unwrap();

        let bystander = Array::zeros(&device, &[2], DType::I32).unwrap();
        assert_eq!(read(&a), [1, 2]);
        graph.replay(None).unwrap();
        assert_eq!(read(&a), [22, 44]);
        graph.replay(Some(&side)).unwrap();
        assert_eq!((read(&a), read(&bystander)), (vec![64, 128], vec![0, 0]));
    }
}

#[test]
fn zeros_made_in_a_capture_are_zeros_at_each_replay() {
    for device in devices() {
        let capture = device.capture().unwrap();
        let a = Array::zeros(&device, &[1], DType::I32).unwrap();
        increment().launch(&device, &[(&a).into()], &Launch::default()).unwrap();
        let graph = capture.finish().unwrap();
        (0..2).for_each(|_| graph.replay(None).unwrap());
        assert_eq!(read(&a), [1]);
    }
}

#[test]
fn graphs_nest_and_report_faults() {
    for device in devices() {
        let a = ints(&device, &[0]);
        let capture = device.capture().unwrap();
        increment().launch(&device, &[(&a).into()], &Launch::size(2)).unwrap();
        let inner = capture.finish().unwrap();
        let capture = device.capture().unwrap();
        (0..3).for_each(|_| inner.replay(None).unwrap());
        let outer = capture.finish().unwrap();
        drop(inner);
        for replays in 1..3 {
            device.synchronize().unwrap();
            outer.replay(None).unwrap();
            assert!(refusal(device.synchronize()).starts_with("KernelError"));
            assert_eq!(read(&a), [3 * replays]);
        }
    }
}

#[test]
fn a_driver_with_graphs_gets_one_call_for_a_replay() {
    let (device, gpu) = mock::gpu();
    let a = ints(&device, &[0]);
    let capture = device.capture().unwrap();
    (0..10).for_each(|_| increment().launch(&device, &[(&a).into()], &Launch::default()).unwrap());
    capture.finish().unwrap().replay(None).unwrap();
    assert_eq!((read(&a), gpu.state().replays), (vec![10], 1));
}

#[test]
fn a_capture_refuses_waits_and_leaves_other_threads_alone() {
    for device in devices() {
        let a = ints(&device, &[0]);
        let capture = device.capture().unwrap();
        increment().launch(&device, &[(&a).into()], &Launch::default()).unwrap();
        assert!(refusal(a.to_vec::<i32>()).contains("during a capture"));
        assert!(refusal(device.synchronize()).contains("during a capture"));
        assert!(
            refusal(increment().launch(&device, &[(&mut [0][..]).into()], &Launch::default())).contains("host array")
        );
        assert!(refusal(device.capture()).contains("already capturing"));
        std::thread::scope(|scope| scope.spawn(|| a.fill(5).unwrap()).join().unwrap());
        drop(capture);
        assert_eq!(read(&a), [5]);
    }
}
