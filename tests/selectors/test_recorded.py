"""What each method keeps of the sample pools. A deliberate change to a method rewrites its rows."""

import json
from pathlib import Path

import pytest

from prune_cli import select
from tests.pools import SAMPLES

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text())


@pytest.mark.parametrize("case", RECORDED, ids=lambda c: f"{c['pool']}-{[*c['options'].values()]}")
def test_results_are_as_recorded(case):
    selection = select(SAMPLES / f"{case['pool']}.parquet", **case["options"])
    assert {m.name: m.weight for m in selection.models} == pytest.approx(case["models"], abs=1e-6)
    assert selection.estimate.selection == pytest.approx(case["estimate"], abs=1e-6)
    assert selection.source.fingerprint == case["fingerprint"]
