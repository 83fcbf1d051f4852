"""Files that differ by a fold's number are one model, or the import says why it cannot tell."""

import numpy as np
import pandas as pd
import pytest

from prune_cli.core.errors import InputError
from tests.io.importers.saved import (
    FOLDS,
    IDS,
    LOGITS,
    MODELS,
    ONE,
    P2,
    PETS,
    VOTES,
    Y2,
    N,
    P,
    Y,
    advice,
    check,
    each,
    first_flag,
    run,
    save,
    spread,
    written,
)

PARTS = np.arange(N) // 20
SORTED = np.tile(np.repeat([0, 1], 10), 3)


def by_fold(pattern, content, **options):
    for k in range(3):
        each(pattern.format(k), lambda m, k=k: content(m)[k == PARTS], **options)


@pytest.mark.parametrize("name", ["fold{}", "Fold{}of3", "split_{}", "cv{}", "f{}", "{}", "rank{}"])
def test_ids_show_that_files_are_parts(name):
    by_fold(f"{{{{}}}}_{name}.csv", lambda m: pd.DataFrame({"id": IDS, "y": Y2, "pred": ONE[m]}))
    assert "stacked" in check(P2, Y2).notes[0]


@pytest.mark.parametrize("counter", [{}, {"id": np.arange(N) % 20}])
def test_labels_that_differ_show_it_too(counter):
    by_fold("{{}}_fold{}.csv", lambda m: pd.DataFrame({**counter, "y": Y2, "pred": ONE[m]}))
    check(P2, Y2)
    assert written()["fold"] == PARTS.tolist()


def test_a_file_of_labels_for_each_fold():
    by_fold("fold{}/{{}}.npy", lambda m: P[m])
    for k in range(3):
        save(f"fold{k}/y_true.npy", Y[k == PARTS])
    check(P, Y)


@pytest.mark.parametrize("counter", [{}, {"id": np.arange(N) % 20}])
def test_sorted_labels_prove_nothing(counter):
    by_fold("{{}}_split{}.csv", lambda m: pd.DataFrame({**counter, "y": SORTED, "pred": ONE[m]}))
    check(P2, SORTED, **advice("differ only by a number"))


def test_a_bare_number_with_sorted_labels_gets_a_warning():
    by_fold("{{}}_{}.csv", lambda m: pd.DataFrame({"y": SORTED, "pred": ONE[m]}))
    check(P2, SORTED, **first_flag(run().warnings[0]))


def test_seeds_and_sizes_are_models():
    for k in range(3):
        save(f"net_{k}.csv", {"id": IDS, "pred": ONE[k]})
    check(P2, models=["net_0", "net_1", "net_2"])


@pytest.mark.parametrize("suffix", ["csv", "npy"])
def test_test_predictions_of_each_fold_are_averaged_as_probabilities(suffix):
    for k in range(3):
        table = pd.DataFrame({"id": IDS, **spread("logit_{}", LOGITS[k])})
        saved = (
            LOGITS[k] if suffix == "npy" else table.sample(frac=1, random_state=k) if k else table
        )
        save(f"test_net_fold{k}.{suffix}", saved)
    assert "averaged" in check([P.mean(axis=0)], models=["net"]).notes[0]
    check(P, models=[f"net_fold{k}" for k in range(3)], fold_files="separate")


def test_the_classes_of_each_fold_vote():
    for k, m in enumerate([1, 0, 0]):
        save(f"net_fold{k}.csv", {"id": IDS, "pred": PETS[VOTES[m]]})
    check([PETS[VOTES[0]]], models=["net"])


@pytest.mark.parametrize(("scores", "read", "labels"), [(ONE, P2, Y2), (P, P, Y)])
def test_zeros_outside_the_fold(scores, read, labels):
    for k in range(3):
        each(f"oof_{{}}_fold{k}.npy", lambda m, k=k: (scores[m].T * (k == FOLDS)).T)
    save("y.npy", labels)
    check(read, labels)


def test_an_error_names_the_folds_own_file_and_row():
    scores = ONE.copy()
    scores[1, 43] = np.nan
    by_fold("{{}}_fold{}.csv", lambda m: pd.DataFrame({"id": IDS, "pred": scores[m]}))
    with pytest.raises(InputError, match=r"knn_fold2.csv: model 'knn', row 3 "):
        run()


def test_models_with_other_folds_are_not_paired():
    for m, k in [(0, 0), (0, 1), (1, 1), (1, 2)]:
        save(f"{MODELS[m]}_fold{k}.csv", {"y": SORTED[:20], "pred": ONE[m][k == PARTS]})
    with pytest.raises(InputError, match="do not line up"):
        run(fold_files="stack")


def test_a_parts_number_need_not_be_the_last():
    by_fold("{{}}_f{}_v2.csv", lambda m: pd.DataFrame({"id": IDS, "y": Y2, "pred": ONE[m]}))
    check(P2, Y2, models=[f"{model}_v2" for model in MODELS])


def test_labels_that_take_turns_prove_nothing():
    turns = np.arange(N) % 2
    by_fold("{{}}_{}.csv", lambda m: pd.DataFrame({"y": turns, "pred": ONE[m]}))
    check(P2, turns, **first_flag(run().warnings[0]))


def test_numbered_files_with_no_ids_or_labels_get_a_warning():
    by_fold("oof_{{}}_f{}.npy", lambda m: ONE[m])
    check(P2, **first_flag(run().warnings[0]))
    assert not any("by a number" in text for text in run(fold_files="separate").warnings)


def test_folds_that_are_averaged_with_no_proof_get_a_warning():
    by_fold("{{}}_fold{}.npy", lambda m: ONE[m])
    check(P2, **first_flag(run().warnings[0]))
