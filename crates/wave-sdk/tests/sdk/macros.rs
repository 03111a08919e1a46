//! Kernels that compile with this crate. The repository's `tests/sdks/refused.rs` has those that must not.

use wave_sdk::vectors::{Matrix, Vec2, Vec3};
use wave_sdk::{Backend, Buffer, CompoundBuffer, Error, Launch, device, f16};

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

#[wave_sdk::kernel]
mod physics {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    #[repr(u8)]
    pub enum Phase {
        #[default]
        Solid,
        Liquid = 1 << 2,
        Gas,
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Pair<A, B = bool>(pub A, pub(crate) B);

    /// Its documentation is kept.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Particle {
        pub position: Vec2,
        pub strain: Mat23<f64>,
        pub phase: Phase,
        pub tag: Pair<usize, bool>,
    }

    impl Particle {
        fn melt(&mut self, by: Vec2) {
            self.position += by;
            self.strain[1][2] += 0.5;
            self.phase = if self.tag.1 { Phase::Gas } else { Phase::Liquid };
        }
    }

    #[kernel]
    pub fn heat(scale: f32, particles: &mut [Particle], push: &Pair<Vec2, usize>, turn: Mat22, masses: &[f32]) {
        let i = thread_id();
        particles[i].melt(turn * push.0 * scale / masses[i]);
        particles[i].tag.0 += push.1;
    }
}

#[wave_sdk::kernel]
fn count_cells(cells: &mut [[Vec3<i32>]]) {
    cells[thread_id_y()][thread_id_x()] += vec3(thread_id_x() as i32, thread_id_y() as i32, 7);
}

#[test]
fn arrays_of_structs_go_to_a_kernel_and_back() {
    use physics::{Pair, Particle, Phase};
    let device = device::detect().unwrap();
    let first = Particle { position: Vec2::new(1.0, 2.0), tag: Pair(1 << 40, true), ..Particle::default() };
    let mut particles = CompoundBuffer::from_slice(&device, &[first, Particle::default()]).unwrap();
    let (push, turn) = (Pair(Vec2::new(3.0, 4.0), 5), Matrix([[0.0, -1.0], [1.0, 0.0]]));
    physics::heat(&device, Launch::default(), 2.0, &mut particles, push, turn, &[1.0, 2.0]).unwrap();
    let strain = Matrix([[0.0; 3], [0.0, 0.0, 0.5]]);
    let expected = [
        Particle { position: Vec2::new(-7.0, 8.0), strain, phase: Phase::Gas, tag: Pair((1 << 40) + 5, true) },
        Particle { position: Vec2::new(-4.0, 3.0), strain, phase: Phase::Liquid, tag: Pair(5, false) },
    ];
    assert_eq!(particles.to_vec().unwrap(), expected);

    particles.fields()[2].fill(1).unwrap();
    assert!(particles.to_vec().unwrap_err().to_string().contains("1 is no variant of `Phase`"));
}

#[test]
fn an_array_of_vectors_keeps_its_rank() {
    let device = device::detect().unwrap();
    let mut cells = CompoundBuffer::zeros(&device, 6).unwrap().reshape([2, 3]).unwrap();
    count_cells(&device, Launch::size([3, 2]), &mut cells).unwrap();
    assert_eq!(cells.to_vec().unwrap(), [0, 1, 2, 3, 4, 5].map(|at| Vec3::new(at % 3, at / 3, 7)));
    assert!(matches!(cells.copy_from_slice(&[]), Err(Error::Value(_))));
    assert!(matches!(cells.reshape([4]), Err(Error::Value(_))));
    assert!(CompoundBuffer::<Vec3>::from_slice(&device, &[]).unwrap().to_vec().unwrap().is_empty());
}
