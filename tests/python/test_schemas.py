"""The JSON Schemas must agree with what rowjit itself accepts."""

import copy
import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from jsonschema import Draft202012Validator

from rowjit.__main__ import COMMAND

ROOT = Path(__file__).parents[2]


def load(text):
    return json.loads(re.sub(r"(?m)^\s*//.*$", "", text))


def validator(name):
    schema = json.loads((ROOT / f"configs/schemas/{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def examples(key):
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs/tuning.md").read_text(), re.DOTALL)
    return [load(block) for block in blocks if f'"{key}"' in block]


def rowjit_accepts(document):
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(document, file)
        file.flush()
        command = [COMMAND, "check", file.name, "--arch", "sm_90"]
        return subprocess.run(command, capture_output=True).returncode == 0


def objects_of(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects_of(item)


def mutations(document):
    """The document with each key in turn misspelt, and with its value of a wrong type."""
    for index, members in enumerate(objects_of(document)):
        for key in members:
            for is_misspelt in (True, False):
                changed = copy.deepcopy(document)
                place = list(objects_of(changed))[index]
                value = place.pop(key)
                place.update({key + "x": value} if is_misspelt else {key: None})
                yield changed


class Schemas(unittest.TestCase):
    def test_shipped_files_are_valid(self):
        for name, folder in (("workload", "workloads"), ("tuning", "tuned")):
            paths = list((ROOT / "configs" / folder).glob("*.json"))
            self.assertTrue(paths)
            for path in paths:
                validator(name).validate(load(path.read_text()))

    def test_both_judge_a_list_of_axes_alike(self):
        entry = {"op": "softmax", "dtypes": ["f32"], "shapes": [[2, 3, 4]]}
        for axis, is_valid in (([0, -1], True), ([], False), ([0, 0], False), ([0, 8], False)):
            document = {"version": 1, "workloads": [entry | {"axis": axis}]}
            self.assertEqual(validator("workload").is_valid(document), is_valid, axis)
            self.assertEqual(rowjit_accepts(document), is_valid, axis)

    def test_both_accept_the_manual_and_refuse_each_mistake_in_it(self):
        for name, key in (("workload", "workloads"), ("tuning", "tuned")):
            schema = validator(name)
            document = {"$schema": "schema.json", **examples(key)[-1]}
            schema.validate(document)
            self.assertTrue(rowjit_accepts(document))
            del document["$schema"]
            for changed in mutations(document):
                self.assertFalse(schema.is_valid(changed), changed)
                self.assertFalse(rowjit_accepts(changed), changed)
