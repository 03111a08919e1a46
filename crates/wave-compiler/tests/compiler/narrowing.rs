//! Plain integers have 64 bits, and cost only 32 wherever that gives the same results.

use std::sync::Arc;

use wave_compiler::{Language, Options, compile_source};
use wave_ir::abi::Variant;
use wave_ir::lower::{AtomicSupport, Narrower, Target, lower};
use wave_ir::{Block, with_deep_stack};
use wave_isa::launch::{Argument, Arguments, Geometry, View};
use wave_isa::{Array, AtomicOp, Type, ValidKernel};

struct Plain;

impl Target for Plain {
    fn wave_width(&self) -> u32 {
        32
    }

    fn needs_members(&self) -> bool {
        false
    }

    fn atomic(&self, _: &Array, _: AtomicOp) -> AtomicSupport {
        AtomicSupport::Native
    }
}

/// A kernel of an array `a` and an integer `n`, whose lines are split at `;`. `i` is the thread.
fn kernel(body: &str) -> Arc<ValidKernel> {
    let source = format!("def k(a: i32[:], n: int):\n i = thread_id()\n {}\n", body.replace(';', "\n"));
    compile_source(&source, "k.py", Language::Python, &Options::default()).unwrap().kernels()[0].clone()
}

fn variant(kernel: &ValidKernel, narrower: Option<&Narrower>, n: i32) -> Variant {
    let mut view = View { address: 1 << 32, ..View::default() };
    (view.shape[0], view.strides[0]) = (1 << 24, 1);
    let (arguments, geometry) =
        ([Argument::Array(view), Argument::Scalar(n as u32 as u64)], Geometry::whole([16, 1, 1], [256, 1, 1]));
    let magnitudes = narrower.map(|narrower| narrower.magnitudes(&geometry, &Arguments::Named(&arguments)));
    Variant {
        magnitudes: magnitudes.unwrap_or_default(),
        ..Variant::for_launch(kernel, &geometry, &Arguments::Named(&arguments))
    }
}

fn has_wide_values(kernel: &ValidKernel, variant: &Variant) -> bool {
    let function = with_deep_stack(|| lower(kernel, &Plain, variant).unwrap());
    function.blocks_holding(|inst| inst.results.iter().any(|&value| function.ty(value) == Type::I64))
        [Block::ENTRY.index()]
}

#[test]
fn what_fits_for_every_launch_is_narrowed_in_the_binary() {
    let bodies = [
        "if i < n: a[i] = a[i + 1] + i * n",
        "total = 0; for k in range(n): total += k * k * i; a[i] = total",
        "steps = 0; while steps < n and a[steps] > 0: steps += 1; a[i] = steps // 3",
        "h = i; for k in range(n):;  h = (h * 747796405 + k) & 0xFFFFFFFF;  h ^= h >> 16; a[i] = h % 1000",
        "a[i] = float(i // 7 + i % 7) * 0.5",
        // The sum of two `i32`s that are not negative fits a `u32`.
        "low, high = 0, n; while low < high:;  middle = (low + high) // 2;  if a[middle] < i: low = middle + 1;  else: high = middle; a[i] = low",
    ];
    for body in bodies {
        let kernel = kernel(body);
        assert!(!has_wide_values(&kernel, &Variant::general(&kernel)), "{body}");
    }
}

#[test]
fn the_rest_is_narrowed_for_the_launches_that_allow_it() {
    let bodies = [
        "a[i * n + 3] = 1",
        "a[i] = a[max(min(i + n, len(a) - 1), 0)]",
        "for k in range(i, len(a), n * 2): a[k] = 1",
        "while i < len(a):;  a[i] = 1;  i += grid_size() * n",
        "at = i; for k in range(100):;  a[at] = k;  at += 4 * n",
        "count = n; for k in range(n):;  if a[k] > 0: count += 1000; a[count] = 1",
        "low, high = 0, 2 * n; while low < high:;  middle = (low + high) // 2;  if a[middle] < i: low = middle + 1;  else: high = middle; a[i] = low",
        "for y in range(n):;  for x in range(n): a[(y * n + x) // 2] += wave_reduce_add(x) // 3",
    ];
    for body in bodies {
        let kernel = kernel(body);
        let narrower = Narrower::of(&kernel);
        assert!(!has_wide_values(&kernel, &variant(&kernel, narrower.as_ref(), 1000)), "{body}");
        assert!(has_wide_values(&kernel, &variant(&kernel, narrower.as_ref(), i32::MAX)), "{body}");
    }
}

#[test]
fn launches_that_allow_the_same_narrowing_share_a_translation() {
    let kernel = kernel("a[i * n + 3] = 1");
    let narrower = Narrower::of(&kernel);
    let variants: Vec<_> = (0..18).map(|bits| variant(&kernel, narrower.as_ref(), 1 << bits)).collect();
    assert!(variants.iter().all(|each| *each == variants[0]));
    assert_ne!(variant(&kernel, narrower.as_ref(), 1 << 20), variants[0]);
}
