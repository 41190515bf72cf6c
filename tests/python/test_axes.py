"""Calls with a list of axes, against NumPy."""

import itertools

import numpy as np
import pytest

import rowjit

X = np.random.default_rng(0).normal(size=(2, 3, 4, 5))
ALL_AXES = [axes for count in range(1, 5) for axes in itertools.combinations(range(4), count)]

STATISTICS = rowjit.compile("""
input x
d = x - mean(x)
output center = mean(x)
output variance = mean(d * d)
""")
ROWS = rowjit.compile("""
input x
input w per column
input s per row
input t: i64 per row
output y = cumsum(x * w) + s + col / width
output best = argmax(x)
output taken = take(x, t) * take(w, t)
output total = sum_rows(x)
output place = 1000 * row_index + 10 * row + height
""")


def as_rows(x, axes):
    """With the reduced axes as one, after the others."""
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: x.ndim - len(axes)], -1)


def near(actual, wanted):
    assert actual.shape == np.shape(wanted)
    np.testing.assert_allclose(actual, wanted, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("axis", [(0, 2, 3), [0, 2, 3], (-1, 0, -2), (np.int64(0), 2, 3)])
def test_batch_statistics(axis):
    channels_last = np.ascontiguousarray(X.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    for x in [X, channels_last, X[::-1, :, ::2], X[:1], X[:, :1]]:
        center, variance = STATISTICS(x, axis=axis)
        near(center, x.mean((0, 2, 3)))
        near(variance, x.var((0, 2, 3)))


@pytest.mark.parametrize("axes", ALL_AXES)
def test_a_row_is_its_axes_in_row_major_order(axes):
    rows = as_rows(X, axes)
    others, width = rows.shape[:-1], rows.shape[-1]
    random = np.random.default_rng(1)
    w = random.normal(size=[X.shape[axis] for axis in axes])
    s, t = random.normal(size=others), random.integers(width, size=others)
    y, best, taken, total, place = ROWS(X, w, s, t, axis=axes[::-1])
    near(as_rows(y, axes), (rows * w.ravel()).cumsum(-1) + s[..., None] + np.arange(width) / width)
    near(best, rows.argmax(-1))
    near(taken, np.take_along_axis(rows * w.ravel(), t[..., None], -1)[..., 0])
    near(total, X.sum(tuple(set(range(4)) - set(axes))))
    index, height = np.arange(s.size).reshape(others), others[-1] if others else 1
    near(place, 1000 * index + 10 * (index % height) + height)


@pytest.mark.parametrize("axes", ALL_AXES)
def test_built_in_ops(axes):
    total = np.exp(X).sum(axes, keepdims=True)
    near(rowjit.softmax(X, axes), np.exp(X) / total)
    near(rowjit.logsumexp(X, axes, keepdim=True), np.log(total))
    near(rowjit.logsumexp(X, axes), np.log(total).squeeze(axes))
    y, mean = rowjit.layer_norm(X, axis=axes, eps=0, outputs=["y", "mean"])
    near(y, (X - X.mean(axes, keepdims=True)) / X.std(axes, keepdims=True))
    near(mean, X.mean(axes))
    near(rowjit.dropout(X, seed=1, axis=axes), rowjit.dropout(X, seed=1))


def test_a_backward_op():
    dcenter, dvariance = np.array([1.0, 2, 3]), np.array([-1.0, 0.5, 2])
    dx = STATISTICS.backward()(x=X, dcenter=dcenter, dvariance=dvariance, axis=(0, 2, 3))
    centered = X - X.mean((0, 2, 3), keepdims=True)
    near(dx, (dcenter[:, None, None] + 2 * dvariance[:, None, None] * centered) / 40)


def test_no_dimensions_and_no_elements():
    near(rowjit.logsumexp(np.array(3.0), (0,)), 3.0)
    near(rowjit.logsumexp(X[:0], (0, 2)), np.full((3, 5), -np.inf))
    assert rowjit.logsumexp(X[:, :0], (0, 2)).shape == (0, 5)


def test_element_index_needs_adjacent_axes():
    index = rowjit.compile("input x\noutput y = x * 0 + element_index")
    near(index(X, axis=(1, 2)), np.arange(X.size).reshape(X.shape))
    with pytest.raises(ValueError, match="element_index.*adjacent"):
        index(X, axis=(0, 2))
    with pytest.raises(ValueError, match="random draw.*adjacent"):
        rowjit.softmax_dropout(X, axis=(0, 2))


def test_explain():
    plan = rowjit.explain(STATISTICS, (8, "C=2..64", 7, 7), axis=[0, 2, 3])
    assert plan["outputs"]["variance"]["shape"] == ["C"]
    assert {kernel["layout"] for kernel in plan["kernels"]} == {"scattered"}


@pytest.mark.parametrize(
    ("axis", "error", "message"),
    [
        ((), ValueError, "list of axes is empty"),
        ((0, 0), ValueError, r"\[0, 0\] name axis 0 twice"),
        ([3, 1, -1], ValueError, r"\[3, 1, -1\] name axis 3 twice"),
        ((0, 4), ValueError, "axis 4 is out of range for rank 4"),
        ((0, -5), ValueError, "axis -5 is out of range"),
        (tuple(range(9)), ValueError, "9 axes"),
        ((0, 1.5), TypeError, "tuple of integers"),
        ((0, None), TypeError, "tuple of integers"),
        ((0, (1, 2)), TypeError, "tuple of integers"),
        ({0, 1}, TypeError, "tuple of integers"),
    ],
)
def test_wrong_axes(axis, error, message):
    with pytest.raises(error, match=message):
        STATISTICS(X, axis=axis)
    with pytest.raises(error, match=message):
        rowjit.explain(STATISTICS, X.shape, axis=axis)
