"""From the logs in a folder to one run: which of them to take, and what to call each model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from promptbench_sg.core.cell import SHOTS_NOT_STATED, Cell
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.suites import SUITES, suite_tasks
from promptbench_sg.core.text import counted, listed
from promptbench_sg.importing.imported import Imported, check_has_gold, data_options
from promptbench_sg.importing.logs.files import read_logs
from promptbench_sg.importing.logs.labels import has_inverted_targets
from promptbench_sg.importing.logs.log import Log
from promptbench_sg.importing.logs.recognising import Recognised, Recogniser
from promptbench_sg.importing.logs.results import on_its_own, on_our_task, pairs_of
from promptbench_sg.planning.material import gather
from promptbench_sg.runs.manifest import DataFile, Logged, Manifest, ModelRequests
from promptbench_sg.runs.result import Result
from promptbench_sg.tasks.registry import BENCHMARKS, is_file_task

_ALWAYS_NAMED = ("revision", "peft", "delta")
"""Settings that make it another model."""
_ROUNDING = 0.051


@dataclass(frozen=True)
class _Taken:
    log: Log
    results: Sequence[Result]
    found: Recognised | None
    notes: Sequence[str]

    @property
    def task(self) -> str:
        return self.results[0].task.name


def import_logs(
    files: list[Path], name: str | None, metric: str | None, experiment: Experiment
) -> Imported:
    if experiment.data and not experiment.data.is_dir():
        raise InputError(f"The data folder {experiment.data} does not exist.")
    logs = list(read_logs(files, metric))
    _check_metric(logs, metric)
    notes = [f"{log.path} has no samples, and is left out." for log in logs if not log.items]
    logs = _newest(_named([log for log in logs if log.items], name), notes)
    own = replace(experiment, tasks=tuple(x for x in experiment.tasks if is_file_task(str(x))))
    materials = gather(own)
    recogniser = Recogniser(experiment, materials)
    taken = [each for log in logs if (each := _take(log, recogniser, notes))]
    if experiment.tasks:
        names = [str(x) for x in experiment.tasks if x not in own.tasks]
        taken = _asked_for(taken, [*names, *(each.task.name for each in materials)])
    if not taken:
        raise InputError("\n".join(["There is nothing to score.", *notes]))
    taken = _told_apart(taken)
    notes += [text for each in taken for text in each.notes]
    manifest = _manifest(taken).changed(data_options=data_options(own))
    return Imported([result for each in taken for result in each.results], manifest, notes)


def _check_metric(logs: Sequence[Log], metric: str | None) -> None:
    known = {name: None for log in logs for name in log.metrics}
    parts = {part for name in known for part in name.replace(".", ",").split(",")}
    if metric and metric.removesuffix(",none") not in {*known, *parts}:
        raise unknown("metric", metric, known, "--metric")


def _named(logs: Sequence[Log], name: str | None) -> list[Log]:
    """A model's name takes the settings in which its logs of one task differ."""
    seen: dict[tuple[str, str], list[Log]] = defaultdict(list)
    for log in logs:
        seen[log.model, log.task].append(log)
    shown: dict[str, set[str]] = defaultdict(lambda: set(_ALWAYS_NAMED))
    for (model, _), alike in seen.items():
        keys = {key for log in alike for key in log.settings}
        shown[model] |= {x for x in keys if len({str(log.settings.get(x)) for log in alike}) > 1}

    def title(log: Log) -> str:
        own = (f"{k}={v}" for k, v in log.settings.items() if k in shown[log.model] and v != "main")
        return ",".join([log.model, *own])

    titles = list(map(title, logs))
    if name and len(set(titles)) > 1:
        models = listed(list(dict.fromkeys(titles)))
        raise InputError(f"These logs are of {models}, so leave out --name, or give one log.")
    return [replace(log, model=name or own) for log, own in zip(logs, titles, strict=True)]


def _cell(log: Log) -> Cell:
    return Cell(
        log.model,
        log.tool,
        log.shots,
        sampler=log.sampler,
        form=log.form,
        scoring=log.scoring,
        normalization=log.normalization,
        details="" if log.states_shots else SHOTS_NOT_STATED,
    )


def _newest(logs: Sequence[Log], notes: list[str]) -> list[Log]:
    """A folder of logs gathers trials and retries. The fullest of them counts, then the newest."""
    alike: dict[tuple[Cell, str], list[Log]] = defaultdict(list)
    for log in logs:
        alike[_cell(log), log.task].append(log)
    kept = []
    for each in alike.values():
        kept.append(max(each, key=lambda x: (x.finished, len(x.items), x.dates or (), x.path)))
        if len(each) > 1:
            notes.append(
                f"{kept[-1].task}: of {len(each)} logs of {kept[-1].model}, only "
                f"{kept[-1].path.name} is used. To score another, give that file."
            )
    return kept


def _take(log: Log, recogniser: Recogniser, notes: list[str]) -> _Taken | None:
    found, doubts = recogniser.recognise(log)
    if found and (results := on_our_task(log, _cell(log), found)):
        check_has_gold(found.material)
        return _Taken(log, results, found, [*log.notes, *_about_ours(log, found)])
    if found:
        doubts = [
            f"{log.task} has the items of {found.material.task.name}, but its targets do not "
            "follow their gold labels. So it is scored as a task of its own."
        ]
    if not log.metrics:
        notes.append(f"{log.task} is left out, as {log.path} gives its items no score from 0 to 1.")
        return None
    is_taken = log.task.lower() in BENCHMARKS or log.task.lower() in SUITES
    results = on_its_own(log, _cell(log), f"{log.task} ({log.tool})" if is_taken else log.task)
    return _Taken(log, results, None, [*log.notes, *doubts, *_about_its_own(log, results)])


def _about_ours(log: Log, found: Recognised) -> Iterator[str]:
    yield from (*found.material.split.warnings, *found.notes)
    if has_inverted_targets(found.material.task, pairs_of(log, found)):
        taught = " Its shots show inverted answers too, so the model was misled." * (log.shots > 0)
        yield (
            f"multirc: {log.tool} has its labels inverted, so its own accuracy is the share of "
            f"wrong answers. Here yes means true.{taught}"
        )
    if len(log.versions) > 1:
        yield _mixed_versions(log)


def _mixed_versions(log: Log) -> str:
    return f"{log.task}: the replies of {log.model} are from {listed(log.versions)}, mixed."


def _about_its_own(log: Log, results: Sequence[Result]) -> Iterator[str]:
    (metric, theirs), *others = log.metrics.items()
    scores = [score for result in results if (score := result.estimate.score) is not None]
    if theirs is not None and scores and abs(fmean(scores) - 100 * theirs) > _ROUNDING:
        yield (
            f"{log.task}: {log.tool} gives {log.model} {100 * theirs:.1f} for {metric}. The score "
            f"here is the plain mean of the {counted(len(log.items), 'logged sample')}."
        )
    if others:
        yield (
            f"{log.task}: it is scored by {log.tool}'s {metric}. --metric can choose "
            f"{listed([name for name, _ in others], 'or')}."
        )
    if len(log.versions) > 1:
        yield _mixed_versions(log)


def _asked_for(taken: Sequence[_Taken], names: Sequence[str]) -> list[_Taken]:
    """The logs of the named tasks, by our name for a task or by the log's."""
    wanted: set[str] = set()
    for name in names:
        meant = set(suite_tasks(name.lower())) if name.lower() in SUITES else {name.lower()}
        ours = {each.task for each in taken if each.task.lower() in meant}
        found = ours or {each.task for each in taken if each.log.task == name}
        if not found:
            there = listed(list(dict.fromkeys(each.task for each in taken))) or "none"
            raise InputError(f"No log has the items of {name}. Their tasks are: {there}.")
        wanted |= found
    return [each for each in taken if each.task in wanted]


def _told_apart(taken: Sequence[_Taken]) -> list[_Taken]:
    """Two of a tool's tasks may be one of ours under two prompts. They then name the template."""
    uses = Counter((each.results[0].cell, each.task) for each in taken)
    first: dict[str, Result] = {}
    apart = []
    for each in taken:
        results = each.results
        if uses[results[0].cell, each.task] > 1:
            results = [replace(x, cell=replace(x.cell, template=each.log.task)) for x in results]
        task = first.setdefault(each.task, results[0]).task
        if not task.is_scored_like(results[0].task):
            raise InputError(
                f"{each.log.path} scores {each.task} in another way than an earlier log does. "
                "Score the two apart."
            )
        apart.append(replace(each, results=results))
    return apart


def _manifest(taken: Sequence[_Taken]) -> Manifest:
    by_model: dict[str, list[Log]] = defaultdict(list)
    hashes: dict[str, list[str]] = defaultdict(list)
    data, sources = {}, {}
    for each in taken:
        log = each.log
        by_model[log.model].append(log)
        hashes[each.task].append(log.sha256)
        own = {log.split: DataFile(log.sha256, log.size or len(log.items), False)}
        data[each.task] = each.found.material.data_files() if each.found else own
        metric = None if each.found else next(iter(log.metrics))
        sources[each.task] = Logged(log.tool, log.task, metric)
    return Manifest(
        predictions={task: digest(own) for task, own in hashes.items()},
        logs=sources,
        data=data,
        models={model: _requests(logs) for model, logs in by_model.items()},
        versions={each.log.tool: each.log.tool_version for each in taken if each.log.tool_version},
    )


def _requests(logs: Sequence[Log]) -> ModelRequests:
    dates = sorted(date for log in logs for date in log.dates or ())
    settings = {digest(dict(log.settings)): dict(log.settings) for log in logs}
    return ModelRequests(
        tuple(dict.fromkeys(version for log in logs for version in log.versions)),
        tuple({"tool": logs[0].tool, "parameters": each} for each in settings.values()),
        (dates[0], dates[-1]) if dates else None,
    )
