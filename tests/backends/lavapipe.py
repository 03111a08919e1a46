"""Runs a command with Vulkan on the CPU: the lavapipe and the validation layer that `.ci/toolchains` installs.

python tests/backends/lavapipe.py pytest tests/language --backend vulkan
"""

import os
import sys
from pathlib import Path

PREFIX = Path(os.environ.get("WAVE_TOOLCHAINS") or Path(__file__).parents[2] / ".toolchains").resolve() / "vulkan"
DRIVER = PREFIX / "share/vulkan/icd.d/lvp_icd.x86_64.json"
ENVIRONMENT = {
    "WAVE_BACKEND": "vulkan",
    "WAVE_VULKAN_LOADER": str(PREFIX / "lib/libvulkan.so.1"),
    "WAVE_VULKAN_VALIDATE": "1",
    # They need a newer C++ library than the system's, which NumPy would load first.
    "LD_PRELOAD": str(PREFIX / "lib/libstdc++.so.6"),
    # Eight lanes on any CPU. With sixteen, lavapipe overruns its own stack.
    "LP_NATIVE_VECTOR_WIDTH": "256",
    "VK_DRIVER_FILES": str(DRIVER),
    "VK_LAYER_PATH": str(PREFIX / "share/vulkan/explicit_layer.d"),
}

if __name__ == "__main__":
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | ENVIRONMENT)
