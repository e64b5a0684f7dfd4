"""Which sides some runs have, when the user names no axis. Only noise is pooled."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from promptbench_sg.compare.sides import Side, axis_within, run_names, sides_by
from promptbench_sg.core.cell import AXES, SETTINGS
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import RUN

MODEL, SETTING = "model", "setting"
_OF_A_WHOLE_RUN = ("constrain", "per_item_shots", "shot_ids", "rationales")

Setting = Mapping[str, str]
"""An axis or a model's own setting -> its level in words, which are empty where it is unset."""


def default_sides(runs: Sequence[Run], gating: bool = False) -> tuple[str, list[Side]]:
    """What they are divided by, and the sides. A gate sets each model against itself."""
    settings = {r: _setting_of(r, run) for run in runs for r in run.results if r.scored}
    if _are_reruns(runs, settings, gating):
        return RUN, sides_by(RUN, runs)
    if len({result.cell.model for result in settings}) > 1:
        return MODEL, _by_model_and_setting(runs, settings, with_model=True)
    varying = _varying(settings, settings)
    if len(varying) > 1 or varying - AXES.keys():
        return SETTING, _by_model_and_setting(runs, settings, with_model=False)
    by = axis_within((result.cell, result.task.name) for result in settings)
    return (by, sides_by(by, runs)) if by else (MODEL, [])


def _setting_of(result: Result, run: Run) -> Setting:
    cell, options = result.cell.effective(), run.manifest.options
    if cell.scoring is None:  # how predictions were made elsewhere is not known
        return {}
    axes = [x for x in SETTINGS if x.name != MODEL and (cell.shots or not x.needs_shots)]
    setting = {x.name: "" if cell.level(x) is None else x.describe(cell.level(x)) for x in axes}
    spec = run.manifest.model(cell.model)
    own = spec.deciding_settings() if spec else {}
    own |= {name: value for name in _OF_A_WHOLE_RUN if (value := getattr(options, name))}
    return setting | {"own": ", ".join(f"{k}={getattr(v, 'title', v)}" for k, v in own.items())}


def _varying(results: Iterable[Result], settings: Mapping[Result, Setting]) -> set[str]:
    """The settings that differ among the results of one task."""
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for result in results:
        for name, level in settings[result].items():
            seen[result.task.name, name].add(level)
    return {name for (_, name), levels in seen.items() if len(levels) > 1}


def _are_reruns(runs: Sequence[Run], settings: Mapping[Result, Setting], gating: bool) -> bool:
    """Whether they ask again what one of them asked, so that each model meets itself."""
    models = [{result.cell.model for result in run.results} for run in runs]
    if len(runs) == 1 or (gating and all(each & models[0] for each in models)):
        return len(runs) > 1
    tasks = set.intersection(*({result.task.name for result in run.results} for run in runs))
    shared = set.intersection(*models)
    if not tasks or shared not in models:
        return False
    run_of = {
        result: run
        for run in runs
        for result in run.results
        if result in settings and result.task.name in tasks and result.cell.model in shared
    }
    used = {
        frozenset((r.cell.model, *settings[r].values()) for r in run_of if run_of[r] is run)
        for run in runs
    }
    if all(each == shared for each in models):
        return len(shared) == 1 or len(used) == 1
    return len(used) == 1 and _are_other_replies(list(run_of), run_of)


def _by_model_and_setting(
    runs: Sequence[Run], settings: Mapping[Result, Setting], with_model: bool
) -> list[Side]:
    by_model: dict[str, list[Result]] = defaultdict(list)
    for result in settings:
        by_model[result.cell.model].append(result)
    # What each model takes by itself goes without saying, unless one model has several levels.
    said = {x for x in _varying(settings, settings) if x in AXES and not AXES[x].follows_model}
    run_of = {result: run for run in runs for result in run.results}
    folders = dict(zip(runs, run_names(runs), strict=True))
    sides: list[Side] = []
    for model, results in by_model.items():
        dividing = _varying(results, settings)
        groups: dict[tuple[str, ...], list[Result]] = defaultdict(list)
        for result in results:
            groups[tuple(v for k, v in settings[result].items() if k in dividing)].append(result)
        for members in groups.values():
            words = _shared_words([settings[each] for each in members], said | dividing)
            name = ", ".join([model, *words] if with_model else words or ["default"])
            apart = _are_other_replies(members, run_of)
            parts: dict[str, Side] = {}
            for result in members:
                own = f"{name} ({folders[run_of[result]]})" if apart else name
                side = parts.setdefault(own, Side(own, model=model if with_model else ""))
                side.add(result, run_of[result])
            sides += parts.values()
    return sides


def _shared_words(settings: Sequence[Setting], shown: set[str]) -> list[str]:
    first, *others = settings
    same = (v for k, v in first.items() if k in shown and all(x.get(k) == v for x in others))
    return list(filter(None, same))


def _are_other_replies(results: Sequence[Result], run_of: Mapping[Result, Run]) -> bool:
    """Whether two runs answered one task differently, as when the model changed between them."""
    by_task: dict[str, dict[Run, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        by_task[result.task.name][run_of[result]].append(result)

    def holds(whole: Sequence[Result], part: Sequence[Result]) -> bool:
        return all(any(x.cell == each.cell and x.holds(each) for x in whole) for each in part)

    pairs = (pair for by_run in by_task.values() for pair in combinations(by_run.values(), 2))
    return not all(holds(a, b) or holds(b, a) for a, b in pairs)
