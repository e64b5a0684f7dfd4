"""The options of a run, each declared once.

A field here is a flag of `pbsg run`, a key of an experiment file, a keyword of `evaluate` and a row
of the reference page.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import user_path
from promptbench_sg.core.model_spec import ModelSpec, parse_model
from promptbench_sg.core.options import (
    amount,
    as_given,
    list_of,
    members,
    one_of,
    option,
    options_of,
    path,
    read_values,
    shell_words,
    switch,
    text,
    whole,
)
from promptbench_sg.core.task import Task
from promptbench_sg.core.template_source import in_yaml, is_inline

GROUPS = VERDICT, COST, WHAT, DATA, PROMPTS, SCORING, CONNECTION, RESEARCH = (
    "the verdict",
    "cost and cache",
    "what to run",
    "data",
    "prompts",
    "scoring",
    "connection",
    "for research",
)
VOTING_AXES = ("repeat", "template", "seed")
IN_MEMORY = "in-memory:"
"""In a run's record, it marks a task that had no file."""
_MAX_VARIANTS = 59
_USUAL_VARIANTS = 4


def _split(value: Any) -> str:
    name = "val" if value in ("validation", "dev") else value
    return one_of("split", "val", "test", "train")(name)


def _variation(value: Any) -> str:
    kind, _, count = text(value).partition(":")
    kind = one_of("variation", "format", "order")(kind)
    return f"{kind}:{whole(1, _MAX_VARIANTS)(count or _USUAL_VARIANTS)}"


def _task(value: Any) -> str | Task:
    return value if isinstance(value, Task) else text(value)


def _templates(value: Any) -> tuple[str, ...]:
    """A template's own text stays whole, with its commas and spaces."""
    found: list[str] = []
    for each in [value] if isinstance(value, str) else members(value):
        if isinstance(each, str) and is_inline(each):
            found.append(each)
        elif isinstance(each, str) and (field := re.search(r"\{(\w+)\}", each)):
            raise ValueError(f"takes a field in double braces, as {{{{ {field[1]} }}}}")
        elif isinstance(each, str) and (parts := in_yaml(each)) and parts[1]:
            # promptsource's names have commas, and then a space follows.
            found += map(text, re.split(r",(?! )", each))
        else:
            found += list_of(text)(each)
    if not found:
        raise ValueError("must not be empty")
    return tuple(dict.fromkeys(found))


def _system_texts(value: Any) -> tuple[str, ...]:
    """The system texts, each whole, commas and all. `settle` reads those that name a file."""
    texts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(each, str | None) for each in texts):
        raise ValueError("must be text")
    return tuple((each or "").strip() for each in texts)


def _rationales(value: Any) -> ModelSpec | Path | str:
    """A model, a file, or else the name of a column."""
    if isinstance(value, Mapping) or re.match(r"[A-Za-z][\w-]+:\S", text(value)):
        return parse_model(value)
    return path(value) if re.search(r"\.[A-Za-z]\w*$|/", text(value)) else text(value)


def _percent(value: Any) -> float:
    number = amount(str(value).strip().removesuffix("%"))
    if not 1 < number < 100:
        raise ValueError("is a percentage between 1 and 100, such as 95")
    return number


def _perturbations(value: Any) -> tuple[str | Path | ModelSpec, ...]:
    """The changes: `typos`, `twins`, a file, or a model, whose own settings have commas too."""
    found: list[str | Path | ModelSpec] = []
    for each in [value] if isinstance(value, str | Path | Mapping) else members(value):
        if not isinstance(each, str | Path):
            found.append(parse_model(each))
            continue
        for name in [str(each)] if Path(each).is_file() else re.split(r",(?![\w.]+=)", text(each)):
            kind, _, model = name.strip().partition(":")
            if kind == "paraphrase" and not model:
                raise ValueError("needs the model that rewords, as paraphrase:openai:gpt-6-luna")
            if kind == "paraphrase":
                found.append(parse_model(model))
            elif names_file(name.strip()):
                found.append(path(name))
            else:
                found.append(one_of("perturbation", "typos", "twins", "paraphrase:MODEL")(name))
    if sum(isinstance(each, ModelSpec) for each in found) > 1:
        raise ValueError("takes one model that rewords")
    return tuple(each for n, each in enumerate(found) if each not in found[:n])


def _price(value: Any) -> tuple[float, ...]:
    if len(pair := members(value)) != 2:
        raise ValueError("takes two numbers, IN,OUT")
    return tuple(map(amount, pair))


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Questions:
    """What is asked of the results. Both `run` and `compare` take these."""

    margin: float | None = option(
        None, VERDICT, amount, "POINTS", "a difference that does not matter")
    max_seconds: float | None = option(
        None, VERDICT, amount, "S", "recommend only sides whose 95th percentile is within this")
    slice: tuple[str, ...] = option(
        (), VERDICT, list_of(text), "COLUMN", "standings for each value of a column, or of gold",
        repeatable=True, may_be_empty=True)
    precision: float | None = option(
        None, VERDICT, _percent, "PERCENT", "the confidence from which that precision is shown")
    cascade: bool = option(
        False, VERDICT, switch, None, "look for a cheap side that passes its unsure items on")

    def asked(self) -> dict[str, Any]:
        """The options that are set."""
        values = {name: getattr(self, name) for name in options_of(Questions)}
        return {name: x for name, x in values.items() if x not in (None, ()) and x is not False}

    def check(self) -> None:
        if self.cascade and self.margin is None:
            raise InputError("--cascade needs a --margin: the points that it may lose.")


@dataclass(frozen=True)
class Experiment(Questions):
    """All that can change a number. A grid nests its axes in the order of their options here."""

    models: tuple[ModelSpec, ...] = option(
        (), WHAT, as_given, "MODEL", "PROVIDER:NAME[,key=value...]; repeatable",
        short_flag="-m", repeatable=True)
    tasks: tuple[str | Task, ...] = option(
        (), WHAT, list_of(_task), "LIST", "tasks, superglue, glue, or your own files",
        short_flag="-t", names_files=True)
    scoring: tuple[str, ...] = option(
        ("auto",), SCORING, list_of(one_of("scoring method", "auto", "logit", "generate")), "LIST",
        "auto, logit or generate (auto)")
    template: tuple[str, ...] = option(
        (), PROMPTS, _templates, "LIST",
        "names, globs, .jinja or .yaml paths, all, panel, or a template's text", names_files=True)
    template_dir: Path | None = option(
        None, PROMPTS, path, "DIR", "your own templates, as DIR/TASK/NAME.jinja, or promptsource's")
    system: tuple[str, ...] = option(
        (), PROMPTS, _system_texts, "TEXT", "put before every instruction, or @FILE; repeatable",
        repeatable=True, may_be_empty=True)
    form: tuple[str, ...] = option(
        ("auto",), RESEARCH, list_of(one_of("form", "auto", "text", "chat")), "LIST",
        "text or chat (by model and scoring method)")
    shots: tuple[int, ...] = option(
        (0,), PROMPTS, list_of(whole(0)), "LIST", "numbers of examples in the prompt (0)")
    sampler: tuple[str, ...] = option(
        ("random",), RESEARCH, list_of(one_of("sampler", "random", "balanced", "first", "similar")),
        "LIST", "random, balanced, first or similar (random)")
    seeds: tuple[int, ...] = option(
        (0,), RESEARCH, list_of(whole(0)), "LIST", "seeds for the choice of shots (0)")
    per_item_shots: bool = option(
        False, RESEARCH, switch, None, "draw other shots for each item")
    shot_ids: tuple[str, ...] = option(
        (), PROMPTS, list_of(text), "LIST", "use these training items as the shots",
        may_be_empty=True)
    rationales: ModelSpec | Path | str | None = option(
        None, PROMPTS, _rationales, "MODEL|FILE",
        "reasoning for the shots: by a model, or from a file or column")
    vary: tuple[str, ...] = option(
        (), RESEARCH, list_of(_variation), "LIST", "format:N rewrites, order:N permutations",
        may_be_empty=True)
    repeats: int = option(
        1, SCORING, whole(1, 1000), "N", "ask each prompt N times (1)")
    vote: tuple[str, ...] = option(
        (), SCORING, list_of(one_of("axis to vote over", *VOTING_AXES)), "AXIS",
        "add the majority over repeat, template or seed", repeatable=True, may_be_empty=True)
    calibrate: tuple[str, ...] = option(
        ("none",), RESEARCH, list_of(one_of("calibration", "none", "contextual", "batch", "pmi")),
        "LIST", "none, contextual, batch or pmi (none)")
    normalize: tuple[str, ...] = option(
        ("none",), RESEARCH, list_of(one_of("normalization", "none", "token", "char")), "LIST",
        "none, token or char (none)")
    constrain: bool = option(
        False, SCORING, switch, None, "force a valid label with structured output")
    data: Path | None = option(
        None, DATA, path, "DIR", "the benchmark files (default: download)")
    split: str = option(
        "val", DATA, _split, "NAME", "val, test or train (val)")
    limit: int | None = option(
        None, DATA, whole(1), "N", "a seeded sample of N items per task")
    sample_seed: int = option(
        0, RESEARCH, whole(0), "N", "the seed of --limit and of typos (0)")
    label: str | None = option(
        None, DATA, text, "COLUMN", "the gold column of your own data file")
    answer: str | None = option(
        None, DATA, one_of("kind of answer", "class", "number", "text", "math", "labels"), "KIND",
        "the kind of gold in your own data file: class, number, text, math or labels (class)")
    hide: tuple[str, ...] = option(
        (), DATA, list_of(text), "LIST", "columns of your own data file that no prompt may show",
        may_be_empty=True)
    show: tuple[str, ...] = option(
        (), DATA, list_of(text), "LIST", "columns to show although they may give the gold away",
        may_be_empty=True)
    perturb: tuple[str | Path | ModelSpec, ...] = option(
        (), RESEARCH, _perturbations, "LIST",
        "run changed items too: typos, paraphrase:MODEL, twins, or a file", may_be_empty=True)
    until_clear: bool = option(
        False, VERDICT, switch, None, "buy items in rounds, and stop when the answer is known")
    cache_tag: str | None = option(
        None, COST, text, "TAG", "keep these responses apart from others")

    def to_table(self) -> dict[str, Any]:
        """The options as a file has them. Paths are absolute, so that it runs from any folder."""
        table: dict[str, Any] = {}
        for name, value in vars(self).items():
            if name == "models":
                table[name] = [model.to_table() for model in value]
            elif name == "system" and value:
                table[name] = [f"@{each}" if each.startswith("@") else each for each in value]
            elif isinstance(value, ModelSpec | Path):
                table[name] = _as_written(value)
            elif value and OPTIONS[name].names_files:
                table[name] = [
                    IN_MEMORY + each.name if isinstance(each, Task) else absolute_name(each)
                    for each in value
                ]
            elif value not in (None, ()):
                table[name] = list(map(_as_written, value)) if isinstance(value, tuple) else value
        return table

    @classmethod
    def from_table(cls, table: Mapping[str, Any], where: object) -> "Experiment":
        """The options in a run's record. No file is looked at, and unknown keys are skipped."""
        own = {name: table[name] for name in options_of(cls) if name in table}
        names = {name: own.pop(name) for name in ("tasks", "template", "models") if name in own}
        values = read_options(own, str(where))
        for name, given in names.items():
            listed = given if isinstance(given, list) else [given]
            values[name] = tuple(map(parse_model if name == "models" else str, listed))
        values["system"] = tuple(each.removeprefix("@") for each in values.get("system", ()))
        return cls(**values)

    @property
    def rewording_model(self) -> ModelSpec | None:
        return next((each for each in self.perturb if isinstance(each, ModelSpec)), None)

    def as_recorded(self) -> "Experiment":
        """A copy with absolute paths, and no rows in memory. Its models keep their functions."""
        return replace(self.from_table(self.to_table(), "The run"), models=self.models)


@dataclass(frozen=True)
class Execution:
    """How the responses are got. None of it changes a number."""

    budget: float | None = option(
        None, COST, amount, "USD", "a hard cap for the whole run")
    dry_run: bool = option(
        False, COST, switch, None, "plan and price the run; send nothing")
    batch: bool = option(
        False, COST, switch, None, "use the providers' batch APIs, at half price")
    offline: bool = option(
        False, COST, switch, None, "use the cache only")
    cache: Path | None = option(
        None, COST, path, "DIR", "the response cache (default: in your cache folder)")
    out: Path | None = option(
        None, COST, path, "DIR", "the run folder (default: a new one under runs/)")
    concurrency: int | None = option(
        None, CONNECTION, whole(1, 10_000), "N", "most requests in flight per model")
    attempts: int = option(
        8, CONNECTION, whole(1, 1000), "N", "tries per request on passing faults (8)")
    patience: float = option(
        15, CONNECTION, amount, "MINUTES", "wait for a provider that stops answering (15)")
    serve: bool = option(
        False, CONNECTION, switch, None, "start vLLM for vllm: models; its arguments follow --")
    serve_args: tuple[str, ...] = option(
        (), CONNECTION, shell_words, "TEXT", "those arguments, as one quoted string",
        may_be_empty=True)
    trust: bool = option(
        False, CONNECTION, switch, None, "do what a file asks for, where a terminal asks first",
        user_only=True)
    note: str | None = option(
        None, WHAT, text, "TEXT", "a remark that pbsg runs shows")
    add_model: tuple[Any, ...] = option(
        (), WHAT, as_given, "MODEL", "add it to a finished run, and buy only its replies",
        repeatable=True)
    details: bool = option(
        False, VERDICT, switch, None, "print the long tables too")
    progress: bool = option(
        True, None, switch, None, "show progress on standard error")


@dataclass(frozen=True)
class ModelDefaults:
    """Settings for every model that takes them and does not give its own."""

    price: tuple[float, float] | None = option(
        None, COST, _price, "IN,OUT", "USD per million tokens, for models that are paid for")
    base_url: str | None = option(
        None, CONNECTION, text, "URL", "the endpoint of models that name none themselves")
    timeout: float | None = option(
        None, CONNECTION, amount, "SECONDS", "for one attempt (default: by token limit)")


@dataclass(frozen=True)
class Tuning:
    """The options that only `tune` takes."""

    holdout: int = option(
        500, "tuning", whole(0), "N", "training items to race the candidates on (500)")
    propose: ModelSpec | None = option(
        None, "tuning", as_given, "MODEL", "a model that writes new instructions for the race")
    proposals: int = option(
        9, "tuning", whole(1, 200), "N", "the most instructions that it writes for a task (9)")


@dataclass(frozen=True)
class Comparing(Questions):
    """The options of `compare`."""

    by: str | None = option(
        None, VERDICT, text, "AXIS", "run, an axis such as shots, or a model's own setting")
    fail_on: str | None = option(
        None, VERDICT, one_of("gate", "worse", "unproven"), "worse|unproven",
        "exit with 1 if a later side is clearly worse, or unless it is shown not to be")
    baseline: str | None = option(
        None, VERDICT, text, "NAME", "set every other against this model or setting alone")
    allow_unchanged: bool = option(
        False, VERDICT, switch, None, "let a gate pass on the baseline's own cached replies")
    details: bool = option(
        False, VERDICT, switch, None, "print the long tables too")
# fmt: on


OPTIONS = options_of(Experiment, Execution, ModelDefaults)
TUNING_OPTIONS = options_of(Tuning)
COMPARING_OPTIONS = options_of(Comparing)
CALL_OPTIONS = (
    *("budget", "dry_run", "batch", "offline", "cache", "price"),
    *("base_url", "concurrency", "attempts", "timeout", "progress"),
)
"""Those that `rescore` takes for the calls of `--extract`."""
PREDICTING_OPTIONS = (*CALL_OPTIONS, "patience", "cache_tag", "serve", "serve_args", "trust")


def _as_written(value: Any) -> Any:
    if isinstance(value, ModelSpec):
        return value.to_table()
    return str(value.absolute()) if isinstance(value, Path) else value


def read_options(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    return read_values(OPTIONS, given, where)


def absolute_name(name: str) -> str:
    """A task or template that is a file, by its absolute path. Any other keeps its name."""
    return str(user_path(name).absolute()) if names_file(name) else name


def names_file(name: str) -> bool:
    is_path = bool(Path(name).suffix or in_yaml(name)) or name.startswith(("./", "../", "~/"))
    return is_path and not is_inline(name)


def system_file(given: str) -> Path | None:
    """The file that `@FILE` names. `@@` starts a text with an `@`."""
    return user_path(given[1:]) if given.startswith("@") and not given.startswith("@@") else None
