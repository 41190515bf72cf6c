"""Times calls that are drawn from a seed, beside a copy kernel, torch and torch.compile.

A new seed gives calls that nothing was tuned for. It needs PyTorch, the rowjit package and a GPU
with 40 GB. The exit status is 1 if a call fails or is wrong.
"""

import argparse
import contextlib
import math
import re
import sys
import time
from pathlib import Path

from surveying.call import Call
from surveying.draw import LARGEST_SIZE, LAYOUTS, SMALLEST_SIZE, draw_calls
from surveying.report import progress_line, report
from surveying.results import Results

UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def byte_count(text: str) -> int:
    match = re.fullmatch(r"(\d+) ?([KMG]iB)", text)
    size = int(match[1]) * UNITS[match[2]] if match else 0
    if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise argparse.ArgumentTypeError(f"{text!r} is no size from 64KiB to 1GiB, such as 16MiB")
    return size


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is no positive integer")
    return int(text)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="0 by default")
    add("--calls", type=positive_integer, default=40, help="how many; 40 by default")
    add("--size", type=byte_count, help="that of each call's first input, such as 16MiB")
    add("--layouts", choices=LAYOUTS, default="all", help="by default half are views")
    add("--no-peers", action="store_true", help="leave out torch and torch.compile")
    add("--time-limit", type=positive_integer, metavar="SECONDS", help="then report what is done")
    add("--jobs", type=positive_integer, help="the processes that compile")
    add("--save", type=Path, metavar="JSON", help="write the results here, after each call")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--list", action="store_true", help="print the calls, and time nothing")
    instead("--load", type=Path, metavar="JSON", help="report saved results, and time nothing")
    return parser.parse_args(words)


def drawn(arguments: argparse.Namespace) -> list[Call]:
    from surveying.catalog import VIEWS_BY_OP  # A report of saved results needs no PyTorch.

    return draw_calls(
        VIEWS_BY_OP, arguments.seed, arguments.calls, arguments.size, arguments.layouts
    )


def measured(arguments: argparse.Namespace) -> Results:
    deadline = time.monotonic() + (arguments.time_limit or math.inf)
    from surveying.run import describe_machine, run  # The import counts towards the limit.

    calls = drawn(arguments)
    size = f" --size {arguments.size >> 10}KiB" if arguments.size else ""
    draw = f"--seed {arguments.seed} --layouts {arguments.layouts}{size}"
    results = Results(describe_machine(), draw, len(calls))

    def save() -> None:
        if arguments.save:
            arguments.save.write_text(results.to_json(), encoding="utf-8")

    save()  # A path that cannot be written should fail before the work.
    with contextlib.suppress(KeyboardInterrupt):
        for row in run(calls, not arguments.no_peers, arguments.jobs, deadline):
            results.rows.append(row)
            print(progress_line(row), file=sys.stderr, flush=True)
            save()
    return results


def loaded(path: Path) -> Results:
    try:
        return Results.from_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def main(words: list[str]) -> int:
    arguments = parse_arguments(words)
    try:
        if arguments.list:
            print(*drawn(arguments), sep="\n")
            return 0
        results = loaded(arguments.load) if arguments.load else measured(arguments)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 1
    print(report(results), end="")
    return 1 if results.failures() or not results.rows else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
