"""A template's text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from promptbench_sg.core.hashing import digest


@dataclass(frozen=True)
class TemplateSource:
    """Complete in itself, so that a run can be repeated without the files."""

    name: str
    origin: str
    """Where errors point to."""
    text: str
    uses: Mapping[str, "TemplateSource"] = field(default_factory=dict)


def is_inline(asked: str) -> bool:
    """Whether a template was given as its own text, rather than by name or path."""
    return "{{" in asked or "{%" in asked


def in_yaml(asked: str) -> tuple[str, str | None] | None:
    """The file and the name in promptsource's `FILE.yaml` or `FILE.yaml#NAME`."""
    found = re.fullmatch(r"(.*?\.ya?ml)(?:#(.*))?", asked, re.IGNORECASE)
    return (found[1], found[2]) if found and not is_inline(asked) else None


def only_wildcards(pattern: str) -> str:
    """Brackets stand for themselves, since the names of folders have them."""
    return pattern.replace("[", "[[]")


def matches(name: str, pattern: str) -> bool:
    """Whether a name fits a glob, in which `**/` also matches no folder at all."""
    forms = pattern, pattern.replace("**/", "")
    return any(fnmatchcase(name, only_wildcards(form)) for form in forms)


def files_behind(asked: str, used: Iterable[str]) -> list[str]:
    """The files of the `used` templates that a glob of paths matched. Any other name is kept."""
    pattern, name = in_yaml(asked) or (asked, None)
    if is_inline(asked) or "/" not in pattern:
        return [asked]
    files = {(in_yaml(key) or [key])[0] for key in used}
    found = sorted(file for file in files if matches(file, pattern))
    return [file if name is None else f"{file}#{name}" for file in found] or [asked]


def inline_source(text: str) -> TemplateSource:
    name = f"inline-{digest(text, length=6)}"
    return TemplateSource(name, f"The template {name}", text)
