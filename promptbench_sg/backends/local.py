"""What `hf:` and `vllm:` have in common: how a prompt starts, and whether the model thinks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from promptbench_sg.backends.base import Backend, ModelFacts
from promptbench_sg.backends.chat_templates import SWITCHES
from promptbench_sg.backends.hosted.caveats import with_caveat
from promptbench_sg.backends.hosted.room import MORE_ROOM, more_room_than
from promptbench_sg.backends.thinking import opens_a_thought, thought_in
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.messages import Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

_THINKING_TOKENS = {"low": 8192, "medium": 8192, "high": 16_384, "xhigh": 32_768, "max": 32_768}
_EFFORTS = ("none", *_THINKING_TOKENS)
_NO_START = "none"


class LocalBackend(Backend):
    """A key gains a part only where the part changes the prompt, so other models keep theirs."""

    accepts = Backend.accepts | {"effort", "bos"}
    default_scoring: ClassVar[Scoring] = "logit"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if spec.effort and spec.effort not in _EFFORTS:
            raise unknown("effort", spec.effort, _EFFORTS, spec.title)
        if spec.bos and not re.fullmatch(rf"{_NO_START}|<.+>|\[.+\]", spec.bos):
            raise InputError(f"{spec.title}: bos takes a token, such as <bos>, or {_NO_START}.")
        self._own_options = spec.params.get("chat_template_kwargs") or {}
        if not isinstance(self._own_options, Mapping):
            raise InputError(f'{spec.title}: chat_template_kwargs is JSON, as in {{"a": true}}.')
        self._own_switches = {
            name: value
            for name, value in self._own_options.items()
            if name in (*SWITCHES, "reasoning_effort")
        }
        if spec.effort and self._own_switches:
            name = min(self._own_switches)
            raise InputError(f"{spec.title}: give effort or the template's {name}, not both.")
        self.thinks = spec.effort in _THINKING_TOKENS
        if self.thinks:
            self.default_scoring = "generate"  # type: ignore[misc]

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        if scoring == "logit" and self.thinks:
            raise InputError(
                f"{self.spec.title}: logit scoring leaves no room to think. Use --scoring "
                "generate, or effort=none."
            )

    def token_limit(self, request: Request) -> int:
        usual = self._usual_limit(request)
        return more_room_than(usual) if request.more_room else usual

    def _usual_limit(self, request: Request) -> int:
        thinking = _THINKING_TOKENS.get(self.spec.effort or "", 0)
        return self.spec.max_tokens or super().token_limit(request) + thinking

    def lacked_room(self, request: Request, response: Response) -> bool:
        text, used = response.text or "", response.output_tokens
        if self.spec.max_tokens or MORE_ROOM in response.caveats:
            return False
        if used < self._usual_limit(request):  # it was the context that cut it
            return False
        was_told_to = self.thinks or (self._own_switch_is_on and request.prefix.form == "chat")
        answer = text[len(thought_in(text) or text) :]
        # A token is about four bytes, so this is an answer of under a quarter of the reply.
        return (was_told_to or opens_a_thought(text)) and len(answer) < used

    def with_its_room(self, request: Request, response: Response) -> Response:
        """A reply that had more room says so, and is not asked for a third time."""
        return with_caveat(response, MORE_ROOM) if request.more_room else response

    def room_to_keep(self, request: Request, context: int) -> int:
        """Shots are dropped until this much is free. A thought may not push them all out."""
        limit = self._usual_limit(request)
        return min(limit, context // 2) if self.thinks and not self.spec.max_tokens else limit

    def parameters(self, request: Request) -> Mapping[str, Any]:
        # A dry run may not know the model yet, and then plans the text form.
        if self.thinks and request.prefix.form == "text" and self.facts.chat_template is not None:
            raise InputError(
                f"{self.spec.title}: effort works through a chat template, so it needs a model "
                "that has one, and --form chat."
            )
        parameters = dict(super().parameters(replace(request, more_room=False)))
        if request.prefix.form == "text" and not self.thinks:
            if self.start_token is not None:
                parameters["bos"] = self.start_token or _NO_START
        elif self.thinks or self._switches_off or self.prompt_ending:
            parameters["effort"] = self.spec.effort or "none"
        elif request.scoring == "logit" and self._own_switch_is_on:
            raise InputError(
                f"{self.spec.title} has thinking turned on in chat_template_kwargs, so its choices "
                "would be scored where a thought should begin. Use --scoring generate, or leave "
                "that out."
            )
        return parameters

    def check_examined(self, found: ModelFacts) -> None:
        """Refuse facts that differ from those assumed when the keys were made."""
        if replace(found, examined=False) != self.facts:
            raise InputError(
                f"{self.spec.title} could not be examined when this run was planned, and it needs "
                "other prompts or settings than were assumed. Run the same command again."
            )

    @property
    def start_token(self) -> str | None:
        """What goes before the text form. None leaves that to the tokenizer."""
        if self.spec.bos:
            return "" if self.spec.bos == _NO_START else self.spec.bos
        return self.facts.missing_start or None

    @property
    def chat_options(self) -> dict[str, Any]:
        """The variables for the chat template."""
        ours: dict[str, Any] = {}
        if self.thinks:
            ours = {**dict.fromkeys(SWITCHES, True), "reasoning_effort": self.spec.effort}
        elif self._switches_off:
            ours = dict.fromkeys(SWITCHES, False)
        return {**ours, **self._own_options}

    @property
    def prompt_ending(self) -> str:
        """What goes after the chat form, to close a thought that the template leaves open."""
        return "" if self.thinks or self._own_switch_is_on else self.facts.thought_closing

    @property
    def _switches_off(self) -> bool:
        return self.facts.thinks_by_default and not (self.thinks or self._own_switches)

    @property
    def _own_switch_is_on(self) -> bool:
        return any(value and value != "none" for value in self._own_switches.values())

    def warnings_about(self, responses: Iterable[Response]) -> Iterator[str]:
        responses = list(responses)
        if shares := [each.unknown_share for each in responses if each.unknown_share]:
            mean = sum(shares) / len(shares)
            yield (
                f"{self.spec.title} cannot read some of the text in {len(shares):,} of "
                f"{len(responses):,} prompts: {mean:.1%} of their tokens are unknown to "
                "its tokenizer, and one such token can stand for a whole sentence."
            )
        ranked = [each.logprobs for each in responses if each.logprobs and each.logprobs[1:]]
        if ranked and all(len(set(scores)) == 1 for scores in ranked):
            yield (
                f"{self.spec.title} gives all choices the very same score, so its answers mean "
                "nothing. Its tokenizer may not know their characters."
            )
