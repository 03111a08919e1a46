"""A strategy for kernels whose threads cooperate: wave operations under divergence, shared memory and barriers.

There are no races, so a kernel's result is fixed by the wave width, and any two runs of it must agree.
"""

from generator import INTEGER, NUMBER, Writer, indent, type_mix
from hypothesis import strategies as st

# The last wave is a partial one at every width.
WORKGROUP = 76


class CooperatingWriter(Writer):
    may_fault = False

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.divergent = 0

    def typed(self, kind, depth):
        if depth > 0 and self.below(3) == 2:
            return self.wave_operation(kind, depth - 1)
        return super().typed(kind, depth)

    def wave_operation(self, kind, depth):
        def value():
            return self.typed(kind, depth)

        def distance():
            return self.pick([str(self.below(9)), f"wg.i32({self.typed(INTEGER, 0)} & 63)"])

        shuffle = self.pick(["shuffle", "shuffle_up", "shuffle_down", "shuffle_xor"])
        return self.weighted(
            (1, lambda: f"wg.{self.pick(['lane_id', 'wave_id'])}()"),
            (3, lambda: f"wg.wave_{shuffle}({value()}, {distance()})"),
            (1, lambda: f"wg.wave_broadcast({value()}, {self.below(8)})"),
            (4, lambda: f"wg.wave_{self.pick(['reduce_add', 'reduce_min', 'reduce_max', 'prefix_sum'])}({value()})"),
            (2, lambda: f"wg.{self.words[-1]}(wg.wave_ballot({self.condition(depth)}))"),
        )()

    def condition(self, depth):
        inner = super().condition(depth)
        return self.pick([inner, inner, inner, f"wg.wave_any({inner})", f"wg.wave_all({inner})"])

    def block(self, depth, length):
        """At the top level, threads also meet at barriers between statements."""
        self.divergent += 1
        lines = []
        for _ in range(length):
            lines += super().block(depth, 1)
            if self.divergent == 1:
                lines += self.meeting()
        self.divergent -= 1
        return lines

    def meeting(self):
        target = self.target()
        slot = f"({self.typed(INTEGER, 1)}) % {WORKGROUP}"
        write = self.pick(["tile[wg.local_id()] = {}", f"wg.atomic_add(tile, {slot}, wg.i32({{}}))"])
        lines = [
            write.format(self.typed(NUMBER, 1)),
            "wg.barrier()",
            f"{target.name} += int(tile[{slot}])",
            "wg.barrier()",
        ]
        rounds = ["for _ in range(wg.workgroup_id() + 1):", *indent(super().block(1, self.below(2)) + lines)]
        return self.pick([[], lines, rounds])

    def first_variables(self):
        tile = [f"tile = wg.shared({WORKGROUP}, wg.i32)", "tile[wg.local_id()] = t", "wg.barrier()"]
        return tile + super().first_variables()


@st.composite
def cooperating_kernels(draw):
    return "\n".join(CooperatingWriter(draw, [], *type_mix(draw)).kernel()) + "\n"
