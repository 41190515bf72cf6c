"""Prints what patching does to a training step, and the figures of its pieces.

python3 tools/bench/models.py [--models qwen3 ...] [--contenders stock rowjit ...] [--no-pieces]

It needs transformers. Liger is taken where it is installed.
"""

import argparse
import importlib.util

import python_costs
from comparison.tables import steps_table
from modelling import layers, steps
from modelling.contender import CONTENDERS, MODELS


def main() -> None:
    has_liger = importlib.util.find_spec("liger_kernel") is not None
    installed = [name for name in CONTENDERS if has_liger or name != "liger"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS))
    parser.add_argument("--contenders", nargs="+", choices=installed, default=installed)
    parser.add_argument("--no-pieces", action="store_true")
    options = parser.parse_args()
    if not has_liger:
        print("liger_kernel is not installed, so it is left out")
    for model in options.models:
        print(steps_table(steps.measure(model, options.contenders)), flush=True)
    if not options.no_pieces:
        python_costs.report_calls()
        layers.report_kernels()
        layers.report_loss()


if __name__ == "__main__":
    main()
