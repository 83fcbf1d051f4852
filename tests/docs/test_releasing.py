"""The pages on gates, pipelines and the monthly job."""

from pathlib import Path

import pytest

from prune_cli import load
from tests.docs import stand_ins
from tests.docs.page import Page

pytestmark = pytest.mark.usefixtures("clone")


def test_commands():
    pool = stand_ins.small_pool("val.parquet")
    stand_ins.small_pool("test.parquet", test=True)
    for folder in ("models", "ship"):
        Path(folder).mkdir()
    for name in pool.column_names:
        Path("models", f"{name}.pt").touch()
    with Page("docs/commands.md") as page:
        page.run("GITHUB_STEP_SUMMARY")
        assert list(Path("ship").glob("cnn_*.pt"))
        assert "Passed" in Path("summary.md").read_text()
        Path("pyproject.toml").write_text(page.take("[tool.prune.select]"))


def test_documents():
    with Page("docs/documents.md") as page:
        Path("by_hand.json").write_text(page.take('"kind": "selection"'))
    assert load("by_hand.json").names == ["resnet"]


def test_gates(prune):
    with Page("docs/gates.md") as page:
        _, gated = page.run("--max-class-drop")
        assert gated.stdout == page.shown

        Path("pyproject.toml").write_text(page.take("[tool.prune.select]"))
        page.run("GITHUB_STEP_SUMMARY")
        summary = Path("summary.md").read_text()
        for words in ("Passed", "Removed: ", "Cost: ", "recall by label"):
            assert words in summary
        Path("pyproject.toml").unlink()

        for name in ("new_models.parquet", "old_models.parquet"):
            Path(name).symlink_to("sample_data/fashion_cnn_test.parquet")
        (compared,) = page.run("--baseline-preds")
        assert "Difference from the baseline" in compared.stdout

        stand_ins.small_pool("val.parquet")
        log = stand_ins.small_pool(test=True).drop_columns("label")
        log.to_pandas().to_parquet("log.parquet")
        costs = "--costs", "sample_data/fashion_cnn_costs.csv", "--cost-column", "madds_m"
        prune(
            "cascade", "val.parquet", *costs, "--mean-cost", 0.7, "--folds", 0, "-o", "cascade.json"
        )
        (watched,) = page.run("log.parquet")
        assert "Fitted share" in watched.stdout


def test_the_monthly_job():
    test_pool = "sample_data/fashion_cnn_test.parquet"
    stand_ins.split_rows(test_pool, 600, "month.parquet", "test.parquet")
    with Page("docs/monthly.md") as page:
        page.run("Reselect and gate")
        assert load("deployed.json").reselection.kept_baseline
        assert "The baseline stays" in Path("summary.md").read_text()
        (forced,) = page.run("--keep cnn_16_k5_h64")
        assert "\ncnn_16_k5_h64 " in forced.stdout
