"""Commands that read finished runs."""

import os
import runpy
import sys
from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

from promptbench_sg.cli import GATE_FAILED, INCOMPLETE
from promptbench_sg.cli.common import (
    conclude,
    options_of,
    print_json,
    show_quote,
    tell,
)
from promptbench_sg.cli.parser import REPORT_FORMATS
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.experiment import CALL_OPTIONS, COMPARING_OPTIONS, Comparing
from promptbench_sg.core.files import atomic_write
from promptbench_sg.core.options import read_values
from promptbench_sg.runs.catalogue import new_folder
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.run import load_run
from promptbench_sg.store.outputs import check_output, looks_like

_CHARTS = ("pdf", "svg", "png")
_OUR_REPORTS = {
    "html": looks_like(rb"<!doctype html>\n(.*\n){1,9}<title>.* promptbench-sg</title>"),
    "csv": looks_like(rb"setting,cell,model,template,shots,"),
    "md": looks_like(rb"((\| .*\n)+\n(Scores with 95%|The same scores as mean).*\n\n?)+\Z"),
    "latex": looks_like(
        rb"(% Needs \\usepackage.*\n\\begin\{table\*\}\n(.+\n)+?\\end\{table\*\}\n\n?)++\Z"
    ),
}


def compare(args: Namespace) -> int:
    from promptbench_sg.api.compare import compared
    from promptbench_sg.report.terminal.comparison import print_compared

    how = Comparing(**read_values(COMPARING_OPTIONS, options_of(args, COMPARING_OPTIONS)))
    found = compared(args.runs, how, args.json)
    if args.json:
        print_json(found.view())
    else:
        print_compared(found, how.details)
    tell("warning", found.warnings)
    if found.gate and not found.gate.passed:
        return INCOMPLETE if found.gate.incomplete else GATE_FAILED
    return 0


def rescore(args: Namespace) -> int:
    from promptbench_sg.api.rescore import rescored

    parser = _function(args.parser) if args.parser else None
    options = {name: getattr(args, name, None) for name in ("vote", *CALL_OPTIONS)}
    options["out"] = args.out or new_folder(["rescored"])
    outcome = rescored(args.run, parser, args.regex, args.normalize, args.extract, options)
    if isinstance(outcome, Quote):
        return show_quote(outcome, args.json)
    return conclude(outcome, args.json, bool(args.details))


def _function(reference: str) -> Any:
    source, _, name = reference.rpartition(":")
    if not source:
        raise InputError("--parser takes FILE.py:FUNCTION or MODULE:FUNCTION.")
    sys.path.append(os.getcwd())
    try:
        names = runpy.run_path(source) if source.endswith(".py") else vars(import_module(source))
    except Exception as error:
        raise InputError(f"Cannot load {source}: {error}") from None
    if not callable(names.get(name)):
        raise InputError(f"{source} has no function {name!r}.")
    return names[name]


def report(args: Namespace) -> None:
    output: Path | None = args.output
    suffix = output.suffix[1:].lower().replace("tex", "latex") if output else ""
    if not args.format and suffix not in (*REPORT_FORMATS, "htm", ""):
        raise unknown("report format", suffix, REPORT_FORMATS, str(output))
    usual = "pdf" if args.chart else "html"
    kind = args.format or (suffix if suffix in REPORT_FORMATS else usual)
    if args.chart and kind not in _CHARTS:
        raise InputError(f"--chart writes a PDF, SVG or PNG file, and this is {kind}.")
    runs = list(map(load_run, args.runs))
    if output is None and kind in ("html", *_CHARTS):
        output = Path(f"report.{kind}")
    if output and kind in _CHARTS:
        from promptbench_sg.report.charts import write_charts

        if suffix != kind:
            raise InputError(f"A {kind} chart needs a file name that ends in .{kind}.")
        print("Wrote", *write_charts(runs, output, args.chart, args.details, args.force))
        return
    if kind == "html":
        from promptbench_sg.report.html import render_html

        text = render_html(runs)
    else:
        from promptbench_sg.report.tables import render_table

        text = render_table(runs, kind, args.details)
    if output is None:
        sys.stdout.write(text)
        return
    check_output(output, _OUR_REPORTS[kind], args.force)
    with atomic_write(output) as file:
        file.write(text.encode(errors="replace"))
    print(f"Wrote {output}")


def leaderboard(args: Namespace) -> None:
    from promptbench_sg.report.leaderboard import leaderboard, print_leaderboard
    from promptbench_sg.report.terminal.layout import console

    board = leaderboard(list(map(load_run, args.runs)), args.kind)
    if args.json:
        print_json(board)
    else:
        print_leaderboard(board, console())


def submit(args: Namespace) -> None:
    from promptbench_sg.report.submission import is_submission, write_submission

    check_output(args.output, is_submission, args.force)
    written = write_submission(
        load_run(args.run), args.output, args.allow_partial, args.cell, args.suite
    )
    print("\n".join(written.lines))
    tell("warning", written.warnings)


def score(args: Namespace) -> int:
    from promptbench_sg.api.score import score_predictions

    options = {
        "out": new_folder([args.name or args.predictions.stem], ["scored"]),
        **options_of(args),
    }
    return conclude(score_predictions(args.predictions, args.name, options), args.json)
