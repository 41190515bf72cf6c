"""A user's program on the whole of rowjit.torch."""

import pytest
import torch
from torch import nn

import rowjit
import rowjit.torch as rt

from .common import COUNTS, LOGITS, PROGRAMS, WORDS, near
from .interface import PAIRS, SHARES, WORDS_AT_42_251

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


def leaf(values, device):
    return torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)


def close(tensor, wanted):
    near(tensor.detach().cpu().double().numpy(), wanted, 3e-5)


@on_each_device
def test_functions(device):
    x, counts, pairs = leaf(LOGITS, device), leaf(COUNTS, device), leaf(PAIRS, device)
    target = torch.tensor([1, 0], device=device)
    close(rt.softmax(x.T, dim=0), SHARES.T)
    close(rt.softmax(x.T, axis=0), SHARES.T)
    close(rt.log_softmax(x, -1).exp(), SHARES)
    close(rt.logsumexp(x, dim=1, keepdim=True).exp(), [[8], [8]])
    close(rt.masked_softmax(x / 2, counts > 1, scale=2) * 28, [[0, 8, 20], [16, 12, 0]])
    close(rt.cumsum(counts, dim=0), [[1, 2, 5], [5, 5, 6]])
    close(rt.cumprod(counts), [[1, 2, 10], [4, 12, 12]])
    close(rt.layer_norm(pairs, eps=16), [[-0.6, 0.6], [0.6, -0.6]])
    y, rstd = rt.rms_norm(pairs, residual=pairs, eps=0, outputs=["y", "rstd"])
    close(torch.vstack([y, rstd]), [[0.2, 1.4], [-0.2, -1.4], [0.1, 0.1]])
    close(rt.cross_entropy(x, target, reduction="none"), [1.3862944, 0.6931472])
    close(rt.token_logprobs(x, target, outputs="entropy"), [0.9002561, 0.9743148])
    close(rt.sample(x, temperature=0), [2, 0])
    close(rt.arange(3, device=device), [0, 1, 2])
    assert rt.arange(1, 7, 2, like=x, dtype=torch.int32).tolist() == [1, 3, 5]
    assert rt.rms_norm(pairs.bfloat16(), dtype="f32").dtype == torch.float32


@on_each_device
def test_random_functions(device):
    state = {"seed": 42, "offset": 251}
    u = torch.tensor(WORDS_AT_42_251, dtype=torch.float64).numpy() / 2**32
    ones = leaf([1] * 5, device)
    assert rt.random_bits(shape=5, device=device, **state).tolist() == WORDS_AT_42_251
    close(rt.uniform(like=ones, **state), u)
    close(torch.special.ndtr(rt.normal(shape=(5,), device=device, **state).cpu()), u)
    close(rt.bernoulli(ones * 0.7, **state), u < 0.7)
    close(rt.softmax_dropout(ones, p=0.5, **state), 0.4 * (u >= 0.5))
    rt.dropout(ones, 0.75, **state).sum().backward()
    close(ones.grad, 4 * (u >= 0.75))


@on_each_device
def test_unseeded_draws_follow_pytorch(device):
    """Its generator is not rowjit's to freeze, but how a seed is taken from it is."""
    torch.manual_seed(5)
    seed = torch.randint(2**62, (), device=device).item()
    wanted = rowjit.uniform(shape=9, seed=seed).tolist()
    torch.manual_seed(5)
    assert rt.uniform(shape=9, device=device).tolist() == wanted
    assert rt.uniform(shape=9, device=device).tolist() != wanted
    generator = torch.Generator(device).manual_seed(5)
    assert rt.uniform(shape=9, device=device, generator=generator).tolist() == wanted


@on_each_device
def test_programs(device):
    text = "input x\ninput w per column\nparam k = 2\noutput y = k * x * w"
    for op in (rt.compile(text=text, name="scaled"), rt.Op(rowjit.compile(text, "scaled"))):
        assert isinstance(op, rt.Op) and op.name == "scaled"
        x, w = leaf(COUNTS, device), leaf([1, 2, 3], device)
        op(x, w=w, k=3).sum().backward()
        close(torch.vstack([x.grad, w.grad]), [[3, 6, 9], [3, 6, 9], [15, 15, 18]])
    softcap = rt.load(path=PROGRAMS / "softcap.rj")
    close(softcap(leaf(LOGITS, device), cap=1e4), SHARES)


@pytest.mark.parametrize("word", WORDS)
def test_word_is_a_name(word):
    x = leaf([1, 2], "cpu")
    rt.compile(f"input {word}\noutput y = {word} * {word}")(**{word: x}).sum().backward()
    rt.compile(f"input x\nparam {word} = 1\noutput y = x * {word}")(
        x, **{word: 10}
    ).sum().backward()
    rt.compile(f"input x\noutput {word} = x * 100")(x, outputs=word).sum().backward()
    assert x.grad.tolist() == [112, 114]


@on_each_device
@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("Softmax", [], {"dim": 0}),
        ("LogSoftmax", [-1], {}),
        ("LayerNorm", [3], {"eps": 0.5, "elementwise_affine": True, "bias": True}),
        ("LayerNorm", [(2, 3)], {"bias": False, "dtype": torch.float32}),
        ("RMSNorm", [3], {}),
        ("RMSNorm", [], {"normalized_shape": [3], "eps": 0.5, "elementwise_affine": False}),
        ("CrossEntropyLoss", [torch.tensor([1.0, 3.0, 9.0])], {"label_smoothing": 0.25}),
        ("CrossEntropyLoss", [], {"ignore_index": 0, "reduction": "none"}),
    ],
)
def test_module_stands_in(device, name, arguments, keywords):
    own, stock = (getattr(each, name)(*arguments, **keywords).to(device) for each in (rt, nn))
    assert isinstance(own, type(stock))
    for parameter in stock.parameters():
        nn.init.constant_(parameter, 1.5)
    own.load_state_dict(stock.state_dict())
    targets = [torch.tensor([1, 0], device=device)] if name == "CrossEntropyLoss" else []

    def values_and_gradients(module):
        x = leaf(LOGITS, device)
        y = module(x, *targets)
        return [y, *torch.autograd.grad(y.square().sum(), [x, *module.parameters()])]

    for found, wanted in zip(values_and_gradients(own), values_and_gradients(stock), strict=True):
        close(found, wanted.detach().cpu().numpy())


@pytest.mark.skipif(torch.__version__ < "2.11", reason="the release was traced from 2.11 on")
@on_each_device
def test_torch_compile(device):
    def shares(x):
        return rt.softmax(x, dim=-1) * 8

    x = leaf(LOGITS, device)
    y = torch.compile(shares, fullgraph=True, dynamic=True, backend="aot_eager")(x)
    close(y, COUNTS)
    y[:, 0].sum().backward()
    close(x.grad * 8, [[7, -2, -5], [16, -12, -4]])


@needs_gpu
def test_generator_on_the_device():
    state = torch.tensor([42, 251], device="cuda")
    words = rowjit.random_bits(like=state, shape=5, dtype="u32", generator=state)
    assert words.tolist() == WORDS_AT_42_251 and state.tolist() == [42, 253]
