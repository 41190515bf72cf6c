"""What prepare() and explain() say of calls on tensors, and where those get their memory."""

import pytest

import rowjit

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")

from test_torch import Recorder  # noqa: E402

from rowjit._engine import _patterns_to_prepare  # noqa: E402

PROGRAM = rt.compile("input x\ninput w per column\noutput y = x * w - mean(x)")


def test_explain_describes_the_call_with_autograd():
    assert rowjit.explain(PROGRAM, (4, 8), dim=0)["outputs"]["y"]["shape"] == [4, 8]
    assert list(rowjit.explain(rt.rms_norm, (4, 8))["outputs"]) == ["y"]
    assert list(rowjit.explain(rt.rms_norm, (4, 8), requires_grad=True)["outputs"]) == ["y", "rstd"]
    assert rowjit.explain(rt.dropout, (4, 8))["reads"] == ["x", "generator_seed"]
    assert rowjit.explain(rt.dropout, (4, 8), seed=1)["reads"] == ["x"]
    torch.set_autocast_enabled("cuda", True)
    try:
        assert rowjit.explain(rt.softmax, (4, 8), "bf16")["outputs"]["y"]["dtype"] == "f32"
    finally:
        torch.set_autocast_enabled("cuda", False)


CALLS = {
    "rms_norm": (rt.rms_norm, ["weight"], lambda x, w, t: rt.rms_norm(x, w)),
    "layer_norm": (rt.layer_norm, ["weight", "bias"], lambda x, w, t: rt.layer_norm(x, w, w)),
    "cross_entropy": (rt.cross_entropy, [], lambda x, w, t: rt.cross_entropy(x, t)),
    "softmax_dropout": (rt.softmax_dropout, [], lambda x, w, t: rt.softmax_dropout(x)),
    "program": (PROGRAM, [], lambda x, w, t: PROGRAM(x, w)),
}


def train_and_infer(function, device):
    x = torch.randn(3, 72, device=device).bfloat16().requires_grad_()
    inputs = x, x[0].detach().clone().requires_grad_(), torch.arange(3, device=device)
    with torch.no_grad():
        function(*inputs)
    y = function(*inputs)
    y.backward(torch.ones_like(y))


@pytest.mark.parametrize("name", CALLS)
def test_prepare_has_the_operands_of_inference_and_training(name):
    op, operands, function = CALLS[name]
    with Recorder() as recorder:
        train_and_infer(function, "cpu")
    called = [
        {*call[1].split(), *" ".join(call[2].split("|")[:2]).split()} for call in recorder.calls
    ]
    patterns = _patterns_to_prepare(op, (3, 72), "bf16", {"operands": operands})
    assert [set(pattern.dtypes()) for pattern in patterns] == called


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_prepare_leaves_nothing_to_compile_for_training(name, autocast, gpu):
    op, operands, function = CALLS[name]
    rowjit.configure(jit=True)  # A new engine has no kernel in memory.
    with torch.autocast("cuda", enabled=autocast):
        rowjit.prepare(op, (3, 72), "bf16", operands=operands)
        before = rowjit.counters()
        train_and_infer(function, "cuda")
    assert rowjit.counters()[1:] == before[1:] and rowjit.counters().hits == before.hits + 3


def test_prepare_leaves_nothing_to_compile_for_the_default_outputs(gpu):
    rowjit.configure(jit=True)
    rowjit.prepare("rms_norm", ("B=1..256", 14336), "bf16", operands=["weight"])
    before = rowjit.counters()
    for rows in [1, 256]:
        x = torch.ones(rows, 14336, dtype=torch.bfloat16, device="cuda")
        rowjit.rms_norm(x, x[0])
        rowjit.rms_norm(x, x[0], outputs=["y", "rstd", "sum"])
    assert rowjit.counters()[1:] == before[1:]


def test_a_workspace_comes_from_the_allocator_of_pytorch(gpu):
    x = torch.ones(2, 2**22, device="cuda")
    y = torch.empty(2, device="cuda")

    def allocations():
        return torch.cuda.memory_stats()["allocation.all.allocated"]

    before, held = allocations(), torch.cuda.memory_allocated()
    rowjit.logsumexp(x, out=y)
    assert (allocations(), torch.cuda.memory_allocated()) == (before + 1, held)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        before = allocations()
        rowjit.logsumexp(x, out=y)
        assert allocations() == before + 1
    x += 1
    graph.replay()
    torch.testing.assert_close(y, x.logsumexp(-1))


@pytest.mark.parametrize("jit", [True, False])
def test_a_partly_broadcast_input_is_expanded_only_for_precompiled_kernels(jit):
    modulated = rt.compile("input x\ninput scale\noutput y = (x - mean(x)) * scale")
    x, scale = torch.randn(2, 5, 8), torch.randn(2, 1, 8, requires_grad=True)
    rowjit.configure(jit=jit)
    try:
        with Recorder() as recorder:
            modulated(x, scale).sum().backward()
    finally:
        rowjit.configure(jit=True)
    assert recorder.calls[0][0][1].shape == (scale.shape if jit else x.shape)
    torch.testing.assert_close(scale.grad, (x - x.mean(-1, keepdim=True)).sum(1, keepdim=True))
