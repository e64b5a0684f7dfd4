"""The `pbsg` command: parse arguments, call the API, print."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from promptbench_sg.cli.commands import build
from promptbench_sg.core import terminal
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.text import printable

GATE_FAILED, BAD_INPUT, INCOMPLETE, CRASHED, INTERRUPTED = 1, 2, 3, 70, 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # a run builds many, and leaves few cycles
_BROKEN_PIPE = 141  # as a shell reports it


def run_command(arguments: Sequence[str]) -> int:
    terminal.said.clear()
    try:
        args = build().parse(arguments)
        return int(getattr(_imported(args.command), args.command)(args) or 0)
    except InputError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        if not error.filename:
            raise
        print(printable(f"error: {error.filename}: {error.strerror}."), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print(
            "\nInterrupted. Every reply received is in the cache, and batch jobs carry on. "
            "Run the same command again to resume.",
            file=sys.stderr,
        )
        return INTERRUPTED


def _imported(module: str) -> ModuleType:
    """numpy's thread pool takes longer to start than it saves here. torch and vLLM keep theirs."""
    was_set = "OPENBLAS_NUM_THREADS" in os.environ
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return import_module(f"promptbench_sg.cli.{module}")
    finally:
        if not was_set:
            del os.environ["OPENBLAS_NUM_THREADS"]


def _crashed() -> int:
    """Python's own status for this is 1, which would read as a gate's verdict."""
    import traceback

    with suppress(OSError):  # the crash may be that nothing can be printed
        terminal.say(traceback.format_exc())
        terminal.say("error: pbsg crashed, as shown above. Replies that were cached are safe.")
    return CRASHED


def _prepare_streams() -> None:
    """A stream that was closed, as by `>&-`, is None."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def main() -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for request_to_stop in (signal.SIGINT, signal.SIGTERM):  # a background job would ignore one
        signal.signal(request_to_stop, signal.default_int_handler)
    try:
        _prepare_streams()
        status = run_command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = _BROKEN_PIPE
    except KeyboardInterrupt:  # one more, while the first was being reported
        status = INTERRUPTED
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:  # --help
            raise
        status = _crashed()
    gc.freeze()  # saves a walk over the whole heap at exit
    return status
