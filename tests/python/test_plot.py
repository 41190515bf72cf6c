import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "tools/bench/plot_ablation.py"
SERIES = ["one_kernel", "three_buckets", "three_buckets_unrolled", "heuristic", "tuned"]


class Plot(unittest.TestCase):
    def test_it_draws_and_sums_up_each_series(self):
        points = [
            {"width": width, **dict.fromkeys(SERIES, share)}
            for width, share in ((64, 0.25), (99, 1))
        ]
        document = {
            "gpu": "A $\\GPU$",
            "baseline_edges": [80],
            "dtypes": {"f32": {"edges": [64, 96], "points": points}},
        }
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "a.json").write_text(json.dumps(document))
            printed = subprocess.check_output(
                [sys.executable, SCRIPT, "a.json", "a.png"], cwd=folder, text=True
            )
            self.assertTrue(Path(folder, "a.png").read_bytes().startswith(b"\x89PNG"))
        self.assertIn("f32 tuned: 50.0%, 25.0%", printed)
