import json
import shutil

import numpy as np
import pytest

from prune_cli import PruneError, from_arrays, load, save, select
from prune_cli.core import predictions
from tests.pools import named, soft_pool, write

SCORES, LABELS = soft_pool(6, 90)


def test_documents_are_the_same_in_any_checkout_and_move_with_it(prune, tmp_path, monkeypatch):
    for name in ("a", "b"):
        (tmp_path / name / "out").mkdir(parents=True)
        pool = write(tmp_path / name / "p.parquet", {"label": LABELS, **named(SCORES)})
        prune("group", pool, "-o", tmp_path / name / "out/groups.json")
    first, second = ((tmp_path / name / "out/groups.json").read_text() for name in "ab")
    assert first == second
    assert json.loads(first)["source"]["path"] == "../p.parquet"
    shutil.move(tmp_path / "a", tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    assert prune.json("rank", "moved/out/groups.json")["source"]["path"] == "moved/p.parquet"


def test_an_absolute_path_still_opens(prune, tmp_path):
    pool = write(tmp_path / "p.parquet", {"label": LABELS, **named(SCORES)})
    groups = prune.json("group", pool)
    groups["source"]["path"] = str(pool)
    assert prune.json("rank", input=json.dumps(groups))["models"]


@pytest.mark.parametrize(("options", "version"), [({}, 1), ({"combine": "stack"}, 2)])
def test_only_what_an_old_release_would_misapply_is_version_2(options, version, tmp_path):
    save(select(from_arrays(SCORES, LABELS), folds=0, **options), tmp_path / "s.json")
    assert json.loads((tmp_path / "s.json").read_text())["version"] == version


@pytest.mark.parametrize("change", [{"intercept": [1]}, {"floor": None}, {"thresholds": [0.5]}])
def test_fitted_numbers_that_do_not_fit_the_classes_are_refused(change, tmp_path):
    path = tmp_path / "s.json"
    save(select(from_arrays(SCORES, LABELS), folds=0, combine="stack"), path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(PruneError, match="must give"):
        load(path)


def test_the_memory_guard_counts_all_of_a_float64_pool(monkeypatch):
    monkeypatch.setattr(predictions, "MAX_LOADED_BYTES", SCORES.nbytes - 1)
    from_arrays(SCORES.astype(np.float32), LABELS).load(scores=True)
    with pytest.raises(PruneError, match="needs every sample in memory"):
        from_arrays(SCORES, LABELS).load(scores=True)
