"""One traced graph, compiled when it is first called."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import fake_tensor
from torch.fx import Node
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from .._autotune import autotuned, hastily
from .._devices import Device, current_handle
from .._interop import gpu_of
from . import _report
from ._compiler import wrapper
from ._compiler.builder import Builder
from ._compiler.lowering import addresses_an_input, lower, name_of
from ._compiler.plan import Launch
from ._compiler.rehearsal import rehearse
from ._compiler.schedule import Step, schedule
from ._compiler.sizes import Guards
from ._compiler.tensors import Call
from ._compiler.threads import build_threads
from ._compiler.tiles import build_tiles
from ._compiler.traced import SYMBOLIC, Translation, numbers_of, origins_of
from ._device.memory import DEVICE_TYPE, beside
from ._report import Fallback, FallbackError, GraphReport, KernelReport

Program = Callable[[list[Any]], Any]

_MOST_GENERAL = 16
"""Of the programs that serve many sizes, which a call tries in turn."""
_MOST_EXACT = 256
_MOST_MET = 1024


@dataclass(frozen=True)
class Options:
    reproducible: int = 0
    fallback: bool = True
    fast_math: bool = False


class Graph:
    """What AOTAutograd calls."""

    def __init__(self, module: Any, kind: str, options: Options, is_tuned: bool = False) -> None:
        self.module, self.kind, self.options, self.is_tuned = module, kind, options, is_tuned
        self._boxed_call = True
        self.general: list[tuple[str | None, Program]] = []
        self.exact: dict[Any, Program] = {}
        values = tree_leaves([node.meta.get("val") for node in module.graph.nodes])
        tensors = [each for each in values if isinstance(each, torch.Tensor)]
        places = (each.device for each in tensors if each.device.type in ("cuda", DEVICE_TYPE))
        self.device = next(places, torch.device("cpu"))
        self.is_cuda, self.is_resident = self.device.type == "cuda", self.device.type == DEVICE_TYPE
        self.is_sized_by_data = any(map(_is_sized_by_data, module.graph.nodes))
        self.checker: Device | None = None
        """The device, once a kernel that may fail has been compiled for it."""
        self.reads_offsets = any(map(addresses_an_input, module.graph.nodes))
        is_symbolic = any(isinstance(number, SYMBOLIC) for each in values for number in numbers_of(each).values())
        self.is_dynamic = self.reads_offsets or is_symbolic
        is_general = is_symbolic and not self.reads_offsets
        self.origins = origins_of(module.graph.nodes) if is_general else None
        # No guard covers what a forward graph saved, and a fallback there may have given another shape than was traced.
        inputs = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        self.unguarded = _forms(inputs) if kind == "backward" and not self.is_dynamic else None
        self.size_positions = [at for at, each in enumerate(inputs) if is_general and isinstance(each, torch.SymInt)]
        self.met: set[tuple[int, ...]] = set()

    def __call__(self, arguments: list[Any]) -> Any:
        if not self.options.reproducible:
            if self.is_tuned:
                return autotuned(self._run, arguments)
            return hastily(self._run, arguments) if self._are_new(arguments) else self._run(arguments)
        # The watch for eager operators is for what lies outside graphs.
        with _disable_current_modes():
            return self._run(arguments)

    def await_checks(self) -> None:
        """Raises the failure of a replay, in which the graph's own waits took no part."""
        if self.checker and (event := wrapper.mark(self.checker)):
            event.synchronize()

    def _are_new(self, arguments: list[Any]) -> bool:
        """Whether the sizes vary, and have not had these values lately."""
        sizes = tuple([arguments[at] for at in self.size_positions])
        if not sizes or sizes in self.met:
            return False
        if len(self.met) == _MOST_MET:
            self.met.clear()
        self.met.add(sizes)
        return True

    def _run(self, arguments: list[Any]) -> Any:
        return beside(arguments, self._run_here, arguments) if self.is_resident else self._run_here(arguments)

    def _run_here(self, arguments: list[Any]) -> Any:
        backend = None if self.is_cuda else _device(current_handle()).backend
        for own, general in self.general:
            if own == backend and (results := general(arguments)) is not None:
                return results
        key = backend, self._sizes(arguments)
        if (program := self.exact.get(key)) is None:
            if program := self._compile_general(arguments):
                self.general.append((backend, program))
            else:
                if len(self.exact) >= _MOST_EXACT:
                    del self.exact[next(iter(self.exact))]
                program = self.exact[key] = self._compile_exact(arguments, is_as_traced=key[1] is None)
        return program(arguments)

    def _sizes(self, arguments: list[Any]) -> Any:
        """What the program depends on, or `None` if the trace says it all."""
        if not self.is_dynamic and (self.unguarded is None or self.unguarded == _forms(arguments)):
            return None
        return tuple(
            [
                (each.shape, each.dtype, each.stride(), self.reads_offsets and each.storage_offset())
                if isinstance(each, torch.Tensor)
                else each
                for each in arguments
            ]
        )

    def _compile_general(self, arguments: list[Any]) -> Program | None:
        """The program for all sizes that pass the same guards as these, if the trace describes them."""
        nodes = self.module.graph.nodes
        if self.origins is None or len(self.general) == _MOST_GENERAL or self.is_sized_by_data:
            return None
        with (guards := Guards()).recording():
            translation = Translation(guards, self.origins, arguments)
            if not translation.matches([node.meta.get("val") for node in nodes if node.op == "placeholder"]):
                return None
            assumptions = wrapper.Assumptions(translation.origins, guards, self.kind == "backward")
            return self._compile({node: node.meta.get("val") for node in nodes}, translation, assumptions)

    def _compile_exact(self, arguments: list[Any], is_as_traced: bool) -> Program:
        nodes = self.module.graph.nodes
        if sized := next(filter(_is_sized_by_data, nodes), None):
            return self._in_pytorch(sized.target)
        try:
            fakes = {node: node.meta.get("val") for node in nodes} if is_as_traced else self._fakes(arguments)
        except (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException) as error:
            return self._in_pytorch(error.func)
        return self._compile(fakes, Translation(Guards(), {}, arguments), wrapper.Assumptions({}, Guards(), False))

    def _compile(self, fakes: dict[Node, Any], translation: Translation, assumptions: wrapper.Assumptions) -> Program:
        device = _device(gpu_of("torch", self.device.index) if self.is_cuda else current_handle())
        options = self.options
        lowered = lower(
            self.module, fakes, translation, Builder(self.device, options.reproducible, device.capabilities)
        )
        steps = schedule(lowered, bool(options.reproducible))
        launches: dict[Step, Launch] = {}
        kernels, fallbacks = [], []
        for step in steps:
            if not isinstance(step, Call):
                if step.domain.is_tiled:
                    launches[step] = build_tiles(step, bool(options.reproducible), options.fast_math)
                else:
                    launches[step] = build_threads(step, options.fast_math)
                kernel = launches[step].kernel
                kernels.append(KernelReport(kernel.name, tuple(step.operators), kernel.module))
            elif step.fallback:
                fallbacks.append(Fallback(step.operator, step.fallback))
                step.function = self._in_place_of(step)
            elif step.operator:
                kernels.append(KernelReport("operator", (step.operator,)))
        text, program = wrapper.write(lowered, steps, launches, self.device, device, assumptions)
        self._publish(kernels, fallbacks, text)
        if any(each.may_fail for each in launches.values()):
            self.checker = device
        if self.is_cuda:
            rehearse(steps, launches, device)
        elif device.backend == "sycl":
            # Its compiler takes seconds to start.
            device.precompile(*dict.fromkeys(each.kernel.module for each in launches.values()))
        return program

    def _in_place_of(self, call: Call) -> Callable[..., Any]:
        """What runs a fallback."""
        return call.function

    def _in_pytorch(self, cause: Any) -> Program:
        self._publish([], [Fallback(name_of(cause), "the whole graph depends on data for a size")], "")
        return lambda arguments: self.module(*arguments)

    def _publish(self, kernels: list[KernelReport], fallbacks: list[Fallback], text: str) -> None:
        if fallbacks and not self.options.fallback:
            causes = "; ".join(dict.fromkeys(f"{each.operator} ({each.reason})" for each in fallbacks))
            option = '"reproducible": True' if self.options.reproducible else '"fallback": False'
            raise FallbackError(f"the {self.kind} graph would run {causes} in PyTorch, which {option} forbids")
        _report.recent.append(GraphReport(self.kind, tuple(kernels), tuple(fallbacks), text))

    def _fakes(self, arguments: list[Any]) -> dict[Node, Any]:
        """The value of each node, as a number or as a tensor with no data."""
        mode = fake_tensor.FakeTensorMode(allow_non_fake_inputs=True)
        fakes = [mode.from_tensor(each.detach()) if isinstance(each, torch.Tensor) else each for each in arguments]
        interpreter = torch.fx.Interpreter(self.module, garbage_collect_values=False)
        interpreter.extra_traceback = False
        with mode, torch.no_grad(), enable_python_dispatcher():
            interpreter.run(*fakes)
        return dict(interpreter.env)


def _is_sized_by_data(node: Node) -> bool:
    """Whether a result's size depends on data. PyTorch may have traced that by running the operator on zeros."""
    # Indexing has the tag for the sake of masks, whose sizes are traced as symbols. `_unique` lacks it.
    if name_of(node.target) == "aten.index" or node.kwargs.get("output_size") is not None:
        return False
    return torch.Tag.dynamic_output_shape in getattr(node.target, "tags", ()) or name_of(node.target) == "aten._unique"


def _forms(values: list[Any]) -> list[Any]:
    return [(each.shape, each.dtype) if isinstance(each, torch.Tensor) else None for each in values]


_device = functools.lru_cache(maxsize=64)(Device)
