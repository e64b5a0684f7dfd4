"""Whether two formulas are equal, as math-verify judges it.

A reply such as 9^{9^{9^9}} would never finish, and the library's time limit works only on the
main thread. So it runs in a process of its own, which ends itself when a comparison takes too long.
"""

import atexit
import json
import os
import re
import subprocess
import sys
import threading
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from promptbench_sg.core.errors import InputError, missing_extra
from promptbench_sg.core.quantities import as_quantity
from promptbench_sg.core.short_answers import UNANSWERABLE, same_answer

_SECONDS = 5.0
_WORDS = re.compile(r"[^\W\d_]{3}[^\d\\=+*^/()]*|[^\W\d_]+[#+]+")
_AS_TEXT = re.compile(r"\\(?:text|mathrm|textbf|mbox)\{([^{}]*)\}")


def same_formula(given: str, gold: str) -> bool:
    """A comparison that takes too long counts as unequal."""
    given, gold = _bare(given), _bare(gold)
    if given == gold:
        return True
    as_text = [_AS_TEXT.sub(r"\1", each).strip() for each in (given, gold)]
    # To the library a word is a product of its letters, so that "now" would equal "won".
    if gold == UNANSWERABLE or _WORDS.fullmatch(as_text[1].strip("()")):
        return same_answer(*as_text)
    one, other = map(as_quantity, (given, gold))
    if one is not None and other is not None and (one == other or (given + gold).isdecimal()):
        return one == other
    return _judged(_as_latex(gold), _as_latex(given))


def check_library() -> None:
    """Refuses now, before anything is spent, if formulas could not be compared later."""
    with _JUDGE.lock:
        _JUDGE.process()


def _bare(formula: str) -> str:
    formula = re.sub(r"(?<!\\)\$|(?<!\\)\\[()\[\]]", "", formula)
    return " ".join(formula.split())


def _as_latex(formula: str) -> str:
    """What models write without LaTeX, and the library would take for single letters."""
    formula = re.sub(r"[⁰¹²³⁴-⁹]+", r"^{\g<0>}", formula).translate(_SYMBOLS)
    formula = re.sub(r"(?<!\\)sqrt ?(?:\(([^()]*)\)|(\w+))", r"\\sqrt{\1\2}", formula)
    return re.sub(r"(?<![\\a-zA-Z])(pi|sin|cos|tan|log|ln)\b", r"\\\1", formula.replace("**", "^"))


_SYMBOLS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹−–×·", "0123456789--**") | str.maketrans(
    {"√": " sqrt", "π": r"\pi ", "∞": r"\infty ", "°": r"^\circ ", "≤": r"\le ", "≥": r"\ge "}
)


@lru_cache(maxsize=1 << 16)
def _judged(gold: str, given: str) -> bool:
    with _JUDGE.lock:
        process, answer = _JUDGE.process(), ""
        assert process.stdin and process.stdout
        try:
            print(json.dumps([gold, given]), file=process.stdin, flush=True)
            answer = process.stdout.readline()
        finally:
            if not answer:  # out of time, or interrupted with a verdict still to come
                _JUDGE.stop()
    return answer.strip() == "true"


class _Judge:
    """The worker process, started on first need and again after it has ended."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._by_parent: dict[int, subprocess.Popen[str]] = {}  # a fork must not share its pipes
        atexit.register(self.stop)

    def process(self) -> subprocess.Popen[str]:
        if (running := self._by_parent.get(os.getpid())) and running.poll() is None:
            return running
        self.stop()
        if not find_spec("math_verify"):
            raise missing_extra("Comparing formulas (--answer math)", "math")
        script = Path(__file__).with_name("formula_worker.py")
        process = self._by_parent[os.getpid()] = subprocess.Popen(
            [sys.executable, "-P", str(script), str(_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # or a Ctrl-C would end it, and pass for a verdict
        )
        assert process.stdout
        try:
            if not process.stdout.readline():
                raise InputError(
                    "math-verify is installed, but does not start. To see why, run: "
                    'python -c "import math_verify"'
                )
        except BaseException:
            self.stop()
            raise
        return process

    def stop(self) -> None:
        if process := self._by_parent.pop(os.getpid(), None):
            process.kill()
            process.communicate()


_JUDGE = _Judge()
