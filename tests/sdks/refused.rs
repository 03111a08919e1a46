//! Each row of carets is an error that rustc must report there, with these words. It may report no other.

use wave_sdk::{Buffer, Device, Launch};

/// Documentation, with a wide character: é.
#[wave_sdk::kernel]
fn unknown_name(a: &mut [f32]) {
    a[0] = 1.0 + absent;
    //           ^^^^^^ absent
}

#[wave_sdk::kernel]
fn wrong_count(a: &mut [f32]) {
    a[0] = fma(a[1], a[2]);
    //     ^^^^^^^^^^^^^^^ fma
}

#[wave_sdk::kernel(threads = 64, opt_level = 9)]
//                               ^^^^^^^^^^^^^ opt_level
fn bad_setting(a: &mut [f32]) {
    a[0] = 0.0;
}

#[wave_sdk::kernel]
mod in_a_helper {
    fn helper(x: f32) -> f32 {
        x * missing
        //  ^^^^^^^ missing
    }

    #[kernel]
    fn caller(a: &mut [f32]) {
        a[0] = helper(a[0]);
    }
}

wave_sdk::include_kernels!("absent.cu");
//                         ^^^^^^^^^^^ absent.cu

#[wave_sdk::kernel]
fn clear(a: &mut [f32]) {
    a[0] = 0.0;
}

fn wrong_element(device: &Device, a: &mut Buffer<u32>) -> wave_sdk::Result<()> {
    clear(device, Launch::default(), a)
    //                               ^ the kernel writes a 1-d array of `f32`
}

#[wave_sdk::kernel]
mod with_a_struct {
    pub struct Cell {
        pub mass: f32,
    }

    #[kernel]
    fn weigh(cells: &mut [Cell]) {
        cells[0].mas = 1.0;
    //  ^^^^^^^^^^^^ has no field `mas`
    }
}

fn main() {}
