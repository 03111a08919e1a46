//! The CUDA driver's own code, in a child process that loads a stand-in for NVIDIA's library. This shows which calls
//! are made, and nothing of what a GPU computes.

use std::ffi::c_int;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use wave_sdk::{Array, Backend, DType, Error, Event, Kernel, Language, Launch, RawBuffer, Stream, device, f16, kernel};

use crate::{empty_folder, ints, read, refusal};

/// Set in the child, where a test plays the program's part.
const CHILD: &str = "STAND_IN_CHILD";

fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

fn library_folder() -> &'static PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let (folder, source) =
            (empty_folder("cuda"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/stand_in_cuda.c"));
        assert!(
            Command::new("cc")
                .args(["-shared", "-fPIC", source, "-o"])
                .arg(folder.join("libcuda.so.1"))
                .status()
                .unwrap()
                .success()
        );
        folder
    })
}

/// Runs the calling test again as the child, and gives the lines that it and the stand-in wrote.
fn calls(variables: &[(&str, &str)]) -> Vec<String> {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env_clear();
    child.env(CHILD, "1").env("LD_LIBRARY_PATH", library_folder()).env("WAVE_CACHE_SIZE", "0");
    let output = child.envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    text.lines().filter_map(|line| Some(line.split_once("cuda: ")?.1.to_owned())).collect()
}

fn idle(name: &str) -> Kernel {
    kernel::compile(&format!(".kernel {name}\n    halt\n.end\n"), Language::WaveAsm).unwrap().into()
}

#[test]
fn work_reaches_the_right_card_and_leaves_the_threads_context() {
    if !is_child() {
        let first = "card 1 runs 2,3,4 of 5,6,7 with 0 shared on the default stream";
        let large = "card 0 runs 1,1,1 of 256,1,1 with 80000 shared on a stream";
        let expected = ["compile for sm_90", first, "compile for sm_90", "allow 80000 shared", large];
        return assert_eq!(calls(&[]), [&expected[..], &["begin capture", large, "end capture", "replay"]].concat());
    }
    let [zero, one] = [0, 1].map(|index| device::open(Backend::Ptx, index).unwrap());
    assert_eq!(
        (device::detect().unwrap().to_string(), zero.info().limits.shared_bytes),
        ("ptx:0 (Card 0)".into(), 232_448)
    );
    // SAFETY: the stand-in is already loaded, and has this function.
    let current = || unsafe {
        let (library, mut context) = (libloading::Library::new("libcuda.so.1").unwrap(), 0usize);
        library.get::<extern "C" fn(&mut usize) -> c_int>("cuCtxGetCurrent").unwrap()(&mut context);
        context
    };
    let there = ints(&one, &[1, 2]);
    assert_eq!(current(), 0);
    let here = there.to_device(&zero).unwrap();
    idle("idle").launch(&one, &[], &Launch::grid([2, 3, 4]).workgroup([5, 6, 7])).unwrap();
    assert_eq!((read(&here.copy().unwrap()), read(&there), current()), (vec![1, 2], vec![1, 2], 1));
    assert_eq!(device::cuda_device_of(there.address()).unwrap(), one);
    assert_eq!(Array::ones(&zero, &[3], DType::F16).unwrap().to_vec::<f16>().unwrap(), [f16::ONE; 3]);
    assert_eq!(Array::ones(&zero, &[3], DType::F32).unwrap().to_vec::<f32>().unwrap(), [1.0; 3]);
    assert!(matches!(RawBuffer::new(&zero, 600 << 20), Err(Error::OutOfMemory { .. })));

    let large =
        crate::kernel("def large(a: wg.i32[:]):\n    s = wg.shared(20000, wg.i32)\n    s[a[0]] = 1\n    a[0] = s[1]");
    let (stream, [start, end]) = (Stream::new(&zero).unwrap(), [(); 2].map(|()| Event::new(&zero).unwrap()));
    start.record(&stream).unwrap();
    large.launch(&zero, &[(&here).into()], &Launch::default().on(&stream)).unwrap();
    end.record(&stream).unwrap();
    assert_eq!((start.elapsed_ms(&end).unwrap(), stream.is_done().unwrap()), (1.0, false));
    let capture = zero.capture().unwrap();
    large.launch(&zero, &[(&here).into()], &Launch::default()).unwrap();
    capture.finish().unwrap().replay(None).unwrap();
    assert!(
        refusal(idle("unloved").launch(&zero, &[], &Launch::size(1))).ends_with("meaning\nthe compiler's own words")
    );
    device::synchronize_all().unwrap();
}

#[test]
fn code_is_a_library_where_loading_is_lazy_and_a_refusal_still_has_its_words() {
    if !is_child() {
        let run = "card 0 runs 1,1,1 of 1,1,1 with 0 shared on the default stream";
        let (load, unload) = ("load a library", "unload a library");
        assert_eq!(calls(&[("STAND_IN_LAZY", "1")]), [load, run, unload, load, unload]);
        return assert_eq!(calls(&[]), ["compile for sm_90", run]);
    }
    let (device, one) = (device::detect().unwrap(), Launch::grid(1).workgroup(1));
    idle("idle").launch(&device, &[], &one).unwrap();
    device.synchronize().unwrap();
    assert!(refusal(idle("unloved").launch(&device, &[], &one)).ends_with("the compiler's own words"));
}

#[test]
fn a_split_kernel_borrows_memory_only_for_another_librarys_capture() {
    if !is_child() {
        let calls = calls(&[]);
        let launches = calls.iter().filter(|call| call.starts_with("card"));
        assert!(launches.clone().all(|launch| !launch.contains("runs 1,")), "{calls:?}");
        let words: Vec<&str> = calls.iter().filter_map(|call| call.split(' ').next()).collect();
        return assert_eq!(
            words,
            ["compile", "card", "card", "borrow", "card", "give", "begin", "card", "card", "end"]
        );
    }
    let source = ".kernel sum\n.param x, f32[:]\n.tiles\n.axis K, %k, auto
        %k: i32 = tile_dim x, 0
        %bk: i32 = tile_extent K
        %total: f32 = tile_for 0, %k, %bk, 0.0 (%k0: i32, %sum: f32) {
            %x: f32[K] = tile_load x[K(%k0)]
            %part: f32 = tile_reduce_add K, %x
            %next: f32 = fadd %sum, %part
            yield %next
        }
        tile_store x[0], %total\n.end";
    let (device, sum) = (device::detect().unwrap(), Kernel::from(kernel::compile(source, Language::WaveAsm).unwrap()));
    let x = Array::ones(&device, &[1 << 20], DType::F32).unwrap();
    let launch = |stream: &Stream| sum.launch(&device, &[(&x).into()], &Launch::default().on(stream)).unwrap();
    for handle in [0, 6, 7] {
        // SAFETY: the stand-in takes any handle.
        launch(&unsafe { Stream::from_raw(&device, handle) }.unwrap());
    }
    let (capture, before) = (device.capture().unwrap(), device.memory_usage().in_use);
    launch(&device.default_stream());
    let with_workspace = device.memory_usage().in_use;
    launch(&device.default_stream());
    assert!(before < with_workspace && with_workspace == device.memory_usage().in_use);
    assert_eq!(capture.finish().unwrap().len(), 2, "nothing is queued between the launches");
    device.release_memory().unwrap();
}

#[test]
fn only_launch_bound_kernels_get_dependent_launch_where_the_driver_has_it() {
    if !is_child() {
        let launches = |version, sm| {
            let mut calls = calls(&[("STAND_IN_VERSION", version), ("WAVE_PTX_SM", sm)]);
            calls.retain(|call| !call.starts_with("compile"));
            calls.iter().map(|call| if call == "early" { "early " } else { "run, " }).collect::<String>()
        };
        assert_eq!(launches("12030", "90"), "early run, run, run, ");
        return assert_eq!([launches("12020", "90"), launches("13000", "89")], ["run, run, run, "; 2]);
    }
    let device = device::detect().unwrap();
    let (a, b) = (ints(&device, &[1]), ints(&device, &[0]));
    let straight = crate::kernel("def straight(a: wg.i32[:], b: wg.i32[:]):\n    b[0] = a[0]");
    let looping = crate::kernel("def looping(a: wg.i32[:], b: wg.i32[:]):\n    while b[0] < a[0]:\n        b[0] += 1");
    for (kernel, threads) in [(&straight, 1000), (&straight, 1 << 20), (&looping, 1)] {
        kernel.launch(&device, &[(&a).into(), (&b).into()], &Launch::size(threads)).unwrap();
    }
}

#[test]
fn ptx_is_kept_for_each_architecture() {
    if is_child() {
        return idle("idle").launch(&device::detect().unwrap(), &[], &Launch::size(1)).unwrap();
    }
    let folder = empty_folder("ptx");
    let run = |sm| {
        let calls =
            calls(&[("WAVE_CACHE_DIR", folder.to_str().unwrap()), ("WAVE_CACHE_SIZE", "1G"), ("WAVE_PTX_SM", sm)]);
        (calls[0].replace("compile for ", ""), crate::cache::files(&folder).len())
    };
    assert_eq!(["", "80", "90"].map(run), [("sm_90".into(), 1), ("sm_80".into(), 2), ("sm_90".into(), 2)]);
}

#[test]
fn a_broken_driver_is_passed_over_and_a_misused_one_is_not() {
    if is_child() {
        let outcome = device::detect().map_or_else(|error| error.to_string(), |device| device.backend().to_string());
        return println!("cuda: {outcome}");
    }
    let damaged = empty_folder("damaged-cuda");
    std::fs::write(damaged.join("libcuda.so.1"), "not a library").unwrap();
    assert_eq!(calls(&[("LD_LIBRARY_PATH", damaged.to_str().unwrap())]), ["emulator"]);
    assert_eq!(calls(&[("STAND_IN_INIT", "100")]), ["emulator"]);
    assert!(
        calls(&[("STAND_IN_INIT", "100"), ("WAVE_BACKEND", "ptx")])[0].ends_with("cuInit failed with NAME: meaning")
    );
    assert!(calls(&[("STAND_IN_INIT", "3")])[0].contains("'spawn'"));
    assert_eq!(
        calls(&[("WAVE_PTX_SM", "120")]),
        ["WAVE_PTX_SM is '120', and must be a number from 75 to 90 for the Card 0"]
    );
}

#[test]
fn a_forked_child_is_told_to_spawn() {
    unsafe extern "C" {
        fn fork() -> c_int;
        fn wait(status: &mut c_int) -> c_int;
        fn _exit(status: c_int) -> !;
    }
    if !is_child() {
        return assert_eq!(calls(&[]).len(), 3, "one compilation, and the parent's two launches");
    }
    let (device, idle, mut status) = (device::detect().unwrap(), idle("idle"), -1);
    let launch = || idle.launch(&device, &[], &Launch::size(1));
    let a = ints(&device, &[1]);
    launch().unwrap();
    // SAFETY: the only other thread is the harness's, which holds no lock while it waits for this one.
    unsafe {
        if fork() == 0 {
            let results =
                [launch(), a.to_bytes().map(drop), RawBuffer::new(&device, 1).map(drop), device.synchronize()];
            drop(a);
            _exit(
                (!results
                    .iter()
                    .all(|result| result.as_ref().is_err_and(|error| error.to_string().contains("'spawn'"))))
                .into(),
            );
        }
        wait(&mut status);
    }
    assert_eq!(status, 0);
    launch().unwrap();
}
