"""The addresses that lead from a figure to its items. scripts/address.js reads them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from promptbench_sg.core.suites import SUITES, suite_tasks
from promptbench_sg.report.entries import Setting
from promptbench_sg.report.sheet import Column, Sheet
from promptbench_sg.runs.result import Result

TASKS_IN_THE_MEAN = "Tasks in the mean"


@dataclass(frozen=True)
class Selection:
    """Some settings, or some tasks, that a link can name."""

    key: str
    name: str
    places: tuple[int, ...]
    """Among the sheet's settings, or its tasks."""
    model: str = ""
    """That of all its settings, if they have only one."""

    @property
    def is_pooled(self) -> bool:
        return len(self.places) > 1


def well_formed(text: str) -> str:
    """The text without any half of a surrogate pair, which an address cannot hold."""
    return text.encode(errors="replace").decode()


class _Register:
    def __init__(self) -> None:
        self.selections: dict[tuple[int, ...], Selection] = {}
        self._keys: Counter[str] = Counter()

    def add(self, places: Iterable[int], key: str, name: str, model: str = "") -> Selection:
        """Gives the earlier one, if there is one with these places."""
        ordered = tuple(sorted(set(places)))
        if ordered not in self.selections:
            key = well_formed(key)
            self._keys[key] += 1
            distinct = key if self._keys[key] == 1 else f"{key}~{self._keys[key]}"
            self.selections[ordered] = Selection(distinct, name, ordered, model)
        return self.selections[ordered]


class Links:
    """Keys are names and cell ids, so that a link still holds when the page is written again."""

    def __init__(self, sheet: Sheet, folded: Sheet) -> None:
        self._sheet = sheet
        self._settings, self._tasks = _Register(), _Register()
        self._places = {setting: n for n, setting in enumerate(sheet.settings)}
        self._rows = {s: self.settings([s], s.name, s.cell.id) for s in sheet.settings}
        self._setting_of = {result: each for each in sheet.settings for result in each.results}
        models = defaultdict(list)
        for setting in sheet.settings:
            if not setting.cell.input:
                models[setting.cell.model].append(setting)
        for model, settings in models.items():
            # The row that pools its repeats has its name too, and leaves out their vote.
            is_taken = any(x.name == model and x.members != settings for x in folded.settings)
            self.settings(settings, f"{model}, all settings" if is_taken else model, model)
        single = {setting.sides[0]: setting for setting in sheet.settings}
        for row in folded.settings:
            self._rows[row] = self.settings(row.members or [single[row.sides[0]]], row.name)
        self._columns = {
            column.key: self._tasks.add(self._tasks_of(column), column.name, column.title)
            for column in (*folded.columns, *(x for x in sheet.columns if x.has_changed_items))
        }

    @property
    def selections(self) -> list[Selection]:
        return list(self._settings.selections.values())

    @property
    def task_sets(self) -> list[Selection]:
        return list(self._tasks.selections.values())

    def settings(self, settings: Collection[Setting], name: str, key: str = "") -> Selection:
        models = {side.cell.model for setting in settings for side in setting.sides}
        places = (self._places[setting] for setting in settings)
        return self._settings.add(
            places, key or name, name, models.pop() if len(models) == 1 else ""
        )

    def selection(self, setting: Setting) -> Selection:
        return self._rows[setting]

    def stand_for(self, wholes: Mapping[Result, Result]) -> None:
        """Lets parts of results lead to the settings of the results that they are parts of."""
        known = ((part, self._setting_of.get(whole)) for part, whole in wholes.items())
        self._setting_of |= {part: setting for part, setting in known if setting}

    def settings_of(self, results: Iterable[Result]) -> list[Setting]:
        """A result that only repeats another's prompts has no row of its own."""
        return list(dict.fromkeys(filter(None, map(self._setting_of.get, results))))

    def tasks(self, names: Iterable[str], title: str) -> Selection:
        """The tasks of these names, on any split. A suite stands for its tasks."""
        wanted = {task for x in names for task in (suite_tasks(x) if x in SUITES else [x])}
        places = (n for n, task in enumerate(self._sheet.tasks) if task.name in wanted)
        return self._tasks.add(places, title, title)

    def key_of(self, what: Column | Setting | Selection) -> str:
        if isinstance(what, Column):
            return self._columns[what.key].key
        return (self._rows[what] if isinstance(what, Setting) else what).key

    def titles(self, choices: Iterable[Column | Setting]) -> dict[str, str]:
        return {self.key_of(x): x.title if isinstance(x, Column) else x.name for x in choices}

    def to(self, **filters: Column | Setting | Selection | str | bool | None) -> str:
        """The names are those of `ITEM_NAMES` in scripts/address.js."""
        values = {
            name: "yes" if x is True else x if isinstance(x, str) else self.key_of(x)
            for name, x in filters.items()
            if x
        }
        return f"#items?{urlencode({name: well_formed(x) for name, x in values.items()})}"

    def _tasks_of(self, column: Column) -> list[int]:
        tasks = self._sheet.tasks
        if not column.is_suite:
            return [[task.key for task in tasks].index(column.key)]
        results = (result for entry in column.entries.values() for result in entry.results)
        members = {(result.task.name, result.split, result.task.suite) for result in results}
        return [n for n, t in enumerate(tasks) if (t.name, t.split, t.suite) in members]
