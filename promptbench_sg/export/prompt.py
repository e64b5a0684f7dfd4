"""A run's prompt, to be used in other code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, atomic_write, parse_json, read_bytes, user_path
from promptbench_sg.core.frozen import checked
from promptbench_sg.core.messages import Prefix, Question, Request
from promptbench_sg.core.options import PathLike
from promptbench_sg.core.patterns import pattern_parser
from promptbench_sg.core.record import Prediction, Record
from promptbench_sg.core.task import Task
from promptbench_sg.export.recipe import Recipe, example_of
from promptbench_sg.prompting.prompter import with_system
from promptbench_sg.prompting.template import MissingField, Template
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.scoring.decide import Parser, decide
from promptbench_sg.store.folder import FORMAT
from promptbench_sg.store.outputs import check_output, looks_like

_KIND = "promptbench-sg prompt"
_IS_A_PROMPT = looks_like(rb'{\s*"format": \d+,\s*"kind": "%s"' % _KIND.encode())
_MAX_BYTES = 256 * MEGABYTE


class Prompt:
    """Words new items, and reads the replies, as an evaluation did. `load_prompt` gives one.

    `messages`, `choices`, `read` and `save` are public. Each takes an item's `fields` by name.
    """

    def __init__(self, recipe: Recipe, parser: Parser | None = None) -> None:
        self._recipe, self._task = recipe, Task(**msgspec.structs.asdict(recipe.task))
        self._template = Template(recipe.template, self._task, Variant.named(recipe.cell.variant))
        if parser is None and recipe.reading.regex:
            parser = pattern_parser(recipe.reading.regex)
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


def read_recipe(path: Path) -> Recipe:
    stored = checked(parse_json(read_bytes(path, _MAX_BYTES), path), dict, path)
    if stored.get("kind") != _KIND:
        raise InputError(f"{path} is not a prompt's file. pbsg prompt RUN -o FILE.json writes one.")
    if stored.get("format") != FORMAT:
        raise InputError(f"{path} is from a newer promptbench-sg. Upgrade.")
    recipe = checked(stored, Recipe, path)
    if not (recipe.cell.form and recipe.cell.scoring):
        raise InputError(f"{path} is damaged: it lacks the form or the scoring method.")
    return recipe
