"""Real C from libstb-dev, with clang 19: python -m benchmarks.llvm"""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import DECLSCHED, figure, run

LIBRARIES = ("image", "truetype", "image_write", "sprintf")


def main(folder):
    source, module, result = folder / "stb.c", folder / "stb.ll", folder / "out.ll"
    source.write_text(
        "".join(
            f"#define STB_{name.upper()}_IMPLEMENTATION\n#include <stb/stb_{name}.h>\n" for name in LIBRARIES
        )
    )
    clang = run(
        "clang-19", "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-S", "-emit-llvm", source, "-o", module
    )
    for options in ((), ("--registers", 12, "--time-limit", 2)):
        solve = run(*DECLSCHED, "solve", module, "--json", "-o", result, *options)
        run("opt-19", "-passes=verify", "-disable-output", result)
        functions = json.loads(solve.output)["files"][0]["functions"]
        totals = [
            [
                sum(each["cost"][name][when] for name in ("work", "spill") if name in each["cost"])
                for when in ("before", "after")
            ]
            for each in functions
        ]
        label = "12 registers, 2 s each" if options else "default objectives"
        proved = sum(each["status"] == "optimal" for each in functions)
        figure(
            f"{label}: per cent of {len(functions)} functions proved",
            100 * proved / len(functions),
            at_least=97 if options else 100,
        )
        figure(
            f"{label}: functions that cost more than LLVM's",
            sum(after > before for before, after in totals),
            at_most=0,
        )
        if not options:
            figure(f"{label}: solve over clang -O2", solve.seconds / clang.seconds, at_most=2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
