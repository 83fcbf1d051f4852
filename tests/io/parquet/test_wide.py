"""A saved pool reads back the same, with no options."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_equal

from prune_cli import from_arrays, read_predictions, save
from prune_cli.core.errors import OptionError
from prune_cli.io.parquet.wide import wide_table
from tests.pools import named, soft_pool, write

SCORES, LABELS = soft_pool(3, 40, 3)
NAMES, ROWS = np.array(list("cab")), np.arange(40)
POOLS = {
    "mixed": lambda: from_arrays(
        {"p": SCORES[0], "z": SCORES[1] / 2, "v": LABELS[::-1]},
        NAMES[LABELS],
        classes=NAMES,
        scores="logits",
        model_weights={"p": 1, "z": 2, "v": 3},
    ),
    "described": lambda: from_arrays(
        SCORES.argmax(axis=2),
        LABELS,
        ids=ROWS,
        weights=ROWS,
        folds=ROWS % 3,
        groups=ROWS // 4,
        times=ROWS.astype("datetime64[D]"),
        slices={"size": ROWS % 12},
        importance_weights=True,
    ),
    "regression": lambda: from_arrays(SCORES.argmax(axis=2), task="regression"),
    "multilabel": lambda: from_arrays(SCORES / 2, SCORES[0] > 0.3, classes=NAMES),
    "rounds": lambda: read_predictions(
        wide_table(named(SCORES[..., 0]), ROWS / 3, base_margin=ROWS * 0.0, link="log")
    ),
}


@pytest.mark.parametrize("name", POOLS)
def test_round_trip(tmp_path, name):
    pool = POOLS[name]()
    save(pool, tmp_path / "p.parquet")
    again = read_predictions(tmp_path / "p.parquet")
    for field in ("models", "classes", "task", "link", "model_weights", "id_hashes", "n_folds"):
        assert_equal(getattr(again, field), getattr(pool, field))
    before, after = (vars(p.load(scores=True)) for p in (pool, again))
    if pool.has_scores:
        assert_allclose(after.pop("scores"), before.pop("scores"))
    assert_equal(after, before)


def test_sample_columns_keep_their_values_and_the_input_is_safe(tmp_path):
    columns = {"y": LABELS, "file": ROWS, "id": NAMES[LABELS], **named(SCORES)}
    source = write(tmp_path / "in.parquet", columns)
    pool = read_predictions(source, label_column="y", id_column="file", group_column="id")
    save(pool, tmp_path / "out.parquet")
    saved = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert (saved["id"], saved["id_"]) == (list(ROWS), list(NAMES[LABELS]))
    with pytest.raises(OptionError, match="is an input"):
        save(pool, source)
