"""Atomics on every element type and storage: edge values alone, then many threads on one element."""

import math
import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product

from .case import UNTOUCHED, Case, float_type, noise, spell
from .numbers import FORMATS, bits_of, greater, in_register, lesser, near_subnormal, pattern, value_of

OPERATIONS = ["add", "sub", "min", "max", "and", "or", "xor", "exchange", "cas"]
SCOPES = ["wave", "workgroup", "device", "system"]
# The new value of every compare-and-swap.
SWAPPED = 0x1234


def operations(dtype: str) -> list[str]:
    return [name for name in OPERATIONS if dtype not in FORMATS or name not in ("and", "or", "xor")]


def apply(name: str, dtype: str, old: int, operand: int) -> int:
    if name == "exchange":
        return operand
    if name == "cas":
        return SWAPPED if old == operand else old
    extremes = {"min": lesser, "max": greater} if dtype in FORMATS else {"min": min, "max": max}
    combine = extremes.get(name) or getattr(operator, f"__{name}__")
    value = combine(value_of(old, dtype), value_of(operand, dtype))
    return pattern(FORMATS["f32"].round(value) if dtype in ("f16", "bf16") else value, dtype)


def edge_pairs(dtype: str) -> list[tuple[int, int]]:
    """36 pairs of an old value and an operand."""
    if dtype not in FORMATS:
        top = 1 << (bits_of(dtype) - 1)
        edges = [pattern(value, dtype) for value in (0, 1, -1, top - 1, top, 0x9ABCDEF013572468)]
        return list(product(edges, edges))
    form = FORMATS[dtype]
    edges = [form.encode(value) for value in (0.0, -0.0, -1.5, math.inf, math.nan)]
    one, half_step, largest = form.encode(1.0), form.encode(2.0 ** -(form.fraction_bits + 1)), form.infinity - 1
    rounding = [(one, half_step), (one + 1, half_step), (one, half_step + 1), (largest, largest), (one, one)]
    negative = [(edges[2], edges[2] + 1), (edges[2] + 1, edges[2]), (form.infinity | form.sign, form.infinity)]
    subnormal = [(1, 1), (0, 3 | form.sign), (1 << form.fraction_bits, 1 | form.sign)]
    return [*product(edges, edges), *rounding, *negative, *subnormal]


def alone(name: str, dtypes: Sequence[str]) -> Case:
    threads = 36
    case = Case(name, "Each thread applies each atomic to an element of its own, in device and in shared memory.")
    run = case.run(threads)
    case.emit(f"global_id r0, 0\nmov_imm r14, {SWAPPED}")
    for t in dtypes:
        olds, operands = zip(*edge_pairs(t), strict=True)
        case.declare(f".param operand_{t}, {t}[:]\n.param device_{t}, {t}[:]\n.shared shared_{t}, {t}[{threads}]")
        run.give(**{f"operand_{t}": operands, f"device_{t}": olds * len(operations(t))})
        case.emit(f"load r10, device_{t}, r0\nload r12, operand_{t}, r0")
        for at, op in enumerate(operations(t)):
            mnemonic, given = f"array_atomic_{op}", "r12, r14" if op == "cas" else "r12"
            after = [apply(op, t, *pair) for pair in edge_pairs(t)]
            case.emit(f"""
                mov_imm r4, {at * threads}
                iadd r4, r4, r0
                {mnemonic} r16, device_{t}, r4, {given}, .{SCOPES[1 + at % 3]}
                store shared_{t}, r0, r10
                barrier
                {mnemonic} r18, shared_{t}, r0, {given}, .workgroup
                barrier
                load r20, shared_{t}, r0
            """)
            small = (row for row, pair in enumerate(edge_pairs(t)) if any(near_subnormal(bits, t) for bits in pair))
            fields = {"float": float_type(t), "subnormal": "" if op in ("exchange", "cas") else spell(small)}
            run.expect(mnemonic, f"device_{t}", at * threads, after, f"{t} argument", **fields)
            results = [
                ("r16", olds, "argument, old value"),
                ("r18", olds, "shared, old value"),
                ("r20", after, "shared"),
            ]
            for register, values, note in results:
                values = [in_register(value, t) for value in values]
                given_fields = fields if register == "r20" else {"float": float_type(t)}
                run.expect(mnemonic, *case.keep(register, threads, t), values, f"{t} {note}", **given_fields)
    return case


def crowd_operands(op: str, dtype: str, threads: int) -> tuple[int, list[int]]:
    """A first value and each thread's operand, such that the order of the threads does not matter."""
    if op in ("exchange", "cas"):
        return 0, [SWAPPED if op == "exchange" else 0] * threads
    if op in ("add", "sub"):
        return pattern(3.0, dtype), [pattern(1.0, dtype)] * threads
    if op in ("min", "max"):
        return pattern(5.0, dtype), [pattern(float(value - 100), dtype) for value in noise(11, threads, 8)]
    single_bits = [1 << at % (bits_of(dtype) - 3) for at in range(threads)]
    return (pattern(-1, dtype), [pattern(~bit, dtype) for bit in single_bits]) if op == "and" else (0, single_bits)


def old_values(op: str, dtype: str, first: int, operands: Sequence[int]) -> list[int]:
    olds = [first]
    for operand in operands[:-1]:
        olds.append(apply(op, dtype, olds[-1], operand))
    return [in_register(old, dtype) for old in olds]


def crowded(name: str, dtypes: Sequence[str]) -> Case:
    group, threads = 70, 140
    case = Case(name, "All threads apply each atomic to one element; its neighbours belong to the other atomics.")
    run = case.run(group, [2])
    case.emit("global_id r0, 0\nmov_sr r5, sr_thread_id_x")
    case.emit(f"mov_imm r14, {SWAPPED}")
    for t in dtypes:
        plans = [crowd_operands(op, t, group) for op in operations(t)]
        case.declare(f"""
            .param first_{t}, {t}[:]
            .param operand_{t}, {t}[:]
            .param device_{t}, {t}[:]
            .param result_{t}, {t}[:]
            .shared shared_{t}, {t}[{len(plans)}]
        """)
        firsts = [first for first, _ in plans]
        run.give(**{f"first_{t}": firsts, f"device_{t}": firsts, f"result_{t}": [UNTOUCHED] * len(plans)})
        run.give(**{f"operand_{t}": [operand for _, operands in plans for operand in operands]})
        case.emit(f"mov_imm r4, {len(plans)}\nicmp_lt p0, r5, r4\nicmp_lt p3, r0, r4")
        case.emit(f"@p0 load r10, first_{t}, r5\n@p0 store shared_{t}, r5, r10\nbarrier")
        for at, (op, (first, operands)) in enumerate(zip(operations(t), plans, strict=True)):
            mnemonic, given = f"array_atomic_{op}", "r12, r14" if op == "cas" else "r12"
            case.emit(f"""
                mov_imm r4, {at * group}
                iadd r4, r4, r5
                load r12, operand_{t}, r4
                mov_imm r4, {at}
                {mnemonic} r16, device_{t}, r4, {given}, .device
                {mnemonic} r18, shared_{t}, r4, {given}, .workgroup
            """)
            for array, applied in ((f"device_{t}", operands * 2), (f"result_{t}", operands)):
                last = reduce(lambda old, operand, op=op, t=t: apply(op, t, old, operand), applied, first)
                run.expect(mnemonic, array, at, [last], f"{t}, contended")
            if op in ("add", "exchange", "cas"):
                olds = old_values(op, t, first, operands * 2)
                run.expect(mnemonic, *case.keep("r16", threads, t), olds, f"{t}, contended old values", unordered=True)
        case.emit(f"barrier\n@p3 load r10, shared_{t}, r0\n@p3 store result_{t}, r0, r10")
    return case


def flat(space: str) -> Case:
    threads, prefix = 36, "local_" if space == "local" else ""
    case = Case(f"atomics_flat_{space}", f"Atomics in flat {space} memory: alone, then contended with no result.")
    case.declare(".local_memory 512")
    olds, operands = zip(*edge_pairs("u32"), strict=True)
    memory = [*olds, *operands]
    run = case.run(threads, registers=[77])
    case.emit(f"""
        mov_sr r1, sr_thread_id_x
        mov_imm r2, 4
        imul r2, r1, r2
        device_load_u32 r10, r2
        mov_imm r3, {4 * threads}
        iadd r3, r3, r2
        device_load_u32 r11, r3
        mov_imm r12, {SWAPPED}
        icmp_eq p1, r1, r31
    """)
    for at, op in enumerate(OPERATIONS):
        mnemonic, start = f"{prefix}atomic_{op}", len(memory)
        given = "r11, r12" if op == "cas" else "r11"
        memory += [*olds, *[UNTOUCHED] * threads, 0]
        case.emit(f"mov_imm r3, {4 * start}\niadd r3, r3, r2\nmov_imm r4, {4 * (start + 2 * threads)}")
        if space == "local":
            case.emit(f"""
                local_store_u32 r2, r10
                barrier
                {mnemonic} r13, r2, {given}
                mov_imm r5, {256 + 4 * at}
                {mnemonic} r5, {"r31, r12" if op == "cas" else "r12" if op == "exchange" else "r11"}
                barrier
                local_load_u32 r14, r2
                device_store_u32 r3, r14
                local_load_u32 r14, r5
                @p1 device_store_u32 r4, r14
            """)
        else:
            case.emit(f"{mnemonic} r13, r3, {given}, .{SCOPES[at % 4]}")
            case.emit(f"{mnemonic} r4, {'r31, r12' if op == 'cas' else 'r12' if op == 'exchange' else 'r11'}, .device")
        case.emit(f"mov_imm r4, {4 * threads}\niadd r3, r3, r4\ndevice_store_u32 r3, r13")
        run.expect(mnemonic, "memory", start, [apply(op, "u32", *pair) for pair in edge_pairs("u32")])
        run.expect(mnemonic, "memory", start + threads, olds, "old value")
        last = SWAPPED if op in ("exchange", "cas") else reduce(lambda a, b, op=op: apply(op, "u32", a, b), operands, 0)
        run.expect(mnemonic, "memory", start + 2 * threads, [last], "contended")
    case.emit(f"mov_imm r3, {4 * len(memory)}\n@p1 device_store_u32 r3, r0")
    run.expect(f"{prefix}atomic_add", "memory", len(memory), [77], "r0 receives no old value")
    run.give(memory=[*memory, UNTOUCHED])
    return case


def cases() -> Iterator[Case]:
    groups = {"16": ["i16", "u16", "f16", "bf16"], "32": ["i32", "u32", "f32"], "64": ["i64", "u64", "f64"]}
    for bits, dtypes in groups.items():
        yield alone(f"atomics_{bits}", dtypes)
        yield crowded(f"atomics_{bits}_contended", dtypes)
    yield flat("device")
    yield flat("local")
