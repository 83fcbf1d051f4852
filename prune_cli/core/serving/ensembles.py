"""Serve a selection or a cascade: call its models, and give the columns of `prune apply`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from prune_cli.core.arithmetic import (
    Array,
    Exit,
    Margins,
    RuleInputs,
    TaskArithmetic,
    decide,
    pool_stage,
    stage_input,
    stage_probabilities,
    tally,
    walk,
)
from prune_cli.core.serving.outputs import ClassCodes, ModelReader
from prune_cli.core.serving.rows import count_rows
from prune_cli.core.serving.shared_steps import ModelInputs, SharedSteps


def _one_row(values: Any) -> Array | None:
    return None if values is None else np.array([values], np.float64)


def _class_array(classes: list[Any]) -> Array:
    """Numbers stay numbers, also beside an unseen class that is text."""
    mixed = len({isinstance(label, str) for label in classes}) > 1
    return np.array(classes, dtype=object if mixed else None)


class Server:
    """What a selection and a cascade share. All that can be is worked out once, here."""

    def __init__(
        self, spec: dict[str, Any], task: TaskArithmetic, rule: Callable[..., Array]
    ) -> None:
        self.spec, self.task, self.rule = spec, task, rule
        self.readers = [ModelReader(model, spec, task) for model in spec["models"]]
        self.shared_steps = SharedSteps(spec.get("shared_steps", {}))
        self.classes = self.readers[0].classes
        self.class_array = _class_array(self.classes)
        # Predicted classes are counted, and never spread over a column for each class.
        self.counts_votes = task.chooses_class and (
            spec["votes"] or all(reader.gives_classes for reader in self.readers)
        )

    def class_codes(self) -> ClassCodes:
        return ClassCodes(self.classes, self.readers[0].codes)

    def named(self, positions: Array, classes: list[Any]) -> Array:
        names = self.class_array if classes is self.classes else _class_array(classes)
        return np.asarray(names[positions])


class SelectionServer(Server):
    """Calls every model on every row, and combines their outputs."""

    def __init__(
        self, spec: dict[str, Any], task: TaskArithmetic, rule: Callable[..., Array]
    ) -> None:
        super().__init__(spec, task, rule)
        self.weights = np.array([[model["weight"] for model in spec["models"]]], np.float64)
        self.thresholds = _one_row(spec["thresholds"])
        self.inputs = RuleInputs(task, _one_row(spec["intercept"]), spec["floor"], spec["link"])
        if spec["intercept"] is not None or self.thresholds is not None:
            self.counts_votes = False
        self.base_margin = None
        if self.readers[0].kind == "margins":
            self.base_margin = ModelReader({"name": "base_margin", "kind": "margins"}, spec, task)

    def predict(self, models: Any, X: Any) -> dict[str, Any]:
        n_rows, given = count_rows(X), ModelInputs(self.shared_steps, models, X)
        if self.counts_votes:
            return {"prediction": self._voted(given, n_rows)}
        scores = np.stack([each.scores(*given.of(each.name), n_rows) for each in self.readers])
        if self.spec["votes"]:
            scores = self.task.decide(scores)
        inputs = self.inputs
        if self.base_margin:
            inputs = inputs._replace(base_margin=self.base_margin.scores(models, X, n_rows))
        outputs = self.rule(scores, self.weights, inputs)
        decisions = decide(self.task, outputs, self.thresholds, self.spec["levels"])[0]
        if self.task.chooses_class:
            decisions = self.named(decisions, self.classes)
        if self.task.probabilistic and not self.spec["votes"]:
            return {"prediction": decisions, "probabilities": outputs[0]}
        return {"prediction": decisions}

    def _voted(self, given: ModelInputs, n_rows: int) -> Array:
        codes = self.class_codes()
        coded = [reader.votes(*given.of(reader.name), n_rows, codes) for reader in self.readers]
        votes, classes = codes.in_tie_order(np.stack(coded))
        shares = self.weights[0] / self.weights.sum()
        return self.named(tally(votes, shares, len(classes)).leaders()[0], classes)


class CascadeServer(Server):
    """Calls the models in order, each on the rows that no earlier stage has decided."""

    def __init__(
        self, spec: dict[str, Any], task: TaskArithmetic, rule: Callable[..., Array]
    ) -> None:
        super().__init__(spec, task, rule)
        self.exits = [
            Exit(
                np.array(stage["weights"]),
                None if stage["intercept"] is None else np.array(stage["intercept"]),
                stage["threshold"],
            )
            for stage in spec["stages"]
        ]

    def predict(self, models: Any, X: Any, route: Any = None, ids: Any = None) -> dict[str, Any]:
        n_rows, rule = count_rows(X), self.spec["combine"]
        calls = _CascadeCalls(self, models, X, n_rows)
        prediction = np.zeros(n_rows, self.class_array.dtype)
        stages = np.zeros(n_rows, np.intp)
        margins = np.zeros((n_rows, 0 if self.spec["votes"] else len(self.classes)))
        for exit_, rows, top, pooled in walk(self.exits, n_rows, calls.pool):
            if calls.classes is not self.classes:
                prediction = prediction.astype(object)
            prediction[rows] = self.named(top, calls.classes)
            stages[rows] = exit_.depth
            if not self.spec["votes"]:
                margins[rows] = pooled.values[:, : len(self.classes)]
        result = {"prediction": prediction, "stage": stages}
        if not self.spec["votes"]:
            result["probabilities"] = stage_probabilities(margins, rule)
        return result


class _CascadeCalls:
    """What the models have returned in one call, on the rows that are still undecided."""

    def __init__(self, server: CascadeServer, models: Any, X: Any, n_rows: int) -> None:
        self.server, self.given = server, ModelInputs(server.shared_steps, models, X)
        self.rows = np.arange(n_rows)
        self.inputs: list[Array] = []
        self.codes = server.class_codes()
        self.classes = server.classes

    def pool(self, exit_: Exit, rows: Array) -> Margins:
        server, spec = self.server, self.server.spec
        if len(rows) < len(self.rows):
            staying = np.searchsorted(self.rows, rows)
            self.inputs = [values[staying] for values in self.inputs]
            self.given.keep(staying)
            self.rows = rows
        for reader in server.readers[len(self.inputs) : exit_.depth]:
            models, X = self.given.of(reader.name)
            if server.counts_votes:
                self.inputs.append(reader.votes(models, X, len(rows), self.codes))
            else:
                scores = reader.scores(models, X, len(rows))
                self.inputs.append(stage_input(scores, spec["combine"], spec["floor"]))
        inputs = np.stack(self.inputs)
        if server.counts_votes:
            inputs, self.classes = self.codes.in_tie_order(inputs)
        return pool_stage(inputs, exit_, len(self.classes), spec["combine"], spec["floor"])
