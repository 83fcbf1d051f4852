"""The manual names all that exists, and all that it names exists."""

import re
from dataclasses import fields

import pytest

import prune_cli
from prune_cli.cli.main import COMMANDS, cli
from prune_cli.core.metrics import metric_names
from prune_cli.core.rules import RULES
from prune_cli.diversity.pairwise import MEASURES
from prune_cli.evaluation.evaluation_result import Evaluation
from prune_cli.selectors.registry import METHODS
from tests.docs.blocks import PAGES, read
from tests.docs.exemptions import require_benchmark, require_extras
from tests.pools import ROOT


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", [f"prune {name}" for name in COMMANDS]),
        ("methods", list(METHODS)),
        ("metrics", [*metric_names(), *RULES]),
        ("coloring", list(MEASURES)),
        ("python", prune_cli.__all__),
    ],
)
def test_everything_is_documented(page, names):
    assert [name for name in names if f"`{name}`" not in read(f"docs/{page}.md")] == []


@pytest.fixture(scope="module")
def flags():
    options = [option for name in COMMANDS for option in cli.get_command(None, name).params]
    return {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_and_flags_exist(page, flags):
    text = read(page)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
    used = re.findall(r"prune [a-z]+ [^`\n]*", text)
    assert set(re.findall(r"--[a-z-]+", " ".join(used))) - {"--help"} <= flags


@pytest.mark.parametrize("page", PAGES)
def test_the_benchmarks_and_extras_in_sentences_exist(page):
    require_extras(read(page))
    for module, arguments in re.findall(r"`python -m (tests[\w.]*)([^`]*)`", read(page)):
        require_benchmark(module, arguments)


@pytest.mark.parametrize(
    ("heading", "document"),
    [
        ("A selection", prune_cli.Selection),
        ("A cascade", prune_cli.Cascade),
        ("An evaluation", Evaluation),
    ],
)
def test_the_documented_fields_exist(heading, document):
    section = read("docs/documents.md").split(f"## {heading}\n")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    documented = set(re.findall(r"`(\w+)`", first_cells))
    assert documented
    assert documented <= {field.name for field in fields(document)}
