"""The test for a leak: do guesses that see only one column fit their own rows' golds?

The baseline is how well the same guesses fit the golds of other rows. So a column that only
follows the commonest label, or that names every option, has no skill.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from promptbench_sg.core.hashing import digest
from promptbench_sg.core.task import Example, Task

NO_GUESS = -1
_OTHER_ROWS, _FOLDS = 7, 5
_BEYOND_CHANCE = 3.0
"""Standard deviations."""
_CLASSES_TRIED = 10


@dataclass(frozen=True)
class Skill:
    share: float
    """Of the baseline's error, how much the guesses remove: 1 for all, and 0 for none."""
    is_significant: bool


class Sample:
    """Labelled items from all over a split. A guess is a place in `golds`, or `NO_GUESS`."""

    def __init__(self, task: Task, examples: Sequence[Example], size: int, by_place: bool) -> None:
        """With `by_place`, each item has its own options, and a gold is a place among them."""
        count = min(len(examples), size)
        self.examples = [examples[each * len(examples) // count] for each in range(count)]
        self.task, self.by_place = task, by_place
        keys = [self._key(example) for example in self.examples]
        self.golds: list[tuple[Any, ...]] = sorted(set(keys))
        places = {gold: place for place, gold in enumerate(self.golds)}
        self.own = np.array([places[key] for key in keys])
        self.folds = [int(digest("fold", each.cluster), 16) % _FOLDS for each in self.examples]
        """A guesser learns from the rows in other folds. Related rows are in the same one."""
        # Turning the sorted golds by even steps gives each row others of every kind.
        order = np.argsort(self.own, kind="stable")
        steps = {count * n // (_OTHER_ROWS + 1) for n in range(1, _OTHER_ROWS + 1)} - {0}
        self.others = np.empty((count, len(steps)), dtype=int)
        for column, step in enumerate(sorted(steps)):
            self.others[order, column] = self.own[np.roll(order, step)]

    def _key(self, example: Example) -> tuple[Any, ...]:
        golds = example.gold if isinstance(example.gold, tuple) else (example.gold,)
        return tuple(map(list(example.fields["options"]).index, golds)) if self.by_place else golds

    def skill(self, guesses: Sequence[int]) -> Skill:
        guessed = np.array(guesses)
        return _skill(guessed != self.own, guessed[:, None] != self.others)

    def skill_at_rating(self, guesses: Sequence[int]) -> Skill:
        """A near miss counts here, and the baseline is to guess the mean."""
        values = np.array([gold[0] for gold in self.golds], dtype=float)
        golds = values[self.own]
        guessed = np.append(values, golds.mean())[np.array(guesses)]
        squared = _skill((guessed - golds) ** 2, (golds[:, None] - golds.mean()) ** 2)
        return Skill(1 - math.sqrt(1 - squared.share), squared.is_significant)

    def skill_at_one_gold(self, guesses: Sequence[int]) -> Skill:
        """The greatest skill at telling the rows of any one gold from the rest."""
        guessed, skills = np.array(guesses), []
        for gold, _ in Counter(x for x in guesses if x != NO_GUESS).most_common(_CLASSES_TRIED):
            says = guessed == gold
            skills.append(
                _skill(says != (self.own == gold), says[:, None] != (self.others == gold))
            )
        significant = (skill for skill in skills if skill.is_significant)
        return max(significant, key=lambda skill: skill.share, default=Skill(0, False))


def _skill(errors: NDArray[Any], errors_elsewhere: NDArray[Any]) -> Skill:
    baseline = errors_elsewhere.mean(axis=1)
    gains = baseline - errors
    if gains.sum() <= 0:
        return Skill(0, False)
    is_significant = gains.sum() >= _BEYOND_CHANCE * math.sqrt((gains**2).sum())
    return Skill(min(float(gains.sum() / baseline.sum()), 1), bool(is_significant))
