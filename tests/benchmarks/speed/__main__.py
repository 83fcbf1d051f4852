"""Time the commands against the floor and the peers, and print the table of docs/performance.md.

This process stays small, because a child's peak memory starts from its parent's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.benchmarks.markdown import markdown

# What the cells are, then models, samples and classes.
POOLS = {
    "votes": ("votes", 1000, 100_000, 10),
    "probabilities": ("outputs", 100, 50_000, 100),
    "regression": ("values", 100, 2_000_000, 1),
    "binary": ("outputs", 50, 100_000, 2),
    "long": ("long", 50, 100_000, 2),
    "many": ("outputs", 2000, 1000, 10),
    "cascade": ("outputs", 100, 100_000, 10),
    "csv": ("csv", 20, 100_000, 2),
}
FLOOR_BATCHES = (0, 1000, 4000, 20_000)
# Each command, and whether it is also run on ten times the rows.
WORK = {
    "votes": {"diversity --format parquet": False, "select": True},
    "probabilities": {"diversity": False, "select": True, "select --method blend": True},
    "regression": {"select": True},
    "binary": {
        "select --method blend": False,
        "select --method greedy": False,
        "select --method greedy --metric auc": False,
    },
    "long": {"select --method blend": True},
    "many": {"select --method blend": False, "select --method blend --folds 0": False},
    "cascade": {"cascade --mean-cost 3": True},
    "csv": {"import -o -": True},
}
COLUMNS = ["Seconds", "× floor", "Peak MB", "Tenfold: × time", "× memory"]
PEERS = [
    ("`greedy` on log loss, 25 steps, 100 × 50,000 × 10", "AutoGluon"),
    ("`greedy` on accuracy, the same", "AutoGluon"),
    ("Q matrix, 100 × 10,000", "DESlib"),
]


def module(name, *arguments):
    return [sys.executable, "-m", name, *map(str, arguments)]


def measure(command):
    """The time in seconds and the peak memory in MB."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"Failed: {' '.join(command)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def best_of(commands, repeats):
    """Each command's shortest time and largest peak. They take turns, so drift hits all alike."""
    rounds = [list(map(measure, commands)) for _ in range(repeats)]
    return [
        (min(t for t, _ in runs), max(m for _, m in runs)) for runs in zip(*rounds, strict=True)
    ]


def prune(work, path):
    return module("prune_cli", *work.split(), path)


def written(path, kind, n_models, n_samples, n_classes):
    if not path.exists():
        unfinished, shape = path.with_suffix(".part"), (n_models, n_samples, n_classes)
        subprocess.check_call(module("tests.benchmarks.speed.synthetic", unfinished, kind, *shape))
        unfinished.rename(path)
    return path


def tenfold(path, kind, n_models, n_samples, n_classes):
    """Ten links to a wide file. Files with ids are written anew."""
    larger = path.with_name(f"{path.name}-tenfold")
    if kind in ("long", "csv"):
        return written(larger, kind, n_models, 10 * n_samples, n_classes)
    if not larger.exists():
        larger.mkdir()
        for part in range(10):
            Path(larger, f"{part}.parquet").symlink_to(path.resolve())
    return larger


def pool_rows(pool, folder, repeats, grown):
    path = written(Path(folder, pool), *POOLS[pool])
    sizes = () if pool in ("long", "csv") else FLOOR_BATCHES
    floors = [module("tests.benchmarks.speed.floor", path, size) for size in sizes]
    found = best_of([*floors, *(prune(work, path) for work in WORK[pool])], repeats)
    floor = min(found[: len(floors)], default=[None])[0]
    for (work, grows), (seconds, peak) in zip(
        WORK[pool].items(), found[len(floors) :], strict=True
    ):
        growth = ["", ""]
        if grows and grown:
            longer, larger = measure(prune(work, tenfold(path, *POOLS[pool])))
            growth = [f"{longer / seconds:.1f}", f"{larger / peak:.2f}"]
        times = f"{seconds:.1f}", f"{seconds / floor:.1f}" if floor else ""
        yield [f"`{work}`", pool, *times, f"{peak:.0f}", *growth]


def peer_table():
    times = json.loads(subprocess.check_output(module("tests.benchmarks.speed.peers")))
    rows = [["In one process", "Seconds", "Peer", "Its seconds", "× faster"]]
    for (work, peer), (ours, theirs) in zip(PEERS, times, strict=True):
        rows.append([work, f"{ours:.3f}", peer, f"{theirs:.1f}", f"{theirs / ours:.0f}"])
    return rows


@click.command()
@click.argument("pools", nargs=-1, type=click.Choice(list(POOLS)))
@click.option("--folder", type=click.Path(exists=True), help="Keep the 5 GB of pools here.")
@click.option("--repeats", default=3, show_default=True, type=click.IntRange(1))
@click.option("--tenfold/--no-tenfold", "grown", default=True)
@click.option("--peers/--no-peers", default=True, help="The peers come with the `peers` extra.")
def main(pools, folder, repeats, grown, peers):
    """Time the work on POOLS, or on all of them."""
    rows = [["`prune`", "Pool", *COLUMNS]]
    with tempfile.TemporaryDirectory() as scratch:
        for pool in pools or POOLS:
            rows += pool_rows(pool, folder or scratch, repeats, grown)
    click.echo(f"{markdown(rows)}\n")
    if peers:
        click.echo(markdown(peer_table()))


if __name__ == "__main__":
    main()
