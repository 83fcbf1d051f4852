"""Score cascades on samples that they never saw, beside what one would do by hand.

    python -m tests.benchmarks.cascades.accuracy POOL COSTS SHARE...

COSTS is a CSV file of models and one cost. Each SHARE of the best model's cost is a limit.
"""

import csv
from itertools import permutations
from pathlib import Path

import click
import numpy as np

from prune_cli import apply, cascade, evaluate, from_arrays, read_predictions, select
from tests.benchmarks.markdown import markdown


def two_models(scores, labels, costs, limit, seen, unseen):
    """The held-out accuracy of the best pair in which an unsure model hands over to another."""
    right, sureness = scores.argmax(axis=2) == labels, scores.max(axis=2)
    pairs = []
    for first, second in permutations(range(len(costs)), 2):
        if costs[first] > limit:
            continue
        order = seen[np.argsort(sureness[first, seen], kind="stable")]
        cuts = np.r_[sureness[first, order], np.inf]
        gains = np.r_[0, np.cumsum(1 * right[second, order] - right[first, order])]
        spent = costs[first] + costs[second] * np.arange(len(cuts)) / len(seen)
        possible = (spent <= limit) & (np.diff(cuts, prepend=-1) > 0)
        best = np.where(possible, gains, -np.inf).argmax()
        pairs.append((right[first, seen].sum() + gains[best], first, second, cuts[best]))
    _, first, second, cut = max(pairs)
    return np.where(sureness[first] < cut, right[second], right[first])[unseen].mean()


def held_out(scores, labels, names, costs, limit, seen, unseen):
    """The accuracy of the cascade, two models and `blend`, and the cascade's mean cost."""
    known, new = (
        from_arrays(dict(zip(names, scores[:, rows], strict=True)), labels[rows])
        for rows in (seen, unseen)
    )
    chosen = cascade(known, costs=costs, mean_cost=limit, folds=0)
    answers = apply(chosen, new)
    spent = np.cumsum([costs[name] for name in chosen.names])[answers["stage"].to_numpy() - 1]
    fixed = select(known, method="blend", costs=costs, max_cost=limit, folds=0)
    return (
        np.mean(answers["prediction"].to_numpy() == labels[unseen]),
        two_models(scores, labels, [costs[name] for name in names], limit, seen, unseen),
        evaluate(fixed, new).selection,
        spent.mean(),
    )


@click.command()
@click.argument("pool", type=click.Path(exists=True))
@click.argument("costs", type=click.Path(exists=True, path_type=Path))
@click.argument("shares", nargs=-1, required=True, type=float)
@click.option("--cost-column", default="cost", show_default=True)
@click.option("--shuffles", default=2, show_default=True, type=click.IntRange(1))
def main(pool, costs, shares, cost_column, shuffles):
    """Each half of POOL, shuffled, fits what the other half scores."""
    predictions, lines = read_predictions(pool), csv.DictReader(costs.read_text().splitlines())
    costs = {line["model"]: float(line[cost_column]) for line in lines}
    batch, names = predictions.load(scores=True), predictions.models
    scores, labels = batch.scores, batch.labels
    own, full = batch.correct.mean(axis=1), np.mean(scores.mean(axis=0).argmax(axis=1) == labels)
    best_cost = costs[names[own.argmax()]]
    rows = [
        [
            "Best model, and its cost",
            "Full pool",
            "Limit",
            "Spent",
            "Cascade",
            "Two models",
            "`blend`",
        ]
    ]
    orders = (np.random.default_rng([1, n]).permutation(len(labels)) for n in range(shuffles))
    splits = [np.array_split(order, 2)[::step] for order in orders for step in (1, -1)]
    for limit in best_cost * np.array(shares):
        runs = [held_out(scores, labels, names, costs, limit, *split) for split in splits]
        *accuracies, spent = np.mean(runs, axis=0)
        pooled = f"{own.max():.1%} at {best_cost:.4g}", f"{full:.1%} at {sum(costs.values()):.4g}"
        rows.append([*pooled, f"{limit:.3g}", f"{spent:.3g}", *(f"{a:.1%}" for a in accuracies)])
    click.echo(markdown(rows))


if __name__ == "__main__":
    main()
