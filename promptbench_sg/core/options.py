"""How an option is declared, and the readers that check its value.

A reader takes the value as a flag, a TOML key or a keyword gives it, and returns its one inner
form. It raises ValueError with the end of a sentence that starts with the option's name.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import user_path

PathLike = str | os.PathLike[str]
Reader = Callable[[Any], Any]

_NO_MAXIMUM = 10**18


@dataclass(frozen=True)
class Option:
    group: str | None
    """Its heading in `--help` and in the reference page. None for a keyword that has no flag."""
    read: Reader
    metavar: str | None
    """None for a switch."""
    help: str
    short_flag: str | None = None
    repeatable: bool = False
    """The flag may be given several times, as that of a LIST always may."""
    may_be_empty: bool = False
    """An empty list is the same as leaving the option out."""
    names_files: bool = False
    """Its members may be paths, which in an experiment file are relative to that file."""
    user_only: bool = False
    """No file may set it."""


def option(default: Any, *declaration: Any, **more: Any) -> Any:
    """A dataclass field that users can set. The arguments after `default` are `Option`'s."""
    return field(default=default, metadata={"option": Option(*declaration, **more)})


def options_of(*classes: type) -> dict[str, Option]:
    declared = (each for kind in classes for each in fields(kind))
    return {each.name: each.metadata["option"] for each in declared if each.metadata}


def flag_of(name: str) -> str:
    return "--model" if name == "models" else f"--{name.replace('_', '-')}"


def read_values(
    options: Mapping[str, Option], given: Mapping[str, Any], where: str = ""
) -> dict[str, Any]:
    """Checked and in their inner form. `where` names a file; without one, they are flags."""
    values = {}
    for key, value in given.items():
        name = key.strip().lower().replace("-", "_")
        if name not in options:
            raise unknown("key" if where else "option", key, options, where)
        if where and options[name].user_only:
            raise InputError(f"{where}: no file may set {key}. Give {flag_of(name)} yourself.")
        empty = isinstance(value, list | tuple) and not value
        if value is None or (empty and options[name].may_be_empty):
            continue
        try:
            values[name] = options[name].read(value)
        except ValueError as error:
            shown = f"{where}: {key}" if where else flag_of(name)
            raise InputError(f"{shown} {error}, not {value!r:.80}.") from None
        except InputError as error:
            raise InputError(f"{where}: {error}" if where else str(error)) from None
    return values


def as_given(value: Any) -> Any:
    return value


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike):
        raise ValueError("must be text")
    if not str(value).strip():
        raise ValueError("must not be empty")
    return str(value).strip()


def path(value: Any) -> Path:
    return user_path(text(value))


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def whole(least: int, most: int = _NO_MAXIMUM) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        digits = str(value).strip()
        if not re.fullmatch(r"[0-9]{1,19}", digits) or not least <= int(digits) <= most:
            upper = f" to {most:,}" if most < _NO_MAXIMUM else " up"
            raise ValueError(f"takes whole numbers from {least}{upper}")
        return int(digits)

    return read


def amount(value: Any) -> float:
    try:
        number = float(str(value).strip().removeprefix("$"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError("must be a number, 0 or more")
    return number


def one_of(what: str, *known: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        name = "none" if value is None else text(value).lower()
        if name not in known:
            raise unknown(what, name, known)
        return name

    return read


def members(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [value] if os.path.isfile(value) else value.split(",")
    several = isinstance(value, Iterable) and not isinstance(value, Mapping)
    return list(value) if several else [value]


def list_of(read: Reader) -> Callable[[Any], tuple[Any, ...]]:
    def read_all(value: Any) -> tuple[Any, ...]:
        flat = [each for member in members(value) for each in members(member)]
        if not flat:
            raise ValueError("must not be empty")
        return tuple(dict.fromkeys(map(read, flat)))

    return read_all


def shell_words(value: Any) -> tuple[str, ...]:
    import shlex

    return tuple(shlex.split(value) if isinstance(value, str) else map(str, members(value)))
