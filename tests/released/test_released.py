"""What was written against a release, or stored by it, still works.

A release's folder is never edited: if one of its tests fails, mend the library. A new release gets
a new folder, and its files get lines in SHA256SUMS.
"""

import hashlib

from releases import FOLDERS, ROOT, frozen_tests

globals().update(frozen_tests(with_torch=False))


def test_no_frozen_file_is_changed_added_or_removed():
    lines = (ROOT / "SHA256SUMS").read_text().splitlines()
    listed = {name: digest for digest, name in map(str.split, lines)}
    found = {
        path.relative_to(ROOT).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for folder in FOLDERS
        for path in folder.rglob("*")
        if path.is_file() and path.parent.name != "__pycache__"
    }
    assert found
    assert found == listed
