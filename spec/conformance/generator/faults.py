"""Checks, assertions, bad flat addresses and prints. A fault ends one thread, and the others go on."""

from collections.abc import Iterator

from .case import UNTOUCHED, Case
from .numbers import pattern, value_of

THREADS = 40
FAILING = 33
SURVIVORS = [UNTOUCHED if thread == FAILING else 1 for thread in range(THREADS)]


def checks() -> Case:
    dtypes = ["i32", "u32", "i64", "u64"]
    case = Case("checks", "Bounds checks that pass and that fail; a barrier follows.")
    case.declare(".param subject, u8[:]")
    case.emit("global_id r0, 0\nmov_imm r4, 1")
    for axis, t in enumerate(dtypes):
        case.declare(f".param index_{t}, {t}[:]\n.param extent_{t}, {t}")
        case.emit(f"load r10, index_{t}, r0\nparam r12, extent_{t}, {t}\ncheck_{t} r10, r12, subject, {axis}")
    case.emit("barrier")
    place = case.keep("r4", THREADS)
    for t in dtypes:
        wide = t.endswith("64")
        large = 2**40 if wide else 2**31 - 1
        trials = [(large - 1, large), (100, 100), (-1, 100), *([(2**32 + 5, 100)] if wide else [])]
        for index, extent in trials:
            run = case.run(THREADS).give(subject=[0])
            for other in dtypes:
                indices = [pattern(index, t) if other == t and at == FAILING else 0 for at in range(THREADS)]
                run.give(**{f"index_{other}": indices, f"extent_{other}": [extent if other == t else 1]})
            if 0 <= index < extent:
                run.expect(f"check_{t}", *place, [1] * THREADS, "in range")
                continue
            shown = str(value_of(pattern(index, t), t))
            fault = {"array": "subject", "axis": dtypes.index(t), "index": shown, "extent": extent}
            run.claim(f"check_{t}", f"index {shown}", fault={"thread": FAILING, **fault})
            run.expect(f"check_{t} barrier", *place, SURVIVORS, "the others go on")
    return case


def messages() -> Case:
    case = Case("messages", "Prints and an assertion, with values of one and two slots.")
    case.declare(r"""
        .spill_slots 6
        .param number, i32[:]
        .param large, u64[:]
        .param ratio, f32[:]
        .message plain, "no values\n"
        .message mixed, i32, " and ", u64, ": ", f32:".2f", " ", u8, " ", bool, "\n"
        .message complaint, "too small: ", i32
    """)
    case.emit("""
        global_id r0, 0
        mov_imm r4, 1
        load r10, number, r0
        load r12, large, r0
        load r14, ratio, r0
        icmp_eq p0, r0, r4
        @p0 print plain
        spill_store 0, r10
        spill_store64 1, r12
        spill_store 3, r14
        spill_store 4, r0
        spill_store_pred 5, p0
        icmp_eq p1, r10, r31
        @!p1 print mixed
        mov_imm r5, -100
        icmp_gt p2, r10, r5
        assert p2, complaint
    """)
    place = case.keep("r4", THREADS)
    large, ratios = [2**64 - 1 - at for at in range(THREADS)], [at / 8 - 1 for at in range(THREADS)]
    for lowest in (-99, -(2**31)):
        numbers = [{1: 7, FAILING: lowest, 39: 2**31 - 1}.get(thread, 0) for thread in range(THREADS)]
        run = case.run(THREADS).give(large=large, ratio=[pattern(ratio, "f32") for ratio in ratios])
        run.give(number=[pattern(number, "i32") for number in numbers])
        lines = [f"{n} and {large[at]}: {ratios[at]:.2f} {at} {at == 1}" for at, n in enumerate(numbers) if n]
        run.claim("print", prints=["no values", *lines])
        if lowest < -99:
            run.claim("assert", fault={"thread": FAILING, "message": f"too small: {lowest}"})
        run.expect("assert", *place, SURVIVORS if lowest < -99 else [1] * THREADS)
    return case


def addresses() -> Case:
    size, local_size = 1024, 64
    case = Case("flat_faults", "One thread makes the access that r0 picks, at the address in r1.")
    case.declare(f".local_memory {local_size}")
    accesses = [
        ("device_load_u8 r8, r1", 1), ("device_load_u32 r8, r1", 4), ("device_store_u128 r1, r8", 16),
        ("local_load_u64 r8, r1", 8), ("local_store_u16 r1, r8", 2),
        ("atomic_add r8, r1, r9, .device", 4), ("local_atomic_max r8, r1, r9", 4),
    ]  # fmt: skip
    case.emit(f"mov_sr r2, sr_thread_id_x\nmov_imm r3, {FAILING}\nicmp_eq p1, r2, r3\nif p1")
    for at, (text, width) in enumerate(accesses):
        case.emit(f"mov_imm r3, {at}\nicmp_eq p2, r0, r3\n@p2 {text}")
        mnemonic = text.split()[0]
        last = (local_size if "local" in mnemonic else size) - width
        for address in (last, last + 1, 2**32 - width, *([last - 2] if "atomic" in mnemonic else [])):
            run = case.run(THREADS, registers=[at, address]).give(memory=[UNTOUCHED] * (size // 4))
            if address == last:
                run.expect(mnemonic, "memory", 0, [1] * THREADS, "at the last address")
                continue
            run.claim(mnemonic, f"at {address}", fault={"thread": FAILING, "address": address})
            rest = [UNTOUCHED] * (size // 4 - THREADS)
            run.expect(mnemonic, "memory", 0, SURVIVORS + rest, "nothing is written, and the others go on")
    case.emit("endif\nmov_imm r3, 4\nimul r2, r2, r3\nmov_imm r3, 1\ndevice_store_u32 r2, r3")
    return case


def cases() -> Iterator[Case]:
    yield checks()
    yield messages()
    yield addresses()
