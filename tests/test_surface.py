"""A program written from the docs of a release keeps working. surface.txt lists what they show."""

import inspect
from dataclasses import fields
from pathlib import Path

import pytest

import prune_cli
from prune_cli.core.metrics import metric_names
from tests.pools import SAMPLES
from tests.surface import surface

pytestmark = pytest.mark.usefixtures("short_searches")


def test_nothing_released_is_gone():
    released = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
    current = surface(SAMPLES)
    # --metric takes module:function too, so click does not list its choices.
    current |= {f"{f} {name}" for f in current if f.endswith("--metric") for name in metric_names()}
    # A field that was null may hold an object.
    current |= {field.rsplit(".", 1)[0] for field in current}
    assert sorted(released - current) == []


@pytest.mark.parametrize("name", [n for n in prune_cli.__all__ if n.islower()])
def test_public_functions_document_their_parameters_and_give_an_example(name):
    function = getattr(prune_cli, name)
    text, signature = inspect.getdoc(function), inspect.signature(function)
    wanted = ["Parameters\n---", "Examples\n---", *signature.parameters]
    wanted += ["Returns\n---"] * (signature.return_annotation != "None")
    if name == "select":
        wanted += [f.name for f in fields(prune_cli.Settings) if f.metadata.get("saved", True)]
    assert [words for words in wanted if words not in text] == []
