"""Runs a model that torch.export saved.

It is LayerNorm, a user's program, dropout with a seed and RMSNorm, and gives the Softmax, the
LogSoftmax and the CrossEntropyLoss of that.
"""

import pytest
import torch

import rowjit.torch  # noqa: F401  It defines the operator that the graphs call.

from .common import FOLDER, near, read_json

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])


def results_of(model):
    x = ((torch.arange(24) * 7 % 11 - 5) / 4).reshape(3, 8).requires_grad_()
    shares, logarithms, loss = model(x, torch.tensor([1, 7, 4]))
    (loss + shares[:, 0].sum() + logarithms[:, 1].mean()).backward()
    gradients = {f"d {name}": parameter.grad for name, parameter in model.named_parameters()}
    return {"shares": shares, "logarithms": logarithms, "loss": loss, "d x": x.grad, **gradients}


@pytest.mark.parametrize("saved_by", [(2, 6), (2, 11)], ids=["2.6", "2.11"])
def test_exported_model(saved_by):
    if saved_by > VERSION:
        pytest.skip("PyTorch does not read the files of its later versions")
    major, minor = saved_by
    results = results_of(torch.export.load(FOLDER / f"model_{major}.{minor}.pt2").module())
    answers = read_json("model_answers.json")
    assert results.keys() == answers.keys()
    for name, wanted in answers.items():
        near(results[name].detach().numpy(), wanted, 2e-5)
