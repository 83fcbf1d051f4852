import gzip
import json
import pickle
import subprocess
import sys
from itertools import cycle

import joblib
import pyarrow.parquet as pq
import pytest
from sklearn.ensemble import RandomForestClassifier

from prune_cli.estimators.families.sklearn_averaging import Forest
from prune_cli.selectors.registry import METHODS
from tests.fitted import NAMES, VOTERS, data, fitted, held_out, save_pickle, save_table

pytestmark = pytest.mark.usefixtures("short_searches")

PICKLED = [
    *("forest", "extra-trees", "bagging-feature-subsets", "bagging-missed-class"),
    *("adaboost-stopped-early", "voting-soft", "voting-hard", "pipeline-mixed", "gradient"),
    *("hist-mixed", "xgboost", "lightgbm-pipeline-mixed"),
]
NATIVE = {
    "xgboost-stopped-early": ".json",
    "xgboost-mixed": ".ubj",
    "lightgbm-stopped-early": ".txt",
    "lightgbm-mixed": ".txt",
    "catboost-mixed": ".cbm",
}

# Loads each smaller model with its own library alone, and prints what it predicts.
SERVE = """
import json, pickle, sys
sys.modules["prune_cli"] = None
import catboost, lightgbm, numpy, pandas, xgboost

def predict(path, table):
    X = pandas.read_parquet(table).drop(columns="species")
    if path.endswith(".txt"):
        found = lightgbm.Booster(model_file=path).predict(X)
        return found.argmax(axis=1) if found.ndim == 2 else 1 * (found > 0.5)
    if path.endswith(".cbm"):
        return catboost.CatBoostClassifier().load_model(path).predict(X).ravel()
    if path.endswith(".pkl"):
        return pickle.load(open(path, "rb")).predict(X)
    model = xgboost.XGBClassifier()
    model.load_model(path)
    return model.predict(X)

print(json.dumps({path: predict(path, table).tolist() for path, table in json.load(sys.stdin)}))
"""


def selected(prune, model, table, *options):
    """Extract and select; the paths of the selection and of the predictions."""
    preds, selection = model.with_suffix(".parquet"), model.with_suffix(".selection")
    # A bag of models that each saw four samples is no better than a constant.
    weak = ["--allow-weak-model"] if "missed-class" in model.name else []
    prune("extract", model, table, "--target", "species", "--trust-pickle", "-o", preds, *weak)
    prune("select", preds, "--folds", 0, "--format", "json", "-o", selection, *options)
    return selection, preds


@pytest.fixture
def forest(prune, tmp_path):
    """A model's file, a selection of three of its trees, and a table."""
    model = save_pickle(fitted("forest"), tmp_path / "forest.pkl")
    table = save_table(tmp_path / "val.csv", *held_out())
    return model, selected(prune, model, table, "--method", "top", "--size", 3)[0], table


def test_every_family_ships_without_prune(prune, tmp_path):
    jobs, expected, methods = [], {}, cycle(METHODS)
    for n_classes in (2, 3):
        for name in [*PICKLED, *NATIVE, "boosted-svm"]:
            source, stem = fitted(name, n_classes), f"{name}{n_classes}"
            model = tmp_path / (stem + NATIVE.get(name, ".pkl"))
            if name in NATIVE:
                getattr(source, "booster_", source).save_model(model)
            else:
                save_pickle(source, model)
            samples = held_out(name, n_classes)
            table, small = save_table(tmp_path / "t.csv", *samples), model.with_stem(f"s-{stem}")
            options = ("--method", next(methods)) if name in VOTERS else ()
            selection, preds = selected(prune, model, table, "--generations", 3, *options)
            prune("apply", selection, preds, "-o", tmp_path / "applied.parquet")
            prune("shrink", model, selection, "--trust-pickle", "-o", small)
            jobs.append([str(small), str(save_table(tmp_path / f"{stem}.table", *samples))])
            applied = pq.read_table(tmp_path / "applied.parquet")
            expected[str(small)] = applied["prediction"].to_pylist()
    served = subprocess.run(
        [sys.executable, "-c", SERVE], input=json.dumps(jobs), capture_output=True, text=True
    )
    assert served.returncode == 0, served.stderr
    for path, predicted in json.loads(served.stdout.splitlines()[-1]).items():
        assert [NAMES[p] if isinstance(p, int) else p for p in predicted] == expected.pop(path)
    assert not expected


def test_the_report(prune, forest, tmp_path):
    (model, selection, table), small = forest, tmp_path / "small[bold].joblib"
    command = "shrink", model, selection, "--trust-pickle", "-o", small, "--verify", table
    report, X = prune.json(*command), held_out()[0]
    assert (report["members_before"], report["members_after"]) == (12, 3)
    assert report["bytes_before"] == model.stat().st_size
    assert report["bytes_after"] == small.stat().st_size < report["bytes_before"] / 2
    checked = report["verification"]
    same = joblib.load(small).predict(X) == fitted("forest").predict(X)
    assert checked["agreement"] == 1 and checked["agreement_with_original"] == same.mean()
    assert [timing["samples"] for timing in checked["latency"]] == [1, 300]
    written = small.read_bytes()
    shown = prune(*command, "--format", "table").stdout
    assert "small[bold].joblib" in shown.replace("\n", "") and "the selection on all" in shown
    assert small.read_bytes() == written


def test_repeats_are_reported(prune, forest, tmp_path):
    model = save_pickle(fitted("bagging-neighbors"), tmp_path / "bag.pkl")
    selection, _ = selected(prune, model, forest[2], "--method", "top", "--size", 3)
    document = json.loads(selection.read_text())
    document["models"][0]["weight"] *= 3
    command = "shrink", model, "-", "--trust-pickle", "-o", tmp_path / "small.pkl"
    result = prune(*command, input=json.dumps(document))
    assert json.loads(result.stdout)["members_run"] == 5 and "--equal-weights" in result.stderr


def test_a_failed_verification_exits_1(prune, forest, tmp_path, monkeypatch):
    model, selection, table = forest
    monkeypatch.setattr(Forest, "keep", lambda self, kept: self.model)
    options = "--trust-pickle", "-o", tmp_path / "small.pkl", "--verify", table
    assert prune.json("shrink", model, selection, *options, code=1)["verification"]["agreement"] < 1


def test_verify_finds_the_labels_of_a_model_without_names(prune, tmp_path):
    X, y = data(3)
    model = RandomForestClassifier(5, random_state=0).fit(X.to_numpy(), y)
    model, table = save_pickle(model, tmp_path / "m.pkl"), save_table(tmp_path / "t.csv", X, y)
    options = "--trust-pickle", "-o", tmp_path / "small.pkl", "--verify", table
    report = prune.json("shrink", model, selected(prune, model, table)[0], *options)
    assert report["verification"]["agreement"] == 1


def test_a_selection_outlives_the_metadata_and_the_file_format(prune, tmp_path):
    source, table = fitted("xgboost"), save_table(tmp_path / "val.csv", *held_out())
    selection, preds = selected(prune, save_pickle(source, tmp_path / "m.pkl"), table)
    pq.write_table(pq.read_table(preds).replace_schema_metadata(), preds)
    prune("select", preds, "--size", 3, "--format", "json", "-o", selection)
    source.save_model(tmp_path / "m.ubj")
    report = prune.json("shrink", tmp_path / "m.ubj", selection, "-o", tmp_path / "small.json")
    assert report["members_run"] == 3
    assert "learner" in json.loads((tmp_path / "small.json").read_text())


def test_a_compressed_model_stays_compressed(prune, forest, tmp_path):
    model, small = tmp_path / "packed.joblib", tmp_path / "small.joblib"
    joblib.dump(fitted("forest"), model, compress=3)
    prune("shrink", model, forest[1], "--trust-pickle", "-o", small)
    assert len(pickle.loads(gzip.decompress(small.read_bytes())).estimators_) == 3
    assert len(joblib.load(small).estimators_) == 3


def test_refusals_write_nothing(prune, forest, tmp_path):
    model, selection, table = forest
    other = save_pickle(fitted("forest-with-fractions"), tmp_path / "other.pkl")
    narrow = save_table(tmp_path / "narrow.csv", held_out()[0].iloc[:, 1:])
    (link := tmp_path / "link.pkl").symlink_to(model)
    small = tmp_path / "small.pkl"
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for message, arguments in {
        "made from another model": (other, selection, "-o", small),
        "link.pkl: is an input": (model, selection, "-o", link),
        "val.csv: is an input": (model, selection, "-o", table, "--verify", table),
        "cannot be saved as .json": (model, selection, "-o", tmp_path / "small.json"),
        "cannot be saved as .onnx": (model, selection, "-o", tmp_path / "small.onnx"),
        "missing feature 'size 0'": (model, selection, "-o", small, "--verify", narrow),
        "Name a file": (model, selection, "-o", "-"),
        "not a JSON document": (model, table, "-o", small),
    }.items():
        assert message in prune.error("shrink", *arguments, "--trust-pickle")
    assert "--trust-pickle" in prune.error("shrink", model, selection, "-o", small)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
