"""An array's bytes as another type, shared memory that a launch sizes, untyped arguments and module globals."""

import numpy as np
import pytest

import wave_gpu as wg


def compiled(source, **settings):
    """These intrinsics are for the C++ front end. A file of Python can name them too."""
    return wg.compile("import wave_gpu as wg\n" + source, **settings)


@wg.kernel
def swap_halves(a):
    halves, i = a.view(wg.u16), wg.thread_id()
    halves[2 * i], halves[2 * i + 1] = halves[2 * i + 1], halves[2 * i]


@wg.kernel
def increment_words(a):
    words = a.view(wg.u64)
    if wg.thread_id() < len(words):
        words[wg.thread_id()] += 1


def test_a_view_reads_and_writes_its_arrays_bytes(device):
    a = np.arange(1000, dtype=np.uint32) * 65_599
    expected = a.view(np.uint16).reshape(-1, 2)[:, ::-1].ravel().view(np.uint32)
    on_device = wg.array(a)
    swap_halves(on_device)
    swap_halves(a)
    assert a.tolist() == on_device.tolist() == expected.tolist()


def test_a_row_or_a_slice_is_viewed_as_numpy_does(device):
    @wg.kernel
    def k(a, out):
        i = wg.thread_id()
        out[i, 0], out[i, 1], out[i, 2] = a[i].view(wg.u32)[1], a[i, 2:].view(wg.u8)[1], len(a[i, 2:].view(wg.u32))

    a, out = np.arange(18, dtype=np.uint16).reshape(3, 6) * 1001, np.zeros((3, 3), np.uint32)
    k(a, out, size=3)
    assert out.tolist() == [[row.view(np.uint32)[1], row[2:].view(np.uint8)[1], 2] for row in a]


def test_a_view_has_its_own_bounds(device):
    @wg.kernel
    def k(a):
        a.view(wg.u32)[wg.thread_id()] = 1

    a = np.zeros(9, np.uint8)
    with pytest.raises(wg.KernelError, match="a as u32"):
        k(a[:8], size=3)
    assert a[8] == 0
    with pytest.raises(wg.KernelError, match="must have a multiple of 4 bytes"):
        k(a, size=1)


def test_a_host_array_is_aligned_for_its_views_and_a_device_array_must_be(device):
    memory = np.arange(40, dtype=np.uint8)
    expected = memory.copy()
    expected[3:35:8] += 1
    increment_words(memory[3:35])
    assert memory.tolist() == expected.tolist()
    with pytest.raises(ValueError, match="'a' must start at a multiple of 8 bytes"):
        increment_words(wg.array(memory)[3:35])
    with pytest.raises(ValueError, match="'a' must be contiguous"):
        increment_words(memory[:32:2])


def test_writing_through_a_view_needs_a_writable_array(emulator):
    a = np.zeros(4, np.uint32)
    a.flags.writeable = False
    with pytest.raises(ValueError, match="'a' is read-only"):
        swap_halves(a)


def test_a_view_of_either_of_two_arrays_is_of_the_one_chosen(device):
    module = compiled("""
def k(a: wg.u32[:], out: wg.i32[:, :]):
    i, own = wg.thread_id(), wg.private(3, wg.u32)
    own[:] = 0x0A0B0C0D
    chosen = a if i == 0 else own if i == 1 else a[:4].view(wg.f64).view(wg.u32)
    bytes = chosen.view(wg.u8)
    out[i, 0], out[i, 1] = bytes[i], len(bytes)
""")
    out = np.zeros((3, 2), np.int32)
    module["k"](np.full(5, 0x01020304, np.uint32), out, size=3)
    assert out.tolist() == [[4, 20], [0x0C, 12], [2, 16]]


def test_a_table_is_viewed_and_never_written(device):
    table = np.array([1.5, -2.0], np.float32)

    @wg.kernel
    def read(out):
        out[wg.thread_id()] = table.view(wg.u16)[wg.thread_id()]

    @wg.kernel
    def write(out):
        table.view(wg.u16)[0] = out[0]

    out = np.zeros(4, np.uint16)
    read(out)
    assert out.tolist() == table.view(np.uint16).tolist()
    with pytest.raises(wg.CompileError, match="cannot be written to"):
        write(out)


def test_the_checker_sees_through_views():
    @wg.kernel(threads=2)
    def race(out):
        words = wg.shared(1, wg.u32)
        if wg.local_id() == 0:
            words[0] = 1
        else:
            words.view(wg.u8)[2] = 7
        wg.barrier()
        out[0] = words[0]

    @wg.kernel
    def part_written(out, count):
        words = wg.private(1, wg.u32)
        for at in range(count):
            words.view(wg.u8)[at] = 1
        out[wg.thread_id()] = words[0]

    out = np.zeros(40, np.uint32)
    with wg.device("emulator", check=True):
        with pytest.raises(wg.KernelError, match="race"):
            race(out, grid=1)
        with pytest.raises(wg.KernelError, match="uninitialised"):
            part_written(out, 3)
        part_written(out, 4)
    assert out.tolist() == [0x01010101] * 40


@wg.kernel(threads=32)
def reverse(a, length):
    buffer = wg.shared(None, wg.f32)
    length[0] = len(buffer)
    for at in range(wg.local_id(), len(a), 32):
        buffer[at] = a[at]
    wg.barrier()
    for at in range(wg.local_id(), len(a), 32):
        a[at] = wg.bitcast(wg.shared(None, wg.u32)[len(a) - 1 - at], wg.f32)


def test_a_launch_sizes_shared_memory(device):
    length = np.zeros(1, np.int32)
    for count, size in [(100, None), (3000, 12_002), (5, 20), (3000, 12_002)]:
        a = np.arange(count, dtype=np.float32)
        reverse(a, length, grid=1, shared_bytes=size)
        assert a.tolist() == list(reversed(range(count))) and length[0] == (count if size else 2048)
    for size in (0, 16):
        with pytest.raises(wg.KernelError, match="buffer"):
            reverse[1, 32, None, size](a, length)


def test_a_wrong_size_of_shared_memory_is_refused(device):
    arguments = np.zeros(4, np.float32), np.zeros(1, np.int32)
    with pytest.raises(ValueError, match=f"has {device.max_shared_bytes} bytes of shared memory"):
        reverse(*arguments, grid=1, shared_bytes=device.max_shared_bytes + 1)
    with pytest.raises(ValueError, match="shared_bytes must be from 0"):
        reverse(*arguments, grid=1, shared_bytes=-1)
    with pytest.raises(TypeError, match="shared_bytes must be an integer"):
        reverse(*arguments, grid=1, shared_bytes=16.0)


def test_an_untyped_parameter_takes_any_contiguous_array(device):
    k = compiled("""
def k(p: wg._memory, size: wg.i32[:]):
    size[0] = len(p)
    p[:8].view(wg.u32)[1] += 1
""")["k"]
    size = np.zeros(1, np.int32)
    packed, aligned = (np.zeros(3, np.dtype([("a", "u1"), ("b", "f8")], align=align)) for align in (False, True))
    for array in [np.zeros((2, 3)), np.zeros(9, np.uint8), np.zeros(2, np.complex64), packed, aligned]:
        k(array, size, size=1)
        assert size[0] == array.nbytes and array.tobytes() == (1 << 32).to_bytes(array.nbytes, "little")
    on_device = wg.zeros((2, 2), wg.i16)
    k(on_device, size, size=1)
    assert on_device.tolist() == [[0, 0], [1, 0]]
    for strided in (aligned[::2], np.zeros(8)[::2]):
        with pytest.raises(ValueError, match="must be contiguous"):
            k(strided, size, size=1)
    with pytest.raises(TypeError, match="must be an array"):
        k(3, size, size=1)


def test_a_pointer_takes_records_that_are_filled_with_its_type(device):
    k = wg.compile("__global__ void k(float* p) { p[threadIdx.x] = threadIdx.x; }", "cuda")["k"]
    points = np.zeros(2, [("x", "f4"), ("rest", "f4", 2)])
    k[1, 6](points)
    assert points["rest"].tolist() == [[1, 2], [4, 5]]
    with pytest.raises(TypeError, match="every field of its records must be f32"):
        k[1, 1](np.zeros(2, [("x", "f4"), ("n", "i4")]))
    with pytest.raises(TypeError, match="no padding"):
        k[1, 1](np.zeros(2, {"names": ["x"], "formats": ["f4"], "itemsize": 8}))


GLOBALS = """
@wg.kernel
def count():
    wg.atomic_add(wg._global("counts", wg.i32, 3, (10, -1)), 1, 1)

@wg.kernel
def read(out: wg.f32[:]):
    scratch = wg.shared(None, wg.f32)
    scratch[0] = wg._global("scale", wg.f32, 1, (0.5,))[0]
    out[wg.thread_id()] = wg._global("counts", wg.i32, 3, (10, -1))[wg.thread_id()] * scratch[0]
"""


def test_the_kernels_of_a_module_and_the_host_share_its_globals(device):
    module, out = compiled(GLOBALS), np.zeros(3, np.float32)
    assert sorted(module.globals) == ["counts", "scale"] and module["read"].parameters == ("out",)
    module["count"](size=5)
    module["count"](size=2)
    module.globals["counts"][2] = 8
    module["read"][1, 3, None, 64](out)
    assert out.tolist() == [5, 3, 4] and module.globals["counts"].tolist() == [10, 6, 8]
    for fresh in (compiled(GLOBALS), wg.load(module.to_bytes()), wg.compile(module.disassemble(), "asm")):
        assert fresh == module and fresh.globals["counts"].tolist() == [10, -1, 0]
    with pytest.raises(KeyError, match="no global 'count'"):
        module.globals["count"]


def test_a_graph_does_not_start_a_global_again(device):
    module = compiled(GLOBALS)
    with wg.capture() as graph:
        module["count"](size=1)
    for _ in range(3):
        graph.replay()
    assert module.globals["counts"].tolist() == [10, 2, 0]


def test_the_command_binds_views_and_globals_and_sizes_shared_memory(python, tmp_path):
    compiled("""
def k(out: wg.u32[:]):
    out.view(wg.u16)[1] = len(wg.shared(None, wg.u8)) + wg._global("more", wg.u16, 1, (3,))[0]
""").save(tmp_path / "k.wbin")
    flags = "--grid 1 --workgroup 1 --shared-bytes 10 --param out=1 --dump out"
    assert int(python(None, "-m", "wave_gpu", "wave-emu", "k.wbin", *flags.split()).stdout) == 13 * 2**16 + 1


def test_kernels_must_agree_on_a_global():
    with pytest.raises(wg.CompileError, match='global "counts" is declared twice'):
        compiled(GLOBALS.replace("(10, -1)", "None", 1))


@pytest.mark.parametrize(
    ("declarations", "complaint"),
    [
        (".no_params\n.shared a, u8[7]\n.shared b, u32[2]\n.view b, a", "as many elements as fit"),
        (".no_params\n.private a, u8[8]\n.shared b, u32[2]\n.view b, a", "the storage of"),
        (".no_params\n.shared a, u8[8]\n.view a, a", "must follow its root"),
        (".param b, u8[:]\n.param n, i32\n.global b, 4", "must follow those that a caller gives"),
        (".param b, u8[:]\n.global b, 1, 1, 2", "at most 1 whole elements"),
        (".param b, f32[:]\n.untyped b", "must be an argument of u8"),
        (".param b, u8[:]\n.sized_at_launch b", "must be shared"),
        (".no_params\n.shared a, u8[8]\n.distinct a", "must be an argument"),
    ],
)
def test_a_binary_cannot_misstate_a_role(declarations, complaint):
    with pytest.raises(wg.CompileError, match=complaint):
        wg.compile(f".kernel k\n{declarations}\nhalt\n.end", "asm")


def test_a_tile_of_sums_and_many_locals_stay_out_of_memory(device):
    def doubled(x):
        local = wg.private(2, wg.f32)
        local[0], local[1] = x, x
        return local[0] + wg.bitcast(local.view(wg.u32)[1], wg.f32)

    @wg.kernel
    def k(a, b, out):
        sums = wg.private((8, 8), wg.f32)
        sums[:] = 0
        for step in range(a.shape[1]):
            for i in range(8):
                for j in range(8):
                    sums[i, j] += a[i, step] * b[step, j]
        for i in range(8):
            for j in range(8):
                out[i, j] = doubled(sums[i, j])

    a, b = np.arange(160, dtype=np.float32).reshape(8, 20), np.arange(160, dtype=np.float32).reshape(20, 8) % 7
    out = np.zeros((8, 8), np.float32)
    k(a, b, out, size=1)
    assert out.tolist() == (2 * a @ b).tolist() and ".private" not in k.compile(a, b, out).disassemble()


QUADS = """
__global__ void k(const float* a, float* out) {
    __shared__ float tile[128];
    int i = 4 * threadIdx.x, j = 124 - i;
    float x = a[i], y = a[i + 1], z = a[i + 2], w = a[i + 3];
    tile[i] = x, tile[i + 1] = y, tile[i + 2] = z, tile[i + 3] = w;
    __syncthreads();
    x = tile[j], y = tile[j + 1], z = tile[j + 2], w = tile[j + 3];
    out[i] = w, out[i + 1] = z, out[i + 2] = y, out[i + 3] = x;
}
"""


@pytest.mark.parametrize("skew", [0, 1])
def test_neighbouring_accesses_give_the_same_whether_or_not_they_can_be_vectors(skew, device):
    k, a, out = wg.compile(QUADS, "cuda")["k"], wg.arange(132, dtype=wg.f32)[skew:], wg.zeros(132, wg.f32)[skew:]
    expected = list(reversed(range(skew, 128 + skew)))
    k[1, 32](a, out)
    assert out[:128].tolist() == expected
    out[:] = -1
    with pytest.raises(wg.KernelError, match="126"):
        k[1, 32](a, out[:126])
        wg.synchronize()
    assert out[:128].tolist() == [*expected[:126], -1, -1]
