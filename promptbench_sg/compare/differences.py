"""What differs between the sides of a comparison, beside their scores."""

from collections.abc import Iterator
from difflib import unified_diff
from typing import Any

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.dividing import SETTING
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.cell import AXES
from promptbench_sg.core.experiment import Questions
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.options import options_of
from promptbench_sg.core.text import counted
from promptbench_sg.runs.edits import in_words, whole_text
from promptbench_sg.runs.verdict import RUN

_SIDES_IN_FULL = 4
_SHOWN_ELSEWHERE = {"tasks", "data", "template_dir", *options_of(Questions)}
_SHOWN_ELSEWHERE |= {axis.option for axis in AXES.values()}


class Change(Frozen, frozen=True):
    """One thing that side b has otherwise than side a."""

    a: str
    b: str
    what: str
    in_a: str | None
    in_b: str | None

    @property
    def is_text(self) -> bool:
        return "'s template" in self.what

    def changed_lines(self) -> list[str]:
        """The lines of a text that were removed and added, as a diff has them."""
        lines = unified_diff((self.in_a or "").splitlines(), (self.in_b or "").splitlines(), n=0)
        return [line for line in list(lines)[2:] if line.startswith(("+", "-"))]


def changes_between(found: Comparison) -> Iterator[Change]:
    """What differs between each side and its first rival. Of many runs, only the two best."""
    firsts: dict[Side, Side] = {}
    best_two = set(list(found.standings)[:2])
    are_many = found.is_a_contest and len(found.sides) > _SIDES_IN_FULL and not found.how.details
    for a, b in found.pairs:
        if not are_many or {a, b} == best_two:
            firsts.setdefault(b, a)
    for b, a in firsts.items():
        ours, theirs = _facts(a, found.by), _facts(b, found.by)
        texts_a, texts_b = _texts(a), _texts(b)
        # Where the template is what is being compared, that its text differs is no news.
        for name in texts_a.keys() & texts_b.keys() if found.by == RUN else ():
            ours[name], theirs[name] = texts_a[name], texts_b[name]
        names = ours.keys() | theirs.keys()
        if any(run.manifest.predictions for run in (*a.runs, *b.runs)):
            names = ours.keys() & theirs.keys()  # what an import does not say is not known
            if any(cell.scoring is None for cell in (*a.cells, *b.cells)):
                names -= AXES.keys() - {"model"}
        names -= {cell.vote for cell in (*a.cells, *b.cells) if cell.vote}
        for what in sorted(names):
            if ours.get(what) != theirs.get(what):
                yield Change(a.name, b.name, what, ours.get(what), theirs.get(what))


def _facts(side: Side, by: str) -> dict[str, str]:
    cells = side.cells
    facts: dict[str, list[Any]] = {
        name: [cell.level(axis) for cell in cells] for name, axis in AXES.items() if name != by
    }
    if side.model or by == SETTING:  # its name has its settings
        facts = {
            name: levels
            for name, levels in facts.items()
            if AXES[name].role == "noise" or AXES[name].follows_model
        }
    elif by not in (RUN, *AXES):
        del facts["model"]
    models = {cell.model for cell in cells}
    for manifest in (run.manifest for run in side.runs):
        experiment = manifest.options.to_table() if manifest.experiment else {}
        stated = {
            k: v for k, v in experiment.items() if k not in _SHOWN_ELSEWHERE and v is not False
        }
        for spec in manifest.options.models:
            if by == RUN and spec.title in models:
                stated |= {**spec.deciding_settings(), "base_url": spec.base_url}
        stated["rescored"] = [step.view() for step in manifest.rescored] or None
        stated["parser version"] = manifest.versions.get("parser")
        for name, value in stated.items():
            facts.setdefault(name, []).append(value)
    if by == RUN:
        facts["model version"] = list(side.versions)
    shown = {name: dict.fromkeys(map(in_words, values)) for name, values in facts.items()}
    return {name: text for name, each in shown.items() if (text := ", ".join(filter(None, each)))}


def _texts(side: Side) -> dict[str, str]:
    """Its templates and data files, under names that the other side would use too."""
    texts = {}
    for manifest in (run.manifest for run in side.runs):
        for task, results in side.results.items():
            used = {result.cell.template for result in results}
            own = [each for each in manifest.templates.get(task, {}).values() if each.name in used]
            for source in own:
                # Where each side has one template, theirs are compared whatever their names.
                name = f"{task}'s template" if len(own) == 1 else f"{task}'s template {source.name}"
                texts[name] = whole_text(source)
            for split, file in manifest.data.get(task, {}).items():
                texts[f"{task}'s {split} file"] = (
                    f"{counted(file.n, 'item')}, sha256 {file.sha256[:8]}"
                )
    return texts
