import os
import pickle
import signal

import numpy as np
import pytest

from prune_cli import read_predictions
from prune_cli.backends import cluster
from tests.pools import named, task_pool, write

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture(scope="module")
def scheduler():
    # Dask is slow to import, so only the pytest worker that gets these tests loads it.
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as running:
        yield running.scheduler_address


def tasks_run(address):
    from distributed import Client

    with Client(address) as client:
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "arguments",
    [
        ["diversity", "--measure", "pv"],
        ["select", "--folds", 2],
        ["select", "--method", "blend", "--metric", "auc", "--size", 2, "--folds", 0],
        ["select", "--method", "greedy", "--steps", 2, "--folds", 2],
        ["compare", "--methods", "blend,top", "--no-time", "--folds", 2],
    ],
)
def test_a_cluster_gives_the_local_bytes(prune, scheduler, parts, arguments):
    before = tasks_run(scheduler)
    remote = prune(*arguments, parts, "--scheduler", scheduler).stdout
    assert remote == prune(*arguments, parts).stdout
    assert tasks_run(scheduler) >= before + 12


@pytest.mark.parametrize("task", ["classification", "regression", "multilabel"])
def test_a_cluster_checks_evaluates_and_applies_every_task(prune, scheduler, tmp_path, task):
    outputs, labels = task_pool(task, 4, 400)
    columns = {"label": labels, "site": np.arange(400) % 3, **named(outputs)}
    pool = write(tmp_path / "p.parquet", columns, row_group_size=100)
    ruined = write(tmp_path / "r.parquet", columns | {"label": labels[::-1]}, row_group_size=100)
    flags, chosen = ("--task", task, "--slice-column", "site"), tmp_path / "s.json"
    prune("select", pool, *flags, "--size", 2, "--folds", 0, "-o", chosen)
    by_class = [] if task == "regression" else ["--max-class-drop", 9]
    for code, *words in (
        (0, "select", pool, "--method", "blend", "--folds", 2),
        (0, "check", pool),
        (0, "apply", chosen, pool),
        (0, "evaluate", chosen, pool, "--allow-overlap", "--max-slice-drop", 9, *by_class),
        (2, "evaluate", chosen, ruined, "--max-drop", 9),
    ):
        remote = prune(*words, *flags, "--scheduler", scheduler, code=code).stdout
        assert remote == prune(*words, *flags, code=code).stdout


def test_a_worker_killed_midway_changes_nothing(prune, scheduler, parts, tmp_path_factory):
    from distributed import Client, WorkerPlugin

    marker = tmp_path_factory.mktemp("worker") / "killed"

    class DieOnce(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing" and "scan_part" in str(key)
            if self.started == 3 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    with Client(scheduler) as client:
        client.register_plugin(DieOnce(), name="die-once")
    remote = prune("select", parts, "--folds", 2, "--scheduler", scheduler).stdout
    assert marker.exists()
    assert remote == prune("select", parts, "--folds", 2).stdout


def test_bad_input_on_a_worker_is_still_a_clear_error(prune, scheduler, parts):
    pool = read_predictions(parts)
    assert len(pickle.dumps(pool.parts[0])) < 2000  # a path and a plan, not the data
    data = bytearray((parts / "7.parquet").read_bytes())
    data[4000:9000] = bytes(5000)
    (parts / "7.parquet").write_bytes(data)
    assert "7.parquet" in prune.error("select", parts, "--scheduler", scheduler)


def test_a_task_that_fails_once_runs_again(scheduler, tmp_path):
    def read(marker):
        if not marker.exists():
            marker.touch()
            raise OSError("connection reset")
        return "read"

    with cluster.cluster_executor(scheduler) as executor:
        assert executor.submit(read, tmp_path / "tried").result() == "read"


def test_a_scheduler_that_is_not_there(prune, parts, closed_port, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    message = prune.error("select", parts, "--scheduler", f"tcp://127.0.0.1:{closed_port}")
    assert "No Dask scheduler answers" in message
