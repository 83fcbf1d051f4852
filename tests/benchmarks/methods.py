"""Score every method on samples that it never saw, and print the table of docs/methods.md."""

from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from prune_cli import evaluate, from_arrays, read_predictions, select
from prune_cli.core.budget import usual_size
from prune_cli.selectors.registry import METHODS
from tests.benchmarks import keel
from tests.benchmarks.markdown import markdown
from tests.pools import SAMPLES

DATA_SETS = ("magic", "optdigits", "penbased", "phoneme", "ring", "texture", "vowel", "wisconsin")
MOST_SAMPLES = 4000
ROWS = {f"`{name}`": {"method": name} for name in METHODS} | {"`--published`": {"published": True}}
ROWS["Best single model"] = {"method": "top", "max_size": 1}
PEERS = {"AutoGluon, accuracy": "accuracy", "AutoGluon, log loss": "log_loss"}


def mixed_models():
    """What a small search over kinds and settings leaves behind: some good, some poor."""
    yield GaussianNB()
    yield from (LogisticRegression(C=c, max_iter=500) for c in (0.001, 0.01, 0.1, 1, 10))
    yield from (KNeighborsClassifier(k) for k in (1, 3, 5, 9, 15, 31))
    for depth in (2, 4, 6, 9, 12, None):
        yield DecisionTreeClassifier(max_depth=depth, random_state=0)
        yield RandomForestClassifier(30, max_depth=depth, random_state=0)
        yield ExtraTreesClassifier(30, max_depth=depth, random_state=0)


def trained_pools(name):
    """Each family's outputs on the half of a data set that did not train it, and the labels."""
    features, labels = keel.load(name)
    half = min(len(labels), MOST_SAMPLES) // 2
    known, new, taught, labels = train_test_split(
        features, labels, train_size=half, test_size=half, stratify=labels, random_state=0
    )
    scaler = StandardScaler().fit(known)
    known, new = scaler.transform(known), scaler.transform(new)
    bagging = BaggingClassifier(n_estimators=100, random_state=0).fit(known, taught)
    yield "Bagging", [tree.predict(new) for tree in bagging.estimators_], labels
    forest = RandomForestClassifier(100, min_samples_leaf=3, random_state=0).fit(known, taught)
    yield "Forest", [tree.predict_proba(new) for tree in forest.estimators_], labels
    yield "Mixed", [m.fit(known, taught).predict_proba(new) for m in mixed_models()], labels


def saved_pool(path):
    batch = read_predictions(path).load(scores=True)
    return (
        Path(path).name.split(".")[0],
        batch.votes if batch.scores is None else batch.scores,
        batch.labels,
    )


def held_out(outputs, labels, shuffles, peers):
    """For each row and half: accuracy points above the full pool, and the models kept."""
    outputs, n_classes = np.asarray(outputs), labels.max() + 1
    classes = range(
        outputs.shape[2] if outputs.ndim == 3 else int(max(outputs.max() + 1, n_classes))
    )
    size = usual_size(len(outputs))
    for seed in range(shuffles):
        halves = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
        for rows in (halves, halves[::-1]):
            seen, unseen = (from_arrays(outputs[:, r], labels[r], classes=classes) for r in rows)
            whole = select(seen, method="top", size=len(outputs), folds=0)
            full = evaluate(whole, unseen).selection
            for row, options in ROWS.items():
                chosen = select(seen, folds=0, **{"max_size": size} | options)
                yield row, 100 * (evaluate(chosen, unseen).selection - full), len(chosen.models)
            for row, metric in PEERS.items() if peers else ():
                from tests.benchmarks.autogluon_selection import held_out_accuracy

                right, kept = held_out_accuracy(outputs, labels, *rows, size, metric)
                yield row, 100 * (right - full), kept


@click.command()
@click.argument("pools", nargs=-1, type=click.Path(exists=True))
@click.option("--shuffles", default=2, show_default=True, type=click.IntRange(1))
@click.option("--peers/--no-peers", default=True, help="The peers come with the `peers` extra.")
def main(pools, shuffles, peers):
    """With POOLS, score those, a column each, in place of the built-in ones."""
    results = defaultdict(lambda: defaultdict(list))
    with threadpool_limits(1):
        found = [saved_pool(path) for path in pools]
        if not pools:
            found = [pool for name in DATA_SETS for pool in trained_pools(name)]
            found.append(("CNN", *saved_pool(SAMPLES / "fashion_cnn.parquet")[1:]))
        for family, outputs, labels in found:
            for row, *figures in held_out(outputs, labels, shuffles, peers):
                results[row][family].append(figures)
    rows = []
    for row, families in results.items():
        gains, sizes = np.array([np.mean(runs, axis=0) for runs in families.values()]).T
        rows.append(
            [row, *(f"{gain:+.2f}" for gain in (*gains, gains.mean())), f"{sizes.mean():.1f}"]
        )
    rows.sort(key=lambda row: -float(row[-2]))
    click.echo(markdown([["Method", *families, "Mean", "Kept"], *rows]))


if __name__ == "__main__":
    main()
