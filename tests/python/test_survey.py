"""The parts of tools/bench/survey.py that need no PyTorch: its draw, its report and its workers."""

import collections
import hashlib
import math
import multiprocessing
import os
import signal
import time

import pytest

import survey
from surveying.call import Call, Layout
from surveying.draw import LARGEST_SIZE, SMALLEST_SIZE, draw_calls
from surveying.results import Outcome, Results, Row
from surveying.views import VIEWS, row_major_strides
from surveying.workers import Failure, in_processes

VIEWS_BY_OP = {"any": list(VIEWS), "other": list(VIEWS), "shared": ["broadcast"]}


@pytest.fixture(scope="module")
def calls():
    return draw_calls({"any": list(VIEWS)}, 1, 2000)


def share_of(calls, holds):
    return sum(map(holds, calls)) / len(calls)


def test_a_seed_always_gives_the_same_calls():
    calls = draw_calls(VIEWS_BY_OP, 7, 100)
    assert hashlib.sha256(repr(calls).encode()).hexdigest()[:16] == "e05185dcaeb50b6f"
    assert draw_calls(VIEWS_BY_OP, 7, 10) == calls[:10]
    assert not set(draw_calls(VIEWS_BY_OP, 8, 100)) & set(calls)


def test_every_op_is_drawn_before_one_comes_again():
    ops = [call.op for call in draw_calls(VIEWS_BY_OP, 0, 30)]
    deals = {tuple(ops[start : start + 3]) for start in range(0, 30, 3)}
    assert len(deals) > 1
    assert all(set(deal) == set(VIEWS_BY_OP) for deal in deals)


def test_the_draw_is_varied(calls):
    assert {call.view for call in calls} == set(VIEWS)
    assert share_of(calls, lambda call: call.view == "contiguous") == pytest.approx(0.5, abs=0.04)
    assert share_of(calls, lambda call: call.layout.width % 2) == pytest.approx(0.25, abs=0.04)
    assert share_of(calls, lambda call: call.dtype == "bf16") == pytest.approx(0.67, abs=0.04)
    assert {call.dtype for call in calls} == {"bf16", "f16", "f32"}
    assert {int(math.log2(call.layout.width)) for call in calls} == set(range(4, 18))
    octaves = collections.Counter(int(math.log2(call.size)) for call in calls)
    assert all(100 < octaves[octave] < 190 for octave in range(16, 30))


def test_only_the_views_that_say_so_are_dense_and_none_overlaps_itself(calls):
    dense = {"contiguous", "broadcast", "first_axis", "middle_axis", "odd_inner", "few_columns"}
    for call in calls:
        layout = call.layout
        assert (layout.strides == row_major_strides(layout.shape)) == (call.view in dense), call
        assert (layout.axis == len(layout.shape) - 1) == VIEWS[call.view].is_along_last_axis, call
        reach = 0
        for stride, size in sorted(zip(layout.strides, layout.shape, strict=True)):
            assert size == 1 or stride > reach, call
            reach += (size - 1) * stride


@pytest.mark.parametrize("size", [SMALLEST_SIZE, 16 << 20, LARGEST_SIZE])
def test_the_size_can_be_fixed(size):
    sizes = [call.size / size for call in draw_calls(VIEWS_BY_OP, 2, 500, size)]
    assert min(sizes) > 0.6 and max(sizes) < 1.4
    assert sum(sizes) / len(sizes) == pytest.approx(1, abs=0.01)


def test_the_layouts_can_be_chosen():
    def views(layouts):
        return {call.view for call in draw_calls(VIEWS_BY_OP, 3, 200, layouts=layouts)}

    assert views("contiguous") == {"contiguous"}
    assert views("views") == set(VIEWS) - {"contiguous"}


def row(width, ours, **peers):
    call = Call("softmax", "f32", "contiguous", Layout((1024, width), 1, (width, 1)))
    outcomes = {"rowjit": ours, **peers}
    return Row(
        call,
        {
            name: Outcome(error=us) if isinstance(us, str) else Outcome(us, 50 * (name == "rowjit"))
            for name, us in outcomes.items()
        },
    )


@pytest.fixture
def reported(tmp_path, capsys):
    def report(rows):
        results = Results("A GPU", "--seed 1", 20, rows)
        assert Results.from_json(results.to_json()) == results
        (tmp_path / "saved.json").write_text(results.to_json())
        status = survey.main(["--load", str(tmp_path / "saved.json")])
        return status, [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return report


def test_the_report_has_the_statistics_of_the_calls_that_were_right(reported):
    status, lines = reported(
        [
            row(256, 50, torch=200, compile=100),
            row(512, 100, torch=96, compile=500),
            row(768, 125, torch=250, compile=115),
            row(1024, 500, torch=125, compile="no compiler"),
            row(2048, "3 values are wrong", torch=10, compile=10),
        ]
    )
    assert status == 1
    assert "--seed 1: 5 of 20 calls were run." in lines
    assert "rowjit 4 50.0% 10.0%" in lines
    assert "torch 4 34.3% 20.0%" in lines
    assert "compile 3 34.5% 10.0%" in lines
    assert any("over 5% behind in 2 and over 15% behind in 1 of 4 calls" in line for line in lines)
    assert "The geometric mean of its speed-up is 0.82." in lines
    behind = lines.index("furthest behind a peer MiB share copy rowjit torch compile")
    assert lines[behind + 1 :] == [
        "softmax f32 1024x[1024] contiguous 4.00 10% 50 500 125 -",
        "softmax f32 1024x[768] contiguous 3.00 40% 50 125 250 115",
        "",
        "FAILED: compile in softmax f32 1024x[1024] contiguous: no compiler",
        "FAILED: rowjit in softmax f32 1024x[2048] contiguous: 3 values are wrong",
    ]


def test_the_report_lists_the_ten_lowest_shares(reported):
    status, lines = reported([row(256, 100 + 5 * each % 12) for each in range(12)])
    assert status == 0
    listed = lines[lines.index("lowest shares MiB share copy rowjit") + 1 :]
    assert [int(line.split()[-1]) for line in listed] == list(range(111, 101, -1))
    assert not any("peer" in line for line in lines)


def test_a_survey_of_nothing_is_no_success(reported):
    assert reported([]) == (1, ["A GPU", "--seed 1: 0 of 20 calls were run."])


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2}', '{"version": 1, "rows": [{}]}'])
def test_other_files_are_refused(text, tmp_path, capsys):
    (tmp_path / "other.json").write_text(text)
    assert survey.main(["--load", str(tmp_path / "other.json")]) == 2
    assert "cannot read" in capsys.readouterr().err


@pytest.mark.parametrize("words", ["--size 16", "--size 2GiB", "--calls 0", "--time-limit soon"])
def test_bad_options_are_refused(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        survey.main(words.split())
    assert f"'{words.split()[1]}' is no" in capsys.readouterr().err


def behave(task):
    if task == "raise":
        raise ValueError("two\nlines")
    if task == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if task == "hang":
        time.sleep(60)
    return os.getpid()


def test_a_task_that_fails_costs_only_itself_and_its_process():
    tasks = [1, 2, "raise", 3, "die", 4, "hang", 5]
    results = dict(in_processes(behave, tasks, patience=1))
    assert list(results) == tasks
    assert results["raise"] == Failure("ValueError: two lines")
    assert results["die"] == Failure("its process ended with status -9")
    assert results["hang"] == Failure("it took too long")
    assert results[1] == results[2]
    assert len({os.getpid(), *(results[task] for task in (2, 3, 4, 5))}) == 5


def test_tasks_run_side_by_side_until_the_deadline():
    results = dict(in_processes(behave, ["hang", 1, 2], 2, time.monotonic() + 1))
    assert list(results) == [1, 2]
    assert not multiprocessing.active_children()
