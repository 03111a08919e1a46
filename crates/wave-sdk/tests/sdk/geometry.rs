//! The three forms of launch.

use wave_sdk::{Array, DType, Launch, Module, Options};

use crate::{devices, emulator, increment, ints, kernel, kernel_with, mock, read, refusal};

const COUNT: &str = "def count(total: wg.i32[:], other: wg.i32[:, :]):\n    wg.atomic_add(total, 0, 1)";

#[test]
fn each_form_runs_its_number_of_threads() {
    let [alone, together, striding] =
        ["pass", "wg.barrier()", "assert wg.grid_size() != 99"].map(|last| kernel(&format!("{COUNT}\n    {last}")));
    for device in devices() {
        let other = Array::empty(&device, &[3, 100], DType::I32).unwrap();
        for (launch, exact, whole) in [
            (Launch::default(), 300, 512),
            (Launch::default().workgroup(7), 300, 301),
            (Launch::size(1), 1, 256),
            (Launch::size([5, 3, 2]).workgroup([4, 2]), 30, 8 * 4 * 2),
            (Launch::grid(2), 512, 512),
            (Launch::grid([2, 3]).workgroup([4, 1, 2]), 48, 48),
            (Launch::size([4, 0]), 0, 0),
            (Launch::grid(0), 0, 0),
        ] {
            let unpadded = (exact == whole).then_some(whole);
            for (kernel, expected) in [(&alone, Some(exact)), (&together, unpadded), (&striding, Some(whole))] {
                let total = ints(&device, &[0]);
                let launched = kernel.launch(&device, &[(&total).into(), (&other).into()], &launch);
                assert_eq!(launched.ok().map(|()| read(&total)[0]), expected, "{launch:?}");
            }
        }
    }
}

#[test]
fn an_empty_launch_does_nothing_but_check_its_arguments() {
    let (device, gpu) = mock::gpu();
    let empty = ints(&device, &[]);
    increment().launch(&device, &[(&empty).into()], &Launch::default()).unwrap();
    increment().launch(&device, &[(&mut [0i32; 0][..]).into()], &Launch::default()).unwrap();
    assert_eq!((read(&empty), gpu.state().loads), (vec![], 0));
    assert!(refusal(increment().launch(&device, &[1.into()], &Launch::size(0))).starts_with("TypeError"));
}

#[test]
fn threads_that_cannot_be_inferred_or_run_are_refused() {
    let (device, _) = mock::gpu();
    let a = ints(&device, &[0]);
    let with = |launch| {
        refusal(increment().launch(&device, &[(&a).into()], &launch)).replace("ValueError: kernel 'increment': ", "")
    };
    assert_eq!(with(Launch { grid: Some([1; 3]), ..Launch::size(1) }), "give size or grid, not both");
    assert_eq!(
        with(Launch::grid([65_536, 70_000])),
        "the grid has 65536 workgroups along x, and vulkan:0 (mock) allows 65535 beside 70000 along y"
    );
    assert!(with(Launch::grid([1, 1, usize::MAX])).contains("workgroups along z"));
    assert_eq!(with(Launch::size(1).workgroup(0)), "a workgroup on vulkan:0 (mock) has 1 to 1024 threads, not 0");
    assert!(with(Launch::size(1).workgroup([64, 32])).ends_with("not 2048"));
    assert_eq!(
        with(Launch::size(1).workgroup([1, 1, 65])),
        "the workgroup has 65 threads along z, and vulkan:0 (mock) allows 64"
    );

    let rows = kernel("def rows(a: wg.i32[:]):\n    a[wg.thread_id(1)] = 1");
    let refused = refusal(rows.launch(&device, &[(&a).into()], &Launch::default()));
    assert_eq!(refused, "ValueError: kernel 'rows' reads axis 1, so it needs size or grid");
    let refused = refusal(rows.launch(&device, &[(&a).into()], &Launch::size(1)));
    assert_eq!(refused, "ValueError: kernel 'rows' reads axis 1, so its size needs 2 axes, not 1");
    rows.launch(&device, &[(&a).into()], &Launch::size([1, 1])).unwrap();
    let refused =
        refusal(kernel("def idle(n: wg.i32):\n    pass").launch(&emulator(), &[1.into()], &Launch::default()));
    assert_eq!(refused, "ValueError: kernel 'idle' has no array argument, so it needs size or grid");
}

#[test]
fn a_workgroup_that_nobody_chose_fits_the_size() {
    let (device, gpu) = mock::gpu();
    let chosen = kernel_with(COUNT, &Options { threads: Some([256, 1, 1]), ..Options::default() });
    let (free, other) = (kernel(COUNT), Array::empty(&device, &[1, 1], DType::I32).unwrap());
    for (kernel, size, workgroup) in [
        (&free, [3, 1, 1], [256, 1, 1]),
        (&free, [1024, 5, 1], [256, 1, 1]),
        (&free, [300, 50, 1], [32, 8, 1]),
        (&free, [300, 4, 1], [64, 4, 1]),
        (&free, [3, 1000, 1], [4, 64, 1]),
        (&free, [1, 2, 1000], [1, 2, 64]),
        (&chosen, [3, 1000, 1], [256, 1, 1]),
    ] {
        let total = ints(&device, &[0]);
        kernel.launch(&device, &[(&total).into(), (&other).into()], &Launch::size(size)).unwrap();
        assert_eq!((read(&total)[0] as usize, gpu.state().last_workgroup), (size.iter().product(), workgroup));
    }
}

#[test]
fn a_grid_may_be_taller_than_a_device_allows() {
    let last = kernel(
        "def last(a: wg.i32[:]):\n    for axis in (0, 1, 2):\n        wg.atomic_max(a, axis, wg.workgroup_id(axis))",
    );
    for device in devices() {
        for grid in [[2, 65_536, 1], [1, 2, 70_000]] {
            let a = ints(&device, &[0; 3]);
            last.launch(&device, &[(&a).into()], &Launch::grid(grid).workgroup(1)).unwrap();
            assert_eq!(read(&a), grid.map(|groups| groups as i32 - 1));
        }
    }
}

#[test]
fn a_kernel_is_loaded_once_for_each_variant_up_to_a_limit() {
    let (device, gpu) = mock::gpu();
    let (a, increment) = (ints(&device, &[0; 2]), increment());
    let launch = |threads| increment.launch(&device, &[(&a).into()], &Launch::size(1).workgroup(threads)).unwrap();
    [64, 128, 64, 128].into_iter().for_each(launch);
    assert_eq!(gpu.state().loads, 2);
    (1..=200).for_each(launch);
    assert_eq!((read(&a), gpu.state().loads), (vec![204, 0], 33));
}

#[test]
fn a_tile_kernel_needs_no_size_or_grid() {
    let module = Module::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/lookup.wbin")).unwrap();
    let device = emulator();
    let table = ints(&device, &[1, 2, 3, 4, 5, 6]).reshape(&[3, 2]).unwrap();
    let (ids, rows) = (ints(&device, &[2, 0]), Array::zeros(&device, &[2, 2], DType::I32).unwrap());
    let args = [(&table).into(), (&ids).into(), (&rows).into()];
    module.only_kernel().unwrap().launch(&device, &args, &Launch::default()).unwrap();
    // The running sums of each row that is looked up, xor its greatest element.
    assert_eq!(read(&rows), [5 ^ 6, 11 ^ 6, 1 ^ 2, 3 ^ 2]);
}
