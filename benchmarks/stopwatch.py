"""Run a command, and write its seconds, its peak memory in GB and its CPU seconds to a file.

A process's peak memory starts from its parent's, so the command gets this small parent.

    python -IS stopwatch.py FILE COMMAND...
"""

import os
import sys
import time

if __name__ == "__main__":
    path, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    with open(path, "w") as figures:
        print(seconds, gigabytes, usage.ru_utime + usage.ru_stime, file=figures)
    sys.exit(status != 0)
