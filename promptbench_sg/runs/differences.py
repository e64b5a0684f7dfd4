"""What differs between the sides of a comparison, beside their scores."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import unified_diff
from typing import Any

from promptbench_sg.core.cell import AXES
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.runs.levels import RUN, Level, pairs_of

_SHOWN_ELSEWHERE = {"tasks", "data", "template_dir", "margin", *(a.option for a in AXES.values())}


class Difference(Frozen, frozen=True):
    a: str
    b: str
    what: str
    in_a: str | None
    in_b: str | None

    @property
    def is_text(self) -> bool:
        return "'s template" in self.what

    def changed_lines(self) -> list[str]:
        """For a text of several lines: those removed and added, as a diff has them."""
        lines = unified_diff((self.in_a or "").splitlines(), (self.in_b or "").splitlines(), n=0)
        return [line for line in list(lines)[2:] if line.startswith(("+", "-"))]


def differences(levels: Sequence[Level], by: str) -> Iterator[Difference]:
    """Each level against the first of its rivals."""
    firsts: dict[int, int] = {}
    for a, b in pairs_of(levels):
        firsts.setdefault(b, a)
    for b, a in firsts.items():
        ours, theirs = _facts(levels[a], by), _facts(levels[b], by)
        texts_a, texts_b = _texts(levels[a]), _texts(levels[b])
        # Where the template is what is being compared, that its text differs is no news.
        for name in texts_a.keys() & texts_b.keys() if by == RUN else ():
            ours[name], theirs[name] = texts_a[name], texts_b[name]
        for what in sorted(ours.keys() | theirs.keys()):
            if ours.get(what) != theirs.get(what):
                names = levels[a].name, levels[b].name
                yield Difference(*names, what, ours.get(what), theirs.get(what))


def _facts(level: Level, by: str) -> dict[str, str]:
    cells = level.cells
    facts: dict[str, list[Any]] = {
        name: [cell.level(axis) for cell in cells] for name, axis in AXES.items() if name != by
    }
    models = {cell.model for cell in cells}
    for manifest in (source.manifest for source in level.sources):
        experiment = manifest.experiment or {}
        stated = {
            k: v for k, v in experiment.items() if k not in _SHOWN_ELSEWHERE and v is not False
        }
        for spec in map(parse_model, experiment.get("models", ())):
            if by == RUN and spec.title in models:
                stated |= {**spec.deciding_settings(), "base_url": spec.base_url}
        stated["rescored"] = [step.view() for step in manifest.rescored] or None
        stated["parser version"] = manifest.versions.get("parser")
        for name, value in stated.items():
            facts.setdefault(name, []).append(value)
    if by == RUN:
        facts["model version"] = list(level.versions)
    shown = {
        k: [str(x) for x in dict.fromkeys(map(str, v)) if x != "None"] for k, v in facts.items()
    }
    return {name: ", ".join(values) for name, values in shown.items() if values}


def _texts(level: Level) -> dict[str, str]:
    """Its templates and data files, under names that the other side would use too."""
    texts = {}
    for manifest in (source.manifest for source in level.sources):
        for task, by_cell in level.results.items():
            used = {cell.template for cell in by_cell}
            own = [each for each in manifest.templates.get(task, {}).values() if each.name in used]
            for source in own:
                # Where each side has one template, theirs are compared whatever their names.
                name = f"{task}'s template" if len(own) == 1 else f"{task}'s template {source.name}"
                texts[name] = _whole_text(source)
            for split, file in manifest.data.get(task, {}).items():
                texts[f"{task}'s {split} file"] = f"{file.n:,} items, sha256 {file.sha256[:8]}"
    return texts


def _whole_text(source: TemplateSource) -> str:
    parts: Mapping[str, TemplateSource] = source.uses
    return "\n".join([source.text.rstrip("\n"), *map(_whole_text, parts.values())])
