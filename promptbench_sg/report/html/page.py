"""Assembling the page."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

from promptbench_sg.compare.findings import compare_runs, further_comparisons
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.text import counted, dollars, printable_line
from promptbench_sg.core.version import __version__
from promptbench_sg.report.chart_data import colours, further_charts
from promptbench_sg.report.html import geometry, sections
from promptbench_sg.report.html.closer import (
    CloserTargets,
    closer_tables,
    with_changed_items,
)
from promptbench_sg.report.html.differences import differences
from promptbench_sg.report.html.items import item_data
from promptbench_sg.report.html.links import Links
from promptbench_sg.report.html.opening import opening, tuning
from promptbench_sg.report.pooled import pooled, pooled_over
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.table import NOTHING, bounds, figure, share
from promptbench_sg.runs.run import Run

_STYLES = "page tables drawings items print"
_SCRIPTS = "data dom address search filters diff answer item list overview start"


def render_html(runs: Sequence[Run], how: Comparing | None = None) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    sheet = sheet_of(runs).in_sweep_order()
    folded = pooled(sheet)
    how = how or Comparing()
    found = compare_runs(runs, how, "all" if how.details else "if they add")
    browsed = with_changed_items(sheet, found.closer.on_both_forms)
    links = Links(browsed, folded)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters.update(
        figure=figure,
        bounds=bounds,
        counted=counted,
        dollars=dollars,
        share=share,
        number="{:,}".format,
    )
    environment.globals.update(
        sheet=sheet,
        folded=folded,
        links=links,
        colours=colours(sheet),
        geometry=geometry,
        sections=sections,
        pooled_over=pooled_over,
        nothing=NOTHING,
    )
    parts = {
        "opening": opening(found, folded, links),
        "tuning": list(tuning(sheet)),
        "changes": found.changes,
        "remarks_on_standings": found.warnings,
        "gate": found.gate,
        "closer": list(closer_tables(found.verdict)),
        "closer_targets": CloserTargets(found.closer, links),
        "differences": differences(found, list(further_comparisons(found)), links),
        "charts": sections.charts_by_task(further_charts(sheet, folded), folded),
        "confusions": sections.confusions(sheet),
        "categories": sections.categories(folded),
    }
    style = _joined("styles", _STYLES, ".css")
    script = '"use strict";\n' + _joined("scripts", _SCRIPTS, ".js")
    return environment.get_template("page.jinja").render(
        **parts,
        complete=all(run.complete for run in runs),
        errors=_gathered(run.figures.errors for run in runs),
        warnings=_gathered(run.figures.warnings for run in runs),
        version=__version__,
        style=style,
        script=script,
        policy=(
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "base-uri 'none'; form-action 'none'"
        ),
        # Called at the page's end, since each table that is rendered may add to the links.
        data=lambda: _as_json(item_data(browsed, links, found.closer)),
    )


def _as_json(data: object) -> str:
    """Without a "<", no data can end its element."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _joined(folder: str, names: str, suffix: str) -> str:
    home = files(__package__).joinpath(folder)
    return "\n".join(home.joinpath(x + suffix).read_text(encoding="utf-8") for x in names.split())


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _printable(value: Any) -> Any:
    return printable_line(value) if type(value) is str else value


def _gathered(lists: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(text for texts in lists for text in texts))
