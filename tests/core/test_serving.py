"""`predict`, the exported file and `apply` agree, and a cascade calls no model that it need not."""

import ast
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import prune_cli
from prune_cli import from_arrays
from prune_cli.core.selection import WeightedModel
from tests.pools import hard_pool, named, soft_pool, task_pool, write

pytestmark = pytest.mark.usefixtures("short_searches")

NAMES = np.array(["ant", "bee", "cat"])


def exported(chosen):
    exec(prune_cli.export(chosen), namespace := {})
    return namespace["predict"]


def lookups(outputs):
    """Models whose rows are positions."""
    return {name: np.asarray(own).__getitem__ for name, own in outputs.items()}


def assert_same(values, wanted, **tolerance):
    if values.dtype.kind == "f":
        np.testing.assert_allclose(values, wanted, **tolerance)
    else:
        np.testing.assert_array_equal(values, wanted)


def assert_all_agree(chosen, pool, outputs):
    applied, rows = prune_cli.apply(chosen, pool).drop_columns("id"), np.arange(pool.n_samples)
    for predict in (chosen.predict, exported(chosen)):
        served = predict(lookups(outputs), rows, details=True)
        assert sorted(served) == sorted(applied.column_names)
        for name, values in served.items():
            assert_same(values, np.array(applied[name].to_pylist()), rtol=1e-4, atol=1e-5)
        assert_same(predict(lookups(outputs), rows[:1]), served["prediction"][:1], rtol=1e-12)
        assert len(predict(lookups(outputs), rows[:0])) == 0


def classifiers(kind):
    scores, labels = soft_pool(6, 300, 2 if kind.startswith("binary") else 3)
    if kind == "many classes":
        votes, labels = hard_pool(6, 600, 40)
        return named(
            np.where(np.random.default_rng(0).random(votes.shape) < 0.6, labels, votes)
        ), labels
    outputs = {
        "probabilities": scores,
        "logits": 3 + np.log(scores),
        "classes": NAMES[scores.argmax(axis=2)],
        "binary": scores[:, :, 1],
        "binary logits": np.log(scores[:, :, 1] / scores[:, :, 0]),
        "mixed": [*scores[:3], *scores[3:].argmax(axis=2)],
    }[kind]
    return named(outputs), NAMES[labels] if kind == "classes" else labels


KINDS = ["probabilities", "logits", "classes", "binary", "binary logits", "mixed", "many classes"]


@pytest.mark.parametrize("limit", [{"mean_cost": 2.5}, {"tolerance": 0}], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_a_cascade_is_served_as_it_is_applied(kind, limit):
    outputs, labels = classifiers(kind)
    pool = from_arrays(outputs, labels, **({"scores": "logits"} if "logits" in kind else {}))
    chosen = prune_cli.cascade(pool, folds=0, **limit)
    assert len(chosen.stages) > 1
    assert_all_agree(chosen, pool, outputs)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in KINDS),
        ("probabilities", {"combine": "vote"}),
        ("logits", {"combine": "stack"}),
        ("binary", {"metric": "f1", "tune_threshold": True}),
        ("probabilities", {"metric": "qwk", "tune_threshold": True}),
    ],
    ids=str,
)
def test_a_selection_of_classifiers_is_served_as_it_is_applied(kind, options):
    outputs, labels = classifiers(kind)
    pool = from_arrays(outputs, labels, **({"scores": "logits"} if "logits" in kind else {}))
    chosen = prune_cli.select(pool, method="blend", size=4, folds=0, **options)
    assert_all_agree(chosen, pool, outputs)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("regression", {"combine": "mean"}),
        ("regression", {"combine": "stack"}),
        ("regression", {"metric": "qwk", "tune_threshold": True}),
        ("multilabel", {"combine": "mean"}),
        ("multilabel", {"combine": "stack"}),
        ("multilabel", {"combine": "vote", "metric": "hamming"}),
        ("multilabel", {"metric": "f1-macro", "tune_threshold": True}),
    ],
    ids=str,
)
def test_the_other_tasks_are_served_as_they_are_applied(task, options):
    outputs, labels = task_pool(task)
    pool = from_arrays(outputs := named(outputs), labels, task=task)
    assert_all_agree(prune_cli.select(pool, size=4, folds=0, **options), pool, outputs)


@pytest.mark.parametrize(
    ("task", "width"), [("classification", ()), ("classification", (3,)), ("regression", ())]
)
def test_boosting_rounds_add_to_their_base_margin(tmp_path, task, width):
    rng = np.random.default_rng(0)
    rounds = rng.normal(size=(6, 200, *width))
    outputs, total = named(rounds[1:]) | {"base_margin": rounds[0]}, rounds.sum(axis=0)
    labels = total if task == "regression" else total.argmax(axis=1) if width else 1 * (total > 0)
    path = write(tmp_path / "rounds.parquet", outputs | {"label": labels})
    pool = prune_cli.read_predictions(path, task=task)
    chosen = prune_cli.select(pool, max_size=3, folds=0)
    assert chosen.combine == "sum"
    assert_all_agree(chosen, pool, outputs)


@pytest.fixture(scope="module")
def staged():
    outputs, labels = classifiers("probabilities")
    pool = from_arrays(outputs, labels)
    return prune_cli.cascade(pool, mean_cost=2.5, folds=0), pool, outputs


def test_no_model_runs_on_a_row_after_its_exit(staged):
    chosen, pool, outputs = staged
    stages = prune_cli.apply(chosen, pool)["stage"].to_numpy()
    assert len(set(stages)) > 2
    for predict in (chosen.predict, exported(chosen)):
        calls = {name: [] for name in outputs}
        models = {
            name: lambda rows, name=name, calls=calls: (
                calls[name].extend(rows) or outputs[name][rows]
            )
            for name in outputs
        }
        predict(models, np.arange(300))
        wanted = {n: np.flatnonzero(stages > i).tolist() for i, n in enumerate(chosen.names)}
        assert {name: rows for name, rows in calls.items() if rows} == wanted


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (list, np.array),
        (lambda rows: pd.DataFrame({"row": rows}, index=rows[::-1]), lambda X: X["row"].to_numpy()),
        (lambda rows: sparse.csr_array(rows[:, None]), lambda X: X.toarray()[:, 0]),
        (lambda rows: {"row": rows}, lambda X: X["row"]),
    ],
    ids=["list", "frame", "sparse", "dict"],
)
def test_rows_may_come_in_any_usual_container(staged, pack, unpack):
    chosen, _, outputs = staged
    models = {name: lambda X, own=own: own[unpack(X)] for name, own in outputs.items()}
    wanted = chosen.predict(lookups(outputs), np.arange(300))
    assert np.array_equal(chosen.predict(models, pack(np.arange(300))), wanted)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.log, "should give probabilities"),
        (lambda p: p[:, :2], "gave shape"),
        (lambda p: p.argmax(axis=1), "gave shape"),
        (lambda p: p * np.nan, "missing or infinite"),
        (None, "No function is given"),
    ],
)
def test_a_model_that_gives_something_else_is_named(staged, spoil, message):
    chosen, _, outputs = staged
    models = lookups({name: spoil(own) for name, own in outputs.items()} if spoil else {})
    with pytest.raises(ValueError, match=message) as caught:
        chosen.predict(models, np.arange(300))
    assert repr(chosen.names[0]) in str(caught.value)


def test_the_exported_file_needs_only_numpy_and_keeps_names_as_data(staged, tmp_path):
    name = "'''\"\"\"\\\n{x} \u2028é\U0001f600 # " + "a long name " * 12
    models = (WeightedModel(name, 1.0, kind="classes"),)
    chosen = replace(prune_cli.Selection(combine="vote", models=models), classes=(name, "b"))
    source = prune_cli.export(chosen, tmp_path / "serve.py")
    assert source.isascii()
    tree = ast.parse(source)
    spec = next(ast.literal_eval(n.value) for n in tree.body if isinstance(n, ast.AnnAssign))
    assert spec["models"][0]["name"] == spec["classes"][0] == name
    script = (
        "import serve, sys; name = serve.SPEC['classes'][0]; "
        "assert serve.predict({name: lambda X: X}, ['b', name]).tolist() == ['b', name]; "
        "assert not {'prune_cli', 'pyarrow'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
