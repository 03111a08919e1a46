"""A file is replaced whole or not at all, and tells nothing of its author's machine."""

import contextlib
import os
import signal
import stat
import threading
from pathlib import Path

import pytest

import wave_gpu as wg
import wave_gpu.lang as wl
from wave_gpu import _native

resource = pytest.importorskip("resource")
SOURCE = "def k(a: f32[:]):\n    a[0] = 1"
KERNELS = Path(__file__).parents[2] / "examples/kernels"


@contextlib.contextmanager
def full_disk():
    handler, limit = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limit[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.fixture
def module():
    return wg.compile(SOURCE)


def test_a_failed_save_keeps_the_old_file(module, tmp_path):
    path = tmp_path / "k.wbin"
    module.save(path)
    with full_disk(), pytest.raises(OSError):
        module.save(path)
    assert path.read_bytes() == module.to_bytes()
    with full_disk(), pytest.raises(OSError):
        module.save(tmp_path / "new.wbin")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "command",
    [
        "wave-compiler k.py -o old",
        "wave-asm k.wave -o old",
        "wave-emu k.wbin --param a=zeros:99 --save a=old",
        *(f"wave-{tool} k.wbin -o old" for tool in ("dis", "ptx", "hip", "metal", "sycl", "spirv")),
    ],
)
def test_a_failed_command_keeps_the_old_file(module, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"k.py": SOURCE.encode(), "k.wave": module.disassemble().encode(), "k.wbin": module.to_bytes(), "old": b"1"}
    for name, contents in files.items():
        Path(name).write_bytes(contents)
    tool, *arguments = command.split()
    with full_disk():
        status = _native.run_tool(tool, arguments)
    assert (status, {path.name: path.read_bytes() for path in tmp_path.iterdir()}) == (1, files)
    assert _native.run_tool(tool, arguments) == 0
    assert Path("old").stat().st_size > 50


@pytest.mark.parametrize("exists", [False, True])
def test_a_link_stays_a_link(module, tmp_path, exists):
    (tmp_path / "elsewhere").mkdir()
    target, link = tmp_path / "elsewhere/k.wbin", tmp_path / "link"
    (tmp_path / "elsewhere/middle").symlink_to("k.wbin")
    link.symlink_to("elsewhere/middle")
    if exists:
        target.write_bytes(b"old")
    module.save(link)
    assert link.is_symlink()
    assert target.read_bytes() == module.to_bytes()


def test_permissions_are_kept_or_else_follow_the_umask(module, tmp_path):
    path, umask = tmp_path / ("k" * 255), os.umask(0o027)
    try:
        module.save(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o640
        for mode in (0o600, 0o775):
            path.chmod(mode)
            module.save(path)
            assert stat.S_IMODE(path.stat().st_mode) == mode
    finally:
        os.umask(umask)


def test_a_pipe_or_a_device_is_written_in_place(module, tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    module.save(pipe)
    reader.join(10)
    assert (received, pipe.is_fifo()) == ([module.to_bytes()], True)
    module.save(os.devnull)
    assert Path(os.devnull).is_char_device()


def test_an_open_descriptor_is_a_stream(module, tmp_path, capfdbinary):
    module.save("/dev/stdout")
    assert capfdbinary.readouterr().out == module.to_bytes()
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"before")
        module.save(f"/dev/fd/{log.fileno()}")
        log.write(b"after")
    assert (tmp_path / "log").read_bytes() == b"before" + module.to_bytes() + b"after"


@pytest.mark.parametrize(("name", "error"), [("absent/k.wbin", FileNotFoundError), (".", IsADirectoryError)])
def test_an_error_names_the_file(module, tmp_path, name, error):
    with pytest.raises(error) as caught:
        module.save(tmp_path / name)
    assert caught.value.filename == str(tmp_path / name)


def test_no_binary_holds_its_authors_folders(emulator, tmp_path):
    length = wl.sym.N

    @wl.wave([wl.Assumption(length % 2 == 0)])
    def tiles(x: wl.Memory[length, wl.f32]):
        wl.write(wl.elementwise(lambda each: wg.exp(each), wl.read(x)), x)

    def helper(value):
        return value

    @wg.kernel
    def threads(a, unused: wg.const):
        assert a[0] > 0

    modules = [tiles.compile().module, threads.compile(wg.zeros(1), helper)]
    for source in KERNELS.glob("histogram.*"):
        modules.append(wg.compile(source.read_text(), source.suffix[1:], filename=str(source)))
    modules.append(wg.compile(".kernel k\n.param a, f32[:]\n halt\n.end", "asm", filename=__file__))
    assert len(modules) == 6
    for each in modules:
        assert os.fsencode(Path(__file__).parents[2]) not in each.to_bytes()
    assert b"test_saving.py" in modules[0].to_bytes()
