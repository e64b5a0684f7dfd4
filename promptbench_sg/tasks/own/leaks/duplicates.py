"""Items that occur twice, within a split or in the training data too."""

import re
from collections import defaultdict
from collections.abc import Sequence

from promptbench_sg.core.task import Example, content_key
from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import field_name

_ID_NAME = re.compile(r"(?:^|_)(?:u?u?id|guid|q?id\d?|idx|index|ind|unnamed_0)$")
_CODE = re.compile(r"(?=\S*\d)\S+(?: [\d:.+Z-]+)?")  # a serial number, an address or a time
_ROWS_SAMPLED = 500
_NOTABLE_SHARE = 0.05


def identifiers(
    examples: Sequence[Example], shown: Sequence[str], settings: Settings
) -> tuple[str, ...]:
    """The fields that tell rows apart and say nothing else. Duplicates may differ in them."""
    sample = examples[:_ROWS_SAMPLED]
    cells = {field: [str(each.fields[field]) for each in sample] for field in shown}
    serial = [
        field
        for field, values in cells.items()
        if (_ID_NAME.search(field) and not any(" " in value for value in values))
        or (len(set(values)) > 0.9 * len(values) and all(map(_CODE.fullmatch, values)))
    ]
    rest = [values for field, values in cells.items() if field not in serial]
    # In "What is the sum?", 17, 25, the numbers are the item.
    if len(set(zip(*rest, strict=True))) <= max(1, len(sample) // 20):
        serial = [field for field in serial if rest and _ID_NAME.search(field)]
    # A column of choices that is called `options` has become the field of that name.
    named = [field_name(name) for name in settings.named_columns]
    return (*serial, *(field for field in named if field != "options" or not settings.choices))


def duplicate_warnings(
    items: Sequence[Example], training: Sequence[Example], ignored: Sequence[str], name: str
) -> list[str]:
    own, trained = _by_content(items, ignored), {}
    if training is not items:
        trained = _by_content(training, ignored)
    repeated = sum(len(each) for each in own.values() if len(each) > 1)
    in_training = sum(len(each) for key, each in own.items() if key in trained)
    groups = (each + trained.get(key, []) for key, each in own.items())
    disagreeing = [each for each in groups if len(each) > 1 and len(_answers(each)) > 1]
    of_all, warnings = f"of {counted(len(items), 'item')}", []
    if in_training:
        warnings.append(
            f"{name}: {in_training:,} {of_all} also occur in the training data, apart from case "
            "and spacing. An item's duplicate is never its shot."
        )
    if repeated and (disagreeing or repeated >= _NOTABLE_SHARE * len(items)):
        warnings.append(
            f"{name}: {repeated:,} {of_all} have a duplicate among the others, apart from case "
            "and spacing. Each is scored, and an item's duplicate is never its shot."
        )
    if disagreeing:
        ids = ", ".join(each[0].id for each in disagreeing[:5])
        warnings.append(
            f"{name}: duplicates disagree on their label in {counted(len(disagreeing), 'case')}. "
            f"See the items with these ids: {ids}."
        )
    return warnings


def _by_content(examples: Sequence[Example], ignored: Sequence[str]) -> dict[object, list[Example]]:
    groups = defaultdict(list)
    for example in examples:
        groups[content_key(example, ignored)].append(example)
    return dict(groups)


def _answers(duplicates: Sequence[Example]) -> set[frozenset[str]]:
    """The duplicates' golds by their texts, since their options may be in another order."""
    answers = set()
    for each in duplicates:
        if each.gold is not None:
            options = each.fields.get("options")
            texts = options if isinstance(options, dict) else {}
            golds = each.gold if isinstance(each.gold, tuple) else [each.gold]
            answers.add(frozenset(str(texts.get(gold, gold)).casefold() for gold in golds))
    return answers
