"""The requests that one cell of a finished run makes for new items."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import IN_MEMORY
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Prefix, Question
from promptbench_sg.core.task import Example
from promptbench_sg.export.recipe import (
    Shots,
    draws_for_each_item,
    example_of,
    had_room_to_reason,
    template_of,
)
from promptbench_sg.planning.material import Material, gather
from promptbench_sg.planning.parts import in_halves
from promptbench_sg.planning.units import (
    Ask,
    ask_for,
    choices_vary,
    sends_choices,
    with_own_choices,
)
from promptbench_sg.prompting.prompter import Prompter
from promptbench_sg.prompting.reasoning import room_to_reason
from promptbench_sg.prompting.template import Template
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.tasks.registry import BENCHMARKS

REPEAT_THE_RUN = (
    "Repeat the run with pbsg run RUN --offline, which costs nothing, and use that one."
)
_ITEMS_TRIED = 20

Draw = Callable[[Example, Question], Shots]


class Wording:
    """An item that the run had gets the very same request, so the cache answers it."""

    def __init__(self, manifest: Manifest, result: Result) -> None:
        self.cell = cell = result.cell
        source = template_of(manifest, result)
        known = BENCHMARKS.get(result.task.name) if result.task.suite else None
        self.task = known.task if known else result.task
        self.template = Template(source, self.task, Variant.named(cell.variant))
        self._experiment = manifest.options
        self._asked = {
            r.question.text: r.prefix.shots for r in result.records if r.question and r.prefix
        }
        self.samples = self._samples(result)
        """Some of the run's own items."""
        self._has_room_to_reason = had_room_to_reason(manifest, result)
        questions = (record.question for record in result.records if record.question)
        self._has_own_choices = (
            cell.scoring == "generate" and self._experiment.constrain and choices_vary(questions)
        )
        if draws_for_each_item(manifest, cell):
            self._draw = self._drawing_anew(manifest, result)
        else:
            drawn = (shots[-cell.shots :] if cell.shots else () for shots in self._asked.values())
            [(usual, _)] = Counter(drawn).most_common(1)
            self._draw = lambda example, question: usual

    def _samples(self, result: Result) -> list[Example]:
        samples = []
        for record in result.records[:_ITEMS_TRIED]:
            if record.fields is None:
                raise InputError(f"That run's folder lacks its items' fields. {REPEAT_THE_RUN}")
            fields = dict(record.fields)
            if layout := self.task.layout:
                given = {*layout.fields, *["options"] * bool(layout.choices)}
                fields = {name: value for name, value in fields.items() if name in given}
            samples.append(example := example_of(fields, self.task))
            if record.question and self.template.render(example).question != record.question:
                raise InputError(
                    f"The prompt of item {record.id} cannot be rebuilt from that run's folder. "
                    f"{REPEAT_THE_RUN}"
                )
        return samples

    def fields_used(self) -> set[str]:
        """The fields without which the prompt of some sample would change."""

        def prompt(example: Example) -> object:
            try:
                return self.template.render(example).changed(shot_answer=None)
            except InputError:
                return None

        used: set[str] = set()
        for example in self.samples:
            whole = prompt(example)
            for name in example.fields.keys() - used:
                others = {each: value for each, value in example.fields.items() if each != name}
                if prompt(replace(example, fields=others)) != whole:
                    used.add(name)
        return used

    def _drawing_anew(self, manifest: Manifest, result: Result) -> Draw:
        """What draws a new row's shots. It needs the training data, which a run's folder lacks."""
        if manifest.options.rationales:
            raise InputError(
                f"The setting {self.cell.id} draws other shots for each item, and new shots would "
                "lack their rationales. Take one without --sampler similar and --per-item-shots."
            )
        pick = _training(manifest, result).shot_picker(self.cell)
        prompter = Prompter(self.template)

        def draw(example: Example, question: Question) -> Shots:
            # By its content, so that a row gets the same shots wherever it stands in a file.
            shots = pick(Example(digest(question.text), example.fields))
            return prompter.pairs(shots)

        return draw

    def asks(self, examples: Iterable[Example], backend: Backend) -> list[Ask]:
        cell, prompter = self.cell, Prompter(self.template)
        assert cell.form
        with_choices = sends_choices(cell, backend, self._experiment)
        prefixes: dict[tuple[Prefix, Shots], Prefix] = {}
        asks = []
        for example in examples:
            rendered = self.template.render(example)
            question, bare = (
                rendered.question,
                prompter.prefix(rendered, (), cell.form, cell.system),
            )
            shots = self._asked.get(question.text) if cell.shots else bare.shots
            if shots is None:  # no row is shown its own answer
                drawn = self._draw(example, question)
                shots = (*bare.shots, *(shot for shot in drawn if shot[0] != question.text))
            if (prefix := prefixes.get((bare, shots))) is None:
                prefix = prefixes[bare, shots] = replace(bare, shots=shots)
            room = room_to_reason(rendered) if self._has_room_to_reason else rendered.max_tokens
            asks.append(ask_for(example, question, prefix, room, cell, prompter, with_choices))
        return list(map(with_own_choices, asks)) if self._has_own_choices else asks


def _training(manifest: Manifest, result: Result) -> Material:
    experiment, name = manifest.options, result.task.name
    materials: Sequence[Material] = [Material(result.task, experiment)]
    if not result.task.load:
        kept = (each for each in experiment.tasks if not str(each).startswith(IN_MEMORY))
        materials = gather(replace(experiment, tasks=tuple(kept)))
    need = f"The setting {result.cell.id} draws each item's shots from the training data of {name}"
    if not (material := next((each for each in materials if each.task.name == name), None)):
        raise InputError(f"{need}, which was in memory. Pass the Run that evaluate gave.")
    material = in_halves(material) if manifest.tuned else material
    recorded = manifest.data.get(name, {}).get("shots")
    if recorded and recorded.sha256 != material.train.sha256:
        raise InputError(f"{need}, which has changed since the run. Evaluate it again.")
    return material
