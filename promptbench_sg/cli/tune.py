"""`pbsg tune`."""

from argparse import Namespace

from promptbench_sg.api.evaluate import tune_settings
from promptbench_sg.api.settings import settle
from promptbench_sg.cli.common import options_of
from promptbench_sg.cli.run import file_of, show_outcome, with_folder
from promptbench_sg.core.experiment import TUNING_OPTIONS


def tune(args: Namespace) -> int:
    options = options_of(args) | options_of(args, TUNING_OPTIONS)
    settings = with_folder(settle(options, file_of(args), tunes=True))
    return show_outcome(tune_settings(settings), settings, args)
