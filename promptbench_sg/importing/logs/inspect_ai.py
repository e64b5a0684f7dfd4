"""What a log of Inspect's says."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.importing.logs.inspect_format import File, Message, Sample, Score, read_file
from promptbench_sg.importing.logs.log import Log, LoggedItem, as_credit, prompt_of

TOOL = "Inspect"
_WORDS = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_FINISHES = {"max_tokens": "length", "model_length": "length", "content_filter": "refusal"}
_SETTINGS = ("temperature", "top_p", "max_tokens", "reasoning_effort", "reasoning_tokens", "effort")
_SHOT_ARGUMENTS = ("fewshot", "few_shot", "num_fewshot", "n_shot", "shots")
_NOT_A_SETTING = re.compile("key|token|secret|password|url|auth", re.IGNORECASE)


def read_log(path: Path, metric: str | None) -> Log:
    file, sha256 = read_file(path)
    spec = file.eval
    samples = sorted(file.samples or (), key=lambda x: (x.epoch, isinstance(x.id, str), x.id))
    if len({(each.epoch, str(each.id)) for each in samples}) < len(samples):
        raise InputError(f"{path} has two samples with one id.")
    scores = list(map(_scores, samples))
    names = [x for x in dict.fromkeys(x for each in scores for x in each) if _is_usable(x, scores)]
    names.sort(key=lambda name: metric not in (name, *name.split(".")))
    name = names[0] if names else ""
    items = [
        _item(x, own.get(name), name, spec.model) for x, own in zip(samples, scores, strict=True)
    ]
    figures = {each: _figures(file, each) for each in names}
    generation = spec.model_generate_config | file.plan.config
    arguments = {
        key: value
        for key, value in spec.task_args.items()
        if isinstance(value, str | int | float) and not _NOT_A_SETTING.search(key)
    }
    stated = [arguments.get(key) for key in _SHOT_ARGUMENTS]
    turns = len(items[0].prefix.shots) if items else 0
    answered = (each.output.model for each in samples if each.output.choices)
    return Log(
        path,
        sha256,
        TOOL,
        spec.packages.get("inspect_ai", ""),
        spec.task.rpartition("/")[2],
        dataset=f"{spec.dataset.name or ''} {spec.dataset.location or ''}",
        model=spec.model,
        items=items,
        size=spec.dataset.samples,
        split="logged",
        scoring="generate",
        form="chat",
        metrics={x: as_credit(own.get("accuracy", own.get("mean"))) for x, own in figures.items()},
        is_accuracy=not name.startswith("model_graded")
        and (name in ("choice", "match", "exact") or "mean" not in figures.get(name, {})),
        shots=next((each for each in stated if type(each) is int and each > 0), turns),
        states_shots=bool(turns) or any(type(each) is int for each in stated),
        settings=arguments | {key: generation[key] for key in _SETTINGS if key in generation},
        versions=tuple(filter(None, dict.fromkeys(answered))),
        dates=(spec.created, file.stats.completed_at or spec.created) if spec.created else None,
        finished=file.status == "success",
    )


def _scores(sample: Sample) -> dict[str, Score]:
    """A scorer that gives several values has each under SCORER.KEY."""
    found: dict[str, Score] = {}
    for name, score in (sample.scores or {}).items():
        if isinstance(score.value, dict):
            found |= {f"{name}.{key}": Score(x, score.answer) for key, x in score.value.items()}
        else:
            found[name] = score
    return {name: score for name, score in found.items() if not _is_unscored(score.value)}


def _is_unscored(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _credit(value: Any) -> float | None:
    if isinstance(value, str):
        is_number = re.fullmatch(r"[01](\.\d*)?", value)
        value = float(value) if is_number else _WORDS.get(value.lower())
    return as_credit(value)


def _is_usable(name: str, scores: list[dict[str, Score]]) -> bool:
    return all(_credit(each[name].value) is not None for each in scores if name in each)


def _figures(file: File, name: str) -> dict[str, float | None]:
    scorers = file.results.scores if file.results else []
    own = next((x for x in scorers if name in (x.name, f"{x.scorer}.{x.name}")), None)
    return {key: figure.value for key, figure in own.metrics.items()} if own else {}


def _text(content: str | Message, attachments: Mapping[str, str], kind: str = "text") -> str:
    """A long text stands apart, as an attachment."""
    if isinstance(content, str):
        return attachments.get(content.removeprefix("attachment://"), content)
    if isinstance(content.content, str):
        return _text(content.content, attachments) if kind == "text" else ""
    parts = (x for x in content.content if x.type == kind and not x.redacted)
    return "\n".join(_text(part.text or part.reasoning, attachments) for part in parts)


def _item(sample: Sample, score: Score | None, metric: str, model: str) -> LoggedItem:
    attached = sample.attachments
    given = [Message("user", sample.input)] if isinstance(sample.input, str) else sample.input
    messages = sample.messages or given
    replies = [n for n, x in enumerate(messages) if x.role == "assistant" and x.source != "input"]
    generated = [n for n in replies if messages[n].source == "generate"] or replies[-1:]
    sent = messages[: generated[0]] if generated else messages
    fields: dict[str, Any] = {"input": "\n\n".join(_text(each, attached) for each in given)}
    options = tuple(sample.choices or ())[: len(ascii_uppercase)]
    if options:
        fields["choices"] = list(options)
    targets = (sample.target,) if isinstance(sample.target, str) else tuple(sample.target)
    letters = list(ascii_uppercase[: len(options)])
    stored = _stored(sample, model, calls=len(generated))
    answer = score.answer if score and score.answer is not None else None
    if score and answer is None and not options and metric not in ("pattern", "answer"):
        answer = stored.get("reply")  # this scorer judges the whole reply
    answer = (answer or "").strip() or None
    tokens = sample.output.choices[0].logprobs if sample.output.choices else None
    return LoggedItem(
        str(sample.id),
        fields,
        targets,
        *prompt_of([(each.role, _text(each, attached)) for each in sent]),
        _credit(score.value) if score else None,
        hidden={k: v for k, v in (sample.metadata or {}).items() if k not in fields} or None,
        options=options,
        are_lettered=bool(options),
        right=tuple(n for n, x in enumerate(letters) if x in targets or options[n] in targets),
        chosen=letters.index(answer.upper()) if answer and answer.upper() in letters else None,
        answer=answer,
        steps=[
            (x.token, tuple((y.token, y.logprob) for y in x.top_logprobs or [x]))
            for x in (tokens.content if tokens else ())
        ],
        failed=score is None and (bool(metric) or not sample.output.choices),
        repeat=sample.epoch - 1,
        stored=stored,
    )


def _stored(sample: Sample, model: str, calls: int) -> dict[str, Any]:
    output = sample.output
    stored: dict[str, Any] = {"error": sample.error.message[:300] if sample.error else None}
    if not output.choices:
        return stored
    reply = output.choices[0]
    # The sample's totals would count a grader's calls too, so they serve only for an agent.
    usage = output.usage if calls <= 1 else sample.model_usage.get(model)
    stored |= {
        "reply": _text(reply.message, sample.attachments),
        "reasoning": _text(reply.message, sample.attachments, "reasoning") or None,
        "finish": _FINISHES.get(reply.stop_reason or "", "stop"),
        "seconds": output.time if calls <= 1 else sample.working_time,
    }
    if usage:
        cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        counts = usage.input_tokens + cached, usage.output_tokens, usage.reasoning_tokens or 0
        stored |= {"tokens": counts, "cost_usd": usage.total_cost}
    return stored
