"""Rows that hold a chat, whose last turn is the gold and whose earlier ones are the question."""

from dataclasses import replace
from typing import Any

from promptbench_sg.tasks.own.table import Row, Table, field_name, structured, typed_cell

SYSTEM, CONVERSATION = "system", "conversation"
USUAL_NAMES = ("messages", "conversations")
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}


def chat_column(table: Table, label: str) -> str:
    """The column of chats that `label` names, or that stands where there is no label column."""
    name, _, inside = label.partition(".")
    if inside not in ("", "content", "value") or (not label and "label" in table.fields):
        return ""
    names = [field_name(name)] if label else USUAL_NAMES
    return next((x for x in names if x in table.fields and _is_chat(table.rows[0], x)), "")


def with_chat_opened(table: Table, column: str, label_field: str) -> Table:
    """The column becomes the label, the field `conversation`, and `system` if any row has one."""
    others = [field for field in table.fields if field != column]
    if CONVERSATION in others:
        raise table.rows[0].error(f"a chat fills the field {CONVERSATION!r}. Rename that column.")
    rows = []
    for row in table.rows:
        turns = _turns(row, column)
        gold = turns.pop()[1] if turns[-1][0] == "assistant" else ""
        told = [row.text(SYSTEM), *(text for role, text in turns if role == SYSTEM)]
        asked = [(role, text) for role, text in turns if role != SYSTEM]
        if not asked:
            raise row.error("the chat has no turn of the user's before the answer. Add one.")
        transcript = [*(f"{role.capitalize()}: {text}" for role, text in asked), "Assistant:"]
        cells = {field: row.cells[field] for field in others} | {
            SYSTEM: "\n\n".join(filter(None, told)),
            CONVERSATION: asked[0][1] if len(asked) == 1 else "\n".join(transcript),
            label_field: gold,
        }
        rows.append(replace(row, cells=cells))
    system = [SYSTEM] if any(row.cells[SYSTEM] for row in rows) else []
    fields = tuple(dict.fromkeys([*others, *system, CONVERSATION, label_field]))
    return replace(table, fields=fields, rows=rows, is_chat=True)


def _is_chat(row: Row, column: str) -> bool:
    turns = structured(row, column)
    return isinstance(turns, list) and bool(turns) and all(map(_is_turn, turns))


def _is_turn(turn: Any) -> bool:
    """Whether it is a chat's turn, in OpenAI's layout or in ShareGPT's."""
    return isinstance(turn, dict) and ("role" in turn or {"from", "value"} <= turn.keys())


def _turns(row: Row, column: str) -> list[tuple[str, str]]:
    """The role and the text of each."""
    if not _is_chat(row, column):
        raise row.error(f'{column!r} must hold turns, like [{{"role": "user", "content": "Hi"}}].')
    turns: Any = structured(row, column)
    roles = [str(turn.get("role") or turn.get("from")).strip().lower() for turn in turns]
    texts = [_text(turn.get("content", turn.get("value")), row) for turn in turns]
    return [(_ROLES.get(role, role), text) for role, text in zip(roles, texts, strict=True)]


def _text(content: Any, row: Row) -> str:
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    if not all(isinstance(text, str | int | float) for text in texts):
        raise row.error("a turn has no text, or holds something else, such as an image.")
    return "\n".join(typed_cell(text, f"{row.source} {row.number}") for text in texts)
