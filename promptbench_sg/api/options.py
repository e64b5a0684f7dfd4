"""The options of a run. Flags, experiment files and keywords are all read by this one table."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import user_path

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]
Counts = int | str | Sequence[int]
Models = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]
Tasks = PathLike | Sequence[PathLike]

_MAX_VARIANTS = 59
_USUAL_VARIANTS = 4


class Options(TypedDict, total=False):
    """The keywords of `evaluate`: the flags of `pbsg run`, with `_` for `-`."""

    template: Tasks | None
    template_dir: PathLike | None
    shots: Counts
    seeds: Counts
    sampler: Names
    per_item_shots: bool
    shot_ids: Names | Sequence[int]
    scoring: Names
    form: Names | None
    normalize: Names | None
    calibrate: Names | None
    constrain: bool
    vary: Names | None
    repeats: int
    split: str
    limit: int | None
    sample_seed: int
    data: PathLike | None
    label: str | None
    cache: PathLike | None
    cache_tag: str | None
    out: PathLike | None
    offline: bool
    dry_run: bool
    batch: bool
    budget: float | None
    price: str | Sequence[float] | None
    base_url: str | None
    concurrency: int | None
    timeout: float | None
    attempts: int
    serve: bool
    serve_args: Names
    progress: bool


@dataclass(frozen=True)
class Option:
    read: Callable[[Any], Any]
    metavar: str | None
    """None for a switch."""
    help: str


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike):
        raise ValueError("must be text")
    if not str(value).strip():
        raise ValueError("must not be empty")
    return str(value).strip()


def _path(value: Any) -> Path:
    return user_path(_text(value))


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _whole(least: int, most: int = 10**18) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        text = str(value).strip()
        if not re.fullmatch(r"[0-9]{1,19}", text) or not least <= int(text) <= most:
            upper = f" to {most:,}" if most < 10**18 else " up"
            raise ValueError(f"takes whole numbers from {least}{upper}")
        return int(text)

    return read


def _amount(value: Any) -> float:
    try:
        number = float(str(value).strip().removeprefix("$"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError("must be a number, 0 or more")
    return number


def _one_of(what: str, *known: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        name = "none" if value is None else _text(value).lower()
        if name not in known:
            raise unknown(what, name, known)
        return name

    return read


def _split(value: Any) -> str:
    return _one_of("split", "val", "test", "train")(
        "val" if value in ("validation", "dev") else value
    )


def _members(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [value] if os.path.isfile(value) else value.split(",")
    several = isinstance(value, Iterable) and not isinstance(value, Mapping)
    return list(value) if several else [value]


def _list(read: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    def read_all(value: Any) -> tuple[Any, ...]:
        members = [each for member in _members(value) for each in _members(member)]
        if not members:
            raise ValueError("must not be empty")
        return tuple(dict.fromkeys(map(read, members)))

    return read_all


def _variation(value: Any) -> str:
    kind, _, count = _text(value).partition(":")
    kind = _one_of("variation", "format", "order")(kind)
    return f"{kind}:{_whole(1, _MAX_VARIANTS)(count or _USUAL_VARIANTS)}"


def _price(value: Any) -> tuple[float, ...]:
    if len(pair := _members(value)) != 2:
        raise ValueError("takes two numbers, IN,OUT")
    return tuple(map(_amount, pair))


def _words(value: Any) -> tuple[str, ...]:
    import shlex

    return tuple(shlex.split(value) if isinstance(value, str) else map(str, _members(value)))


_SAMPLER = _one_of("sampler", "random", "balanced", "first", "similar")
_CALIBRATION = _one_of("calibration", "none", "contextual", "batch", "pmi")
_SCORING = _one_of("scoring method", "auto", "logit", "generate")
_FORM = _one_of("form", "auto", "text", "chat")
_NORMALIZATION = _one_of("normalization", "none", "token", "char")

GROUPS: dict[str, dict[str, Option]] = {
    "prompts": {
        "template": Option(_list(_text), "LIST", "names, .jinja paths, or all"),
        "template_dir": Option(_path, "DIR", "your own templates, as DIR/TASK/NAME.jinja"),
        "shots": Option(_list(_whole(0)), "LIST", "numbers of examples in the prompt (0)"),
        "seeds": Option(_list(_whole(0)), "LIST", "seeds for the choice of shots (0)"),
        "sampler": Option(_list(_SAMPLER), "LIST", "random, balanced, first or similar (random)"),
        "per_item_shots": Option(_switch, None, "draw other shots for each item"),
        "shot_ids": Option(_list(_text), "LIST", "use these training items as the shots"),
        "form": Option(_list(_FORM), "LIST", "text or chat (by model and scoring method)"),
        "vary": Option(_list(_variation), "LIST", "format:N rewrites, order:N permutations"),
    },
    "scoring": {
        "scoring": Option(_list(_SCORING), "LIST", "auto, logit or generate (auto)"),
        "normalize": Option(_list(_NORMALIZATION), "LIST", "none, token or char (none)"),
        "calibrate": Option(_list(_CALIBRATION), "LIST", "none, contextual, batch or pmi (none)"),
        "constrain": Option(_switch, None, "force a valid label with structured output"),
        "repeats": Option(_whole(1, 1000), "N", "ask each prompt N times (1)"),
    },
    "data": {
        "data": Option(_path, "DIR", "the benchmark files (default: download)"),
        "split": Option(_split, "NAME", "val, test or train (val)"),
        "limit": Option(_whole(1), "N", "a seeded sample of N items per task"),
        "sample_seed": Option(_whole(0), "N", "the seed of that sample (0)"),
        "label": Option(_text, "COLUMN", "the gold column of your own data file"),
    },
    "cost and cache": {
        "budget": Option(_amount, "USD", "a hard cap for the whole run"),
        "price": Option(_price, "IN,OUT", "USD per million tokens, for hosted models"),
        "dry_run": Option(_switch, None, "plan and price the run; send nothing"),
        "batch": Option(_switch, None, "use the providers' batch APIs, at half price"),
        "offline": Option(_switch, None, "use the cache only"),
        "cache": Option(_path, "DIR", "the response cache (default: in your cache folder)"),
        "cache_tag": Option(_text, "TAG", "keep these responses apart from others"),
        "out": Option(_path, "DIR", "the run folder (default: a new one under runs/)"),
    },
    "connection": {
        "base_url": Option(_text, "URL", "the endpoint of models that name none themselves"),
        "concurrency": Option(_whole(1, 10_000), "N", "most requests in flight per model"),
        "timeout": Option(_amount, "SECONDS", "for one attempt (default: by token limit)"),
        "attempts": Option(_whole(1, 1000), "N", "tries per request on passing faults (8)"),
        "serve": Option(_switch, None, "start vLLM for vllm: models; its arguments follow --"),
        "serve_args": Option(_words, "TEXT", "those arguments, as one quoted string"),
    },
}
OPTIONS = {name: option for group in GROUPS.values() for name, option in group.items()}
OPTIONS["tasks"] = Option(_list(_text), "LIST", "tasks, superglue, glue, or your own files")
OPTIONS["progress"] = Option(_switch, None, "show progress on standard error")


def read_options(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    """Checked and in their one inner form. `where` names a file; without one, they are flags."""
    values = {}
    for key, value in given.items():
        name = key.strip().lower().replace("-", "_")
        if name not in (*OPTIONS, "models"):
            raise unknown("key" if where else "option", key, [*OPTIONS, "models"], where)
        empty = isinstance(value, list | tuple) and not value
        if value is None or (empty and name in ("serve_args", "vary", "shot_ids")):
            continue
        try:
            values[name] = value if name == "models" else OPTIONS[name].read(value)
        except ValueError as error:
            shown = f"{where}: {key}" if where else f"--{name.replace('_', '-')}"
            raise InputError(f"{shown} {error}, not {value!r:.80}.") from None
        except InputError as error:
            raise InputError(f"{where}: {error}" if where else str(error)) from None
    return values
