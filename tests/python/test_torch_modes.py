"""Whatever traces, transforms or caches a call gets the right result, or an error."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rowjit

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")

from test_torch import CASES, NEEDS_TORCHSCRIPT, Recorder, operands  # noqa: E402
from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

forward_ad = torch.autograd.forward_ad
F = torch.nn.functional
X = torch.tensor([[1.0, 2, 4, 8], [0, -1, 3, 2]])


@pytest.fixture(autouse=True)
def forget_compiled_code():
    torch.compiler.reset()


def test_the_gradient_of_a_loss_by_torch_func(device):
    x, target = torch.tensor([1.0, 2, 3], device=device), torch.tensor(2, device=device)
    dx = torch.func.grad(rt.cross_entropy)(x, target)
    assert dx.tolist() == pytest.approx([0.090031, 0.244728, -0.334759], abs=1e-6)


@pytest.mark.parametrize("name", ["softmax", "layer_norm", "cross_entropy_mean", "program"])
def test_reverse_mode_transforms_compose(name):
    x, w, t = (each.detach() for each in operands("cpu", 2, 3))

    def transformed(function):
        def loss(x, w):
            return function(x, w, t).sin().sum()

        return (
            torch.vmap(torch.func.grad(loss, (0, 1)), (2, None))(torch.stack([x, -x], 2), w),
            torch.func.jacrev(torch.func.grad(loss))(x, w),
        )

    torch.testing.assert_close(*(transformed(function) for function in CASES[name]))


def jvp(function):
    return lambda x: torch.func.jvp(function, (x,), (x.cos(),))[1]


def with_tangent(function):
    def tangent(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()))).tangent

    return tangent


@pytest.mark.parametrize("transform", [jvp, torch.func.jacfwd, with_tangent])
@pytest.mark.parametrize("fullgraph", [None, False, True])
def test_forward_mode_is_refused_and_not_given_zeros(transform, fullgraph):
    function = transform(lambda x: rt.layer_norm(x))
    if fullgraph is not None:
        function = torch.compile(function, fullgraph=fullgraph, backend="aot_eager")
    with pytest.raises(RuntimeError, match="do not work|exception|Exception"):
        function(X)


def test_a_saved_graph_refuses_tangents_too():
    graph = make_fx(lambda x: rt.layer_norm(x))(X)
    torch.testing.assert_close(graph(X * X), F.layer_norm(X * X, (4,)))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        with_tangent(graph)(X)


def test_torch_func_within_torch_compile_falls_back_to_eager():
    gradient = torch.func.grad(lambda x: rt.softmax(x)[0, 1])
    torch.testing.assert_close(torch.compile(gradient, backend="aot_eager")(X), gradient(X))


@pytest.mark.parametrize("function", [rowjit.softmax, lambda x: x + rowjit.normal(like=x)])
@pytest.mark.parametrize(
    "watch",
    [
        lambda f: make_fx(f)(X),
        lambda f: make_fx(f, pre_dispatch=True)(X),
        lambda f: make_fx(f, tracing_mode="fake")(X),
        pytest.param(lambda f: torch.jit.trace(f, X), marks=NEEDS_TORCHSCRIPT),
        lambda f: torch.vmap(f)(X),
        lambda f: jvp(f)(X),
    ],
)
def test_plain_ops_refuse_to_be_traced(function, watch):
    with pytest.raises(TypeError, match="rowjit.torch"):
        watch(lambda x: function(x))


def test_plain_ops_refuse_a_tangent_but_work_where_nothing_is_lost():
    with pytest.raises(ValueError, match="tangent.*rowjit.torch"):
        with_tangent(rowjit.softmax)(X)
    with Recorder(), torch.device("cpu"), forward_ad.dual_level():
        torch.testing.assert_close(rowjit.softmax(X), X.softmax(-1))
    compiled = torch.compile(lambda x: rowjit.softmax(x + 1) * 2, backend="aot_eager")
    for x in [X, X * X]:
        torch.testing.assert_close(compiled(x), x.softmax(-1) * 2)


def test_one_graph_takes_a_new_temperature_in_each_call(device):
    def logprob(x, index, temperature):
        return rt.token_logprobs(x, index, temperature=temperature)[0]

    compiled = torch.compile(logprob, fullgraph=True)
    x, index = X.to(device, copy=True).requires_grad_(), torch.tensor([1, 2], device=device)
    for step in range(12):
        with torch._dynamo.config.patch(error_on_recompile=step > 1):
            ours = compiled(x, index, 0.5 + step / 10)
        theirs = -F.cross_entropy(x / (0.5 + step / 10), index, reduction="none")
        torch.testing.assert_close(*([y, *torch.autograd.grad(y.sum(), x)] for y in [ours, theirs]))


@pytest.mark.parametrize("budget", [0.0, 0.01, 1.0])
def test_the_backward_pass_never_draws_another_mask(budget):
    x = torch.ones(64, 64, requires_grad=True)

    def check(fullgraph):
        torch.compiler.reset()
        y = torch.compile(lambda x: rt.dropout(x * x), fullgraph=fullgraph, backend="aot_eager")(x)
        assert torch.autograd.grad(y.sum(), x)[0].equal(2 * y)

    with torch._functorch.config.patch(activation_memory_budget=budget):
        check(fullgraph=budget == 1)
        if budget < 1:
            with pytest.raises(RuntimeError, match="activation_memory_budget|xception"):
                check(fullgraph=True)


def test_another_build_misses_the_caches_of_torch_compile(tmp_path):
    shutil.copytree(Path(rowjit.__file__).parent, tmp_path / "rowjit")
    script = """
import torch, rowjit.torch as rt
from torch.fx.experimental.proxy_tensor import make_fx
print(make_fx(lambda x: rt.softmax(x))(torch.ones(2)).code)"""

    def graph():
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
        return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)

    # The key of those caches is made from this text.
    assert graph().strip() == make_fx(lambda x: rt.softmax(x))(torch.ones(2)).code.strip()
    with open(tmp_path / "rowjit/torch/_backward.py", "a") as source:
        source.write("# Another build.\n")
    assert graph().strip() != make_fx(lambda x: rt.softmax(x))(torch.ones(2)).code.strip()


def test_an_older_pytorch_is_refused():
    script = (
        "import sys, types; sys.modules['torch'] = types.SimpleNamespace(__version__='2.5.1+cpu')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script + "; import rowjit.torch"], capture_output=True
    )
    assert b"needs PyTorch 2.6 or later, but this is 2.5.1+cpu" in done.stderr


@pytest.fixture(params=["fake", "cuda"])
def cuda_autocast(request):
    """Fake tensors stand in for a GPU's, so that this runs without one too."""
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    torch.set_autocast_enabled("cuda", True)
    if request.param == "cuda":
        yield
    else:
        with FakeTensorMode():
            yield
    torch.set_autocast_enabled("cuda", False)


GATE = rt.compile("input a\ninput b\noutput y = a * sigmoid(a) * b")
CENTRED = rt.compile("input a\ninput b\noutput best = argmax(a)\noutput y = a - mean(b)")


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (lambda x, w: GATE(x, x), torch.bfloat16),
        (lambda x, w: CENTRED(x, x)[1], torch.float32),
        (lambda x, w: rt.softmax(x), torch.float32),
        (lambda x, w: rt.softmax(x, -1, dtype=torch.bfloat16), torch.bfloat16),
        (lambda x, w: rt.softmax(x, dtype=torch.float64), torch.float64),
        (lambda x, w: rt.masked_softmax(x, bias=w), torch.float32),
        (lambda x, w: rt.logsumexp(x), torch.float32),
        (lambda x, w: rt.cumsum(x), torch.float32),
        (lambda x, w: rt.layer_norm(x, w, w), torch.float32),
        (lambda x, w: rt.dropout(x, seed=1), torch.bfloat16),
        (lambda x, w: rt.sample(x, seed=1), torch.int64),
    ],
)
def test_autocast_copies_no_input(function, dtype, cuda_autocast):
    x = torch.ones(4, 8, dtype=torch.bfloat16, device="cuda")
    w = torch.ones(8, dtype=torch.float16, device="cuda")
    with Recorder() as recorder:
        assert function(x, w).dtype == dtype
    (call,) = recorder.calls
    assert all(tensor is x or tensor is w for tensor in call[0])
