"""Opens the files that the release wrote, and those that a user wrote for it."""

import pickle
import shutil

import numpy as np
import pytest

import rowjit

from .common import (
    COUNTS,
    FOLDER,
    LOGITS,
    PROGRAMS,
    command,
    command_json,
    has_entries,
    near,
    read_json,
    run_on_files,
)

TARGET = FOLDER / "target.json"
TUNING = FOLDER / "tuning.json"
ANSWERS = read_json("answers.json")
TUNED_CALLS = read_json("tuned_calls.json")
STORED_STATE = (0xFEDCBA9876543210, 0x8000000000000001)


def check_answers(op, name):
    """An array is stored as its dtype and its values, and one that is not finite as text."""
    answers = ANSWERS[name]
    inputs = {key: np.array(values, dtype) for key, (dtype, values) in answers["inputs"].items()}
    results = op(**inputs, **answers["settings"], outputs=list(answers["outputs"]))
    for result, (output, (dtype, values)) in zip(results, answers["outputs"].items(), strict=True):
        assert result.dtype == dtype, output
        if result.dtype.kind == "f":
            near(result, np.array(values, np.float64))
        else:
            assert result.tolist() == values, output


def unpickled(name):
    return pickle.loads((FOLDER / name).read_bytes())


@pytest.mark.parametrize("name", ANSWERS)
def test_program(name):
    op = rowjit.load(PROGRAMS / f"{name}.rj")
    check_answers(op, name)
    check_answers(rowjit.compile(op.text), name)


@pytest.mark.parametrize("name", ANSWERS)
def test_pickled_program(name):
    """It holds the text as the release printed it."""
    check_answers(unpickled("ops.pickle")["loaded"][name], name)


def test_pickled_ops():
    ops = unpickled("ops.pickle")
    near(ops["builtin"](LOGITS), COUNTS / 8)
    near(ops["backward"](dy=COUNTS), [[8, 7, 5], [8, 4, 1]])
    assert ops["compiled"].name == "scaled"
    near(ops["compiled"](COUNTS), COUNTS * 3)


def test_generator_state():
    restored = rowjit.Generator()
    restored.restore((FOLDER / "generator.json").read_text())
    for generator in (restored, unpickled("generator.pickle")):
        assert generator.state == STORED_STATE
        words = rowjit.random_bits(shape=3, generator=generator)
        assert words.tolist() == [3893551485, 2903932055, 3482048231]


@pytest.mark.parametrize("gpu", [("--arch", "sm_90"), ("--target", TARGET)], ids=["arch", "target"])
def test_files_are_valid(gpu):
    files = [FOLDER / "workload.json", TUNING, TARGET, *PROGRAMS.iterdir()]
    report = command("check", *files, *gpu)
    assert all(file.name in report for file in files)


def check_is_tuned(plan, call):
    (kernel,) = plan["kernels"]
    has_entries(kernel, {"origin": "tuned", **call["kernel"]})
    assert TUNING.name in kernel["record"]


@pytest.mark.parametrize("name", TUNED_CALLS)
def test_tuning_record_serves_the_command(name):
    call = TUNED_CALLS[name]
    op = FOLDER / call["op"] if call["op"].endswith(".rj") else call["op"]
    flags = ["--shape", ",".join(map(str, call["shape"])), "--dtype", call["dtype"]]
    flags += ["--axis", call["axis"], "--layout", call["layout"], "--target", TARGET]
    flags += ["--backward"] if call["backward"] else []
    for operand, dtype in call["operands"].items():
        flags += ["--with", f"{operand}={dtype}" if dtype else operand]
    check_is_tuned(command_json("explain", op, *flags, "--tuning", TUNING), call)
    source = command("dump", op, *flags, ROWJIT_TUNING=TUNING)
    assert source == command("dump", op, *flags, "--tuning", TUNING)


def test_tuning_records_serve_python():
    rowjit.configure(tuning=[TUNING])
    try:
        for call in TUNED_CALLS.values():
            name = call["op"]
            op = rowjit.load(FOLDER / name) if name.endswith(".rj") else getattr(rowjit, name)
            op = op.backward() if call["backward"] else op
            keywords = {key: call[key] for key in ("shape", "dtype", "axis", "layout", "operands")}
            check_is_tuned(rowjit.explain(op, arch="sm_90", **keywords), call)
    finally:
        rowjit.configure(tuning=[])


def test_cache_entry_hits_or_misses_but_is_not_misread(tmp_path):
    old, new = shutil.copytree(FOLDER / "cache", tmp_path / "old"), tmp_path / "new"
    precompile = ["precompile", FOLDER / "small_workload.json", "--arch", "sm_90"]
    over_old = command_json(*precompile, ROWJIT_CACHE_DIR=old)
    afresh = command_json(*precompile, ROWJIT_CACHE_DIR=new)
    assert over_old["compiled"] + over_old["cached"] == afresh["compiled"] > 0
    for entry in new.rglob("*.rjkernel"):
        assert (old / entry.relative_to(new)).read_bytes() == entry.read_bytes()

    # Where there is a GPU it runs there.
    x = np.log(np.float32([[1, 2, 4, 1]] * 4))
    y = run_on_files(tmp_path, "softmax", {"x": x}, ["y"], "--check", ROWJIT_CACHE_DIR=old)["y"]
    near(y, [[0.125, 0.25, 0.5, 0.125]] * 4, 1e-5)
