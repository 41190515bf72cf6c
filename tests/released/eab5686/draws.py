"""What given seeds draw. draws.json has the values, or for many of them some and a digest.

A GPU works out sample's weights in f32, and the interpreter in f64. No draw or filter here lies
within 5e-6 of the edge of a token, so both must give these very tokens.
"""

import hashlib
from typing import NamedTuple

import numpy as np
import pytest

import rowjit

from .common import PROGRAMS, read_json, run_on_files

FLOATS = ("f16", "bf16", "f32", "f64")
SHAPE = (3, 7, 53)
SMALL_STATE = {"seed": 42, "offset": 251}
# A key of two words, and a counter that carries into its second word.
WIDE_STATE = {"seed": 0xFEDCBA9876543210, "offset": 2**32 - 3}

# Twice the documented bound, as the stored values may be off by it too, or a step of 16 bits.
NORMAL_TOLERANCES = {"f16": 2**-10, "bf16": 2**-7, "f32": 32 * 2**-24, "f64": 32 * 2**-52}


class Draw(NamedTuple):
    op: str
    dtype: str
    settings: dict
    inputs: dict  # The real ones are converted to the dtype, which holds them exactly.
    outputs: dict  # How each is compared: "exact", "mask", "normal" or "tokens".
    backward: bool = False


def ramp(shape):
    """From 1/64 to below 1."""
    return ((np.arange(np.prod(shape)) * 37 % 63 + 1) / 64).reshape(shape)


def logits(rows, width):
    """Sixteenths from -16 to 0, with ties, and few near the top."""
    row, col = np.ogrid[:rows, :width]
    scattered = (col * col * 31 + col * 7919 + row * 104729) % (65521 if width > 100 else 1021)
    return -np.floor(np.sqrt(scattered)) / 16


def elementwise_draws(dtype):
    x, exact, mask = {"x": ramp(SHAPE)}, {"y": "exact"}, {"y": "mask"}
    yield "uniform", Draw("uniform", dtype, SMALL_STATE, {}, exact)
    yield "uniform_range", Draw("uniform", dtype, {"low": -3, "high": 5, **WIDE_STATE}, {}, exact)
    yield "normal", Draw("normal", dtype, SMALL_STATE, {}, {"y": "normal"})
    scaled = {"mean": 0.25, "std": 0.5, **WIDE_STATE}
    yield "normal_scaled", Draw("normal", dtype, scaled, {}, {"y": "normal"})
    yield "bernoulli", Draw("bernoulli", dtype, {"p": 0.3, **SMALL_STATE}, {}, exact)
    yield "bernoulli_input", Draw("bernoulli", dtype, WIDE_STATE, {"p": ramp(SHAPE)}, exact)
    yield "dropout", Draw("dropout", dtype, {"p": 0.75, **WIDE_STATE}, x, exact)
    seldom = {"p": 0.1, **SMALL_STATE}
    yield "dropout_mask", Draw("dropout", dtype, seldom, x, mask)
    yield "dropout_backward", Draw("dropout", dtype, seldom, {"dy": x["x"]}, {"dx": "mask"}, True)
    yield "softmax_dropout", Draw("softmax_dropout", dtype, seldom, x, mask)
    outputs = dict.fromkeys(["first", "word", "kept", "last_word"], "exact") | {"noise": "normal"}
    yield "program", Draw("draws.rj", dtype, SMALL_STATE, x, outputs)
    outputs = dict.fromkeys(["word", "fraction", "die", "pick", "shared"], "exact")
    yield "philox", Draw("philox.rj", dtype, WIDE_STATE, x, outputs | {"noise": "normal"})
    seeds = {"seed": np.arange(21).reshape(3, 7) * 1000003 - 5}
    yield "row_seeds", Draw("row_seeds.rj", dtype, {"offset": 9}, x | seeds, {"kept": "exact"})


def sample_draws(dtype, width, seed):
    row_settings = {
        "temperature": np.array([1, 0.5, 0, 1.25]),
        "top_k": np.array([0, 50, 3, 5], np.int32),
        "top_p": np.array([0.875, 1, 0.5, 0.75]),
        "min_p": np.array([0, 0.0625, 0, 0.25]),
    }
    row_states = {"seed": np.array([1, -2, 2**40, 1]) * seed, "offset": np.array([0, 7, 2**33, 1])}
    rows = 4 if width > 1000 else 16
    for name, settings, by_row in [
        ("plain", {"offset": 0}, {}),
        ("top_k", {"top_k": 5 if width < 100 else 40, "offset": 10}, {}),
        ("top_p", {"top_p": 0.9, "offset": 20}, {}),
        ("min_p", {"min_p": 0.3, "offset": 30}, {}),
        ("all", {"temperature": 0.7, "top_k": 200, "top_p": 0.8, "min_p": 0.02, "offset": 40}, {}),
        ("row_settings", {"offset": 50}, row_settings),
        ("row_states", {}, row_states),
    ]:
        settings |= {} if "seed" in by_row else {"seed": seed}
        inputs = {key: np.resize(each, rows) for key, each in by_row.items()}
        inputs["x"] = logits(rows, width)
        yield f"sample_{name}_{width}", Draw("sample", dtype, settings, inputs, {"index": "tokens"})


def all_draws():
    yield "bits", Draw("random_bits", "u32", SMALL_STATE, {}, {"y": "exact"})
    yield "bits_wide", Draw("random_bits", "u32", WIDE_STATE, {}, {"y": "exact"})
    for dtype in ("bool", "i32", "i64"):
        yield "bernoulli", Draw("bernoulli", dtype, {"p": 0.3, **SMALL_STATE}, {}, {"y": "exact"})
    for dtype in FLOATS:
        yield from elementwise_draws(dtype)
        yield from sample_draws(dtype, 1000, seed=1)
    for dtype in ("bf16", "f32"):
        yield from sample_draws(dtype, 50257, seed=4)
    yield from sample_draws("f32", 11, seed=1)


DRAWS = {f"{name}-{draw.dtype}": draw for name, draw in all_draws()}


def op_of(draw):
    op = rowjit.load(PROGRAMS / draw.op) if draw.op.endswith(".rj") else getattr(rowjit, draw.op)
    return op.backward() if draw.backward else op


def drawn_by_numpy(draw):
    real = {"f16": np.float16, "f32": np.float32}.get(draw.dtype, np.float64)
    arrays = {
        name: array.astype(real) if array.dtype.kind == "f" else array
        for name, array in draw.inputs.items()
    }
    arguments = arrays or {"shape": SHAPE, "dtype": draw.dtype}
    return op_of(draw)(**arguments, **draw.settings, outputs=list(draw.outputs))


def drawn_by_the_command(draw, folder):
    """NumPy has no bf16."""
    flags = ["--device", "cpu", "--dtype", draw.dtype]
    flags += ["--backward"] if draw.backward else []
    flags += [] if draw.inputs else ["--shape", ",".join(map(str, SHAPE))]
    for name, value in draw.settings.items():
        flags += ["--set", f"{name}={value}"]
    op = PROGRAMS / draw.op if draw.op.endswith(".rj") else draw.op
    return list(run_on_files(folder, op, draw.inputs, draw.outputs, *flags).values())


def summary(array, kind):
    values = np.asarray(array != 0 if kind == "mask" else array, "<f8").ravel()
    if kind == "tokens":
        return {"values": values.astype(int).tolist()}
    if kind == "normal":
        return {"values": values[::53].tolist()}
    # Adding 0 makes -0 and 0 alike.
    digest = hashlib.sha256((values + 0.0).tobytes()).hexdigest()[:16]
    return {"values": values[:6].tolist(), "digest": digest}


def check_draw(name, results):
    draw = DRAWS[name]
    for result, (output, kind) in zip(results, draw.outputs.items(), strict=True):
        found, wanted = summary(result, kind), read_json("draws.json")[f"{name} {output}"]
        if kind == "normal":
            tolerance = NORMAL_TOLERANCES[draw.dtype]
            np.testing.assert_allclose(found["values"], wanted["values"], tolerance, tolerance)
        else:
            assert found == wanted, output


@pytest.mark.parametrize("name", DRAWS)
def test_on_the_interpreter(name, tmp_path):
    draw = DRAWS[name]
    is_bf16 = draw.dtype == "bf16"
    check_draw(name, drawn_by_the_command(draw, tmp_path) if is_bf16 else drawn_by_numpy(draw))
