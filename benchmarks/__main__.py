"""Reproduces every figure in docs/figures.md, in a few hours: python -m benchmarks [PART...]

Needs what .ci/run installs, and npm, valgrind, fonts-dejavu-core and ../shared.
"""

import subprocess
import sys

PARTS = [
    *"speed readers scale open_problem solvers spirv floating llvm placements machine_code mir_placement motion gaps".split(),
    *"llvm_passes llvm_mutants exact compare_spirv compare_scale fuzz_logs hunt structuring".split(),
]


def main(names):
    if not set(names) <= set(PARTS):
        sys.exit(f"{__doc__}\nThe parts are {', '.join(PARTS)}.")
    failed = []
    for name in names or PARTS:
        print(f"\n# {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
