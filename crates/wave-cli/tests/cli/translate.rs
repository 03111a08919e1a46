//! The commands that turn one file into another.

use std::fs;
use std::process::Stdio;

use crate::{Shell, repository};

const SOURCE: &str = ".kernel t\n.workgroup_size 8\nmov_sr r1, sr_lane_id\ndevice_store_u8 r1, r1\n.end\n";
const PYTHON: &str = "import wave_gpu as wg\n\n@wg.kernel\ndef axpy(x: wg.f32[:], y: wg.f32[:], a: wg.f32):\n    \
                      i = wg.thread_id()\n    y[i] += a * x[i]\n";

#[test]
fn every_tool_has_help_a_version_and_usage_errors() {
    let shell = Shell::new("usage");
    for program in fs::read_dir(repository("crates/wave-cli/src/bin")).unwrap() {
        let tool = program.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned();
        assert_eq!(shell.run(&format!("{tool} -V")), format!("{tool} {}\n", env!("CARGO_PKG_VERSION")));
        shell.fails(&format!("{tool} --no-such-flag"), 2, "--no-such-flag");
        let (help, manual) =
            (shell.run(&format!("{tool} -h")), fs::read_to_string(repository("docs/tools.md")).unwrap());
        for flag in help.split([' ', '\n', ',', ';']).filter(|word| word.starts_with("--")) {
            assert!(manual.contains(flag), "docs/tools.md does not mention {tool} {flag}");
        }
    }
}

#[test]
fn whatever_the_assembler_writes_comes_back() {
    let shell = Shell::new("round_trip").with("t.wave", SOURCE);
    for (flags, version) in [("", 1), ("--no-symbols -W all --verbose", 1), ("-g", 2)] {
        shell.run(&format!("wave-asm t.wave {flags}"));
        shell.run("wave-dis t.wbin --offsets --raw -o again.wave");
        shell.run("wave-asm again.wave");
        assert_eq!(shell.read("again.wbin"), shell.read("t.wbin"));
        assert_eq!(shell.read("t.wbin")[4], version);
        assert_eq!(shell.run("wave-emu t.wbin --dump-u32 4:1"), format!("{}\n", 0x07060504));
    }
}

#[test]
fn dumps_write_no_file() {
    let shell = Shell::new("dumps").with("t.wave", SOURCE);
    assert!(shell.run("wave-asm t.wave --dump-hex").contains("0x0020 41010420"));
    assert!(shell.run("wave-asm t.wave --dump-ast").contains("MovSr"));
    assert!(!shell.0.join("t.wbin").exists());
}

#[test]
fn utf_16_is_read_and_other_encodings_are_named() {
    let wide: Vec<u8> = format!("\u{FEFF}{SOURCE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shell = Shell::new("encodings")
        .with("a.wave", SOURCE)
        .with("b.wave", wide)
        .with("c.wave", b"; caf\xE9\n.kernel caf\xE9\n");
    shell.run("wave-asm a.wave");
    shell.run("wave-asm b.wave");
    assert_eq!(shell.read("a.wbin"), shell.read("b.wbin"));
    shell.fails("wave-asm c.wave", 1, "c.wave:2:12: this is not UTF-8");
}

#[test]
fn bad_files_are_named_and_nothing_is_lost() {
    let shell = Shell::new("bad_files")
        .with("t.wave", SOURCE)
        .with("bad.wave", ".kernel k\nnope\n.end")
        .with("bad.wbin", "old");
    shell.run("wave-asm t.wave");
    shell.fails("wave-asm bad.wave", 1, "bad.wave:2:1: unknown instruction `nope`");
    assert_eq!(shell.read("bad.wbin"), b"old");
    shell.fails("wave-asm t.wave -o ./t.wave", 1, "is the input");
    assert_eq!(shell.read("t.wave"), SOURCE.as_bytes());
    shell.fails("wave-asm t.wbin", 1, "is a .wbin, not source");
    shell.fails("wave-asm t.wave -o missing/t.wbin", 1, "cannot write missing/t.wbin");
    for tool in ["wave-dis", "wave-ptx", "wave-emu"] {
        shell.fails(&format!("{tool} missing.wbin"), 1, "cannot read missing.wbin");
        shell.fails(&format!("{tool} ."), 1, "cannot read .");
        shell.fails(&format!("{tool} bad.wbin"), 1, "bad.wbin: this is not a .wbin");
    }
    fs::File::create(shell.0.join("huge.wbin")).unwrap().set_len(wave_isa::limits::FILE_BYTES as u64 + 1).unwrap();
    shell.fails("wave-dis huge.wbin", 1, "over the limit");
    fs::remove_file(shell.0.join("huge.wbin")).unwrap();
}

#[test]
fn a_closed_pipe_is_a_clean_error() {
    let shell = Shell::new("pipe").with("spin.wave", ".kernel k\nloop\nendloop\n.end").with("t.wave", SOURCE);
    shell.run("wave-asm t.wave");
    for line in
        ["wave-dis t.wbin", "wave-ptx t.wbin", "wave-asm --help", "wave-emu spin.wave --trace --max-instructions 0"]
    {
        let (_, writer) = std::io::pipe().unwrap();
        let output = shell.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{line}");
        assert!(output.stderr.starts_with(b"error: cannot write to standard output"), "{line}");
    }
}

#[test]
fn compiled_python_runs_translates_and_comes_back() {
    let shell = Shell::new("compile").with("axpy.py", PYTHON).with("bad.py", PYTHON.replace("a * x", "b * x"));
    for flags in
        ["", "--lang python -O 0 --max-registers 32 --wave-width 64", "--index-type i64 --no-bounds-check --threads 2"]
    {
        shell.run(&format!("wave-compiler axpy.py -o k.wbin {flags}"));
        assert_eq!(
            shell.run("wave-emu k.wbin --param x=1,2,3 --param y=iota:3 --param a=0.5 --dump y"),
            "0.5\n2\n3.5\n"
        );
        shell.run("wave-dis k.wbin -o again.wave");
        shell.run("wave-asm again.wave");
        assert_eq!(shell.read("again.wbin"), shell.read("k.wbin"));
    }
    assert!(shell.run("wave-ptx k.wbin").contains(".target sm_75"));
    assert!(shell.run("wave-ptx k.wbin --sm 90").contains(".target sm_90"));
    shell.fails("wave-ptx k.wbin --sm 30", 1, "30");
    assert!(shell.run("wave-compiler axpy.py --dump-hir --dump-mir --dump-lir").contains(".kernel axpy"));
    shell.fails("wave-compiler bad.py -o k.wbin", 1, "bad.py:6");
    shell.fails("wave-compiler axpy.py -o k.wbin --lang cobol", 1, "cobol");
    shell.fails("wave-compiler axpy.py", 2, "--output");
}
