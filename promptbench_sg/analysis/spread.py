"""How much a grid's scores move with the template, the seed and the other arbitrary choices."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

Row = Mapping[str, Any]

SETTINGS = ("model", "task", "shots", "sampler", "form", "scoring", "calibration", "normalization")


def spreads(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Each arbitrary axis on its own: a level's score is its mean over the other such axes."""
    found = []
    for across in ("template", "seed", "format", "order", "repeat"):
        for setting, levels in _levels(rows, across).items():
            scores = list(levels.values())
            if len(scores) > 1:
                found.append(
                    {
                        **dict(zip(SETTINGS, setting, strict=True)),
                        "partial": _partial(rows, setting[SETTINGS.index("task")]),
                        "across": across,
                        "levels": levels,
                        "mean": float(np.mean(scores)),
                        "min": min(scores),
                        "max": max(scores),
                        "sd": float(np.std(scores, ddof=1)),
                    }
                )
    return found


def rankings(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Whether the models stand in the same order under every template."""
    tables: dict[Any, dict[str, dict[str, float]]] = defaultdict(dict)
    shared = ("task", "shots", "sampler", "calibration", "normalization")
    settings = _levels(rows, "template")
    methods = {(s[0], s[4], s[5]) for s in settings}
    for setting, levels in settings.items():
        named = dict(zip(SETTINGS, setting, strict=True))
        name = named["model"]
        if sum(method[0] == name for method in methods) > 1:
            name += f" ({named['scoring']}, {named['form']})"
        tables[tuple(named[key] for key in shared)][name] = levels
    found = []
    for key, models in tables.items():
        templates = [t for t in next(iter(models.values())) if all(t in m for m in models.values())]
        if len(models) < 2 or len(templates) < 2:
            continue
        gaps = ([a[t] - b[t] for t in templates] for a, b in combinations(models.values(), 2))
        found.append(
            {
                **dict(zip(shared, key, strict=True)),
                "partial": _partial(rows, key[0]),
                "holds": not any(min(gap) < 0 < max(gap) for gap in gaps),
                "orders": {t: sorted(models, key=lambda m: -models[m][t]) for t in templates},
            }
        )
    return found


def _partial(rows: Sequence[Row], task: str) -> bool:
    return any(row["partial"] for row in rows if row["task"] == task)


def _levels(rows: Sequence[Row], across: str) -> dict[tuple[Any, ...], dict[str, float]]:
    scores: dict[tuple[Any, ...], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["score"] is None:
            continue
        variant = row["variant"]
        if across in ("format", "order"):
            level = variant or "original"
            counted = not variant or variant.startswith(across)
        else:
            level = str(row[across])
            counted = not variant and (across != "seed" or row["shots"] > 0)
        if counted:
            scores[tuple(row[name] for name in SETTINGS)][level].append(row["score"])
    return {
        setting: {level: float(np.mean(values)) for level, values in levels.items()}
        for setting, levels in scores.items()
    }
