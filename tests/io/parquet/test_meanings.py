"""Columns and flags that could be misread in silence."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from prune_cli import from_arrays, read_predictions, save
from prune_cli.core.errors import InputError
from prune_cli.core.output_kind import OutputKind
from prune_cli.io.column_rules import derived_columns
from prune_cli.io.parquet.wide import wide_table
from tests.pools import soft_pool

(P, Q), CODES = soft_pool(2, 60, 3)
STORED, ASKED = ("high", "low", "mid"), ("low", "mid", "high")
WORDS = np.array(STORED)[CODES]


def test_classes_reorders_recorded_names_and_save_keeps_the_raw_order(tmp_path):
    table = wide_table({"p": P, "z": np.log(Q), "code": CODES}, WORDS, classes=STORED)
    save(read_predictions(table, classes=ASKED), tmp_path / "p.parquet")
    for pool in (read_predictions(table, classes=ASKED), read_predictions(tmp_path / "p.parquet")):
        batch = pool.load(scores=True)
        assert pool.classes == ASKED
        assert_allclose(batch.scores[:2], np.stack([P, Q])[..., [1, 2, 0]], atol=1e-6)
        assert_array_equal(np.array(ASKED)[[batch.labels, batch.votes[2]]], [WORDS, WORDS])
        assert pool.output_kinds == {
            "p": OutputKind("probabilities", STORED),
            "z": OutputKind("logits", STORED),
            "code": OutputKind("classes", STORED),
        }
    with pytest.raises(InputError, match="lists only some"):
        read_predictions(table, classes=["low", "mid", "top"])


def test_classes_cannot_relabel_scores_that_fit_the_sorted_order():
    scores = 0.1 + 0.7 * np.eye(3)[CODES]
    table = pa.table({"label": WORDS, "p": scores.tolist()})
    with pytest.raises(InputError, match="fit the labels far better"):
        read_predictions(table, classes=ASKED)
    table = pa.table({"label": WORDS, "p": scores[:, [1, 2, 0]].tolist()})
    assert read_predictions(table, classes=ASKED).load(scores=False).correct.all()


def test_classes_still_names_bare_positions():
    kinds = {"p": OutputKind("logits", (2, 0, 1))}
    table = wide_table({"p": P}, CODES, classes=[0, 1, 2], output_kinds=kinds)
    pool = read_predictions(table, classes=list("abc"))
    assert_allclose(pool.load(scores=True).scores[0], P)
    assert pool.output_kinds == {"p": OutputKind("logits", tuple("cab"))}


def test_a_lone_score_is_recorded_as_the_second_class():
    pool = from_arrays({"p": [0.2, 0.7]}, ["no", "yes"])
    assert pool.output_kinds == {"p": OutputKind("probabilities", ("yes",), "no")}


def test_confident_float32_logits_keep_their_order():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    margin = (22 + 3 * labels + rng.normal(size=200)).astype(np.float32)
    batch = from_arrays({"z": np.c_[-margin / 2, margin / 2]}, labels).load(scores=True)
    assert_allclose(roc_auc_score(labels, batch.scores[0, :, 1]), roc_auc_score(labels, margin))


def test_a_near_tie_of_float32_logits_falls_as_fingerprints_have_it():
    logits = np.array([[-0.01, np.nextafter(np.float32(-0.01), 1)], [-3, 3]], np.float32)
    for scores in (False, True):
        assert from_arrays({"z": logits}, [0, 1]).load(scores=scores).votes.tolist() == [[0, 1]]


def test_a_label_of_negative_zero_is_the_class_0():
    pool = from_arrays({"m": [0.0, -0.0, 1.0]}, [-0.0, 0.0, 1.0], groups=[-0.0, 0.0, 1.0])
    assert list(map(str, pool.classes)) == ["0.0", "1.0"]
    assert pool.load(scores=False).correct.all()
    assert pool.columns["group"].codes.tolist() == [0, 0, 1]


def test_a_fold_column_with_an_unused_category():
    folds = pa.DictionaryArray.from_arrays([0, 2, 0, 2], ["a", "unused", "b"])
    pool = read_predictions(pa.table({"label": [0, 1] * 2, "m": [0, 1] * 2, "fold": folds}))
    assert (pool.n_folds, pool.load(scores=False).columns["fold"].tolist()) == (2, [0, 1, 0, 1])


def test_a_damaged_footer_is_read_or_refused_by_name(tmp_path):
    path, rng = tmp_path / "p.parquet", np.random.default_rng(0)
    pq.write_table(pa.table({"label": CODES, "m": CODES}), path, row_group_size=30)
    data = path.read_bytes()
    footer = int.from_bytes(data[-8:-4], "little") + 8
    refusals = []
    for place in range(len(data) - footer, len(data)):
        damaged = bytearray(data)
        damaged[place] ^= 1 << int(rng.integers(8))
        # Truncating a file that holds data makes some file systems flush it first.
        path.unlink()
        path.write_bytes(damaged)
        try:
            pool = read_predictions(path)
            assert len(pool.load(scores=False)) == len(CODES)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all("p.parquet" in message for message in refusals)


@pytest.mark.parametrize("labels", [np.ones(200, int), np.arange(200) % 5])
def test_right_and_wrong_marks_are_not_predictions(labels):
    marks = np.random.default_rng(0).random((3, 200)) < 0.7
    with pytest.raises(InputError, match="marks for right and wrong"):
        from_arrays(marks.astype(int), labels)


def regression(seed, n_rows=80):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 100]) + 20 * rng.normal(size=n_rows)
    skill = rng.uniform(0.1, 1)
    names = ["ridge", "residual_net", "xgb_squared_error", "std_scaled_svm", "low_lr"]
    signal = truth.mean() + skill * (truth - truth.mean()) + 3 * rng.normal(size=n_rows)
    return truth, {name: signal + 3 * rng.normal(size=n_rows) for name in names}


@pytest.mark.parametrize("seed", range(10))
def test_errors_and_bounds_are_found_by_their_values_and_models_are_left(seed):
    truth, models = regression(seed)
    fit = models["ridge"]
    derived = {"a": abs(truth - fit), "b": (truth - fit) ** 2, "resid": truth - fit}
    derived |= {"d": fit - 9, "e": fit + 9, "ridge_q10": fit - 30}
    columns = {name: values.round(2) for name, values in (models | derived).items()}
    assert derived_columns(models, truth) == {}
    assert derived_columns(columns, truth.round(2)).keys() == derived.keys()


def test_a_probability_and_its_complement_are_not_errors():
    p = np.linspace(0.1, 0.8, 60)
    assert derived_columns({"p0": 1 - p, "p1": p}, 1 * (np.arange(60) % 3 > 0)) == {}


def test_a_derived_parquet_column_is_left_out_unless_it_is_named():
    truth, models = regression(0)
    table = pa.table({"label": truth, **models, "extra": abs(truth - models["ridge"])})
    pool = read_predictions(table)
    assert pool.models == tuple(models)
    assert "'extra' holds the absolute error of 'ridge'" in pool.notices[0]
    assert "extra" in read_predictions(table, models=["*", "extra"]).models
