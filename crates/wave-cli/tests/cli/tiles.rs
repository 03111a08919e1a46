//! The commands on a tile kernel.

use std::fs;

use crate::{Shell, repository};

const PRODUCT: &str = "--param a=1,2,3,4,5,6:2x3 --param b=1,0,-1,1,2,-3:3x2 --param c=zeros:2x2 --dump c";

/// The example of the specification, as `gemm.wave` and `gemm.wbin`.
fn shell(name: &str) -> Shell {
    let page = fs::read_to_string(repository("spec/tiles.md")).unwrap();
    let shell = Shell::new(name).with("gemm.wave", page.split("```").nth(1).unwrap().trim_start_matches("wave"));
    shell.run("wave-asm gemm.wave");
    shell
}

#[test]
fn it_runs_and_can_be_watched() {
    let shell = shell("tiles_run");
    for flags in ["gemm.wave", "gemm.wbin --check --wave-width 8"] {
        assert_eq!(shell.run(&format!("wave-emu {flags} {PRODUCT}")), "5\n0\n11\n0\n");
    }
    let watched = shell.run(&format!("wave-emu gemm.wbin {PRODUCT} --trace --stats"));
    assert!(watched.contains(" fma r") && watched.contains("barriers"), "{watched}");
    let empty = "wave-emu gemm.wbin --param a=zeros:0x3 --param b=zeros:3x2 --param c=1,2:1x2 --dump c";
    assert_eq!(shell.run(empty), "1\n2\n");
    shell.fails(&format!("wave-emu gemm.wbin {PRODUCT} --grid 2"), 1, "takes no size, grid or workgroup");
}

#[test]
fn it_comes_back_from_its_disassembly() {
    let shell = shell("tiles_round_trip");
    shell.run("wave-dis gemm.wbin --offsets --raw -o again.wave");
    shell.run("wave-asm again.wave");
    assert_eq!(shell.read("again.wbin"), shell.read("gemm.wbin"));
    shell.run("wave-asm gemm.wave --no-symbols -o bare.wbin");
    let bare = shell.run("wave-dis bare.wbin");
    assert!(!bare.contains("gemm") && !bare.contains(".line") && !bare.contains("relu"), "{bare}");
    assert_eq!(shell.run(&format!("wave-emu bare.wbin {PRODUCT}")), "5\n0\n11\n0\n");
}

#[test]
fn every_translator_takes_it_unless_only_a_launch_knows_an_extent() {
    let shell = shell("tiles_translate");
    let whole = String::from_utf8(shell.read("gemm.wave")).unwrap().replace("%n, auto", "%n, whole");
    let shell = shell.with("whole.wave", whole);
    shell.run("wave-asm whole.wave");
    for tool in ["wave-ptx", "wave-hip", "wave-metal", "wave-sycl", "wave-spirv"] {
        shell.run(&format!("{tool} gemm.wbin -o out"));
        assert!(shell.read("out").windows(4).any(|bytes| bytes == b"gemm"), "{tool}");
        shell.fails(&format!("{tool} whole.wbin -o out"), 1, "whose length only a launch knows");
    }
}
