"""Measures the figures of docs/figures.md. All parts at their full size take a few hours.

The status is 1 if a target is missed or a part does not finish. At the smallest size only counts are judged, such as those
of false verdicts: a time or a share says nothing there.
"""

import argparse
import compileall
import os
import sys
import tempfile
import traceback
from pathlib import Path

import pytest

from benchmarks import page, record
from benchmarks.measure import Job, collected_figures
from benchmarks.parts import PARTS
from tests.kit.outside import ROOT


def _positive(text):
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def _size(text):
    return text if text in ("smallest", "full") else _positive(text)


def _existing(text):
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def _parser():
    rows = [
        f"  {name:<20}{part.counts}: {part.smallest} to {part.full or 'all'}" for name, part in PARTS.items()
    ]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["parts, and what their sizes count:", *rows]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="all unless given")
    add("--size", type=_size, default="full", metavar="smallest|full|N")
    add("--record", action="store_true", help="put the figures in the record, and in docs/figures.md")
    add(
        "--page",
        action="store_true",
        help="run nothing, and fill the tables of docs/figures.md from the record",
    )
    add(
        "--only",
        nargs="+",
        default=[],
        metavar="TEXT",
        help="the rows, passes or files with this in their name",
    )
    add("--input", nargs="+", default=[], type=_existing, metavar="PATH", help="programs of your own")
    add("--against", metavar="FOLDER|COMMIT", help="another checkout, to run side by side")
    add("--first-seed", type=int, default=0, metavar="N")
    add("--jobs", type=_positive, default=1, metavar="N")
    add("--keep", type=Path, metavar="DIR", help="for false verdicts, and for inputs that are slow to build")
    return parser


def _options(arguments):
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part '{unknown[0]}'; --help lists them")
    if options.page and options.parts:
        parser.error("--page runs no part; --record runs parts and fills the page")
    if isinstance(options.size, int) and len(options.parts) != 1:
        parser.error("a number is the size of one part, as each counts something else")
    if options.record and (options.only or options.against or options.size == "smallest"):
        parser.error("--record takes whole parts, without --only, --against or --size smallest")
    options.parts = options.parts or list(PARTS)
    for option in ("only", "input", "against", "first-seed", "jobs", "keep"):
        attribute = option.replace("-", "_")
        if getattr(options, attribute) != parser.get_default(attribute):
            for name in options.parts:
                if option not in PARTS[name].options.split():
                    parser.error(f"the part '{name}' does not take --{option}")
    return options


def _job(part, options, folder):
    size = {"smallest": part.smallest, "full": part.full}.get(options.size, options.size)
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    return Job(
        size,
        Path(folder),
        is_smallest=options.size == "smallest",
        first_seed=options.first_seed,
        jobs=options.jobs,
        keep=options.keep and options.keep.resolve(),
        inputs=tuple(options.input),
        only=tuple(options.only),
        against=options.against,
    )


def _cpu_seconds():
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def _failures_of(name, options):
    """Runs one part. One that does not finish is not recorded, and one that misses a target is."""
    part, start = PARTS[name], _cpu_seconds()
    commit = record.current_commit() if options.record else None
    with tempfile.TemporaryDirectory() as folder, collected_figures() as figures:
        job = _job(part, options, folder)
        try:
            part.function(job)
        except (
            Exception,
            pytest.skip.Exception,
            pytest.fail.Exception,
        ) as error:  # the kit skips for a missing tool
            traceback.print_exc()
            return [f"{name} did not finish: {error!r:.200}"]
    print(f"({_cpu_seconds() - start:.1f} CPU seconds)")
    if not figures:
        return [f"{name} measured nothing"]
    if options.record:
        inputs, versions = [path.name for path in job.inputs], record.current_versions()
        measurement = record.Measurement(
            name, job.size, commit, versions, inputs, job.first_seed, figures=figures
        )
        record.add(measurement, record.PATH)
        _fill_page()
    failures = []
    for figure in figures:
        if figure.is_missed and not (job.is_smallest and figure.unit):
            failures.append(f"{name}: {figure.label}: {figure.amount()}, not {figure.target()}")
    return failures


def _fill_page():
    text = page.PATH.read_text(encoding="utf-8")
    page.PATH.write_text(page.filled(text, record.load(record.PATH), PARTS), encoding="utf-8")


def main(arguments):
    options = _options(arguments)
    if options.page:
        _fill_page()
        return 0
    compileall.compile_dir(ROOT / "declsched", quiet=1)  # an installed package has its bytecode
    failures = []
    for name in options.parts:
        print(f"\n# {name}", flush=True)
        failures += _failures_of(name, options)
    if failures:
        print("\nFailed:", *failures, sep="\n  ", file=sys.stderr)
    if options.size == "smallest":
        print("\nAt this size only counts are judged, and no time or share.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
