"""The page's first sentence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from promptbench_sg.core.text import counted, listed
from promptbench_sg.report.entries import Entry
from promptbench_sg.report.sheet import Column, Sheet
from promptbench_sg.report.wording import HUMAN, OPTIMISTIC, figure
from promptbench_sg.runs.comparison import Comparison

Comparisons = Sequence[Comparison]


@dataclass(frozen=True)
class Verdict:
    sentence: str
    context: str = ""


def verdict(sheet: Sheet, comparisons: Comparisons) -> Verdict:
    scored = [column for column in sheet.columns if column.scored]
    if not scored:
        return Verdict("There are no scores.", "The items' answers are listed below.")
    several = any(len(column.scored) > 1 for column in scored)
    suites = [c for c in scored if c.is_suite and (len(c.scored) > 1 or not several)]
    main = suites[0] if suites else scored[0] if len(scored) == 1 else None
    if not several:
        return _one_score(main) if main else _against_baselines(sheet, scored)
    ranked = [main] if main and main.leaders else [c for c in sheet.tasks if c.leaders]
    if not ranked:
        found = Verdict(
            "The settings were scored on different items, so they are not ranked.",
            ("Paired differences use only the items that both sides have." if comparisons else ""),
        )
    elif len(sheet.models) == 1:
        found = _widest_range(ranked, comparisons)
    elif len(ranked) == 1:
        found = _leader(ranked[0], comparisons)
    else:
        found = _most_wins(ranked, comparisons)
    return Verdict(found.sentence, f"{found.context} {OPTIMISTIC if sheet.is_grid else ''}".strip())


def _where(column: Column) -> str:
    return column.title + (" (partial)" if column.partial else "")


def _context(column: Column, entry: Entry) -> str:
    parts = []
    if entry.ci95:
        parts.append(f"The 95% interval is {figure(entry.ci95[0])} to {figure(entry.ci95[1])}.")
    if (baseline := entry.baseline) is not None:
        parts.append(f"The majority baseline is {figure(baseline)}.")
    if column.human is not None:
        parts.append(HUMAN.replace(" is ", f" is {figure(column.human)}, "))
    return " ".join(parts)


def _one_score(column: Column) -> Verdict:
    [entry] = column.scored
    sentence = f"{entry.setting.cell.model} scores {entry.text} on {_where(column)}."
    return Verdict(sentence, _context(column, entry))


def _against_baselines(sheet: Sheet, columns: Sequence[Column]) -> Verdict:
    judged = [c for c in columns if c.baselines and c.scored[0].ci95]
    if not judged or len(sheet.models) > 1:
        return Verdict(f"{counted(len(columns), 'task')} have a score each, with none to compare.")
    above = [c for c in judged if min(c.scored[0].ci95 or ()) > c.baselines[0]]
    tasks = counted(len(judged), "task") + (" that have one" if len(judged) < len(columns) else "")
    partial = " (partial)" if any(column.partial for column in judged) else ""
    return Verdict(
        f"{sheet.models[0]} is clearly above the majority baseline on {len(above) or 'none'} of "
        f"{tasks}{partial}.",
        f"The whole 95% interval lies above the baseline on {listed([_where(c) for c in above])}."
        if above
        else "No 95% interval lies wholly above its baseline.",
    )


def _leader(column: Column, comparisons: Comparisons) -> Verdict:
    first, second = sorted(column.scored, key=lambda entry: -(entry.score or 0.0))[:2]
    context = _context(column, first)
    if len(column.leaders) > 1:
        tied = counted(len(column.leaders), "setting")
        return Verdict(f"{tied} tie for the top score on {_where(column)}, {first.text}.", context)
    sentence = f"{first.setting.name} scores highest on {_where(column)}, with {first.text}"
    pair = {first.setting.name, second.setting.name}
    for row in comparisons:
        if row.task == column.name and {row.a_name, row.b_name} == pair:
            lead = ", clearly ahead of" if row.significant else ", but is not clearly ahead of"
            return Verdict(f"{sentence}{lead} {second.setting.name} ({second.text}).", context)
    return Verdict(f"{sentence}; next is {second.setting.name} ({second.text}).", context)


def _widest_range(columns: Sequence[Column], comparisons: Comparisons) -> Verdict:
    """For one model, how much the setting matters says more than which one came first."""

    def ends(column: Column) -> tuple[float, float]:
        scores = [entry.score or 0.0 for entry in column.scored]
        return min(scores), max(scores)

    column = max(columns, key=lambda column: ends(column)[1] - ends(column)[0])
    low, high = map(figure, ends(column))
    scores = low if low == high else f"from {low} to {high}"
    model, settings = column.scored[0].setting.cell.model, counted(len(column.scored), "setting")
    widest = f"That is the widest range of {len(columns)} tasks. " if len(columns) > 1 else ""
    sentence = f"Across {settings}, {model} scores {scores} on {_where(column)}."
    return Verdict(sentence, widest + _clear_differences(comparisons))


def _most_wins(columns: Sequence[Column], comparisons: Comparisons) -> Verdict:
    wins = Counter(entry.setting.name for column in columns for entry in column.leaders)
    (name, most), *others = wins.most_common()
    tasks = counted(len(columns), "task") + (
        " (partial)" if any(c.partial for c in columns) else ""
    )
    if others and others[0][1] == most:
        sentence = f"No single setting leads across {tasks}."
    else:
        tied = ", counting ties" if wins.total() > len(columns) else ""
        sentence = f"{name} scores highest on {most} of {tasks}{tied}."
    return Verdict(sentence, _clear_differences(comparisons))


def _clear_differences(comparisons: Comparisons) -> str:
    clear = sum(row.significant for row in comparisons)
    return (
        f"Clear paired differences: {clear or 'none'} of {len(comparisons):,}."
        if comparisons
        else ""
    )
