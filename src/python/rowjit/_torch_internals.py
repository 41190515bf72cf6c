"""All that rowjit asks of PyTorch through interfaces that are private or experimental.

torch.compile traces some of these functions. Each has a test in test_torch_internals.py.
"""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.nn.modules import module as all_modules
from torch.utils import _pytree

_TRACED_TENSORS = (FakeTensor, FunctionalTensor)

is_transformed = torch._C._are_functorch_transforms_active
count_dispatch_modes = torch._C._len_torch_dispatch_stack
_count_function_modes = torch._C._len_torch_function_stack
_is_jit_tracing = torch._C._is_tracing
make_wrapper = torch.Tensor._make_wrapper_subclass
without_subclasses = torch._C.DisableTorchFunctionSubclass
map_only = _pytree.tree_map_only


def is_forward_mode() -> bool:
    return bool(forward_ad._current_level >= 0)


def may_be_watched() -> bool:
    """False in plain eager mode, where no tracer or transform is at work. It is quick."""
    return bool(
        count_dispatch_modes()
        or _count_function_modes()
        or _is_jit_tracing()
        or is_transformed()
        or forward_ad._current_level >= 0
    )


def is_making_fx_graph() -> bool:
    tracing = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return tracing is not None and tracing.get_proxy_mode() is not None


def is_traced_tensor(tensor: Any) -> bool:
    """Whether it is what torch.export has in place of a plain tensor."""
    return isinstance(tensor, _TRACED_TENSORS)


def is_symbolic(number: float) -> bool:
    """Whether torch.compile has seen this number change, and would rather not trace it again."""
    is_positive = number > 0
    return is_positive is not True and is_positive is not False


def recomputes_random_numbers() -> bool:
    """To keep within a memory budget, torch.compile may run any op again in the backward pass."""
    is_limited: bool = torch._functorch.config.activation_memory_budget < 1
    return is_limited


def is_zero_tensor(tensor: Any) -> bool:
    """Whether it is a gradient of zeros that has no memory."""
    return bool(tensor._is_zerotensor())


def version_of(tensor: Any) -> int:
    """It grows when the tensor is changed in place."""
    with torch._C.DisableTorchFunction():
        return 0 if tensor.is_inference() else int(tensor._version)


def has_hooks(module: Any) -> bool:
    """Its own, or those for all modules."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or all_modules._global_forward_hooks
        or all_modules._global_forward_pre_hooks
        or all_modules._global_backward_hooks
        or all_modules._global_backward_pre_hooks
    )


def lends_its_parameters(module: Any) -> bool:
    """FSDP frees their memory when a pass is over."""
    return bool(getattr(module, "_is_fsdp_managed_module", False))


def hooks_of(tensor: Any) -> dict[int, Any]:
    """Those of register_hook(). A hook that is removed leaves this very dict."""
    with without_subclasses():
        hooks: dict[int, Any] = tensor._backward_hooks or {}
    return hooks


def own_tensors(module: Any) -> dict[str, Any]:
    """Its parameters and buffers, without those of its children. It is quick."""
    return _without_nones(module._parameters | module._buffers)


def children(module: Any) -> dict[str, Any]:
    """Those that it has under several names are there under each. It is quick."""
    return _without_nones(dict(module._modules))


def _without_nones(named: dict[str, Any]) -> dict[str, Any]:
    for each in named.values():
        if each is None:
            return {name: each for name, each in named.items() if each is not None}
    return named


def saved_tensor_hooks() -> Any:
    """The innermost, such as those of a checkpoint. PyTorch 2.6 and 2.7 do not tell."""
    top = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)
    return top and top(True)


def autocasts_rms_norm() -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key("aten::rms_norm", "AutocastCUDA"))


def quick_allocator() -> tuple[Any, Any] | None:
    """Functions that give the current GPU, and a tensor there from sizes, strides and a dtype.

    torch.compile's own code allocates with them. It takes half the time of torch.empty.
    """
    try:
        return torch._C._cuda_getDevice, torch._C._dynamo.guards._empty_strided_cuda
    except AttributeError:
        return None
