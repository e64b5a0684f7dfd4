"""Separate what the model said from its private reasoning and its special tokens."""

import re

_THINKING = r"(?:seed:)?think(?:ing)?|thoughts?|scratch_?pad"
_SECTION = "reason(?:ing)?|analysis|reflection|rationale|explanation"
# Every pattern here starts with a bracket, which lets the search skip through a long trace.
_TRACE_TAG = re.compile(
    r"[<\[◁](?i:"
    rf"(?P<closing>/)?(?:{_THINKING}|(?P<section>{_SECTION}))(?: \w{{1,20}}=[^<>\n]{{0,60}})?[>\]▷]"
    r"|\|(?:begin_of_thought\|>|start_thinking\|>|channel\|>analysis|channel>thought)"
    r"|(?P<final>\|(?:end_of_thought\|>|end_thinking\|>|channel\|>final)|channel\|>))"
)
_ANSWER_HEADING = re.compile(
    r"[<\[](?:final[ _])?answer[>\]]|^\W*(?:final )?answer\W*:", re.I | re.M
)
_END_OF_TURN = re.compile(
    r"<(?:[|｜](?:im_end|eot_id|end[^<>]{0,16}|return|user)[|｜]|turn\||/s|eos|end_of_turn)>"
)
_SPECIAL_TOKEN = re.compile(
    r"<(?:[^<>\s]{0,4}start[^<>\s]{0,12}>(?:assistant|model)"
    r"|[|｜][^<>\s]{1,40}[|｜]>|(?:s|bos|pad|extra_id_\d{1,3})>)"
)


def spoken(reply: str) -> str:
    """Return the model's first turn without its reasoning traces."""
    # Special tokens that lost their brackets in decoding, or never had them
    reply = reply.replace("assistantfinal", "</think>").replace("[INST]", "</s>")
    for turn in _END_OF_TURN.split(_without_traces(reply.replace("[/INST]", ""))):
        if (text := _SPECIAL_TOKEN.sub("", turn)).strip():
            return text
    return ""


def _without_traces(reply: str) -> str:
    kept: list[str] = []
    thinking, in_section, position = False, False, 0
    for tag in _TRACE_TAG.finditer(reply):
        opens = not (tag["closing"] or tag["final"])
        if opens and not thinking:
            kept.append(reply[position : tag.start()])
        elif opens and in_section:
            kept.append(_answer_section(reply[position : tag.start()]))
        elif not thinking:
            kept.clear()  # the chat template opened this trace, so it is all that came before
        in_section = bool(tag["section"]) and (in_section or not thinking)
        thinking, position = opens, tag.end()
    if not thinking:
        kept.append(reply[position:])
    elif in_section:
        kept.append(_answer_section(reply[position:]))
    return "\n".join(kept)


def _answer_section(text: str) -> str:
    """A tag such as "[Reasoning]" may be a heading, which only the next heading closes."""
    heading = _ANSWER_HEADING.search(text)
    return text[heading.start() :] if heading else ""
