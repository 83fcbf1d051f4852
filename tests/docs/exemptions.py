"""The lines of the manual that no test can run, and what is checked of them instead.

They install something, or they are benchmarks and trainings that take minutes.
"""

import re
import tomllib

from tests.pools import ROOT

_INSTALLS = re.compile(r"(\.venv/bin/)?pipx? (install|download) |python3 -m venv |unzip -j orange/")
_BENCHMARK = re.compile(r"(?:\w+=\S+ )?python -m (tests\.benchmarks[\w.]*)(.*)")
_TRAINING = re.compile(r"python (sample_data/train_\w+\.py)")
_THIS_SUITE = ".venv/bin/pytest"


def is_exempt(command):
    """Whether the command is not to be run. If so, all that it names must exist."""
    if _INSTALLS.match(command):
        require_extras(command)
        return True
    if benchmark := _BENCHMARK.fullmatch(command):
        require_benchmark(*benchmark.groups())
        return True
    if training := _TRAINING.fullmatch(command):
        assert (ROOT / training[1]).exists(), f"There is no {training[1]}."
        return True
    return command == _THIS_SUITE


def require_extras(text):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for listed in re.findall(r'"\.\[(.*?)\]"', text):
        for extra in listed.split(","):
            assert extra in project["optional-dependencies"], f"There is no extra {extra!r}."


def require_benchmark(module, arguments):
    """The module must exist, and its source must name each flag and each word that it is given."""
    path = ROOT / module.replace(".", "/")
    path = path / "__main__.py" if path.is_dir() else path.with_suffix(".py")
    assert path.exists(), f"There is no {module}."
    source = path.read_text(encoding="utf-8")
    words = arguments.split()
    for previous, word in zip(["", *words], words, strict=False):
        if word.startswith("--"):
            assert re.search(rf'["/]{word}["/]', source), f"{module} has no flag {word}."
        elif word.startswith("sample_data/"):
            assert (ROOT / word).exists(), f"There is no {word}."
        elif re.fullmatch("[a-z]+", word) and not previous.startswith("--"):
            assert re.search(rf"\b{word}\b", source), f"{module} does not know {word!r}."
