"""What several commands do alike."""

import json
import os
import sys
from argparse import Namespace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptbench_sg.api.options import OPTIONS
from promptbench_sg.cli import INCOMPLETE
from promptbench_sg.core.text import printable

if TYPE_CHECKING:
    from promptbench_sg.runs.run import Run


def options_of(args: Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name, None) for name in (*OPTIONS, "models")}
    return {name: value for name, value in given.items() if value is not None}


def new_run_folder() -> Path:
    stamp = f"{datetime.now():%Y-%m-%d-%H%M%S}-{os.getpid() % 4096:03x}"
    names = (Path("runs", stamp + "+" * n) for n in count())
    return next(name for name in names if not name.exists())


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def tell(kind: str, messages: list[str], most: int | None = None) -> None:
    for message in messages[:most]:
        print(f"{kind}: {printable(message)}", file=sys.stderr)
    if most and len(messages) > most:
        print(f"... and {len(messages) - most} more, in summary.json.", file=sys.stderr)


def conclude(run: "Run", as_json: bool) -> int:
    """Print a run, and give the exit status."""
    summary = run.summary
    if as_json:
        print_json(summary)
    else:
        from promptbench_sg.report.terminal.run import print_run

        print_run(run)
    sys.stdout.flush()
    tell("warning", summary["warnings"], most=8)
    tell("error", summary["errors"])
    if summary.get("dry_run") or (run.complete and not summary["errors"]):
        return 0
    print("The run is incomplete. Running it again sends only what is missing.", file=sys.stderr)
    return INCOMPLETE
