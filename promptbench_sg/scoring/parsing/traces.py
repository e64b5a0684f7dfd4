"""Separate what the model said from its private reasoning and its special tokens."""

import re

_NAMES = (
    "think|thinking|thoughts?|reason|reasoning|analysis|reflection|scratch_?pad|rationale"
    "|explanation|justification|inner_monologue|seed:think"
)
_TRACE_TAG = re.compile(
    rf"[<\[◁](?P<closing>/)?(?:{_NAMES})(?: \w{{1,20}}=[^<>\n]{{0,60}})?[>\]▷]"
    r"|<\|begin_of_thought\|>|<\|START_THINKING\|>|<\|channel\|>analysis"
    r"|(?P<final><\|end_of_thought\|>|<\|END_THINKING\|>|<\|channel\|>final|assistantfinal)",
    re.IGNORECASE,
)
_END_OF_TURN = re.compile(
    r"<[|｜](?:im_end|endoftext|eot_id|end_of_text|end|return|eos|end▁of▁sentence|user)[|｜]>"
    r"|</s>|<eos>|<end_of_turn>|\[INST\]"
)
_SPECIAL_TOKEN = re.compile(
    r"(?:<\|im_start\|>|<\|start\|>|<\|start_header_id\|>|<start_of_turn>)(?:assistant|model)"
    r"|<[|｜][^<>\s]{1,40}[|｜]>|<(?:s|bos|pad|unk|extra_id_\d{1,3})>|\[/INST\]"
)


def spoken(reply: str) -> str:
    """Return the model's first turn without its reasoning traces."""
    for turn in _END_OF_TURN.split(_without_traces(reply)):
        if (text := _SPECIAL_TOKEN.sub("", turn)).strip():
            return text
    return ""


def _without_traces(reply: str) -> str:
    kept: list[str] = []
    thinking, position = False, 0
    for tag in _TRACE_TAG.finditer(reply):
        opens = not (tag["closing"] or tag["final"])
        if opens and not thinking:
            kept.append(reply[position : tag.start()])
        elif not thinking:
            kept.clear()  # the chat template opened this trace, so it is all that came before
        thinking, position = opens, tag.end()
    if not thinking:
        kept.append(reply[position:])
    return "\n".join(kept)
