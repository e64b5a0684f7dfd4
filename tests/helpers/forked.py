"""`pbsg` in a process of its own, forked from one that has the slow imports loaded."""

import multiprocessing
import os
import sys

from helpers.hosted import HANG_SECONDS

_SLOW_TO_IMPORT = ["openai", "anthropic", "aiohttp", "genai_prices", "promptbench_sg.cli.run"]


def _main(arguments, environment, errors):
    from promptbench_sg.cli import main

    os.environ.clear()
    os.environ.update(environment)
    sys.stdout = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    sys.stderr = os.fdopen(os.dup(errors.fileno()), "w", buffering=1)
    sys.argv = ["pbsg", *arguments]
    sys.exit(main())


class Command:
    def __init__(self, arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_SLOW_TO_IMPORT)
        self._errors, theirs = context.Pipe(duplex=False)
        self._process = context.Process(target=_main, args=(arguments, dict(os.environ), theirs))
        with theirs:
            self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self._heard = b""

    def send_signal(self, signal):
        os.kill(self.pid, signal)

    def wait(self, seconds=None):
        """Its exit status, or minus the signal that ended it."""
        self._process.join(seconds)
        return self._process.exitcode

    def wait_to_hear(self, words):
        """Reads its standard error until that holds the words."""
        while words.encode() not in self._heard:
            assert self._errors.poll(HANG_SECONDS), "waited in vain"
            more = os.read(self._errors.fileno(), 4096)
            assert more, f"it ended without saying {words!r}: {self._heard.decode()}"
            self._heard += more

    def said(self):
        """Its standard error, once it has ended."""
        with open(self._errors.fileno(), "rb", closefd=False) as errors:
            self._heard += errors.read()
        return self._heard.decode()
