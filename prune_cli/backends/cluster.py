"""Run passes over the data on an existing Dask cluster."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from prune_cli.core.errors import PruneError, missing_extra

CONNECT_SECONDS = 5
WORKER_SECONDS = 30
RETRIES = 2


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """An executor on the cluster at ``address``. Tasks that fail or lose their worker rerun."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise missing_extra("--scheduler", "dask") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PruneError(
            f"No Dask scheduler answers at {address} ({error}).\n"
            "Check the address, or leave out --scheduler to run on this machine."
        ) from error
    # BLAS rounds differently on several threads, and a local run gives it one.
    with client, threadpool_limits(1, "blas"):
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
            yield client.get_executor(pure=False, retries=RETRIES)
        except (KilledWorker, CancelledError, TimeoutError) as error:
            raise PruneError(f"The cluster at {address} could not do the work: {error}") from error
