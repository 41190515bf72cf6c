import os
import subprocess
import tempfile

import pytest

from rowjit.__main__ import COMMAND

CACHE = tempfile.TemporaryDirectory()
os.environ["ROWJIT_CACHE_DIR"] = CACHE.name
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture(scope="session")
def gpu():
    if subprocess.run([COMMAND, "target"], capture_output=True).returncode != 0:
        pytest.skip("needs a GPU")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


def pytest_itemcollected(item):
    """So that `-k gpu` picks the tests that need one."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if "gpu" in item.fixturenames or any(
        isinstance(each, str) and each == "cuda" for each in values
    ):
        item.extra_keyword_matches.add("gpu")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except RuntimeError as error:
        if "float8 types are not supported by dlpack" in str(error):
            pytest.skip("this PyTorch cannot export 8-bit floats, as docs/platforms.md says")
        raise


@pytest.fixture(scope="session")
def ranks():
    from ranks import Ranks

    pool = Ranks()
    yield pool
    pool.stop()
