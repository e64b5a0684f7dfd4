"""`pbsg report`."""

import sys
from argparse import Namespace
from pathlib import Path

from promptbench_sg.cli.commands import REPORT_FORMATS
from promptbench_sg.cli.common import comparing, status_of
from promptbench_sg.compare.findings import compare_runs
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import atomic_write
from promptbench_sg.report.files import IS_OURS, report_text
from promptbench_sg.runs.run import load_run
from promptbench_sg.store.outputs import check_output

_CHARTS = ("pdf", "svg", "png")


def report(args: Namespace) -> int:
    kind, output = _format_and_file(args)
    how, runs = comparing(args), list(map(load_run, args.runs))
    gate = compare_runs(runs, how, "none").gate if how.fail_on else None
    if output and kind in _CHARTS:
        from promptbench_sg.report.charts import write_charts

        print("Wrote", *write_charts(runs, output, args.chart, how.details, args.force))
    elif output:
        check_output(output, IS_OURS[kind], args.force)
        text = report_text(runs, kind, how, output.suffix.lower())
        with atomic_write(output) as file:
            file.write(text.encode(errors="replace"))
        print(f"Wrote {output}")
    else:
        sys.stdout.write(report_text(runs, kind, how))
    return status_of(gate)


def _format_and_file(args: Namespace) -> tuple[str, Path | None]:
    output: Path | None = args.output
    suffix = output.suffix[1:].lower().replace("tex", "latex") if output else ""
    suffix = "methods" if suffix == "bib" else suffix
    if not args.format and suffix not in (*REPORT_FORMATS, "htm", ""):
        raise unknown("report format", suffix, REPORT_FORMATS, str(output))
    usual = "pdf" if args.chart else "html"
    kind = args.format or (suffix if suffix in REPORT_FORMATS else usual)
    if args.chart and kind not in _CHARTS:
        raise InputError(f"--chart writes a PDF, SVG or PNG file, and this is {kind}.")
    if output and kind in _CHARTS and suffix != kind:
        raise InputError(f"A {kind} chart needs a file name that ends in .{kind}.")
    return kind, output or (Path(f"report.{kind}") if kind in ("html", *_CHARTS) else None)
