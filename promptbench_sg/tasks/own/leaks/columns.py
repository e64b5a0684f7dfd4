"""Finding a column from which the gold can be copied."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import StatisticsError, correlation

from promptbench_sg.core.open_answers import Text
from promptbench_sg.core.task import Example, Leak, Task
from promptbench_sg.tasks.own.leaks.paired_items import PairedItems, Path, Votes, cell_of, paths_in
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import field_name, toml_list

_CUE = r" (?:answer|ans|label|correct|gold|boxed)(?: (?:is|was|be|option|choice|answer|the))*"
_PASSAGES = re.compile(r"passage|context|article|paragraph|document|story|support|evidence|premise")
_MAIN_TEXTS = {"text", "body", "content", "question", "input", "review", "sentence", "message"}
_EXPLANATIONS = re.compile(
    r"rationale|explanation|justification|long_answer|^(?:solution|reasoning|cot)$"
)


@dataclass(frozen=True)
class _Finding:
    how: str
    certain: bool


def find_leaks(
    task: Task, examples: Sequence[Example], shown: Sequence[str], settings: Settings
) -> tuple[Leak, ...]:
    items = PairedItems(task, [each for each in examples if each.gold is not None], settings)
    if not items.examples:
        return ()
    wanted = {*map(field_name, settings.show), *map(field_name, settings.choice_columns)}
    fields = [f for f in examples[0].fields if f != "options" or not settings.choices]
    paths = [
        p for f in fields if f not in wanted for p in paths_in(items.examples[0].fields[f], (f,))
    ]
    lengths = {path: items.prose_length(path) for path in paths}
    lengths |= {(f,): items.prose_length((f,)) for f in shown if f in wanted}
    leaks = []
    for path in paths:
        name = ".".join(path)
        others = [size for other, size in lengths.items() if other != path and other[0] in shown]
        if items.has_options:
            others.append(sum(map(len, items.examples[0].fields["options"].values())))
        found = _examine(items, path, lengths[path], others)
        if found and field_name(name) not in wanted:
            leaks.append(Leak(path, _sentence(task.name, name, found, any(others)), found.certain))
    return (*leaks, *_by_position(items))


def _sentence(task: str, name: str, found: _Finding, has_other_text: bool) -> str:
    verb = "gives" if found.certain else "may give"
    remedy = f"Keep it out of prompts with hide = {toml_list([name])} in a task file."
    if not has_other_text and not found.certain:
        remedy = f"Take the answer out of it, or set hide = {toml_list([name])} in a task file."
    return (
        f"{task}: the column {name!r} {verb} the answer away: {found.how}. {remedy} If the model "
        f"is meant to see it, set show = {toml_list([name])}."
    )


def _examine(
    items: PairedItems, path: Path, length: float, others: Sequence[float]
) -> _Finding | None:
    """`length` is that of this column's prose, and `others` that of each other shown column."""
    rival = max(others, default=0)
    copies = items.votes(path, _is)
    if copies.share >= 0.95 and len(copies.votes) >= 4 and others:
        return _Finding("it repeats the gold", copies.is_significant)
    is_passage = bool(_PASSAGES.search(path[-1].lower()))
    cues = items.votes(path, _after_cue)
    if (not rival and (length or not others)) or (
        is_passage and length
    ):  # it is what the model is there to read
        stated = cues.is_significant and cues.share >= 0.1
        return (
            _Finding(f"it states the gold in {cues.share:.0%} of rows", False) if stated else None
        )
    states = items.votes(path, lambda cell, gold: _after_cue(cell, gold) or _ends(cell, gold))
    if states.share >= 0.5 and states.is_significant and length > 0 and copies.share < 0.5:
        return _Finding(f"it states the gold, as in {items.sample(path, states)}", True)
    if (length < rival or not length) and (found := _by_value(items, path)):
        return replace(found, certain=found.certain and rival > 0)
    if copies.share >= 0.6 and copies.is_significant:
        return _Finding("it equals the gold in most rows", False)
    if (cues.share >= 0.1 and cues.is_significant) or (
        states.share == 1 and len(states.votes) >= 4
    ):
        return _Finding(f"it states the gold, as in {items.sample(path, states)}", False)
    explains = bool(_EXPLANATIONS.search(path[-1].lower())) and length > 0
    if explains or not isinstance(
        items.task.answer, Text
    ):  # a passage is meant to hold a free answer
        is_main_text = length >= rival and path[-1] in _MAIN_TEXTS
        mentions = items.votes(path, _mentions)
        if mentions.share >= 0.6 and mentions.is_significant and not is_main_text:
            return _Finding(f"it names the gold, as in {items.sample(path, mentions)}", explains)
    if explains:
        return _Finding("its name suggests that it explains the gold", False)
    return _by_number(items, path)


def _is(cell: str, answer: str) -> int:
    return len(cell) if cell == answer else 0


def _ends(cell: str, answer: str) -> int:
    return len(cell) if cell.endswith(answer) else 0


def _mentions(cell: str, answer: str) -> int:
    return cell.rfind(answer) + len(answer) if answer in cell else 0


def _after_cue(cell: str, answer: str) -> int:
    ends = [cue.end() for cue in re.finditer(_CUE, cell) if cell.startswith(answer, cue.end())]
    return ends[-1] + len(answer) if ends else 0


def _by_value(items: PairedItems, path: Path) -> _Finding | None:
    """The gold under other names: `label_text`, stars, or CoLA's asterisk."""
    golds: dict[str, Counter[object]] = defaultdict(Counter)
    for example in items.counted:
        golds[cell_of(example, path)][items.key(example)] += 1
    # Sentences that a few items share, as the two of a minimal pair do, are no names.
    are_names = sum(len(value.split()) for value in golds) <= 3 * len(golds)
    if len(golds) > len(items.counted) / (2 if are_names else 10):
        return None

    def vote(example: Example, partner: Example) -> int:
        others = golds[cell_of(example, path)] - Counter([items.key(example)])
        usual = others.most_common(1)[0][0] if others else None
        return int(usual == items.key(example)) - int(usual == items.key(partner))

    votes = Votes([vote(*pair) for pair in items.pairs])
    if votes.share < 0.85 or not votes.is_significant:
        return None
    is_recoding = len(golds) <= 2 * len(set(map(items.key, items.counted))) + 6
    if votes.share >= 0.95:
        return _Finding("each of its values goes with one gold", is_recoding)
    return _Finding("its values nearly always tell the gold", False)


def _by_number(items: PairedItems, path: Path) -> _Finding | None:
    """A score from which the gold was made, or the row number of a sorted file."""
    with suppress(ValueError, StatisticsError, OverflowError):
        values = [float(cell_of(example, path).replace(",", ".")) for example in items.counted]
        if len(values) < 20:
            return None
        if items.task.scale:
            strength = abs(correlation(values, [float(str(e.gold)) for e in items.counted]))
            how = f"its correlation with the gold is {strength:.2f}"
            return _Finding(how, strength > 0.995) if strength > 0.95 else None
        order = sorted(range(len(values)), key=values.__getitem__)
        keys = [items.key(items.counted[at]) for at in order]
        changes = sum(one != other for one, other in pairwise(keys))
        by_chance = len(keys) - sum(n * n for n in Counter(keys).values()) / len(keys)
        if len(set(values)) > len(values) / 2 and changes < 0.15 * by_chance and by_chance >= 9:
            return _Finding("in the order of its numbers, the golds are sorted", False)
    return None


def _by_position(items: PairedItems) -> list[Leak]:
    """Some files list the right option first, and expect their readers to shuffle."""
    places = set(map(items.key, items.examples)) if items.has_options else set()
    if len(places) != 1 or len(items.examples) < 10:
        return []
    sentence = (
        f"{items.task.name}: the right option is always at the same place, so a model that "
        "favours one letter can score 100. Shuffle the options in the file."
    )
    return [Leak((), sentence, certain=False)]
