"""What a pack says of its run: the manifest without this machine's paths and addresses."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from promptbench_sg.core.frozen import Frozen, checked
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.core.template_source import TemplateSource, files_behind, in_yaml
from promptbench_sg.runs.run import Run
from promptbench_sg.store.keys import profile_id

OF_THIS_MACHINE = ("data", "template_dir")
_OF_THE_CONNECTION = ("base_url", "api_key_env", "device", "timeout", "concurrency")
_PATH = re.compile(r"(?:(?<=[:=])|^)(?:/(?!/)|~|\.\.?[/\\]|[A-Za-z]:\\)[^,]*")
_ADDRESS = re.compile(r",base_url=[^,]*")


class PackedModel(Frozen, frozen=True):
    """What stands in for a model's weights and address, which its cache keys rest on."""

    profiles: dict[str, dict[str, Any]]
    """Id -> the parts of its settings that tell it from the model's other profiles."""
    chat_template: bool | None


class PackedScore(Frozen, frozen=True):
    task: str
    n_scored: int
    score: float | None


class Description(Frozen, frozen=True):
    """What `pack.json` holds."""

    manifest: dict[str, Any]
    """As `run.json` has it."""
    models: dict[str, PackedModel]
    scores: tuple[PackedScore, ...]
    """For the run that repeats it to be checked against."""

    def differs_from(self, run: Run) -> str | None:
        if _scores(run) == self.scores:
            return None
        versions = checked(self.manifest.get("versions", {}), dict[str, str], "The pack")
        return (
            "These scores are not the packed run's. The options, the data or the version differ "
            f"(it was made with promptbench-sg {versions.get('promptbench-sg')})."
        )


def _scores(run: Run) -> tuple[PackedScore, ...]:
    rows = run.figures.results
    return tuple(PackedScore(r.task, r.n_scored, r.score and round(r.score, 6)) for r in rows)


class Anonymiser:
    """Gives every path and model a name that says nothing of where it was."""

    def __init__(self) -> None:
        self._folders: dict[PurePath, int] = {}
        self._titles: dict[str, str] = {}
        self._taken: Counter[str] = Counter()

    def description(self, run: Run) -> Description:
        manifest = run.manifest
        table = {k: v for k, v in manifest.options.to_table().items() if k not in OF_THIS_MACHINE}
        table["tasks"] = [os.path.basename(name) for name in table["tasks"]]
        if "template" in table:
            # A glob would match nothing once the folders have other names.
            used = [key for sources in manifest.templates.values() for key in sources]
            asked_for = (file for each in table["template"] for file in files_behind(each, used))
            table["template"] = list(map(self.path, asked_for))
        if isinstance(table.get("rationales"), str) and os.path.isabs(table["rationales"]):
            table["rationales"] = os.path.basename(table["rationales"])
        if "perturb" in table:
            table["perturb"] = [
                os.path.basename(x) if isinstance(x, str) else x for x in table["perturb"]
            ]
        templates = {
            task: {self.path(key): self._source(source) for key, source in sources.items()}
            for task, sources in manifest.templates.items()
        }
        plain = manifest.changed(templates=templates, models={}).view() | {"experiment": table}
        models = {
            self._title(title): PackedModel(
                {profile_id(each): _telling_apart(each) for each in asked.requests},
                _has_chat_template(run, title),
            )
            for title, asked in manifest.models.items()
        }
        return Description(self._models_in(plain), models, _scores(run))

    def path(self, name: str) -> str:
        if "{" in name or not (os.path.isabs(name) or name.startswith(("..", "~"))):
            return name
        if (parts := in_yaml(name)) and parts[1] is not None:
            return f"{self.path(parts[0])}#{parts[1]}"
        path = PurePath(name)
        return f"packed-{self._folders.setdefault(path.parent, len(self._folders) + 1)}/{path.name}"

    def _source(self, source: TemplateSource) -> TemplateSource:
        uses = {key: self._source(each) for key, each in source.uses.items()}
        return replace(
            source, name=self.path(source.name), origin=self.path(source.origin), uses=uses
        )

    def _models_in(self, value: Any) -> Any:
        """Wherever a model is named: to be evaluated, or to write or read for the run."""
        if isinstance(value, list):
            return list(map(self._models_in, value))
        if not isinstance(value, dict):
            return value
        if not isinstance(value.get("model"), str):
            return {key: self._models_in(each) for key, each in value.items()}
        table = {key: each for key, each in value.items() if key not in _OF_THE_CONNECTION}
        table |= {key: _last_parts(table[key]) for key in ("model", "adapter") if key in table}
        title = self._title(parse_model(value).title)
        return table if title == parse_model(table).title else table | {"label": title}

    def _title(self, title: str) -> str:
        if title not in self._titles:
            short = _last_parts(_ADDRESS.sub("", title))
            self._taken[short] += 1
            self._titles[title] = (
                short if self._taken[short] == 1 else f"{short} ({self._taken[short]})"
            )
        return self._titles[title]


def _last_parts(text: str) -> str:
    return _PATH.sub(lambda path: re.split(r"[/\\]", path[0].rstrip("/\\"))[-1], text)


def _telling_apart(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: settings[key] for key in ("scoring", "repeat", "parameters") if key in settings}


def _has_chat_template(run: Run, title: str) -> bool | None:
    """Whether the model has a chat template, as far as that decided the form of its prompts."""
    cells = (row.cell for row in run.figures.results)
    forms = {cell.form for cell in cells if cell.model == title and cell.scoring == "generate"}
    asked_for_text = "text" in run.manifest.options.form
    return True if forms == {"chat"} or (asked_for_text and "chat" in forms) else None
