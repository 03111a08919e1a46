"""AMD's Vulkan compiler with no GPU: RADV over Mesa's imitation of the kernel's driver.

    python tests/backends/radv.py CHIP ARGUMENT...

runs Python with those arguments, and prints each pipeline's statistics. Nothing executes: every array reads as zeros.
"""

import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import stand_ins

import wave_gpu as wg

CHIPS = {"rdna2": "navi21", "rdna3": "navi31", "rdna4": "gfx1201"}
# RADV splits `fma` before RDNA 2.
SPLITS_FMA = {"polaris10", "vega10", "renoir", "navi10"}
PIPELINE = re.compile(
    r"\n*Compute Shader\ndisasm:\n(?P<code>.*?)\n+Compute Shader:\n\*+ SHADER STATS \*+\n(?P<statistics>.*?)\n\*+\n+"
    r"(?P<probe>(?:That was the probe\.\n)+)?",
    re.DOTALL,
)
# The disassembler lacks RDNA 2's comparisons with DPP8, and takes their second word for an instruction of its own.
MISREAD_WORD = re.compile(r"^(\(invalid instruction\) +; 7[cd]\w{4}e[9a])\n\t[^;\n]*;( \w{8})$", re.MULTILINE)


@dataclass
class Pipeline:
    # The last line that the program had printed.
    label: str
    # RADV's own, such as "VGPRs", "Spilled VGPRs", "Spilled SGPRs", "Scratch size", "LDS size" and "Instructions".
    statistics: dict[str, int]
    code: str

    @property
    def spills(self):
        return self.statistics["Spilled VGPRs"]

    def instructions(self, pattern):
        """The lines of machine code whose mnemonic matches."""
        return re.findall(rf"^\t((?:{pattern})\b[^;\n]*?) *(?:;.*)?$", self.code, re.MULTILINE)


@dataclass
class Run:
    status: int
    # Both streams, less what RADV printed.
    output: str
    pipelines: list[Pipeline]


def run(chip, *arguments, env=None):
    """Runs Python with these arguments on one of `CHIPS`, or on a chip by Mesa's name for it."""
    tree = stand_ins.installed("radv/usr")
    libraries = tree / "lib/x86_64-linux-gnu"
    settings = {
        "AMDGPU_GPU_ID": CHIPS.get(chip, chip),
        "MESA_SHADER_CACHE_DISABLE": "true",
        "MESA_VK_IGNORE_CONFORMANCE_WARNING": "true",
        "PYTHONPATH": os.pathsep.join(filter(None, [str(Path(wg.__file__).parents[1]), os.environ.get("PYTHONPATH")])),
        "RADV_DEBUG": "cs,asm,shaderstats",
        "VK_DRIVER_FILES": str(tree / "share/vulkan/icd.d/radeon_icd.json"),
        "WAVE_BACKEND": "vulkan",
        "WAVE_STAND_IN_FUSES": str(int(chip not in SPLITS_FMA)),
        "WAVE_STAND_IN_LOADER": str(libraries / "libvulkan.so.1"),
        "WAVE_VULKAN_LOADER": str(stand_ins.vulkan_loader("vulkan_idle.cpp")),
    }
    # RADV needs a newer C library than the system's.
    linker = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
    command = [*linker, "--preload", libraries / "libamdgpu_noop_drm_shim.so", sys.executable, "-u", *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, env=os.environ | settings | (env or {}), text=True, timeout=900, **streams)

    output, pipelines, read = "", [], 0
    for found in PIPELINE.finditer(done.stdout):
        output, read = output + done.stdout[read : found.start()] + "\n" * (found.start() > read), found.end()
        if not found["probe"]:
            statistics = {name: int(value) for name, value in re.findall(r"(.+): (\d+)", found["statistics"])}
            label, code = output.rstrip().rpartition("\n")[2], MISREAD_WORD.sub(r"\1\2", found["code"])
            pipelines.append(Pipeline(label, statistics, code))
    return Run(done.returncode, output + done.stdout[read:], pipelines)


def pipelines(chip, script, folder, *arguments, env=None):
    """What a script compiles. It is saved in `folder`, and must succeed."""
    (folder / "script.py").write_text(textwrap.dedent(script))
    done = run(chip, folder / "script.py", *arguments, env=env)
    assert done.status == 0 and done.pipelines, done.output
    return done.pipelines


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(f"{__doc__}\nThe chips are {', '.join(CHIPS)}, and any that Mesa names.")
    done = run(*sys.argv[1:])
    print(done.output, end="")
    for each in done.pipelines:
        names = ("VGPRs", "Spilled VGPRs", "Spilled SGPRs", "LDS size", "Instructions")
        print(each.label, *(f"{name}: {each.statistics[name]}" for name in names), sep="\t")
    sys.exit(done.status)
