"""How `solve` grows with the size of one function: python -m benchmarks.scale"""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import DECLSCHED, fastest, figure
from tests.kit.families import loops_in_a_row


def main():
    for scheduled in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{count}.json") for count in (500, 5000)]
            for path in paths:
                path.write_text(json.dumps(loops_in_a_row(int(path.stem), scheduled)))
            commands = [(*DECLSCHED, "solve", path, "--json", "-o", Path(folder, "out")) for path in paths]
            small, large = fastest(commands, rounds=2)
        assert json.loads(large.output)["files"][0]["functions"][0]["status"] == "optimal"
        kind = "given a schedule" if scheduled else "no schedule"
        figure(f"100,000 nodes, {kind}: ms a node", large.seconds / 100, at_most=0.25)
        figure(f"100,000 nodes, {kind}: time over 10,000 nodes", large.seconds / small.seconds, at_most=13)
        figure(f"100,000 nodes, {kind}: MiB", large.mebibytes, at_most=2048)


if __name__ == "__main__":
    main()
