"""Chooses how each of PyTorch's operators runs on the device."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp.decompositions import native_batch_norm_decomposition

from .._attention import any_attention
from .._compiler.lowering import name_of
from .._compiler.rules import RULES
from .._custom import Autocast, cast_and_run
from .._decompositions import decompositions
from .._mode import any_linear
from . import composed, copies, interface, memory, module
from .host import collective, through_host, written_by
from .interface import DEVICE_TYPE, Kernel, as_on_the_cpu, has_kernel, operator_named
from .mutations import functional_twin, mutate
from .traces import traced

_METADATA = """as_strided view _reshape_alias unfold view_as_real view_as_complex is_set_to set_.source_Tensor
    set_.source_Storage set_.source_Storage_storage_offset""".split()
_OWN: dict[str, Kernel] = {
    **{name: functools.partial(as_on_the_cpu, operator_named(f"aten::{name}")) for name in _METADATA},
    "empty.memory_format": copies.empty,
    "empty_strided": copies.empty_strided,
    "resize_": copies.resize,
    "set_": lambda x: x.set_(memory.new_storage(0)),
    "copy_": copies.copy,
    "_to_copy": copies.to_copy,
    "_local_scalar_dense": copies.item,
    "fill_.Scalar": copies.fill,
    "fill_.Tensor": copies.fill,
    "zero_": lambda x: copies.fill(x, 0),
    "_efficientzerotensor": lambda shape, **options: torch.zeros(shape, **options),
    "record_stream": lambda *_: None,
    "index.Tensor": composed.index,
    "index_put": composed.index_put,
    "_index_put_impl": composed.index_put,
    # Its schema does not say that it changes the running statistics.
    "native_batch_norm": native_batch_norm_decomposition,
}
"""These take tensors on the host too."""
_COMPOSED: dict[str, Kernel] = {
    "equal": composed.equal,
    "nonzero": composed.nonzero,
    "masked_select": composed.masked_select,
}
_DIFFERENTIATED: dict[str, Kernel] = {
    "aten::linear": any_linear,
    "aten::scaled_dot_product_attention": any_attention,
    "aten::_thnn_fused_lstm_cell": composed.lstm_cell,
    "aten::_thnn_fused_gru_cell": composed.gru_cell,
}
"""Autograd follows the operators that these call."""
_NEED_NO_GRAPH = frozenset(
    """as_strided_scatter clone copy empty empty_like empty_permuted fill full full_like new_empty new_empty_strided
    new_full new_ones new_zeros ones ones_like scalar_tensor unsafe_split unsafe_split_with_sizes zero
    zeros zeros_like""".split()
)
"""PyTorch makes these of allocations, fills and copies, as it does the `foreach` operators of plain ones."""
_REFUSE_OTHER_DEVICES = ("aten::mode.values",)
_TAKE_HOST_TENSORS = "_ctc_loss", "_index_put_impl", "index_put"
_COLLECTIVES = """_allgather_base_ _reduce_scatter_base_ allgather_ allgather_coalesced_
    allgather_into_tensor_coalesced_ allreduce_ allreduce_coalesced_ alltoall_ alltoall_base_ barrier broadcast_ gather_
    reduce_ reduce_scatter_ reduce_scatter_tensor_coalesced_ scatter_""".split()
_AUTOCAST: dict[Autocast, str] = {
    "lower": """addbmm addmm addmv addr baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d.input
        conv_transpose3d.input convolution einsum gru_cell linalg_multi_dot linalg_vecdot linear lstm_cell matmul mm mv
        prelu rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell""",
    torch.float32: """acos asin bilinear binary_cross_entropy binary_cross_entropy_with_logits cdist cosh
        cosine_embedding_loss cosine_similarity cumprod cumsum dist dot erfinv exp expm1 grid_sampler group_norm
        hinge_embedding_loss huber_loss kl_div l1_loss layer_norm linalg_vector_norm log log10 log1p log2
        log_softmax.int logsumexp margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss
        nll_loss2d pdist poisson_nll_loss pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor prod prod.dim_int reciprocal
        renorm rsqrt sinh smooth_l1_loss soft_margin_loss softmax.int softplus sum sum.dim_IntList tan
        triplet_margin_loss""",
}


@functools.cache
def _compiled_names() -> frozenset[str]:
    names = {name.split(".")[1] for name in (*RULES, *map(str, decompositions())) if name.startswith("aten.")}
    copies_of_views = {name for name in names if name.endswith("_copy")} - {"index_copy", "narrow_copy"}
    return frozenset(name for name in names - _NEED_NO_GRAPH - copies_of_views if not name.startswith("_foreach"))


def _is_ours(name: str) -> bool:
    """Any other operator has a definition of PyTorch's, which calls these."""
    packet = name.removeprefix("aten::").partition(".")[0]
    if not name.startswith("aten::") or has_kernel(name, "CompositeImplicitAutograd"):
        return False
    if has_kernel(name, "CPU") or name in _REFUSE_OTHER_DEVICES:
        return not packet.startswith("_foreach")
    return packet.removesuffix("_") in _compiled_names() and not operator_named(name).is_view


def _on_device(operator: Any) -> Kernel | None:
    """How an operator runs without the host, if it can."""
    name, packet = operator.name().removeprefix("aten::"), operator.overloadpacket.__name__
    if operator.namespace != "aten":
        return None
    if own := _OWN.get(name) or _COMPOSED.get(name):
        return own
    if not operator._schema.is_mutable:
        if "upsample" in packet and (forward := packet.removesuffix("_backward")) in _compiled_names() - {packet}:
            definition = functools.partial(composed.upsampling_gradient, operator_named(f"aten::{forward}"))
            return traced(operator, definition)
        return traced(operator) if packet in _compiled_names() else None
    twin = functional_twin(operator)
    run_twin = twin and not packet.startswith("native_batch_norm") and _on_device(twin)
    return functools.partial(mutate, operator, run_twin) if run_twin else None


@functools.cache
def _kernel_of(operator: Any) -> Kernel:
    kernel = _on_device(operator) or functools.partial(through_host, operator, "WAVE lacks this operator")
    if operator.namespace != "aten" or operator.name().removeprefix("aten::") in _OWN:
        return kernel
    parameters = [] if interface.takes_numbers_as_tensors(operator) else operator._schema.arguments
    wanted = [at for at, each in enumerate(parameters) if isinstance(each.type, torch.TensorType)]
    may_mix = operator.overloadpacket.__name__.startswith(_TAKE_HOST_TENSORS)

    def checked(*args: Any, **kwargs: Any) -> Any:
        if not may_mix:
            _require_one_device(operator, args, kwargs)
        if any(isinstance(args[at], int | float | complex) for at in wanted if at < len(args)):
            args = _with_tensors(args, wanted)
        return kernel(*args, **kwargs)

    return checked


def _require_one_device(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """A single number on the CPU may be read, as on any GPU."""
    for value in (*args, *kwargs.values()):
        for each in value if isinstance(value, list) else (value,):
            if isinstance(each, Tensor) and not memory.is_on_device(each):
                if each.dim() or not each.is_cpu or any(each is other for other in written_by(operator, args, kwargs)):
                    raise RuntimeError(
                        f"Expected all tensors to be on the same device, but {name_of(operator)} got {DEVICE_TYPE}:0 "
                        f"and {each.device}"
                    )


def _with_tensors(args: tuple[Any, ...], wanted: list[int]) -> tuple[Any, ...]:
    """A number that PyTorch had wrapped in a tensor comes unwrapped, and most operators would not take it back."""
    like = next(each for each in args if isinstance(each, Tensor))
    return tuple(
        torch.tensor(each, dtype=torch.result_type(like, each), device="cpu")
        if at in wanted and isinstance(each, int | float | complex)
        else each
        for at, each in enumerate(args)
    )


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _run(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Dynamo would otherwise compile our own functions, between the graphs of a compiled one."""
    kernel = _kernel_of(operator_named(operator) if isinstance(operator, str) else operator)
    return memory.with_their_errors(kernel, *args, **kwargs)


def _untraced(function: Callable[..., Any]) -> Kernel:
    untraced: Kernel = torch.compiler.disable(functools.partial(memory.with_their_errors, function))
    return untraced


def register() -> None:
    interface.install(module, memory.new_storage)
    names = {*filter(_is_ours, interface.operator_names()), *(f"aten::{name}" for name in _OWN)}
    interface.implement(interface.BACKEND, {name: functools.partial(_run, name) for name in names})
    interface.implement_the_rest(interface.BACKEND, _run)
    for key in interface.BACKEND, interface.AUTOGRAD:
        interface.implement(key, {name: _untraced(each) for name, each in _DIFFERENTIATED.items()})
    interface.implement_the_rest(interface.AUTOCAST, torch.library.fallthrough_kernel)
    for dtype, listed in _AUTOCAST.items():
        operators = {name: operator_named(name) for name in (f"aten::{each}" for each in listed.split())}
        casts = {name: functools.partial(cast_and_run, each, dtype, DEVICE_TYPE) for name, each in operators.items()}
        interface.implement(interface.AUTOCAST, {name: _untraced(each) for name, each in casts.items()})
    if torch.distributed.is_available():
        torch.distributed.Backend.default_device_backend_map[DEVICE_TYPE] = "gloo"
        operators = {name: operator_named(name) for name in (f"c10d::{each}" for each in _COLLECTIVES)}
        interface.implement(interface.BACKEND, {name: _untraced(collective(each)) for name, each in operators.items()})
