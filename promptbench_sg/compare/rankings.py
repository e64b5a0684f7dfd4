"""The models' order under each template. It describes, and tests nothing."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from promptbench_sg.analysis.spread import Levels, level_scores, settings_of
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.runs.summary import Ranking, Summary

_OF_THE_MODEL = [axis for axis in AXES.values() if axis.follows_model or axis.name == "model"]


def rankings(summary: Summary) -> Iterator[Ranking]:
    scores = summary.whole_scores()
    partial = {each.task for each in scores if each.partial}
    settings = level_scores(scores, "template", AXES["template"])
    methods = {(cell.model, cell.form, cell.scoring) for cell, _ in settings}
    tables: dict[tuple[Cell, str], dict[str, Levels]] = defaultdict(dict)
    for (cell, task), levels in settings.items():
        name = cell.model
        if sum(method[0] == name for method in methods) > 1:
            name += f" ({cell.scoring}, {cell.form})"
        tables[cell.without(_OF_THE_MODEL), task][name] = levels
    for (cell, task), models in tables.items():
        templates = [t for t in next(iter(models.values())) if all(t in m for m in models.values())]
        if len(models) < 2 or len(templates) < 2:
            continue
        gaps = [[a[t] - b[t] for t in templates] for a, b in combinations(models.values(), 2)]
        crosses = any(min(gap) < 0 < max(gap) for gap in gaps)
        holds = not crosses if crosses or all(map(any, gaps)) else None
        orders = {t: sorted(models, key=lambda m: -models[m][t]) for t in templates}
        shared = {k: v for k, v in settings_of(cell).items() if AXES[k] not in _OF_THE_MODEL}
        yield Ranking(task, task in partial, holds, orders, shared)
