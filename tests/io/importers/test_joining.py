"""Rows meet the right rows, or the import stops."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from prune_cli.core.errors import InputError, OptionError
from tests.io.importers.saved import (
    FOLDS,
    IDS,
    MODELS,
    NOISE,
    NUMBERS,
    ONE,
    P2,
    VOTES,
    VOTES2,
    Y2,
    N,
    P,
    Y,
    check,
    each,
    run,
    save,
)


def test_missing_ids_are_counted_and_intersect_drops_them():
    each("{}.csv", lambda m: pd.DataFrame({"id": IDS, "label": Y, "pred": VOTES[m]})[m:])
    with pytest.raises(InputError, match=rf"lacks 1 of the 60 ids.*'{IDS[0]}'.*\n.*--intersect"):
        run()
    assert check(VOTES[:, 2:], Y[2:], intersect=True).dropped == 2


def test_files_with_no_id_in_common():
    each("{}.csv", lambda m: {"id": NUMBERS + 1000 * (m == 2), "pred": VOTES[m]})
    with pytest.raises(InputError, match=r"nothing in common.*\n.*--exclude"):
        run(intersect=True)
    check(VOTES[:2], models=MODELS[:2], exclude="svm")


def test_a_missing_value_names_file_model_and_row():
    scores = ONE.copy()
    scores[1, 0] = np.nan
    each("{}.csv", lambda m: {"id": IDS, "pred": scores[m]})
    with pytest.raises(InputError, match=rf"knn.csv: model 'knn', row 0 \(id '{IDS[0]}'\)"):
        run()
    check(P2[:, 1:], intersect=True)


def test_an_empty_model_gets_a_note():
    save("all.csv", {"label": Y, "gbm": VOTES[0], "knn": VOTES[1], "svm": np.nan})
    assert "no values in 'svm'" in check(VOTES[:2], Y, models=MODELS[:2]).notes[0]


def test_repeated_ids_and_a_key_of_two_columns():
    keys = {"user_id": np.arange(N) // 10, "item_id": np.arange(N) % 10}
    each("{}.csv", lambda m: keys | {"pred": ONE[m]}, shuffle=True)
    with pytest.raises(InputError, match="10 of the ids in column 'item_id' are repeated"):
        run()
    check(P2, id_column="user_id,item_id")


@pytest.mark.parametrize(
    "ids",
    [
        lambda m: {"patient_id": np.arange(N) % 50, "image_name": IDS},
        lambda m: {"id": NUMBERS * (1.0 if m else 1)},
        lambda m: {"SK_ID_CURR": NUMBERS},
        lambda m: {"date": pd.date_range("2020", periods=N)},
    ],
)
def test_shuffled_rows_meet_by_id(ids):
    each("{}.csv", lambda m: ids(m) | {"pred": ONE[m]}, shuffle=True)
    check(P2)


@pytest.mark.parametrize("options", [{"index": True}, {"index": True, "header": False}])
def test_shuffled_rows_meet_by_pandas_index(options):
    each("{}.csv", lambda m: {"pred": VOTES[m]}, shuffle=True, **options)
    check(VOTES)


def test_a_measurement_is_no_id():
    each("{}.csv", lambda m: {"label": Y, "pred": VOTES[m], "nanoseconds": NUMBERS + 1000 * m})
    assert check(VOTES, Y).ids is None


def test_a_row_number_does_not_hide_shuffled_file_names():
    each("{}.csv", lambda m: {"id": range(N), "file": np.roll(IDS, m), "pred": np.roll(ONE[m], m)})
    with pytest.raises(InputError, match="--id-column file"):
        run()
    check(P2, id_column="file")


def test_labels_prove_that_rows_without_ids_do_not_line_up():
    each("{}.csv", lambda m: {"label": Y, "pred": VOTES[m]}, shuffle=True)
    with pytest.raises(InputError, match="rows do not line up"):
        run()


@pytest.mark.parametrize("pattern", ["{{}}/{}.npy", "{{}}_{}.npy"])
def test_each_model_has_files_of_ids_and_labels(pattern):
    for name, values in {"probs": P, "labels": [Y] * 3, "ids": [NUMBERS] * 3}.items():
        each(pattern.format(name), lambda m, values=values: np.roll(values[m], m, axis=0))
    check(P, Y)


@pytest.mark.parametrize("pattern", ["oof_{{}}_fold{}.csv", "{{}}/fold_{}/preds.csv"])
def test_a_file_a_fold(pattern):
    folds = np.sort(FOLDS)
    for k in range(3):
        each(
            pattern.format(k),
            lambda m, k=k: pd.DataFrame({"id": IDS, "y": Y2, "pred": ONE[m]})[folds == k],
        )
    check(P2, Y2)
    assert pq.read_table("preds.parquet")["fold"].to_pylist() == folds.tolist()


@pytest.mark.parametrize(("saved", "read"), [(ONE, P2), (VOTES2, VOTES2)])
def test_labels_from_the_training_table(saved, read):
    each("{}.csv", lambda m: {"id": IDS, "target": saved[m]})
    table = pd.DataFrame({"id": IDS, "height": NOISE, "weight": NOISE, "target": Y2})
    save("../train.csv", table[::-1])
    assert check(read, Y2, file="train.csv").weights is None


def test_weights_are_kept():
    each("{}.csv", lambda m: {"label": Y, "weight": FOLDS + 0.5, "pred": VOTES[m]})
    check(VOTES, Y)
    assert pq.read_table("preds.parquet")["weight"].to_pylist() == (FOLDS + 0.5).tolist()


def test_weights_beyond_int64_are_numbers():
    each("{}.csv", lambda m: {"label": Y, "weight": [2**64] * N, "pred": VOTES[m]})
    check(VOTES, Y)
    assert pq.read_table("preds.parquet")["weight"].to_pylist() == [2.0**64] * N


def test_validation_and_test_files_do_not_mix():
    each("oof_{}.npy", lambda m: ONE[m])
    each("test_{}.npy", lambda m: ONE[m])
    with pytest.raises(InputError, match="would both be model 'gbm'"):
        run()
    check(P2, exclude="test_*")


@pytest.mark.parametrize("flag", ["id_column", "exclude", "scores", "colour"])
def test_a_mistyped_flag_is_refused(flag):
    each("{}.csv", lambda m: {"id": IDS, "pred": ONE[m]})
    with pytest.raises(OptionError, match="colour"):
        run(**{flag: "colour"})
