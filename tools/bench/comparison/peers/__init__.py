"""What is compared. A peer whose library is not installed is left out."""

from __future__ import annotations

import importlib
from collections.abc import Iterable

from comparison.peers.peer import Peer

# The module, the class and its arguments.
_PEERS: dict[str, tuple[str, str, tuple[bool, ...]]] = {
    "rowjit": ("with_rowjit", "Rowjit", (True,)),
    "rowjit plain": ("with_rowjit", "Rowjit", (False,)),
    "torch": ("with_torch", "Eager", ()),
    "compile": ("with_torch", "Compiled", (False,)),
    "compile dynamic": ("with_torch", "Compiled", (True,)),
    "Triton": ("with_triton", "Triton", ()),
    "cuDNN": ("with_cudnn", "Cudnn", ()),
    "JAX": ("with_jax", "Jax", ()),
    "Liger": ("with_liger", "Liger", ()),
    "QuACK": ("with_quack", "Quack", ()),
    "FlashInfer": ("with_flashinfer", "FlashInfer", ()),
}

NAMES = tuple(_PEERS)


def load_peer(name: str) -> Peer:
    """Raises ImportError if it is not installed."""
    module, kind, arguments = _PEERS[name]
    peer: Peer = getattr(importlib.import_module(f"{__name__}.{module}"), kind)(*arguments)
    return peer


def load_peers(names: Iterable[str]) -> tuple[dict[str, Peer], dict[str, str]]:
    """Those that are installed, and why the others are missing."""
    peers, missing = {}, {}
    for name in names:
        try:
            peers[name] = load_peer(name)
        except ImportError as error:
            missing[name] = str(error)
    return peers, missing
