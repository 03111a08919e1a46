//! Gives cache keys the fingerprint of the source.

fn main() {
    wave_fingerprint::export();
}
