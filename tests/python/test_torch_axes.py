"""rowjit.torch with a list of axes, against PyTorch's own ops."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import rowjit

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")
F = torch.nn.functional

EXAMPLE = Path(__file__).parents[2] / "tools/examples/group_norm.py"
BATCH_NORM = rt.compile("""
input x
input weight per row
d = x - mean(x)
output y = d * rsqrt(mean(d * d) + 1e-5) * weight
output variance = mean(d * d)
""")
SCALED = rt.compile("input x\ninput w per row\noutput y = sum(sin(x * w))")

# Ours, PyTorch's, and the shape of w, for x of [2, 3, 2, 4].
CASES = {
    "batch_norm": (
        lambda x, w: BATCH_NORM(x, w, dim=(0, 2, 3)),
        lambda x, w: (F.batch_norm(x, None, None, w, training=True), x.var((0, 2, 3), False)),
        (3,),
    ),
    "broadcast_rows": (
        lambda x, w: SCALED(x, w, axis=[-2, 0]),
        lambda x, w: (x * w).sin().sum((0, 2)),
        (4,),
    ),
    "logsumexp": (
        lambda x, w: rt.logsumexp(x * w, (-1, 1), keepdim=True),
        lambda x, w: (x * w).logsumexp((1, 3), True),
        (),
    ),
    "layer_norm": (
        lambda x, w: rt.layer_norm(x, w, w * 2, dim=(1, 3)),
        lambda x, w: F.layer_norm(x.transpose(1, 2), (3, 4), w, w * 2).transpose(1, 2),
        (3, 4),
    ),
    "layer_norm_of_channels": (
        lambda x, w: rt.layer_norm(x, w, dim=(1,)),
        lambda x, w: F.layer_norm(x.movedim(1, -1), (3,), w).movedim(-1, 1),
        (3,),
    ),
}


def random_inputs(device, *shapes):
    torch.manual_seed(0)
    options = {"device": device, "dtype": torch.float64, "requires_grad": True}
    return [torch.randn(shape, **options) for shape in shapes]


def with_gradients(function, inputs):
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    return *results, *torch.autograd.grad(sum(each.sin().sum() for each in results), inputs)


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name, device):
    ours, theirs, shape = CASES[name]
    inputs = random_inputs(device, (2, 3, 2, 4), shape)
    torch.testing.assert_close(with_gradients(ours, inputs), with_gradients(theirs, inputs))
    assert torch.autograd.gradgradcheck(ours, inputs)


@pytest.mark.parametrize("name", CASES)
def test_compile(name, device):
    ours, theirs, shape = CASES[name]
    torch.compiler.reset()
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    for batch in [2, 5]:
        inputs = random_inputs(device, (batch, 3, 2, 4), shape)
        torch.testing.assert_close(with_gradients(compiled, inputs), with_gradients(theirs, inputs))


def test_compile_follows_axes_that_change():
    compiled = torch.compile(
        lambda x, axes: rt.logsumexp(x, axes), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    x = torch.randn(2, 3, 4, 5)
    for axes in [(0, 2), (0, 3), (2, 3), [-1, 1, 2]]:
        torch.testing.assert_close(compiled(x, axes), x.logsumexp(axes))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_graph_is_saved_and_loaded(strict, tmp_path):
    ours, theirs, shape = CASES["batch_norm"]

    class Model(torch.nn.Module):
        def forward(self, x, w):
            return ours(x, w)

    example = (torch.randn(4, 3, 2, 4), torch.randn(shape))
    sizes = ({0: torch.export.Dim("batch")}, None)
    exported = torch.export.export(Model(), example, dynamic_shapes=sizes, strict=strict)
    torch.export.save(exported, tmp_path / "model.pt2")
    inputs = (torch.randn(7, 3, 2, 4), torch.randn(shape))
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    torch.testing.assert_close(loaded(*inputs), theirs(*inputs))


def test_axes_travel_beside_other_settings():
    x, target = torch.randn(3, 2, 4), torch.tensor([11, 5])
    options = {"reduction": "sum", "label_smoothing": 0.1, "ignore_index": 5}
    torch.testing.assert_close(
        rt.cross_entropy(x, target, dim=(0, 2), **options),
        F.cross_entropy(x.transpose(0, 1).flatten(1), target, **options),
    )


def test_explain_describes_a_training_call():
    plan = rowjit.explain(BATCH_NORM, (8, 3, 7, 7), dim=[0, 2, 3], requires_grad=True)
    assert plan["outputs"]["variance"]["shape"] == [3]


@pytest.mark.parametrize("place", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("dim", "error", "message"),
    [
        ((), ValueError, "list of axes is empty"),
        ((1, -3), ValueError, "name axis 1 twice"),
        ((0, 4), ValueError, "axis 4 is out of range"),
        ((0, 1.0), TypeError, "tuple of integers"),
        ((0, "1"), TypeError, "tuple of integers"),
    ],
)
def test_wrong_axes(dim, error, message, place):
    with pytest.raises(error, match=message):
        BATCH_NORM(*random_inputs(place, (2, 3, 2, 4), (3,)), dim=dim)


def test_the_group_norm_example(device):
    output = subprocess.check_output([sys.executable, EXAMPLE, f"--device={device}"], text=True)
    assert output.count("are right") == 2


@pytest.mark.parametrize("groups", [1, 3, 6])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_group_norm_keeps_the_memory_format(groups, memory_format, device):
    group_norm = runpy.run_path(str(EXAMPLE))["group_norm"]
    inputs = random_inputs(device, (2, 6, 3, 5), (6,), (6,))
    ours = with_gradients(
        lambda x, w, b: group_norm(x.contiguous(memory_format=memory_format), groups, w, b), inputs
    )
    theirs = with_gradients(lambda x, w, b: F.group_norm(x, groups, w, b), inputs)
    torch.testing.assert_close(ours, theirs)
    assert ours[0].is_contiguous(memory_format=memory_format)
