"""Fuzzes one reader, and solves and repairs what it lets through: python -m scripts.fuzz FORMAT DIR [SECONDS]

Needs `pip install atheris`, the tools of .ci/run and ../shared. FORMAT is a key of SEEDS. DIR keeps the corpus, and the shortest input
for each distinct fault: an exception other than InputError, or a written result that does not verify.
"""

import random
import re
import sys
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["declsched"]):
    import declsched
    import declsched.formats.llvm
    import declsched.formats.mim
    import declsched.formats.mir.document
    import declsched.formats.problem.sched_form
    import declsched.formats.spirv
    import declsched.formats.v8
    from declsched.generators import families
    from tests.checking import mir_cases
    from tests.kit import command, mir
    from tests.kit.llvm_trials import PROGRAMS, compiled, mutants
    from tests.kit.outside import ROOT, assemble, shared


def _files(pattern, *folders):
    return [
        path.read_bytes()
        for folder in (ROOT / "examples", *folders)
        for path in sorted(folder.rglob(pattern))
    ]


def _problems(form):
    sources = [families.generate(name, 20, 0) for name in families.NAMES]
    sources += [*_files("*.spvasm", shared("spirv/cases")), *_files("*.sched"), *_files("*.ll")]
    return [command.declsched("export", "-", "--to", form, stdin=source).text.encode() for source in sources]


def _llvm_functions():
    builds = [
        ("guards.c", "-O2 -g"),
        ("throws.cpp", "-O2", "clang++-19"),
        ("hash.c", "-O1"),
        ("tally.rs", "-O"),
    ]
    modules = [compiled(PROGRAMS / name, *rest) for name, *rest in builds]
    return [*_files("*.ll"), *(mutant for module in modules for mutant in mutants(module, range(30)))]


def _machine_functions():
    files = [mir.compiled(target, stage) for target in mir.TARGETS for stage in mir.STAGES]
    # Of the module, only the triple fits within the length of a seed.
    headers = [b"--- |\n  %s\n...\n" % re.search(rb"target triple.*", data)[0] for data in files]
    seeds = [case.encode() for case in mir_cases.VIOLATIONS.values()]
    for header, data in zip(headers, files, strict=True):
        seeds += [header + document for document in re.split(rb"(?m)^(?=---\n)", data)[1:]]
    return [*_files("*.mir", shared("mir")), *seeds]


SEEDS = {
    "spirv": lambda: _files("*.spvasm", shared("spirv")),
    "spirv-binary": lambda: map(assemble, _files("*.spvasm", shared("spirv/corpus"))),
    "json": lambda: _problems("json"),
    "sched": lambda: _problems("sched"),
    "llvm": _llvm_functions,
    "mim": lambda: _files("*.*i[mn]", shared("mim")),
    "mir": _machine_functions,
    "v8": lambda: _files("*.json", shared("v8")),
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


def _exercise_machine_ir(program, data):
    str(declsched.verify(program))
    document = program._document
    functions = {index: function for index, function in enumerate(document.functions) if not function.skipped}
    assert document.write(functions) == data


def exercise(data, form):
    try:
        program = declsched.load(data, format=form)
        if form == "mir":
            _exercise_machine_ir(program, data)
            return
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
    for number, seed in enumerate(SEEDS[name]()):
        if len(seed) < _LONGEST:
            (corpus / f"seed{number}").write_bytes(seed)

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
