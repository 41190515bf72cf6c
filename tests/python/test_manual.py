"""The examples of the README and of the manual work, and its links lead somewhere."""

import json
import os
import re
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

import rowjit
from rowjit.__main__ import COMMAND

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
X = np.random.default_rng(0).normal(size=(4, 5)).astype("f4")


def blocks(*languages):
    found = [
        textwrap.dedent(code)
        for page in PAGES
        for language, code in FENCE.findall(page.read_text())
        # The tutorial's steps build on each other, so test_tutorial.py runs them.
        if language in languages and (page.name != "tutorial.md" or language == "cpp")
    ]
    assert found
    return found


def title(code):
    return code.splitlines()[0][:60]


def commands():
    text = "\n".join(blocks("sh")).replace("\\\n", "")
    lines = [line.removeprefix("$ ") for line in text.splitlines()]
    return [line for line in lines if re.match(r"(\w+=\S+ )*(build/)?rowjit ", line)]


def test_every_block_says_what_it_is():
    languages = {language for page in PAGES for language, _ in FENCE.findall(page.read_text())}
    assert languages == {"c", "cmake", "cpp", "json", "python", "rj", "sh", "text"}


@pytest.mark.parametrize("code", blocks("cpp", "c"), ids=title)
def test_the_runtime_tests_have_it(code):
    def bare(text):
        return re.sub(r"//.*|#include.*|\s", "", text)

    assert bare(code) in bare((ROOT / "tests/runtime/manual_test.cpp").read_text())


def test_python():
    names = {"x": X, "weight": np.ones(5, "f4"), "rowjit": rowjit}
    for code in blocks("python"):
        # NumPy has no 8-bit floats. The tests of rowjit.torch run the blocks that need PyTorch.
        if not re.search(r"import rowjit.torch|\brt\.|quantize\(", code):
            exec(code, names)
    assert names["y"].shape == names["dx"].shape == X.shape
    assert names["plan"]["kernels"] and "__global__" in names["source"]


def test_pytorch(gpu):
    torch = pytest.importorskip("torch")
    text = (ROOT / "configs/programs/softcap.rj").read_text()
    names = {"x": torch.randn(2, 4096, device="cuda"), "text": text}
    (code,) = [code for code in blocks("python") if "import rowjit.torch\n" in code]
    exec(code, names)
    assert names["y"].requires_grad and names["y"].sum().item() == pytest.approx(2)


@pytest.mark.parametrize("code", blocks("rj"), ids=title)
def test_a_program(code):
    assert rowjit.explain(rowjit.compile(code), (4, 6))["kernels"]


@pytest.mark.parametrize("code", blocks("json"), ids=title)
def test_a_file(code, tmp_path):
    if "algorithm" in code:
        generator = rowjit.Generator()
        generator.restore(code)
        assert json.loads(generator.save()) == json.loads(code)
        return
    (tmp_path / "programs").symlink_to(ROOT / "configs/programs")
    file = tmp_path / "workloads/example.json"
    file.parent.mkdir()
    file.write_text(code)
    done = subprocess.run([COMMAND, "check", file, "--arch", "sm_90"], capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("line", commands())
def test_a_command(line, tmp_path):
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    (tmp_path / "build").symlink_to(Path(COMMAND).parent)
    for name in ("in", "logits", "y", "dy"):
        np.save(tmp_path / name, X)
    workloads = [{"op": "softmax", "dtypes": ["f32"], "shapes": [[4, 5]]}]
    gpu = {"arch": "sm_80", "sm_count": 108, "max_shared_bytes": 166912}
    for name, document in {
        "decode": {"workloads": workloads},
        "serving": {"workloads": workloads},
        "tuned": {"tuned": []},
        "gpu": gpu | {"max_cluster_blocks": 1, "dependent_launch": False},
    }.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"version": 1, **document}))
    path = f"{Path(COMMAND).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "ROWJIT_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.run(line, shell=True, cwd=tmp_path, env=environment, capture_output=True)
    if re.search(r"rowjit (bench|tune|target)", line) and b"NVIDIA driver" in done.stderr:
        pytest.skip("its arguments are right, but it needs a GPU")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths(page):
    text = FENCE.sub("", page.read_text())
    for path, anchor in re.findall(r"]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
    for path in re.findall(
        r"(?<![\w/])(?:configs|docs|src|templates|tests|tools)/[\w/.*-]*[\w*]", text
    ):
        assert list(ROOT.glob(path)), path
