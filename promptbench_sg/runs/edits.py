"""What was edited from one run to the next, as their manifests tell it."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from promptbench_sg.core.experiment import Questions
from promptbench_sg.core.options import options_of
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.core.text import listed
from promptbench_sg.runs.manifest import Manifest

_TOLD_OTHERWISE = {"models", "tasks", "template", "template_dir", "data", *options_of(Questions)}
_CHARACTERS_QUOTED = 50
_EDITS_QUOTED = 2
_WORD = re.compile(r'(?:\{\{[^{}]*\}\}|[^\s"])+')
"""A field counts as one, with its braces. Quotes are left out, as the edit is shown in quotes."""


def edits_between(earlier: Manifest, later: Manifest) -> Iterator[str]:
    """What changed from one run to a later one on the same tasks, a phrase for each change."""
    old, new = ({spec.title for spec in each.options.models} for each in (earlier, later))
    gone, come = listed(sorted(old - new)), listed(sorted(new - old))
    if gone and come:
        yield f"{come} in place of {gone}"
    elif gone or come:
        yield f"with {come}" if come else f"without {gone}"
    before, after = (each.options.to_table() for each in (earlier, later))
    for name in dict.fromkeys([*after, *before]):
        if name not in _TOLD_OTHERWISE and (before.get(name) or None) != (after.get(name) or None):
            words = _shortened(in_words(after.get(name) or None))
            words = f'"{words}"' if words and name == "system" else words
            yield f"{name} {words}" if words else f"no {name}"
    yield from dict.fromkeys(_template_edits(earlier, later))
    if _files(earlier) != _files(later):
        yield "other data"
    if earlier.rescored != later.rescored:
        yield "rescored" if later.rescored else "not rescored"


def _files(manifest: Manifest) -> dict[str, str | None]:
    split = manifest.options.split
    return {task: x[split].sha256 if split in x else None for task, x in manifest.data.items()}


def items_of(manifest: Manifest) -> object:
    """Equal for runs that were scored on the same items."""
    options = manifest.options
    sample = (options.limit, options.sample_seed) if options.limit else None
    return frozenset(_files(manifest).items()), options.split, sample


def _template_edits(earlier: Manifest, later: Manifest) -> Iterator[str]:
    for task in later.templates.keys() & earlier.templates.keys():
        old, new = (list(each.templates[task].values()) for each in (earlier, later))
        if [each.name for each in old] != [each.name for each in new]:
            yield "template " + _shortened(in_words([each.name for each in new]))
        if len(old) == len(new) == 1 or [x.name for x in old] == [x.name for x in new]:
            for before, after in zip(old, new, strict=True):
                yield from _changed_words(whole_text(before), whole_text(after))


def _changed_words(before: str, after: str) -> Iterator[str]:
    old, new = (_WORD.findall(" ".join(text.split())) for text in (before, after))
    steps = [x for x in SequenceMatcher(None, old, new).get_opcodes() if x[0] != "equal"]
    for _, start, end, new_start, new_end in steps[:_EDITS_QUOTED]:
        gone, come = (_shortened(" ".join(x)) for x in (old[start:end], new[new_start:new_end]))
        if gone and come:
            yield f'"{gone}" became "{come}"'
        else:
            yield f'added "{come}"' if come else f'removed "{gone}"'
    if len(steps) > _EDITS_QUOTED:
        yield f"{len(steps) - _EDITS_QUOTED} more in the template"
    elif not steps and before != after:
        yield "the template's spacing or quotes"


def _shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_QUOTED else text[: _CHARACTERS_QUOTED - 3] + "..."


def whole_text(source: TemplateSource) -> str:
    """A template's text, followed by that of the templates that it uses."""
    return "\n".join([source.text.rstrip("\n"), *map(whole_text, source.uses.values())])


def in_words(value: Any) -> str:
    """A setting as one would type it. Empty for what is not set."""
    if isinstance(value, Mapping):
        pairs = (f"{name}={in_words(each)}" for name, each in value.items())
        return ", ".join(pair.removeprefix("model=") for pair in pairs)
    if isinstance(value, list | tuple):
        return ", ".join(map(in_words, value))
    return "" if value is None else "yes" if value is True else str(value)
