"""Targets whose options vary by item."""

import re
from collections.abc import Callable, Sequence
from string import ascii_lowercase, ascii_uppercase

from promptbench_sg.core.open_answers import NO_LABELS
from promptbench_sg.core.option_order import is_about_the_others
from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.lists import entries
from promptbench_sg.tasks.own.gold.options import Options, read_options, without_letters
from promptbench_sg.tasks.own.gold.target import MISSING_ADVICE, RowAnswer, Target, class_key
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, field_name, listing, quote, structured, toml_list

_LETTERS = {letter: position for position, letter in enumerate(ascii_lowercase)}
_ONE = "Answer with the letter of the correct option."
_SEVERAL = "Answer with the letter of every correct option, separated by commas."
_COUNTS_OPTIONS = "If it counts the options, set `first_index` to 0 or 1."
_ROWS_SAMPLED = 200


def one_option(column: LabelColumn, settings: Settings) -> Target:
    is_list = isinstance(settings.choices, str)
    return (_option_lists if is_list else _option_columns)(column, settings)


def several_options(column: LabelColumn, settings: Settings) -> Target:
    """Any number of an item's options may be right. The labels are their letters."""
    options_of = _option_reader(settings)

    def read(row: Row) -> RowAnswer:
        shown, written = options_of(row)
        filled = [place for place, text in enumerate(shown.texts) if text]
        if shown.scores is not None:
            filled.sort(key=lambda place: neutral_order(shown.texts[place]))
        options = by_letter([shown.texts[place] for place in filled], row)
        if (places := _right_places(row, shown, written, settings)) is None:
            return RowAnswer(None, options)
        return RowAnswer(
            tuple(x for x, at in zip(options, filled, strict=True) if at in places), options
        )

    return lettered_target(read, column, settings, _beside_scores(column, settings))


def lettered_target(
    read: Callable[[Row], RowAnswer],
    column: LabelColumn,
    settings: Settings,
    hidden: tuple[str, ...],
) -> Target:
    """The target for items whose options are labelled A, B and so on."""
    answers = list(map(read, column.rows))
    labels = tuple(ascii_uppercase[: max(len(each.options or ()) for each in answers)])
    if settings.answer != "labels":
        return Target(read, _ONE, labels, hidden=hidden)
    if_none = f" If none is, answer: {NO_LABELS}." if any(x.gold == () for x in answers) else ""
    return Target(read, _SEVERAL + if_none, labels, kind="labels", hidden=hidden)


def by_letter(texts: Sequence[str], row: Row) -> dict[str, str]:
    if len(texts) > len(ascii_uppercase):
        raise row.error(f"an item can have up to 26 options here, and this has {len(texts)}.")
    return _at_least_two(dict(zip(ascii_uppercase, texts, strict=False)), row)


def neutral_order(text: str) -> tuple[bool, str]:
    """The key that sorts options by their texts, with "None of the above" last."""
    return is_about_the_others(text), text


def carry_letters(rows: Sequence[Row], settings: Settings) -> bool:
    """Whether the options have letters of their own. One row may have "A. Smith" by chance."""
    sample = [_written(row, settings).texts for row in rows[:_ROWS_SAMPLED]]
    return sum(without_letters(texts) is not None for texts in sample) * 2 > len(sample)


def _written(row: Row, settings: Settings) -> Options:
    if isinstance(settings.choices, str):
        return read_options(row, settings.choice_fields[0])
    return Options([row.text(field) for field in settings.choice_fields])


def _option_reader(settings: Settings) -> Callable[[Row], tuple[Options, list[str]]]:
    """A reader of a row's options: without any letters of their own, and as they are written."""

    def read(row: Row) -> tuple[Options, list[str]]:
        found = _written(row, settings)
        if settings.lettered and found.scores is None and (bare := without_letters(found.texts)):
            return Options(bare.texts, found.keys or bare.keys), found.texts
        return found, found.texts

    return read


def _option_columns(column: LabelColumn, settings: Settings) -> Target:
    """A column for each option, as in MMLU. The columns' names are the labels."""
    labels, options_of = settings.choice_columns, _option_reader(settings)

    def read(row: Row) -> RowAnswer:
        shown, written = options_of(row)
        options = _at_least_two({k: v for k, v in zip(labels, shown.texts, strict=True) if v}, row)
        position = _gold_position(row, shown, written, settings)
        return RowAnswer(None if position is None else labels[position], options)

    return Target(read, _ONE, labels)


def _option_lists(column: LabelColumn, settings: Settings) -> Target:
    """One column with all the options. Their texts are the labels, unless they have letters."""
    options_of = _option_reader(settings)

    def read(row: Row) -> RowAnswer:
        shown, written = options_of(row)
        if shown.scores is not None:
            return _best_scored(row, shown, shown.scores, settings)
        texts = [text for text in shown.texts if text]
        # Its letters stay as the file has them, even where two options are the same.
        keeps_letters = shown.keys and len(texts) <= len(ascii_uppercase)
        labels = ascii_uppercase if keeps_letters else texts
        options = _at_least_two(dict(zip(labels, texts, strict=False)), row)
        position = _gold_position(row, shown, written, settings)
        if position is None:
            return RowAnswer(None, options)
        right = tuple(label for label, text in options.items() if text == shown.texts[position])
        return RowAnswer(right[0] if len(right) == 1 else right, options)

    return Target(read, _ONE, hidden=_beside_scores(column, settings))


def _beside_scores(column: LabelColumn, settings: Settings) -> tuple[str, ...]:
    """The columns that may give away the best-scored option.

    Some BIG-bench tasks spell the answer out in `target`, or explain it in `comment`.
    """
    if not has_scores(column.rows, settings):
        return ()
    return field_name(settings.choice_columns[0]), "target", "comment"


def _best_scored(
    row: Row, found: Options, scores: dict[str, float], settings: Settings
) -> RowAnswer:
    # BIG-bench lists the best option first, so the file's order gives the gold away.
    options = _at_least_two({text: text for text in sorted(scores, key=neutral_order)}, row)
    position = _gold_position(row, found, found.texts, settings)
    if position is not None:
        return RowAnswer(found.texts[position], options)
    top = max(scores.values())
    best = tuple(text for text in options if scores[text] == top)
    if len(best) == len(options) and top <= 0:
        return RowAnswer(None, options)
    return RowAnswer(best[0] if len(best) == 1 else best, options)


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


def _right_places(
    row: Row, options: Options, written: list[str], settings: Settings
) -> set[int] | None:
    """The gold lists its options, or runs their letters together, or has a 0 or 1 for each."""
    field = settings.label_field
    golds = entries(row, field, "")
    if golds is None and options.scores is not None:
        return {at for at, text in enumerate(options.texts) if options.scores[text] > 0}
    if golds and structured(row, field) is None and golds[0] not in (*options.texts, *written):
        separator = settings.separator or next((x for x in "|;," if x in golds[0]), " ")
        golds = [*golds[0]] if re.fullmatch("[A-Z]+", golds[0]) else entries(row, field, separator)
    if golds is None:
        return None
    are_flags = len(golds) == len(written) and {*golds} <= {"0", "1", "true", "false"}
    if are_flags and (settings.first_index is None or len({*golds}) < len(golds)):
        return {at for at, flag in enumerate(golds) if flag in ("1", "true")}
    return {_position_of(gold, row, options, written, settings) for gold in golds}


def _gold_position(
    row: Row, options: Options, written: list[str], settings: Settings
) -> int | None:
    if isinstance(row.cells.get(settings.label_field), list):
        golds = {*(entries(row, settings.label_field, "") or ())} - {*options.texts, *options.keys}
        advice = _for_several(any(map(str.isdecimal, golds)), settings)
        raise row.error(f"the gold is a list. {advice}")
    gold = row.text(settings.label_field)
    return _position_of(gold, row, options, written, settings) if gold else None


def _position_of(
    gold: str, row: Row, options: Options, written: list[str], settings: Settings
) -> int:
    """The position of the option that the gold names.

    `written` are the options as the file has them, with any letters of their own.
    """
    texts = options.texts
    fields = [] if isinstance(settings.choices, str) else list(map(field_name, settings.choices))
    readings = _readings(gold, options, written, fields, settings)
    if not readings:
        fix = _how_to_name(gold, settings)
        raise row.error(
            f"the answer {quote(gold)} is not one of {listing(texts)}. {fix} {MISSING_ADVICE}"
        )
    agreed = sorted(set.intersection(*readings.values()))
    if len({texts[position] for position in agreed}) != 1:  # equal texts are one answer
        meanings = " or ".join(
            f"option {position + 1} (by its {way})"
            for way, positions in readings.items()
            for position in sorted(positions)[:5]
        )
        ways = '"letter", "text" or "column"' if fields else '"letter" or "text"'
        raise row.error(
            f"the answer {quote(gold)} could mean {meanings}. Correct the row, or set `label_is` "
            f"to {ways}."
        )
    if not texts[agreed[0]]:
        raise row.error(f"the answer {quote(gold)} names an empty option. Fill it in.")
    return agreed[0]


def _for_several(are_numbers: bool, settings: Settings) -> str:
    advice = "For several right options, pass --answer labels."
    return f"{advice} {_COUNTS_OPTIONS}" if are_numbers and settings.first_index is None else advice


def _how_to_name(gold: str, settings: Settings) -> str:
    if class_key(gold).isdecimal() and settings.first_index is None:
        return _COUNTS_OPTIONS
    if re.fullmatch(r"\[?\d+(?:[,;| ]+\d+)+\]?", gold) and settings.answer != "labels":
        return _for_several(True, settings)
    if re.fullmatch("[A-H](?:[,;| ]*[A-H])+", gold) and settings.answer != "labels":
        return _for_several(False, settings)
    columns = toml_list([settings.label or "label", *settings.choice_columns])
    return (
        "Give an option's letter or its text. If `choices` has only the wrong options, add the "
        f"right one: choices = {columns}."
    )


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
