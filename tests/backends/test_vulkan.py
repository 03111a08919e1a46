"""Vulkan without a GPU. `WAVE_REQUIRE=lavapipe` makes a missing toolchain a failure.

Each run is under the validation layer, which also gives every shader to the SPIR-V validator.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import lavapipe
import pytest
from conftest import absent
from test_broken_drivers import FAULTS, build

import wave_gpu as wg

HERE = Path(__file__).parent
CASES = sorted((HERE.parents[1] / "spec/conformance/cases").glob("*.wave"))
FALLBACKS = {"WAVE_VULKAN_DISABLE": "fma,f16,float_atomics,reconvergence"}
WITHOUT_F64 = {"WAVE_VULKAN_DISABLE": "f64"}
SETTINGS = {"native": {}, "fallbacks": FALLBACKS, "coarsened": {"WAVE_COARSEN": "always"}}


@pytest.fixture
def toolchain():
    if not lavapipe.DRIVER.exists():
        absent("lavapipe", "lavapipe is not installed: run .ci/toolchains")
    return lavapipe.PREFIX


@pytest.fixture
def on_lavapipe(toolchain, python):
    def run(script, *args, env=None):
        done = python(script, *args, env=lavapipe.ENVIRONMENT | (env or {}), check=False)
        assert done.returncode == 0 and "Validation" not in done.stdout + done.stderr, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("name", SETTINGS)
def test_conformance(name, on_lavapipe):
    report = on_lavapipe(None, "-m", "wave_gpu", "wave-conformance", env=SETTINGS[name])
    assert "on vulkan:0 (llvmpipe" in report
    label, passed, failed, skipped = report.splitlines()[-1].split()
    assert (label, failed, skipped) == ("total", "0", "0") and int(passed) > 1000


@pytest.mark.parametrize("name", SETTINGS)
def test_random_kernels_match_the_emulator(name, on_lavapipe):
    assert "16 of 16 kernels agree" in on_lavapipe(None, str(HERE / "random_sample.py"), "16", name, env=SETTINGS[name])


@pytest.mark.parametrize("backend", ["emulator", "vulkan"])
@pytest.mark.parametrize(
    ("size", "expected"), [([], [0, 1, 2, 10, 11, 12]), (["--size", "1,2"], [0, 1, -1, -1, -1, -1])]
)
def test_the_command_launches_a_kernel_with_an_index(on_lavapipe, tmp_path, backend, size, expected):
    body = "def k(x: wg.i32[:, :]):\n    i, j = wg.index()\n    x[i, j] = 10 * i + j"
    (tmp_path / "k.wbin").write_bytes(wg.compile(f"import wave_gpu as wg\n@wg.kernel\n{body}").to_bytes())
    flags = "--backend", backend, *size, "--param", "x=-1,-1,-1,-1,-1,-1:2x3", "--dump", "x"
    assert list(map(int, on_lavapipe(None, "-m", "wave_gpu", "wave-emu", "k.wbin", *flags).split())) == expected


def test_f64_in_integers_gives_the_emulators_bits(on_lavapipe):
    script = "import wave_gpu as wg; print('f64' in wg.device().capabilities)"
    assert [on_lavapipe(script, env=env) for env in ({}, WITHOUT_F64)] == ["True\n", "False\n"]
    report = on_lavapipe(None, "-m", "wave_gpu", "wave-conformance", "--case", "f64", env=WITHOUT_F64)
    _, passed, failed, skipped = report.splitlines()[-1].split()
    assert (failed, skipped) == ("0", "0") and int(passed) > 100
    maths = [str(HERE.parent / "maths/test_accuracy.py"), "-k", "bits_match and f64 and pow"]
    assert "1 passed" in on_lavapipe(None, "-m", "pytest", *maths, "--backend", "vulkan", "-q", env=WITHOUT_F64)
    assert "8 of 8 kernels agree" in on_lavapipe(None, str(HERE / "random_sample.py"), "8", "f64", env=WITHOUT_F64)


def test_random_coarsened_kernels_match_the_emulator(on_lavapipe):
    script = str(HERE.parent / "random_kernels/positional.py")
    assert "60 kernels agree on vulkan" in on_lavapipe(None, script, "60", "1500", env=SETTINGS["coarsened"])


def test_the_driver(on_lavapipe):
    assert on_lavapipe(None, str(HERE / "driver_tour.py")).endswith("finished\n")


@pytest.mark.parametrize(
    ("file", "env"),
    [
        ("test_edges.py", {}),
        ("test_coarsening.py", {}),
        ("test_examples_agree.py", {}),
        ("test_rounding.py", {}),
        ("test_rounding.py", FALLBACKS),
        ("test_f64.py", WITHOUT_F64),
    ],
)
def test_what_every_device_must_do(file, env, on_lavapipe):
    options = ["--backend", "vulkan", "-q", "-p", "no:cacheprovider"]
    assert " passed in " in on_lavapipe(None, "-m", "pytest", str(HERE / file), *options, env=env)


def test_a_complaint_of_the_validation_layer_is_an_error(toolchain, python):
    # We do not follow every vendor's advice on best practice.
    advice = "VK_VALIDATION_FEATURE_ENABLE_BEST_PRACTICES_EXT:VALIDATION_CHECK_ENABLE_VENDOR_SPECIFIC_ALL"
    env = lavapipe.ENVIRONMENT | {"VK_LAYER_ENABLES": advice}
    done = python("import wave_gpu as wg; wg.ones(1 << 18).numpy()", env=env, check=False)
    assert "DeviceError: Vulkan's validation layer reports" in done.stderr


def test_a_process_may_exit_with_work_queued(on_lavapipe):
    script = """
        import wave_gpu as wg

        @wg.kernel
        def bump(a):
            a[wg.thread_id()] += 1

        a = wg.zeros(1 << 16)
        for _ in range(600):
            bump(a)
    """
    on_lavapipe(script)
    on_lavapipe("import wave_gpu as wg; wg.zeros(1)")


def test_what_the_device_lacks_is_named(toolchain, python):
    script = """
        import wave_gpu as wg

        module = wg.compile(".kernel wide\\n.requires wave_32\\n.param a, u32[:]\\nhalt\\n.end", lang="asm")
        module["wide"](wg.zeros(1, "u32"))
    """
    assert "needs the capability wave_32" in python(script, env=lavapipe.ENVIRONMENT, check=False).stderr


def test_nesting_that_lavapipe_gets_wrong_is_refused(toolchain, python):
    levels = "".join(
        f"mov_imm r1, {n}\nload r2, a, r1\nicmp_eq p0, r2, r0\nif p0\nstore a, r1, r1\n" for n in range(90)
    )
    source = ".kernel deep\n.param a, u32[:]\n" + levels + "store a, r0, r1\nendif\n" * 90 + ".end"
    script = f"import wave_gpu as wg; wg.compile({source!r}, lang='asm')['deep'](wg.zeros(90, 'u32'))"
    assert "nest more than 72 deep" in python(script, env=lavapipe.ENVIRONMENT, check=False).stderr


def passed_over(python, **env):
    """Why Vulkan was not chosen."""
    env = lavapipe.ENVIRONMENT | {"WAVE_BACKEND": "", "WAVE_VULKAN_VALIDATE": ""} | env
    assert python("import wave_gpu; print(wave_gpu.detect_backend())", env=env).stdout != "vulkan\n"
    return python(None, "-m", "wave_gpu", "wave-emu", "--detect", env=env).stderr


def test_a_cpu_is_chosen_only_by_name(toolchain, python):
    assert "runs on the CPU, so only WAVE_BACKEND=vulkan selects it" in passed_over(python)


def test_waves_narrower_than_the_instruction_set_allows_are_passed_over(toolchain, python):
    assert "has subgroups of 4, and WAVE needs 8 to 64" in passed_over(python, LP_NATIVE_VECTOR_WIDTH="128")


def test_a_missing_or_damaged_loader_is_passed_over(python, tmp_path):
    loader = tmp_path / "libvulkan.so.1"
    assert "the Vulkan loader cannot be loaded" in passed_over(python, WAVE_VULKAN_LOADER=str(loader))
    loader.write_text("not a library")
    assert "the Vulkan loader cannot be loaded" in passed_over(python, WAVE_VULKAN_LOADER=str(loader))


@pytest.mark.parametrize(
    "manifest", ["{", '{"file_format_version": "1.0.0", "ICD": {"library_path": "./gone.so", "api_version": "1.3.0"}}']
)
def test_a_damaged_driver_is_passed_over(manifest, toolchain, python, tmp_path):
    (tmp_path / "driver.json").write_text(manifest)
    assert "the Vulkan loader finds no driver" in passed_over(python, VK_DRIVER_FILES=str(tmp_path / "driver.json"))


def test_a_driver_that_crashes_under_the_real_loader_is_passed_over(toolchain, python, tmp_path):
    statement, complaint = FAULTS["segfault"]
    driver = {"library_path": build(tmp_path / "driver.so", statement), "api_version": "1.3.0"}
    (tmp_path / "driver.json").write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    assert complaint in passed_over(python, VK_DRIVER_FILES=str(tmp_path / "driver.json"))


PARTIAL_LOADER = """
    #include <string.h>
    static int version(unsigned *out) { *out = 1 << 22 | MINOR << 12; return 0; }
    static int create(const void *request, const void *allocator, void **out) { *out = (void *)1; return STATUS; }
    void *ENTRY(void *instance, const char *name) {
        if (!strcmp(name, "vkEnumerateInstanceVersion")) return version;
        return CREATES && !strcmp(name, "vkCreateInstance") ? create : 0;
    }
"""


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"ENTRY": "other"}, "undefined symbol: vkGetInstanceProcAddr"),
        ({"CREATES": 0}, "has no vkCreateInstance"),
        ({"MINOR": 2}, "older than 1.3"),
        ({"STATUS": -3}, "vkCreateInstance failed with ERROR_INITIALIZATION_FAILED"),
        ({}, "has no vkEnumeratePhysicalDevices"),
    ],
)
def test_half_a_loader_is_passed_over(fault, complaint, toolchain, python, tmp_path):
    macros = {"ENTRY": "vkGetInstanceProcAddr", "CREATES": 1, "MINOR": 3, "STATUS": 0} | fault
    command = [shutil.which(os.environ.get("CC", "cc")), "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "loader.so"]
    subprocess.run(
        [*command, *(f"-D{name}={value}" for name, value in macros.items())],
        input=PARTIAL_LOADER,
        text=True,
        check=True,
    )
    assert complaint in passed_over(python, WAVE_VULKAN_LOADER=str(tmp_path / "loader.so"))


@pytest.mark.parametrize(
    ("env", "complaint"),
    [
        ({"WAVE_VULKAN_DISABLE": "fma,speed"}, "WAVE_VULKAN_DISABLE is 'fma,speed'"),
        ({"VK_LAYER_PATH": os.devnull}, "validation layer cannot be loaded"),
    ],
)
def test_a_setting_that_cannot_be_met_is_an_error(env, complaint, toolchain, python):
    assert complaint in python("import wave_gpu; wave_gpu.device()", env=lavapipe.ENVIRONMENT | env, check=False).stderr


def validate(toolchain, words):
    done = subprocess.run(
        [toolchain / "bin/spirv-val", "--target-env", "vulkan1.3", "-"], input=words, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("width", [32, 64])
def test_a_translated_module_is_valid(width, toolchain):
    module = wg.compile("".join(path.read_text() for path in CASES), lang="asm")
    words = module.translate("spirv", f"wave{width}")
    validate(toolchain, words)
    assert all(name.encode() + b"\0" in words for name in module)


def test_any_names_make_distinct_entry_points(toolchain):
    source = "".join(f'.kernel "{name}"\nhalt\n.end\n' for name in ("a b", "a-b", "a_b", "é" * 300))
    validate(toolchain, wg.compile(source, lang="asm").translate("spirv"))


@pytest.mark.parametrize(("leave", "paths"), [("break", "checks and breaks leave"), ("continue", "paths continue")])
def test_a_loop_with_more_paths_than_an_instruction_can_name_is_refused(leave, paths, python, tmp_path):
    steps = f"iadd r1, r1, r0\nicmp_eq p0, r1, r2\n{leave} p0\n" * 2**15
    source = f"""
        .kernel k
        .param a, i32[:]
            global_id r0, 0
            load r2, a, r0
            loop
                {steps}
                icmp_lt p0, r1, r0
                break p0
            endloop
            store a, r0, r1
        .end
    """
    # In another process, since ptxas sees every binary made in this one and would take many minutes.
    (tmp_path / "k.wave").write_text(source)
    python(None, "-m", "wave_gpu", "wave-asm", "k.wave")
    done = python(None, "-m", "wave_gpu", "wave-spirv", "k.wbin", "-o", "k.spv", check=False)
    assert done.returncode == 1 and f"{paths} one loop, too many for SPIR-V" in done.stderr


def test_the_command_writes_the_translation(python, tmp_path):
    module = wg.compile(CASES[-1].read_text(), lang="asm")
    module.save(tmp_path / "k.wbin")
    python(None, "-m", "wave_gpu", "wave-spirv", "k.wbin", "--wave-width", "16", "-o", "k.spv")
    assert (tmp_path / "k.spv").read_bytes() == module.translate("spirv", "wave16") != module.translate("spirv")


@pytest.mark.parametrize(("architecture", "complaint"), [("wave4", "8, 16, 32 or 64"), ("sm_90", "like wave32")])
def test_a_wrong_architecture_is_named(architecture, complaint):
    with pytest.raises(ValueError, match=complaint):
        wg.compile(CASES[-1].read_text(), lang="asm").translate("spirv", architecture)
