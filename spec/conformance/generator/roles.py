"""Arrays with roles: views of each storage, atomics through views, launch-sized shared memory and globals."""

from collections.abc import Iterator, Sequence

import numpy as np

from .case import UNTOUCHED, Case, noise
from .numbers import bits_of, in_register, pattern

THREADS = 16
ORDER = [(5 * thread + 3) % THREADS for thread in range(THREADS)]
# Not a whole number of words, so the wider views leave the last bytes out.
BYTES = 8 * THREADS + 6


def size_of(dtype: str) -> int:
    return bits_of(dtype) // 8


def numbers(seed: int, dtype: str) -> list[int]:
    """An element for each thread. No float that is made of their bytes is a NaN."""
    return [value & 0xBFBFBFBFBFBFBFBF for value in noise(seed, THREADS, bits_of(dtype))]


def get(memory: bytes | bytearray, dtype: str, at: int) -> int:
    return int.from_bytes(memory[at * size_of(dtype) :][: size_of(dtype)], "little")


def put(memory: bytearray, dtype: str, at: int, value: int) -> None:
    size = size_of(dtype)
    memory[at * size : (at + 1) * size] = (value % 2 ** (8 * size)).to_bytes(size, "little")


def declare_family(case: Case, storage: str, dtypes: Sequence[str], contents: bytes) -> None:
    """Declares an array of each type, named after it. The first is the root of the others."""
    for t in dtypes:
        count = BYTES // size_of(t)
        if storage == "constant":
            case.declare(f".constant as_{t}, {t}, {', '.join(hex(get(contents, t, at)) for at in range(count))}")
        elif storage != "argument":
            case.declare(f".{storage} as_{t}, {t}[{count}]")
        elif t == dtypes[0]:
            case.declare(f".param as_{t}, {t}[:]")
        else:
            case.declare(f".argument as_{t}, {t}[:]")
            case.implied.append(f"as_{t}")
    for t in dtypes[1:]:
        case.declare(f".view as_{t}, as_{dtypes[0]}")


def aliases(name: str, storage: str, dtypes: Sequence[str]) -> Case:
    case = Case(f"roles_{name}", f"Neighbouring elements of one {storage} array, stored and loaded as each type.")
    first, root = bytes(byte & 0xBF for byte in noise(1, BYTES, 8)), dtypes[0]
    case.declare(".param order, i32[:]\n.param first, u64[:]")
    run = case.run(THREADS).give(order=ORDER, first=[get(first, "u64", at) for at in range(THREADS)])
    declare_family(case, storage, dtypes, first)
    if storage == "argument":
        run.give(**{f"as_{root}": [get(first, root, at) for at in range(BYTES // size_of(root))]})
    case.emit("global_id r0, 0\nload r4, order, r0")
    for t in dtypes:
        case.emit(f"array_dim r10, as_{t}, 0")
        run.expect("array_dim", *case.keep("r10", THREADS), [BYTES // size_of(t)] * THREADS, t)
    for at in range(THREADS if storage in ("shared", "private") else 0):
        case.emit(f"mov_imm r5, {at}\nload r10, first, r5\nstore as_u64, r5, r10")
    # Each thread has a private array to itself, and the others are the same one sixteen times.
    memories = [bytearray(first) for _ in ORDER] if storage == "private" else [bytearray(first)] * THREADS
    for seed, stored in enumerate([None] if storage == "constant" else dtypes):
        if stored:
            values = numbers(seed + 2, stored)
            case.declare(f".param new_{stored}, u{max(bits_of(stored), 32)}[:]")
            run.give(**{f"new_{stored}": values})
            place = "r4" if storage == "private" else "r0"
            case.emit(f"load r10, new_{stored}, r0\nbarrier\nstore as_{stored}, {place}, r10\nbarrier")
            for thread, value in enumerate(values):
                put(memories[thread], stored, ORDER[thread] if storage == "private" else thread, value)
        for t in dtypes:
            case.emit(f"load r10, as_{t}, r4")
            loaded = [in_register(get(memory, t, at), t) for memory, at in zip(memories, ORDER, strict=True)]
            run.expect("load", *case.keep("r10", THREADS, t), loaded, f"{t} after {stored or 'nothing'}")
    return case


def atomics(storage: str, widest: str) -> Case:
    """The threads of a pair meet at each element, beside bytes that other threads store plainly at the same time."""
    case = Case(f"roles_{storage}_atomics_{widest}", f"Atomics of up to {widest} through views of {storage} memory.")
    dtypes = ["u8", "u16", "i32", "u32", "f32", "u64"]
    declare_family(case, storage, dtypes, b"")
    run = case.run(THREADS)
    if storage == "argument":
        run.give(as_u8=[UNTOUCHED] * BYTES)
    case.emit("global_id r0, 0\nmov_imm r5, 1\nshr r4, r0, r5\nmov_imm r10, 0\nmov_imm r11, 0\nstore as_u64, r0, r10")
    case.emit("barrier")
    # Each pair has 16 bytes: two stored, then a u16, an i32, and either a u64 or an f32 and a u32.
    memory = bytearray(8 * THREADS)
    steps = [("add", "u16", 1), ("min", "i32", 1)]
    steps += [("add", "u64", 1)] if widest == "u64" else [("add", "f32", 2), ("xor", "u32", 3)]
    case.emit("and r6, r0, r5\nmov_imm r7, 16\nimad r6, r4, r7, r6\nnot r10, r0\nstore as_u8, r6, r10")
    for thread in range(THREADS):
        put(memory, "u8", 16 * (thread // 2) + thread % 2, ~thread)
    for seed, (op, t, within) in enumerate(steps):
        values = np.arange(THREADS, dtype="<f4").view("<u4").tolist() if t == "f32" else numbers(seed, t)
        case.declare(f".param operand_{t}, {t}[:]")
        run.give(**{f"operand_{t}": values})
        case.emit(f"""
            load r10, operand_{t}, r0
            mov_imm r6, {within}
            mov_imm r7, {16 // size_of(t)}
            imad r6, r4, r7, r6
            array_atomic_{op} r12, as_{t}, r6, r10, .workgroup
        """)
        for pair in range(THREADS // 2):
            a, b = values[2 * pair : 2 * pair + 2]
            if t == "f32":
                result = int(np.float32(4 * pair + 1).view("<u4"))
            elif op == "min":
                result = pattern(min(0, *np.array([a, b], "<u4").view("<i4").tolist()), t)
            else:
                result = a + b if op == "add" else a ^ b
            put(memory, t, 16 // size_of(t) * pair + within, result)
    case.emit("barrier\nload r10, as_u64, r0")
    names = " ".join(dict.fromkeys(f"array_atomic_{op}" for op, _, _ in steps))
    run.expect(names, *case.keep("r10", THREADS, "u64"), [get(memory, "u64", at) for at in range(THREADS)])
    return case


def sized_at_launch() -> Case:
    case = Case("roles_sized_at_launch", "Shared memory whose size the launch gives, beside an array of fixed size.")
    case.declare("""
        .shared bytes, u8[64]
        .shared fixed, u32[16]
        .shared words, u32[16]
        .sized_at_launch bytes
        .view words, bytes
    """)
    case.emit("""
        global_id r0, 0
        array_dim r4, bytes, 0
        array_dim r5, words, 0
        not r6, r0
        iadd r7, r5, r6
        store words, r7, r6
        store fixed, r0, r0
        barrier
        mov_imm r8, 4
        imul r7, r7, r8
        load r8, bytes, r7
        load r9, fixed, r0
    """)
    places = [case.keep(register, THREADS) for register in ("r4", "r5", "r8", "r9")]
    for size in (None, 70, 20_000):
        run = case.run(THREADS, shared_bytes=size) if size else case.run(THREADS)
        run.expect("array_dim", *places[0], [size or 64] * THREADS, "bytes")
        run.expect("array_dim", *places[1], [(size or 64) // 4] * THREADS, "words")
        run.expect("load store", *places[2], [255 - thread for thread in range(THREADS)], "the last words")
        run.expect("load store", *places[3], range(THREADS), "the other array")
    return case


def module_global() -> Case:
    case = Case("roles_global", "A global starts with its first contents, and keeps what each launch leaves in it.")
    case.declare(f"""
        .argument total, u32[:]
        .argument halves, u16[:]
        .global total, {THREADS}, 7, 0x10000
        .view halves, total
    """)
    case.implied += ["total", "halves"]
    case.emit("""
        global_id r0, 0
        iadd r4, r0, r0
        load r5, total, r0
        load r6, halves, r4
        iadd r6, r6, r0
        store halves, r4, r6
        load r6, total, r0
    """)
    before, after = case.keep("r5", THREADS), case.keep("r6", THREADS)
    held = [7, 0x10000] + [0] * (THREADS - 2)
    for _ in range(2):
        run = case.run(THREADS)
        run.expect("load", *before, held, "before")
        held = [value + thread for thread, value in enumerate(held)]
        run.expect("load store", *after, held, "after a store through a view")
    return case


def cases() -> Iterator[Case]:
    for storage in ("argument", "shared", "private", "constant"):
        yield aliases(storage, storage, ["u16", "i8", "bool", "i16", "f32", "u64"])
    yield aliases("shared_words", "shared", ["u32", "f32", "u64", "f64"])
    for storage in ("argument", "shared"):
        yield atomics(storage, "u32")
        yield atomics(storage, "u64")
    yield sized_at_launch()
    yield module_global()
