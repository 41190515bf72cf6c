"""Finds the tests that each release has left in its folder."""

import importlib
import os
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
FOLDERS = sorted(
    path for path in ROOT.iterdir() if path.is_dir() and not path.name.startswith(("_", "."))
)

# The engine reads it at its first use, so a fixture would be too late.
CACHE = tempfile.TemporaryDirectory()
os.environ["ROWJIT_CACHE_DIR"] = CACHE.name

pytest.register_assert_rewrite(*(folder.name for folder in FOLDERS))


def frozen_tests(*, with_torch):
    """By names that tell the release and the file. Files named *_torch.py need PyTorch."""
    tests = {}
    for folder in FOLDERS:
        for path in sorted(folder.glob("*.py")):
            if path.stem.endswith("_torch") != with_torch:
                continue
            module = importlib.import_module(f"{folder.name}.{path.stem}")
            for name, test in vars(module).items():
                if name.startswith("test_"):
                    tests[f"test_{folder.name}_{path.stem}_{name.removeprefix('test_')}"] = test
    return tests
