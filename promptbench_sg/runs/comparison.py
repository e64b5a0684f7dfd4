"""Comparing cells item by item, with a verdict in plain words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

from promptbench_sg.analysis.intervals import interval
from promptbench_sg.analysis.metrics import exact_metrics
from promptbench_sg.analysis.paired import PERMUTATIONS, Difference, difference, holm
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.experiment import Cell
from promptbench_sg.core.figures import mean
from promptbench_sg.core.record import Record
from promptbench_sg.core.suites import suite_score
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run, by_cell, whole_suites

LEVEL = 0.05
_ALL_PAIRS_UP_TO = 6
_AXIS_WORDS = {
    "shots": "{}-shot",
    "seed": "seed {}",
    "repeat": "repeat {}",
    "calibration": "{} calibration",
    "normalization": "{} normalization",
}


@dataclass(frozen=True)
class Side:
    cell: Cell
    results: Mapping[str, Result]
    name: str


def cell_names(cells: Sequence[Cell]) -> list[str]:
    """Each cell by what sets it apart from the others."""
    axes = [cell.axes() for cell in cells]
    differing = [key for key in axes[0] if len({each[key] for each in axes}) > 1]
    # A model's usual scoring method, form and template go without saying.
    implied = [
        key
        for key in ("template", "scoring", "form")
        if len({(each["model"], each[key]) for each in axes}) == len({c.model for c in cells})
    ]
    shown = [key for key in differing if key not in implied] or ["model"]

    def word(key: str, value: Any) -> str:
        if value is None:
            return "original" if key == "variant" else f"no {key}"
        return _AXIS_WORDS.get(key, "{}").format(value)

    return [", ".join(word(key, each[key]) for key in shown) for each in axes]


def sides_of(runs: Sequence[Run]) -> list[list[Side]]:
    """Each run's cells, with names that are distinct over all the runs."""
    found = [(n, *pair) for n, run in enumerate(runs) for pair in by_cell(run.results).items()]
    if not found:
        raise InputError("There are no results to compare.")
    names = cell_names([cell for _, cell, _ in found])
    folders = [run.path.name if run.path else "" for run in runs]
    if "" in folders or len(set(folders)) < len(runs):
        folders = [f"run {n + 1}" for n in range(len(runs))]
    sides: list[list[Side]] = [[] for _ in runs]
    for (n, cell, results), name in zip(found, names, strict=True):
        sides[n].append(
            Side(cell, results, f"{name} ({folders[n]})" if names.count(name) > 1 else name)
        )
    return sides


def compare_runs(runs: Sequence[Run], baseline: str | None = None) -> dict[str, Any]:
    """What `pbsg compare --json` prints. Each later run is set against the first."""
    comparisons: list[dict[str, Any]] = []
    warnings: list[str] = []
    for a, b in _pairs(sides_of(runs), baseline):
        comparisons += _compare(a, b, warnings)
    if len(comparisons) > LEVEL * PERMUTATIONS:
        warnings.append(
            f"Over {len(comparisons):,} comparisons, the permutation test cannot show any "
            "difference. Compare fewer cells, or name one with --baseline."
        )
    adjusted = holm([row["p_uncorrected"] for row in comparisons])
    for row, p_value in zip(comparisons, adjusted, strict=True):
        row["p_value"] = p_value
        row["significant"] = p_value is not None and p_value < LEVEL
        row["verdict"] = _verdict(row, len(comparisons))
    return {"comparisons": comparisons, "warnings": list(dict.fromkeys(warnings))}


def _pairs(sides: list[list[Side]], baseline: str | None) -> list[tuple[Side, Side]]:
    named = {x: side for run in sides[::-1] for side in run for x in (side.name, side.cell.id)}
    if baseline and baseline not in named:
        raise unknown("cell", baseline, named)
    sides = list(map(without_twins, sides))
    every = [side for run in sides for side in run]
    if baseline:
        return [(named[baseline], side) for side in every if side is not named[baseline]]
    if len(sides) == 1:
        pairs = list(combinations(every, 2))
        return pairs if len(every) <= _ALL_PAIRS_UP_TO else _nearest(pairs)
    return [pair for other in sides[1:] for pair in _nearest(list(product(sides[0], other)))]


def without_twins(sides: Sequence[Side]) -> list[Side]:
    """Without shots, seed and sampler change nothing, and the copies would pass for evidence."""
    kept: dict[Cell, Side] = {}
    for side in sides:
        kept.setdefault(
            side.cell if side.cell.shots else replace(side.cell, seed=0, sampler=""), side
        )
    return list(kept.values() if len(kept) > 1 else sides)


def _nearest(pairs: list[tuple[Side, Side]]) -> list[tuple[Side, Side]]:
    """Like with like: the pairs that differ in the fewest settings, for at least one side."""

    def distance(a: Side, b: Side) -> int:
        first, second = a.cell.axes(), b.cell.axes()
        differing = {key for key in first if first[key] != second[key]}
        if "model" in differing and "scoring" in differing:
            differing -= {"scoring", "form", "template"}
        if not (a.cell.shots and b.cell.shots):
            differing -= {"seed", "sampler"}
        # Seeds and repeats are noise to average over, not settings to choose between.
        return len(differing) + len(differing & {"seed", "repeat"})

    distances = [distance(a, b) for a, b in pairs]
    least: dict[int, int] = {}
    for pair, value in zip(pairs, distances, strict=True):
        for side in pair:
            least[id(side)] = min(least.get(id(side), value), value)
    return [
        (a, b)
        for (a, b), value in zip(pairs, distances, strict=True)
        if value in (least[id(a)], least[id(b)])
    ]


def _compare(a: Side, b: Side, warnings: list[str]) -> Iterator[dict[str, Any]]:
    if a.cell.scoring != b.cell.scoring:
        methods = " and ".join(side.cell.scoring or "imported" for side in (a, b))
        warnings.append(
            f"{a.name} and {b.name} differ in scoring method ({methods}), which alone can move "
            "a score."
        )
    common = {"a": a.cell.id, "b": b.cell.id, "a_name": a.name, "b_name": b.name}
    differences: dict[str, Difference] = {}
    rows: dict[str, dict[str, Any]] = {}
    for name in [name for name in a.results if name in b.results]:
        first, second = a.results[name], b.results[name]
        left, right = _paired(first.scored, second.scored)
        if first.task.metrics != second.task.metrics or first.task.scale != second.task.scale:
            warnings.append(f"{name}: the two sides have different metrics, and are not compared.")
            continue
        whole = len(left) == len(first.scored) == len(second.scored)
        if not whole:
            warnings.append(
                f"{name}: the two sides differ in their data, limit or failed requests. Of "
                f"{len(first.scored)} and {len(second.scored)} scored items, the {len(left)} with "
                "the same content are compared."
            )
        if not left:
            continue
        task = replace(
            first.task, labels=tuple(dict.fromkeys(first.task.labels + second.task.labels))
        )
        differences[name] = difference(task, left, right)
        flips = [
            (x.id, y.correct) for x, y in zip(left, right, strict=True) if x.correct != y.correct
        ]
        rows[name] = {
            **common,
            "task": name,
            "n": len(left),
            "partial": first.partial or second.partial or not whole,
            "a_score": mean(exact_metrics(task, left).values()),
            "b_score": mean(exact_metrics(task, right).values()),
            **_statistics(differences[name]),
            "gained": [item for item, correct in flips if correct],
            "lost": [item for item, correct in flips if not correct],
        }
    yield from rows.values()
    in_b = dict(whole_suites(b.results))
    for suite, members in whole_suites(a.results):
        if suite in in_b and all(n in rows and differences[n].value is not None for n in members):
            parts = {name: differences[name] for name in members}
            combined = Difference(
                suite_score(suite, {name: part.value for name, part in parts.items()}),
                suite_score(suite, {name: part.draws for name, part in parts.items()}),
                suite_score(suite, {name: part.null for name, part in parts.items()}),
            )
            yield {
                **common,
                "task": suite,
                "n": sum(rows[name]["n"] for name in members),
                "partial": any(rows[name]["partial"] for name in members),
                "a_score": suite_score(suite, {name: rows[name]["a_score"] for name in members}),
                "b_score": suite_score(suite, {name: rows[name]["b_score"] for name in members}),
                **_statistics(combined),
                "gained": [],
                "lost": [],
            }


def _paired(a: Sequence[Record], b: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Items with the same content, whatever their ids, in groups that both sides have whole."""
    others: dict[str, list[Record]] = {}
    for record in reversed(b):
        others.setdefault(record.content, []).append(record)
    same_id = {(record.id, record.content): record for record in b}
    by_id = all((r.id, r.content) in same_id for r in a if len(others.get(r.content, ())) > 1)
    pairs = []
    for record in a:
        if by_id and (twin := same_id.get((record.id, record.content))):
            pairs.append((record, twin))
            others[record.content] = others[record.content][1:]
        elif others.get(record.content):
            pairs.append((record, others[record.content].pop()))
    lacking = Counter(r.group for r in a) - Counter(x.group for x, _ in pairs)
    pairs = [pair for pair in pairs if pair[0].group not in lacking]
    return [x for x, _ in pairs], [replace(y, group=x.group, cluster=x.cluster) for x, y in pairs]


def _statistics(found: Difference) -> dict[str, Any]:
    return {
        "difference": found.value,
        "ci95": interval(found.value, found.draws),
        "p_value": None,
        "p_uncorrected": found.p_value,
        "detectable": found.detectable,
    }


def _verdict(row: Mapping[str, Any], comparisons: int) -> str:
    a, b, gap = row["a_name"], row["b_name"], row["difference"]
    where = row["task"] + (" (partial)" if row["partial"] else "")
    if gap is None:
        return f"On {where}, the score of {a} or of {b} is undefined."
    better, worse = (b, a) if gap > 0 else (a, b)
    if row["significant"]:
        return f"On {where}, {better} is better than {worse}, by {abs(gap):.1f} points."
    if row["p_uncorrected"] < LEVEL:
        return (
            f"On {where}, there is no clear difference: {better} leads {worse} by {abs(gap):.1f} "
            f"points, which would be clear alone, but is not among {comparisons:,} comparisons."
        )
    return (
        f"On {where}, there is no clear difference between {a} and {b}: a single test on these "
        f"{row['n']:,} items would show one of about {row['detectable']:.1f} points or more."
    )
