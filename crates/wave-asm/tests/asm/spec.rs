//! Keeps the specification's tables and examples current. `WAVE_UPDATE_SPEC=1` rewrites the tables.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use wave_isa::tile::{self, Field};
use wave_isa::{AtomicOp, DType, Kind, Op, Operand, Special, Ty, limits};

use crate::{assembled, assert_round_trips};

fn page(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../spec").join(name)
}

fn operand(&Operand { slot, kind }: &Operand) -> String {
    let what = match kind {
        Kind::OptionalDef => return format!("[{slot:?}:i32]"),
        Kind::Def(ty) | Kind::Use(ty) => match ty {
            Ty::Fixed(ty) => ty.name(),
            Ty::Quad => "i128",
            Ty::Element => "element",
            Ty::Index => "index",
            Ty::Stated => "typed",
        },
        Kind::Special => "special",
        Kind::Scope => "scope",
        Kind::Immediate => "bits",
        Kind::Label => "label",
        Kind::Array => "array",
        Kind::Param => "param",
        Kind::Axis => "axis",
        Kind::DType => "type",
        Kind::Message => "message",
        Kind::SpillSlot => "slot",
        Kind::Tile => "tile",
    };
    format!("{slot:?}:{what}")
}

fn instructions() -> String {
    let mut text = String::new();
    for group in Op::ALL.chunk_by(|a, b| a.info().category == b.info().category) {
        let title = format!("{:?}", group[0].info().category).replace("Memory", " memory");
        text += &format!(
            "\n## {title}\n\n| Mnemonic | Operands | Code | Words | Since | Meaning |\n|---|---|---|---|---|---|\n"
        );
        for op in group {
            let info = op.info();
            let operands = info.operands.iter().map(operand).collect::<Vec<_>>().join(", ");
            let code = format!("{:02X} {}", info.opcode, info.modifier);
            let (words, since) = (op.words(), info.since as u8);
            writeln!(text, "| `{}` | {operands} | {code} | {words} | {since} | {} |", info.mnemonic, info.meaning)
                .unwrap();
        }
    }
    text
}

fn tile_instructions() -> String {
    let mut text = "| Mnemonic | Fields | Values | Code | Meaning |\n|---|---|---|---|---|\n".to_owned();
    for &tile::Row { mnemonic, opcode, modifier, values, meaning, blank, .. } in tile::ROWS {
        let mut operation = blank();
        let fields = operation.fields().into_iter().map(|field| match field {
            Field::Bits(_) => "bits",
            Field::Param(_) => "parameter",
            Field::Array(_) => "array",
            Field::ArrayAxis(_) => "array axis",
            Field::Axis(_) => "axis",
            Field::Function(_) => "function",
            Field::Message(_) => "message",
            Field::Op(_) => "instruction",
            Field::View(_) => "view",
            Field::Span(_) => "span",
        });
        let fields = fields.collect::<Vec<_>>().join(", ");
        writeln!(text, "| `{mnemonic}` | {fields} | {values} | {opcode:02X} {modifier} | {meaning} |").unwrap();
    }
    text
}

fn tile_limits() -> String {
    let limits = [
        (tile::AXES, "Axes of a program."),
        (tile::EXTENT as usize, "The extent of an axis."),
        (tile::ARRAYS, "Arrays of a tile kernel."),
        (tile::GROUPS, "`tile_group` instructions."),
        (tile::NESTING, "Bodies open at once, with the outermost."),
        (tile::INSTRUCTIONS, "Instructions of a program, and its values."),
        (tile::FUNCTIONS, "Functions of a program."),
    ];
    "| Limit | What |\n|---|---|\n".to_owned() + &limits.map(|(limit, what)| format!("| {limit} | {what} |\n")).concat()
}

fn types() -> String {
    let rows = DType::ALL.iter().map(|&dtype| {
        let atomics = if AtomicOp::Add.supports(dtype) { "yes" } else { "no" };
        format!("| `{dtype}` | {} | {} | {} | {atomics} |\n", dtype as u8, dtype.size(), dtype.register().words())
    });
    "| Type | Number | Bytes | Registers | Atomics |\n|---|---|---|---|---|\n".to_owned() + &rows.collect::<String>()
}

fn special_registers() -> String {
    let rows = Special::ALL.iter().map(|&special| format!("| {} | `{special}` |\n", special as u8));
    "| Number | Name |\n|---|---|\n".to_owned() + &rows.collect::<String>()
}

/// Each limit, described by its own documentation.
fn limits() -> String {
    macro_rules! values {
        ($($name:ident)+) => { [$((stringify!($name), limits::$name.to_string())),+] };
    }
    let values = values!(
        FILE_BYTES KERNELS INSTRUCTIONS FILE_INSTRUCTIONS NESTING CALL_DEPTH REGISTERS PREDICATES SPILL_SLOTS PARAMS ARRAYS RANK
        WORKGROUP_THREADS SHARED_BYTES PRIVATE_BYTES CONSTANT_BYTES GLOBAL_BYTES MESSAGES MESSAGE_VALUES FORMAT_WIDTH
        TEXT_BYTES
    );
    let mut text = "| Limit | What |\n|---|---|\n".to_owned();
    for item in include_str!("../../../wave-isa/src/limits.rs").split("\n/// ").skip(1) {
        let (what, declaration) = item.split_once("\npub const ").unwrap();
        let value = values.iter().find(|(name, _)| declaration.starts_with(&format!("{name}:")));
        writeln!(text, "| {} | {what} |", value.unwrap_or_else(|| panic!("list this limit here: {declaration}")).1)
            .unwrap();
    }
    text + &format!("| {} | Bytes of assembly text in one file. |\n", wave_asm::SOURCE_BYTES)
}

#[test]
fn the_tables_are_current() {
    let tables = [
        ("instructions.md", "instructions", instructions()),
        ("memory.md", "types", types()),
        ("execution.md", "special registers", special_registers()),
        ("binary.md", "limits", limits()),
        ("tiles.md", "instructions", tile_instructions()),
        ("tiles.md", "limits", tile_limits()),
    ];
    for (name, marker, table) in tables {
        let (text, marker) = (fs::read_to_string(page(name)).unwrap(), format!("<!-- generated: {marker} -->\n"));
        let (before, rest) = text.split_once(&marker).unwrap();
        let (old, after) = rest.split_at(rest.find("<!-- end -->").unwrap());
        let table = format!("\n{}\n\n", table.trim());
        if std::env::var_os("WAVE_UPDATE_SPEC").is_some() {
            fs::write(page(name), [before, &marker, &table, after].concat()).unwrap();
        } else {
            assert!(old == table, "spec/{name} is out of date: run WAVE_UPDATE_SPEC=1 cargo test -p wave-asm");
        }
    }
}

#[test]
fn the_examples_assemble_in_the_versions_stated() {
    let text = ["assembly.md", "tiles.md"].map(|name| fs::read_to_string(page(name)).unwrap()).concat();
    let examples: Vec<_> =
        text.split("```wave").skip(1).map(|rest| assembled(rest.split("```").next().unwrap())).collect();
    assert_eq!(examples.iter().map(|binary| binary.version() as u8).collect::<Vec<_>>(), [1, 2, 2]);
    examples.iter().for_each(assert_round_trips);
}
