"""The part of test_released.py that needs PyTorch."""

import pytest
from releases import frozen_tests

pytest.importorskip("torch")

globals().update(frozen_tests(with_torch=True))
