import os
import pickle
import signal

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from prune_cli import read_predictions
from prune_cli.backends import cluster


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as running:
        yield running.scheduler_address


def tasks_run(address):
    with Client(address) as client:
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "arguments",
    [
        ["diversity", "--measure", "pv"],
        ["select"],
        ["select", "--method", "blend", "--metric", "auc"],
        ["select", "--method", "greedy", "--steps", 4],
        ["compare", "--methods", "blend,top", "--no-time"],
    ],
)
def test_a_cluster_gives_the_local_bytes(prune, scheduler, parts, arguments):
    before = tasks_run(scheduler)
    remote = prune(*arguments, parts, "--scheduler", scheduler).stdout
    assert remote == prune(*arguments, parts).stdout
    assert tasks_run(scheduler) >= before + 12


def test_a_worker_killed_midway_changes_nothing(prune, scheduler, parts, tmp_path_factory):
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
    remote = prune("select", parts, "--scheduler", scheduler).stdout
    assert marker.exists()
    assert remote == prune("select", parts).stdout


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
