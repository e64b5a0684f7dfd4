"""The files that `lm_eval --log_samples` writes: one of samples a task, and one of results."""

import ast
import hashlib
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from os.path import commonprefix
from pathlib import Path
from typing import Any

import msgspec

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, parse_json, read_bytes
from promptbench_sg.core.frozen import checked
from promptbench_sg.core.messages import Prefix
from promptbench_sg.importing.logs.log import (
    MAX_CHOICES,
    MAX_FILE_BYTES,
    MAX_ITEMS,
    Log,
    LoggedItem,
    as_credit,
    prompt_of,
)

TOOL = "lm-eval"
SAMPLES = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
_ACCURACIES = ("acc", "acc_norm", "exact_match", "em")
_MODEL_SETTINGS = ("revision", "peft", "delta", "dtype", "load_in_4bit", "load_in_8bit")
_NO_MATCH = "[invalid]"
_LONGEST_LIST = 10_000


class _Sample(msgspec.Struct):
    doc_id: int
    doc: dict[str, Any]
    target: Any
    arguments: dict[str, dict[str, Any]]
    resps: list[list[Any]]
    filtered_resps: list[Any]


class _TaskConfig(msgspec.Struct):
    dataset_path: str | None = None
    dataset_name: str | None = None
    test_split: str | None = None
    target_delimiter: str = " "
    fewshot_config: dict[str, Any] | None = None
    filter_list: list[dict[str, Any]] | None = None


class _Setup(msgspec.Struct):
    model: str | None = None
    model_args: str | dict[str, Any] | None = None
    model_sha: str | None = None
    gen_kwargs: str | dict[str, Any] | None = None


class _Results(msgspec.Struct, rename={"shots": "n-shot", "sizes": "n-samples"}):
    results: dict[str, dict[str, Any]] = {}
    groups: dict[str, dict[str, Any]] = {}
    configs: dict[str, _TaskConfig] = {}
    shots: dict[str, int | None] = {}
    sizes: dict[str, dict[str, int]] = {}
    higher_is_better: dict[str, dict[str, bool | None] | None] = {}
    config: _Setup = msgspec.field(default_factory=_Setup)
    model_name: str | None = None
    chat_template: str | None = None
    lm_eval_version: str | None = None
    date: float | None = None


Row = tuple[_Sample, dict[str, Any]]
"""A sample, and its whole line, which has its scores under their names."""


def read_samples(path: Path, metric: str | None) -> Log:
    named = SAMPLES.fullmatch(path.name)
    task = named["task"] if named else path.stem
    file = next(path.parent.glob(f"*_{named['date']}.json"), None) if named else None
    about = _read_results(file, file.stat().st_mtime_ns) if file else _Results()
    config, content = about.configs.get(task, _TaskConfig()), read_bytes(path, MAX_FILE_BYTES)
    by_filter = _rows_by_filter(content, path, config)
    usable = _usable_metrics(by_filter, about.higher_is_better.get(task) or {})
    usable.sort(key=lambda pair: metric not in (*pair, ",".join(pair)))
    name, filter_name = usable[0] if usable else ("", next(iter(by_filter)))
    rows = by_filter[filter_name]
    if unscored := [sample.doc_id for sample, line in rows if name and _credit(line, name) is None]:
        raise InputError(f"{path}: the doc_id {unscored[0]} has no number for its {name}.")
    is_ranked = not isinstance(rows[0][0].resps[0][0], str)
    try:
        if is_ranked:
            items = _with_right_places([_ranked(row, name, config) for row in rows])
        else:
            items = [_generated(row, name) for row in rows]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{path}: its requests and responses are not as lm-eval has them."
        ) from None
    figures, settings = about.results.get(task, {}), _settings(about.config)
    model = about.model_name or about.config.model or path.resolve().parent.name.replace("__", "/")
    is_first = (config.fewshot_config or {}).get("sampler") == "first_n"
    return Log(
        path,
        hashlib.sha256(content).hexdigest(),
        TOOL,
        about.lm_eval_version or "",
        task,
        dataset=f"{config.dataset_path or ''} {config.dataset_name or ''}",
        model=model,
        items=items,
        size=about.sizes.get(task, {}).get("original"),
        split="test" if config.test_split == "test" else "val",
        scoring="logit" if is_ranked else "generate",
        form="chat" if about.chat_template else items[0].prefix.form,
        metrics={
            ",".join(pair).removesuffix(",none"): as_credit(figures.get(",".join(pair)))
            for pair in usable
        },
        is_accuracy=name in _ACCURACIES,
        shots=(shots := about.shots.get(task) or 0),
        sampler="first" if shots and is_first else "random",
        normalization="char" if name == "acc_norm" else None,
        settings=settings,
        versions=(about.config.model_sha,) if about.config.model_sha else (),
        dates=_dates(about.date),
        notes=_notes(path, about, file),
    )


@lru_cache(maxsize=1)  # every task of a run has the same file
def _read_results(file: Path, _modified: int) -> _Results:
    return checked(parse_json(read_bytes(file, 64 * MEGABYTE), file), _Results, file)


def _dates(seconds: float | None) -> tuple[str, str] | None:
    with suppress(OverflowError, OSError, ValueError):
        if seconds:
            return (day := datetime.fromtimestamp(seconds, UTC).isoformat("T", "seconds")), day
    return None


def _notes(path: Path, about: _Results, file: Path | None) -> list[str]:
    if file is None:
        return [
            f"{path} has no results file beside it. So its model is named by its folder, its "
            "shots are shown as 0, and it may be only a part of its split."
        ]
    if not about.groups:
        return []
    return [
        f"lm-eval's figure for a group, such as {next(iter(about.groups))}, may weight its tasks "
        "by their sizes. In the standings, each task counts the same."
    ]


def _settings(setup: _Setup) -> dict[str, Any]:
    def as_table(given: str | dict[str, Any] | None) -> dict[str, Any]:
        if isinstance(given, str):
            return dict(pair.strip().split("=", 1) for pair in given.split(",") if "=" in pair)
        return given or {}

    arguments = as_table(setup.model_args)
    own = {name: arguments[name] for name in _MODEL_SETTINGS if name in arguments}
    generation = as_table(setup.gen_kwargs)
    return own | {x: generation[x] for x in ("temperature", "top_p") if x in generation}


def _rows_by_filter(content: bytes, path: Path, config: _TaskConfig) -> dict[str, list[Row]]:
    """A task with several filters has every item once for each. Older files do not name them."""
    names = [str(each.get("name")) for each in config.filter_list or ()] or ["none"]
    if content.count(b"\n") > MAX_ITEMS:
        raise InputError(f"{path}: over the limit of {MAX_ITEMS:,} samples.")
    rows: dict[str, dict[int, Row]] = defaultdict(dict)
    seen: Counter[int] = Counter()
    for number, text in enumerate(content.splitlines(), 1):
        if not text.strip():
            continue
        where = f"{path}, line {number}"
        line = checked(parse_json(text, where), dict[str, Any], where)
        sample = checked(line, _Sample, where)
        if not (0 < len(sample.resps) <= MAX_CHOICES and all(sample.resps)):
            raise InputError(f"{where}: a sample needs from 1 to {MAX_CHOICES:,} responses.")
        name = str(line.get("filter", names[min(seen[sample.doc_id], len(names) - 1)]))
        seen[sample.doc_id] += 1
        if sample.doc_id in rows[name]:
            raise InputError(f"{where}: the doc_id {sample.doc_id} is given twice.")
        rows[name][sample.doc_id] = sample, line
    if not rows:
        raise InputError(f"{path} holds no samples.")
    return {name: [by_id[key] for key in sorted(by_id)] for name, by_id in rows.items()}


def _usable_metrics(
    by_filter: Mapping[str, Sequence[Row]], higher_is_better: Mapping[str, bool | None]
) -> list[tuple[str, str]]:
    """(metric, filter) for those that give the items scores from 0 to 1. Accuracies first."""
    found = []
    for filter_name, rows in by_filter.items():
        first = rows[0][1]
        names = [x for x in first if x not in _Sample.__struct_fields__]
        for name in dict.fromkeys([*names, "acc"]):
            lacking = [line.get(name) for _, line in rows if _credit(line, name) is None]
            is_beyond = any(isinstance(x, int | float) and math.isfinite(x) for x in lacking)
            is_of_items = len(lacking) <= len(rows) / 2 and not is_beyond
            if is_of_items and higher_is_better.get(name) is not False:
                found.append((name, filter_name))
    return sorted(found, key=lambda pair: pair[0] not in _ACCURACIES)


def _credit(line: Mapping[str, Any], metric: str) -> float | None:
    # F1 and Matthews' correlation have no score for an item, only its gold and its prediction.
    pair = line.get("mcc", line.get("f1"))
    if metric == "acc" and "acc" not in line and isinstance(pair, list) and len(pair) == 2:
        return float(pair[0] == pair[1])
    return as_credit(line.get(metric))


def _prompt(context: Any, separator: str = " ") -> tuple[Prefix, str]:
    """The prefix and the question. For a chat API, the context holds the messages as JSON."""
    if isinstance(context, str):
        return _bare_prefix(separator), context
    messages = json.loads(context[0])
    return prompt_of([(str(each["role"]), str(each["content"])) for each in messages])


@lru_cache(maxsize=8)
def _bare_prefix(separator: str) -> Prefix:
    return Prefix("text", separator=separator)


def _targets(target: Any) -> tuple[str, ...]:
    """Several are written as Python prints a list."""
    if isinstance(target, str) and target[:1] == "[" and len(target) < _LONGEST_LIST:
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            target = ast.literal_eval(target) or target
    return tuple(map(str, target)) if isinstance(target, list) else (str(target),)


def _generated(row: Row, metric: str) -> LoggedItem:
    sample, line = row
    answer = sample.filtered_resps[0]
    answer = str(answer[0] if isinstance(answer, list) else answer).strip()
    return LoggedItem(
        str(sample.doc_id),
        sample.doc,
        _targets(sample.target),
        *_prompt(sample.arguments["gen_args_0"]["arg_0"]),
        _credit(line, metric),
        answer=None if answer in ("", _NO_MATCH) else answer,
        stored={"reply": str(sample.resps[0][0])},
    )


def _ranked(row: Row, metric: str, config: _TaskConfig) -> LoggedItem:
    sample, line = row
    requests = [(str(x["arg_0"]), str(x.get("arg_1", ""))) for x in sample.arguments.values()]
    if "acc_mutual_info" in line:  # each choice was scored once more, with no context
        requests = requests[: len(requests) // 2]
    # In some tasks, such as WinoGrande, it is the contexts that differ.
    prompt = commonprefix([context for context, _ in requests])  # noqa: RUF071
    texts = [context[len(prompt) :] + continuation for context, continuation in requests]
    delimiter = config.target_delimiter
    separator = delimiter if all(text.startswith(delimiter) for text in texts) else ""
    options = tuple(text.removeprefix(separator) for text in texts)
    scores = (each[0][0] if isinstance(each[0], list) else each[0] for each in sample.resps)
    logprobs = tuple(map(float, scores))[: len(options)]
    lengths = [len(option) or 1 if metric == "acc_norm" else 1 for option in options]
    return LoggedItem(
        str(sample.doc_id),
        sample.doc,
        _targets(sample.target),
        *_prompt(prompt, separator),
        _credit(line, metric),
        options=options,
        chosen=max(range(len(options)), key=lambda at: logprobs[at] / lengths[at]),
        logprobs=logprobs,
    )


def _with_right_places(items: Sequence[LoggedItem]) -> list[LoggedItem]:
    """A target "1" may count the options or be one's text. The tool's own scores tell which."""

    def by_number(item: LoggedItem) -> tuple[int, ...]:
        return tuple(at for at in range(len(item.options)) if str(at) in item.targets)

    def by_text(item: LoggedItem) -> tuple[int, ...]:
        targets = {target.strip() for target in item.targets}
        return tuple(at for at, text in enumerate(item.options) if text.strip() in targets)

    def by_score(item: LoggedItem) -> tuple[int, ...]:
        if len(item.options) != 2 or item.credit not in (0, 1):
            return ()
        return tuple(at for at in (0, 1) if (at == item.chosen) == item.credit)

    def agreement(way: Callable[[LoggedItem], tuple[int, ...]]) -> int:
        return sum((item.chosen in way(item)) == item.credit for item in items)

    way = max((x for x in (by_number, by_text) if all(map(x, items))), key=agreement, default=None)
    return [replace(item, right=(way or by_score)(item)) for item in items]
