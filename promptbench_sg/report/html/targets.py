"""Where a table's links lead on the page: to the settings and items that a comparison used."""

from collections.abc import Iterable, Mapping

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairing import Basis, headline
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.report.entries import Setting
from promptbench_sg.report.html.links import TASKS_IN_THE_MEAN, Links, Selection
from promptbench_sg.report.table import Link
from promptbench_sg.report.wording import shortened
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.verdict import level_title

_NAME_CHARACTERS = 120


class Targets:
    def __init__(
        self,
        links: Links,
        by: str,
        bases: Mapping[str, Basis],
        pairs: Iterable[Pair] = (),
        category: str | None = None,
    ) -> None:
        """`bases` has what each side's own score rests on, by its name. `category` is a slice."""
        self._category = category
        self._links, self._by, self._bases = links, by, bases
        self._pairs = {(pair.task, pair.a.name, pair.b.name): pair for pair in pairs}
        self._sides = {name: self._selection(name, basis) for name, basis in bases.items()}

    @classmethod
    def of(cls, found: Comparison, links: Links, pairs: Iterable[Pair]) -> "Targets":
        return cls(links, found.by, {side.name: x for side, x in found.basis.items()}, pairs)

    def model(self, side: str | None) -> str:
        """The model of the side's settings, if they have only one."""
        return self._sides[side].model if side else ""

    def settings(self, side: str) -> list[Setting]:
        return self._links.settings_of(_results(self._bases[side]))

    def address(self, link: Link) -> str:
        if link.b is None:
            whole = self._bases[link.a]
            names = (
                [link.task]
                if link.task in whole
                else headline(x.task for x, _ in whole.values())[1]
            )
            shared, a, b = [whole[task][0] for task in names], self._sides[link.a], None
        else:
            pair = self._pairs[link.task, link.a, link.b]
            shared = list(pair.shared.values())
            a, b = (
                self._selection(x, pair.basis(place)) for place, x in enumerate((link.a, link.b))
            )
        scored: Selection | bool = True
        if any(each.is_cut_down for each in shared):
            everyone = (r for each in shared for side in each.results for r in side)
            scored = self._links.settings(self._links.settings_of(everyone), "Both sides")
        tasks = [each.task.name for each in shared]
        title = TASKS_IN_THE_MEAN if tasks[1:] else tasks[0]
        return self._links.to(
            task=self._links.tasks(tasks, title),
            a=a,
            b=b,
            scored=scored,
            only=link.status,
            category=self._category,
        )

    def _selection(self, name: str, basis: Basis) -> Selection:
        """The settings that a side was compared on, without any that its rival lacks."""
        title = shortened(level_title(self._by, name), _NAME_CHARACTERS)
        if any(each.name == title for each in self._links.selections):
            title += ", as compared"
        return self._links.settings(self._links.settings_of(_results(basis)), title)


def _results(basis: Basis) -> Iterable[Result]:
    return (result for shared, place in basis.values() for result in shared.results[place])
