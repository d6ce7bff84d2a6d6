"""How the end of a command is read."""

import pytest

from declsched.hunting.signatures import of_ending
from declsched.support.commands import Ran
from declsched.support.processes import Stop

TRACEBACK = """Traceback (most recent call last):
  File "/home/me/gcm.py", line 9, in <module>
    main()
  File "/home/me/gcm.py", line 4, in main
    home[name]
KeyError: 'v17'
"""


@pytest.mark.parametrize(
    ("status", "stopped", "errors", "expected"),
    [
        (1, None, "error: line 12: irreducible flow is not supported", None),
        (255, None, "", None),
        (-11, None, "", "crash [SIGSEGV]"),
        (
            134,
            None,
            "x: a.cpp:7: f(): Assertion `id != 12' failed.",
            "crash [SIGABRT] Assertion `id != _' failed",
        ),
        (
            -11,
            None,
            "1.\tRunning pass 'Manager' on in.ll\n2.\tRunning pass 'Sink' on '@f'",
            "crash [SIGSEGV] Running pass 'Sink'",
        ),
        (1, None, "LLVM ERROR: cannot select: %12 in @f", "crash [exit-1] LLVM ERROR: cannot select: _ in _"),
        (1, None, TRACEBACK, "crash [exit-1] KeyError at gcm.py:4"),
        (
            101,
            None,
            "thread 'main' panicked at src/gcm.rs:40:5:\nno block v3",
            "crash [exit-101] panic at src/gcm.rs:40:5",
        ),
        (70, None, "", "crash [exit-70]"),
        (-9, Stop.TIMEOUT, "", "hang [time-limit]"),
        (-9, Stop.MEMORY, "", "crash [memory-limit]"),
    ],
)
def test_a_refusal_is_told_from_a_crash(status, stopped, errors, expected):
    signature = of_ending(Ran(status, stopped, b"", errors, 0))
    assert (signature and str(signature)) == expected
