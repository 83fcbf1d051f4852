"""The time and memory of `prune cascade`, beside `prune select --method blend`.

    python -m tests.benchmarks.cascades.speed POOL COSTS MEAN_COST
    python -m tests.benchmarks.cascades.speed --large [--rows 1000000]

The first takes a pool of your own. The second writes 100 models by 10 classes, 4 GB a million
rows. Times are CPU seconds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.markdown import markdown
from tests.benchmarks.speed.__main__ import module


def measure(*arguments):
    """CPU seconds and peak MB."""
    child = subprocess.Popen(module("prune_cli", *arguments), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def table(pool, costs, mean_cost, repeats):
    commands = {
        "select --method blend": ("--max-cost", mean_cost),
        "cascade": ("--mean-cost", mean_cost),
    }
    found = {
        name: min(measure(*name.split(), pool, "--costs", costs, *limit) for _ in range(repeats))
        for name, limit in commands.items()
    }
    blend = found["select --method blend"][0]
    rows = [[f"`{k}`", f"{t:.1f}", f"{t / blend:.1f}", f"{mb:.0f}"] for k, (t, mb) in found.items()]
    return markdown([["Command", "CPU seconds", "× blend", "Peak MB"], *rows])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("own", nargs="*", metavar="POOL COSTS MEAN_COST")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--rows", type=int, default=1_000_000)
    flags = parser.parse_args()
    if not flags.large:
        if len(flags.own) != 3:
            parser.error("give POOL COSTS MEAN_COST, or --large")
        return print(table(*flags.own, repeats=3))
    with tempfile.TemporaryDirectory() as folder:
        pool, costs = Path(folder, "pool.parquet"), Path(folder, "costs.csv")
        shape = 100, flags.rows, 10
        subprocess.check_call(module("tests.benchmarks.speed.synthetic", pool, "soft", *shape))
        costs.write_text("model,cost\n" + "".join(f"m{i},{1 + i % 10}\n" for i in range(100)))
        print(table(pool, costs, 10, repeats=1))


if __name__ == "__main__":
    main()
