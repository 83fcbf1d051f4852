"""Run a step that several scikit-learn pipelines begin with once, as its cost was counted."""

from __future__ import annotations

import copy
import hashlib
import io
import pickle
from typing import Any

from prune_cli.core.arithmetic import Array
from prune_cli.core.serving.estimators import in_fitted_order
from prune_cli.core.serving.rows import take_rows


class SharedSteps:
    """Knows which models have shared steps, and which fitted steps are alike.

    ``counts`` says how many of its first steps each such model shares, by the costs file. That is
    not taken on trust: two steps are run as one only if their fitted state is the same.
    """

    def __init__(self, counts: dict[str, int]) -> None:
        self.counts = counts
        self._known: dict[tuple[str, int], tuple[list[Any], object]] = {}

    def key(self, name: str, place: int, step: Any) -> object:
        """A value that is equal for steps that do the same work.

        It is worked out again whenever the step is replaced, or refitted to new attributes.
        """
        state = [step, *getattr(step, "__dict__", {}).values()]
        known_state, key = self._known.get((name, place), ([], None))
        if list(map(id, state)) != list(map(id, known_state)):
            key = _digest(step)
            self._known[name, place] = state, key
        return key


def _digest(step: Any) -> object:
    """What cannot be pickled is alike only to itself."""
    pickler = pickle.Pickler(stream := io.BytesIO())
    # Without its memo, a pickle depends on values alone, and not on which objects hold them.
    pickler.fast = True
    try:
        pickler.dump(step)
    except Exception:
        return id(step)
    return hashlib.sha256(stream.getvalue()).digest()


def _pipeline_steps(model: Any) -> list[Any]:
    """The steps that act when a pipeline predicts, ending in its estimator."""
    if type(model).__name__ != "Pipeline" or not type(model).__module__.startswith("sklearn."):
        return [model]
    *steps, final = (step for _, step in model.steps)
    return [*(step for step in steps if hasattr(step, "transform")), *_pipeline_steps(final)]


class ModelInputs:
    """The rows of one call, and what the shared steps have made of them so far."""

    def __init__(self, shared: SharedSteps, models: Any, X: Any) -> None:
        self._shared, self._models, self._X = shared, models, X
        self._transformed: dict[tuple[object, ...], Any] = {}

    def keep(self, rows: Array) -> None:
        """Go on with only these rows."""
        self._X = take_rows(self._X, rows)
        self._transformed = {key: take_rows(X, rows) for key, X in self._transformed.items()}

    def of(self, name: str) -> tuple[Any, Any]:
        """The models and the rows to read this model with: its last step, if it shares others."""
        if name not in self._shared.counts or name not in self._models:
            return self._models, self._X
        pipeline = getattr(self._models[name], "best_estimator_", self._models[name])
        *steps, estimator = _pipeline_steps(pipeline)
        if not steps:
            return self._models, self._X

        count = self._shared.counts[name]
        X = in_fitted_order(name, pipeline, self._X)
        keys: tuple[object, ...] = ()
        for place, step in enumerate(steps[:count]):
            keys += (self._shared.key(name, place, step),)
            if keys not in self._transformed:
                self._transformed[keys] = step.transform(X)
            # The next step may overwrite its input, which other models have yet to read.
            X = copy.deepcopy(self._transformed[keys])
        for step in steps[count:]:
            X = step.transform(X)
        return {name: estimator}, X
