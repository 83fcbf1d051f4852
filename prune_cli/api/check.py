"""Look a pool over before selecting from it."""

from __future__ import annotations

from prune_cli.api.predictions import Pool, open_with
from prune_cli.diagnostics.findings import Check, check_pool
from prune_cli.io.parquet.reader import Reader


def check(predictions: Pool) -> Check:
    """What is in a pool, and everything that looks wrong with it.

    Bad cells, which stop every other function, are findings here.

    Parameters
    ----------
    predictions : Predictions, path or frame
        Of any task, with or without labels.

    Returns
    -------
    Check
        The pool's ``task``, ``samples`` and ``classes``; its ``models``, each with its ``kind``
        and its ``score`` on ``metric``; and the ``findings``, each with a ``kind``, a ``message``
        and the ``models`` that it concerns.

    Examples
    --------
    >>> from prune_cli import from_arrays
    >>> pool = from_arrays({"a": [0, 1, 1], "b": [0, 1, 1]}, [0, 1, 0])
    >>> [(finding.kind, finding.models) for finding in check(pool).findings]
    [('duplicate', ('b',)), ('few-samples', ())]
    """
    return check_pool(open_with(Reader(lenient=True), predictions))
