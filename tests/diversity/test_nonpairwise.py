import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prune_cli import from_arrays
from prune_cli.diversity.counts import RequiredStatistics, count_pairs
from prune_cli.diversity.nonpairwise import group_measures, tally_groups
from tests.pools import hard_pool
from tests.reference import REFERENCE, SIX


def measures(votes, labels, members=None, **options):
    pool = from_arrays(votes, labels, **options)
    group = np.ones((1, len(votes)), bool) if members is None else members[None]
    batch = pool.load(scores=False)
    tallies = tally_groups(group, batch, batch.frequencies[:, None])[..., 0]
    found = group_measures(group, count_pairs(pool, RequiredStatistics())[0][0], tallies)
    return {name: values[0] for name, values in found.items()}


@pytest.mark.parametrize("case", [SIX, *REFERENCE["degenerate"].values()])
def test_reference_values(case):
    assert measures(case["votes"], case["labels"]) == pytest.approx(case["group"], abs=1e-9)


@given(st.integers(0, 10_000), st.integers(2, 7))
def test_a_weighted_subgroup_follows_the_textbook_formulas(seed, size):
    votes, labels = hard_pool(7, 60, 3, seed)
    rng = np.random.default_rng(seed)
    members, weights = rng.permutation(7) < size, rng.integers(1, 4, 60)
    right = (votes[members] == labels).sum(axis=0).repeat(weights)
    p, failures = right.mean() / size, size - right
    expected = {
        "kw": (right * failures).mean() / size**2,
        "kappa": 1 - (right * failures).mean() / (size * (size - 1) * p * (1 - p)),
        "entropy": np.minimum(right, failures).mean() / (size // 2),
        "theta": (right / size).var(),
        "gd": 1 - (failures * (failures - 1)).mean() / (size - 1) / failures.mean(),
        "cfd": (right[failures > 0] / (size - 1)).mean(),
    }
    assert measures(votes, labels, members, weights=weights) == pytest.approx(expected)
