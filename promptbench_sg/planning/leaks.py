"""Leaks that depend on the template: through a field that it shows, or a duplicate as a shot."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.task import Example, Leak, Split, content_key
from promptbench_sg.prompting.template import Template

_ITEMS_TRIED, _ITEMS_SPREAD = 5, 20
_ITEMS_COMPARED = 500


def check_leaks(
    split: Split, template: Template, experiment: Experiment, is_plain: bool
) -> list[str]:
    """Refuses a template that shows a certain leak, and gives the warnings of doubtful ones."""
    if not split.leaks:
        return []
    spread = split.examples[:: 1 + len(split.examples) // _ITEMS_SPREAD]
    tried = [*split.examples[:_ITEMS_TRIED], *spread]
    shown = [x for x in split.leaks if any(_shows(template, each, x.path) for each in tried)]
    if any(leak.certain for leak in shown):
        sentences = [leak.sentence for leak in shown]
        raise InputError("\n".join([*sentences, _cure(shown, experiment, is_plain)]))
    return [f"{leak.sentence} {_cure([leak], experiment, is_plain)}" for leak in shown]


def _cure(leaks: Sequence[Leak], experiment: Experiment, is_plain: bool) -> str:
    """The flags repeat what the run already has, so that they can be pasted in its place."""
    names = [".".join(leak.path).replace(",", " ") for leak in leaks]
    hide, show = (shlex.quote(",".join([*x, *names])) for x in (experiment.hide, experiment.show))
    them = "them" if len(names) > 1 else "it"
    if is_plain:
        key = f"hide = {json.dumps(names, ensure_ascii=False)}"
        keep_out = f"Keep {them} out of prompts with --hide {hide} (in a task file, {key})."
    else:  # which would fail on a field that is hidden
        keep_out = f"Take {them} out of the template."
    return f"{keep_out} If the model is meant to see {them}, pass --show {show} instead."


def ignored_in_duplicates(split: Split, template: Template) -> frozenset[str]:
    """Two items are one to a model if they differ only in fields that its prompt leaves out.

    That is not so under a template that leaves out nearly all that tells items apart.
    """
    first = split.examples[:_ITEMS_TRIED]
    ignored = frozenset(split.identifiers) | {
        field for field in first[0].fields if not any(_shows(template, x, [field]) for x in first)
    }
    contents = [content_key(each, ignored) for each in split.examples[:_ITEMS_COMPARED]]
    return ignored if len(set(contents)) * 4 > len(contents) + 3 else frozenset(split.identifiers)


def _shows(template: Template, example: Example, path: Sequence[str]) -> bool:
    def prompt(fields: Mapping[str, Any]) -> object:
        rendered = template.render(replace(example, fields=fields))
        return rendered.question, rendered.instruction, rendered.fixed_shots

    before = prompt(example.fields)
    try:
        return prompt(_altered(example.fields, path)) != before
    except InputError:  # so it does use the field
        return True


def _altered(value: Any, path: Sequence[str]) -> Any:
    if not path or not isinstance(value, Mapping):
        return "another text"
    return {**value, path[0]: _altered(value.get(path[0]), path[1:])}
