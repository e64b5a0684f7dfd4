"""Families of designs. Each draws studies at the edge of a claim, and some with a gap to find."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from studies.world import REPEATS_IN_A_VOTE, Design, Model

Random = np.random.Generator
ROUTES = ("one run", "several runs", "add-model", "rescore", "pack")
HARDER: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "no harder": lambda skill: skill,
    "harder by points": lambda skill: skill - 0.08,
    "harder by a share": lambda skill: 0.5 + 0.7 * (skill - 0.5),
    "harder by odds": lambda skill: skill / (skill + 1.6 * (1 - skill)),
}


def _with_a_leader(random: Random, count: int, skill: float, lead: float) -> list[Model]:
    """Half of the time all are equal, and otherwise one leads the others."""
    models = [Model(skill)] * count
    models[random.integers(count)] = Model(skill + lead * random.integers(2))
    return models


def many_models(random: Random) -> Design:
    """Two share the top, or one leads. The others are equal, or spread below them."""
    count = int(random.choice([2, 3, 5, 10, 20]))
    below = [0.8 - 0.1 * random.random() * random.integers(2) for _ in range(count - 2)]
    skills = [0.8 + 0.1 * random.integers(2), 0.8, *below]
    return Design([Model(float(x)) for x in random.permutation(skills)], items=200)


def settings(random: Random) -> Design:
    """One model needs its shots, and at its best is level with the other or ahead."""
    gain = 0.3 + 0.1 * random.integers(2)
    models = [Model(0.5, from_shots=gain), Model(0.8, from_shots=0.0)]
    return Design(models, items=200, options={"shots": [0, 2]})


def prompts(random: Random) -> Design:
    options = {"shots": [2], "seeds": [0, 1, 2]} if random.random() < 0.3 else {}
    templates = int(random.choice([3, 5, 6]))
    return Design(_with_a_leader(random, 2, 0.75, 0.1), 120, templates=templates, options=options)


def votes(random: Random) -> Design:
    options = {"repeats": REPEATS_IN_A_VOTE, "vote": "repeat"}
    return Design(_with_a_leader(random, 2, 0.7, 0.15), items=150, alike=0.0, options=options)


def groups(random: Random) -> Design:
    return Design(_with_a_leader(random, 2, 0.7, 0.25), items=300, group=10)


def copies(random: Random) -> Design:
    return Design(
        _with_a_leader(random, 2, 0.8, 0.1), items=500, copies=0.2 + 0.2 * random.random()
    )


def rare_classes(random: Random) -> Design:
    """F1 on 3% of the items, CB's shares and metrics, or macro F1 over 77 classes."""
    models = _with_a_leader(random, 2, 0.8, 0.12)
    return [
        Design(
            [replace(x, skill=x.skill + 0.07) for x in models], 500, 1, (0.97, 0.03), ["f1"], True
        ),
        Design(models, 56, 1, (0.41, 0.5, 0.09), ["accuracy", "f1"]),
        Design(models, 200, 1, [1 / 77] * 77, ["f1"]),
    ][random.integers(3)]


def small_tasks(random: Random) -> Design:
    tasks, items = [(57, 20), (8, 50)][int(random.random() < 0.75)]
    models = _with_a_leader(random, 2, 0.9, 0.05)
    models[0] = replace(models[0], on_first_task=-0.35 * random.integers(2))
    return Design(models, items, tasks)


def faults(random: Random) -> Design:
    """Failed and unreadable replies, and a model whose context is too short."""
    first, second = _with_a_leader(random, 2, 0.75, 0.12)
    third = Model(0.9, short_context=True)
    models = [replace(first, failing=0.1, unread=0.02), replace(second, unread=0.02), third]
    return Design(models)


def margins(random: Random) -> Design:
    """Each cheap model is just outside the margin, unless one is as good as the best."""
    cheap = [Model(0.8499, price=0.001 * n) for n in range(1, random.integers(2, 5))]
    cheap[0] = replace(cheap[0], skill=0.8499 + 0.0501 * random.integers(2))
    return Design([Model(0.9, price=0.01), *cheap], 500, alike=0.8, options={"margin": 5})


def gates(random: Random) -> Design:
    """The candidate has lost the margin or twice that, on grouped items or a rare class."""
    if random.integers(2):
        models = [Model(0.99), Model(0.99 - 0.0201 * random.integers(1, 3))]
        return Design(models, 300, group=10, alike=1.0, options={"margin": 2}, route="gate")
    models = [Model(0.999), Model(0.999 - 0.0014 * random.integers(1, 3))]
    design = Design(models, 500, 1, (0.97, 0.03), ["f1"], True, alike=1.0)
    return replace(design, options={"margin": 2}, route="gate")


def until_clear(random: Random) -> Design:
    models = [*_with_a_leader(random, 2, 0.8, 0.06), Model(0.6)][: random.integers(2, 4)]
    return Design(models, 1200, options={"until_clear": True})


def until_within(random: Random) -> Design:
    cheap = Model(0.7999 + 0.0401 * random.integers(2))
    options = {"until_clear": True, "margin": 5}
    return Design([Model(0.85, price=0.01), cheap], 1500, alike=0.8, options=options)


def slices(random: Random) -> Design:
    models = [Model(0.8)] * int(random.integers(2, 4))
    if random.random() < 0.3:
        models[0] = Model(0.88, on_first_channel=-0.45)
    return Design(models, 600, options={"slice": "channel"})


def confidences(random: Random) -> Design:
    models = [Model(0.85, price=0.001, calibrated=True), Model(0.95, price=0.01)]
    options = {"scoring": "logit", "precision": 95, "cascade": True, "margin": 3}
    return Design(models, 500, alike=0.0, options=options)


def changed_items(random: Random) -> Design:
    """The changed items may be harder for all, and one model may have memorised the originals."""
    skills = random.uniform(0.65, 0.88, 4)
    way = str(random.choice(list(HARDER)))
    changes = HARDER[way](skills) - skills
    models = [Model(float(x), on_changed=float(y)) for x, y in zip(skills, changes, strict=True)]
    models[0] = replace(models[0], memorised=0.1 * random.integers(2))
    return Design(models, 500, options={"perturb": "changed.csv"}, kind=way)


def forecasts(random: Random) -> Design:
    """A run on some of the items says how likely more are to settle it. Then they are run."""
    models = [Model(float(x)) for x in random.normal(0.8, 0.04, random.choice([2, 2, 3, 5]))]
    alike = float(random.choice([0.7, 0.95]))
    return Design(models, 600, alike=alike, options={"limit": 100}, route="forecast")


def mixed(random: Random) -> Design:
    """Any of the features together, by any route."""

    def maybe(chance: float = 0.3) -> bool:
        return bool(random.random() < chance)

    models = [
        replace(each, price=float(random.choice([0.001, 0.004])), unread=0.03 * maybe(0.2))
        for each in _with_a_leader(random, int(random.integers(2, 5)), 0.75, 0.15)
    ]
    options: dict[str, object] = {"margin": 6} if maybe() else {}
    options |= {"shots": [0, 2]} if maybe() else {}
    options |= {"slice": "channel"} if maybe(0.2) else {}
    route = str(random.choice(ROUTES))
    options |= {"until_clear": True} if route != "several runs" and maybe(0.2) else {}
    group = 4 if maybe(0.2) else 1
    design = Design(models, 120, 1 + maybe(), group=group, options=options, route=route)
    return replace(design, copies=0.2 * (group == 1 and maybe()), templates=1 + maybe())


def ten_models(random: Random) -> Design:
    """They disagree on 15% of the items, and one leads all the others by 4 points."""
    models = [Model(0.82)] * 10
    models[random.integers(10)] = Model(0.86)
    return Design(models, 1300, alike=0.7)


FAMILIES: dict[str, Callable[[Random], Design]] = {
    each.__name__: each
    for each in (
        *(many_models, settings, prompts, votes, groups, copies, rare_classes, small_tasks, faults),
        *(margins, gates, until_clear, until_within, slices, confidences, changed_items, mixed),
        *(forecasts, ten_models),
    )
}
