"""Cut a pool into blocks of samples, and say which blocks train and which test.

A batch's ``fold`` column holds its samples' blocks. Counts are kept by block, so that any
training set is a sum.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.blocks import SubdividedPart, part_sizes, stratify
from prune_cli.core.errors import OptionError
from prune_cli.core.predictions import Predictions
from prune_cli.core.sample_columns import with_codes
from prune_cli.core.settings import DEFAULT_FOLDS, MAX_FOLDS, Settings

Blocks = tuple[int, ...]
# Where a training set may be a single fold that must be split again, a fold has this many blocks.
SUBDIVISIONS = 3


@dataclass(frozen=True)
class Split:
    train: Blocks
    test: Blocks


@dataclass(frozen=True, eq=False)
class Folds:
    """``predictions`` carry their blocks. ``finer`` serves where ``splits`` leave nothing."""

    predictions: Predictions
    splits: tuple[Split, ...]
    finer: tuple[Split, ...] = ()

    def within(self, blocks: Blocks) -> list[Split]:
        """The splits of these blocks alone."""
        for splits in (self.splits, self.finer):
            inner = (
                Split(*(tuple(b for b in side if b in blocks) for side in (s.train, s.test)))
                for s in splits
            )
            if found := [split for split in inner if split.train and split.test]:
                return found
        return []


@dataclass(frozen=True)
class Splitter(ABC):
    """``warnings`` say where it is not what the user asked for."""

    n_folds: int
    seed: int = 0
    warnings: tuple[str, ...] = ()

    name = ""
    forward = False

    @abstractmethod
    def assign(self, predictions: Predictions) -> Predictions:
        """The pool with each sample's fold in its batches."""

    def split(self, predictions: Predictions, depth: int = 0) -> Folds:
        """``depth`` is how many times a training set will itself be split."""
        predictions = self.assign(predictions)
        if not depth or predictions.n_folds >= depth + 2:
            return Folds(predictions, _leave_one_out(np.arange(predictions.n_folds)))
        return _subdivided(predictions, _leave_one_out(np.arange(predictions.n_folds)))


class Stratified(Splitter):
    """Shuffled folds with like shares of each class."""

    name = "stratified"

    def assign(self, predictions: Predictions) -> Predictions:
        n_folds = min(self.n_folds, predictions.n_samples)
        parts = stratify(predictions.parts, predictions.task, n_folds, self.seed)
        return replace(predictions, parts=parts, n_folds=n_folds)


class Given(Splitter):
    """The file's own fold column."""

    name = "given"

    def assign(self, predictions: Predictions) -> Predictions:
        return predictions


class Grouped(Splitter):
    """Whole groups, shuffled and then dealt out from the largest, back and forth."""

    name = "grouped"

    def assign(self, predictions: Predictions) -> Predictions:
        codes = predictions.columns["group"].codes
        sizes = np.bincount(codes)
        n_folds = min(self.n_folds, len(sizes))
        shuffled = np.random.default_rng(self.seed).permutation(len(sizes))
        turns = np.argsort(shuffled[np.argsort(-sizes[shuffled], kind="stable")]) % (2 * n_folds)
        return _with_blocks(predictions, np.minimum(turns, 2 * n_folds - 1 - turns)[codes])


class TimeOrdered(Splitter):
    """Periods of about equal size. Each but the first is tested on all that came before it."""

    name = "time-ordered"
    forward = True

    def assign(self, predictions: Predictions, per_period: int = 1) -> Predictions:
        codes = predictions.columns["time"].codes
        sizes = np.bincount(codes)
        middles = (sizes.cumsum() - sizes / 2) / len(codes)
        blocks = (middles * (self.n_folds + 1) * per_period).astype(np.intp)
        return _with_blocks(predictions, blocks[codes])

    def split(self, predictions: Predictions, depth: int = 0) -> Folds:
        per_period = SUBDIVISIONS if depth else 1
        predictions = self.assign(predictions, per_period)
        blocks = np.arange(predictions.n_folds)
        return Folds(predictions, _forward(blocks // per_period), _forward(blocks))


@dataclass(frozen=True)
class External(Splitter):
    """A scikit-learn splitter. A sample is scored by the first split that tests it."""

    splitter: Any = None

    name = "given"

    def assign(self, predictions: Predictions) -> Predictions:
        return self.split(predictions).predictions

    def split(self, predictions: Predictions, depth: int = 0) -> Folds:
        tested, roles = np.zeros(predictions.n_samples, bool), []
        for train, test in self._indices(predictions):
            role = np.zeros(len(tested), np.int8)
            role[train] = 1
            if role[test].any():
                raise OptionError("The splitter gives a sample for both training and testing.")
            role[test] = np.where(tested[test], 1, 2)
            tested[test] = True
            roles += [role] if (role == 2).any() else []
        patterns, blocks = np.unique(np.array(roles), axis=1, return_inverse=True)
        if patterns.shape[1] > MAX_FOLDS:
            raise OptionError(f"The splitter cuts the samples into more than {MAX_FOLDS} parts.")
        splits = tuple(Split(_where(role == 1), _where(role == 2)) for role in patterns)
        predictions = _with_blocks(predictions, blocks.ravel())
        return _subdivided(predictions, splits) if depth else Folds(predictions, splits)

    def _indices(self, predictions: Predictions) -> list[tuple[Array, Array]]:
        labels = np.concatenate([batch.truth for batch in predictions.batches(scores=False)])
        groups = [predictions.columns["group"].codes] if "group" in predictions.columns else []
        try:
            return list(self.splitter.split(np.zeros((len(labels), 1)), labels, *groups))
        except (TypeError, ValueError) as error:
            raise OptionError(f"The splitter failed: {error}") from error


def choose_splitter(predictions: Predictions, settings: Settings) -> Splitter:
    """The user's splitter; else by time; else the file's folds; else by group; else stratified."""
    n_folds, columns = settings.folds or DEFAULT_FOLDS, predictions.columns
    if settings.splitter is not None:
        return External(n_folds, splitter=settings.splitter)
    given, warnings = predictions.n_folds > 1, []
    if "time" in columns:
        warnings += ["The fold column is not used: time decides the splits."] * given
        if "group" in columns:
            warnings.append(
                "Time decides the splits, so a group can be on both sides of one. The estimate "
                "holds for later rows of these groups, and may be optimistic for new groups."
            )
        return TimeOrdered(n_folds, settings.seed, tuple(warnings))
    if given and "group" in columns and _splits_groups(predictions):
        given = False
        warnings.append(
            f"The fold column is not used: it splits the rows of one {columns['group'].name!r}. "
            "If the models were trained on those folds, their predictions are optimistic too."
        )
    if not given:
        kind = Grouped if "group" in columns else Stratified
        return kind(n_folds, settings.seed, tuple(warnings))
    if settings.chose("folds") and settings.folds not in (0, predictions.n_folds):
        warnings.append(
            f"--folds {settings.folds} is not used: the file's fold column gives "
            f"{predictions.n_folds} folds. Remove that column to make new ones."
        )
    return Given(predictions.n_folds, settings.seed, tuple(warnings))


def unsplit(predictions: Predictions) -> Folds:
    """Every sample in block 0, whatever the file's fold column says."""
    if predictions.n_folds:
        predictions = _with_blocks(predictions, np.zeros(predictions.n_samples, np.int16))
    return Folds(replace(predictions, n_folds=0), ())


def _splits_groups(predictions: Predictions) -> bool:
    folds = np.concatenate([batch.columns["fold"] for batch in predictions.batches(scores=False)])
    group = predictions.columns["group"]
    return len(np.unique(folds * group.n_values + group.codes)) > group.n_values


def _where(mask: Array) -> Blocks:
    return tuple(np.flatnonzero(mask).tolist())


def _leave_one_out(folds: Array) -> tuple[Split, ...]:
    """``folds`` holds the fold of each block."""
    return tuple(Split(_where(folds != k), _where(folds == k)) for k in np.unique(folds))


def _forward(periods: Array) -> tuple[Split, ...]:
    return tuple(Split(_where(periods < k), _where(periods == k)) for k in np.unique(periods))


def _with_blocks(predictions: Predictions, blocks: Array) -> Predictions:
    parts = with_codes(
        predictions.parts, part_sizes(predictions.parts), {"fold": blocks.astype(np.int16)}
    )
    return replace(predictions, parts=parts, n_folds=int(blocks.max()) + 1)


def _subdivided(predictions: Predictions, splits: tuple[Split, ...]) -> Folds:
    starts = np.cumsum([0, *part_sizes(predictions.parts)]).tolist()
    parts = map(SubdividedPart, predictions.parts, starts, [SUBDIVISIONS] * len(starts))
    folds, pieces = np.divmod(np.arange(predictions.n_folds * SUBDIVISIONS), SUBDIVISIONS)
    return Folds(
        replace(predictions, parts=tuple(parts), n_folds=len(folds)),
        tuple(Split(*(_where(np.isin(folds, side)) for side in (s.train, s.test))) for s in splits),
        _leave_one_out(pieces),
    )
