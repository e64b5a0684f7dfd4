"""A template's text."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class TemplateSource:
    """Complete in itself, so that a run can be repeated without the files."""

    name: str
    origin: str
    """Where errors point to."""
    text: str
    uses: Mapping[str, "TemplateSource"] = field(default_factory=dict)
