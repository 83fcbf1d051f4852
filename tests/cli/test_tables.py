"""What people see, and that their own text stays text."""

import csv
import io
import json
import re

import networkx as nx
import numpy as np
import pytest

from tests.pools import SAMPLES, hard_pool, named, soft_pool, task_pool, write

pytestmark = pytest.mark.usefixtures("short_searches")

ODD = ["[bold red]x[/]", "=1+1", 'a,"b"|c', "<b>\x1b[2J", ":smile:"]


@pytest.fixture
def odd_pool(tmp_path):
    votes, labels = hard_pool(5)
    return write(tmp_path / "p.parquet", {"label": labels, **dict(zip(ODD, votes, strict=True))})


def test_the_summary_leads_with_the_models_and_the_out_of_fold_score(prune):
    costs = ["--costs", SAMPLES / "fashion_cnn_costs.csv", "--cost-column", "madds_m"]
    arguments = ["select", SAMPLES / "fashion_cnn.parquet", *costs, "--max-cost", 3, "--folds", 2]
    selection, shown = prune.json(*arguments), prune(*arguments, "--format", "table").stdout
    assert shown.startswith(f"Keep {len(selection['models'])} of 14 models")
    assert all(member["name"] in shown for member in selection["models"])
    estimate = selection["estimate"]
    assert f"accuracy {estimate['selection']:.2%}, full pool {estimate['full']:.2%}" in shown
    assert "95% interval" in shown
    assert "With --max-cost" in shown
    assert shown.count("top") == 1


@pytest.mark.parametrize("n_models", [2, 19, 500])
def test_the_heat_map_fits_a_screen(prune, tmp_path, n_models):
    votes, labels = hard_pool(n_models)
    path = write(tmp_path / "p.parquet", {"label": labels, **named(votes)})
    shown = prune("diversity", path, "--format", "table").stdout
    assert len(shown.split("Nearest twin")[0].splitlines()) < 65
    listed = {line.split()[0] for line in shown.split("Nearest twin")[1].splitlines()}
    assert listed >= named(votes).keys()
    assert max(map(len, shown.splitlines())) <= 100
    assert f"{(votes == labels).mean(axis=1).max():.2%}" in shown
    assert "Most diverse pairs" in shown


@pytest.mark.parametrize("command", [["diversity"], ["select", "--size", 5, "--folds", 2]])
def test_names_are_not_markup_or_escape_codes(prune, odd_pool, command):
    shown = prune(*command, odd_pool, "--format", "table").stdout
    assert all(name.replace("\x1b", r"\x1b") in shown for name in ODD)


def test_names_stay_text_in_files(prune, odd_pool):
    header = next(csv.reader(io.StringIO(prune("diversity", odd_pool, "--format", "csv").stdout)))
    assert header[1:4] == [ODD[0], "'=1+1", ODD[2]]
    assert ODD[2] in nx.parse_graphml(prune("group", odd_pool, "--format", "graphml").stdout)
    chosen = prune("select", odd_pool, "--size", 5, "--folds", 0).stdout
    markdown = prune("evaluate", "-", odd_pool, "--format", "markdown", input=chosen).stdout
    assert r"\[bold red\]" in markdown
    assert "&lt;b&gt;" in markdown
    assert "--format json" in prune.error("select", odd_pool, "--size", 5, "--format", "names")


def test_the_other_tables(prune):
    pools = [SAMPLES / "digits_bagging.parquet", SAMPLES / "cancer_adaboost.parquet"]
    groups = prune("group", pools[0]).stdout
    assert "conflict graphs" in prune("group", pools[0], "--format", "table").stdout
    assert "optimistic" in prune("rank", "--folds", 2, "--format", "table", input=groups).stdout
    compare = [
        "compare",
        *pools,
        "--methods",
        "blend,top,random",
        "--no-time",
        "--folds",
        2,
        "--format",
    ]
    assert "Friedman test: chi-squared" in prune(*compare, "table").stdout
    assert prune(*compare, "json").stdout == prune(*compare, "json", "--jobs", 1).stdout
    assert len(prune(*compare, "csv").stdout.splitlines()) == 7


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_regression_scores_keep_their_digits_at_any_scale(prune, tmp_path, scale):
    outputs, labels = task_pool("regression", 4)
    path = write(tmp_path / "p.parquet", {"label": labels * scale, **named(outputs * scale)})
    flags = path, "--task", "regression", "--format"
    chosen = prune("select", "--folds", 2, *flags, "json").stdout
    document = json.loads(chosen)

    def shows(value, *words, **options):
        table = prune(*words, *flags, "table", **options).stdout.replace(",", "")
        numbers = map(float, re.findall(r"\d+\.?\d*(?:e-\d+)?", table))
        return "rmse" in table and any(abs(number / value - 1) < 1e-3 for number in numbers)

    assert shows(document["estimate"]["selection"], "select", "--folds", 2)
    for words in (["select", "--folds", 0], ["check"], ["diversity"]):
        assert shows(document["models"][0]["score"], *words)
    assert shows(
        np.sqrt(np.mean((outputs.mean(0) - labels) ** 2)) * scale, "evaluate", "-", input=chosen
    )
    assert shows(document["estimate"]["selection"], "compare", "--methods", "blend", "--folds", 2)


def test_the_summary_says_what_was_fitted_and_on_what(prune, tmp_path):
    scores, labels = soft_pool(4, 300, 2)
    columns = {"label": labels, "weight": np.tile([1, 3], 150), "ward": np.arange(300) // 10}
    path = write(tmp_path / "p.parquet", columns | named(scores))
    flags = "--method blend --metric f1 --tune-threshold --group-column ward --importance-weights"
    chosen, shown = (
        prune("select", path, *flags.split(), "--format", f).stdout for f in ("json", "table")
    )
    cut, objective = (json.loads(chosen)[key] for key in ("thresholds", "objective"))
    for fact in ("Own f1", "5 grouped folds", "effective size 240", f"of {cut[0]:.4g}", objective):
        assert fact in shown


def test_a_file_of_classes_follows_the_encoding_and_is_not_empty(prune, tmp_path):
    pool = write(tmp_path / "pool.parquet", {"label": [0, 1], "m": [0.2, 0.9]})
    (path := tmp_path / "classes.txt").write_text("café\r\nthé\r\n", encoding="cp1252")
    arguments = "check", pool, "--classes", f"@{path}"
    assert "--encoding" in prune.error(*arguments)
    assert prune.json(*arguments, "--encoding", "cp1252")["classes"] == ["café", "thé"]
    path.write_text("\n")
    assert "is empty" in prune.error(*arguments)
