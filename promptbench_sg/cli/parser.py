"""The commands and their flags. Each handler is imported only when its command runs."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.experiment import (
    CALL_OPTIONS,
    COMPARING_OPTIONS,
    GROUPS,
    OPTIONS,
    TUNING_OPTIONS,
)
from promptbench_sg.core.files import user_path
from promptbench_sg.core.options import flag_of
from promptbench_sg.core.version import __version__

_EPILOG = """start with:
  pbsg demo
  pbsg run -m openai:gpt-6-luna -t superglue --shots 0,3 --budget 5 --dry-run

exit status: 0 complete, 1 --fail-on failed, 2 bad input or set-up, 3 incomplete,
  70 crashed, 130 interrupted"""
REPORT_FORMATS = ("html", "md", "latex", "csv", "pdf", "svg", "png")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        layout = partial(argparse.RawDescriptionHelpFormatter, max_help_position=30)
        # An abbreviation that works today would break when a similar flag is added.
        super().__init__(allow_abbrev=False, formatter_class=layout, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            raise unknown(action.dest, str(value), action.choices)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    own, passed_on = list(arguments) or ["--help"], []
    if "--" in own and own[0] in ("run", "tune"):
        own, passed_on = own[: own.index("--")], own[own.index("--") + 1 :]
    args, extra = build().parse_known_args(own)
    if extra:
        flags = [flag for action in args.command_parser._actions for flag in action.option_strings]
        if flag := next((word.partition("=")[0] for word in extra if word.startswith("-")), None):
            raise unknown("option", flag, flags)
        args.command_parser.error(f"unexpected argument {extra[0]!r}; lists take commas, no spaces")
    if passed_on:
        args.serve_args = passed_on
    return args


def build() -> argparse.ArgumentParser:
    root = _Parser(
        prog="pbsg",
        description="Evaluate language models on SuperGLUE, GLUE and your own tasks by prompting.",
        epilog=_EPILOG,
    )
    root.add_argument("--version", action="version", version=f"promptbench-sg {__version__}")
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)
    _running(commands)
    _looking(commands)
    _results(commands)
    _storage(commands)
    _housekeeping(commands)
    return root


def _command(commands: Any, name: str, handler: str, summary: str, *options: str) -> Any:
    """`options` are those that it shares with `run`, `json` or `force`."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler, command_parser=parser)
    for option in options:
        _option(parser, option)
    return parser


def _option(parser: Any, name: str) -> None:
    if name == "json":
        parser.add_argument("--json", action="store_true", help="print JSON, and nothing else")
        return
    if name == "force":
        parser.add_argument("--force", action="store_true", help="replace a file that is not ours")
        return
    option = (OPTIONS | TUNING_OPTIONS | COMPARING_OPTIONS)[name]
    flags = filter(None, [option.short_flag, flag_of(name)])
    shape: dict[str, Any] = {"action": "store_true"}
    if option.metavar:
        repeatable = option.repeatable or option.metavar == "LIST"
        shape = {"action": "append" if repeatable else "store", "metavar": option.metavar}
    parser.add_argument(*flags, dest=name, default=None, help=option.help, **shape)


def _running(commands: Any) -> None:
    _command(
        commands, "demo", "running:demo", "a first run, with no key or data", "cache", "out", "json"
    )
    run = _command(commands, "run", "running:run", "evaluate models on tasks")
    tune = _command(commands, "tune", "running:tune", "find a model's best template and shots")
    for name in TUNING_OPTIONS:
        _option(tune, name)
    for parser in (run, tune):
        parser.usage = "%(prog)s [FILE] [-m MODEL]... [-t TASKS] [options] [-- VLLM ARGUMENTS]"
        parser.add_argument(
            "file",
            nargs="?",
            type=user_path,
            metavar="FILE",
            help="an experiment, a run or a pack",
        )
        _option(parser, "json")
        groups = {title: parser.add_argument_group(title) for title in GROUPS}
        for name, option in OPTIONS.items():
            if option.group:
                _option(groups[option.group], name)


def _looking(commands: Any) -> None:
    task = ("tasks", "template", "template_dir")
    data = (*task, "data", "split", "label", "answer", "hide", "show", "limit", "json")
    shots = (
        "shots",
        "seeds",
        "sampler",
        "per_item_shots",
        "shot_ids",
        "sample_seed",
        "vary",
        "system",
    )
    method = ("rationales", "models", "form", "scoring", "constrain", "cache", "force")
    prompt = _command(
        commands, "prompt", "prompt:prompt", "show exactly what is sent", *data, *shots, *method
    )
    prompt.add_argument("run", nargs="?", metavar="RUN", help="show what this run sent")
    prompt.add_argument("--cell", help="that run's cell: its id, model or template")
    prompt.add_argument(
        "-o", "--output", type=user_path, metavar="FILE", help="write it as .jinja or .json"
    )
    prompt.add_argument("--item", metavar="ID", help="the item to show (default: the first)")
    connection = ("models", "base_url", "price", "timeout", "json")
    _command(
        commands,
        "check",
        "checking:check",
        "see that a model works, with one tiny call",
        *connection,
    )
    _command(commands, "tasks", "looking:tasks", "list the tasks", "json")
    templates = _command(
        commands, "templates", "templates:templates", "list or check templates", *data
    )
    templates.add_argument(
        "action",
        nargs="?",
        choices=("list", "check"),
        default="list",
        help="check: render them all",
    )
    templates.add_argument("files", nargs="*", metavar="TEMPLATE", help="as --template")
    init = _command(
        commands, "init", "looking:init", "write a starter experiment, task and template"
    )
    init.add_argument("folder", nargs="?", type=user_path, default=Path(), metavar="DIR")


def _results(commands: Any) -> None:
    compare = _command(
        commands, "compare", "results:compare", "say which is best, and by how much", "json"
    )
    compare.add_argument("runs", metavar="RUN", nargs="+")
    for name in COMPARING_OPTIONS:
        _option(compare, name)

    _show(commands)

    rescore = _command(
        commands,
        "rescore",
        "results:rescore",
        "read a run's replies again",
        "out",
        "json",
    )
    rescore.add_argument("run", metavar="RUN")
    _option(rescore, "details")
    rescore.add_argument("--regex", help="its first group is the answer")
    rescore.add_argument("--parser", metavar="FILE.py:FUNCTION", help="or MODULE:FUNCTION")
    rescore.add_argument("--normalize", choices=("none", "token", "char"))
    rescore.add_argument("--extract", metavar="MODEL", help="it reads what the parser cannot")
    _option(rescore, "vote")
    calls = rescore.add_argument_group("the calls of --extract")
    for name in CALL_OPTIONS:
        if OPTIONS[name].group:
            _option(calls, name)

    report = _command(
        commands, "report", "results:report", "write an HTML page, table or charts", "force"
    )
    report.add_argument("runs", metavar="RUN", nargs="+")
    report.add_argument("--format", choices=REPORT_FORMATS, help="default: by FILE, else html")
    report.add_argument("-o", "--output", type=user_path, metavar="FILE")
    report.add_argument(
        "--details", action="store_true", help="a row for every setting, in tables and charts"
    )
    report.add_argument(
        "--chart", metavar="NAME", help="one chart, such as scores or cost; each: a file for each"
    )

    board = _command(
        commands, "leaderboard", "results:leaderboard", "show published results", "json"
    )
    board.add_argument("runs", metavar="RUN", nargs="*")
    board.add_argument("--kind", choices=("prompting", "trained"))

    submit = _command(commands, "submit", "results:submit", "write a leaderboard's zip", "force")
    submit.add_argument("run", metavar="RUN")
    submit.add_argument("-o", "--output", type=user_path, metavar="FILE.zip", required=True)
    submit.add_argument("--allow-partial", action="store_true")
    submit.add_argument("--cell", help="which cell, if the run has several")
    submit.add_argument("--suite", choices=("superglue", "glue"), help="if the run has both")

    score = _command(
        commands,
        "score",
        "results:score",
        "score predictions made elsewhere",
        "data",
        "split",
        "out",
        "json",
    )
    score.add_argument(
        "predictions", type=user_path, metavar="PATH", help="a zip, folder or one file"
    )
    _option(score, "tasks")
    score.add_argument("--name", help="what to call the model (default: the file's name)")


def _show(commands: Any) -> None:
    show = _command(commands, "show", "show:show", "browse a run's items and mistakes", "json")
    show.add_argument("runs", metavar="RUN", nargs="+")
    show.add_argument("-t", "--task", help="default: all")
    show.add_argument("--cell", help="a cell's id, model or template")
    kinds = ("wrong", "right", "unparsed", "failed", "all", "fixed", "broken", "changed")
    show.add_argument("--only", choices=kinds, help="default: wrong, or all that you select")
    select = partial(show.add_argument, action="append", default=[])
    select("--id", metavar="LIST", help="the items with these ids")
    select("--gold", metavar="LABEL", help="with this gold label; repeatable")
    select("--prediction", metavar="LABEL", help="with this prediction; repeatable")
    statuses = ("ok", "unparsed", "refused", "truncated", "failed")
    select("--status", choices=statuses, help="with this status; repeatable")
    select("--where", metavar="COLUMN=VALUE", help="or COLUMN~TEXT for a part of it; repeatable")
    show.add_argument("--against", metavar="CELL|RUN", help="what was fixed and broken since that")
    show.add_argument("--against-cell", metavar="CELL", help="which cell of that run")
    view = show.add_mutually_exclusive_group().add_argument
    view("--classes", action="store_true", help="each class's scores, and the confused pairs")
    view("--suspects", action="store_true", help="labels that every model disagrees with")
    show.add_argument("--limit", type=int, metavar="N", help="items to show (20; in JSON, all)")
    show.add_argument("--prompt", action="store_true", help="show the instruction and shots too")


def _storage(commands: Any) -> None:
    cache = commands.add_parser("cache", help="inspect, hand over, repair or prune the cache")
    actions = cache.add_subparsers(dest="action", metavar="ACTION", required=True)
    _command(actions, "stats", "storage:stats", "what it holds", "cache", "json")
    export = _command(actions, "export", "storage:export", "write it to one file", "cache", "force")
    export.add_argument("file", type=user_path, metavar="FILE")
    export.add_argument("--run", action="append", metavar="RUN", help="only what this run used")
    merge = _command(actions, "import", "storage:merge", "merge an exported file", "cache")
    merge.add_argument("file", type=user_path, metavar="FILE")
    _command(actions, "repair", "storage:repair", "save what is readable after damage", "cache")
    prune = _command(actions, "prune", "storage:prune", "delete what matches every filter", "cache")
    prune.add_argument("-m", "--model", metavar="MODEL", help="as cache stats names it")
    prune.add_argument("--older-than", type=float, metavar="DAYS")
    prune.add_argument("--keep-run", action="append", metavar="RUN", help="all but what it used")
    prune.add_argument("--yes", action="store_true", help="delete, rather than just count")

    batch = _command(
        commands, "batch", "storage:batch", "list or cancel batch jobs", "cache", "trust", "json"
    )
    batch.add_argument("action", nargs="?", choices=("list", "cancel", "forget"), default="list")
    batch.add_argument("jobs", nargs="*", metavar="JOB")
    batch.add_argument("--all", action="store_true", help="cancel every open job")


def _housekeeping(commands: Any) -> None:
    pack = _command(
        commands, "pack", "housekeeping:pack", "write one file that repeats a run", "cache", "force"
    )
    pack.add_argument("run", metavar="RUN")
    pack.add_argument(
        "-o", "--output", type=user_path, metavar="FILE", required=True, help="the pack"
    )
    pack.add_argument("--with-data", action="store_true", help="put your own data in too")
    runs = _command(commands, "runs", "housekeeping:runs", "list past runs", "json")
    runs.add_argument(
        "folder", nargs="?", type=user_path, metavar="DIR", help="default: runs/ and ."
    )
    completion = _command(
        commands, "completion", "housekeeping:completion", "print a shell's completion script"
    )
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"))
