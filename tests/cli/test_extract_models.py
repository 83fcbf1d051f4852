"""Several model files, or a folder, as one pool. The reference is each library's own predict."""

import csv
import gzip
import pickle
from functools import cache
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pyarrow.parquet as pq
import pytest
import xgboost
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from prune_cli import PruneError, extract, load, read_predictions, select
from prune_cli.core.output_kind import OutputKind
from prune_cli.estimators import timing
from tests.fitted import TRAIN, codes, data, fitted, held_out, save_pickle, save_table

X, Y = held_out("mixed")
PLAIN = held_out()[0]


@cache
def tree():
    """It knows no names, so it takes the columns that are left, in order."""
    rows, labels = data(3)
    return DecisionTreeClassifier(max_depth=3, random_state=0).fit(
        rows[TRAIN].to_numpy(), labels[TRAIN]
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Models of four libraries, and each one's own probabilities on ``t.csv``."""
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    fitted("xgboost-stopped-early").save_model("models/xgb.json")
    fitted("lightgbm-mixed").booster_.save_model("models/lgb.txt")
    fitted("catboost-mixed").save_model("models/cat.cbm")
    joblib.dump(fitted("pipeline-mixed"), "models/forest0.1.joblib.gz")
    Path("models/notes.csv").write_text("x,y\n1,2\n")
    save_table(Path("t.csv"), X, Y)
    return {
        "cat": fitted("catboost-mixed").predict_proba(X),
        "forest0.1": fitted("pipeline-mixed").predict_proba(X),
        "lgb": fitted("lightgbm-mixed").predict_proba(X),
        "xgb": fitted("xgboost-stopped-early").predict_proba(X.drop(columns="zone")),
    }


EXTRACT = "extract", "models", "t.csv", "--target", "species", "--trust-pickle", "-o", "p.parquet"


def test_a_folder_gives_a_model_for_each_file(prune, folder):
    assert "notes.csv" in prune(*EXTRACT).stderr
    pool = read_predictions("p.parquet")
    assert pool.models == tuple(folder) and pool.classes == ("ant", "bee", "cat")
    np.testing.assert_allclose(pool.load(scores=True).scores, list(folder.values()), atol=1e-6)
    assert pool.output_kinds["xgb"] == OutputKind("probabilities", pool.classes)
    assert "cat" not in pool.output_kinds


def test_columns_are_carried_through_and_are_no_features(prune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.arange(len(Y))
    columns = {
        "id": rows + 7,
        "patient": [f"1.{row % 20 + 1}" for row in rows],
        "day": [f"2024-01-{row // 10 + 1:02}" for row in rows],
        "w": rows % 3 + 1,
        "site": np.array(["north", "south"])[rows % 2],
    }
    save_table(Path("t.csv"), PLAIN.assign(**columns), Y)
    files = save_pickle(tree(), Path("a.pkl")), save_pickle(fitted("forest"), Path("b.pkl"))
    flags = "--group-column patient --time-column day --weight-column w --slice-column site"
    prune("extract", *files, *EXTRACT[2:], *flags.split())
    written = pq.read_table("p.parquet")
    for name, values in columns.items():
        assert written["weight" if name == "w" else name].to_pylist() == list(values)
    pool = read_predictions("p.parquet")
    assert pool.models == ("a", "b") and pool.columns["group"].n_values == 20
    assert (pool.options.time_column, pool.options.slice_columns) == ("day", ("site",))
    own = tree().predict_proba(PLAIN.to_numpy())
    np.testing.assert_allclose(pool.load(scores=True).scores[0], own)


def test_every_file_that_fails_is_named_and_can_be_left_out(prune, folder):
    Path("p.parquet").write_text("the old file")
    assert "--trust-pickle" in prune.error(*(a for a in EXTRACT if a != "--trust-pickle"))
    Path("models/cut.pkl").write_bytes(pickle.dumps(fitted("forest"))[:500])
    Path("models/net.onnx").write_bytes(b"\x08\x07")
    refusal = prune.error(*EXTRACT, "--write-costs", "costs.csv")
    assert "cut.pkl" in refusal and "--exclude cut --exclude net" in refusal
    rows, labels = data(3)
    diverged = GaussianNB().fit(rows[["size 1"]], labels)
    diverged.theta_[:] = np.nan
    save_pickle(diverged, Path("models/epoch 9.pkl"))
    save_pickle(GaussianNB().fit(rows, labels), Path("models/strict.pkl"))
    excluded = "--exclude", "cut", "--exclude", "net"
    refusal = prune.error(*EXTRACT, *excluded)
    assert "'epoch 9' gives NaN or an infinite value on every row" in refusal
    assert "'strict' cannot use these samples" in refusal
    assert Path("p.parquet").read_text() == "the old file" and not Path("costs.csv").exists()
    prune(*EXTRACT, *excluded, "--exclude", "epoch*", "--exclude", "strict")
    assert read_predictions("p.parquet").models == tuple(folder)
    assert "matches nothing" in prune.error(
        "extract", "models/xgb.json", "models/cat.cbm", *EXTRACT[2:], "--exclude", "xbg"
    )


def test_a_dict_names_its_failures_and_its_constant_models():
    rows, y = data(2)
    values = rows["size 0"] * 2
    sound, broken = (LinearRegression().fit(rows, values) for _ in range(2))
    broken.intercept_ = np.nan
    with pytest.raises(PruneError, match="'broken' gives NaN"):
        extract({"sound": sound, "broken": broken}, rows)
    pool = extract({"sound": sound, "broken": broken}, rows, values, exclude=["broken"])
    assert pool.models == ("sound",)
    models = {"guess": DummyClassifier().fit(rows, y), "bayes": GaussianNB().fit(rows, y)}
    assert (
        "No better than a constant on these samples: 'guess'." in extract(models, rows, y).notices
    )
    with pytest.raises(PruneError, match="No model does better than a constant"):
        extract(models, rows, np.roll(y, 1))
    with pytest.raises(PruneError, match="both classifiers"):
        extract(models | {"sound": sound}, rows, y)


def test_a_folder_becomes_one_model(prune, folder):
    prune(*EXTRACT)
    prune("select", "p.parquet", "--method", "blend", "--size", 4, "--folds", 0, "-o", "s.json")
    command = "shrink", "models", "s.json", "--trust-pickle", "-o", "one.gz", "--verify", "t.csv"
    report = prune.json(*command, "--target", "species")
    assert report["model"] == "VotingClassifier" and report["verification"]["agreement"] == 1
    expected = sum(member.weight * folder[member.name] for member in load("s.json").models)
    saved = gzip.decompress(Path("one.gz").read_bytes())
    assert b"prune_cli" not in saved
    np.testing.assert_allclose(pickle.loads(saved).predict_proba(X), expected, atol=1e-6)


def test_predict_takes_the_dict_that_extract_took():
    rows, y = data(2)
    y = codes(y) + 1
    models = {
        "bare": lightgbm.train(
            {"objective": "binary", "verbose": -1}, lightgbm.Dataset(rows, y - 1), 3
        ),
        "coded": xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(rows, y - 1),
        "bayes": GaussianNB().fit(rows, y),
    }
    selection = select(extract(models, rows, y), method="top", size=3, folds=0)
    functions = {name: getattr(m, "predict_proba", m.predict) for name, m in models.items()}
    second = [np.reshape(call(rows), (len(y), -1))[:, -1] for call in functions.values()]
    assert (selection.predict(functions, rows) == 1 + (np.mean(second, axis=0) > 0.5)).all()


@pytest.mark.parametrize("model", ["models", "models/lgb.txt", "models/forest0.1.joblib.gz"])
def test_written_costs_can_be_selected_with(prune, folder, monkeypatch, model):
    monkeypatch.setattr(timing, "MOST_ROUNDS", 1)
    said = prune("extract", model, *EXTRACT[2:], "--write-costs", "costs.csv").stderr
    assert "microseconds on this machine" in said and "misses its measured times" in said
    with open("costs.csv") as file:
        rows = {row["model"]: row for row in csv.DictReader(file)}
    assert list(rows["(pooling)"]) == ["model", "per_call", "per_row", "needs"]
    steps = {"models": [], "models/lgb.txt": ["booster"]}.get(model, ["preprocessing"])
    names = read_predictions("p.parquet").models
    assert list(rows) == [*names, *steps, "(pooling)"]
    assert {rows[name]["needs"] for name in names} == {";".join(steps)}
    options = "--costs", "costs.csv", "--serving-batch", 32, "--size", 2, "--folds", 0
    assert len(prune.json("select", "p.parquet", *options)["models"]) == 2
