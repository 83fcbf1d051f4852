import contextlib
import json
import runpy
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import prune_cli
from tests.pools import named, soft_pool, write

pytestmark = pytest.mark.usefixtures("short_searches", "rough_plots")


@pytest.fixture(scope="module")
def fitted(prune, tmp_path_factory):
    """A folder with a cascade and its inputs, the words that made it, and the models' outputs."""
    folder = tmp_path_factory.mktemp("cascade")
    scores, labels = soft_pool(4, 600)
    scores = dict(zip(["<b>[red]", "m1", "m2", "m3"], scores, strict=True))
    for name, rows in {"val": slice(300), "test": slice(300, None)}.items():
        columns = {k: v[rows] for k, v in (scores | {"label": labels}).items()}
        write(folder / f"{name}.parquet", columns)
    (folder / "costs.csv").write_text("model,cost\n<b>[red],1\nm1,4\nm2,5\nm3,9\n")
    words = "cascade", "val.parquet", "--costs", "costs.csv", "--mean-cost", "4", "--folds", "2"
    with contextlib.chdir(folder):
        prune(*words, "-o", "cascade.json")
    return folder, words, scores


@pytest.fixture
def made(fitted, tmp_path, monkeypatch):
    folder, words, scores = fitted
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return words, json.loads((tmp_path / "cascade.json").read_text()), scores


def test_the_document_and_the_summary(prune, made, tmp_path):
    words, document, _ = made
    assert (document["kind"], document["version"]) == ("cascade", 3)
    assert {"metric", "selection", "full", "mean_cost"} <= document["estimate"].keys()
    assert json.loads(prune(*words, "--jobs", "1").stdout) == document
    prune_cli.save(prune_cli.load("cascade.json"), "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "cascade.json").read_text()
    table = prune(*words, "--format", "table").stdout
    wanted = "<b>[red]", "Threshold", "95th percentile", "Full pool", "Best single", "(blend)"
    assert [words for words in wanted if words not in table] == []


def test_apply_evaluate_and_export(prune, made):
    _, document, scores = made
    prune("apply", "cascade.json", "test.parquet", "-o", "out.parquet")
    applied, costs = pq.read_table("out.parquet"), [m["cost"] for m in document["models"]]
    spent = np.cumsum(costs)[applied["stage"].to_numpy() - 1].mean()
    gate = "evaluate", "cascade.json", "test.parquet", "--max-mean-cost"
    for limit, code in ((spent, 0), (spent - 0.01, 1)):
        assert prune.json(*gate, limit, code=code)["mean_cost"] == pytest.approx(spent)
    prune(*gate, spent + 0.01, "--confidence", "0.95", code=1)
    prune("export", "cascade.json", "-o", "serve.py")
    models = {name: own.__getitem__ for name, own in scores.items()}
    served = runpy.run_path("serve.py")["predict"](models, np.arange(300, 600))
    assert served.tolist() == applied["prediction"].to_pylist()
    prune.error("export", "cascade.json", "-o", "cascade.json")


def test_the_report(prune, made):
    page = prune(
        "report", "--selection", "cascade.json", "--test", "test.parquet", "-o", "-"
    ).stdout
    assert 'id="exits"' in page and 'id="curve"' in page and 'id="diversity"' not in page
    assert "difference in points (95% interval)</th>" in page
    assert "&lt;b&gt;[red]" in page and "<b>[red]" not in page


def test_select_points_to_it_and_a_cost_gate_needs_costs(prune, made):
    limited = "select", "val.parquet", "--costs", "costs.csv", "--max-cost", "6", "--folds", "0"
    assert "prune cascade --mean-cost 6" in prune(*limited, "--format", "table").stdout
    assert "cascade" not in prune(*limited).stdout
    prune("select", "val.parquet", "--folds", "0", "-o", "plain.json")
    assert "--costs" in prune.error("evaluate", "plain.json", "test.parquet", "--max-mean-cost", 9)


@pytest.mark.parametrize(
    "change",
    [
        {"stages": []},
        {"stages": [{"weights": [1.0] * 9}]},
        {"floor": None},
        {"combine": "sum"},
        {"pool_combine": "x"},
    ],
    ids=str,
)
def test_a_broken_document_is_refused(prune, tmp_path, change):
    scores, labels = soft_pool(2, 40)
    pool = write(tmp_path / "pool.parquet", named(scores) | {"label": labels})
    document = json.loads(prune("cascade", pool, "--mean-cost", "2", "--folds", "0").stdout)
    (path := tmp_path / "bad.json").write_text(json.dumps(document | change))
    assert "bad.json" in prune.error("apply", path, pool)
