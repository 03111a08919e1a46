//! A compiled schedule stands in for the best only where it is valid, sums alike and is nearly as fast.

use crate::{H100, array, kernel, product_of_halves};

/// The tiles that a product of the second sizes gets from the schedule that the first left compiled.
fn tiles(source: &str, compiled: [i64; 3], wanted: [i64; 3]) -> Option<u64> {
    let kernel = kernel(source);
    let arguments = |[m, n, k]: [i64; 3]| [array(1 << 40, &[m, k]), array(2 << 40, &[k, n]), array(3 << 40, &[m, n])];
    let [ready, best] =
        [compiled, wanted].map(|sizes| wave_tile::plan(&kernel, &H100, &arguments(sizes)).unwrap().unwrap());
    assert_ne!(ready.variant, best.variant);
    let chosen = wave_tile::stand_in(&kernel, &H100, &arguments(wanted), &best, &[ready.variant])?;
    assert_eq!(chosen.variant, ready.variant);
    let is_persistent = chosen.variant.tiles.unwrap().persistent;
    assert_eq!(u64::from(chosen.geometry.grid[0]), if is_persistent { chosen.groups.min(132) } else { chosen.groups });
    Some(chosen.groups)
}

#[test]
fn a_nearby_size_lends_its_schedule() {
    let product = product_of_halves();
    // Tiles of 128 by 256, from a launch that did not persist and from one that did.
    assert_eq!(tiles(&product, [2048, 2048, 512], [4224, 2048, 512]), Some(33 * 8));
    assert_eq!(tiles(&product, [8192, 2048, 512], [1920, 2048, 512]), Some(15 * 8));
}

#[test]
fn one_that_is_much_slower_or_sums_otherwise_does_not() {
    let product = product_of_halves();
    assert_eq!(tiles(&product, [512, 2048, 512], [8192, 2048, 512]), None);
    assert_eq!(tiles(&product, [256, 2048, 512], [512, 2048, 512]), None, "their depths differ");
}

#[test]
fn it_may_assume_less_alignment_but_no_more() {
    let product = product_of_halves();
    assert!(tiles(&product, [2048, 2049, 512], [2048, 2050, 512]).is_some());
    assert_eq!(tiles(&product, [2048, 2050, 512], [2048, 2049, 512]), None);
}
