"""`pbsg rescore`."""

import os
import runpy
import sys
from argparse import Namespace
from importlib import import_module
from typing import Any

from promptbench_sg.api.rescore import rescored
from promptbench_sg.cli.common import (
    conclude,
    show_quote,
)
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import CALL_OPTIONS
from promptbench_sg.runs.catalogue import new_folder
from promptbench_sg.runs.quote import Quote


def rescore(args: Namespace) -> int:
    parser = function_named(args.function) if args.function else None
    options = {name: getattr(args, name, None) for name in ("vote", *CALL_OPTIONS)}
    options["out"] = args.out or new_folder(["rescored"])
    outcome = rescored(args.run, parser, args.regex, args.normalize, args.extract, options)
    if isinstance(outcome, Quote):
        return show_quote(outcome, args.json)
    return conclude(outcome, args.json, bool(args.details))


def function_named(reference: str) -> Any:
    source, _, name = reference.rpartition(":")
    if not source:
        raise InputError("--parser takes FILE.py:FUNCTION or MODULE:FUNCTION.")
    sys.path.append(os.getcwd())
    try:
        names = runpy.run_path(source) if source.endswith(".py") else vars(import_module(source))
    except Exception as error:
        raise InputError(f"Cannot load {source}: {error}") from None
    if not callable(names.get(name)):
        raise InputError(f"{source} has no function {name!r}.")
    return names[name]
