"""Loads and stores: flat memory at every alignment, arrays of every type and storage, views, and tiles."""

from collections.abc import Iterator, Sequence

import numpy as np

from .case import UNTOUCHED, Case, float_type, noise, spell
from .numbers import DTYPES, FLOAT8, FORMATS, bits_of, in_register, integer_edges, pattern


def words(data: bytes | bytearray) -> list[int]:
    return np.frombuffer(bytes(data), "<u4").tolist()


def flat(space: str, sizes: Sequence[int]) -> Case:
    """Thread t works at 17 t bytes into each area, which gives every alignment up to 16."""
    threads, area, source = 16, 272, 64
    case = Case(f"flat_{space}", f"Loads and stores of each width in flat {space} memory, at every alignment.")
    run = case.run(threads)
    data = bytes(noise(9, area, 8))
    memory = bytearray(np.arange(0, area, 17, dtype="<u4").tobytes() + data)
    case.emit("mov_sr r0, sr_thread_id_x\nmov_imm r1, 4\nimul r2, r0, r1\ndevice_load_u32 r3, r2")

    def copy(to: str, to_start: int, origin: str, origin_start: int) -> None:
        for step in range(0, area, 4 * threads):
            case.emit(f"""
                mov_imm r4, {area - step}
                ucmp_lt p1, r2, r4
                mov_imm r4, {origin_start + step}
                iadd r4, r4, r2
                @p1 {origin}_load_u32 r5, r4
                mov_imm r4, {to_start + step}
                iadd r4, r4, r2
                @p1 {to}_store_u32 r4, r5
            """)

    if space == "local":
        case.declare(f".local_memory {source + area * (1 + len(sizes))}")
        copy("local", source, "device", source)
        case.emit("barrier")
    for at, size in enumerate(sizes):
        held, loaded = max(size, 4), len(memory)
        memory += bytes([UNTOUCHED]) * (held * threads)
        stored = len(memory)
        # Local memory starts as zeros.
        blank = bytes([UNTOUCHED if space == "device" else 0]) * area
        memory += bytes([UNTOUCHED]) * area
        target = stored if space == "device" else source + area * (1 + at)
        case.emit(f"""
            mov_imm r4, {source}
            iadd r4, r4, r3
            {space}_load_u{8 * size} r9, r4
            mov_imm r4, {held}
            mov_imm r5, {loaded}
            imad r4, r4, r0, r5
            device_store_u{8 * held} r4, r9
            not r9, r9
            mov_imm r4, {target}
            iadd r4, r4, r3
            {space}_store_u{8 * size} r4, r9
        """)
        if space == "local":
            case.emit("barrier")
            copy("device", stored, "local", target)
        pieces = [data[17 * thread :][:size] for thread in range(threads)]
        after = bytearray(blank)
        for thread, piece in enumerate(pieces):
            after[17 * thread : 17 * thread + size] = bytes(byte ^ 0xFF for byte in piece[:4]) + piece[4:]
        padded = b"".join(piece.ljust(held, b"\0") for piece in pieces)
        run.expect(f"{space}_load_u{8 * size}", "memory", loaded // 4, words(padded))
        run.expect(f"{space}_store_u{8 * size}", "memory", stored // 4, words(after))
    run.give(memory=words(memory))
    return case


def arrays(name: str, dtypes: Sequence[str]) -> Case:
    threads = 13
    case = Case(name, "Elements of each type through argument, constant, shared and private arrays.")
    order = [(5 * thread + 3) % threads for thread in range(threads)]
    case.declare(".param order, i32[:]")
    run = case.run(threads).give(order=order)
    case.emit("global_id r0, 0\nload r4, order, r0\nmov_imm r5, 0\nmov_imm r6, 1\niadd r7, r4, r4\nand r8, r4, r6")
    for t in dtypes:
        bits, holder = bits_of(t), "u64" if bits_of(t) == 64 else "u32"
        data = FORMATS[t].edges()[:threads] if t in FORMATS else integer_edges(bits)
        # A store keeps only the low bits of these.
        excess = noise(bits, threads, 32 - bits) if bits < 32 else [0] * threads
        wide = [value | more << bits for value, more in zip(data, excess, strict=True)]
        case.declare(f"""
            .param from_{t}, {t}[:]
            .param wide_{t}, {holder}[:]
            .param to_{t}, {t}[:]
            .constant constant_{t}, {t}, {", ".join(hex(value % 2**bits) for value in data)}
            .shared shared_{t}, {t}[{threads}]
            .private private_{t}, {t}[2]
        """)
        blank = 1 if t == "bool" else UNTOUCHED
        run.give(**{f"from_{t}": data, f"wide_{t}": wide, f"to_{t}": [blank] * 2 * threads})
        case.emit(f"""
            load r10, wide_{t}, r0
            store to_{t}, r7, r10
            store shared_{t}, r0, r10
            store private_{t}, r5, r12
            store private_{t}, r6, r12
            store private_{t}, r8, r10
            barrier
        """)
        stored = [blank] * 2 * threads
        for thread, place in enumerate(order):
            stored[2 * place] = wide[thread] % 2**bits
        run.expect("store", f"to_{t}", 0, stored, f"{t} argument")
        gathered = [in_register(data[place], t) for place in order]
        for storage in ("from", "constant", "shared"):
            case.emit(f"load r14, {storage}_{t}, r4")
            instructions = "load store" if storage == "shared" else "load"
            run.expect(instructions, *case.keep("r14", threads, t), gathered, f"{storage}_{t}")
        case.emit(f"load r14, private_{t}, r6")
        kept = [in_register(value, t) if place % 2 else 0 for value, place in zip(data, order, strict=True)]
        run.expect("load store", *case.keep("r14", threads, t), kept, f"private_{t}", float=float_type(t))
    return case


def views(index: str) -> Case:
    case = Case(f"views_{index}", f"Extents, strides and signed offsets of a view, with {index} indices.")
    case.declare(f".index_type {index}\n.param view, u32[:, :]\n.param facts, {index}[:]\n.param copy, u32[:]")
    add, mul, compare = ("iadd", "imul", "icmp_lt") if index == "i32" else ("ladd", "lmul", "lcmp_lt")
    case.emit(f"""
        global_id r0, 0
        global_id r2, 1
        array_dim r4, view, 0
        array_dim r6, view, 1
        array_stride r8, view, 0
        array_stride r10, view, 1
        {compare} p0, r0, r6
        {compare} p1, r2, r4
        pand p0, p0, p1
        @!p0 halt
        {mul} r12, r2, r8
        {mul} r14, r0, r10
        {add} r12, r12, r14
        load r16, view, r12
        {mul} r12, r2, r6
        {add} r12, r12, r0
        store copy, r12, r16
        icmp_eq p0, r12, r21
    """)
    for at in range(4):
        case.emit(f"mov_imm r20, {at}\n@p0 store facts, r20, r{4 + 2 * at}")
    base = np.arange(100, 124, dtype=np.uint32).reshape(4, 6)
    for view in (base, base.T, base[::-1, 4::-2], np.broadcast_to(base[1], (3, 6))):
        strides = [stride // 4 for stride in view.strides]
        run = case.run([4, 2], [2, 3]).give(facts=[0] * 4, copy=[UNTOUCHED] * view.size)
        layout = {"shape": view.shape, "strides": strides, "offset": int(view[0, 0]) - 100}
        run.arguments["view"] = {"values": spell(base.ravel().tolist()), **layout}
        run.expect("array_dim", "facts", 0, view.shape)
        run.expect("array_stride", "facts", 2, [pattern(stride, index) for stride in strides])
        run.expect("load global_id", "copy", 0, view.ravel().tolist(), f"strides {strides}")
    return case


def tiles() -> Case:
    case = Case("tiles", "Each thread multiplies its own 4x4 tiles, twice, rounding every product and every sum.")
    threads = 3
    case.declare(".local_memory 1024")
    case.emit("""
        mov_sr r0, sr_thread_id_x
        mov_imm r1, 4
        mov_imm r2, 256
        imul r3, r0, r2
        iadd r4, r3, r2
        mov r5, r3
        loop
            device_load_u32 r6, r5
            local_store_u32 r5, r6
            iadd r5, r5, r1
            icmp_ge p1, r5, r4
            break p1
        endloop
        mov_imm r8, 16
        mov_imm r9, 20
        mov_imm r10, 64
        iadd r10, r10, r3
        mov_imm r11, 192
        iadd r11, r11, r3
        mma_load_a r1, r3, r8
        mma_load_b r1, r10, r9
        mma_compute r1, r1, r200
        mma_compute r1, r1, r200
        mma_store_c r11, r8, r200
        mma_store_c r3, r8, r1
        mov r5, r3
        loop
            local_load_u32 r6, r5
            device_store_u32 r5, r6
            iadd r5, r5, r1
            icmp_ge p1, r5, r4
            break p1
        endloop
    """)
    data = np.array([0x3F000000 + bits for bits in noise(10, 64 * threads, 24)], dtype=np.uint32)
    run = case.run(threads).give(memory=data.tolist())
    for thread, own in enumerate(data.view(np.float32).reshape(threads, 64)):
        a, b, c = own[:16].reshape(4, 4), own[16:36].reshape(4, 5)[:, :4], np.zeros((4, 4), np.float32)
        for inner in [0, 1, 2, 3] * 2:
            c += np.outer(a[:, inner], b[inner])
        run.expect("mma_compute mma_load_a mma_load_b", "memory", 64 * thread + 48, words(c.tobytes()))
        run.expect("mma_store_c", "memory", 64 * thread, [0] * 16, "a tile never written is zero")
    return case


def cases() -> Iterator[Case]:
    yield flat("device", [1, 2, 4, 8, 16])
    yield flat("local", [1, 2, 4, 8])
    yield arrays("arrays", [dtype for dtype in DTYPES if dtype != "f64"])
    yield arrays("arrays_f8", FLOAT8)
    yield arrays("arrays_f64", ["f64"])
    yield views("i32")
    yield views("i64")
    yield tiles()
