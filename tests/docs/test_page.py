"""Every page is followed by a test, and following a page fails where the page is wrong."""

from pathlib import Path

import pytest

from tests.docs import blocks
from tests.docs.page import Page, is_excerpt

TESTS = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))


@pytest.mark.parametrize("page", blocks.PAGES)
def test_every_block_of_every_page_is_followed(page, clone):
    """A page that needs no files of the reader's own needs no test of its own."""
    assert blocks.read(page).count("```") == 2 * len(blocks.blocks(page))
    if f'with Page("{page}"' not in TESTS:
        with Page(page):
            pass


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nprune check absent.parquet\n```", "absent.parquet"),
        ("```sh\nprune check absent.parquet | cat\n```", "absent.parquet"),
        ("```sh\ncp absent other\n```", "absent"),
        ("```yaml\n- uses: a\n- run: |\n    true\n    prune bad\n```", "prune bad"),
        ("```python\nassert 1 == 2, 'unequal'\n```", "unequal"),
        ("```python\nprint(12)\n```\n```text\n13\n```", "The page shows"),
        ("```console\n$ prune --help\n```", "No test uses"),
        ("```\nprune --help\n```", "No test uses"),
        ("```sh\necho s3://bucket/pool\n```", "local address"),
        ("```sh\npython -m tests.benchmarks.absent\n```", "There is no"),
        ("```sh\npython -m tests.benchmarks.coverage --run 3\n```", "no flag --run"),
        ('```sh\npip install ".[absent]"\n```', "no extra"),
    ],
)
def test_a_wrong_page_fails(text, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "read", lambda page: text)
    with pytest.raises(AssertionError, match=complaint), Page("wrong.md"):
        pass


def test_an_excerpt_has_whole_lines_in_order():
    printed = "one 1\ntwo 2\nthree 3\n"
    assert is_excerpt("two 2\n", printed)
    assert is_excerpt("one 1\n...\nthree 3\n", printed)
    for wrong in ("two\n", "wo 2\n", "one 1\nthree 3\n", "three 3\n...\none 1\n"):
        assert not is_excerpt(wrong, printed)
