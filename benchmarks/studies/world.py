"""Made-up items and models whose true scores are known, behind the provider `sim:`."""

import csv
import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from promptbench_sg.plugin import Backend, Fault, Request, Response

CHANNELS = 10
REPEATS_IN_A_VOTE = 3
_SPREAD_OF_TEMPLATES, _SPREAD_OF_SEEDS = 0.02, 0.01
_FEWEST_TEMPLATES_AS_NOISE = 5
_EVENLY = (np.arange(20_000) + 0.5) / 20_000


@dataclass(frozen=True)
class Model:
    skill: float
    """The share of items that it gets right."""
    price: float = 0.001
    from_shots: float = 0.0
    """What shots add to that."""
    unread: float = 0.0
    failing: float = 0.0
    short_context: bool = False
    """A quarter of the items are too long for it."""
    on_first_task: float = 0.0
    on_first_channel: float = 0.0
    on_changed: float = 0.0
    """What it gains on the first task, on the first channel, and on changed items."""
    memorised: float = 0.0
    """What it gains on the original items alone."""
    calibrated: bool = False
    """It gives confidences, and is right as often as they say."""


@dataclass(frozen=True)
class Design:
    models: Sequence[Model]
    items: int = 300
    tasks: int = 1
    classes: Sequence[float] = (0.5, 0.5)
    metrics: Sequence[str] = ("accuracy",)
    positive: bool = False
    """F1 is that of the last class."""
    group: int = 1
    """Items that are right or wrong together."""
    copies: float = 0.0
    """The share of the rows that are copies of 20 texts."""
    alike: float = 0.7
    """How often a model finds an item as hard as the others do."""
    templates: int = 1
    options: dict[str, object] = field(default_factory=dict)
    """Those of `evaluate`."""
    route: str = "one run"
    kind: str = ""
    """Where a mean over the family could hide a fault, its rates are also given for each kind."""


class World:
    """One draw of a design. Its files are in the working directory."""

    current: "World"

    def __init__(self, design: Design, seed: Sequence[int]) -> None:
        self.design, self._seed = design, seed
        self.names = [f"sim:m{n}" for n in range(len(design.models))]
        self.labels = [f"kind{n:02}" for n in range(len(design.classes))]
        self._uniform = cache(self._draw)
        self._answers = cache(self._answers_of)
        World.current = self

    def _random(self, *key: object) -> np.random.Generator:
        return np.random.default_rng([*self._seed, zlib.crc32(repr(key).encode())])

    def _draw(self, *key: object) -> np.ndarray:
        """A number for each item, which is the same within a group."""
        size, group = self.design.items, self.design.group
        return self._random(*key).random(size)[np.arange(size) // group]

    def _golds(self, task: int) -> np.ndarray:
        design = self.design
        golds = self._random("gold", task).choice(len(self.labels), design.items, p=design.classes)
        golds[:2] = 0, len(self.labels) - 1  # a task needs two classes
        return golds

    def write_files(self) -> dict[str, object]:
        """Gives the options that name them."""
        design, tasks = self.design, []
        for task in range(design.tasks):
            items = np.arange(design.items)
            if copies := round(design.copies * design.items):
                items[-copies:] = self._random("copies", task).integers(20, size=copies)
            self._write_rows(f"task{task}.csv", task, items, "original")
            lines = [f'data = "task{task}.csv"', 'hide = ["channel"]', f"labels = {self.labels}"]
            lines.append(f"metrics = {list(design.metrics)}")
            lines += [f'positive = "{self.labels[-1]}"'] * design.positive
            lines += ['group = "batch"'] * (design.group > 1)
            tasks.append(Path(f"task{task}.toml"))
            tasks[-1].write_text("\n".join(lines))
        if "perturb" in design.options:
            self._write_rows("changed.csv", 0, np.arange(design.items), "changed")
        templates = [Path(f"t{n}.jinja") for n in range(design.templates)]
        for number, path in enumerate(templates):
            path.write_text(f"{number} {{{{ text }}}}")
        return {"tasks": tasks, "template": list(map(str, templates))}

    def _write_rows(self, name: str, task: int, items: np.ndarray, form: str) -> None:
        golds, is_grouped = self._golds(task), self.design.group > 1
        with open(name, "w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["ticket_id", "text", "channel", "label", *["batch"] * is_grouped])
            for place, item in enumerate(items.tolist()):
                row = [
                    place,
                    f"{form} {task} {item}",
                    f"c{item % CHANNELS}",
                    self.labels[golds[item]],
                ]
                rows.writerow([*row, *[item // self.design.group] * is_grouped])

    def reply(self, number: int, request: Request) -> Response | Fault:
        template, form, task, item = request.question.split()
        model, place = self.design.models[number], int(item)
        if model.short_context and place % 4 == 0:
            return Fault("too_long", "The prompt does not fit")
        if model.failing and self._uniform("failing", number, task)[place] < model.failing:
            return Fault("item", "No reply")
        shots = tuple(body.partition(" ")[2] for body, _ in request.prefix.shots)
        labels, sureness = self._answers(
            number, int(task), int(template), shots, request.repeat, form
        )
        if request.scoring == "generate":
            return Response(labels[place], cost_usd=model.price)
        shares = [
            sureness[place] if x.strip() == labels[place] else 1 - sureness[place]
            for x in request.choices
        ]
        return Response(logprobs=tuple(np.log(shares).tolist()), cost_usd=model.price)

    def _answers_of(
        self, number: int, task: int, template: int, shots: tuple[str, ...], repeat: int, form: str
    ) -> tuple[list[str], list[float]]:
        design, model = self.design, self.design.models[number]
        own = number, task, template, shots, repeat, form
        skill = self._skill(number, task, bool(shots), form) + self._tilt(number, template)
        if shots and "seeds" in design.options:
            skill += self._random("seed", number, shots).normal(0, _SPREAD_OF_SEEDS)
        chance = skill + model.on_first_channel * (np.arange(design.items) % CHANNELS == 0)
        sureness = np.full(design.items, 0.9)
        if model.calibrated:
            chance = sureness = _confidences(model, self._uniform("sure", *own))
        shares_the_item = self._uniform("alike", *own) < design.alike
        hardness = np.where(
            shares_the_item, self._uniform("hard", task), self._uniform("own", *own)
        )
        golds, count = self._golds(task), len(self.labels)
        others = (golds + self._random("wrong", *own).integers(1, count, design.items)) % count
        given = np.array(self.labels)[np.where(hardness < chance, golds, others)]
        given[self._uniform("unread", *own) < model.unread] = "hmm"
        return given.tolist(), sureness.tolist()

    def _skill(self, number: int, task: int, has_shots: bool, form: str) -> float:
        model = self.design.models[number]
        skill = model.skill + model.from_shots * has_shots + model.on_first_task * (task == 0)
        return skill + (model.memorised if form == "original" else model.on_changed)

    def _tilt(self, number: int, template: int) -> float:
        spread = _SPREAD_OF_TEMPLATES if self.design.templates > 1 else 0.0
        return float(self._random("template", number, template).normal(0, spread))

    def truth(self, level: str, task: str, channel: str = "", form: str = "original") -> float:
        """The score of a row of the standings, on all the items that there could be."""
        design, name = self.design, level.partition(",")[0].partition(" ")[0]
        number = self.names.index(name)
        model = design.models[number]
        shots = design.options.get("shots", [0])
        has_shots = "2-shot" in level if len(shots) > 1 else bool(shots[0])
        tasks = [int(task.removeprefix("task"))] if task.startswith("task") else range(design.tasks)
        right = np.array([self._skill(number, each, has_shots, form) for each in tasks])
        if design.templates < _FEWEST_TEMPLATES_AS_NOISE:  # a claim is then about these alone
            right += np.mean([self._tilt(number, each) for each in range(design.templates)])
        right += model.on_first_channel * (channel == "c0" if channel else 1 / CHANNELS)
        if "vote over" in level:
            right = 3 * right**2 - 2 * right**3
        answered = (1 - model.unread) * (0.75 if model.short_context else 1)
        return round(100 * np.mean([self._score(each, answered) for each in right]), 9)

    def _score(self, right: float, answered: float) -> float:
        shares = np.array(self.design.classes)
        given = answered * (right * shares + (1 - right) * (1 - shares) / (len(shares) - 1))
        f1 = 2 * answered * right * shares / (shares + given)
        metrics = {
            "accuracy": right * answered,
            "f1": f1[-1] if self.design.positive else f1.mean(),
        }
        return float(np.mean([metrics[name] for name in self.design.metrics]))

    def precision_from(self, level: str, threshold: float) -> tuple[float, float]:
        """A calibrated model's true precision from a threshold, and the share that reaches it."""
        confidences = _confidences(self.design.models[self.names.index(level)], _EVENLY)
        accepted = confidences >= threshold
        return 100 * confidences[accepted].mean(), accepted.mean()


def _confidences(model: Model, uniform: np.ndarray) -> np.ndarray:
    """Between one half and 1, with the model's skill as their mean."""
    return 1 - 1e-9 - 0.499 * uniform ** (0.499 / (1 - model.skill) - 1)


class Simulated(Backend):
    def respond(self, requests: Sequence[Request]) -> Iterator[tuple[int, Response | Fault]]:
        number = int(self.spec.name.removeprefix("m"))
        for place, request in enumerate(requests):
            yield place, World.current.reply(number, request)


def install(folder: Path) -> None:
    """Makes `sim:` a provider, as any plugin's package would."""
    package = folder / "studies-1.dist-info"
    package.mkdir(exist_ok=True)
    (package / "METADATA").write_text("Name: studies\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[promptbench_sg.backends]\nsim = studies.world:Simulated\n"
    )
    sys.path.append(str(folder))
