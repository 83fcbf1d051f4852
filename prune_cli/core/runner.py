"""Share work among threads or a cluster's workers, and report how far it has come."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Runner:
    """Where work runs, and who is told how far it has come: ``progress(task, done, total)``.

    ``threads`` is the executor's size if it shares this process's memory, so that it can be
    handed decoded batches. Any other executor is handed paths and row groups.
    """

    executor: Executor | None = None
    progress: Callable[[str, int, int], None] | None = None
    remote: bool = False
    threads: int = 0

    def report(self, task: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(task, done, total)

    def track(self, task: str, items: Iterable[T], total: int) -> Iterator[T]:
        self.report(task, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            self.report(task, done, total)

    def map(
        self,
        task: str,
        function: Callable[[Any], T],
        items: Iterable[Any],
        at_once: int | None = None,
    ) -> Iterator[T]:
        """``function`` of each item, in order, with all or only ``at_once`` of them under way."""
        listed = list(items)
        return self.track(task, self.stream(function, listed, at_once or len(listed)), len(listed))

    def stream(self, function: Callable[[Any], T], items: Iterable[Any], ahead: int) -> Iterator[T]:
        """``function`` of each item, in order, with at most ``ahead`` items under way."""
        if self.executor is None:
            yield from map(function, items)
            return
        pending: deque[Future[T]] = deque()
        try:
            for item in items:
                pending.append(self.executor.submit(function, item))
                if len(pending) >= ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
