//! The assembler and disassembler, as their users meet them.

mod corpus;
mod errors;
mod round_trip;
mod spec;
mod syntax;
mod tiles;

use wave_asm::{Options, assemble_binary, disassemble};
use wave_isa::Binary;

#[track_caller]
fn assembled(source: &str) -> Binary {
    assemble_binary(source, "test.wave").unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_round_trips(binary: &Binary) {
    for options in [Options::default(), Options { offsets: true, raw: true, ..Options::default() }] {
        let text = disassemble(binary, &options);
        assert!(assembled(&text).bytes() == binary.bytes(), "this assembles to other bytes:\n{text}");
    }
}
