"""Small seeded tables, and a fitted model of every family and awkward variety."""

import io
import pickle
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from prune_cli import BoostedSVM, extract

NAMES = np.array(["ant", "bee", "cat"])
TRAIN, HELD_OUT = slice(0, 240), slice(240, None)


@cache
def data(n_classes, mixed=False):
    """A DataFrame and string labels. ``mixed`` adds a categorical feature and missing values."""
    X, y = make_classification(
        540, 6, n_informative=4, n_classes=n_classes, flip_y=0.1, random_state=0
    )
    frame = pd.DataFrame(X.round(3), columns=[f"size {i}" for i in range(6)])
    if mixed:
        rng = np.random.default_rng(0)
        codes = np.where(rng.random(len(y)) < 0.5, y, rng.integers(3, size=len(y)))
        frame["zone"] = pd.Categorical(np.array(["1.10", "1.1", "7"])[codes])
        frame.loc[::9, "size 0"] = np.nan
    return frame, NAMES[y]


def codes(labels):
    return np.searchsorted(NAMES, labels)


def _voters():
    return [
        ("linear", LogisticRegression()),
        ("gone", "drop"),
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(max_depth=4, random_state=0)),
        ("mute", GaussianNB()),
        ("near", make_pipeline(StandardScaler(), KNeighborsClassifier())),
    ]


def _encoded(model):
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(
        make_column_transformer((text, ["zone"]), remainder=SimpleImputer()), model
    )


def _bagging(member=None, **options):
    return ensemble.BaggingClassifier(member, 12, random_state=0, **options)


def _xgboost(**options):
    return xgboost.XGBClassifier(**{"n_estimators": 12, "max_depth": 3, "n_jobs": 1} | options)


def _lightgbm(**options):
    return lightgbm.LGBMClassifier(n_estimators=12, num_leaves=6, n_jobs=1, verbose=-1, **options)


def _catboost(**options):
    return catboost.CatBoostClassifier(12, depth=3, **CATBOOST, **options)


CATBOOST = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
SEEDED = {"n_estimators": 12, "random_state": 0}
VOTERS = {
    "forest": lambda: ensemble.RandomForestClassifier(**SEEDED),
    "forest-with-fractions": lambda: ensemble.RandomForestClassifier(min_samples_leaf=3, **SEEDED),
    "extra-trees": lambda: ensemble.ExtraTreesClassifier(**SEEDED),
    "bagging-feature-subsets": lambda: _bagging(max_features=4, bootstrap_features=True),
    "bagging-neighbors": lambda: _bagging(KNeighborsClassifier(), max_samples=0.3),
    "bagging-missed-class": lambda: _bagging(KNeighborsClassifier(3), max_samples=4),
    "bagging-no-probabilities": lambda: _bagging(RidgeClassifier(), max_features=3),
    "adaboost": lambda: ensemble.AdaBoostClassifier(**SEEDED),
    "adaboost-stopped-early": lambda: ensemble.AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=8), n_estimators=100, random_state=0
    ),
    "voting-soft": lambda: ensemble.VotingClassifier(
        _voters(), voting="soft", weights=[0.1, 5, 0.2, 0.3, 0, 0.3]
    ),
    "voting-hard": lambda: ensemble.VotingClassifier(_voters()),
    "pipeline-mixed": lambda: _encoded(ensemble.RandomForestClassifier(**SEEDED)),
    "boosted-svm": lambda: BoostedSVM(6),
}
BOOSTERS = {
    "gradient": lambda: ensemble.GradientBoostingClassifier(subsample=0.7, **SEEDED),
    "gradient-with-init": lambda: ensemble.GradientBoostingClassifier(init=GaussianNB(), **SEEDED),
    "hist": lambda: ensemble.HistGradientBoostingClassifier(max_iter=12),
    "hist-mixed": lambda: ensemble.HistGradientBoostingClassifier(max_iter=12),
    "xgboost": _xgboost,
    "xgboost-stopped-early": lambda: _xgboost(n_estimators=200, early_stopping_rounds=5),
    "xgboost-dart": lambda: _xgboost(booster="dart", rate_drop=0.3),
    "xgboost-parallel-trees": lambda: _xgboost(num_parallel_tree=2, subsample=0.7),
    "xgboost-vector-leaves": lambda: _xgboost(multi_strategy="multi_output_tree"),
    "xgboost-mixed": lambda: _xgboost(enable_categorical=True),
    "lightgbm": _lightgbm,
    "lightgbm-stopped-early": lambda: _lightgbm(learning_rate=0.9, early_stopping_round=2),
    "lightgbm-linear": lambda: _lightgbm(linear_tree=True, sigmoid=0.7),
    "lightgbm-forest": lambda: _lightgbm(boosting_type="rf", subsample=0.6, subsample_freq=1),
    "lightgbm-mixed": _lightgbm,
    "lightgbm-pipeline-mixed": lambda: _encoded(_lightgbm()),
    "catboost": _catboost,
    "catboost-mixed": lambda: _catboost(cat_features=["zone"], grow_policy="Depthwise"),
}


def fitted(name, n_classes=3):
    """The model, fitted on the first rows. XGBoost takes only codes, so it gets those."""
    # A cache would take a call that leaves out the default for another call.
    return _fitted(name, n_classes)


@cache
def _fitted(name, n_classes):
    X, y = data(n_classes, name.endswith("mixed"))
    model, options = (VOTERS | BOOSTERS)[name](), {}
    y = codes(y) if name.startswith("xgboost") else y
    if name == "xgboost-stopped-early":
        options = {"eval_set": [(X[HELD_OUT], y[HELD_OUT])], "verbose": False}
    if name == "lightgbm-stopped-early":
        options = {"eval_set": [(X[HELD_OUT], y[HELD_OUT])]}
    return model.fit(X[TRAIN], y[TRAIN], **options)


def held_out(name="", n_classes=3):
    X, y = data(n_classes, name.endswith("mixed"))
    return X[HELD_OUT], y[HELD_OUT]


@cache
def extracted(name, n_classes):
    """The predictions of the fitted model's members on the held-out rows."""
    is_weak = name == "bagging-missed-class"
    return extract(fitted(name, n_classes), *held_out(name, n_classes), allow_weak_model=is_weak)


def arrays(model):
    """Every array in a pickle of the model."""
    found = []

    class Collector(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, np.ndarray):
                found.extend([value[name] for name in value.dtype.names or ()] or [value])
            return NotImplemented

    Collector(io.BytesIO()).dump(model)
    return found


def save_pickle(model, path):
    path.write_bytes(pickle.dumps(model))
    return path


def save_table(path, X, y=None):
    """Write the samples as CSV or Parquet, with the labels in a column called ``species``."""
    frame = X if y is None else X.assign(species=y)
    (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
    return path
