"""Serve fitted models through the exported file, and compare its time with the prediction.

    python -m tests.benchmarks.cascades.serving

The data are UCI sets from the `bench` extra. Costs come from `measure_costs`, and every time is
CPU time on one thread. The figures are in docs/latency.md.
"""

import runpy
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import prune_cli
from tests.benchmarks import keel
from tests.benchmarks.markdown import markdown

# The rows in a call, and how many calls are timed at that size.
CALLS = {1: 300, 32: 40, 1000: 2}
REPEATS = 5
TOLERANCE = 0.005
# The time budget, as a share of what all the models together take.
SHARE_OF_POOL = 0.5


def mlp():
    return MLPClassifier((64,), tol=3e-3, learning_rate_init=0.01, random_state=0)


def letter(X, y):
    models = {
        "mlp": make_pipeline(StandardScaler(), mlp()),
        "extra_trees": ExtraTreesClassifier(40, random_state=0),
        "neighbors": KNeighborsClassifier(5, weights="distance"),
        "xgboost": XGBClassifier(n_estimators=15, max_depth=5, n_jobs=1),
    }
    return {name: model.fit(X, y) for name, model in models.items()}


def magic(X, y):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    models = {
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
        "forest": RandomForestClassifier(30, random_state=0),
        "xgboost": XGBClassifier(n_estimators=100, max_depth=4, n_jobs=1),
        "lightgbm": LGBMClassifier(n_estimators=200, verbose=-1, n_jobs=1),
        "catboost": CatBoostClassifier(100, 0.2, **quiet),
    }
    return {name: model.fit(X, y) for name, model in models.items()}


def satimage(X, y):
    """Every model begins with the same fitted scaler."""
    scaler = StandardScaler().fit(X)
    models = {
        "linear": LogisticRegression(max_iter=300),
        "mlp": mlp(),
        "neighbors": KNeighborsClassifier(5, weights="distance"),
        "lightgbm": LGBMClassifier(n_estimators=50, verbose=-1, n_jobs=1),
    }
    scaled = scaler.transform(X)
    return {
        name: Pipeline([("scale", scaler), ("model", model.fit(scaled, y))])
        for name, model in models.items()
    }


def served(document, models):
    """A function from rows to classes, through the exported file."""
    with tempfile.TemporaryDirectory() as folder:
        prune_cli.export(document, path := Path(folder, "serve.py"))
        return partial(runpy.run_path(str(path))["predict"], models)


def recommended(pool, **options):
    """The cascade; or, if its summary recommends a single model instead, that model."""
    cascade = prune_cli.cascade(pool, **options)
    if not any("we recommend it" in warning for warning in cascade.warnings):
        return cascade
    single = next(each for each in cascade.baselines if each.name == "best-single-within")
    costs = {name: options[name] for name in ("costs", "serving_batch")}
    return prune_cli.cascade(pool, keep=single.models, max_size=1, folds=0, **costs)


def microseconds(function, X, size, n_calls):
    """The median CPU time per row, over a few passes through the same batches."""
    batches = [X[np.arange(call * size, (call + 1) * size) % len(X)] for call in range(n_calls)]
    function(batches[0])
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        for batch in batches:
            function(batch)
        times.append(time.process_time() - start)
    return 1e6 * np.median(times) / (size * n_calls)


def better_models(models, X, y, right, measured, size):
    """The models that are both quicker and more accurate, each with its lead and that lead's error.

    ``right`` says which rows the cascade got right, in ``measured`` microseconds a row.
    """
    for name, model in models.items():
        leads = 100.0 * (np.ravel(model.predict(X)) == y) - 100.0 * right
        if leads.mean() <= 0:
            continue
        own = microseconds(model.predict_proba, X, size, max(2, CALLS[size] // 10))
        if own < measured:
            error = leads.std() / np.sqrt(len(leads))
            yield f"{name}: {leads.mean():+.2f} ± {2 * error:.2f} points in {own:,.1f} µs"


def rows_of(fit):
    """Each row of the tables, with the name of its limit."""
    X, y = keel.load(fit.__name__)
    train, validation, test = np.array_split(np.random.default_rng(0).permutation(len(y)), 3)
    models = fit(X[train], y[train])
    pool = prune_cli.extract(models, X[validation], y[validation])
    costs = prune_cli.measure_costs(models, X[validation], clock=time.process_time)
    for size, n_calls in CALLS.items():
        given = {"costs": costs, "serving_batch": size}
        whole = prune_cli.select(pool, method="top", size=len(models), folds=0, **given)
        limits = {"mean_cost": SHARE_OF_POOL * whole.cost, "tolerance": TOLERANCE}
        for limit, value in limits.items():
            result = recommended(pool, **given, **{limit: value})
            predict = served(result, models)
            measured = microseconds(predict, X[test], size, n_calls)
            right = predict(X[test]) == y[test]
            better = better_models(models, X[test], y[test], right, measured, size)
            cells = [
                fit.__name__,
                f"{size:,}",
                ", ".join(result.names),
                f"{result.mean_cost:,.1f}",
                f"{measured:,.1f}",
                f"{measured / result.mean_cost - 1:+.0%}",
                f"{right.mean():.2%}",
                "; ".join(better) or "none",
            ]
            yield limit, cells


def main():
    header = ["Data", "Batch", "Models", "Predicted µs", "Measured µs", "Gap", "Accuracy"]
    header.append("Faster and more accurate model")
    rows = [row for fit in (letter, magic, satimage) for row in rows_of(fit)]
    for limit in ("mean_cost", "tolerance"):
        table = markdown([header, *(cells for own, cells in rows if own == limit)])
        print(f"With {limit}:\n\n{table}\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
