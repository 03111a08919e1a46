//! Host arrays in launches.

use wave_sdk::{ArrayRef, DType, Launch, Layout, Stream};
use zerocopy::IntoBytes;

use crate::{Random, devices, emulator, increment, kernel, mock, refusal};

/// A view of `memory` with strides in bytes.
fn view<'a>(memory: *mut u8, offset: usize, dtype: DType, shape: &[usize], strides: &[isize]) -> ArrayRef<'a> {
    let layout = Layout::with_byte_strides(dtype, shape, strides).unwrap();
    // SAFETY: each test keeps its views inside its memory, and that alive.
    unsafe { ArrayRef::from_raw(None, memory as u64 + offset as u64, layout, true) }
}

/// One thread works through two arrays of any strides, alignment and overlap. The reference does the same in place.
#[test]
fn any_two_views_behave_as_if_the_kernel_ran_in_place() {
    let mix = kernel(
        "def mix(a: wg.u32[:, :], b: wg.u16[:]):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j] = a[i, j] * 3 + b[j]
            b[j] += wg.u16(a[i, j])",
    );
    let (mut random, mut refused) = (Random(1), 0);
    let devices = [emulator(), mock::gpu().0];
    let original: Vec<u32> = (0..1 << 15).map(|_| random.below(1 << 32) as u32).collect();
    for case in 0..600 {
        let (rows, columns, unit) = (1 + random.below(3), 1 + random.below(4), [4, 4, 2, 1][case % 4]);
        let mut stride = || [0, 1, 1, 2, 3, 4, 5, 16, 3000][random.below(9)] * [unit, -unit][random.below(2)];
        let strides = [stride(), stride(), stride()];
        let (a, b) = (65_536 + random.below(8) * unit as usize, 65_536 + random.below(40) * unit as usize);

        let mut expected = original.clone();
        let bytes = expected.as_mut_bytes();
        // For each byte, the elements that cover it.
        let mut owners = std::collections::BTreeMap::<usize, std::collections::BTreeSet<_>>::new();
        for (i, j) in (0..rows as isize).flat_map(|i| (0..columns as isize).map(move |j| (i, j))) {
            let (a, b) = (a.strict_add_signed(i * strides[0] + j * strides[1]), b.strict_add_signed(j * strides[2]));
            let half = |bytes: &[u8]| u16::from_le_bytes([bytes[b], bytes[b + 1]]);
            let word = u32::from_le_bytes(bytes[a..a + 4].try_into().unwrap())
                .wrapping_mul(3)
                .wrapping_add(half(bytes).into());
            bytes[a..a + 4].copy_from_slice(&word.to_le_bytes());
            let sum = half(bytes).wrapping_add(word as u16);
            bytes[b..b + 2].copy_from_slice(&sum.to_le_bytes());
            let (in_a, in_b) = ((0, i * strides[0], j * strides[1]), (1, 0, j * strides[2]));
            for (byte, element) in (a..a + 4).map(|byte| (byte, in_a)).chain((b..b + 2).map(|byte| (byte, in_b))) {
                owners.entry(byte).or_default().insert(element);
            }
        }
        for device in &devices {
            let mut memory = original.clone();
            let start = memory.as_mut_ptr().cast();
            let a = view(start, a, DType::U32, &[rows, columns], &strides[..2]);
            let b = view(start, b, DType::U16, &[columns], &strides[2..]);
            let result = mix.launch(device, &[a.into(), b.into()], &Launch::size(1));
            if result.is_ok() {
                assert!(memory == expected, "case {case} on {device}");
            } else {
                assert!(refusal(result).contains("cannot be aligned") && memory == original);
                assert!(unit < 4 && owners.values().any(|elements| elements.len() > 1), "case {case}");
                refused += 1;
            }
        }
    }
    assert!((1..400).contains(&refused), "{refused}");
}

#[test]
fn only_what_is_needed_travels() {
    let (device, gpu) = mock::gpu();
    let options = wave_sdk::Options { bounds_check: false, ..Default::default() };
    let add = crate::kernel_with(
        "def add(a: wg.i32[:], b: wg.i32[:], out: wg.i32[:]):\n    i = wg.thread_id()\n    out[i] = a[i] + b[i]",
        &options,
    );
    let mut memory: Vec<i32> = (0..1 << 20).collect();
    let start = memory.as_mut_ptr().cast();
    let traffic = |views: [(usize, isize); 3]| {
        let args = views.map(|(offset, stride)| view(start, 4 * offset, DType::I32, &[100], &[4 * stride]).into());
        add.launch(&device, &args, &Launch::default()).unwrap();
        let mut state = gpu.state();
        (std::mem::take(&mut state.uploaded), std::mem::take(&mut state.downloaded))
    };
    assert_eq!(traffic([(0, 1), (100, 1), (200, 1)]), (1200, 400), "inputs do not come back");
    assert_eq!(traffic([(300, 1), (300, 1), (300, 1)]), (400, 400), "one array is copied once");
    assert_eq!(traffic([(0, 0), (1000, 1000), (1001, 1000)]), (804, 400), "columns are packed");
    assert_eq!((memory[299], memory[399], memory[2001], memory[2002]), (99 + 199, 2 * 399, 2000, 2002));
}

#[test]
fn bytes_between_elements_keep_what_another_thread_wrote() {
    let (increment, mut memory) = (increment(), vec![0i32; 64]);
    let (device, start) = (mock::gpu().0, memory.as_mut_ptr() as usize);
    std::thread::scope(|scope| {
        for offset in [0, 4] {
            let (device, increment) = (&device, &increment);
            scope.spawn(move || {
                for _ in 0..300 {
                    let alternate = view(start as *mut u8, offset, DType::I32, &[32], &[8]);
                    increment.launch(device, &[alternate.into()], &Launch::default()).unwrap();
                }
            });
        }
    });
    assert_eq!(memory, [300; 64]);
}

#[test]
fn a_launch_with_host_arrays_waits_and_returns_its_error() {
    for device in devices() {
        let (mut values, stream) = ([1, 2, 3], Stream::new(&device).unwrap());
        increment().launch(&device, &[(&mut values[..]).into()], &Launch::default().on(&stream)).unwrap();
        assert_eq!(values, [2, 3, 4]);
        let error = refusal(increment().launch(&device, &[(&mut values[..]).into()], &Launch::size(4)));
        assert!(error.starts_with("KernelError: index 3 is out of bounds"), "{error}");
        assert_eq!(values, [3, 4, 5]);
        assert!(increment().launch(&device, &[(&mut values[..0]).into()], &Launch::size(1)).is_err());
        device.synchronize().unwrap();
        assert_eq!(device.memory_usage().in_use, 0);
    }
}
