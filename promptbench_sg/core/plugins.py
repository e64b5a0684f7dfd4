"""Backends and tasks that other packages add through entry points."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from promptbench_sg.core.errors import InputError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def plugins(kind: str) -> Mapping[str, "EntryPoint"]:
    from importlib.metadata import entry_points  # slow, and only needed for unknown names

    return {point.name: point for point in entry_points(group=f"promptbench_sg.{kind}")}


def load_plugin(point: "EntryPoint") -> Any:
    try:
        return point.load()
    except Exception as error:
        raise InputError(f"The plugin {point.name} ({point.value}) failed: {error}") from error
