"""The pages that start from the reader's files of predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import prune_cli
from tests.docs import stand_ins
from tests.docs.page import Page
from tests.pools import soft_pool

pytestmark = pytest.mark.usefixtures("clone")


def test_competitions():
    truth, scores = stand_ins.competition_files()
    with Page("docs/competitions.md") as page:
        assert len(page.run("prune apply")) == 3
    submitted = pd.read_csv("submission.csv")
    assert (list(submitted), list(submitted.id)) == (["id", "target"], list(truth.id))
    best = max(roc_auc_score(truth.target, own) for own in scores)
    assert roc_auc_score(truth.target, submitted.target) > best - 0.01


def test_importing():
    models = ["forest", "lgbm", "linear"]
    scores, labels = soft_pool(3, 1060, 2)
    ids = [f"{n:05d}" for n in range(1060)]
    for number, name in enumerate(models):
        frame = pd.DataFrame({"id": ids, "target": labels, "pred": scores[number, :, 1]})
        test = frame[1000:].drop(columns="target").rename(columns={"pred": "target"})
        for part, rows in (("oof", frame[:1000]), ("test", test)):
            rows.sample(frac=1, random_state=number).to_csv(f"{part}_{name}.csv", index=False)

    with Page("docs/importing.md") as page:
        assert len(page.run("oof_*.csv")) == 4
        kept = prune_cli.load("selection.json").models
        blend = sum(model.weight * scores[models.index(model.name), 1000:, 1] for model in kept)
        submitted = pd.read_csv("submission.csv", dtype={"id": str}).sort_values("id")
        assert submitted["id"].tolist() == ids[1000:]
        np.testing.assert_allclose(submitted["prob_1"], blend, atol=1e-6)

        scores, labels = soft_pool(1, 200, 3)
        net = pd.DataFrame(np.log(scores[0]) + 1, columns=["out_0", "out_1", "out_2"])
        Path("runs").mkdir()
        net.assign(label=np.array(["bird", "cat", "dog"])[labels]).to_csv(
            "runs/net.csv", index=False
        )
        page.run("--print-plan")
        assert prune_cli.read_predictions("preds.parquet").models == ("net",)
        (table,) = json.loads(Path("plan.json").read_text())["tables"]
        assert table["models"] == [json.loads(page.take('"name": "net"'))]


def test_predictions():
    with Page("docs/predictions.md") as page:
        page.run("to_parquet")
    assert prune_cli.read_predictions("preds.parquet").models == ("resnet", "forest")


def test_checking():
    stand_ins.small_pool("preds.parquet")
    with Page("docs/checking.md") as page:
        page.run("--strict")
    assert stand_ins.BEST_MODEL in Path("check.json").read_text()
