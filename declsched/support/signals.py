"""Makes Ctrl-C, SIGTERM and SIGHUP end the command line, wherever it is. The library leaves signals to its host.

Each of them raises KeyboardInterrupt in the main thread, so that a command unwinds and cleans up in one way. That
alone is not enough. Python drops an exception that is raised in a finaliser, and z3's objects all have one; and it
runs no handler while the main thread is in native code. So a thread also hears of the signal. It raises the exception
again if it was dropped, and ends the process if the command has not ended after a short while.
"""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
import time
from typing import Any, NoReturn

HARMLESS_THREAD = "declsched-harmless"  # the name of a thread that holds no lock which a forked worker needs
INTERRUPTED = 130  # the exit status after Ctrl-C
_SECONDS_TO_UNWIND, _POLL_SECONDS = 2, 0.02


def terminating_signals() -> list[signal.Signals]:
    """SIGTERM and SIGHUP, unless the system lacks one, or the process was told to ignore it, as by `nohup`."""
    known = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    return [number for number in known if signal.getsignal(number) is not signal.SIG_IGN]


class SignalWatch:
    """The main thread makes one, for the life of the process."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._is_unwinding = False
        self._main_thread = threading.get_ident()
        self._heard, self._told = socket.socketpair()
        self._told.setblocking(False)
        signal.set_wakeup_fd(self._told.fileno(), warn_on_full_buffer=False)
        sys.unraisablehook = self._on_dropped
        threading.Thread(target=self._watch, name=HARMLESS_THREAD, daemon=True).start()
        for number in terminating_signals():
            signal.signal(number, self._on_signal)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # a job in the background ignores it
            signal.signal(signal.SIGINT, self._on_signal)

    def _on_signal(self, number: int, _frame: object) -> None:
        self.received = self.received or number
        if not self._is_unwinding:  # a second exception would cut the cleaning up short
            self._is_unwinding = True
            raise KeyboardInterrupt

    def _on_dropped(self, dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            self._is_unwinding = False
        elif not self.received:
            sys.__unraisablehook__(dropped)

    def _watch(self) -> None:
        (number,) = self._heard.recv(1)
        self.received = self.received or number
        deadline = time.monotonic() + _SECONDS_TO_UNWIND
        while time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            if not self._is_unwinding and hasattr(signal, "pthread_kill"):
                signal.pthread_kill(self._main_thread, number)
        os._exit(128 + number)  # as a shell reports it. Workers see their pipes close, and clean up.

    def exit(self, status: int) -> NoReturn:
        """After a signal, the status is the signal's, whatever the command made of the exception."""
        self._is_unwinding = True
        if self.received == signal.SIGINT:
            status = INTERRUPTED
        elif self.received:
            signal.signal(self.received, signal.SIG_DFL)
            signal.raise_signal(self.received)
        # Freeing it all would take long, and after Ctrl-C a thread may still be grounding.
        os._exit(status)
