"""Pools in which a kept model loses a known amount to its baseline, slice by slice."""

import numpy as np

from prune_cli import Selection, Settings, evaluate, from_arrays
from prune_cli.core.selection import WeightedModel


def evaluated(rng, sizes, drops, task="classification", group_size=1, **gates):
    """Slice and class ``i`` have ``sizes[i]`` samples, and truly lose ``drops[i]``.

    That is accuracy, from 85%, or for regression the mean absolute error, from 1.
    """
    places = np.repeat(np.arange(len(sizes)), sizes)
    drop, groups = np.repeat(drops, sizes), np.arange(len(places)) // group_size
    if task == "classification":
        luck, labels, rule = rng.random(len(places))[groups], places, "vote"
        wrong = (labels + rng.integers(1, len(sizes), len(places))) % len(sizes)
        old = np.where(luck < 0.15, wrong, labels)
        new = np.where((luck > 0.04) & (luck < 0.19 + drop), wrong, labels)
    else:
        labels, rule = 10 * rng.normal(size=len(places)), "mean"
        shared, own = rng.laplace(size=(2, len(places)))
        old = labels + shared
        new = labels + (1 + drop) * np.where(rng.random(len(places)) < 0.3, own, shared)
    columns = {"slices": {"site": places}, "groups": groups if group_size > 1 else None}
    pool = from_arrays({"old": old, "new": new}, labels, task=task, **columns)
    settings = Settings(metric="accuracy" if rule == "vote" else "mae")
    new, old = (
        Selection(task=task, combine=rule, models=(WeightedModel(name, 1),), parameters=settings)
        for name in ("new", "old")
    )
    return evaluate(new, pool, baseline=old, **gates)
