"""`compare` on several logs and on folders: --skip-pass, --jobs and --time-limit."""

import gzip
import json
import threading
import time

import pytest

import declsched as library
from declsched.api import passes
from declsched.api.comparison import Comparison
from declsched.support import processes
from tests.cli.test_gates import GOOD, WRONG, status_in_every_form, write
from tests.comparison.test_log import BOTH, FIRST, LOG, SUNK, changes, judge
from tests.kit.command import declsched

END = LOG[LOG.index("*** IR Pass PassManager") :]
CLEAN = f"*** IR Dump At Start ***\n{FIRST}*** IR Dump After LICMPass on f ***\n{SUNK}{END}"


@pytest.fixture
def logs(tmp_path):
    return write(tmp_path / "a.log", CLEAN), write(tmp_path / "sub/b.log", LOG)


def test_several_logs_add_up_however_they_are_named(logs, tmp_path):
    first, second = logs
    for arguments in ([first, second], [first, "--log", second], [tmp_path], [tmp_path, second]):
        ran = declsched("compare", "--log", *arguments, "--json")
        assert ran.status == 1 and changes(ran) == [("LICMPass", "proved"), *BOTH]
    assert [file["path"] for file in json.loads(ran.output)["files"]] == [str(first), *[str(second)] * 2]
    text = declsched("compare", "--log", tmp_path).text
    assert "3 runs of a pass" in text and f" of {second}\n" in text


def test_a_name_has_to_be_in_one_log_and_not_in_each(logs):
    assert declsched("compare", "--log", *logs, "--pass", "licm", "--pass", "sinking").status == 0
    for option in ("--pass", "--function"):
        ran = declsched("compare", "--log", *logs, option, "lcim")
        assert ran.status == 2 and "no log has a pass" in ran.errors and "'lcim'" in ran.errors


def test_a_bad_log_does_not_stop_the_others_and_a_cut_one_is_named(logs, tmp_path):
    ran = declsched("compare", "--log", write(tmp_path / "c.txt", "hello\n"), *logs, "--json")
    assert ran.status == 2 and "c.txt:1: this is not a pass log" in ran.errors and len(changes(ran)) == 3
    ran = declsched("compare", "--log", write(tmp_path / "cut.txt", CLEAN.removesuffix(END)), logs[0])
    assert ran.status == 3 and "cut.txt" in ran.errors and "a.log" not in ran.errors


@pytest.mark.parametrize(
    ("name", "content", "status"),
    [
        ("b.stderr", LOG, 1),
        ("b.log.gz", gzip.compress(LOG.encode()), 1),
        ("b.txt", "warning: unused\n" * 100_000 + LOG, 1),
        ("b.log", "", 3),
        ("b.log.xz", b"\xfd7zXZ\0", 3),
        (".b.log", LOG, 3),
        ("b.o", b"\x7fELF\2\1\1\0\0\0", 0),
        ("notes.txt", "hello", 0),
    ],
    ids=range(8),
)
def test_a_folder_is_read_by_content(tmp_path, name, content, status):
    write(tmp_path / "a.log", CLEAN)
    write(tmp_path / name, content)
    assert declsched("compare", "--log", tmp_path).status == status


def test_a_folder_without_a_log_is_an_error(tmp_path):
    ran = declsched("compare", "--log", tmp_path, "--allow-unjudged")
    assert ran.status == 2 and "this folder holds no pass log" in ran.errors


def test_a_skipped_pass_is_not_asked_for():
    ran = judge(LOG, "--skip-pass", "gvn-hoist", "--json")
    assert ran.status == 0 and changes(ran) == BOTH[:1] and not ran.errors
    misspelt = judge(LOG, "--skip-pass", "gvn-hiost")
    assert misspelt.status == 1 and "there is no pass 'gvn-hiost' to skip" in misspelt.errors
    assert judge(LOG, "--pass", "sinking", "--skip-pass", "sinking").status == 2


def test_a_skipped_pass_does_not_hide_one_that_printed_no_dump():
    hoist = "*** IR Dump After GVNHoistPass"
    log = LOG.replace(hoist, f"*** IR Pass LoopDeletionPass invalidated ***\n{hoist}")
    ran = judge(log, "--skip-pass", "gvn-hoist")
    assert (
        ran.status == 1 and "pass is LoopDeletionPass" in ran.text and "the work of GVNHoistPass" in ran.text
    )
    assert judge(log, "--skip-pass", "gvn-hoist", "--skip-pass", "loop-deletion").status == 0


def test_jobs_change_nothing_in_the_report_of_logs(logs, tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "_STEPS_IN_A_BATCH", 1)
    write(tmp_path / "cut.log", LOG.removesuffix(END))
    write(tmp_path / "damaged.log", LOG.replace("udiv i32 %s, %b", "udiv i32 %s, %nothing"))
    one, three = (declsched("compare", "--log", tmp_path, "--json", "--jobs", jobs) for jobs in (1, 3))
    assert one == three and len(changes(one)) >= 5


def many(module, count):
    return "".join(module.replace("@g", f"@g{number}") for number in range(count))


def test_jobs_change_nothing_in_the_report_of_files(tmp_path):
    commuted = GOOD.replace("%a, 5", "5, %a")
    for name, later in {"a.ll": WRONG, "b.ll": "junk", "c.ll": many(commuted, 16) + WRONG}.items():
        write(tmp_path / "before" / name, many(GOOD, 16 if name == "c.ll" else 0) + GOOD)
        write(tmp_path / "after" / name, later)
    for name in ("", "c.ll"):
        pair = tmp_path / "before" / name, tmp_path / "after" / name
        one, two = (declsched("compare", *pair, "--json", "--jobs", jobs) for jobs in (1, 2))
        assert one == two and one.rules == {"different-result"}


def slow_at_first(number):
    time.sleep(0.2 if number == 1 else 0)
    return -number


def test_a_stream_keeps_its_order_and_is_not_read_far_ahead():
    taken = []
    results = processes.in_order(slow_at_first, (taken.append(n) or [n] for n in range(100)), jobs=2)
    for expected, result in enumerate(results):
        assert result == ([expected], [-expected]) and len(taken) <= expected + 10
    assert expected == 99


@pytest.fixture
def endless_f(monkeypatch):
    related = Comparison._related

    def hang_on_f(self, new, *arguments, **more):
        time.sleep(60 if self.after._document.outlines[new].name == "f" else 0)
        return related(self, new, *arguments, **more)

    monkeypatch.setattr(Comparison, "_related", hang_on_f)
    monkeypatch.setattr(processes, "_can_fork", lambda: True)  # or the worker would not have the patch


def test_the_time_limit_ends_one_function_and_spares_the_next(tmp_path, endless_f):
    before, after = write(tmp_path / "a.ll", FIRST + GOOD), write(tmp_path / "b.ll", SUNK + WRONG)
    ran = declsched("compare", before, after, "--time-limit", 3, "--json")
    assert [function["verdict"] for function in ran.functions] == ["unchanged", "undecided", "wrong"]
    assert [warning["rule"] for warning in ran.functions[1]["warnings"]] == ["time-limit"]


def test_the_time_limit_spares_the_later_steps_of_a_log(endless_f):
    steps = [("SinkingPass", SUNK + GOOD), ("DSEPass", SUNK + WRONG)]
    dumps = "".join(f"*** IR Dump After {name} on [module] ***\n{text}" for name, text in steps)
    ran = judge(f"*** IR Dump At Start ***\n{FIRST}{GOOD}{dumps}{END}", "--time-limit", 3, "--json")
    assert changes(ran) == [("SinkingPass", "undecided"), ("DSEPass", "wrong")]


def test_running_out_of_time_is_not_excused_as_undecided(logs, endless_f):
    command = "compare", "--log", logs[0], "--time-limit", 0.01, "--allow-undecided"
    assert status_in_every_form(*command) == 3
    allowed = declsched(*command, "--allow-unjudged")
    assert allowed.status == 0 and "[time-limit]" in allowed.text
    assert "skipped or out of time: 1" in allowed.text
    assert not library.compare(FIRST.encode(), SUNK.encode(), time_limit=0.01, allow_undecided=True).ok
    with pytest.raises(library.InputError, match="above 0"):
        library.compare(FIRST.encode(), SUNK.encode(), time_limit=0)


def test_the_time_limit_serves_beside_threads_too():
    results = []
    pair = (FIRST + GOOD).encode(), (SUNK + WRONG).encode()
    thread = threading.Thread(target=lambda: results.append(library.compare(*pair, time_limit=60)))
    thread.start()
    thread.join()
    assert [function.verdict for function in results[0].functions] == ["unchanged", "proved", "wrong"]
