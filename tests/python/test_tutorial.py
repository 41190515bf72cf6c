"""The tutorial's steps run in their order, and print what it shows."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from rowjit.__main__ import COMMAND

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)


def run_commands(text):
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    printed = ""
    for line in text.replace("\\\n", "").splitlines():
        done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
        if re.match("rowjit (bench|tune)", line) and "NVIDIA driver" in done.stderr:
            continue  # Its arguments are right, but it needs a GPU.
        assert done.returncode == 0, (line, done.stderr)
        printed += done.stdout
    return printed


@pytest.mark.parametrize("with_torch", [False, True], ids=["plain", "torch"])
def test_every_step(with_torch, device, tmp_path, monkeypatch):
    if with_torch:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROWJIT_CACHE_DIR", str(tmp_path / "cache"))
    if device == "cpu":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    names, printed = {}, ""
    for language, code in BLOCKS:
        if language in ("rj", "json"):
            Path(code.splitlines()[0].split()[-1]).write_text(code)
        elif language == "python" and (with_torch or "torch" not in code):
            exec(code, names)
        elif language == "sh" and not (with_torch and "rowjit tune" in code):
            printed = run_commands(code)
        elif language == "text":
            for part in code.split("...\n"):
                assert part in printed
    assert "restored" in names and ("trainable" in names) == with_torch
    assert Path("tuned.json").exists() == (device == "cuda" and not with_torch)
