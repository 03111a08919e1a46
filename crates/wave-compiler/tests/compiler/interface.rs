//! What bindings and tools rely on.

use std::hash::{BuildHasher, RandomState};

use wave_compiler::{ArgumentType, Closure, Constant, Language, Options, Program};
use wave_isa::{Capabilities, DType, ParamKind, Storage, Type};

use crate::{compile, kernel};

fn program(source: &str, globals: Vec<Constant>) -> Program {
    let function = wave_compiler::parse_python(source, "/home/user/k.py", 40).unwrap();
    Program { functions: vec![Closure { function, globals, defaults: vec![], annotations: vec![], returns: None }] }
}

const VECTOR: ArgumentType = ArgumentType::Array { element: DType::F32, rank: 1 };

#[test]
fn free_names_are_dotted_and_exclude_variables() {
    let source = "    @wg.kernel\n    def k(a: T):\n        i = wg.thread_id()\n        a[i] = P.x + a.size + f(i).y\n";
    let function = wave_compiler::parse_python(source, "k.py", 1).unwrap();
    assert_eq!(function.free_names, ["wg.thread_id", "P.x", "f"]);
}

#[test]
fn lines_count_from_the_first_and_files_lose_their_folders() {
    let program = program("  def k(a):\n\n    a[7] = 1\n", vec![]);
    let binary = wave_compiler::compile(&program, &[VECTOR], &Options::default()).unwrap();
    let kernel = &binary.kernels()[0];
    let store = kernel.code.iter().position(|instruction| instruction.op == wave_isa::Op::Store).unwrap();
    assert_eq!(kernel.lines.find(store), Some(("k.py", 42)));
}

#[test]
fn a_program_hashes_by_its_source_and_its_constants() {
    let hasher = RandomState::new();
    let hash = |source, value: f64| hasher.hash_one(program(source, vec![value.into()]));
    assert_eq!(hash("def k(a): a[0] = K", 0.0), hash("def k(a): a[0] = K", 0.0));
    assert_ne!(hash("def k(a): a[0] = K", 0.0), hash("def k(a): a[0] = K", -0.0));
    assert_ne!(hash("def k(a): a[0] = K", 0.0), hash("def k(a): a[1] = K", 0.0));
}

#[test]
fn tuples_flatten_and_constants_are_fixed() {
    let pair = ArgumentType::Tuple(None, vec![ArgumentType::Float, ArgumentType::Scalar(DType::U8)]);
    let arguments = [VECTOR, pair, ArgumentType::Const(Constant::Tuple(vec![Constant::Int(3), 1e-7.into()]))];
    let binary =
        wave_compiler::compile(&program("def k(a, p, c): a[0] = p[0]", vec![]), &arguments, &Options::default());
    let parameters: Vec<_> =
        binary.unwrap().kernels()[0].params.iter().map(|p| (p.name.clone(), p.kind.clone())).collect();
    let expected = [
        ("a", ParamKind::Array(0)),
        ("p.0", ParamKind::Scalar(DType::F64)),
        ("p.1", ParamKind::Scalar(DType::U8)),
        ("c", ParamKind::Fixed("(3, 1e-07)".into())),
    ];
    assert_eq!(parameters, expected.map(|(name, kind)| (name.to_owned(), kind)));
}

#[test]
fn literals_and_float_arguments_bring_no_f64_instruction() {
    let source = "W = (0.1, 0.2)\n@wg.kernel(opt_level=0)\ndef k(a: f32[:], dt: float, n: i32):\n    \
                  a[0] = a[1] * 0.1 + math.exp(dt * 0.5) * W[n] + n / 3";
    assert!(!compile(source).unwrap().kernels()[0].summary().capabilities.contains(Capabilities::F64));
}

#[test]
fn equal_tables_are_stored_once_and_only_if_indexed_at_run_time() {
    let binary = compile(&kernel("a[0] = (1.5, 2.5)[n] + (1.5, 2.5)[m[0, 0]] + (7.5, 8.5)[1]")).unwrap();
    let tables = binary.kernels()[0].arrays.iter().filter(|array| matches!(array.storage, Storage::Constant { .. }));
    assert_eq!(tables.count(), 1);
}

#[test]
fn a_decorator_overrides_the_options_and_other_statements_are_not_run() {
    let source = "import wave_gpu as gpu\nfrom wave_gpu import kernel, f32\nT = 8\n\
                  @kernel(threads=(T, 2 * T), index_type='i64')\ndef one(a: f32[:]):\n    a[gpu.thread_id()] = 1\n\
                  @gpu.kernel\ndef two(a: f32[:]):\n    pass\n\
                  if __name__ == '__main__':\n    one(gpu.zeros(4))\n";
    let binary = compile(source).unwrap();
    let found: Vec<_> = binary.kernels().iter().map(|k| (&*k.name, k.workgroup, k.index_type)).collect();
    assert_eq!(found, [("one", [8, 16, 1], Type::I64), ("two", [0; 3], Type::I32)]);
}

#[test]
fn the_original_form_needs_no_decorator_or_import() {
    let source = "def twice(v):\n    return v + v\ndef k(a: f32[:], n: u32):\n    i = thread_id()\n    \
                  if i < n:\n        a[i] = sqrt(twice(a[i]))\n    barrier()\n";
    let binary = compile(source).unwrap();
    assert_eq!(binary.kernels().iter().map(|k| &*k.name).collect::<Vec<_>>(), ["k"]);
}

#[test]
fn every_maths_function_compiles_in_every_float_type_to_the_same_bytes_twice() {
    let names =
        "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc cbrt";
    let calls: String = names.split(' ').map(|name| format!("    a[0] = wg.{name}(a[1])\n")).collect();
    for (dtype, fast) in [("f16", "False"), ("f32", "True"), ("f64", "False")] {
        let source = format!(
            "@wg.kernel(fast_math={fast})\ndef k(a: {dtype}[:]):\n{calls}    m, e = wg.frexp(a[0] % a[1])\n    \
             a[0] = wg.ldexp(m, e) + wg.atan2(m, a[2]) + wg.hypot(m, a[2]) + m ** a[3] + wg.random.normal(e, 1)\n"
        );
        assert_eq!(compile(&source).unwrap().bytes(), compile(&source).unwrap().bytes());
    }
}

#[test]
fn the_tree_and_the_ir_can_be_shown() {
    let source = kernel("a[0] = x * x + 1");
    assert!(
        wave_compiler::dump_tree(&source, "k.py", Language::Python, &Options::default()).unwrap().contains("Multiply")
    );
    assert!(wave_compiler::dump_ir(&source, "k.py", Language::Python, &Options::default()).unwrap().contains("fma"));
}
