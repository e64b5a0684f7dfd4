"""Time the product, beside lm-eval and Inspect where they do the same job and agree on it."""

import argparse
import compileall
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path[1:1] = [str(ROOT), str(ROOT / "tests")]  # this checkout, and its scripted server

import hosted_models  # noqa: E402
import local_models  # noqa: E402
import overhead  # noqa: E402
import scale  # noqa: E402
import token_counts  # noqa: E402
from bench import Bench  # noqa: E402

JOBS = {
    "start-up": overhead.start_up,
    "grid": overhead.cached_grid,
    "reasoning": overhead.cached_reasoning,
    "BC": hosted_models.latency_and_cache,
    "architectures": token_counts.newer_architectures,
    "unshared": local_models.nothing_shared,
    "rate-limit": hosted_models.rate_limit,
    "large-grid": overhead.large_grid,
    "requests": scale.work_for_each_request,
    "classes": scale.many_classes,
    "predict": scale.million_rows,
    "vllm": local_models.vllm_server,
    "A": local_models.shared_prefixes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds superglue/BoolQ and so on")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument(
        "--peer",
        type=Path,
        default=ROOT / ".venv-peer",
        help="the environment of lm-eval and Inspect; made if absent",
    )
    parser.add_argument("--smoke", action="store_true", help="a few rows, to try the jobs out")
    args = parser.parse_args()
    failed = []
    compileall.compile_dir(ROOT / "promptbench_sg", quiet=1)
    for name in args.only:
        start = time.monotonic()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                folders = args.data.absolute(), args.peer.absolute(), Path(scratch)
                JOBS[name](Bench(*folders, args.smoke))
        except (SystemExit, Exception) as problem:  # the jobs that follow are still wanted
            failed.append(name)
            print(f"{name} FAILED: {problem!s}")
        print(f"({name} took {time.monotonic() - start:.0f} s)\n", flush=True)
    if failed:
        raise SystemExit(f"These jobs failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
