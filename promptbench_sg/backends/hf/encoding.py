"""From a request to token ids that fit the model."""

from collections.abc import Mapping
from typing import Any

from jinja2 import TemplateError

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.tokens import (
    Encoded,
    Tokens,
    shots_to_try,
    split_choices,
    texts_to_encode,
    too_long,
)
from promptbench_sg.core.messages import Request


class Encoder:
    def __init__(
        self, tokenizer: Any, limit: int, seq2seq: bool, chat_options: Mapping[str, Any]
    ) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        self._seq2seq = seq2seq
        self._chat_options = chat_options
        # A causal model gets the tokenizer's BOS, but no EOS before the answer.
        bare, marked = self._encode(["a"], False)[0], self._encode(["a"], True)[0]
        self._opening = marked[: marked.index(bare[0])] if bare[0] in marked else []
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
        return self._encode(request.continuations(), False)

    def _encode_request(self, request: Request) -> Encoded:
        shots, chat = len(request.prefix.shots), request.prefix.form == "chat"
        prompt = self._chat(request) if chat else request.text()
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

    def _chat(self, request: Request) -> str:
        if not self.tokenizer.chat_template:
            raise Fault("setup", "The model has no chat template. Use --form text")
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    request.messages(),
                    tokenize=False,
                    add_generation_prompt=True,
                    **self._chat_options,
                )
            )
        except TemplateError as error:
            raise Fault("setup", f"Its chat template refuses the prompt: {error}") from None

    def _encode(self, texts: list[str], special: bool) -> list[Tokens]:
        encoded = self.tokenizer(texts, add_special_tokens=special, return_attention_mask=False)
        return list(encoded["input_ids"])
