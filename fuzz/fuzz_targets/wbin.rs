#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    wave_fuzz::wbin(&wave_fuzz::resealed(bytes));
});
