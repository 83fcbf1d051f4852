"""The pages on choosing a subset and looking at it."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster

import prune_cli
from tests.docs import stand_ins
from tests.docs.blocks import read
from tests.docs.page import Page
from tests.docs.stand_ins import BEST_MODEL
from tests.pools import ROOT, named, soft_pool, write

pytestmark = pytest.mark.usefixtures("clone")


def test_methods():
    with Page("docs/methods.md") as page:
        (selected,) = page.run("--method blend --max-size 4")
        assert selected.stdout.startswith(page.shown)

        stand_ins.validation_and_test_pools()
        small_pools = {
            "sample_data/fashion_cnn.parquet": "val.parquet",
            "sample_data/digits_bagging.parquet": "test.parquet",
        }
        (compared,) = page.run("prune compare", replacing=small_pools)
        assert "Friedman test: chi-squared" in compared.stdout


def test_coloring():
    with Page("docs/coloring.md") as page:
        (grouped,) = page.run("| prune group")
        assert grouped.stdout == page.shown
        (ranked,) = page.run("| prune rank")
        assert ranked.stdout.startswith("5 candidates ranked, from 3 groups")


def test_estimates():
    pool = stand_ins.small_pool()
    pq.write_table(pool.append_column("patient", [np.arange(len(pool)) // 4]), "val.parquet")
    with Page("docs/estimates.md") as page:
        (selected,) = page.run("--group-column")
        assert re.search(r"\(5 group\w* folds\)", selected.stdout)


def test_metrics():
    scores, labels = soft_pool(3, 120, 2)
    classes = np.array(["fraud", "ok"])
    write("val.parquet", {"label": classes[labels], **named(scores)})
    with Page("docs/metrics.md") as page:
        Path("costs.py").write_text(page.take("def mistakes"))
        few_models = {"--minimize": "--minimize --models 'stump_0[0-5]'"}
        (selected,) = page.run("costs:mistakes", replacing=few_models)
        assert "lower is better" in selected.stdout
        (tuned,) = page.run("--tune-threshold")
        assert "f1 of class fraud" in tuned.stdout
        assert "Threshold: class 'ok'" in tuned.stdout


def test_explaining():
    with Page("docs/explaining.md") as page:
        _, explained = page.run("prune explain")
        assert explained.stdout.startswith(page.shown)


def test_information():
    stand_ins.validation_and_test_pools()
    with Page("docs/information.md") as page:
        compared, _, _ = page.run("--curve")
        assert BEST_MODEL in compared.stdout
        assert len(pd.read_csv("curve.csv")) > 1


def test_the_report():
    stand_ins.validation_and_test_pools()
    with Page("docs/report.md") as page:
        page.run("--costs")
        report = Path("report.html").read_text()
        claim = r"keep (\d+) of the 14 .* saves (\S+) .* accuracy of (\S+), .* has (\S+)\.$"
        paragraph = next(p for p in read(page.path).split("\n\n") if p.startswith("Open "))
        kept, saved, score, full = re.search(claim, " ".join(paragraph.split())).groups()
        for words in (f">{kept} models<", f">{saved} <", f"{score} against the full pool’s {full}"):  # noqa: RUF001
            assert words in report
        assert BEST_MODEL in report

        page.run("--selection")
        assert Path("report.html").read_text() != report
        assert json.loads(Path("selection.json").read_text())["method"] == "blend"


def test_performance():
    stand_ins.small_pool("val.parquet")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with Page("docs/performance.md") as page:
        (local,) = page.run("--folds 0")
        assert BEST_MODEL in local.stdout
        # tests/backends/ reads from a mock of S3.
        with LocalCluster(n_workers=1, processes=False, **options) as cluster:
            local_addresses = {
                "s3://bucket/preds/": "val.parquet",
                "tcp://scheduler:8786": cluster.scheduler_address,
            }
            (remote,) = page.run("--scheduler", replacing=local_addresses)
            assert cluster.scheduler.n_tasks > 0
        assert remote.stdout.splitlines()[0] == local.stdout.splitlines()[0]


def test_python():
    with Page("docs/python.md") as page:
        page.run("selection.plot()")
    assert len(prune_cli.load("selection.json").models) == 4
    assert list(page.names["kept_models"].name) == page.names["selection"].names


def test_architecture():
    with Page("docs/architecture.md") as page:
        diagram = page.take("--infer-->")
    plan_source = (ROOT / "prune_cli/io/importers/plan.py").read_text()
    assert f"class {diagram.split()[2]}" in plan_source
