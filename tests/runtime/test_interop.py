"""Sharing memory with other libraries."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import wave_gpu as wg


@wg.kernel
def increment(x, y):
    i = wg.thread_id()
    y[i] = x[i] + 1


@wg.kernel
def slow_increment(x, y, steps):
    i = wg.thread_id()
    value = x[i]
    for _ in range(steps):
        value = wg.sqrt(value * value)
    y[i] = value + 1


class OnlyDLPack:
    """A library that offers nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class OnAnotherGPU(OnlyDLPack):
    """A library whose memory is on a kind of device that no backend here can address."""

    def __init__(self, array, kind):
        self.array, self.kind, self.streams = array, kind, []

    def __dlpack_device__(self):
        return self.kind, 99

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device == (1, 0) and copy:
            return self.array.copy().__dlpack__()
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        return capsule


class OldAndOnAnotherGPU(OnAnotherGPU):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)

    def __array__(self, dtype=None, copy=None):
        return self.array.copy()


class OnlyInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def require_dlpack(device):
    if device.backend not in ("emulator", "ptx", "hip"):
        with pytest.raises(BufferError, match=f"the {device.backend} backend cannot share memory"):
            wg.zeros(1).__dlpack__()
        pytest.skip("this backend's memory cannot be lent")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("lender", [OnlyDLPack, OldDLPack])
@pytest.mark.parametrize("make", [np.array, wg.array], ids=["numpy", "wave"])
def test_a_dlpack_tensor_is_written_in_place(device, lender, make):
    if make is wg.array:
        require_dlpack(device)
    x, y = make(np.arange(3.0)), make(np.zeros(6))
    increment(lender(x), lender(y[::-2]))
    assert y.tolist() == [0, 3, 0, 2, 0, 1]


@pytest.mark.parametrize("lender", [OnlyDLPack, OldDLPack])
@pytest.mark.parametrize("name", ["bool", "i8", "u16", "u64", "f16", "bf16", "f64"])
def test_a_round_trip_shares_memory_and_keeps_the_layout(device, lender, name):
    require_dlpack(device)
    a = wg.zeros((2, 3), name)
    twin = wg.from_dlpack(lender(a.T))
    twin[2, 1] = 1
    assert (twin.dtype, twin.strides, twin.device) == (a.dtype, a.T.strides, device)
    assert a.to_list() == [[0, 0, 0], [0, 0, 1]]


def test_numpy_and_the_emulator_share_memory_both_ways(emulator):
    a, host = wg.zeros(3), np.zeros(3, np.float32)
    seen, wrapped = np.from_dlpack(a), wg.from_dlpack(host)
    increment(a, a)
    increment(a, wrapped)
    del a
    assert (seen.tolist(), host.tolist()) == ([1] * 3, [2] * 3)


def test_host_memory_is_copied_to_a_gpu_unless_that_is_refused(cuda):
    assert wg.from_dlpack(np.ones(2)).device == cuda
    with pytest.raises(BufferError):
        wg.from_dlpack(np.ones(2), copy=False)


@pytest.mark.parametrize("lender", [OnAnotherGPU, OldAndOnAnotherGPU])
@pytest.mark.parametrize(("kind", "stream"), [(8, None), (10, 0), (14, None)], ids=["metal", "rocm", "oneapi"])
def test_the_tensors_of_other_gpus_are_copied_but_never_for_a_launch(device, lender, kind, stream):
    tensor = lender(np.arange(6, dtype=np.int16).reshape(2, 3).T, kind)
    for copy in wg.array(tensor), wg.asarray(tensor):
        assert (copy.to_list(), copy.dtype, copy.device) == ([[0, 3], [1, 4], [2, 5]], wg.i16, device)
    assert set(tensor.streams) == {stream}
    for share in lambda: wg.asarray(tensor, copy=False), lambda: increment(tensor, tensor):
        with pytest.raises((BufferError, ValueError, wg.DeviceError), match=r"no backend can address|hip"):
            share()


def test_any_device_gives_numpy_a_copy_on_the_host(device):
    a = wg.array([[1, 2], [3, 4]])
    assert np.from_dlpack(a.T, device="cpu").tolist() == [[1, 3], [2, 4]]
    if device.backend != "emulator":
        with pytest.raises(BufferError, match="needs a copy"):
            np.from_dlpack(a, device="cpu", copy=False)


@pytest.mark.pytorch
def test_a_rocm_build_of_pytorch_means_the_hip_backend(emulator, torch, monkeypatch):
    class TheirStream:
        cuda_stream, device = 0, torch.device("cuda", 99)

    for version, backend in (None, "ptx"), ("7.0", "hip"):
        monkeypatch.setattr(torch.version, "hip", version)
        with pytest.raises(wg.DeviceError, match=backend):
            wg.Event().record(TheirStream)


def test_read_only_travels_both_ways(emulator):
    frozen = np.broadcast_to(np.float32(1), 3)
    wrapped = wg.from_dlpack(frozen)
    assert not np.from_dlpack(wrapped).flags.writeable
    for write in (lambda: wrapped.fill(0), lambda: increment(frozen, OnlyDLPack(frozen))):
        with pytest.raises(ValueError, match="read-only"):
            write()
    with pytest.raises(BufferError, match="read-only"):
        wrapped.__dlpack__()


def test_a_copy_can_be_asked_for(emulator):
    a, host = wg.zeros(2), np.zeros(2)
    copies = np.from_dlpack(a, copy=True), wg.from_dlpack(host, copy=True)
    a.fill(1)
    host.fill(1)
    assert [each.tolist() for each in copies] == [[0, 0]] * 2


def test_borrowed_memory_lives_exactly_as_long_as_its_borrower(emulator):
    for borrow in (
        wg.asarray,
        lambda host: wg.from_dlpack(OnlyDLPack(host)),
        lambda host: wg.asarray(host).__dlpack__(),
    ):
        host = np.ones(4)
        reference, borrower = weakref.ref(host), borrow(host)
        del host
        gc.collect()
        assert reference() is not None
        del borrower
        assert reference() is None


def test_a_used_capsule_or_a_foreign_type_is_refused(emulator):
    class Replaying(OnlyDLPack):
        capsule = np.zeros(1).__dlpack__()

        def __dlpack__(self, **_):
            return self.capsule

    wg.from_dlpack(Replaying(np.zeros(1)))
    for tensor in (Replaying(np.zeros(1)), OnlyDLPack(np.zeros(1, complex)), [1]):
        with pytest.raises(TypeError, match=r"(?i)dlpack"):
            wg.from_dlpack(tensor)


def test_only_a_cuda_array_has_the_cuda_interface(device):
    assert hasattr(wg.zeros(1), "__cuda_array_interface__") == (device.backend == "ptx")


def test_the_cuda_interface_round_trip(cuda):
    x, y = wg.array([0, 1, 2]), wg.zeros(6)
    increment(OnlyInterface(x), OnlyInterface(y[::-2]))
    increment(OnlyInterface(x[:0]), OnlyInterface(y[:0]))
    wg.asarray(OnlyInterface(y))[0] = 9
    assert y.to_list() == [9, 3, 0, 2, 0, 1]


@pytest.mark.parametrize("name", ["float32", "bfloat16", "int64"])
def test_torch_tensors_on_the_host(device, torch, name):
    x, y = torch.arange(4).to(getattr(torch, name)), torch.zeros(4, 2, dtype=getattr(torch, name))
    increment(x, y[:, 1])
    assert y.tolist() == [[0, 1], [0, 2], [0, 3], [0, 4]]
    assert wg.array(x).dtype == x.dtype


def test_torch_shares_memory_both_ways(device, torch):
    require_dlpack(device)
    a = wg.zeros((2, 3), "bf16")
    tensor = torch.from_dlpack(a.T)
    tensor += 1
    wg.from_dlpack(tensor)[0].fill(5)
    assert a.to_list() == tensor.T.tolist() == [[5, 1, 1]] * 2
    weights = torch.ones(3, requires_grad=True, device=tensor.device)
    with torch.no_grad():
        increment(weights, a[0])
    assert a[0].to_list() == [2, 2, 2]


@pytest.mark.parametrize("launch_on", ["default", "theirs", "ours"])
def test_order_with_a_torch_side_stream(cuda, torch, launch_on):
    n, side = 1 << 16, torch.cuda.Stream()
    x, y = torch.zeros(n, device="cuda"), torch.zeros(n, device="cuda")
    stream = {"default": None, "theirs": side, "ours": wg.Stream()}[launch_on]
    slow_increment(x, y, 1)
    y.sum().item()
    with torch.cuda.stream(side):
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        slow_increment(x, y, 100_000, stream=stream)
        assert y.sum().item() == 2 * n


def test_every_launch_reads_a_tensor_as_the_first_did(device, torch):
    place = "cuda" if device.backend == "ptx" else "cpu"
    x = torch.nn.Parameter(torch.arange(12.0, device=place), requires_grad=False)
    for _ in range(2):
        y = torch.zeros(4, 3, device=place)
        increment(x[2:10:2], y[:, 1])
        increment(x[5].expand(4), y.T[2])
        increment(x[:0], y[0, :0])
        assert y.tolist() == [[0, 3, 6], [0, 5, 6], [0, 7, 6], [0, 9, 6]]
        with pytest.raises(ValueError, match="negated view"):
            increment(torch._neg_view(y[0]), y[1])
        with pytest.raises(TypeError, match="not supported"):
            increment(y[0].to(torch.float8_e5m2fnuz), y[1])
        z = torch.tensor([1j, 2], device=place)
        increment(z.clone(), z)
        assert z.tolist() == [1 + 1j, 3]


def test_torch_captures_even_a_first_launch_and_its_faults_are_seen(cuda, torch):
    @wg.kernel
    def pick(x, at, y):
        y[wg.thread_id()] += x[at[0]]

    x, at, y = torch.arange(4.0, device="cuda"), torch.ones(1, dtype=torch.int32, device="cuda"), torch.zeros(4).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pick(x, at, y)
        pick(x, at, y)
    wg.synchronize()
    assert y.tolist() == [0] * 4
    at.fill_(3)
    graph.replay()
    assert y.tolist() == [6] * 4
    at.fill_(4)
    graph.replay()
    with pytest.raises(IndexError, match="index 4 "):
        wg.synchronize()


@pytest.mark.parametrize("unusual", ["subclass", "empty"])
def test_torch_captures_a_launch_on_an_unusual_tensor(cuda, torch, unusual):
    @wg.kernel
    def count(other, y):
        y[wg.thread_id()] += len(other) + 1

    class Subclass(torch.Tensor):
        pass

    y, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    other = torch.empty(0, device="cuda") if unusual == "empty" else torch.ones(2, device="cuda").as_subclass(Subclass)
    with torch.cuda.graph(graph):
        count(other, y)
    graph.replay()
    assert y.tolist() == [len(other) + 1] * 4


def test_a_graph_keeps_its_tensors_alive(cuda, torch):
    x, y = torch.ones(4, device="cuda"), torch.zeros(4, device="cuda")
    increment(y, y)
    with wg.capture() as graph:
        increment(x, y)
    del x
    successors = [torch.full((4,), 7.0, device="cuda") for _ in range(64)]
    graph.replay()
    assert (y.tolist(), successors[0].tolist()) == ([2] * 4, [7] * 4)


def test_cupy_shares_memory_both_ways(cupy):
    a, theirs = wg.zeros(6), cupy.zeros(6, cupy.float32)
    for twin in (cupy.asarray(a[::2]), cupy.from_dlpack(a[::2])):
        twin += 1
    increment(a, theirs[::-1])
    wg.asarray(theirs)[0] = 9
    assert theirs.tolist() == [9, 3, 1, 3, 1, 3]


@pytest.mark.parametrize("lender", [lambda array: array, OnlyDLPack], ids=["interface", "dlpack"])
def test_order_with_a_cupy_stream(cupy, lender):
    n = 1 << 16
    spin = cupy.RawKernel(
        'extern "C" __global__ void spin() { long long t = clock64(); while (clock64() - t < 100000000); }', "spin"
    )
    x, y = cupy.zeros(n, cupy.float32), cupy.zeros(n, cupy.float32)
    slow_increment(x, y, 1)
    y.sum().item()
    with cupy.cuda.Stream(non_blocking=True):
        spin((1,), (1,), ())
        x.fill(1)
        slow_increment(lender(x), lender(y), 100_000)
        assert y.sum().item() == 2 * n


def test_a_consumer_on_its_own_stream_waits_for_our_kernel(cupy):
    n = 1 << 16
    cupy.ones(n, cupy.float32).sum().item()
    for consume in (cupy.from_dlpack, cupy.asarray):
        x, y = wg.ones(n), wg.zeros(n)
        with cupy.cuda.Stream(non_blocking=True):
            slow_increment(x, y, 100_000)
            assert consume(y).sum().item() == 2 * n


@pytest.mark.parametrize("data", [[1.0, 2.0], np.ones(2, ">f4")], ids=["list", "big-endian"])
def test_what_must_be_converted_is_not_passed_off_as_shared(emulator, data):
    with pytest.raises(BufferError, match="in place"):
        wg.asarray(data, copy=False)
