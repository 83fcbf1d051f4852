"""Cut scikit-learn trees down to a total number of leaves, by cost-complexity pruning."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from prune_cli.core.arrays import Array

_BISECTIONS = 50
# What scikit-learn stores in a leaf.
_LEAF = {"left_child": -1, "right_child": -1, "feature": -2, "threshold": -2}


def cut_subtrees(
    trees: Sequence[Any], weights: Sequence[Array], n_leaves: int
) -> list[tuple[Any, Array]]:
    """Each tree, cut, with the new node of each old one.

    A cut subtree becomes the mean of its leaves, under the positive ``weights`` of the nodes. The
    cuts are those that change the trees' outputs least, in weighted squared error.
    """
    starts = np.cumsum([0, *(tree.tree_.node_count for tree in trees)])
    shifts = np.repeat(starts[:-1], np.diff(starts))
    left = np.concatenate([tree.tree_.children_left for tree in trees])
    right = np.concatenate([tree.tree_.children_right for tree in trees]) + shifts
    is_split, left = left >= 0, left + shifts
    levels, nodes = [], starts[:-1]
    while len(nodes := nodes[is_split[nodes]]):
        levels.append((nodes, left[nodes], right[nodes]))
        nodes = np.concatenate(levels[-1][1:])

    mass, gains = np.concatenate(weights), np.zeros(len(left))
    values = np.concatenate([tree.tree_.value[:, 0] for tree in trees])
    for nodes, low, high in reversed(levels):
        mass[nodes] = mass[low] + mass[high]
        share, step = mass[high] / mass[nodes], values[high] - values[low]
        values[nodes] = values[low] + share[:, None] * step
        gains[nodes] = mass[low] * share * (step**2).sum(axis=1)

    splits = _best_splits(levels, gains, n_leaves - len(trees))
    owners = np.arange(len(left))
    for nodes, *children in levels:
        for child in children:
            owners[child] = np.where(splits[nodes], child, owners[nodes])
    spans = map(slice, starts, starts[1:])
    return [
        _rebuilt(tree, splits[span], owners[span] - span.start, values[span])
        for tree, span in zip(trees, spans, strict=True)
    ]


def _best_splits(levels: list[tuple[Array, Array, Array]], gains: Array, most: int) -> Array:
    """The mask of the splits that pay, at the lowest price that leaves no more than ``most``."""
    best, cheap, dear = np.zeros(len(gains), bool), 0.0, 2 * gains.max()
    for _ in range(_BISECTIONS):
        price, profits = (cheap + dear) / 2, np.zeros(len(gains))
        for nodes, low, high in reversed(levels):
            profits[nodes] = np.maximum(gains[nodes] - price + profits[low] + profits[high], 0)
        splits = profits > 0
        for nodes, low, high in levels:
            splits[low] &= splits[nodes]
            splits[high] &= splits[nodes]
        if splits.sum() <= most:
            best, dear = splits, price
        else:
            cheap = price
    return best


def _rebuilt(tree: Any, splits: Array, owners: Array, values: Array) -> tuple[Any, Array]:
    kind, arguments, state = tree.tree_.__reduce__()
    kept = owners == np.arange(len(owners))
    places = np.cumsum(kept) - 1
    nodes = state["nodes"][kept]
    for side in ("left_child", "right_child"):
        nodes[side] = places[nodes[side]]
    for field, value in _LEAF.items():
        nodes[field][~splits[kept]] = value
    small = copy.copy(tree)
    small.tree_ = kind(*arguments)
    changed = {"nodes": nodes, "node_count": len(nodes), "values": values[kept, None].copy()}
    small.tree_.__setstate__(state | changed)
    small.tree_.max_depth = int(small.tree_.compute_node_depths().max()) - 1
    return small, places[owners]
