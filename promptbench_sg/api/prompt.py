"""A run's prompt, to be used in other code."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from promptbench_sg.core.answers import OwnChoices
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, atomic_write, parse_json, read_bytes, user_path
from promptbench_sg.core.frozen import checked
from promptbench_sg.core.messages import Prefix, Question, Request
from promptbench_sg.core.options import PathLike
from promptbench_sg.core.record import Prediction, Record
from promptbench_sg.core.task import Example, Task
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.prompting.prompter import with_system
from promptbench_sg.prompting.template import MissingField, Template
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.runs.manifest import Manifest, Rescoring
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run, as_run
from promptbench_sg.runs.selection import of_cell, of_task, only_one
from promptbench_sg.scoring.decide import Parser, decide
from promptbench_sg.store.folder import FORMAT, MANIFEST, SUMMARY, StoredTask
from promptbench_sg.store.outputs import check_output, looks_like
from promptbench_sg.tasks.own.table import field_name

Shots = tuple[tuple[str, str], ...]
_KIND = "promptbench-sg prompt"
_IS_A_PROMPT = looks_like(rb'{\s*"format": \d+,\s*"kind": "%s"' % _KIND.encode())
_MAX_BYTES = 256 * MEGABYTE


class Recipe(msgspec.Struct, frozen=True):
    """All that it takes to ask about an item and read the reply. A prompt's file holds one."""

    task: StoredTask
    cell: Cell
    template: TemplateSource
    shots: Shots
    other_shots: dict[str, Shots]
    """Question -> its shots, for the items that would have found their answer among the usual."""
    reading: Rescoring


class Prompt:
    """Words new items, and reads the replies, as an evaluation did. `load_prompt` gives one.

    `messages`, `choices`, `read` and `save` are public. Each takes an item's `fields` by name.
    """

    def __init__(self, recipe: Recipe, parser: Parser | None = None) -> None:
        self._recipe, self._task = recipe, Task(**msgspec.structs.asdict(recipe.task))
        self._template = Template(recipe.template, self._task, Variant.named(recipe.cell.variant))
        if parser is None and recipe.reading.regex:
            from promptbench_sg.api.rescore import from_regex

            parser = from_regex(recipe.reading.regex)
        self._parser = parser

    def messages(self, fields: Mapping[str, Any]) -> list[dict[str, str]]:
        """The chat messages. In text form there is one, which holds the whole prompt."""
        return self.request(fields)[0].messages()

    def choices(self, fields: Mapping[str, Any]) -> dict[str, str]:
        """Label -> the text that stands for it. Under logit scoring, the text to score."""
        request, question = self.request(fields)
        return request.texts_of(question)

    def read(
        self, reply: str | Mapping[str, float] | None, fields: Mapping[str, Any], cut: bool = False
    ) -> Prediction:
        """The label or number that a reply gives, or None if it has no readable answer.

        `cut` says that the reply hit the token limit. Under logit scoring, `reply` maps each label
        to the summed log-probability of its choice.
        """
        request, question = self.request(fields)
        record = Record("new", None, status="unparsed", prefix=request.prefix, question=question)
        if request.scoring == "logit":
            record = record.changed(logprobs=self._logprobs(reply, question))
        else:
            record = record.changed(reply=self._text(reply), finish="length" if cut else "stop")
        return decide([record], self._task, self._recipe.cell, self._parser)[0].prediction

    def save(self, path: PathLike, force: bool = False) -> Path:
        """Write one JSON file, which `load_prompt` opens without the run.

        `force` lets it replace a file that is not a saved prompt.
        """
        check_output(user_path(path), _IS_A_PROMPT, force)
        stored = {"format": FORMAT, "kind": _KIND, **msgspec.to_builtins(self._recipe)}
        with atomic_write(user_path(path)) as file:
            file.write(json.dumps(stored, indent=1).encode() + b"\n")
        return user_path(path)

    def request(self, fields: Mapping[str, Any]) -> tuple[Request, Question]:
        recipe, cell = self._recipe, self._recipe.cell
        assert cell.form and cell.scoring
        try:
            rendered = self._template.render(example_of(fields, self._task))
        except MissingField as missing:
            given = ", ".join(map(repr, fields)) or "none"
            raise InputError(
                f"The prompt needs the field {missing.name!r}. The item has: {given:.500}."
            ) from None
        question = rendered.question
        shots = recipe.other_shots.get(question.text, recipe.shots)
        instruction = with_system(cell.system, rendered.instruction)
        prefix = Prefix(cell.form, instruction, shots, rendered.separator, rendered.shot_separator)
        choices = tuple(question.choices.values())
        return Request(prefix, question.text, cell.scoring, choices, rendered.max_tokens), question

    def _text(self, reply: object) -> str | None:
        if (name := self._recipe.reading.parser) and not self._parser:
            raise InputError(
                f"That run's replies were read by the Python function {name}, which it does not "
                "hold. Pass it as load_prompt(..., parser=...)."
            )
        if reply is None or isinstance(reply, str):
            return reply
        raise InputError(f"read takes the reply's text, not a {type(reply).__name__}.")

    def _logprobs(self, reply: object, question: Question) -> dict[str, float]:
        cell = self._recipe.cell
        if cell.calibration or cell.normalization:
            raise InputError(
                "That run calibrated or normalised its scores, which read cannot repeat."
            )
        if not isinstance(reply, Mapping) or reply.keys() != question.choices.keys():
            raise InputError(
                "That run used logit scoring, so read takes a log-probability for each label of "
                "choices(fields). To read replies as text, evaluate with --scoring generate."
            )
        return {label: float(reply[label]) for label in question.choices}

    def __repr__(self) -> str:
        cell = self._recipe.cell
        return f"<Prompt: {self._task.name}, {cell.template}, {cell.shots}-shot, for {cell.model}>"


def load_prompt(
    source: Run | PathLike,
    *,
    task: str | None = None,
    cell: str | None = None,
    parser: Parser | None = None,
) -> Prompt:
    """The prompt of a run, of a tuned run's winner, or in a file that `Prompt.save` wrote.

    `task` and `cell` choose, where a run has several. `parser` is the function that a run was
    rescored by, if any.
    """
    if not isinstance(source, Run):
        path = user_path(source)
        if path.suffix == ".json" and path.name not in (MANIFEST, SUMMARY):
            return Prompt(_read(path), parser)
    run = as_run(source)
    return Prompt(recipe_of(run.manifest, one_result(run, task, cell)), parser)


def one_result(run: Run, task: str | None, cell: str | None) -> Result:
    results = of_cell(of_task(run.results, task), cell)
    if not results:
        raise InputError("That run has no results, and so no prompt.")
    if len(tasks := list(dict.fromkeys(result.task.name for result in results))) > 1:
        raise InputError(f"The run has several tasks. Choose one with -t: {', '.join(tasks)}.")
    return only_one(results, "--cell")


def recipe_of(manifest: Manifest, result: Result) -> Recipe:
    cell, source = result.cell, manifest.template(result.task.name, result.cell.template)
    asked = [(r.question.text, r.prefix.shots) for r in result.records if r.question and r.prefix]
    if cell.vote:
        raise InputError(f"The cell {cell.id} is a vote of others. Choose one of those.")
    if source is None or not asked:
        raise InputError(f"The cell {cell.id} has no prompt of its own.")
    if cell.shots and (cell.sampler == "similar" or manifest.option("per_item_shots")):
        raise InputError(
            f"The cell {cell.id} draws other shots for each item, so no one prompt stands for it. "
            "Take a cell without --sampler similar and --per-item-shots."
        )
    [(usual, _)] = Counter(shots for _, shots in asked).most_common(1)
    others = {question: shots for question, shots in asked if shots != usual}
    task = msgspec.convert(result.task, StoredTask, from_attributes=True)
    return Recipe(task, cell, source, usual, others, _reading(manifest.rescored))


def example_of(fields: Mapping[str, Any], task: Task) -> Example:
    """A field may go by its column's heading. An item's own labels are among its fields."""
    if not isinstance(fields, Mapping):
        raise InputError('An item is a dict of its fields, such as {"text": "..."}.')
    named = {field_name(str(name)): value for name, value in fields.items()} | dict(fields)
    options, own = named.get("options"), None
    if isinstance(task.answer, OwnChoices):
        own = options or named.get("entities") or named.get("labels")
    elif isinstance(options, Mapping) and options.keys() <= set(task.labels):
        own = options
    return Example("new", named, labels=tuple(own or ()))


def _reading(steps: Sequence[Rescoring]) -> Rescoring:
    """Normalising and extracting leave an earlier step's reading as it is."""
    deciding = [x for x in steps if x.has_own_parser or not (x.normalize or x.extract)]
    return Rescoring(deciding[-1].parser, deciding[-1].regex) if deciding else Rescoring()


def _read(path: Path) -> Recipe:
    stored = checked(parse_json(read_bytes(path, _MAX_BYTES), path), dict, path)
    if stored.get("kind") != _KIND:
        raise InputError(f"{path} is not a prompt's file. pbsg prompt RUN -o FILE.json writes one.")
    if stored.get("format") != FORMAT:
        raise InputError(f"{path} is from a newer promptbench-sg. Upgrade.")
    recipe = checked(stored, Recipe, path)
    if not (recipe.cell.form and recipe.cell.scoring):
        raise InputError(f"{path} is damaged: it lacks the form or the scoring method.")
    return recipe
