"""What a CI log gets: saved documents printed again, Markdown, and a line for each -o."""

import pytest
from markdown_it import MarkdownIt

from prune_cli.cli.main import command_module
from prune_cli.io.documents import KINDS
from prune_cli.render import markdown, text
from tests.pools import soft_pool, write

pytestmark = pytest.mark.usefixtures("short_searches")

ODD_NAMES = ["<b>x</b>", "a|b*c*", "[l](http://x.y)", "```_e_ &amp;"]
LINES = {
    "diversity": "diversity p.parquet",
    "groups": "group p.parquet",
    "selection": "select p.parquet --method top --size 4 --folds 2",
    "cascade": "cascade p.parquet --mean-cost 2 --folds 2",
    "evaluation": "evaluate s.json t.parquet --max-class-drop 1",
    "explanation": "explain s.json t.parquet",
    "check": "check p.parquet",
    "comparison": "compare p.parquet --methods top,random --folds 2 --no-time",
    "information": "information p.parquet --curve",
}


@pytest.fixture(autouse=True)
def folder(prune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("p", 0), ("t", 1)):
        scores, labels = soft_pool(4, 120, seed=seed)
        write(f"{name}.parquet", {"label": labels, **dict(zip(ODD_NAMES, scores, strict=True))})
    prune("select", "p.parquet", "--method", "top", "--size", 4, "--folds", 0, "-o", "s.json")
    return tmp_path


def parsed(page):
    """The tokens that an independent parser finds, with those inside each line."""
    tokens = MarkdownIt("commonmark").enable("table").parse(page)
    return [inner for token in tokens for inner in token.children or [token]]


@pytest.mark.parametrize("kind", LINES)
def test_show_prints_what_the_command_would_have(prune, folder, kind):
    line = LINES[kind].split()
    saved = prune(*line, "-o", "d.json")
    table, page = (prune(*line, "--format", name).stdout for name in ("table", "markdown"))
    (folder / "p.parquet").unlink()
    assert prune("show", "d.json").stdout == table
    assert prune("show", "d.json", "--format", "markdown").stdout == page
    types = {token.type for token in parsed(page)}
    assert "table_open" in types
    assert not types & {"html_inline", "html_block", "link_open", "em_open", "code_inline"}
    assert saved.stdout == ""
    assert saved.stderr.count("Wrote d.json: ") == 1


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_document_can_be_shown(kind):
    assert "markdown" in command_module(KINDS[kind].command).FORMATS.names


def test_names_reach_a_markdown_table_unchanged(prune):
    tokens = parsed(prune("show", "s.json", "--format", "markdown").stdout)
    assert set(ODD_NAMES) <= {token.content for token in tokens if token.type == "text"}


@pytest.mark.parametrize("line", ["- a", "+ a", "1. a", "2) a", "# a", "> a", "===", "---", "~~~"])
def test_a_line_that_starts_with_a_name_stays_a_paragraph(line):
    tokens = parsed(markdown.document([text.literal(line)]))
    assert [token.type for token in tokens] == ["paragraph_open", "text", "paragraph_close"]
    assert tokens[1].content == line


def test_the_line_for_a_file_gives_the_result(prune):
    saved = prune(*LINES["selection"].split(), "-o", "d.json")
    score = prune.json("show", "d.json", "--format", "json")["estimate"]["selection"]
    assert saved.stderr.startswith("Wrote d.json: keep 4 of 4 models")
    assert f"{score:.2%}" in saved.stderr.splitlines()[0]


def test_show_says_that_a_gate_failed(prune):
    gate = prune("evaluate", "s.json", "t.parquet", "--min-score", 0.999, "-o", "e.json", code=1)
    assert "; failed\n" in gate.stderr
    assert "Gate failed" in prune("show", "e.json").stderr


def test_show_has_the_other_formats_of_the_command_and_no_more(prune):
    assert sorted(prune("show", "s.json", "--format", "names").stdout.splitlines()) == sorted(
        ODD_NAMES
    )
    assert "has no format" in prune.error("show", "s.json", "--format", "parquet")
    assert "not a JSON document" in prune.error("show", "p.parquet")
    assert "is an input" in prune.error("show", "s.json", "-o", "s.json")
