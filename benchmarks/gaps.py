"""Proofs by size, and how far other schedulers are from the optimum: python -m benchmarks.gaps [DIR]

Runs `declsched bench` on the real suites and on the families. With DIR, the suites and the reports stay there.
"""

import sys
from pathlib import Path

from benchmarks.measure import TWELVE_REGISTERS, bench, in_temporary_folder
from benchmarks.suites import SUITES, built
from declsched.bench import tables


def show(title, *shown):
    print(f"== {title}", *(line for table in shown for line in tables.as_text(table)), sep="\n", flush=True)


def main(root):
    real = []
    for name in SUITES:
        rows = bench(root / f"{name}.results", built(name, root), "--solver", "all")
        show(name, tables.statuses(rows), *tables.gap_tables(rows))
        real += rows
    show("the three suites", tables.proofs_by_size(real))
    rows = bench(root / "families.results", "--family", "all", "--solver", "all", "--baseline", "none")
    show("families", tables.statuses(rows), tables.proofs_by_size(rows))
    rows = bench(root / "registers.results", built("llvm", root), *TWELVE_REGISTERS, "--solver", "all")
    show(
        "llvm, with 12 registers",
        tables.statuses(rows),
        *tables.gap_tables(rows),
        tables.proofs_by_size(rows),
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]))
    else:
        in_temporary_folder(main)
