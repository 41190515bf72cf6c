"""The peers of tools/bench/compare.py compute the same functions, and its checks can fail."""

import dataclasses
import math

import pytest

torch = pytest.importorskip("torch")

from comparison.cases import Case, all_cases  # noqa: E402
from comparison.checks import make_check  # noqa: E402
from comparison.inputs import fewest_bytes, make_inputs  # noqa: E402
from comparison.peers import load_peer  # noqa: E402
from comparison.results import SPECIALISTS  # noqa: E402
from comparison.timing import LARGE_BYTES  # noqa: E402

SMALL_SHAPES = {1: (20001,), 2: (37, 301), 3: (3, 50, 20), 4: (2, 3, 60, 60)}


def small(case):
    is_round = "group" in case.settings or case.op in ("swiglu_packed", "swiglu_quantize")
    return dataclasses.replace(case, shape=(5, 512) if is_round else SMALL_SHAPES[len(case.shape)])


CASES = {str(case): case for case in map(small, all_cases())}


def outputs_of(peer, case, device):
    inputs = make_inputs(case, device)
    return inputs, peer.outputs(peer.bind(case, inputs))


def installed(name, device):
    if name in ("cuDNN", "Triton") and device == "cpu":
        pytest.skip("runs only on the GPU")
    if name == "JAX" and device == "cpu" and torch.cuda.is_available():
        pytest.skip("runs on the GPU where there is one")
    try:
        return load_peer(name)
    except ImportError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", ["rowjit", "torch", "Triton", "cuDNN", "JAX"])
def test_a_peer_is_right(name, device):
    peer = installed(name, device)
    cases = [case for case in CASES.values() if peer.takes(case, LARGE_BYTES + 1)]
    if name == "Triton":
        cases += [
            dataclasses.replace(case, shape=(3, 33000)) for case in cases if "norm" not in case.op
        ]
    if name == "torch":
        # It may keep running sums in 16 bits, and on the CPU it takes no f32 statistics with those.
        cases = [
            dataclasses.replace(case, dtype="f32") if "cum" in case.op or device == "cpu" else case
            for case in cases
        ]
    assert len(cases) >= 3
    for case in cases:
        inputs, outputs = outputs_of(peer, case, device)
        assert make_check(case, inputs)(outputs), str(case)


@pytest.mark.parametrize("name", SPECIALISTS)
def test_a_specialist_is_right(name, gpu):
    peer = installed(name, "cuda")
    smallest = {}
    for case in sorted(all_cases(), key=lambda case: -math.prod(case.shape)):
        if peer.takes(case, 0) and case.shape[-1] % 128 == 0:
            smallest[case.op] = case
    assert smallest.keys() == peer.functions.keys()
    for case in smallest.values():
        inputs, outputs = outputs_of(peer, case, "cuda")
        assert make_check(case, inputs)(outputs), str(case)


@pytest.mark.parametrize("view", ["transposed", "padded", "sliced"])
def test_a_view_has_the_same_values_elsewhere(view):
    case = Case("swiglu", "f32", (4, 6, 16))
    viewed = make_inputs(dataclasses.replace(case, view=view), "cpu")
    torch.testing.assert_close(viewed, make_inputs(case, "cpu"), rtol=0, atol=0)
    assert not any(each.is_contiguous() for each in viewed)


@pytest.mark.parametrize("name", CASES)
def test_a_planted_fault_fails_the_check(name):
    case = CASES[name]
    inputs, outputs = outputs_of(load_peer("rowjit"), case, "cpu")
    is_right = make_check(case, inputs)
    assert is_right(outputs)
    for place, output in enumerate(outputs):
        wrong = output.clone()
        if case.op == "sample":
            wrong[-1] = inputs[0][-1].argmin() if case.settings else case.shape[-1]
        elif wrong.itemsize == 1:
            wrong.view(torch.uint8)[0] ^= 8
        elif place == 1 and "k" in case.settings:
            wrong[0, -1] = inputs[0][0].argmin()
        elif case.op == "random_bits":
            wrong = wrong.view(torch.int32) >> 1
        elif case.op in ("uniform", "normal", "bernoulli"):
            wrong[::2] = 0
        else:
            wrong = wrong.contiguous()
            wrong.view(-1)[wrong.abs().argmax()] *= 1.25
        assert not is_right([*outputs[:place], wrong, *outputs[place + 1 :]])


def test_a_sum_over_half_of_the_row_or_a_constant_token_fails():
    case = Case("logsumexp", "bf16", (2, 128256))
    (x,) = make_inputs(case, "cpu")
    assert make_check(case, [x])([x.logsumexp(-1)])
    assert not make_check(case, [x])([x[:, ::2].logsumexp(-1)])
    case = Case("sample", "f32", (64, 1000))
    assert not make_check(case, make_inputs(case, "cpu"))([torch.zeros(64, dtype=torch.int64)])


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("softmax f32 37x301", 2 * 4 * 37 * 301),
        ("causal_softmax bf16 2x3x60x60", 3 * 6 * 60 * 60),
        ("uniform bf16 20001", 2 * 20001),
        ("cross_entropy bf16 37x301", 37 * (2 * 301 + 8 + 2)),
    ],
)
def test_the_bytes_that_must_move(name, size):
    assert fewest_bytes(CASES[name], *outputs_of(load_peer("torch"), CASES[name], "cpu")) == size
