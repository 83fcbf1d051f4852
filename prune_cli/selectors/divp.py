"""DivP (Cavalcanti et al. 2016), reconstructed: evolve a mix of measures and a threshold."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from prune_cli.core.arrays import Array, best_first, first_best
from prune_cli.core.budget import Budget
from prune_cli.diversity.pairwise import MEASURES
from prune_cli.grouping.graph import conflict_graph
from prune_cli.grouping.operators import first_fit
from prune_cli.grouping.trimming import fit_groups
from prune_cli.selectors.base import Choice
from prune_cli.selectors.training import TrainingSet

MIXED = ("q", "correlation", "kappa", "double-fault", "disagreement")
POPULATION = 12
GENERATIONS = 6
MUTATION = 0.15


def divp(training: TrainingSet, budgets: Sequence[Budget]) -> list[Choice]:
    """A genome is five weights and a threshold, as a quantile of the mixed matrix.

    The search runs under the first budget. Each budget then picks among the last generation.
    """
    rng, order = training.generator(), training.order
    likeness = np.array([-MEASURES[m].sign * MEASURES[m].matrix(training.counts) for m in MIXED])
    known: dict[bytes, float] = {}

    def groups_of(genome: Array) -> Array:
        mixed = np.tensordot(genome[:-1], likeness, 1)
        colors = first_fit(conflict_graph(mixed, -1, f"q{100 * genome[-1]}").adjacency, order[None])
        return np.asarray(colors == np.arange(colors.max() + 1)[:, None])

    def signed_scores(groups: Array) -> Array:
        if new := {g.tobytes(): g for g in groups if g.tobytes() not in known}:
            known.update(zip(new, training.signed_score(np.array(list(new.values()))), strict=True))
        return np.array([known[group.tobytes()] for group in groups])

    genomes, survivors = rng.random((POPULATION, len(MIXED) + 1)), []
    for _ in range(GENERATIONS):
        colorings = [groups_of(genome) for genome in genomes]
        fitted = [fit_groups(groups, order, budgets[0]) for groups in colorings]
        signed_scores(np.concatenate(fitted))
        ranked = best_first(np.array([signed_scores(groups).max() for groups in fitted]))
        survivors = [colorings[i] for i in ranked[: POPULATION // 4]]
        genomes = _breed(genomes[ranked], rng)
    finalists = [fit_groups(np.concatenate(survivors), order, budget) for budget in budgets]
    return [
        Choice(training.predictor(groups[first_best(signed_scores(groups))]))
        for groups in finalists
    ]


def _breed(ranked: Array, rng: np.random.Generator) -> Array:
    """Keep the best; blend tournament winners and add noise for the rest."""
    mothers, fathers = ranked[rng.integers(POPULATION, size=(2, 2, POPULATION - 1)).min(axis=0)]
    children = mothers + rng.random(mothers.shape) * (fathers - mothers)
    return np.vstack([ranked[0], np.clip(rng.normal(children, MUTATION), 0, 1)])
