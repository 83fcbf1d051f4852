"""Interrupts, full disks, closed pipes and memory caps leave no partial file and no traceback."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.cli.shell import PRUNE, shell
from tests.pools import SAMPLES, hard_pool, named, write

TREES = SAMPLES / "cancer_adaboost.parquet"

# Stands in for a person who presses Ctrl-C while the output is half written.
INTERRUPTED = """
import os, sys
from prune_cli.cli.main import main
os.fsync = lambda _: os.kill(os.getpid(), {})
main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing(tmp_path, number):
    (output := tmp_path / "out.json").write_text("old")
    command = [sys.executable, "-c", INTERRUPTED.format(int(number)), "diversity", TREES]
    done = subprocess.run(
        [*command, "-o", output],
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stderr) == (130, b"")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["out.json", "out.parquet"])
def test_a_disk_that_fills_up(tmp_path, name):
    (tmp_path / name).write_text("old")
    done = shell(f"ulimit -f 4; prune diversity '{TREES}' -o {name}", tmp_path)
    assert done.returncode == 2
    assert done.stderr == f"Error: {name}: cannot be written (File too large).\n"
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["diversity", "select --folds 0 --format names"])
def test_a_full_stdout(forked, tmp_path, command):
    done = shell(f"prune {command} '{TREES}' > /dev/full", tmp_path, forked)
    assert done.returncode == 2
    assert (
        done.stderr.splitlines()[-1]
        == "Error: stdout: cannot be written (No space left on device)."
    )


@pytest.mark.parametrize("name", ["json", "table", "parquet"])
def test_a_closed_pipe_ends_quietly(forked, name):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*forked, "diversity", TREES, "--format", name]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def peak_megabytes(arguments):
    """The exit code and peak memory of a run, which has a fresh parent so that it is its own."""
    parent = (
        "import resource, subprocess, sys;"
        "code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode;"
        "print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    report = subprocess.check_output([sys.executable, "-c", parent, *PRUNE, *arguments], text=True)
    code, peak = map(int, report.split())
    return code, peak / (2**20 if sys.platform == "darwin" else 2**10)


def test_too_many_models_are_refused_before_their_matrix_exists(tmp_path):
    votes, labels = hard_pool(10_001, 4)
    path = write(tmp_path / "p.parquet", {"label": labels, **named(votes)})
    code, peak = peak_megabytes(["diversity", path])
    assert code == 2
    assert peak < 400  # the matrix alone would take 800


def test_sums_that_would_not_fit_are_refused(prune, tmp_path):
    labels = np.arange(100) % 2
    path = write(tmp_path / "p.parquet", {"label": labels, **named([labels] * 2400)})
    assert "--folds 0" in prune.error("select", path, "--folds", 100)


def test_hard_labels_never_become_a_one_hot_tensor(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(20_000)
    votes = np.where(rng.random((8, 20_000)) < 0.7, labels, rng.permutation(labels))
    code, peak = peak_megabytes(
        ["select", write(tmp_path / "p.parquet", {"label": labels, **named(votes)})]
    )
    assert code == 0
    assert peak < 400  # one-hot, these would take 12,800
