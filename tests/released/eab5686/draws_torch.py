"""The draws of draws.py in PyTorch's tensors, and so on the GPU."""

import pytest
import torch

from .draws import DRAWS, SHAPE, check_draw, op_of

REALS = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}


def drawn_by_torch(draw, device):
    tensors = {
        name: torch.from_numpy(array).to(
            device, REALS[draw.dtype] if array.dtype.kind == "f" else None
        )
        for name, array in draw.inputs.items()
    }
    like = torch.empty((), device=device)
    arguments = tensors or {"like": like, "shape": SHAPE, "dtype": draw.dtype}
    results = op_of(draw)(**arguments, **draw.settings, outputs=list(draw.outputs))
    assert all(result.device.type == device for result in results)
    return [result.cpu().double().numpy() for result in results]


# The wide rows take the interpreter long, and draws.py has them.
@pytest.mark.parametrize("name", [name for name in DRAWS if "50257" not in name])
def test_on_the_interpreter(name):
    check_draw(name, drawn_by_torch(DRAWS[name], "cpu"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", DRAWS)
def test_on_the_gpu(name):
    check_draw(name, drawn_by_torch(DRAWS[name], "cuda"))
