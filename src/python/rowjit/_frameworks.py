"""What DLPack leaves to each framework: allocating results, and ordering work.

A framework is imported only once one of its arrays has arrived.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

from rowjit._core import long_dtype_names as LONG_NAMES

_NO_WAIT = -1
_LEGACY_STREAM = 1
_ON_HOST = (1, 3)
_OR_OTHER = "or ask for another dtype if the op leaves a choice"
_NOT_NUMPYS = ("bf16", "f8e4m3", "f8e5m2", "e8m0")


def _capsule(array: Any, stream: int) -> object:
    options = {} if array.__dlpack_device__()[0] in _ON_HOST else {"stream": stream}
    try:
        return array.__dlpack__(max_version=(1, 3), **options)
    except TypeError:
        return array.__dlpack__(**options)
    except BufferError as error:
        raise TypeError(
            f"DLPack cannot describe the array ({error}); copy it into a plain one with astype()"
        ) from None


class Framework:
    """Any other producer. Its stream is not known, so a call waits for its own work."""

    is_synchronous = True

    def __init__(self, module: Any = None) -> None:
        self.module = module

    def check(self, array: Any) -> None:
        """Refuse an array whose memory does not tell all about it."""

    def check_mode(self) -> None:
        """Refuse a call that the framework would record or transform without seeing into it."""

    def export(self, array: Any) -> object:
        self.check(array)
        return _capsule(array, _LEGACY_STREAM if self.is_synchronous else _NO_WAIT)

    def stream(self, device: int) -> int:
        return _LEGACY_STREAM

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        if not hasattr(like, "__array_namespace__"):
            raise TypeError(f"cannot make a result of the type {type(like).__name__}; give out=")
        namespace = like.__array_namespace__()
        own = getattr(namespace, LONG_NAMES[dtype])
        return namespace.empty(shape, dtype=own, device=like.device)

    def workspace(self, like: Any, size: int) -> Any:
        """At least so many bytes, which stay the stream's until its work is done, or None."""
        if type(self) is Framework and not hasattr(like, "__array_namespace__"):
            return None
        return self.empty(like, (-(-size // 4),), "i32")

    def shortcut(self, kind: type) -> tuple[Any, ...] | None:
        """Native functions that stand in for empty(), and then the dtypes that the second takes.

        The first gives the current GPU. The second makes an array there from sizes and strides.
        """
        return None

    def will_overwrite(self, array: Any) -> None:
        pass


class NumPy(Framework):
    def check(self, array: Any) -> None:
        if hasattr(array, "mask"):
            raise TypeError("the mask of a masked array would be lost; fill it first")
        if not array.dtype.isnative:
            raise TypeError(
                "an array is not in this machine's byte order; "
                "convert it with astype(array.dtype.newbyteorder('='))"
            )

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        if dtype in _NOT_NUMPYS:
            raise TypeError(f"NumPy has no {dtype}; pass arrays of PyTorch or JAX, {_OR_OTHER}")
        return self.module.empty(shape, LONG_NAMES[dtype])


class Torch(Framework):
    is_synchronous = False

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.internals = importlib.import_module("rowjit._torch_internals")
        self.may_be_watched = self.internals.may_be_watched

    def check_mode(self) -> None:
        if not self.may_be_watched():
            return
        if self.module.jit.is_tracing() or self.internals.is_making_fx_graph():
            raise TypeError("a trace would not record this call; use rowjit.torch")
        if self.internals.is_transformed():
            raise TypeError("torch.func cannot see into this call; use rowjit.torch")

    def check(self, array: Any) -> None:
        if self.may_be_watched():
            self.check_mode()
            if self.module.autograd.forward_ad.unpack_dual(array).tangent is not None:
                raise ValueError(
                    "a tensor has a tangent, which would be lost; the modules of rowjit.torch "
                    "keep it"
                )
        if array.requires_grad and self.module.is_grad_enabled():
            raise ValueError("a tensor requires a gradient; use rowjit.torch, or detach it")
        if array.is_neg():
            raise ValueError("a tensor is a negated view; call resolve_neg() first")
        if array.storage_offset() and not array.untyped_storage().data_ptr() and array.numel():
            raise ValueError("a tensor is a view of memory that has been freed")

    def export(self, array: Any) -> object:
        self.check(array)
        return self.module.utils.dlpack.to_dlpack(array.detach())

    def stream(self, device: int) -> int:
        return int(self.module.cuda.current_stream(device).cuda_stream)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        if not hasattr(self.module, LONG_NAMES[dtype]):
            raise TypeError(f"this PyTorch has no {LONG_NAMES[dtype]}; upgrade it, {_OR_OTHER}")
        return like.new_empty(shape, dtype=getattr(self.module, LONG_NAMES[dtype]))

    def shortcut(self, kind: type) -> tuple[Any, ...] | None:
        torch = self.module
        functions = self.internals.quick_allocator()
        if functions is None or kind not in (torch.Tensor, torch.nn.Parameter):
            return None
        return *functions, *(getattr(torch, name, None) for name in LONG_NAMES.values())

    def will_overwrite(self, array: Any) -> None:
        if not array.is_inference():
            self.module.autograd.graph.increment_version(array)


class CuPy(Framework):
    is_synchronous = False

    def stream(self, device: int) -> int:
        return int(self.module.cuda.get_current_stream(device).ptr)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        own = LONG_NAMES[dtype]
        if dtype in _NOT_NUMPYS:
            own = getattr(importlib.import_module("ml_dtypes"), own)
        with like.device:
            return self.module.empty(shape, own)


class Jax(Framework):
    def check(self, array: Any) -> None:
        if isinstance(array, self.module.core.Tracer):
            raise TypeError("rowjit cannot run within jax.jit, jax.grad or jax.vmap")
        array.block_until_ready()

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        own = self.module.dtypes.canonicalize_dtype(getattr(self.module.numpy, LONG_NAMES[dtype]))
        (device,) = like.devices()
        # The reshape makes a buffer of its own even for a scalar, which JAX might share.
        return self.module.numpy.empty(shape or [1], own, device=device).reshape(shape)

    def will_overwrite(self, array: Any) -> None:
        raise TypeError("JAX arrays cannot be written to")


_ADAPTERS = {"numpy": NumPy, "torch": Torch, "cupy": CuPy, "jax": Jax}


@functools.cache
def _adapter(package: str | None) -> Framework:
    return _ADAPTERS[package](importlib.import_module(package)) if package else Framework()


def framework_of(array: object, name: str) -> Framework:
    packages = [base.__module__.partition(".")[0] for base in type(array).__mro__]
    if "jaxlib" in packages or "jax" in packages:
        return _adapter("jax")
    if not hasattr(type(array), "__dlpack__"):
        raise TypeError(
            f"'{name}' must be an array that has __dlpack__, and not {type(array).__name__}"
            + ("; under torch.fx use the modules of rowjit.torch" if "torch" in packages else "")
            + ("; give a setting by its name" if isinstance(array, int | float) else "")
        )
    return _adapter(next((package for package in packages if package in _ADAPTERS), None))


def host_model() -> Any:
    """What gives its results their type, for a call that has no array."""
    try:
        return importlib.import_module("numpy").empty(0)
    except ImportError:
        raise TypeError("the result would be a NumPy array; install NumPy, or give like=") from None


def dtype_name(dtype: object) -> str:
    if dtype is float or dtype is int:
        return "f64" if dtype is float else "i64"
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.").removesuffix("_")
