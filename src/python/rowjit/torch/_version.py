"""Which PyTorch this works with, and which build of rowjit this is."""

import hashlib
from pathlib import Path

import torch

import rowjit

OLDEST_PYTORCH = (2, 6)

if tuple(int(part) for part in torch.__version__.split(".")[:2]) < OLDEST_PYTORCH:
    raise ImportError(
        "rowjit.torch needs PyTorch {}.{} or later, ".format(*OLDEST_PYTORCH)
        + f"but this is {torch.__version__}; upgrade it"
    )


def _digest_of_package() -> str:
    digest = hashlib.sha256(rowjit.__version__.encode())
    package = Path(rowjit.__file__).parent
    for path in sorted([*package.rglob("*.py"), *package.glob("*.so")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


# PyTorch caches compiled graphs, backward passes included, by the text of the forward one. With
# this in that text, another build of rowjit misses, even if it has the same version.
BUILD = _digest_of_package()
