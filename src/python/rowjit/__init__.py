"""Row reductions, compiled to CUDA kernels at run time.

    y = rowjit.softmax(x, axis=-1)
    softcap = rowjit.compile(text)
    y = softcap(x, cap=50.0)

Arrays of PyTorch, CuPy and JAX go in with no copy, and results are of the same type. Arrays in host
memory run on the reference interpreter, which is for checking and not for speed. For autograd, see
rowjit.torch.
"""

from rowjit import _builtins, _core
from rowjit._builtins import *  # noqa: F403
from rowjit._core import Generator
from rowjit._engine import Counters, configure, counters, dump, explain, manual_seed, prepare, tune
from rowjit._op import Op, compile, load
from rowjit._scales import empty_scales

__version__: str = _core.version

__all__ = [
    "Counters",
    "Generator",
    "Op",
    "compile",
    "configure",
    "counters",
    "dump",
    "empty_scales",
    "explain",
    "load",
    "manual_seed",
    "prepare",
    "tune",
]
__all__ += _builtins.__all__
