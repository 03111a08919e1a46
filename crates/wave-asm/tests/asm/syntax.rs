//! What people type.

use wave_isa::{Instruction, Version};

use crate::assembled;

fn code(body: &str) -> Vec<Instruction> {
    assembled(&format!(".kernel k\n{body}\n.end")).kernels()[0].code.clone()
}

#[test]
fn the_original_worked_example_gives_its_86_bytes() {
    let expected = "5741564501000000200000001000000030000000020000003200000024000000200401410601030000000002900000\
                    3f7400010000003000000004000000000000000800000001000000010000000000000010000000";
    let plain =
        ".kernel t\n.registers 4\n.workgroup_size 8, 1, 1\nmov_sr r1, sr_lane_id\n@!p2 iadd r3, r1, r2\nhalt\n.end";
    let spellings = [
        plain.to_owned(),
        format!("\u{FEFF}{}\r\n", plain.replace('\n', " // note\r\n")),
        plain.replace('\n', "\t# note\r"),
        plain.replace('\n', " /* note */ "),
        plain.replace(' ', "\u{A0}").replace(", 1", ""),
        plain.replace(", 1, 1", "").to_uppercase().replace(" T\n", " t\n"),
    ];
    for source in spellings {
        let hex: String = assembled(&source).bytes().iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(hex, expected, "{source:?}");
    }
}

#[test]
fn shorthands_mean_their_long_forms() {
    for (short, long) in [
        ("mov r1, SR_LANE_ID", "mov_sr r1, sr_lane_id"),
        ("mov r1, -5", "mov_imm r1, 0xFFFF_FFFB"),
        ("mov_imm r1, -0x80000000", "mov_imm r1, 2147483648"),
        ("mov_imm r1, 0b101", "mov_imm r1, +5"),
        ("mov_imm r1, 1.5", "mov_imm r1, 0x3FC00000"),
        ("mov_imm r1, .15e+1f", "mov_imm r1, 0x3FC00000"),
        ("mov_imm r1, -0.0", "mov_imm r1, 0x80000000"),
        ("mov_imm r1, -inf", "mov_imm r1, 0xFF800000"),
        ("mov_imm r1, NaN", "mov_imm r1, 0x7FC00000"),
        ("mov_imm r1, 1.00000005960464477539062500001", "mov_imm r1, 0x3F800001"),
        (
            "loop if !p0 break !p1 endif continue !p2 endloop",
            "loop\nif_not p0\nbreak_not p1\nendif\ncontinue_not p2\nendloop",
        ),
        ("select r1, !p0, r2, r3", "select r1, p0, r3, r2"),
        ("fence_acquire.device halt", "fence_acquire device\nhalt"),
        ("atomic_add.system r1, r2", "atomic_add r0, r1, r2, .system"),
        ("device_load_u32.cached r1, r2", "device_load_u32 r1, r2"),
        ("device_load_u32 .streaming r1, r2", "device_load_u32 r1, r2"),
        ("device_load_u32 r1, r2, .uncached", "device_load_u32 r1, r2"),
    ] {
        assert_eq!(code(short), code(long), "{short}");
    }
}

#[test]
fn version_2_is_written_only_when_needed_or_asked_for() {
    let version = |body: &str| assembled(&format!(".kernel k\n{body}\n.end")).version();
    assert_eq!(version("@!p0 nop\n@p1 nop"), Version::V1);
    for body in ["@p0 nop", "umin r0, r0, r0", "fcmp_ge p0, r0, r0", ".no_params", ".shared s, u8[1]", ".requires f64"]
    {
        assert_eq!(version(body), Version::V2, "{body}");
    }
    assert_eq!(assembled(".version 2\n.kernel k\n.end").version(), Version::V2);
}

#[test]
fn undeclared_registers_cover_the_code() {
    assert_eq!(assembled(".kernel k\nnop\n.end").kernels()[0].registers, 32);
    assert_eq!(assembled(".kernel k\ndadd r40, r0, r0\n.end").kernels()[0].registers, 42);
}
