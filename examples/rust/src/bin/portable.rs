//! A `.wbin` is the same in every SDK.
//!
//! ```text
//! portable ../kernels/matmul.rs matmul.wbin    compiles and saves
//! portable matmul.wbin                         runs that file, whichever SDK saved it
//! ```

use std::{env, fs};

use wave_sdk::{Language, Launch, Module, device};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match &env::args().collect::<Vec<_>>()[1..] {
        [source, binary] => Module::compile(&fs::read_to_string(source)?, Language::Rust)?.save(binary)?,
        [binary] => {
            let (a, b) = ([1f32, 2.0, 3.0, 4.0, 5.0, 6.0], [7f32, 8.0, 9.0, 10.0, 11.0, 12.0]);
            let mut c = [0f32; 4];
            let args = [a[..].into(), b[..].into(), (&mut c[..]).into(), 2.into(), 3.into(), 2.into()];
            Module::load(binary)?.kernel("tiled_product")?.launch(&device::detect()?, &args, &Launch::size([2, 2]))?;
            drop(args);
            println!("{} {} {} {}", c[0], c[1], c[2], c[3]);
        }
        _ => return Err("usage: portable [SOURCE] WBIN".into()),
    }
    Ok(())
}
