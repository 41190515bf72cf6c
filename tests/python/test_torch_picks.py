"""top_k, route and the example programs against the same steps in PyTorch."""

from pathlib import Path

import pytest

import rowjit

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")

PROGRAMS = Path(__file__).parents[2] / "configs/programs"


def random(device, *shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(device, dtype)


def vocabulary(device):
    return 1000 if device == "cpu" else 50257


def routed(x, bias, k, groups, top_groups):
    scores = x.sigmoid()
    merits = (scores + bias).unflatten(-1, (groups, -1))
    best = merits.topk(2).values.sum(-1).topk(top_groups).indices
    is_kept = torch.zeros_like(merits[..., 0], dtype=torch.bool).scatter(-1, best, True)
    experts = merits.where(is_kept[..., None], -torch.inf).flatten(-2).topk(k).indices
    weights = scores.gather(-1, experts)
    return 2.5 * weights / weights.sum(-1, keepdim=True), experts


def packed(mask):
    bits = torch.nn.functional.pad(mask, (0, -mask.shape[-1] % 32)).unflatten(-1, (-1, 32))
    return (bits.long() << torch.arange(32, device=mask.device)).sum(-1).int()


@pytest.mark.parametrize(("shape", "k", "dim"), [((5, 999), 50, -1), ((3, 64, 5), 8, 1)])
def test_top_k_is_a_stable_sort_and_has_its_gradient(device, shape, k, dim):
    x = random(device, *shape, dtype=torch.bfloat16).requires_grad_()
    values, indices = rt.top_k(x, k, dim)
    wanted = [each.narrow(dim, 0, k) for each in x.sort(dim=dim, descending=True, stable=True)]
    assert torch.equal(values, wanted[0])
    assert torch.equal(indices, wanted[1])
    upstream = torch.randn_like(values)
    assert torch.equal(*(torch.autograd.grad(y, x, upstream)[0] for y in (values, wanted[0])))


def test_the_gradient_of_top_k_needs_only_the_indices(device):
    x = random(device, 4, 300).requires_grad_()
    values, _ = rt.top_k(x * 2, k=3)
    assert [tuple(each.shape) for each in values.grad_fn.saved_tensors] == [(4, 3)]
    rt.top_k(x, k=3, outputs="values").sum().backward()
    assert torch.equal(x.grad, (x >= x.topk(3).values[:, -1:]).float())


def test_route_gives_the_experts_and_the_gradient_of_the_formula(device):
    x, bias = random(device, 64, 256).requires_grad_(), random(device, 256) / 8
    weights, experts = rt.route(x, bias, k=8, scoring="sigmoid", groups=8, top_groups=4, scale=2.5)
    wanted = routed(x, bias, 8, 8, 4)
    assert torch.equal(experts, wanted[1])
    torch.testing.assert_close(weights, wanted[0])
    upstream = torch.randn_like(weights)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, upstream) for y in (weights, wanted[0])))
    torch.testing.assert_close(
        rowjit.route(x.detach(), k=2, normalize=False), tuple(x.detach().softmax(-1).topk(2))
    )


@pytest.mark.parametrize("outputs", [["weights"], ["weights", "indices"]])
def test_route_has_gradients_of_the_second_order(device, outputs):
    x = random(device, 3, 12, dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradgradcheck(
        lambda each: rt.route(each, k=3, groups=4, top_groups=2, outputs=outputs, dtype=each.dtype)[
            0
        ],
        [x],
    )


@pytest.mark.parametrize("width", [4, 10])
def test_the_second_order_keeps_the_default_number_of_picks(device, width):
    squares = rt.compile("input x\nparam k: i64 = 2\nv = take(x, top_k(x, k))\noutput y = sum(v*v)")
    x = torch.arange(1.0, width + 1, device=device, requires_grad=True)
    (gradient,) = torch.autograd.grad(squares(x), x, create_graph=True)
    assert torch.autograd.grad(gradient.sum(), x)[0].tolist() == [0] * (width - 2) + [2, 2]
    assert torch.autograd.gradgradcheck(
        lambda each: rt.route(each, k=2, groups=2, outputs="weights", dtype=each.dtype),
        [random(device, 3, 2 * width, dtype=torch.float64).requires_grad_()],
    )


def test_a_printed_program_has_the_number_of_picks_of_its_call():
    assert "param k: i64 = 3\n" in rowjit.dump("top_k", (4, 100), emit="ir", k=3)


def test_a_setting_in_the_place_of_an_input_is_pointed_out():
    with pytest.raises(TypeError, match=r"'bias' .* give a setting by its name"):
        rowjit.route(torch.ones(2, 4), 2, k=2)


def test_picks_and_tables_compile_with_changing_sizes(device):
    shifted = rt.compile("input x\ninput at: i64 per row\ninput t[at]\noutput y = x + t")

    def step(x, at, table, k):
        weights, experts = rt.route(shifted(x, at, table), k=k, groups=4, top_groups=2)
        return rt.top_k(weights, k=2)[0] * experts[:, :2]

    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows, width, k in ((5, 16, 3), (9, 32, 3), (7, 32, 4)):
        x, table = random(device, rows, width).requires_grad_(), random(device, 3, width)
        at = torch.arange(rows, device=device) - 1
        results = [each(x, at, table, k) for each in (compiled, step)]
        assert torch.equal(*results)
        assert torch.equal(*(torch.autograd.grad(y.sum(), x)[0] for y in results))
    with pytest.raises(ValueError, match="no gradient for 't'; detach it"):
        shifted(x, at, table.requires_grad_())


def test_the_top_logprobs_and_the_rank(device):
    x = random(device, 6, vocabulary(device))
    token = torch.arange(6, device=device) * 99
    tokens, logprobs, logprob, rank = rowjit.load(PROGRAMS / "top_logprobs.rj")(x, token, k=7)
    wanted = x.log_softmax(-1)
    torch.testing.assert_close((logprobs, tokens), tuple(wanted.topk(7)))
    torch.testing.assert_close(logprob, wanted.gather(1, token[:, None])[:, 0])
    assert torch.equal(rank, (x >= x.gather(1, token[:, None])).sum(1))
    padding = torch.tensor([-1, x.shape[1]], device=device)
    assert rowjit.load(PROGRAMS / "top_logprobs.rj")(x[:2], padding)[3].tolist() == [0, 0]


def test_a_verified_draft_follows_the_target_model(device):
    rows = 20000
    target = torch.tensor([0.5, 0.1, 0.3, 0.1], device=device)
    draft = torch.tensor([0.1, 0.6, 0.1, 0.2], device=device)
    logits = [each.log().expand(rows, 4) for each in (target, draft)]
    token = rowjit.sample(logits[1], seed=1)
    accepted, replacement = rowjit.load(PROGRAMS / "verify_draft.rj")(*logits, token, seed=1)
    shares = token.where(accepted, replacement).bincount() / rows
    torch.testing.assert_close(shares, target, atol=0.015, rtol=0)
    assert abs(accepted.float().mean() - 0.4) < 0.015


def test_the_pipeline_draws_as_its_steps_do(device):
    width, slots = vocabulary(device), 5
    logits, bias = 3 * random(device, 32, width), random(device, slots, width)
    slot, grammar = torch.arange(32, device=device) % slots, torch.arange(32, device=device) % 3 - 1
    allowed, in_prompt = random(device, 2, width) > 1, bias.flip(1) > 0.5
    counts = bias.roll(1, 1).clamp_min(0).int()
    repetition, frequency, presence = (2.0 ** random(device, 3, slots).round()).unbind()
    settings = {"temperature": 0.8, "top_k": 40, "top_p": 0.9, "seed": 5}
    tokens = rowjit.load(PROGRAMS / "logits_pipeline.rj")(
        logits, slot, grammar, packed(allowed), bias, packed(in_prompt), counts,
        repetition, frequency, presence, **settings,
    )  # fmt: skip

    x, drawn, penalty = logits + bias[slot], counts[slot], repetition[slot, None]
    x = (x / penalty).where(x > 0, x * penalty).where(in_prompt[slot] | (drawn > 0), x)
    x = x - frequency[slot, None] * drawn - presence[slot, None] * (drawn > 0)
    x = x.where(allowed[grammar] | (grammar[:, None] < 0), -torch.inf)
    assert torch.equal(tokens, rowjit.sample(x, **settings))
