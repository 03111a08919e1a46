//! The instructions that are used, and how each is encoded. A name is a mnemonic, and perhaps a word for its form.

use crate::machine::Native;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    Legacy,
    /// VEX, on 128 bits or on scalars.
    Short,
    /// VEX, on 256 bits.
    Long,
    /// EVEX, on 512 bits.
    Evex,
    /// On the whole of a vector: as `Long` for AVX2, and as `Evex` for AVX-512.
    Whole,
    /// On its first 128 bits, by VEX or by EVEX.
    Start,
}

/// The W bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Width {
    Zero,
    One,
    /// Set for 64-bit operands.
    Either,
    /// Set under EVEX alone.
    Quad,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    /// A letter for each operand, in Intel's order. `r` is ModRM's register, `v` is VEX's, and `x` is in a last byte.
    /// ModRM's other operand is `m`; `n` if it must be a register, and `a` if it must be an address.
    /// `k` is a write mask. `b` and `d` are immediates of 8 and 32 bits.
    pub operands: &'static [u8],
    pub scheme: Scheme,
    pub prefix: u8,
    /// The escape: none, `0F`, `0F 38` or `0F 3A`.
    pub map: u8,
    pub opcode: u8,
    pub width: Width,
    /// What stands in ModRM's register field, if no operand does.
    pub digit: u8,
}

impl From<X> for Native {
    fn from(op: X) -> Self {
        Self::X86(op)
    }
}

macro_rules! instructions {
    ($($name:ident $operands:literal $scheme:ident $prefix:literal $map:literal $opcode:literal $width:ident
        $(/ $digit:literal)?;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum X { $($name),+ }

        impl X {
            #[cfg(test)]
            pub(super) const ALL: &[Self] = &[$(Self::$name),+];

            pub(super) fn row(self) -> &'static Row {
                const ROWS: &[Row] = &[$(Row {
                    operands: $operands.as_bytes(),
                    scheme: Scheme::$scheme,
                    prefix: $prefix,
                    map: $map,
                    opcode: $opcode,
                    width: Width::$width,
                    digit: 0 $(+ $digit)?,
                }),+];
                &ROWS[self as usize]
            }
        }
    };
}

instructions! {
    Add "rm" Legacy 0x00 0 0x03 Either;
    AddConstant "md" Legacy 0x00 0 0x81 Either / 0;
    AddStore "mr" Legacy 0x00 0 0x01 Either;
    Or "rm" Legacy 0x00 0 0x0B Either;
    OrConstant "md" Legacy 0x00 0 0x81 Either / 1;
    And "rm" Legacy 0x00 0 0x23 Either;
    AndConstant "md" Legacy 0x00 0 0x81 Either / 4;
    Sub "rm" Legacy 0x00 0 0x2B Either;
    SubConstant "md" Legacy 0x00 0 0x81 Either / 5;
    Xor "rm" Legacy 0x00 0 0x33 Either;
    XorConstant "md" Legacy 0x00 0 0x81 Either / 6;
    Cmp "rm" Legacy 0x00 0 0x3B Either;
    CmpConstant "md" Legacy 0x00 0 0x81 Either / 7;
    Test "mr" Legacy 0x00 0 0x85 Either;
    Imul "rm" Legacy 0x00 1 0xAF Either;
    ImulConstant "rmd" Legacy 0x00 0 0x69 Either;
    Mul "m" Legacy 0x00 0 0xF7 Either / 4;
    Div "m" Legacy 0x00 0 0xF7 Either / 6;
    Idiv "m" Legacy 0x00 0 0xF7 Either / 7;
    ShlConstant "mb" Legacy 0x00 0 0xC1 Either / 4;
    ShrConstant "mb" Legacy 0x00 0 0xC1 Either / 5;
    SarConstant "mb" Legacy 0x00 0 0xC1 Either / 7;
    Tzcnt "rm" Legacy 0xF3 1 0xBC Either;
    Lea "ra" Legacy 0x00 0 0x8D Either;
    Mov "rm" Legacy 0x00 0 0x8B Either;
    MovConstant "md" Legacy 0x00 0 0xC7 Either / 0;
    MovStore "mr" Legacy 0x00 0 0x89 Either;
    MovStoreWord "mr" Legacy 0x66 0 0x89 Zero;
    MovStoreByte "mr" Legacy 0x00 0 0x88 Zero;
    MovzxByte "rm" Legacy 0x00 1 0xB6 Zero;
    MovzxWord "rm" Legacy 0x00 1 0xB7 Zero;
    MovsxByte "rm" Legacy 0x00 1 0xBE Zero;
    MovsxWord "rm" Legacy 0x00 1 0xBF Zero;
    Movsxd "rm" Legacy 0x00 0 0x63 One;
    Cmovo "rm" Legacy 0x00 1 0x40 Either;
    Cmpxchg "mr" Legacy 0x00 1 0xB1 Either;
    CmpxchgWord "mr" Legacy 0x66 1 0xB1 Zero;
    Xadd "mr" Legacy 0x00 1 0xC1 Either;
    Prefetcht0 "a" Legacy 0x00 1 0x18 Zero / 1;
    Jmp "m" Legacy 0x00 0 0xFF Zero / 4;
    Push "m" Legacy 0x00 0 0xFF Zero / 6;
    Pop "m" Legacy 0x00 0 0x8F Zero / 0;
    Shlx "rmv" Short 0x66 2 0xF7 Either;
    Shrx "rmv" Short 0xF2 2 0xF7 Either;
    Sarx "rmv" Short 0xF3 2 0xF7 Either;
    Blsr "vm" Short 0x00 2 0xF3 Either / 1;

    Vaddps "rvm" Whole 0x00 1 0x58 Zero;
    Vaddpd "rvm" Whole 0x66 1 0x58 Quad;
    Vmulps "rvm" Whole 0x00 1 0x59 Zero;
    Vmulpd "rvm" Whole 0x66 1 0x59 Quad;
    Vsubps "rvm" Whole 0x00 1 0x5C Zero;
    Vsubpd "rvm" Whole 0x66 1 0x5C Quad;
    Vminps "rvm" Whole 0x00 1 0x5D Zero;
    Vminpd "rvm" Whole 0x66 1 0x5D Quad;
    Vdivps "rvm" Whole 0x00 1 0x5E Zero;
    Vdivpd "rvm" Whole 0x66 1 0x5E Quad;
    Vmaxps "rvm" Whole 0x00 1 0x5F Zero;
    Vmaxpd "rvm" Whole 0x66 1 0x5F Quad;
    Vsqrtps "rm" Whole 0x00 1 0x51 Zero;
    Vsqrtpd "rm" Whole 0x66 1 0x51 Quad;
    Vcmpps "rvmb" Whole 0x00 1 0xC2 Zero;
    Vcmppd "rvmb" Whole 0x66 1 0xC2 Quad;
    Vroundps "rmb" Whole 0x66 3 0x08 Zero;
    Vroundpd "rmb" Whole 0x66 3 0x09 Quad;
    Vfmadd213ps "rvm" Whole 0x66 2 0xA8 Zero;
    Vfmadd213pd "rvm" Whole 0x66 2 0xA8 One;
    Vfmadd231ps "rvm" Whole 0x66 2 0xB8 Zero;
    Vfmadd231pd "rvm" Whole 0x66 2 0xB8 One;
    Vcvtdq2ps "rm" Whole 0x00 1 0x5B Zero;
    Vcvttps2dq "rm" Whole 0xF3 1 0x5B Zero;
    Vcvtps2pd "rm" Whole 0x00 1 0x5A Zero;
    Vcvtpd2ps "rm" Whole 0x66 1 0x5A Quad;
    Vcvtdq2pd "rm" Whole 0xF3 1 0xE6 Zero;
    Vcvttpd2dq "rm" Whole 0x66 1 0xE6 Quad;
    Vcvtph2ps "rm" Whole 0x66 2 0x13 Zero;
    Vcvtps2ph "mrb" Whole 0x66 3 0x1D Zero;

    Vpaddd "rvm" Whole 0x66 1 0xFE Zero;
    Vpaddq "rvm" Whole 0x66 1 0xD4 Quad;
    Vpsubd "rvm" Whole 0x66 1 0xFA Zero;
    Vpsubq "rvm" Whole 0x66 1 0xFB Quad;
    Vpmulld "rvm" Whole 0x66 2 0x40 Zero;
    Vpmuludq "rvm" Whole 0x66 1 0xF4 Quad;
    Vpmuldq "rvm" Whole 0x66 2 0x28 Quad;
    Vpminsd "rvm" Whole 0x66 2 0x39 Zero;
    Vpminud "rvm" Whole 0x66 2 0x3B Zero;
    Vpmaxsd "rvm" Whole 0x66 2 0x3D Zero;
    Vpmaxud "rvm" Whole 0x66 2 0x3F Zero;
    Vpand "rvm" Whole 0x66 1 0xDB Zero;
    Vpor "rvm" Whole 0x66 1 0xEB Zero;
    Vpxor "rvm" Whole 0x66 1 0xEF Zero;
    Vpcmpeqd "rvm" Long 0x66 1 0x76 Zero;
    Vpcmpeqq "rvm" Long 0x66 2 0x29 Zero;
    Vpcmpgtd "rvm" Long 0x66 1 0x66 Zero;
    Vpcmpgtq "rvm" Long 0x66 2 0x37 Zero;
    Vpsllvd "rvm" Whole 0x66 2 0x47 Zero;
    Vpsrlvd "rvm" Whole 0x66 2 0x45 Zero;
    Vpsravd "rvm" Whole 0x66 2 0x46 Zero;
    Vpsllvq "rvm" Whole 0x66 2 0x47 One;
    Vpsrlvq "rvm" Whole 0x66 2 0x45 One;
    Vpabsd "rm" Whole 0x66 2 0x1E Zero;
    Vpsllq "vnb" Whole 0x66 1 0x73 Quad / 6;
    Vpsrlq "vnb" Whole 0x66 1 0x73 Quad / 2;

    Vblendvps "rvmx" Long 0x66 3 0x4A Zero;
    Vshufps "rvmb" Long 0x00 1 0xC6 Zero;
    Vpshufb "rvm" Long 0x66 2 0x00 Zero;
    Vpermd "rvm" Whole 0x66 2 0x36 Zero;
    Vpermq "rmb" Long 0x66 3 0x00 One;
    Vinserti128 "rvmb" Long 0x66 3 0x38 Zero;
    Vextracti128 "mrb" Long 0x66 3 0x39 Zero;
    Vpmovsxbd "rm" Whole 0x66 2 0x21 Zero;
    Vpmovsxwd "rm" Whole 0x66 2 0x23 Zero;
    Vpmovsxdq "rm" Whole 0x66 2 0x25 Zero;
    Vpmovzxbd "rm" Whole 0x66 2 0x31 Zero;
    Vpmovzxwd "rm" Whole 0x66 2 0x33 Zero;
    Vpmovzxdq "rm" Whole 0x66 2 0x35 Zero;
    Vpbroadcastd "rm" Whole 0x66 2 0x58 Zero;
    Vpbroadcastq "rm" Whole 0x66 2 0x59 Quad;
    Vmovmskps "rn" Long 0x00 1 0x50 Zero;
    Vmovups "rm" Whole 0x00 1 0x10 Zero;
    VmovupsStore "mr" Whole 0x00 1 0x11 Zero;
    VmovupsStoreHalf "mr" Short 0x00 1 0x11 Zero;
    Vmovd "rm" Start 0x66 1 0x6E Zero;
    Vmovq "rm" Start 0x66 1 0x6E One;
    VmovdStore "mr" Start 0x66 1 0x7E Zero;
    VmovqStore "mr" Start 0x66 1 0x7E One;
    Vpmaskmovd "avr" Long 0x66 2 0x8E Zero;
    Vpinsrd "rvmb" Start 0x66 3 0x22 Zero;
    Vpinsrq "rvmb" Start 0x66 3 0x22 One;

    Vrangeps "rvmb" Evex 0x66 3 0x50 Zero;
    Vrangepd "rvmb" Evex 0x66 3 0x50 One;
    Vcvtudq2ps "rm" Evex 0xF2 1 0x7A Zero;
    Vcvtudq2pd "rm" Evex 0xF3 1 0x7A Zero;
    Vcvtqq2ps "rm" Evex 0x00 1 0x5B One;
    Vcvtqq2pd "rm" Evex 0xF3 1 0xE6 One;
    Vcvtuqq2ps "rm" Evex 0xF2 1 0x7A One;
    Vcvtuqq2pd "rm" Evex 0xF3 1 0x7A One;
    Vcvttps2udq "rm" Evex 0x00 1 0x78 Zero;
    Vcvttpd2udq "rm" Evex 0x00 1 0x78 One;
    Vcvttpd2qq "rm" Evex 0x66 1 0x7A One;
    Vcvttpd2uqq "rm" Evex 0x66 1 0x78 One;
    Vpmullq "rvm" Evex 0x66 2 0x40 One;
    Vpminsq "rvm" Evex 0x66 2 0x39 One;
    Vpminuq "rvm" Evex 0x66 2 0x3B One;
    Vpmaxsq "rvm" Evex 0x66 2 0x3D One;
    Vpmaxuq "rvm" Evex 0x66 2 0x3F One;
    Vpabsq "rm" Evex 0x66 2 0x1F One;
    Vpsravq "rvm" Evex 0x66 2 0x46 One;
    Vplzcntd "rm" Evex 0x66 2 0x44 Zero;
    Vpcmpd "rvmb" Evex 0x66 3 0x1F Zero;
    Vpcmpud "rvmb" Evex 0x66 3 0x1E Zero;
    Vpcmpq "rvmb" Evex 0x66 3 0x1F One;
    Vpcmpuq "rvmb" Evex 0x66 3 0x1E One;
    Vpblendmd "rvmk" Evex 0x66 2 0x64 Zero;
    Vpblendmq "rvmk" Evex 0x66 2 0x64 One;
    Vinserti32x4 "rvmb" Evex 0x66 3 0x38 Zero;
    Vinserti64x4 "rvmb" Evex 0x66 3 0x3A One;
    Vextracti64x4 "mrb" Evex 0x66 3 0x3B One;
    Vpmovdb "mr" Evex 0xF3 2 0x31 Zero;
    Vpmovdw "mr" Evex 0xF3 2 0x33 Zero;
    Vpmovqd "mr" Evex 0xF3 2 0x35 Zero;
    VmovupdStore "mr" Evex 0x66 1 0x11 One;
    VpbroadcastdScalar "rn" Evex 0x66 2 0x7C Zero;
    VpbroadcastqScalar "rn" Evex 0x66 2 0x7C One;

    Kandw "rvn" Long 0x00 1 0x41 Zero;
    Korw "rvn" Long 0x00 1 0x45 Zero;
    Kxorw "rvn" Long 0x00 1 0x47 Zero;
    Knotw "rn" Short 0x00 1 0x44 Zero;
    Kshiftrw "rnb" Short 0x66 3 0x30 One;
    Kunpckbw "rvn" Long 0x66 1 0x4B Zero;
    Kunpckwd "rvn" Long 0x00 1 0x4B Zero;
    Kmovw "rm" Short 0x00 1 0x90 Zero;
    KmovwStore "ar" Short 0x00 1 0x91 Zero;
    KmovwFromScalar "rn" Short 0x00 1 0x92 Zero;
    KmovwToScalar "rn" Short 0x00 1 0x93 Zero;
    KmovdToScalar "rn" Short 0xF2 1 0x93 Zero;
}
