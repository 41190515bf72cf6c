"""Whatever a module of torch.nn takes, that of rowjit.torch takes, with the same result."""

import copy
import io

import pytest

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")

from test_torch import HAS_TORCHSCRIPT, Recorder, assert_near  # noqa: E402

MODULES = {
    "Softmax": {"dim": 1},
    "LogSoftmax": {"dim": -1},
    "LayerNorm": {"normalized_shape": (5, 16), "eps": 0.1},
    "RMSNorm": {"normalized_shape": 16},
    "CrossEntropyLoss": {"weight": torch.rand(5), "label_smoothing": 0.1},
}


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("name", MODULES)
def test_modules_stand_in(name, autocast, device):
    theirs = getattr(torch.nn, name)(**MODULES[name]).to(device)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours = getattr(rt, name)(**MODULES[name]).to(device)
    ours.load_state_dict(theirs.state_dict())
    x = (
        torch.randn(3, 5, 16, device=device).to(torch.bfloat16 if autocast else torch.float32)
        / 1000
    )
    target = [torch.randint(5, (3, 16), device=device)] if name == "CrossEntropyLoss" else []
    results = []
    for module in [copy.deepcopy(ours), theirs]:
        with torch.autocast(device, torch.bfloat16, enabled=autocast):
            y = module(x.requires_grad_(), *target)
        upstream = torch.arange(y.numel()).cos().view_as(y).to(y)
        results.append([y, *torch.autograd.grad(y, [x, *module.parameters()], upstream)])
    assert [each.dtype for each in results[0]] == [each.dtype for each in results[1]]
    assert_near(*results, 2e-2 if autocast else 1e-4)


def pair_of(name, device="cpu", **options):
    theirs = getattr(torch.nn, name)(**(options or MODULES[name])).to(device)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours = getattr(rt, name)(**(options or MODULES[name])).to(device)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def inputs_of(name):
    x = torch.randn(3, 5, 16)
    return (x, torch.randint(5, (3, 16))) if name == "CrossEntropyLoss" else (x,)


def with_tangent(module, x, *rest):
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(module(forward_ad.make_dual(x, x.cos()), *rest)).tangent


def compiled_jvp(module, x, *rest):
    torch.compiler.reset()

    def jvp(x):
        return torch.func.jvp(lambda x: module(x, *rest), (x,), (x.cos(),))

    return torch.compile(jvp, fullgraph=True, backend="aot_eager")(x)


class Holder(torch.nn.Module):
    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, x, target):
        is_loss = isinstance(self.module, torch.nn.CrossEntropyLoss)
        return self.module(x, target) if is_loss else self.module(x)


MODES = {
    "grad": lambda m, x, *rest: torch.func.grad(lambda x: m(x, *rest).sin().sum())(x),
    "vmap": lambda m, *inputs: torch.vmap(m)(*(torch.stack([each] * 2) for each in inputs)),
    "tangent": with_tangent,
    "compiled_jvp": compiled_jvp,
    "fx": lambda m, *inputs: torch.fx.symbolic_trace(m)(*inputs),
    "fx_within": lambda m, *inputs: torch.fx.symbolic_trace(Holder(m))(inputs[0], inputs[-1]),
    "export": lambda m, *inputs: torch.export.export(m, inputs).module()(*inputs),
}
if HAS_TORCHSCRIPT:
    MODES["trace"] = lambda m, x, *rest: torch.jit.trace(m, (x * 2, *rest))(x, *rest)
    MODES["script"] = lambda m, *inputs: torch.jit.script(m)(*inputs)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", MODULES)
def test_under_a_tracer_or_a_transform(name, mode):
    ours, theirs = pair_of(name)
    inputs = inputs_of(name)
    try:
        wanted = MODES[mode](theirs, *inputs)
    except (RuntimeError, torch.fx.proxy.TraceError):
        pytest.skip("PyTorch's own module does not take it")
    torch.testing.assert_close(MODES[mode](ours, *inputs), wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", MODULES)
def test_plain_tensors_reach_the_kernels(name):
    ours, _ = pair_of(name)
    with Recorder() as recorder:
        ours(*inputs_of(name))
    assert len(recorder.calls) == 1
    for strict in [False, True]:
        assert "rowjit.run" in str(torch.export.export(ours, inputs_of(name), strict=strict).graph)


def test_onnx_export():
    evaluator = pytest.importorskip("onnx.reference").ReferenceEvaluator
    pytest.importorskip("onnxscript")
    model = torch.nn.Sequential(pair_of("LayerNorm")[0], rt.Softmax(-1)).eval()
    (x,) = inputs_of("LayerNorm")
    file = io.BytesIO()
    torch.onnx.export(model, (x,), file, input_names=["x"])
    (y,) = evaluator(file.getvalue()).run(None, {"x": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(y), model(x))


@pytest.mark.parametrize("layout", [torch.jagged, torch.strided])
def test_nested_tensors(layout):
    ours, theirs = pair_of("LayerNorm", normalized_shape=16)
    x = torch.nested.nested_tensor([torch.randn(2, 16), torch.randn(5, 16)], layout=layout)
    torch.testing.assert_close(ours(x).unbind(), theirs(x).unbind())


def test_what_no_kernel_takes():
    logits = torch.tensor([1.0, 2, 3])
    assert rt.CrossEntropyLoss()(logits, torch.tensor([0.25, 0, 0.75])) == pytest.approx(0.907606)
    for name, options, x in [
        ("Softmax", {"dim": 0}, torch.randn([2] * 9)),
        ("LayerNorm", {"normalized_shape": 3, "eps": -1e-3}, logits),
        ("RMSNorm", {"normalized_shape": 3}, logits * (1 + 1j)),
    ]:
        ours, theirs = pair_of(name, **options)
        assert ours(x).equal(theirs(x))


@pytest.mark.filterwarnings("ignore:Mismatch dtype")
@pytest.mark.parametrize("weight_dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_rms_norm_has_the_eps_and_the_dtype_of_the_installed_pytorch(weight_dtype, device):
    ours, theirs = (each.to(weight_dtype) for each in pair_of("RMSNorm", device))
    x = (0.02 * torch.randn(4, 16, device=device)).bfloat16()
    assert ours(x).dtype == theirs(x).dtype
    assert_near([ours(x)], [theirs(x)], 2e-2)
