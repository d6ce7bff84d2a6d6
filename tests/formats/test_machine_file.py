"""Machine files."""

import json
import random

import jsonschema
import pytest

from declsched.formats import machine_file
from tests.kit.command import declsched
from tests.kit.outside import ROOT
from tests.kit.pipelines import random_machine

EXAMPLE = ROOT / "examples/two-issue.machine.json"
BLEND = ROOT / "examples/blend.sched"
SCHEMA = json.loads((ROOT / "docs/machine.schema.json").read_text())
MUL = '"latency": 2, "unit": "mul"'


@pytest.mark.parametrize("seed", range(20))
def test_a_machine_is_written_as_it_was_read(seed):
    record = random_machine(random.Random(seed))
    machine = machine_file.read(json.dumps(record).encode())
    written = machine_file.dump(machine)
    assert machine_file.read(written.encode()) == machine
    jsonschema.validate(record, SCHEMA)
    jsonschema.validate(json.loads(written), SCHEMA)


def test_export_writes_the_machine_in_use():
    ran = declsched("export", BLEND, "--to", "machine", "--machine", EXAMPLE)
    assert ran.status == 0 and json.loads(ran.text) == json.loads(EXAMPLE.read_text())


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('"declsched": 1', '"declsched": 2', 2, "version 1 only"),
        ('"width": 2', '"width": 0', 4, '"width" has to be a whole number from 1 to 64'),
        ('"width": 2', '"widht": 2', 4, "did you mean 'width'?"),
        ('"width": 2,', '"width": 2', 5, "not valid JSON"),
        ('"mul": 1', '"mul": true', 5, "whole number"),
        (MUL, '"latency": 2.5, "unit": "mul"', 10, "whole number"),
        (MUL, '"unit": "mul"', 10, 'needs the key "latency"'),
        (MUL, '"latency": 2, "unit": "mull"', 10, "does not list \"mull\"; did you mean 'mul'?"),
        (MUL, '"latency": 2, "busy": 2', 10, 'needs a "unit"'),
        (MUL, MUL + ', "units": {}', 10, "not both"),
        (MUL, MUL + ', "slots": 0', 10, "never issues"),
        (MUL, MUL + ', "opens": 1', 10, "true or false"),
        (MUL, MUL + ', "write_back": [3, 2]', 10, 'item 2 of "write_back" has to be a whole number from 3'),
        (MUL, MUL + ', "forwarding": []', 10, "has to be an object"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(old, new, line, cause, tmp_path):
    (path := tmp_path / "m.json").write_text(EXAMPLE.read_text().replace(old, new))
    ran = declsched("solve", BLEND, "--objective", "cycles", "--machine", path)
    assert ran.status == 2 and f"{path}:{line}:" in ran.errors and cause in ran.errors


def test_an_op_that_the_machine_lacks_is_named(tmp_path):
    (path := tmp_path / "m.json").write_text(EXAMPLE.read_text().replace('"*"', '"add"'))
    ran = declsched("solve", BLEND, "--objective", "cycles", "--machine", path)
    assert ran.status == 2 and "has no op 'decrement'" in ran.errors
