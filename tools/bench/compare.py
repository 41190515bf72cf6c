"""Times every op, a serving trace and three models' training steps, beside each installed peer.

It writes comparison.json, comparison.md, specialists.png and softmax.png. It needs PyTorch,
Matplotlib and the rowjit package, and a GPU with 80 GB. The steps need transformers.
"""

import argparse
import re
import sys
from pathlib import Path

from comparison.plot import PLOTS
from comparison.results import Results
from comparison.tables import markdown


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument(
        "--only",
        default="",
        metavar="REGEX",
        help="the calls to time, as in 'norm.*x768', 'trace' or 'step qwen3'",
    )
    parser.add_argument("--peer", action="append", default=[], help="take only the peers named")
    parser.add_argument(
        "--resume", action="store_true", help="keep what the folder has, and time the rest"
    )
    parser.add_argument(
        "--redraw", action="store_true", help="time nothing, and use the folder's comparison.json"
    )
    return parser.parse_args()


def measured(folder: Path, only: str, peers: list[str], earlier: Results | None) -> Results:
    from comparison.run import run  # Redrawing needs no PyTorch.

    results = earlier
    for results in run(re.compile(only), peers, earlier):
        (folder / "comparison.json").write_text(results.to_json(), encoding="utf-8")
    if results is None:
        raise ValueError("none of these peers takes part in those")
    return results


def saved(path: Path) -> Results:
    try:
        return Results.from_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def main() -> int:
    arguments = parse_arguments()
    folder: Path = arguments.folder
    try:
        if arguments.redraw:
            results = saved(folder / "comparison.json")
        else:
            folder.mkdir(parents=True, exist_ok=True)
            earlier = saved(folder / "comparison.json") if arguments.resume else None
            results = measured(folder, arguments.only, arguments.peer, earlier)
        (folder / "comparison.md").write_text(markdown(results), encoding="utf-8")
        for name, plot in PLOTS.items():
            if not plot(results, folder / name):
                (folder / name).unlink(missing_ok=True)
    except (ImportError, OSError, RuntimeError, ValueError, re.error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError | re.error) else 1
    for fault in results.our_faults():
        print(f"error: rowjit fails, or is wrong, in {fault}", file=sys.stderr)
    return 1 if results.our_faults() else 0


if __name__ == "__main__":
    sys.exit(main())
