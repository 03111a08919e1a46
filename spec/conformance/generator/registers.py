"""Special registers, parameters, spill slots, and the registers themselves."""

from collections.abc import Iterator, Sequence
from itertools import product

from .case import UNTOUCHED, WAVE_WIDTHS, Case, noise
from .numbers import DTYPES, FLOAT8, FORMATS, in_register, pattern


def positions(shape: Sequence[int]) -> list[tuple[int, ...]]:
    """Every position, with x running fastest."""
    return [position[::-1] for position in product(*map(range, shape[::-1]))]


def specials() -> Case:
    group, grid = (5, 3, 5), (2, 1, 2)
    case = Case("special_registers", "Every special register, in a launch of three dimensions.")
    run = case.run(group, grid)
    threads = list(product(positions(grid), positions(group)))
    case.emit("mov_imm r0, 0")
    for counter, extent in (("workgroup_id", "grid_size"), ("thread_id", "workgroup_size")):
        for axis in "zyx":
            case.emit(f"mov_sr r4, sr_{counter}_{axis}\nmov_sr r5, sr_{extent}_{axis}\nimad r0, r0, r5, r4")

    def read(name: str) -> tuple[str, int]:
        case.emit(f"mov_sr r4, sr_{name}")
        return case.keep("r4", len(threads))

    for at, axis in enumerate("xyz"):
        columns = {
            "thread_id": [local[at] for _, local in threads],
            "workgroup_id": [workgroup[at] for workgroup, _ in threads],
            "workgroup_size": [group[at]] * len(threads),
            "grid_size": [grid[at]] * len(threads),
        }
        for name, values in columns.items():
            run.expect("mov_sr", *read(f"{name}_{axis}"), values, f"sr_{name}_{axis}")
    for name, value in {"mma_supported": 1, "mma_m": 4, "mma_n": 4, "mma_k": 4}.items():
        run.expect("mov_sr", *read(name), [value] * len(threads), f"sr_{name}")
    count = len(positions(group))
    by_width = {
        "lane_id": lambda index, width: index % width,
        "wave_id": lambda index, width: index // width,
        "wave_width": lambda _, width: width,
        "num_waves": lambda _, width: -(-count // width),
    }
    for name, meaning in by_width.items():
        place = read(name)
        for width in WAVE_WIDTHS:
            values = [meaning(thread % count, width) for thread in range(len(threads))]
            run.expect("mov_sr", *place, values, f"sr_{name}", wave_width=width)
    return case


def ragged() -> Case:
    case = Case("global_ids", "Exactly the threads inside the launch's size run, when the kernel does not cooperate.")
    case.emit("""
        global_id r4, 0
        global_id r5, 1
        global_id r6, 2
        mov_imm r7, 8
        mov_imm r8, 4
        imad r0, r6, r8, r5
        imad r0, r0, r7, r4
    """)
    place = case.keep("r0", 128)
    for size in ([8, 4, 4], [7, 3, 3], [5, 4, 4]):
        inside = [all(map(int.__lt__, position, size)) for position in positions([8, 4, 4])]
        values = [at if runs else UNTOUCHED for at, runs in enumerate(inside)]
        case.run([4, 2, 2], [2, 2, 2], size=size).expect("global_id", *place, values, f"size {size}")
    return case


def params(name: str, dtypes: Sequence[str], floats: Sequence[str]) -> Case:
    case = Case(name, "Scalar parameters; a float is read as other float types, rounded once.")
    case.declare('.param unused, const "1"')
    run = case.run(1)
    # Just above a tie of f16, then of bf16: by way of f32 they would land on it.
    reals = [1 + 2**-11 + 2**-40, -(1 + 2**-8 + 2**-40), 1e39]
    for t in dtypes:
        given = [pattern(value, t) for value in reals] if t in FORMATS else [1 if t == "bool" else pattern(-3, t)]
        for at, bits in enumerate(given):
            case.declare(f".param {t}_{at}, {t}")
            run.give(**{f"{t}_{at}": [bits]})
            for read in floats if t in FORMATS else [t]:
                case.emit(f"param r4, {t}_{at}, {read}")
                value = pattern(FORMATS[t].decode(bits), read) if t in FORMATS else in_register(bits, t)
                run.expect("param", *case.keep("r4", 1, read), [value], f"{t} as {read}")
            if t == "f64":
                case.emit(f"param r4, {t}_{at}, u64")
                run.expect("param", *case.keep("r4", 1, "u64"), [bits], "the bits of f64")
    return case


def storage() -> Case:
    threads = 5
    case = Case("registers", "Immediates, first values, register pairs that overlap, and spill slots.")
    case.declare(".registers 256\n.spill_slots 300\n.param value, u64[:]")
    values = [0, 2**32, *noise(22, 3, 64)]
    low, high = [value % 2**32 for value in values], [value >> 32 for value in values]
    run = case.run(threads).give(value=values)
    case.emit("global_id r0, 0\nload r10, value, r0")

    def piece(
        instructions: str, note: str, code: str, register: str, results: Sequence[int], dtype: str = "u32"
    ) -> None:
        case.emit(code)
        run.expect(instructions, *case.keep(register, threads, dtype), results, note)

    zeros = [0] * threads
    piece("mov", "a register starts at 0", "mov r4, r255", "r4", zeros)
    piece("pmov", "a predicate starts false", "pmov p0, p3", "p0", zeros)
    piece("spill_load", "a slot starts at 0", "spill_load r4, 299", "r4", zeros)
    for bits in (0, 0xFFFFFFFF, 0x80000000, 0x7FC00001):
        piece("mov_imm", hex(bits), f"mov_imm r4, {bits:#x}", "r4", [bits] * threads)
    for bits in (0, 1, 256):
        piece("pmov_imm", str(bits), f"pmov_imm p1, {bits}", "p1", [int(bits != 0)] * threads)
    piece("mov64", "up by one register", "mov64 r20, r10\nmov64 r21, r20", "r21", values, "u64")
    piece("mov64", "down by one register", "mov64 r20, r21", "r20", values, "u64")
    swapped = [lower << 32 | upper for lower, upper in zip(low, high, strict=True)]
    piece("mov64", "halves written apart", "mov r253, r11\nmov r254, r10\nmov64 r4, r253", "r4", swapped, "u64")
    piece(
        "ladd", "overlapping its operands", "ladd r21, r20, r20", "r21", [2 * value % 2**64 for value in values], "u64"
    )
    piece("spill_store64 spill_load", "the high half", "spill_store64 7, r10\nspill_load r4, 8", "r4", high)
    piece(
        "spill_load64 spill_store", "across two stores", "spill_store 9, r10\nspill_load64 r4, 8", "r4", swapped, "u64"
    )
    piece("spill_load_pred", "any set bit", "spill_load_pred p2, 8", "p2", [int(value != 0) for value in high])
    piece(
        "spill_store_pred",
        "0 or 1",
        "spill_store_pred 9, p2\nspill_load r4, 9",
        "r4",
        [int(value != 0) for value in high],
    )
    guarded = [lower if upper else 0 for lower, upper in zip(low, high, strict=True)]
    piece("spill_store", "guarded", "@p2 spill_store 0, r10\nspill_load r4, 0", "r4", guarded)
    return case


def cases() -> Iterator[Case]:
    yield specials()
    yield ragged()
    yield params("params", [dtype for dtype in DTYPES if dtype != "f64"], ["f16", "bf16", "f32"])
    yield params("params_f64", ["f32", "f64"], ["f16", "bf16", "f32", "f64"])
    yield params("params_f8", [*FLOAT8, "f32"], [*FLOAT8, "f32"])
    yield storage()
