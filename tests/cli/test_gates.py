import os
import subprocess

import numpy as np
import pytest

from tests.pools import named, soft_pool, write

SCORES, LABELS = soft_pool(4, 800, 2)


@pytest.fixture
def folder(prune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("val", slice(400)), ("test", slice(400, None))):
        columns = {"label": LABELS[rows], **named(SCORES[:, rows]), "copy": SCORES[0, rows]}
        write(f"{name}.parquet", columns | {"site": np.repeat(["<a>", "b"], 200)})
    (tmp_path / "costs.csv").write_text("model,ms\nm0,1\nm1,1\nm2,1\nm3,1\ncopy,1\n")
    for name, size in (("new", 1), ("old", 3)):
        flags = "--method", "top", "--size", size, "--slice-column", "site", "--costs", "costs.csv"
        prune("select", "val.parquet", *flags, "--folds", 0, "-o", f"{name}.json")
    return tmp_path


@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]])
@pytest.mark.parametrize(
    "words",
    [
        "evaluate new.json test.parquet --min-score 1 --format table",
        "check val.parquet --strict --slice-column site",
    ],
)
def test_a_failed_gate_exits_1_though_no_one_reads(forked, folder, words, closed):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*forked, *words.split()], **dict.fromkeys(closed, writer))
    os.close(writer)
    assert done.returncode == 1


def test_swapped_columns_and_a_missing_model_exit_2(prune, folder):
    test = {"label": LABELS[400:], **named(SCORES[:, 400:, ::-1]), "copy": SCORES[0, 400:, ::-1]}
    gate = "evaluate", "new.json", "t.parquet", "--max-drop", 0.5
    write("t.parquet", test)
    assert "out of order" in prune.error(*gate)
    prune(*gate, "--classes", "1,0")
    write("t.parquet", {"label": LABELS[400:], **named(SCORES[:, 400:])})
    assert "lacks 'copy' of the full pool" in prune.error(*gate)


def test_a_failure_is_said_once_with_what_changed(prune, folder):
    words = "evaluate new.json test.parquet --baseline old.json --min-score 1 --format"
    shown = prune(*words.split(), "table", code=1)
    assert shown.output.count("worse than --min-score") == 1
    for fact in ("Baseline", "Removed: ", "Cost: 1, from 3 (-67%)", "accuracy by site", "Failed"):
        assert fact in shown.stdout
    page = prune(*words.split(), "markdown", code=1).stdout
    assert "worse than --min-score" in page
    assert "| &lt;a&gt; | 200 |" in page
    document = prune.json(*words.split(), "json", code=1)
    assert document["difference"] == document["selection"] - document["baseline"]
    assert document["slices"][0].keys() >= {"column", "value", "samples", "difference", "interval"}
