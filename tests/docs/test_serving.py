"""The README, and the pages that go from predictions, logs or fitted models to a served cascade."""

import io
import json
from pathlib import Path

import joblib
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from prune_cli import load
from prune_cli.estimators import refit, timing
from tests.docs import stand_ins
from tests.docs.page import Page
from tests.docs.terminal import run_script
from tests.fitted import TRAIN, data, held_out
from tests.pools import SAMPLES, soft_pool, write

pytestmark = pytest.mark.usefixtures("clone")

ANSWERS = "sample_data/simulated_answers.parquet"


def test_the_readme_and_cascades(prune, monkeypatch):
    """They fit the same two cascades. As one test, they run in one process and share those."""
    follow_the_readme(monkeypatch)
    for name in ("cascade.json", "answers.json", "serve.py"):
        Path(name).unlink()
    follow_cascades(prune)


def follow_the_readme(monkeypatch):
    with Page("README.md") as page:
        (selected,) = page.run("bin/pytest")
        assert selected.stdout.startswith(page.shown.split("...")[0])

        truth, _ = stand_ins.competition_files()
        page.run("prune import oof/")
        assert list(pd.read_csv("submission.csv").id) == list(truth.id)

        monkeypatch.setattr(refit, "MIXED_ROWS", 2_000)
        X, y = data(3)
        forest = RandomForestClassifier(8, random_state=0).fit(X[TRAIN], y[TRAIN])
        joblib.dump(forest, "forest.joblib")
        stand_ins.write_tables({"train": (X[TRAIN], y[TRAIN]), "val": held_out()}, "species")
        page.run("prune shrink")
        assert len(joblib.load("small.joblib")) < len(forest)


def follow_cascades(prune):
    with Page("docs/cascades.md") as page:
        fitted, _, _ = page.run("prune export")
        assert fitted.stdout.startswith(page.shown)

        Path("costs.csv").write_text(page.take("model,per_call"))
        scores, labels = soft_pool(2, 100)
        write("two.parquet", {"label": labels, "small": scores[0], "large": scores[1]})
        flags = "--costs", "costs.csv", "--serving-batch", 32, "--max-cost", 9, "--folds", 0
        # The page works out the cost of `small`. The shared step adds 3.
        assert prune.json("select", "two.parquet", *flags)["cost"] == pytest.approx(100 / 32 + 5)

        # Routing fits many cascades, and the page shows none of its figures.
        answers = pd.read_parquet(ANSWERS)
        few_questions = answers.id.isin(answers.id.unique()[:120])
        three_models = answers.model.isin(["toy-tiny", "toy-small", "toy-large"])
        answers[few_questions & three_models].to_parquet("few.parquet")
        page.run("--route-by", replacing={ANSWERS: "few.parquet --folds 2"})
        routed = load("routed.json")
        assert routed.route_by == "subject" or "subject" in " ".join(routed.warnings)

        page.run("import serve")
        assert page.names["stages"].max() > 1


def test_language_models():
    with Page("docs/language-models.md") as page:
        (imported,) = page.run("prune import logs/validation")
        assert imported.stdout.startswith(page.shown)
        page.run("import serve")

    # The log's true answers, which the import never kept, grade what was served.
    samples = json.loads(Path("logs/test/toy-large.json").read_text())["samples"]
    pairs = zip(page.names["answers"], samples, strict=True)
    n_right = sum(answer == sample["target"] for answer, sample in pairs)
    assert n_right > sum(sample["scores"]["match"]["value"] == "C" for sample in samples)

    for path in (ANSWERS, "answers.parquet"):
        table = pd.read_parquet(path)
        means = table[table.model == "toy-large"][["score", "cost"]].mean()
        assert list(means) == pytest.approx([0.8865, 0.0032], abs=5e-5)


def test_the_script_writes_the_sample_pool():
    names = "simulated_answers.parquet", "simulated_answers_test.parquet"
    for name in names:
        Path("sample_data", name).unlink()
    with Page("sample_data/README.md") as page:
        page.run("simulate_answers.py")
    for name in names:
        assert pq.read_table(f"sample_data/{name}").equals(pq.read_table(SAMPLES / name))


def test_latency(prune, monkeypatch):
    monkeypatch.setattr(timing, "MOST_ROUNDS", 1)
    X, y = data(3)
    scaler = StandardScaler().fit(X[TRAIN])
    classifiers = {
        "forest": DecisionTreeClassifier(max_depth=4, random_state=0),
        "linear": LogisticRegression(),
        "neighbors": KNeighborsClassifier(),
    }
    models = {
        name: make_pipeline(scaler, model).fit(X[TRAIN], y[TRAIN])
        for name, model in classifiers.items()
    }
    Path("models").mkdir()
    for name, model in models.items():
        joblib.dump(model, f"models/{name}.joblib")
    stand_ins.write_tables({"val": held_out()}, "digit")

    with Page("docs/latency.md") as page:
        assert len(page.run("--write-costs")) == 3
        exec(page.take("from serve import"), page.names)
        prune("apply", "cascade.json", "val.parquet", "-o", "applied.parquet")
        applied = pq.read_table("applied.parquet")["prediction"][:32].to_pylist()
        assert page.names["digits"].tolist() == applied

        run_script(page.take("prune select"))
        assert load("selection.json").parameters.serving_batch == 32

        # The times are the machine's own, so only the columns and the rows can be compared.
        shown = pd.read_csv(io.StringIO(page.take("model,per_call")))
        measured = pd.read_csv("costs.csv")
        assert (list(shown), list(shown.model)) == (list(measured), list(measured.model))
