"""Color a conflict graph with as few colors as can be found."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.settings import Settings
from prune_cli.grouping.operators import first_fit, pmx, sort_by_color, swap

STALL = 10
# A generation's time grows with the graph, so one of more models than this is given up sooner.
STALL_MODELS = 100
PUBLISHED_STALL = 50


@dataclass(frozen=True, eq=False)
class Colorings:
    """Every coloring found with the fewest colors, best first, and that number by generation."""

    colors: Array
    history: tuple[int, ...]


def dsatur(adjacency: Array) -> Array:
    """Brélaz (1979): next color the model whose neighbors have the most colors, then edges.

    It gives networkx's colors. That takes cubic time, which is seconds on 500 models.
    """
    n_models, urgency = len(adjacency), adjacency.sum(axis=1)
    colors = np.empty(n_models, np.intp)
    barred = np.zeros((urgency.max() + 1, n_models), bool)
    for _ in range(n_models):
        model = urgency.argmax()
        colors[model] = color = barred[:, model].argmin()
        urgency += n_models * (adjacency[model] > barred[color])
        urgency[model] = -(n_models**2)
        barred[color] |= adjacency[model]
    return colors


def color_dsatur(adjacency: Array, settings: Settings, rng: np.random.Generator) -> Colorings:
    colors = dsatur(adjacency)
    return Colorings(colors[None], (int(colors.max()) + 1,))


def color_genetic(adjacency: Array, settings: Settings, rng: np.random.Generator) -> Colorings:
    """Mi & Lu's genetic algorithm, with binary tournaments to choose the parents."""
    n_models = len(adjacency)
    if not (settings.published or adjacency.any()):
        return Colorings(np.zeros((1, n_models), np.intp), (1,))
    orders = rng.permuted(np.tile(np.arange(n_models), (settings.population, 1)), axis=1)
    if not settings.published:
        orders[0] = np.argsort(-adjacency.sum(axis=1), kind="stable")
        orders[1] = np.argsort(dsatur(adjacency), kind="stable")
    usual = min(STALL, math.ceil(STALL * STALL_MODELS / n_models))
    stall = settings.stall or (PUBLISHED_STALL if settings.published else usual)
    fewest_possible = 0 if settings.published else _clique_size(adjacency)
    history: list[int] = []
    found: list[Array] = []
    while True:
        colors = first_fit(adjacency, orders, history[-1] * 5 // 4 + 2 if history else 32)
        ranked = _fittest_first(colors)
        # From the last color down, an order decodes to no more colors, and often to fewer.
        rewritten = sort_by_color(orders, colors if settings.published else -colors)
        orders, colors = rewritten[ranked], colors[ranked]
        used = colors.max(axis=1) + 1
        if history and used[0] < history[-1]:
            found.clear()
        history.append(int(used[0]))
        found.append(colors[used == used[0]])
        stalled = len(history) > stall and history[-1] == history[-1 - stall]
        if stalled or len(history) > settings.generations or used[0] == fewest_possible:
            return Colorings(np.concatenate(found[::-1]), tuple(history))
        orders = _breed(orders, settings, rng)


def _fittest_first(colors: Array) -> Array:
    """Fewest colors first. Among equals, uneven classes: a small one is nearly gone.

    Repeats of a fitness go last, or copies of one coloring would soon fill the population.
    """
    unevenness = np.array([np.square(np.bincount(row)).sum() for row in colors])
    fitness = colors.max(axis=1) * colors.shape[1] ** 2 - unevenness
    # Children come last in a population, so among equals the newest stays.
    repeated = np.ones(len(colors), bool)
    repeated[len(colors) - 1 - np.unique(fitness[::-1], return_index=True)[1]] = False
    return np.lexsort((fitness, repeated))


def _breed(ranked: Array, settings: Settings, rng: np.random.Generator) -> Array:
    """The next generation from orders that are sorted fittest first."""
    population, n_models = ranked.shape
    elite = min(settings.elite, population - 1)
    n_children, n_pairs = population - elite, (population - elite + 1) // 2
    mothers, fathers = rng.integers(population, size=(2, 2, n_pairs)).min(axis=0)
    cuts = np.sort(rng.integers(n_models + 1, size=(2, n_pairs)), axis=0)
    starts, stops = np.tile(cuts * (rng.random(n_pairs) < settings.crossover_rate), 2)
    parents = ranked[np.r_[mothers, fathers]], ranked[np.r_[fathers, mothers]]
    children = pmx(*parents, starts, stops)[:n_children]
    mutates = rng.random(n_children) < settings.mutation_rate
    first, second = rng.integers(n_models, size=(2, n_children)) * mutates
    return np.concatenate([ranked[:elite], swap(children, first, second)])


def _clique_size(adjacency: Array) -> int:
    """The size of a greedily grown clique. No coloring can use fewer colors."""
    candidates, degrees, size = np.ones(len(adjacency), bool), adjacency.sum(axis=1), 0
    while candidates.any():
        joined = adjacency[np.where(candidates, degrees, -1).argmax()]
        degrees = degrees - adjacency[candidates & ~joined].sum(axis=0)
        candidates &= joined
        size += 1
    return size


COLORERS: dict[str, Callable[[Array, Settings, np.random.Generator], Colorings]] = {
    "genetic": color_genetic,
    "dsatur": color_dsatur,
}
