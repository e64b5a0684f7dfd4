"""Reading promptsource's YAML, and translating its templates into ours.

There, one Jinja text gives the prompt, `|||` and the target. The two are cut apart before anything
is rendered, so the gold cannot reach the prompt. The target becomes the `choice` macro, which
learns each label's answer by being rendered with that label.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import yaml
from jinja2 import Environment, TemplateSyntaxError, meta

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import read_text
from promptbench_sg.core.task import Task
from promptbench_sg.prompting.sandbox import Sandbox

_SEPARATOR = "|||"
_GOLD_COLUMNS = {"label", "answers"}
_OPENINGS, _CLOSINGS = ("block_begin", "comment_begin"), ("block_end", "comment_end", "raw_end")


class Unusable(Exception):
    """Why a template cannot be run, as the end of a sentence about it."""


class _Metadata(msgspec.Struct):
    original_task: bool | None = None


class Entry(msgspec.Struct):
    name: str | int | float
    jinja: str
    answer_choices: str | None = None
    metadata: _Metadata | None = None

    @property
    def is_for_original_task(self) -> bool:
        """An entry that does not say is taken to be."""
        return not self.metadata or self.metadata.original_task is not False


class Collection(msgspec.Struct):
    """One `templates.yaml`."""

    templates: dict[str | int, Entry]
    dataset: str = ""
    subset: str | None = None

    @property
    def title(self) -> str:
        return f"{self.dataset}/{self.subset}" if self.subset else self.dataset

    def by_name(self) -> dict[str, Entry]:
        """An entry whose name is taken goes by its id."""
        named: dict[str, Entry] = {}
        for key, entry in self.templates.items():
            name = str(entry.name).strip()
            named[str(key) if name in named else name] = entry
        return named


class _Loader(yaml.SafeLoader):
    """Takes promptsource's two tags as plain mappings. Any other tag is refused."""


def _as_mapping(loader: _Loader, node: Any) -> Any:
    return loader.construct_yaml_map(node)


for _tag in ("!Template", "!TemplateMetadata"):
    _Loader.add_constructor(_tag, _as_mapping)


def read_collection(path: Path) -> Collection:
    try:
        return msgspec.convert(yaml.load(read_text(path), _Loader), Collection)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a file of promptsource's: {error}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply.") from None


def translate(
    entry: Entry, task: Task, numbers: Mapping[str, int], renamed: Mapping[str, str]
) -> str:
    """The text of a template of ours.

    `numbers` has the number that the Hub gives each label, and `renamed` our field for each of the
    Hub's columns that we call something else.
    """
    prompt, target = _halves(entry.jinja)
    offered = "".join(_pieces(entry.answer_choices or ""))
    if _variables(prompt + offered) & _GOLD_COLUMNS:
        raise Unusable("the prompt is built from the gold")
    lines = [f"{{% set {column} = {field} %}}" for column, field in renamed.items()]
    if offered:
        lines += [
            f"{{% set _offered %}}\n{offered}\n{{% endset %}}",
            f'{{% set answer_choices = _offered.split("{_SEPARATOR}") | map("trim") | list %}}',
        ]
    # The target may use what the prompt sets.
    before = f"{prompt}{_SEPARATOR}" if re.search(r"\{%[-+]?\s*(set|macro)\b", prompt) else ""
    label = f"{json.dumps(dict(numbers))}[gold]" if numbers else "gold"
    has_choices = not task.scale and (offered or task.labels)
    lines += [
        f"{{% macro {'choice' if has_choices else 'shot_answer'}(gold) %}}",
        f"{{% set label, answers = {label}, [gold] %}}",
        f"{{% set _target %}}\n{before}{target}\n{{% endset %}}",
        f'{{{{ _target.split("{_SEPARATOR}")[-1] | trim -}}}}',
        "{% endmacro %}",
        f"{{% filter trim %}}\n{prompt}\n{{% endfilter %}}",
    ]
    return "\n".join(lines)


def _halves(text: str) -> tuple[str, str]:
    halves = [""]
    for piece in _pieces(text):
        first, *others = piece.split(_SEPARATOR) if isinstance(piece, _Literal) else [piece]
        halves[-1] += first
        halves += others
    if len(halves) == 1:
        raise Unusable(f"there is no {_SEPARATOR} before a target")
    try:
        prompt, target = halves
        Environment().parse(prompt)
    except (ValueError, TemplateSyntaxError):
        raise Unusable(
            f"{_SEPARATOR} is under a condition, so some items may get no prompt"
        ) from None
    return prompt, target


class _Literal(str):
    """Text outside Jinja's tags."""


def _pieces(text: str) -> list[str]:
    """Its tokens. A `+` in each tag keeps the white space that our templates trim around tags."""
    pieces: list[str] = []
    try:
        Environment().parse(text)
        for _, kind, value in Environment().lex(text):
            if kind in _OPENINGS and value in ("{%", "{#"):
                value += "+"
            elif kind in _CLOSINGS:
                value = re.sub(r"(?<![-+])([%#]\})$", r"+\1", value)
            pieces.append(_Literal(value) if kind == "data" else value)
    except TemplateSyntaxError as error:
        raise Unusable(f"line {error.lineno} is not valid Jinja: {error.message}") from None
    except RecursionError:
        raise Unusable("it is nested too deeply") from None
    return pieces


def _variables(text: str) -> set[str]:
    try:
        return meta.find_undeclared_variables(Sandbox().parse(text))
    except TemplateSyntaxError as error:
        raise Unusable(str(error.message).rstrip(".")) from None
