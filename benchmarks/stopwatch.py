"""Runs a command, and writes its seconds, CPU seconds and peak MiB to a file: stopwatch.py FILE COMMAND...

Linux starts a child's peak memory at that of its parent. So the parent has to be as small as this one.
"""

import os
import sys
import time

if __name__ == "__main__":
    _, path, *command = sys.argv
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    with open(path, "w") as file:
        print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
