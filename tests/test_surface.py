"""A program written against a release keeps working. Add to surface.txt; never remove from it."""

from pathlib import Path

from prune_cli.core.metrics import metric_names
from tests.pools import SAMPLES
from tests.surface import surface


def test_nothing_released_is_gone():
    released = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
    current = surface(SAMPLES)
    # --metric takes module:function too, so click does not list its choices.
    current |= {f"{f} {name}" for f in current if f.endswith("--metric") for name in metric_names()}
    # A field that was null may hold an object.
    current |= {field.rsplit(".", 1)[0] for field in current}
    assert sorted(released - current) == []
