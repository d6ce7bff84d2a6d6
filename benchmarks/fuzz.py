"""Fuzzes one reader, and solves and repairs what it lets through: python -m benchmarks.fuzz FORMAT DIR [SECONDS]

Needs `pip install atheris`, spirv-as and ../shared. FORMAT is a key of SEEDS. DIR keeps the corpus, and the shortest input
for each distinct fault: an exception other than InputError, or a written result that does not verify.
"""

import random
import re
import sys
import traceback
from pathlib import Path

import atheris

from tests.support.outside import ROOT, assemble, shared

with atheris.instrument_imports(include=["declsched"]):
    import declsched
    import declsched.formats.llvm
    import declsched.formats.mim
    import declsched.formats.problem.sched_form
    import declsched.formats.spirv
    import declsched.formats.v8

SEEDS = {
    "spirv": "*.spvasm",
    "spirv-binary": "*.spvasm",
    "json": "*.json",
    "sched": "*.sched",
    "llvm": "*.ll",
    "mim": "*.*i[mn]",
    "v8": "*.json",
}
_LONGEST = 12_000
_PIECES = (rb"(?s).{1,4}", rb"[^\n]*\n|[^\n]+", rb"[%@#]?[\w.-]+|\s+|[^\w\s]")  # words, lines, tokens
_ODD_TOKENS = b'0 -1 1e999 99999999999999999999 null true [] {} "" \\ \xff'.split()


def mutate(data, longest, seed):
    """Mostly by whole lines and tokens, as random bytes seldom get past a lexer."""
    rng = random.Random(seed)
    pattern = _PIECES[0] if data.startswith(b"\x03\x02") else rng.choice(_PIECES[1:])
    if rng.random() < 0.25 or not (pieces := re.findall(pattern, data)):
        return atheris.Mutate(data, longest)
    at = rng.randrange(len(pieces))
    alike = [
        other
        for other, piece in enumerate(pieces)
        if (piece[:1], len(piece)) == (pieces[at][:1], len(pieces[at]))
    ]
    other = rng.choice(alike if rng.random() < 0.5 else range(len(pieces)))
    match rng.randrange(6):
        case 0:
            del pieces[at]
        case 1:
            pieces.insert(at, pieces[other])
        case 2:
            pieces.insert(at, pieces.pop(other))
        case 3:
            pieces[at] = rng.choice(_ODD_TOKENS)
        case _:
            pieces[at] = pieces[other]
    return b"".join(pieces)[:longest]


def exercise(data, form):
    try:
        program = declsched.load(data, format=form)
        result = declsched.solve(program) if hash(data) % 4 == 0 else None
        if hash(data) % 4 == 1:
            result = declsched.repair(program, time_limit=None if form != "spirv" else 2)
        written = result.to_bytes() if result and result.ok else None
    except declsched.InputError:
        return
    if written not in (None, data):
        again = declsched.verify(declsched.load(written, format=form))
        assert not any(function.violations for function in again.functions), str(again)


def main(name, folder, seconds=180):
    corpus, form = Path(folder, name), name.partition("-")[0]
    corpus.mkdir(parents=True, exist_ok=True)
    homes = [ROOT / "examples", *([shared(form)] if form in ("spirv", "mim", "v8") else [])]
    for number, path in enumerate(path for home in homes for path in sorted(home.rglob(SEEDS[name]))):
        if path.stat().st_size < _LONGEST and (name != "spirv-binary" or "corpus" in path.parts):
            (corpus / f"seed{number}").write_bytes(
                (assemble if name == "spirv-binary" else bytes)(path.read_bytes())
            )

    def one_input(data):
        try:
            exercise(data, form)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kept = Path(
                folder, f"fault-{name}-{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
            )
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)

    options = [
        f"-max_total_time={seconds}",
        f"-max_len={_LONGEST}",
        "-timeout=20",
        f"-artifact_prefix={folder}/fault-{name}-",
    ]
    atheris.Setup([sys.argv[0], str(corpus), *options], one_input, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
