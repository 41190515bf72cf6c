"""The calls that are compared."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

ITEM_BYTES = {"bf16": 2, "f32": 4}

# Ten times the L2 cache of an H100.
INPUT_BYTES = 512 << 20

SOFTMAX_WIDTHS = (8, 32, 100, 128, 197, 512, 1024, 1025, 2048, 4096, 8192, 16384, 32000, 50257)
SOFTMAX_WIDTHS_BEYOND_A_BLOCK = (65536, 128256, 151936, 262144)
SMALL_BATCHES = ((64, 128), (128, 512), (256, 512), (512, 2048), (1024, 4096))
FEW_LONG_ROWS = ((1, 32000), (1, 128256), (8, 151936), (32, 262144))
MIDDLE_AXES = ((32, 21, 512, 512), (64, 1000, 64, 64), (16, 32768, 512))
ATTENTION = (4, 16, 2048, 2048)
PATCHES = (576, 12, 197, 197)

WIDTHS_OF_OP = {
    "log_softmax": (4096, 128256),
    "logsumexp": (4096, 128256),
    "softmax_backward": (4096, 128256),
    "cumsum": (4096, 128256),
    "cumprod": (4096,),
    "layer_norm": (768, 4096, 16384),
    "rms_norm": (768, 4096, 16384),
    "rms_norm_residual": (768, 4096, 16384),
    "layer_norm_backward": (768, 4096, 16384),
    "rms_norm_backward": (768, 4096, 16384),
    "cross_entropy": (50257, 128256),
    "cross_entropy_dx": (50257, 128256),
    "token_logprobs": (50257, 128256),
}

SWEEP = "Softmax of many rows"
LATENCY = "Softmax of few rows"
OTHER = "Other ops"
RANDOM = "Random ops"
DECODING = "The sizes of a decoding step"
TRAINING = "The sizes of a training step"
PICKING = "Sampling, top-k and routing"
VIEWS = "Views"

VOCABULARY = 128256
DECODING_ROWS = (1, 16, 128)
TRAINING_SHAPES = ((2048, 4096), (8192, 4096), (8192, 7168), (32768, 128))
GROUPS = {"group": 128}


@dataclass(frozen=True)
class Case:
    op: str
    dtype: str
    shape: tuple[int, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    group: str = OTHER
    view: str = ""  # How its inputs lie, if they are not contiguous. inputs.py has the kinds.

    def __str__(self) -> str:
        settings = "".join(f" {name}={value}" for name, value in self.settings.items())
        shape = "x".join(map(str, self.shape))
        return f"{self.op}{settings} {self.dtype} {shape} {self.view}".rstrip()


def many_rows(width: int, dtype: str) -> tuple[int, int]:
    return INPUT_BYTES // (width * ITEM_BYTES[dtype]), width


def _decoding_cases() -> list[Case]:
    calls: list[tuple[str, tuple[int, ...], dict[str, Any]]] = [
        ("rms_norm", (4096,), {}),
        ("rms_norm", (7168,), {}),
        ("rms_norm_in_place", (4096,), {}),
        ("rms_norm_in_place", (7168,), {}),
        ("rms_norm_quantize", (4096,), {}),
        ("quantize", (7168,), GROUPS),
        ("swiglu_packed", (2 * 14336,), {}),
        ("rope", (40, 128), {}),
    ]
    return [
        Case(op, "bf16", (rows, *row), settings, DECODING)
        for op, row, settings in calls
        for rows in DECODING_ROWS
    ]


def _training_cases() -> list[Case]:
    norms = ("rms_norm", "rms_norm_residual", "rms_norm_backward", "layer_norm_backward")
    calls: list[tuple[str, tuple[int, ...], dict[str, Any]]] = [
        *((op, shape, {}) for op in norms for shape in TRAINING_SHAPES),
        ("rms_norm_in_place", (2048, 4096), {}),
        ("rms_norm_in_place", (8192, 7168), {}),
        ("layer_norm", (8192, 768), {}),
        ("layer_norm", (2048, 4096), {}),
        ("softmax", (8192, 1024), {}),
        ("softmax_backward", (8192, 1024), {}),
        ("swiglu", (2048, 3072), {}),
        ("swiglu", (8192, 14336), {}),
        ("swiglu_packed", (8192, 2 * 14336), {}),
        ("swiglu_backward", (8192, 14336), {}),
        ("geglu", (8192, 14336), {}),
        ("rope", (8192, 40, 128), {}),
        ("quantize", (8192, 7168), {}),
        ("quantize", (8192, 7168), GROUPS),
        ("rms_norm_quantize", (8192, 4096), {}),
        ("rms_norm_quantize", (8192, 4096), GROUPS),
        ("swiglu_quantize", (8192, 2 * 2048), GROUPS),
        ("cross_entropy", (512, 32000), {}),
        ("cross_entropy_dx", (512, 32000), {}),
        ("kl_div", (1024, VOCABULARY), {}),
        ("jsd", (1024, VOCABULARY), {}),
    ]
    return [Case(op, "bf16", shape, settings, TRAINING) for op, shape, settings in calls]


def _picking_cases() -> list[Case]:
    filters: list[dict[str, Any]] = [{}, {"top_k": 50}, {"top_p": 0.9}, {"top_k": 50, "top_p": 0.9}]
    calls: list[tuple[str, str, tuple[int, ...], dict[str, Any]]] = [
        *(("sample", "f32", (rows, VOCABULARY), own) for own in filters for rows in (1, 64, 256)),
        *(("top_k", "f32", (rows, VOCABULARY), {"k": 50}) for rows in (1, 64)),
        *(("top_k", dtype, (65536, 256), {"k": 8}) for dtype in ("bf16", "f32")),
        *(("route", "f32", (rows, 256), {"k": 8}) for rows in (256, 16384)),
    ]
    return [Case(*call, PICKING) for call in calls]


def _view_cases() -> list[Case]:
    calls = [
        ("softmax", (131072, 1024), "transposed"),
        ("softmax", (1 << 20, 77), "padded"),
        ("layer_norm", (256, 3136, 96), "transposed"),
        ("rms_norm", (8192, 32, 128), "sliced"),
        ("rms_norm", (16, 32, 128), "sliced"),
        ("rms_norm", (8192, 1536), "sliced"),
        ("swiglu", (8192, 4096), "sliced"),
    ]
    return [Case(op, "bf16", shape, {}, VIEWS, view) for op, shape, view in calls]


def all_cases() -> list[Case]:
    cases = [
        Case("softmax", dtype, many_rows(width, dtype), group=SWEEP)
        for dtype in ("f32", "bf16")
        for width in SOFTMAX_WIDTHS + SOFTMAX_WIDTHS_BEYOND_A_BLOCK
    ]
    cases += [
        Case("softmax", "f32", shape, group=LATENCY) for shape in SMALL_BATCHES + FEW_LONG_ROWS
    ]
    cases += [Case("softmax", "f32", many_rows(1 << 21, "f32"))]
    cases += [Case("softmax", "bf16", shape, {"axis": 1}) for shape in MIDDLE_AXES]
    cases += [Case("causal_softmax", "bf16", ATTENTION), Case("arange", "f32", (1 << 28,))]
    cases += [
        Case(op, "bf16", many_rows(width, "bf16"))
        for op, widths in WIDTHS_OF_OP.items()
        for width in widths
    ]
    cases += [Case("softmax_dropout", "bf16", each, group=RANDOM) for each in (ATTENTION, PATCHES)]
    cases += [
        Case(op, "bf16", (1 << 28,), group=RANDOM)
        for op in ("dropout", "uniform", "normal", "bernoulli")
    ]
    cases += [Case("random_bits", "f32", (1 << 27,), group=RANDOM)]
    return cases + _decoding_cases() + _training_cases() + _picking_cases() + _view_cases()
