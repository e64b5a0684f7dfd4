"""What several commands do alike."""

import json
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from promptbench_sg.cli import GATE_FAILED, INCOMPLETE
from promptbench_sg.core import terminal
from promptbench_sg.core.experiment import COMPARING_OPTIONS, OPTIONS, Comparing
from promptbench_sg.core.options import Option, read_values
from promptbench_sg.core.text import printable
from promptbench_sg.report.terminal.warnings import folded

if TYPE_CHECKING:
    from promptbench_sg.compare.gate import Gate
    from promptbench_sg.runs.quote import Quote
    from promptbench_sg.runs.run import Run

_WARNINGS_SHOWN = 8


def options_of(args: Namespace, declared: Mapping[str, Option] = OPTIONS) -> dict[str, Any]:
    given = {name: getattr(args, name, None) for name in declared}
    return {name: value for name, value in given.items() if value is not None}


def comparing(args: Namespace) -> Comparing:
    return Comparing(**read_values(COMPARING_OPTIONS, options_of(args, COMPARING_OPTIONS)))


def status_of(gate: "Gate | None") -> int:
    if gate is None or gate.passed:
        return 0
    return INCOMPLETE if gate.incomplete else GATE_FAILED


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def tell(kind: str, messages: Sequence[str], most: int | None = None) -> None:
    sys.stdout.flush()
    for message in messages[:most]:
        print(_wrapped(f"{kind}: {printable(message)}"), file=sys.stderr)
    if most and len(messages) > most:
        print(f"... and {len(messages) - most} more, in summary.json.", file=sys.stderr)


def _wrapped(text: str) -> str:
    """A terminal would break its lines within words."""
    if not sys.stderr.isatty():
        return text
    width = shutil.get_terminal_size().columns
    lines = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(lines.fill, text.splitlines()))


def show_quote(quote: "Quote", as_json: bool, details: bool = False) -> int:
    from promptbench_sg.report.terminal.quote import print_quote

    if as_json:
        print_json(quote.view())
    else:
        print_quote(quote, details)
    tell("warning", folded(quote.warnings), most=_WARNINGS_SHOWN)
    return 0


def conclude(run: "Run", as_json: bool, details: bool = False, packed: bool = False) -> int:
    """Print a run, and give the exit status. A `packed` one can never send what it lacks."""
    if as_json:
        print_json(run.summary)
    else:
        from promptbench_sg.report.terminal.run import print_run

        print_run(run, details)
    warnings = [text for text in run.figures.warnings if f"warning: {text}" not in terminal.said]
    if details:
        tell("warning", warnings)
    else:
        tell("warning", folded(warnings), most=_WARNINGS_SHOWN)
    tell("error", run.figures.errors)
    if run.complete and not run.figures.errors:
        return 0
    can_resume = run.manifest.experiment and not packed
    advice = " Running it again sends only what is missing." if can_resume else ""
    print(f"The run is incomplete.{advice}", file=sys.stderr)
    return INCOMPLETE
