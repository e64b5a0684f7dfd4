"""Leaks that depend on the template: through a field that it shows, or a duplicate as a shot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Example, Split, content_key
from promptbench_sg.prompting.template import Template

_ITEMS_TRIED = 5
_ITEMS_COMPARED = 500


def check_leaks(split: Split, template: Template, is_plain: bool) -> list[str]:
    """Warnings of the leaks that the template shows.

    The plain template shows a field without anyone having chosen it, so there a certain leak is
    refused.
    """
    shown = [
        leak
        for leak in split.leaks
        if not leak.path
        or any(_shows(template, each, leak.path) for each in split.examples[:_ITEMS_TRIED])
    ]
    if is_plain and any(leak.certain for leak in shown):
        raise InputError("\n".join(leak.sentence for leak in shown))
    return [leak.sentence for leak in shown]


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
    before = template.render(example)
    try:
        return template.render(replace(example, fields=_altered(example.fields, path))) != before
    except InputError:  # so it does use the field
        return True


def _altered(value: Any, path: Sequence[str]) -> Any:
    if not path or not isinstance(value, Mapping):
        return "another text"
    return {**value, path[0]: _altered(value.get(path[0]), path[1:])}
