"""Runs a command until our standard input closes, then ends it with all its children.

The pipe closes however the parent dies, so not even SIGKILL leaves a server holding the GPU.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_GRACE_SECONDS = 15


def main() -> None:
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=True)

    def end_group(how: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, how)

    def watch() -> None:
        os.read(0, 1)
        end_group(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE_SECONDS)
        end_group(signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    server.wait()
    end_group(signal.SIGKILL)


if __name__ == "__main__":
    main()
