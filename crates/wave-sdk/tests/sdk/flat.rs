//! Version 1 kernels, with the original's convention.

use wave_sdk::{Index, Kernel, Language, Launch, RawBuffer, kernel};

use crate::{devices, increment, ints, read, refusal};

/// `out[i] = a[i] + n`, with the offsets of `a` and `out` in r0 and r1, and `n` in r2.
fn add() -> Kernel {
    let source = ".kernel add
.workgroup_size 2, 1, 1
    mov_sr r3, sr_workgroup_id_x
    mov_sr r4, sr_thread_id_x
    iadd r3, r3, r3
    iadd r3, r3, r4
    mov_imm r4, 4
    imul r3, r3, r4
    iadd r0, r0, r3
    iadd r1, r1, r3
    device_load_u32 r5, r0
    iadd r5, r5, r2
    device_store_u32 r1, r5
.end";
    kernel::compile(source, Language::WaveAsm).unwrap().into()
}

#[test]
fn numbers_follow_all_arrays_whatever_their_order() {
    for device in devices() {
        let (a, out, mut host) = (ints(&device, &[1, 2, 3]), ints(&device, &[0; 3]), [0; 3]);
        add().launch(&device, &[(-10).into(), (&a).into(), (&out).into()], &Launch::default()).unwrap();
        assert_eq!((read(&a), read(&out)), (vec![1, 2, 3], vec![-9, -8, -7]));
        add().launch(&device, &[(&a.read_only()).into(), 5.into(), (&mut host[..]).into()], &Launch::size(2)).unwrap();
        assert_eq!(host, [6, 7, 0]);
        add().launch(&device, &[(&a).into(), (&a).into(), 1.into()], &Launch::grid(1).workgroup(64)).unwrap();
        assert_eq!(read(&a), [2, 3, 3], "the declared workgroup wins, and one array is one copy");
    }
}

#[test]
fn writes_never_vanish() {
    for device in devices() {
        let a = ints(&device, &[1, 2, 3, 4]);
        let alternate = a.index(&[Index::Slice { start: None, stop: None, step: 2 }]).unwrap();
        let into = |out| refusal(add().launch(&device, &[(&[0, 0][..]).into(), out, 9.into()], &Launch::size(2)));
        assert!(into((&[1, 2][..]).into()).ends_with("argument '1' is read-only, and the kernel writes to it"));
        assert!(into((&alternate).into()).ends_with("argument '1' must be contiguous for a version 1 kernel"));
        let start = a.index(&[Index::Slice { start: None, stop: Some(2), step: 1 }]).unwrap();
        let overlapping = add().launch(&device, &[(&start).into(), (&a).into(), 9.into()], &Launch::size(2));
        assert!(refusal(overlapping).contains("argument '1' overlaps argument '0'"));
    }
}

#[test]
fn a_callers_memory_and_registers_are_used_as_they_are() {
    for device in devices() {
        let (memory, mut bytes) = (RawBuffer::new(&device, 16).unwrap(), [0; 16]);
        memory.fill(0, &1u32.to_le_bytes(), 4).unwrap();
        add().launch_flat(&device, &memory, &[0, 8, 6], &Launch::grid(1)).unwrap();
        memory.read(0, &mut bytes).unwrap();
        assert_eq!(bytes, [1, 0, 0, 0, 1, 0, 0, 0, 7, 0, 0, 0, 7, 0, 0, 0]);
        add().launch_flat(&device, &memory, &[0, 12], &Launch::grid(1)).unwrap();
        assert!(refusal(device.synchronize()).starts_with("KernelError: the access at 0x10 is outside device memory"));
        assert!(refusal(increment().launch_flat(&device, &memory, &[], &Launch::grid(1))).starts_with("TypeError"));
        assert!(refusal(memory.read(1, &mut bytes)).contains("do not fit"));
    }
}
