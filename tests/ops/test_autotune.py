"""`wg.autotune`. Where a test needs a winner, the loser does thousands of times the work."""

import numpy as np
import pytest

import wave_gpu as wg
import wave_gpu.lang as wl


@pytest.fixture(autouse=True)
def nothing_remembered():
    wg.clear_cache()


@wg.kernel
def increment(x, WASTE: wg.const = 0):
    i = wg.thread_id()
    noise = wg.f32(i)
    for _ in range(WASTE):
        noise = noise * 0.5 + 1.0
    x[i] += 1 if noise >= 0 else 2


def test_the_fastest_wins_and_the_data_sees_one_launch(device):
    tuned = wg.autotune(WASTE=[100_000, 0, 50_000])(increment)
    for x in (wg.zeros(64), np.zeros(128, np.float32)[::-2]):
        tuned(x)
        assert np.asarray(x).tolist() == [1.0] * 64
    assert tuned.best == {"WASTE": 0}
    assert [trial.config["WASTE"] for trial in tuned.trials] == [100_000, 0, 50_000]


def test_each_run_starts_from_the_callers_values(device):
    @wg.autotune(workgroup=[32, 64])
    @wg.kernel
    def append(pair):
        count, out = pair
        out[wg.atomic_add(count, 0, 1)] = wg.thread_id()

    count, out = wg.zeros(1, "i32"), wg.zeros(100, "i32")
    append((count, out))
    assert count.to_list() == [100] and sorted(out.to_list()) == list(range(100))


def test_a_grid_may_depend_on_the_configuration(device):
    @wg.autotune([{"STEP": 2, "workgroup": 32}, {"STEP": 4, "workgroup": 64}])
    @wg.kernel
    def number(out, STEP: wg.const):
        first = wg.thread_id() * STEP
        for i in range(first, min(first + STEP, len(out))):
            out[i] = i

    out = wg.zeros(1000)
    number(out, grid=lambda config: wg.cdiv(1000, config["STEP"] * config["workgroup"]))
    assert out.to_list() == list(range(1000))


def test_what_the_device_refuses_is_skipped(device, capsys):
    @wg.autotune([{"WORDS": 1 << 30}, {"WORDS": 64}], workgroup=[4096, 64], progress=True)
    @wg.kernel
    def reverse(x, WORDS: wg.const):
        staged = wg.shared(WORDS, wg.f32)
        staged[wg.local_id()] = x[wg.thread_id()]
        wg.barrier()
        x[wg.thread_id()] = staged[63 - wg.local_id()]

    x = np.arange(64, dtype=np.float32)
    reverse(x)
    assert x.tolist() == list(range(63, -1, -1))
    assert [trial.refusal is None for trial in reverse.trials] == [False, False, False, True]
    assert "tuning reverse: 4/4, 3 skipped, best" in capsys.readouterr().err


def test_when_all_are_refused_the_first_says_why(device):
    x = wg.zeros(8)
    with pytest.raises((ValueError, wg.DeviceError), match="No configuration of increment can run"):
        wg.autotune(workgroup=[4096, 8192])(increment)(x)
    assert x.to_list() == [0] * 8


def test_a_failing_kernel_is_not_skipped(device):
    x = wg.zeros(8)
    with pytest.raises(wg.KernelIndexError):
        wg.autotune(size=[8, 9])(increment)(x)
    assert x.to_list() == [0] * 8


@pytest.mark.parametrize(
    ("key", "measured"),
    [(None, [1, 0, 1, 1]), (["x"], [1, 1, 1, 1]), ([], [1, 0, 0, 1]), (lambda x: len(x) % 2, [1, 1, 0, 1])],
)
def test_the_key_says_which_calls_share_a_winner(emulator, key, measured):
    tuned, seen = wg.autotune(workgroup=[32, 64], key=key)(increment), []
    for x in (wg.zeros(100), wg.zeros(101), wg.zeros(200), wg.zeros(100, "i32")):
        tuned.trials = []
        tuned(x)
        seen.append(bool(tuned.trials))
    assert seen == measured


def test_another_process_remembers_until_the_kernel_or_device_changes(python):
    script = """
        import sys
        import wave_gpu as wg

        STEP = int(sys.argv[1])
        wg.device("emulator", wave_width=int(sys.argv[2]))

        @wg.autotune(workgroup=[32, 64])
        @wg.kernel
        def add(x):
            x[wg.thread_id()] += STEP

        add(wg.zeros(64))
        print(len(add.trials), add.best["workgroup"])
    """
    runs = [python(script, *given.split()).stdout.split() for given in ("1 32", "1 32", "2 32", "1 8")]
    assert [measured for measured, _ in runs] == ["2", "0", "2", "2"]
    assert runs[0][1] == runs[1][1]


def test_only_a_tuned_kernel_can_be_captured(device):
    tuned, x = wg.autotune(workgroup=[32, 64])(increment), wg.zeros(8)
    with pytest.raises(wg.DeviceError, match="call it once before"), wg.capture():
        tuned(x)
    tuned(x)
    with wg.capture() as graph:
        tuned(x)
    graph.replay()
    assert x.to_list() == [2] * 8


def test_mistakes_are_named(emulator):
    with pytest.raises(ValueError, match="increment has no 'BLOCK' to tune"):
        wg.autotune(BLOCK=[1])(increment)
    with pytest.raises(ValueError, match="no 'n' to use as a key"):
        wg.autotune(WASTE=[1], key=["n"])(increment)
    with pytest.raises(ValueError, match="nothing to try"):
        wg.autotune(WASTE=[])
    with pytest.raises(TypeError, match="WASTE must list"):
        wg.autotune(WASTE=4)
    with pytest.raises(TypeError, match="list of dictionaries"):
        wg.autotune(increment)
    with pytest.raises(TypeError, match="autotune goes above"):
        wg.autotune(WASTE=[1])(len)
    with pytest.raises(TypeError, match="'WASTE' is tuned"):
        wg.autotune(WASTE=[1])(increment)(wg.zeros(1), 3)


def test_a_tile_kernels_sizes_and_hints_are_tuned(device):
    rows, columns = wl.sym.ROWS, wl.sym.COLUMNS

    @wg.autotune([{wl.sym.BLOCK: 4}, {wl.sym.BLOCK: wl.AUTO}, {wl.sym.BLOCK: 0}], waves=[1, 2])
    @wl.wave([wl.WorkgroupConstraint(rows, wl.sym.BLOCK)])
    def double(x: wl.Memory[rows, columns, wl.f32]):
        wl.write(wl.read(x) * 2, x)

    x = np.ones((50, 20), np.float32)
    double(x)
    assert (x == 2).all()
    assert [trial.refusal is None for trial in double.trials] == [True] * 4 + [False] * 2


def test_any_buffer_may_be_an_argument(emulator):
    data = bytearray(4)
    wg.autotune(workgroup=[32, 64])(increment)(memoryview(data))
    assert list(data) == [1] * 4


def test_a_table_that_is_compiled_in_stays_one(device):
    @wg.autotune(workgroup=[32, 64])
    @wg.kernel
    def look_up(out, table: wg.const):
        out[wg.thread_id()] = table[wg.thread_id()]

    look_up(out := wg.zeros(3), np.float32([4, 5, 6]))
    assert out.to_list() == [4, 5, 6]
    look_up(out, table=np.float32([7, 8, 9]))
    assert out.to_list() == [7, 8, 9]
