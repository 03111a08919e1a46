"""Reads a graph of operators, and describes each of its tensors. An operator with no rule becomes a call of PyTorch."""

import operator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Node
from torch.utils._pytree import tree_map_only

from ..._dtypes import BY_NAME
from .._custom import is_wave_operator
from .builder import TYPE_NAMES, Builder
from .refusals import require_acceptance
from .rules import RULES
from .sizes import LARGEST, Real, Size, hint, structure
from .tensors import Call, Opaque, Storage, Unsupported, View, dense_strides, is_dense, leaves, span
from .traced import Traced, Translation

_SHARED_COST = 40
_SHARED_READS = 3
_NUMBERS = int, float, Size, Real
_ADDRESSING = ("as_strided", "as_strided_", "as_strided_copy", "as_strided_scatter")


@dataclass
class Lowered:
    """A graph's inputs and outputs, as views, opaque values and constants."""

    inputs: list[Any]
    constants: list[tuple[Any, Any]]
    """Each value that the graph holds, and what stands for it."""
    calls: list[Call]
    outputs: list[Any]


def lower(module: Any, fakes: dict[Node, Any], translation: Translation, builder: Builder) -> Lowered:
    """`fakes` has each node's value, as PyTorch traced it."""
    return _Lowering(module, fakes, translation, builder).run()


def name_of(target: Any) -> str:
    """An operator's name, as reports give it."""
    if isinstance(target, torch._ops.OpOverload):
        return str(target.overloadpacket)
    return str(getattr(target, "__name__", target))


def addresses_storage(node: Node) -> bool:
    """Whether it is `as_strided` or one of its kin, which count from the start of a tensor's storage."""
    return node.op in ("call_function", "call_method") and name_of(node.target).removeprefix("aten.") in _ADDRESSING


def addresses_an_input(node: Node) -> bool:
    """Whether it counts from the start of an input's storage, or of a copy of all of that."""
    if not addresses_storage(node):
        return False
    made = _viewed_node(node.all_input_nodes[0])
    while made.op != "placeholder" and name_of(made.target).endswith(("_scatter", ".copy")):
        made = _viewed_node(made.all_input_nodes[0])
    return made.op == "placeholder" or not name_of(made.target).startswith(("aten.", "prims."))


def _viewed_node(node: Any) -> Node:
    """The node that made the memory which this one views."""
    while node.op == "call_function" and (_is_view(node) or node.target is operator.getitem):
        node = node.args[0]
    assert isinstance(node, Node)
    return node


def _is_view(node: Node) -> bool:
    target = node.target
    return isinstance(target, torch._ops.OpOverload) and (target.is_view or name_of(target) == "aten._unsafe_view")


def is_draw(target: Any) -> bool:
    return isinstance(target, torch._ops.OpOverload) and torch.Tag.nondeterministic_seeded in target.tags


def seeded(seed: Any, stream: int, draw: Any, *args: Any, **kwargs: Any) -> Any:
    """In a graph, a draw whose numbers follow from a seed and a stream's number. It is called only on fake tensors."""
    return draw(*args, **kwargs)


def _has_effect(node: Node) -> bool:
    return is_draw(node.target) or isinstance(node.target, torch._ops.HigherOrderOperator) or node.is_impure()


class _Lowering:
    def __init__(self, module: Any, fakes: dict[Node, Any], translation: Translation, builder: Builder) -> None:
        self.module, self.translated, self.builder = module, translation.of, builder
        self.fakes = {node: self.translated(fake) for node, fake in fakes.items()}
        self.values: dict[Node, Any] = {}
        self.computed: dict[str, Any] = {}
        self.returned: set[Node] = set()
        self.addressed: set[Node] = set()
        """The nodes whose whole storage may be read, and not only their own elements."""

    def run(self) -> Lowered:
        lowered = Lowered([], [], self.builder.calls, [])
        *nodes, output = self.module.graph.nodes
        self.returned.update(map(_viewed_node, output.all_input_nodes))
        for node in reversed(nodes):
            # What stands for a change in place, such as `slice_scatter`, copies all the storage of its first argument.
            if (addresses_storage(node) or self.needs_its_storage(node)) and node.all_input_nodes:
                self.addressed.add(_viewed_node(node.all_input_nodes[0]))
        for node in nodes:
            if node.op == "placeholder":
                self.values[node] = self.given(self.fakes[node])
                lowered.inputs.append(self.values[node])
            elif node.op == "get_attr":
                held = operator.attrgetter(node.target)(self.module)
                self.values[node] = (
                    self.given(self.translated(held)) if isinstance(held, torch.Tensor) else Opaque("it takes a graph")
                )
                lowered.constants.append((held, self.values[node]))
            else:
                self.values[node] = self.value_of(node)
        lowered.outputs = list(torch.fx.map_arg(output.args[0], self.values.__getitem__))
        _need_memory(lowered.outputs)
        return lowered

    def needs_its_storage(self, node: Node) -> bool:
        """Whether `as_strided` can see a layout that a kernel's result, which has no gaps, would lack."""
        fake = self.fakes.get(node)
        if node not in self.addressed or node.op == "placeholder" or not isinstance(fake, Traced):
            return False
        own_bytes = fake.numel() * fake.dtype.itemsize
        return not (is_dense(fake.shape, fake.strides) and self.translated(fake.storage.nbytes()) == own_bytes)

    def objection(self, fake: Traced) -> str | None:
        """Why kernels cannot take a tensor, if they cannot."""
        if fake.dtype not in TYPE_NAMES:
            return f"the device has no {fake.dtype}"
        if fake.device != self.builder.device and not (fake.device.type == "cpu" and not fake.shape):
            return f"a tensor is on {fake.device}, and the graph on {self.builder.device}"
        if not fake.is_plain:
            return "a tensor is sparse or negated"
        return "a tensor has more than 2^31 - 1 elements" if span(fake.shape, fake.stride()) > LARGEST else None

    def given(self, fake: Any) -> Any:
        """What stands for a value that no kernel makes."""
        if isinstance(fake, list | tuple):
            return [self.given(each) for each in fake]
        if not isinstance(fake, Traced):
            return fake if fake is None or isinstance(fake, _NUMBERS) else Opaque("it takes an object")
        if objection := self.objection(fake):
            return Opaque(objection)
        shape, strides = tuple(fake.shape), tuple(fake.stride())
        storage = Storage(TYPE_NAMES[fake.dtype], span(shape, strides), is_on_host=fake.device != self.builder.device)
        return View(storage, shape, strides)

    def value_of(self, node: Node) -> Any:
        fake = self.fakes.get(node)
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), self.values.__getitem__)
        if node.target is operator.getitem and isinstance(args[0], list | tuple):
            return self.shared(node, args[0][args[1]])
        if isinstance(fake, _NUMBERS) or name_of(node.target) == "aten._assert_tensor_metadata":
            return fake
        if _is_view(node) and isinstance(args[0], View) and not self.is_misplaced(node, args[0]):
            before = self.fakes[node.args[0]]
            if args[0].strides != tuple(before.stride()):
                # PyTorch's tensor has gaps and ours has none, so the view has other strides too.
                shape, strides, rest, named = tree_map_only(
                    Size, int, (before.shape, args[0].strides, args[1:], kwargs)
                )
                dense = torch.empty_strided(shape, strides, dtype=before.dtype, device="meta")
                before, fake = self.translated([dense, node.target(dense, *rest, **named)])
            if (view := self.viewed(args[0], before, fake)) is not None:
                return view
        # Results that the caller gets must not share memory, even if they are equal.
        key = None if _has_effect(node) or node in self.returned else _key((node.target, args, kwargs))
        if key is None or key not in self.computed:
            try:
                value = self.by_rule(node, args, kwargs)
            except Unsupported as reason:
                value = self.by_pytorch(node, args, kwargs, str(reason))
            if key is None:
                return self.shared(node, value)
            self.computed[key] = value
        return self.shared(node, self.computed[key])

    def is_misplaced(self, node: Node, parent: View) -> bool:
        """Whether a view needs the offset of what PyTorch gives, which only running it tells."""
        return addresses_storage(node) and parent.storage.define is None and _viewed_node(node).op != "placeholder"

    def viewed(self, parent: View, before: Traced, after: Any) -> Any:
        """Whatever a view operator does, PyTorch has worked out the strides."""
        if isinstance(after, list | tuple):
            views = [self.viewed(parent, before, each) for each in after]
            return None if None in views else views
        if after.dtype != before.dtype or not after.is_plain or after.numel() > LARGEST:
            return None
        offset = parent.offset + after.offset - before.offset if after.numel() else 0
        if offset < 0 or offset + span(after.shape, after.stride()) > parent.storage.size:
            return None
        return View(parent.storage, tuple(after.shape), tuple(after.stride()), offset)

    def by_rule(self, node: Node, args: Any, kwargs: dict[str, Any]) -> Any:
        target, fake, builder = node.target, self.fakes[node], self.builder
        if target is seeded:
            seed, stream, target, *args = args
            builder.draw_from(seed, stream)
        rule = RULES.get(str(target)) or RULES.get(name_of(target))
        if rule is None or not isinstance(target, torch._ops.OpOverload):
            raise Unsupported("it reads a tensor's storage" if addresses_storage(node) else "WAVE lacks this operator")
        if self.needs_its_storage(node):
            raise Unsupported("as_strided reads its storage")
        for leaf in leaves((args, kwargs)):
            if isinstance(leaf, Opaque):
                raise Unsupported(leaf.reason)
        expected = list(fake) if isinstance(fake, list | tuple) else [fake]
        for each in expected:
            if each is not None and (objection := self.objection(each)):
                raise Unsupported(objection)
        require_acceptance(target, args, kwargs, expected[0])
        builder.operator, builder.node, builder.expected = name_of(target), node.name, fake
        defaults = [kwargs.get(each.name, each.default_value) for each in target._schema.arguments[len(args) :]]
        made = rule(builder, *args, *defaults)
        if not isinstance(fake, list | tuple):
            return self.conformed(made, fake)
        return [view and self.conformed(view, each) for view, each in zip(made, expected, strict=True)]

    def conformed(self, view: View, fake: Traced) -> View:
        """A rule's result with PyTorch's type and strides, which the views that follow rely on, but with no gaps."""
        shape, strides = tuple(fake.shape), tuple(fake.stride())
        strides = strides if is_dense(shape, strides) else dense_strides(shape, strides)
        is_laid_out = view.shape == shape and dense_strides(shape, view.strides) == dense_strides(shape, strides)
        if not is_laid_out or view.dtype != TYPE_NAMES[fake.dtype]:
            view = self.builder.result(view.at, fake)
        view.storage.is_on_host = fake.device != self.builder.device
        return replace(view, strides=strides)

    def by_pytorch(self, node: Node, args: Any, kwargs: dict[str, Any], reason: str) -> Any:
        _need_memory((args, kwargs))
        result = self.given(self.fakes.get(node))
        name = name_of(args[2] if node.target is seeded else node.target)
        if self.builder.reproducible and name.startswith("wave."):
            parameters = (each.name for each in node.target._schema.arguments)
            pairs = zip(parameters, args, strict=False)
            args = [each or self.builder.reproducible if name == "reproducible" else each for name, each in pairs]
        if "auto_functionalized" in name and is_wave_operator(name_of(node.args[0])):
            name = name_of(node.args[0])
        fallback = None if is_wave_operator(name) else reason
        call = Call(node.target, args, dict(kwargs), result, name, fallback, has_effect=_has_effect(node))
        self.builder.calls.append(call)
        return result

    def shared(self, node: Node, value: Any) -> Any:
        """Gives memory to a tensor with several readers, if that costs less than computing it for each."""
        if not isinstance(value, View) or value.storage.is_buffer or _readers(node) < 2:
            return value
        storage = value.storage
        large = [each for each in storage.reads() if hint(each.size) >= hint(storage.size)]
        # The tail of a matrix product is stored anyway, so the rest of it may as well join it.
        is_tail = len(large) > 1 and any(map(_is_product, large)) and _bytes(storage) <= min(map(_bytes, large))
        storage.is_buffer = is_tail or len(large) >= _SHARED_READS or storage.cost > _SHARED_COST
        return value


def _need_memory(value: Any) -> None:
    for leaf in leaves(value):
        if isinstance(leaf, Storage):
            leaf.is_buffer = True


def _readers(node: Node) -> int:
    return sum(_readers(user) if _is_view(user) or user.target is operator.getitem else 1 for user in node.users)


def _is_product(storage: Storage) -> bool:
    return storage.operator in ("aten.mm", "aten.addmm", "aten.bmm", "aten.convolution", "aten.convolution_backward")


def _bytes(storage: Storage) -> int:
    return BY_NAME[storage.dtype].itemsize


def _key(value: Any) -> str:
    """Text that is equal for equal arguments. It tells 0.0 from -0.0, and 1 from True."""
    if isinstance(value, View):
        return f"<{value.storage.serial} {_key((value.shape, value.strides, value.offset))}>"
    if isinstance(value, Size | Real):
        return f"<size {hash(structure(value))}>"
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_key, value))}]"
    return f"<{id(value)}>" if isinstance(value, Opaque) else repr(value)
