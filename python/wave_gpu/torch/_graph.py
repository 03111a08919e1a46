"""One traced graph, compiled when it is first called with each set of sizes."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import fake_tensor
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from .. import _native
from .._devices import Device, current_handle
from .._dtypes import BY_NAME
from . import _report
from ._compiler import wrapper
from ._compiler.builder import Builder
from ._compiler.lowering import lower, name_of
from ._compiler.rehearsal import rehearse
from ._compiler.schedule import Step, schedule
from ._compiler.source import Source
from ._compiler.tensors import Call
from ._compiler.threads import print_threads
from ._compiler.tiles import print_tiles
from ._report import Fallback, FallbackError, GraphReport, KernelReport

Program = Callable[[list[Any]], Sequence[Any]]

_MOST_PROGRAMS = 256
_SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool


@dataclass(frozen=True)
class Options:
    reproducible: bool = False
    fallback: bool = True
    fast_math: bool = False


class Graph:
    """What AOTAutograd calls."""

    def __init__(self, module: Any, kind: str, options: Options) -> None:
        self.module, self.kind, self.options = module, kind, options
        self._boxed_call = True
        self.programs: dict[Any, Program] = {}
        values = tree_leaves([node.meta.get("val") for node in module.graph.nodes])
        tensors = [each for each in values if isinstance(each, torch.Tensor)]
        self.device = next((each.device for each in tensors if each.is_cuda), torch.device("cpu"))
        strided = [each for each in tensors if each.layout == torch.strided]
        values += [number for each in strided for number in (*each.shape, *each.stride(), each.storage_offset())]
        self.is_dynamic = any(isinstance(each, _SYMBOLIC) for each in values)

    def __call__(self, arguments: list[Any]) -> Sequence[Any]:
        key = _device(current_handle()).backend if self.device.type == "cpu" else None, self._sizes(arguments)
        if (program := self.programs.get(key)) is None:
            if len(self.programs) >= _MOST_PROGRAMS:
                del self.programs[next(iter(self.programs))]
            program = self.programs[key] = self._compile(arguments)
        return program(arguments)

    def _sizes(self, arguments: list[Any]) -> Any:
        if not self.is_dynamic:
            return None
        return tuple([(each.shape, each.stride()) if isinstance(each, torch.Tensor) else each for each in arguments])

    def _compile(self, arguments: list[Any]) -> Program:
        try:
            fakes = self._fakes(arguments)
        except (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException) as error:
            self._publish([], [Fallback(name_of(error.func), "the whole graph depends on data for a size")], "")
            return lambda arguments: self.module(*arguments)
        is_cuda = self.device.type == "cuda"
        device = _device(_native.Device.open("ptx", self.device.index) if is_cuda else current_handle())
        types = [name for name in BY_NAME if name != "f64" or "f64" in device.capabilities]
        options = self.options
        lowered = lower(self.module, fakes, Builder(self.device, options.reproducible), types)
        steps = schedule(lowered)
        launches: dict[Step, tuple[Source, Any]] = {}
        kernels, fallbacks = [], []
        for step in steps:
            if not isinstance(step, Call):
                if step.domain.is_tiled:
                    source = print_tiles(step, options.reproducible, options.fast_math)
                else:
                    source = print_threads(step, options.fast_math)
                kernel = wrapper.compiled(source.text, source.language, source.fast_math)
                launches[step] = source, kernel
                kernels.append(KernelReport(source.name, tuple(step.operators), source.text, kernel.module))
            elif step.fallback:
                fallbacks.append(Fallback(step.operator, step.fallback))
            elif step.operator:
                kernels.append(KernelReport("operator", (step.operator,)))
        stages = not is_cuda and device.backend != "emulator"
        text, program = wrapper.write(lowered, steps, launches, self.device, stages)
        self._publish(kernels, fallbacks, text)
        if is_cuda:
            rehearse(steps, launches, device)
        elif device.backend == "sycl":
            # Its compiler takes seconds to start.
            device.precompile(*{id(kernel): kernel.module for _, kernel in launches.values()}.values())
        return program

    def _publish(self, kernels: list[KernelReport], fallbacks: list[Fallback], text: str) -> None:
        if fallbacks and not self.options.fallback:
            causes = "; ".join(dict.fromkeys(f"{each.operator} ({each.reason})" for each in fallbacks))
            option = '"reproducible": True' if self.options.reproducible else '"fallback": False'
            raise FallbackError(f"the {self.kind} graph would run {causes} in PyTorch, which {option} forbids")
        _report.recent.append(GraphReport(self.kind, tuple(kernels), tuple(fallbacks), text))

    def _fakes(self, arguments: list[Any]) -> dict[Node, Any]:
        """The value of each node, as a number or as a tensor with no data."""
        if not self.is_dynamic:
            return {node: node.meta.get("val") for node in self.module.graph.nodes}
        mode = fake_tensor.FakeTensorMode(allow_non_fake_inputs=True)
        fakes = [mode.from_tensor(each.detach()) if isinstance(each, torch.Tensor) else each for each in arguments]
        interpreter = torch.fx.Interpreter(self.module, garbage_collect_values=False)
        interpreter.extra_traceback = False
        with mode, torch.no_grad(), enable_python_dispatcher():
            interpreter.run(*fakes)
        return dict(interpreter.env)


_device = functools.lru_cache(maxsize=64)(Device)
