"""Assembling prompts, so that whatever is equal is rendered once and held once."""

from collections.abc import Sequence
from itertools import zip_longest

from promptbench_sg.core.hashing import permutation
from promptbench_sg.core.messages import Form, Prefix
from promptbench_sg.core.task import Example
from promptbench_sg.prompting.template import Rendered, Template

CONTENT_FREE = "N/A"


def with_system(system: str | None, instruction: str) -> str:
    return "\n\n".join(filter(None, [system, instruction]))


class Prompter:
    """Serves every cell that uses one template, in one variant, on one task."""

    def __init__(self, template: Template) -> None:
        self.template = template
        self._rendered: dict[str, Rendered] = {}
        self._shots: dict[str, Rendered] = {}
        self._answers: dict[str, str] = {}
        self._prefixes: dict[object, Prefix] = {}

    def render(self, item: Example) -> Rendered:
        if item.id not in self._rendered:
            self._rendered[item.id] = self.template.render(item)
        return self._rendered[item.id]

    def prefix(
        self,
        rendered: Rendered,
        shots: Sequence[Example],
        form: Form,
        system: str | None = None,
        worked: Sequence[str | None] = (),
    ) -> Prefix:
        """All that comes before an item's question.

        `worked` has for each shot the text to show in place of its bare answer, if any.
        """
        separators = rendered.separator, rendered.shot_separator
        if fixed := rendered.fixed_shots:
            fixed = tuple(shot for shot in fixed if shot[0] != rendered.question.text)
        drawn = (*[shot.id for shot in shots], *worked) if shots else ()
        key = form, system, rendered.instruction, separators, fixed, len(shots), drawn
        if key not in self._prefixes:
            turns = (*fixed, *self.pairs(shots, worked))
            instruction = with_system(system, rendered.instruction)
            self._prefixes[key] = Prefix(form, instruction, turns, *separators)
        return self._prefixes[key]

    def pairs(
        self, shots: Sequence[Example], worked: Sequence[str | None] = ()
    ) -> tuple[tuple[str, str], ...]:
        """Each shot's body and answer, in the variant's order."""
        pairs = [self._shot(*each) for each in zip_longest(shots, worked)]
        if order := self.template.variant.order:
            pairs = [pairs[index] for index in permutation(len(pairs), "order", order)]
        return tuple(pairs)

    def prior(self, item: Example, prefix: Prefix, method: str) -> tuple[Prefix, str]:
        """The prompt that shows the model's leaning when it knows nothing of the item."""
        if method == "contextual":
            return prefix, self.template.render(item, blank=CONTENT_FREE).question.text
        body = self.template.render(item, blank="").question.text
        last_line = body[body.rstrip().rfind("\n") + 1 :]
        key = prefix.form, prefix.separator
        if key not in self._prefixes:
            self._prefixes[key] = Prefix(prefix.form, separator=prefix.separator)
        return self._prefixes[key], last_line

    def render_shot(self, example: Example) -> Rendered:
        """Kept apart from the items, since another split may use the same ids."""
        if example.id not in self._shots:
            self._shots[example.id] = self.template.render(example)
        return self._shots[example.id]

    def bare_answer(self, example: Example) -> str:
        if example.id not in self._answers:
            self._answers[example.id] = self.template.answer(example, self.render_shot(example))
        return self._answers[example.id]

    def _shot(self, example: Example, worked: str | None) -> tuple[str, str]:
        return self.render_shot(example).question.text, worked or self.bare_answer(example)
