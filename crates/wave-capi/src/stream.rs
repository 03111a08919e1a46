//! `wave_stream_t`, `wave_event_t`, `wave_capture_t` and `wave_graph_t`.

use std::ffi::c_int;

use wave_sdk::{Capture, Event, Graph, Stream};

use crate::boundary::{create, destructor, required, status};
use crate::device::{self, DeviceHandle};

destructor!(wave_free_stream, Stream);
destructor!(wave_free_event, Event);
destructor!(wave_free_capture, Capture);
destructor!(wave_free_graph, Graph);

#[unsafe(no_mangle)]
extern "C" fn wave_create_stream(device: Option<&DeviceHandle>) -> Option<Box<Stream>> {
    create(|| Stream::new(device::of(device)?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_stream_synchronize(stream: Option<&Stream>) -> c_int {
    status(|| required(stream, "stream")?.synchronize())
}

#[unsafe(no_mangle)]
extern "C" fn wave_stream_wait(stream: Option<&Stream>, event: Option<&Event>) -> c_int {
    status(|| required(stream, "stream")?.wait_for_event(required(event, "event")?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_create_event(device: Option<&DeviceHandle>) -> Option<Box<Event>> {
    create(|| Event::new(device::of(device)?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_event_record(event: Option<&Event>, stream: Option<&Stream>) -> c_int {
    status(|| {
        let event = required(event, "event")?;
        event.record(stream.unwrap_or(&event.device().default_stream()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn wave_event_synchronize(event: Option<&Event>) -> c_int {
    status(|| required(event, "event")?.synchronize())
}

#[unsafe(no_mangle)]
extern "C" fn wave_event_elapsed_ms(start: Option<&Event>, end: Option<&Event>, elapsed: Option<&mut f64>) -> c_int {
    status(|| {
        *required(elapsed, "elapsed")? = required(start, "start")?.elapsed_ms(required(end, "end")?)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn wave_begin_capture(device: Option<&DeviceHandle>) -> Option<Box<Capture>> {
    create(|| device::of(device)?.capture())
}

#[unsafe(no_mangle)]
extern "C" fn wave_end_capture(capture: Option<Box<Capture>>) -> Option<Box<Graph>> {
    create(|| required(capture, "capture")?.finish())
}

#[unsafe(no_mangle)]
extern "C" fn wave_graph_replay(graph: Option<&Graph>, stream: Option<&Stream>) -> c_int {
    status(|| required(graph, "graph")?.replay(stream))
}
