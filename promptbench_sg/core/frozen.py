"""The base of typed results. Their JSON is a view of them, and is checked when it is read back."""

from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from functools import cache
from typing import Any, Self, TypeVar

import msgspec

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError

T = TypeVar("T")
Interval = tuple[float, float]


class Frozen(msgspec.Struct, frozen=True):
    def view(self) -> dict[str, Any]:
        """The value as JSON has it. A field at its default is left out, and a cell is spelt out."""
        shown: dict[str, Any] = {}
        defaults = _defaults(type(self))
        for name, value in msgspec.structs.asdict(self).items():
            if isinstance(value, Cell):
                shown |= {name: value.id, **value.axes()}
            elif name not in defaults or value != defaults[name]:
                shown[name] = view(value)
        return shown

    def changed(self, **fields: Any) -> Self:
        return msgspec.structs.replace(self, **fields)


@cache
def _defaults(kind: type[Frozen]) -> dict[str, Any]:
    return {
        each.name: each.default_factory() if each.default is msgspec.NODEFAULT else each.default
        for each in msgspec.structs.fields(kind)
        if not each.required
    }


def view(value: Any) -> Any:
    """Plain dicts and lists, at any depth."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Frozen):
        return value.view()
    if isinstance(value, Mapping):
        return {key: view(each) for key, each in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return list(map(view, value))


def checked(stored: object, kind: type[T], where: object) -> T:
    """Parsed JSON as `kind`. The parsing is Python's, which reads -Infinity and lone surrogates."""
    try:
        return msgspec.convert(stored, kind)
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        raise InputError(f"{where} is damaged: {error}.") from None
