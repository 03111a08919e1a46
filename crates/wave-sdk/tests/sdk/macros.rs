//! Kernels that compile with this crate. The repository's `tests/sdks/refused.rs` has those that must not.

use wave_sdk::{Backend, Buffer, Error, Launch, device, f16};

/// Its documentation is kept.
#[wave_sdk::kernel(threads = (4, 4))]
pub(crate) fn transpose(from: &[[f16]], to: &mut [[f16]]) {
    to[thread_id_x()][thread_id_y()] = from[thread_id_y()][thread_id_x()];
}

const POKE_LINE: u32 = line!() + 3;
#[wave_sdk::kernel]
fn poke(a: &mut [i64], at: usize, value: i64, is_negated: bool) {
    a[at] = if is_negated { -value } else { value };
}

macro_rules! doubled {
    ($name:ident, $element:ty, $value:expr) => {
        #[wave_sdk::kernel]
        pub const fn $name(a: &mut [$element]) {
            a[0] = $value * 2;
        }
    };
}
doubled!(six, u8, 1 + 2);

mod keywords {
    wave_sdk::include_kernels!("tests/sdk/keywords.py");
}

#[test]
fn buffers_keep_their_rank_and_type() {
    let device = device::detect().unwrap();
    let from = Buffer::from_slice(&device, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(f16::from_f32)).unwrap();
    let mut to = Buffer::zeros(&device, 6).unwrap().reshape([3, 2]).unwrap();
    transpose(&device, Launch::size([3, 2]), &from.reshape([2, 3]).unwrap(), &mut to).unwrap();
    assert_eq!(to.to_vec().unwrap(), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].map(f16::from_f32));
}

#[test]
fn a_kernel_error_names_the_line_of_the_rust_file() {
    let (device, mut a) = (device::detect().unwrap(), vec![0; 2]);
    poke(&device, Launch::size(1), &mut a, 1usize, i64::MAX, true).unwrap();
    assert_eq!(a, [0, -i64::MAX]);
    let Err(Error::Kernel(error)) = poke(&device, Launch::size(1), &mut a[..1], 1, 0, false) else { panic!() };
    let source = error.source.unwrap();
    assert_eq!((&*source.file, source.line), ("macros.rs", POKE_LINE));
}

#[test]
fn a_buffer_of_another_device_is_an_error() {
    let mut a = Buffer::zeros(&device::open(Backend::Emulator, 1).unwrap(), 1).unwrap();
    assert!(matches!(six(&device::detect().unwrap(), Launch::default(), &mut a), Err(Error::Value(_))));
}

#[test]
fn a_substituted_expression_keeps_its_precedence() {
    let mut a = [0];
    six(&device::detect().unwrap(), Launch::default(), &mut a).unwrap();
    assert_eq!(a, [6]);
}

#[test]
fn an_included_kernel_may_use_any_names() {
    let mut a = [0];
    keywords::r#loop(&device::detect().unwrap(), Launch::default(), &mut a, 5, 3).unwrap();
    assert_eq!(a, [2]);
}
