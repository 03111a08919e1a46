"""Barriers and fences."""

from collections.abc import Iterator

from .case import UNTOUCHED, Case, noise


def barriers() -> Case:
    group, alive, turns = 200, 131, 3
    threads = 2 * group
    case = Case("sync_barriers", "Threads pass values around their workgroup, after some of them have ended.")
    case.declare(f".param value, u32[:]\n.param alive, i32\n.param turns, i32\n.shared box, u32[{group}]")
    values = noise(20, threads, 8)
    run = case.run(group, [2]).give(value=values, alive=[alive], turns=[turns])
    case.emit("""
        global_id r0, 0
        mov_sr r4, sr_thread_id_x
        param r5, alive, i32
        param r6, turns, i32
        mov_imm r7, 1
        load r10, value, r0
        icmp_lt p0, r4, r5
        @!p0 halt
        xor r8, r4, r7
        icmp_lt p1, r8, r5
        store box, r4, r10
        wave_barrier
        @p1 load r11, box, r8
        wait
    """)

    def expect(instructions: str, note: str, register: str, results: list[int]) -> None:
        results = [value if thread % group < alive else UNTOUCHED for thread, value in enumerate(results)]
        run.expect(instructions, *case.keep(register, threads), results, note)

    neighbours = [values[thread ^ 1] if thread % group ^ 1 < alive else 0 for thread in range(threads)]
    expect("wave_barrier wait", "between neighbours", "r11", neighbours)
    case.emit("""
        mov_imm r8, 67
        iadd r8, r8, r4
        imod r8, r8, r5
        barrier
        loop
            icmp_eq p1, r6, r31
            break p1
            isub r6, r6, r7
            call pass
        endloop
    """)
    for _ in range(turns):
        values = [value + values[at - at % group + (at % group + 67) % alive] for at, value in enumerate(values)]
    expect("barrier", "in a loop and a subroutine, with ended threads", "r10", values)
    case.emit("""
        halt
        pass:
        store box, r4, r10
        @p0 barrier
        load r11, box, r8
        iadd r10, r10, r11
        @!p0 barrier
        if p0
            barrier
        endif
        return
    """)
    return case


def fences() -> Case:
    groups = 24
    case = Case("sync_fences", "Each workgroup publishes a value, and whichever finishes last adds them all up.")
    case.declare(".param value, u32[:]\n.param posted, u32[:]\n.param tickets, u32[:]\n.param sums, u32[:]")
    values = noise(21, groups, 16)
    run = case.run(1, [groups]).give(value=values, posted=[0] * 3 * groups, tickets=[0] * 3, sums=[0] * 3)
    case.emit("global_id r0, 0\nload r1, value, r0\nmov_imm r2, 1\nmov_sr r3, sr_grid_size_x")
    forms = [("fence_release", "fence_acquire", "device"), ("fence_acq_rel", "fence_acq_rel", "device")]
    for at, (release, acquire, scope) in enumerate([*forms, ("fence_release", "fence_acquire", "system")]):
        case.emit(f"""
            mov_imm r4, {at}
            imad r5, r4, r3, r0
            store posted, r5, r1
            {release} .{scope}
            array_atomic_add r6, tickets, r4, r2, .{scope}
            iadd r6, r6, r2
            icmp_eq p0, r6, r3
            if p0
                {acquire} .{scope}
                imul r5, r4, r3
                mov_imm r7, 0
                loop
                    load r8, posted, r5
                    iadd r7, r7, r8
                    iadd r5, r5, r2
                    isub r6, r6, r2
                    icmp_eq p1, r6, r31
                    break p1
                endloop
                store sums, r4, r7
            endif
            {release} .workgroup
            {acquire} .wave
        """)
        run.expect(f"{release} {acquire}", "sums", at, [sum(values)], f"{scope} scope")
    return case


def cases() -> Iterator[Case]:
    yield barriers()
    yield fences()
