#![no_main]

libfuzzer_sys::fuzz_target!(|source: &str| {
    wave_fuzz::rust(source);
});
