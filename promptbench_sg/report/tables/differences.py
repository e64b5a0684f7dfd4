"""Tables of paired differences: between pooled sides, and between single settings."""

from collections.abc import Iterable, Sequence

from promptbench_sg.compare.cells import CellDifference
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted
from promptbench_sg.report.table import Field, Heading, Link, Row, Table, figure, p_value
from promptbench_sg.report.wording import CAVEATS
from promptbench_sg.runs.verdict import Effect, clear_side_of, level_title

_HEADINGS = (
    Heading("task"),
    Heading("A", key="name"),
    Heading("B", key="name"),
    Heading("B - A", "difference", "gap"),
    Heading("p", "number", "p"),
    Heading("verdict", key="verdict"),
)
_VERDICTS = {
    "better": "B is better",
    "worse": "A is better",
    "equivalent": "Within the margin",
    "unclear": "No clear difference",
}
_AHEAD = {"better": "B is better, within the margin", "worse": "A is better, within the margin"}
_SAME_ITEMS = "Both sides are scored on the same items. Intervals and p-values are corrected for"


def effects_table(effects: Sequence[Effect]) -> Table:
    rows = []
    for each in effects:
        leads = f"B leads on {each.b_leads_on} of {each.prompts} prompts"
        remark = leads if each.prompts > 1 and each.b_leads_on is not None else ""
        sides = [(x, level_title(each.by, x)) for x in (each.a, each.b)]
        rows.append(_row(each, sides, each.outcome, remark))
    note = (
        f"{_SAME_ITEMS} the number of pairs: on the headline score by itself, and on the tasks "
        "together. A side that beats all the others needs less correction."
    )
    return Table(_HEADINGS, rows, f"Differences by {effects[0].by}", note)


def cells_table(differences: Iterable[CellDifference], among: int) -> Table:
    """The differences between single cells.

    `among` is the number of tests that they were corrected for.
    """
    rows = []
    for each in differences:
        outcome, remark = "unclear", ""
        if each.significant:
            outcome = "better" if (each.difference or 0) > 0 else "worse"
        elif each.detectable is not None:
            remark = f"about {figure(each.detectable)} points would show"
        rows.append(_row(each, [(x, x) for x in (each.a_name, each.b_name)], outcome, remark))
    note = f"{_SAME_ITEMS} {counted(among, 'comparison')}."
    return Table(_HEADINGS, rows, "Differences between single settings", note)


def _row(
    row: Effect | CellDifference, sides: Sequence[tuple[str, str]], outcome: str, remark: str
) -> Row:
    """One difference's row. `sides` has the name and the title of each side."""
    about = [Field(f"n = {row.n:,}"), *([Field("partial", partial=True)] if row.partial else [])]
    verdict = "A score is undefined" if row.difference is None else _VERDICTS[outcome]
    if outcome == "equivalent":
        verdict = _AHEAD.get(clear_side_of(row.ci95), verdict) if not row.caveat else verdict
    elif row.caveat:
        verdict, remark = "No winner", CAVEATS[row.caveat]
    link = Link(row.task, sides[0][0], sides[1][0])
    fields = [
        Field(TITLES.get(row.task, row.task), remarks=about),
        *(Field(title, side=name) for name, title in sides),
        Field(
            figure(row.difference, signed=True), row.difference, row.ci95, link, partial=row.partial
        ),
        Field(p_value(row.p_value), row.p_value),
        Field(verdict, remarks=[Field(remark)] if remark else ()),
    ]
    return Row(fields, row.task, is_clear=outcome != "unclear")
