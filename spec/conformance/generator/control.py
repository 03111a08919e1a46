"""Structured control flow, guards and calls. Each piece of assembly stands beside the Python that it means."""

from collections.abc import Callable, Iterator

from .case import UNTOUCHED, Case, noise

THREADS = 77


class Program:
    """Pieces of code that read a key in r10 and leave a result in r12. Registers r20 to r28 hold 0 to 8."""

    def __init__(self, name: str, description: str) -> None:
        self.case = Case(name, description)
        self.case.declare(".param key, u32[:]")
        self.case.emit("global_id r0, 0\nload r10, key, r0")
        self.case.emit("\n".join(f"mov_imm r{20 + number}, {number}" for number in range(9)))
        # Keys that differ within a wave, then keys that whole waves share.
        self.keys = [noise(19, THREADS, 4), [0] * 64 + [15] * 13, [5] * THREADS]
        self.runs = [self.case.run(THREADS).give(key=keys) for keys in self.keys]

    def piece(self, instructions: str, note: str, code: str, meaning: Callable[[int], int]) -> None:
        self.case.emit("mov_imm r12, 0")
        self.case.emit(code)
        place = self.case.keep("r12", THREADS)
        for run, keys in zip(self.runs, self.keys, strict=True):
            run.expect(instructions, *place, map(meaning, keys), note)


def nested_loops(key: int) -> int:
    total = 0
    for outer in range(1, key + 1):
        if outer == 3:
            continue
        for inner in range(1, 100):
            if inner > outer:
                break
            if (inner + key) % 2 == 0:
                total += inner
        if total > 64:
            break
    return total


def branches() -> Case:
    program = Program("control_branches", "Branches, loops and guards.")
    nested = """
        icmp_lt p0, r10, r28
        and r13, r10, r21
        icmp_eq p1, r13, r21
        if p0
            if_not p1
                mov r12, r21
            else
                mov r12, r22
            endif
        else
            if p1
                mov r12, r23
            endif
        endif
    """
    program.piece("if if_not else endif", "nested", nested, lambda key: 1 + key % 2 if key < 8 else 3 * (key % 2))
    rewritten = """
        if p0
            pnot p0, p0
            mov r12, r21
        else
            iadd r12, r12, r22
        endif
    """
    program.piece("else", "the condition is read once", rewritten, lambda key: 1 if key < 8 else 2)
    program.piece(
        "nop if else loop", "empty arms", "if p1\nelse\nendif\nloop\nnop\nbreak p1\nbreak !p1\nendloop", lambda _: 0
    )
    loops = """
        mov r13, r20
        imul r16, r28, r28
        loop
            iadd r13, r13, r21
            icmp_le p0, r13, r10
            break_not p0
            icmp_eq p0, r13, r23
            continue p0
            mov r14, r20
            loop
                iadd r14, r14, r21
                icmp_gt p1, r14, r13
                if p1
                    break p1
                endif
                iadd r15, r14, r10
                and r15, r15, r21
                icmp_eq p2, r15, r20
                continue_not p2
                iadd r12, r12, r14
            endloop
            icmp_gt p3, r12, r16
            break p3
        endloop
    """
    program.piece("loop endloop break break_not continue continue_not", "nested", loops, nested_loops)
    guarded = """
        icmp_lt p3, r10, r26
        mov r13, r20
        loop
            iadd r13, r13, r21
            icmp_gt p0, r13, r28
            break p0
            icmp_gt p1, r13, r23
            @p3 break p1
            @!p3 continue_not p1
            iadd r12, r12, r13
        endloop
    """
    program.piece("break continue_not", "guarded", guarded, lambda key: sum(range(1, 4) if key < 6 else range(4, 9)))
    lines = []
    for bit in range(4):
        lines += [f"shr r13, r10, r{20 + bit}", "and r13, r13, r21", f"icmp_eq p{bit}, r13, r21"]
    for guard in (f"@{sense}p{bit}" for bit in range(4) for sense in ("", "!")):
        lines += ["iadd r12, r12, r12", f"{guard} iadd r12, r12, r21"]
    program.piece(
        "iadd", "under each guard", "\n".join(lines),
        lambda key: int("".join("10" if key >> bit & 1 else "01" for bit in range(4)), 2),
    )  # fmt: skip
    own_guard = "@p0 icmp_gt p0, r10, r28\n@p0 load r12, key, r0"
    program.piece("icmp_gt load", "writing its own guard", own_guard, lambda key: key if key % 2 and key > 8 else 0)
    return program.case


def calls() -> Case:
    program = Program("control_calls", "Subroutines, and the ways in which a thread ends.")
    program.piece("call return", "nested", "call twice", lambda key: 4 * key)
    program.piece("call", "guarded", "icmp_lt p1, r10, r27\n@p1 call step", lambda key: key * (key < 7))
    program.piece("call", "running on past a label", "call one_more", lambda key: 3 + key)
    program.piece("return", "from inside a loop", "call search", lambda key: next(n for n in range(5) if n * n >= key))
    in_loop = """
        mov r14, r20
        loop
            icmp_ge p0, r14, r10
            break p0
            iadd r14, r14, r24
            call step
        endloop
    """
    program.piece("call", "in a loop", in_loop, lambda key: key * (3 ** -(-key // 4) - 1) // 2)
    ended: set[int] = set()
    endings = [
        ("halt", "guarded", "icmp_eq p2, r10, r21\n@p2 halt", {1}),
        ("halt", "in a branch", "icmp_eq p2, r10, r22\nif p2\nhalt\nendif", {2}),
        ("return", "outside a subroutine", "icmp_eq p2, r10, r23\n@p2 return", {3}),
        ("halt call", "in a loop of a subroutine", "call stop_some", {4, 5}),
    ]
    for instructions, note, code, keys in endings:
        ended |= keys
        program.piece(instructions, note, code, lambda key, gone=frozenset(ended): UNTOUCHED if key in gone else 0)
    program.case.emit("call last")
    program.piece("call", "never reached: running past the end is a halt", "nop", lambda _: UNTOUCHED)
    program.case.emit("""
        halt
        one_more:
        iadd r12, r12, r21
        step:
        imad r12, r12, r23, r10
        return
        twice:
        call step
        call step
        return
        search:
        loop
            imul r13, r12, r12
            icmp_ge p0, r13, r10
            if p0
                return
            endif
            iadd r12, r12, r21
        endloop
        return
        stop_some:
        mov r13, r24
        loop
            icmp_eq p0, r13, r10
            @p0 halt
            iadd r13, r13, r21
            icmp_eq p0, r13, r26
            break p0
        endloop
        return
        last:
        nop
    """)
    return program.case


def cases() -> Iterator[Case]:
    yield branches()
    yield calls()
