"""What the other files of this folder share."""

import functools
import json
import os
import subprocess
from pathlib import Path

import numpy as np

from rowjit.__main__ import COMMAND

FOLDER = Path(__file__).parent
PROGRAMS = FOLDER / "programs"

# The softmax of its logarithm is an eighth of it.
COUNTS = np.array([[1.0, 2.0, 5.0], [4.0, 3.0, 1.0]])
LOGITS = np.log(COUNTS)

# Words that a later release may want for itself, and some that are functions already.
WORDS = """
    silu cast group and or not top_k softmax log_softmax logsumexp variance gelu gelu_tanh softplus
    clamp detach def fn function return let if else per by part half true false f8e4m3 i8 u8
    sum max min mean exp where take uniform normal gradient column call f32 bool
""".split()  # noqa: SIM905


def near(values, wanted, tolerance=1e-6):
    """An assertion, which also holds the two to the same shape."""
    values, wanted = np.asarray(values, np.float64), np.asarray(wanted, np.float64)
    assert values.shape == wanted.shape
    np.testing.assert_allclose(values, wanted, rtol=tolerance, atol=tolerance)


def has_entries(found, wanted):
    """An assertion that lets a later release add keys, at any depth."""
    for key, value in wanted.items():
        if isinstance(value, dict):
            has_entries(found[key], value)
        else:
            assert found[key] == value, key


@functools.cache
def read_json(name):
    return json.loads((FOLDER / name).read_text())


def try_command(*arguments, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    words = [COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, env=environment)


def command(*arguments, **variables):
    done = try_command(*arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


def command_json(*arguments, **variables):
    return json.loads(command(*arguments, "--json", **variables))


def run_on_files(folder, op, inputs, outputs, *flags, **variables):
    """The outputs of `rowjit run`, by name."""
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
        flags += ("--input", f"{name}={folder / name}.npy")
    for name in outputs:
        flags += ("--output", f"{name}={folder / name}.npy")
    command("run", op, *flags, **variables)
    return {name: np.load(folder / f"{name}.npy") for name in outputs}


@functools.cache
def has_gpu():
    return try_command("target").returncode == 0
