"""The record of benchmark results, the page that shows it, and the command that fills both. CI runs the parts themselves."""

import json

import pytest

from benchmarks import __main__ as command
from benchmarks import measure, page, record
from benchmarks.measure import Job, collected_figures, figure, run
from benchmarks.parts import PARTS, Part
from benchmarks.record import Figure


def test_the_page_shows_what_the_record_holds():
    text = page.PATH.read_text(encoding="utf-8")
    assert text == page.filled(text, record.load(record.PATH), PARTS), "run: python -m benchmarks --page"


def test_each_part_has_one_place_on_the_page_and_the_record_knows_no_other():
    assert sorted(page.parts_shown(page.PATH.read_text(encoding="utf-8"))) == sorted(PARTS)
    assert {measurement.part for measurement in record.load(record.PATH)} <= set(PARTS)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Runs the command with a function as its part, and with a record and a page of its own."""
    monkeypatch.setattr(record, "PATH", tmp_path / "record.json")
    monkeypatch.setattr(record, "current_commit", lambda: "abc1234")
    monkeypatch.setattr(record, "_TOOLS", ())
    monkeypatch.setattr(page, "PATH", tmp_path / "figures.md")
    monkeypatch.setattr(command.compileall, "compile_dir", lambda *_, **__: True)
    record.save([], record.PATH)
    page.PATH.write_text("Above.\n<!-- figures: toy -->\n<!-- end -->\nBelow.\n")

    def status(function, *arguments):
        monkeypatch.setattr(command, "PARTS", {"toy": Part(function, "trials", 1, 100)})
        return command.main(["toy", *arguments])

    return status


@pytest.mark.parametrize(
    ("part", "at_full_size", "at_smallest_size"),
    [
        (lambda _: figure("Faults", 0, at_most=0), 0, 0),
        (lambda _: figure("Faults", 1, at_most=0), 1, 1),
        (lambda _: figure("Time", 2.0001, "s", at_most=2), 1, 0),
        (lambda _: figure("Proved", 99.99, "%", at_least=100), 1, 0),
        (lambda _: None, 1, 1),
        (lambda _: pytest.skip("a tool is missing"), 1, 1),
        (lambda _: run("false"), 1, 1),
    ],
)
def test_the_status_is_0_only_for_targets_that_were_met(toy, part, at_full_size, at_smallest_size):
    assert toy(part) == at_full_size
    assert toy(part, "--size", "smallest") == at_smallest_size
    assert record.load(record.PATH) == []


def test_recording_replaces_a_parts_figures_and_states_the_size_and_a_miss(toy):
    def part(job):
        figure("licm", job.size, column="Functions")
        figure("licm", 200 / 3, "%", column="Proved", at_least=90)

    assert toy(part, "--record") == toy(part, "--record", "--size", "7") == 1
    (measurement,) = record.load(record.PATH)
    assert (measurement.size, measurement.commit) == (7, "abc1234")
    assert {"Python", "clingo", "z3"} <= set(measurement.versions)
    assert page.PATH.read_text().splitlines() == [
        "Above.",
        "<!-- figures: toy -->",
        "",
        "|  | Functions | Proved | Target |",
        "|---|---|---|---|",
        "| licm | 7 | 66.7 %, **missed** | Proved: at least 90 % |",
        "",
        "Measured by `toy` at `--size 7`.",
        "",
        "<!-- end -->",
        "Below.",
    ]


def test_a_part_that_breaks_off_leaves_its_record_alone(toy):
    def broken(_):
        figure("Trials", 2)
        raise RuntimeError

    assert toy(lambda _: figure("Trials", 1), "--record") == 0
    assert toy(broken, "--record") == 1
    assert [measurement.figures for measurement in record.load(record.PATH)] == [[Figure("Trials", 1)]]


@pytest.mark.parametrize("arguments", ["other", "--size 0", "--jobs 2", "--record --size smallest"])
def test_arguments_that_cannot_be_heeded_are_refused(toy, arguments):
    with pytest.raises(SystemExit) as refusal:
        toy(lambda _: figure("Trials", 1), *arguments.split())
    assert refusal.value.code == 2


def test_a_target_of_a_whole_column_stands_once(toy):
    def part(_):
        figure("Stores", 1, column="Faults", at_most=0)
        figure("Loops", 0, column="Faults", at_most=0)

    assert toy(part, "--record") == 1
    assert "| Stores | 1, **missed** |\n| Loops | 0 |\n| *Target* | at most 0 |\n" in page.PATH.read_text()


def test_the_speed_table_runs_the_other_checkouts_code(tmp_path):
    other = tmp_path / "other"
    for name in ("declsched", "rules", "encodings"):
        (other / name).mkdir(parents=True)
    (other / "declsched/__init__.py").touch()
    (other / "declsched/__main__.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with collected_figures() as figures:
        PARTS["speed"].function(Job(1, tmp_path, is_smallest=True, only=("help",), against=str(other)))
    assert [figure.name.partition(":")[0] for figure in figures] == ["help"]
    assert (tmp_path / "ran").exists()


def test_a_record_of_another_version_is_refused(tmp_path):
    (tmp_path / "record.json").write_text(json.dumps({"version": 2, "measurements": []}))
    with pytest.raises(ValueError, match="version 2"):
        record.load(tmp_path / "record.json")


def test_a_kept_run_is_resumed_only_at_its_own_commit(tmp_path, monkeypatch):
    job = Job(1, tmp_path / "scratch", keep=tmp_path)
    monkeypatch.setattr(measure, "current_commit", lambda: "abc1234")
    job.results("suite").mkdir()
    assert job.results("suite").exists()
    assert job.results("suite").parent == tmp_path
    monkeypatch.setattr(measure, "current_commit", lambda: "def5678")
    assert not job.results("suite").exists()
