"""Evaluate language models on SuperGLUE, GLUE and your own tasks by prompting.

The names here, and those in `promptbench_sg.plugin`, are the public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.version import __version__

if TYPE_CHECKING:
    from promptbench_sg.api.compare import compare
    from promptbench_sg.api.evaluate import evaluate, run_experiment, tune
    from promptbench_sg.api.predict import predict
    from promptbench_sg.api.prompt import load_prompt
    from promptbench_sg.api.rescore import rescore
    from promptbench_sg.export.prompt import Prompt
    from promptbench_sg.runs.run import Run, load_run

__all__ = [
    "InputError",
    "Prompt",
    "Run",
    "__version__",
    "compare",
    "evaluate",
    "load_prompt",
    "load_run",
    "predict",
    "rescore",
    "run_experiment",
    "tune",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Prompt": "export.prompt",
    "Run": "runs.run",
    "compare": "api.compare",
    "evaluate": "api.evaluate",
    "load_prompt": "api.prompt",
    "load_run": "runs.run",
    "predict": "api.predict",
    "rescore": "api.rescore",
    "run_experiment": "api.evaluate",
    "tune": "api.evaluate",
}

if not TYPE_CHECKING:
    # The function `compare` shares its name with a package. Importing that package binds the name
    # here, and only the first time, so this does it now and frees the name.
    import_module(f"{__name__}.compare")
    del globals()["compare"]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
