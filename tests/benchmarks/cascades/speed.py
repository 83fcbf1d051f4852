"""The time and memory of `prune cascade`, beside `prune select --method blend`.

    python -m tests.benchmarks.cascades.speed POOL COSTS MEAN_COST
    python -m tests.benchmarks.cascades.speed --large [--rows 1000000]

The first takes a pool of your own. The second writes 100 models by 10 classes, 4 GB a million
rows.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks.markdown import markdown
from tests.benchmarks.speed.__main__ import best_of, module


def table(pool, costs, mean_cost, repeats):
    commands = {
        "select --method blend": ("--max-cost", mean_cost),
        "cascade": ("--mean-cost", mean_cost),
    }
    runs = [
        module("prune_cli", *name.split(), pool, "--costs", costs, *limit)
        for name, limit in commands.items()
    ]
    found = dict(zip(commands, best_of(runs, repeats), strict=True))
    blend = found["select --method blend"][0]
    rows = [[f"`{k}`", f"{t:.1f}", f"{t / blend:.1f}", f"{mb:.0f}"] for k, (t, mb) in found.items()]
    return markdown([["Command", "Seconds", "× blend", "Peak MB"], *rows])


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
        subprocess.check_call(module("tests.benchmarks.speed.synthetic", pool, "outputs", *shape))
        costs.write_text("model,cost\n" + "".join(f"m{i},{1 + i % 10}\n" for i in range(100)))
        print(table(pool, costs, 10, repeats=1))


if __name__ == "__main__":
    main()
