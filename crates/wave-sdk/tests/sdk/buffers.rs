//! Typed buffers, host buffers, and launches that list arrays apart from numbers.

use wave_sdk::{Array, Buffer, CompiledKernel, DType, DeviceBuffer, Error, GpuVendor, Language, Scalar, array, device};

use crate::kernel;

#[test]
fn a_typed_buffer_refuses_other_types_ranks_and_lengths() {
    let device = device::detect().unwrap();
    let zeros = |shape: &[usize], dtype| Array::zeros(&device, shape, dtype).unwrap();
    assert!(matches!(Buffer::<f32>::try_from(zeros(&[2], DType::I32)), Err(Error::Type(_))));
    assert!(matches!(Buffer::<f32>::try_from(zeros(&[2, 2], DType::F32)), Err(Error::Type(_))));
    assert!(Buffer::<u8>::zeros(&device, 4).unwrap().reshape([usize::MAX, 1]).is_err());

    let mut matrix = Buffer::<u8>::zeros(&device, 4).unwrap().reshape([2, 2]).unwrap();
    let before = matrix.try_clone().unwrap();
    assert!(matches!(matrix.copy_from_slice(&[1]), Err(Error::Value(_))));
    matrix.copy_from_slice(&[1, 2, 3, 4]).unwrap();
    assert_eq!((before.to_vec().unwrap(), matrix.to_vec().unwrap()), (vec![0; 4], vec![1, 2, 3, 4]));
}

#[test]
fn an_array_of_scalars_must_fit_its_shape_and_type() {
    let device = device::detect().unwrap();
    let bytes = |values: &[Scalar]| Array::from_scalars(&device, &[2], DType::U8, values)?.to_bytes();
    assert_eq!(bytes(&[true.into(), 255.into()]).unwrap(), [1, 255]);
    assert!(matches!(bytes(&[1.into()]), Err(Error::Value(_))));
    assert!(matches!(bytes(&[1.into(), 256.into()]), Err(Error::Value(_))));
    assert_eq!(bytes(&[255.5.into(), (-0.5).into()]).unwrap(), [255, 0]);
    for outside in [256.5, -1.5, 1e20, f64::NAN] {
        assert!(matches!(bytes(&[1.into(), outside.into()]), Err(Error::Value(_))), "{outside}");
    }
    assert_eq!(DeviceBuffer::zeros(DType::U32, 2).unwrap().to_u32().unwrap(), [0, 0]);
    assert!(DeviceBuffer::zeros(DType::U32, usize::MAX / 16).is_err());
}

#[test]
fn words_are_read_as_their_parameters_types() {
    let device = device::detect().unwrap();
    let mix = CompiledKernel::from(kernel(
        "def mix(f: wg.f32, a: wg.f32[:], i: wg.i32, b: wg.f32[:], u: wg.u64):\n    b[0] = a[0] * f + i + u",
    ));
    let (mut a, mut b) = (array::from_f32(&[4.0]), array::zeros_f32(1));
    let words = [0.5f32.to_bits(), -7i32 as u32, 100];
    mix.launch(&device, &mut [&mut a, &mut b], &words, [1; 3], [1; 3]).unwrap();
    assert_eq!(b.to_f32().unwrap(), [95.0]);

    let error = mix.launch(&device, &mut [&mut a], &words, [1; 3], [1; 3]).unwrap_err();
    assert_eq!(error.to_string(), "kernel 'mix' takes 2 buffers and 3 scalars, not 1 and 3");
    let wide = CompiledKernel::from(kernel("def wide(a: wg.f32[:], x: wg.f64):\n    a[0] = x"));
    assert!(matches!(wide.launch(&device, &mut [&mut a], &[1], [1; 3], [1; 3]), Err(Error::Type(_))));
}

#[test]
fn words_follow_the_buffers_of_a_version_1_kernel() {
    let source = ".kernel store\n.registers 2\n.workgroup_size 1, 1, 1\n    device_store_u32 r0, r1\n    halt\n.end\n";
    let store = wave_sdk::kernel::compile(source, Language::WaveAsm).unwrap();
    let mut buffer = array::zeros_u32(2);
    store.launch(&device::detect().unwrap(), &mut [&mut buffer], &[u32::MAX], [1; 3], [1; 3]).unwrap();
    assert_eq!(buffer.to_u32().unwrap(), [u32::MAX, 0]);
}

#[test]
fn a_host_buffer_checks_its_public_fields() {
    let mut buffer = DeviceBuffer::from_i32(&[1, 2]);
    assert_eq!(buffer.size_bytes(), 8);
    assert!(matches!(buffer.to_u32(), Err(Error::Type(_))));
    buffer.count = 3;
    assert!(matches!(buffer.to_mut(), Err(Error::Value(_))));
    assert!(matches!(buffer.to_vec::<i32>(), Err(Error::Value(_))));
}

#[test]
fn a_devices_facts_are_its_fields() {
    let emulator = device::with_backend(wave_sdk::Backend::Emulator).unwrap();
    assert_eq!((emulator.vendor, &*emulator.name), (GpuVendor::Emulator, emulator.name()));
}

#[test]
fn zeros_that_no_memory_could_hold_are_an_error_when_used() {
    for count in [usize::MAX / 16, usize::MAX] {
        let errors = [array::zeros_f32(count).to_f32().err(), array::zeros_u32(count).to_mut().err()];
        for error in errors {
            assert!(error.unwrap().to_string().contains(&format!("no memory for its {count} elements")));
        }
    }
    assert!(array::zeros_f32(0).to_f32().unwrap().is_empty());
}

#[test]
fn a_small_integer_is_not_taken_for_the_bits_of_a_float() {
    let store = wave_sdk::kernel::compile("def k(a: f32[:], x: f32):\n    a[0] = x", Language::Python).unwrap();
    let (device, mut a) = (device::detect().unwrap(), array::zeros_f32(1));
    let mut launch = |word: u32| store.launch(&device, &mut [&mut a], &[word], [1; 3], [1; 3]);
    for integer in [3, -3i32] {
        assert!(matches!(launch(integer.cast_unsigned()), Err(Error::Value(_))));
    }
    for float in [0.0, f32::MIN_POSITIVE, -f32::NAN, 3.0] {
        launch(float.to_bits()).unwrap();
    }
    assert_eq!(a.to_f32().unwrap(), [3.0]);
}
