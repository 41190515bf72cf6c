"""Arrays of PyTorch, CuPy and JAX."""

import threading

import numpy as np
import pytest

import rowjit

X = np.random.default_rng(0).normal(size=(6, 40, 50)).astype("f4")


def test_torch_views(device):
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(X).to(device)
    for view in [
        x,
        x.bfloat16(),
        x.half().mT,
        x[1:, ::3, 1::2],
        x[0, 0].expand(3, 50),
        x[:0],
        x[0, 0, 0],
    ]:
        y = rowjit.softmax(view)
        assert type(y) is torch.Tensor and y.is_contiguous()
        torch.testing.assert_close(y, view.softmax(-1))
    assert rowjit.sample(x, temperature=0).equal(x.argmax(-1))
    assert rowjit.random_bits(shape=1, seed=0, like=x).tolist() == [0x6627E8D5]


def test_torch_does_not_lose_gradients_silently(device):
    torch = pytest.importorskip("torch")
    x = torch.ones(3, device=device, requires_grad=True)
    with pytest.raises(ValueError, match="rowjit.torch"):
        rowjit.softmax(x)
    y = x.exp()
    with torch.no_grad():
        rowjit.softmax(x, out=y)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.sum().backward()


def test_torch_results_come_from_its_allocator_on_its_stream(gpu):
    torch = pytest.importorskip("torch")
    x = torch.zeros(64, 128, device="cuda")
    before = torch.cuda.memory_allocated()
    y = rowjit.logsumexp(x)
    assert torch.cuda.memory_allocated() == before + 512
    with pytest.raises(ValueError, match="is on the host"):
        rowjit.softmax(x, out=torch.zeros(64, 128))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x.fill_(3)
        y = rowjit.logsumexp(x).cpu()
    torch.testing.assert_close(y, torch.full((64,), 3 + np.log(128)))

    results = []
    thread = threading.Thread(target=lambda: results.append(rowjit.softmax(x)))
    thread.start()
    thread.join()
    assert (results[0] == 1 / 128).all()


def test_a_generator_on_the_gpu_advances_in_a_graph(gpu):
    torch = pytest.importorskip("torch")
    state = torch.tensor([7, 0], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = rowjit.uniform(shape=8, like=state, generator=state)
    for offset in [0, 2]:
        graph.replay()
        assert y.tolist() == rowjit.uniform(shape=8, seed=7, offset=offset).tolist()


def test_prepare_leaves_nothing_to_compile(gpu):
    torch = pytest.importorskip("torch")
    rowjit.prepare("rms_norm", ("B=1..9", "N=100..130"), torch.float16, operands=["weight", "y"])
    compiles = rowjit.counters().compiles
    for width in [100, 111, 128]:
        x = torch.ones(5, width, dtype=torch.float16, device="cuda")
        assert (rowjit.rms_norm(x, x[0].clone()) == 1).all()
    assert rowjit.counters().compiles == compiles


def test_cupy_views(gpu):
    cupy = pytest.importorskip("cupy")
    x = cupy.asarray(X)
    for view in [x, x.T, x[::-1, 1:, ::-2], x.astype("f2"), x[:0]]:
        y = rowjit.cumsum(view, axis=1)
        assert type(y) is cupy.ndarray and y.dtype == view.dtype
        np.testing.assert_allclose(y.get(), rowjit.cumsum(view.get(), axis=1), rtol=2e-3, atol=1e-5)
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    y = rowjit.softmax(cupy.asarray(np.zeros((2, 8), bfloat16)))
    assert y.dtype == bfloat16 and (y.get() == 0.125).all()


def test_cupy_results_come_from_its_pool_on_its_stream(gpu):
    cupy = pytest.importorskip("cupy")
    wait = "long long end = clock64() + 100000000; while (clock64() < end) {} y = 3"
    slow_fill = cupy.ElementwiseKernel("", "float32 y", wait)
    x = cupy.zeros((2, 64), "f4")
    before = cupy.get_default_memory_pool().used_bytes()
    y = rowjit.logsumexp(x)
    assert cupy.get_default_memory_pool().used_bytes() > before
    long_rows, sizes = cupy.zeros((2, 2**22), "f4"), []
    with cupy.cuda.using_allocator(
        lambda size: sizes.append(size) or cupy.get_default_memory_pool().malloc(size)
    ):
        rowjit.logsumexp(long_rows, out=y)
    assert len(sizes) == 1
    np.testing.assert_allclose(y.get(), np.log(2**22), rtol=1e-6)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        slow_fill(x)
        y = rowjit.logsumexp(x).get()
    np.testing.assert_allclose(y, 3 + np.log(64), rtol=1e-6)


def test_jax(device):
    jax = pytest.importorskip("jax")
    place = jax.devices(device)[0]
    x = jax.device_put(X, place)
    for array in [x * 2, x.astype("bfloat16"), x[0, 0, 0]]:
        y = rowjit.softmax(array)
        assert isinstance(y, jax.Array) and y.dtype == array.dtype and y.devices() == {place}
        wanted = rowjit.softmax(np.asarray(array, "f4"))
        np.testing.assert_allclose(
            np.asarray(y, "f4"), wanted, rtol=200 * 2.0**-23 + (y.dtype != "f4") / 256
        )
    first, second = rowjit.logsumexp(x[0, 0]), rowjit.logsumexp(x[0, 1])
    np.testing.assert_allclose([first, second], rowjit.logsumexp(X[0, :2]), rtol=1e-6)
    assert (rowjit.sample(x, temperature=0) == x.argmax(-1)).all()
    total = rowjit.compile("input x\noutput y = sum_rows(x)")(x)  # It takes a workspace.
    np.testing.assert_allclose(total, X.sum((0, 1)), atol=1e-4)
    with pytest.raises(TypeError, match="cannot be written"):
        rowjit.softmax(x, out=x)
    with pytest.raises(TypeError, match="jax.jit"):
        jax.jit(rowjit.softmax)(x)
