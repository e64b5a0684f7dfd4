"""The marks around an open model's thought, in its prompt and in its reply."""

import re
from dataclasses import replace

from promptbench_sg.core.messages import Response

_CLOSINGS = {
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
}
# In gpt-oss's format, the model itself picks a channel after this, and picks the one for thought.
_BEFORE_A_CHANNEL, _ANSWER_CHANNEL = "<|start|>assistant", "<|channel|>final<|message|>"
_END_OF_THOUGHT = re.compile("|".join(map(re.escape, [*_CLOSINGS.values(), _ANSWER_CHANNEL])))


def open_thought(prompt: str) -> str:
    """The mark with which a prompt ends inside a thought, and the space after it."""
    mark = next((mark for mark in _CLOSINGS if prompt.rstrip().endswith(mark)), None)
    return prompt[prompt.rindex(mark) :] if mark else ""


def closing_for(prompt: str) -> str:
    """What makes an answer come next, where the model would otherwise think."""
    if prompt.endswith(_BEFORE_A_CHANNEL):
        return _ANSWER_CHANNEL
    opening = open_thought(prompt)
    if opening == "<think>\n":
        return "\n</think>\n\n"  # as these models write an empty thought
    return _CLOSINGS.get(opening.rstrip(), "")


def thought_in(text: str) -> str | None:
    """The start of a reply, up to where its answer would begin. None if no thought ends in it."""
    end = _END_OF_THOUGHT.search(text)
    if not end:
        return None
    thought = text[: end.end()]
    return thought + "\n\n" if thought.endswith("\n</think>") else thought


def opens_a_thought(text: str) -> bool:
    return text.lstrip().startswith(tuple(_CLOSINGS))


def finished_thought(reply: Response, opening: str) -> str | None:
    """What a constrained choice is to follow. None if the thought was cut short.

    `opening` is the mark with which the prompt ended, if it ended inside a thought.
    """
    text = reply.text or ""
    if thought := thought_in(text):
        return thought
    if reply.finish == "length":
        return None
    return text + closing_for(opening) if opening else ""


def with_thought(reply: Response, opening: str, thinking_tokens: int) -> Response:
    """The reply with its opening mark, without which a cut thought would be read as an answer."""
    cut_short = reply.finish == "length" and not thinking_tokens
    spent = reply.output_tokens if cut_short else min(thinking_tokens, reply.output_tokens)
    return replace(reply, text=opening + (reply.text or ""), reasoning_tokens=spent)


def with_choice(thought: Response, opening: str, choice: Response) -> Response:
    """One reply from two passes. The second one's prompt was the first one's and the thought."""
    thinking_tokens = choice.input_tokens - thought.input_tokens
    return replace(
        thought,
        text=f"{opening}{thought.text}{choice.text}",
        finish=choice.finish,
        output_tokens=thinking_tokens + choice.output_tokens,
        reasoning_tokens=thinking_tokens,
    )
