"""A template's text."""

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


def inline_source(text: str) -> TemplateSource:
    name = f"inline-{digest(text, length=6)}"
    return TemplateSource(name, f"The template {name}", text)
