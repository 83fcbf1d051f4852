"""What is measured is what is served, for every task, rule and kind of output.

Each case saves its models' raw outputs to files, imports them, selects or cascades, and exports.
The exported file is then given the raw outputs of held-out rows, and must agree with `apply`, and
with `evaluate` through scikit-learn's own metrics.
"""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, hamming_loss, root_mean_squared_error

import prune_cli

pytestmark = pytest.mark.usefixtures("short_searches")

CLASSES = np.array(["ant", "bee", "cat"])
N_MODELS, N_ROWS = 4, 240


def class_logits(rng, n_classes):
    truth = rng.integers(n_classes, size=N_ROWS)
    logits = 1.6 * np.eye(n_classes)[truth] + rng.normal(size=(N_MODELS, N_ROWS, n_classes))
    return logits, CLASSES[truth]


def columns(values, prefix, names):
    return pd.DataFrame(values, columns=[f"{prefix}_{name}" for name in names])


# Each kind makes one model's file from its logits, and says what the model itself returns.
def probabilities(z):
    p = softmax(z, axis=1)
    return columns(p, "prob", CLASSES[: z.shape[1]]), p


def reordered_probabilities(z):
    p = softmax(z, axis=1)[:, ::-1]
    return columns(p, "prob", CLASSES[: z.shape[1]][::-1]), p


def logits(z):
    return columns(z, "logit", CLASSES[: z.shape[1]]), z


def classes(z):
    predicted = CLASSES[z.argmax(axis=1)]
    return pd.DataFrame({"prediction": predicted}), predicted


def class_with_confidence(z):
    saved = pd.DataFrame({"prediction": CLASSES[z.argmax(1)], "confidence": softmax(z, 1).max(1)})
    return saved, {name: saved[name].to_numpy() for name in saved}


def first_class_only(z):
    p = softmax(z, axis=1)[:, 0]
    return pd.DataFrame({"prob_ant": p}), p


def first_class_logit(z):
    margin = z[:, 0] - z[:, 1]
    return pd.DataFrame({"logit_ant": margin}), margin


KINDS = {
    "probabilities": (3, [probabilities] * 4),
    "reordered": (3, [probabilities, reordered_probabilities] * 2),
    "logits": (3, [logits] * 4),
    "classes": (3, [classes] * 4),
    "confidence": (3, [class_with_confidence] * 4),
    "mixed": (3, [logits, classes, class_with_confidence, reordered_probabilities]),
    "named class": (2, [first_class_only, first_class_logit, probabilities, logits]),
}
FITS = {
    "mean": {"combine": "mean"},
    "vote": {"combine": "vote"},
    "stack": {"combine": "stack"},
    "thresholds": {"metric": "f1", "tune_threshold": True},
    "cascade": {},
}


def suits(kind, fit):
    if fit == "thresholds":
        return KINDS[kind][0] == 2
    return kind != "classes" or fit in ("vote", "cascade")


def imported(folder, files, truth, **options):
    """Save a file for each model, and import them."""
    (folder / "models").mkdir(parents=True)
    ids = pd.DataFrame({"id": [f"{folder.name}-{row:03}" for row in range(N_ROWS)]})
    for number, saved in enumerate(files):
        pd.concat([ids, saved], axis=1).to_csv(folder / f"models/m{number}.csv", index=False)
    pd.concat([ids, truth], axis=1).to_csv(folder / "labels.csv", index=False)
    pool = folder / "pool.parquet"
    prune_cli.import_predictions(folder / "models", pool, labels=folder / "labels.csv", **options)
    return pool


def served(chosen, raw, folder):
    """The exported file's answers, after the document has been saved and read again."""

    def model(output):
        if isinstance(output, dict):
            return lambda rows: {name: values[rows] for name, values in output.items()}
        return output.__getitem__

    prune_cli.save(chosen, folder / "chosen.json")
    prune_cli.export(prune_cli.load(folder / "chosen.json"), folder / "serve.py")
    models = {f"m{number}": model(output) for number, output in enumerate(raw)}
    predict = runpy.run_path(str(folder / "serve.py"))["predict"]
    return predict(models, np.arange(N_ROWS), details=True)


def assert_as_applied(answers, chosen, test):
    applied = prune_cli.apply(chosen, test)
    for name in applied.column_names[1:]:
        wanted = np.array(applied[name].to_pylist())
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(answers[name], wanted, atol=1e-5)
        else:
            np.testing.assert_array_equal(answers[name], wanted)


@pytest.fixture(scope="module")
def class_pools(tmp_path_factory):
    """For each kind: the pool to fit on, the held-out pool, its raw outputs and its labels."""
    found = {}
    for seed, (kind, (n_classes, makers)) in enumerate(KINDS.items()):
        rng, folder, pools = np.random.default_rng(seed), tmp_path_factory.mktemp("kind"), []
        for part in ("val", "test"):
            z, truth = class_logits(rng, n_classes)
            files, raw = zip(*(make(own) for make, own in zip(makers, z, strict=True)), strict=True)
            pools.append(imported(folder / part, files, pd.DataFrame({"label": truth})))
        found[kind] = *pools, raw, truth
    return found


@pytest.mark.parametrize(("kind", "fit"), [(k, f) for k in KINDS for f in FITS if suits(k, f)])
def test_classifiers(class_pools, kind, fit, tmp_path):
    val, test, raw, truth = class_pools[kind]
    if fit == "cascade":
        chosen = prune_cli.cascade(val, mean_cost=2.5, folds=0)
    else:
        chosen = prune_cli.select(val, method="blend", size=N_MODELS, folds=0, **FITS[fit])
    answers = served(chosen, raw, tmp_path)
    assert_as_applied(answers, chosen, test)
    accuracy = accuracy_score(truth, answers["prediction"])
    assert prune_cli.evaluate(chosen, test, metric="accuracy").selection == pytest.approx(accuracy)
    assert accuracy > 0.8


@pytest.fixture(scope="module")
def regression_pools(tmp_path_factory):
    rng, folder, pools = np.random.default_rng(0), tmp_path_factory.mktemp("regression"), []
    for part in ("val", "test"):
        truth = rng.normal(50, 10, N_ROWS)
        raw = truth + rng.normal(1, 3, (N_MODELS, N_ROWS))
        files = [pd.DataFrame({"prediction": own}) for own in raw]
        pools.append(imported(folder / part, files, pd.DataFrame({"label": truth})))
    return pools, raw, truth


@pytest.mark.parametrize("combine", ["mean", "stack"])
def test_regressors(regression_pools, combine, tmp_path):
    pools, raw, truth = regression_pools
    chosen = prune_cli.select(pools[0], combine=combine, folds=0)
    answers = served(chosen, raw, tmp_path)
    assert_as_applied(answers, chosen, pools[1])
    error = root_mean_squared_error(truth, answers["prediction"])
    assert prune_cli.evaluate(chosen, pools[1]).selection == pytest.approx(error)


@pytest.fixture(scope="module", params=["prob", "logit"])
def multilabel_pools(request, tmp_path_factory):
    prefix = request.param
    rng, folder, pools = np.random.default_rng(0), tmp_path_factory.mktemp("multilabel"), []
    for part in ("val", "test"):
        truth = rng.integers(2, size=(N_ROWS, 3))
        z = 2.0 * truth - 1 + rng.normal(size=(N_MODELS, N_ROWS, 3))
        raw = [expit(own) if prefix == "prob" else own for own in z]
        files = [columns(own, prefix, CLASSES) for own in raw]
        # One model has its labels in another order.
        files[1], raw[1] = files[1].iloc[:, ::-1], raw[1][:, ::-1]
        labels = pd.DataFrame(truth, columns=CLASSES)
        pools.append(imported(folder / part, files, labels, task="multilabel"))
    return pools, raw, truth


@pytest.mark.parametrize("combine", ["mean", "vote", "stack"])
def test_several_labels(multilabel_pools, combine, tmp_path):
    pools, raw, truth = multilabel_pools
    flags = {"combine": combine, "metric": "hamming", "size": N_MODELS, "folds": 0}
    chosen = prune_cli.select(pools[0], **flags)
    answers = served(chosen, raw, tmp_path)
    assert_as_applied(answers, chosen, pools[1])
    loss = hamming_loss(truth, answers["prediction"])
    assert prune_cli.evaluate(chosen, pools[1]).selection == pytest.approx(loss)
    assert loss < 0.15
