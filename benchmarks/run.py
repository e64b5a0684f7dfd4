"""Time this version beside an earlier one and lm-eval, and check that their answers agree."""

import argparse
import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path[1:1] = [str(ROOT), str(ROOT / "tests")]  # this checkout, and its scripted server

import hosted_models  # noqa: E402
import local_models  # noqa: E402
import overhead  # noqa: E402
import token_counts  # noqa: E402
from bench import Bench  # noqa: E402

RELEASED = "9328098"
JOBS = {
    "start-up": overhead.start_up,
    "grid": overhead.cached_grid,
    "reasoning": overhead.cached_reasoning,
    "BC": hosted_models.latency_and_cache,
    "architectures": token_counts.newer_architectures,
    "unshared": local_models.nothing_shared,
    "rate-limit": hosted_models.rate_limit,
    "large-grid": overhead.large_grid,
    "vllm": local_models.vllm_server,
    "A": local_models.shared_prefixes,
}


def source_of(commit: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds superglue/BoolQ and so on")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument(
        "--peer",
        type=Path,
        default=ROOT / ".venv-peer",
        help="lm-eval's environment; made if absent",
    )
    parser.add_argument("--earlier", default=RELEASED, help="the commit to compare with")
    parser.add_argument("--smoke", action="store_true", help="a few rows, to try the jobs out")
    args = parser.parse_args()
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        earlier = source_of(args.earlier, Path(folder))
        for source in (ROOT, earlier):
            compileall.compile_dir(source / "promptbench_sg", quiet=1)
        for name in args.only:
            start = time.monotonic()
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    folders = args.data.absolute(), earlier, args.peer.absolute(), Path(scratch)
                    JOBS[name](Bench(*folders, args.smoke))
            except (SystemExit, Exception) as problem:  # the jobs that follow are still wanted
                failed.append(name)
                print(f"{name} FAILED: {problem!s}")
            print(f"({name} took {time.monotonic() - start:.0f} s)\n", flush=True)
    if failed:
        raise SystemExit(f"These jobs failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
