"""A table as a value, and the only formats of its numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from promptbench_sg.core.frozen import Interval

NOTHING = "–"


@dataclass(frozen=True)
class Link:
    """The items behind a figure: those of side a, or of its difference from side b."""

    task: str
    a: str
    b: str | None = None
    status: str | None = None
    slice: tuple[str, str] | None = None
    """A column, and one of its values."""
    input: str | None = None
    """It leads to the side's originals, beside the items that were changed in this way."""


@dataclass(frozen=True)
class Field:
    text: str
    value: float | None = None
    interval: Interval | None = None
    link: Link | None = None
    remarks: Sequence["Field"] = ()
    """What a reader must know beside the figure."""
    detail: str = ""
    """What only a page has room for."""
    side: str | None = None
    """The side that it names or is about, which gives it its colour."""
    partial: bool = False
    mark: Literal["", "best", "close"] = ""
    metrics: str = ""
    """The figures that it is the mean of, such as 83.9/77.5."""


@dataclass(frozen=True)
class Heading:
    title: str
    kind: Literal["text", "number", "score", "difference"] = "text"
    """A score or a difference comes with its interval."""
    key: str = ""
    """What the page's style knows the column by."""
    remark: str = ""


@dataclass(frozen=True)
class Row:
    fields: Sequence[Field]
    task: str = ""
    """By which the page can filter."""
    is_clear: bool = False


@dataclass(frozen=True)
class Table:
    headings: Sequence[Heading]
    rows: Sequence[Row]
    title: str = ""
    note: str = ""
    foot: Sequence[Row] = ()

    @classmethod
    def of_texts(
        cls,
        header: Sequence[str],
        rows: Iterable[Sequence[str]],
        title: str = "",
        note: str = "",
        foot: Iterable[Sequence[str]] = (),
    ) -> "Table":
        """A heading that starts with `>` is that of numbers."""
        headings = [
            Heading(x.removeprefix(">"), "number" if x[:1] == ">" else "text") for x in header
        ]
        body, below = ([Row(list(map(Field, row))) for row in part] for part in (rows, foot))
        return cls(headings, body, title, note, below)

    def without_empty_columns(self) -> "Table":
        used = [
            any(row.fields[n].text not in ("", NOTHING) for row in self.rows)
            for n in range(len(self.headings))
        ]

        def kept(rows: Sequence[Row]) -> list[Row]:
            fields = ([x for x, use in zip(row.fields, used, strict=True) if use] for row in rows)
            return [Row(own, row.task, row.is_clear) for own, row in zip(fields, rows, strict=True)]

        headings = [each for each, use in zip(self.headings, used, strict=True) if use]
        return Table(headings, kept(self.rows), self.title, self.note, kept(self.foot))


def figure(value: float | None, decimals: int = 1, signed: bool = False) -> str:
    return NOTHING if value is None else f"{value:{'+' if signed else ''}z.{decimals}f}"


def span(interval: Sequence[float] | None) -> str:
    return f"{figure(interval[0])} to {figure(interval[1])}" if interval else NOTHING


def bounds(interval: Sequence[float] | None) -> str:
    """An interval that stands beside its figure."""
    return f"[{figure(interval[0])}, {figure(interval[1])}]" if interval else ""


def ranks(best: int, worst: int) -> str:
    return str(best) if best == worst else f"{best}-{worst}"


def p_value(value: float | None) -> str:
    return NOTHING if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def share(fraction: float) -> str:
    """A fraction as a percentage that never rounds a few down to none, or most up to all."""
    text = f"{fraction:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text) if 0 < fraction < 1 else text


def percent(count: int, total: int) -> str:
    return share(count / total) if total else NOTHING


def seconds(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.{3 if value < 0.1 else 2 if value < 10 else 0}f}"


def tokens(count: int) -> str:
    """An estimate, which in full would not fit 80 columns."""
    if count < 100_000:
        return f"{count:,}"
    return f"{count / 1e6:.1f}M" if count >= 1e6 else f"{count / 1e3:.0f}k"
