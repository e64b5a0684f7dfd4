"""The charts as PDF, SVG or PNG figures, drawn with matplotlib."""

import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptbench_sg.core.errors import InputError, missing_extra
from promptbench_sg.core.files import atomic_write
from promptbench_sg.core.text import listed, printable_line
from promptbench_sg.report.chart import COLOURS, UNBEATEN, Band, Chart, Panel
from promptbench_sg.report.chart_data import colours, further_charts, score_chart
from promptbench_sg.report.pooled import pooled
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.table import figure as one_decimal
from promptbench_sg.report.table import span
from promptbench_sg.report.wording import shortened
from promptbench_sg.runs.run import Run
from promptbench_sg.store.outputs import check_output, looks_like

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import SubFigure

_MAKER = "promptbench-sg"
# Without a date, the same runs give the same file.
_METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"CreationDate": None, "Creator": _MAKER},
    "svg": {"Date": None, "Creator": _MAKER},
    "png": {"Software": _MAKER},
}
_is_our_chart = looks_like(rb"(?s).*(/Creator \(|<dc:title>|tEXtSoftware\0)%s" % _MAKER.encode())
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
_COLOURS = ("#1f66c9", "#dd6b10", "#8447c2", "#0b93a6", "#d1489b", "#8a6240", "#62aee8", "#66738a")
_NO_COLOUR = "#444444"
_MARKERS = "osD^vP<X"
_DASHES: dict[str, Any] = {"majority baseline": "--", "human (test set)": ":"}
_MOST_INCHES_WIDE = 9
_DPI = 200
_MOST_PIXELS_HIGH = 20_000
_CHARACTERS_AN_INCH = 16
_TICK_CHARACTERS = 60
_KEY_CHARACTERS = 60
_TITLE_CHARACTERS = 26
_LONGEST_NAME = 200
_MOST_TICKS = 7
_RING: dict[str, Any] = {"marker": "o", "ms": 10, "mfc": "none", "mew": 0.8, "color": "#222222"}


def write_charts(
    runs: Sequence[Run],
    path: Path,
    chart: str | None = None,
    details: bool = False,
    force: bool = False,
) -> list[Path]:
    """Draw the charts in the format of the path's suffix, and give the files written.

    `chart` is one chart's name, or `each` for a file of each.

    Without it, all the charts that the runs support go into one file, one below the other.
    """
    format = path.suffix.lower().removeprefix(".")
    if format not in _METADATA:
        raise InputError(f"Cannot draw charts as {path.name}: end the name in .pdf, .svg or .png.")
    sheet = sheet_of(runs).in_sweep_order()
    folded = pooled(sheet)
    charts = [score_chart(sheet if details else folded), *further_charts(sheet, folded)]
    if not charts[0].panels:
        raise InputError("There are no scores to draw: the items have no gold labels, or failed.")
    named = {each.name: each for each in charts}
    if chart is None:
        files = {path: charts}
    elif chart == "each":
        files = {path.with_stem(f"{path.stem}-{each.name}"): [each] for each in charts}
    elif chart in named:
        files = {path: [named[chart]]}
    else:
        raise InputError(f"These runs have no {chart!r} chart. They have {listed(list(named))}.")
    for file in files:
        check_output(file, _is_our_chart, force)
    for file, content in files.items():
        _write(content, colours(sheet), file, format)
    return list(files)


def _write(charts: Sequence[Chart], colours: Mapping[str, int], path: Path, format: str) -> None:
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        raise missing_extra("Drawing charts", "plot") from None
    width = max(map(_width, charts))
    heights = [_heights(chart, width) for chart in charts]
    total = sum(map(sum, heights))
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(width, total), layout="constrained")
        ratios = [height for pair in heights for height in pair]
        parts = figure.subfigures(len(ratios), squeeze=False, height_ratios=ratios)[:, 0]
        for chart, heading, body in zip(charts, parts[::2], parts[1::2], strict=True):
            heading.text(0.01, 0.9, chart.title, va="top", size=11, weight="bold")
            caption = "\n".join(_caption(chart, width))
            heading.text(0.01, 0.05, caption, va="bottom", color="#444444")
            _draw_chart(body, chart, colours, width)
        with atomic_write(path) as file:
            dpi = min(_DPI, _MOST_PIXELS_HIGH / total)
            figure.savefig(file, format=format, dpi=dpi, metadata=_METADATA[format])


def _shape(chart: Chart) -> tuple[int, int]:
    rows = math.ceil(len(chart.panels) / (4 if chart.axis else 3 if chart.panels[0].bands else 5))
    return rows, math.ceil(len(chart.panels) / rows)


def _wrapped(name: str, width: int = _TICK_CHARACTERS) -> str:
    """Whole, since the part that a shortening loses may be all that tells models apart."""
    return "\n".join(textwrap.wrap(shortened(printable_line(name), _LONGEST_NAME), width))


def _lines_of(name: str, width: int = _TICK_CHARACTERS) -> int:
    return _wrapped(name, width).count("\n") + 1


def _width(chart: Chart) -> float:
    """A chart of one task fits a column of a paper, without its text being scaled down."""
    names = 0 if chart.axis else min(max(map(len, chart.ticks.values())), _TICK_CHARACTERS)
    panel = 2.9 if chart.panels[0].bands else 2.2
    return min(panel * _shape(chart)[1] + max(2.3, names / 12), _MOST_INCHES_WIDE)


def _caption(chart: Chart, width: float) -> list[str]:
    several = len(chart.panels) > 1
    notes = [f"{x.column.title}: {x.note}" if several else x.note for x in chart.panels if x.note]
    caption = " ".join([chart.caption, *notes[:1]])  # the first panel is the suite's, if any
    return textwrap.wrap(printable_line(caption), int(width * _CHARACTERS_AN_INCH))


def _key_names(chart: Chart) -> list[str]:
    """A chart of rows names its models where they stand."""
    return chart.models if chart.axis else []


def _legend_columns(chart: Chart, width: float) -> int:
    longest = min(max(map(len, ["", *_key_names(chart), *chart.shapes])), _KEY_CHARACTERS)
    return max(int(width / (0.6 + max(longest, 17) / _CHARACTERS_AN_INCH)), 1)


def _heights(chart: Chart, width: float) -> tuple[float, float]:
    """The heights of the heading and of the panels, in inches."""
    lines = max(map(_lines_of, chart.ticks.values()))
    is_crowded = any(not band.has_rows for band in chart.panels[0].bands)
    panel = (
        2.0 if chart.axis else 0.8 + len(chart.ticks) * (0.09 + 0.08 * lines) * (1 + is_crowded / 2)
    )
    panel += 0.15 * (max(_lines_of(each.title, _TITLE_CHARACTERS) for each in chart.panels) - 1)
    keys = _key_names(chart)[:COLOURS]
    key_lines = max(_lines_of(name, _KEY_CHARACTERS) for name in ["", *keys, *chart.shapes])
    key_rows = math.ceil((len(keys) + len(chart.shapes) + 2) / _legend_columns(chart, width))
    legend = key_rows * (0.08 + 0.12 * key_lines)
    return 0.33 + 0.14 * len(_caption(chart, width)), _shape(chart)[0] * panel + legend


def _style(chart: Chart, colours: Mapping[str, int], model: str, kind: str = "") -> dict[str, Any]:
    """A mark's colour and shape.

    Where shapes have nothing else to tell, they repeat the colours, for print without colour.
    """
    shape = chart.shapes.get(kind, 0) if chart.shapes else colours.get(model, 0)
    colour = _COLOURS[colours[model]] if model in colours else _NO_COLOUR
    return {"color": colour, "marker": _MARKERS[shape]}


def _draw_chart(body: "SubFigure", chart: Chart, colours: Mapping[str, int], width: float) -> None:
    from matplotlib.lines import Line2D

    grid = body.subplots(*_shape(chart), squeeze=False, sharey=not chart.axis).ravel()
    for axes, panel in zip(grid, chart.panels, strict=False):
        _draw_panel(axes, chart, panel, colours)
    for axes in grid[len(chart.panels) :]:
        axes.set_axis_off()
    styles = [
        (model, _style(chart, colours, model)) for model in _key_names(chart) if model in colours
    ]
    styles += [(kind or "default", _style(chart, colours, "", kind)) for kind in chart.shapes]
    keys = [(name, Line2D([], [], ls="", ms=5, **style)) for name, style in styles]
    for name in dict.fromkeys(name for panel in chart.panels for name in panel.references):
        keys.append((name, Line2D([], [], color="#555555", ls=_DASHES[name], linewidth=0.9)))
    if any(mark.is_unbeaten for panel in chart.panels for mark in panel.marks):
        keys.append((UNBEATEN, Line2D([], [], ls="", **_RING)))
    if keys:
        body.legend(
            [handle for _, handle in keys],
            [_wrapped(name, _KEY_CHARACTERS) for name, _ in keys],
            loc="outside lower center",
            ncols=_legend_columns(chart, width),
            frameon=False,
        )


def _draw_panel(axes: "Axes", chart: Chart, panel: Panel, colours: Mapping[str, int]) -> None:
    def plot(points: Sequence[tuple[float, float]], **style: Any) -> None:
        places, scores = zip(*points, strict=True)
        axes.plot(*((places, scores) if chart.axis else (scores, places)), clip_on=False, **style)

    for line in panel.lines:
        colour = _style(chart, colours, line.model)["color"] if line.model else "#bbbbbb"
        plot(line.points, color=colour, linewidth=1)
    for mark in panel.marks:
        style = _style(chart, colours, mark.model, mark.kind)
        if mark.interval:
            plot([(mark.at, end) for end in mark.interval], color=style["color"], linewidth=1)
        face = "white" if mark.partial else style["color"]
        plot([(mark.at, mark.score)], ms=4, mfc=face, **style)
        if mark.is_unbeaten:
            plot([(mark.at, mark.score)], **_RING)
    for name, value in panel.references.items():
        rule = axes.axhline if chart.axis else axes.axvline
        rule(value, color="#555555", linestyle=_DASHES[name], linewidth=0.9, clip_on=False)

    scores, places = (axes.yaxis, axes.xaxis) if chart.axis else (axes.xaxis, axes.yaxis)
    ticks, first, last = panel.score_ticks(), min(chart.ticks), max(chart.ticks)
    scores.set_ticks(ticks)
    scores.grid(True)
    named = list(chart.ticks)[:: 1 + (len(chart.ticks) - 1) // _MOST_TICKS if chart.axis else 1]
    places.set_ticks(named, [_wrapped(chart.ticks[at]) for at in named])
    axes.set_title(_wrapped(panel.title, _TITLE_CHARACTERS), size=9)
    for band in panel.bands:
        _draw_band(axes, band, _style(chart, colours, band.marks[0].model)["color"])
    margin = 0.04 * (ticks[-1] - ticks[0])  # keeps a baseline off the frame
    reach = ticks[0] - margin, ticks[-1] + margin
    if chart.axis:
        axes.set(xlim=(first - 0.25, last + 0.25), ylim=reach, xlabel=chart.axis)
        axes.set_ylabel("score")
    else:
        axes.set(ylim=(last + 0.6, first - 0.6), xlim=reach, xlabel="score")


def _draw_band(axes: "Axes", band: Band, colour: str) -> None:
    """Draw one model's spread.

    Its figures stand to the right of the plot, where no line runs through them.
    """

    def write(text: str, at: float, **style: Any) -> None:
        axes.text(1.03, at, text, transform=axes.get_yaxis_transform(), va="center", **style)

    ends = [band.worst.score, band.best.score]
    axes.plot(ends, [band.at] * 2, color=colour, linewidth=3, alpha=0.35, solid_capstyle="butt")
    axes.tick_params(axis="y", length=0)
    for label in axes.get_yticklabels()[band.at : band.at + 1]:
        label.set(color=colour, weight="bold")
    if not band.has_rows:
        write(f"{span(ends)},\n{band.spread}", band.at, size=6, linespacing=0.9)
        return
    write(band.spread, band.at, size=7, color=colour, weight="bold")
    for mark in band.marks:
        write(f"{one_decimal(mark.score)} {band.standing_of(mark)}", mark.at, size=7)
