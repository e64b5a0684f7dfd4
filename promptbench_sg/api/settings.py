"""Putting options, and an experiment file or a run's record, together into one request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from math import prod
from pathlib import Path
from typing import Any

from promptbench_sg.api.options import read_options
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Execution, Experiment
from promptbench_sg.core.files import read_toml, user_path
from promptbench_sg.core.model_spec import ModelSpec, check_url, parse_model, with_distinct_titles
from promptbench_sg.runs.folder import RECORD, read_record

MAX_CELLS = 100_000
_HOSTED = ("openai", "anthropic")
_OVER_HTTP = (*_HOSTED, "vllm")


@dataclass(frozen=True)
class Settings:
    experiment: Experiment
    execution: Execution
    record: Mapping[str, Any] = field(default_factory=dict)
    """Of the run that is being repeated."""


def settle(options: Mapping[str, Any], file: Path | None = None) -> Settings:
    """Options override the file."""
    values: dict[str, Any] = {}
    record: dict[str, Any] = {}
    if file and (file.is_dir() or file.suffix == ".json"):
        path = file / RECORD if file.is_dir() else file
        record = read_record(path)
        if "predictions" in record or not isinstance(record.get("experiment"), dict):
            raise InputError(f"{file} holds predictions made elsewhere, which cannot be run again.")
        values = read_options(record["experiment"], str(path))
    elif file:
        values = _beside(file.parent, read_options(read_toml(file), str(file)))
    values |= read_options(options)
    for name, example in (("models", "-m hf:distilbert/distilgpt2"), ("tasks", "-t superglue")):
        if not values.get(name):
            raise InputError(f"No {name} were given. Add, for example, {example}.")
    values["models"] = _models(values)
    if ids := values.get("shot_ids"):
        if not set(values.setdefault("shots", (len(ids),))) <= {0, len(ids)}:
            raise InputError(
                f"--shot-ids names {len(ids)} shots, and --shots asks for another number."
            )
        if values.get("per_item_shots") or values.get("sampler", ("random",)) != ("random",):
            raise InputError("--shot-ids fixes the shots, so no sampler can choose them.")
    experiment, execution = (
        kind(**{each.name: values[each.name] for each in fields(kind) if each.name in values})
        for kind in (Experiment, Execution)
    )
    assert isinstance(experiment, Experiment) and isinstance(execution, Execution)
    _check(experiment, execution)
    return Settings(experiment, execution, record)


def _models(values: Mapping[str, Any]) -> tuple[ModelSpec, ...]:
    given = values["models"]
    listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    models = []
    for model in map(parse_model, listed):
        shared: dict[str, Any] = {}
        if model.provider in _OVER_HTTP:
            if "base_url" in values:
                shared["base_url"] = check_url(values["base_url"], "--base-url")
            shared["timeout"] = values.get("timeout")
        if model.provider in _HOSTED and "price" in values:
            shared["price_in"], shared["price_out"] = values["price"]
        models.append(
            replace(model, **{k: v for k, v in shared.items() if getattr(model, k) is None})
        )
    return tuple(with_distinct_titles(models))


def _check(experiment: Experiment, execution: Execution) -> None:
    if execution.serve_args and not execution.serve:
        raise InputError("Arguments for vLLM were given without --serve.")
    if execution.serve and not any(model.provider == "vllm" for model in experiment.models):
        raise InputError("--serve starts a server for vllm: models, and this run has none.")
    if len({each.partition(":")[0] for each in experiment.vary}) < len(experiment.vary):
        raise InputError("--vary names one kind of variation twice.")
    axes = ("models", "template", "shots", "seeds", "sampler", "calibrate", "normalize")
    if prod(len(getattr(experiment, axis)) or 1 for axis in axes) * experiment.repeats > MAX_CELLS:
        raise InputError(f"The grid has more than {MAX_CELLS:,} cells.")


def _beside(folder: Path, values: dict[str, Any]) -> dict[str, Any]:
    """Paths in a file are relative to that file."""

    def moved(name: str) -> str:
        return str(folder / user_path(name)) if Path(name).suffix else name

    def model_moved(model: Any) -> dict[str, Any]:
        spec = parse_model(model)
        name = spec.name
        if spec.provider in ("hf", "vllm") and name.startswith(("./", "../")):
            name = str((folder / name).resolve())
        table = {"model": f"{spec.provider}:{name}", **spec.settings()}
        return table | ({"adapter": str(folder / user_path(spec.adapter))} if spec.adapter else {})

    for name, value in values.items():
        if isinstance(value, Path):
            values[name] = folder / value
        elif name in ("tasks", "template"):
            values[name] = tuple(map(moved, value))
        elif name == "models":
            values[name] = list(map(model_moved, value if isinstance(value, list) else [value]))
    return values
