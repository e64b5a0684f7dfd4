"""Targets whose options vary by item."""

from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase

from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.options import Options, read_options, without_letters
from promptbench_sg.tasks.own.gold.target import MISSING_ADVICE, RowAnswer, Target, class_key
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, field_name, listing, quote

_LETTERS = {letter: position for position, letter in enumerate(ascii_lowercase)}
_INSTRUCTION = "Answer with the letter of the correct option."
_ROWS_SAMPLED = 200


def option_columns(column: LabelColumn, settings: Settings) -> Target:
    """A column for each option, as in MMLU. The columns' names are the labels."""
    labels = settings.choice_columns
    fields = [field_name(label) for label in labels]
    lettered = _carry_letters([[r.text(f) for f in fields] for r in column.rows[:_ROWS_SAMPLED]])

    def read(row: Row) -> RowAnswer:
        texts = [row.text(field) for field in fields]
        shown = (lettered and without_letters(texts)) or Options(texts)
        options = _at_least_two({k: v for k, v in zip(labels, shown.texts, strict=True) if v}, row)
        position = _gold_position(row, shown, texts, fields, settings)
        return RowAnswer(None if position is None else labels[position], options)

    return Target(read, _INSTRUCTION, labels)


def option_lists(column: LabelColumn, settings: Settings) -> Target:
    """One column with all the options. Their texts are the labels, unless they have letters."""
    field = field_name(settings.choice_columns[0])
    lettered = _carry_letters([read_options(r, field).texts for r in column.rows[:_ROWS_SAMPLED]])

    def read(row: Row) -> RowAnswer:
        found = shown = read_options(row, field)
        if found.scores is not None:
            return _best_scored(row, found, found.scores, settings)
        if lettered and (bare := without_letters(found.texts)):
            shown = Options(bare.texts, found.keys or bare.keys)
        texts = [text for text in shown.texts if text]
        # Its letters stay as the file has them, even where two options are the same.
        keeps_letters = shown.keys and len(texts) <= len(ascii_uppercase)
        labels = ascii_uppercase if keeps_letters else texts
        options = _at_least_two(dict(zip(labels, texts, strict=False)), row)
        position = _gold_position(row, shown, found.texts, (), settings)
        if position is None:
            return RowAnswer(None, options)
        right = tuple(label for label, text in options.items() if text == shown.texts[position])
        return RowAnswer(right[0] if len(right) == 1 else right, options)

    # Some BIG-bench tasks spell the answer out in `target`, or explain it in `comment`.
    hidden = (field, "target", "comment") if has_scores(column.rows, settings) else ()
    return Target(read, _INSTRUCTION, hidden=hidden)


def _best_scored(
    row: Row, found: Options, scores: dict[str, float], settings: Settings
) -> RowAnswer:
    # BIG-bench lists the best option first, so the file's order gives the gold away.
    options = _at_least_two({text: text for text in sorted(scores)}, row)
    position = _gold_position(row, found, found.texts, (), settings)
    if position is not None:
        return RowAnswer(found.texts[position], options)
    top = max(scores.values())
    best = tuple(text for text in options if scores[text] == top)
    if len(best) == len(options) and top <= 0:
        return RowAnswer(None, options)
    return RowAnswer(best[0] if len(best) == 1 else best, options)


def _carry_letters(rows: Sequence[Sequence[str]]) -> bool:
    """One row may have "A. Smith" and "B. Jones" by chance."""
    return sum(without_letters(texts) is not None for texts in rows) * 2 > len(rows)


def has_scores(rows: Sequence[Row], settings: Settings) -> bool:
    """Whether the options come with scores, so that no label column is needed."""
    if not isinstance(settings.choices, str):
        return False
    field = field_name(settings.choices)
    return any(read_options(row, field).scores is not None for row in rows)


def _at_least_two(options: dict[str, str], row: Row) -> dict[str, str]:
    if len(options) < 2:
        raise row.error("an item needs at least two options. Add them, or remove the row.")
    return options


def _gold_position(
    row: Row, options: Options, written: list[str], fields: Sequence[str], settings: Settings
) -> int | None:
    """`written` are the options as the file has them, with any letters of their own."""
    gold, texts = row.text(settings.label_field), options.texts
    if not gold:
        return None
    readings = _readings(gold, options, written, fields, settings)
    if not readings:
        is_number = class_key(gold).isdecimal() and settings.first_index is None
        fix = (
            "If it counts the options, set `first_index` to 0 or 1."
            if is_number
            else "Give an option's letter or its text."
        )
        raise row.error(
            f"the answer {quote(gold)} is not one of {listing(texts)}. {fix} {MISSING_ADVICE}"
        )
    agreed = sorted(set.intersection(*readings.values()))
    # In a list, equal texts are one label. In columns, they are two.
    if len({position if fields else texts[position] for position in agreed}) != 1:
        meanings = " or ".join(
            f"option {position + 1} (by its {way})"
            for way, positions in readings.items()
            for position in sorted(positions)[:5]
        )
        raise row.error(
            f"the answer {quote(gold)} could mean {meanings}. Correct the row, or set `label_is` "
            'to "letter", "text" or "column".'
        )
    if not texts[agreed[0]]:
        raise row.error(f"the answer {quote(gold)} names an empty option. Fill it in.")
    return agreed[0]


def _readings(
    gold: str, options: Options, written: list[str], fields: Sequence[str], settings: Settings
) -> dict[str, set[int]]:
    """Each way in which the gold names an option -> the positions that it names."""
    key, positions = class_key(gold), range(len(written))
    spellings = list(zip(options.texts, written, strict=True))
    if settings.first_index is not None and key.isdecimal():
        ways = {"number": {each for each in positions if key == str(each + settings.first_index)}}
    elif key.strip("().") in options.keys and settings.label_is in ("", "letter"):
        ways = {"letter": {options.keys.index(key.strip("()."))}}
    else:
        name = field_name(key)
        ways = {
            "column": {each for each, field in enumerate(fields) if field == name},
            "letter": {each for each in positions if each == _LETTERS.get(key.strip("()."))},
            "text": {each for each in positions if gold in spellings[each]}
            or {each for each in positions if key in map(class_key, spellings[each])},
        }
        if settings.label_is:
            ways = {settings.label_is: ways[settings.label_is]}
    return {way: found for way, found in ways.items() if found}
