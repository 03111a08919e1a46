"""What the rules build tensors with: elementwise definitions, reductions, matrix products and scatters."""

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import torch

from ..._dtypes import BY_NAME
from ..._errors import WaveError
from ..._formulas import intrinsic
from ...ops._arrays import torch_type
from . import expr
from .expr import Axis, Expr, Index, cast, contiguous, identity, make, unflatten, where, widened
from .sizes import LARGEST, hint, is_at_most, structure
from .tensors import WHOLE_ROW, Call, Domain, Storage, Unsupported, View, dense_strides, leaves
from .traced import Traced

Element: TypeAlias = Callable[[list[Index]], Expr]
Term: TypeAlias = Callable[[list[Index], list[Index]], Expr]
"""Takes the indices of a result, and those of one of the terms that it gathers."""
Positions: TypeAlias = Callable[[Sequence[Index]], Index]
"""Takes the indices of an element that is itself an index."""

TORCH_TYPES = {name: torch_type(name) for name in BY_NAME}
TYPE_NAMES = {each: name for name, each in TORCH_TYPES.items()}

# These choose the order of summation, so none may depend on the device.
_SERIAL_DEPTH = 16
_SERIAL_WINDOW = 256
_PAIRWISE_COLUMN = 128

_MOST_COST = 100
_MOST_READS = 16
_FEW_INDICES = 1 << 20


class Builder:
    """Holds the storages and calls of one graph."""

    def __init__(self, device: torch.device, reproducible: int, capabilities: Collection[str]) -> None:
        self.device = device
        self.reproducible = reproducible
        self.capabilities = capabilities
        self.calls: list[Call] = []
        self.padded: dict[Hashable, View] = {}
        """The aligned copies of matrices, which the products that read one share."""
        self.cuts: dict[Hashable, list[View]] = {}
        """Likewise their bytes and scales, for `reproducible="fast"`."""
        self.operator = self.node = ""
        self.expected: Any = None
        """The traced tensor, or those, that the operator being lowered gives."""
        self._seed: View | None = None
        self._draws = 0
        self._has_products = False

    @property
    def dtype(self) -> str:
        """The type of the operator's first result."""
        return TYPE_NAMES[self._first.dtype]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the operator's first result."""
        return tuple(self._first.shape)

    @property
    def is_rough(self) -> bool:
        """Whether the result has so few bits that an error of a few in the last place of an `f32` is lost."""
        return self.dtype in ("f16", "bf16") and not self.reproducible

    @property
    def _first(self) -> Any:
        return self.expected if isinstance(self.expected, Traced) else self.expected[0]

    def result(self, element: Element, like: Any = None) -> View:
        """The operator's first result, or the one `like` this, from a definition of its elements."""
        like = self._first if like is None else like
        return self.tensor(tuple(like.shape), TYPE_NAMES[like.dtype], element, like.stride())

    def tensor(self, shape: Sequence[int], dtype: str, element: Element, order: Sequence[int] | None = None) -> View:
        """A tensor from a definition of its elements. Its strides have the same order as `order`."""
        strides = contiguous(shape) if order is None else dense_strides(shape, order)

        def define(address: Index) -> Expr:
            value = cast(element(unflatten(address, shape, strides)), widened(dtype))
            # Which tensors reach memory depends on their sizes, so a reproducible one is rounded as if all did.
            is_copy = value.op == "load" and value.detail.dtype == dtype
            return expr.rounded(value, dtype) if self.reproducible and not is_copy else value

        return View(self._storage(dtype, math.prod(shape), define), tuple(shape), strides)

    def mapped(self, function: Callable[..., Expr], dtype: str, first: View, *others: View) -> View:
        """A function of the elements of views, which broadcast to the first."""
        views = first, *others
        return self.tensor(first.shape, dtype, lambda at: function(*(each.at(at) for each in views)), first.strides)

    def _storage(self, dtype: str, size: int, define: Callable[[Index], Expr], domain: Domain | None = None) -> Storage:
        if size == 0:
            return Storage(dtype, 0)
        if size > LARGEST or (domain and domain.depth > LARGEST):
            raise Unsupported("it needs more than 2^31 - 1 elements")
        parts = expr.walk([define(domain.result_address if domain else expr.variable(Axis.ROW, size))])
        if any(isinstance(each, Index) and not each.fits() for each in parts):
            raise Unsupported("its index arithmetic needs more than 32 bits")
        loaded = [each.detail for each in parts if each.op == "load"]
        cost = sum(each.op in ("call", "rough", "load") for each in parts) - len(loaded)
        for operand in loaded:
            is_repeated = domain is None and hint(operand.size) * 2 <= hint(size)
            if is_repeated and operand.cost > 2 and operand.reads():
                operand.is_buffer = True
        cost += sum(each.cost + 1 for each in loaded if not each.is_buffer)
        storage = Storage(
            dtype, size, define, domain, False, self.operator, self.node, tuple(dict.fromkeys(loaded)), cost
        )
        # Every element must be checked, whichever are read, and not in a tile kernel.
        has_check = any(each.op in expr.CHECKS for each in parts)
        storage.is_buffer = bool(domain) or has_check or cost > _MOST_COST or len(storage.reads()) > _MOST_READS
        return storage

    def positions(self, index: View, size: int, wraps: bool) -> Positions:
        """The elements of a view, checked as positions along an axis of this size.

        A graph waits for its last check. So where long work comes first, and the indices do not need it, as with a
        loss's labels, they are checked ahead of it: then the host need not wait for that work.
        """
        is_late = self._has_products or any(call.on_device for call in self.calls)
        sources = self._sources(index.storage) if is_late and 0 < hint(index.size) <= _FEW_INDICES else None
        if sources is None:
            return lambda at: expr.checked(index.at(at), size, wraps)
        early = self.mapped(lambda each: expr.checked(each, size, wraps), "i32", index)
        for each in early.storage, *sources:
            each.is_urgent = True
        return lambda at: expr.nearest(early.at(at), size)

    def _sources(self, storage: Storage) -> Collection[Storage] | None:
        """All that a storage is made from, if that is only small elementwise work on the graph's inputs."""
        called = set(leaves([call.result for call in self.calls]))
        found, pending = {storage}, [storage]
        while pending:
            each = pending.pop()
            if each.domain or each in called or hint(each.size) > _FEW_INDICES:
                return None
            pending += (operand for operand in each.operands if operand not in found)
            found.update(each.operands)
        return found

    def in_memory(self, view: View) -> View:
        """Makes sure that the view's elements are computed only once."""
        view.storage.is_buffer = True
        return view

    def gathered(
        self, kind: str, dtype: str, shape: Sequence[int], extents: Sequence[int], term: Term, inner: int | None = None
    ) -> View:
        """A row-major tensor, each of whose elements reduces the terms within `extents`.

        The terms of `inner` neighbouring results are neighbours in memory. With `None`, a thread takes each result.
        """
        results, depth = math.prod(shape), math.prod(extents)
        if self._is_pairwise(kind, dtype) and inner is not None and depth > 0 and results > 0:
            if isinstance(depth, int) and depth <= _SERIAL_DEPTH:
                return self._unrolled_sums(dtype, shape, extents, term)
            if depth > (_PAIRWISE_COLUMN if inner > 1 else WHOLE_ROW):
                return self._sums_of_blocks(dtype, shape, extents, term, inner)
        if depth <= 1 or results == 0:
            zeros = [expr.ZERO] * len(extents)
            return self.tensor(shape, dtype, lambda at: term(at, zeros) if depth else identity(kind, dtype))

        is_short = is_at_most(depth, _SERIAL_DEPTH) and not self._is_pairwise(kind, dtype)
        is_serial, inner = inner is None or kind == "multiply" or is_short, inner or 1
        batch = results // inner if inner > 1 else 1
        if structure(batch * (results // batch)) != structure(results):
            # A quotient of symbolic sizes does not always cancel.
            batch = inner = 1
        is_pairwise = bool(self.reproducible) and inner > 1 and not is_serial and depth <= _PAIRWISE_COLUMN
        domain = Domain(
            "serial" if is_serial else "reduction", batch, results // batch, 1, depth, inner > 1, is_pairwise
        )

        def element(address: Index) -> Expr:
            terms = term(unflatten(address, shape), unflatten(domain.along(Axis.DEPTH), extents))
            return make("reduce", dtype, (cast(terms, dtype),), kind)

        storage = self._storage(dtype, results, element, domain)
        return View(storage, tuple(shape), contiguous(shape))

    def _is_pairwise(self, kind: str, dtype: str) -> bool:
        """Whether a reduction adds neighbours, then neighbouring pairs and so on, however it is scheduled."""
        return bool(self.reproducible) and kind == "add" and dtype in expr.FLOATS

    def _unrolled_sums(self, dtype: str, shape: Sequence[int], extents: Sequence[int], term: Term) -> View:
        def total(at: list[Index]) -> Expr:
            sums = [cast(term(at, unflatten(expr.position(k), extents)), dtype) for k in range(math.prod(extents))]
            while len(sums) > 1:
                sums = [a + b for a, b in zip(sums[::2], sums[1::2], strict=False)] + sums[len(sums) // 2 * 2 :]
            return sums[0] + 0.0

        return self.in_memory(self.tensor(shape, dtype, total))

    def _sums_of_blocks(self, dtype: str, shape: Sequence[int], extents: Sequence[int], term: Term, inner: int) -> View:
        """The blocks' pairwise sums are those that one long pairwise sum would pass through."""
        depth, block = math.prod(extents), _PAIRWISE_COLUMN if inner > 1 else WHOLE_ROW // 2
        outer, blocks = math.prod(shape) // inner, (depth + block - 1) // block

        def of_block(at: list[Index], k: list[Index]) -> Expr:
            step, is_inside = (at[1] * block + k[0]).within(depth)
            return where(is_inside, term(unflatten(at[0] * inner + at[2], shape), unflatten(step, extents)), 0)

        def of_row(at: list[Index], k: list[Index]) -> Expr:
            result = expr.flatten(at, contiguous(shape))
            return parts.at([result // inner, k[0], result % inner])

        parts = self.gathered("add", dtype, (outer, blocks, inner), [block], of_block, inner)
        return self.gathered("add", dtype, shape, [blocks], of_row, inner)

    def ragged(self, kind: str, dtype: str, shape: Sequence[int], most: int, count: Element, term: Term) -> View:
        """Like `gathered` along one axis, but each result has its own `count` of terms, which is at `most` so many.

        A term past the count may be computed, and is then ignored.
        """
        if most == 0:
            return self.tensor(shape, dtype, lambda _: identity(kind, dtype))
        domain = Domain("serial", rows=math.prod(shape), depth=most)

        def element(address: Index) -> Expr:
            at, step = unflatten(address, shape), domain.along(Axis.DEPTH)
            terms = where(step < count(at), cast(term(at, [step]), dtype), identity(kind, dtype))
            return make("reduce", dtype, (terms, cast(count(at), "i32")), kind)

        return View(self._storage(dtype, domain.rows, element, domain), tuple(shape), contiguous(shape))

    def windowed(self, kind: str, dtype: str, extents: Sequence[int], term: Term) -> View:
        """Like `gathered`, with the shape and the strides of the operator's first result."""
        shape, strides = self.shape, self._first.stride()
        order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
        back = [order.index(axis) for axis in range(len(shape))]
        inner = 1 if math.prod(extents) > _SERIAL_WINDOW else None
        stored = [shape[axis] for axis in order]
        total = self.gathered(kind, dtype, stored, extents, lambda at, k: term([at[each] for each in back], k), inner)
        return total.permuted(back)

    def reduced(self, kind: str, view: View, axes: Sequence[int], dtype: str) -> View:
        """A reduction that keeps its axes, with one element each."""
        order = sorted(range(view.rank), key=lambda axis: -view.strides[axis] if view.strides[axis] else -math.inf)
        order = [axis for axis in order if view.shape[axis] != 1]
        # Axes that are apart in memory are reduced one run at a time, from the innermost.
        run: list[int] = []
        for axis in reversed(order):
            if axis in axes:
                run.insert(0, axis)
            elif run:
                break
        if self.reproducible and dtype in expr.FLOATS and kind in ("add", "multiply"):
            # The last axis first, and one at a time, so that neither strides nor padding change the order.
            run = sorted(set(axes) & set(order))[-1:]
        kept = [axis for axis in order if axis not in run]
        inner = math.prod(view.shape[axis] for axis in order[order.index(run[-1]) + 1 :]) if run else 1

        def term(result: list[Index], step: list[Index]) -> Expr:
            indices = dict(zip(kept + run, result + step, strict=True))
            return view.at([indices.get(axis, expr.ZERO) for axis in range(view.rank)])

        sizes = [[view.shape[axis] for axis in each] for each in (kept, run)]
        total = self.gathered(kind, dtype, sizes[0], sizes[1], term, inner)
        strides = dict(zip(kept, total.strides, strict=True))
        shape = tuple(1 if axis in run else size for axis, size in enumerate(view.shape))
        total = View(total.storage, shape, tuple(strides.get(axis, 1) for axis in range(view.rank)))
        return self.reduced(kind, total, axes, dtype) if set(kept) & set(axes) else total

    def scanned(self, dtype: str, rows: int, length: int, term: Callable[[Index, Index], Expr]) -> Storage:
        """The running sums of each row."""
        domain = Domain("reduction", 1, rows, 1, length)
        sums = make("scan", dtype, (cast(term(domain.result_address, domain.along(Axis.DEPTH)), dtype),))
        return self._storage(dtype, rows * length, lambda _: sums, domain)

    def product(
        self, dtype: str, sizes: Sequence[int], left: Callable[..., Expr], right: Callable[..., Expr], inner: int = 1
    ) -> View:
        """For `sizes` of batch, rows, columns and depth, sums `left(batch, row, k) * right(batch, column, k)`.

        `inner` is as in `gathered`, for a product that is too narrow for tiles.
        """
        batch, rows, columns, depth = sizes
        shape = batch, rows, columns
        total = widened(dtype) if dtype in expr.FLOATS else "i32" if dtype == "i8" else "i64"

        def term(at: list[Index], k: list[Index]) -> Expr:
            return cast(left(at[0], at[1], *k), total) * right(at[0], at[2], *k)

        # A reproducible row adds in the same order alone as among others.
        least = 1 if self._is_pairwise("add", total) else 2
        if rows < least or columns < least or depth < 2 or batch == 0 or total == "i64":
            return self.gathered("add", total, shape, [depth], term, inner)
        domain, self._has_products = Domain("matmul", batch, rows, columns, depth), True
        outer, row, column, k = map(domain.along, Axis)
        sums = make("dot", total, (left(outer, row, k), right(outer, column, k)), dtype)
        return View(self._storage(total, domain.results, lambda _: sums, domain), shape, contiguous(shape))

    def mended(self, sums: View, depth: int, term: Callable[[list[Index], Index], Expr]) -> View:
        """The sums, with each that is NaN taken again from its terms, by a thread that is otherwise idle."""
        domain, dtype = Domain("serial", rows=sums.size, depth=depth), widened(sums.dtype)
        self.in_memory(sums)

        def element(address: Index) -> Expr:
            at = unflatten(address, sums.shape)
            is_lost = expr.is_nan(sums.at(at))
            count = where(is_lost, cast(depth, "i32"), 0)
            again = make("reduce", dtype, (term(at, domain.along(Axis.DEPTH)), count), "add")
            return where(is_lost, again, sums.at(at))

        return View(self._storage(dtype, sums.size, element, domain), sums.shape, contiguous(sums.shape))

    def scattered(
        self,
        base: View,
        shape: Sequence[int],
        colliding: Sequence[int],
        update: Callable[[list[Index]], tuple[list[Index], Expr]],
        accumulates: bool,
        kind: str = "add",
    ) -> View:
        """A copy of `base`, changed by an update for each element of `shape`: where it goes, and its value.

        Only updates that differ along the `colliding` axes may go to one element. If it `accumulates`, they are taken
        in as by a reduction of this `kind`.
        """
        dtype = base.dtype
        if accumulates:
            dtype = "i32" if dtype in ("bool", "i8", "u8") else widened(dtype)
        copy = self.mapped(lambda each: each, dtype, base)
        if 0 in shape:
            return copy
        if base.size == 0:
            raise Unsupported("it indexes an empty tensor")
        # With atomics the order differs between runs, which only integers do not feel.
        feels_order = not accumulates or dtype in expr.FLOATS
        has_atomic = kind != "multiply" and (dtype[1:] != "64" or "atomics_64" in self.capabilities)
        serial = list(colliding) if (self.reproducible and feels_order) or (accumulates and not has_atomic) else []
        parallel = [axis for axis in range(len(shape)) if axis not in serial]
        sizes = [[shape[axis] for axis in each] for each in (parallel, serial)]
        domain = Domain("scatter", rows=math.prod(sizes[0]), depth=math.prod(sizes[1]))
        digits = unflatten(domain.result_address, sizes[0]) + unflatten(domain.along(Axis.DEPTH), sizes[1])
        indices = dict(zip(parallel + serial, digits, strict=True))
        target, value = update([indices[axis] for axis in range(len(shape))])
        operands = expr.flatten(target, copy.strides), cast(value, widened(dtype))
        effect = make("scatter", widened(dtype), operands, kind if accumulates else None)
        storage = self._storage(dtype, copy.size, lambda _: effect, domain)
        storage.base = self.in_memory(copy).storage
        return replace(copy, storage=storage)

    def draw_from(self, seed: View, stream: int) -> None:
        """Gives the next operator's draws a seed, and counters that no other stream has."""
        self._seed, self._draws = self.in_memory(seed), stream << 40

    def random(self, distribution: str, dtype: str, shape: Sequence[int]) -> View:
        """Draws from a function of `wg.random`, which differ at each call of the graph."""
        if self._seed is None:
            self._seed = View(Storage("i64", 1), (), ())
            self.calls.append(Call(_draw_seed, (self.device, self.reproducible), {}, self._seed))
        seed, first, strides = self._seed, self._draws, contiguous(shape)
        self._draws += math.prod(shape)

        def element(at: list[Index]) -> Expr:
            counter = cast(expr.flatten(at, strides), "i64") + first
            return expr.call(intrinsic(f"random.{distribution}", 2), dtype, seed.at([]), counter)

        return self.tensor(shape, dtype, element)


def _draw_seed(device: torch.device, reproducible: int) -> torch.Tensor:
    # PyTorch's generators differ between devices, but only a GPU's own advances when a CUDA graph is replayed.
    if reproducible and device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        raise WaveError(
            "a CUDA graph cannot capture random numbers in reproducible mode: each replay would repeat them"
        )
    return torch.randint(2**63 - 1, (), device=device if device.type == "cuda" and not reproducible else "cpu").to(
        device
    )
