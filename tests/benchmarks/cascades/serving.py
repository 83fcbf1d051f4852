"""Serve fitted scikit-learn models through the exported file, and time the saving.

    python -m tests.benchmarks.cascades.serving

The data is UCI's letter recognition, from the `bench` extra. Each model's cost is its measured
CPU time on the validation rows, in microseconds a row.
"""

import runpy
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import prune_cli
from tests.benchmarks import keel
from tests.benchmarks.markdown import markdown

MODELS = {
    "linear": make_pipeline(StandardScaler(), LogisticRegression(max_iter=300)),
    "mlp": make_pipeline(StandardScaler(), MLPClassifier((64,), tol=3e-3, random_state=0)),
    "forest": RandomForestClassifier(100, random_state=0),
    "extra_trees": ExtraTreesClassifier(200, random_state=0),
    "neighbors": KNeighborsClassifier(5, weights="distance"),
}


def seconds(function, repeats=3):
    """The least CPU time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def main():
    X, y = keel.load("letter")
    train, val, test = np.split(np.random.default_rng(0).permutation(len(y)), [8000, 14_000])
    models = {name: m.fit(X[train], y[train]).predict_proba for name, m in MODELS.items()}
    costs = {n: 1e6 * seconds(lambda f=f: f(X[val])) / len(val) for n, f in models.items()}
    classes, rows = np.unique(y), X[test]
    pool = prune_cli.from_arrays({n: f(X[val]) for n, f in models.items()}, y[val], classes=classes)

    def full_pool():
        return classes[np.mean([model(rows) for model in models.values()], axis=0).argmax(axis=1)]

    whole = seconds(full_pool)
    table = [["Served", "Accuracy", "µs a row", "Predicted saving", "Measured saving"]]
    accuracy = np.mean(full_pool() == y[test])
    table.append(["The full pool", f"{accuracy:.2%}", f"{1e6 * whole / len(test):.1f}", "", ""])
    for tolerance in (0.002, 0.01):
        chosen = prune_cli.cascade(pool, costs=costs, tolerance=tolerance)
        with tempfile.TemporaryDirectory() as folder:
            prune_cli.export(chosen, path := Path(folder, "serve.py"))
            predict = runpy.run_path(str(path))["predict"]
        own = seconds(lambda predict=predict: predict(models, rows))
        predicted = 1 - chosen.estimate.mean_cost / chosen.estimate.full_cost
        figures = f"{np.mean(predict(models, rows) == y[test]):.2%}", f"{1e6 * own / len(test):.1f}"
        table.append(
            [f"`--tolerance {tolerance}`", *figures, f"{predicted:.0%}", f"{1 - own / whole:.0%}"]
        )
    print(markdown(table))
    outputs = {name: model(rows[:1]) for name, model in models.items()}
    saved = {name: (lambda _, own=own: own) for name, own in outputs.items()}
    overhead = seconds(lambda: [predict(saved, rows[:1]) for _ in range(1000)])
    print(f"\nOne row takes {overhead:.2f} ms beside the models' own time.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
