"""Putting options, and an experiment file or a run's manifest, together into one request."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from promptbench_sg.api.in_memory import with_tasks_read
from promptbench_sg.backends.registry import backend_class
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import (
    IN_MEMORY,
    OPTIONS,
    TUNING_OPTIONS,
    Execution,
    Experiment,
    ModelDefaults,
    Tuning,
    names_file,
    read_options,
    system_file,
)
from promptbench_sg.core.files import read_text, read_toml, user_path
from promptbench_sg.core.model_spec import (
    ModelSpec,
    check_url,
    parse_model,
    parse_models,
    with_distinct_titles,
)
from promptbench_sg.core.options import PathLike, read_values
from promptbench_sg.planning.grid import check_size
from promptbench_sg.procedures.base import Settings
from promptbench_sg.runs.catalogue import resolved
from promptbench_sg.runs.manifest import Manifest, manifest_from
from promptbench_sg.runs.run import load_run
from promptbench_sg.store.folder import MANIFEST, read_manifest

if TYPE_CHECKING:
    from promptbench_sg.importing.adding import ImportedPart

Models = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]
Tasks = PathLike | Sequence[PathLike] | Any
"""Names and files, or rows in memory, whose libraries need not be installed."""
Declared = TypeVar("Declared", Experiment, Execution, ModelDefaults, Tuning)


def settle(options: Mapping[str, Any], file: Path | None = None, tunes: bool = False) -> Settings:
    """Options override the file. With `tunes`, both may have the options of `tune`."""
    known = OPTIONS | TUNING_OPTIONS if tunes else OPTIONS
    values: dict[str, Any] = {}
    repeated, imported = Manifest(), None
    file = file and resolved(file)
    if file and (file.is_dir() or file.suffix == ".json"):
        path = file / MANIFEST if file.is_dir() else file
        stored = read_manifest(path)
        repeated = manifest_from(stored, path)
        if repeated.experiment:
            values = read_options({"budget": repeated.budget, **stored["experiment"]}, str(path))
        if repeated.predictions or not repeated.experiment:
            imported, options = _imported_part(path, options, tunes)
            own, repeated = imported.options(), imported.manifest()
            values = own | values | {"tasks": own["tasks"]}
    elif file:
        values = _beside(file.parent, read_values(known, read_toml(file), str(file)))
    typed = read_values(known, with_tasks_read(options))
    settings = replace(settle_values(values | typed, repeated, tunes), imported=imported)
    if not file:
        return settings
    from promptbench_sg.api.trust import Origin, vetted

    system_files = filter(None, map(system_file, (values | typed).get("system", ())))
    origin = Origin(
        file, frozenset(typed), _models_in(typed), typed.get("base_url"), list(system_files)
    )
    return vetted(replace(settings, file=file), origin)


def _imported_part(
    path: Path, options: Mapping[str, Any], tunes: bool
) -> tuple["ImportedPart", Mapping[str, Any]]:
    """An imported run's results, and the options for the models that are added to it."""
    from promptbench_sg.importing.adding import ImportedPart

    run = load_run(path)
    if options.get("perturb"):
        raise InputError("--perturb cannot change imported items. Give it a run of its own.")
    if tunes or options.get("until_clear"):
        raise InputError(
            f"{'tune' if tunes else '--until-clear'} chooses its own items, and imported results "
            "have theirs already. Give it a run of its own."
        )
    if run.manifest.experiment:
        return ImportedPart(run), options
    if not options.get("add_model"):
        raise InputError(
            f"{run.path} holds predictions made elsewhere, which cannot be run again. To ask a "
            "model the same items, add --add-model MODEL."
        )
    return ImportedPart(run), {**options, "models": options["add_model"], "add_model": None}


def _models_in(values: Mapping[str, Any]) -> list[ModelSpec]:
    named = (*values.values(), *values.get("perturb", ()))
    models = [each for each in named if isinstance(each, ModelSpec)]
    for given in filter(None, map(values.get, ("models", "add_model", "propose"))):
        models += models_of(given, ModelDefaults())
    return models


def settle_values(values: dict[str, Any], repeated: Manifest, tunes: bool = False) -> Settings:
    """The settings, from options that are read already, those of the `repeated` run among them."""
    if repeated.tuned:
        values = read_values(TUNING_OPTIONS, repeated.tuned.options(), "The run") | values
    if held := [each for each in values.get("tasks", ()) if str(each).startswith(IN_MEMORY)]:
        raise InputError(
            f"The task {held[0].removeprefix(IN_MEMORY)!r} came from rows in memory or in a pack, "
            "which the run does not hold. Pass them again from Python, or run the pack again."
        )
    for name, example in (("models", "-m hf:distilbert/distilgpt2"), ("tasks", "-t superglue")):
        if not values.get(name):
            raise InputError(f"No {name} were given. Add, for example, {example}.")
    values["models"], cached_only = _all_models(values, repeated)
    values["rationales"] = _as_a_writer(values.get("rationales"), values, "rationales")
    values["perturb"] = tuple(
        _as_a_writer(x, values, "rewording") for x in values.get("perturb", ())
    )
    values["system"] = tuple(dict.fromkeys(map(_system_text, values.get("system", ()))))
    if ids := values.get("shot_ids"):
        if not set(values.setdefault("shots", (len(ids),))) <= {0, len(ids)}:
            raise InputError(
                f"--shot-ids names {len(ids)} shots, and --shots asks for another number."
            )
        if values.get("per_item_shots") or values.get("sampler", ("random",)) != ("random",):
            raise InputError("--shot-ids fixes the shots, so no sampler can choose them.")
    tuning = _tuning(values) if tunes or repeated.tuned else None
    experiment, execution = filled(Experiment, values), filled(Execution, values)
    _check(experiment, execution)
    if experiment.perturb and (tuning or experiment.until_clear):
        raise InputError(
            f"--perturb needs items that are fixed beforehand, so it cannot go with "
            f"{'tune' if tuning else '--until-clear'}. Run it afterwards, with the settings found."
        )
    return Settings(experiment, execution, repeated, tuning, cached_only=cached_only)


def _all_models(
    values: Mapping[str, Any], repeated: Manifest
) -> tuple[tuple[ModelSpec, ...], frozenset[str]]:
    """The models with those of `--add-model`, and the titles of those that are not to be asked."""
    defaults = filled(ModelDefaults, values)
    if not values.get("add_model"):
        return models_of(values["models"], defaults), frozenset()
    if repeated.experiment is None:
        raise InputError("--add-model adds to a finished run: pbsg run RUN --add-model MODEL.")
    # A new address or price is the new model's. It would put the others' replies out of reach.
    old = models_of(values["models"], ModelDefaults())
    models = with_distinct_titles([*old, *models_of(values["add_model"], defaults)])
    # Against a new rival, --until-clear may need more items of the others too.
    kept = () if values.get("until_clear") else models[: len(old)]
    return tuple(models), frozenset(model.title for model in kept)


def filled(kind: type[Declared], values: Mapping[str, Any]) -> Declared:
    return kind(**{each.name: values[each.name] for each in fields(kind) if each.name in values})


def _system_text(given: str) -> str:
    file = system_file(given)
    return read_text(file).strip() if file else given.removeprefix("@")


def models_of(given: Any, defaults: ModelDefaults) -> tuple[ModelSpec, ...]:
    listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    specs = [with_defaults(spec, defaults) for each in listed for spec in parse_models(each)]
    return tuple(with_distinct_titles(specs))


def _tuning(values: Mapping[str, Any]) -> Tuning:
    if "propose" not in values:
        if "proposals" in values:
            raise InputError("--proposals needs a model to write them. Add --propose MODEL.")
        return filled(Tuning, values)
    proposers = models_of(values["propose"], filled(ModelDefaults, values))
    if len(proposers) != 1:
        raise InputError("--propose takes one model.")
    proposer = _titled_apart(proposers[0], values["models"], "proposing")
    return filled(Tuning, {**values, "propose": proposer})


def _as_a_writer(source: Any, values: Mapping[str, Any], role: str) -> Any:
    """A model that writes for the run gets the run's defaults. Any other source stays as it is."""
    if not isinstance(source, ModelSpec):
        return source
    return _titled_apart(
        with_defaults(source, filled(ModelDefaults, values)), values["models"], role
    )


def _titled_apart(helper: ModelSpec, models: Sequence[ModelSpec], role: str) -> ModelSpec:
    """Usage and the manifest go by title, so the same model under other settings needs its own."""
    if any(model.title == helper.title and model != helper for model in models):
        return replace(helper, label=f"{helper.title} ({role})")
    return helper


def with_defaults(model: ModelSpec, defaults: ModelDefaults) -> ModelSpec:
    capabilities = backend_class(model.provider).capabilities
    shared: dict[str, Any] = {}
    if capabilities.transport == "http":
        shared["base_url"] = defaults.base_url and check_url(defaults.base_url, "--base-url")
        shared["timeout"] = defaults.timeout
    if capabilities.billing != "free" and defaults.price:
        shared["price_in"], shared["price_out"] = defaults.price
    return replace(model, **{k: v for k, v in shared.items() if getattr(model, k) is None})


def _check(experiment: Experiment, execution: Execution) -> None:
    if execution.serve_args and not execution.serve:
        raise InputError("Arguments for vLLM were given without --serve.")
    out, cache = execution.out, execution.cache
    if out and cache and Path(os.path.realpath(cache)).is_relative_to(os.path.realpath(out)):
        raise InputError(f"The cache cannot be inside {out}, as a run's folder is replaced whole.")
    servers = [backend_class(model.provider).capabilities.can_serve for model in experiment.models]
    if execution.serve and not any(servers):
        raise InputError("--serve starts a server for vllm: models, and this run has none.")
    if len({each.partition(":")[0] for each in experiment.vary}) < len(experiment.vary):
        raise InputError("--vary names one kind of variation twice.")
    experiment.check()
    check_size(experiment)


def _beside(folder: Path, values: dict[str, Any]) -> dict[str, Any]:
    """Paths in a file are relative to that file."""

    def moved(name: str) -> str:
        return str(folder / user_path(name)) if names_file(name) else name

    def model_moved(model: Any) -> dict[str, Any]:
        spec = parse_model(model)
        name = spec.name
        relative = name.startswith(("./", "../"))
        if relative and backend_class(spec.provider).capabilities.name_may_be_a_folder:
            name = str((folder / name).resolve())
        table = {"model": f"{spec.provider}:{name}", **spec.settings()}
        return table | ({"adapter": str(folder / user_path(spec.adapter))} if spec.adapter else {})

    def source_moved(source: Any) -> Any:
        if isinstance(source, ModelSpec):
            return parse_model(model_moved(source.to_table()))
        return folder / source if isinstance(source, Path) else source

    for name, value in values.items():
        if isinstance(value, Path | ModelSpec):
            values[name] = source_moved(value)
        elif name == "perturb":
            values[name] = tuple(map(source_moved, value))
        elif name == "propose":
            values[name] = model_moved(value)
        elif name in OPTIONS and OPTIONS[name].names_files:
            values[name] = tuple(map(moved, value))
        elif name == "system":
            values[name] = tuple(f"@{folder / f}" if (f := system_file(x)) else x for x in value)
        elif name == "models":
            values[name] = list(map(model_moved, value if isinstance(value, list) else [value]))
    return values
