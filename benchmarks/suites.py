"""Real inputs, built from packages."""

from pathlib import Path

from tests.support.llvm_trials import UNSCHEDULED, compiled

PROGRAMS = Path(__file__).parent / "programs"
_O2 = "-O2 -fno-vectorize -fno-slp-vectorize"
STB_FLAGS = {"O2": _O2, "debug": f"{_O2} -g", "unscheduled": UNSCHEDULED}


def stb_module(form):
    return compiled(PROGRAMS / "stb.c", STB_FLAGS[form])
