"""From a request to token ids that fit the model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from jinja2 import TemplateError

from promptbench_sg.backends.base import Fault, ModelFacts
from promptbench_sg.backends.chat_templates import examined, without_system_role
from promptbench_sg.backends.local import LocalBackend
from promptbench_sg.backends.tokens import (
    Encoded,
    Tokens,
    check_told_apart,
    common_length,
    not_one_token,
    shots_to_try,
    split_choices,
    texts_to_encode,
    too_long,
    with_unknown_share,
)
from promptbench_sg.core.messages import Request


def examine(facts: ModelFacts, tokenizer: Any) -> ModelFacts:
    question = [{"role": "user", "content": "?"}]
    try:
        return examined(facts, partial(_render, tokenizer, question), bool(_own_start(tokenizer)))
    except Fault:  # a run in the chat form will say what is wrong
        return replace(facts, examined=True)


class Encoder:
    def __init__(self, tokenizer: Any, limit: int, seq2seq: bool, backend: LocalBackend) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        self._seq2seq = seq2seq
        self._chat_options, self._ending = backend.chat_options, backend.prompt_ending
        self._unknown, self._unknowns_name = tokenizer.unk_token_id, tokenizer.unk_token
        if seq2seq and backend.spec.bos:
            raise Fault("setup", "bos does not apply to an encoder-decoder model")
        start = backend.start_token
        self._opening = _own_start(tokenizer) if start is None else self.tokens_of(start)
        if start and (len(self._opening) != 1 or start not in tokenizer.get_vocab()):
            raise not_one_token(start)
        bos = tokenizer.bos_token_id
        self._opener = tokenizer.eos_token_id if bos is None else bos

    def fit(self, request: Request, room: int) -> Encoded:
        """Drops shots until `room` more tokens fit. A choice's last token is never an input."""
        while True:
            encoded = self._encode_request(request)
            if self._seq2seq:
                needed = encoded.start
            else:
                needed = encoded.longest - 1 + (room if request.prefix.shots else min(room, 1))
            if needed <= self.limit:
                return encoded
            if not request.prefix.shots:
                raise too_long(needed, self.limit)
            request = request.with_shots(shots_to_try(request, needed - self.limit))

    def choice_tokens(self, request: Request) -> list[Tokens]:
        choices = self._encode(request.continuations(), False)
        check_told_apart(request.choices, choices, self._unknown)
        return choices

    def tokens_of(self, text: str) -> Tokens:
        return self._encode([text], False)[0]

    def with_shots_measured(self, encoded: Encoded, request: Request) -> Encoded:
        """The shots end where the prompt parts from those with other questions."""
        shared = encoded.start - 1
        for question in ("a", "1"):
            other = Request(request.prefix, question, "generate").with_shots(encoded.shots_used)
            tokens = self._encode_request(other).sequences[0]
            shared = min(shared, common_length(tokens, encoded.sequences[0]))
        return replace(encoded, shared=shared)

    def _encode_request(self, request: Request) -> Encoded:
        prompt = request.text()
        if request.prefix.form == "chat":
            prompt = _render(self.tokenizer, request.messages(), self._chat_options) + self._ending
        encoded = self._encode_prompt(prompt, request)
        if request.scoring == "logit":
            check_told_apart(request.choices, encoded.choices(), self._unknown)
        spelt_out = prompt.count(self._unknowns_name) if self._unknowns_name else 0
        # Some tokenizers have one token for both the start and the unknown.
        unknown = None if self._unknown == self._opener else self._unknown
        return with_unknown_share(encoded, unknown, spelt_out)

    def _encode_prompt(self, prompt: str, request: Request) -> Encoded:
        shots, chat = len(request.prefix.shots), request.prefix.form == "chat"
        continuations = request.continuations() if request.scoring == "logit" else []
        if self._seq2seq:
            context = self._encode([prompt.rstrip()], not chat)[0]
            ending = prompt[len(prompt.rstrip()) :]
            targets = self._encode([ending + each for each in continuations] or [""], False)
            if continuations and not all(targets):
                raise Fault("item", "The model's tokenizer drops one of the choices entirely")
            return Encoded([context + target for target in targets], len(context), shots)
        texts = texts_to_encode(prompt, continuations) if continuations else [prompt]
        encodings = [([] if chat else self._opening) + ids for ids in self._encode(texts, False)]
        if continuations:
            return split_choices(encodings, shots, self._opener)
        return Encoded(encodings, len(encodings[0]), shots)

    def _encode(self, texts: list[str], special: bool) -> list[Tokens]:
        encoded = self.tokenizer(texts, add_special_tokens=special, return_attention_mask=False)
        return list(encoded["input_ids"])


def _own_start(tokenizer: Any) -> Tokens:
    """A causal model gets the tokenizer's BOS, but no EOS before the answer."""
    bare, marked = (tokenizer("a", add_special_tokens=add)["input_ids"] for add in (False, True))
    return list(marked[: marked.index(bare[0])]) if bare[0] in marked else []


def _render(tokenizer: Any, messages: list[dict[str, str]], options: Mapping[str, Any]) -> str:
    if not tokenizer.chat_template:
        raise Fault("setup", "The model has no chat template. Use --form text")
    try:
        return str(
            tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **options
            )
        )
    except TemplateError as error:
        if messages[0]["role"] == "system":
            return _render(tokenizer, without_system_role(messages), options)
        raise Fault("setup", f"Its chat template refuses the prompt: {error}") from None
