import numpy as np
import pytest
from sklearn import metrics as sk

from prune_cli import PruneError, evaluate, from_arrays, select
from tests.pools import named, soft_pool, task_pool, write

OPTIONS = {"method": "top", "size": 2, "folds": 2}
SCORES, LABELS = soft_pool(4, 300, 2)


@pytest.mark.parametrize(
    ("task", "own", "built_in", "given"),
    [
        ("classification", sk.roc_auc_score, "auc", {}),
        ("classification", sk.accuracy_score, "accuracy", {"groups": np.arange(300) // 5}),
        ("classification", sk.get_scorer("neg_log_loss"), "log-loss", {}),
        ("regression", sk.r2_score, "r2", {"weights": np.arange(300) % 3}),
        ("regression", sk.get_scorer("neg_mean_absolute_error"), "mae", {}),
        ("multilabel", sk.get_scorer("f1_micro"), "f1-micro", {}),
    ],
)
def test_functions_and_scorers_agree_with_the_built_in_metric(task, own, built_in, given):
    outputs, labels = task_pool(task, 4, 300, 2)
    labels = np.array(["no", "yes"])[labels] if task == "classification" else labels
    pool = from_arrays(outputs, labels, task=task, **given)
    selection = select(pool, **OPTIONS)
    theirs, ours = (evaluate(selection, pool, metric=metric) for metric in (own, built_in))
    assert abs(theirs.selection) == pytest.approx(ours.selection)
    assert np.ptp(theirs.interval) == pytest.approx(np.ptp(ours.interval), rel=0.25)


def test_a_module_in_the_working_folder(prune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "def cost(y_true, y_pred):\n    return float(((y_true == 0) & (y_pred == 1)).mean())\n"
    (tmp_path / "own_costs.py").write_text(source)
    write("p.parquet", {"label": LABELS, **named(SCORES), "zero": np.tile([0.6, 0.4], (300, 1))})
    own = ["--metric", "own_costs:cost"]
    prune("select", "p.parquet", "--method", "top", "--size", 1, *own, "--minimize", "-o", "s.json")
    assert "runs no code that a file names" in prune.error("evaluate", "s.json", "p.parquet")
    found = prune.json("evaluate", "s.json", "p.parquet", *own, "--max-drop", 0)
    assert (found["models"], found["selection"], found["passed"]) == (["zero"], 0, True)
    assert "cannot be loaded" in prune.error("select", "p.parquet", "--metric", "own_costs:none")


@pytest.mark.parametrize("metric", [lambda a, b: 1 / 0, lambda a, b: np.nan, lambda a, b: "high"])
def test_a_metric_that_fails_is_named(metric):
    with pytest.raises(PruneError, match="<lambda>"):
        select(from_arrays(SCORES, LABELS), metric=metric, **OPTIONS)


def test_a_metric_of_another_task_is_refused():
    with pytest.raises(PruneError, match="accuracy is not a metric for regression"):
        select(from_arrays(*task_pool("regression")), metric="accuracy")
