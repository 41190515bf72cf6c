"""The ops of tools/bench/survey.py agree with their formulas, and a whole survey runs."""

import dataclasses
import functools
import os
import time

import pytest

torch = pytest.importorskip("torch")

import survey  # noqa: E402
from surveying import measure  # noqa: E402
from surveying.catalog import OPS, VIEWS_BY_OP  # noqa: E402
from surveying.check import count_wrong  # noqa: E402
from surveying.contenders import bind  # noqa: E402
from surveying.dice import Dice  # noqa: E402
from surveying.draw import draw_call, draw_calls  # noqa: E402
from surveying.inputs import make_inputs  # noqa: E402
from surveying.results import Results  # noqa: E402

SIZE = 8 << 10
PART_ELEMENTS = 700


@pytest.fixture(autouse=True)
def one_thread():
    """The fork of a process that has used OpenMP's threads would hang."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def small_call(name, view, dtype=None):
    call = draw_call(Dice(f"{name} {view}"), name, view, SIZE)
    call = dataclasses.replace(call, dtype=dtype or call.dtype)
    return call, make_inputs(call, list(OPS[name].inputs.values()), "cpu")


@pytest.mark.parametrize("name", OPS)
def test_rowjit_agrees_with_the_formula_in_every_view(name):
    for view in VIEWS_BY_OP[name]:
        call, inputs = small_call(name, view)
        assert inputs[0].stride() == call.layout.strides
        outputs = bind("rowjit", OPS[name], inputs, call.layout.axis)()
        assert count_wrong(OPS[name], inputs, outputs, call.layout.axis, PART_ELEMENTS) == 0, call


@pytest.mark.parametrize("name", OPS)
def test_torch_does_the_same_work_in_every_view(name):
    for view in VIEWS_BY_OP[name]:
        call, inputs = small_call(name, view, "f32")
        ours, theirs = (
            bind(each, OPS[name], inputs, call.layout.axis)() for each in ("rowjit", "torch")
        )
        assert all(each.is_contiguous() for each in theirs)
        torch.testing.assert_close(theirs, ours, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", OPS)
def test_the_check_finds_one_wrong_value_in_any_output(name):
    call, inputs = small_call(name, VIEWS_BY_OP[name][-1])
    outputs = OPS[name].run(inputs, call.layout.axis)
    for index, output in enumerate(outputs):
        is_real = output.is_floating_point()
        for error in (output.abs().max() / 16, torch.nan) if is_real else (1,):
            spoiled = [each.clone() for each in outputs]
            spoiled[index].view(-1)[-1] += error
            assert count_wrong(OPS[name], inputs, spoiled, call.layout.axis, PART_ELEMENTS) == 1


@pytest.fixture
def surveyed(monkeypatch, tmp_path):
    """Runs the command on the interpreter, where a call takes 4 µs and a copy 3."""

    def graph_seconds(call, bytes_moved):
        call()
        return 4e-6

    monkeypatch.setattr(measure, "DEVICE", "cpu")
    monkeypatch.setattr(measure, "describe_machine", lambda: "The host")
    monkeypatch.setattr(measure, "graph_seconds", graph_seconds)
    monkeypatch.setattr(measure, "copy_seconds", lambda bytes_moved: 3e-6)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: None)

    def run(options):
        path = tmp_path / "saved.json"
        status = survey.main([*options.split(), "--size=64KiB", "--jobs=2", f"--save={path}"])
        return status, Results.from_json(path.read_text())

    return run


def replace_function(monkeypatch, call, function):
    monkeypatch.setitem(OPS, call.op, dataclasses.replace(OPS[call.op], function=function))


def test_a_survey_times_every_contender(surveyed, monkeypatch, capsys):
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="eager"))
    torch.compile(lambda x: -x)(torch.ones(1))  # Or each process would spend seconds on imports.
    status, results = surveyed("--seed 5 --calls 3")
    assert status == 0
    assert [row.call for row in results.rows] == draw_calls(VIEWS_BY_OP, 5, 3, 64 << 10)
    for row in results.rows:
        assert [row.share(name) for name in ("rowjit", "torch", "compile")] == [0.75] * 3
    assert "over 15% behind in 0 of 3 calls" in capsys.readouterr().out


def test_calls_that_fail_do_not_lose_the_others(surveyed, monkeypatch):
    wrong, refused, crashing, *_ = draw_calls(VIEWS_BY_OP, 0, 4)
    right = OPS[wrong.op].run
    inputs = list(OPS[wrong.op].inputs)

    def off_by_one(axis, **arguments):
        return [each + 1 for each in right([arguments[name] for name in inputs], axis)]

    replace_function(monkeypatch, wrong, off_by_one)
    replace_function(monkeypatch, refused, lambda **arguments: 1 / 0)
    replace_function(monkeypatch, crashing, lambda **arguments: os._exit(3))
    status, results = surveyed("--calls 4 --no-peers")
    errors = [row.outcomes["rowjit"].error for row in results.rows]
    assert status == 1
    assert errors[0].endswith("values are wrong")
    assert errors[1].startswith("ZeroDivisionError")
    assert errors[2:] == ["its process ended with status 3", ""]


def test_at_the_time_limit_it_reports_what_it_has(surveyed, monkeypatch, capsys):
    *done, slow = draw_calls(VIEWS_BY_OP, 0, 2, 64 << 10)
    replace_function(monkeypatch, slow, lambda **arguments: time.sleep(60))
    status, results = surveyed("--calls 2 --no-peers --time-limit 3")
    assert status == 0
    assert [row.call for row in results.rows] == done
    assert "1 of 2 calls were run" in capsys.readouterr().out
