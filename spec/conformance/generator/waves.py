"""Wave operations at each width, with every lane active and under divergence. The last wave is always partial."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence

from .case import UNTOUCHED, WAVE_WIDTHS, Case, Run, float_type, noise
from .numbers import FORMATS, bits_of, greater, lesser, pattern, value_of

THREADS = 77
EVERYONE = [1] * THREADS
# Scattered lanes, a stretch with none, a lone lane, and a first lane that is missing.
SOME = [0, *(int(bits > 0) for bits in noise(12, 39, 2)), *[0] * 19, 1, 0, 0, 0, 0, *noise(13, 13, 1)]

# The threads that take part, by lane.
Wave = dict[int, int]
Meaning = Callable[[Wave, int, int], int]


def expect_by_width(
    run: Run,
    instructions: str,
    place: tuple[str, int],
    active: Sequence[int],
    meaning: Meaning,
    note: str,
    dtype: str = "u32",
) -> None:
    """`meaning` gives an active lane's result from its wave, its lane number and the width."""
    for width in WAVE_WIDTHS:
        values = []
        for thread in range(THREADS):
            first = thread - thread % width
            wave = {other - first: other for other in range(first, min(first + width, THREADS)) if active[other]}
            values.append(meaning(wave, thread - first, width) if active[thread] else UNTOUCHED)
        run.expect(instructions, *place, values, note, wave_width=width, float=float_type(dtype))


def diverging(name: str, description: str) -> tuple[Case, list[tuple[Run, Sequence[int], str]]]:
    case = Case(name, description)
    case.declare(".param active, u32[:]")
    case.emit("global_id r0, 0\nload r4, active, r0\nicmp_ne p0, r4, r31\nif p0")
    patterns = [(EVERYONE, "all lanes"), (SOME, "divergent")]
    return case, [(case.run(THREADS).give(active=active), active, note) for active, note in patterns]


def shuffles() -> Case:
    case, runs = diverging("wave_shuffles", "Shuffles and votes.")
    odd = [0, 1, 2, 3, 1, 2, 5, 7, 8, 15, 16, 31, 32, 63, 64, 2**32 - 1]
    operands = [2, 3, *(odd[at] for at in noise(14, THREADS - 2, 4))]
    votes = [*[1] * 16, *[0] * 16, *noise(15, 32, 1), *[1] * 13]
    case.declare(".param value, u32[:]\n.param operand, u32[:]\n.param vote, u32[:]")
    case.emit("load r10, value, r0\nload r11, operand, r0\nload r12, vote, r0\nicmp_ne p1, r12, r31")
    sources: dict[str, Callable[[Wave, int], int]] = {
        "wave_shuffle": lambda wave, lane: operands[wave[lane]],
        "wave_shuffle_up": lambda wave, lane: lane - operands[wave[lane]],
        "wave_shuffle_down": lambda wave, lane: lane + operands[wave[lane]],
        "wave_shuffle_xor": lambda wave, lane: lane ^ operands[wave[lane]],
        "wave_broadcast": lambda wave, _: operands[wave[min(wave)]],
    }
    meanings: dict[str, Meaning] = {
        f"{mnemonic} r14, r10, r11": lambda wave, lane, _, source=source: wave.get(source(wave, lane), -1) + 1
        for mnemonic, source in sources.items()
    }

    def ballot(wave: Wave) -> int:
        return sum(votes[thread] << lane for lane, thread in wave.items())

    meanings |= {
        "wave_ballot r14, p1": lambda wave, *_: ballot(wave) % 2**32,
        "wave_ballot64 r14, p1": lambda wave, *_: ballot(wave),
        "wave_any p2, p1": lambda wave, *_: int(any(votes[thread] for thread in wave.values())),
        "wave_all p2, p1": lambda wave, *_: int(all(votes[thread] for thread in wave.values())),
    }
    for text, meaning in meanings.items():
        case.emit(text)
        mnemonic, target = text.replace(",", "").split()[:2]
        place = case.keep(target, THREADS, "u64" if mnemonic.endswith("64") else "u32")
        for run, active, note in runs:
            expect_by_width(run, mnemonic, place, active, meaning, note)
    for run, *_ in runs:
        run.give(value=range(1, THREADS + 1), operand=operands, vote=votes)
    case.emit("endif")
    return case


def tree(name: str, dtype: str, data: Sequence[int]) -> Meaning:
    """A reduction or the exclusive scan, in the order that the specification fixes."""
    extremes = {"min": lesser, "max": greater} if dtype in FORMATS else {"min": min, "max": max}

    def combine(low: int, high: int) -> int:
        return pattern(extremes.get(name, operator.add)(value_of(low, dtype), value_of(high, dtype)), dtype)

    totals: dict[tuple[int, ...], int | None] = {}

    def total(wave: Wave, start: int, count: int) -> int | None:
        if count == 1:
            return data[wave[start]] if start in wave else None
        key = tuple(wave.get(lane, -1) for lane in range(start, start + count))
        if key not in totals:
            low, high = total(wave, start, count // 2), total(wave, start + count // 2, count // 2)
            totals[key] = high if low is None else low if high is None else combine(low, high)
        return totals[key]

    def scan(wave: Wave, lane: int, width: int) -> int:
        prefix = 0
        for half in (1 << step for step in range(width.bit_length() - 1)):
            lower = total(wave, lane - lane % (2 * half), half) if lane & half else None
            prefix = prefix if lower is None else combine(lower, prefix)
        return prefix

    return scan if name == "scan" else lambda wave, _, width: total(wave, 0, width) or 0


def reduction_data(dtype: str) -> list[int]:
    if dtype not in FORMATS:
        # Small of either sign, and a few large enough to wrap and to carry between words.
        values = [value - 40 for value in noise(16, THREADS, 7)]
        top = 1 << (bits_of(dtype) - 1)
        values[9], values[27], values[70], values[71] = top, top - 1, 2**32 - 1, top - 1
        return [pattern(value, dtype) for value in values]
    # Magnitudes far enough apart that another order of addition gives other bits.
    scale = 2.0 ** (FORMATS[dtype].fraction_bits - 1)
    values = [(value - 15.25) * (scale if value % 3 == 0 else 1) for value in noise(17, THREADS, 5)]
    values[64:] = [-0.0, -0.0, -0.0, 0.0, -0.0, 0.0, 0.0, -0.0, 1.0, math.inf, -2.0, math.nan, 3.0]
    return [pattern(value, dtype) for value in values]


def reductions(name: str, dtypes: Sequence[str]) -> Case:
    case, runs = diverging(name, "Reductions and scans, in their fixed order.")
    for t in dtypes:
        case.declare(f".param {t}_values, {t}[:]")
        case.emit(f"load r10, {t}_values, r0")
        data = reduction_data(t)
        forms = {f"wave_{op} r12, r10, {t}": op for op in ("scan", "sum", "min", "max")}
        if t == "u32":
            forms |= {f"wave_reduce_{op} r12, r10": op for op in ("add", "min", "max")}
            forms["wave_prefix_sum r12, r10"] = "scan"
        for text, op in forms.items():
            case.emit(text)
            place = case.keep("r12", THREADS, t)
            for run, active, note in runs:
                run.give(**{f"{t}_values": data})
                expect_by_width(run, text.split()[0], place, active, tree(op, t, data), f"{t}, {note}", t)
    case.emit("endif")
    return case


def flow() -> Case:
    case = Case("wave_flow", "A wave operation involves exactly the lanes that structured control flow brings to it.")
    case.declare(".param key, u32[:]")
    keys = noise(18, THREADS, 3)
    run = case.run(THREADS).give(key=keys)

    def count(condition: Callable[[int], bool], wave: Wave) -> int:
        return sum(condition(keys[thread]) for thread in wave.values())

    def observe(
        instructions: str, note: str, result: Callable[[Wave, int], int], active: Sequence[int] = EVERYONE
    ) -> None:
        place = case.keep("r12", THREADS)
        expect_by_width(run, instructions, place, active, lambda wave, lane, _: result(wave, keys[wave[lane]]), note)

    case.emit("""
        global_id r0, 0
        load r10, key, r0
        mov_imm r11, 1
        mov_imm r13, 3
        icmp_lt p1, r10, r13
        @p1 wave_reduce_add r12, r11
    """)
    observe("wave_reduce_add", "guarded", lambda wave, key: count(lambda k: k < 3, wave) if key < 3 else 0)
    case.emit("""
        if p1
            wave_reduce_add r12, r11
        else
            wave_reduce_add r12, r11
        endif
    """)
    observe(
        "wave_reduce_add if else", "alike in both arms", lambda wave, key: count(lambda k: (k < 3) == (key < 3), wave)
    )
    case.emit("""
        mov_imm r12, 0
        mov_imm r14, 0
        loop
            icmp_eq p2, r14, r10
            if p2
                wave_reduce_add r16, r11
                break p2
            endif
            iadd r14, r14, r11
            continue p1
            wave_reduce_add r15, r11
            iadd r12, r12, r15
        endloop
    """)
    observe(
        "wave_reduce_add continue",
        "after others left or skipped",
        lambda wave, key: (
            sum(count(lambda k, turn=turn: k > turn and k >= 3, wave) for turn in range(key)) * (key >= 3)
        ),
    )
    case.emit("mov r12, r16")
    observe("wave_reduce_add break", "on the way out", lambda wave, key: count(lambda k: k == key, wave))
    case.emit("wave_reduce_add r12, r11")
    observe("wave_reduce_add endloop", "after a loop", lambda wave, _: len(wave))
    case.emit("mov_imm r12, 0\n@!p1 call gather")
    observe(
        "wave_reduce_add call return", "in a subroutine", lambda wave, key: count(lambda k: k > 3, wave) * (key > 3)
    )
    case.emit("wave_reduce_add r12, r11")
    observe("wave_reduce_add call", "after a subroutine", lambda wave, _: len(wave))
    case.emit("@p1 halt\nwave_reduce_add r12, r11")
    observe("wave_reduce_add halt", "after others ended", lambda wave, _: len(wave), [key >= 3 for key in keys])
    case.emit("""
        halt
        gather:
        icmp_eq p2, r10, r13
        @p2 return
        wave_reduce_add r12, r11
        return
    """)
    return case


def cases() -> Iterator[Case]:
    yield shuffles()
    yield reductions("wave_reductions_32", ["i32", "u32", "f32"])
    yield reductions("wave_reductions_64", ["i64", "u64"])
    yield reductions("wave_reductions_f64", ["f64"])
    yield flow()
