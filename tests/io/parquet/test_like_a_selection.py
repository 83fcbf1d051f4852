"""A selection says how its models are read."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from prune_cli import from_arrays, read_predictions
from prune_cli.api.predictions import open_like
from prune_cli.core.errors import InputError
from prune_cli.core.selection import Selection, WeightedModel
from prune_cli.core.source import ReadOptions, Source
from prune_cli.io.parquet.wide import wide_table
from tests.pools import soft_pool

(P, Q), LABELS = soft_pool(2, 60, 3)


def selection(kinds, classes=(0, 1, 2), task="classification", **options):
    """Keeps the first model."""
    pool = tuple(WeightedModel(name, 1, kind=kind) for name, kind in kinds.items())
    source = Source(options=ReadOptions(**options))
    return Selection(
        task=task, combine="mean", models=pool[:1], pool=pool, classes=classes, source=source
    )


def kept(chosen, outputs, **options):
    table = wide_table(outputs)
    pool = open_like(
        chosen, read_predictions(table, **options) if options else table, kept_only=True
    )
    return pool.load(scores=True).scores[0], pool.notices


@pytest.mark.parametrize("kinds", [("probabilities", "logits"), (None, None)])
@pytest.mark.parametrize("outputs", [{"p": P}, {"p": P, "z": Q / 2}])
def test_probabilities_kept_from_a_mixed_pool_stay_probabilities(kinds, outputs):
    chosen = selection(dict(zip("pz", kinds, strict=True)), scores="logits")
    assert_allclose(kept(chosen, outputs)[0], P)


@pytest.mark.parametrize("kind", ["logits", None])
def test_a_pool_that_was_declared_logits_stays_so(kind):
    chosen = selection({"p": kind, "q": kind}, scores="logits")
    scores, notices = kept(chosen, {"p": P, "q": Q})
    assert_allclose(scores, softmax(P, axis=1))
    assert "look like probabilities" in notices[0]


def test_a_few_rows_do_not_change_a_kind():
    chosen = selection({"z": "logits", "p": "probabilities"}, (1, 2), scores="logits")
    assert_allclose(kept(chosen, {"z": [0.3]})[0][:, 1], expit([0.3]))
    assert_allclose(kept(selection({"p": "probabilities"}, (1, 2)), {"p": [1.0]})[0], [[0, 1]])


@pytest.mark.parametrize(("kind", "saved"), [("logits", P), ("probabilities", np.log(P))])
def test_a_file_that_evidently_holds_another_kind_gets_a_notice(kind, saved):
    scores, notices = kept(selection({"p": kind}), {"p": saved})
    assert_allclose(scores, P)
    assert f"for the selection it gave {kind}" in notices[0]


def test_logits_in_place_of_a_mixed_pools_probabilities():
    chosen = selection({"p": "probabilities", "z": "logits"}, scores="logits")
    assert_allclose(kept(chosen, {"p": np.log(P)}, scores="logits")[0], P)


def test_an_explicit_flag_wins():
    scores, _ = kept(selection({"p": "probabilities"}), {"p": P}, scores="logits")
    assert_allclose(scores, softmax(P, axis=1))


def test_inherited_classes_get_a_notice():
    chosen = selection({"p": "probabilities"}, tuple("cba"))
    chosen = Selection(
        **vars(chosen) | {"source": Source(options=ReadOptions(classes=tuple("cba")))}
    )
    assert "selection's --classes" in kept(chosen, {"p": P})[1][0]
    assert not kept(chosen, {"p": P}, classes=list("abc"))[1]


def test_the_task_is_the_selections():
    chosen = selection({"m": "values"}, (), "regression")
    assert_array_equal(kept(chosen, {"m": [0, 1]})[0], [[0], [1]])
    with pytest.raises(InputError, match="the task is classification"):
        open_like(chosen, wide_table({"m": [0, 1]}, task="classification"))


def test_labels_are_matched_by_name():
    chosen, tags = selection({"p": "probabilities"}, tuple("cab"), "multilabel"), Q > 0.2
    batch = open_like(chosen, from_arrays({"p": P}, tags, classes=list("abc"))).load(scores=True)
    assert_allclose(batch.scores[0], P[:, [2, 0, 1]])
    assert_array_equal(batch.labels, tags[:, [2, 0, 1]])


def test_sample_columns_are_inherited_if_present_and_needed():
    chosen = selection({"m": "classes"}, (0, 1), group_column="site", time_column="day")
    assert set(open_like(chosen, pa.table({"m": [0, 1], "site": [5, 6]})).columns) == {"group"}
    pool = open_like(chosen, pa.table({"m": [0, 1], "site": [5, None]}), kept_only=True)
    assert (pool.columns, pool.id_hashes) == ({}, None)
