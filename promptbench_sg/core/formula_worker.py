"""The process in which math-verify compares formulas. `formulas` runs this file as a script.

Each line in is a JSON pair of a gold and an answer, and each line out says whether they are equal.
"""

import faulthandler
import json
import os
import sys

_MAX_BYTES = 4 << 30


def main(seconds: float) -> None:
    from math_verify import LatexExtractionConfig, parse, verify

    def are_equal(gold: str, given: str) -> bool:
        gold, given = (
            parse(rf"$\boxed{{{text}}}$", [LatexExtractionConfig()], parsing_timeout=None)
            for text in (gold, given)
        )
        return bool(verify(gold, given, timeout_seconds=None))

    are_equal("2(x+1)", "2x+2")  # the first comparison loads the grammar, which takes its time
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_AS, (_MAX_BYTES, _MAX_BYTES))
    answers, sys.stdout = sys.stdout, sys.stderr
    print("ready", file=answers, flush=True)
    with open(os.devnull, "w") as nowhere:
        for line in sys.stdin:
            # Unlike the library's own alarm, this also ends a calculation that is inside C code.
            faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
            equal = are_equal(*json.loads(line))
            faulthandler.cancel_dump_traceback_later()
            print(json.dumps(equal), file=answers, flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]))
