"""The charts as one PDF, SVG or PNG figure, drawn with matplotlib."""

import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptbench_sg.core.errors import InputError, missing_extra
from promptbench_sg.core.files import atomic_write
from promptbench_sg.core.text import printable_line
from promptbench_sg.report.chart_data import Chart, Panel, further_charts, score_chart
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.wording import shortened
from promptbench_sg.runs.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import SubFigure

# Without a date, the same runs give the same file.
_METADATA: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 8,
    "pdf.fonttype": 42,  # venues refuse Type 3 fonts
    "svg.hashsalt": "pbsg",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#7048b6", "#555555")
_MARKERS = "osD^vP<X"
_DASHES: dict[str, Any] = {"majority baseline": "--", "human (test set)": ":"}
_WIDTH_INCHES = 9
_DPI = 200
_MOST_PIXELS_HIGH = 20_000
_CAPTION_CHARACTERS = 145
_TICK_CHARACTERS = 50
_LEGEND_COLUMNS = 3


def write_charts(runs: Sequence[Run], path: Path) -> list[Path]:
    """Every chart that the runs support, one below the other, in the format of the suffix."""
    format = path.suffix.lower().removeprefix(".")
    if format not in _METADATA:
        raise InputError(f"Cannot draw charts as {path.name}: end the name in .pdf, .svg or .png.")
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        raise missing_extra("Drawing charts", "plot") from None
    sheet = sheet_of(runs)
    charts = [score_chart(sheet), *further_charts(sheet, runs)]
    if not charts[0].panels:
        raise InputError("There are no scores to draw: the items have no gold labels, or failed.")
    heights = [_heights(chart) for chart in charts]
    total = sum(map(sum, heights))
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(_WIDTH_INCHES, total), layout="constrained")
        ratios = [height for pair in heights for height in pair]
        parts = figure.subfigures(len(ratios), squeeze=False, height_ratios=ratios)[:, 0]
        for chart, heading, body in zip(charts, parts[::2], parts[1::2], strict=True):
            heading.text(0.01, 0.9, chart.title, va="top", size=11, weight="bold")
            caption = "\n".join(_caption(chart))
            heading.text(0.01, 0.05, caption, va="bottom", color="#444444")
            _draw_chart(body, chart)
        with atomic_write(path) as file:
            dpi = min(_DPI, _MOST_PIXELS_HIGH / total)
            figure.savefig(file, format=format, dpi=dpi, metadata=_METADATA[format])
    return [path]


def _shape(chart: Chart) -> tuple[int, int]:
    rows = math.ceil(len(chart.panels) / (4 if chart.axis else 5))
    return rows, math.ceil(len(chart.panels) / rows)


def _wrapped(name: str) -> str:
    """On two lines, since the part that a shortening loses may be all that tells models apart."""
    return "\n".join(
        textwrap.wrap(shortened(printable_line(name), 2 * _TICK_CHARACTERS - 10), _TICK_CHARACTERS)
    )


def _caption(chart: Chart) -> list[str]:
    return textwrap.wrap(printable_line(chart.caption), _CAPTION_CHARACTERS)


def _heights(chart: Chart) -> tuple[float, float]:
    """Of the heading and of the panels, in inches."""
    lines = 1 + any(len(name) > _TICK_CHARACTERS for name in chart.ticks.values())
    panel = 2.0 if chart.axis else 0.8 + 0.17 * len(chart.ticks) * lines
    legend = 0.2 * math.ceil((len(chart.colours()) + 2) / _LEGEND_COLUMNS)
    return 0.33 + 0.14 * len(_caption(chart)), _shape(chart)[0] * panel + legend


def _draw_chart(body: "SubFigure", chart: Chart) -> None:
    from matplotlib.lines import Line2D

    grid = body.subplots(*_shape(chart), squeeze=False, sharey=not chart.axis).ravel()
    colours = chart.colours()
    for axes, panel in zip(grid, chart.panels, strict=False):
        _draw_panel(axes, chart, panel, colours)
    for axes in grid[len(chart.panels) :]:
        axes.set_axis_off()
    keys = {
        shortened(printable_line(group), 48): Line2D(
            [], [], color=_COLOURS[n], marker=_MARKERS[n], ls=""
        )
        for group, n in colours.items()
    }
    for name in dict.fromkeys(name for panel in chart.panels for name in panel.references):
        keys[name] = Line2D([], [], color="#555555", linestyle=_DASHES[name], linewidth=0.9)
    if keys:
        body.legend(
            keys.values(), keys, loc="outside lower center", ncols=_LEGEND_COLUMNS, frameon=False
        )


def _draw_panel(axes: "Axes", chart: Chart, panel: Panel, colours: Mapping[str, int]) -> None:
    def plot(points: Sequence[tuple[float, float]], **style: Any) -> None:
        places, scores = zip(*points, strict=True)
        axes.plot(*((places, scores) if chart.axis else (scores, places)), clip_on=False, **style)

    for line in panel.lines:
        colour = _COLOURS[colours.get(line.group, 0)] if line.group else "#bbbbbb"
        plot(line.points, color=colour, linewidth=1)
    for mark in panel.marks:
        n = colours.get(mark.group, 0)
        if mark.interval:
            plot([(mark.at, end) for end in mark.interval], color=_COLOURS[n], linewidth=1)
        face = "white" if mark.partial else _COLOURS[n]
        plot([(mark.at, mark.score)], color=_COLOURS[n], marker=_MARKERS[n], ms=4, mfc=face)
    for name, value in panel.references.items():
        rule = axes.axhline if chart.axis else axes.axvline
        rule(value, color="#555555", linestyle=_DASHES[name], linewidth=0.9, clip_on=False)

    scores, places = (axes.yaxis, axes.xaxis) if chart.axis else (axes.xaxis, axes.yaxis)
    ticks, first, last = panel.score_ticks(), min(chart.ticks), max(chart.ticks)
    scores.set_ticks(ticks)
    scores.grid(True)
    places.set_ticks(list(chart.ticks), [_wrapped(t) for t in chart.ticks.values()])
    axes.set_title(shortened(printable_line(panel.title), 26), size=9)
    margin = 0.04 * (ticks[-1] - ticks[0])  # keeps a baseline off the frame
    reach = ticks[0] - margin, ticks[-1] + margin
    if chart.axis:
        axes.set(xlim=(first - 0.25, last + 0.25), ylim=reach, xlabel=chart.axis)
        axes.set_ylabel("score")
    else:
        axes.set(ylim=(last + 0.6, first - 0.6), xlim=reach, xlabel="score")
