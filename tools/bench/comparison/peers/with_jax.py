"""XLA, which compiles for each exact shape. Its arithmetic is in f32, as everyone else's is."""

from __future__ import annotations

import functools
import os
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import torch
from jax import numpy as jnp

from comparison.cases import Case
from comparison.inputs import EPS, PROBABILITY, READ_NOTHING
from comparison.peers.peer import Call, Peer
from comparison.timing import LARGE_BYTES

Array = Any


def _causal_softmax(x: Array) -> Array:
    return jax.nn.softmax(jnp.where(jnp.tri(x.shape[-1], dtype=bool), x, -jnp.inf))


def _rms_norm(x: Array, weight: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + EPS) * weight


def _norm_backward(dy: Array, normalized: Array, weight: Array, rstd: Array, center: bool) -> Array:
    scaled = dy * weight
    dx = scaled - normalized * jnp.mean(scaled * normalized, -1, keepdims=True)
    if center:
        dx -= jnp.mean(scaled, -1, keepdims=True)
    return dx * rstd[:, None], jnp.sum(dy * normalized, 0)


def _picked(x: Array, index: Array) -> Array:
    return jnp.take_along_axis(x, index[:, None], -1)[:, 0]


def _cross_entropy(x: Array, target: Array) -> Array:
    return jax.nn.logsumexp(x, -1) - _picked(x, target)


def _token_logprobs(x: Array, index: Array) -> tuple[Array, Array]:
    logprobs = jax.nn.log_softmax(x)
    return -_cross_entropy(x, index), -jnp.sum(jnp.exp(logprobs) * logprobs, -1)


def _dropout(key: Array, x: Array) -> Array:
    return jnp.where(jax.random.bernoulli(key, PROBABILITY, x.shape), 0, x / (1 - PROBABILITY))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "softmax": jax.nn.softmax,
    "log_softmax": jax.nn.log_softmax,
    "logsumexp": lambda x: jax.nn.logsumexp(x, -1),
    "causal_softmax": _causal_softmax,
    "softmax_backward": lambda dy, y: y * (dy - jnp.sum(dy * y, -1, keepdims=True)),
    "cumsum": lambda x: jnp.cumsum(x, -1),
    "cumprod": lambda x: jnp.cumprod(x, -1),
    "arange": lambda like: jax.lax.iota(like.dtype, len(like)),
    "layer_norm": lambda x, weight, bias: jax.nn.standardize(x, epsilon=EPS) * weight + bias,
    "rms_norm": _rms_norm,
    "rms_norm_residual": lambda x, weight, other: (_rms_norm(x + other, weight), x + other),
    "layer_norm_backward": lambda dy, x, weight, mean, rstd: (
        *_norm_backward(dy, (x - mean[:, None]) * rstd[:, None], weight, rstd, True),
        jnp.sum(dy, 0),
    ),
    "rms_norm_backward": lambda dy, x, weight, rstd: _norm_backward(
        dy, x * rstd[:, None], weight, rstd, False
    ),
    "cross_entropy": _cross_entropy,
    "cross_entropy_dx": jax.value_and_grad(lambda x, target: jnp.mean(_cross_entropy(x, target))),
    "token_logprobs": _token_logprobs,
}

# These take a key first.
RANDOM_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "dropout": _dropout,
    "softmax_dropout": lambda key, x: _dropout(key, jax.nn.softmax(x)),
    "uniform": lambda key, like: jax.random.uniform(key, like.shape, like.dtype),
    "normal": lambda key, like: jax.random.normal(key, like.shape),
    "bernoulli": lambda key, like: jax.random.bernoulli(key, PROBABILITY, like.shape),
    "random_bits": lambda key, like: jax.random.bits(key, like.shape),
}


class Jax(Peer):
    version = jax.__version__
    functions = FUNCTIONS | RANDOM_FUNCTIONS

    def __init__(self) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if torch.cuda.is_available() and jax.default_backend() != "gpu":
            raise ImportError("JAX has no GPU")

    compiles = False

    def takes(self, case: Case, bytes_moved: int) -> bool:
        """Its work cannot be captured in a graph, and only a long call hides its dispatch."""
        return super().takes(case, bytes_moved) and bytes_moved > LARGE_BYTES

    def bind(self, case: Case, inputs: Sequence[torch.Tensor]) -> Call:
        arrays = [
            jnp.from_dlpack(each if each.is_floating_point() else each.int()) for each in inputs
        ]
        dtype = arrays[0].dtype
        computed = dtype if case.op in READ_NOTHING else jnp.float32

        def function(key: Array, *given: Array) -> list[Array]:
            wide = [each.astype(computed) if each.dtype == dtype else each for each in given]
            keys = [key] if case.op in RANDOM_FUNCTIONS else []
            results = jax.tree.leaves(self.functions[case.op](*keys, *wide, **case.settings))
            return [each if each.dtype == jnp.uint32 else each.astype(dtype) for each in results]

        return functools.partial(jax.jit(function), jax.random.key(1), *arrays)

    def outputs(self, call: Call) -> tuple[torch.Tensor, ...]:
        return tuple(torch.from_dlpack(array) for array in jax.block_until_ready(call()))

    def seconds(self, call: Call, bytes_moved: int) -> float:
        """By the host's clock: what ten more calls add, so that the wait at the end cancels."""

        def batch_seconds(calls: int) -> float:
            start = time.perf_counter()
            for _ in range(calls - 1):
                call()
            jax.block_until_ready(call())
            return time.perf_counter() - start

        return statistics.median(batch_seconds(12) - batch_seconds(2) for _ in range(7)) / 10
