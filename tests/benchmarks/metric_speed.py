"""What the slower metrics cost in CPU time, beside a `prune select` that does without them.

Run it with ``python -m tests.benchmarks.metric_speed``. Each time is that of a whole command on one
thread, at the best of three. The last column is the out-of-fold score, which a faster search must
not lower.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.markdown import markdown
from tests.pools import ROOT, named, soft_pool, task_pool, write

OWN_F1 = """
def f1(y_true, y_pred):
    found = ((y_true == 1) & (y_pred == 1)).sum()
    return 2 * found / ((y_true == 1).sum() + (y_pred == 1).sum())
"""

# The work, its pool, its flags, and the flags of the run that it is compared with.
CASES = [
    (
        "multilabel `--tune-threshold`",
        "labels",
        "--metric f1-macro --tune-threshold",
        "--metric f1-macro",
    ),
    ("multilabel `auc`", "labels", "--metric auc", "--metric brier"),
    ("an F1 in numpy", "binary", "--metric own:f1", "--metric f1"),
    ("scikit-learn's F1", "binary", "--metric sklearn.metrics:f1_score", "--metric f1"),
]


def write_pools(folder):
    """12 models on 1,500 samples of 100 labels, and 30 models on 20,000 samples of two classes."""
    outputs, labels = task_pool("multilabel", 12, 1_500, 100)
    write(folder / "labels.parquet", {"label": labels, **named(outputs.astype(np.float32))})
    outputs, labels = soft_pool(30, 20_000, 2)
    write(folder / "binary.parquet", {"label": labels, **named(outputs.astype(np.float32))})
    (folder / "own.py").write_text(OWN_F1)


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(folder, pool, flags):
    """The CPU time of one `prune select`, and its out-of-fold score."""
    command = [sys.executable, "-m", "prune_cli", "select", f"{pool}.parquet", *flags.split()]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
    start = cpu_seconds()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return cpu_seconds() - start, json.loads(done.stdout)["estimate"]["selection"]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_pools(folder)
        rows = [["Work", "Compared with", "CPU seconds", "Ratio", "Score"]]
        for work, pool, flags, plain_flags in CASES:
            # The two commands take turns, so that a slow minute of the machine hits both alike.
            runs = [[timed(folder, pool, own) for own in (flags, plain_flags)] for _ in range(3)]
            (seconds, score), (plain, _) = map(min, zip(*runs, strict=True))
            times = f"{seconds:.1f} against {plain:.1f}"
            rows.append([work, f"`{plain_flags}`", times, f"{seconds / plain:.1f}", f"{score:.4f}"])
        print(markdown(rows))


if __name__ == "__main__":
    main()
