"""`pbsg cache`."""

import gzip
import zlib
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from promptbench_sg.cli.common import print_json, tell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import is_zip, user_path
from promptbench_sg.core.text import counted, dollars
from promptbench_sg.report.render.terminal import print_table
from promptbench_sg.report.table import Table
from promptbench_sg.runs.run import load_run
from promptbench_sg.store import bundle, upkeep
from promptbench_sg.store.cache import Cache, default_folder
from promptbench_sg.store.outputs import check_output


def cache(args: Namespace) -> None:
    actions = {
        "stats": _stats,
        "export": _export,
        "import": _merge,
        "repair": _repair,
        "prune": _prune,
    }
    actions[args.action](args)


def _open(args: Namespace) -> Cache:
    return Cache(user_path(args.cache) if args.cache else None)


def _keys_of(folders: Sequence[str]) -> set[str]:
    return {key for run in map(load_run, folders) for key in run.cache_keys()}


def _stats(args: Namespace) -> None:
    with _open(args) as store:
        found = upkeep.statistics(store)
    if args.json:
        print_json(found)
        return
    size = f"{found['bytes'] / 1e6:.1f} MB"
    print_table(
        Table.of_texts(
            ["model", ">responses", ">bought for"],
            [[m["model"], f"{m['responses']:,}", dollars(m["cost_usd"])] for m in found["models"]],
            note=f"{found['responses']:,} responses, {size}, in {found['folder']}",
        )
    )


def _export(args: Namespace) -> None:
    if args.cache and not user_path(args.cache).is_dir():
        raise InputError(f"There is no cache in {args.cache}.")
    with _open(args) as store:
        check_output(args.file, _is_bundle, args.force)
        count = bundle.export_bundle(store, args.file, _keys_of(args.run) if args.run else None)
    print(f"Wrote {count:,} responses to {args.file}")


def _is_bundle(path: Path) -> bool:
    with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
        return f'"kind": "{bundle.KIND}"'.encode() in file.readline(200)
    return False


def _merge(args: Namespace) -> None:
    from promptbench_sg.packs.repeating import import_pack

    with _open(args) as store:
        merge_into = import_pack if is_zip(args.file) else bundle.import_bundle
        report = merge_into(store, args.file)
    conflicts = len(report.conflicts)
    print(f"{report.added:,} added, {report.present:,} already here, {conflicts:,} conflicts")
    if conflicts:
        keys = ", ".join(key[:12] for key in report.conflicts[:5])
        advice = "To get the sender's numbers, import into a new --cache folder."
        tell(
            "warning",
            [f"In each conflict, the answer already here was kept (keys {keys}). {advice}"],
        )


def _prune(args: Namespace) -> None:
    if not (args.model or args.keep_run or args.older_than is not None):
        raise InputError("Say what to prune: --model, --older-than or --keep-run.")
    if not (args.older_than or 0) >= 0:
        raise InputError("--older-than takes a number of days, 0 or more.")
    with _open(args) as store:
        keys = upkeep.prunable(store, args.model, args.older_than, _keys_of(args.keep_run or ()))
        if args.yes:
            upkeep.remove(store, keys)
    print(
        f"Deleted {len(keys):,} responses."
        if args.yes
        else f"{len(keys):,} match. Add --yes to delete them."
    )


def _repair(args: Namespace) -> None:
    from promptbench_sg.store.repair import repair

    done = repair(user_path(args.cache) if args.cache else default_folder())
    print(f"Saved {counted(done.responses, 'response')}.")
    if done.lost != 0:
        which = f"the {done.lost:,} " if done.lost else "any "
        print(f"A run that needs {which}that could not be read will ask for them again.")
    print(f"The file as it was is in {done.original}, which you may delete.")
