"""Holding a study's claims against the truth."""

from collections.abc import Iterator, Mapping
from typing import Any

from studies.world import World

Outcomes = Iterator[tuple[str, bool]]
"""A rate's name, and whether this case counts towards it."""
Json = Mapping[str, Any]


def judged(world: World, found: Json) -> Outcomes:
    for part in (_ranking, _margin, _slices, _confidence, _changed_items, _forecast):
        yield from part(world, found)


def _gap(world: World, effect: Json, channel: str = "") -> float:
    a, b = (world.truth(effect[side], effect["task"], channel) for side in "ab")
    return round(b - a, 6)


def _is_false(outcome: str, gap: float) -> bool:
    return (outcome == "better" and gap <= 0) or (outcome == "worse" and gap >= 0)


def _covers(row: Json, truth: float) -> bool:
    return row["ci95"][0] - 1e-6 <= truth <= row["ci95"][1] + 1e-6


def _ranking(world: World, found: Json) -> Outcomes:
    standings, best = found["standings"], found["best"]
    scores = {row["level"]: world.truth(row["level"], row["task"]) for row in standings}
    tops: dict[str, float] = {}
    for row in standings:
        tops[row["model"]] = max(tops.get(row["model"], 0.0), scores[row["level"]])
    first, second, *_ = sorted(tops, key=tops.__getitem__, reverse=True)
    named = next((row["model"] for row in standings if row["level"] == best), None)
    has_a_best = tops[first] > tops[second]
    yield "false best", bool(named) and not (has_a_best and named == first)
    if tops[first] - tops[second] > 3.9:
        yield "best is found", named == first
    headline = standings[0]["task"]
    pairs = [each for each in found["effects"] if each["task"] == headline]
    # The pairs that make a side best are that claim, and are counted there.
    others = (each for each in pairs if best not in (each["a"], each["b"]))
    yield "false worse", any(_is_false(x["outcome"], _gap(world, x)) for x in others)
    if on_tasks := [each for each in found["effects"] if each["task"] != headline]:
        yield (
            "false worse on a task",
            any(_is_false(x["outcome"], _gap(world, x)) for x in on_tasks),
        )
    yield from (("scores covered", _covers(x, scores[x["level"]])) for x in standings if x["ci95"])
    yield from (("gaps covered", _covers(x, _gap(world, x))) for x in pairs if x["ci95"])


def _margin(world: World, found: Json) -> Outcomes:
    margin = world.design.options.get("margin")
    if not isinstance(margin, int):
        return
    if "gate" in found:
        yield "false within", found["gate"]["passed"]
        return
    scores = {row["level"]: world.truth(row["level"], row["task"]) for row in found["standings"]}
    good = {level for level, score in scores.items() if max(scores.values()) - score <= margin}
    level = (x for x in found["effects"] if x["outcome"] == "equivalent")
    is_wrong = found["cheapest"] and found["cheapest"] not in good
    yield "false within", bool(is_wrong) or any(abs(_gap(world, x)) > margin for x in level)
    prices = {row["level"]: round(row["cost_per_1000_usd"], 6) for row in found["standings"]}
    if (lowest := min(map(prices.__getitem__, good))) < max(map(prices.__getitem__, good)):
        yield "cheap one is found", prices.get(found["cheapest"]) == lowest


def _slices(world: World, found: Json) -> Outcomes:
    if not found["slices"]:
        return
    pairs = [
        (x, _gap(world, x, each["value"])) for each in found["slices"] for x in each["effects"]
    ]
    yield "false worse on a slice", any(_is_false(x["outcome"], gap) for x, gap in pairs)
    for each in found["slices"]:
        for row in each["standings"]:
            yield (
                "slices covered",
                _covers(row, world.truth(row["level"], row["task"], each["value"])),
            )
    if any(model.on_first_channel for model in world.design.models):
        yield "slice is found", any("worse where channel is c0" in x for x in found["conclusion"])


def _confidence(world: World, found: Json) -> Outcomes:
    options = world.design.options
    if "precision" not in options:
        return
    [row] = (each for each in found["thresholds"] if each["level"] == world.names[0])
    is_shown = row["threshold"] is not None
    yield "threshold is found", is_shown
    precision = world.precision_from(row["level"], row["threshold"])[0] if is_shown else 100
    yield "false threshold", precision < options["precision"]
    yield "cascade is found", bool(cascade := found["cascade"])
    behind = 0.0
    if cascade:
        precision, kept = world.precision_from(cascade["first"], cascade["threshold"])
        behind = kept * (world.truth(cascade["then"], "task0") - precision)
    yield "false cascade", behind > options["margin"]


def _changed_items(world: World, found: Json) -> Outcomes:
    if not (rows := found["robustness"]):
        return
    accused = {
        x for x in world.names if any(f"{x} on task0 does not" in y for y in found["conclusion"])
    }
    models = dict(zip(world.names, world.design.models, strict=True))
    is_false, kind = any(not models[name].memorised for name in accused), world.design.kind
    if models[world.names[0]].memorised:
        yield "false accusation beside a memoriser", is_false
        among = "" if kind == "no harder" else " among harder items"
        for name in (among, f" ({kind})"):
            yield f"memoriser is found{name}", world.names[0] in accused
    else:
        yield from ((f"false accusation{name}", is_false) for name in ("", f" ({kind})"))
    for row in rows:
        before, after = (world.truth(row["level"], "task0", "", x) for x in ("original", "changed"))
        yield "gaps covered", _covers(row, after - before)


def _forecast(_world: World, found: Json) -> Outcomes:
    if chance := found.get("forecast"):
        band = "up to 30%" if chance <= 30 else "40 to 60%" if chance <= 60 else "70% or more"
        yield f"settled after a forecast of {band}", found["settled"]


def rates_of(outcomes: Iterator[tuple[str, bool]]) -> dict[str, tuple[int, int]]:
    """Name -> how many cases count, and of how many."""
    rates: dict[str, tuple[int, int]] = {}
    for name, counts in outcomes:
        hits, cases = rates.get(name, (0, 0))
        rates[name] = hits + bool(counts), cases + 1
    return rates
