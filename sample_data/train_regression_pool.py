"""Train the regression sample pool and write its predictions beside this file.

It is written twice, on two disjoint sets of rows that no model was trained on.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
from sklearn import ensemble, linear_model
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import prune_cli

MODELS = {
    **{f"ridge_{alpha}": linear_model.Ridge(alpha) for alpha in (1, 30, 300)},
    **{f"lasso_{alpha}": linear_model.Lasso(alpha / 100) for alpha in (2, 10)},
    "quadratic": make_pipeline(PolynomialFeatures(), linear_model.Ridge(50)),
    **{f"knn_{k}": KNeighborsRegressor(k) for k in (3, 10, 30)},
    **{f"svr_{c}": SVR(C=c / 10, gamma=0.05) for c in (3, 10, 100)},
    **{f"tree_{d}": DecisionTreeRegressor(max_depth=d, random_state=0) for d in (2, 4)},
    **{
        f"forest_{leaf}": ensemble.RandomForestRegressor(min_samples_leaf=leaf, random_state=0)
        for leaf in (1, 10)
    },
    "extra_trees": ensemble.ExtraTreesRegressor(min_samples_leaf=3, random_state=0),
    **{
        f"boosting_{d}": ensemble.GradientBoostingRegressor(max_depth=d, random_state=0)
        for d in (1, 2, 4)
    },
}


def main() -> None:
    X, y = load_diabetes(return_X_y=True)
    seen, unseen, targets, truth = train_test_split(X, y, train_size=0.3, random_state=0)
    outputs = {}
    for name, model in MODELS.items():
        scaled = make_pipeline(StandardScaler(), model)
        fitted = TransformedTargetRegressor(scaled, transformer=StandardScaler()).fit(seen, targets)
        outputs[name] = fitted.predict(unseen).astype(np.float32)
    for suffix, rows in zip(("", "_test"), np.array_split(np.arange(len(truth)), 2), strict=True):
        own = {name: values[rows] for name, values in outputs.items()}
        pool = prune_cli.from_arrays(own, truth[rows], ids=rows, task="regression")
        prune_cli.save(pool, Path(__file__).parent / f"diabetes_regression{suffix}.parquet")


if __name__ == "__main__":
    main()
