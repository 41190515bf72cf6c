"""rowjit's ops with autograd, and modules that stand in for PyTorch's.

They work under autocast, in CUDA graphs and in torch.compile.
"""

from rowjit.torch import _version  # noqa: F401  # It refuses an old PyTorch, so it comes first.

# isort: split
from rowjit.torch import _builtins
from rowjit.torch._builtins import *  # noqa: F403
from rowjit.torch._modules import CrossEntropyLoss, LayerNorm, LogSoftmax, RMSNorm, Softmax
from rowjit.torch._op import Op, compile, load

__all__ = [
    "CrossEntropyLoss",
    "LayerNorm",
    "LogSoftmax",
    "Op",
    "RMSNorm",
    "Softmax",
    "compile",
    "load",
]
__all__ += _builtins.__all__
