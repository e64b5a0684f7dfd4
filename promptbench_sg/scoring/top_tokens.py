"""Scoring choices from a hosted API's top tokens, which it reveals only along its own reply."""

import math
from collections.abc import Mapping, Sequence

from promptbench_sg.core.messages import Step

_DECORATION = " \t\r\n*_`\"'([#"


def _plain(text: str) -> str:
    return text.lstrip(_DECORATION).casefold()


def label_logprobs(
    steps: Sequence[Step], choices: Mapping[str, str]
) -> tuple[dict[str, float | None], bool]:
    """Label -> log-probability (None if never seen), and whether the best one is certain.

    Spellings of one choice ("Yes", " yes") add up. A token that could start several choices
    counts for none; if such tokens could overturn the ranking, it is not certain.
    """
    texts = {label: _plain(text).rstrip() for label, text in choices.items()}
    found: dict[str, list[float]] = {label: [] for label in choices}
    undecided = dict.fromkeys(choices, 0.0)
    written, so_far = "", 0.0
    for position, (sampled, top) in enumerate(steps):
        follow = None
        for token, logprob in top:
            text = _plain(written + token)
            begun = [label for label, choice in texts.items() if choice.startswith(text)]
            ends_reply = token == sampled and position + 1 == len(steps)
            if token == sampled and not ends_reply and any(texts[x] != text for x in begun):
                follow = logprob
                continue
            whole = [label for label, choice in texts.items() if _completes(text, choice)]
            if whole and (ends_reply or not begun):
                longest = max(len(texts[label]) for label in whole)
                begun = [label for label in whole if len(texts[label]) == longest]
            if text and len(begun) == 1:
                found[begun[0]].append(so_far + logprob)
            elif text:
                for label in begun:
                    undecided[label] += math.exp(min(so_far + logprob, 0))
        if follow is None:
            break
        written, so_far = written + sampled, so_far + follow
    logprobs = {label: _log_sum(values) if values else None for label, values in found.items()}
    mass = {label: 0.0 if lp is None else math.exp(min(lp, 0)) for label, lp in logprobs.items()}
    best = max(mass, key=mass.__getitem__)
    rivals = (mass[x] + undecided[x] for x in choices if x != best and undecided[x])
    return logprobs, all(rival < mass[best] for rival in rivals)


def _completes(text: str, choice: str) -> bool:
    return text.startswith(choice) and not text[len(choice) : len(choice) + 1].isalnum()


def _log_sum(values: Sequence[float]) -> float:
    largest = max(values)
    return largest + math.log(sum(math.exp(value - largest) for value in values))
