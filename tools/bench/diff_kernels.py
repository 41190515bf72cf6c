"""Compares two outputs of rowjit_kernels, and sorts the differences into kinds."""

import collections
import difflib
import re
import sys
from pathlib import Path

SHOWN_KINDS = 40


def sections_of(path: str) -> dict[str, str]:
    parts = re.split(r"^=== (.*)\n", Path(path).read_text(), flags=re.MULTILINE)
    if len(parts) == 1:
        sys.exit("a build printed no kernels; has it got rowjit_kernels?")
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def changes(old: str, new: str) -> set[str]:
    """The lines that differ, without the numbers and names that would make each case its own."""
    old_lines, new_lines = (
        re.sub(r"rowjit_\w+_[0-9a-f]{12}", "KERNEL", text).splitlines() for text in (old, new)
    )
    lines = list(difflib.unified_diff(old_lines, new_lines, n=0))[2:]
    kinds = {
        re.sub(r"\d+", "N", line[0] + " " + line[1:].strip()) for line in lines if line[0] != "@"
    }
    return kinds or {"only the kernel's name"}


def main() -> int:
    old, new = sections_of(sys.argv[1]), sections_of(sys.argv[2])
    kinds = collections.defaultdict(list)
    for title in sorted(old.keys() | new.keys()):
        if title not in old or title not in new:
            kinds[f"only in the {'old' if title in old else 'new'} build"].append(title)
        elif old[title] != new[title]:
            for kind in changes(old[title], new[title]):
                kinds[kind].append(title)
    for kind, titles in sorted(kinds.items(), key=lambda item: -len(item[1]))[:SHOWN_KINDS]:
        print(f"{len(titles):5}  {kind}\n       as in {titles[0]}")
    same = sum(new.get(title) == text for title, text in old.items())
    print(f"{same} of {len(old)} are the same byte for byte; {len(kinds)} kinds of difference")
    return 1 if kinds else 0


if __name__ == "__main__":
    sys.exit(main())
