//! The instructions that are used, and how each is encoded.

use crate::machine::Native;

/// Makes a scalar instruction work on 64 bits.
pub(super) const WIDE: u32 = 1 << 31;

impl From<A> for Native {
    fn from(op: A) -> Self {
        Self::Arm(op)
    }
}

/// A row has a letter for each register in the order of assembly, the word with all of them 0, and for tests the mnemonic
/// and the kind of the first register. `d` is at bit 0, `n` at 5 and `m` at 16. `t` is a `d` that is also read.
macro_rules! instructions {
    ($($name:ident $operands:literal $word:literal $text:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum A { $($name),+ }

        impl A {
            #[cfg(test)]
            pub(super) const ALL: &[(Self, &str)] = &[$((Self::$name, $text)),+];

            pub(super) fn operands(self) -> &'static [u8] {
                const ALL: &[&str] = &[$($operands),+];
                ALL[self as usize].as_bytes()
            }

            pub(super) fn encode(self, registers: &[u8]) -> u32 {
                const WORDS: &[u32] = &[$($word),+];
                let field = |(letter, &register): (&u8, &u8)| u32::from(register) << match letter {
                    b'n' => 5,
                    b'm' => 16,
                    _ => 0,
                };
                WORDS[self as usize] + self.operands().iter().zip(registers).map(field).sum::<u32>()
            }
        }
    };
}

instructions! {
    Add "dnm" 0x0B00_0000 "add w";
    Sub "dnm" 0x4B00_0000 "sub w";
    Subs "dnm" 0x6B00_0000 "subs w";
    And "dnm" 0x0A00_0000 "and w";
    Ands "dnm" 0x6A00_0000 "ands w";
    Orr "dnm" 0x2A00_0000 "orr w";
    Eor "dnm" 0x4A00_0000 "eor w";
    Mul "dnm" 0x1B00_7C00 "mul w";
    Udiv "dnm" 0x1AC0_0800 "udiv w";
    Sdiv "dnm" 0x1AC0_0C00 "sdiv w";
    Umulh "dnm" 0x9BC0_7C00 "umulh x";
    Lsl "dnm" 0x1AC0_2000 "lsl w";
    Lsr "dnm" 0x1AC0_2400 "lsr w";
    Asr "dnm" 0x1AC0_2800 "asr w";
    Csel "dnm" 0x1A80_0000 "csel w";
    Csinv "dnm" 0x5A80_0000 "csinv w";
    Rbit "dn" 0x5AC0_0000 "rbit w";
    Clz "dn" 0x5AC0_1000 "clz w";
    Sxtw "dn" 0x9340_7C00 "sxtw x";
    AddConstant "dn" 0x1100_0000 "add w";
    SubConstant "dn" 0x5100_0000 "sub w";
    SubsConstant "dn" 0x7100_0000 "subs w";
    Movz "d" 0x5280_0000 "mov w";
    Movn "d" 0x1280_0000 "mov w";
    Movk "d" 0x7280_0000 "movk w";
    Adr "d" 0x1000_0000 "adr x";
    B "" 0x1400_0000 "b";
    BranchIf "" 0x5400_0000 "b.eq";
    Br "n" 0xD61F_0000 "br x";
    Ret "" 0xD65F_03C0 "ret";
    Dmb "" 0xD503_3BBF "dmb";

    Ldrb "dn" 0x3940_0000 "ldrb w";
    Ldrsb "dn" 0x39C0_0000 "ldrsb w";
    Ldrh "dn" 0x7940_0000 "ldrh w";
    Ldrsh "dn" 0x79C0_0000 "ldrsh w";
    LdrW "dn" 0xB940_0000 "ldr w";
    LdrX "dn" 0xF940_0000 "ldr x";
    LdrS "dn" 0xBD40_0000 "ldr s";
    LdrD "dn" 0xFD40_0000 "ldr d";
    LdrQ "dn" 0x3DC0_0000 "ldr q";
    Strb "dn" 0x3900_0000 "strb w";
    Strh "dn" 0x7900_0000 "strh w";
    StrW "dn" 0xB900_0000 "str w";
    StrX "dn" 0xF900_0000 "str x";
    StrS "dn" 0xBD00_0000 "str s";
    StrD "dn" 0xFD00_0000 "str d";
    StrQ "dn" 0x3D80_0000 "str q";
    Prfm "dn" 0xF980_0000 "prfm";
    LoadLane32 "dn" 0x0D40_8000 "ld1 s";
    LoadLane64 "dn" 0x0D40_8400 "ld1 d";
    Cash "mdn" 0x48A0_7C00 "cash w";
    CasW "mdn" 0x88A0_7C00 "cas w";
    CasX "mdn" 0xC8A0_7C00 "cas x";
    LdaddW "mdn" 0xB820_0000 "ldadd w";
    LdaddX "mdn" 0xF820_0000 "ldadd x";

    Add32 "dnm" 0x4EA0_8400 "add 4s";
    Add64 "dnm" 0x4EE0_8400 "add 2d";
    Sub32 "dnm" 0x6EA0_8400 "sub 4s";
    Sub64 "dnm" 0x6EE0_8400 "sub 2d";
    Ushl32 "dnm" 0x6EA0_4400 "ushl 4s";
    Ushl64 "dnm" 0x6EE0_4400 "ushl 2d";
    Sshl32 "dnm" 0x4EA0_4400 "sshl 4s";
    Sshl64 "dnm" 0x4EE0_4400 "sshl 2d";
    Cmeq32 "dnm" 0x6EA0_8C00 "cmeq 4s";
    Cmeq64 "dnm" 0x6EE0_8C00 "cmeq 2d";
    Cmgt32 "dnm" 0x4EA0_3400 "cmgt 4s";
    Cmgt64 "dnm" 0x4EE0_3400 "cmgt 2d";
    Cmge32 "dnm" 0x4EA0_3C00 "cmge 4s";
    Cmge64 "dnm" 0x4EE0_3C00 "cmge 2d";
    Cmhi32 "dnm" 0x6EA0_3400 "cmhi 4s";
    Cmhi64 "dnm" 0x6EE0_3400 "cmhi 2d";
    Cmhs32 "dnm" 0x6EA0_3C00 "cmhs 4s";
    Cmhs64 "dnm" 0x6EE0_3C00 "cmhs 2d";
    Fadd32 "dnm" 0x4E20_D400 "fadd 4s";
    Fadd64 "dnm" 0x4E60_D400 "fadd 2d";
    Fsub32 "dnm" 0x4EA0_D400 "fsub 4s";
    Fsub64 "dnm" 0x4EE0_D400 "fsub 2d";
    Fmul32 "dnm" 0x6E20_DC00 "fmul 4s";
    Fmul64 "dnm" 0x6E60_DC00 "fmul 2d";
    Fdiv32 "dnm" 0x6E20_FC00 "fdiv 4s";
    Fdiv64 "dnm" 0x6E60_FC00 "fdiv 2d";
    Fminnm32 "dnm" 0x4EA0_C400 "fminnm 4s";
    Fminnm64 "dnm" 0x4EE0_C400 "fminnm 2d";
    Fmaxnm32 "dnm" 0x4E20_C400 "fmaxnm 4s";
    Fmaxnm64 "dnm" 0x4E60_C400 "fmaxnm 2d";
    Fcmeq32 "dnm" 0x4E20_E400 "fcmeq 4s";
    Fcmeq64 "dnm" 0x4E60_E400 "fcmeq 2d";
    Fcmge32 "dnm" 0x6E20_E400 "fcmge 4s";
    Fcmge64 "dnm" 0x6E60_E400 "fcmge 2d";
    Fcmgt32 "dnm" 0x6EA0_E400 "fcmgt 4s";
    Fcmgt64 "dnm" 0x6EE0_E400 "fcmgt 2d";
    Fmla32 "tnm" 0x4E20_CC00 "fmla 4s";
    Fmla64 "tnm" 0x4E60_CC00 "fmla 2d";
    Abs32 "dn" 0x4EA0_B800 "abs 4s";
    Abs64 "dn" 0x4EE0_B800 "abs 2d";
    Neg32 "dn" 0x6EA0_B800 "neg 4s";
    Neg64 "dn" 0x6EE0_B800 "neg 2d";
    Fsqrt32 "dn" 0x6EA1_F800 "fsqrt 4s";
    Fsqrt64 "dn" 0x6EE1_F800 "fsqrt 2d";
    Frintn32 "dn" 0x4E21_8800 "frintn 4s";
    Frintn64 "dn" 0x4E61_8800 "frintn 2d";
    Frintm32 "dn" 0x4E21_9800 "frintm 4s";
    Frintm64 "dn" 0x4E61_9800 "frintm 2d";
    Frintp32 "dn" 0x4EA1_8800 "frintp 4s";
    Frintp64 "dn" 0x4EE1_8800 "frintp 2d";
    Frintz32 "dn" 0x4EA1_9800 "frintz 4s";
    Frintz64 "dn" 0x4EE1_9800 "frintz 2d";
    Scvtf32 "dn" 0x4E21_D800 "scvtf 4s";
    Scvtf64 "dn" 0x4E61_D800 "scvtf 2d";
    Ucvtf32 "dn" 0x6E21_D800 "ucvtf 4s";
    Ucvtf64 "dn" 0x6E61_D800 "ucvtf 2d";
    Fcvtzs32 "dn" 0x4EA1_B800 "fcvtzs 4s";
    Fcvtzs64 "dn" 0x4EE1_B800 "fcvtzs 2d";
    Fcvtzu32 "dn" 0x6EA1_B800 "fcvtzu 4s";
    Fcvtzu64 "dn" 0x6EE1_B800 "fcvtzu 2d";
    Mul32 "dnm" 0x4EA0_9C00 "mul 4s";
    Smin32 "dnm" 0x4EA0_6C00 "smin 4s";
    Smax32 "dnm" 0x4EA0_6400 "smax 4s";
    Umin32 "dnm" 0x6EA0_6C00 "umin 4s";
    Umax32 "dnm" 0x6EA0_6400 "umax 4s";
    Cmtst32 "dnm" 0x4EA0_8C00 "cmtst 4s";
    AndBits "dnm" 0x4E20_1C00 "and 16b";
    OrrBits "dnm" 0x4EA0_1C00 "orr 16b";
    EorBits "dnm" 0x6E20_1C00 "eor 16b";
    Tbl "dnm" 0x4E00_0000 "tbl 16b";
    Uzp1 "dnm" 0x4E80_1800 "uzp1 4s";
    Uzp2 "dnm" 0x4E80_5800 "uzp2 4s";
    Smull "dnm" 0x0EA0_C000 "smull 2d";
    Smull2 "dnm" 0x4EA0_C000 "smull2 2d";
    Umull "dnm" 0x2EA0_C000 "umull 2d";
    Umull2 "dnm" 0x6EA0_C000 "umull2 2d";
    Bit "tnm" 0x6EA0_1C00 "bit 16b";
    Clz32 "dn" 0x6EA0_4800 "clz 4s";
    Addv "dn" 0x4EB1_B800 "addv s";
    Fcvtl "dn" 0x0E61_7800 "fcvtl 2d";
    Fcvtl2 "dn" 0x4E61_7800 "fcvtl2 2d";
    FcvtlHalf "dn" 0x0E21_7800 "fcvtl 4s";
    Fcvtn "dn" 0x0E61_6800 "fcvtn 2s";
    FcvtnHalf "dn" 0x0E21_6800 "fcvtn 4h";
    Sqxtn "dn" 0x0EA1_4800 "sqxtn 2s";
    Uqxtn "dn" 0x2EA1_4800 "uqxtn 2s";
    Sxtl "dn" 0x0F20_A400 "sshll 2d";
    Sxtl2 "dn" 0x4F20_A400 "sshll2 2d";
    Uxtl "dn" 0x2F20_A400 "ushll 2d";
    Uxtl2 "dn" 0x6F20_A400 "ushll2 2d";
    SxtlHalf "dn" 0x0F10_A400 "sshll 4s";
    UxtlHalf "dn" 0x2F10_A400 "ushll 4s";
    SxtlByte "dn" 0x0F08_A400 "sshll 8h";
    UxtlByte "dn" 0x2F08_A400 "ushll 8h";
    XtnHalf "dn" 0x0E61_2800 "xtn 4h";
    XtnByte "dn" 0x0E21_2800 "xtn 8b";
    Dup32 "dn" 0x4E04_0C00 "dup 4s";
    Dup64 "dn" 0x4E08_0C00 "dup 2d";
    DupFirst32 "dn" 0x4E04_0400 "dup 4s";
    DupFirst64 "dn" 0x4E08_0400 "dup 2d";
    Umov32 "dn" 0x0E04_3C00 "mov w";
    Umov64 "dn" 0x4E08_3C00 "mov x";
    Fcvtn2 "tn" 0x4E61_6800 "fcvtn2 4s";
    Sqxtn2 "tn" 0x4EA1_4800 "sqxtn2 4s";
    Uqxtn2 "tn" 0x6EA1_4800 "uqxtn2 4s";
}
