"""The report of tools/bench/compare.py."""

import subprocess
import sys
from pathlib import Path

import pytest

from comparison.cases import SWEEP, Case
from comparison.results import Outcome, Results, Row, StepRow, TraceRow

SCRIPT = Path(__file__).parents[2] / "tools/bench/compare.py"


def row(width, **outcomes):
    return Row(Case("softmax", "f32", (4, width), group=SWEEP), 32 * width, 90, outcomes)


def redraw(folder, text):
    (folder / "comparison.json").write_text(text)
    command = [sys.executable, SCRIPT, folder, "--redraw"]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_tells_where_rowjit_loses_to_a_peer_that_is_right(tmp_path):
    ours = Outcome(100, True)
    rows = [
        row(8, rowjit=ours, torch=Outcome(50, False), JAX=Outcome(250, True)),
        row(16, rowjit=ours, torch=Outcome(99, True), JAX=Outcome(error="no")),
        row(32, rowjit=ours, torch=Outcome(80, True)),
    ]
    trace = [TraceRow("rowjit", "cold", 7.5, 21, 250, 40, True)]
    results = Results("A $\\GPU$ | <b>", {"rowjit": "1", "torch": "2", "JAX": "3"}, rows, trace)
    assert Results.from_json(results.to_json()) == results
    assert redraw(tmp_path, results.to_json()).returncode == 0
    text = (tmp_path / "comparison.md").read_text()
    assert "In 1 of 3 calls it takes over 3% longer" in text
    assert "| softmax f32 4x32 | 100 | torch | 80 |" in text
    assert "| softmax f32 4x8 | 90 | 100 | (50) | 250 | 2.50 |" in text
    assert "| softmax f32 4x16 | 90 | 100 | 99 | fails | 0.99 |" in text
    assert "| rowjit | cold | 7.5 | 21 | 250 | 40 |" in text
    assert r"A $\\GPU$ \| \<b\>" in text
    assert (tmp_path / "softmax.png").read_bytes().startswith(b"\x89PNG")
    assert not (tmp_path / "specialists.png").exists()


def test_it_shows_specialists_steps_and_what_did_not_run(tmp_path):
    rows = [row(8, rowjit=Outcome(2, True), QuACK=Outcome(3, True), Liger=Outcome(error="Odd: no"))]
    steps = [StepRow("llama", "rowjit", 25.5, 3847, 2.4, 12.0)]
    versions = {"rowjit": "1", "QuACK": "2", "Liger": "3"}
    results = Results("G", versions, rows, [], steps, {"FlashInfer": "it is not installed"})
    assert Results.from_json(results.to_json()) == results
    assert redraw(tmp_path, results.to_json()).returncode == 0
    text = (tmp_path / "comparison.md").read_text()
    assert "| llama | rowjit | 25.50 | 3847 | 2.4 | 12.0000 |" in text
    assert "- FlashInfer: it is not installed\n- Liger raises Odd in softmax f32 4x8\n" in text
    assert (tmp_path / "specialists.png").read_bytes().startswith(b"\x89PNG")


def test_a_wrong_result_of_ours_fails_the_run(tmp_path):
    rows = [row(8, rowjit=Outcome(1, False), torch=Outcome(50, True))]
    done = redraw(tmp_path, Results("G", {"rowjit": "1", "torch": "2"}, rows).to_json())
    assert done.returncode == 1
    assert "softmax f32 4x8" in done.stderr
    assert "| softmax f32 4x8 | 90 | (1) | 50 |  |" in (tmp_path / "comparison.md").read_text()


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "line 1"), ('{"version": 2}', "version is 2"), ("[]", "form")]
)
def test_other_files_are_refused(tmp_path, text, cause):
    done = redraw(tmp_path, text)
    assert done.returncode == 2
    assert "comparison.json" in done.stderr
    assert cause in done.stderr
