"""linear_loss and linear_cross_entropy, against the same op on whole logits."""

import math
from pathlib import Path

import pytest

import rowjit

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")

from test_torch_parts import leaves  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

F = torch.nn.functional
PROGRAMS = Path(__file__).parents[2] / "configs" / "programs"
ROWS, FEATURES, CLASSES = (3, 7), 8, 37


def layer(device, dtype=torch.float64):
    """Hidden states, a weight, a bias, and targets of which some are ignored."""
    tensors = leaves(device, (*ROWS, FEATURES), (CLASSES, FEATURES), (CLASSES,), dtype=dtype)
    target = torch.randint(CLASSES, ROWS, device=device)
    target[0, :6] = -100
    return *tensors, target


def check(found, wanted, inputs, **tolerance):
    found, wanted = (each if isinstance(each, tuple) else (each,) for each in (found, wanted))
    torch.testing.assert_close(found, wanted, **tolerance)
    real = [at for at, each in enumerate(wanted) if each.requires_grad]
    upstream = [torch.randn_like(wanted[at]) for at in real]
    gradients = [
        torch.autograd.grad([each[at] for at in real], inputs, upstream, retain_graph=True)
        for each in (found, found, wanted)
    ]
    torch.testing.assert_close(gradients[0], gradients[2], **tolerance)
    torch.testing.assert_close(gradients[1], gradients[0], rtol=0, atol=0)


def stock_loss(hidden, weight, target, bias=None, **settings):
    return F.cross_entropy(F.linear(hidden, weight, bias).transpose(1, 2), target, **settings)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("chunk_rows", [None, 1, 8])
def test_cross_entropy_with_every_setting(device, reduction, chunk_rows):
    hidden, weight, bias, target = layer(device)
    shares = torch.rand(CLASSES, dtype=torch.float64, device=device)
    settings = {"reduction": reduction, "label_smoothing": 0.1}
    found = rt.linear_cross_entropy(
        hidden, weight, target, bias, 2.0, class_weight=shares, chunk_rows=chunk_rows, **settings
    )
    logits = 2 * (F.linear(hidden, weight, bias) / 2).tanh()
    wanted = F.cross_entropy(logits.transpose(1, 2), target, shares, **settings)
    check(found, wanted, [hidden, weight, bias])


@pytest.mark.parametrize("chunk_rows", [None, 5])
@pytest.mark.parametrize("moved", [[0], [1], [2], [0, 2]])
def test_frozen_tensors(device, chunk_rows, moved):
    *tensors, target = layer(device)
    hidden, weight, bias = tensors = [t.requires_grad_(at in moved) for at, t in enumerate(tensors)]
    found = rt.linear_cross_entropy(hidden, weight, target, bias, chunk_rows=chunk_rows)
    check(found, stock_loss(hidden, weight, target, bias), [tensors[at] for at in moved])


def test_a_tied_weight_under_a_checkpoint(device):
    _, weight, _, target = layer(device)
    tokens = target.clamp(min=0)

    def loss(function, **options):
        return function(F.embedding(tokens, weight).tanh(), weight, target, **options)

    found = checkpoint(loss, rt.linear_cross_entropy, chunk_rows=4, use_reentrant=False)
    check(found, loss(stock_loss), [weight])


@pytest.mark.parametrize(("dtype", "rows"), [(torch.bfloat16, 257), (torch.float16, 70001)])
def test_a_mean_counts_more_rows_than_the_dtype_can(device, dtype, rows):
    hidden, weight = (torch.zeros(each, 1, dtype=dtype, device=device) for each in (rows, 2))
    target = torch.zeros(rows, dtype=torch.int64, device=device)
    loss = rt.linear_cross_entropy(hidden, weight, target)
    assert loss.item() == pytest.approx(math.log(2), rel=1e-4)


def test_weight_gradients_add_up_in_f32(device):
    hidden = torch.ones(4096, 1, dtype=torch.bfloat16, device=device)
    weight = torch.zeros(2, 1, dtype=torch.bfloat16, device=device, requires_grad=True)
    target = torch.zeros(4096, dtype=torch.int64, device=device)
    loss = rt.linear_cross_entropy(hidden, weight, target, reduction="sum", chunk_rows=4)
    loss.backward()
    assert loss.item() == pytest.approx(2839.13, abs=0.1)
    assert weight.grad.flatten().tolist() == [-2048, 2048]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("chunk_rows", [None, 8])
def test_autocast(device, dtype, chunk_rows):
    hidden, weight, bias, target = layer(device, torch.float32)
    with torch.autocast(device, dtype):
        found = rt.linear_cross_entropy(hidden, weight, target, bias, chunk_rows=chunk_rows)
        wanted = F.cross_entropy(F.linear(hidden, weight, bias).float().transpose(1, 2), target)
    torch.testing.assert_close(found, wanted)
    check(found, wanted, [hidden, weight, bias], rtol=0.02, atol=0.004)


def test_a_scaled_f16_loss_keeps_its_small_gradients(device):
    hidden = torch.ones(8, 1, dtype=torch.float16, device=device)
    weight = torch.zeros(32768, 1, dtype=torch.float16, device=device, requires_grad=True)
    target = torch.zeros(8, dtype=torch.int64, device=device)
    shrunk = rt.compile(
        "input x\ninput target: i64 per row\n"
        "output loss = sum_rows(logsumexp(x) - take(x, target)) / 65536"
    )
    (rt.linear_loss(shrunk, hidden, weight, target=target) * 65536).backward()
    assert (weight.grad[1:] == 8 / 32768).all()


def test_no_rows_and_no_counted_rows(device):
    hidden, weight, _, target = layer(device)
    for rows, targets in [(hidden[:0], target[:0]), (hidden, torch.full_like(target, -100))]:
        assert rt.linear_cross_entropy(rows, weight, targets).isnan()
        loss = rt.linear_cross_entropy(rows, weight, targets, reduction="sum", chunk_rows=4)
        assert loss == 0
        assert not torch.autograd.grad(loss, weight)[0].any()


ANY_PROGRAMS = {
    "a total with an offset": "output y = sum_rows(logsumexp(x) * w) / sum_rows(1) + 3",
    "a function of totals": "output y = s * log(sum_rows(logsumexp(x))) / sum_rows(w * w)",
    "totals that the rows need": "output y = logsumexp(x * c) / sum_rows(1 + 0 * row_index)",
    "sums of columns": "output y = tanh(sum_rows(softmax(x + e))) * c\noutput n = argmax(x)",
    "positions": "output y = sum(x * sin(element_index + 2 * row_index + 3 * row + height))",
    "draws": "output y = sum_rows(sum(x * uniform()) * sample(detach(x)))",
    "picks": "output y = sum_rows(sum(take(log_softmax(x), top_k(x, 3))))",
    "values for picks": "output y = take(x * e, top_k(x, 3))\noutput g = max(x, group=8)",
}

# A single call cannot differentiate these, as its rows would need their own totals.
WITH_PYTORCH = {
    "a function of totals": lambda x, w, s, **_: s * x.logsumexp(-1).sum().log() / (3 * w @ w),
    "sums of columns": lambda x, c, e, **_: (
        (x + e).softmax(-1).sum((0, 1)).tanh() * c,
        x.argmax(-1),
    ),
}


@pytest.mark.parametrize("name", ANY_PROGRAMS)
@pytest.mark.parametrize("others_move", [False, True])
def test_any_program(device, name, others_move):
    declarations = "input x\ninput w per row\ninput c per column\ninput s per call\ninput e\n"
    op = rt.compile(declarations + ANY_PROGRAMS[name])
    hidden, weight, bias, _ = layer(device)
    others = leaves(device, ROWS[1:], (CLASSES,), (), (ROWS[0], 1, CLASSES))
    named = {n: each.requires_grad_(others_move) for n, each in zip("wcse", others, strict=True)}
    named |= {"seed": 5, "offset": 9} if name == "draws" else {}
    found = rt.linear_loss(op, hidden, weight, bias=bias, chunk_rows=6, **named)
    wanted = WITH_PYTORCH.get(name, op)(F.linear(hidden, weight, bias), **named)
    moved = [hidden, weight, bias]
    if others_move:
        # Each takes part, also where the program ignores it.
        idle = 0 * sum(each.sum() for each in others)
        first = lambda y: (y[0] + idle, *y[1:]) if isinstance(y, tuple) else y + idle  # noqa: E731
        found, wanted, moved = first(found), first(wanted), moved + others
    check(found, wanted, moved)


def test_built_in_ops_keep_their_shapes_and_settings(device):
    hidden, weight, _, target = layer(device)
    for op, options in [
        (rt.token_logprobs, {"index": target.clamp(min=0), "temperature": 0.7}),
        (rt.logsumexp, {"keepdim": True}),
        (rt.top_k, {"k": 3}),
    ]:
        found = rt.linear_loss(op, hidden, weight, chunk_rows=4, **options)
        check(found, op(hidden @ weight.T, **options), [hidden, weight])
    plain = rt.linear_loss(rowjit.logsumexp, hidden[0, 0], weight, dtype=torch.float32)
    torch.testing.assert_close(plain, (weight @ hidden[0, 0]).logsumexp(0).float())


@pytest.mark.parametrize("teacher_moves", [False, True])
def test_distillation(device, teacher_moves):
    hidden, weight, _, target = layer(device)
    teacher = [t.requires_grad_(teacher_moves) for t in leaves(device, (*ROWS, 5), (CLASSES, 5))]
    logits, of_teacher = hidden @ weight.T, F.linear(*teacher)
    moved = [hidden, weight, *(teacher if teacher_moves else [])]
    found = rt.linear_loss(rt.jsd, hidden, weight, target=rt.LinearInput(*teacher), chunk_rows=8)
    check(found, rt.jsd(logits, of_teacher), moved)

    op = rt.load(PROGRAMS / "distillation.rj")
    found = rt.linear_loss(
        op, hidden, weight, teacher=rt.LinearInput(*teacher), target=target, chunk_rows=8
    )
    soft = 4 * rt.kl_div(logits, of_teacher, temperature=2)[target >= 0].mean()
    check(found, (soft + stock_loss(hidden, weight, target)) / 2, moved)


def test_grpo(device):
    hidden, weight, _, target = layer(device)
    token, counts = target.clamp(min=0), target >= 0
    logprob = (hidden @ weight.T).log_softmax(-1).gather(-1, token[..., None])[..., 0]
    old, reference = (logprob.detach() + 0.3 * torch.randn_like(logprob) for _ in range(2))
    advantage = torch.randn(ROWS[0], 1, dtype=torch.float64, device=device)
    ratio, gap = (logprob - old).exp(), reference - logprob
    gain = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
    wanted = (0.04 * (gap.exp() - gap - 1) - gain)[counts].mean()
    named = {"token": token, "counts": counts, "old": old, "reference": reference}
    op = rt.load(PROGRAMS / "grpo.rj")
    found = rt.linear_loss(op, hidden, weight, advantage=advantage, chunk_rows=8, **named)
    check(found, wanted, [hidden, weight])


def test_second_gradients():
    hidden, weight, bias, target = layer("cpu")
    inputs = [each.detach().requires_grad_() for each in (hidden[1, :3], weight[:4], bias[:4])]

    def loss(hidden, weight, bias):
        return rt.linear_cross_entropy(hidden, weight, target[1, :3] % 4, bias, chunk_rows=2)

    assert torch.autograd.gradgradcheck(loss, inputs)
    torch.testing.assert_close(
        torch.func.grad(loss)(*inputs), *torch.autograd.grad(loss(*inputs), inputs[0])
    )


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_torch_compile(device, reduction):
    hidden, weight, bias, target = layer(device, torch.float32)

    def loss(hidden, target):
        return rt.linear_cross_entropy(
            hidden, weight, target, bias, 5.0, reduction=reduction, chunk_rows=8
        )

    torch.compiler.reset()
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(loss, fullgraph=True, backend=backend)
    for count in (3, 2, 1):
        given = hidden[-count:], target[-count:]
        found, wanted = compiled(*given), loss(*given)
        torch.testing.assert_close(found, wanted)
        gradients = [torch.autograd.grad(y.sum(), (hidden, weight, bias)) for y in (found, wanted)]
        torch.testing.assert_close(*gradients)


def products_of(step):
    """The shapes of the matrices that it multiplies."""
    with torch.profiler.profile(record_shapes=True) as profile:
        step()
    return [each.input_shapes for each in profile.events() if each.name.endswith("mm")]


@pytest.mark.parametrize(("reduction", "products"), [("mean", 3), ("none", 4)])
def test_a_single_loss_computes_each_chunk_once(reduction, products):
    hidden, weight, _, target = layer("cpu")

    def step():
        loss = rt.linear_cross_entropy(hidden, weight, target, reduction=reduction, chunk_rows=7)
        loss.sum().backward()

    shapes = products_of(step)
    assert len(shapes) == 3 * products
    assert not any(21 in shape for each in shapes for shape in each)


def test_it_never_waits_and_can_be_captured(gpu):
    hidden, weight, bias, target = layer("cuda", torch.bfloat16)

    def step():
        loss = rt.linear_cross_entropy(hidden, weight, target, bias, chunk_rows=8)
        return loss.detach(), *torch.autograd.grad(loss, (hidden, weight, bias))

    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = step()
    target.fill_(3)
    graph.replay()
    torch.testing.assert_close(found, step(), rtol=0, atol=0)


def test_bad_arguments_are_refused_with_the_cause():
    hidden, weight, bias, target = layer("cpu")
    for error, words, call in [
        (
            ValueError,
            "do not fit a weight",
            lambda: rt.linear_cross_entropy(hidden, weight.T, target),
        ),
        (
            ValueError,
            "'target' has the shape",
            lambda: rt.linear_cross_entropy(hidden, weight, target.T),
        ),
        (
            ValueError,
            "the bias has",
            lambda: rt.linear_cross_entropy(hidden, weight, target, bias[1:]),
        ),
        (
            TypeError,
            "it takes .* chunk_rows",
            lambda: rt.linear_cross_entropy(hidden, weight, target, chunk=2),
        ),
        (TypeError, "convert one", lambda: rt.linear_cross_entropy(hidden.float(), weight, target)),
        (
            ValueError,
            "at least 1",
            lambda: rt.linear_loss(rt.logsumexp, hidden, weight, chunk_rows=0),
        ),
        (ValueError, "the last axis", lambda: rt.linear_loss(rt.logsumexp, hidden, weight, dim=0)),
        (ValueError, "as large as the logits", lambda: rt.linear_loss(rt.softmax, hidden, weight)),
        (
            ValueError,
            "needs the input 'index'",
            lambda: rt.linear_loss(rt.token_logprobs, hidden, weight),
        ),
        (TypeError, "an op of rowjit", lambda: rt.linear_loss(torch.softmax, hidden, weight)),
    ]:
        with pytest.raises(error, match=words):
            call()
