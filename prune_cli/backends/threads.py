"""Run passes over the data on this machine's cores."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from prune_cli.core.runner import Runner

# Each thread holds a batch and its working copies, so memory grows with their number.
MOST_DEFAULT_JOBS = 4


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_DEFAULT_JOBS)


@lru_cache(maxsize=1)
def _native_libraries(n_modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import adds one, so the number of modules is the key."""
    return ThreadpoolController()


@contextmanager
def thread_runner(jobs: int | None) -> Iterator[Runner]:
    """A pool of threads. BLAS gets none of its own: they would spin against these."""
    jobs = jobs or default_jobs()
    executor = ThreadPoolExecutor(jobs)
    try:
        with _native_libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
            yield Runner(executor, threads=jobs) if jobs > 1 else Runner()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
