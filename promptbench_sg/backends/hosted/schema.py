"""`--constrain` on a hosted API: a JSON schema whose one field is the answer."""

import json
from collections.abc import Sequence
from typing import Any


def answer_schema(choices: Sequence[str] | None) -> dict[str, Any]:
    """The schema that allows just these choices, or with None any text."""
    allowed = {} if choices is None else {"enum": list(_spellings(choices))}
    return {
        "type": "object",
        "properties": {"answer": {"type": "string", **allowed}},
        "required": ["answer"],
        "additionalProperties": False,
    }


def answer_in(reply: str) -> str | None:
    """The answer in a reply's JSON. None if the reply does not follow the schema."""
    try:
        answer = json.loads(reply)["answer"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return answer if isinstance(answer, str) else None


def with_true_spelling(reply: str, choices: Sequence[str]) -> str:
    """Undoes what `answer_schema` did to the choice that the reply gives."""
    given = answer_in(reply) or ""
    choice = _spellings(choices).get(given, given)
    return reply if choice == given else json.dumps({"answer": choice}, ensure_ascii=False)


def _spellings(choices: Sequence[str]) -> dict[str, str]:
    """Each choice by its spelling as sent. A strict schema may hold nothing that JSON escapes."""
    plain = {ord('"'): "'", ord("\\"): "/"} | dict.fromkeys(range(32), " ")
    spellings: dict[str, str] = {}
    for choice in dict.fromkeys(choices):
        sent = choice.translate(plain)
        while sent in spellings or (sent != choice and sent in choices):
            sent += " "
        spellings[sent] = choice
    return spellings
