"""Prints each family's rates of false claims, its coverage and its power.

python benchmarks/studies [--trials N] [FAMILY...]
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from studies.designs import FAMILIES
from studies.judging import judged, rates_of
from studies.running import drawn, verdict
from studies.world import install


def outcomes(family: str, trial: int) -> list[tuple[str, bool]]:
    with drawn(family, trial) as (world, options):
        return list(judged(world, verdict(world, options)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    parser.add_argument("--trials", type=int, default=300)
    args = parser.parse_args()
    with (
        TemporaryDirectory() as plugins,
        ProcessPoolExecutor(initializer=install, initargs=[Path(plugins)]) as pool,
    ):
        for family in args.families or FAMILIES:
            started = time.monotonic()
            rates = rates_of(
                chain.from_iterable(pool.map(outcomes, repeat(family), range(args.trials)))
            )
            shown = (
                f"{name} {hits / cases:.1%} of {cases}"
                for name, (hits, cases) in sorted(rates.items())
            )
            print(f"{family} ({time.monotonic() - started:.0f} s): {'; '.join(shown)}", flush=True)


if __name__ == "__main__":
    main()
