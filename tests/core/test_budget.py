import numpy as np
import pytest

from prune_cli import PruneError, from_arrays, select
from prune_cli.selectors.registry import METHODS
from tests.pools import named, soft_pool, write

pytestmark = pytest.mark.usefixtures("short_searches")

SCORES, LABELS = soft_pool(8, 150)
TIME, MEMORY = named(np.arange(1.0, 9)), named(np.arange(8.0, 0, -1) ** 2)


@pytest.mark.parametrize("size", [{}, {"size": 2}])
@pytest.mark.parametrize("method", METHODS)
def test_every_limit_holds(method, size):
    limits = {"costs": TIME, "max_cost": 11, "limits": {"memory": (MEMORY, 45)}}
    kept = select(
        from_arrays(named(SCORES), LABELS), method=method, folds=2, **limits, **size
    ).names
    assert sum(TIME[name] for name in kept) <= 11
    assert sum(MEMORY[name] for name in kept) <= 45
    assert len(kept) == size.get("size", len(kept))


def test_limits_that_no_model_meets_together():
    limits = {"costs": TIME, "max_cost": 2, "limits": {"memory": (MEMORY, 4)}}
    with pytest.raises(PruneError, match="within all the limits"):
        select(from_arrays(named(SCORES), LABELS), **limits)


def test_the_flags_pair_columns_with_limits(prune, tmp_path):
    pool = write(tmp_path / "p.parquet", {"label": LABELS, **named(SCORES)})
    costs = tmp_path / "costs.csv"
    costs.write_text("model,time,memory\n" + "".join(f"{m},{TIME[m]},{MEMORY[m]}\n" for m in TIME))
    first = ["select", pool, "--costs", costs, "--cost-column", "time", "--max-cost", 4]
    found = prune.json(*first, "--cost-column", "memory", "--max-cost", 25)
    assert [model["name"] for model in found["models"]] == ["m3"]
    assert "one --cost-column for each" in prune.error(*first, "--max-cost", 25)
