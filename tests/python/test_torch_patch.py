"""patch() on plain modules: what it recognises, what it leaves, and its deferred logits."""

import copy
import functools
import subprocess
import sys
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")

from torch import nn  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

F = nn.functional
WIDTH, VOCABULARY = 32, 50


def operators_in(step):
    with torch.profiler.profile() as profile:
        step()
    return [each.name for each in profile.events()]


def kinds(entries):
    return sorted({each.kind for each in entries})


def gradients_of(model, loss):
    named = {name: each for name, each in model.named_parameters() if each.requires_grad}
    found = torch.autograd.grad(loss, list(named.values()), allow_unused=True)
    return dict(zip(named, found, strict=True))


def patched_copy(model):
    ours = copy.deepcopy(model)
    return ours, rt.patch(ours)


class Norm(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(WIDTH))
        self.formula, self.eps = formula, 1e-6

    def forward(self, x):
        return self.formula(self, x)


def norm_of(formula):
    """In a class of its own, as each model has."""
    return type("Norm", (Norm,), {})(formula)


def unit(module, x):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + module.eps)


ROUNDINGS = {
    "before the weight": lambda m, x: m.weight * unit(m, x.float()).to(x.dtype),
    "after it": lambda m, x: (unit(m, x.float()) * (1.0 + m.weight.float())).type_as(x),
    "at each step": lambda m, x: unit(m, x) * m.weight,
    "centred": lambda m, x: F.layer_norm(x.float(), (WIDTH,), m.weight.float()).to(x.dtype),
}


@pytest.mark.parametrize("name", ROUNDINGS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_norm_rounds_as_its_own_code_does(device, name, dtype):
    torch.manual_seed(0)
    apart = torch.arange(1, 200, dtype=dtype, device=device)[::2]
    if name == "at each step" and not apart.rsqrt().equal(apart.float().rsqrt().to(dtype)):
        pytest.skip("this PyTorch rounds the rsqrt of scattered values twice")
    stock = norm_of(ROUNDINGS[name])
    ours, report = patched_copy(stock)
    assert kinds(report.replaced) == ["norm"]
    x = torch.randn(4, 50, WIDTH).to(device, dtype).transpose(0, 1)
    wanted, found = stock.to(device, dtype)(x), ours.to(device, dtype)(x)
    assert "aten::mul" not in operators_in(lambda: ours(x))
    assert (found.dtype, found.stride()) == (wanted.dtype, wanted.stride())
    assert (found == wanted).float().mean() > 0.99


class Doubled(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, gradient: 2 * gradient)


def counting(module, x):
    module.eps *= 2
    return unit(module, x)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        (lambda m, x: x - x.mean(1, keepdim=True), "the last axis"),
        (lambda m, x: unit(m, x) * x.shape[0], "other values"),
        (lambda m, x: unit(m, x) if x.max() > 0 else x, "calls max"),
        (lambda m, x: Doubled.apply(unit(m, x)), "other gradients"),
        (lambda m, x: F.dropout(unit(m, x), 0.1), "calls dropout"),
        (counting, "changes the module"),
    ],
)
def test_what_does_not_match_is_left_with_the_reason(formula, reason):
    module = norm_of(formula)
    stock, state = type(module), torch.get_rng_state()
    report = rt.patch(module)
    assert not report.replaced
    assert reason in report.left[0].reason
    assert reason in str(report)
    assert type(module) is stock
    assert module.eps == 1e-6
    assert torch.equal(state, torch.get_rng_state())


def test_a_changed_setting_is_followed():
    stock = norm_of(ROUNDINGS["at each step"])
    ours, _ = patched_copy(stock)
    x = torch.randn(2, 3, WIDTH)
    stock.eps = ours.eps = 0.5
    torch.testing.assert_close(ours(x), stock(x))


class WithActivation(nn.Module):
    def __init__(self, activation, offset):
        super().__init__()
        self.gate, self.up, self.down = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.activation, self.config = activation, SimpleNamespace(of={"up": [offset]})

    def forward(self, x):
        return self.down(self.activation(self.gate(x)) * (self.up(x) + self.config.of["up"][0]))


def test_functions_and_configurations_are_settings_too():
    x = torch.randn(2, 3, WIDTH)
    for activation, offset in [(F.silu, 1), (F.gelu, 1), (F.gelu, 2), (lambda x: x.relu(), 2)]:
        stock = WithActivation(activation, offset)
        ours, report = patched_copy(stock)
        assert kinds(report.replaced) == ["gated MLP"]
        torch.testing.assert_close(ours(x), stock(x))
    stock.config.of["up"][0] = ours.config.of["up"][0] = 5
    torch.testing.assert_close(ours(x), stock(x))


def test_norms_without_parameters_and_lazy_modules():
    report = rt.patch(nn.Sequential(nn.LayerNorm(24, elementwise_affine=False), nn.LazyLinear(3)))
    assert (kinds(report.replaced), kinds(report.left)) == (["norm"], ["lazy module"])


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.both, self.down = nn.Linear(WIDTH, 96), nn.Linear(48, WIDTH)
        self.activation, self.dropout = nn.SiLU(), nn.Dropout(0.0)

    def forward(self, x):
        both = self.both(x)
        gate, up = both[..., ::2].clamp(max=1.0), both[..., 1::2]
        return self.dropout(self.down(self.activation(gate) * (up + 1)))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LayerNorm(WIDTH), nn.RMSNorm(WIDTH, 1e-5)
        self.mix, self.mlp = nn.Linear(WIDTH, WIDTH), Gated()

    def forward(self, x):
        x = x + self.mix(self.first(x))
        return x + self.mlp(self.second(x))


class Model(nn.Module):
    def __init__(self, loss=None):
        super().__init__()
        torch.manual_seed(0)
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.Sequential(Block(), Block())
        self.head = nn.Linear(WIDTH, VOCABULARY)
        self.loss = loss or shifted_loss

    def forward(self, tokens, has_loss=True):
        logits = self.head(self.blocks(self.tokens(tokens)))
        return logits, self.loss(logits, tokens) if has_loss else None


def shifted_loss(logits, tokens):
    shifted = (logits[..., :-1, :] * 0.5).contiguous()
    loss = nn.CrossEntropyLoss(label_smoothing=0.1)
    return loss(shifted.view(-1, shifted.size(-1)), tokens[:, 1:].reshape(-1))


TOKENS = torch.arange(24).view(3, 8) * 7 % VOCABULARY


def check_step(ours, stock, tokens=TOKENS, then=lambda logits, loss: loss):
    losses = [then(*each(tokens)) for each in (ours, stock)]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(gradients_of(ours, losses[0]), gradients_of(stock, losses[1]))


def test_a_plain_model(device):
    stock = Model().to(device)
    ours, report = patched_copy(stock)
    assert kinds(report.replaced) == ["gated MLP", "loss", "norm", "residual add"]
    assert "replaced norm 'blocks.*.first' (2 times)" in str(report)
    assert not report.left
    tokens = TOKENS.to(device)
    check_step(ours, stock, tokens)
    used = operators_in(lambda: ours(tokens))
    assert not {"aten::silu", "aten::layer_norm", "aten::log_softmax"} & set(used)
    assert used.count("aten::linear") == 6
    assert "aten::silu" in operators_in(lambda: stock(tokens))

    rt.unpatch(ours)
    assert [type(each) for each in ours.modules()] == [type(each) for each in stock.modules()]


def test_hooks_are_never_skipped():
    stock, calls = Model(), []
    early = stock.blocks[0].mlp.activation.register_forward_hook(lambda *_: calls.append("gate"))
    stock.blocks[0].second.register_forward_hook(lambda module, x, y: 2 * y)
    ours, report = patched_copy(stock)
    assert [each.module for each in report.left] == ["blocks.0.mlp", "blocks.0.second"]
    early.remove()
    for model in (ours, stock):
        model.blocks[1].mlp.activation.register_forward_hook(lambda module, x, y: y + 1)
        model.blocks[1].mlp.both.register_forward_hook(lambda module, x, y: -y)
        model.blocks[1].second.register_forward_pre_hook(lambda module, x: x[0] + 1)
        model.head.register_forward_hook(lambda module, x, y: y.flip(-1))
    check_step(ours, stock)
    assert calls == ["gate"]


def test_a_projection_of_another_dtype_runs_once():
    stock, calls = Gated(), []
    stock.down.double()
    stock.both.register_forward_hook(lambda module, x, y: calls.append(1) or y.double())
    ours, _ = patched_copy(stock)
    x = torch.randn(2, 3, WIDTH)
    torch.testing.assert_close(ours(x), stock(x))
    assert len(calls) == 2


class Squared(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, gradient):
        return 2 * ctx.saved_tensors[0] * gradient


def z_loss(logits):
    return logits.logsumexp(-1).square().mean()


def after_another_optimizer(logits, loss):
    torch.optim.SGD([nn.Parameter(torch.zeros(1))]).step()
    return loss + z_loss(logits)


@pytest.mark.parametrize(
    "then",
    [
        after_another_optimizer,
        pytest.param(
            lambda logits, loss: loss + checkpoint(z_loss, logits, use_reentrant=False),
            marks=pytest.mark.skipif(torch.__version__ < "2.8", reason="it hides its checkpoints"),
        ),
        lambda logits, loss: loss + torch.compile(z_loss, backend="aot_eager")(logits),
        lambda logits, loss: loss + logits.logsumexp(-1).square().mean(),
        lambda logits, loss: loss + Squared.apply(logits[:, 1]).mean(),
        lambda logits, loss: loss.mul_(2) + torch.stack([logits, logits])[..., 3].mean(),
        lambda logits, loss: (logits / 2).mean() + logits.zero_().sum(),
    ],
)
def test_logits_are_there_with_their_gradients(then):
    stock = Model()
    check_step(patched_copy(stock)[0], stock, then=then)


@pytest.mark.parametrize(
    "loss",
    [
        lambda logits, tokens: F.cross_entropy(logits.transpose(1, 2), tokens),
        lambda logits, tokens: F.cross_entropy(
            logits[..., :40].flatten(0, 1), tokens.view(-1) % 40
        ),
        lambda logits, tokens: F.cross_entropy(logits[:, 0], logits[:, 1].softmax(-1).detach()),
        lambda logits, tokens: F.cross_entropy(
            logits.mul_(3)[0], tokens[0], reduction="none"
        ).sum(),
        lambda logits, tokens: F.cross_entropy(
            logits[1].double(), tokens[0], logits.new_ones(50).double()
        ),
        lambda logits, tokens: checkpoint(shifted_loss, logits, tokens, use_reentrant=False),
    ],
)
def test_other_losses_stay_right(loss):
    stock = Model(loss)
    check_step(patched_copy(stock)[0], stock)


def test_logits_without_a_loss_are_plain():
    ours, _ = patched_copy(Model())
    assert type(ours(TOKENS, has_loss=False)[0]) is torch.Tensor
    with torch.no_grad():
        assert type(ours(TOKENS)[0]) is torch.Tensor


def test_late_logits_are_those_of_the_old_weights():
    stock = Model()
    ours, _ = patched_copy(stock)
    logits, loss = ours(TOKENS)
    loss.backward()
    torch.optim.SGD(ours.parameters(), 1.0).step()
    torch.testing.assert_close(logits.detach(), stock(TOKENS)[0].detach())

    logits, _ = ours(TOKENS)
    nn.init.zeros_(ours.head.weight)
    with pytest.raises(RuntimeError, match="has changed since the forward pass"):
        logits.argmax()


def test_a_forward_that_another_tool_holds_outlives_unpatch():
    stock = Model()
    ours, _ = patched_copy(stock)
    ours.blocks[0].forward = functools.partial(ours.blocks[0].forward)
    for step in (rt.unpatch, rt.patch):
        step(ours)
        check_step(ours, stock)


def test_a_hook_on_the_output_layer_brings_back_the_gradient_of_the_logits():
    ours, _ = patched_copy(Model())
    ours.head.register_forward_hook(lambda *_: None)
    logits, loss = ours(TOKENS)
    assert torch.autograd.grad(loss, logits)[0].any()


def test_a_hook_on_late_logits_does_not_compute_them():
    logits, _ = patched_copy(Model())[0](TOKENS)
    seen = []
    logits.register_hook(lambda gradient: gradient * 2)
    logits.register_hook(seen.append)
    removed = logits.register_hook(seen.append)
    assert not logits.recipe.projection.is_computed
    total = logits.sum()
    removed.remove()
    total.backward()
    torch.testing.assert_close(seen, [torch.full(logits.shape, 2.0)])


def test_compilers_and_transforms_get_the_own_code():
    stock = Model()
    ours, _ = patched_copy(stock)
    torch.compiler.reset()
    ours.compile(fullgraph=True, backend="aot_eager")
    check_step(ours, stock)
    x = torch.randn(2, 3, WIDTH)
    torch.testing.assert_close(*[torch.func.jacrev(each.blocks)(x) for each in (ours, stock)])


def test_a_forward_without_source_is_left():
    names = {"nn": nn}
    exec("def forward(self, x): return self.norm(x + x)", names)
    module = type("Block", (nn.Module,), {"forward": names["forward"]})()
    module.norm = nn.LayerNorm(WIDTH)
    report = rt.patch(module)
    assert kinds(report.replaced) == ["norm"]
    assert "the source of its forward" in report.left[0].reason


def test_it_does_not_import_transformers():
    script = (
        "import sys, torch, rowjit.torch\n"
        "assert rowjit.torch.patch(torch.nn.LayerNorm(8)).replaced\n"
        "assert 'transformers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_layers_with_equal_partial_functions_share_a_probe(monkeypatch):
    from rowjit.torch._patch import probe

    probes, confirm = [], probe.confirm
    monkeypatch.setattr(probe, "confirm", lambda *a: probes.append(a) or confirm(*a))

    def formula(module, x, power):
        return module.weight * unit(module, x) * power

    kind = type("Norm", (Norm,), {})
    model = nn.Sequential(*[kind(functools.partial(formula, power=p)) for p in (2.0, 2.0, 3.0)])
    ours, report = patched_copy(model)
    x = torch.randn(2, 3, WIDTH)
    torch.testing.assert_close(ours(x), model(x))
    assert (len(report.replaced), len(probes)) == (3, 2)
