import json
import shutil
import subprocess
import sys
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.cli.shell import shell
from tests.pools import SAMPLES, hard_pool, named, write

CNN, TREES = SAMPLES / "fashion_cnn.parquet", SAMPLES / "digits_bagging.parquet"


@pytest.fixture
def folder(tmp_path):
    shutil.copy(CNN, tmp_path / "preds.parquet")
    shutil.copy(SAMPLES / "fashion_cnn_test.parquet", tmp_path / "test.parquet")
    return tmp_path


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A folder whose preds.parquet holds the first 300 samples of the networks."""
    folder = tmp_path_factory.mktemp("small")
    pq.write_table(pq.read_table(CNN).slice(0, 300), folder / "preds.parquet")
    return folder


@pytest.fixture(scope="module")
def selected(prune, small):
    return cache(lambda *flags: prune.json("select", small / "preds.parquet", *flags))


@pytest.mark.parametrize(
    "line",
    [
        "prune select --measure q",
        "cat preds.parquet | (cd / && prune select --measure q)",
        "prune select <(cat preds.parquet)",
        "prune diversity preds.parquet | prune group | prune rank",
        "prune diversity preds.parquet | prune select --measure q",
        "prune group preds.parquet | prune select",
        "prune diversity < preds.parquet | prune group | prune rank --preds preds.parquet",
    ],
)
def test_every_route_makes_the_same_selection(forked, small, selected, line):
    measure = ["--measure", "q"] if "--measure q" in line else []
    done, direct = shell(line, small, forked), selected(*measure)
    assert done.returncode == 0
    assert all("./preds.parquet" in note for note in done.stderr.splitlines())
    for field in ("models", "ranking", "estimate"):
        assert json.loads(done.stdout)[field] == direct[field]


@pytest.mark.parametrize(
    ("measuring", "grouping", "ranking"),
    [
        (["--measure", "pv"], ["--max-size", 4], []),
        ([], ["--seed", 3, "--threshold", "mean"], ["--max-size", 6, "--combine", "vote"]),
        (["--measure", "disagreement"], ["--published", "--stall", 5], ["--max-size", 3]),
        (["--exclude", "tree_1*"], ["--colorer", "dsatur"], ["--rank-by", "cfd"]),
    ],
)
def test_flags_carry_through_the_stages(prune, measuring, grouping, ranking):
    ranking = [*ranking, "--folds", 2]
    matrix = prune("diversity", TREES, *measuring).stdout
    staged = prune.json("rank", *ranking, input=prune("group", *grouping, input=matrix).stdout)
    direct = prune.json("select", TREES, *measuring, *grouping, *ranking)
    assert staged == direct


def test_select_measures_afresh_if_the_document_has_another_measure(prune, small):
    path, flags = small / "preds.parquet", ("--measure", "pv", "--folds", 2)
    piped = prune.json("select", *flags, input=prune("diversity", path).stdout)
    assert piped == prune.json("select", path, *flags)


def test_the_gate_and_the_names(forked, folder):
    choose = "prune select --folds 0"
    gate = f"{choose} --size 1 --method random --seed 1 | prune evaluate - test.parquet --max-drop"
    passed, failed = (shell(f"{gate} {drop}", folder, forked) for drop in (0.5, 0.001))
    assert (passed.returncode, json.loads(passed.stdout)["passed"]) == (0, True)
    assert (failed.returncode, json.loads(failed.stdout)["passed"]) == (1, False)
    shell(f"mkdir ship; {choose} --size 3 --format names | xargs -I@ touch ship/@", folder)
    assert len(list((folder / "ship").glob("cnn_*"))) == 3


def test_a_stage_refuses_the_wrong_document(prune):
    matrix = prune("diversity", CNN).stdout
    assert "is a 'diversity' document. This needs a groups" in prune.error("rank", input=matrix)
    assert "needs Parquet" in prune.error("diversity", input=matrix)
    assert "needs a selection" in prune.error("evaluate", "-", CNN, input=matrix)
    assert "needs a groups" in prune.error("rank", CNN)
    assert "not valid JSON" in prune.error("group", input=matrix[:200])
    assert "is empty" in prune.error("rank", input="")


def test_a_later_stage_refuses_data_that_changed(prune, tmp_path):
    votes, labels = hard_pool()
    path = write(tmp_path / "p.parquet", {"label": labels, **named(votes)})
    groups = prune("group", path).stdout
    moved = path.rename(tmp_path / "moved.parquet")
    assert "--preds" in prune.error("rank", input=groups)
    assert prune.json("rank", "--preds", moved, input=groups)["kind"] == "selection"
    votes[3, 17] = (votes[3, 17] + 1) % 3
    write(path, {"label": labels, **named(votes)})
    assert "fingerprint has changed" in prune.error("rank", input=groups)


def test_groups_written_by_hand_are_ranked_with_a_warning(prune):
    groups = {"kind": "groups", "groups": [{"models": ["tree_00", "tree_01", "tree_02"]}]}
    selection = prune.json("rank", "--preds", TREES, input=json.dumps(groups))
    assert set(selection["frequency"].values()) == {0, 1}
    assert "cannot be rebuilt" in selection["warnings"][-1]


def test_the_matrix_in_every_format(prune, tmp_path):
    matrix = prune.json("diversity", CNN)
    for name, read in (("m.csv", pd.read_csv), ("m.parquet", pd.read_parquet)):
        prune("diversity", CNN, "-o", tmp_path / name)
        frame = read(tmp_path / name).set_index("model")
        assert list(frame.index) == list(frame.columns) == matrix["models"]
        np.testing.assert_allclose(frame, matrix["matrix"])
    assert "cannot write .xlsx" in prune.error("diversity", CNN, "-o", tmp_path / "m.xlsx")


def test_graphml_holds_a_valid_coloring(prune, tmp_path):
    prune("group", CNN, "--published", "-o", tmp_path / "g.graphml")
    graph, made = nx.read_graphml(tmp_path / "g.graphml"), prune.json("group", CNN, "--published")
    colors = nx.get_node_attributes(graph, "color")
    assert all(colors[a] != colors[b] for a, b in graph.edges)
    assert len(graph.edges) == made["graphs"][0]["edges"]
    assert len(set(colors.values())) == made["graphs"][0]["colors"]


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], {"numpy", "pyarrow", "rich", "networkx"}),
        (
            ["select", str(CNN), "--folds", "2"],
            {"sklearn", "scipy", "pandas", "matplotlib", "distributed"},
        ),
    ],
)
def test_nothing_heavy_is_imported(arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "prune_cli", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}
    assert "click" in imported
    assert not imported & absent


def test_an_input_is_never_overwritten(prune, folder):
    path = folder / "preds.parquet"
    assert "would be overwritten" in prune.error("diversity", path, "-o", path)
    assert pq.read_metadata(path).num_rows == 4000
