"""Another library's memory and streams on HIP. The library is a mock, on the second device of the mock of ROCm."""

import sys

import mock_drivers
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the mock drivers are built for Linux")

LIBRARY = """
    import os
    from ctypes import *
    import numpy as np
    import wave_gpu as wg
    from wave_gpu import _native

    hip, address, stream = CDLL(os.environ["MOCK"]), c_void_p(), c_void_p()
    hip.stream_of_last_launch.restype = c_void_p
    hip.hipSetDevice(1)
    hip.hipMalloc(byref(address), c_size_t(16))
    hip.hipStreamCreateWithFlags(byref(stream), 1)
    hip.hipSetDevice(0)
    values = np.ctypeslib.as_array(cast(address, POINTER(c_float)), [4])
    values[:] = range(4)

    class Described(Structure):
        _fields_ = [("data", c_void_p), ("device", c_int * 2), ("rank", c_int), ("dtype", c_uint8 * 4)]
        _fields_ += [("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("rest", c_uint64 * 3)]

    def capsule(pointer, name):
        return PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", pythonapi))(pointer, name, None)

    ROCM, ROCM_HOST = 10, 11
    described = Described(address, (ROCM, 1), 1, (2, 32, 1, 0), pointer(c_int64(4)), pointer(c_int64(1)))

    class Tensor:
        def __dlpack__(self, stream=None):
            return capsule(addressof(described), b"dltensor")

        def __dlpack_device__(self):
            return tuple(described.device)

    @wg.kernel
    def double(a):
        a[wg.thread_id()] *= 2
"""


@pytest.fixture
def run(python, tmp_path):
    return lambda script: python(LIBRARY + script, env=mock_drivers.hip(tmp_path)).stdout


def test_dlpack_lends_memory_both_ways(run):
    script = """
    array = wg.asarray(Tensor(), copy=False)
    double(array)
    print(array.device.backend, array.__dlpack_device__(), values)
    wg.from_dlpack(array[2:]).fill(9)
    print(values, wg.array(Tensor()).to_list())
    described.device[0] = ROCM_HOST
    print(wg.array(Tensor()).to_list())
    """
    assert run(script).splitlines() == [
        "hip (10, 1) [0. 2. 4. 6.]",
        "[0. 2. 9. 9.] [0.0, 2.0, 9.0, 9.0]",
        "[0.0, 2.0, 9.0, 9.0]",
    ]


def test_an_address_finds_its_device_and_stream(run):
    script = """
    class Offered:
        def __init__(self, address):
            fields = {"shape": (3,), "typestr": "<f4", "data": (address, False), "stream": stream.value}
            self.__cuda_array_interface__ = fields

    double(Offered(address.value + 4))
    print(values, hip.stream_of_last_launch() == stream.value)
    try:
        double(Offered(64))
    except ValueError as error:
        print("not the address of ROCm's memory" in str(error))
    """
    assert run(script) == "[0. 2. 4. 6.] True\nTrue\n"


def test_a_tensor_is_used_on_its_own_stream_while_that_is_captured(run):
    script = """
    # DLPack's table of C functions, through which a launch reads PyTorch's tensors.
    @CFUNCTYPE(c_int, c_void_p, c_void_p)
    def view(_, to):
        memmove(to, addressof(described), 48)
        return 0

    @CFUNCTYPE(c_int, c_int, c_int, POINTER(c_void_p))
    def current_stream(kind, index, to):
        to[0] = stream if (kind, index) == (ROCM, 1) else None
        return 0

    class Plain:
        requires_grad = False

        def is_neg(self):
            return False

    table = (c_void_p * 7)(1, 0, 0, 0, 0, cast(view, c_void_p), cast(current_stream, c_void_p))
    _native.meet_torch([Plain], capsule(addressof(table), b"dlpack_exchange_api"))
    hip.capture(stream)
    double(Plain())
    print(values, hip.stream_of_last_launch() == stream.value)
    """
    assert run(script) == "[0. 2. 4. 6.] True\n"
