"""Follow a page of the manual from top to bottom, as a reader would.

    with Page("docs/gates.md") as page:
        ...                           # make the files that the page calls the reader's own
        page.run("--max-class-drop")  # run as far as the block with these words
        ...                           # check what that wrote

The blocks that the test does not ask for are run too, so none can be left out:

- ``sh`` and ``python`` blocks are run, and so are the ``run:`` steps of a ``yaml`` block.
- A ``text`` block must be part of what the last of those printed. ``...`` stands for anything.
- Any other block fails the test, unless the test uses it through `Page.take`.
"""

import io
import re
from contextlib import redirect_stdout

from tests.docs.blocks import blocks
from tests.docs.terminal import Output, run_script


class Page:
    """
    Attributes
    ----------
    names : the variables of the page's Python examples
    outputs : what each command of the latest example printed
    shown : the latest ``text`` block
    same_figures : whether the figures in a ``text`` block must match, or only its words. They
        cannot match where they are times, or depend on the version of another library.
    """

    def __init__(self, path, same_figures=True):
        self.path = path
        self.same_figures = same_figures
        self.names = {}
        self.outputs = []
        self.shown = None
        self._unread = blocks(path)

    def __enter__(self):
        return self

    def __exit__(self, error_type, error, traceback):
        while self._unread and error is None:
            self._follow(self._unread.pop(0))

    def run(self, words, replacing=None):
        """Go on as far as the next block with these words, and check the output shown below it.

        ``replacing`` maps text of that block, such as an address, to what stands in for it.
        Returns the output of each of the block's commands.
        """
        block = self._next_with(words)
        text = block.text
        for old, new in (replacing or {}).items():
            assert old in text, f"{block.place} does not have {old!r}."
            text = text.replace(old, new)
        self._follow(block, text)
        while self._unread and self._unread[0].language == "text":
            self._follow(self._unread.pop(0))
        return self.outputs

    def take(self, words):
        """Go on as far as the next block with these words, and return its text for the test."""
        return self._next_with(words).text

    def _next_with(self, words):
        assert any(words in block.text for block in self._unread), f"No block has {words!r}."
        while words not in self._unread[0].text:
            self._follow(self._unread.pop(0))
        return self._unread.pop(0)

    def _follow(self, block, text=None):
        text = text or block.text
        try:
            if block.language == "sh":
                # A block that only installs leaves the earlier output on the screen.
                self.outputs = run_script(text) or self.outputs
            elif block.language == "yaml":
                self.outputs = run_script(_workflow_script(text))
            elif block.language in ("python", "py"):
                with redirect_stdout(io.StringIO()) as printed:
                    exec(compile(text, block.place, "exec"), self.names)
                self.outputs = [Output(printed.getvalue(), "")]
            elif block.language == "text":
                self._compare(text)
            else:
                raise AssertionError(f"No test uses this {block.language!r} block.")
        except Exception as error:
            error.add_note(f"This is the block at {block.place}.")
            raise

    def _compare(self, shown):
        self.shown = shown
        results = "".join(output.stdout for output in self.outputs)
        messages = "".join(output.stderr for output in self.outputs)
        candidates = [results, messages]
        if not self.same_figures:
            shown, *candidates = map(_without_figures, (shown, *candidates))
        if not any(is_excerpt(shown, printed) for printed in candidates):
            raise AssertionError(f"The page shows:\n{self.shown}\nIt prints:\n{results}{messages}")


def is_excerpt(shown, printed):
    """Whether the shown lines are among the printed ones, whole and in order."""
    pieces = re.split(r"\n?\.\.\.\n?", shown)
    pattern = ".*?".join(map(re.escape, pieces))
    return re.search(f"^{pattern}", printed, re.DOTALL | re.MULTILINE) is not None


def _without_figures(text):
    """The words alone. Figures, lists in brackets and the widths of columns are left out."""
    text = re.sub(r"\d[\d.,]*( [kM]B)?|\(.*?\)", "N", text)
    return re.sub(r"^ +|([ ─])\1+", r"\1", text, flags=re.MULTILINE)


def _workflow_script(workflow):
    """The commands of a GitHub Actions workflow."""
    scripts = []
    for step in re.split(r"^ *- ", workflow, flags=re.MULTILINE):
        _, found, script = step.partition("run: ")
        if found:
            scripts.append(script.removeprefix("|"))
    assert scripts, "The workflow runs nothing."
    return "".join(scripts)
