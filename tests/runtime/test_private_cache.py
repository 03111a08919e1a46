"""The disk cache is its user's alone."""

import os
import stat
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="this looks at POSIX permissions")
TUNE = """
    import os
    import wave_gpu as wg

    os.umask(0)

    @wg.autotune(workgroup=[32, 64])
    @wg.kernel
    def k(a):
        a[0] = 1234

    k(wg.zeros(1))
"""


def open_to_others(folder):
    return {path for path in [folder, *folder.rglob("*")] if path.stat().st_mode & 0o077}


def test_the_cache_is_private(tmp_path):
    program = "import wave_gpu as wg\n@wg.kernel\ndef k(a): a[0] = 1234\nk(wg.zeros(1))"
    environment = os.environ | {"WAVE_CACHE_DIR": str(tmp_path / "c")}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert (tmp_path / "c").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("variable", ["WAVE_CACHE_DIR", "XDG_CACHE_HOME"])
def test_a_cache_that_was_left_open_is_closed(device, python, tmp_path, variable):
    env = {"WAVE_CACHE_DIR": "", variable: str(tmp_path / "c")}
    cache = tmp_path / ("c" if variable == "WAVE_CACHE_DIR" else "c/wave-gpu")
    python(TUNE, env=env)
    assert len(list(cache.glob("*/*.entry"))) >= 2
    assert open_to_others(cache) == set()
    for path in [cache, *cache.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    python(TUNE, env=env)
    assert open_to_others(cache) == set()


@pytest.mark.parametrize("mode", [0o755, 0o1777])
def test_the_users_own_folders_keep_their_modes(emulator, python, tmp_path, mode):
    shared = tmp_path / "shared"
    theirs = {shared}
    for number in range(32):
        (folder := shared / f"{number:02x}").mkdir(parents=True)
        (folder / "notes").touch()
        theirs |= {folder, folder / "notes"}
    for path in theirs:
        path.chmod(mode)
    python(TUNE, env={"WAVE_CACHE_DIR": str(shared)})
    assert list(shared.glob("*/*.entry"))
    assert open_to_others(shared) == theirs
    assert {stat.S_IMODE(path.stat().st_mode) for path in theirs} == {mode}
