"""The quantisers against the same formulas in PyTorch."""

import re
from pathlib import Path

import pytest

import rowjit

torch = pytest.importorskip("torch")
rt = pytest.importorskip("rowjit.torch")

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "configs/programs"
LARGEST = {torch.float8_e4m3fn: 448.0, torch.float8_e5m2: 57344.0, torch.int8: 127.0}
E8M0 = getattr(torch, "float8_e8m0fnu", None)
needs_e8m0 = pytest.mark.skipif(E8M0 is None, reason="this PyTorch has no e8m0")


def random(device, *shape, dtype=torch.bfloat16):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(device, dtype)


def quantized(value, dtype, group):
    groups = value.float().unflatten(-1, (-1, group or value.shape[-1]))
    largest = torch.tensor(LARGEST[dtype], device=value.device)
    scale = groups.abs().amax(-1, keepdim=True).clamp_min(1e-10) / largest
    y = (groups / scale).clamp(-largest, largest)
    y = y.round() if dtype == torch.int8 else y
    return y.to(dtype).flatten(-2), scale.squeeze(-1) if group else scale[..., 0, 0]


def assert_same_bytes(actual, wanted):
    assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
    assert torch.equal(actual.contiguous().view(torch.uint8), wanted.contiguous().view(torch.uint8))


def rows_for(device):
    return 24 if device == "cpu" else 2048


@pytest.mark.parametrize("group", [0, 32, 128])
@pytest.mark.parametrize("dtype", list(LARGEST))
def test_quantize_gives_the_bytes_of_the_formula(device, dtype, group):
    x = random(device, rows_for(device), 1024)
    y, scale = rowjit.quantize(x, group=group, dtype=dtype)
    for actual, wanted in zip((y, scale), quantized(x, dtype, group), strict=True):
        assert_same_bytes(actual, wanted)
    spread = scale.repeat_interleave(group, -1) if group else scale[:, None]
    assert_same_bytes(rowjit.dequantize(y, scale, group=group), y.float() * spread)
    half = rowjit.dequantize(y, scale, group=group, dtype=torch.bfloat16)
    assert_same_bytes(half, (y.float() * spread).bfloat16())


@pytest.mark.parametrize("group", [0, 128])
def test_the_fused_ops_quantise_the_unrounded_result(device, group):
    x, residual = random(device, 2, rows_for(device), 1024)
    weight = random(device, 1024)
    total = x.float() + residual
    norm = total * torch.rsqrt(total.square().mean(-1, keepdim=True) + 1e-6) * weight
    y, scale, summed = rowjit.rms_norm_quantize(
        x, weight, residual, group=group, outputs=["y", "scale", "sum"]
    )
    wanted = quantized(norm, y.dtype, group)
    assert_same_bytes(summed, x + residual)
    # The sums are made in another order, which can move a tie.
    assert (y.float() != wanted[0].float()).float().mean() < 1e-3
    torch.testing.assert_close(scale, wanted[1], rtol=1e-6, atol=0)

    y, scale = rowjit.swiglu_quantize(x, residual, group=group)
    assert_same_bytes(rowjit.swiglu_quantize(torch.cat([x, residual], -1), group=group)[0], y)
    wanted = quantized(torch.nn.functional.silu(x.float()) * residual, y.dtype, group)
    torch.testing.assert_close(scale, wanted[1], rtol=1e-6 if device == "cpu" else 0, atol=0)
    assert (y.float() != wanted[0].float()).float().mean() <= (1e-3 if device == "cpu" else 0)


@pytest.mark.parametrize("source", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"])
def test_every_finite_half_is_cast_to_pytorchs_byte(device, source, name):
    if not hasattr(torch, name):
        pytest.skip(f"this PyTorch has no {name}")
    dtype = getattr(torch, name)
    x = torch.arange(-32768, 32768, dtype=torch.int16).view(source).to(device)
    x = x[x.float().abs() <= torch.finfo(dtype).max]
    if dtype == E8M0 and torch.__version__ < "2.16":
        # PyTorch 2.11 rounds these up, although the smallest value is nearer.
        size = x.double().abs() * 2.0**127
        x = x[(size <= 1) | (size >= 1.5)]
    assert_same_bytes(rowjit.compile(f"input x\noutput y: {name} = x")(x), x.to(dtype))


@needs_e8m0
def test_a_power_of_two_is_rounded_up_and_matches_the_mxfp8_example(device):
    x = random(device, 8, 256)
    y, scale = rowjit.quantize(x, group=32, power_of_two=True)
    exact = quantized(x, y.dtype, 32)[1]
    assert scale.dtype == E8M0
    assert torch.equal(scale.float(), exact.log2().ceil().exp2())
    as_floats = rowjit.empty_scales(x, 32)
    rowjit.quantize(x, group=32, power_of_two=True, out={"scale": as_floats})
    assert torch.equal(as_floats, scale.float())
    for actual, wanted in zip(rowjit.load(PROGRAMS / "mxfp8.rj")(x), (y, scale), strict=True):
        assert_same_bytes(actual, wanted)


def test_the_example_of_llamas_norm_rounds_as_llama_does(device):
    x, weight = random(device, 24, 1024), random(device, 1024)
    norm = x.float() * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-6)
    wanted = weight * norm.bfloat16()
    y = rowjit.load(PROGRAMS / "llama_rms_norm.rj")(x, weight)
    assert (y != wanted).float().mean() < 1e-3
    assert (rowjit.rms_norm(x, weight) != wanted).float().mean() > 0.1


def test_the_asymmetric_example_uses_the_whole_range(device):
    x = random(device, 8, 256, dtype=torch.float32) + 1
    y, scale, zero = rowjit.load(PROGRAMS / "asymmetric_int8.rj")(x)
    assert (y.amin(-1) == -128).all()
    assert (y.amax(-1) >= 126).all()
    assert (((y - zero[:, None]) * scale[:, None] - x).abs() <= scale[:, None] * 0.501).all()


def test_scales_in_columns_have_padded_rows(device):
    x = random(device, 2, 5, 300)
    scale = rowjit.empty_scales(x, 128, column_major=True)
    assert (scale.shape, scale.stride()) == ((2, 5, 3), (5, 1, 12))
    assert rowjit.empty_scales(x, 128, column_major=True, row_multiple=128).stride(-1) == 128
    assert rowjit.empty_scales(x).shape == (2, 5)
    rowjit.quantize(x, group=128, outputs=["y", "scale"], out={"scale": scale})
    assert torch.equal(scale, rowjit.quantize(x, group=128)[1])
    assert rowjit.empty_scales(x[0, 0, 0], 4).shape == rowjit.quantize(x[0, 0, 0], group=4)[1].shape
    for group in (-1, 1.5):
        with pytest.raises(ValueError, match=f"group is {group}"):
            rowjit.empty_scales(x, group)
    with pytest.raises(ValueError, match="column_major=True"):
        rowjit.empty_scales(x, 4, row_multiple=128)


def test_a_compiled_model_gets_its_scales_in_columns(device):
    def scales(value, multiple):
        return rt.swiglu_quantize(value, group=32, column_major=True, row_multiple=multiple)[1]

    compiled = torch.compile(scales, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows, multiple, stride in ((5, None, 12), (7, None, 16), (7, 1, 14), (7, 128, 128)):
        x = random(device, 2, rows, 200)
        for scale in (scales(x, multiple), compiled(x, multiple)):
            assert scale.stride() == (rows, 1, stride)
            assert torch.equal(scale, rowjit.swiglu_quantize(x, group=32)[1])
    assert rt.quantize(x, dim=1, group=4, column_major=True)[1].stride() == (200, 400, 1)
    assert rt.quantize(x, column_major=True)[1].is_contiguous()
    peaks = rt.compile("input x\noutput y = max(x, group=2)")
    x = random(device, 3, 5, dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradgradcheck(lambda x: peaks(x, column_major=True), [x])


def test_a_description_gives_its_dtype_to_the_operand_that_takes_it():
    def dtypes(op, dtype, **call):
        outputs = rowjit.explain(op, (4, 256), dtype, arch="sm_90", **call)["outputs"]
        return {name: each["dtype"] for name, each in outputs.items()}

    for op in (rowjit.quantize, rt.quantize, "rms_norm_quantize"):
        assert dtypes(op, "i8") == {"y": "i8", "scale": "f32"}
        assert dtypes(op, "bf16", outputs={"y": "i8", "scale": None}) == dtypes(op, "i8")
    assert dtypes("dequantize", "bf16") == {"y": "bf16"}
    assert dtypes("dequantize", None) == {"y": "f32"}


@needs_e8m0
def test_an_infinity_comes_back_from_a_power_of_two(device):
    x = torch.tensor([torch.inf, 1, -torch.inf], device=device)
    y, scale = rowjit.quantize(x, power_of_two=True)
    assert y.float().tolist() == [448, 0, -448]
    assert rowjit.dequantize(y, scale).tolist() == [torch.inf, 0, -torch.inf]


def test_the_examples_of_the_manual(device):
    x, weight = random(device, 6, 256), random(device, 256)
    names = {"rowjit": rowjit, "x": x, "weight": weight, "gate_and_up": x}
    for code in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/quantization.md").read_text(), re.S
    ):
        exec(code, names)
    assert names["scale"].stride() == (1, 8)
    assert_same_bytes(names["scale"], quantized(x, names["y"].dtype, 128)[1])


@pytest.mark.parametrize("rows", [256, 20])
def test_scaled_mm_takes_the_outputs(gpu, rows):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("it needs a Hopper GPU")
    x, weight = random("cuda", rows, 512), random("cuda", 384, 512)
    for group in (0, 128):
        operands = []
        for each in (x, weight):
            y, scale = rt.quantize(each, group=group, column_major=True, row_multiple=1)
            operands.append((y, scale, rowjit.dequantize(y, scale, group=group)))
        (a, a_scale, a_back), (b, b_scale, b_back) = operands
        scales = (a_scale, b_scale.T) if group else (a_scale[:, None], b_scale[None])
        product = torch._scaled_mm(a, b.T, *scales, out_dtype=torch.bfloat16)
        torch.testing.assert_close(product.float(), a_back @ b_back.T, rtol=1e-2, atol=0.1)


def test_autograd_and_compile_know_groups(device):
    fake = rt.compile(
        "input x\ninput s per group=4\noutput y = cast(x / s, i8) * s\n"
        "output peak = max(x, group=4)"
    )
    x = random(device, 3, 10, dtype=torch.float32).requires_grad_()
    s = torch.full((3, 3), 0.25, device=device, requires_grad=True)
    y, peak = fake(x, s)
    (y.sum() + peak.sum()).backward()
    spread = s.detach().repeat_interleave(4, -1)[:, :10]
    torch.testing.assert_close(x.grad, 1.0 + (x == peak.repeat_interleave(4, -1)[:, :10]))
    rounding = torch.nn.functional.pad((x / spread).round() - x / spread, (0, 2))
    torch.testing.assert_close(s.grad, rounding.view(3, 3, 4).sum(-1))

    def round_trip(value, weight, group):
        gated, scale = rt.swiglu_quantize(value, group=group)
        back = rt.dequantize(gated, scale, group=group, dtype=torch.bfloat16)
        return rt.rms_norm_quantize(back, weight, group=group, dtype=torch.int8)

    compiled = torch.compile(round_trip, fullgraph=True, dynamic=True, backend="aot_eager")
    for width, group in ((96, 32), (200, 16), (64, 0)):
        value, weight = random(device, 4, 2 * width), random(device, width).requires_grad_()
        results = compiled(value, weight, group)
        for actual, wanted in zip(results, round_trip(value, weight, group), strict=True):
            assert_same_bytes(actual, wanted)


@pytest.mark.parametrize("group", [0, 4])
def test_dequantize_has_a_gradient_for_its_scale(device, group):
    x = torch.arange(16, device=device).to(torch.int8).view(2, 8)
    scale = torch.ones((2, 2) if group else (2,), device=device, requires_grad=True)
    rt.dequantize(x, scale, group=group).sum().backward()
    assert scale.grad.flatten().tolist() == ([6, 22, 38, 54] if group else [28, 92])
    assert torch.autograd.gradgradcheck(
        lambda each: rt.dequantize(x, each, group=group, dtype=torch.float64), [scale.double()]
    )
    half = scale.bfloat16()
    y = rt.dequantize(x // 8, half, group=group)
    (gradient,) = torch.autograd.grad(y.square().sum(), half, create_graph=True)
    (second,) = torch.autograd.grad(gradient.sum(), half)
    assert second.flatten().tolist() == ([0, 0, 8, 8] if group else [0, 16])
