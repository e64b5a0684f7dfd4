"""Run the benchmarks side by side with lm-eval, check that the answers agree, and print ratios."""

import argparse
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))  # for the scripted server

import hosted_models  # noqa: E402
import local_models  # noqa: E402
import overhead  # noqa: E402
from bench import Bench  # noqa: E402

BENCHMARKS = {
    "A": local_models.shared_prefixes,
    "BC": hosted_models.latency_and_cache,
    "vllm": local_models.vllm_server,
    "unshared": local_models.nothing_shared,
    "rate-limit": hosted_models.rate_limit,
    "start-up": overhead.start_up,
    "grid": overhead.cached_grid,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds superglue/BoolQ and so on")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument(
        "--peer",
        type=Path,
        default=ROOT / ".venv-peer",
        help="lm-eval's environment; made if absent",
    )
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            BENCHMARKS[name](Bench(args.data.absolute(), args.peer, Path(scratch)))


if __name__ == "__main__":
    main()
