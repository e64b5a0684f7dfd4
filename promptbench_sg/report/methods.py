"""A paper's paragraph of methods. It says only what the runs record, and no result."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.record import Record
from promptbench_sg.core.suites import SUITE_TITLES, TITLES
from promptbench_sg.core.text import counted, listed, printable_line
from promptbench_sg.report import citations
from promptbench_sg.report.citations import PAPERS, SOFTWARE, cite
from promptbench_sg.report.render.latex import escaped
from promptbench_sg.report.statistics_used import statistics_used
from promptbench_sg.report.table import percent
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summary import ScoreRow
from promptbench_sg.store.outputs import looks_like

_SPLITS = {"val": "validation", "test": "test", "train": "training"}
_METRICS = {
    "f1": "F1",
    "f1a": "F1 over all answers",
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "em": "exact match",
    "gender_parity": "gender parity",
    "mcc": "Matthews' correlation",
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's correlation",
}
_SAMPLERS = {
    "random": "drawn at random",
    "balanced": "drawn evenly from the classes",
    "first": "taken from the start of the data",
    "similar": "chosen for their likeness to the item",
}
_SCORINGS = {
    "logit": "the answer was the choice with the highest log-probability",
    "generate": "the answer was read from a generated reply",
}
_UNREAD = {
    "unparsed": "had no readable answer",
    "refused": "declined to answer",
    "truncated": "ended at the token limit with no answer",
}
_DECODING = ("temperature", "top_p")
_NOT_OF_THE_METHOD = ("device", "like", "params", "api")


def methods_text(runs: Sequence[Run], how: Comparing, suffix: str = "") -> str:
    """The paragraph and its BibTeX. It is in LaTeX for `.tex`, and is left out for `.bib`."""
    if not all(run.figures.results for run in runs):
        raise InputError("There are no results to report. Give the folder of a finished run.")
    paragraphs = [[text for part in _PARTS for text in part(run)] for run in runs]
    statistics = list(statistics_used(runs, how))
    paragraphs = [*paragraphs, statistics] if runs[1:] else [paragraphs[0] + statistics]
    texts = [" ".join(each) for each in paragraphs]
    bibtex = "\n\n".join(citations.entries()[key] for key in citations.cited_in(" ".join(texts)))
    if suffix == ".bib":
        return f"{bibtex}\n"
    if suffix == ".tex":
        written = (citations.written_out(text, escaped, citations.in_latex) for text in texts)
        return "\n\n".join([*written, f"\\iffalse\n{bibtex}\n\\fi\n"])
    plain = (citations.written_out(text, str, citations.in_words) for text in texts)
    return "\n\n".join([*plain, f"{bibtex}\n"])


def is_a_methods_file(path: Path) -> bool:
    """Whether we wrote all of it, so that it has no paragraph or entry of the user's."""
    entry = "|".join(map(re.escape, citations.entries().values()))
    paragraph = "(?:We evaluated|We scored|Intervals are) .*\n\n"
    whole = rf"(?:{paragraph})*+(?:\\iffalse\n)?(?:(?:{entry})\n\n?)++(?:\\fi\n)?\Z"
    return looks_like(whole.encode())(path)


def _names(names: Iterable[object], word: str = "and") -> str:
    return listed(list(dict.fromkeys(printable_line(str(name)) for name in names)), word)


def _title(run: Run, task: str) -> str:
    is_ours = any(result.task.suite for result in run.results if result.task.name == task)
    return TITLES[task] if is_ours and task in TITLES else printable_line(task)


def _asked(run: Run) -> list[Cell]:
    """The cells of our own models, as against imported ones."""
    cells = dict.fromkeys(row.cell for row in run.figures.results)
    return [
        cell for cell in cells if not run.manifest.predictions or run.manifest.model(cell.model)
    ]


def _models(run: Run) -> Iterator[str]:
    manifest = run.manifest
    ours = dict.fromkeys(cell.model for cell in _asked(run))
    others = dict.fromkeys(r.cell.model for r in run.figures.results if r.cell.model not in ours)
    software = " ".join(filter(None, [SOFTWARE, manifest.versions.get(SOFTWARE)]))
    software = printable_line(software) + cite([SOFTWARE])
    if ours:
        first, *rest = (_settings(run, title) for title in ours)
        shared = [x for x in first if all(x in each for each in rest)] if rest[1:] else []
        yield f"We evaluated {_in_series([_model(run, x, shared) for x in ours])} with {software}."
        if shared:
            yield f"All had {_names(shared)}."
    if others:
        requests = (
            x
            for title in others
            if title in manifest.models
            for x in manifest.models[title].requests
        )
        tools = [
            f"{x['tool']} {manifest.versions.get(x['tool'], '')}".strip()
            for x in requests
            if "tool" in x
        ]
        models = _in_series([_model(run, x) for x in others])
        made = f"were logged by {_names(tools)}" if tools else "were made elsewhere"
        yield f"We scored the predictions of {models} with {software}. They {made}."
    days = sorted({day[:10] for x in manifest.models.values() for day in x.bought or ()})
    if days:
        when = f"between {days[0]} and {days[-1]}" if days[1:] else f"on {days[0]}"
        yield f"The replies were obtained {printable_line(when)}."
    elif manifest.created and ours:
        yield f"The run was made on {printable_line(manifest.created[:10])}."


def _model(run: Run, title: str, said_of_all: Sequence[str] = ()) -> str:
    spec, used = run.manifest.model(title), run.manifest.models.get(title)
    details = [f"{spec.provider}:{spec.name}"] if spec and spec.name not in title else []
    details += [f"version {_names(used.versions)}"] if used and used.versions else []
    details += [each for each in _settings(run, title) if each not in said_of_all]
    return printable_line(f"{title} ({', '.join(details)})" if details else title)


def _settings(run: Run, title: str) -> list[str]:
    """Those of a model that decide its replies, such as "temperature 0"."""
    spec, used = run.manifest.model(title), run.manifest.models.get(title)
    sent = [each.get("parameters", {}) for each in used.requests] if used else []
    if spec:
        given = {k: v for k, v in spec.deciding_settings().items() if k not in _NOT_OF_THE_METHOD}
        sent = [{k: v for k, v in each.items() if k in _DECODING} for each in sent]
        sent = [given, {k: v for k, v in spec.params.items() if isinstance(v, int | float)}, *sent]
    settings = (
        f"{k} {v:g}" if isinstance(v, float) else f"{k} {v}" for x in sent for k, v in x.items()
    )
    return list(dict.fromkeys(settings))


def _data(run: Run) -> Iterator[str]:
    rows: dict[tuple[str, str], list[ScoreRow]] = defaultdict(list)
    for row in run.figures.results:
        rows[row.split, row.task].append(row)
    suites = {result.task.name: result.task.suite for result in run.results}
    groups: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for (split, task), own in rows.items():
        papers = cite(PAPERS[task]) if suites[task] and task in PAPERS else ""
        if not suites[task] and split in _SPLITS and (split != "val" or task in run.manifest.logs):
            papers = f" ({_SPLITS[split]} split)"
        groups[suites[task], split].append(f"{_size(run, own)} of {_title(run, task)}{papers}")
    for (suite, split), parts in groups.items():
        if suite in SUITE_TITLES:
            name = SUITE_TITLES[suite] + cite(PAPERS[suite])
            yield f"From the {_SPLITS.get(split)} split of {name}, we used {_in_series(parts)}."
        else:
            yield f"We used {_in_series(parts)}."
    if run.manifest.looks and not run.manifest.looks.was_single:
        yield "Items were added in rounds, in a seeded order, under a rule for stopping early."
    elif run.manifest.options.limit and any(row.partial for row in run.figures.results):
        yield f"Items were sampled at random, with seed {run.manifest.options.sample_seed}."


def _in_series(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if parts[1:] else parts[0]


def _size(run: Run, rows: Sequence[ScoreRow]) -> str:
    fewest, *_, most = sorted(row.n for row in [*rows, rows[0]])
    count = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    file = run.manifest.data.get(rows[0].task, {}).get(rows[0].split)
    if file and file.partial and rows[0].task in PAPERS:
        return f"{count} items of a partial or unofficial copy"
    if file and fewest < file.n and not file.partial:
        return f"{count} of the {file.n:,} items"
    is_whole = file and not any(row.partial and not row.counts["failed"] for row in rows)
    return f"all {count} items" if is_whole else f"{count} items"


def _by_model(cells: Sequence[Cell], words: Callable[[list[Cell]], str]) -> dict[str, str]:
    """What is said -> of whom, which is nobody if it holds for all."""
    models: dict[str, list[str]] = defaultdict(list)
    for model in dict.fromkeys(cell.model for cell in cells):
        models[words([cell for cell in cells if cell.model == model])].append(model)
    return {text: f" for {_names(own)}" if len(models) > 1 else "" for text, own in models.items()}


def _templates(cells: list[Cell]) -> str:
    names = list(dict.fromkeys(cell.template for cell in cells))
    forms = _names(sorted({f"{cell.form} form" for cell in cells}))
    return f"the template{'s' * (len(names) > 1)} {_names(names)} in {forms}"


def _prompts(run: Run) -> Iterator[str]:
    cells, options = [cell for cell in _asked(run) if not cell.vote], run.manifest.options
    imported = {row.cell for row in run.figures.results} - set(_asked(run))
    if shots := sorted({cell.shots for cell in imported if cell.shots}):
        yield f"The logged prompts had up to {counted(shots[-1], 'example')}."
    if not cells:
        return
    parts = [text + whom for text, whom in _by_model(cells, _templates).items()]
    yield f"We prompted with {', and with '.join(parts)}."
    if systems := dict.fromkeys(cell.system for cell in cells if cell.system):
        texts = _names((f'"{text}"' for text in systems), "or")
        some = "" if all(cell.system for cell in cells) else " in some settings"
        yield f"The system text{some} was {texts}."
    for setting in options.vary:
        kind, count = setting.split(":")
        noun = "rewritten format" if kind == "format" else "other order"
        what = "" if kind == "format" else " of its shots and lettered options"
        yield f"Each prompt was also run in {counted(int(count), noun)}{what}."
    # A model that was added to a log has the log's prompts, and so its shots.
    yield from _shots(run, [cell for cell in cells if not cell.template.startswith("logged")])
    if tuned := run.manifest.tuned:
        writer = (tuned.propose or {}).get("model")
        proposed = f", which included instructions written by {_names([writer])}" if writer else ""
        most = f"up to {tuned.holdout:,} " if tuned.holdout else ""
        yield (
            f"Each task's setting was chosen among several{proposed}, on {most}"
            "training items that were not scored."
        )


def _shots(run: Run, cells: Sequence[Cell]) -> Iterator[str]:
    options, with_shots = run.manifest.options, [cell for cell in cells if cell.shots]
    if not with_shots:
        yield from ["The prompts were zero-shot."] if cells else []
        return
    counts = sorted({cell.shots for cell in cells})
    how = _names((_SAMPLERS.get(cell.sampler, cell.sampler) for cell in with_shots), "or")
    seeds = sorted({cell.seed for cell in with_shots if cell.sampler in ("random", "balanced")})
    how += f" with seed{'s' * (len(seeds) > 1)} {_names(seeds)}" if seeds else ""
    if options.shot_ids:
        how = f"those with the ids {_names(options.shot_ids)}"
    is_per_item = options.per_item_shots or any(cell.sampler == "similar" for cell in with_shots)
    whose = "separately for each item" if is_per_item else "the same for all items"
    examples = f"{_names(counts, 'or')} labelled example{'s' * (counts != [1])}"
    yield f"The prompts had {examples}, {how}, {whose}."
    records = (record for result in run.results for record in result.records)
    if lost := sum(map(_lost_shots, records)):
        yield f"{counted(lost, 'prompt')} did not fit the model, and had fewer."
    if partial := [
        task for task, x in run.manifest.data.items() if "shots" in x and x["shots"].partial
    ]:
        tasks = _names(_title(run, task) for task in partial)
        yield f"For {tasks}, the examples came from a part of the training split."
    if isinstance(writer := options.rationales, ModelSpec):
        yield f"The examples showed reasoning that was written by {_names([writer.title])}."
    elif writer:
        yield "The examples showed reasoning that came with the data."


def _lost_shots(record: Record) -> bool:
    used = record.shots_used
    return bool(record.prefix and used is not None and used < len(record.prefix.shots))


def _scoring(run: Run) -> Iterator[str]:
    cells = [row.cell for row in run.figures.results if row.cell.scoring]
    stating = run.manifest.stating_probabilities()

    def method(own: list[Cell]) -> str:
        if own[0].model in stating:
            return "the answer was the choice with the highest stated probability"
        return _names((_SCORINGS[str(cell.scoring)] for cell in own), "or")

    for text, whom in _by_model(cells, method).items():
        sentence = f"{whom.strip()}, {text}" if whom else text
        yield f"{sentence[0].upper()}{sentence[1:]}."
    ranked = [cell for cell in cells if cell.scoring == "logit"]
    for axis in (AXES["normalization"], AXES["calibration"]):
        if levels := [axis.describe(level) for cell in ranked if (level := cell.level(axis))]:
            some = "" if len(levels) == len(ranked) else " in some settings"
            yield f"Log-probabilities were taken with {_names(levels, 'or')}{some}."
    if run.manifest.options.constrain:
        yield "Structured output restricted the replies to valid labels."
    rows = [row for row in run.figures.results if row.cell.scoring and not row.cell.vote]
    times = set(Counter((x.cell.without([AXES["repeat"]]), x.task) for x in rows).values())
    if max(times, default=1) > 1:
        yield f"Each prompt was asked {'up to ' * (len(times) > 1)}{max(times)} times."
    if votes := [cell.vote for cell in cells if cell.vote]:
        yield f"We also took the majority vote over {_names(f'{axis}s' for axis in votes)}."
    reading = run.manifest.reading
    if reading.has_own_parser:
        own = f"the pattern {reading.regex}" if reading.regex else f"our function {reading.parser}"
        yield f"Replies were read by {printable_line(own)}."
    elif (
        run.manifest.logs
        and not run.manifest.rescored
        and any(x.scoring == "generate" for x in cells)
    ):
        yield "The logged replies keep their tool's reading."
    if readers := [step.extract.get("model") for step in run.manifest.rescored if step.extract]:
        count = sum(row.counts.get("extracted", 0) for row in run.figures.results)
        answers = counted(count, "answer")
        yield f"{_names(readers)} extracted {answers} that could not be read otherwise."


def _unread(run: Run) -> Iterator[str]:
    # Without shots, another seed gives the very same replies.
    distinct = {(row.cell.effective(), row.task): row for row in run.figures.results}
    rows = [row for row in distinct.values() if not row.cell.vote]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row.cell.model].update({**row.counts, "answered": row.n - row.counts["failed"]})
    replying = {row.cell.model for row in rows if row.cell.scoring}
    found = [x for model, own in counts.items() for x in _unread_of(model, own, model in replying)]
    yield from found
    if found:
        yield "Such items were scored as wrong."
    elif any(row.cell.scoring == "generate" for row in rows):
        yield "Every reply gave an answer."
    if failed := sum(row.counts["failed"] for row in rows):
        yield f"The scores leave out {counted(failed, 'request')} that got no reply."


def _unread_of(model: str, counts: Mapping[str, int], has_replies: bool) -> Iterator[str]:
    def some(kind: str, total: int) -> str:
        return f"{counts[kind]:,} ({percent(counts[kind], total)})"

    name, asked = printable_line(model), counts["answered"]
    if counts["too_long"]:
        yield f"Of the {asked:,} prompts for {name}, {some('too_long', asked)} did not fit it."
    total, noun = asked - counts["too_long"], "replies" if has_replies else "predictions"
    if parts := [f"{some(kind, total)} {text}" for kind, text in _UNREAD.items() if counts[kind]]:
        yield f"Of the {total:,} {noun} of {name}, {listed(parts)}."


def _metrics(run: Run) -> Iterator[str]:
    tasks: dict[str, list[str]] = defaultdict(list)
    for task in dict.fromkeys(result.task for result in run.results):
        words = listed([_METRICS.get(name, name) for name in task.metrics])
        words = f"the mean of {words}" if task.metrics[1:] else words
        if (logged := run.manifest.logs.get(task.name)) and logged.metric:
            words = printable_line(f"what {logged.tool} calls {logged.metric}")
        tasks[words].append(_title(run, task.name))
    parts = [f"{words} for {_names(names)}" for words, names in tasks.items()]
    yield f"The score is {'; '.join(parts) if parts[1:] else next(iter(tasks))}."
    if run.figures.suites or run.figures.tuned_suites:
        yield "A suite's score is the mean over its tasks."


def _changed_items(run: Run) -> Iterator[str]:
    rows, writer = run.figures.perturbed, run.manifest.options.rewording_model
    twins = [key for row in rows if row.cell.input == "twins" for key in citations.TWINS[row.task]]
    known = {
        "typos": "with a seeded typo in one word of eight",
        "twins": f"in the form of published twins{cite(dict.fromkeys(twins))}",
        "paraphrase": f"as reworded by {printable_line(writer.title) if writer else 'a model'}",
    }
    items = len({(x.task.name, record.id) for x in run.results for record in x.records})
    for name in dict.fromkeys(row.cell.input or "" for row in rows):
        own = (result for result in run.perturbed if result.cell.input == name)
        count = len({(x.task.name, record.original) for x in own for record in x.records})
        some = f"Of the {items:,} items, {count:,} {'was' if count == 1 else 'were'}"
        form = known.get(name, f"as changed in {printable_line(name)}")
        yield f"{'Each item was' if count == items else some} also asked {form}."
    if rows:
        yield "A changed item had the same prompt and shots as its original."


_PARTS: Sequence[Callable[[Run], Iterable[str]]] = (
    _models,
    _data,
    _prompts,
    _scoring,
    _unread,
    _metrics,
    _changed_items,
)
"""Each gives the sentences on one subject, for one run."""
