"""A user's program on the whole Python interface, with NumPy's arrays."""

import contextlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import rowjit

from .common import COUNTS, FOLDER, LOGITS, PROGRAMS, WORDS, has_entries, has_gpu, near

SHARES = COUNTS / 8
PAIRS = np.array([[1.0, 7.0], [-1.0, -7.0]])  # A root mean square of 5, and a deviation of 3.
WORDS_AT_42_251 = [1941857325, 167396271, 2900269403, 4283195850, 3624093114]


def needing_a_gpu():
    return contextlib.nullcontext() if has_gpu() else contextlib.suppress(RuntimeError)


def test_names_are_exported():
    names = """
        Counters Generator Op compile configure counters dump explain load manual_seed prepare tune
        arange bernoulli cross_entropy cumprod cumsum dropout layer_norm log_softmax logsumexp
        masked_softmax normal random_bits rms_norm sample softmax softmax_dropout token_logprobs
        uniform
    """
    assert set(names.split()) <= set(rowjit.__all__)
    version = subprocess.check_output([sys.executable, "-m", "rowjit", "--version"], text=True)
    assert rowjit.__version__ in version


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_softmax_keeps_the_dtype(dtype):
    y = rowjit.softmax(LOGITS.astype(dtype))
    assert isinstance(y, np.ndarray) and y.dtype == dtype
    near(y, SHARES, 1e-3)


def test_ops_of_one_input():
    near(rowjit.softmax(LOGITS.T, 0), SHARES.T)
    near(rowjit.softmax(x=LOGITS[:, ::-1], axis=-1), SHARES[:, ::-1])
    near(rowjit.log_softmax(LOGITS), np.log(SHARES))
    near(rowjit.logsumexp(LOGITS), [2.0794415, 2.0794415])
    near(rowjit.logsumexp(LOGITS, 0, keepdim=True), [[1.6094379, 1.6094379, 1.7917595]])
    near(rowjit.cumsum(COUNTS), [[1, 3, 8], [4, 7, 8]])
    near(rowjit.cumprod(COUNTS, axis=0), [[1, 2, 5], [4, 6, 5]])


def test_masked_softmax():
    mask, lengths = np.array([False, True, True]), np.array([2, 3], np.int32)
    wanted = [[0, 1, 0], [0, 0.75, 0.25]]
    near(rowjit.masked_softmax(LOGITS * 0, mask, LOGITS, lengths), wanted)
    near(rowjit.masked_softmax(x=LOGITS * 0, mask=mask, bias=LOGITS, lengths=lengths), wanted)
    near(rowjit.masked_softmax(LOGITS / 2, scale=2, causal=True), [[1 / 3, 2 / 3, 0], SHARES[1]])
    near(rowjit.masked_softmax(LOGITS, None, lengths=np.array([0, 1])), [[0, 0, 0], [1, 0, 0]])


def test_arange():
    near(rowjit.arange(3), [0, 1, 2])
    near(rowjit.arange(1, 2, 0.25), [1, 1.25, 1.5, 1.75])
    exact = rowjit.arange(start=2**53 + 1, end=2**53 + 4, step=2, dtype="i64")
    assert exact.tolist() == [2**53 + 1, 2**53 + 3]


def test_layer_norm():
    weight, bias = np.array([5.0, 10.0]), np.array([0.5, 0.25])
    near(rowjit.layer_norm(PAIRS, weight, bias, eps=16), [[-2.5, 6.25], [3.5, -5.75]])
    near(rowjit.layer_norm(PAIRS / 1000), [[-0.6882472, 0.6882472], [0.6882472, -0.6882472]])
    near(rowjit.layer_norm(PAIRS, axis=0, eps=0), PAIRS / 5)
    mean, rstd = rowjit.layer_norm(x=PAIRS, bias=bias, eps=16, outputs=["mean", "rstd"])
    near([mean, rstd], [[4, -4], [0.2, 0.2]])

    saved = {"x": PAIRS, "weight": weight, "bias": bias, "mean": mean, "rstd": rstd}
    gradients = rowjit.layer_norm.backward()(
        **saved, dy=np.eye(2), eps=16, outputs=["dx", "dweight", "dbias"]
    )
    near(np.vstack(gradients), [[0.32, -0.32], [-0.64, 0.64], [-0.6, -0.6], [1, 1]])


def test_rms_norm():
    weight = np.array([4.0, 9.0])
    near(rowjit.rms_norm(PAIRS / 1000), PAIRS / 26**0.5)
    near(rowjit.rms_norm(PAIRS, weight=weight, eps=0, weight_offset=1), [[1, 14], [-1, -14]])
    y, rstd, total = rowjit.rms_norm(PAIRS, weight, PAIRS, eps=0, outputs=["y", "rstd", "sum"])
    near(np.vstack([y, rstd, total]), [[0.8, 12.6], [-0.8, -12.6], [0.1, 0.1], [2, 14], [-2, -14]])


def test_cross_entropy():
    target, weight = np.array([1, 0]), np.array([1.0, 3.0, 9.0])
    near(rowjit.cross_entropy(LOGITS, target), 1.0397208)
    near(rowjit.cross_entropy(LOGITS, np.array([1, -100]), reduction="mean"), 1.3862944)
    near(rowjit.cross_entropy(LOGITS, target, weight, reduction="sum"), 4.8520303)
    near(rowjit.cross_entropy(LOGITS, target, reduction="none", ignore_index=1), [0, 0.6931472])
    near(rowjit.cross_entropy(x=LOGITS, target=target, label_smoothing=0.3), 1.1122624)
    near(rowjit.cross_entropy(LOGITS, target, z_loss=0.5), 3.2017593)
    near(rowjit.cross_entropy(LOGITS, target, outputs="dx") * 16, [[1, -6, 5], [-4, 3, 1]])


def test_token_logprobs():
    logprob, entropy = rowjit.token_logprobs(LOGITS * 2, index=np.array([1, 0]), temperature=2)
    near([logprob, entropy], [[-1.3862944, -0.6931472], [0.9002561, 0.9743148]])


def test_sample():
    assert rowjit.sample(LOGITS, temperature=0).tolist() == [2, 0]
    index, logprob = rowjit.sample(LOGITS, top_k=1, seed=1, outputs=["index", "logprob"])
    assert index.dtype == np.int64 and index.tolist() == [2, 0]
    near(logprob, [-0.4700036, -0.6931472])
    ones, zeros = np.ones(2), np.zeros(2, np.int64)
    index = rowjit.sample(LOGITS, ones, zeros + 1, ones, ones * 0, zeros, zeros, dtype="i32")
    assert index.dtype == np.int32 and index.tolist() == [2, 0]


def test_settings_of_random_ops_by_position():
    state = {"seed": 42, "offset": 251}
    u = np.array(WORDS_AT_42_251) / 2**32
    near(rowjit.uniform(-1, 3, shape=5, **state), 4 * u - 1)
    near(rowjit.normal(2, 3, shape=5, **state), rowjit.normal(shape=5, **state) * 3 + 2)
    near(rowjit.bernoulli(0.7, shape=(5,), **state), u < 0.7)
    near(rowjit.dropout(np.ones(5), 0.75, **state), 4 * (u >= 0.75))
    near(rowjit.softmax_dropout(np.ones(5), **state), 0.4 * (u >= 0.5))


def test_out():
    y, rstd = np.empty((2, 2)), np.empty(2)
    assert rowjit.rms_norm(PAIRS, eps=0, out=y) is y
    near(y, PAIRS / 5)
    rowjit.rms_norm(-PAIRS, eps=0, outputs=["y", "rstd"], out=(y, rstd))
    near(np.vstack([y, rstd]), [[-0.2, -1.4], [0.2, 1.4], [0.2, 0.2]])
    rowjit.rms_norm(PAIRS * 2, eps=0, out={"rstd": rstd})
    near(rstd, [0.1, 0.1])
    rowjit.cumsum(y, out=y)
    near(y, [[-0.2, -1.6], [0.2, 1.6]])


def test_dtype_shape_and_like():
    for dtype in ["f16", "half", "float16", np.float16, np.dtype("float16")]:
        assert rowjit.rms_norm(PAIRS.astype(np.float32), dtype=dtype).dtype == np.float16
    assert rowjit.arange(3, dtype=int).dtype == np.int64
    assert rowjit.arange(3, dtype=float).dtype == np.float64
    assert rowjit.uniform(shape=(2, 3), seed=1).dtype == np.float32
    noise = rowjit.normal(like=LOGITS, seed=1)
    assert (noise.shape, noise.dtype) == ((2, 3), np.float64)
    assert rowjit.normal(like=LOGITS, shape=[4], seed=1).shape == (4,)


def test_generators():
    assert rowjit.Generator().state == (0, 0)
    generator = rowjit.Generator(seed=42, offset=1)
    generator.skip(blocks=250)
    text = generator.save()
    assert rowjit.random_bits(shape=5, generator=generator).tolist() == WORDS_AT_42_251
    assert generator.state == (42, 253)
    generator.restore(text=text)
    assert generator.state == rowjit.Generator(42, 251).state == (42, 251)
    generator.state = (7, 0)
    rowjit.sample(np.zeros((9, 100)), generator=generator)
    assert generator.state == (7, 3)

    rowjit.manual_seed(seed=42)
    rowjit.uniform(shape=251 * 4 - 3)
    assert rowjit.random_bits(shape=5).tolist() == WORDS_AT_42_251

    state = {"generator_seed": np.array(42), "generator_offset": np.array(251)}
    assert rowjit.random_bits(shape=5, **state).tolist() == WORDS_AT_42_251


def test_programs():
    text = "input x\ninput w per column\nparam k = 2\noutput y = k * x * w\noutput top = max(y)"
    op = rowjit.compile(text=text, name="scaled")
    assert isinstance(op, rowjit.Op) and isinstance(rowjit.softmax, rowjit.Op)
    assert op.name == op.__name__ == "scaled" and rowjit.compile(text).name == "program"
    assert (op.inputs, op.outputs, op.settings) == (["x", "w"], ["y", "top"], ["k"])
    w = np.array([1.0, 2.0])
    y, top = op(PAIRS, w)
    near(np.vstack([y, top]), [[2, 28], [-2, -28], [28, -2]])
    near(rowjit.compile(op.text, "again")(x=PAIRS, w=w, k=1, axis=0, outputs="top"), [1, 7])
    dx, dw = op.backward()(x=PAIRS, w=w, dy=np.eye(2), k=3)
    near(np.vstack([dx, dw]), [[3, 0], [0, 6], [3, -21]])
    assert rowjit.load(path=str(PROGRAMS / "softcap.rj")).name == "softcap"


def test_names_of_a_program_go_before_keywords():
    op = rowjit.compile("input out\nparam shape = 1\noutput y = out * shape")
    near(op(out=PAIRS, shape=2), PAIRS * 2)


@pytest.mark.parametrize("word", WORDS)
def test_word_is_a_name(word):
    use = f"{word} - x * -{word} + ({word}) * sum({word} * 0 + x) + max(x) * {word}"
    x = np.array([1.0, 2.0])
    for lines, arguments in [
        (f"input {word}\noutput y = {use}", {word: np.full(2, 2.0)}),
        (f"input {word}: f64 per row\noutput y = {use}", {word: np.array(2.0)}),
        (f"param {word} = 1\noutput y = {use}", {word: 2}),
        (f"param {word}: i64 = 2\noutput y = {use}", {}),
        (f"{word} = x * 0 + 2\noutput y = {use}", {}),
        (f"output {word} = x * 0 + 2\noutput y = {use}", {}),
    ]:
        op = rowjit.compile(f"input x\n{lines}")
        for each in (op, rowjit.compile(op.text)):
            assert each(x=x, outputs="y", **arguments).tolist() == [14, 16], lines


def test_explain():
    plan = rowjit.explain(
        op="masked_softmax",
        shape=("B=1..8", 100, 64),
        dtype=np.float16,
        arch="sm_80",
        axis=1,
        layout="aligned",
        operands={"lengths": "i32", "y": None},
        scale=0.5,
    )
    has_entries(plan, {"op": "masked_softmax", "arch": "sm_80", "reads": ["x", "lengths"]})
    has_entries(plan["outputs"], {"y": {"shape": ["B", 100, 64], "dtype": "f16"}})
    assert plan["kernels"]
    for shape, sizes in [(7, [7]), ("2,7", [2, 7]), ([2, 7], [2, 7]), ((), [])]:
        plan = rowjit.explain(rowjit.softmax, shape, operands=["y"])
        has_entries(plan["outputs"], {"y": {"shape": sizes, "dtype": "f32"}})


def test_dump():
    call = {"arch": "sm_80", "operands": ["y"]}
    source = rowjit.dump("cumsum", (2, 3), "f64", **call)
    assert "__global__" in source
    assert rowjit.dump(op=rowjit.cumsum, shape=(2, 3), dtype="f64", emit="cuda", **call) == source
    text = rowjit.dump("cumsum", (2, 3), "f64", emit="ir", **call)
    near(rowjit.compile(text)(COUNTS), [[1, 3, 8], [4, 7, 8]])
    assert ".target sm_80" in rowjit.dump("softmax", (4, 4), emit="ptx", **call)
    assert rowjit.dump("softmax", (4, 4), emit="cubin", **call).startswith(b"\x7fELF")


def test_configure(tmp_path):
    # In a process of its own, as an option cannot be unset.
    script = """
import json, sys, rowjit
def kernel():
    plan = rowjit.explain("softmax", (4096, 128), "f16", arch="sm_90", operands=["y"])
    return plan["kernels"][0]
tuning, folder = sys.argv[1:]
rowjit.configure(cache_dir=folder, cache_max_bytes=1 << 20, dump_dir=folder, jit=False)
rowjit.configure(tuning=tuning, builtin_tuning=False, batch_invariant=False)
tuned = kernel()
rowjit.configure(jit="background", dependent_launch=False)
rowjit.configure(tuning=[], jit=True, batch_invariant=True)
print(json.dumps([tuned, kernel()]))
"""
    words = [sys.executable, "-c", script, FOLDER / "tuning.json", tmp_path]
    tuned, plain = json.loads(subprocess.check_output(words))
    assert tuned["origin"] == "tuned"
    has_entries(plain, {"origin": "heuristic", "schedule": {"dependent_launch": False}})


def test_counters_and_prepare():
    names = ("hits", "general_calls", "disk_hits", "compiles", "disk_seconds", "compile_seconds")
    rowjit.configure(cache_dir=os.environ["ROWJIT_CACHE_DIR"])
    counters = rowjit.counters()
    hits, general_calls, disk_hits, compiles, disk_seconds, compile_seconds = counters
    assert hits == general_calls == disk_hits == compiles == disk_seconds == compile_seconds == 0
    assert isinstance(counters, rowjit.Counters) and counters._fields == names

    with needing_a_gpu():
        rowjit.prepare(FOLDER / "small_workload.json")
    with needing_a_gpu():
        rowjit.prepare("softmax", ("B=1..4", 4), "f32")
    with needing_a_gpu():
        call = {"axis": -1, "layout": "dense", "operands": ["y"], "keepdim": True}
        rowjit.prepare(op=rowjit.logsumexp, shape=(4, 4), dtype="f32", device=0, **call)
    assert rowjit.counters().compiles + rowjit.counters().disk_hits > 0 or not has_gpu()


def test_tune(tmp_path):
    with needing_a_gpu():
        rowjit.tune(workload=FOLDER / "small_workload.json", output=tmp_path / "tuned.json")
    assert (tmp_path / "tuned.json").exists() == has_gpu()
