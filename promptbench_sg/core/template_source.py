"""A template's text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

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
    """For `FILE.yaml` or `FILE.yaml#NAME`, which is promptsource's: the file, and that name."""
    found = re.fullmatch(r"(.*?\.ya?ml)(?:#(.*))?", asked, re.IGNORECASE)
    return (found[1], found[2]) if found and not is_inline(asked) else None


def inline_source(text: str) -> TemplateSource:
    name = f"inline-{digest(text, length=6)}"
    return TemplateSource(name, f"The template {name}", text)
