"""HIP, Metal and SYCL without their GPUs. `WAVE_REQUIRE=cfamily` makes a missing toolchain a failure."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest
import stand_ins
from conftest import absent

import wave_gpu as wg

CASES = stand_ins.ROOT / "spec/conformance/cases"
ON_THE_CPU = [name for name in stand_ins.NAMES if name not in ("hip-nvcc", "hip-gfx1201")]
ONE_OF_EACH = ["hip-gfx942", "metal", "sycl-16"]
ODD_NAMES = r"""
.kernel "int\"; }\n#error name\\"
.param "*/ out\n#error array\\", u32[:]
    global_id r0, 0
    store "*/ out\n#error array\\", r0, r0
.end
"""


def present(find, *arguments):
    try:
        return find(*arguments)
    except stand_ins.AbsentError as error:
        absent("cfamily", str(error))


@pytest.fixture
def on(python, vendors):
    """Runs a script, or just arguments, in one of the environments."""

    def run(name, script, *args, env=None, **options):
        done = python(script, *args, env=present(stand_ins.environment, name) | (env or {}), check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def cases(*names):
    return wg.compile("".join((CASES / f"{name}.wave").read_text() for name in names), lang="asm")


def succeed(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_conformance(name, on):
    # SYCL's compiler would start once for each schedule of each tile case. CDNA 2 gets the same tile code as CDNA 3.
    options = ["--without", "tile_"] if name.startswith("sycl") or name == "hip-gfx90a" else []
    report = on(name, None, "-m", "wave_gpu", "wave-conformance", *options)
    assert f"on {name.partition('-')[0]}:0" in report
    label, passed, failed, _ = report.splitlines()[-1].split()
    assert (label, failed) == ("total", "0") and int(passed) > 700
    lacking = set(re.findall(r"SKIP .* the capability (.*), which", report))
    allowed = {"atomics_64"} if name == "metal" else set()
    assert lacking <= allowed and report.count("SKIP") == report.count("the capability")


@pytest.mark.parametrize("name", ["hip-gfx90a", "hip-gfx1100", "metal", "sycl-16"])
def test_random_kernels_match_the_emulator(name, on):
    assert "16 of 16 kernels agree" in on(name, None, str(Path(__file__).with_name("random_sample.py")), "16", name)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_driver(name, on):
    assert on(name, None, str(Path(__file__).with_name("driver_tour.py"))).endswith("finished\n")


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_edges_of_the_translation(name, on):
    options = ["--backend", name.partition("-")[0], "-q", "-p", "no:cacheprovider"]
    options += ["-k", "fill_waves or trade_places or reserves or stays_text or keeps_its_sign"]
    assert "10 passed" in on(name, None, "-m", "pytest", str(Path(__file__).with_name("test_edges.py")), *options)


@pytest.mark.parametrize(("name", "tests"), [("metal", "not tiles"), ("sycl-16", "two_operands")])
def test_f64_in_integers(name, tests, on):
    options = ["--backend", name.partition("-")[0], "-q", "-p", "no:cacheprovider", "-k", tests]
    file, env = str(Path(__file__).with_name("test_f64.py")), {"WAVE_SYCL_DISABLE": "f64"}
    assert on(name, "import wave_gpu as wg; print('f64' in wg.device().capabilities)", env=env) == "False\n"
    assert " passed" in on(name, None, "-m", "pytest", file, *options, env=env)


@pytest.mark.parametrize("name", ["hip-gfx1100", "metal"])
def test_coarsened_kernels(name, on):
    tests = [str(Path(__file__).with_name("test_coarsening.py")), "-k", "narrow or fault or (starts0 and 2)"]
    options = ["--backend", name.partition("-")[0], "-q", "-p", "no:cacheprovider"]
    assert " passed" in on(name, None, "-m", "pytest", *tests, *options)


@pytest.mark.parametrize("name", ["hip-gfx1100", "metal"])
def test_the_examples(name, on):
    options = ["--backend", name.partition("-")[0], "-q", "-p", "no:cacheprovider"]
    assert "10 passed" in on(
        name, None, "-m", "pytest", str(Path(__file__).with_name("test_examples_agree.py")), *options
    )


def test_hip_keeps_its_devices_apart(on):
    script = """
        import wave_gpu as wg

        @wg.kernel
        def twice(a):
            a[wg.thread_id()] *= 2

        arrays = []
        for index in (1, 0):
            with wg.device("hip", index):
                arrays.append((wg.array([index + 1.0]), wg.Stream()))
        for array, stream in arrays:
            twice(array, stream=stream)
        print([array.to_list() for array, _ in arrays])
    """
    assert on("hip-gfx1100", script) == "[[4.0], [2.0]]\n"


@pytest.mark.parametrize("architecture", stand_ins.HIP_ARCHITECTURES)
def test_amd_machine_code_rounds_each_operation(architecture, on, tmp_path):
    script = """
        import os
        import wave_gpu as wg

        def unfused(a):
            product = a[0] * a[1]
            a[0] = product + a[2]

        def narrowed(a):
            a[0] = wg.f16(wg.fma(wg.f32(a[0]), wg.f32(a[1]), wg.f32(a[2])))

        def divided(a):
            a[0] /= a[1]

        def root(a):
            a[0] = wg.sqrt(a[1])

        for function in (unfused, narrowed, divided, root):
            wg.kernel(function)(wg.ones(3, "f16" if function is narrowed else "f32"), size=1)
            os.rename("code", function.__name__)
    """
    on(f"hip-{architecture}", script, env={"WAVE_STAND_IN_CODE": "code", "WAVE_CACHE_SIZE": "0"})
    objdump = present(stand_ins.program, "llvm-objdump-22")
    unfused, narrowed, divided, root = (
        succeed(objdump, "-d", name, folder=tmp_path) for name in ("unfused", "narrowed", "divided", "root")
    )
    # RDNA 4 also has scalar instructions for floats.
    assert re.search("[vs]_mul_f32", unfused) and not re.search("[vs]_(fma|mad|mac).*f32", unfused)
    assert "v_cvt_f16_f32" in narrowed and not re.search("v_(fma|mad)_mix(lo|hi)|v_fmac?_f16", narrowed)
    # The hardware's own reciprocal and root are approximate; these are the steps that correct them.
    assert "v_div_fixup_f32" in divided and re.search("[vs]_fmac?_f32", root)
    # The kernel descriptor keeps subnormals of every width, and asks for the waves that the source assumes.
    succeed(present(stand_ins.program, "llvm-objcopy-22"), "--dump-section=.rodata=data", "root", folder=tmp_path)
    resources, _, properties = struct.unpack_from("<IIH", (tmp_path / "data").read_bytes(), 48)
    assert resources >> 16 & 15 == 15 and properties >> 10 & 1 == architecture.startswith("gfx1")


@pytest.mark.parametrize("element", ["u8", "f32"])
def test_amd_machine_code_moves_sixteen_bytes_at_once(element, on, tmp_path):
    script = f"""
        import wave_gpu as wg

        @wg.kernel
        def double(a, out):
            out[wg.thread_id()] = 2 * a[wg.thread_id()]

        double(wg.empty(2**19, "{element}"), wg.empty(2**19, "{element}"))
    """
    on("hip-gfx90a", script, env={"WAVE_STAND_IN_CODE": "code", "WAVE_CACHE_SIZE": "0"})
    code = succeed(present(stand_ins.program, "llvm-objdump-22"), "-d", "code", folder=tmp_path)
    assert "global_load_dwordx4" in code and "global_store_dwordx4" in code


def survey(python, **env):
    """What `wave-emu --detect` says, once detection has been seen to fall back."""
    env |= {"WAVE_BACKEND": "", "LD_LIBRARY_PATH": str(stand_ins.TOOLCHAINS / "hip/lib")}
    chosen = python("import wave_gpu; print(wave_gpu.detect_backend())", env=env).stdout.strip()
    assert chosen not in ("hip", "metal", "sycl")
    return python(None, "-m", "wave_gpu", "wave-emu", "--detect", env=env).stderr


def real_rocm(name):
    return present(stand_ins.installed, f"hip/lib/lib{name}.so")


@pytest.mark.parametrize("architecture", ["gfx950", "gfx1999", "gfx803", ""])
def test_an_architecture_that_hiprtc_does_not_know_is_passed_over(architecture, python, tmp_path):
    compiler = {name: real_rocm(name).resolve() for name in ("hiprtc", "amd_comgr")}
    path = stand_ins.rocm(tmp_path, amdhip64=present(stand_ins.hip_on_cpu), **compiler)
    said = survey(python, ROCM_PATH=path, WAVE_STAND_IN_ARCH=architecture)
    assert re.search(f"{architecture}(, which this hiprtc does not know|' is not an AMD architecture)", said)


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine has an AMD GPU")
def test_the_real_hip_runtime_has_every_function(python):
    assert "hipErrorNoDevice" in survey(python, ROCM_PATH=str(real_rocm("amdhip64").parents[1]))


def test_half_a_rocm_is_passed_over(python, tmp_path):
    stand_in, library = present(stand_ins.hip_on_cpu), tmp_path / "lib/libamdhip64.so.6"
    assert "libhiprtc cannot be loaded" in survey(python, ROCM_PATH=stand_ins.rocm(tmp_path, amdhip64=stand_in))
    library.unlink()
    library.write_text("not a library")
    assert f"{library}: file too short" in survey(python, ROCM_PATH=str(tmp_path))
    library.unlink()
    assert "lacks hip" in survey(python, ROCM_PATH=stand_ins.rocm(tmp_path, amdhip64=real_rocm("amd_comgr").resolve()))


@pytest.mark.skipif(os.name != "posix", reason="the broken compilers are shell scripts")
@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (None, "which is not a file"),
        ("echo no licence >&2; exit 3", "no licence"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("echo junk > library.so", "cannot be loaded"),
    ],
)
def test_a_broken_sycl_compiler_is_named(script, complaint, python, tmp_path):
    compiler = tmp_path / "icpx"
    if script:
        compiler.write_text(f"#!/bin/sh\n{script}\n")
        compiler.chmod(0o755)
    env = {"WAVE_BACKEND": "sycl", "WAVE_SYCL_COMPILER": str(compiler)}
    said = python("import wave_gpu; wave_gpu.device()", env=env, check=False).stderr
    assert "DeviceError" in said and complaint in said


@pytest.mark.parametrize("name", ["metal", "sycl-16"])
def test_a_cpu_is_chosen_only_by_name(name, python):
    said = survey(python, **present(stand_ins.environment, name))
    assert f"{name.partition('-')[0]}:0" not in said


def test_sycl_keeps_both_barriers_of_a_tiled_loop(on):
    script = """
        import numpy as np
        from matmul import matmul

        a = np.arange(32 * 32, dtype="f4").reshape(32, 32) % 7
        print((matmul(a, a) == a @ a).all())
    """
    path = os.pathsep.join([str(Path(wg.__file__).parents[1]), str(stand_ins.ROOT / "examples")])
    assert on("sycl-16", script, env={"PYTHONPATH": path}) == "True\n"


def test_sycl_compiles_a_kernel_once(on, tmp_path):
    compiler, calls = tmp_path / "bin/icpx", tmp_path / "calls"
    real = present(stand_ins.installed, "sycl/bin/icpx")
    compiler.parent.mkdir()
    (tmp_path / "lib").symlink_to(real.parents[1] / "lib")
    compiler.write_text(f"#!/bin/sh\necho >> '{calls}'\nexec '{real}' \"$@\"\n")
    compiler.chmod(0o755)
    script = """
        import wave_gpu as wg

        @wg.kernel
        def add(a, k: wg.const):
            a[wg.thread_id()] += k

        a = wg.zeros(4)
        wg.device().precompile(add.compile(a, 1), add.compile(a, 10))
        add(a, 1)
        add(a[::2], 10, workgroup=64)
        print(a.to_list())
    """
    for _ in range(2):
        assert on("sycl-16", script, env={"WAVE_SYCL_COMPILER": str(compiler)}) == "[11.0, 1.0, 11.0, 1.0]\n"
        # Once for the driver's own library, and once for both kernels.
        assert calls.read_text() == "\n\n"


def test_sycl_compiles_for_intel_gpus(vendors, tmp_path):
    icpx, ocloc = present(stand_ins.installed, "sycl/bin/icpx"), present(stand_ins.program, "ocloc")
    module = cases("f32_pairs", "f32_unary", "integer_64", "atomics_16", "atomics_32", "wave_flow", "sync_fences")
    (tmp_path / "k.cpp").write_text(module.translate("sycl", "simd16"))
    options = ["-fsycl", "-fsycl-device-only", "-fno-sycl-early-optimizations", "-fno-sycl-instrument-device-code"]
    succeed(icpx, *options, "-fp-model=precise", "-O2", "k.cpp", "-o", "k.bc", folder=tmp_path)
    extensions = "--spirv-ext=+SPV_INTEL_subgroups,+SPV_EXT_shader_atomic_float_add"
    succeed(icpx.parent / "compiler/llvm-spirv", extensions, "k.bc", "-o", "k.spv", folder=tmp_path)
    for gpu in ("dg2", "pvc"):
        succeed(ocloc, "compile", "-file", "k.spv", "-spirv_input", "-device", gpu, "-out_dir", gpu, folder=tmp_path)
        code = b"".join(path.read_bytes() for path in (tmp_path / gpu).glob("*.bin"))
        assert all(f"wave_{name}".encode() in code for name in module)


@pytest.mark.parametrize(("target", "standard"), [("hip", "c++17"), ("metal", "c++14")])
def test_a_module_with_any_names_is_one_valid_file(target, standard, tmp_path):
    (tmp_path / "k.cpp").write_text(
        wg.compile(ODD_NAMES + ODD_NAMES.replace("int", "int "), lang="asm").translate(target)
    )
    options = [f"-std={standard}", f"-I{stand_ins.SOURCES}/cpu", "-Wno-unknown-attributes", "-fsyntax-only"]
    succeed(present(stand_ins.program, "clang++-22"), *options, "k.cpp", folder=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["metal"], "needs the capability atomics_64, which Metal lacks"),
        (["metal", "m1"], "takes no architecture"),
        (["hip", "sm_90"], "not an AMD architecture"),
        (["sycl", "simd64"], "8, 16 or 32"),
        (["sycl", "pvc"], "like simd32"),
    ],
)
def test_what_cannot_be_translated_is_named(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        cases("atomics_64").translate(*arguments)


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("wave-hip --arch gfx1100", ["hip", "gfx1100"]),
        ("wave-metal", ["metal"]),
        ("wave-sycl --wave-width 8", ["sycl", "simd8"]),
    ],
)
def test_the_commands_print_the_translation(command, arguments, python, tmp_path):
    module = cases("wave_flow")
    module.save(tmp_path / "k.wbin")
    assert python(None, "-m", "wave_gpu", *command.split(), "k.wbin").stdout == module.translate(*arguments)


def test_a_double_that_is_only_printed_is_bits_on_metal():
    source = """
        .kernel k
        .param x, i64
        .spill_slots 2
        .message m, f64
            param r0, x, i64
            spill_store64 0, r0
            print m
        .end
    """
    assert "double" not in wg.compile(source, "asm").translate("metal")
