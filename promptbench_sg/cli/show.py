"""`pbsg show`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from promptbench_sg.analysis.classes import class_report
from promptbench_sg.cli.common import print_json
from promptbench_sg.compare.items import items_against
from promptbench_sg.compare.suspects import FEWEST_MODELS, models_by_task, suspect_labels
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import user_path
from promptbench_sg.core.frozen import view
from promptbench_sg.core.text import counted
from promptbench_sg.report.render.terminal import print_wrapped
from promptbench_sg.report.terminal.items import print_classes, print_items, print_suspects
from promptbench_sg.runs import selection
from promptbench_sg.runs.catalogue import resolved
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import load_run
from promptbench_sg.runs.selection import Filter, Found, Test
from promptbench_sg.store.items import item_row

_SHOWN = 20


def show(args: Namespace) -> None:
    runs = list(map(load_run, args.runs))
    stating = {model for run in runs for model in run.manifest.stating_probabilities()}
    # Changed items are shown when they are asked for, as by --cell typos.
    every = [x for run in runs for x in run.results]
    changed = [x for run in runs for x in run.perturbed if args.cell in (x.cell.input, x.cell.id)]
    on_task = selection.of_task(every, args.task)
    results = (
        selection.of_task(changed, args.task) if changed else selection.of_cell(on_task, args.cell)
    )
    wanted = Filter(
        tuple(each.strip() for ids in args.id for each in ids.split(",")),
        *map(tuple, (args.gold, args.prediction, args.status, args.where)),
    )
    test = wanted.test_for(results)
    limit = max(args.limit, 0) if args.limit is not None else None if args.json else _SHOWN
    against = args.against or args.against_cell
    if (args.classes or args.suspects) and (args.only or against):
        raise InputError("--classes and --suspects go with neither --only nor --against.")
    if args.classes:
        if wanted.golds or wanted.predictions or wanted.statuses:
            raise InputError(
                "--classes on items chosen by their gold, prediction or status would give "
                "misleading figures. Narrow it with --where."
            )
        _classes(results, test, limit, args.json)
    elif args.suspects:
        _suspects(results, test, limit, args.json)
    elif against:
        _items(_changes(results, on_task, args), test, args.only or "changed", limit, args, stating)
    elif args.only in selection.CHANGES:
        raise InputError(f"--only {args.only} needs a setting or a run to compare with: --against.")
    else:
        usual = "wrong" if wanted == Filter() else "all"
        _items(
            list(map(selection.items_of, results)), test, args.only or usual, limit, args, stating
        )


def _changes(
    results: Sequence[Result], on_task: Sequence[Result], args: Namespace
) -> list[list[Found]]:
    if args.against and resolved(user_path(args.against)).is_dir():
        others = selection.of_cell(load_run(args.against).results, args.against_cell)
    else:
        others = selection.of_cell(selection.of_cell(on_task, args.against), args.against_cell)
    found = [items_against(each, others) for each in results if each not in others]
    if not any(found):
        raise InputError(
            f"No other setting shares a scored item with {args.against or args.against_cell}."
        )
    return found


def _items(
    by_result: Sequence[Sequence[Found]],
    test: Test,
    only: str,
    limit: int | None,
    args: Namespace,
    stating: set[str],
) -> None:
    is_kind = selection.KINDS[only]
    found = [[item for item in each if is_kind(item) and test(item.record)] for each in by_result]
    shown = list(islice(selection.in_turn(found), limit))
    total = sum(map(len, found))
    if args.json:
        print_json({"total": total, "items": [_item_view(item, args.prompt) for item in shown]})
        return
    print_items(shown, args.prompt, stating)
    if only == "changed" and not total:
        print_wrapped("Of the items that both have, none was fixed or broken.")
        return
    changes = Counter(item.change for each in found for item in each)
    kind = (
        f"{changes['fixed']:,} fixed, {changes['broken']:,} broken" if only == "changed" else only
    )
    print_wrapped(
        f"{len(shown):,} of {counted(total, 'item')} ({kind}). See --limit, --only and --classes, "
        "or pbsg show --help."
    )


def _item_view(item: Found, whole_prompt: bool) -> dict[str, Any]:
    record = item.record
    row = item_row(item.result, record) | {
        "template": item.result.cell.template,
        "correct": item.result.task.answer.correct(record),
        "fields": record.fields,
        "question": record.question.text if record.question else None,
    }
    if whole_prompt:
        sent = record.sent()
        row["messages"] = sent.messages() if sent else []
    if item.before:
        row |= {"change": item.change, "against": _item_view(item.before, whole_prompt)}
    return row


def _classes(results: Sequence[Result], test: Test, limit: int | None, as_json: bool) -> None:
    reports = [
        (result, report)
        for result in results
        if (report := class_report(result.task, list(filter(test, result.records))))
    ]
    if not reports:
        raise InputError("--classes needs labelled items of a task with fixed classes.")
    if as_json:
        rows = [
            {"cell": result.cell.id, **result.cell.axes(), "task": result.task.name}
            | {"partial": result.lacks_items}
            | {"classes": view(report.classes), "confusions": view(report.confusions[:limit])}
            for result, report in reports
        ]
        print_json({"results": rows})
        return
    for result, report in reports:
        print_classes(result, report, limit or 0)
    print_wrapped("To see a pair's items, use --gold LABEL --prediction LABEL.")


def _suspects(results: Sequence[Result], test: Test, limit: int | None, as_json: bool) -> None:
    if all(len(models) < FEWEST_MODELS for models in models_by_task(results).values()):
        raise InputError(
            "--suspects needs two or more models on labelled items of one task. Name several "
            "runs, or run several models."
        )
    found = [suspect for suspect in suspect_labels(results) if test(suspect.record)]
    if as_json:
        rows = [
            {"task": each.task}
            | {name: getattr(each.record, name) for name in ("id", "gold", "prediction", "fields")}
            | {"models": each.models, "answers": each.answers, "confidence": each.confidence}
            for each in found[:limit]
        ]
        print_json({"total": len(found), "suspects": rows})
        return
    print_suspects(found[:limit])
    print_wrapped(
        f"{len(found[:limit]):,} of {counted(len(found), 'suspect label')}: every model gives the "
        "same other answer. Models can share a mistake, so read each item before you change it."
    )
