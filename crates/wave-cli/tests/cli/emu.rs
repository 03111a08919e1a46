//! `wave-emu`.

use std::fs;

use crate::{Shell, repository};

/// The examples of the specification: `double` with flat memory, and `scale` with parameters.
fn shell(name: &str) -> Shell {
    let page = fs::read_to_string(repository("spec/assembly.md")).unwrap();
    let examples: Vec<&str> = page.split("```wave\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    Shell::new(name)
        .with("double.wave", examples[0])
        .with("scale.wave", examples[1])
        .with("both.wave", examples.concat())
}

fn line(text: String) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_binary_of_the_original_compiler_runs_with_the_original_flags() {
    let shell =
        Shell::new("original").with("k.wbin", fs::read(repository("tests/corpus/cc_cpp_product.wbin")).unwrap());
    let flags = "--grid 1,1,1 --workgroup 32,1,1 --registers 32 --local-memory 16384 --device-memory 0x1000 --wave-width 32 \
                 --set-reg 0:0 --set-reg 1:0x40 --set-reg 2:128 --set-reg 3:3 --fill-iota 0:f32:4 --fill-iota 64:f32:4:0.25";
    assert_eq!(line(shell.run(&format!("wave-emu k.wbin {flags} --dump-f32 128:4"))), "0.0 0.25 1.0 0.0");
}

#[test]
fn memory_is_filled_in_order_and_shown_in_each_form() {
    let shell = shell("flat").with("two.bin", [7, 0, 0, 0, 0x00, 0x1E, 0xE0, 0x1F]);
    let start = "wave-emu double.wave --set-reg 0:16 --arg 24:two.bin --fill-iota 16:u32:4:5 --fill-zero 16:u32:4";
    assert_eq!(line(shell.run(&format!("{start} --dump-u32 16:3"))), "0 10 14");
    assert_eq!(line(shell.run(&format!("{start} --dump-f16 28:1 --dump-bf16 30:1"))), "1.0 1.5");
    assert_eq!(shell.run(&format!("{start} --dump-memory 20:25")), "00000014: 0a 00 00 00 0e\n");
}

#[test]
fn parameters_are_given_by_name() {
    let shell = shell("named").with("in.bin", 3f32.to_le_bytes());
    let start = "wave-emu both.wave --kernel scale --param factor=2";
    assert_eq!(shell.run(&format!("{start} --param values=1,-0.5 --dump values")), "found -0.50\n2\n-1\n");
    assert_eq!(line(shell.run(&format!("{start} --param values=iota:4 --size 3 --dump values"))), "0 2 4 3");
    shell.run(&format!("{start} --param values=file:in.bin --save values=out.bin"));
    assert_eq!(shell.read("out.bin"), 6f32.to_le_bytes());
    shell.fails(&format!("{start} --param values=zeros:4 --size 5"), 1, "(kernel 'scale', both.wave:20, thread 4)");
}

#[test]
fn a_launch_can_be_watched() {
    let shell = shell("watch");
    let trace = shell.run("wave-emu double.wave --trace --wave-width 16");
    assert_eq!(trace.lines().count(), 7 * 4);
    assert!(trace.contains("workgroup 0,0,0 wave 3 lanes ffff     2  imad r3, r1, r2, r0\n"), "{trace}");
    let stats = line(shell.run("wave-emu double.wave --stats --grid 3"));
    assert!(stats.contains("wave instructions 42") && stats.contains("device bytes stored 768"), "{stats}");
    let registers = shell.run("wave-emu double.wave --dump-regs --set-reg 0:8");
    assert!(
        registers.ends_with("thread 63,0,0: r0=0x8 r1=0x3f r2=0x4 r3=0x104 r4=0x0 p0=0 p1=0 p2=0 p3=0\n"),
        "{registers}"
    );
}

#[test]
fn detect_prints_a_name_and_gives_its_reasons_apart() {
    let output = Shell::new("detect").command("wave-emu --detect").env("WAVE_BACKEND", "emulator").output().unwrap();
    assert_eq!(output.stdout, b"emulator\n");
    assert!(String::from_utf8(output.stderr).unwrap().contains("\nemulator  WAVE emulator"));
}

#[test]
fn the_checker_gives_assembly_lines() {
    let shell = shell("check").with("one.bin", [1; 4]);
    shell.run("wave-emu double.wave --check");
    shell.fails("wave-emu double.wave --check --grid 2 --arg 0:one.bin", 1, "double.wave:9");
    let from_environment =
        shell.command("wave-emu double.wave --grid 2 --arg 0:one.bin").env("WAVE_CHECK", "1").output().unwrap();
    assert!(String::from_utf8(from_environment.stderr).unwrap().contains("race"));
}

#[test]
fn mistakes_are_named() {
    let shell = shell("mistakes").with("spin.wave", ".kernel k\nloop\nendloop\n.end");
    let shell = shell.with("rows.wave", ".kernel k\n.param out, i32[:]\nglobal_id r0, 1\nstore out, r0, r0\n.end");
    for (flags, code, message) in [
        ("spin.wave --max-instructions 1000", 1, "instruction limit of 1000"),
        ("double.wave --device-memory 254", 1, "the access at 0xfc is outside device memory"),
        ("double.wave --device-memory 0x100000001", 1, "32 bits"),
        ("double.wave --dump-f32 1048576:1", 1, "--dump-f32 reaches byte 1048580"),
        ("double.wave --fill-iota 0:f32:0xFFFFFFFFFFFFFFFF", 1, "--fill-iota reaches"),
        ("double.wave --dump-memory 9:8", 1, "ends before it starts"),
        ("double.wave --set-reg 256:1", 2, "256"),
        ("double.wave --grid 1,2,3,4", 2, "three axes"),
        ("double.wave --param a=1", 1, "has flat memory"),
        ("double.wave --kernel triple", 1, "[\"double\"]"),
        ("double.wave --backend ptx --trace", 1, "only on the emulator"),
        ("spin.wave --workgroup 0", 1, "1 to 1024"),
        ("scale.wave --dump-f32 0:1", 1, "has parameters (values, factor)"),
        ("scale.wave --param values=1", 1, "\"factor\": it is missing"),
        ("scale.wave --param values=zeros:2x2 --param factor=1", 1, "1 axes"),
        ("scale.wave --param values=zeros:99999999999 --param factor=1", 1, "at most"),
        ("scale.wave --param values=1,2:3 --param factor=1", 1, "takes 12 bytes, and 8 are given"),
        ("scale.wave --param values=1 --param factor=x", 1, "not a number"),
        ("scale.wave --param values=1 --param factor=1 --dump factor", 1, "not an array"),
        ("scale.wave --param values=1 --param factor=1 --size 3000000000", 1, "has i32 indices"),
        ("rows.wave --param out=zeros:4", 1, "reads axis 1, so it needs size or grid"),
        ("", 2, "BINARY"),
    ] {
        shell.fails(&format!("wave-emu {flags}"), code, message);
    }
}
