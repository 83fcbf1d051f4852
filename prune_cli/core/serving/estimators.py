"""Call a fitted estimator or booster as `prune extract` does, without importing its library."""

from __future__ import annotations

from typing import Any

from prune_cli.core.arithmetic import softmax

# The method of a scikit-learn estimator that returns each kind of output.
_METHODS = {"probabilities": "predict_proba", "logits": "decision_function"}


def estimator_output(name: str, model: Any, kind: str, X: Any) -> Any:
    """What the model gives for these rows, of the kind that was recorded for it."""
    X = in_fitted_order(name, model, X)
    library, method = type(model).__module__.split(".")[0], _METHODS.get(kind, "predict")
    if library == "xgboost" and hasattr(model, "inplace_predict"):
        return _xgboost_booster_output(model, kind, X)
    if library == "catboost" and kind == "values":
        # These losses fit the logarithm of the value, which a bare model would return.
        loss = str(model.get_all_params().get("loss_function"))
        logarithmic = loss.startswith(("Poisson", "Tweedie"))
        return model.predict(X, "Exponent" if logarithmic else "RawFormulaVal")
    if hasattr(model, method):
        return getattr(model, method)(X)
    if library == "lightgbm":
        return model.predict(X, raw_score=kind == "logits")
    if library == "catboost":
        return model.predict(X, "RawFormulaVal" if kind == "logits" else "Probability")
    raise ValueError(f"Model {name!r} is no function, and has no method that gives {kind}.")


def _xgboost_booster_output(booster: Any, kind: str, X: Any) -> Any:
    """After early stopping it uses the rounds up to the best one, as the estimator would."""
    best = booster.attr("best_iteration")
    rounds = (0, 0 if best is None else int(best) + 1)
    if kind == "logits":
        return booster.inplace_predict(X, iteration_range=rounds, predict_type="margin")
    output = booster.inplace_predict(X, iteration_range=rounds)
    # Under "multi:softmax" the output is the class, and only the margins hold the probabilities.
    if kind == "probabilities" and output.ndim == 1 and not (output % 1).any():
        margins = booster.inplace_predict(X, iteration_range=rounds, predict_type="margin")
        return softmax(margins) if margins.ndim == 2 else output
    return output


def in_fitted_order(name: str, model: Any, X: Any) -> Any:
    """A frame's columns by name, where the model knows them. Some would go by position."""
    if not hasattr(X, "columns") or not (wanted := _feature_names(model)):
        return X
    # A ColumnTransformer takes columns by name itself, and needs only those that it uses.
    if hasattr(model, "steps") and hasattr(model.steps[0][1], "transformers_"):
        return X
    columns = list(getattr(X, "column_names", X.columns))
    if columns == wanted:
        return X
    # LightGBM writes a space in a name as an underscore.
    present = {str(column).replace(" ", "_"): column for column in columns}
    present |= {str(column): column for column in columns}
    if missing := [feature for feature in wanted if feature not in present]:
        raise ValueError(f"Model {name!r} needs the column {missing[0]!r}, which the rows lack.")
    ordered = [present[feature] for feature in wanted]
    return X[ordered] if hasattr(X, "iloc") else X.select(ordered)


def _feature_names(model: Any) -> list[str]:
    """Empty if the model was fitted on an array, for which some libraries make up names."""
    names = None
    for attribute in ("feature_names_in_", "feature_names", "feature_names_", "feature_name"):
        if names is None:
            names = getattr(model, attribute, None)
    names = names() if callable(names) else names
    listed = [] if names is None else [str(name) for name in names]
    made_up = all(name in (str(place), f"Column_{place}") for place, name in enumerate(listed))
    return [] if made_up else listed
