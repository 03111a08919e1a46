//! Printing and parsing. The file tests and the random kernels of `lowering` also read back all that they make.

use crate::parse::parse;

/// One of each form that no pass's test needs.
const RARE_FORMS: &str = r#"kernel k {
  index_type i64
  workgroup 8, 4, 1
  array @a: f64[:, :]
  array @cell: f32[]
  shared @state: u32[4]
  private @state.3: u32[1]
  table @steps: i8[-1, 127]
  scalar @scale: f16
  message "say \"a; b\", \\", f32 as ">8.2f", "\n", i64
  v0: i64 = stride.1 @a
  v1: i32 = param.f16 @scale
  v2: i32 = register.3
  v3: i64 = flat_bytes
  v4: i32 = atomic_load.workgroup @state, 0
  v5: i32, v6: i32 = load_vector.2 @state, 2
  store @state.3, 0, -2147483648
  store_vector.2 @a, v0, nan64.7ff8000000000f64, -inff64
  store @cell, 0i64, nan32.ffc00f64
  print.0 -0.0, -9223372036854775808i64
  print.0 1e-45, v3
  require false, v2
  fence.acqrel.system
  wave_barrier
  v7: pred = all true
  v8: i32 = shuffle.broadcast v1, 0
  loop b0 {
    continue b0
  }
  unreachable
}
"#;

#[test]
fn what_is_parsed_prints_as_it_was_written() {
    assert_eq!(parse(RARE_FORMS).unwrap().to_string(), RARE_FORMS);
}

#[test]
fn a_mistake_is_named() {
    for (body, cause) in [
        ("x: i32 = iadd y, 1", "`y` is not defined, in `x: i32 = iadd y, 1`"),
        ("x: i32 = add 1, 1", "`add` is no operation"),
        ("x: i32 = iadd 1, 1.0", "v0: i32 = iadd 1, 1.0: expected [I32, I32]"),
        ("if true {\nx: i32 = iadd 1, 1\n}\ny: i32 = iadd x, 1", "v0 is not visible"),
        ("x: f32 = if true {\nyield 1\n} else {\nyield 2\n}", "expected results of the types [I32]"),
        ("halt\nbarrier", "this line cannot be reached"),
        ("if true {", "a `}` is missing"),
    ] {
        let error = parse(&format!("kernel k {{\n{body}\n}}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
