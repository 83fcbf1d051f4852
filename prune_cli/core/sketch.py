"""A small sample of a column's hashes, which tells how much two files share.

It is the k minimum values sketch of Bar-Yossef et al. (2002): a value that is in both files is
in both sketches or in neither.
"""

from __future__ import annotations

import base64
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array

SKETCH_SIZE = 512
_ENTRY = np.dtype([("key", "<u4"), ("label", "u1")])


@dataclass(frozen=True)
class Sketch:
    """
    Attributes
    ----------
    hashes : in base64, the first four bytes of each hash, and a byte of its label's hash
    coincidence : how often two rows have the same label merely by their place in a file
    """

    hashes: str
    coincidence: float = 1.0

    @classmethod
    def of(cls, hashes: Array, labels: Array | int = 0, coincidence: float = 1.0) -> Sketch:
        """``hashes`` are those of the `sampled_rows`."""
        entries = np.zeros(len(hashes), _ENTRY)
        entries["key"], entries["label"] = hashes >> np.uint64(32), labels
        return cls(base64.b64encode(entries.tobytes()).decode(), coincidence)

    @property
    def entries(self) -> Array:
        with suppress(ValueError):
            return np.frombuffer(base64.b64decode(self.hashes), _ENTRY)
        return np.zeros(0, _ENTRY)

    def share_in(self, other: Sketch, *, counters: bool = False) -> float:
        """About what share of these values the other file holds too.

        With ``counters``, the values may be row numbers, so that one file's are (nearly) all in
        the other. Such a match counts only if the labels agree, and chance cannot explain that.
        """
        pair = self.entries, other.entries
        reach = min(own["key"].max() if len(own) >= SKETCH_SIZE else 2**32 - 1 for own in pair)
        ours, theirs = (own[own["key"] <= reach] for own in pair)
        _, here, there = np.intersect1d(ours["key"], theirs["key"], return_indices=True)
        if counters and len(here) >= 0.8 * min(len(ours), len(theirs)):
            chance = max(self.coincidence, other.coincidence)
            missed = np.count_nonzero(ours["label"][here] != theirs["label"][there])
            if (expected := (1 - chance) * len(here)) < 8 or missed > expected / 20:
                return 0.0
        return len(here) / max(1, len(ours))


def sampled_rows(hashes: Array) -> Array:
    """The first row of each of the smallest hashes, from the smallest."""
    limit = 4 * SKETCH_SIZE / len(hashes)
    while True:
        rows = np.flatnonzero(hashes <= np.uint64(min(2**64 - 1, int(limit * 2**64))))
        first = np.unique(hashes[rows], return_index=True)[1]
        if len(first) >= SKETCH_SIZE or limit >= 1:
            return rows[first[:SKETCH_SIZE]]
        limit *= 8
