"""`--rationales MODEL`: a model works through the shots before another procedure uses them.

The writer is asked each shot as a question, and is not told the gold. Its reply is kept only if it
reaches the gold. Otherwise the next example of the seeded draw takes the shot's place.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Prefix, Request, Response
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.task import Example
from promptbench_sg.planning.grid import Pairing, form_for, pairings
from promptbench_sg.planning.rationales import ShotKey, Written, reaches_gold, shot_key
from promptbench_sg.procedures.base import Account, Call, Procedure, Round, Rounds, Setup
from promptbench_sg.prompting.prompter import Prompter
from promptbench_sg.prompting.reasoning import (
    asks_for_reasoning,
    concluded,
    room_to_reason,
    split_conclusion,
)
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.scoring.parsing.traces import spoken

_TRIES = 5
"""Examples that are tried for one shot, before the last is shown with its bare answer."""
_LEAST_REASONING = len("The answer is .") + 1
# These words are part of the cache key, so a change to them makes users pay again.
_REASON_FIRST = (
    "Whatever is said above of the form of your reply, first reason briefly, step by step. "
    "Then end with a line of the form 'Answer: X'."
)


@dataclass(frozen=True)
class _Shot:
    written: Written
    prompter: Prompter
    example: Example

    @property
    def key(self) -> ShotKey:
        return shot_key(self.prompter, self.example)


class WithRationales:
    def __init__(self, setup: Setup, model: ModelSpec, then: Callable[[Setup], Procedure]) -> None:
        then(setup)  # its checks come before anything is spent
        self._setup, self._then = setup, then
        self._writer = setup.backend_for(model)
        self._pairings = [
            (pairing, written)
            for backend in setup.backends
            for material in setup.materials
            for pairing in pairings(material, backend)
            if isinstance(written := pairing.rationales, Written)
        ]
        self._main: Procedure | None = None
        self._keys: list[str] = []

    def rounds(self) -> Rounds:
        for attempt in range(1, _TRIES + 1):
            if not (shots := self._unasked()):
                break
            outcome = yield Round(calls=list(map(self._call, shots)))
            for shot, reply in zip(shots, outcome.replies, strict=True):
                if reply.response is None:
                    return  # other shots would make other prompts, which a rerun pays for again
                self._keys.append(reply.key)
                self._note(shot, reply.response, last=attempt == _TRIES)
        self._main = self._then(self._setup)
        yield from self._main.rounds()

    def worst_case(self) -> Sequence[Round]:
        """The rounds if each reply that the cache lacks missed the gold, until the last try."""
        rounds = []
        for attempt in range(1, _TRIES + 1):
            if not (shots := self._unasked()):
                break
            rounds.append(Round(calls=list(map(self._call, shots))))
            for shot, reply in zip(shots, self._setup.from_cache(rounds[-1]).replies, strict=True):
                if reply.response:
                    self._note(shot, reply.response, last=attempt == _TRIES)
                elif attempt < _TRIES:
                    shot.written.passed_over.add(shot.key)
        return [*rounds, *self._then(self._setup).worst_case()]

    def conclude(self, account: Account) -> Run:
        manifest = account.manifest.changed(rationale_keys=tuple(dict.fromkeys(self._keys)))
        if self._main:
            return self._main.conclude(replace(account, manifest=manifest))
        error = "Nothing was evaluated, because some rationales are still to be written."
        run = summarise([], manifest, account.usage, account.notes, [*account.errors, error])
        return run.amended(complete=False)

    def _unasked(self) -> list[_Shot]:
        drawn = {shot.key: shot for each in self._pairings for shot in _shots_of(*each)}
        return [shot for key, shot in drawn.items() if key not in shot.written.replies]

    def _call(self, shot: _Shot) -> Call:
        template, rendered = shot.prompter.template, shot.prompter.render_shot(shot.example)
        instruction, room = rendered.instruction, room_to_reason(rendered)
        if not asks_for_reasoning(template, rendered):
            instruction = f"{instruction}\n\n{_REASON_FIRST}".lstrip()
        form = form_for("auto", "generate", self._writer)
        prefix = Prefix(form, instruction, shot_separator=rendered.shot_separator)
        request = Request(prefix, rendered.question.text, "generate", max_tokens=room)
        return Call(self._writer, request, template.task.name)

    def _note(self, shot: _Shot, response: Response, last: bool) -> None:
        shot.written.replies[shot.key] = kept = _kept(shot, response)
        if kept is None and not last:
            shot.written.passed_over.add(shot.key)


def _shots_of(pairing: Pairing, written: Written) -> Iterator[_Shot]:
    try:
        examples = _drawn(pairing)
    except InputError:  # no examples are left to take the place of those passed over
        written.passed_over -= {
            shot_key(pairing.prompter, example) for example in pairing.material.train.examples
        }
        examples = _drawn(pairing)
    return (_Shot(written, pairing.prompter, example) for example in examples)


def _drawn(pairing: Pairing) -> list[Example]:
    pick, items = pairing.shot_picker(), pairing.material.items
    return list({shot.id: shot for item in items for shot in pick(item.example)}.values())


def _kept(shot: _Shot, response: Response) -> str | None:
    prompter, example, text = shot.prompter, shot.example, spoken(response.text or "").strip()
    if response.finish in ("length", "refusal") or not reaches_gold(text, example, prompter):
        return None
    gold = prompter.bare_answer(example)
    if len(text) - len(gold) < _LEAST_REASONING:
        return None
    # A rating counts if it is near the gold, and the shot then shows the gold itself.
    return concluded(split_conclusion(text)[0], gold) if prompter.template.task.scale else text
