import numpy as np
import pytest

from prune_cli import PruneError, from_arrays, load, save, select
from tests.pools import soft_pool

pytestmark = pytest.mark.usefixtures("short_searches")

POOL = from_arrays(*soft_pool(6, 120))


@pytest.mark.parametrize(
    ("given", "same"),
    [
        ({"threshold": 0.5}, {"threshold": "0.5"}),
        ({"screen": 4}, {"screen": "4"}),
        ({"screen": [6, 3]}, {"screen": "6,3"}),
        ({"folds": 2.0, "size": np.int64(2)}, {"folds": 2, "size": 2}),
        ({"guard": np.False_, "tolerance": np.float32(0.5)}, {"guard": False, "tolerance": 0.5}),
    ],
)
def test_values_of_a_near_type_work_and_load_again(given, same, tmp_path):
    save(select(POOL, **{"folds": 0} | given), tmp_path / "s.json")
    assert load(tmp_path / "s.json").parameters == select(POOL, **{"folds": 0} | same).parameters


@pytest.mark.parametrize(
    "given",
    [
        {"size": 2.5},
        {"size": "2"},
        {"size": True},
        {"folds": None},
        {"seed": float("nan")},
        {"costs": [1, 2]},
        {"costs": {"model_0": "dear"}},
        {"pv_weights": 3},
        {"guard": "no"},
        {"method": object()},
        {"limits": {"memory": 3}},
        {"confidence": 1},
    ],
)
def test_other_values_are_refused_by_name(given):
    with pytest.raises(PruneError, match=f"--{next(iter(given)).replace('_', '-')} must be"):
        select(POOL, **{"folds": 0} | given)
