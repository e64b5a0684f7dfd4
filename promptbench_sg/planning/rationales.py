"""The reasoning that a task's shots show: from a file, from a column, or written by a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Example, Task
from promptbench_sg.prompting.prompter import Prompter
from promptbench_sg.prompting.reasoning import concluded, split_conclusion
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.scoring import readers

_ID_COLUMNS, _TEXT_COLUMNS = ("id", "idx"), ("rationale", "reasoning", "explanation")
# A dry run prices a rationale that is yet to be written at about 150 tokens.
_UNWRITTEN = " ".join(["[The model's reasoning will stand here.]"] * 15)


ShotKey = tuple[tuple[str, Variant], str]


def shot_key(prompter: Prompter, shot: Example) -> ShotKey:
    """A shot's key.

    It has the template's origin, which the instructions that `tune` proposes share.
    """
    return (prompter.template.source.origin, prompter.template.variant), shot.id


def reaches_gold(text: str, shot: Example, prompter: Prompter) -> bool | None:
    """Whether the reasoning ends in the gold. None if no answer can be read in it."""
    answer, question = prompter.template.task.answer, prompter.render_shot(shot).question
    prediction = answer.read(text, question, readers)
    if prediction is None:
        return None
    return not answer.is_mistake(Record(shot.id, shot.gold, prediction, "ok", text))


@dataclass(eq=False)
class Given:
    """The user's own rationales. Only an item that has one serves as a shot."""

    where: str
    identity: object
    """What sets the cells that use them apart."""
    by_id: Mapping[str, str]
    _shown: dict[tuple[Prompter, str], str] = field(default_factory=dict)

    def check_enough(self, shots: int, task: Task) -> None:
        if len(self.by_id) < shots:
            raise InputError(
                f"{self.where} has rationales for {len(self.by_id)} of the training items of "
                f"{task.name}, and {shots} shots were asked for."
            )

    def can_serve(self, prompter: Prompter, shot: Example) -> bool:
        return shot.id in self.by_id

    def answer(self, prompter: Prompter, shot: Example) -> str | None:
        if (prompter, shot.id) not in self._shown:
            if shot.id not in self.by_id:
                raise InputError(f"{self.where} has no rationale for the shot {shot.id}.")
            reasoning, conclusion = split_conclusion(self.by_id[shot.id])
            gold = prompter.bare_answer(shot)
            if conclusion and reaches_gold(conclusion, shot, prompter) is False:
                raise InputError(
                    f"{self.where}: the rationale of {shot.id} concludes {conclusion!r}, but that "
                    f"item's answer under {prompter.template.source.name} is {gold!r}. Check its "
                    "id, or leave its closing `Answer:` out."
                )
            self._shown[prompter, shot.id] = concluded(reasoning, gold)
        return self._shown[prompter, shot.id]


@dataclass(eq=False)
class Written:
    """A model's rationales, which `procedures.rationales` fills in."""

    model: ModelSpec
    replies: dict[ShotKey, str | None] = field(default_factory=dict)
    """For each template and shot that it was asked about: its reasoning, if that was kept."""
    passed_over: set[ShotKey] = field(default_factory=set)
    """The shots that give their place to another."""

    @property
    def identity(self) -> object:
        return self.model.identity()

    def check_enough(self, shots: int, task: Task) -> None:
        """Accept any number of shots, since a model can write reasoning for any example."""

    def can_serve(self, prompter: Prompter, shot: Example) -> bool:
        return shot_key(prompter, shot) not in self.passed_over

    def answer(self, prompter: Prompter, shot: Example) -> str | None:
        return self.replies.get(shot_key(prompter, shot), _UNWRITTEN)


def from_column(column: str, task: Task, examples: Sequence[Example]) -> Given:
    from promptbench_sg.tasks.own.table import field_name

    name = field_name(column)
    cells = {each.id: (each.hidden or {}).get(name) for each in examples}
    if task.suite or all(cell is None for cell in cells.values()):
        error = unknown("column", column, examples[0].fields, task.name)
        raise InputError(f"{error} --rationales takes a PROVIDER:NAME, a file or a column.")
    by_id = {key: _as_text(cell) for key, cell in cells.items() if _as_text(cell)}
    return Given(f"{task.name}, column {column}", name, by_id)


def from_file(path: Path, task: Task, examples: Sequence[Example], one_task: bool) -> Given:
    """Any table with a training item's `id` and its `rationale`, and for several tasks `task`."""
    from promptbench_sg.tasks.own.formats.files import read_data_file
    from promptbench_sg.tasks.own.table import Hints

    expected = frozenset({*_ID_COLUMNS, *_TEXT_COLUMNS})
    table = read_data_file(path, Hints(expected, label=_TEXT_COLUMNS[0]))
    id_column = next((name for name in _ID_COLUMNS if name in table.fields), None)
    text_column = next((name for name in _TEXT_COLUMNS if name in table.fields), None)
    if not text_column or not (id_column or table.rows[0].key):
        raise InputError(
            f"{path} needs the columns `id` and `rationale`, and has {', '.join(table.fields)}."
        )
    rows = table.rows
    if "task" in table.fields:
        names = {task.name.casefold(), task.shots_from} - {""}
        if blank := next((row for row in rows if not row.text("task")), None):
            raise blank.error("it names no task.")
        rows = [row for row in rows if row.text("task").casefold() in names]
    elif not one_task:
        raise InputError(f"{path} needs a column `task`, since ids repeat among the run's tasks.")
    known = {example.id: example for example in examples}
    by_id: dict[str, str] = {}
    for row in rows:
        key = row.text(id_column) if id_column else row.key
        if not (text := _as_text(row.cells.get(text_column))):
            continue
        key = key if key in known else key.removesuffix(".0")  # as a spreadsheet may save it
        if key not in known:
            raise row.error(f"no training item of {task.name} has the id {key!r}.")
        if shown := next(
            (x for x, cell in known[key].fields.items() if _as_text(cell) == text), None
        ):
            raise row.error(
                f"the rationale is also the column {shown!r} of {task.name}, where an item would "
                f"see its own. Use --rationales {shown}, which hides that column."
            )
        if by_id.setdefault(key, text) != text:
            raise row.error(f"the id {key} has a second, different rationale.")
    return Given(str(path), table.sha256, by_id)


def _as_text(cell: object) -> str:
    """A list holds the steps."""
    steps = cell if isinstance(cell, list | tuple) else [cell or ""]
    return "\n".join(map(str, steps)).strip()
