"""CatBoost. Any subset of rounds takes an edit of its JSON."""

from __future__ import annotations

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np

from prune_cli.core.errors import InputError
from prune_cli.estimators.families.base import (
    Categories,
    Combination,
    MemberOutputs,
    NativeBoosting,
    log_odds,
    objectives,
)


def load(data: bytes) -> Any:
    return _typed(catboost.CatBoost().load_model(blob=data))


def learned_categories(model: Any) -> list[Categories]:
    """CatBoost takes categories as plain text or whole numbers, and keeps only their hashes."""
    places = model.get_cat_feature_indices()
    return [Categories(model.feature_names_[place], place, (), typed=False) for place in places]


def _typed(model: Any) -> Any:
    """A classifier or a regressor. A regressor applies its link only if it is told its loss."""
    kind = catboost.CatBoostClassifier if len(model.classes_) else catboost.CatBoostRegressor
    loss = model.get_all_params()["loss_function"]
    return kind(loss_function=loss).load_model(blob=model._serialize_model())


class CatBoost(NativeBoosting):
    formats = (".cbm",)
    objectives = objectives(
        "Logloss CrossEntropy MultiClass", "RMSE MAE MAPE Huber LogCosh Lq", "Poisson Tweedie"
    )

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not model.is_fitted():
            raise InputError(f"this {type(model).__name__} is not fitted.")
        self.booster = model if type(model) is catboost.CatBoost else None
        self.set_objective(model.get_all_params()["loss_function"].partition(":")[0])
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise InputError("CatBoost cannot rebuild a model with text or embedding features.")
        self.n_rounds, self.width = model.tree_count_, len(model.classes_)

    def outputs(self, X: Any) -> MemberOutputs:
        pool = catboost.Pool(X, cat_features=self.model.get_cat_feature_indices())
        staged = self.model.staged_predict(pool, prediction_type="RawFormulaVal")
        stages = [np.reshape(stage, (len(stage), -1)) for stage in staged]
        base = np.zeros_like(stages[0]) + self.model.get_scale_and_bias()[1]
        return MemberOutputs(list(log_odds(np.diff([base, *stages], axis=0))), log_odds(base))

    def booster_outputs(self, X: Any) -> Any:
        kind = "Probability" if self.task.exclusive else "Exponent" if self.link else None
        return self.model.predict(X, prediction_type=kind or "RawFormulaVal")

    def keep(self, kept: Combination) -> Any:
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            self.model.save_model(path, format="json")
            document = json.loads(path.read_bytes())
            for key in {"oblivious_trees", "trees"} & document.keys():
                document[key] = [document[key][member] for member in kept.weights]
            document["model_info"].pop("training", None)
            path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")
            small = self.model.copy().load_model(path, format="json")
        values, leaves = small.get_leaf_values(), small.get_tree_leaf_counts().astype(int)
        weights = np.repeat(list(kept.weights.values()), leaves * (len(values) // leaves.sum()))
        small.set_leaf_values(values * weights)
        return small

    def to_bytes(self, extension: str) -> bytes:
        return bytes(self.model._serialize_model())
