"""Predict by calling the models themselves.

`prune export` copies these functions into its file, so they use numpy and nothing else. They
read a spec, the plain data that `Selection.serving_spec` gives.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def run_selection(spec: dict[str, Any], models: Any, X: Any) -> dict[str, Any]:
    """Call every model on every row, and combine their outputs."""
    task, rule, n_rows = spec["task"], spec["combine"], _count(X)
    total: Any = 0.0
    for model in spec["models"]:
        total = total + model["weight"] * _contribution(spec, model, models, X, n_rows)
    if rule in ("mean", "vote"):
        outputs = total / sum(model["weight"] for model in spec["models"])
    elif rule == "sum":
        base = {"name": "base_margin", "kind": "margins"}
        outputs = _link(spec, total + _outputs(spec, base, models, X, n_rows))
    else:
        outputs = _link(spec, total + np.array(spec["intercept"]))
    result = {"prediction": _decide(spec, outputs)}
    if rule != "vote" and task != "regression":
        result["probabilities"] = outputs
    return result


def run_cascade(spec: dict[str, Any], models: Any, X: Any) -> dict[str, Any]:
    """Call the models in order, each on the rows that no earlier stage has decided."""
    n_rows = _count(X)
    margins, ran = np.zeros((n_rows, len(spec["classes"]))), np.zeros(n_rows, int)
    undecided = np.arange(n_rows)
    seen: list[Any] = []
    for stage in spec["stages"]:
        if not len(undecided):
            break
        rows = X if len(undecided) == n_rows else _take(X, undecided)
        for model in spec["models"][len(seen) : len(stage["weights"])]:
            seen.append(_contribution(spec, model, models, rows, len(undecided)))
        pooled = np.array(stage["intercept"] or 0.0)
        for weight, values in zip(stage["weights"], seen, strict=True):
            pooled = pooled + weight * values
        margins[undecided], ran[undecided] = pooled, len(seen)
        ranked = np.sort(pooled, axis=1)
        stay = ranked[:, -1] - ranked[:, -2] < stage["threshold"]
        if not stay.all():
            undecided, seen = undecided[stay], [values[stay] for values in seen]
    result = {"prediction": _top_class(spec, margins), "stage": ran}
    if spec["combine"] == "stack":
        result["probabilities"] = _softmax(margins)
    elif spec["combine"] == "mean":
        result["probabilities"] = margins / margins.sum(axis=1, keepdims=True)
    return result


def _contribution(
    spec: dict[str, Any], model: dict[str, Any], models: Any, X: Any, n_rows: int
) -> Any:
    """One model's outputs, on the scale on which the rule adds them."""
    values, multilabel = _outputs(spec, model, models, X, n_rows), spec["task"] == "multilabel"
    if spec["combine"] == "vote" and multilabel:
        return values > 0.5
    if spec["combine"] == "vote":
        return values.argmax(axis=1)[:, None] == np.arange(values.shape[1])
    if spec["combine"] != "stack" or spec["task"] == "regression":
        return values
    logs = np.log(values + spec["floor"])
    return logs - np.log(1 - values + spec["floor"]) if multilabel else logs


def _outputs(spec: dict[str, Any], model: dict[str, Any], models: Any, X: Any, n_rows: int) -> Any:
    """Call a model, and read what it gives as (n_rows, n_outputs) by its recorded kind."""
    name, kind, classes = model["name"], model["kind"], spec["classes"]
    if name not in models:
        raise ValueError(f"No function is given for model {name!r}.")
    given, exclusive = np.asarray(models[name](X)), spec["task"] == "classification"
    values = given[:, None] if given.ndim == 1 else given
    one = len(classes) < 2 or (exclusive and (len(classes) == 2 or kind == "classes"))
    if values.shape not in ((n_rows, len(classes) or 1), (n_rows, 1) if one else None):
        raise ValueError(
            f"Model {name!r} gave shape {given.shape} for {n_rows} rows. It should give {kind}"
            + (f", with {len(classes)} columns." if not one else ".")
        )
    if kind == "classes" and exclusive and values.shape[1] == 1:
        return _one_hot(name, values[:, 0], classes)
    values = values.astype(float)
    if kind == "logits" and exclusive:
        values = _softmax(values)
    elif kind == "logits":
        values = 0.5 + 0.5 * np.tanh(values / 2)
    if not np.isfinite(values).all():
        raise ValueError(f"Model {name!r} gave a missing or infinite value.")
    if kind not in ("probabilities", "classes"):
        return values
    if exclusive and values.shape[1] < len(classes):
        values = np.concatenate([1 - values, values], axis=1)
    sums = values.sum(axis=1, keepdims=True) if exclusive else 1.0
    off = np.abs(sums - 1) > 0.05 if not spec["rescale"] else sums <= 0
    if (values < -1e-6).any() or np.any(off) or (not exclusive and (values > 1 + 1e-6).any()):
        raise ValueError(f"Model {name!r} should give {kind}, as it did when it was chosen.")
    return np.clip(values / sums, 0, 1)


def _one_hot(name: str, predicted: Any, classes: list[Any]) -> Any:
    """A class may also be given by its position, unless the classes are numbers themselves."""
    places: dict[Any, int] = {label: place for place, label in enumerate(classes)}
    places |= {str(label): place for label, place in places.items()}
    if all(isinstance(label, str) for label in classes) and not any(map(str.isdigit, classes)):
        places |= {place: place for place in range(len(classes))}
    found = [places.get(label, places.get(str(label))) for label in predicted.tolist()]
    if None in found:
        label = predicted.tolist()[found.index(None)]
        raise ValueError(f"Model {name!r} gave {label!r}, which is not one of the classes.")
    return (np.array(found, int)[:, None] == np.arange(len(classes))).astype(float)


def _link(spec: dict[str, Any], margins: Any) -> Any:
    if spec["task"] == "classification":
        return _softmax(margins)
    if spec["task"] == "multilabel":
        return 0.5 + 0.5 * np.tanh(margins / 2)
    return np.exp(np.minimum(margins, 100)) if spec["link"] else margins


def _softmax(margins: Any) -> Any:
    """A single margin is the log odds of the second class."""
    if margins.shape[1] == 1:
        margins = np.concatenate([np.zeros_like(margins), margins], axis=1)
    powers = np.exp(margins - margins.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _decide(spec: dict[str, Any], outputs: Any) -> Any:
    """Thresholds cut each label's probability, the value, or the class's expected position."""
    task, thresholds = spec["task"], spec["thresholds"]
    if task == "multilabel":
        return (outputs >= np.array(thresholds or 0.5 + 1e-9)).astype(np.uint8)
    if thresholds is None:
        return outputs[:, 0] if task == "regression" else _top_class(spec, outputs)
    position = outputs[:, 0] if task == "regression" else outputs @ np.arange(outputs.shape[1])
    reached = (position[:, None] >= np.array(thresholds)).sum(axis=1)
    return np.array(spec["levels"] or spec["classes"])[reached]


def _top_class(spec: dict[str, Any], outputs: Any) -> Any:
    """A tie, up to rounding, goes to the first class."""
    top = outputs >= outputs.max(axis=1, keepdims=True) - 1e-7
    return np.array(spec["classes"])[top.argmax(axis=1)]


def _count(X: Any) -> int:
    if isinstance(X, dict):
        return _count(next(iter(X.values())))
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _take(X: Any, rows: Any) -> Any:
    """Some rows of a list, an array, a tensor, a sparse matrix, a frame, or a dict of those."""
    if isinstance(X, dict):
        return {name: _take(column, rows) for name, column in X.items()}
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]
