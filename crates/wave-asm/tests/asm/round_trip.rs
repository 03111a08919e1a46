//! Everything that a kernel can hold comes back from its disassembly.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use wave_asm::{Options, assemble, disassemble};
use wave_isa::{
    Array, Binary, Capabilities, Convention, DType, Instruction, Kernel, LineTable, Location, Message, Module, Op,
    Param, ParamKind, Piece, Storage, Type, Version,
};

use crate::{assembled, assert_round_trips};

const ODD_NAMES: [&str; 12] = [
    "",
    "r1",
    "a",
    "a",
    "0",
    "p.x",
    "é \"\\'\n\r\t\0\u{301}\u{FEFF}\u{2028}",
    ".end",
    "; /* x",
    ".cached",
    "array",
    "sr_x",
];

fn binary(version: Version, kernels: Vec<Kernel>) -> Binary {
    Binary::from_module(&Module { version, kernels }).unwrap()
}

#[test]
fn every_instruction_does() {
    let mut seen = HashSet::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../spec/conformance/cases")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "wave") {
            let binary = assembled(&fs::read_to_string(path).unwrap());
            assert_round_trips(&binary);
            seen.extend(binary.kernels()[0].code.iter().map(|instruction| instruction.op));
        }
    }
    assert_eq!(Op::ALL.iter().find(|op| !seen.contains(op)), None);
}

#[test]
fn odd_names_and_orders_do() {
    let mut kernel = Kernel::new(ODD_NAMES[6], Convention::Named);
    kernel.flattens = true;
    (kernel.index_type, kernel.capabilities, kernel.workgroup) = (Type::I64, Capabilities::all(), [0, 7, 0]);
    for (at, name) in ODD_NAMES.into_iter().enumerate() {
        let storage = if at % 3 == 2 { Storage::Shared { len: 0 } } else { Storage::Argument { rank: at as u8 % 9 } };
        kernel.arrays.push(Array { name: name.into(), element: DType::U8, storage });
        kernel.code.push(Instruction::new(Op::Load, &[0, at as u32, 0]));
        let pieces = vec![Piece::Text(name.into()), Piece::Value { dtype: DType::F16, format: name.into() }];
        kernel.messages.extend([Message::default(), Message { pieces }]);
        kernel.lines.files.push(name.into());
        kernel.lines.locations.push(Location { file: if at == 5 { 99 } else { 11 - at as u32 }, line: at as u32 % 5 });
    }
    for (name, array) in [("r1", 1), ("other", 0), ("a", 3), (".cached", 9), ("0", 4), ("", 6), ("x", 7), ("y", 10)] {
        kernel.params.push(Param { name: name.into(), kind: ParamKind::Array(array) });
    }
    kernel.params.insert(2, Param { name: "const".into(), kind: ParamKind::Fixed(ODD_NAMES[6].into()) });
    assert_round_trips(&binary(Version::V2, vec![kernel]));
}

#[test]
fn constants_of_every_type_do() {
    let mut kernel = Kernel::new("tables", Convention::Flat { local_bytes: 0 });
    for &element in DType::ALL {
        let patterns = (0..=u16::MAX).step_by(if element.size() == 2 { 3 } else { 61 }).chain([0x8000, 0x7F80, 0xFFFF]);
        let bytes = patterns.flat_map(|bits| bits.to_le_bytes().repeat(element.size().div_ceil(2))).collect();
        kernel.arrays.push(Array { name: element.to_string(), element, storage: Storage::Constant { bytes } });
    }
    assert_round_trips(&binary(Version::V2, vec![kernel]));
}

#[test]
fn empty_things_do() {
    let mut unknown_lines = Kernel::new("k", Convention::Named);
    unknown_lines.code.push(Instruction::new(Op::Call, &[1]));
    let mut only_files = unknown_lines.clone();
    unknown_lines.lines.locations.push(Location::default());
    only_files.lines = LineTable { files: vec!["a.py".into()], locations: Vec::new() };
    assert_round_trips(&binary(Version::V2, vec![unknown_lines, only_files]));
    for version in [Version::V1, Version::V2] {
        assert_round_trips(&binary(version, Vec::new()));
        for names in [["", ""], ["", "k"], ["k", "k"]] {
            assert_round_trips(&binary(
                version,
                names.map(|name| Kernel::new(name, Convention::Flat { local_bytes: 0 })).into(),
            ));
        }
    }
}

#[test]
fn a_call_in_a_later_kernel_counts_from_the_code_section() {
    let binary = assembled(".kernel a\nmov_imm r0, 1\n.end\n.kernel b\ncall f\nhalt\nf: return\n.end");
    assert_round_trips(&binary);
    let text = disassemble(&binary, &Options { offsets: true, raw: true, no_directives: true });
    let lines: Vec<String> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "mov_imm r0, 1 ; 0x0020 41000010 00000001",
        "",
        "call sub_2 ; 0x0028 3f000070 00000014",
        "halt ; 0x0030 3f000090",
    ];
    assert_eq!(lines[..4], expected);
}

#[test]
fn assembly_lines_are_recorded_without_folders() {
    let module = assemble(".kernel k\n/* two\r\nlines */\n nop\n\n halt\n.end", "some/folder/k.wave").unwrap();
    assert_eq!(module.version, Version::V1);
    assert_eq!(module.kernels[0].lines.find(1), Some(("k.wave", 6)));
}
