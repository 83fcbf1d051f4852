import sys

import numpy as np
import pytest

from tests.pools import SAMPLES, hard_pool, named, soft_pool, write
from tests.render.report.pages import Page

pytestmark = pytest.mark.usefixtures("rough_plots", "short_searches")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    votes, labels = hard_pool(4)
    write("val.parquet", {"label": labels, **named(votes)})
    write("bare.parquet", named(soft_pool(4)[0]))
    write("other.parquet", {"label": labels, "x": votes[0]})
    (tmp_path / "hand.json").write_text(
        '{"kind": "selection", "version": 1, "combine": "vote",'
        ' "models": [{"name": "m2", "weight": 1}]}'
    )


def test_it_selects_as_select_does_and_finds_a_piped_selection_s_predictions(prune, tmp_path):
    pool, flags = (
        SAMPLES / "cancer_adaboost.parquet",
        ("--method", "blend", "--max-size", 3, "--folds", 2),
    )
    test = "--test", SAMPLES / "cancer_adaboost_test.parquet"
    assert prune("report", pool, *flags, *test, "-o", "page.html").stdout == ""
    chosen = prune("select", pool, *flags).stdout
    piped = prune("report", "--selection", "-", *test, "-o", "-", input=chosen)
    assert piped.stdout_bytes == (tmp_path / "page.html").read_bytes()
    scored = prune.json("evaluate", "-", test[1], input=chosen)
    assert f"{scored['selection']:.2%} against the full pool" in Page(piped.stdout).loss
    assert f"{scored['full']:.2%}, on 200 held-out" in Page(piped.stdout).loss


def test_costs_can_be_added_to_a_selection_and_warnings_reach_stderr(prune, tmp_path):
    (tmp_path / "costs.csv").write_text("model,ms\nm0,1\nm1,1\nm2,2\nm3,4\n")
    flags = "--selection", "hand.json", "--costs", "costs.csv", "--test", "val.parquet"
    result = prune("report", "val.parquet", *flags, "-o", "-")
    page = Page(result.stdout)
    assert "75% of the cost" in page["cards"] and page.loss.startswith("Not measured")
    assert result.stderr.startswith("Warning: The --test samples")
    assert "The --test samples" in page["summary"]


def test_the_test_file_needs_no_fold_column(prune):
    votes, labels = hard_pool(1)
    write("cv.parquet", {"y": labels[:200], "cv": np.arange(200) % 3, "m": votes[0, :200]})
    write("test.parquet", {"y": labels[200:], "m": votes[0, 200:]})
    flags = "--label-column", "y", "--fold-column", "cv", "--test", "test.parquet"
    assert "100 held-out" in Page(prune("report", "cv.parquet", *flags, "-o", "-").stdout).loss


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bare.parquet", "no label column"),
        ("bare.parquet --selection hand.json", "no label column"),
        ("val.parquet --test bare.parquet", "bare.parquet: no label column"),
        ("val.parquet --test other.parquet", "lacks the selection's model"),
        ("val.parquet --test missing.parquet", "missing.parquet"),
        ("val.parquet --selection val.parquet", "not a JSON document"),
        ("val.parquet --selection hand.json --max-size 2", "--max-size is for making a selection"),
        ("- --selection -", "Only one input"),
        ("val.parquet -o page.pdf", "Name a .html file"),
        ("val.parquet -o nowhere/page.html", "cannot be written"),
    ],
)
def test_bad_input_leaves_the_old_page(prune, tmp_path, arguments, message):
    (tmp_path / "page.html").write_text("old")
    before = set(tmp_path.iterdir())
    output = [] if " -o " in arguments else ["-o", "page.html"]
    assert message in prune.error("report", *output, *arguments.split())
    assert (tmp_path / "page.html").read_text() == "old" and set(tmp_path.iterdir()) == before


def test_a_missing_extra_is_named(prune, monkeypatch):
    monkeypatch.delitem(sys.modules, "prune_cli.render.report.page", raising=False)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert 'pip install ".[report]"' in prune.error("report", "val.parquet", "-o", "page.html")
