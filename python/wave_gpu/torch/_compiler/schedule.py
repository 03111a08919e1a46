"""Groups the tensors that need memory into kernels, drops those that nothing needs, and puts the steps in order."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from .expr import CHECKS, Axis, Expr, Index, rounded, walk
from .lowering import Lowered
from .sizes import hint, is_at_most, structure
from .tensors import Call, Domain, Opaque, Storage, leaves

_MOST_RESULTS = 16
_MOST_LOADS = 32
_NEIGHBOURS = 4
"""How many of the latest readers of a tensor a new reader tries to join."""
_ENOUGH_WORKGROUPS = 264
"""Two for each compute unit of a large GPU. Fusion changes the order of sums, so it may not depend on the device."""
_TILE_COLUMNS = 64
_SHORT_COLUMN = 256
_WORTH_A_LAUNCH = 1 << 22
"""So many elements take an H100 about as long to move as a launch takes."""


@dataclass(eq=False)
class Kernel:
    """Tensors that one launch computes."""

    domain: Domain
    reproducible: bool
    members: dict[Storage, tuple[Index, Expr]] = field(default_factory=dict)
    """The address of each that the kernel visits, and the value there."""
    loads: set[Expr] = field(default_factory=set)
    stored: list[Storage] = field(default_factory=list)
    """The members that something else reads."""

    def place(self, storage: Storage, beside: Storage | None = None) -> bool:
        """Adds a tensor, if it needs only those elements of the members that are at hand.

        With `beside`, it must also share a load of that storage with them.
        """
        domain = self.domain
        if storage.domain is None:
            addresses = domain.addresses(storage.size)
        elif not domain.is_same(storage.domain) or (self.members and domain.style in ("matmul", "scatter")):
            return False
        else:
            addresses = [domain.result_address] if domain.style == "scatter" else domain.addresses(storage.size)[:1]
        assert storage.define is not None
        for address in addresses:
            try:
                value = self._resolve(storage.define(address), {})
            except _OutOfReach:
                continue
            if self._prevents_split(address, value):
                continue
            parts = walk([value])
            loads = {each for each in parts if each.op == "load"}
            if storage.domain is None and self._is_slower_inside(storage, loads - self.loads):
                continue
            if self.members:
                is_full = len(self.members) >= _MOST_RESULTS or len(self.loads | loads) > _MOST_LOADS
                if is_full or (domain.is_tiled and any(each.op in CHECKS for each in parts)):
                    continue
            elif domain.is_tiled and storage.domain is None and any(each.op in CHECKS for each in parts):
                continue
            if beside is None or any(each.detail is beside for each in loads & self.loads):
                self.members[storage] = address, value
                self.loads |= loads
                return True
        return False

    def _is_slower_inside(self, storage: Storage, loads: set[Expr]) -> bool:
        """Whether an elementwise tensor's own loads would cost more here than a kernel of its own."""
        domain = self.domain
        if hint(storage.size) < _WORTH_A_LAUNCH:
            return False
        if domain.style == "matmul":
            # The matrix units would wait for the epilogue's loads, which cost a later norm or sum little.
            is_own_result = any(member.node == storage.node for member in self.members)
            return not is_own_result and any(each.axes & Axis.ROW and each.axes & Axis.COLUMN for each in loads)
        # A tile gathers one element at a time, where coarsened threads load vectors.
        addresses = (address for each in loads for address in each.args if isinstance(address, Index))
        is_gathered = any(term.args and term.tags & Axis.ROW for address in addresses for term, _ in address.terms[0])
        return domain.style == "reduction" and domain.is_across and is_gathered

    def _prevents_split(self, address: Index, value: Expr) -> bool:
        """Whether a tensor would leave a few long reductions to a few workgroups.

        The planner splits only a kernel's first loop, and in a reproducible kernel only if that stores nothing.
        """
        if not _needs_split(self.domain):
            return False
        return value.level > 0 or self.reproducible if address.axes & Axis.DEPTH else value.level > 1

    def _resolve(self, expr: Expr, known: dict[Expr, Expr]) -> Expr:
        """The expression with loads only from memory that earlier steps have written."""
        for part in walk([expr], known.__contains__):
            new = part.with_args(tuple([known[each] for each in part.args]))
            if new.op == "load":
                storage, (address,) = new.detail, new.args
                if not storage.is_buffer:
                    new = self._resolve(storage.define(address), known)
                elif storage in self.members:
                    if address is not self.members[storage][0]:
                        raise _OutOfReach
                    new = rounded(self.members[storage][1], storage.dtype)
            known[part] = new
        return known[expr]

    def admit(self, storage: Storage, beside: Storage | None) -> bool:
        """Like `place`, but an elementwise kernel may become the start of a reduction."""
        if self.domain.style != "pointwise" or storage.domain is None:
            return self.place(storage, beside)
        is_result = structure(self.domain.rows) == structure(storage.domain.results)
        if storage.domain.style not in ("serial", "reduction") or is_result:
            return False
        wider = Kernel(storage.domain, self.reproducible)
        if not (all(map(wider.place, self.members)) and wider.place(storage, beside)):
            return False
        self.domain, self.members, self.loads = wider.domain, wider.members, wider.loads
        return True

    @property
    def operators(self) -> list[str]:
        """The operators that it computes, in the order of the graph."""
        inlined = (part for member in self.members for part in member.parts() if not part.is_buffer)
        parts = sorted([*self.members, *inlined], key=lambda part: part.serial)
        return list({part.node: part.operator for part in parts}.values())


def _needs_split(domain: Domain) -> bool:
    if domain.style != "reduction" or domain.is_whole:
        return False
    if domain.is_across:
        return not is_at_most(domain.depth, _SHORT_COLUMN) and hint(domain.results) < _ENOUGH_WORKGROUPS * _TILE_COLUMNS
    return bool(hint(domain.results) < _ENOUGH_WORKGROUPS)


class _OutOfReach(Exception):
    """A tensor reads an element that another thread or workgroup of the kernel computes."""


Step: TypeAlias = Kernel | Call
Value: TypeAlias = Storage | Opaque


def inputs_of(step: Step) -> list[Value]:
    """What must exist before a step runs."""
    if isinstance(step, Call):
        return leaves((step.args, step.kwargs))
    read = (each for member in step.members for each in _needs(member) if each not in step.members)
    return list(dict.fromkeys(read))


def _needs(storage: Storage) -> list[Storage]:
    return storage.reads() + ([storage.base] if storage.base else [])


def schedule(lowered: Lowered, reproducible: bool) -> list[Step]:
    """The steps that give a graph's outputs."""
    scheduler = _Scheduler(reproducible)
    for work in _live(lowered):
        if isinstance(work, Call):
            scheduler.add_call(work)
        else:
            scheduler.add(work)
    steps = scheduler.in_order()
    read = {each for step in steps for each in inputs_of(step)} | set(leaves(lowered.outputs))
    for step in steps:
        if isinstance(step, Kernel):
            step.stored = [member for member in step.members if member in read]
    return steps


def _live(lowered: Lowered) -> list[Storage | Call]:
    makers = {result: call for call in lowered.calls for result in leaves(call.result)}
    pending: list[Value | Call] = [*leaves(lowered.outputs), *(call for call in lowered.calls if call.has_effect)]
    live: set[Storage | Call] = set()
    while pending:
        each = pending.pop()
        each = each if isinstance(each, Call) else makers.get(each, each)
        if each in live:
            continue
        if isinstance(each, Call):
            live.add(each)
            pending += inputs_of(each)
        elif isinstance(each, Storage) and each.define is not None:
            live.add(each)
            pending += _needs(each)
    return sorted(live, key=lambda each: (not (isinstance(each, Storage) and each.is_urgent), each.serial))


class _Scheduler:
    def __init__(self, reproducible: bool) -> None:
        self.reproducible = reproducible
        self.before: dict[Step, list[Step]] = {}
        """The steps that each one waits for."""
        self.makers: dict[Value, Step] = {}
        self.readers: dict[Storage, list[Kernel]] = {}
        self.last_effect: list[Step] = []

    def makers_of(self, values: Iterable[Value]) -> list[Step]:
        return list(dict.fromkeys(self.makers[each] for each in values if each in self.makers))

    def add_call(self, call: Call) -> None:
        self.before[call] = self.makers_of(inputs_of(call))
        self.makers.update(dict.fromkeys(leaves(call.result), call))
        if call.has_effect:
            self.before[call] += self.last_effect
            self.last_effect = [call]

    def add(self, storage: Storage) -> None:
        needs = sorted(_needs(storage), key=lambda each: -each.serial)
        makers = self.makers_of(needs)
        candidates: list[tuple[Step, Storage | None]] = [(maker, None) for maker in makers]
        for shared in needs:
            if hint(shared.size) >= hint(storage.size) > 1:
                candidates += [(each, shared) for each in reversed(self.readers.get(shared, [])[-_NEIGHBOURS:])]
        if storage.domain is not None and len(makers) == 1 and isinstance(makers[0], Kernel):
            # Sums that were begun together are finished together.
            siblings = (each for member in makers[0].members for each in self.readers.get(member, []))
            candidates += [(each, None) for each in siblings if each.domain.is_same(storage.domain)]
        for kernel, beside in candidates:
            others = [each for each in makers if each is not kernel]
            if not isinstance(kernel, Kernel) or next(iter(kernel.members)).is_urgent != storage.is_urgent:
                continue
            if not self.waits(others, kernel) and kernel.admit(storage, beside):
                self.before[kernel] += others
                break
        else:
            kernel = Kernel(storage.domain or Domain("pointwise", rows=storage.size), self.reproducible)
            is_placed = kernel.place(storage)
            assert is_placed
            self.before[kernel] = makers
        self.makers[storage] = kernel
        if kernel.domain.style != "matmul":
            for each in needs:
                self.readers.setdefault(each, []).append(kernel)

    def waits(self, steps: list[Step], awaited: Step) -> bool:
        seen, pending = set(steps), list(steps)
        while pending and awaited not in seen:
            new = [each for each in self.before[pending.pop()] if each not in seen]
            seen.update(new)
            pending += new
        return awaited in seen

    def in_order(self) -> list[Step]:
        done: dict[Step, None] = {}
        stack = list(reversed(self.before))
        while stack:
            if waiting := [each for each in self.before[stack[-1]] if each not in done]:
                stack += reversed(waiting)
            else:
                done[stack.pop()] = None
        return list(done)
