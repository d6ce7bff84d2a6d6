"""What a release offered still works, and what its users stored still opens whole.

Each file under stored/ was written or accepted by a release. None may be changed to make a test pass.
"""

import json

import pytest

from tests.kit import interface
from tests.kit.command import declsched

# CHANGELOG.md gives the upgrade step for each.
WITHDRAWN = [f"declsched repair --solver {value}" for value in ("VALUE", "clingo", "z3")]


def test_nothing_that_a_release_offered_is_gone():
    promised = (interface.STORED / "interface.txt").read_text().splitlines()
    assert len(promised) > 500 and sorted(set(promised) - interface.promises()) == WITHDRAWN


@pytest.mark.parametrize("form", ["json", "sched"])
def test_a_problem_of_format_1_loses_no_key(form):
    ran = declsched("export", interface.STORED / f"problems-1/every-key.{form}", "--to", "json")
    assert json.loads(ran.output) == json.loads((interface.STORED / "problems-1/every-key.json").read_text())
