"""The subcommands and flags of the rowjit command, and the keys of its JSON."""

import json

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
    has_gpu,
    near,
    read_json,
    run_on_files,
    try_command,
)

TARGET = FOLDER / "target.json"
TUNING = FOLDER / "tuning.json"
SMALL_WORKLOAD = FOLDER / "small_workload.json"
KERNEL_FLAGS = ["--tuning", TUNING, "--no-builtin-tuning", "--no-dependent-launch"]
SCHEDULE_KEYS = {
    *("strategy", "access", "threads_per_row", "rows_per_block", "row_turns", "cluster_blocks"),
    *("pack", "trips", "keep", "dependent_launch"),
}


def test_help():
    for flag in ("-h", "--help"):
        assert "precompile" in command(flag)
        assert "--check" in command("run", flag)


def test_bad_input_has_the_status_2(tmp_path):
    assert try_command("check", tmp_path / "missing.rj").returncode == 2


def test_ops():
    assert "softmax_dropout" in command("ops")
    listed = {op["name"]: op for op in command_json("ops")["ops"]}
    for name, released in read_json("ops.json").items():
        op = listed[name]
        assert op["summary"] and op["dtype_combinations"]
        for role in ("inputs", "outputs"):
            operands = {each["name"]: each for each in op[role]}
            for operand, dtypes in released[role].items():
                assert set(dtypes.split()) <= set(operands[operand]["dtypes"]), (name, operand)
                assert {"one_value_for", "ranks", "elements", "optional"} <= set(operands[operand])
        defaults = {each["name"]: each["default"] for each in op["settings"]}
        has_entries(defaults, released["settings"])


@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_run(tmp_path, device):
    inputs = {"x": np.asfortranarray(LOGITS.T.astype(">f8")), "target": np.array([1, 0])}
    flags = ["--axis", 0, "--shape", "3,2", "--dtype", "Float32", "--with", "loss=f64", "--check"]
    flags += ["--set", "reduction=none", "--set", "ignore_index=1", "--device", device]
    results = run_on_files(tmp_path, "Cross_Entropy", inputs, ["loss", "dx"], *flags, *KERNEL_FLAGS)
    assert (results["loss"].dtype, results["dx"].dtype) == (np.float64, np.float32)
    near(results["loss"], [0, 0.6931472], 1e-5)
    near(results["dx"].T * 8, [[0, 0, 0], [-4, 3, 1]], 1e-5)


def test_run_backward(tmp_path):
    flags = ["--backward", "--batch-invariant", "--dtype", "bf16"]
    dx = run_on_files(tmp_path, "cumsum", {"dy": COUNTS}, ["dx"], *flags)["dx"]
    assert dx.dtype == np.float32 and dx.tolist() == [[8, 7, 5], [8, 4, 1]]


def test_run_a_program_on_random_values(tmp_path):
    y = run_on_files(tmp_path, PROGRAMS / "softcap.rj", {}, ["y"], "--shape", "3,50")["y"]
    near(y.sum(-1), [1, 1, 1], 1e-4)


def test_explain():
    call = ["logsumexp", "--shape", "B,V=1000..1100", "--dtype", "half", "--set", "keepdim=true"]
    assert command("explain", *call)
    plan = command_json("explain", *call, "--target", TARGET, "--batch-invariant", *KERNEL_FLAGS)
    has_entries(plan, {"op": "logsumexp", "arch": "sm_90", "reads": ["x"]})
    has_entries(plan["outputs"], {"y": {"shape": ["B", 1], "dtype": "f16"}})
    assert "version" in plan and plan["kernels"]
    keys = "name strategy widths layout dense rows schedule origin record launches shared_bytes"
    for kernel in plan["kernels"]:
        assert set(keys.split()) <= set(kernel) and set(kernel["schedule"]) >= SCHEDULE_KEYS
        assert not kernel["schedule"]["dependent_launch"]

    random = command_json("explain", "dropout", "--shape", "3,3")["random"]
    assert {"key", "counter", "advance"} <= set(random)
    plan = command_json("explain", "softmax", "--shape", "scalar", "--backward")
    has_entries(plan, {"reads": ["y", "dy"], "outputs": {"dx": {"shape": []}}})


@pytest.mark.parametrize("layout", ["dense", "aligned", "contiguous", "strided"])
def test_explain_layout(layout):
    flags = ["--shape", "64,8", "--axis", 0, "--layout", layout, "--with", "rstd"]
    assert command_json("explain", "rms_norm", *flags)["kernels"]


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"])
def test_explain_arch(arch):
    assert command_json("explain", "softmax", "--shape", "4,4", "--arch", arch)["arch"] == arch


def test_dump(tmp_path):
    call = ["dump", "softmax", "--shape", "4,4", "--arch", "sm_80"]
    source = command(*call)
    assert "__global__" in source
    command(*call, "--emit", "cuda", "--output", tmp_path / "kernel.cu")
    assert (tmp_path / "kernel.cu").read_text() == source
    assert ".target sm_80" in command(*call, "--emit", "ptx")
    command(*call, "--emit", "cubin", "-o", tmp_path / "kernel.cubin")
    assert (tmp_path / "kernel.cubin").read_bytes().startswith(b"\x7fELF")

    flags = ["--shape", "B,V=1..300", "--dtype", "bf16", "--axis", -1, "--layout", "aligned"]
    flags += ["--with", "weight=f32", "--set", "eps=0.5", "--backward", "--target", TARGET]
    command(
        "dump", "rms_norm", *flags, *KERNEL_FLAGS, "--batch-invariant", "-o", f"{tmp_path}/all/"
    )
    assert len(list((tmp_path / "all").iterdir())) > 1

    text = command("dump", "softmax", "--shape", "2,3", "--emit", "ir")
    near(rowjit.compile(text)(LOGITS), COUNTS / 8)


def test_precompile_and_cache(tmp_path):
    cache = {"ROWJIT_CACHE_DIR": tmp_path, "ROWJIT_CACHE_MAX_BYTES": 1 << 24}
    flags = [SMALL_WORKLOAD, *KERNEL_FLAGS, "--batch-invariant"]
    cold = command_json("precompile", *flags, "--arch", "sm_90", **cache)
    has_entries(cold, {"cached": 0, "archs": ["sm_90"], "directory": str(tmp_path)})
    count = cold["compiled"]
    assert count > 0 and cold["seconds"] > 0
    warm = command_json("precompile", *flags, "--target", TARGET, **cache)
    has_entries(warm, {"compiled": 0, "cached": count})

    info = command_json("cache", "info", **cache)
    has_entries(info, {"directory": str(tmp_path), "entries": count, "max_bytes": 1 << 24})
    assert info["bytes"] > 0 and str(tmp_path) in command("cache", "info", **cache)
    assert not command_json("cache", "verify", **cache)["damaged"]
    assert command_json("cache", "clear", **cache)["removed"] == count


def output_if_there_is_a_gpu(*arguments):
    """Without one the status is 1, where an unknown flag would give 2."""
    done = try_command(*arguments)
    assert done.returncode == (0 if has_gpu() else 1), done.stderr
    return done.stdout


def test_commands_that_need_a_gpu(tmp_path):
    output_if_there_is_a_gpu("run", "softmax", "--shape", "4,4", "--device", "cuda", "--check")
    output_if_there_is_a_gpu("bench", SMALL_WORKLOAD, *KERNEL_FLAGS, "--batch-invariant", "--json")
    tune = ["tune", SMALL_WORKLOAD]
    output_if_there_is_a_gpu(*tune, "-o", tmp_path / "tuned.json")
    flags = ["--output", tmp_path / "tuned.json", "--only-wins", "--skip-kernel", "none", "--json"]
    table = output_if_there_is_a_gpu(*tune, *flags)
    target = output_if_there_is_a_gpu("target")
    if has_gpu():
        assert json.loads(table)["buckets"]
        assert set(read_json("target.json")) <= set(json.loads(target))
