"""Regressors of every family. The reference is the library's own predict."""

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prune_cli import PruneError, apply, extract, select, shrink
from tests.fitted import CATBOOST, HELD_OUT, SEEDED, TRAIN, data, save_table

X = data(2)[0]
Y = np.exp(X["size 0"] / 2 + np.sin(X["size 1"])).to_numpy()
MEMBERS = [("ridge", Ridge()), ("near", KNeighborsRegressor()), ("far", KNeighborsRegressor(60))]


def xgb(objective):
    return xgboost.XGBRegressor(objective=objective, n_jobs=1, **SEEDED)


def lgb(objective):
    return lightgbm.LGBMRegressor(objective=objective, n_jobs=1, verbose=-1, **SEEDED)


def cat(loss):
    return catboost.CatBoostRegressor(12, 0.1, 3, loss_function=loss, **CATBOOST)


def hist(loss):
    return ensemble.HistGradientBoostingRegressor(loss=loss, max_iter=12)


IDENTITY = [
    ensemble.RandomForestRegressor(**SEEDED),
    make_pipeline(StandardScaler(), ensemble.ExtraTreesRegressor(**SEEDED)),
    ensemble.BaggingRegressor(max_features=4, **SEEDED),
    ensemble.BaggingRegressor(KNeighborsRegressor(), **SEEDED),
    ensemble.AdaBoostRegressor(**SEEDED),
    ensemble.VotingRegressor(MEMBERS, weights=[1, 2, 3]),
    ensemble.StackingRegressor(MEMBERS, passthrough=True),
    ensemble.GradientBoostingRegressor(loss="huber", **SEEDED),
    *(hist("squared_error"), xgb("reg:squarederror"), lgb("l2"), lgb("l1"), cat("RMSE")),
]
LOG = [
    *map(hist, ["poisson", "gamma"]),
    *map(xgb, ["count:poisson", "reg:gamma", "reg:tweedie"]),
    *map(lgb, ["poisson", "gamma", "tweedie"]),
    *map(cat, ["Poisson", "Tweedie:variance_power=1.5"]),
]


@pytest.mark.parametrize("model", IDENTITY + LOG, ids=lambda model: type(model).__name__)
def test_the_smaller_regressor_predicts_as_applied(model):
    pool = extract(model.fit(X[TRAIN], Y[TRAIN]), X[HELD_OUT], Y[HELD_OUT])
    assert pool.link == ("log" if any(model is each for each in LOG) else None)
    repeats = isinstance(getattr(model, "estimator", None), KNeighborsRegressor)
    selection = select(pool, size=2, folds=0, equal_weights=repeats)
    small = shrink(model, selection)
    assert type(small) is type(model)
    expected = apply(selection, pool)["prediction"].to_numpy()
    np.testing.assert_allclose(small.predict(X[HELD_OUT]), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "suffix", "load"),
    [
        (xgb("reg:gamma"), ".json", lambda path: xgboost.Booster(model_file=path).inplace_predict),
        (lgb("poisson"), ".txt", lambda path: lightgbm.Booster(model_file=path).predict),
        (cat("Poisson"), ".cbm", lambda path: cat("Poisson").load_model(path).predict),
    ],
)
def test_native_files_with_a_link(prune, tmp_path, monkeypatch, model, suffix, load):
    monkeypatch.chdir(tmp_path)
    getattr(model.fit(X[TRAIN], Y[TRAIN]), "booster_", model).save_model(f"m{suffix}")
    table = save_table(tmp_path / "t.csv", X, Y), "--target", "species"
    prune("extract", f"m{suffix}", *table, "-o", "pool.parquet")
    prune("select", "pool.parquet", "--size", 3, "--folds", 0, "-o", "kept.json")
    report = prune.json("shrink", f"m{suffix}", "kept.json", "-o", f"s{suffix}", "--verify", *table)
    (score,) = report["verification"]["scores"]
    for key, predict in {"before": model.predict, "selection": load(f"s{suffix}")}.items():
        assert score[key] == pytest.approx(np.sqrt(np.mean((predict(X) - Y) ** 2)), rel=1e-4)


def test_selections_that_a_forest_cannot_express():
    model = ensemble.RandomForestRegressor(**SEEDED).fit(X, Y)
    pool = extract(model, X, Y.round().clip(0, 3))
    with pytest.raises(PruneError, match="cannot combine its members by 'stack'"):
        shrink(model, select(pool, combine="stack", folds=0))
    with pytest.raises(PruneError, match="no place for the selection's thresholds"):
        shrink(model, select(pool, metric="qwk", tune_threshold=True, folds=0))
