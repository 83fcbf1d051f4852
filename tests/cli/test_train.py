import csv
import pickle
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from prune_cli.estimators import column_types
from prune_cli.estimators.train import KINDS
from tests.fitted import arrays, data, save_table

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture
def train(prune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(X, y, *options, code=0):
        table = save_table(tmp_path / "t.csv", X, y)
        arguments = table, "--target", "species", "--pool-size", 6, "-o", "val.parquet", *options
        return prune("train", *arguments, code=code).stderr

    return command


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_from_a_table_to_a_smaller_model(prune, train, tmp_path, kind, mixed):
    X, y = data(3)
    if mixed:
        X = data(3, True)[0].assign(zone=np.array(["north", "south", None])[np.arange(540) % 3])
    train(X, y, "--kind", kind, "--test-output", "test.parquet", "--save-model", "pool.pkl")
    prune("select", "val.parquet", "--method", "blend", "--folds", 0, "-o", "kept.json")
    assert prune.json("evaluate", "kept.json", "test.parquet")["full"] > 0.5
    prune("shrink", "pool.pkl", "kept.json", "--trust-pickle", "-o", "s.pkl", "--verify", "t.csv")
    prune("apply", "kept.json", "test.parquet", "-o", "applied.parquet")
    applied, saved = pq.read_table("applied.parquet").to_pydict(), (tmp_path / "s.pkl").read_bytes()
    predicted = pickle.loads(saved).predict(X.fillna(np.nan).iloc[applied["id"]])
    assert predicted.tolist() == applied["prediction"] and b"prune_cli" not in saved


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_holds_nothing_per_training_sample(train, tmp_path, kind):
    said = train(*data(3), "--kind", kind, "--save-model", "pool.pkl")
    n_rows = int(said.split(" models on ")[1].split()[0])
    found = arrays(pickle.loads((tmp_path / "pool.pkl").read_bytes()))
    assert found and not any(n_rows in array.shape for array in found)


@pytest.mark.parametrize("kind", ["bagging", "forest", "adaboost"])
def test_regression(prune, train, tmp_path, kind):
    X = data(2)[0]
    y = (100 * X["size 0"] + 50 * X["size 1"]).round()
    options = "--kind", kind, "--test-output", "test.parquet", "--save-model", "pool.pkl"
    assert "it is a regression" in train(X, y, *options)
    prune("select", "val.parquet", "--folds", 0, "-o", "kept.json")
    assert prune.json("evaluate", "kept.json", "test.parquet")["selection"] < y.std() * 0.7
    prune("shrink", "pool.pkl", "kept.json", "--trust-pickle", "-o", "s.pkl", "--verify", "t.csv")
    prune("apply", "kept.json", "test.parquet", "-o", "applied.parquet")
    applied = pq.read_table("applied.parquet").to_pydict()
    predicted = pickle.loads((tmp_path / "s.pkl").read_bytes()).predict(X.iloc[applied["id"]])
    np.testing.assert_allclose(predicted, applied["prediction"], atol=1e-6)


@pytest.mark.parametrize("combine", ["mean", "vote"])
def test_multilabel(prune, train, tmp_path, combine):
    X = data(2)[0]
    labels = X.assign(never=0, wide=1 * (X["size 1"] > 0))
    options = "--target", "never", "--target", "wide", "--max-depth", 2, "--save-model", "pool.pkl"
    train(labels, X["size 0"] > 0, *options)
    val = pq.read_table("val.parquet").to_pydict()
    expected = np.c_[X["size 0"] > 0, labels[["never", "wide"]]][val["id"]]
    assert val["label"] == expected.tolist()
    flags = "--combine", combine, "--size", 4, "--metric", "hamming", "--folds", 0
    prune("select", "val.parquet", *flags, "-o", "kept.json")
    prune("shrink", "pool.pkl", "kept.json", "--trust-pickle", "-o", "s.pkl", "--verify", "t.csv")
    prune("apply", "kept.json", "val.parquet", "-o", "applied.parquet")
    predicted = pickle.loads((tmp_path / "s.pkl").read_bytes()).predict(X.iloc[val["id"]])
    assert predicted.tolist() == pq.read_table("applied.parquet")["prediction"].to_pylist()
    assert (predicted == expected).mean() > 0.8


def test_spellings_that_differ_only_by_case_or_form_are_named(train):
    X, y = data(2)
    towns = np.resize(["L\xe9on", "Le\u0301on", "Brest"], len(y))
    notes = " ".join(train(X.assign(town=towns), ["Ant", *y[1:]]).split())
    assert "'Ant' and 'ant'" in notes and r"'L\xe9on' and 'Le\u0301on'" in notes
    assert "spelling" not in train(X, y)


def test_the_split_is_stratified_and_held_out(train):
    X, y = data(3)[0][:500], np.repeat(["a", "b", "c"], [300, 150, 50])
    train(X, y, "--kind", "forest", "--test-output", "test.parquet")
    val, test = (pq.read_table(f"{part}.parquet").to_pydict() for part in ("val", "test"))
    assert not {*val["id"]} & {*test["id"]}
    for part in (val, test):
        assert Counter(part["label"]) == {"a": 60, "b": 30, "c": 10}
        assert part["label"] == y[part["id"]].tolist()
        # The labels are unrelated to the features, so only a tree that saw them could know them.
        assert (
            np.argmax(part[list(part)[-1]], axis=1) == np.searchsorted([*"abc"], part["label"])
        ).mean() < 0.6


def test_the_seed_decides_the_bytes(train, tmp_path):
    written = []
    for seed in (1, 1, 2):
        train(*data(2), "--seed", seed)
        written.append((tmp_path / "val.parquet").read_bytes())
    assert written[0] == written[1] != written[2]


def test_a_class_of_one_sample_is_trained_on(train):
    X, y = data(2)
    train(X, np.array(["rare", *y[1:]]))
    table = pq.read_table("val.parquet")
    assert table.schema.types[-1].list_size == 3 and "rare" not in table["label"].to_pylist()


def test_row_importance(train, tmp_path):
    X, y = data(2)
    options = "--kind", "boosted-svm", "--row-share", 0.2, "--importance-output", "rows.csv"
    train(X.assign(id=[f"s{row}" for row in X.index]), y, *options)
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert not {row["id"] for row in rows} & set(pq.read_table("val.parquet")["id"].to_pylist())
    assert np.mean([float(row["importance"]) for row in rows]) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("text", [False, True])
def test_without_pandas(prune, train, monkeypatch, text):
    X, y = data(2)
    monkeypatch.setattr(column_types, "has_pandas", lambda: False)
    train(X.assign(zone=y) if text else X, y, "--save-model", "pool.pkl")
    options = "--target", "species", "--trust-pickle", "-o", "all.parquet"
    assert ("in order" in prune("extract", "pool.pkl", "t.csv", *options).stderr) == text
    val = pq.read_table("val.parquet")
    assert pq.read_table("all.parquet").take(val["id"]).equals(val.drop_columns("id"))


def test_refusals_write_nothing(train, tmp_path):
    X, y = data(2)
    (tmp_path / "val.parquet").write_text("earlier")
    stray = X.astype(object)
    stray.iloc[5, 2] = "?"
    for message, arguments in {
        "is a regression target": (X, X["size 0"], "--task", "classification"),
        "'ant' is not a number": (X, "ant", "--task", "regression"),
        "row 3: the target is missing": (X, X["size 0"].drop(3)),
        "not a list of several labels": (X, y, "--task", "multilabel"),
        "is not for regression": (X, X["size 0"], "--kind", "boosted-svm"),
        "540 different values": (X, [f"n{row}" for row in X.index]),
        "one class": (X, "ant"),
        "too few": (X[:5], y[:5]),
        "no feature columns": (X[[]], y),
        "column 'size 2', row 5 holds '?'": (stray, y),
        "--exclude 'name'": (X.assign(name=[f"n{row}" for row in X.index]), y),
        "row 0 holds inf": (X.assign(speed=np.inf), y, "--kind", "adaboost"),
        "two outputs": (X, y, "--test-output", "./val.parquet"),
        "is an input": (X, y, "--save-model", "t.csv"),
        "End the name in .parquet": (X, y, "--test-output", "test.csv"),
        "would hold a pickle": (X, y, "--test-output", "test.parquet", "--save-model", "m.json"),
        "does not apply": (X, y, "--row-share", 0.5),
    }.items():
        assert message in train(*arguments, code=2)
    assert {path.name for path in tmp_path.iterdir()} == {"t.csv", "val.parquet"}
    assert (tmp_path / "val.parquet").read_text() == "earlier"
