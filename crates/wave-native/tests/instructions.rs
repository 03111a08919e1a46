//! Every pure instruction gives the bits of its definition, in each form that the translator has for it.
#![allow(unsafe_code)]

use wave_ir::abi::Variant;
use wave_isa::launch::{Argument, Arguments, Geometry, View};
use wave_isa::{Action, Op, Type};
use wave_native::{Isa, Program, translate};

const INTEGERS: [i64; 20] = [
    0,
    1,
    -1,
    2,
    -7,
    31,
    32,
    63,
    64,
    255,
    0x7C00,
    0xFFFF,
    0x7FFF_FFFF,
    -0x8000_0000,
    0xFFFF_FFFF,
    1 << 32,
    (1 << 53) + 1,
    0x4000_0040_0000_0001,
    i64::MAX,
    i64::MIN,
];
const FLOATS: [f64; 20] = [
    0.0,
    -0.0,
    0.5,
    -0.75,
    1.0,
    -1.5,
    2.5,
    3e-8,
    1e-40,
    5e-324,
    65520.0,
    2147483647.5,
    -2147483649.0,
    4294967296.0,
    9223372036854775808.0,
    -1e19,
    2e19,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];
const SIGNALLING: [u64; 2] = [0x7F80_0001, 0x7FF0_0000_0000_0001];
const EDGES: usize = INTEGERS.len() + 1;
/// Every pair of edges, and then random bits. It is no multiple of a gang.
const CASES: usize = EDGES * EDGES + 300;

fn operand(ty: Type, position: usize, case: usize) -> u64 {
    let random = ((case * 4 + position + 1) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(case as u32);
    let edge = [case % EDGES, case / EDGES, case * 5 / 3 % EDGES, case / 2 % EDGES][position];
    let bits = match ty {
        _ if case >= EDGES * EDGES => random >> if ty.is_float() { 0 } else { case % 3 * 20 },
        _ if edge == EDGES - 1 => SIGNALLING[usize::from(ty.is_wide())],
        Type::F32 => (FLOATS[edge] as f32).to_bits().into(),
        Type::F64 => FLOATS[edge].to_bits(),
        _ => INTEGERS[edge] as u64,
    };
    bits & ty.mask()
}

/// Case `r0` of each array goes through the instruction. A predicate is stored as a number.
fn source(op: Op, is_uniform: bool) -> String {
    let element = |ty: Type| if ty.is_wide() { "u64" } else { "u32" };
    let result = op.result_type().unwrap();
    let (mut params, mut body, mut operands) = (String::new(), String::new(), String::new());
    for (at, ty) in op.argument_types().enumerate() {
        let register = 6 + 2 * at;
        params += &format!(".param a{at}, {}[:]\n", element(ty));
        body += &format!("load r{register}, a{at}, r0\n");
        if ty == Type::Pred {
            body += &format!("icmp_eq p{}, r{register}, r1\n", at + 1);
        }
        operands += &if ty == Type::Pred { format!(", p{}", at + 1) } else { format!(", r{register}") };
    }
    body += &match result {
        Type::Pred => format!("{} p0{operands}\nmov_imm r4, 0\nif p0\nmov_imm r4, 1\nendif\n", op.mnemonic()),
        _ => format!("{} r4{operands}\n", op.mnemonic()),
    };
    body += "store out, r0, r4\n";
    let code = match is_uniform {
        true => format!(
            "mov_imm r0, 0\narray_dim r2, out, 0\nloop\nicmp_lt p0, r0, r2\nbreak_not p0\n{body}iadd r0, r0, r1\nendloop"
        ),
        false => format!("global_id r0, 0\n{body}"),
    };
    format!(".version 2\n.kernel k\n{params}.param out, {}[:]\nmov_imm r1, 1\n{code}\nhalt\n.end\n", element(result))
}

fn run(op: Op, isa: Isa, is_uniform: bool) -> Vec<u64> {
    let binary = wave_asm::assemble_binary(&source(op, is_uniform), "k.wave").unwrap_or_else(|error| panic!("{error}"));
    let (kernel, result) = (&binary.kernels()[0], op.result_type().unwrap());
    let column = |(at, ty): (usize, Type)| {
        let words = |case| {
            [0, 32]
                .map(|shift| (operand(ty, at % 4, case) >> shift) as u32)
                .into_iter()
                .take(1 + usize::from(ty.is_wide()))
        };
        let words: Vec<u32> = (0..CASES + 1).flat_map(words).collect();
        words.chunks_exact(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32).collect::<Vec<u64>>()
    };
    let mut arrays: Vec<_> = op.argument_types().chain([result]).enumerate().map(column).collect();
    let view =
        |array: &mut Vec<u64>| View { address: array.as_mut_ptr() as u64, shape: [CASES as i64; _], strides: [1; _] };
    let arguments: Vec<_> = arrays.iter_mut().map(view).map(Argument::Array).collect();
    let threads = if is_uniform { 1 } else { CASES as u64 };
    let geometry =
        Geometry { size: [threads, 1, 1], ..Geometry::whole([threads.div_ceil(64) as u32, 1, 1], [64, 1, 1]) };
    let variant = Variant::for_launch(kernel, &geometry, &Arguments::Named(&arguments));
    let program = Program::new(kernel.clone(), translate(kernel, isa, 32, &variant).unwrap()).unwrap();
    // SAFETY: each view lies in one of the arrays, and the variant is this launch's.
    unsafe { program.run(&geometry, Arguments::Named(&arguments), Default::default()) }.unwrap();
    let out = arrays.pop().unwrap();
    let element =
        |case: usize| if result.is_wide() { out[case] } else { out[case / 2] >> (case % 2 * 32) & 0xFFFF_FFFF };
    (0..CASES).map(element).collect()
}

/// With one pattern for every NaN that an instruction computes.
fn canonical(op: Op, bits: u64) -> u64 {
    let name = op.mnemonic();
    let halves = |infinity: u64| {
        [0, 16].map(|at| bits >> at & 0xFFFF).map(|half| if half & 0x7FFF > infinity { 0xFFFF } else { half })
    };
    let [low, high] = match op.result_type() {
        Some(Type::F32) if f32::from_bits(bits as u32).is_nan() => return u64::MAX,
        Some(Type::F64) if f64::from_bits(bits).is_nan() => return u64::MAX,
        _ if name.starts_with('h') || name.starts_with("cvt_f16") => halves(0x7C00),
        _ if ["badd", "bsub", "bmul", "bma", "cvt_bf16"].iter().any(|start| name.starts_with(start)) => halves(0x7F80),
        _ => return bits,
    };
    low | high << 16
}

#[test]
fn every_pure_instruction_has_its_bits() {
    let isas: Vec<Isa> = Isa::ALL.into_iter().filter(|isa| isa.is_present()).collect();
    assert!(!isas.is_empty(), "{:?}", wave_native::availability());
    let is_tested = |op: &&Op| op.action() == Action::Pure && op.argument_types().count() > 0;
    for &op in Op::ALL.iter().filter(is_tested) {
        for (isa, is_uniform) in isas.iter().flat_map(|&isa| [(isa, false), (isa, true)]) {
            for (case, actual) in run(op, isa, is_uniform).into_iter().enumerate() {
                let mut args = [0; 4];
                op.argument_types().enumerate().for_each(|(at, ty)| args[at] = operand(ty, at, case));
                let expected = op.evaluate(&args).unwrap();
                let is_same = canonical(op, actual) == canonical(op, expected);
                assert!(is_same, "{op:?} of {args:x?} on {isa:?}, uniform: {is_uniform}: {actual:x}, not {expected:x}");
            }
        }
    }
}
