"""What `compare` finds along one factor, tied to the settings and items that each figure counts."""

from collections.abc import Iterator, Sequence

from promptbench_sg.core.cell import SETTINGS, differing_axes
from promptbench_sg.report.html.links import TASKS_IN_THE_MEAN, Links, Selection
from promptbench_sg.report.pooled import pooled_over
from promptbench_sg.report.sheet import Sheet
from promptbench_sg.report.wording import shortened
from promptbench_sg.runs.comparison import Compared
from promptbench_sg.runs.conclusion import level_title
from promptbench_sg.runs.levels import Source, headline, in_common, levels_of

_NAME_CHARACTERS = 120


class Contest:
    def __init__(
        self, compared: Compared, sources: Sequence[Source], sheet: Sheet, links: Links
    ) -> None:
        self.compared, self.by = compared, compared.effects[0].by
        self._links = links
        levels = levels_of(sources, self.by)
        self._common = in_common(levels, self.by, [])
        _, self._weights = headline(each.task for each in self._common.values())
        setting_of = {
            result: setting
            for setting in sheet.settings
            for side in setting.sides
            for result in side.results.values()
        }
        self._settings = {}
        for n, level in enumerate(levels):
            results = (result for each in self._common.values() for result in each.results[n])
            self._settings[level.name] = list(
                dict.fromkeys(setting_of[result] for result in results if result in setting_of)
            )
        self.sides = {
            level: links.settings(settings, self._name(level))
            for level, settings in self._settings.items()
        }

    def title(self, level: str) -> str:
        return shortened(level_title(self.by, level), _NAME_CHARACTERS)

    def _name(self, level: str) -> str:
        """A model is compared without its votes, or the settings that its rivals lack."""
        title = self.title(level)
        taken = any(each.name == title for each in self._links.selections)
        return f"{title}, as compared" if taken else title

    def over(self, level: str) -> str:
        """What a level's scores are means over, if anything."""
        settings = self._settings[level]
        return pooled_over(settings) if len(settings) > 1 else ""

    def tasks(self, task: str) -> Selection:
        if task in self._common:
            return self._links.tasks([task], task)
        return self._links.tasks(self._weights, TASKS_IN_THE_MEAN)

    def link(self, task: str, n: int, a: str, b: str | None = None) -> str:
        """To the `n` items behind level a's score, or behind its difference from b."""
        common = [self._common[x] for x in ([task] if task in self._common else self._weights)]
        cut_down = any(
            len(result.scored) > each.items
            for each in common
            for side in each.results
            for result in side
        )
        scored: Selection | bool = True
        # After --until-clear, the levels that went on have more items than all have in common.
        if cut_down and n == sum(each.items for each in common):
            everyone = [setting for each in self._settings.values() for setting in each]
            scored = self._links.settings(everyone, "All in the standings")
        beside = None if b is None else self.sides[b]
        return self._links.to(task=self.tasks(task), a=self.sides[a], b=beside, scored=scored)


def further_factors(sheet: Sheet, first: str) -> Iterator[str]:
    """The other settings that every model was run at several levels of, such as the shots."""
    by_model = [
        differing_axes([s.cell for s in sheet.settings if s.cell.model == model and not s.is_tuned])
        for model in sheet.models
    ]
    for axis in SETTINGS:
        if axis.name != first and all(axis in axes for axes in by_model):
            yield axis.name
