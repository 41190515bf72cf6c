"""rowjit.torch, against PyTorch's own ops."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")
F = torch.nn.functional

HAS_TORCHSCRIPT = hasattr(torch.jit, "trace")
NEEDS_TORCHSCRIPT = pytest.mark.skipif(not HAS_TORCHSCRIPT, reason="this PyTorch has no torch.jit")

SOFTCAP = rt.compile("""
input x
input w
param cap = 30
z = cap * tanh(x * w / cap)
output y = normalize(exp(z - max(z)))
output best = argmax(x)
""")


def tokens(logits, index):
    distribution = torch.distributions.Categorical(logits=logits / 0.7)
    return distribution.log_prob(index), distribution.entropy()


def class_weights(like):
    return torch.arange(len(like)).to(like) % 3 + 1


def loss_case(reduction):
    options = {"reduction": reduction, "label_smoothing": 0.1, "ignore_index": 1}
    return (
        lambda x, w, t: rt.cross_entropy(x, t, class_weights(w), **options),
        lambda x, w, t: F.cross_entropy(x, t, class_weights(w), **options),
    )


# Ours and PyTorch's, of rows x, a weight w for each column, and a class t for each row.
CASES = {
    "softmax": (lambda x, w, t: rt.softmax(x, dim=0), lambda x, w, t: x.softmax(0)),
    "log_softmax": (lambda x, w, t: rt.log_softmax(x), lambda x, w, t: x.log_softmax(-1)),
    "logsumexp": (
        lambda x, w, t: rt.logsumexp(x, 1, keepdim=True),
        lambda x, w, t: x.logsumexp(1, True),
    ),
    "cumsum": (lambda x, w, t: rt.cumsum(x), lambda x, w, t: x.cumsum(-1)),
    "cumprod": (lambda x, w, t: rt.cumprod(x, 0), lambda x, w, t: x.cumprod(0)),
    "masked_softmax": (
        lambda x, w, t: rt.masked_softmax(x, x > -1, w, scale=0.5),
        lambda x, w, t: (x * 0.5 + w).masked_fill(x <= -1, -torch.inf).softmax(-1),
    ),
    "layer_norm": (
        lambda x, w, t: rt.layer_norm(x, w, w * 2),
        lambda x, w, t: F.layer_norm(x, w.shape, w, w * 2),
    ),
    "rms_norm": (
        lambda x, w, t: rt.rms_norm(x, w, x * x, weight_offset=1, outputs=["y", "sum"]),
        lambda x, w, t: (F.rms_norm(x + x * x, w.shape, w + 1, 1e-6), x + x * x),
    ),
    **{f"cross_entropy_{each}": loss_case(each) for each in ["mean", "sum", "none"]},
    "token_logprobs": (
        lambda x, w, t: rt.token_logprobs(x, t, temperature=0.7),
        lambda x, w, t: tokens(x, t),
    ),
    "program": (
        lambda x, w, t: SOFTCAP(x, w, cap=2.0)[0],
        lambda x, w, t: (2 * (x * w / 2).tanh()).softmax(-1),
    ),
}


def operands(device, rows, width, dtype=torch.float64):
    torch.manual_seed(rows)
    x, w = (
        torch.randn(shape, device=device).to(dtype).requires_grad_()
        for shape in [(rows, width), width]
    )
    return x, w, torch.randint(width, (rows,), device=device)


def values_and_gradients(function, x, w, t):
    results = function(x, w, t)
    results = results if isinstance(results, tuple) else (results,)
    torch.manual_seed(1)
    upstream = [torch.randn(each.shape, device=x.device).to(each.dtype) for each in results]
    return *results, *torch.autograd.grad(results, [x, w], upstream, materialize_grads=True)


def assert_near(ours, theirs, share):
    for actual, wanted in zip(ours, theirs, strict=True):
        tolerance = share * wanted.abs().max().item()
        torch.testing.assert_close(actual.double(), wanted.double(), rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name, device):
    ours, theirs = CASES[name]
    assert torch.autograd.gradcheck(ours, operands(device, 3, 7))
    assert torch.autograd.gradgradcheck(ours, operands(device, 2, 4))
    for shape in [(300, 768), (19, 50257)] if device == "cuda" else [(9, 33)]:
        if name == "cumprod":
            shape = (9, shape[1])
        x, w, t = operands(device, *shape, torch.float32)
        wanted = values_and_gradients(theirs, *operands(device, *shape))
        assert_near(values_and_gradients(ours, x, w, t), wanted, 2e-5)


class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op is torch.ops.rowjit.run.default:
            self.calls.append(args)
        return op(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", ["logsumexp", "layer_norm", "cross_entropy_mean", "program"])
def test_opcheck(name, device):
    with Recorder() as recorder:
        values_and_gradients(CASES[name][0], *operands(device, 3, 8, torch.float32))
    forward, backward = recorder.calls
    for call in [forward, backward]:
        tensors = [
            each.detach().clone().requires_grad_(call is forward and each.requires_grad)
            for each in call[0]
        ]
        torch.library.opcheck(torch.ops.rowjit.run.default, (tensors, *call[1:]))


def test_what_is_not_supported_raises():
    x = torch.randn(3, 4, requires_grad=True)
    target = torch.zeros(3, dtype=torch.long)
    with pytest.raises(TypeError, match="no argument 'out'"):
        rt.softmax(x, out=x)
    with pytest.raises(TypeError, match="twice"):
        rt.softmax(x, dim=0, axis=0)
    with pytest.raises(ValueError, match="do not fit"):
        rt.CrossEntropyLoss()(x, target[:1])
    with pytest.raises(ValueError, match="no gradient for 'weight'"):
        rt.cross_entropy(x, target, x[0])
    with pytest.raises(ValueError, match="does not end in"):
        rt.LayerNorm(5, elementwise_affine=False)(x)
    view = torch.ones(8, 3)[2:]
    view.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="freed"):
        rt.softmax(view)


def test_a_gradient_penalty_has_the_second_derivative(device):
    def penalty_gradient(norm):
        x = torch.tensor([1.0, 2, 4, 8], device=device, requires_grad=True)
        (dx,) = torch.autograd.grad(norm(x).pow(3).sum(), x, create_graph=True)
        return torch.autograd.grad(dx.square().sum(), x)[0]

    wanted = penalty_gradient(lambda x: F.layer_norm(x, (4,)))
    assert wanted.abs().max() > 1
    torch.testing.assert_close(penalty_gradient(rt.layer_norm), wanted, rtol=1e-4, atol=1e-4)


PER_ROW = rt.compile("input x\ninput w per row\noutput y = sin(x * w)")
SHARED = rt.compile("input x\ninput s per call\noutput y = sum_rows(x * x * (s / sum_rows(1)))")


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (PER_ROW, [(2, 3, 4), (3,)]),
        (PER_ROW, [(2, 3, 4), (2, 1)]),
        (lambda x, w: PER_ROW(x, w, dim=0), [(2, 3, 4), (4,)]),
        (SHARED, [(3, 4), ()]),
        (rt.compile("input x\noutput y = sum(x)"), [(2, 3)]),
        (rt.compile("input x\noutput y = mean(x, group=2)"), [(2, 3)]),
        (lambda x, w: SOFTCAP(x, w, cap=2.0)[0], [(2, 3), (2, 1)]),
        (lambda x, w: rt.layer_norm(x, w, w, dim=1), [(2, 2, 3), (2, 3)]),
        (lambda x, w: rt.dropout(x * x, seed=3) * w, [(2, 3), ()]),
        (
            lambda x, w: torch.autograd.grad(rt.rms_norm(x, w).sin().sum(), x, create_graph=True),
            [(2, 3), (3,)],
        ),
    ],
)
def test_broadcast_inputs_have_gradients_of_any_order(function, shapes):
    inputs = [torch.randn(each, dtype=torch.float64, requires_grad=True) for each in shapes]
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


def test_the_inputs_of_a_program_may_differ_in_dtype(device):
    distance = rt.compile("input a\ninput b\nd = a - b\noutput y = sum(d * d)\noutput z = d")
    student = torch.randn(3, 40, device=device).bfloat16().requires_grad_()
    teacher = torch.randn(3, 40, device=device)
    for y, z in [distance(student, teacher), distance(teacher, student)]:
        torch.testing.assert_close(y, (student - teacher).square().sum(-1))
        assert z.dtype == torch.float32
        torch.testing.assert_close(
            torch.autograd.grad(y.sum(), student)[0], (2 * (student - teacher)).bfloat16()
        )
    assert distance(student, teacher.half())[0].dtype == torch.float32
    assert [each.dtype for each in distance(student, student, dtype="f64")] == [torch.float64] * 2


def test_an_op_can_be_pickled():
    x = torch.randn(2, 3)
    assert pickle.loads(pickle.dumps(rt.softmax))(x).equal(rt.softmax(x))
    assert pickle.loads(pickle.dumps(SOFTCAP))(x, x)[0].equal(SOFTCAP(x, x)[0])


def test_what_pytorch_takes(device):
    x = torch.randn(2, 3, 4, 4, device=device, dtype=torch.float64, requires_grad=True)
    bias = x[:1].detach().clone().requires_grad_()
    assert torch.autograd.gradcheck(lambda x, bias: rt.masked_softmax(x, bias=bias), (x, bias))
    assert not torch.autograd.grad(rt.softmax(x).sgn().sum(), x)[0].any()
    assert rt.softmax(x.half(), dtype=torch.float32).dtype == torch.float32
    assert rt.RMSNorm(4, device=device, dtype=torch.bfloat16)(x.float()).dtype == torch.float32
    assert rt.bernoulli(x * 0 + 1).all()
    assert rt.arange(3, like=x.long()).equal(torch.arange(3, device=device))


def test_random_ops_follow_the_seed(device):
    x = torch.ones(50, 40, device=device, requires_grad=True)

    def draws():
        return (
            rt.dropout(x, 0.25),
            rt.normal(shape=9, device=device),
            rt.sample(x),
            rt.uniform(like=x),
        )

    torch.manual_seed(3)
    first, second = draws(), draws()
    torch.manual_seed(3)
    for a, b, again in zip(first, second, draws(), strict=True):
        assert a.equal(again) and not a.equal(b)
    assert torch.autograd.grad(first[0].sum(), x)[0].equal(first[0])
    assert torch.autograd.gradcheck(
        lambda x: rt.softmax_dropout(x, seed=2**64 - 1), x[:2, :5].double()
    )


class Network(torch.nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.norms = torch.nn.Sequential(
            layers.LayerNorm(24), layers.RMSNorm(24), layers.LogSoftmax(0)
        )
        self.loss = layers.CrossEntropyLoss(label_smoothing=0.1)

    def forward(self, x, w, t):
        return self.loss(self.norms(x * w), t)


def test_compile_with_dynamic_shapes(device):
    ours, theirs = Network(rt).to(device), Network(torch.nn).to(device)
    compiled = torch.compile(ours, fullgraph=True, dynamic=True)
    free = torch.compile(
        lambda x, w, t: rt.dropout(SOFTCAP(x, w, cap=2.0)[0], 0.0), fullgraph=True, dynamic=True
    )
    for step, (rows, width) in enumerate([(5, 7), (9, 30), (40, 11)]):
        with torch._dynamo.config.patch(error_on_recompile=step > 0):
            for mine, other, columns in [
                (compiled, theirs, 24),
                (free, CASES["program"][1], width),
            ]:
                inputs = operands(device, rows, columns, torch.float32)
                assert_near(
                    values_and_gradients(mine, *inputs), values_and_gradients(other, *inputs), 1e-4
                )


def test_compile_keeps_integer_settings_symbolic(device):
    def draw(x, step):
        return rt.layer_norm(rt.dropout(x, seed=1, offset=step), dtype="f64")

    compiled = torch.compile(draw, fullgraph=True, dynamic=True, backend="aot_eager")
    x = torch.randn(3, 9, device=device, requires_grad=True)
    for step in range(2, 5):
        with torch._dynamo.config.patch(error_on_recompile=step > 2):
            assert compiled(x, step).equal(draw(x, step))


def test_a_cuda_graph_replays_forward_and_backward(gpu):
    ours, theirs = Network(rt).cuda(), Network(torch.nn).cuda()
    x, w, t = operands("cuda", 40, 24, torch.float32)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = ours(x, w, t)
        gradients = torch.autograd.grad(loss, [x, w])
        mask = rt.dropout(torch.ones_like(x))
    masks = []
    for _ in range(2):
        x.data.normal_()
        graph.replay()
        inputs = [each.detach().requires_grad_() for each in [x, w]]
        wanted = theirs(*inputs, t)
        assert_near([loss, *gradients], [wanted, *torch.autograd.grad(wanted, inputs)], 1e-4)
        masks.append(mask.clone())
    assert not masks[0].equal(masks[1])


def test_the_training_example(gpu):
    script = Path(__file__).parents[2] / "tools/examples/train_gpt2.py"
    sizes = ["--steps=12", "--batch=2", "--length=64", "--width=128", "--depth=1"]
    assert "losses differ by" in subprocess.check_output(
        [sys.executable, script, *sizes], text=True
    )
