import numpy as np
from numpy.testing import assert_array_equal

from prune_cli import Settings, from_arrays, read_predictions
from prune_cli.core import batch
from prune_cli.core.splits import choose_splitter
from prune_cli.io.parquet import chunks
from tests.pools import write

LABELS = np.repeat([0, 1, 2], [500, 83, 20])


def folds_of(pool, seed=0):
    return (
        choose_splitter(pool, Settings(seed=seed)).assign(pool).load(scores=False).columns["fold"]
    )


def test_folds_are_stratified_and_shuffled():
    pool = from_arrays([LABELS], LABELS)
    folds = folds_of(pool)
    assert np.ptp(np.bincount(folds)) <= 1
    for label in range(3):
        assert np.ptp(np.bincount(folds[label == LABELS], minlength=5)) <= 2
    assert 0.6 < np.mean(folds != folds_of(pool, seed=1)) < 0.95


def test_folds_do_not_depend_on_how_the_file_is_cut(tmp_path, monkeypatch):
    labels = np.random.default_rng(0).permutation(LABELS)
    whole = folds_of(from_arrays([labels], labels))
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 1)
    monkeypatch.setattr(batch, "MAX_BATCH_SAMPLES", 17)
    path = write(tmp_path / "p.parquet", {"label": labels, "a": labels}, row_group_size=50)
    assert len(read_predictions(path).parts) == 13
    assert_array_equal(folds_of(read_predictions(path)), whole)


def test_a_fold_column_is_used_as_it_is():
    pool = from_arrays([[0, 1, 0, 1]], [0, 1, 1, 0], folds=["b", "a", "c", "a"])
    assert folds_of(pool).tolist() == [1, 0, 2, 0]
