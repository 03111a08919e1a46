//! How arguments are matched to parameters, and what is refused.

use wave_sdk::compiler::{ArgumentType, Closure, Constant, Program, parse_python};
use wave_sdk::{
    Arg, Array, ArrayRef, Capabilities, DType, Error, Kernel, Language, Launch, Layout, Module, Options, Scalar,
    device, needs_wide_indices,
};

use crate::{devices, empty_folder, emulator, increment, ints, kernel, mock, read, refusal};

const VECTOR: ArgumentType = ArgumentType::Array { element: DType::I32, rank: 1 };

fn specialised(source: &str, arguments: &[ArgumentType]) -> Kernel {
    crate::isolate();
    let function = parse_python(source, "test.py", 1).unwrap();
    let globals = vec![Constant::Undefined; function.free_names.len()];
    let closure = Closure { function, globals, defaults: Vec::new(), annotations: Vec::new(), returns: None };
    let module = Module::compile_program(&Program { functions: vec![closure] }, arguments, &Options::default());
    module.unwrap().kernels()[0].clone()
}

#[test]
fn a_wrong_argument_is_named() {
    let device = emulator();
    let put = kernel("def put(out: wg.i32[:], n: wg.u8, x: wg.f32, flag: wg.bool):\n    out[0] = n + x + flag");
    let (out, floats) = (ints(&device, &[0]), Array::zeros(&device, &[1], DType::F32).unwrap());
    let (matrix, frozen, elsewhere) = (out.reshape(&[1, 1]).unwrap(), out.read_only(), ints(&emulator(), &[0]));
    let with = |position: usize, arg: Arg| {
        let mut args = vec![(&out).into(), 1.into(), 2.into(), true.into()];
        args[position] = arg;
        refusal(put.launch(&device, &args, &Launch::default())).replace(": kernel 'put': argument", "")
    };
    assert_eq!(with(0, (&floats).into()), "TypeError 'out' must be a 1-d array of i32, not a 1-d array of f32");
    assert_eq!(with(0, (&matrix).into()), "TypeError 'out' must be a 1-d array of i32, not a 2-d array of i32");
    assert_eq!(with(0, 1.into()), "TypeError 'out' must be a 1-d array of i32, not an integer");
    assert_eq!(with(0, (&frozen).into()), "ValueError 'out' is read-only, and the kernel writes to it");
    assert_eq!(with(0, (&[0i32][..]).into()), "ValueError 'out' is read-only, and the kernel writes to it");
    assert!(with(0, (&elsewhere).into()).starts_with("ValueError 'out' is on the device emulator:"));
    assert_eq!(with(1, 256.into()), "ValueError 'n' is 256, which does not fit u8");
    assert_eq!(with(1, (-1).into()), "ValueError 'n' is -1, which does not fit u8");
    assert_eq!(with(1, 1.0.into()), "TypeError 'n' must be an integer (u8), not a float");
    assert_eq!(with(2, (&out).into()), "TypeError 'x' must be a number, not a 1-d array of i32");
    assert_eq!(with(2, Arg::Omitted), "TypeError 'x' is missing");
    assert_eq!(with(3, 2.into()), "ValueError 'flag' is 2, which does not fit bool");

    let counted = |count| {
        refusal(put.launch(&device, &(0..count).map(|_| Arg::from(&out)).collect::<Vec<_>>(), &Launch::default()))
    };
    assert_eq!(counted(1), "TypeError: kernel 'put': argument 'n' is missing");
    assert_eq!(counted(5), "TypeError: kernel 'put' takes 4 arguments (out, n, x, flag), not 5");
    assert_eq!(read(&out), [0]);
}

#[test]
fn numbers_are_rounded_once() {
    let bits = |value: Scalar, dtype| value.to_bits(dtype).unwrap();
    // Just above the midpoint of two f32 values, by less than an f64 can tell.
    let value: i64 = (1 << 60) + (1 << 36) + 1;
    assert_eq!(bits(value.into(), DType::F32), (value as f32).to_bits().into());
    assert_eq!(bits((-value).into(), DType::F32), (-value as f32).to_bits().into());
    assert_eq!(bits(0.into(), DType::F32), 0);
    assert_eq!(bits(259.into(), DType::BF16), u64::from(260f32.to_bits() >> 16));
    assert_eq!(bits((-1).into(), DType::I8), 0xffff_ffff);
    assert_eq!(bits(u64::MAX.into(), DType::U64), u64::MAX);
    assert_eq!([3e9, -3e9, f64::NAN].map(|value| bits(value.into(), DType::I32) as i32), [i32::MAX, i32::MIN, 0]);
}

#[test]
fn a_value_that_was_compiled_in_is_passed_or_left_out() {
    let types = [VECTOR, ArgumentType::Const(Constant::Int(5)), ArgumentType::Scalar(DType::I32)];
    let scale = specialised("def scale(out, factor, n):\n    out[0] += factor * n\n", &types);
    let device = emulator();
    let out = ints(&device, &[0]);
    let launch = |rest: Vec<Arg>| {
        scale.launch(&device, &[(&out).into()].into_iter().chain(rest).collect::<Vec<_>>(), &Launch::size(1))
    };
    launch(vec![5.into(), 1.into()]).unwrap();
    launch(vec![10.into()]).unwrap();
    launch(vec![Arg::Omitted, 100.into()]).unwrap();
    assert_eq!(read(&out), [555]);
    let different = refusal(launch(vec![6.into(), 1.into()]));
    assert_eq!(different, "ValueError: kernel 'scale': argument 'factor' was compiled in as 5, not 6");
}

#[test]
fn every_kind_of_constant_matches_itself_alone() {
    let device = emulator();
    let out = ints(&device, &[0]);
    let pair = |second: f64| Arg::Tuple(vec![1.into(), second.into()]);
    for (constant, same, other) in [
        (Constant::Bool(true), true.into(), false.into()),
        (1e-7.into(), 1e-7.into(), 1e-8.into()),
        (Constant::Scalar(DType::F32, 0.1f32.to_bits().into()), 0.1f32.into(), 0.2f32.into()),
        (Constant::Str("relu".into()), Arg::Text("'relu'".into()), Arg::Text("'gelu'".into())),
        (Constant::Tuple(vec![Constant::Int(1), 2.5.into()]), pair(2.5), pair(3.5)),
    ] {
        let one = specialised("def one(out, unused):\n    out[0] = 1\n", &[VECTOR, ArgumentType::Const(constant)]);
        one.launch(&device, &[(&out).into(), same], &Launch::size(1)).unwrap();
        assert!(refusal(one.launch(&device, &[(&out).into(), other], &Launch::size(1))).contains("was compiled in"));
    }
}

#[test]
fn tuples_are_passed_whole_or_by_member() {
    let int = || ArgumentType::Scalar(DType::I32);
    let nested = ArgumentType::Tuple(None, vec![VECTOR, ArgumentType::Tuple(None, vec![int(), int()])]);
    let sum = specialised("def sum(p, n):\n    p[0][0] += p[1][0] * 100 + p[1][1] * 10 + n\n", &[nested, int()]);
    assert_eq!(sum.parameters().iter().map(|parameter| parameter.name()).collect::<Vec<_>>(), ["p", "n"]);
    for device in devices() {
        let out = ints(&device, &[0]);
        let whole =
            |inner| sum.launch(&device, &[Arg::Tuple(vec![(&out).into(), inner]), 3.into()], &Launch::default());
        whole(Arg::Tuple(vec![1.into(), 2.into()])).unwrap();
        sum.launch(&device, &[(&out).into(), 4.into(), 5.into(), 6.into()], &Launch::default()).unwrap();
        assert_eq!(read(&out), [123 + 456]);
        assert!(refusal(whole(1.into())).ends_with("argument 'p.1' must be a tuple of 2, not an integer"));
        assert!(
            refusal(whole(Arg::Tuple(vec![1.into()]))).ends_with("'p.1' must have 2 members (p.1.0, p.1.1), not 1")
        );
        assert!(refusal(whole(Arg::Tuple(vec![1.into(), 2.5.into()]))).contains("'p.1.1' must be an integer"));
    }
}

#[test]
fn a_launch_follows_its_arrays() {
    let (current, other) = (emulator(), emulator());
    let a = ints(&other, &[1, 1]);
    let args = [(&a).into()];
    assert_eq!(current.for_launch(&args, None), &other);
    increment().launch(current.for_launch(&args, None), &args, &Launch::default()).unwrap();
    assert_eq!(read(&a), [2, 2]);

    let options = wave_sdk::EmulatorOptions { index: other.info().index, wave_width: Some(8), ..Default::default() };
    let narrow = device::emulator(options).unwrap();
    assert_eq!(narrow.for_launch(&args, None), &narrow);
    kernel("def width(a: wg.i32[:]):\n    a[0] = wg.wave_width()").launch(&narrow, &args, &Launch::size(1)).unwrap();
    assert_eq!(read(&a), [8, 2]);
}

#[test]
fn an_i32_kernel_refuses_what_needs_i64() {
    let (device, first) =
        (emulator(), "def first(a: wg.i32[:, :], out: wg.i32[:]):\n    out[0] = a[a.shape[0] - 1, 0]");
    let (huge, out) = (ints(&device, &[7]).broadcast_to(&[1 << 32, 1]).unwrap(), ints(&device, &[0]));
    let args = [(&huge).into(), (&out).into()];
    assert!(needs_wide_indices(&args, &Launch::size(1), [256, 1, 1]));
    assert!(
        refusal(kernel(first).launch(&device, &args, &Launch::size(1))).contains("'a' is too large for i32 indices")
    );
    let wide = Options { index_type: wave_isa::Type::I64, ..Options::default() };
    crate::kernel_with(first, &wide).launch(&device, &args, &Launch::size(1)).unwrap();
    assert_eq!(read(&out), [7]);

    let small = [(&out).into()];
    assert!(!needs_wide_indices(&small, &Launch::size(1 << 30), [256, 1, 1]));
    for long in [Launch::size((1 << 31) + 1), Launch::grid((1 << 23) + 1)] {
        assert!(needs_wide_indices(&small, &long, [256, 1, 1]));
        assert!(refusal(increment().launch(&device, &small, &long)).contains("has i32 indices"));
    }
    let far_apart = Layout::strided(DType::U8, &[2, 2], &[1 << 30, 1 << 30]).unwrap();
    assert!(far_apart.needs_wide_indices());
}

#[test]
fn what_a_device_lacks_is_named() {
    let (device, _) = mock::gpu_with(|gpu| gpu.capabilities = Capabilities::empty());
    let a = ints(&device, &[1]);
    let launch = |definition| refusal(kernel(definition).launch(&device, &[(&a).into()], &Launch::grid(1)));
    assert_eq!(
        launch("def total(a: wg.i32[:]):\n    s = wg.shared(1, wg.f64)\n    a[0] = wg.atomic_add(s, 0, 1.5)"),
        "DeviceError: kernel 'total' needs the capability atomics_64, which vulkan:0 (mock) lacks"
    );
    assert_eq!(
        launch("def big(a: wg.i32[:]):\n    s = wg.shared(10000, wg.i32)\n    s[a[0]] = 1\n    a[0] = s[1]"),
        "DeviceError: kernel 'big' needs 40000 bytes of shared memory, and vulkan:0 (mock) has 32768"
    );
}

#[test]
fn a_misaligned_device_array_is_refused() {
    let (device, _) = mock::gpu();
    let a = ints(&device, &[0; 4]);
    // SAFETY: the two elements lie inside `a`.
    let odd = unsafe {
        ArrayRef::from_raw(Some(&device), a.address() + 1, Layout::contiguous(DType::I32, &[2]).unwrap(), true)
    };
    assert!(refusal(increment().launch(&device, &[odd.into()], &Launch::default())).contains("'a' is not aligned"));
}

#[test]
fn a_module_survives_a_file_and_its_own_disassembly() {
    let (module, path) = (Module::from(increment().binary().clone()), empty_folder("modules").join("increment.wbin"));
    module.save(&path).unwrap();
    let loaded = Module::load(&path).unwrap();
    assert_eq!(Module::compile(&loaded.disassemble(), Language::WaveAsm).unwrap().bytes(), module.bytes());
    let mut values = [1, 2];
    loaded.kernel("increment").unwrap().launch(&emulator(), &[(&mut values[..]).into()], &Launch::default()).unwrap();
    assert_eq!(values, [2, 3]);

    assert_eq!(refusal(loaded.kernel("add")), "ValueError: the module has no kernel 'add'; it has 'increment'");
    assert!(matches!(loaded.translate("ptx", Some("sm_90")), Ok(wave_sdk::Translation::Text(_))));
    for (target, architecture) in [("glsl", None), ("ptx", Some("hopper")), ("ptx", Some("sm_50"))] {
        assert!(refusal(loaded.translate(target, architecture)).starts_with("ValueError"));
    }
    assert!(matches!(Module::load(path.with_extension("absent")), Err(Error::Io { .. })));
    assert!(matches!(Module::from_bytes(&module.bytes()[..20]), Err(Error::Format(_))));
    let Err(Error::Compile(error)) = Module::compile(".kernel k\n    jump r0\n.end\n", Language::WaveAsm) else {
        panic!()
    };
    assert!(error.to_string().ends_with("\n2 |     jump r0\n  |     ^^^^"), "{error}");
    assert_eq!(error.place.unwrap().line, 2);
}
